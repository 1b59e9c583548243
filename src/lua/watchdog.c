#include "lua/watchdog.h"

#include <math.h>

static bool is_overdue(struct guard *guard) {
    return guard_depth(guard) && RELAXED_LOAD(guard->tick) - RELAXED_LOAD(guard->entered[1]) > GUARD_TICKS;
}

static void keep_watch(void *argument) {
    struct watchdog *watchdog = argument;
    struct guard *guard = watchdog->guard;
    uint64_t period = (uint64_t)(fmin(fmax(watchdog->limit / GUARD_TICKS, 1e-4), 1e6) * 1e9);
    uv_mutex_lock(&watchdog->lock);
    while (!watchdog->ending) {
        if (uv_cond_timedwait(&watchdog->told_to_end, &watchdog->lock, period) == 0) continue;
        RELAXED_STORE(guard->tick, RELAXED_LOAD(guard->tick) + 1);
        if (!watchdog->watching || !is_overdue(guard)) continue;
        RELAXED_STORE(guard->attention, 1);
        if (!guard->polls) platform_poke(watchdog->watched);
    }
    uv_mutex_unlock(&watchdog->lock);
}

bool watchdog_start(struct watchdog *watchdog, struct guard *guard, double limit) {
    *watchdog = (struct watchdog){.guard = guard, .limit = limit};
    guard->timed = true;
    if (uv_mutex_init(&watchdog->lock) == 0) {
        if (uv_cond_init(&watchdog->told_to_end) == 0) {
            if (uv_thread_create(&watchdog->thread, keep_watch, watchdog) == 0) return true;
            uv_cond_destroy(&watchdog->told_to_end);
        }
        uv_mutex_destroy(&watchdog->lock);
    }
    watchdog->limit = 0;
    return false;
}

void watchdog_stop(struct watchdog *watchdog) {
    if (watchdog->limit == 0) return;
    uv_mutex_lock(&watchdog->lock);
    watchdog->ending = true;
    uv_cond_signal(&watchdog->told_to_end);
    uv_mutex_unlock(&watchdog->lock);
    uv_thread_join(&watchdog->thread);
    uv_cond_destroy(&watchdog->told_to_end);
    uv_mutex_destroy(&watchdog->lock);
    watchdog->limit = 0;
}

bool watchdog_watch(struct watchdog *watchdog) {
    if (watchdog->limit == 0 || watchdog->watching) return false;
    uv_mutex_lock(&watchdog->lock);
    watchdog->watched = platform_this_thread();
    watchdog->watching = true;
    uv_mutex_unlock(&watchdog->lock);
    return true;
}

void watchdog_unwatch(struct watchdog *watchdog) {
    uv_mutex_lock(&watchdog->lock);
    watchdog->watching = false;
    uv_mutex_unlock(&watchdog->lock);
}
