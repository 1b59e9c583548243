/* Running passes. A pass takes each node that is due from the scheduler, and hands it to its kind. Nothing
 * here raises, and an interrupt ends the pass. */
#ifndef CORORT_LUA_RUNTIME_PASSES_H
#define CORORT_LUA_RUNTIME_PASSES_H

#include "lua/runtime/handle.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "scheduler/pass.h"

/* Runs the upcoming pass. */
void run_pass(struct corort *rt, lua_State *L, struct timeline *timeline);

/* Runs the passes that come before the segment `before`. With SEGMENT_COUNT it runs all that are left. */
void run_passes(struct corort *rt, lua_State *L, struct timeline *timeline, enum segment before);

/* Runs a pass that the scheduler has already begun. `start` is the start of the pass's trace span. */
void run_begun_pass(struct corort *rt, lua_State *L, struct timeline *timeline, struct trace_mark start);

/* Runs a full collection, and clears `collect_due`. Call it when that flag is set. */
void collect_after_failure(struct corort *rt, lua_State *L);

/* A protected call costs as much as a short callback, so objects that follow each other in a pass may share
 * one. Inside the call, this takes the next object of the pass if `accepts` does, and hands the current turn
 * on to it. It returns NULL if something else must happen first, or if turns are being told apart. */
static ALWAYS_INLINE struct object *pass_hand_on_turn(struct corort *rt, struct timeline *timeline,
                                                      bool (*accepts)(const struct object *object)) {
    struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    if (!turn_may_be_handed_on(rt) || RELAXED_LOAD(rt->quit.interrupted) || rt->collect_due ||
        !pass_allows_fast_path(timeline))
        return NULL;
    struct object *next = object_of(pass_peek(ready));
    if (!next || !accepts(next)) return NULL;
    pass_take(&rt->scheduler, ready, &next->node);
    prefetch_nodes(ready);
    turn_hand_on(rt, next);
    return next;
}

/* ---- Batches ----
 *
 * Most tasks in a queue have only slept, and will sleep again. A batch runs such tasks, of one kind, one
 * after another inside a single turn, so that nothing is saved and restored between them. This is the hot
 * path. */

/* These say how a task's turn has ended. While the turn goes on, the same variable holds a count of values,
 * which is 0 or more. */
enum {
    TURN_WAITS = STILL_WAITING,
    TURN_RETURNED = -2,
    TURN_FAILED = -3, /* The failure is on top of L. */
};

/* A kind of task supplies these operations. The struct must be a constant, so that the compiler can inline
 * them. */
struct batch {
    /* Returns whether the object is a task of this kind whose wait needs no more than a resume. */
    bool (*accepts)(const struct object *object);
    /* Fetches into the cache what the next few tasks in the queue will touch. */
    void (*prefetch)(const struct run_queue *queue);
    /* Returns the Lua thread that the task will run on. */
    lua_State *(*thread)(const struct object *task, lua_State *L);
    /* Runs the task up to its next wait, and returns how its turn has ended. */
    int (*resume)(struct corort *rt, lua_State *L, struct object *task, void *state);
    /* Ends a task that has returned, if that runs no script. Returns whether it did. It may be NULL. */
    bool (*end_fast)(struct corort *rt, struct object *task);
};

/* Returns the task at the front of the queue if it can join the batch, and otherwise NULL. */
static ALWAYS_INLINE struct object *batch_next(const struct batch *batch, struct run_queue *ready) {
    struct object *task = object_of(pass_peek(ready));
    return task && batch->accepts(task) ? task : NULL;
}

/* Runs `task`, which batch_next has returned, and the tasks that follow it. It stops when something else must
 * happen first. If the reason is that a task has ended, it returns that task and sets *how, and the caller
 * must finish the ending. Otherwise it returns NULL. */
static ALWAYS_INLINE struct object *batch_run(struct corort *rt, lua_State *L, struct timeline *timeline,
                                              const struct batch *batch, struct object *task, void *state,
                                              int *how) {
    struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    struct guard *guard = &rt->vm.guard;
    bool inspected = runtime_is_inspected(rt), ended;
    struct turn_record record;
    turn_begin(rt, &record, task, L, TURN_OF_BATCH);
    int level = guard_depth(guard);
    do {
        pass_take(&rt->scheduler, ready, &task->node);
        batch->prefetch(ready);
        rt->context.self = rt->context.task = task;
        rt->context.budget_start = 0;
        guard_restart(guard, level);
        guard_switch(guard, batch->thread(task, L));
        task->node.flags |= NODE_EXECUTING;
        if (UNLIKELY(inspected)) turn_begin_member(rt, batch->thread(task, L));
        *how = batch->resume(rt, L, task, state);
        if (UNLIKELY(inspected)) turn_end_member(rt);
        task->node.flags &= (uint8_t)~NODE_EXECUTING;
        ended = UNLIKELY(*how != TURN_WAITS || object_is_killed(task)) &&
                !(*how == TURN_RETURNED && batch->end_fast && batch->end_fast(rt, task));
    } while (LIKELY(!ended && !RELAXED_LOAD(guard->attention) && !rt->collect_due &&
                    list_empty(&timeline->decided)) &&
             (task = batch_next(batch, ready)));
    turn_end(rt, &record);
    return ended ? task : NULL;
}

#endif
