/* The private functions that the Lua files of this part get. tools.d.lua describes each. */
#include "parts/savegame/savegame.h"

#include "base/platform.h"
#include "lua/driver/driver.h"
#include "lua/jobs/jobs.h"
#include "lua/kinds/channel.h"
#include "lua/kinds/kinds.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/words.h"
#include "lua/share/modules.h"
#include "lua/vm/coroutines.h"
#include "lua/vm/live/functions.h"
#include "lua/vm/live/graph.h"
#include "lua/vm/live/migration.h"
#include "parts/input/input.h"
#include "parts/live/live.h"
#include "parts/saves/files.h"
#include "parts/saves/saves.h"

#include <string.h>

static struct corort *runtime_of(lua_State *L) {
    return vm_of(L)->runtime;
}

static int push_flag(lua_State *L, bool flag) {
    lua_pushboolean(L, flag);
    return 1;
}

/* ---- Requests ---- */

static int start(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct savegame *savegame = savegame_of(rt);
    lua_settop(L, 3);
    savegame->ids = vm_add_slot(&rt->vm, L);
    savegame->serve_host = vm_add_slot(&rt->vm, L);
    savegame->serve = vm_add_slot(&rt->vm, L);
    rt->is_saveable = true;
    return 0;
}

/* The upvalues are the vm, the name, and the function that makes the request. The wait is in a C function, so
 * that no save has a call of the library's own Lua in it. */
static int request_and_wait(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = task_that_can_wait(rt, L);
    if (!task) wait_refuse(rt, L, lua_tostring(L, lua_upvalueindex(2)));
    /* A save would replace the player's game with one whose tasks are gone. */
    if (rt->quit.killing)
        vm_raise(
            L,
            "%s comes too late: the game is quitting and its tasks are being killed; call it before rt.quit",
            lua_tostring(L, lua_upvalueindex(2)));
    lua_pushvalue(L, lua_upvalueindex(3));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    savegame_of(rt)->has_requests = true;
    return wait_in_call(rt, L, task, wait_begin_as(rt, L, task, WAIT_OUTCOME));
}

static int waiting_call(lua_State *L) {
    vm_push(L);
    lua_insert(L, 1);
    lua_pushcclosure(L, request_and_wait, 3);
    return 1;
}

static int is_awaited(lua_State *L) {
    const struct promise *promise = vm_check_type(vm_of(L), L, 1, TYPE_PROMISE);
    return push_flag(L, !list_empty(&promise->waiters));
}

static int call_alone(lua_State *L) {
    struct corort *rt = runtime_check(L);
    bool was_generational = lua_gc(L, LUA_GCINC, 0, 0, 0) == LUA_GCGEN;
    if (rt->scheduler.skips) vm_raise(L, "a skip is under way");
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushcclosure(L, live_call_unguarded, 1);
    lua_insert(L, 1);
    int status = lua_pcall(L, lua_gettop(L) - 1, 2, 0);
    if (was_generational) lua_gc(L, LUA_GCGEN, 0, 0);
    if (status != LUA_OK) vm_raise_top(L);
    return 2;
}

static void count_steps(lua_State *L, lua_Debug *event) {
    (void)event;
    if (savegame_of(vm_find(L)->runtime)->steps_left-- <= 0) vm_raise_damaged(L);
}

static int limit_steps(lua_State *L) {
    enum { MILLION = 1000000 };
    savegame_of(runtime_of(L))->steps_left = lua_tointeger(L, 1);
    lua_sethook(L, lua_isinteger(L, 1) ? count_steps : NULL, LUA_MASKCOUNT, MILLION);
    return 0;
}

static int call_or_report(lua_State *L) {
    struct corort *rt = runtime_of(L);
    rt->vm.heap->grace++;
    if (lua_pcall(L, lua_gettop(L) - 1, 0, 0) != LUA_OK) {
        failure_wrap(rt, L, rt->nobody, NULL);
        failure_report(rt, L, false);
    }
    rt->vm.heap->grace--;
    return 0;
}

