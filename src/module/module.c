/* corort.so: the library for a stock interpreter, whose state the runtime borrows until that is closed. */
#include "base/platform.h"
#include "lua/driver/driver.h"
#include "lua/vm/commands.h"
#include "module/interpreter.h"
#include "work/job.h"

#include <lualib.h>

static _Atomic(struct corort *) served;
static atomic_bool error_is_owed;

static void raise_if_owed(struct corort *rt, lua_State *L) {
    if (runtime_is_in_script(rt) || driver_of(rt)->driving || !atomic_exchange(&error_is_owed, false)) return;
    if (!rt->quit.abandoned) atomic_store(&rt->quit.interrupted, false);
    vm_raise(L, "interrupted!");
}

static void in_next_instruction(lua_State *L, lua_Debug *event) {
    (void)event;
    struct corort *rt = atomic_load(&served);
    if (rt && atomic_load(&error_is_owed))
        raise_if_owed(rt, L);
    else
        lua_sethook(L, NULL, 0, 0);
}

/* A handler that sets no hook is not the interpreter's, and means something else by the signal. */
static void on_ctrl_c(void (*pass_on)(void)) {
    struct corort *rt = atomic_load(&served);
    lua_Hook before = rt ? lua_gethook(driver_of(rt)->state) : NULL;
    pass_on();
    if (!rt || lua_gethook(driver_of(rt)->state) == before || !driver_of(rt)->is_open) return;
    atomic_store(&error_is_owed, true);
    lua_sethook(driver_of(rt)->state, in_next_instruction, LUA_MASKCOUNT, 1);
    runtime_interrupt(rt);
}

/* The hook is not enough here: the guard may displace it, and the caller may be a coroutine. */
static int drive(lua_State *L) {
    struct corort *rt = (struct corort *)vm_of(L);
    bool is_served = rt == atomic_load(&served);
    if (is_served) interpreter_listen(on_ctrl_c);
    int results = lua_tocfunction(L, lua_upvalueindex(2))(L);
    if (is_served) raise_if_owed(rt, L);
    return results;
}

static void wrap(lua_State *L, const char *name) {
    vm_push(L);
    lua_getfield(L, -2, name);
    lua_pushcclosure(L, drive, 2);
    lua_setfield(L, -2, name);
}

static int stop_serving(lua_State *L) {
    if (lua_touserdata(L, lua_upvalueindex(1)) != atomic_load(&served)) return 0;
    interpreter_stop_listening();
    atomic_store(&served, NULL);
    return 0;
}

/* Finalizers run newest first, so this one runs before the runtime's. */
static void stop_serving_at_close(lua_State *L) {
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    vm_push(L);
    lua_pushcclosure(L, stop_serving, 1);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, (const void *)&served);
}

/* On Ctrl-C, a stock interpreter raises an error in whatever its main thread runs next. Inside the runtime
 * that would only fail some callback. So there the runtime is interrupted instead, and the error is raised
 * once the script has control again. This serves one state at a time: the first to ask, until it is closed.
 * May raise. */
static void ctrl_c_open(struct corort *rt, lua_State *L) {
    stop_serving_at_close(L);
    vm_push_kept(&rt->vm, L, KEPT_LIBRARY);
    wrap(L, "step");
    wrap(L, "loop");
    wrap(L, "run");
    lua_pop(L, 1);
    if (atomic_compare_exchange_strong(&served, &(struct corort *){NULL}, rt)) interpreter_listen(on_ctrl_c);
}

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
