/* Lua starts a cycle when memory has doubled, and then hurries through it within a frame or two. Here a cycle
 * starts earlier, and is paid off between frames in step with what they allocate. Meanwhile Lua's own pacing
 * is given credit, a few frames' worth at a time, so it takes over by itself if the idle time stops coming.
 */
#include "lua/collector.h"

#include "lua/turn.h"

#include <math.h>

/* In multiples of the live bytes. */
static const double START_AT = 1.4, FINISH_WITHIN = 0.5, GIVE_UP_AT = 2.5;
/* Below this much garbage a cycle is not worth starting. */
static const double LEAST_GARBAGE = 128 << 10;
static const double FIRST_COST = 1e-9, FRAMES_OF_CREDIT = 3;

enum { STEP_SIZE_BITS = 9 }; /* a sixteenth of Lua's default, so that a step overshoots little */

static double bytes_in_use(lua_State *L) {
    return 1024.0 * lua_gc(L, LUA_GCCOUNT) + lua_gc(L, LUA_GCCOUNTB);
}

void collector_open(struct corort *rt, lua_State *L) {
    lua_gc(L, LUA_GCINC, 0, 0, STEP_SIZE_BITS);
    rt->collector = (struct collector){.live = bytes_in_use(L), .cost = FIRST_COST};
}

static void pay_off(struct corort *rt, lua_State *L, double seconds, double made) {
    struct collector *collector = &rt->collector;
    uint64_t start = uv_hrtime();
    double elapsed = 0, before = bytes_in_use(L);
    while (collector->in_cycle && elapsed < seconds) {
        collector->in_cycle = !lua_gc(L, LUA_GCSTEP, 0);
        elapsed = (double)(uv_hrtime() - start) / 1e9;
    }
    collector->owed -= elapsed;
    collector->spent += elapsed;
    trace_span(rt, CORORT_SPAN_COLLECT, "collect", start);
    collector->sweeping |= bytes_in_use(L) < before - made / 2;
    if (collector->in_cycle) return;
    /* A sweep spares all that was made since it began. */
    collector->live = fmax(bytes_in_use(L) - collector->made_in_sweep, bytes_in_use(L) / 2);
    collector->cost = collector->spent / collector->live;
}

static void give_credit(lua_State *L, double bytes) {
    lua_gc(L, LUA_GCSTEP, -(int)fmin(bytes / 1024 + 1, 1e9));
}

static void keep_pace(struct corort *rt, lua_State *L, double seconds, double bytes) {
    struct collector *collector = &rt->collector;
    double made = bytes - collector->last_bytes;
    if (made <= 0 || bytes > GIVE_UP_AT * collector->live + 2 * LEAST_GARBAGE) {
        /* Lua is collecting by itself, or has to. */
        if (made != 0) *collector = (struct collector){.live = bytes, .cost = collector->cost};
        return;
    }
    if (!collector->in_cycle) {
        if (bytes < START_AT * collector->live + LEAST_GARBAGE) {
            give_credit(L, made);
            return;
        }
        *collector = (struct collector){.live = collector->live, .cost = collector->cost, .in_cycle = true};
    }
    if (collector->sweeping) collector->made_in_sweep += made;
    collector->owed += made * collector->cost / FINISH_WITHIN;
    bool pays = collector->owed > 0;
    if (pays) pay_off(rt, L, fmin(seconds, collector->owed), made);
    /* A step wipes out the credit that there was. */
    if (collector->in_cycle) give_credit(L, pays ? FRAMES_OF_CREDIT * made : made);
}

void collector_use_idle_time(struct corort *rt, lua_State *L, double seconds) {
    struct collector *collector = &rt->collector;
    seconds = fmin(seconds, rt->config.gc_budget);
    if (collector->allocations == rt->vm.heap->allocations || !rt->owns_state || seconds <= 0) return;
    if (lua_gc(L, LUA_GCISRUNNING) == 1) keep_pace(rt, L, seconds, bytes_in_use(L));
    collector->last_bytes = bytes_in_use(L);
    collector->allocations = rt->vm.heap->allocations;
}
