/* A node is anything that has an owner. Tasks, timers, tweens and scopes are all nodes, so killing, pausing
 * and listing are each written once. tree.h makes and frees nodes.
 *
 * An owner points to its newest child, and the children are linked by age:
 *
 *     owner --newest_child--> C --older--> B --older--> A        `newer` leads the other way
 *
 * Invariants:
 * - A node never moves, and its slot stays readable after it is freed. A free slot has no clock.
 * - An id is the index of a slot and a generation. It is never 0, and it never names a second node.
 * - A node that has ended may stay in the tree, because what it owns lives on. */
#ifndef CORORT_SCHEDULER_NODE_H
#define CORORT_SCHEDULER_NODE_H

#include "base/compiler.h"
#include "base/list.h"
#include "scheduler/flicks.h"
#include "scheduler/tour.h"

#include <stdbool.h>

/* ---- Kinds ---- */

/* To add a kind, add a line to NODE_KINDS, and define its table of operations in the layer above
 * (lua/runtime/kind.h). The scheduler knows a kind by the properties on its line. */

enum property {
    IS_WORK = 1 << 0,    /* The node keeps its scope busy and the program alive, and is listed. */
    IS_TASK = 1 << 1,    /* The node counts towards max_tasks. */
    IS_OWNER = 1 << 2,   /* The node owns what is started on its behalf. Otherwise its owner does. */
    IS_MOVING = 1 << 3,  /* The node runs in every pass of its segment, before the other nodes. */
    IS_URGENT = 1 << 4,  /* When the node is woken, it runs before all nodes that are not urgent. */
    IS_SKIPPED = 1 << 5, /* A skip goes on until the node has ended. */
    IS_HIDDEN = 1 << 6,  /* The node has no handle, and its owner represents it. */
};

/* NODE_SCOPE must stay last. */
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

/* If `property` is a constant, this compiles to the test of one bit. */
static ALWAYS_INLINE bool kind_is(enum node_kind kind, enum property property) {
#define KIND_BIT(number, operations, properties) | ((properties)&property ? 1U << (number) : 0)
    return (0 NODE_KINDS(KIND_BIT)) >> kind & 1;
#undef KIND_BIT
}

/* ---- Nodes ---- */

/* A frame runs one pass for each segment, in this order. The fixed segment has a pass for each fixed step. */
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

extern const char *const SEGMENT_NAMES[SEGMENT_COUNT + 1], *const STATUS_NAMES[];

enum node_flag {
    NODE_KILLED = 1 << 0,     /* Anything that the node would own is born cancelled. */
    NODE_EXECUTING = 1 << 1,  /* The node's coroutine is on the C stack, so it cannot be closed yet. */
    NODE_SETTLED = 1 << 2,    /* The node's cleanup is over, and it remains only for what it owns. */
    NODE_PERMANENT = 1 << 3,  /* The node is the top, the root, a group or a service. */
    NODE_MARKED = 1 << 4,     /* This mark lasts for one walk of the tree, which runs no script. */
    NODE_ENDLESS = 1 << 5,    /* Time alone never ends the node, so a skip does not wait for it. */
    NODE_KNOWN_TO_C = 1 << 6, /* A host's function has yielded in the coroutine, and may still refer to it. */
    NODE_MANAGED = 1 << 7,    /* The node is a task whose waits are managed by an optional part. */
};

/* This says what a node waits in. */
enum location {
    LOCATION_NOWHERE,
    LOCATION_QUEUE,  /* A run queue or the catch-up queue has an entry with the node's ticket. */
    LOCATION_ASLEEP, /* The sleepers of the node's clock have an entry with its ticket. */
    LOCATION_LIST,   /* The node's `link` is in a list, usually the waiters of an event. */
    LOCATION_PAUSED, /* The node is due but paused. Its `link` is in a clock's `due_in_pause`. */
};

enum { NODE_INDEX_BITS = 28, NODE_GENERATION_BITS = 28 };

/* A scope is deep if it has more than this many scopes above it, and otherwise shallow. The two count their
 * work in different ways; see tree.h. */
