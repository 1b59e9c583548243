/* corort.so: the library for a stock interpreter, whose state the runtime borrows until that is closed. */
#include "base/process.h"
#include "lua/driver/lifetime.h"
#include "lua/driver/quitting.h"
#include "lua/vm/commands.h"
#include "module/ctrl_c.h"
#include "work/job.h"

#include <lualib.h>

/* exit() waits for libuv's pool, so the workers must be stopped first. Closing the state does that too. */
static int exit_without_workers(lua_State *L) {
    struct corort *rt = (struct corort *)vm_of(L);
    int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
    bool closes_cleanly = lua_toboolean(L, 2) && !runtime_is_in_script(rt);
    if (driver_of(rt)->is_open && !closes_cleanly && !runtime_abandon(rt, L)) process_exit_now(status);
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

static void wrap_exit(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, LUA_OSLIBNAME) != LUA_TTABLE) return;
    vm_push(L);
    if (lua_getfield(L, -2, "exit") != LUA_TFUNCTION) return;
    lua_pushcclosure(L, exit_without_workers, 2);
    lua_setfield(L, -2, "exit");
}

/* The interpreter has closed its state by now, and knows nothing of a worker that is stuck. */
static void end_without_workers(int status) {
    if (job_any_left_behind() || executor_pool_is_inherited()) process_exit_now(status);
}

static int open_stock_libraries(lua_State *stock) {
    luaL_requiref(stock, LUA_OSLIBNAME, luaopen_os, false);
    luaL_requiref(stock, LUA_IOLIBNAME, luaopen_io, false);
    return 0;
}

static int open_commands(lua_State *L) {
    commands_open(L, vm_take_context(L), &driver_of(vm_find(L)->runtime)->interrupts);
    return 0;
}

/* Without memory, Lua's own stay. */
static void replace_commands(lua_State *L) {
    lua_State *stock = luaL_newstate();
    if (!stock) return;
    if (vm_pcall(stock, open_stock_libraries, NULL, 0, 0)) (void)vm_pcall(L, open_commands, stock, 0, 0);
    lua_close(stock);
}

CORORT_API int luaopen_corort(lua_State *L);

int luaopen_corort(lua_State *L) {
    luaL_checkversion(L);
    layout_check();
    if (!vm_find(L)) {
        struct corort *rt = NULL;
        corort_status status = runtime_create(&(corort_config){.lua = L}, true, &rt);
        if (status != CORORT_OK) return luaL_error(L, "cannot start corort: %s", corort_status_text(status));
        wrap_exit(L);
        replace_commands(L);
        ctrl_c_open(rt, L);
        process_call_at_exit(end_without_workers);
    }
    vm_push_kept(vm_find(L), L, KEPT_LIBRARY);
    return 1;
}
