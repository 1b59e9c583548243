/* Native tasks: the turn of a task that is a function of the host. It follows the turn of a Lua task
 * (task/resume.c), with a call of the function where that has a resume. */
#include "lua/kinds/native/native.h"

#include "lua/kinds/host.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/passes.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "scheduler/pass.h"
#include "scheduler/tree.h"

#include <stdio.h>

/* Most functions here return what happens next: a TURN_ constant if the turn is over, or CALL_AGAIN if the
 * task's function is to be called again in this turn. */
enum { CALL_AGAIN = 0 };

struct wait_step {
    struct corort *rt;
    struct object *task;
    const corort_wait *wait; /* The wait to begin, or NULL to go on with the current wait. */
    int results;
};

static int step_wait_protected(lua_State *L) {
    struct wait_step *step = vm_take_context(L);
    struct corort *rt = step->rt;
    struct object *task = step->task;
    if (guard_must_stop(&rt->vm.guard)) guard_stop(&rt->vm.guard, L);
    int results = step->wait ? native_wait_begin(rt, L, task, *step->wait) : wait_continue(rt, L, task);
    step->results = wait_raise_if_ended_badly(rt, L, task, results);
    if (results <= 0) return 0;
    if (!host_stack_reserve(rt, results)) vm_raise_memory(L);
    return results;
}

static int fail_with_top(struct corort *rt, lua_State *L, struct object *task) {
    failure_wrap(rt, L, task, NULL);
    return TURN_FAILED;
}

/* Begins `wait`, or goes on with the current wait if it is NULL. If the wait is over, its results go to
 * the call, and so does an error that the task catches. */
static NOINLINE int step_wait(struct corort *rt, lua_State *L, struct native_call *call,
                              const corort_wait *wait) {
    struct object *task = call->self;
    struct wait_step step = {rt, task, wait, 0};
    int top = lua_gettop(L);
    bool succeeded = true;
    if (!wait && !RELAXED_LOAD(rt->vm.guard.attention) && native_wait_is_answered(rt, task) &&
        host_stack_reserve(rt, 2))
        step.results = wait_continue(rt, L, task);
    else
        succeeded = vm_pcall(L, step_wait_protected, &step, 0, LUA_MULTRET);
    if (succeeded && step.results == STILL_WAITING) return TURN_WAITS;

    bool catches = task->traits & TRAIT_RAISES;
    task->traits &= (uint8_t)~TRAIT_RAISES;
    if (succeeded) {
        if (step.results) native_call_give(rt, L, call, step.results);
        lua_settop(L, top);
        return object_is_killed(task) ? TURN_WAITS : CALL_AGAIN;
    }
    wait_cancel(&task->node);
    wait_forget(rt, task);
    if (!catches || guard_is_tripped(&rt->vm.guard) || object_is_killed(task) || !host_stack_reserve(rt, 1))
        return fail_with_top(rt, L, task);
    native_call_give(rt, L, call, 1);
    call->caught = true;
    return CALL_AGAIN;
}

/* Acts on the wait that the task's function has returned. If the wait is over at once the guard is
 * checked, because the task may be in an endless loop. */
static NOINLINE int after_call(struct corort *rt, lua_State *L, struct native_call *call, corort_wait wait) {
    struct object *task = call->self;
    if (native_call_take_error(rt, L, call)) return fail_with_top(rt, L, task);
    if (guard_is_tripped(&rt->vm.guard)) { /* The guard stopped a script in an API call that the task made. */
        lua_pushboolean(L, false);
        return fail_with_top(rt, L, task);
    }
    if (object_is_killed(task)) return TURN_WAITS;
    if (wait.kind == CORORT_WAIT_DONE) return TURN_RETURNED;
    native_call_clear(rt, call);
    int results = native_wait_begin_fast(rt, task, wait);
    if (results == STILL_WAITING) return TURN_WAITS;
    if (results == 0 && !guard_must_stop(&rt->vm.guard)) return CALL_AGAIN;
    if (wait.flags & CORORT_WAIT_IS_CAUGHT) task->traits |= TRAIT_RAISES;
    if (!RELAXED_LOAD(rt->vm.guard.attention) && native_wait_join_list(rt, L, task, wait)) return TURN_WAITS;
    return step_wait(rt, L, call, &wait);
}

