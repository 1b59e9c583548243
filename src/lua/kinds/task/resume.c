/* A task's turn: ending its wait, resuming its coroutine, and beginning its next wait or ending the task.
 *
 * Most functions here return what happens next, as an int. A number that is 0 or more means that the
 * coroutine is to be resumed with that many values, which are on its stack. TURN_WAITS, TURN_RETURNED and
 * TURN_FAILED mean that the turn is over. */
#include "lua/kinds/task/task.h"

#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/passes.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "lua/vm/coroutines.h"
#include "scheduler/pass.h"
#include "scheduler/tree.h"

#include <math.h>

/* ---- Beginning and ending waits ---- */

struct wait_step {
    struct corort *rt;
    struct object *task;
    struct timeline *pass; /* If this is not NULL, the turn may be handed on to the next task of the pass. */
    int results;
};

static bool waits_for_a_condition(const struct object *task) {
    return task->node.kind == NODE_TASK &&
           (task->wait == WAIT_WHEN || task->wait == WAIT_WHEN_NOT || task->wait == WAIT_POLL ||
            task->wait == WAIT_KEEP_WAITING) &&
           lua_status(coroutine_of(task)->thread) == LUA_YIELD;
}

/* Most conditions stay false, so all that follow each other are tested in one protected call. */
static int test_next_conditions(struct wait_step *step, lua_State *L) {
    struct corort *rt = step->rt;
    int results = STILL_WAITING;
    while (results == STILL_WAITING && !object_is_killed(step->task) &&
           pass_hand_on_turn(rt, step->pass, waits_for_a_condition)) {
        step->task->node.flags &= (uint8_t)~NODE_EXECUTING;
        step->task = rt->context.task = rt->context.self;
        step->task->node.flags |= NODE_EXECUTING;
        lua_settop(L, 0);
        results = wait_continue(rt, L, step->task);
    }
    return results;
}

static int step_wait_protected(lua_State *L) {
    struct wait_step *step = vm_take_context(L);
    struct corort *rt = step->rt;
    int results = lua_gettop(L) ? wait_begin(rt, L, step->task) : wait_continue(rt, L, step->task);
    if (results == STILL_WAITING && step->pass) results = test_next_conditions(step, L);
    struct object *task = step->task;
    step->results = wait_raise_if_ended_badly(rt, L, task, results);
    if (results <= 0) return 0;
    if (!lua_checkstack(coroutine_of(task)->thread, results)) vm_raise_memory(L);
    return results;
}

/* Begins a wait for the value on top of L if `arguments` is 1, or goes on with the current wait if it is
 * 0. The coroutine is suspended meanwhile, so everything that may raise or call a script is done on L. With
 * a `pass`, the result is for whichever task has the turn afterwards. */
static NOINLINE int step_wait(struct corort *rt, lua_State *L, struct object *task, int arguments,
                              struct timeline *pass) {
    struct guard *guard = &rt->vm.guard;
    lua_State *thread = coroutine_of(task)->thread;
    struct wait_step step = {rt, task, pass, 0};
    guard->yielder = NULL;
    guard_switch(guard, L);
    bool lent = UNLIKELY(guard->knows_hooks) && hook_lend(&rt->vm, L, thread);
    bool succeeded = vm_pcall(L, step_wait_protected, &step, arguments, LUA_MULTRET);
    if (UNLIKELY(lent)) hook_take_back(&rt->vm, L);
    task = step.task;
    thread = coroutine_of(task)->thread;
    guard_switch(guard, thread);
    if (succeeded && step.results == STILL_WAITING) return TURN_WAITS;

    bool raises = task->traits & TRAIT_RAISES;
    task->traits &= (uint8_t)~TRAIT_RAISES;
    if (succeeded && object_is_killed(task)) {
        lua_pop(L, step.results);
        return TURN_WAITS;
    }
    if (succeeded) {
        lua_xmove(L, thread, step.results);
        return step.results;
    }
    wait_cancel(&task->node);
    wait_forget(rt, task);
    if (raises && !guard_is_tripped(guard) && !object_is_killed(task) && lua_checkstack(thread, 1)) {
        lua_xmove(L, thread, 1);
        rt->context.raising = true;
        return 1;
    }
    failure_wrap(rt, L, task, thread);
    return TURN_FAILED;
}

