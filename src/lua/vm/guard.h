/* Stops Lua code that does not stop by itself: for the watchdog, Ctrl-C and the kill of a job. No hook is set
 * until somebody asks for attention, unless the guard has to poll.
 *
 * Each task, callback or cleanup that runs inside another is one level deeper. A level that is tripped yields
 * if it can, and otherwise raises at every instruction, which no pcall outlasts. Only the <close> variables
 * that such an error unwinds get some instructions.
 *
 * Only the innermost level is judged, and those above it are excused the time that it took. Scripts that
 * start one another without end are each short, though, and there is always another. So once such a runaway
 * has outlasted the watchdog, starts are rationed: each level that it unwinds to gets a few more, which is
 * enough for a bystander. */
#ifndef CORORT_LUA_VM_GUARD_H
#define CORORT_LUA_VM_GUARD_H

#include "base/compiler.h"
#include "base/platform.h"
#include "lua/vm/errors.h"
#include "lua/vm/internals.h"
#include "work/job.h"
#include "work/system.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    GUARD_LEVELS = 128,
    GUARD_TICKS = 8, /* in the watchdog's limit */
};

struct guard {
    _Atomic(lua_State *) active; /* the coroutine that is running */
    lua_State *yielder;          /* the coroutine whose yield ends the present level, if any */
    atomic_int depth;
    atomic_int attention; /* the hook has something to decide */
    atomic_uint tick;     /* the watchdog's */
    atomic_int unwind;    /* every level up to this one must stop */
    atomic_int *stop;     /* a job's request */
    int tripped;          /* the level that is being stopped, or 0 */
    uint64_t deadline;    /* if not 0, the system_now at which to stop without a request */
    struct {
        lua_State *thread;
        int depth, instructions_left;
    } closing; /* the __close that runs while a tripped level unwinds */
    bool polls, timed;
    bool knows_hooks; /* a script's own has been noted */
    struct {
        bool recursed; /* scripts have nested as deep as they may */
        int trips;
        int level; /* if not 0, starts below it are rationed */
        int ration;
    } runaway;                     /* since the outermost level began */
    uint8_t excuses[GUARD_LEVELS]; /* how many runaways each level has waited for */
    int calls;                     /* since the hook last saw an instruction */
    double limit;                  /* the watchdog's seconds, for messages */
    uint64_t tick_length;          /* nanoseconds */
    struct slice *slice;           /* a job's */
    lua_State *relay;              /* a script's own coroutine, whose resumers can all yield for a slice */
    void (*on_alert)(struct guard *guard); /* if set, the hook calls it first */
    struct guard *outer; /* the thread's guard before this one: a script may step another runtime */
    atomic_uint entered[GUARD_LEVELS]; /* the tick at which each level began */
    char where[WHERE_SIZE];            /* "file:line: " of the last trip */
};

#define RELAXED_LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define RELAXED_STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

/* Returns whether threads can be poked; if not, a guard that other threads stop must poll. */
bool guard_enable_pokes(void);

/* The guard whose script this thread is running, which is the one that a poke reaches. NULL between scripts.
 */
extern THREAD_LOCAL _Atomic(struct guard *) guard_of_thread;

/* Has the hook look at `L` before its next instruction. Safe in a signal handler. */
void guard_alert(lua_State *L);

/* Pops a userdata that begins with the state's guard, or nil, for the next two to find. */
void guard_register(lua_State *L);
void guard_push(lua_State *L);
/* NULL if the state has none. Needs one stack slot. */
struct guard *guard_find(lua_State *L);

/* For each new coroutine. */
void guard_adopt(const struct guard *guard, lua_State *L);

/* Pushes the hook that a script or the host has set on `thread`, or nil. May raise. */
void guard_push_script_hook(lua_State *L, lua_State *thread);
/* Pops such a value, and gives it to `thread` in place of the one it has. May raise. */
void guard_set_script_hook(struct guard *guard, lua_State *L, lua_State *thread);

/* The second half of that, for a hook that hooks_note has been given. `own` may be NULL. */
struct script_hook;
void guard_use_noted_hook(struct guard *guard, lua_State *thread, const struct script_hook *own);
/* Whether the guard's hook stands in the place of the thread's own. */
bool guard_has_hook_of(lua_State *thread);

