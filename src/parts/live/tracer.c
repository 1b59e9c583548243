/* Traces top levels through the guard's hook, and tells the listener (origins.lua) what they read, write and
 * make.
 *
 * After a file has been loaded, the next few calls are watched. When one of them is a file's chunk, a "run"
 * begins, and every instruction is looked at until the chunk returns, fails or waits. Then the hook goes, so
 * code that runs later pays nothing. Runs nest, as `require` does.
 *
 * Most instructions only touch tables that the run has made itself. Those are dealt with here, for speed. */
#include "lua/share/modules.h"
#include "lua/vm/live/functions.h"
#include "parts/live/live.h"

enum {
    WATCHED_CALLS = 1000,
    MOST_RUNS = 200,      /* Lua allows no deeper nesting of C calls. */
    MOST_METATABLES = 16, /* The longest chain of __index or __newindex tables that is followed. */
    KNOWN_READS = 64,
    MOST_ARGUMENTS = 12, /* No more arguments of a C function are remembered. */
};

struct run {
    lua_State *thread; /* The listener keeps it alive. */
    const void *call, *code;
    int level; /* The guard's. Whatever runs at a deeper level is a task or a callback, and so the game. */
    int pc;
};

/* These are the fields of the listener that are read at each instruction, so they have slots in the store. */
enum table { FRESH, SEEN, CALLS, STUBS, WATCHERS, TABLE_WATCHERS, TABLE_COUNT };
static const char *const TABLE_NAMES[] = {"fresh", "seen", "calls", "stubs", "watchers", "table_watchers"};

/* A field or an upvalue that the listener has already been told of in this run. */
struct known_read {
    const void *holder, *key;
};

struct tracer {
    int slots[TABLE_COUNT];
    int calls_left;
    bool is_game, has_stubs;
    /* A call that begins or ends a run has failed, so the listener may have more runs than the tracer. */
    bool is_out_of_step;
    /* The thread whose last instruction has made an object that is yet to be noted, or NULL. */
    lua_State *maker;
    struct next_instruction making;
    int run_count;
    /* A cache, which saves a loop the lookups in SEEN. */
    struct known_read known_reads[KNOWN_READS];
    struct run runs[MOST_RUNS];
};

/* The entry of a call in the table CALLS. The function and its arguments follow. */
enum { CALL_AFTER = 1, CALL_COUNT, CALL_FUNCTION };

static struct tracer *tracer_of(const struct corort *rt) {
    return live_of(rt)->tracer;
}

static struct run *innermost(struct tracer *tracer) {
    return &tracer->runs[tracer->run_count - 1];
}

static void push_table(const struct corort *rt, lua_State *L, enum table table) {
    vm_push_kept(&rt->vm, L, tracer_of(rt)->slots[table]);
}

/* Pushes what one of the tables has for the value at `index`, and returns its type. */
static int look_up(const struct corort *rt, lua_State *L, enum table table, int index) {
    lua_pushvalue(L, index);
    lua_xmove(L, rt->vm.store, 1);
    int type = lua_rawget(rt->vm.store, tracer_of(rt)->slots[table]);
    lua_xmove(rt->vm.store, L, 1);
    return type;
}

void listener_call(const struct corort *rt, lua_State *L, const char *name, int arguments, int results) {
    vm_push_kept(&rt->vm, L, live_of(rt)->listener);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
    lua_insert(L, -arguments - 1);
    lua_call(L, arguments, results);
}

/* ---- Runs ---- */

static void choose_events(struct corort *rt) {
    const struct tracer *tracer = tracer_of(rt);
    rt->vm.guard.traced = tracer->run_count        ? LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT
                          : tracer->calls_left > 0 ? LUA_MASKCALL
                                                   : 0;
}

/* The listener has other tables for each run. */
static void fetch_tables(struct corort *rt, lua_State *L) {
    int top = lua_gettop(L);
    vm_push_kept(&rt->vm, L, live_of(rt)->listener);
    for (int i = 0; i < TABLE_COUNT; i++) {
        lua_getfield(L, -1, TABLE_NAMES[i]);
        vm_keep(&rt->vm, L, tracer_of(rt)->slots[i]);
    }
    push_table(rt, L, STUBS);
    lua_pushnil(L);
    tracer_of(rt)->has_stubs = lua_next(L, -2);
    lua_settop(L, top);
    tracer_of(rt)->is_game = false;
    memset(tracer_of(rt)->known_reads, 0, sizeof tracer_of(rt)->known_reads);
    choose_events(rt);
}

