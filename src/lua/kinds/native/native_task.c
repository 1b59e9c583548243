#include "lua/kinds/native/native_task.h"

#include "core/pass.h"
#include "core/tree.h"
#include "lua/kinds/native/tray.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle_table.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"

#include <stdio.h>

/* What follows a step of a turn. */
enum sequel {
    SEQUEL_CALL,
    SEQUEL_WAIT,
    SEQUEL_DONE,
    SEQUEL_FAILED, /* with the failure on L */
};

struct object *native_task_make(struct corort *rt, lua_State *L, const struct origin *origin,
                                struct native_task task) {
    struct object *object = object_create(rt, L, origin, NODE_NATIVE_TASK, TYPE_HANDLE, 0);
    if (!object) return NULL;
    *native_task_of(object) = task;
    object->wait = WAIT_START;
    return object;
}

struct native_question {
    struct corort *rt;
    struct object *task;
    const corort_wait *wait; /* to begin; NULL: go on with the present one */
    int results;
};

static int answer_native(lua_State *L) {
    struct native_question *question = vm_take_context(L);
    struct corort *rt = question->rt;
    struct object *task = question->task;
    if (guard_must_stop(&rt->vm.guard)) guard_stop(&rt->vm.guard, L);
    int results =
        question->wait ? native_wait_begin(rt, L, task, *question->wait) : wait_continue(rt, L, task);
    question->results = wait_raise_if_ended_badly(rt, L, task, results);
    if (results <= 0) return 0;
    if (!tray_reserve(rt, results)) vm_raise_memory(L);
    return results;
}

static enum sequel fail_with_top(struct corort *rt, lua_State *L, struct object *task) {
    failure_wrap(rt, L, task, NULL);
    return SEQUEL_FAILED;
}

static NOINLINE enum sequel ask_for_native(struct corort *rt, lua_State *L, struct native_call *call,
                                           const corort_wait *wait) {
    struct object *task = call->self;
    struct native_question question = {rt, task, wait, 0};
    bool answered = vm_pcall(L, answer_native, &question, 0, LUA_MULTRET);
    if (answered && question.results == STILL_WAITING) return SEQUEL_WAIT;

    bool catches = task->traits & TRAIT_RAISES;
    task->traits &= (uint8_t)~TRAIT_RAISES;
    if (answered) {
        native_call_give(rt, L, call, question.results);
        return object_is_killed(task) ? SEQUEL_WAIT : SEQUEL_CALL;
    }
    wait_cancel(&task->node);
    wait_forget(rt, task);
    if (!catches || guard_is_tripped(&rt->vm.guard) || object_is_killed(task) || !tray_reserve(rt, 1))
        return fail_with_top(rt, L, task);
    native_call_give(rt, L, call, 1);
    call->caught = true;
    return SEQUEL_CALL;
}

/* Acts on what the task has returned. A wait that is over at once asks the guard, since it may be a loop. */
static NOINLINE enum sequel obey(struct corort *rt, lua_State *L, struct native_call *call,
                                 corort_wait wait) {
    struct object *task = call->self;
    if (native_call_take_error(rt, L, call)) return fail_with_top(rt, L, task);
    if (guard_is_tripped(&rt->vm.guard)) { /* in a call of the API */
        lua_pushboolean(L, false);
        return fail_with_top(rt, L, task);
    }
    if (object_is_killed(task)) return SEQUEL_WAIT;
    if (wait.kind == CORORT_WAIT_DONE) return SEQUEL_DONE;
    native_call_clear(rt, call);
    int results = native_wait_begin_simple(rt, task, wait);
    if (results == STILL_WAITING) return SEQUEL_WAIT;
    if (results == 0 && !guard_must_stop(&rt->vm.guard)) return SEQUEL_CALL;
    if (wait.flags & CORORT_WAIT_IS_CAUGHT) task->traits |= TRAIT_RAISES;
    return ask_for_native(rt, L, call, &wait);
}

static ALWAYS_INLINE corort_wait call_native(struct corort *rt, struct natives *natives,
                                             struct object *task) {
    natives->resumes++;
    return native_task_of(task)->run(native_task_of(task)->user, rt);
}

static NOINLINE enum sequel go_on(struct corort *rt, lua_State *L, struct native_call *call,
                                  enum sequel sequel) {
    while (sequel == SEQUEL_CALL) sequel = obey(rt, L, call, call_native(rt, natives_of(rt), call->self));
    return sequel;
}