static int migrate(lua_State *L) {
    struct corort *rt = runtime_of(L);
    lua_settop(L, 2);
    guard_adopt(&rt->vm.guard, L);
    savegame_of(rt)->is_half_migrated = !turn_call(rt, L, runtime_root(rt), 1, 0);
    lua_sethook(L, NULL, 0, 0);
    if (!savegame_of(rt)->is_half_migrated) return 0;
    failure_report(rt, L, true);
    runtime_request_quit(rt, 1);
    return 0;
}

static int is_half_migrated(lua_State *L) {
    return push_flag(L, savegame_of(runtime_of(L))->is_half_migrated);
}

/* The first collection takes the handles, and the sweep then frees what only they had kept. */
static int collect_dropped(lua_State *L) {
    objects_sweep(runtime_of(L), L);
    lua_gc(L, LUA_GCCOLLECT);
    objects_sweep_frame(runtime_of(L), L);
    return 0;
}

/* ---- Files and keys ---- */

static int replace_file(lua_State *L) {
    char problem[FILE_PROBLEM_SIZE];
    size_t size;
    const char *bytes = luaL_checklstring(L, 2, &size);
    if (file_replace(luaL_checkstring(L, 1), bytes, size, lua_toboolean(L, 3), problem)) return 0;
    lua_pushstring(L, problem);
    return 1;
}

static int list_folder(lua_State *L) {
    int error = folder_push_listing(L, luaL_checkstring(L, 1));
    if (!error) return 1;
    char reason[128];
    lua_pushnil(L);
    lua_pushstring(L, system_describe_error(error, reason, sizeof reason));
    return 2;
}

static int push_random(lua_State *L, unsigned char key[SIPHASH_SIZE], bool is_random) {
    if (!is_random) vm_raise(L, "the system has no random numbers for a key; give one with the option key");
    lua_pushlstring(L, (const char *)key, SIPHASH_SIZE);
    return 1;
}

static int new_key(lua_State *L) {
    unsigned char key[SIPHASH_SIZE];
    return push_random(L, key, random_bytes(key, sizeof key));
}

static int key_of_process(lua_State *L) {
    static unsigned char key[SIPHASH_SIZE];
    static bool is_made;
    process_lock();
    bool is_random = is_made = is_made || random_bytes(key, sizeof key);
    process_unlock();
    return push_random(L, key, is_random);
}

static int tool_siphash(lua_State *L) {
    size_t key_size, size;
    const char *key = luaL_checklstring(L, 1, &key_size), *bytes = values_check_range(L, 2, &size);
    unsigned char hash[SIPHASH_SIZE];
    luaL_argcheck(L, key_size == SIPHASH_SIZE, 1, "a key has 16 bytes");
    siphash((const unsigned char *)key, (const unsigned char *)bytes, size, hash);
    lua_pushlstring(L, (const char *)hash, sizeof hash);
    return 1;
}

static int tool_checksum(lua_State *L) {
    size_t size;
    const char *bytes = values_check_range(L, 1, &size);
    uint64_t sum = checksum((const unsigned char *)bytes, size);
    char text[sizeof sum];
    for (size_t i = 0; i < sizeof text; i++) text[i] = (char)(sum >> 8 * i);
    lua_pushlstring(L, text, sizeof text);
    return 1;
}

static int lua_series(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)lua_version(L));
    return 1;
}

/* ---- Natives ---- */

/* Closures of one C function are all alike if they have no upvalue, or only the vm. */
static int native_key(lua_State *L) {
    lua_CFunction function = lua_tocfunction(L, 1);
    lua_settop(L, 1);
    if (!function) return lua_isuserdata(L, 1) && vm_type(vm_of(L), L, 1) == TYPE_OTHER;
    if (coroutine_is_wrapper(function)) return 0;
    bool is_plain =
        !lua_getupvalue(L, 1, 1) || (lua_touserdata(L, 2) == vm_of(L) && !lua_getupvalue(L, 1, 2));
    if (is_plain)
        lua_pushcfunction(L, function);
    else
        lua_pushvalue(L, 1);
    return 1;
}

