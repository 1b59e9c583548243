/* A node: anything that has an owner. Tasks, timers, scopes and the rest are all nodes, so kill, pause and
 * listing are written once. A node never moves, and its slot stays readable after it is freed. */
#ifndef CORORT_SCHEDULER_NODE_H
#define CORORT_SCHEDULER_NODE_H

#include "base/compiler.h"
#include "base/list.h"
#include "scheduler/flicks.h"
#include "scheduler/tour.h"

#include <stdbool.h>

/* The list of the kinds of node. A new kind is a line here, and a file above the core that defines its table
 * of operations (lua/runtime/kind.h). The core knows a kind only by the properties on its line. */

enum property {
    IS_WORK = 1 << 0,    /* it keeps its scope busy and the program alive, and is listed */
    IS_TASK = 1 << 1,    /* it counts towards max_tasks */
    IS_OWNER = 1 << 2,   /* it owns what is started on its behalf; else its owner does */
    IS_MOVING = 1 << 3,  /* it runs in every pass of its segment, before all the others */
    IS_URGENT = 1 << 4,  /* when woken it goes ahead of all else */
    IS_SKIPPED = 1 << 5, /* a skip plays until it has ended */
    IS_HIDDEN = 1 << 6,  /* it has no handle, and its owner answers for it */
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
    X(NODE_ENTRY, ENTRY_KIND, IS_HIDDEN | IS_URGENT | IS_SKIPPED)                                            \
    X(NODE_DEADLINE, DEADLINE_KIND, IS_HIDDEN | IS_SKIPPED)                                                  \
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

enum segment {
    SEGMENT_FIXED,
    SEGMENT_UPDATE,
    SEGMENT_LAZY,
    SEGMENT_LATE,
    SEGMENT_END_OF_FRAME,
    SEGMENT_COUNT
};
#define SEGMENT_ANY SEGMENT_COUNT

enum status { STATUS_RUNNING, STATUS_PAUSED, STATUS_DONE, STATUS_FAILED, STATUS_CANCELLED };

enum node_flag {
    NODE_KILLED = 1 << 0,     /* what it would own is born cancelled */
    NODE_EXECUTING = 1 << 1,  /* its coroutine is on the C stack, so it cannot be closed yet */
    NODE_SETTLED = 1 << 2,    /* its cleanup is over; it remains only for what it owns */
    NODE_PERMANENT = 1 << 3,  /* the root, a group or a service */
    NODE_MARKED = 1 << 4,     /* for the length of one walk, which runs no script */
    NODE_ENDLESS = 1 << 5,    /* time alone never ends it, so a skip does not wait for it */
    NODE_KNOWN_TO_C = 1 << 6, /* a host's function has yielded in its coroutine, and may have kept that */
    NODE_MANAGED = 1 << 7,    /* it is a task whose waits an optional part looks after */
};

/* Where a node is while it waits. */
enum place {
    PLACE_NOWHERE,
    PLACE_QUEUE,  /* a run queue, by ticket */
    PLACE_ASLEEP, /* a clock's sleepers, by ticket */
    PLACE_LIST,   /* an event's waiters, by link */
    PLACE_PAUSED, /* due but paused, by link */
};

enum { NODE_INDEX_BITS = 28, NODE_GENERATION_BITS = 28 };

enum { SHALLOW_SCOPES = 32 };

struct deep_scope {
    struct stretch stretch;
    struct node *scope;
    struct node *shallow; /* the nearest scope above that is not deep */
};

struct node {
    struct list link; /* in one list at most: waiters, paused, doomed, holds, or one of the layer above */
    struct list waiters;
    uint64_t guest[5]; /* for the layer above, whose rarely used fields fill the first two cache lines here */
    struct node *parent, *newest_child, *older, *newer;
    struct node *scope; /* the nearest one above */
    uint32_t index, generation;

    /* From `deadline` on is all that a resume touches: one line, with what the layer above puts after it. */
    union {
        struct {
            float carry;
            uint32_t woke_at; /* the low bits of the frame or step in which the deadline came, plus 1 */
            flicks deadline;
        };
        struct {
            uint32_t work;           /* all that is under a scope, unless it is deep */
            uint32_t depth;          /* the scopes above it, counted up to SHALLOW_SCOPES */
            struct deep_scope *deep; /* NULL unless there are more than that */
        };
        struct {
            double hold_scale; /* negative: it pauses */
            struct clock *hold_clock;
        };
    };
    struct clock *clock;
    uint64_t ticket; /* 0, or what makes its entry in a queue count */
    uint8_t kind, flags;
    uint8_t status;     /* never STATUS_PAUSED: the clock knows that */
    uint8_t segment;    /* its home */
    uint8_t queued_for; /* the segment that will run it */
    uint8_t place, measure;
    uint8_t chain; /* wake-ups that led to this one within a pass */
};

static inline struct node *node_of_link(struct list *link) {
    return CONTAINER_OF(link, struct node, link);
}

/* Takes any address. */
static ALWAYS_INLINE void prefetch_node(const struct node *node) {
    for (size_t offset = 0; offset < sizeof *node; offset += CACHE_LINE)
        prefetch_near(node, (ptrdiff_t)offset);
}

static inline bool node_is_work(const struct node *node) {
    return kind_is(node->kind, IS_WORK);
}

static inline bool node_is_active(const struct node *node) {
    return node->status == STATUS_RUNNING;
}

/* The work under it, at any depth. */
static inline uint32_t scope_work_count(const struct node *scope) {
    return UNLIKELY(scope->deep) ? tour_count(&scope->deep->stretch) : scope->work;
}

static inline bool scope_is_busy(const struct node *scope) {
    return scope_work_count(scope) > 0;
}

/* An id is never 0 and never names a second node. */
static inline uint64_t node_id(const struct node *node) {
    return (uint64_t)node->generation << 32 | node->index;
}

/* Walks what lies under `top`, owners first and newest first: start with node_walk(top, top, true). */
struct node *node_walk(const struct node *top, struct node *node, bool descend);

extern const char *const SEGMENT_NAMES[SEGMENT_COUNT + 1], *const STATUS_NAMES[];

/* Which owners are too far above all work to be shown. Only those are ever spliced out of the tree, so what
 * reports and listings say does not depend on when that happens, which is up to the collector. */

/* A report names so many owners, and says whether there is one more. */
enum { OWNERS_SHOWN = 16, OWNERS_IN_SIGHT = OWNERS_SHOWN + 1 };

/* Whether it is a deep scope, or has ended and is not right under a shallow one. */
static inline bool node_can_be_remote(const struct node *node) {
    if (node->kind == NODE_SCOPE) return node->deep;
    return node->flags & NODE_SETTLED && (node->parent->kind != NODE_SCOPE || node->parent->deep);
}

/* Whether, besides, it is not among the OWNERS_IN_SIGHT nearest owners of any work. */
bool node_is_remote(const struct node *node);

/* For a node that is listed: its nearest owner that is not remote. */
struct node *node_shown_owner(const struct node *node);

#endif
