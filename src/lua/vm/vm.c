#include "lua/vm/vm.h"
#include "lua/vm/global_state.h"
#include "lua/vm/hooks.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

struct trace_mark trace_start(struct trace *trace, corort_span *span) {
    span->start = system_now();
    struct trace_mark mark = {span->start, trace->accounted, trace->changes};
    if (!trace->start_hook) return mark;
    trace->start_hook(trace->user, span);
    trace->accounted += system_now() - span->start;
    return mark;
}

void trace_finish(struct trace *trace, corort_span *span, struct trace_mark mark) {
    span->start = mark.start;
    span->elapsed = system_now() - mark.start;
    span->self = span->elapsed - (trace->accounted - mark.accounted);
    trace->hook(trace->user, span);
    trace->accounted = mark.accounted + (system_now() - mark.start);
}

/* Returns the __mode of the table in a slot of the store, or NULL if the table is not weak. */
static const char *weakness_of(int slot) {
    switch (slot) {
    case KEPT_LOOSE:
    case KEPT_CALLERS:
    case KEPT_CHANNEL_ENDS:
    case KEPT_MODULES:
    case KEPT_RECORDS:
    case KEPT_SOURCES:
    case KEPT_LOADED_CODE: return "v";
    case KEPT_EXPOSED:
    case KEPT_STACKS:
    case KEPT_HOOKS:
    case KEPT_DECLARATIONS:
    case KEPT_TOKENS:
    case KEPT_NAMES:
    case KEPT_C_NAMES:
    case KEPT_CODE: return "k";
    default: return NULL;
    }
}

/* As in Lua's own interpreter, `warn` prints once a script has called warn("@on"). */
static void warn_if_on(void *state, const char *text, int continues);

static void warn_off(void *state, const char *text, int continues) {
    if (!continues && strcmp(text, "@on") == 0) lua_setwarnf(state, warn_if_on, state);
}

static void warn_on_same_line(void *state, const char *text, int continues) {
    (void)fprintf(stderr, "%s%s", text, continues ? "" : "\n");
    lua_setwarnf(state, continues ? warn_on_same_line : warn_if_on, state);
}

static void warn_if_on(void *state, const char *text, int continues) {
    if (!continues && text[0] == '@') {
        if (strcmp(text, "@off") == 0) lua_setwarnf(state, warn_off, state);
        return;
    }
    (void)fputs("Lua warning: ", stderr);
    warn_on_same_line(state, text, continues);
}

lua_State *vm_new_state(struct heap *heap, bool *fixed_seed) {
    lua_State *L = fixed_seed ? vm_new_fixed_state(heap_allocate, heap, fixed_seed)
                              : vm_new_bare_state(heap_allocate, heap);
    if (L) lua_setwarnf(L, warn_off, L);
    return L;
}

void vm_open_libraries(lua_State *L, unsigned libraries) {
    /* These are in the order of their bits. */
    static const luaL_Reg all[] = {{LUA_GNAME, luaopen_base},          {LUA_LOADLIBNAME, luaopen_package},
                                   {LUA_COLIBNAME, luaopen_coroutine}, {LUA_TABLIBNAME, luaopen_table},
                                   {LUA_STRLIBNAME, luaopen_string},   {LUA_MATHLIBNAME, luaopen_math},
                                   {LUA_UTF8LIBNAME, luaopen_utf8},    {LUA_IOLIBNAME, luaopen_io},
                                   {LUA_OSLIBNAME, luaopen_os},        {LUA_DBLIBNAME, luaopen_debug}};
    /* A host's build of Lua may have added libraries of its own to the whole set. */
    if (!libraries) luaL_openlibs(L);
    for (size_t i = 0; libraries && i < COUNT_OF(all); i++) {
        if (!((libraries | CORORT_LIB_BASE) >> i & 1)) continue;
        luaL_requiref(L, all[i].name, all[i].func, true);
        lua_pop(L, 1);
    }
}

void vm_keep(struct vm *vm, lua_State *L, int slot) {
    static const struct raw_table empty = {0};
    struct raw_table *table = raw_object(L, -1, RAW_TABLE);
    if (slot < (int)COUNT_OF(vm->tables)) vm->tables[slot] = table ? table : (struct raw_table *)&empty;
    lua_xmove(L, vm->store, 1);
    lua_replace(vm->store, slot);
}

int vm_add_slot(struct vm *vm, lua_State *L) {
    if (!lua_checkstack(vm->store, 1 + LUA_MINSTACK)) vm_raise_memory(L);
    lua_xmove(L, vm->store, 1);
    return lua_gettop(vm->store);
}

