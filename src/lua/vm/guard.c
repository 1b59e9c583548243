#include "lua/vm/guard.h"
#include "base/platform.h"
#include "lua/vm/hooks.h"
#include "work/system.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum {
    POLL_INSTRUCTIONS = HAS_THREADS ? 10000 : 1000,
    CLOSING_INSTRUCTIONS = 200000, /* The allowance of a tripped level's __close calls: a few milliseconds. */
    MOST_RESTARTS = 8,
    START_QUOTA = 2000,
    MOST_CALLS_IN_A_ROW = 100,
};

THREAD_LOCAL _Atomic(struct guard *) guard_of_thread;

static const char REGISTRY_KEY = 0;

/* ---- Finding the guard ---- */

void guard_push(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, registry_key(&REGISTRY_KEY, 1));
}

void guard_register(lua_State *L) {
    lua_rawsetp(L, LUA_REGISTRYINDEX, registry_key(&REGISTRY_KEY, 1));
}

struct guard *guard_find(lua_State *L) {
    guard_push(L);
    struct guard *guard = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return guard;
}

static void *find_guard_of_thread(void) {
    return (void *)&guard_of_thread;
}

static void on_poke(void *local) {
    struct guard *guard = RELAXED_LOAD(*(_Atomic(struct guard *) *)local);
    if (!guard || !guard_depth(guard)) return;
    RELAXED_STORE(guard->attention, 1);
    guard_alert(RELAXED_LOAD(guard->active));
}

bool guard_enable_pokes(void) {
    static const struct poke_handler handler = {find_guard_of_thread, on_poke};
    return platform_enable_pokes(&handler);
}

/* ---- Stopping a level ---- */

static bool is_overdue(struct guard *guard, int level, unsigned ticks) {
    return guard->timed && RELAXED_LOAD(guard->tick) - RELAXED_LOAD(guard->entered[level]) > ticks;
}

void guard_read_clock(struct guard *guard) {
    RELAXED_STORE(guard->tick, (unsigned)(system_now() / guard->tick_length));
    if (guard_depth(guard) && is_overdue(guard, 1, GUARD_TICKS)) RELAXED_STORE(guard->attention, 1);
}

bool guard_must_stop(struct guard *guard) {
    int level = guard_depth(guard);
    if (level == 0) return false;
    guard_keep_time(guard);
    if (guard->tripped == level || level <= RELAXED_LOAD(guard->unwind)) return true;
    if (guard->deadline && system_now() > guard->deadline) return true;
    return guard->stop ? atomic_load(guard->stop) : is_overdue(guard, level, GUARD_TICKS);
}

static bool has_depth(lua_State *L, int depth) {
    lua_Debug frame;
    return lua_getstack(L, depth - 1, &frame);
}

/* Returns the number of calls on the stack of L. It searches by halving, because lua_getstack is linear. */
static int depth_of(lua_State *L) {
    int depth = 0, step = 1;
    while (has_depth(L, step)) step *= 2;
    for (; step; step /= 2)
        if (has_depth(L, depth + step)) depth += step;
    return depth;
}

static bool is_closing(const struct guard *guard, lua_State *L) {
    return L == guard->closing.thread && has_depth(L, guard->closing.depth);
}

/* A tripped level runs no instruction of its own, so any function that it calls is a __close. The yielder is
 * cleared because a __close must not wait. */
static void note_close_call(struct guard *guard, lua_State *L) {
    if (is_closing(guard, L)) return;
    guard->closing.thread = L;
    guard->closing.depth = depth_of(L);
    guard->yielder = NULL;
}

static void trip(struct guard *guard, lua_State *L) {
    vm_where(L, 0, guard->where);
    guard->tripped = guard_depth(guard);
    guard->closing.instructions_left = CLOSING_INSTRUCTIONS;
}

void guard_push_reason(const struct guard *guard, lua_State *L, bool interrupted) {
    if (interrupted || guard->stop)
        lua_pushfstring(L, "%s%s", guard->where, guard->stop ? "the job was killed" : "interrupted");
    else
        lua_pushfstring(L, "%sstopped by the watchdog after running for %f s without waiting", guard->where,
                        (lua_Number)guard->limit);
}

