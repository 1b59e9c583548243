/* A node: anything that has an owner. Tasks, timers, scopes and the rest are all nodes, so kill, pause and
 * listing are written once. A node never moves, and its slot stays readable after it is freed. */
#ifndef CORORT_CORE_NODE_H
#define CORORT_CORE_NODE_H

#include "base/compiler.h"
#include "base/list.h"
#include "core/flicks.h"
#include "core/kinds.h"
#include "core/tour.h"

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

#endif