static ALWAYS_INLINE corort_wait call_native(struct corort *rt, struct natives *natives,
                                             struct object *task) {
    natives->resumes++;
    return native_task_of(task)->run(native_task_of(task)->user, rt);
}

static NOINLINE int call_until_wait(struct corort *rt, lua_State *L, struct native_call *call, int next) {
    while (next == CALL_AGAIN) next = after_call(rt, L, call, call_native(rt, natives_of(rt), call->self));
    return next;
}

static ALWAYS_INLINE bool has_fast_wait(const struct object *task) {
    return (task->wait == WAIT_TIME || task->wait == WAIT_FRAME) &&
           !(task->traits & (TRAIT_SKIPPABLE | TRAIT_RAISES));
}

/* Until the task ends, the results are kept in its `body`, and its handle says how they are packed. */
void native_task_set_results(struct corort *rt, lua_State *L, struct object *task, int count) {
    enum pack pack = vm_pack(L, count);
    runtime_reserve(rt, L, 1);
    anchor_drop(&rt->anchors, &task->body);
    task->body = anchor_add(&rt->anchors, L);
    object_push_handle(rt, L, task)->pack = pack;
    lua_pop(L, 1);
}

static void end_with_results(struct corort *rt, lua_State *L, struct object *task) {
    if (!task->body) {
        node_end(&rt->scheduler, &task->node, STATUS_DONE);
        return;
    }
    enum pack pack = object_push_handle(rt, L, task)->pack;
    lua_pop(L, 1);
    anchor_push(&rt->anchors, L, task->body);
    object_set_results(rt, L, task, pack);
}

static NOINLINE void finish_task(struct corort *rt, lua_State *L, struct object *task, int next) {
    object_pin(task);
    if (next == TURN_FAILED)
        object_fail(rt, L, task);
    else if (object_is_active(task))
        end_with_results(rt, L, task);
    if (task->node.status != STATUS_FAILED) object_settle(rt, L, task);
    object_unpin(rt, task);
}

static void run_native_task(struct corort *rt, lua_State *L, struct object *task) {
    INVARIANT(object_is_active(task) && !(task->node.flags & NODE_EXECUTING));
    struct turn_record record;
    struct native_call call;
    turn_begin(rt, &record, task, L, TURN_OF_TASK);
    task->node.flags |= NODE_EXECUTING;
    native_call_begin(rt, &call);
    call.after_frame = task->wait == WAIT_FRAME;
    int next = CALL_AGAIN;
    if (task->wait == WAIT_START || has_fast_wait(task))
        task->wait = WAIT_NONE;
    else
        next = step_wait(rt, L, &call, NULL);
    next = call_until_wait(rt, L, &call, next);
    native_call_end(rt, &call);
    task->node.flags &= (uint8_t)~NODE_EXECUTING;
    turn_end(rt, &record);
    if (next != TURN_WAITS || object_is_killed(task)) finish_task(rt, L, task, next);
}

/* ---- Batches ---- */

static bool native_fits_batch(const struct object *task) {
    return task->node.kind == NODE_NATIVE_TASK && (has_fast_wait(task) || task->wait >= WAIT_VALUES);
}

/* A task's node holds its `user` pointer, so nodes are fetched further ahead than the data. A node of
 * another kind gives a meaningless address, which is harmless to prefetch. */
static void prefetch_natives(const struct run_queue *queue) {
    enum { NODES_AHEAD = 24, USERS_AHEAD = 12 };
    if (queue->tail - queue->head <= NODES_AHEAD) return;
    const struct queued *slots = &queue->slots[queue->head];
    PREFETCH(&native_task_of(object_of(slots[NODES_AHEAD].node))->user);
    const struct native_task *soon = native_task_of(object_of(slots[USERS_AHEAD].node));
    PREFETCH(soon->user);
    if (!soon->callbacks) return;
    /* A C++ coroutine has callbacks, and its frame lies on both sides of `user`. */
    for (uintptr_t line = 0, start = (uintptr_t)soon->user - CACHE_LINE; line < 5; line++)
        PREFETCH((const void *)(start + line * CACHE_LINE)); /* NOLINT(performance-no-int-to-ptr) */
}

