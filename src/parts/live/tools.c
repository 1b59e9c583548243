/* The private functions that the Lua files of this part get. tools.d.lua describes each. */
#include "base/hash.h"
#include "base/platform.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"
#include "lua/share/modules.h"
#include "lua/vm/live/calls.h"
#include "lua/vm/live/functions.h"
#include "lua/vm/live/migration.h"
#include "parts/live/live.h"

#include <errno.h>
#include <stdio.h>

/* The listener is also called where scripts may not use the library, so this checks nothing. */
static struct corort *runtime_of(lua_State *L) {
    return vm_of(L)->runtime;
}

static bool is_lua_function(lua_State *L, int index) {
    return lua_isfunction(L, index) && !lua_iscfunction(L, index);
}

/* These two checks are for what comes from the history or the outlines of a save, which may have been
 * altered. */
static const void *check_code(lua_State *L) {
    if (!lua_islightuserdata(L, 1)) vm_raise_damaged(L);
    return lua_touserdata(L, 1);
}

static void check_lua_function(lua_State *L) {
    if (!is_lua_function(L, 1)) vm_raise_damaged(L);
}

/* ---- Tracing ---- */

static int start(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct live *live = live_of(rt);
    if (!live_layout_holds()) return 0;
    live->listener = vm_add_slot(&rt->vm, L);
    vm_push_weak_table(L, "k");
    live->versions = vm_add_slot(&rt->vm, L);
    tracer_open(rt, L);
    lua_pushboolean(L, true);
    return 1;
}

static int arm(lua_State *L) {
    tracer_arm(runtime_of(L), L);
    return 0;
}

static int end_broken_runs(lua_State *L) {
    tracer_end_runs(runtime_of(L), L, false);
    return 0;
}

static int position(lua_State *L) {
    lua_pushinteger(L, tracer_position(runtime_of(L)));
    return 1;
}

static int call_at_next_frame(lua_State *L) {
    live_of(runtime_of(L))->wants_frame = true;
    return 0;
}

static int owner(lua_State *L) {
    struct corort *rt = runtime_of(L);
    struct object *owned = vm_type(&rt->vm, L, 1) <= TYPE_SCOPE ? object_at(rt, L, 1) : NULL;
    struct object *object = owned ? object_of(owned->node.parent) : runtime_owner(rt);
    if (object == rt->nobody)
        lua_pushnil(L);
    else
        object_push_any_handle(rt, L, object);
    lua_pushstring(L, SEGMENT_NAMES[runtime_default_segment(rt)]);
    return 2;
}

static int metatables(lua_State *L) {
    lua_newtable(L);
    for (int type = 0; type < TYPE_OTHER; type++) {
        vm_push_kept(vm_of(L), L, KEPT_METATABLES + type);
        lua_rawseti(L, -2, type + 1);
    }
    return 1;
}

/* ---- Code ---- */

static int hash(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    uint64_t sum = hash_bytes(size, text, size);
    lua_pushlstring(L, (const char *)&sum, sizeof sum);
    return 1;
}

static int add_to_sum(lua_State *L, const void *bytes, size_t size, void *sum) {
    (void)L;
    *(uint64_t *)sum = hash_bytes(*(uint64_t *)sum, bytes, size);
    return 0;
}

static int sum_of(lua_State *L) {
    uint64_t sum = 0;
    lua_settop(L, 1);
    lua_dump(L, add_to_sum, &sum, false);
    lua_pushlstring(L, (const char *)&sum, sizeof sum);
    return 1;
}

static int code_of(lua_State *L) {
    if (is_lua_function(L, 1))
        lua_pushlightuserdata(L, (void *)function_code(L, 1));
    else
        lua_pushnil(L);
    return 1;
}

static int is_builtin(lua_State *L) {
    check_lua_function(L);
    lua_pushboolean(L, code_is_builtin(function_code(L, 1)));
    return 1;
}

static int tree(lua_State *L) {
    code_push_tree(L, check_code(L));
    return 3;
}

static int describe(lua_State *L) {
    code_push_description(L, check_code(L));
    return 1;
}

static int set_version(lua_State *L) {
    lua_settop(L, 2);
    code_push_holder(L, 1);
    vm_push_kept(vm_of(L), L, live_of(runtime_of(L))->versions);
    lua_pushvalue(L, 2);
    code_map_all(L, 1, 4);
    lua_pop(L, 1);
    return 1;
}

static int version_of(lua_State *L) {
    check_lua_function(L);
    lua_settop(L, 1);
    vm_push_kept(vm_of(L), L, live_of(runtime_of(L))->versions);
    code_push_mapped(L, 1, 2);
    return 1;
}

static int compile(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    if (luaL_loadbufferx(L, text, size, luaL_checkstring(L, 2), "t") != LUA_OK) vm_raise_top(L);
    return 1;
}

static int new_closure(lua_State *L) {
    migration_push_closure(L, check_code(L));
    return 1;
}

/* ---- Files and modules ---- */

static int read_all(lua_State *L) {
    FILE *stream = vm_take_context(L);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (size_t size = 1; size; luaL_addsize(&text, size))
        size = fread(luaL_prepbuffer(&text), 1, LUAL_BUFFERSIZE, stream);
    luaL_pushresult(&text);
    return 1;
}

static int read_file(lua_State *L) {
    FILE *stream = fopen(luaL_checkstring(L, 1), "rb");
    int error = stream ? 0 : errno;
    if (stream) {
        bool had_memory = vm_pcall(L, read_all, stream, 0, 1);
        error = ferror(stream) ? errno : 0;
        (void)fclose(stream);
        if (!had_memory) vm_raise_top(L);
    }
    if (!error) return 1;
    char reason[128];
    lua_pushnil(L);
    lua_pushstring(L, system_describe_error(error, reason, sizeof reason));
    lua_pushboolean(L, error == ENOENT);
    return 3;
}

