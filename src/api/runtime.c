/* The API for a runtime as a whole: creating and destroying it, running its frames, and using the time
 * between them. */
#include "api/api.h"
#include "base/defaults.h"
#include "base/platform.h"
#include "lua/driver/driver.h"
#include "lua/runtime/passes.h"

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

/* ---- Creating and destroying ---- */

/* This is what corort_last_error says of a NULL runtime. */
static THREAD_LOCAL const char *creation_problem;

/* Returns what is wrong with the config, or NULL. The comparisons are false for NaN. */
static const char *find_problem(const corort_config *config) {
    if (!isfinite(config->fixed_step) || config->fixed_step < 0)
        return "config.fixed_step must be finite, and 0 or more";
    if (!(config->lazy_budget >= 0)) return "config.lazy_budget must be 0 or more";
    if (!(config->watchdog >= 0)) return "config.watchdog must be 0 or more";
    if (!(config->job_budget >= 0)) return "config.job_budget must be 0 or more";
    if (isnan(config->gc_budget)) return "config.gc_budget is NaN";
    _Static_assert(DEFAULT_MAX_DEPTH == 64, "the message gives the number");
    if (config->max_depth > DEFAULT_MAX_DEPTH) return "config.max_depth must be at most 64";
    if (config->libraries & ~(unsigned)CORORT_LIBS_ALL)
        return "config.libraries has a bit that is no CORORT_LIB_ constant";
    if (config->lua && config->memory_limit)
        return "config.memory_limit cannot be used with config.lua, whose allocator is the host's";
    if (!HAS_THREADS && config->loop) return "config.loop cannot be used in a build without threads";
    if (config->finish_work && !config->enqueue_work) return "config.finish_work needs config.enqueue_work";
    return NULL;
}

corort_status corort_create(const corort_config *config, corort **out) {
    if (out) *out = NULL;
    corort_config whole;
    creation_problem = !out ? "corort_create has nowhere to put the runtime: `out` is NULL"
                       : READ_STRUCT(&whole, config)
                           ? find_problem(&whole)
                           : "config.size is neither 0 nor that of this version's corort_config";
    if (creation_problem) return CORORT_ERROR_ARGUMENT;
    if (whole.gc_budget == 0) whole.gc_budget = DEFAULT_GC_BUDGET;
    corort_status status = runtime_create(&whole, false, out, &creation_problem);
    if (status == CORORT_ERROR_MEMORY && whole.memory_limit)
        creation_problem = "not enough memory; config.memory_limit may be too small for a runtime";
    if (status != CORORT_OK && !creation_problem) creation_problem = corort_status_text(status);
    return status;
}

static corort_status status_of_shutdown(bool clean) {
    return clean ? CORORT_OK : CORORT_ERROR_BUSY;
}

corort_status corort_destroy(corort *rt) {
    if (!rt) return CORORT_OK;
    if (runtime_is_in_script(rt) || driver_of(rt)->driving || rt->vm.restricted ||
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
    return rt ? driver_of(rt)->last_error : creation_problem ? creation_problem : "the runtime is NULL";
}

/* ---- Frames ---- */

/* Enters for a call that runs frames. `in_frame` says whether the call needs a frame to be under way, or
 * needs none to be. */
static corort_status enter_to_drive(corort *rt, bool in_frame) {
    TRY(api_enter(rt));
    if (runtime_is_in_script(rt) || driver_of(rt)->driving)
        return api_fail(rt, CORORT_ERROR_STATE, "frames cannot be driven from inside a script or a step");
    if (driver_of(rt)->in_frame != in_frame)
        return api_fail(rt, CORORT_ERROR_STATE,
                        in_frame ? "no frame has begun: call corort_begin_frame first"
                                 : "a frame is under way: call corort_end_frame first");
    return CORORT_OK;
}

corort_status corort_begin_frame(corort *rt, double dt, int *fixed_steps) {
    if (fixed_steps) *fixed_steps = 0;
    TRY(enter_to_drive(rt, false));
    if (!isfinite(dt) || dt < 0)
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "dt must be finite and 0 or more, not %g", dt);
    driver_of(rt)->driving = true;
    frame_begin(rt, driver_of(rt)->thread, dt);
    driver_of(rt)->driving = false;
    if (fixed_steps) *fixed_steps = (int)fmin(rt->scheduler.main.steps_left, INT32_MAX);
    return CORORT_OK;
}

