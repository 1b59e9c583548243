/* The state of a runtime: the scheduler, and everything that connects it to one Lua state.
 *
 * The struct lives in a userdata of that state. So a library function that a script has kept can still find
 * out that the runtime is closed. */
#ifndef CORORT_LUA_RUNTIME_RUNTIME_H
#define CORORT_LUA_RUNTIME_RUNTIME_H

#include "lua/runtime/kind.h"
#include "lua/runtime/object.h"
#include "lua/vm/anchors.h"
#include "lua/vm/guard.h"
#include "lua/vm/vm.h"
#include "scheduler/scheduler.h"

#include <corort/corort.h>

/* A context says on whose behalf a script is running. Each turn has its own; see turn.h. */
struct context {
    struct object *self;         /* A task, an owner, or a callback's timer, tween or connection. */
    struct object *task;         /* Equal to `self` while a task runs its own code, and otherwise NULL. */
    const struct context *outer; /* The context that this turn interrupted. NULL outside any turn. */
    uint64_t budget_start;       /* When this turn first waited for a time budget, or 0. */
    bool is_library_turn;        /* The library is doing work of its own, which may call scripts. */
    /* A part sets these two while a managed task sets up a wait that it has begun before. */
    bool defers_conditions; /* A condition is not tested until the next pass. */
    bool defers_entries;    /* A new combinator waits for combinator_begin_postponed. */
    bool raising;           /* The task that is being resumed must raise the value that it is given. */
};

/* This is the state of a quit, from the request until everything has been killed. */
struct quit {
    atomic_bool interrupted; /* The run was interrupted. A signal handler may set this. */
    bool asked;              /* A quit has been requested. This stays set after the quit. */
    bool due;                /* The end of this frame must kill everything, or is doing so. */
    bool killing;            /* Everything is being killed now. */
    bool refusing_births;    /* Every new object is born cancelled. */
    bool abandoned;          /* No script may run again. */
    int code;                /* The exit code. */
};

/* This is the length of PARTS; see part.h. */
enum { PART_COUNT = 6 };

struct corort {
    /* All modules use these fields. */
    struct vm vm;
    struct context context;
    bool observed;    /* A trace hook, a debug hook, the watchdog or a part watches turns. */
    bool collect_due; /* A task has hit the memory limit, so its garbage must be collected. */
    struct anchors anchors;
    struct scheduler scheduler;
    struct sites sites;
    struct choices choices;
    struct quit quit;
    struct trace trace;
    struct watchdog watchdog;
    struct object *nobody;     /* Stands in for an owner that was killed and is gone. */
    struct external *external; /* Usually NULL; see part.h. */
    bool repeatable;           /* Seeds and the collector must not depend on addresses or the wall clock. */
    bool parts_watch_turns;    /* The parts' end_turn hooks are to be called. */
    const char *wait_refusal;  /* The error text for a managed task that waits where it must not. */
    uint32_t signal_epoch; /* Each waiter begins a new one, so epochs order them. See signal_begin_epoch. */
    bool is_saveable;      /* Jobs keep their functions, so that a save can have them. */
    bool wants_texts;      /* A part wants the text of each string that is compiled. */
    lua_CFunction hosts_watcher; /* The function of each watcher that tells the host of an end. */
    uint64_t jobs_started, promises_made, channels_met; /* Counters for serial numbers. */
    corort_config config;                               /* The configuration that the host gave. */

    /* The driver fills in these tables. */
    const struct kind *kinds[NODE_KIND_COUNT];
    const struct wait_kind *waits[WAIT_COUNT];
    uint8_t wait_for_type[TYPE_OTHER + 1]; /* The enum wait for each type of userdata, or WAIT_NONE. */

    /* Each of these states belongs to one module. */
    void *kind_states[NODE_KIND_COUNT], *part_states[PART_COUNT];
    struct handle_table *handles;
    struct sweeper *sweeper;
    struct endings *endings;
    struct failures *failures;
    struct reports *reports;
};
_Static_assert(offsetof(struct corort, vm) == 0, "a script's vm is cast to its runtime");

static inline const struct kind *kind_of(const struct corort *rt, const struct object *object) {
    return rt->kinds[object->node.kind];
}

/* Asks for a quit at the end of the frame. If several are requested, the first exit code that is not 0 is
 * kept. */
static inline void runtime_request_quit(struct corort *rt, int code) {
    if (!rt->quit.due || !rt->quit.code) rt->quit.code = code;
    rt->quit.asked = rt->quit.due = true;
}

/* Returns the runtime of a function that a script has called. Raises if the runtime is closed, or if a
 * finalizer is running. */
static ALWAYS_INLINE struct corort *runtime_check(lua_State *L) {
    return (struct corort *)vm_check(L);
}

static inline bool runtime_is_in_script(struct corort *rt) {
    return guard_depth(&rt->vm.guard) > 0;
}

/* Returns whether each member of a batch must be observed separately. The watchdog alone does not need
 * that. */
static inline bool runtime_is_inspected(const struct corort *rt) {
    return rt->observed && (rt->trace.hook || rt->vm.guard.knows_hooks || rt->vm.guard.shared_hook.call ||
                            rt->parts_watch_turns);
}

static inline struct object *runtime_root(const struct corort *rt) {
    return object_of(rt->scheduler.root);
}

static inline bool runtime_has_work(const struct corort *rt) {
    return scope_is_busy(rt->scheduler.root);
}

/* Returns the owner of whatever the running script starts. */
static inline struct object *runtime_owner(const struct corort *rt) {
    struct object *self = rt->context.self;
    bool owns = kind_is(self->node.kind, IS_OWNER) || self == rt->nobody;
    return owns ? self : object_of(self->node.parent);
}

/* Returns the default segment for whatever the running script starts. */
static inline enum segment runtime_default_segment(const struct corort *rt) {
    enum segment segment = rt->context.self->node.segment;
    return segment == SEGMENT_ANY ? SEGMENT_UPDATE : segment;
}

/* Makes sure that this many anchors can be added without failing. May raise. */
static inline void runtime_reserve(struct corort *rt, lua_State *L, uint32_t anchors) {
    anchors_reserve(&rt->anchors, rt->vm.heap, L, anchors);
}

#endif
