/* A runtime: the scheduler, and all that ties it to one Lua state. It lives in a userdata of that state, so a
 * function that a script kept can still find out that it is closed. */
#ifndef CORORT_LUA_RUNTIME_RUNTIME_H
#define CORORT_LUA_RUNTIME_RUNTIME_H

#include "lua/runtime/kind.h"
#include "lua/runtime/object.h"
#include "lua/vm/anchors.h"
#include "lua/vm/guard.h"
#include "lua/vm/vm.h"
#include "scheduler/scheduler.h"

#include <corort/corort.h>

/* On whose behalf a script is running. */
struct context {
    struct object *self;         /* a task; the timer, tween or connection of a callback; or an owner */
    struct object *task;         /* `self`, if that is a task at work */
    const struct context *outer; /* that of the turn which led to this one; NULL outside any turn */
    uint64_t budget_start;
    bool is_library_turn; /* it is the library at work, which may call scripts */
    /* A part sets these two while a managed task sets up a wait that it has begun before. */
    bool defers_conditions; /* a condition is not asked until the next pass */
    bool defers_entries;    /* a new combinator waits for combinator_begin_postponed */
    bool raising;           /* the task being resumed is to raise the value that it is given */
};

/* How a run ends. */
struct quit {
    atomic_bool interrupted; /* by a signal handler */
    bool asked, due;
    bool refusing_births;
    bool abandoned; /* no script is to run again */
    int code;
};

enum { PART_COUNT = 4 }; /* see part.h */

struct corort {
    /* What every room works with. */
    struct vm vm;
    struct context context;
    bool observed;    /* by a trace hook, a debug hook or a watchdog */
    bool collect_due; /* a task has hit the memory limit, and left its garbage to the others */
    struct anchors anchors;
    struct scheduler scheduler;
    struct sites sites;
    struct choices choices;
    struct quit quit;
    struct trace trace;
    struct watchdog watchdog;
    struct object *nobody;     /* stands in for an owner that was killed and is gone */
    struct external *external; /* usually NULL; see external.h */
    bool repeatable; /* nothing may depend on addresses or the wall clock: not seeds, and not the collector */
    bool parts_watch_turns;
    const char *wait_refusal; /* the reason why a managed task without a yielder cannot wait */
    uint32_t signal_epoch;    /* see signal_begin_epoch */
    uint64_t jobs_started, promises_made, channels_met; /* these number them */
    struct list host_promises;                          /* whose answers have not arrived */
    corort_config config;                               /* as the host gave it */

    /* Filled in by the driver. */
    const struct kind *kinds[NODE_KIND_COUNT];
    const struct wait_kind *waits[WAIT_COUNT];
    uint8_t wait_for_type[TYPE_OTHER + 1];

    /* Each of these is one module's own. */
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

/* The first code that is not 0 stands. */
static inline void runtime_request_quit(struct corort *rt, int code) {
    if (!rt->quit.due || !rt->quit.code) rt->quit.code = code;
    rt->quit.asked = rt->quit.due = true;
}

static ALWAYS_INLINE struct corort *runtime_check(lua_State *L) {
    return (struct corort *)vm_check(L);
}

static inline bool runtime_is_in_script(struct corort *rt) {
    return guard_depth(&rt->vm.guard) > 0;
}

/* Whether each member of a row needs to be told from the next. */
static inline bool runtime_is_inspected(const struct corort *rt) {
    return rt->observed && (rt->trace.hook || rt->vm.guard.knows_hooks || rt->parts_watch_turns);
}

static inline struct object *runtime_root(const struct corort *rt) {
    return object_of(rt->scheduler.root);
}

static inline bool runtime_has_work(const struct corort *rt) {
    return scope_is_busy(rt->scheduler.root);
}

/* Who owns what the running script starts. */
static inline struct object *runtime_owner(const struct corort *rt) {
    struct object *self = rt->context.self;
    bool owns = kind_is(self->node.kind, IS_OWNER) || self == rt->nobody;
    return owns ? self : object_of(self->node.parent);
}

static inline enum segment runtime_home(const struct corort *rt) {
    enum segment segment = rt->context.self->node.segment;
    return segment == SEGMENT_ANY ? SEGMENT_UPDATE : segment;
}

static inline void runtime_reserve(struct corort *rt, lua_State *L, uint32_t anchors) {
    anchors_reserve(&rt->anchors, rt->vm.heap, L, anchors);
}

#endif