static void get_in_step(struct corort *rt, lua_State *L) {
    if (!tracer_of(rt)->is_out_of_step) return;
    lua_pushinteger(L, tracer_of(rt)->run_count);
    listener_call(rt, L, "keep_runs", 1, 0);
    fetch_tables(rt, L);
    tracer_of(rt)->is_out_of_step = false;
}

/* The hook is called for the chunk's call. */
static void begin_run(struct corort *rt, lua_State *L, lua_Debug *event) {
    struct tracer *tracer = tracer_of(rt);
    int top = lua_gettop(L);
    const struct object *task = rt->context.task;
    register_push(L, REGISTER_OF_FUNCTION);
    lua_pushthread(L);
    lua_pushboolean(L, task && task->traits & TRAIT_MAIN && !calling_code(L));
    modules_push_loading(&rt->vm, L);
    vm_need_stack(L, LUA_MINSTACK);
    for (int i = 1; i <= MOST_ARGUMENTS && lua_getlocal(L, event, -i); i++) {
    }
    tracer->is_out_of_step = true;
    listener_call(rt, L, "begin", lua_gettop(L) - top, 1);
    tracer->is_out_of_step = false;
    if (!lua_toboolean(L, -1)) return;
    tracer->runs[tracer->run_count++] =
        (struct run){L, vm_call_address(event), running_code(L), guard_depth(&rt->vm.guard), 0};
    fetch_tables(rt, L);
    guard_trace(&rt->vm.guard, L);
}

/* Pops what the top level has returned. `how` is "returned", "failed" or "waited". */
static void end_run(struct corort *rt, lua_State *L, const char *how) {
    struct tracer *tracer = tracer_of(rt);
    vm_push_kept(&rt->vm, L, live_of(rt)->listener);
    lua_getfield(L, -1, "finish");
    lua_pushstring(L, how);
    lua_pushvalue(L, -4);
    bool succeeded = lua_pcall(L, 2, 0, 0) == LUA_OK;
    tracer->is_out_of_step = !succeeded;
    tracer->run_count--;
    tracer->calls_left = WATCHED_CALLS;
    fetch_tables(rt, L);
    if (!succeeded) vm_raise_top(L);
    lua_pop(L, 2);
}

/* A new call may have the record of one that an error has ended. */
static void end_broken_runs(struct corort *rt, lua_State *L, const void *new_call, bool all) {
    for (struct tracer *tracer = tracer_of(rt); tracer->run_count;) {
        const struct run *run = innermost(tracer);
        int status = lua_status(run->thread);
        bool has_failed =
            status > LUA_YIELD || run->call == new_call || !thread_has_call(run->thread, run->call);
        if (!has_failed && status == LUA_OK && !all) return;
        lua_pushnil(L);
        end_run(rt, L, has_failed ? "failed" : "waited");
    }
}

void tracer_end_runs(struct corort *rt, lua_State *L, bool all) {
    /* The listener's own instructions must not be traced, as they are not inside a hook. */
    rt->vm.guard.traced = 0;
    get_in_step(rt, L);
    end_broken_runs(rt, L, NULL, all);
    if (all) tracer_of(rt)->calls_left = 0;
    choose_events(rt);
}

void tracer_arm(struct corort *rt, lua_State *thread) {
    tracer_of(rt)->calls_left = WATCHED_CALLS;
    choose_events(rt);
    guard_trace(&rt->vm.guard, thread);
}

int tracer_position(const struct corort *rt) {
    return tracer_of(rt)->run_count ? innermost(tracer_of(rt))->pc : 0;
}

static void note_who_runs(struct corort *rt, lua_State *L) {
    struct tracer *tracer = tracer_of(rt);
    bool is_game = guard_depth(&rt->vm.guard) > innermost(tracer)->level;
    if (is_game == tracer->is_game) return;
    lua_pushboolean(L, is_game);
    listener_call(rt, L, "switch", 1, 0);
    tracer->is_game = is_game;
}