/* Begins a wait for the next frame or for seconds, which are the usual waits. Returns false if the wait
 * needs the general path. */
static ALWAYS_INLINE bool begin_fast_wait(struct corort *rt, struct object *task, corort_wait wait) {
    struct node *node = &task->node;
    if (UNLIKELY(wait.flags || node->segment == SEGMENT_LAZY)) return false;
    if (LIKELY(wait.kind == CORORT_WAIT_NEXT_FRAME)) {
        task->wait = WAIT_FRAME;
        task->since = object_stamp(task);
        wait_next_frame(&rt->scheduler, node);
        return true;
    }
    if (wait.kind != CORORT_WAIT_SECONDS) return false;
    task->wait = WAIT_TIME;
    task->since = object_stamp(task);
    wait_seconds(&rt->scheduler, node, time_measure(node->segment), wait.as.seconds);
    return true;
}

static lua_State *thread_in_batch(const struct object *task, lua_State *L) {
    (void)task;
    return L;
}

static int resume_in_batch(struct corort *rt, lua_State *L, struct object *task, void *state) {
    struct native_call *call = state;
    call->self = task;
    if (task->subject) return call_until_wait(rt, L, call, step_wait(rt, L, call, NULL));
    task->wait = WAIT_NONE;
    corort_wait wait = call_native(rt, natives_of(rt), task);
    bool is_usual = !call->failed && !RELAXED_LOAD(rt->vm.guard.attention) && !object_is_killed(task);
    return LIKELY(is_usual && begin_fast_wait(rt, task, wait))
               ? TURN_WAITS
               : call_until_wait(rt, L, call, after_call(rt, L, call, wait));
}

/* The batch goes on after a task whose end runs no script. Only the host's own callbacks are told of it. */
static NOINLINE bool end_in_batch(struct corort *rt, struct object *task) {
    if (!object_is_unnoticed(task) || task->body) return false;
    native_call_clear(rt, natives_of(rt)->call);
    finish_task(rt, RELAXED_LOAD(rt->vm.guard.active), task, TURN_RETURNED);
    return true;
}

static FLATTEN bool run_native_batch(struct corort *rt, lua_State *L, struct timeline *timeline) {
    static const struct batch batch = {native_fits_batch, prefetch_natives, thread_in_batch, resume_in_batch,
                                       end_in_batch};
    struct object *task = batch_next(&batch, &timeline->queues[timeline->segment].ready);
    if (!task) return false;
    struct native_call call;
    int how;
    native_call_begin(rt, &call);
    task = batch_run(rt, L, timeline, &batch, task, &call, &how);
    native_call_end(rt, &call);
    if (task) finish_task(rt, L, task, how);
    return true;
}

/* ---- The kind ---- */

static void end_native_task(struct corort *rt, lua_State *L, struct object *task) {
    if (!native_task_of(task)->run) return; /* Its start has failed. */
    callbacks_end_with(rt, L, task, &native_task_of(task)->callbacks);
}

static void locate_native_task(const struct object *task, char where[WHERE_SIZE]) {
    const struct callbacks *callbacks = native_task_of(task)->callbacks;
    const char *file = NULL;
    int line = 0;
    if (callbacks && callbacks->locate) callbacks->locate(callbacks->user, &file, &line);
    if (file) (void)snprintf(where, WHERE_SIZE, "%.*s:%d: ", WHERE_SIZE - 20, file, line);
}

const struct kind NATIVE_TASK_KIND = {
    .name = "task",
    .state_size = sizeof(struct natives),
    .close = callbacks_close,
    .shrink = callbacks_shrink,
    .run = run_native_task,
    .run_batch = run_native_batch,
    .end = end_native_task,
    .time_left = wait_time_left,
    .describe = wait_describe,
    .where = locate_native_task,
};