static void trip_and_alert(struct guard *guard, lua_State *L) {
    if (!guard_is_tripped(guard)) trip(guard, L);
    guard->closing.thread = NULL;
    RELAXED_STORE(guard->attention, 1);
    guard_alert(L);
}

static _Noreturn void raise_past_handlers(struct guard *guard, lua_State *L) {
    /* Without the private fields, only the memory error gets past the handler of an xpcall. */
    if (!thread_prepare_to_unwind(L)) vm_raise_memory(L);
    guard_push_reason(guard, L, RELAXED_LOAD(guard->unwind) || guard->deadline);
    vm_raise_top(L);
}

void guard_stop(struct guard *guard, lua_State *L) {
    trip_and_alert(guard, L);
    raise_past_handlers(guard, L);
}

/* ---- Runaways ---- */

static void restart_all(struct guard *guard, int innermost) {
    for (int level = 1; level <= innermost; level++) guard_restart(guard, level);
}

void guard_restart_all(struct guard *guard) {
    restart_all(guard, guard_depth(guard));
}

static bool is_runaway(struct guard *guard) {
    if (guard->runaway.level || guard->runaway.trips > MOST_RESTARTS + 1) return true;
    return guard->runaway.recursed && (guard->runaway.trips || is_overdue(guard, 1, GUARD_TICKS));
}

/* Gives the levels deeper than `level` a new quota of starts. The quota is smaller for a deep level, because
 * scripts that are not part of the runaway are seldom deep. */
static void set_start_quota(struct guard *guard, int level) {
    guard->runaway.level = level;
    guard->runaway.starts_left = START_QUOTA / (1 + level * level);
    restart_all(guard, level);
}

NOINLINE void guard_stop_if_exhausted(struct guard *guard, lua_State *L) {
    int level = guard_depth(guard);
    if (level && RELAXED_LOAD(guard->unwind)) guard_stop(guard, L);
    if (!level || !is_runaway(guard)) return;
    if (!guard->runaway.level) set_start_quota(guard, level);
    if (level <= guard->runaway.level) return;
    if (!guard->runaway.starts_left) guard_stop(guard, L);
    guard->runaway.starts_left--;
}

void guard_note_recursion(struct guard *guard) {
    if (!guard->timed || !guard_depth(guard)) return;
    guard->runaway.recursed = true;
    RELAXED_STORE(guard->attention, 1); /* This makes guard_leave clear the flag at the outermost level. */
}

/* ---- The hook ---- */

static void hook(lua_State *L, lua_Debug *event);

/* Sets the hook that L has while the guard has nothing to decide. `own` is the script's hook. Both `own` and
 * `guard` may be NULL. With a watchdog, the script's hook is called through the guard's, so that time spent
 * in a debugger does not count. */
static void set_idle_hook(const struct guard *guard, lua_State *L, const struct script_hook *own) {
    int mask = own ? own->mask : 0, count = own ? own->count : 0;
    const struct script_hook *shared = guard && guard->shared_hook.call ? &guard->shared_hook : NULL;
    if (shared) mask |= shared->mask;
    if (shared && shared->mask & LUA_MASKCOUNT) count = shared->count;
    int traced = guard ? guard->traced : 0;
    mask |= traced;
    if (traced & LUA_MASKCOUNT) count = 1;
    if (guard && (guard->polls || guard->deadline))
        lua_sethook(L, hook, mask | LUA_MASKCOUNT, mask & LUA_MASKCOUNT ? count : POLL_INSTRUCTIONS);
    else
        lua_sethook(L,
                    shared || traced || (own && guard && guard->timed) ? hook
                    : own                                              ? own->call
                                                                       : NULL,
                    mask, count);
}

/* Passes an event on to the script's own hook, if that hook asked for it. */
static void call_script_hook(struct guard *guard, lua_State *L, lua_Debug *event,
                             const struct script_hook *own) {
    int bit = event->event == LUA_HOOKTAILCALL ? LUA_MASKCALL : 1 << event->event;
    if (!(own->mask & bit) || (bit == LUA_MASKCOUNT && lua_gethookcount(L) != own->count)) return;
    guard_keep_time(guard);
    unsigned tick = RELAXED_LOAD(guard->tick);
    own->call(L, event);
    guard_keep_time(guard);
    /* A hook that takes this long is a debugger that has paused, so the levels get their time again. */
    if (RELAXED_LOAD(guard->tick) - tick > 1) guard_restart_all(guard);
    /* A count that runs out inside the script's hook is lost, and in a tight loop it may do so every time. */
    if (guard->polls && bit != LUA_MASKCOUNT && lua_gethook(L) == hook &&
        (guard_must_stop(guard) || (guard->slice && slice_is_over(guard->slice))))
        guard_alert(L);
}

