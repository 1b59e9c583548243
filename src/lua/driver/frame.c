/* Begins and ends frames, and runs them in a loop on real or virtual time. It also has rt.step and
 * rt.loop. */
#include "base/defaults.h"
#include "lua/driver/driver.h"
#include "lua/inspect/inspect.h"
#include "lua/jobs/jobs.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/part.h"
#include "lua/runtime/passes.h"
#include "lua/runtime/release.h"
#include "lua/vm/errors.h"
#include "scheduler/pass.h"
#include "work/job.h"

#include <math.h>

/* ---- One frame ---- */

/* Fails the nodes that could not be queued for lack of memory, because they would never run again. */
static NOINLINE void fail_unqueued(struct corort *rt, lua_State *L) {
    while (!list_empty(&rt->scheduler.unqueued)) {
        struct node *node = node_of_link(rt->scheduler.unqueued.next);
        wait_cancel(node);
        struct object *object = object_of(kind_is(node->kind, IS_HIDDEN) ? node->parent : node);
        vm_push_message(L, MEMORY_ERROR);
        failure_wrap(rt, L, object, NULL);
        object_fail(rt, L, object);
    }
}

void frame_begin(struct corort *rt, lua_State *L, double dt) {
    CALL_PARTS(begin_frame, rt, L, &dt);
    driver_of(rt)->in_frame = true;
    driver_of(rt)->frame_start = trace_start_runtime(&rt->trace, CORORT_SPAN_FRAME, "frame");
    timeline_begin_frame(&rt->scheduler, &rt->scheduler.main, dt);
    mail_deliver(rt, L);
}

static int sweep(lua_State *L) {
    objects_sweep_frame(vm_take_context(L), L);
    return 0;
}

static NOINLINE void quit_for_interrupt(struct corort *rt, lua_State *L) {
    atomic_store(&rt->quit.interrupted, false);
    if (!rt->reports->told_of_interrupt) report_listing(rt, L, "interrupted while these were waiting", false);
    rt->reports->told_of_interrupt = false;
    runtime_request_quit(rt, 0);
}

void frame_settle(struct corort *rt, lua_State *L) {
    if (UNLIKELY(rt->quit.abandoned)) return;
    endings_end_frame(rt);
    if (UNLIKELY(!list_empty(&rt->scheduler.unqueued))) fail_unqueued(rt, L);
    if (UNLIKELY(rt->collect_due)) collect_after_failure(rt, L);
    /* If the sweep runs out of memory, it is simply tried again later. */
    if (objects_need_sweep(rt) && !vm_pcall(L, sweep, rt, 0, 0)) lua_pop(L, 1);
    failures_flush(rt, L);
    if (UNLIKELY(RELAXED_LOAD(rt->quit.interrupted))) quit_for_interrupt(rt, L);
    if (UNLIKELY(rt->quit.due)) {
        CALL_PARTS(begin_quit, rt, L);
        runtime_wind_down(rt, L);
    }
    job_flush_starts(rt->vm.hub);
}

static void finish_frame(struct corort *rt, lua_State *L) {
    frame_settle(rt, L);
    if (LIKELY(!rt->quit.abandoned)) runtime_shrink_if_due(rt, L);
    driver_of(rt)->in_frame = false;
    trace_span(&rt->trace, CORORT_SPAN_FRAME, "frame", driver_of(rt)->frame_start);
    CALL_PARTS(end_frame, rt, L);
}

void frame_end(struct corort *rt, lua_State *L) {
    if (has_external(rt)) rt->external->catch_up(rt);
    run_passes(rt, L, &rt->scheduler.main, SEGMENT_COUNT);
    finish_frame(rt, L);
}

void frame_begin_first(struct corort *rt) {
    driver_of(rt)->in_frame = true;
    driver_of(rt)->frame_start = trace_start_runtime(&rt->trace, CORORT_SPAN_FRAME, "frame");
    timeline_begin_first_pass(&rt->scheduler.main);
    driver_of(rt)->first_pass_start =
        trace_start_runtime(&rt->trace, CORORT_SPAN_PASS, SEGMENT_NAMES[rt->scheduler.main.segment]);
}

void frame_end_first(struct corort *rt, lua_State *L) {
    run_begun_pass(rt, L, &rt->scheduler.main, driver_of(rt)->first_pass_start);
    finish_frame(rt, L);
}

/* ---- Pacing ---- */

/* Each wait_ function waits until the next frame is due. If it returns a number, that is the frame's dt. */

static const double LONGEST_DT = 0.25;

