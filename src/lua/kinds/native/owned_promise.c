/* Owned promises: nodes that end as the host's promise does. The node's `body` holds that promise, so that
 * a kill can cancel it. */
#include "lua/kinds/native/native.h"

#include "lua/kinds/kinds.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"

struct corort_promise *owned_promise_begin(struct corort *rt, lua_State *L, struct object *object) {
    runtime_reserve(rt, L, 3);
    struct corort_promise *promise = promise_push_for_host(rt, L);
    lua_pushvalue(L, -1);
    object->body = anchor_add(&rt->anchors, L);
    wait_begin_as(rt, L, object, WAIT_OUTCOME);
    return promise;
}

/* Gives the promise's results to the object. A failure is raised unchanged, so that the object fails with
 * it. After a cancellation the object stays active, and the caller kills it. */
static int take_answer(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    struct object *object = rt->context.self;
    int results = wait_continue(rt, L, object);
    if (results == ENDED_FAILED) vm_raise_top(L);
    if (results == ENDED_CANCELLED) return 0;
    object_set_results(rt, L, object, vm_pack(L, results));
    return 0;
}

static void run_owned_promise(struct corort *rt, lua_State *L, struct object *object) {
    object_pin(object);
    if (!turn_call_c_function(rt, L, object, take_answer, rt, 0))
        object_fail(rt, L, object);
    else if (object_is_active(object))
        object_kill(rt, L, object);
    else
        object_settle(rt, L, object);
    object_unpin(rt, object);
}

static void end_owned_promise(struct corort *rt, lua_State *L, struct object *object) {
    if (object->body) {
        anchor_push(&rt->anchors, L, object->body);
        promise_withdraw(rt, L);
    }
    callbacks_end_with(rt, L, object, &owned_promise_of(object)->callbacks);
}

static void describe_owned_promise(const struct corort *rt, const struct object *object, char *text) {
    (void)rt, (void)object;
    words_add(text, "the host");
}

const struct kind OWNED_PROMISE_KIND = {.name = "promise",
                                        .run = run_owned_promise,
                                        .end = end_owned_promise,
                                        .describe = describe_owned_promise};
