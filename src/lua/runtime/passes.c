#include "lua/runtime/passes.h"

#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "scheduler/pass.h"
#include "work/job.h"

NOINLINE void collect_after_failure(struct corort *rt, lua_State *L) {
    rt->collect_due = false;
    lua_gc(L, LUA_GCCOLLECT);
}

/* Lets the kind of `first`, which may be NULL, run a batch. Returns whether any node ran. */
static bool run_batch(struct corort *rt, lua_State *L, struct timeline *timeline, const struct node *first) {
    return first && rt->kinds[first->kind]->run_batch && rt->kinds[first->kind]->run_batch(rt, L, timeline);
}

static void run_moving(struct corort *rt, lua_State *L, struct timeline *timeline) {
    struct run_queue *moving = &timeline->queues[timeline->segment].moving;
    while (run_batch(rt, L, timeline, pass_peek_moving(moving))) continue;
}

/* Runs the nodes that are due until none is left. A lazy pass also ends when its budget is used up. */
static void run_turns(struct corort *rt, lua_State *L, struct timeline *timeline) {
    struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    double budget = timeline->segment == SEGMENT_LAZY ? rt->scheduler.settings.lazy_budget * 1e9 : 0;
    bool budgeted = budget > 0;
    uint64_t start = budgeted ? system_now() : 0;
    while (!RELAXED_LOAD(rt->quit.interrupted)) {
        if (!pass_allows_fast_path(timeline) || !run_batch(rt, L, timeline, pass_peek(ready))) {
            struct node *node = pass_next(&rt->scheduler, timeline);
            if (!node) return;
            prefetch_nodes(ready);
            rt->kinds[node->kind]->run(rt, L, object_of(node));
        }
        if (UNLIKELY(rt->collect_due)) collect_after_failure(rt, L);
        if (UNLIKELY(budgeted) &&
            external_read(rt, EXTERNAL_BUDGET, (double)(system_now() - start) >= budget))
            timeline->lazy_left = 0;
    }
}

void run_begun_pass(struct corort *rt, lua_State *L, struct timeline *timeline, struct trace_mark start) {
    enum segment segment = timeline->segment;
    bool watching = rt->observed && watchdog_watch(&rt->watchdog);
    run_moving(rt, L, timeline);
    run_turns(rt, L, timeline);
    timeline_end_pass(&rt->scheduler, timeline);
    job_flush_starts(rt->vm.hub);
    if (watching) watchdog_unwatch(&rt->watchdog);
    trace_span(&rt->trace, CORORT_SPAN_PASS, SEGMENT_NAMES[segment], start);
}

void run_pass(struct corort *rt, lua_State *L, struct timeline *timeline) {
    if (timeline_begin_pass(&rt->scheduler, timeline))
        run_begun_pass(rt, L, timeline,
                       trace_start_runtime(&rt->trace, CORORT_SPAN_PASS, SEGMENT_NAMES[timeline->segment]));
}

void run_passes(struct corort *rt, lua_State *L, struct timeline *timeline, enum segment before) {
    while (timeline_upcoming(timeline) < before) {
        run_pass(rt, L, timeline);
        if (UNLIKELY(timeline->steps_left) &&
            (RELAXED_LOAD(rt->quit.interrupted) || guard_must_stop(&rt->vm.guard)))
            timeline->steps_left = 0;
    }
}