/* For a task with unit = "ticks", a yielded number is the number of frames to skip. */
static void wait_ticks(struct corort *rt, struct object *task, double skipped) {
    double frames = skipped > 0 ? fmin(ceil(skipped), 1e18) + 1 : 1;
    wait_frames(&rt->scheduler, &task->node, (int64_t)frames);
    task->wait = WAIT_TIME;
    task->since = object_stamp(task);
}

/* Fails a task that the guard has stopped. */
static NOINLINE int fail_for_trip(struct corort *rt, lua_State *L, struct object *task) {
    lua_pushboolean(L, false);
    failure_wrap(rt, L, task, coroutine_of(task)->thread);
    return TURN_FAILED;
}

static NOINLINE int fail_for_refused_yield(struct corort *rt, lua_State *L, struct object *task) {
    char message[WHERE_SIZE] = "";
    words_add(message, "coroutine.yield %s", rt->wait_refusal);
    vm_push_message(L, message);
    failure_wrap(rt, L, task, coroutine_of(task)->thread);
    return TURN_FAILED;
}

/* Handles a yield that has begun no wait, such as coroutine.yield. The first of the yielded values says
 * what to wait for, and the others are ignored. */
static NOINLINE int after_bare_yield(struct corort *rt, lua_State *L, struct object *task, int values) {
    lua_State *thread = coroutine_of(task)->thread;
    if (UNLIKELY(guard_is_tripped(&rt->vm.guard))) return fail_for_trip(rt, L, task);
    if (UNLIKELY(object_is_killed(task))) return TURN_WAITS;
    if (UNLIKELY(!rt->vm.guard.yielder)) return fail_for_refused_yield(rt, L, task);
    protect_yield(task, thread, values);
    if (!values) return wait_begin_next_frame(rt, task);
    if (UNLIKELY(values > 1)) lua_pop(thread, values - 1);
    int results = STILL_WAITING;
    if (UNLIKELY(task->traits & TRAIT_TICKS) && lua_type(thread, -1) == LUA_TNUMBER)
        wait_ticks(rt, task, lua_tonumber(thread, -1));
    else
        results = wait_begin_fast(rt, thread, -1, task);
    if (UNLIKELY(results == NO_FAST_PATH)) {
        lua_xmove(thread, L, 1);
        return step_wait(rt, L, task, 1, NULL);
    }
    lua_pop(thread, 1);
    return results;
}

static NOINLINE int fail_for_foreign_resume(struct corort *rt, lua_State *L, struct object *task) {
    wait_forget(rt, task);
    vm_push_message(
        L, "the coroutine of this task was resumed or closed from elsewhere; to wake a task, use a promise");
    failure_wrap(rt, L, task, NULL);
    return TURN_FAILED;
}

/* Returns whether end_fast_wait can end the task's wait, which needs no protected call. */
static ALWAYS_INLINE bool has_fast_wait(const struct object *task) {
    return task->wait >= WAIT_TIME && task->wait <= WAIT_READY &&
           !(task->traits & (TRAIT_SKIPPABLE | TRAIT_RAISES)) &&
           lua_status(coroutine_of(task)->thread) == LUA_YIELD;
}

static ALWAYS_INLINE int end_fast_wait(struct object *task) {
    enum wait wait = task->wait;
    task->wait = WAIT_NONE;
    if (wait == WAIT_TIME) return 0;
    lua_State *thread = coroutine_of(task)->thread;
    if (wait == WAIT_FRAME) {
        lua_pushnumber(thread, wait_dt(&task->node));
        return 1;
    }
    int values = lua_gettop(thread);
    return values ? values - 1 : 0; /* The subject of the wait lies under the results. */
}