/* Whether the present level is to stop. A loop that the runtime runs for a script asks this. */
bool guard_must_stop(struct guard *guard);
/* Trips the present level from C. */
_Noreturn void guard_stop(struct guard *guard, lua_State *L);
void guard_stop_if_exhausted(struct guard *guard, lua_State *L);
/* For when scripts have nested as deep as they may. */
void guard_note_recursion(struct guard *guard);

/* Pushes the error of a level that was stopped. May raise. */
void guard_push_reason(const struct guard *guard, lua_State *L, bool interrupted);

/* Runs a coroutine's <close> variables so that they can be stopped. Returns as vm_close_thread. */
int guard_close_thread(lua_State *thread, lua_State *from);

/* Stops every level that is running. For a signal handler on the guard's thread. */
void guard_unwind(struct guard *guard);

void guard_leave_with_care(struct guard *guard, int level);

static inline int guard_depth(struct guard *guard) {
    return RELAXED_LOAD(guard->depth);
}

static inline bool guard_is_tripped(struct guard *guard) {
    return guard->tripped && guard->tripped == guard_depth(guard);
}

/* For each call by which a script can have more scripts run. May raise. */
static inline void guard_check_start(struct guard *guard, lua_State *L) {
    if (UNLIKELY(RELAXED_LOAD(guard->attention))) guard_stop_if_exhausted(guard, L);
}

/* Says that `L` runs from now on. */
static inline void guard_switch(struct guard *guard, lua_State *L) {
    RELAXED_STORE(guard->active, L);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(RELAXED_LOAD(guard->attention))) guard_alert(L);
}

void guard_read_clock(struct guard *guard);

/* Does what the watchdog's thread would, in a build that has none. */
static inline void guard_keep_time(struct guard *guard) {
    if (!HAS_THREADS && guard->timed) guard_read_clock(guard);
}

/* Whether a yield of `L` would get as far as the burst, and end its slice. */
static inline bool guard_can_cut(const struct guard *guard, lua_State *L) {
    return !HAS_THREADS && guard->slice && guard->yielder && (L == guard->yielder || L == guard->relay) &&
           lua_isyieldable(L);
}

/* Gives the present level the watchdog's whole limit again. */
static inline void guard_restart(struct guard *guard, int level) {
    guard_keep_time(guard);
    RELAXED_STORE(guard->entered[level], RELAXED_LOAD(guard->tick));
}

static ALWAYS_INLINE void guard_enter(struct guard *guard, lua_State *L) {
    int level = guard_depth(guard) + 1;
    INVARIANT(level < GUARD_LEVELS);
    guard_restart(guard, level);
    RELAXED_STORE(guard->active, L);
    RELAXED_STORE(guard->depth, level);
    if (level > 1) return;
    guard->outer = RELAXED_LOAD(guard_of_thread);
    RELAXED_STORE(guard_of_thread, guard);
    atomic_signal_fence(memory_order_seq_cst);
}

static ALWAYS_INLINE void guard_leave(struct guard *guard, lua_State *outer) {
    int level = guard_depth(guard);
    RELAXED_STORE(guard->active, outer);
    RELAXED_STORE(guard->depth, level - 1);
    if (level == 1) RELAXED_STORE(guard_of_thread, guard->outer);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(RELAXED_LOAD(guard->attention))) guard_leave_with_care(guard, level);
}

/* A thread that keeps a guard's tick, and pokes the runtime's thread while a script is overdue. In a build
 * without threads the guard keeps its own, and this only holds the limit. */

struct watchdog {
    double limit; /* seconds; 0 while there is no watchdog */
    struct guard *guard;
    struct thread thread;
    struct mutex lock;
    struct condition told_to_end;
    struct fork_watch forks;
    platform_thread watched;
    bool has_thread; /* not in a forked child, until it is needed again */
    bool watching, ending;
    bool was_deaf, poked; /* of the thread that is watched */
};

bool watchdog_start(struct watchdog *watchdog, struct guard *guard, double limit);
void watchdog_stop(struct watchdog *watchdog);

/* A runtime may change threads between calls, so each call that runs scripts says which it is on. Only if
 * watchdog_watch returns true is watchdog_unwatch to follow. */
bool watchdog_watch(struct watchdog *watchdog);
void watchdog_unwatch(struct watchdog *watchdog);

#endif