/* ---- Instructions ---- */

/* Returns whether a table was made during this run by whoever runs now: the top level, or the game. */
static bool is_fresh(const struct corort *rt, lua_State *L, int index) {
    bool fresh = look_up(rt, L, FRESH, index) == (tracer_of(rt)->is_game ? LUA_TBOOLEAN : LUA_TNUMBER);
    lua_pop(L, 1);
    return fresh;
}

/* A table and a key are on top. Follows the metatables of the run's own tables, and returns whether the
 * access reaches another table, which then replaces the first. */
static bool reaches_other_table(const struct corort *rt, lua_State *L, const char *metamethod) {
    for (int i = 0; i < MOST_METATABLES && lua_istable(L, -2); i++) {
        if (!is_fresh(rt, L, -2)) return true;
        lua_pushvalue(L, -1);
        bool is_there = lua_rawget(L, -3) != LUA_TNIL;
        lua_pop(L, 1);
        if (is_there || luaL_getmetafield(L, -2, metamethod) == LUA_TNIL) return false;
        lua_replace(L, -3);
    }
    return false;
}

static struct known_read *known_read_for(struct tracer *tracer, struct known_read read) {
    return &tracer->known_reads[(((uintptr_t)read.holder ^ (uintptr_t)read.key) >> 4) % KNOWN_READS];
}

static bool is_known(struct tracer *tracer, struct known_read read) {
    const struct known_read *known = known_read_for(tracer, read);
    return known->holder == read.holder && known->key == read.key;
}

/* A table and a key are on top. */
static void note_read(struct corort *rt, lua_State *L) {
    struct known_read read = {lua_topointer(L, -2), lua_topointer(L, -1)};
    if (read.key && is_known(tracer_of(rt), read)) return;
    if (!reaches_other_table(rt, L, "__index")) return;
    int top = lua_gettop(L);
    bool is_seen = look_up(rt, L, SEEN, top - 1) != LUA_TNIL;
    lua_pushvalue(L, top);
    is_seen = is_seen && lua_rawget(L, -2) != LUA_TNIL;
    lua_settop(L, top);
    /* SEEN keeps the key alive, so no other key can come to have its address. */
    if (is_seen && read.holder == lua_topointer(L, -2)) *known_read_for(tracer_of(rt), read) = read;
    if (!is_seen) listener_call(rt, L, "read", 2, 0);
}

static void note_upvalue(struct corort *rt, lua_State *L, int upvalue, bool is_written) {
    struct tracer *tracer = tracer_of(rt);
    if (!is_written && tracer->is_game) return;
    int top = lua_gettop(L);
    register_push(L, REGISTER_OF_FUNCTION);
    void *id = lua_upvalueid(L, -1, upvalue);
    struct known_read read = {id, NULL};
    if (is_written || !is_known(tracer, read)) {
        lua_pushlightuserdata(L, id);
        bool is_told = is_written || look_up(rt, L, SEEN, -1) == LUA_TNIL;
        lua_settop(L, top + 1);
        lua_pushinteger(L, upvalue);
        if (is_told) listener_call(rt, L, is_written ? "write_upvalue" : "read_upvalue", 2, 0);
        if (!is_written) *known_read_for(tracer, read) = read;
    }
    lua_settop(L, top);
}