static ALWAYS_INLINE int end_wait(struct corort *rt, lua_State *L, struct object *task,
                                  struct timeline *pass) {
    if (task->wait == WAIT_START) {
        task->wait = WAIT_NONE;
        return lua_gettop(coroutine_of(task)->thread) - 1;
    }
    if (has_fast_wait(task)) return end_fast_wait(task);
    if (lua_status(coroutine_of(task)->thread) != LUA_YIELD) return fail_for_foreign_resume(rt, L, task);
    if (!wait_is_in_call(task)) return step_wait(rt, L, task, 0, pass);
    wait_forget(rt, task);
    return 0;
}

/* ---- Ending the task ---- */

static int pack_results(lua_State *L) {
    struct object *task = vm_take_context(L);
    int count = lua_gettop(coroutine_of(task)->thread);
    vm_need_stack(L, count);
    lua_xmove(coroutine_of(task)->thread, L, count);
    vm_pack(L, count);
    return 1;
}

/* Returns false if the task has failed for lack of memory. Its coroutine may then have been collected. */
static bool keep_results(struct corort *rt, lua_State *L, struct object *task) {
    int count = lua_gettop(coroutine_of(task)->thread);
    if (count == 0) {
        node_end(&rt->scheduler, &task->node, STATUS_DONE);
    } else if (count == 1) {
        lua_xmove(coroutine_of(task)->thread, L, 1);
        object_set_results(rt, L, task, vm_pack(L, 1));
    } else if (vm_pcall(L, pack_results, task, 0, 1)) {
        object_set_results(rt, L, task, PACK_TABLE);
    } else {
        lua_settop(coroutine_of(task)->thread, 0);
        failure_wrap(rt, L, task, NULL);
        object_fail(rt, L, task);
        return false;
    }
    return true;
}

static NOINLINE void end_task(struct corort *rt, lua_State *L, struct object *task, int how) {
    object_pin(task);
    if (how == TURN_FAILED) {
        object_fail(rt, L, task);
    } else if (how == TURN_RETURNED && (!object_is_active(task) || keep_results(rt, L, task))) {
        lua_settop(coroutine_of(task)->thread, 0);
        if (!(task->node.flags & NODE_SETTLED)) coroutine_pool_recycle(rt, task);
    }
    if (task->node.status != STATUS_FAILED) object_settle(rt, L, task);
    object_unpin(rt, task);
}

static NOINLINE int fail_with_error(struct corort *rt, lua_State *L, struct object *task) {
    rt->context.raising = false;
    vm_copy_error(L, coroutine_of(task)->thread);
    failure_wrap(rt, L, task, coroutine_of(task)->thread);
    return TURN_FAILED;
}

/* ---- The turn ---- */

/* Resumes the task until it waits or ends, and returns how the turn has ended. `next` is the number of
 * values to resume with, or a TURN_ constant if the turn is over already. */
static ALWAYS_INLINE int resume(struct corort *rt, lua_State *L, struct object *task, int next) {
    while (next >= 0) {
        int values;
        rt->vm.guard.yielder = coroutine_of(task)->thread;
        coroutine_pool(rt)->resumes++;
        int status = lua_resume(coroutine_of(task)->thread, L, next, &values);
        if (UNLIKELY(status != LUA_YIELD)) {
            if (status != LUA_OK) return fail_with_error(rt, L, task);
            return UNLIKELY(guard_is_tripped(&rt->vm.guard)) ? fail_for_trip(rt, L, task) : TURN_RETURNED;
        }
        if (LIKELY(task->wait)) break;
        next = after_bare_yield(rt, L, task, values);
    }
    return next >= 0 ? TURN_WAITS : next;
}

/* Ends a task that has returned, if it has no results and nothing depends on its end. This is the usual
 * case, and runs no script. Returns whether it ended the task. */
