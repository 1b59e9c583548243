/* The list of the kinds of node. A new kind is a line here, and a file above the core that defines its table
 * of operations (lua/runtime/kind.h). The core knows a kind only by the properties on its line. */
#ifndef CORORT_CORE_KINDS_H
#define CORORT_CORE_KINDS_H

#include "base/compiler.h"

#include <stdbool.h>

enum property {
    IS_WORK = 1 << 0,    /* it keeps its scope busy and the program alive, and is listed */
    IS_TASK = 1 << 1,    /* it counts towards max_tasks */
    IS_OWNER = 1 << 2,   /* it owns what is started on its behalf; else its owner does */
    IS_MOVING = 1 << 3,  /* it runs in every pass of its segment, before all the others */
    IS_URGENT = 1 << 4,  /* when woken it goes ahead of all else */
    IS_SKIPPED = 1 << 5, /* a skip plays until it has ended */
    IS_PART = 1 << 6,    /* it has no handle, and its owner answers for it */
};

/* Scopes stay last. */
#define NODE_KINDS(X)                                                                                        \
    X(NODE_TASK, TASK_KIND, IS_WORK | IS_TASK | IS_OWNER | IS_SKIPPED)                                       \
    X(NODE_COMBINATOR, COMBINATOR_KIND, IS_WORK | IS_TASK | IS_OWNER | IS_SKIPPED)                           \
    X(NODE_TIMER, TIMER_KIND, IS_WORK | IS_SKIPPED)                                                          \
    X(NODE_TWEEN, TWEEN_KIND, IS_WORK | IS_MOVING | IS_SKIPPED)                                              \
    X(NODE_NATIVE_TASK, NATIVE_TASK_KIND, IS_WORK | IS_TASK | IS_OWNER | IS_SKIPPED)                         \
    X(NODE_OWNED_PROMISE, OWNED_PROMISE_KIND, IS_WORK | IS_TASK | IS_URGENT)                                 \
    X(NODE_JOB, JOB_KIND, IS_WORK | IS_URGENT)                                                               \
    X(NODE_ENTRY, ENTRY_KIND, IS_PART | IS_URGENT | IS_SKIPPED)                                              \
    X(NODE_DEADLINE, DEADLINE_KIND, IS_PART | IS_SKIPPED)                                                    \
    X(NODE_CONNECTION, CONNECTION_KIND, 0)                                                                   \
    X(NODE_HOLD, HOLD_KIND, 0)                                                                               \
    X(NODE_SCOPE, SCOPE_KIND, IS_OWNER)

#define KIND_NUMBER(number, operations, properties) number,
enum node_kind { NODE_KINDS(KIND_NUMBER) NODE_KIND_COUNT };
#undef KIND_NUMBER

/* For a constant property this folds to one test of a bit. */
static ALWAYS_INLINE bool kind_is(enum node_kind kind, enum property property) {
#define KIND_BIT(number, operations, properties) | ((properties)&property ? 1U << (number) : 0)
    return (0 NODE_KINDS(KIND_BIT)) >> kind & 1;
#undef KIND_BIT
}

#endif