static void note_new_object(struct corort *rt, lua_State *L) {
    struct tracer *tracer = tracer_of(rt);
    if (tracer->making.effect == EFFECT_FUNCTION) {
        register_push(L, tracer->making.index);
        listener_call(rt, L, "closure", 1, 0);
        return;
    }
    push_table(rt, L, FRESH);
    register_push(L, tracer->making.index);
    if (tracer->is_game)
        lua_pushboolean(L, false);
    else
        lua_pushinteger(L, innermost(tracer)->pc);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

static void on_instruction(struct corort *rt, lua_State *L, const lua_Debug *event) {
    struct tracer *tracer = tracer_of(rt);
    const void *code = running_code(L);
    if (code_is_builtin(code)) return;
    struct run *run = innermost(tracer);
    bool is_top_level = vm_call_address(event) == run->call && code == run->code;
    note_who_runs(rt, L);
    struct next_instruction next = instruction_peek(L);
    if (is_top_level) run->pc = next.pc;
    if (next.upvalue) note_upvalue(rt, L, next.upvalue, next.effect == EFFECT_WRITE_UPVALUE);
    if (next.effect == EFFECT_WRITE && reaches_other_table(rt, L, "__newindex"))
        listener_call(rt, L, "write", 2, 0);
    if (next.effect == EFFECT_TABLE || (next.effect == EFFECT_FUNCTION && is_top_level)) {
        tracer->maker = L;
        tracer->making = next;
    }
    if (tracer->is_game) return;
    if (next.effect == EFFECT_READ) {
        note_read(rt, L);
    } else if (next.effect == EFFECT_LENGTH) {
        register_push(L, next.index);
        if (lua_istable(L, -1) && !is_fresh(rt, L, -1)) listener_call(rt, L, "measure", 1, 0);
    } else if (next.effect == EFFECT_CALL && tracer->has_stubs) {
        register_push(L, next.index);
        if (look_up(rt, L, STUBS, -1) == LUA_TFUNCTION) register_pop(L, next.index);
    }
}

/* ---- Calls ---- */

/* Pushes the entry of the hooked call. Lua reuses the records of calls, and so the entries are reused too. */
static bool push_entry(const struct corort *rt, lua_State *L, const lua_Debug *event, bool make) {
    lua_pushlightuserdata(L, (void *)vm_call_address(event));
    if (look_up(rt, L, CALLS, -1) != LUA_TNIL || !make) return lua_istable(L, -1);
    push_table(rt, L, CALLS);
    lua_createtable(L, CALL_FUNCTION + MOST_ARGUMENTS, 0);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, -3, vm_call_address(event));
    return true;
}

/* Pushes the hooked function and its arguments, and returns the number of those. */
static int push_call(lua_State *L, lua_Debug *event) {
    lua_getinfo(L, "r", event);
    int count = event->ntransfer;
    vm_need_stack(L, 2 * (count + MOST_ARGUMENTS) + LUA_MINSTACK);
    for (int i = REGISTER_OF_FUNCTION; i < count; i++) register_push(L, i);
    for (int extra = 1; extra <= MOST_ARGUMENTS && lua_getlocal(L, event, -extra); extra++) count++;
    return count;
}

/* Pushes what the watcher of a function returns, or nil. */
static void call_watcher(const struct corort *rt, lua_State *L, int function, int arguments) {
    if (look_up(rt, L, WATCHERS, function) == LUA_TNIL) {
        bool concerns_others = arguments && lua_istable(L, function + 1) && !is_fresh(rt, L, function + 1);
        if (!concerns_others || look_up(rt, L, TABLE_WATCHERS, function) == LUA_TNIL) return;
    }
    for (int i = 1; i <= arguments; i++) lua_pushvalue(L, function + i);
    lua_call(L, arguments, 1);
}

/* Returns whether the call has been given an entry. */
static bool on_library_call(struct corort *rt, lua_State *L, lua_Debug *event) {
    note_who_runs(rt, L);
    int function = lua_gettop(L) + 1, arguments = push_call(L, event);
    call_watcher(rt, L, function, arguments);
    if (tracer_of(rt)->is_game) return false;
    int after = lua_gettop(L), kept = arguments < MOST_ARGUMENTS ? arguments : MOST_ARGUMENTS;
    /* A function that calls its first argument, as pcall does, has `true` for a stub. */
    if (arguments && tracer_of(rt)->has_stubs && look_up(rt, L, STUBS, function) == LUA_TBOOLEAN &&
        look_up(rt, L, STUBS, function + 1) == LUA_TFUNCTION)
        register_pop(L, 0);
    push_entry(rt, L, event, true);
    lua_pushvalue(L, after);
    lua_rawseti(L, -2, CALL_AFTER);
    lua_pushinteger(L, kept);
    lua_rawseti(L, -2, CALL_COUNT);
    for (int i = 0; i <= kept; i++) {
        lua_pushvalue(L, function + i);
        lua_rawseti(L, -2, CALL_FUNCTION + i);
    }
    return true;
}

static void forget_entry(lua_State *L) {
    lua_pushnil(L);
    lua_rawseti(L, -2, CALL_COUNT);
}