/* Handles a call event, and returns whether to stop the level now. Calls must be counted because a loop in C
 * that calls only C functions runs no instruction. */
static bool must_stop_at_call(struct guard *guard, lua_State *L) {
    if (guard_is_tripped(guard)) {
        note_close_call(guard, L);
        return false;
    }
    return ++guard->calls > MOST_CALLS_IN_A_ROW && guard_must_stop(guard);
}

/* Returns whether L must yield because the job's slice is over. If L cannot yield now, the hook is set to see
 * returns too, for look_again_after_c. */
static bool end_slice_if_over(struct guard *guard, lua_State *L) {
    if (HAS_THREADS || !guard->slice || !guard_depth(guard) || !slice_is_over(guard->slice)) return false;
    guard->slice->cut = guard_can_cut(guard, L);
    if (guard->slice->cut) return true;
    if (slice_overstays(guard->slice)) atomic_store(guard->stop, 1);
    lua_sethook(L, hook, lua_gethookmask(L) | LUA_MASKRET, lua_gethookcount(L));
    return false;
}

/* Makes the hook run just after a C function returns. In a loop of long C calls such as table.sort, a slice
 * can end only at the few instructions between the calls. */
static void look_again_after_c(lua_State *L, lua_Debug *event) {
    lua_getinfo(L, "f", event);
    if (lua_iscfunction(L, -1)) guard_alert(L);
    lua_pop(L, 1);
}

/* When the shared hook is removed, each coroutine finds out at its next event. A coroutine that is counting
 * finds out at its next count, and may have been alerted meanwhile. */
static bool is_left_from_shared_hook(const struct guard *guard, lua_State *L, const struct script_hook *own) {
    int mask = lua_gethookmask(L);
    return !guard->shared_hook.call && !(mask & LUA_MASKCOUNT) && mask != (own ? own->mask : 0) &&
           !RELAXED_LOAD(guard->attention);
}

static void hook(lua_State *L, lua_Debug *event) {
    struct guard *guard = guard_find(L);
    const struct script_hook *own = !guard || guard->knows_hooks ? hooks_find(L) : NULL;
    if (!guard) {
        set_idle_hook(NULL, L, own);
        return;
    }
    if (guard->on_alert) guard->on_alert(guard);
    if (guard->traced) guard->tracer(guard, L, event);
    bool tripped = guard_is_tripped(guard);
    if (guard->shared_hook.call && !tripped && guard_depth(guard)) {
        call_script_hook(guard, L, event, &guard->shared_hook);
        if (lua_gethook(L) != hook) return;
        own = hooks_find(L);
    }
    if (own && !tripped) {
        call_script_hook(guard, L, event, own);
        if (lua_gethook(L) != hook) return;
        own = hooks_find(L); /* The script's hook may have changed itself. */
    }
    bool is_call = event->event == LUA_HOOKCALL || event->event == LUA_HOOKTAILCALL;
    if (is_call && must_stop_at_call(guard, L)) guard_stop(guard, L);
    if (!HAS_THREADS && event->event == LUA_HOOKRET && guard->slice && guard->slice->patience)
        look_again_after_c(L, event);
    if (event->event != LUA_HOOKCOUNT) {
        if (is_left_from_shared_hook(guard, L, own)) set_idle_hook(guard, L, own);
        return;
    }
    guard->calls = 0;
    if (tripped && guard->closing.instructions_left && is_closing(guard, L)) {
        guard->closing.instructions_left--;
        return;
    }
    if (!guard_must_stop(guard)) {
        if (guard->traced & LUA_MASKCOUNT && lua_gethookmask(L) & LUA_MASKRET && lua_gethookcount(L) == 1)
            return;
        set_idle_hook(guard, L, own);
        if (end_slice_if_over(guard, L)) {
            lua_yield(L, 0);
            return;
        }
        /* A request may have arrived after the first check, and set_idle_hook would have removed its hook. */
        if (!guard_must_stop(guard)) return;
    }
    trip_and_alert(guard, L);
    if (L != guard->yielder || !lua_isyieldable(L)) raise_past_handlers(guard, L);
    lua_yield(L, 0);
}

