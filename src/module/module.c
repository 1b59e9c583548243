/* corort.so: the library as a module for a stock interpreter. The runtime borrows the interpreter's state
 * until that state is closed. This file also adapts what the interpreter does on Ctrl-C and on exit. */
#include "base/platform.h"
#include "lua/driver/driver.h"
#include "lua/vm/commands.h"
#include "module/interpreter.h"
#include "work/job.h"

#include <lualib.h>

/* ---- Ctrl-C ---- */

/* On Ctrl-C, a stock interpreter raises an error in whatever its main thread runs next. Inside the runtime,
 * that would only make some callback fail. So the runtime is interrupted instead, and the error is raised
 * when the main script has control again. */

/* Only one runtime gets Ctrl-C: the first that asks, until its state is closed. */
static _Atomic(struct corort *) ctrl_c_runtime;

/* True from a Ctrl-C until its error has been raised. */
static atomic_bool interrupt_is_pending;

static void raise_if_interrupted(struct corort *rt, lua_State *L) {
    if (runtime_is_in_script(rt) || driver_of(rt)->driving || !atomic_exchange(&interrupt_is_pending, false))
        return;
    if (!rt->quit.abandoned) atomic_store(&rt->quit.interrupted, false);
    vm_raise(L, "interrupted!");
}

static void interrupt_hook(lua_State *L, lua_Debug *event) {
    (void)event;
    struct corort *rt = atomic_load(&ctrl_c_runtime);
    if (rt && atomic_load(&interrupt_is_pending))
        raise_if_interrupted(rt, L);
    else
        lua_sethook(L, NULL, 0, 0);
}

/* The interpreter's handler sets a hook, which is replaced here. A handler that sets no hook is not the
 * interpreter's and uses the signal for something else, so the runtime is then left alone. */
static void on_ctrl_c(void (*pass_on)(void)) {
    struct corort *rt = atomic_load(&ctrl_c_runtime);
    lua_Hook before = rt ? lua_gethook(driver_of(rt)->state) : NULL;
    pass_on();
    if (!rt || lua_gethook(driver_of(rt)->state) == before || !driver_of(rt)->is_open) return;
    atomic_store(&interrupt_is_pending, true);
    lua_sethook(driver_of(rt)->state, interrupt_hook, LUA_MASKCOUNT, 1);
    runtime_interrupt(rt);
}

/* Wraps rt.step, rt.loop and rt.run, and raises a pending interrupt when they return. interrupt_hook is not
 * enough here, because the guard may replace it and the caller may be a coroutine. */
static int drive(lua_State *L) {
    struct corort *rt = (struct corort *)vm_of(L);
    bool gets_ctrl_c = rt == atomic_load(&ctrl_c_runtime);
    if (gets_ctrl_c) interpreter_listen(on_ctrl_c);
    int results = lua_tocfunction(L, lua_upvalueindex(2))(L);
    if (gets_ctrl_c) raise_if_interrupted(rt, L);
    return results;
}

static void wrap_driving_function(lua_State *L, const char *name) {
    vm_push(L);
    lua_getfield(L, -2, name);
    lua_pushcclosure(L, drive, 2);
    lua_setfield(L, -2, name);
}

static int ctrl_c_close(lua_State *L) {
    if (lua_touserdata(L, lua_upvalueindex(1)) != atomic_load(&ctrl_c_runtime)) return 0;
    interpreter_stop_listening();
    atomic_store(&ctrl_c_runtime, NULL);
    return 0;
}

/* Finalizers run newest first, so ctrl_c_close runs before the runtime's finalizer. */
static void ctrl_c_close_with_state(lua_State *L) {
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    vm_push(L);
    lua_pushcclosure(L, ctrl_c_close, 1);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, (const void *)&ctrl_c_runtime);
}

/* Gives Ctrl-C to `rt`, unless another runtime has it. May raise. */
static void ctrl_c_open(struct corort *rt, lua_State *L) {
    ctrl_c_close_with_state(L);
    vm_push_kept(&rt->vm, L, KEPT_LIBRARY);
    wrap_driving_function(L, "step");
    wrap_driving_function(L, "loop");
    wrap_driving_function(L, "run");
    lua_pop(L, 1);
    if (atomic_compare_exchange_strong(&ctrl_c_runtime, &(struct corort *){NULL}, rt))
        interpreter_listen(on_ctrl_c);
}

/* ---- Exiting ---- */

/* Replaces os.exit. exit() waits for libuv's pool, so the workers must be stopped first, either here or by
 * closing the state. If a worker cannot be stopped, the process ends at once. */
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

/* Runs at exit. The interpreter has closed its state by now, and does not know that exit() would wait for
 * ever for a stuck worker, or for the threads of a parent process. */
static void end_without_workers(int status) {
    if (job_any_left_behind() || executor_pool_is_inherited()) process_exit_now(status);
}

/* ---- Opening the module ---- */

static int open_stock_libraries(lua_State *stock) {
    luaL_requiref(stock, LUA_OSLIBNAME, luaopen_os, false);
    luaL_requiref(stock, LUA_IOLIBNAME, luaopen_io, false);
    return 0;
}

static int open_commands(lua_State *L) {
    commands_open(L, vm_take_context(L), &driver_of(vm_find(L)->runtime)->interrupts);
    return 0;
}

/* Replaces os.execute and io.popen; see commands.h. If memory runs out, Lua's own functions stay. */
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
        corort_status status = runtime_create(&(corort_config){.lua = L}, true, &rt, &(const char *){NULL});
        if (status != CORORT_OK) return luaL_error(L, "cannot start corort: %s", corort_status_text(status));
        wrap_exit(L);
        replace_commands(L);
        ctrl_c_open(rt, L);
        process_call_at_exit(end_without_workers);
    }
    vm_push_kept(vm_find(L), L, KEPT_LIBRARY);
    return 1;
}