/* A function from string.gmatch has its text, its pattern and this as its upvalues. */
struct gmatch {
    const char *position, *pattern, *last_match;
};

/* Returns NULL unless the state is as expected. The text and the pattern are left on the stack. */
static struct gmatch *gmatch_of(lua_State *L) {
    int text = lua_gettop(L) + 1;
    if (!lua_getupvalue(L, 1, 1) || !lua_getupvalue(L, 1, 2) || !lua_getupvalue(L, 1, 3)) return NULL;
    struct gmatch *state = lua_rawlen(L, -1) >= sizeof *state ? lua_touserdata(L, -1) : NULL;
    lua_pop(L, 1);
    return state && lua_isstring(L, text) && state->pattern == lua_tostring(L, text + 1) ? state : NULL;
}

static int describe_gmatch(lua_State *L) {
    lua_settop(L, 2);
    const struct gmatch *state = lua_tocfunction(L, 1) == lua_tocfunction(L, 2) ? gmatch_of(L) : NULL;
    if (!state) return 0;
    lua_pushinteger(L, (lua_Integer)(state->position - lua_tostring(L, 3)));
    lua_pushinteger(L, state->last_match ? (lua_Integer)(state->last_match - lua_tostring(L, 3)) : -1);
    return 4;
}

static int set_gmatch(lua_State *L) {
    lua_Integer position = luaL_checkinteger(L, 2), last = luaL_checkinteger(L, 3);
    lua_settop(L, 1);
    struct gmatch *state = gmatch_of(L);
    lua_Integer size = state ? (lua_Integer)lua_rawlen(L, 2) : 0;
    if (!state || position < 0 || position > size + 1 || last < -1 || last > size) vm_raise_damaged(L);
    state->position = lua_tostring(L, 2) + position;
    state->last_match = last < 0 ? NULL : lua_tostring(L, 2) + last;
    lua_settop(L, 1);
    return 1;
}

static int is_closed_file(lua_State *L) {
    const luaL_Stream *file = luaL_testudata(L, 1, LUA_FILEHANDLE);
    return push_flag(L, file && !file->closef);
}

static int closed_file(lua_State *L) {
    *(luaL_Stream *)lua_newuserdatauv(L, sizeof(luaL_Stream), 0) = (luaL_Stream){0};
    luaL_setmetatable(L, LUA_FILEHANDLE);
    return 1;
}

static int describe_ease(lua_State *L) {
    lua_CFunction function = lua_tocfunction(L, 1);
    if (!function || !lua_getupvalue(L, 1, 1) || lua_type(L, -1) != LUA_TUSERDATA) return 0;
    lua_pushlstring(L, lua_touserdata(L, -1), (size_t)lua_rawlen(L, -1));
    lua_pushlstring(L, (const char *)&function, sizeof function);
    lua_concat(L, 2);
    return 1;
}

/* ---- What the library keeps ---- */

static int builtins(lua_State *L) {
    vm_push_kept(vm_of(L), L, KEPT_BUILTINS);
    return 1;
}

static int unsaved_services(lua_State *L) {
    vm_push_kept(vm_of(L), L, KEPT_UNSAVED);
    return 1;
}

/* A channel that a worker or a listener feeds is tied to those, and so stays as it is. */
static bool is_plain_channel(lua_State *L, int index) {
    return vm_type(vm_of(L), L, index) == TYPE_CHANNEL &&
           !((struct channel_end *)lua_touserdata(L, index))->share &&
           lua_getiuservalue(L, index, CHANNEL_FEED) == LUA_TNIL;
}