NOINLINE void guard_alert(lua_State *L) {
    lua_sethook(L, hook, lua_gethookmask(L) | LUA_MASKCOUNT | LUA_MASKCALL, 1);
}

void guard_adopt(struct guard *guard, lua_State *L) {
    if (guard->polls && lua_gethook(L) != hook) set_idle_hook(guard, L, NULL);
    if (UNLIKELY(guard->traced)) guard_trace(guard, L);
}

void guard_push_script_hook(lua_State *L, lua_State *thread) {
    hooks_push(L, thread, hook);
}

void guard_use_noted_hook(struct guard *guard, lua_State *thread, const struct script_hook *own) {
    guard->knows_hooks |= own != NULL;
    set_idle_hook(guard, thread, own);
    if (RELAXED_LOAD(guard->attention) && thread == RELAXED_LOAD(guard->active)) guard_alert(thread);
}

void guard_set_script_hook(struct guard *guard, lua_State *L, lua_State *thread) {
    const struct script_hook *own = lua_touserdata(L, -1);
    hooks_note(L, thread);
    guard_use_noted_hook(guard, thread, own);
}

void guard_share_hook(struct guard *guard, lua_State *thread) {
    const struct script_hook *shared = &guard->shared_hook;
    lua_Hook present = lua_gethook(thread);
    if (present == hook && (lua_gethookmask(thread) & shared->mask) == shared->mask &&
        (!(shared->mask & LUA_MASKCOUNT) || lua_gethookcount(thread) == shared->count))
        return;
    if (lua_checkstack(thread, 3)) guard_use_noted_hook(guard, thread, present ? hooks_find(thread) : NULL);
}

void guard_trace(struct guard *guard, lua_State *thread) {
    if (!lua_checkstack(thread, 3)) return;
    lua_Hook present = lua_gethook(thread);
    const struct script_hook *own = present ? hooks_find(thread) : NULL;
    if (!present || present == hook || (own && own->call == present))
        guard_use_noted_hook(guard, thread, own);
}

bool guard_has_hook_of(lua_State *thread) {
    return lua_gethook(thread) == hook;
}

int guard_close_thread(lua_State *thread, lua_State *from) {
    thread_prepare_to_close(thread, from);
    return vm_close_thread(thread, from);
}

/* ---- Leaving levels ---- */

void guard_unwind(struct guard *guard) {
    if (!guard_depth(guard)) return;
    RELAXED_STORE(guard->unwind, guard_depth(guard));
    RELAXED_STORE(guard->attention, 1);
    guard_alert(RELAXED_LOAD(guard->active));
}

/* Gives the levels outside `culprit` their time again, since they only waited for it. A level that keeps
 * starting culprits is at fault itself, so after MOST_RESTARTS it is made overdue. */
static void restart_outer_levels(struct guard *guard, int culprit) {
    int starter = culprit - 1;
    guard->runaway.trips += guard->runaway.trips < INT_MAX;
    restart_all(guard, starter);
    if (guard->restarts[starter] < MOST_RESTARTS)
        guard->restarts[starter]++;
    else
        RELAXED_STORE(guard->entered[starter], RELAXED_LOAD(guard->tick) - GUARD_TICKS - 1);
}

NOINLINE void guard_leave_slowly(struct guard *guard, int level) {
    if (RELAXED_LOAD(guard->unwind) >= level) RELAXED_STORE(guard->unwind, level - 1);
    guard->restarts[level] = 0;
    if (level <= guard->runaway.level) set_start_quota(guard, level - 1);
    if (guard->tripped == level) {
        guard->tripped = 0;
        restart_outer_levels(guard, level);
    }
    if (level > 1) {
        guard_alert(RELAXED_LOAD(guard->active));
        return;
    }
    memset(&guard->runaway, 0, sizeof guard->runaway);
    RELAXED_STORE(guard->attention, 0);
}

/* ---- The watchdog ---- */

static unsigned ticks_overdue(struct guard *guard, int level) {
    unsigned ticks = RELAXED_LOAD(guard->tick) - RELAXED_LOAD(guard->entered[level]);
    return level && ticks > GUARD_TICKS ? ticks - GUARD_TICKS : 0;
}

