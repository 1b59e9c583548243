/* The steps that most API calls share: entering and leaving the runtime, setting the last error, and reading
 * common arguments. api.h declares them. */
#include "api/api.h"

#include "lua/driver/driver.h"
#include "lua/runtime/part.h"

#include <stdio.h>
#include <string.h>

enum { WORKING_ROOM = 2 * LUA_MINSTACK };

corort_status api_fail(corort *rt, corort_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(driver_of(rt)->last_error, sizeof driver_of(rt)->last_error, format, arguments);
    va_end(arguments);
    return status;
}

corort_status api_fail_with_top(corort *rt, lua_State *L, corort_status status) {
    const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error";
    size_t limit = rt->config.memory_limit;
    if (strcmp(message, MEMORY_ERROR) != 0)
        api_fail(rt, status, "%s", message);
    else
        status = api_fail(rt, CORORT_ERROR_MEMORY, limit ? "%s (the memory limit is %.6g MB)" : "%s", message,
                          (double)limit / (1 << 20));
    lua_pop(L, 1);
    return status;
}

static int copy_host_hook(lua_State *L) {
    corort *rt = vm_take_context(L);
    guard_push_script_hook(L, rt->vm.main);
    guard_set_script_hook(&rt->vm.guard, L, L);
    return 0;
}

/* Copies the extra space and the debug hook of the host's main coroutine to the driver's coroutine. Callbacks
 * run on the driver's, and must find the same settings there. */
static corort_status sync_with_host(corort *rt) {
    lua_State *L = driver_of(rt)->thread;
    memcpy(lua_getextraspace(L), lua_getextraspace(rt->vm.main), LUA_EXTRASPACE);
    bool hooked = lua_gethook(L) != lua_gethook(rt->vm.main) || rt->vm.guard.knows_hooks;
    return !hooked || vm_pcall(L, copy_host_hook, rt, 0, 0) ? CORORT_OK
                                                            : api_fail_with_top(rt, L, CORORT_ERROR_MEMORY);
}

corort_status api_enter(corort *rt) {
    if (!rt) return CORORT_ERROR_ARGUMENT;
    if (rt->vm.closed) return api_fail(rt, CORORT_ERROR_STATE, "the runtime is closed");
    if (vm_is_in_finalizer(&rt->vm, driver_of(rt)->state) && !rt->vm.finalizing)
        return api_fail(rt, CORORT_ERROR_STATE, "corort cannot be used from a __gc finalizer");
    if (rt->vm.restricted)
        return api_fail(rt, CORORT_ERROR_STATE, "corort cannot be used from %s", rt->vm.restricted);
    if (!lua_checkstack(api_thread(rt), WORKING_ROOM)) return api_fail(rt, CORORT_ERROR_MEMORY, MEMORY_ERROR);
    if (runtime_is_in_script(rt)) return CORORT_OK;
    if (has_external(rt)) rt->external->catch_up(rt);
    return sync_with_host(rt);
}

corort_status api_enter_with(corort *rt, lua_State *L) {
    TRY(api_enter(rt));
    if (!L) return api_fail(rt, CORORT_ERROR_ARGUMENT, "the Lua state is NULL");
    if (lua_status(L) != LUA_OK)
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "the Lua state is a suspended coroutine");
    if (!lua_checkstack(L, WORKING_ROOM)) return api_fail(rt, CORORT_ERROR_MEMORY, MEMORY_ERROR);
    if (vm_find(L) != &rt->vm)
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "the Lua state is not this runtime's");
    return CORORT_OK;
}

void api_leave(corort *rt) {
    if (!driver_of(rt)->in_frame && !runtime_is_in_script(rt)) frame_settle(rt, driver_of(rt)->thread);
}

corort_status api_call(corort *rt, lua_CFunction function, void *context, int arguments, int results,
                       corort_status on_error) {
    lua_State *L = api_thread(rt);
    bool called = vm_pcall(L, function, context, arguments, results);
    api_leave(rt);
    return called ? CORORT_OK : api_fail_with_top(rt, L, on_error);
}

corort *api_check_runtime(lua_State *L) {
    vm_need_stack(L, WORKING_ROOM);
    struct vm *vm = vm_find(L);
    vm_check_usable(L, vm);
    if (!vm->runtime) vm_raise(L, "this is for the main thread, and was called on a worker");
    return vm->runtime;
}

corort_status api_read_segment(corort *rt, corort_segment given, enum segment *segment) {
    if ((unsigned)given > CORORT_SEGMENT_END_OF_FRAME)
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "%d is not a corort_segment", (int)given);
    *segment = given == CORORT_SEGMENT_DEFAULT ? SEGMENT_ANY : (enum segment)(given - CORORT_SEGMENT_FIXED);
    return CORORT_OK;
}
