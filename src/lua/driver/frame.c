#include "lua/driver/frame.h"

#include "core/pass.h"
#include "lua/driver/quitting.h"
#include "lua/inspect/summary.h"
#include "lua/jobs/mail.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/external.h"
#include "lua/runtime/part.h"
#include "lua/runtime/passes.h"
#include "lua/runtime/release.h"
#include "lua/runtime/report.h"
#include "lua/runtime/shrinking.h"
#include "work/job.h"

/* Those that there was no memory to queue would never run again. */
static NOINLINE void fail_unqueued(struct corort *rt, lua_State *L) {
    while (!list_empty(&rt->scheduler.unqueued)) {
        struct node *node = node_of_link(rt->scheduler.unqueued.next);
        wait_cancel(node);
        struct object *object = object_of(kind_is(node->kind, IS_PART) ? node->parent : node);
        vm_push_message(L, MEMORY_ERROR);
        failure_wrap(rt, L, object, NULL);
        object_fail(rt, L, object);
    }
}

void frame_begin(struct corort *rt, lua_State *L, double dt) {
    CALL_PARTS(begin_frame, rt, L, &dt);
    driver_of(rt)->in_frame = true;
    driver_of(rt)->frame_start = trace_start(&rt->trace);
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
    /* Without memory the sweep is only put off. */
    if (objects_need_sweep(rt) && !vm_pcall(L, sweep, rt, 0, 0)) lua_pop(L, 1);
    failures_flush(rt, L);
    if (UNLIKELY(RELAXED_LOAD(rt->quit.interrupted))) quit_for_interrupt(rt, L);
    if (UNLIKELY(rt->quit.due)) runtime_wind_down(rt, L);
    job_end_burst(rt->vm.hub);
}

static void finish(struct corort *rt, lua_State *L) {
    frame_settle(rt, L);
    if (LIKELY(!rt->quit.abandoned)) runtime_shrink_if_due(rt, L);
    driver_of(rt)->in_frame = false;
    trace_span(&rt->trace, CORORT_SPAN_FRAME, "frame", driver_of(rt)->frame_start);
    CALL_PARTS(end_frame, rt, L);
}

void frame_end(struct corort *rt, lua_State *L) {
    if (has_external(rt)) rt->external->catch_up(rt);
    run_passes(rt, L, &rt->scheduler.main, SEGMENT_COUNT);
    finish(rt, L);
}

void frame_begin_first(struct corort *rt) {
    driver_of(rt)->in_frame = true;
    driver_of(rt)->frame_start = trace_start(&rt->trace);
    timeline_begin_first_pass(&rt->scheduler.main);
}

void frame_end_first(struct corort *rt, lua_State *L) {
    run_begun_pass(rt, L, &rt->scheduler.main, driver_of(rt)->frame_start);
    finish(rt, L);
}
