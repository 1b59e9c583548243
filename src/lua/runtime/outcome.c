/* Reading the outcome of a handle or a promise, and the kind of wait that waits for an outcome. The functions
 * are declared in waiting.h. */
#include "lua/runtime/waiting.h"

#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"

enum status status_at(const struct corort *rt, lua_State *L, int index) {
    const struct handle *handle = lua_touserdata(L, index);
    const struct object *object = object_of_handle(rt, handle);
    return object ? node_status(&object->node) : (enum status)handle->status;
}

int push_results(lua_State *L, int index, const struct handle *handle) {
    if (handle->head >= HEAD_ONE)
        lua_pushinteger(L, handle->head - HEAD_ONE + 1);
    else if (handle->head)
        lua_pushboolean(L, handle->head == HEAD_TRUE);
    if (handle->pack == PACK_NONE) return handle->head != HEAD_NONE;
    lua_getiuservalue(L, index, 1);
    return (handle->head != HEAD_NONE) + vm_unpack(L, handle->pack);
}

int push_outcome(struct corort *rt, lua_State *L, int index) {
    index = lua_absindex(L, index);
    enum status status = status_at(rt, L, index);
    lua_pushstring(L, STATUS_NAMES[status]);
    if (status == STATUS_CANCELLED) return 1;
    if (status == STATUS_DONE) return 1 + push_results(L, index, lua_touserdata(L, index));
    lua_getiuservalue(L, index, 1);
    failure_unwrap(rt, L);
    return 2;
}

/* Returns the cause that a trace shows for the waiters of an outcome. A combinator or a job passes on the
 * cause that woke it. A task or a timer ends just after its last span, so the cause is given a time inside
 * that span. */
static NOINLINE struct cause cause_of_outcome(struct corort *rt, const struct handle *handle) {
    const struct object *object = object_of_handle(rt, handle);
    if (!object || handle->status == STATUS_CANCELLED) return cause_now(object ? "end" : "promise");
    struct cause cause = cause_take(rt, &object->node);
    if (cause.what) return cause;
    bool has_just_run = rt->trace.last_turn == handle_id(handle);
    return has_just_run ? (struct cause){.what = "end", .at = rt->trace.last_turn_at} : cause_now("end");
}

void wake_for_outcome(struct corort *rt, lua_State *L, const struct handle *handle, struct list *waiters) {
    if (list_empty(waiters)) return;
    if (UNLIKELY(rt->trace.hook)) cause_give_to_all(rt, waiters, cause_of_outcome(rt, handle));
    struct failure *failure = NULL;
    if (UNLIKELY(handle->status == STATUS_FAILED)) {
        lua_getiuservalue(L, -1, 1);
        failure = failure_at(rt, L, -1);
        lua_pop(L, 1);
    }
    while (!list_empty(waiters)) {
        struct object *waiter = object_of(node_of_link(waiters->next));
        if (failure && waiter->wait != WAIT_JOIN) {
            /* The claim keeps the failure from being reported before this waiter has run. */
            waiter->traits |= TRAIT_CLAIM;
            failure->claims++;
        } else if (wait_is_in_call(waiter)) {
            waiter->wait = WAIT_READY; /* The call has the handle, and reads the outcome itself. */
        }
        wake(&rt->scheduler, &waiter->node);
    }
}

/* ---- The kind of wait ---- */

static bool cancels_to_false(const struct corort *rt, enum type type) {
    return type >= TYPE_OF_KIND && type_is_handle(type) && rt->kinds[type - TYPE_OF_KIND]->cancels_to_false;
}

static bool sees_cancellation(const struct corort *rt, const struct object *waiter) {
    return kind_of(rt, waiter)->sees_cancellation && kind_of(rt, waiter)->sees_cancellation(waiter);
}

static int try_outcome(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    enum type type = vm_type(&rt->vm, L, -1);
    enum status status = status_at(rt, L, -1);
    if (status <= STATUS_PAUSED) {
        if (type == TYPE_PROMISE)
            return wait_on(rt, L, waiter, wait, &((struct promise *)lua_touserdata(L, -1))->waiters);
        struct object *target = object_at(rt, L, -1);
        if (target == waiter) wait_raise(rt, L, waiter, "a task cannot wait for itself");
        return wait_on(rt, L, waiter, wait, &target->node.waiters);
    }
    if (wait == WAIT_JOIN) return push_outcome(rt, L, -1);
    if (cancels_to_false(rt, type) && status != STATUS_FAILED &&
        (status == STATUS_DONE || !sees_cancellation(rt, waiter))) {
        lua_pushboolean(L, status == STATUS_DONE);
        return 1;
    }
    if (status == STATUS_CANCELLED) return ENDED_CANCELLED;
    if (status == STATUS_DONE) return push_results(L, lua_gettop(L), lua_touserdata(L, -1));
    lua_getiuservalue(L, -1, 1);
    return ENDED_FAILED;
}

static void give_up_failure(struct corort *rt, lua_State *L, bool pass_on) {
    (void)pass_on;
    lua_getiuservalue(L, -1, 1);
    struct failure *failure = failure_at(rt, L, -1);
    if (failure) failure->claims--;
    lua_pop(L, 1);
}

static void claim_failure(struct corort *rt, lua_State *L) {
    lua_getiuservalue(L, -1, 1);
    struct failure *failure = failure_at(rt, L, -1);
    if (failure) failure->claims++;
    lua_pop(L, 1);
}

static struct list *waiters_of_handle(const struct corort *rt, void *handle, enum type type) {
    struct object *target = type_is_handle(type) ? object_of_handle(rt, handle) : NULL;
    return target && object_is_active(target) ? &target->node.waiters : NULL;
}

static struct list *find_outcome_list(struct corort *rt, lua_State *L) {
    enum type type = vm_type(&rt->vm, L, -1);
    struct promise *promise = lua_touserdata(L, -1);
    if (type != TYPE_PROMISE) return waiters_of_handle(rt, promise, type);
    return promise->handle.status == STATUS_RUNNING ? &promise->waiters : NULL;
}

static void describe_outcome(const struct corort *rt, const struct object *waiter, char *text) {
    const struct object *target = wait_target(rt, waiter);
    if (target)
        words_add_object(rt, text, target);
    else if (waiter->node.location != LOCATION_LIST || waiter->node.chain)
        words_add(text, "its turn");
    else
        words_add_subject(rt, text, waiter, "promise");
}

const struct wait_kind OUTCOME_WAIT = {
    .types = ((1U << TYPE_SCOPE) - 1) | 1U << TYPE_PROMISE,
    .try_end = try_outcome,
    .waiters_of = waiters_of_handle,
    .give_up = give_up_failure,
    .describe = describe_outcome,
    .subjects = ((1U << TYPE_SCOPE) - 1) | 1U << TYPE_PROMISE,
    .find_list = find_outcome_list,
    .claim = claim_failure,
    .subject_is_handle = true,
};