static bool try_fast_end(struct corort *rt, struct object *task) {
    if (lua_gettop(coroutine_of(task)->thread) || !object_is_unnoticed(task)) return false;
    coroutine_pool_recycle(rt, task);
    object_end_unnoticed(rt, task);
    return true;
}

static void run_turn(struct corort *rt, lua_State *L, struct object *task, struct timeline *pass) {
    INVARIANT(object_is_active(task) && !(task->node.flags & NODE_EXECUTING));
    struct turn_record record;
    turn_begin(rt, &record, task, coroutine_of(task)->thread, TURN_OF_TASK);
    task->node.flags |= NODE_EXECUTING;
    int next = end_wait(rt, L, task, pass);
    task = rt->context.task;
    int how = resume(rt, L, task, next);
    task->node.flags &= (uint8_t)~NODE_EXECUTING;
    turn_end(rt, &record);
    if (LIKELY(how == TURN_WAITS && !object_is_killed(task))) {
        coroutine_note_calls(coroutine_of(task));
    } else if (how != TURN_RETURNED || !try_fast_end(rt, task)) {
        end_task(rt, L, task, how);
    }
}

void task_run(struct corort *rt, lua_State *L, struct object *task) {
    run_turn(rt, L, task, NULL);
}

/* ---- Turns in a pass ---- */

/* A task that an event has woken touches more memory than a task that has slept, because it reads an
 * outcome and often starts something new. */
static NOINLINE void prefetch_for_events(const struct queued *slots, const struct object *soon) {
    prefetch_node(&soon->node);
    prefetch_near(coroutine_hinted(coroutine_of(soon), HINT_STACK), -CACHE_LINE);
    if (is_still_queued(slots[2]) && slots[2].node->kind == NODE_TASK)
        prefetch_beyond_coroutine(coroutine_of(object_of(slots[2].node)));
}

/* A task's node holds the address of its coroutine, so nodes must be fetched further ahead than
 * coroutines. */
static ALWAYS_INLINE void prefetch_coroutines(const struct run_queue *queue) {
    enum { COROUTINES_AHEAD = 5 };
    const struct queued *slots = &queue->slots[queue->head];
    const struct object *soon = object_of(slots[COROUTINES_AHEAD].node);
    if (soon->node.kind != NODE_TASK) return;
    prefetch_coroutine(coroutine_of(soon));
    if (UNLIKELY(soon->wait == WAIT_READY)) prefetch_for_events(slots, soon);
}

void task_run_in_pass(struct corort *rt, lua_State *L, struct object *task) {
    if (task->wait == WAIT_START) unprotect_start(rt, L, task, coroutine_of(task)->thread);
    struct timeline *timeline = task->node.clock->timeline;
    const struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    if (ready->tail - ready->head > NODES_FETCHED_AHEAD) prefetch_coroutines(ready);
    run_turn(rt, L, task, timeline);
}

static bool task_fits_batch(const struct object *task) {
    return task->node.kind == NODE_TASK && has_fast_wait(task);
}

static void prefetch_tasks(const struct run_queue *queue) {
    if (prefetch_nodes(queue)) prefetch_coroutines(queue);
}

static lua_State *thread_in_batch(const struct object *task, lua_State *L) {
    (void)L;
    return coroutine_of(task)->thread;
}

static int resume_in_batch(struct corort *rt, lua_State *L, struct object *task, void *state) {
    (void)state;
    return resume(rt, L, task, end_fast_wait(task));
}

FLATTEN bool tasks_run_batch(struct corort *rt, lua_State *L, struct timeline *timeline) {
    static const struct batch batch = {task_fits_batch, prefetch_tasks, thread_in_batch, resume_in_batch,
                                       try_fast_end};
    struct object *task = batch_next(&batch, &timeline->queues[timeline->segment].ready);
    if (!task) return false;
    int how;
    if ((task = batch_run(rt, L, timeline, &batch, task, NULL, &how))) end_task(rt, L, task, how);
    return true;
}
