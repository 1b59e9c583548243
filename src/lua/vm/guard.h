/* The guard stops Lua code that does not stop by itself: for the watchdog, for Ctrl-C, and when a job is
 * killed.
 *
 * Normally no hook is set, so scripts run at full speed. To stop a script, another thread pokes the script's
 * thread (base/platform.h). The handler of the poke sets a Lua hook, and the hook decides whether to stop.
 * Where pokes are not available the guard polls instead, with a hook that is always set.
 *
 * Each task, callback or cleanup that runs inside another is one level deeper:
 *
 *     level 1   a task, which kills a second task
 *     level 2       a cleanup of the second task, which starts a third
 *     level 3           the third task, in an endless loop      <-- only this level is stopped
 *
 * A level is tripped once the guard has decided to stop it. A tripped level yields if it can. Otherwise it
 * raises an error at every instruction, so no pcall can keep it alive. Only the <close> variables that such
 * an error unwinds are allowed some instructions.
 *
 * The watchdog judges only the innermost level. When that level has been stopped, the outer levels get their
 * whole time limit again, because they were only waiting for it.
 *
 * This alone would not stop a runaway: scripts that start one another without end, each of which is short. So
 * once a runaway has outlasted the watchdog, the deeper levels share a quota of starts. Each level that the
 * runaway unwinds to gets a new, small quota, which is enough for a script that is not part of the
 * runaway. */
#ifndef CORORT_LUA_VM_GUARD_H
#define CORORT_LUA_VM_GUARD_H

#include "base/compiler.h"
#include "base/platform.h"
#include "lua/vm/errors.h"
#include "lua/vm/hooks.h"
#include "lua/vm/internals.h"
#include "work/job.h"
#include "work/system.h"

#include <stdatomic.h>
#include <stdbool.h>

/* ---- The guard ---- */

enum {
    GUARD_LEVELS = 128,
    GUARD_TICKS = 8, /* The number of ticks in the watchdog's time limit. */
};

struct guard {
    _Atomic(lua_State *) active; /* The coroutine that is running. */
    lua_State *yielder;          /* The coroutine whose yield ends the current level, or NULL. */
    atomic_int depth;            /* The current level, or 0 between scripts. */
    atomic_int attention;        /* Nonzero while the hook has something to decide. */
    atomic_uint tick;            /* The watchdog's clock. */
    atomic_int unwind;           /* Every level up to this number must stop. */
    atomic_int *stop;            /* In a job, the flag that asks it to stop. */
    int tripped;                 /* The level that is being stopped, or 0. */
    uint64_t deadline;           /* If not 0, the system_now at which to stop without a request. */
    struct {
        lua_State *thread;
        int depth, instructions_left;
    } closing;        /* The __close that runs while a tripped level unwinds, and its depth in calls. */
    bool polls;       /* The hook is always set, since no poke will come. */
    bool timed;       /* There is a watchdog. */
    bool knows_hooks; /* A script's own hook has been noted; see hooks.h. */
    struct script_hook
        shared_hook; /* The hook of rt.set_hook, which the guard's hook calls beside a script's own. */
    /* A part may trace scripts. While `traced` has events, each coroutine whose hook is renewed reports them
     * to `tracer`, and a count is reported at every instruction. */
    void (*tracer)(struct guard *guard, lua_State *L, lua_Debug *event);
    int traced;
    struct {
        bool recursed;              /* Scripts have nested as deeply as they may. */
        int trips;                  /* The number of levels that have been stopped. */
        int level;                  /* If not 0, starts from deeper levels count against the quota. */
        int starts_left;            /* What remains of the quota. */
    } runaway;                      /* Cleared when the outermost level ends. */
    uint8_t restarts[GUARD_LEVELS]; /* How often each level got new time because its child was stopped. */
    int calls;                      /* Calls since the hook last saw an instruction. */
    double limit;                   /* The watchdog's limit in seconds, for messages. */
    uint64_t tick_length;           /* Nanoseconds. */
    struct slice *slice;            /* In a job, its slice. */
    lua_State *relay; /* A script's own coroutine, whose resumers can all yield to end a slice. */
    void (*on_alert)(struct guard *guard); /* If set, the hook calls it first. */
    struct guard *outer; /* The thread's previous guard, since a script may step another runtime. */
    atomic_uint entered[GUARD_LEVELS]; /* The tick at which each level began or was restarted. */
    char where[WHERE_SIZE];            /* "file:line: " of the last trip. */
};

#define RELAXED_LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define RELAXED_STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

/* Returns whether threads can be poked. If they cannot, a guard that other threads stop must poll. */
bool guard_enable_pokes(void);

/* The guard whose script this thread is running, or NULL between scripts. A poke reaches this guard. */
extern THREAD_LOCAL _Atomic(struct guard *) guard_of_thread;

/* Makes the guard's hook run before the next instruction of `L`. It is safe in a signal handler. */
void guard_alert(lua_State *L);

/* Pops a userdata that begins with the state's guard, or nil, and keeps it in the registry. */
void guard_register(lua_State *L);

/* Pushes the value that guard_register kept. */
void guard_push(lua_State *L);

/* Returns the state's guard, or NULL if it has none. Needs one stack slot. */
struct guard *guard_find(lua_State *L);

/* Sets the hook on `L` if the guard polls or traces. Call it for each new coroutine. */
void guard_adopt(struct guard *guard, lua_State *L);

/* Pushes the hook that a script or the host has set on `thread`, or nil. May raise. */
void guard_push_script_hook(lua_State *L, lua_State *thread);