static int tell(lua_State *L) {
    (void)fflush(stdout);
    (void)fputs(luaL_checkstring(L, 1), stderr);
    return 0;
}

static int search(lua_State *L) {
    lua_settop(L, 1);
    if (searchers_run(vm_of(L), L, 1)) return 2;
    vm_raise(L, "module '%s' not found:\n\t%s", lua_tostring(L, 1), lua_tostring(L, -2));
}

static int chunk_of(lua_State *L) {
    lua_settop(L, 1);
    return kept_get(vm_of(L), L, KEPT_MODULES) != LUA_TNIL &&
           lua_getiuservalue(L, 1, RECORD_CHUNK) == LUA_TFUNCTION;
}

static int announce(lua_State *L) {
    lua_settop(L, 4);
    if (!lua_isnil(L, 1)) {
        modules_note_reload(vm_of(L), L);
        return 0;
    }
    lua_settop(L, 2);
    CALL_PARTS(load_chunk, runtime_of(L), L, NULL, 0);
    return 0;
}

static int call_in_module(lua_State *L) {
    struct modules *modules = &vm_of(L)->copier->modules;
    modules->reloading = lua_tostring(L, 1);
    bool succeeded = lua_pcall(L, lua_gettop(L) - 2, 0, 0) == LUA_OK;
    modules->reloading = NULL;
    if (!succeeded) vm_raise_top(L);
    return 0;
}

/* ---- Objects ---- */

static int address(lua_State *L) {
    lua_pushlightuserdata(L, (void *)lua_topointer(L, 1));
    return 1;
}

static int newer_than(lua_State *L) {
    objects_push_newer(L, 1);
    return 1;
}

static int collect(lua_State *L) {
    lua_gc(L, LUA_GCCOLLECT);
    return 0;
}

static int migrate(lua_State *L) {
    migration_run(vm_of(L), L);
    return 0;
}

static int swap_bytes(lua_State *L) {
    size_t size = (size_t)lua_rawlen(L, 1);
    lua_pushlstring(L, lua_touserdata(L, 1), size);
    if (lua_type(L, 2) == LUA_TSTRING && lua_rawlen(L, 2) == size && lua_gettop(L) > 2)
        memcpy(lua_touserdata(L, 1), lua_tostring(L, 2), size);
    return 1;
}

/* ---- Calling ---- */

/* Moves all values from `first` onwards to a new coroutine without a hook, which takes their place. */
static lua_State *move_to_new_thread(lua_State *L, int first) {
    int count = lua_gettop(L) - first + 1;
    lua_State *thread = lua_newthread(L);
    lua_sethook(thread, NULL, 0, 0);
    lua_insert(L, first);
    if (!lua_checkstack(thread, count + LUA_MINSTACK)) vm_raise_memory(L);
    lua_xmove(L, thread, count);
    return thread;
}

static int return_outcome(lua_State *L, lua_State *thread, bool succeeded) {
    lua_pushboolean(L, succeeded);
    lua_xmove(thread, L, 1);
    return 2;
}

static int call_as(lua_State *L) {
    struct corort *rt = runtime_check(L);
    turn_check_depth(rt, L, "a reload");
    lua_State *thread = move_to_new_thread(L, 2);
    struct object *self = vm_type(&rt->vm, L, 1) <= TYPE_SCOPE ? object_at(rt, L, 1) : NULL;
    bool reports_births = rt->reports->of_born_cancelled;
    if (self)
        object_pin(self);
    else
        rt->reports->of_born_cancelled = false;
    guard_adopt(&rt->vm.guard, thread);
    bool succeeded = turn_call(rt, thread, self ? self : rt->nobody, lua_gettop(thread) - 1, 1);
    if (!succeeded) failure_unwrap(rt, thread);
    if (self)
        object_unpin(rt, self);
    else
        rt->reports->of_born_cancelled = reports_births;
    return return_outcome(L, thread, succeeded);
}

int live_call_unguarded(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_State *thread = move_to_new_thread(L, 1);
    bool was_running = lua_gc(L, LUA_GCISRUNNING) == 1;
    lua_gc(L, LUA_GCSTOP);
    bool succeeded = lua_pcall(thread, lua_gettop(thread) - 1, 1, 0) == LUA_OK;
    if (was_running) lua_gc(L, LUA_GCRESTART);
    guard_restart_all(&rt->vm.guard);
    return return_outcome(L, thread, succeeded);
}

const luaL_Reg LIVE_TOOLS[] = {
    {"start", start},
    {"arm", arm},
    {"end_broken_runs", end_broken_runs},
    {"position", position},
    {"call_at_next_frame", call_at_next_frame},
    {"owner", owner},
    {"metatables", metatables},
    {"hash", hash},
    {"sum_of", sum_of},
    {"code_of", code_of},
    {"is_builtin", is_builtin},
    {"tree", tree},
    {"describe", describe},
    {"set_version", set_version},
    {"version_of", version_of},
    {"compile", compile},
    {"new_closure", new_closure},
    {"read_file", read_file},
    {"tell", tell},
    {"search", search},
    {"chunk_of", chunk_of},
    {"announce", announce},
    {"call_in_module", call_in_module},
    {"address", address},
    {"newer_than", newer_than},
    {"collect", collect},
    {"migrate", migrate},
    {"swap_bytes", swap_bytes},
    {"call_as", call_as},
    {"call_unguarded", live_call_unguarded},
    {NULL, NULL},
};