static int succeed(lua_State *L) {
    bool are_signals = vm_type(vm_of(L), L, 1) == TYPE_SIGNAL && vm_type(vm_of(L), L, 2) == TYPE_SIGNAL;
    if (are_signals) signal_take_connections(L);
    return push_flag(L, are_signals || (is_plain_channel(L, 1) && is_plain_channel(L, 2)));
}

static struct object *active_object_at(lua_State *L, int index) {
    struct object *object =
        vm_type(vm_of(L), L, index) <= TYPE_SCOPE ? object_at(runtime_of(L), L, index) : NULL;
    return object && object_is_active(object) ? object : NULL;
}

static int stays(lua_State *L) {
    struct node *node = (struct node *)active_object_at(L, 2);
    while (node && !scope_is_unsaved(node)) node = node->parent;
    bool is_free = !lua_toboolean(L, 1) || (vm_type(vm_of(L), L, 1) <= TYPE_SCOPE && !active_object_at(L, 1));
    return push_flag(L, node && is_free);
}

/* Pops the waiter's new subject. */
static void move_wait(struct corort *rt, lua_State *L, struct object *waiter) {
    struct channel_end *channel = waiter->wait == WAIT_SIGNAL ? NULL : lua_touserdata(L, -1);
    wait_give_up_claim(rt, waiter, false);
    if (waiter->node.location == LOCATION_LIST) {
        list_remove(&waiter->node.link);
        list_append(rt->waits[waiter->wait]->find_list(rt, L), &waiter->node.link);
    }
    if (wait_is_in_call(waiter)) {
        lua_State *call = kind_of(rt, waiter)->coroutine(waiter);
        lua_xmove(L, call, 1);
        lua_replace(call, 1);
    } else {
        anchor_set(&rt->anchors, L, waiter->subject);
    }
    if (channel) channel_wake(rt, channel);
}

static int move_waits(lua_State *L) {
    struct corort *rt = runtime_of(L);
    struct node *top = (struct node *)check_scope(rt, L);
    for (struct node *node = top; node; node = node_walk(top, node, true)) {
        lua_settop(L, 2);
        if (!wait_list_of(rt, L, object_of(node))) continue;
        wait_push_subject(rt, L, object_of(node));
        if (lua_rawget(L, 2) != LUA_TNIL) move_wait(rt, L, object_of(node));
    }
    return 0;
}