/* Pokes are sent 1, 2, 4, 8... ticks after the limit. A poke ends a poll() or a sleep with EINTR, and the
 * growing gaps let C code that restarts such a call finish it. */
static bool is_poke_due(unsigned overdue) {
    return overdue && !(overdue & (overdue - 1));
}

static void watchdog_tick(struct watchdog *watchdog) {
    struct guard *guard = watchdog->guard;
    RELAXED_STORE(guard->tick, RELAXED_LOAD(guard->tick) + 1);
    int depth = guard_depth(guard);
    if (!watchdog->watching || !depth || !ticks_overdue(guard, 1)) return;
    RELAXED_STORE(guard->attention, 1);
    if (guard->polls) return;
    if (!is_poke_due(ticks_overdue(guard, 1)) && !is_poke_due(ticks_overdue(guard, depth))) return;
    watchdog->poked = true;
    platform_poke(watchdog->watched);
}

static void keep_watch(void *argument) {
    struct watchdog *watchdog = argument;
    uint64_t period = watchdog->guard->tick_length;
    mutex_lock(&watchdog->lock);
    while (!watchdog->ending)
        if (!condition_wait_for(&watchdog->told_to_end, &watchdog->lock, period)) watchdog_tick(watchdog);
    mutex_unlock(&watchdog->lock);
}

static bool start_thread(struct watchdog *watchdog) {
    if (!condition_open(&watchdog->told_to_end)) return false;
    watchdog->has_thread = thread_start(&watchdog->thread, 0, keep_watch, watchdog);
    if (!watchdog->has_thread) condition_close(&watchdog->told_to_end);
    return watchdog->has_thread;
}

static void watchdog_before_fork(struct fork_watch *forks) {
    mutex_lock(&CONTAINER_OF(forks, struct watchdog, forks)->lock);
}

static void watchdog_after_fork(struct fork_watch *forks, bool in_child) {
    struct watchdog *watchdog = CONTAINER_OF(forks, struct watchdog, forks);
    if (in_child) watchdog->has_thread = false;
    mutex_after_fork(&watchdog->lock, in_child);
}

bool watchdog_start(struct watchdog *watchdog, struct guard *guard, double limit) {
    *watchdog = (struct watchdog){.guard = guard,
                                  .limit = limit,
                                  .forks = {.before = watchdog_before_fork, .after = watchdog_after_fork}};
    guard->timed = true;
    guard->tick_length = (uint64_t)(fmin(fmax(limit / GUARD_TICKS, 1e-4), 1e6) * 1e9);
    if (!HAS_THREADS) return true;
    if (mutex_open(&watchdog->lock)) {
        if (start_thread(watchdog)) {
            process_watch_forks(&watchdog->forks);
            return true;
        }
        mutex_close(&watchdog->lock);
    }
    watchdog->limit = 0;
    return false;
}

void watchdog_stop(struct watchdog *watchdog) {
    if (!HAS_THREADS || watchdog->limit == 0) return;
    process_unwatch_forks(&watchdog->forks);
    if (watchdog->has_thread) {
        mutex_lock(&watchdog->lock);
        watchdog->ending = true;
        condition_signal(&watchdog->told_to_end);
        mutex_unlock(&watchdog->lock);
        thread_join(&watchdog->thread);
        condition_close(&watchdog->told_to_end);
    }
    mutex_close(&watchdog->lock);
    watchdog->limit = 0;
}

bool watchdog_watch(struct watchdog *watchdog) {
    if (!HAS_THREADS || watchdog->limit == 0 || watchdog->watching) return false;
    if (!watchdog->has_thread) start_thread(watchdog);
    watchdog->was_blocked = !watchdog->guard->polls && platform_unblock_pokes();
    mutex_lock(&watchdog->lock);
    watchdog->watched = platform_this_thread();
    watchdog->watching = true;
    watchdog->poked = false;
    mutex_unlock(&watchdog->lock);
    return true;
}

void watchdog_unwatch(struct watchdog *watchdog) {
    mutex_lock(&watchdog->lock);
    watchdog->watching = false;
    mutex_unlock(&watchdog->lock);
    if (watchdog->was_blocked || watchdog->poked) platform_restore_pokes(watchdog->was_blocked);
}