/* Deadlines are counted from one origin, so rounding errors do not add up and frames do not drift. */
struct pace {
    double period;       /* Seconds per frame. */
    uint64_t origin;     /* A system_now() time. */
    uint64_t frames;     /* Frames since `origin`. */
    uint64_t last_start; /* When the last frame started. */
};

uint64_t deadline_after(uint64_t start, double seconds) {
    return start + (uint64_t)fmin(seconds * 1e9, 1e18);
}

static uint64_t next_deadline(struct pace *pace, uint64_t now) {
    uint64_t deadline = deadline_after(pace->origin, (double)++pace->frames * pace->period);
    if (now <= deadline_after(deadline, pace->period)) return deadline;
    /* The loop is more than a frame late. It starts from a new origin, and does not try to catch up. */
    pace->frames = 0;
    return pace->origin = now;
}

static double wait_in_real_time(struct corort *rt, lua_State *L, struct pace *pace) {
    uint64_t now = system_now(), deadline = next_deadline(pace, now);
    if (now < deadline) collector_use_idle_time(&driver_of(rt)->collector, L, (double)(deadline - now) / 1e9);
    while ((now = system_now()) < deadline && !atomic_load(&rt->quit.interrupted))
        hub_sleep(rt->vm.hub, deadline, false);
    double dt = (double)(now - pace->last_start) / 1e9;
    pace->last_start = now;
    return fmin(dt, LONGEST_DT);
}

/* Virtual time normally does not sleep. While mail is expected from another thread, a frame takes its real
 * length, or ends early when the mail arrives. */
static double wait_in_virtual_time(struct corort *rt, lua_State *L, struct pace *pace) {
    struct hub *hub = rt->vm.hub;
    collector_use_idle_time(&driver_of(rt)->collector, L, pace->period);
    bool timed_out = false;
    if (hub_expects_mail(hub)) {
        uint64_t now = system_now();
        if (!pace->frames) pace->origin = now;
        hub_sleep(hub, next_deadline(pace, now), true);
        timed_out = !atomic_load(&hub->has_mail);
    }
    if (!timed_out) pace->frames = 0;
    return pace->period;
}

double main_loop_next_wake(struct corort *rt) {
    if (atomic_load(&rt->quit.interrupted) || rt->quit.due) return 0;
    for (int part = 0; part < PART_COUNT; part++)
        if (PARTS[part]->needs_frame && PARTS[part]->needs_frame(rt)) return 0;
    return fmin(hub_next_wake(rt->vm.hub), timeline_next_wake(&rt->scheduler, &rt->scheduler.main));
}

/* Waits for the length that a part, such as a replay, gives to the next frame. */
static void wait_at_external_pace(struct corort *rt, struct pace *pace) {
    uint64_t now = system_now(),
             deadline =
                 deadline_after(pace->last_start, fmin(fmax(0, rt->external->next_dt(rt)), LONGEST_DT));
    pace->last_start = deadline > now ? deadline : now;
    while (system_now() < deadline && !atomic_load(&rt->quit.interrupted))
        hub_sleep(rt->vm.hub, deadline, false);
}

static double wait_for_next_frame(struct corort *rt, lua_State *L, struct pace *pace, bool fast) {
    if (!external_sets_pace(rt))
        return fast ? wait_in_virtual_time(rt, L, pace) : wait_in_real_time(rt, L, pace);
    if (!fast) wait_at_external_pace(rt, pace);
    return pace->period;
}

/* ---- The main loop ---- */

bool main_loop_is_stuck(struct corort *rt) {
    if (external_sets_pace(rt) && (rt->external->next_dt(rt) >= 0 || !list_empty(&rt->vm.hub->collected)))
        return false;
    return !hub_expects_mail(rt->vm.hub) && main_loop_next_wake(rt) == INFINITY;
}

static bool wants_frame(struct corort *rt, const corort_run_options *options) {
    if (rt->quit.abandoned) return false;
    if (runtime_has_work(rt) && !main_loop_is_stuck(rt)) return true;
    return options->keep_going && options->keep_going(options->user);
}