static int pending_failures(lua_State *L) {
    const struct corort *rt = runtime_of(L);
    lua_Integer count = 0;
    lua_newtable(L);
    for (struct list *link = rt->reports->pending.next; link != &rt->reports->pending; link = link->next) {
        anchor_push(&rt->anchors, L, CONTAINER_OF(link, struct failure, link)->anchor);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int track_failures(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    for (lua_Integer i = 1; lua_rawgeti(L, 1, i) != LUA_TNIL; i++, lua_pop(L, 1))
        failure_try_track(runtime_of(L), L);
    return 0;
}

static int forget_failures(lua_State *L) {
    struct corort *rt = runtime_of(L);
    for (struct list *link = rt->reports->pending.next; link != &rt->reports->pending; link = link->next)
        CONTAINER_OF(link, struct failure, link)->handled = true;
    jobs_silence_killed(rt);
    return 0;
}

static int placeholder_metatable(lua_State *L) {
    placeholder_push_metatable(vm_of(L), L);
    return 1;
}

static int portables(lua_State *L) {
    lua_newtable(L);
    vm_push_kept(vm_of(L), L, KEPT_PORTABLES);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        lua_pushvalue(L, -2);
        lua_getiuservalue(L, -2, RECORD_VALUE);
        lua_rawset(L, -6);
    }
    lua_pop(L, 1);
    return 1;
}

static int real_input(lua_State *L) {
    lua_pushnil(L);
#if CORORT_WITH_INPUT
    input_push_real(runtime_of(L), L);
#endif
    return 1;
}

static int set_real_input(lua_State *L) {
    lua_settop(L, 1);
#if CORORT_WITH_INPUT
    input_set_real(runtime_of(L), L);
#endif
    return 0;
}

static int describe_record(lua_State *L) {
    enum { HANDLE = 3 };
    char text[WHERE_SIZE] = "";
    struct corort *rt = runtime_of(L);
    lua_rawgeti(L, 1, HANDLE);
    const struct object *object = vm_type(&rt->vm, L, -1) <= TYPE_SCOPE ? object_at(rt, L, -1) : NULL;
    if (object) words_add_object(rt, text, object);
    char site[WHERE_SIZE] = "";
    if (object && object->name) site_write(&rt->sites, object->site, site);
    lua_pushfstring(L, site[0] ? "%s, started at %s" : "%s", object ? text : "the library", site);
    return 1;
}

/* ---- The host ---- */

static char *aligned_in(void *block) {
    const size_t alignment = _Alignof(union max_align);
    return (char *)block + (alignment - (uintptr_t)block % alignment) % alignment;
}

/* Pushes a userdata with room for so many bytes, and returns an address in it that is aligned for any type.
 */
static char *push_aligned(lua_State *L, size_t size) {
    if (size > SIZE_MAX / 2) vm_raise_memory(L);
    return aligned_in(lua_newuserdatauv(L, size + _Alignof(union max_align), 0));
}

static int host_state(lua_State *L) {
    const corort_config *config = &runtime_of(L)->config;
    if (!config->save_state) return 0;
    size_t capacity = 0, size;
    char *bytes;
    for (; bytes = push_aligned(L, capacity),
           (size = config->save_state(config->user, bytes, capacity)) > capacity;
         lua_pop(L, 1))
        capacity = size;
    lua_pushlstring(L, bytes, size);
    return 1;
}

static int host_bytes(lua_State *L) {
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    memcpy(push_aligned(L, size), bytes, size);
    return 1;
}

static int restore_host(lua_State *L) {
    struct corort *rt = runtime_of(L);
    if (!lua_isuserdata(L, 1) || !rt->config.restore_state) return 0;
    savegame_of(rt)->is_loading = true;
    rt->config.restore_state(rt->config.user, aligned_in(lua_touserdata(L, 1)),
                             (size_t)lua_rawlen(L, 1) - _Alignof(union max_align));
    savegame_of(rt)->is_loading = false;
    return 0;
}

/* ---- Code ---- */

static int watch_chunks(lua_State *L) {
    struct corort *rt = runtime_of(L);
    lua_settop(L, 1);
    vm_push_weak_table(L, "k");
    savegame_of(rt)->chunks = vm_add_slot(&rt->vm, L);
    savegame_of(rt)->chunk_watcher = vm_add_slot(&rt->vm, L);
    return 0;
}

static int mark_chunk(lua_State *L) {
    lua_settop(L, 2);
    code_push_holder(L, 1);
    vm_push_kept(vm_of(L), L, savegame_of(runtime_of(L))->chunks);
    lua_pushvalue(L, 2);
    code_map_all(L, 1, 4);
    lua_pop(L, 1);
    return 1;
}

static int chunk_of(lua_State *L) {
    lua_settop(L, 1);
    vm_push_kept(vm_of(L), L, savegame_of(runtime_of(L))->chunks);
    code_push_mapped(L, 1, 2);
    return 1;
}

static int builtin_chunk(lua_State *L) {
    const char *source = luaL_checkstring(L, 1);
    const struct part *owner;
    bool is_ours = strncmp(source, BUILTIN_CHUNK, strlen(BUILTIN_CHUNK)) == 0;
    const struct builtin *builtin = is_ours ? builtin_find(source + strlen(BUILTIN_CHUNK), &owner) : NULL;
    if (builtin) builtin_push_chunk(L, builtin);
    return builtin != NULL;
}

static int first_line(lua_State *L) {
    lua_pushinteger(L, code_first_line(lua_touserdata(L, 1)));
    return 1;
}

static int clone_chunk(lua_State *L) {
    code_push_copy(L, lua_touserdata(L, 1));
    return 1;
}

static int stand_in(lua_State *L) {
    stand_in_push(L, 1);
    return 1;
}

/* ---- Objects ---- */

static int closures_by_age(lua_State *L) {
    closures_push_by_age(L, 1);
    return 2;
}

static int integer_field(lua_State *L, int table, const char *name) {
    lua_getfield(L, table, name);
    return (int)lua_tointeger(L, -1);
}

static int capture_local(lua_State *L) {
    enum { COROUTINES = 1, FUNCTION, VARIABLE, CELL };
    struct local_place local = {integer_field(L, VARIABLE, "register"), integer_field(L, VARIABLE, "start"),
                                integer_field(L, VARIABLE, "stop")};
    for (lua_Integer i = 1; lua_rawgeti(L, COROUTINES, i) == LUA_TTHREAD; i++, lua_pop(L, 1))
        if (stack_capture_local(lua_tothread(L, -1), lua_topointer(L, FUNCTION), local,
                                (void *)lua_topointer(L, CELL)))
            return push_flag(L, true);
    return push_flag(L, false);
}

static int dead_coroutine(lua_State *L) {
    lua_newthread(L);
    return 1;
}

static int set_metatable(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 2);
    table_set_metatable_quietly(L);
    return 1;
}