/* Pops a value from guard_push_script_hook, and makes it the hook of `thread`. May raise. */
void guard_set_script_hook(struct guard *guard, lua_State *L, lua_State *thread);

/* Sets on `thread` a hook that has already been given to hooks_note. `own` may be NULL, for no hook. */
void guard_use_noted_hook(struct guard *guard, lua_State *thread, const struct script_hook *own);

/* Makes `thread` call the shared hook from now on. It goes on calling its own hook. Never raises. */
void guard_share_hook(struct guard *guard, lua_State *thread);

/* Makes `thread` report the events in `traced`, unless the host has set a hook on it. Never raises. */
void guard_trace(struct guard *guard, lua_State *thread);

/* Gives every level its whole time limit again. */
void guard_restart_all(struct guard *guard);

/* Returns whether the hook that is set on `thread` is the guard's. */
bool guard_has_hook_of(lua_State *thread);

/* Returns whether the current level must stop. No hook sees a loop in C, so a loop that the runtime runs for
 * a script must call this. */
bool guard_must_stop(struct guard *guard);

/* Trips the current level from C, and raises its error. */
_Noreturn void guard_stop(struct guard *guard, lua_State *L);

/* This is the slow path of guard_check_start. */
void guard_stop_if_exhausted(struct guard *guard, lua_State *L);

/* Tells the guard that scripts have nested as deeply as they may, which is a sign of a runaway. */
void guard_note_recursion(struct guard *guard);

/* Pushes the error of a level that was stopped. May raise. */
void guard_push_reason(const struct guard *guard, lua_State *L, bool interrupted);

/* Does vm_close_thread in such a way that the guard can stop the <close> variables. */
int guard_close_thread(lua_State *thread, lua_State *from);

/* Stops every level that is running. It is meant for a signal handler on the guard's thread. */
void guard_unwind(struct guard *guard);

void guard_leave_slowly(struct guard *guard, int level);

static inline int guard_depth(struct guard *guard) {
    return RELAXED_LOAD(guard->depth);
}

static inline bool guard_is_tripped(struct guard *guard) {
    return guard->tripped && guard->tripped == guard_depth(guard);
}

/* Stops the current level if the guard is unwinding, or if a runaway has used up its quota. Call it wherever
 * a script can cause more scripts to run. May raise. */
static inline void guard_check_start(struct guard *guard, lua_State *L) {
    if (UNLIKELY(RELAXED_LOAD(guard->attention))) guard_stop_if_exhausted(guard, L);
}

/* Tells the guard that `L` runs from now on, within the current level. */
static inline void guard_switch(struct guard *guard, lua_State *L) {
    RELAXED_STORE(guard->active, L);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(RELAXED_LOAD(guard->attention))) guard_alert(L);
}

void guard_read_clock(struct guard *guard);

/* Advances the tick in a build without threads, where the watchdog has no thread to do so. */
static inline void guard_keep_time(struct guard *guard) {
    if (!HAS_THREADS && guard->timed) guard_read_clock(guard);
}

/* Returns whether a yield of `L` would reach the code that runs the job's burst, and so end its slice. */
static inline bool guard_can_cut(const struct guard *guard, lua_State *L) {
    return !HAS_THREADS && guard->slice && guard->yielder && (L == guard->yielder || L == guard->relay) &&
           lua_isyieldable(L);
}

/* Gives `level` the watchdog's whole time limit again. */
static inline void guard_restart(struct guard *guard, int level) {
    guard_keep_time(guard);
    RELAXED_STORE(guard->entered[level], RELAXED_LOAD(guard->tick));
}

/* Begins a new level, in which `L` runs. */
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

/* Ends the current level. `outer` is the coroutine that runs from now on. */
static ALWAYS_INLINE void guard_leave(struct guard *guard, lua_State *outer) {
    int level = guard_depth(guard);
    RELAXED_STORE(guard->active, outer);
    RELAXED_STORE(guard->depth, level - 1);
    if (level == 1) RELAXED_STORE(guard_of_thread, guard->outer);
    atomic_signal_fence(memory_order_seq_cst);
    if (UNLIKELY(RELAXED_LOAD(guard->attention))) guard_leave_slowly(guard, level);
}

/* ---- The watchdog ---- */

/* The watchdog is a thread that advances a guard's tick, and pokes the runtime's thread while a script is
 * overdue. In a build without threads the guard advances its own tick, and the watchdog only holds the
 * limit. */

struct watchdog {
    double limit; /* Seconds, or 0 while there is no watchdog. */
    struct guard *guard;
    struct thread thread;
    struct mutex lock;
    struct condition told_to_end;
    struct fork_watch forks;
    platform_thread watched;
    bool has_thread; /* False in a forked child, until the thread is needed again. */
    bool watching, ending;
    bool was_blocked; /* The watched thread had pokes blocked before watchdog_watch. */
    bool poked;       /* The watched thread has been poked since watchdog_watch. */
};

/* Starts a watchdog with a limit in seconds. Returns false if its thread could not be started. */
bool watchdog_start(struct watchdog *watchdog, struct guard *guard, double limit);
void watchdog_stop(struct watchdog *watchdog);

/* Makes the calling thread the one that the watchdog pokes. A runtime may change threads between calls, so
 * each call that runs scripts must do this. Call watchdog_unwatch afterwards only if this returned true. */
bool watchdog_watch(struct watchdog *watchdog);
void watchdog_unwatch(struct watchdog *watchdog);

#endif