static void run_frames(struct corort *rt, lua_State *L, const corort_run_options *options) {
    const struct timeline *timeline = &rt->scheduler.main;
    uint64_t now = system_now();
    struct pace pace = {1 / (options->fps > 0 ? options->fps : DEFAULT_FPS), now, 0, now};
    flicks last_time = flicks_add(timeline->now[MEASURE_GAME], flicks_from_seconds(options->seconds));
    for (uint64_t frames = 1; wants_frame(rt, options); frames++) {
        double dt = wait_for_next_frame(rt, L, &pace, options->fast);
        if (atomic_load(&rt->quit.interrupted)) return;
        frame_step(rt, L, dt);
        if (options->after_frame) options->after_frame(options->user, rt);
        if (frames == options->frames ||
            (options->seconds > 0 && timeline->now[MEASURE_GAME] + FLICKS_TOLERANCE >= last_time)) {
            if (runtime_has_work(rt)) runtime_request_quit(rt, 0);
            return;
        }
    }
}

bool main_loop_run(struct corort *rt, lua_State *L, const corort_run_options *options) {
    if (!executor_start(rt->vm.hub->executor)) return false;
    driver_of(rt)->driving = true;
    frame_settle(rt, L);
    run_frames(rt, L, options);
    frame_settle(rt, L);
    driver_of(rt)->driving = false;
    return true;
}

void main_loop_run_task(struct corort *rt, lua_State *L, uint64_t id, double fps, double seconds) {
    const flicks *now = &rt->scheduler.main.now[MEASURE_REAL];
    flicks last_time = flicks_add(*now, flicks_from_seconds(seconds));
    struct pace pace = {.period = 1 / fps};
    for (const struct node *task; (task = node_find(&rt->scheduler, id)) && node_is_active(task);) {
        if (rt->quit.abandoned || main_loop_is_stuck(rt) || *now + FLICKS_TOLERANCE >= last_time) return;
        double dt = wait_in_virtual_time(rt, L, &pace);
        if (atomic_load(&rt->quit.interrupted)) return;
        frame_step(rt, L, dt);
    }
}

/* ---- The Lua interface ---- */

struct corort *check_driver(lua_State *L, const char *name) {
    struct corort *rt = runtime_check(L);
    if (runtime_is_in_script(rt) || driver_of(rt)->in_frame || driver_of(rt)->driving)
        vm_raise(L, "%s cannot be called from a task or callback, or inside a frame: there, use rt.wait",
                 name);
    vm_need_stack(L, 3 * LUA_MINSTACK);
    return rt;
}

void begin_lua_loop(struct corort *rt) {
    driver_of(rt)->loops++;
    driver_of(rt)->in_loop = true;
}

void end_lua_loop(struct corort *rt) {
    driver_of(rt)->in_loop = false;
    CALL_PARTS(end_loop, rt);
}

static int rt_step(lua_State *L) {
    struct corort *rt = check_driver(L, "rt.step");
    double dt = check_seconds(L, 1);
    if (!isfinite(dt) || dt < 0) vm_raise(L, "rt.step needs a finite dt, 0 or more, not %f", dt);
    driver_of(rt)->driving = true;
    frame_step(rt, L, dt);
    driver_of(rt)->driving = false;
    lua_pushboolean(L, runtime_has_work(rt));
    return 1;
}

static corort_run_options read_loop_options(lua_State *L) {
    static const char *const names[] = {"fps", "fast", NULL};
    corort_run_options options = {0};
    if (!has_options(L, 1)) return options;
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
        if (option_index(L, names, ~0U) == 0)
            options.fps = option_number(L, "fps", false);
        else
            options.fast = option_boolean(L, "fast");
    }
    return options;
}

static int rt_loop(lua_State *L) {
    struct corort *rt = check_driver(L, "rt.loop");
    corort_run_options options = read_loop_options(L);
    if (executor_is_borrowed(rt->vm.hub->executor))
        vm_raise(L, "rt.loop cannot run the host's event loop; use rt.step");
    uint64_t errors = rt->reports->count;
    begin_lua_loop(rt);
    bool has_run = main_loop_run(rt, L, &options);
    end_lua_loop(rt);
    if (!has_run) vm_raise(L, "rt.loop cannot run: the system refused an event loop");
    if (runtime_has_work(rt)) report_listing(rt, L, STUCK_HEADLINE, true);
    lua_pushinteger(L, rt->quit.code ? rt->quit.code : rt->reports->count > errors);
    rt->quit.code = 0;
    return 1;
}

/* The answer depends on other threads, so it passes through the runtime's `external`. */
static int rt_next_wake(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_pushnumber(L, external_read_double(rt, EXTERNAL_CLOCK, main_loop_next_wake(rt)));
    return 1;
}

static const luaL_Reg FUNCTIONS[] = {
    {"next_wake", rt_next_wake}, {"step", rt_step}, {"loop", rt_loop}, {NULL, NULL}};

const struct bindings MAIN_LOOP_LIBRARY = {.functions = FUNCTIONS};
