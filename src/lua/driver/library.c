#include "lua/driver/library.h"

#include "lua/driver/builtins.h"
#include "lua/driver/kinds.h"
#include "lua/driver/main_loop.h"
#include "lua/driver/quitting.h"
#include "lua/driver/stats.h"
#include "lua/driver/testing.h"
#include "lua/driver/time_functions.h"
#include "lua/inspect/listing.h"
#include "lua/jobs/worker.h"
#include "lua/kinds/channel.h"
#include "lua/kinds/channel_within.h"
#include "lua/kinds/condition.h"
#include "lua/kinds/instructions.h"
#include "lua/kinds/promise.h"
#include "lua/kinds/skip.h"
#include "lua/kinds/tray.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/report.h"
#include "lua/runtime/wait_call.h"
#include "lua/share/modules.h"
#include "lua/share/names.h"
#include "lua/vm/commands.h"
#include "lua/vm/coroutines.h"

static const char LIBRARY[] = "corort";

/* The parts that belong to no kind of node. */
static const struct library_part *const FOR_ANY_THREAD[] = {
    &BUFFER_LIBRARY, &CHANNEL_LIBRARY, &RECV_WITHIN_LIBRARY, &CLOCK_LIBRARY, &PORTABLE_LIBRARY};
static const struct library_part *const FOR_MAIN_THREAD[] = {
    &HANDLE_LIBRARY,  &WAIT_LIBRARY,      &REPORT_LIBRARY,  &INSTRUCTION_LIBRARY, &CONDITION_LIBRARY,
    &PROMISE_LIBRARY, &SKIP_LIBRARY,      &LISTING_LIBRARY, &TIME_LIBRARY,        &QUIT_LIBRARY,
    &STATS_LIBRARY,   &MAIN_LOOP_LIBRARY, &BUILTIN_LIBRARY, &TESTING_LIBRARY,
};

static void for_each_main_part(lua_State *L, void (*visit)(lua_State *L, const struct library_part *part)) {
    for (size_t i = 0; i < COUNT_OF(FOR_MAIN_THREAD); i++) visit(L, FOR_MAIN_THREAD[i]);
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++) visit(L, &KINDS[kind]->library);
    for (int part = 0; part < PART_COUNT; part++) visit(L, &PARTS[part]->library);
}

static void add_part(lua_State *L, const struct library_part *part) {
    if (part->open) part->open(L);
    vm_add_functions(L, part->functions);
}

static void add_scope_methods(lua_State *L, const struct library_part *part) {
    vm_add_functions(L, part->scope_methods);
}

static void push_shared_parts(lua_State *L) {
    lua_newtable(L);
    for (size_t i = 0; i < COUNT_OF(FOR_ANY_THREAD); i++) add_part(L, FOR_ANY_THREAD[i]);
}

static int load_library(lua_State *L) {
    vm_push_kept(vm_check(L), L, KEPT_LIBRARY);
    return 1;
}

/* Pops the library. */
static void publish(lua_State *L) {
    static const luaL_Reg loaders[] = {{LIBRARY, load_library}, {NULL, NULL}};
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    vm_add_functions(L, loaders);
    for (int part = 0; part < PART_COUNT; part++) vm_add_functions(L, PARTS[part]->modules);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushvalue(L, -3);
    lua_setfield(L, -2, LIBRARY);
    lua_pop(L, 2);
    vm_keep(vm_find(L), L, KEPT_LIBRARY);
}

static void forget_modules(lua_State *L, const luaL_Reg *modules) {
    for (; modules && modules->name; modules++) {
        lua_pushnil(L);
        lua_setfield(L, -2, modules->name);
    }
}

void library_close(lua_State *L, struct corort *rt) {
    static const char *const tables[] = {LUA_LOADED_TABLE, LUA_PRELOAD_TABLE};
    vm_undo_replacements(&rt->vm, L);
    modules_restore(&rt->vm, L);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        luaL_getsubtable(L, LUA_REGISTRYINDEX, tables[i]);
        lua_pushnil(L);
        lua_setfield(L, -2, LIBRARY);
        for (int part = 0; part < PART_COUNT; part++) forget_modules(L, PARTS[part]->modules);
        lua_pop(L, 1);
    }
}

static _Noreturn void refuse_on_worker(lua_State *L, const char *name) {
    vm_raise(L,
             "rt.%s is for the main thread; a worker has rt.channel, rt.buffer, rt.portable, rt.progress and "
             "rt.clock",
             name);
}

static int refuse_call(lua_State *L) {
    refuse_on_worker(L, lua_tostring(L, lua_upvalueindex(1)));
}

/* An instruction is only good for a wait, which is refused anyway; the root has methods. */
static int refuse_root(lua_State *L) {
    refuse_on_worker(L, "root");
}

static void add_refusals(lua_State *L, const struct library_part *part) {
    for (const luaL_Reg *function = part->functions; function && function->name; function++) {
        lua_pushstring(L, function->name);
        lua_pushcclosure(L, refuse_call, 1);
        lua_setfield(L, -2, function->name);
    }
}

static void open_for_worker(lua_State *L) {
    commands_open(L, NULL, NULL);
    push_shared_parts(L);
    for_each_main_part(L, add_refusals);
    vm_add_functions(L, WORKER_FUNCTIONS);
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, refuse_root);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    lua_setfield(L, -2, "root");
    publish(L);
}

void library_open(lua_State *L, struct corort *rt) {
    push_shared_parts(L);
    for_each_main_part(L, add_part);
    vm_push_kept(&rt->vm, L, KEPT_METATABLES + TYPE_SCOPE);
    lua_getfield(L, -1, "__index");
    for_each_main_part(L, add_scope_methods);
    lua_pop(L, 2);
    workers_open(rt, L, open_for_worker);
    coroutines_open(L, &rt->vm);
    if (driver_of(rt)->owns_state) commands_open(L, NULL, &driver_of(rt)->interrupts);
    tray_open(rt, L);
    publish(L);
    modules_open(&rt->vm, L, NULL);
}