void vm_push_weak_table(lua_State *L, const char *mode) {
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushstring(L, mode);
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
}

void vm_open(lua_State *L, struct vm *vm) {
    lua_State *store = lua_newthread(L);
    lua_setiuservalue(L, -2, 1);
    if (!lua_checkstack(store, KEPT_METATABLES + TYPE_OTHER + LUA_MINSTACK)) vm_raise_memory(L);
    lua_settop(store, KEPT_METATABLES + TYPE_OTHER - 1);
    vm->store = store;
    hooks_open(L);
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    vm->main = lua_tothread(L, -1);
    lua_pop(L, 1);
    memset(vm->types, TYPE_OTHER, sizeof vm->types);
    for (int slot = KEPT_ANCHORS; slot < KEPT_ON_ERROR; slot++) {
        if (weakness_of(slot))
            vm_push_weak_table(L, weakness_of(slot));
        else
            lua_newtable(L);
        vm_keep(vm, L, slot);
    }
    lua_pushvalue(L, -1);
    guard_register(L);
}

void vm_close(lua_State *L, struct vm *vm) {
    vm->closed = true;
    vm->has_exposed = false;
    if (vm->store) lua_settop(vm->store, 0);
    if (vm_find(L) != vm) return;
    lua_pushnil(L);
    guard_register(L);
}

/* A finalizer can start at any allocation, so it could find the scheduler in the middle of a change. */
void vm_check_usable(lua_State *L, const struct vm *vm) {
    if (UNLIKELY(!vm || vm->closed)) vm_raise(L, "the corort runtime is closed");
    if (UNLIKELY(vm_is_in_finalizer(vm, L)) && !vm->finalizing)
        vm_raise(L, "corort cannot be used from a __gc finalizer; set a flag there and act on it in a task");
    if (UNLIKELY(vm->restricted)) vm_raise(L, "corort cannot be used from %s", vm->restricted);
}

bool vm_pcall_restricted(struct vm *vm, lua_State *L, int arguments, int results, const char *what) {
    const char *outer = vm->restricted;
    vm->restricted = what;
    int status = lua_pcall(L, arguments, results, 0);
    vm->restricted = outer;
    return status == LUA_OK;
}

void vm_call_restricted(struct vm *vm, lua_State *L, int arguments, int results, const char *what) {
    if (!vm_pcall_restricted(vm, L, arguments, results, what)) vm_raise_top(L);
}

NOINLINE struct vm *vm_check_slowly(lua_State *L) {
    struct vm *vm = vm_of(L);
    vm_check_usable(L, vm);
    return vm;
}

void *vm_add_state(struct vm *vm, lua_State *L, size_t size) {
    vm_push_kept(vm, L, KEPT_STATES);
    void *state = memset(lua_newuserdatauv(L, size, 0), 0, size);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    lua_pop(L, 1);
    return state;
}

/* KEPT_REPLACED maps the name of each library to a table of its original functions. */
void vm_replace(struct vm *vm, lua_State *L, const char *library, const char *name, lua_CFunction function,
                lua_CFunction only_for) {
    int top = lua_gettop(L), functions = top + 2, original = top + 3;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    bool has_library = lua_getfield(L, -1, library) == LUA_TTABLE;
    lua_pushstring(L, name);
    if (has_library && lua_rawget(L, functions) != LUA_TNIL &&
        (!only_for || lua_tocfunction(L, original) == only_for)) {
        vm_push_kept(vm, L, KEPT_REPLACED);
        luaL_getsubtable(L, -1, library);
        lua_pushvalue(L, original);
        lua_setfield(L, -2, name);
        vm_push(L);
        lua_pushvalue(L, original);
        lua_pushcclosure(L, function, 2);
        lua_setfield(L, functions, name);
    }
    lua_settop(L, top);
}

void vm_undo_replacements(struct vm *vm, lua_State *L) {
    int loaded = lua_gettop(L) + 1, replaced = loaded + 1, originals = loaded + 3, functions = loaded + 4;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    vm_push_kept(vm, L, KEPT_REPLACED);
    for (lua_pushnil(L); lua_next(L, replaced); lua_settop(L, replaced + 1)) {
        if (lua_getfield(L, loaded, lua_tostring(L, -2)) != LUA_TTABLE) continue;
        for (lua_pushnil(L); lua_next(L, originals); lua_settop(L, functions + 1)) {
            lua_pushvalue(L, -2);
            bool is_ours = lua_rawget(L, functions) == LUA_TFUNCTION && lua_getupvalue(L, -1, 1) &&
                           lua_touserdata(L, -1) == vm;
            lua_settop(L, functions + 2);
            if (is_ours) lua_setfield(L, functions, lua_tostring(L, -2));
        }
    }
    lua_settop(L, loaded - 1);
}

