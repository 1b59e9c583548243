/* Creating and destroying a runtime. */
#include "lua/driver/lifetime.h"
#include "api/call.h"
#include "base/defaults.h"
#include "base/process.h"
#include "lua/driver/quitting.h"

#include <math.h>

const char *corort_version(void) {
    return CORORT_VERSION;
}

const char *corort_libuv_version(void) {
    return system_library_version();
}

uint64_t corort_now(void) {
    return system_now();
}

const char *corort_status_text(corort_status status) {
    static const char *const texts[] = {
        [CORORT_OK] = "success",
        [CORORT_ERROR_ARGUMENT] = "an argument is NULL, out of range or otherwise invalid",
        [CORORT_ERROR_STATE] = "the call is not allowed at this moment",
        [CORORT_ERROR_STALE] = "the task or the runtime is gone",
        [CORORT_ERROR_MEMORY] = "not enough memory",
        [CORORT_ERROR_FILE] = "the file cannot be read as a script",
        [CORORT_ERROR_SYNTAX] = "the script does not compile",
        [CORORT_ERROR_LIMIT] = "a limit was reached",
        [CORORT_ERROR_SYSTEM] = "the system refused a thread or an event loop",
        [CORORT_ERROR_BUSY] = "a worker is still in a C call",
    };
    return (unsigned)status < COUNT_OF(texts) ? texts[status] : "an unknown status";
}

static bool is_valid(const corort_config *config) {
    return isfinite(config->fixed_step) && config->fixed_step >= 0 && config->lazy_budget >= 0 &&
           config->watchdog >= 0 && !isnan(config->gc_budget) && config->max_depth <= DEFAULT_MAX_DEPTH &&
           !(config->lua && config->memory_limit) && config->job_budget >= 0 &&
           (HAS_THREADS || !config->loop) && (config->enqueue_work || !config->finish_work);
}

corort_status corort_create(const corort_config *config, corort **out) {
    if (!out) return CORORT_ERROR_ARGUMENT;
    *out = NULL;
    corort_config whole;
    if (!READ_STRUCT(&whole, config) || !is_valid(&whole)) return CORORT_ERROR_ARGUMENT;
    if (whole.gc_budget == 0) whole.gc_budget = DEFAULT_GC_BUDGET;
    return runtime_create(&whole, false, out);
}

static corort_status status_of_shutdown(bool clean) {
    return clean ? CORORT_OK : CORORT_ERROR_BUSY;
}

corort_status corort_destroy(corort *rt) {
    if (!rt) return CORORT_OK;
    if (runtime_is_in_script(rt) || driver_of(rt)->driving ||
        vm_is_in_finalizer(&rt->vm, driver_of(rt)->state))
        return api_fail(rt, CORORT_ERROR_STATE, "a runtime cannot be destroyed from inside itself");
    return status_of_shutdown(runtime_destroy(rt));
}

corort_status corort_abandon(corort *rt) {
    if (!rt) return CORORT_ERROR_ARGUMENT;
    if (!lua_checkstack(api_thread(rt), LUA_MINSTACK)) return api_fail(rt, CORORT_ERROR_MEMORY, MEMORY_ERROR);
    return status_of_shutdown(runtime_abandon(rt, api_thread(rt)));
}

void corort_exit(int status) {
    process_exit_now(status);
}

struct lua_State *corort_lua(corort *rt) {
    return rt ? driver_of(rt)->state : NULL;
}

corort *corort_from_lua(struct lua_State *L) {
    const struct vm *vm = L && lua_checkstack(L, 1) ? vm_find(L) : NULL;
    return vm ? vm->runtime : NULL;
}

void *corort_user(const corort *rt) {
    return rt ? rt->config.user : NULL;
}

const char *corort_last_error(const corort *rt) {
    return rt ? driver_of(rt)->last_error : "the runtime is NULL";
}