enum { SHALLOW_SCOPES = 32 };

struct deep_scope {
    struct tour_range range;
    struct node *scope;
    struct node *shallow; /* The nearest shallow scope above. */
};

struct node {
    /* A node is in at most one list: some waiters, a clock's paused nodes or holds, the doomed nodes, or a
     * list of the layer above. */
    struct list link;
    struct list waiters; /* The nodes that wait for this node. */
    /* The layer above keeps its rarely used fields here, where they fill up the first two cache lines. */
    uint64_t guest[5];
    struct node *parent, *newest_child, *older, *newer;
    struct node *scope; /* The nearest scope above. */
    uint32_t index, generation;

    /* A resume touches only the members from `deadline` on. They share one cache line with the fields that
     * the layer above puts after the node. */
    union {
        struct {
            float carry;      /* The fraction of a flick that rounding took from the deadline. */
            uint32_t woke_at; /* The timeline_stamp of the frame or step in which the deadline came, or 0. */
            flicks deadline;  /* In the time of `clock`, in `measure`. */
        };
        struct {
            uint32_t work;           /* All the work under a shallow scope. */
            uint32_t depth;          /* The number of scopes above a scope, up to SHALLOW_SCOPES. */
            struct deep_scope *deep; /* NULL in a shallow scope. */
        };
        struct {
            double hold_scale;        /* The scale that a hold applies, or a negative number if it pauses. */
            struct clock *hold_clock; /* The clock that the hold acts on. */
        };
    };
    struct clock *clock; /* The node's own clock, or the clock that it shares with its owner. */
    uint64_t ticket;     /* The ticket of the node's live entry in a queue, or 0. */
    uint8_t kind, flags;
    uint8_t status;     /* Never STATUS_PAUSED. node_status gets that from the clock. */
    uint8_t segment;    /* The segment in which the node normally runs. */
    uint8_t queued_for; /* The segment that will run the node next. */
    uint8_t location, measure;
    uint8_t chain; /* The length of the chain of wake-ups, within one pass, that woke this node. */
};

static inline struct node *node_of_link(struct list *link) {
    return CONTAINER_OF(link, struct node, link);
}

/* The address may be invalid or NULL. */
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

/* Returns the number of active work nodes under a scope, at any depth. */
static inline uint32_t scope_work_count(const struct node *scope) {
    return UNLIKELY(scope->deep) ? tour_count(&scope->deep->range) : scope->work;
}

static inline bool scope_is_busy(const struct node *scope) {
    return scope_work_count(scope) > 0;
}

static inline uint64_t node_id(const struct node *node) {
    return (uint64_t)node->generation << 32 | node->index;
}

/* Returns the node after `node` in a walk of all that is under `top`, or NULL at the end. Owners come before
 * what they own, and newer children before older ones. If `descend` is false, the walk skips what `node`
 * owns. Start with node_walk(top, top, true). */
struct node *node_walk(const struct node *top, struct node *node, bool descend);

/* ---- Remote owners ---- */

/* An owner is remote if it is too far above all work for a report or a listing to show it. Only a remote
 * owner is ever spliced out of the tree. The collector decides when that happens, and this rule keeps reports
 * and listings from depending on it. */

/* A report names up to OWNERS_SHOWN owners, and says whether there is one more. */
enum { OWNERS_SHOWN = 16, OWNERS_IN_SIGHT = OWNERS_SHOWN + 1 };

/* Returns whether the node is a deep scope, or is a settled node whose owner is not a shallow scope. */
static inline bool node_can_be_remote(const struct node *node) {
    if (node->kind == NODE_SCOPE) return node->deep;
    return node->flags & NODE_SETTLED && (node->parent->kind != NODE_SCOPE || node->parent->deep);
}

/* Returns whether the node can be remote, and is not among the OWNERS_IN_SIGHT nearest owners of any work. */
bool node_is_remote(const struct node *node);

/* Returns the nearest owner that is not remote. `node` must be a node that listings show. */
struct node *node_shown_owner(const struct node *node);

#endif