static bool has_entry(const struct corort *rt, lua_State *L, const lua_Debug *event) {
    return push_entry(rt, L, event, false) && lua_rawgeti(L, -1, CALL_COUNT) != LUA_TNIL;
}

static void on_call(struct corort *rt, lua_State *L, lua_Debug *event) {
    struct tracer *tracer = tracer_of(rt);
    bool is_tail_call = event->event == LUA_HOOKTAILCALL;
    end_broken_runs(rt, L, is_tail_call ? NULL : vm_call_address(event), false);
    const void *code = running_code(L);
    bool is_library = !code || code_is_builtin(code);
    if (!is_library && code_is_chunk(code) && tracer->run_count < MOST_RUNS) {
        begin_run(rt, L, event);
    } else if (!tracer->run_count) {
        tracer->calls_left--;
        choose_events(rt);
    } else if (is_library && !(is_tail_call && has_entry(rt, L, event))) {
        bool is_noted = !code_is_builtin(calling_code(L)) && on_library_call(rt, L, event);
        if (!is_noted && push_entry(rt, L, event, false)) forget_entry(L);
    }
}

static bool is_opaque(lua_State *L, int index) {
    return lua_type(L, index) == LUA_TUSERDATA || lua_isthread(L, index) || lua_iscfunction(L, index);
}

static void on_return(struct corort *rt, lua_State *L, lua_Debug *event) {
    struct tracer *tracer = tracer_of(rt);
    end_broken_runs(rt, L, NULL, false);
    lua_getinfo(L, "r", event);
    if (event->ntransfer)
        register_push(L, event->ftransfer - 1);
    else
        lua_pushnil(L);
    int result = lua_gettop(L);
    while (tracer->run_count && innermost(tracer)->call == vm_call_address(event)) {
        lua_pushvalue(L, result);
        end_run(rt, L, "returned");
    }
    const void *code = running_code(L);
    bool is_library = !code || code_is_builtin(code);
    if (!tracer->run_count || !is_library || !push_entry(rt, L, event, false)) return;
    int entry = lua_gettop(L);
    if (lua_rawgeti(L, entry, CALL_COUNT) == LUA_TNIL) return;
    int arguments = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    forget_entry(L);
    note_who_runs(rt, L);
    if (lua_rawgeti(L, entry, CALL_AFTER) == LUA_TFUNCTION) {
        lua_pushvalue(L, result);
        lua_call(L, 1, 0);
    } else if (is_opaque(L, result)) {
        vm_need_stack(L, arguments + LUA_MINSTACK);
        lua_pushvalue(L, result);
        for (int i = 0; i <= arguments; i++) lua_rawgeti(L, entry, CALL_FUNCTION + i);
        listener_call(rt, L, "made", arguments + 2, 0);
    }
}

/* ---- The hook ---- */

static void trace(struct guard *guard, lua_State *L, lua_Debug *event) {
    struct corort *rt = CONTAINER_OF(guard, struct corort, vm.guard);
    struct tracer *tracer = tracer_of(rt);
    if (event->event == LUA_HOOKLINE) return;
    int top = lua_gettop(L);
    get_in_step(rt, L);
    bool has_made = tracer->maker == L && event->event == LUA_HOOKCOUNT && tracer->run_count;
    tracer->maker = NULL;
    if (has_made) note_new_object(rt, L);
    if (event->event == LUA_HOOKCALL || event->event == LUA_HOOKTAILCALL)
        on_call(rt, L, event);
    else if (tracer->run_count && event->event == LUA_HOOKRET)
        on_return(rt, L, event);
    else if (tracer->run_count)
        on_instruction(rt, L, event);
    lua_settop(L, top);
}

void tracer_open(struct corort *rt, lua_State *L) {
    struct tracer *tracer = vm_add_state(&rt->vm, L, sizeof *tracer);
    for (int i = 0; i < TABLE_COUNT; i++) {
        lua_pushnil(L);
        tracer->slots[i] = vm_add_slot(&rt->vm, L);
    }
    live_of(rt)->tracer = tracer;
    rt->wants_texts = true;
    rt->vm.guard.tracer = trace;
    if (!lua_getstack(rt->vm.main, 0, &(lua_Debug){0})) tracer_arm(rt, rt->vm.main);
}