corort_status corort_run_segment(corort *rt, corort_segment segment) {
    TRY(enter_to_drive(rt, true));
    enum segment wanted = SEGMENT_ANY;
    TRY(api_read_segment(rt, segment, &wanted));
    if (wanted == SEGMENT_ANY)
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "CORORT_SEGMENT_DEFAULT has no pass");
    struct timeline *timeline = &rt->scheduler.main;
    if (wanted < timeline_upcoming(timeline))
        return api_fail(rt, CORORT_ERROR_STATE, "no %s pass is left in this frame", SEGMENT_NAMES[wanted]);
    driver_of(rt)->driving = true;
    run_passes(rt, driver_of(rt)->thread, timeline, wanted);
    run_pass(rt, driver_of(rt)->thread, timeline);
    driver_of(rt)->driving = false;
    return CORORT_OK;
}

static void end_frame(corort *rt) {
    driver_of(rt)->driving = true;
    frame_end(rt, driver_of(rt)->thread);
    driver_of(rt)->driving = false;
}

corort_status corort_end_frame(corort *rt) {
    TRY(enter_to_drive(rt, true));
    end_frame(rt);
    return CORORT_OK;
}

corort_status corort_step(corort *rt, double dt) {
    TRY(corort_begin_frame(rt, dt, NULL));
    end_frame(rt);
    return CORORT_OK;
}

bool corort_has_work(const corort *rt) {
    return rt && !rt->quit.abandoned && runtime_has_work(rt);
}

double corort_next_wake(corort *rt) {
    return rt ? main_loop_next_wake(rt) : INFINITY;
}

/* ---- Between frames, and the main loop ---- */

static corort_status enter_between_frames(corort *rt, double seconds) {
    TRY(enter_to_drive(rt, false));
    return isnan(seconds) ? api_fail(rt, CORORT_ERROR_ARGUMENT, "the number of seconds is NaN") : CORORT_OK;
}

corort_status corort_idle(corort *rt, double seconds) {
    TRY(enter_between_frames(rt, seconds));
    collector_use_idle_time(&driver_of(rt)->collector, driver_of(rt)->thread, seconds);
    return CORORT_OK;
}

static corort_status open_own_loop(corort *rt) {
    if (executor_is_borrowed(rt->vm.hub->executor))
        return api_fail(rt, CORORT_ERROR_STATE, "the runtime does not run a loop that it has borrowed");
    if (!executor_start(rt->vm.hub->executor))
        return api_fail(rt, CORORT_ERROR_SYSTEM, "the system refused an event loop");
    return CORORT_OK;
}

corort_status corort_sleep(corort *rt, double seconds) {
    TRY(enter_between_frames(rt, seconds));
    TRY(open_own_loop(rt));
    hub_sleep(rt->vm.hub, deadline_after(system_now(), fmax(0, seconds)), true);
    return CORORT_OK;
}

corort_status corort_run(corort *rt, const corort_run_options *options) {
    TRY(enter_to_drive(rt, false));
    corort_run_options whole;
    if (!READ_STRUCT(&whole, options))
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "the options have a wrong size");
    if (!isfinite(whole.fps) || whole.fps < 0 || !(whole.seconds >= 0))
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "fps must be finite, and neither it nor seconds negative");
    TRY(open_own_loop(rt));
    main_loop_run(rt, driver_of(rt)->thread, &whole);
    return CORORT_OK;
}

corort_status corort_quit(corort *rt, int code) {
    TRY(api_enter(rt));
    runtime_request_quit(rt, code);
    api_leave(rt);
    return CORORT_OK;
}

void corort_interrupt(corort *rt) {
    if (rt) runtime_interrupt(rt);
}

void corort_wake(corort *rt) {
    if (rt) hub_wake(rt->vm.hub);
}