static ALWAYS_INLINE bool waits_plainly(const struct object *task) {
    return (task->wait == WAIT_TIME || task->wait == WAIT_FRAME) &&
           !(task->traits & (TRAIT_SKIPPABLE | TRAIT_RAISES));
}

/* Until it ends they are its body, and its handle says how they are packed. */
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

static NOINLINE void conclude(struct corort *rt, lua_State *L, struct object *task, enum sequel sequel) {
    object_pin(task);
    if (sequel == SEQUEL_FAILED)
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
    turn_begin(rt, &record, task, L);
    rt->context.task = task;
    task->node.flags |= NODE_EXECUTING;
    native_call_begin(rt, &call);
    call.after_frame = task->wait == WAIT_FRAME;
    enum sequel sequel = SEQUEL_CALL;
    if (task->wait == WAIT_START || waits_plainly(task))
        task->wait = WAIT_NONE;
    else
        sequel = ask_for_native(rt, L, &call, NULL);
    sequel = go_on(rt, L, &call, sequel);
    native_call_end(rt, &call);
    task->node.flags &= (uint8_t)~NODE_EXECUTING;
    turn_end(rt, &record);
    if (sequel != SEQUEL_WAIT || object_is_killed(task)) conclude(rt, L, task, sequel);
}

static ALWAYS_INLINE struct object *next_plain_native(struct run_queue *ready) {
    struct object *task = object_of(pass_peek(ready));
    return task && task->node.kind == NODE_NATIVE_TASK && waits_plainly(task) ? task : NULL;
}

/* A task's node says where its data is, so the node is fetched first. Another kind's word does no harm. */
static ALWAYS_INLINE void prefetch_natives(const struct run_queue *queue) {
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

/* The usual waits. */
static ALWAYS_INLINE bool wait_quickly(struct corort *rt, struct object *task, corort_wait wait) {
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

/* All share one turn, so nothing is saved and put back between them. */
static ALWAYS_INLINE void run_natives(struct corort *rt, lua_State *L, struct timeline *timeline,
                                      struct object *task, bool inspected) {
    struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    struct guard *guard = &rt->vm.guard;
    struct natives *natives = natives_of(rt);
    struct turn_record record;
    struct native_call call;
    turn_begin(rt, &record, task, L);
    native_call_begin(rt, &call);
    int level = guard_depth(guard);
    enum sequel sequel = SEQUEL_WAIT;
    bool ended = false, interrupted = false;
    do {
        pass_take(&rt->scheduler, ready, &task->node);
        prefetch_natives(ready);
        rt->context.self = rt->context.task = call.self = task;
        guard_restart(guard, level);
        task->wait = WAIT_NONE;
        task->node.flags |= NODE_EXECUTING;
        if (inspected) turn_begin_member(rt, L);
        corort_wait wait = call_native(rt, natives, task);
        bool alerted = RELAXED_LOAD(guard->attention);
        if (UNLIKELY(call.failed || alerted || object_is_killed(task) || !wait_quickly(rt, task, wait))) {
            sequel = go_on(rt, L, &call, obey(rt, L, &call, wait));
            rt->context.budget_start = 0;
            ended = sequel != SEQUEL_WAIT || object_is_killed(task);
            interrupted = ended || RELAXED_LOAD(guard->attention);
        }
        if (inspected) turn_end_member(rt);
        task->node.flags &= (uint8_t)~NODE_EXECUTING;
    } while (LIKELY(!interrupted && !rt->collect_due && list_empty(&timeline->decided)) &&
             (task = next_plain_native(ready)));
    native_call_end(rt, &call);
    turn_end(rt, &record);
    if (ended) conclude(rt, L, task, sequel);
}

static NOINLINE FLATTEN void run_inspected_natives(struct corort *rt, lua_State *L, struct timeline *timeline,
                                                   struct object *task) {
    run_natives(rt, L, timeline, task, true);
}

static FLATTEN bool run_native_row(struct corort *rt, lua_State *L, struct timeline *timeline) {
    struct object *task = next_plain_native(&timeline->queues[timeline->segment].ready);
    if (!task) return false;
    if (UNLIKELY(runtime_is_inspected(rt)))
        run_inspected_natives(rt, L, timeline, task);
    else
        run_natives(rt, L, timeline, task, false);
    return true;
}

static void end_native_task(struct corort *rt, lua_State *L, struct object *task) {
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
    .run = run_native_task,
    .run_row = run_native_row,
    .end = end_native_task,
    .time_left = wait_time_left,
    .describe = wait_describe,
    .where = locate_native_task,
};