static int exchange_tables(lua_State *L) {
    tables_exchange(L);
    return 0;
}

const luaL_Reg SAVEGAME_TOOLS[] = {
    {"start", start},
    {"waiting_call", waiting_call},
    {"is_awaited", is_awaited},
    {"call_alone", call_alone},
    {"limit_steps", limit_steps},
    {"call_or_report", call_or_report},
    {"migrate", migrate},
    {"is_half_migrated", is_half_migrated},
    {"collect_dropped", collect_dropped},
    {"replace_file", replace_file},
    {"list_folder", list_folder},
    {"new_key", new_key},
    {"key_of_process", key_of_process},
    {"siphash", tool_siphash},
    {"checksum", tool_checksum},
    {"lua_series", lua_series},
    {"native_key", native_key},
    {"describe_gmatch", describe_gmatch},
    {"set_gmatch", set_gmatch},
    {"is_closed_file", is_closed_file},
    {"closed_file", closed_file},
    {"describe_ease", describe_ease},
    {"builtins", builtins},
    {"unsaved_services", unsaved_services},
    {"succeed", succeed},
    {"stays", stays},
    {"move_waits", move_waits},
    {"pending_failures", pending_failures},
    {"track_failures", track_failures},
    {"forget_failures", forget_failures},
    {"placeholder_metatable", placeholder_metatable},
    {"portables", portables},
    {"real_input", real_input},
    {"set_real_input", set_real_input},
    {"describe_record", describe_record},
    {"host_state", host_state},
    {"host_bytes", host_bytes},
    {"restore_host", restore_host},
    {"watch_chunks", watch_chunks},
    {"mark_chunk", mark_chunk},
    {"chunk_of", chunk_of},
    {"builtin_chunk", builtin_chunk},
    {"first_line", first_line},
    {"clone", clone_chunk},
    {"stand_in", stand_in},
    {"closures_by_age", closures_by_age},
    {"capture_local", capture_local},
    {"dead_coroutine", dead_coroutine},
    {"set_metatable", set_metatable},
    {"exchange_tables", exchange_tables},
    {"is_library_value", values_is_library_value},
    {"metatables", values_metatables},
    {"encode", values_encode},
    {"decode", values_decode},
    {"load_records", values_load_records},
    {"unpack", values_unpack},
    {"check_stacks", values_check_stacks},
    {"node_records", tree_records},
    {"new_stage", tree_new_stage},
    {"exchange", tree_exchange},
    {"build", tree_build},
    {"end_game", tree_end_game},
    {"discard", tree_discard},
    {"discard_node", tree_discard_node},
    {"activate", tree_activate},
    {NULL, NULL},
};