/* A C function without upvalues is called directly, without a new Lua call, so that its errors still give the
 * name that the script called it by. */
int vm_call_replaced(lua_State *L) {
    bool has_upvalues = lua_getupvalue(L, lua_upvalueindex(2), 1);
    lua_pop(L, has_upvalues);
    lua_CFunction direct = has_upvalues ? NULL : lua_tocfunction(L, lua_upvalueindex(2));
    if (direct) return direct(L);
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

void vm_add_functions(lua_State *L, const luaL_Reg *functions) {
    if (!functions) return;
    vm_push(L);
    luaL_setfuncs(L, functions, 1);
}

void vm_define_type(lua_State *L, enum type type, const char *name, const luaL_Reg *metamethods,
                    const luaL_Reg *methods, const luaL_Reg *more_methods) {
    struct vm *vm = vm_find(L);
    lua_newtable(L);
    lua_pushstring(L, name);
    lua_setfield(L, -2, "__name");
    vm_add_functions(L, metamethods);
    if (methods) {
        lua_newtable(L);
        vm_add_functions(L, methods);
        vm_add_functions(L, more_methods);
        lua_setfield(L, -2, "__index");
    }
    size_t slot = vm_type_slot(vm, lua_topointer(L, -1));
    vm->metatables[slot] = lua_topointer(L, -1);
    vm->types[slot] = (uint8_t)type;
    vm_keep(vm, L, KEPT_METATABLES + (int)type);
}

bool vm_explain_memory(const struct vm *vm, lua_State *L, lua_State *thread) {
    size_t limit = vm->hub->memory.limit;
    if (!limit || lua_type(L, -1) != LUA_TSTRING || strcmp(lua_tostring(L, -1), MEMORY_ERROR) != 0)
        return false;
    char where[WHERE_SIZE] = "", megabytes[32];
    if (thread) vm_where(thread, 0, where);
    (void)snprintf(megabytes, sizeof megabytes, "%.6g", (double)limit / (1 << 20));
    lua_pushfstring(L, "%s%s (the memory limit is %s MB)", where, MEMORY_ERROR, megabytes);
    lua_replace(L, -2);
    return true;
}

void vm_add_pressure(struct vm *vm, lua_State *L, size_t bytes) {
    vm->external_bytes += bytes;
    size_t kilobytes = bytes >> 10;
    if (kilobytes && lua_gc(L, LUA_GCISRUNNING) == 1)
        vm_add_collector_debt(L, kilobytes < INT_MAX ? (int)kilobytes : INT_MAX);
}

NOINLINE void vm_set_type(const struct vm *vm, lua_State *L, enum type type) {
    vm_push_kept(vm, L, KEPT_METATABLES + (int)type);
    lua_setmetatable(L, -2);
}

NOINLINE enum type vm_type_slowly(const struct vm *vm, lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return TYPE_OTHER;
    size_t slot = vm_type_slot(vm, lua_topointer(L, -1));
    lua_pop(L, 1);
    return vm->types[slot];
}

NOINLINE _Noreturn void vm_refuse_type(const struct vm *vm, lua_State *L, int index, enum type type) {
    if (lua_isnone(L, index)) lua_settop(L, index);
    vm_push_kept(vm, L, KEPT_METATABLES + (int)type);
    lua_pushliteral(L, "__name");
    vm_raise_type(L, index, lua_rawget(L, -2) == LUA_TSTRING ? lua_tostring(L, -1) : "another type");
}

corort_value vm_plain_value(lua_State *L, int index) {
    corort_value value = {CORORT_STRING, {0}};
    switch (lua_type(L, index)) {
    case LUA_TNIL: return corort_nil();
    case LUA_TBOOLEAN: return corort_boolean(lua_toboolean(L, index));
    case LUA_TNUMBER:
        if (!lua_isinteger(L, index)) return corort_number(lua_tonumber(L, index));
        return corort_integer(lua_tointeger(L, index));
    case LUA_TSTRING: value.as.string.bytes = lua_tolstring(L, index, &value.as.string.length); return value;
    default: return (corort_value){CORORT_OTHER, {0}};
    }
}
