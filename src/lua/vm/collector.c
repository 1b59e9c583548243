/* Lua starts a cycle when memory has doubled, and then hurries through it within a frame or two. Here a cycle
 * starts earlier, and its work is done between frames, in proportion to what the frames allocate.
 *
 * Meanwhile Lua's own pacing is given credit (negative debt), which delays its steps. It gets only a few
 * frames' worth at a time, so it takes over by itself if the idle time stops coming. */
#include "lua/vm/collector.h"

#include <math.h>

/* These are multiples of the live bytes. A cycle starts when the heap reaches START_AT. It should finish
 * before the heap has grown by FINISH_WITHIN more, and is left to Lua once the growth reaches
 * GIVE_UP_AFTER. */
static const double START_AT = 1.7, FINISH_WITHIN = 0.5, GIVE_UP_AFTER = 0.75;
/* Below this much garbage a cycle is not worth starting. */
static const double LEAST_GARBAGE = 128 << 10;

/* FIRST_COST is the guess for collector.cost until a cycle has been timed. */
static const double FIRST_COST = 1e-9, FRAMES_OF_CREDIT = 3;

/* A step is a sixteenth of Lua's default size, so that the last step overruns the idle time only a little. */
enum { STEP_SIZE_BITS = 9 };

static double bytes_in_use(lua_State *L) {
    return 1024.0 * lua_gc(L, LUA_GCCOUNT) + lua_gc(L, LUA_GCCOUNTB);
}

/* Counts cycles, as the finalizer of an object that nothing refers to. It makes a new such object, which is
 * young, so it runs in every cycle in both of the collector's modes. If Lua has no memory for the object, the
 * count stops, and soon all work is left to Lua. */
static int count_cycle(lua_State *L) {
    ++*(uint64_t *)lua_touserdata(L, lua_upvalueindex(1));
    lua_newuserdatauv(L, 0, 0);
    lua_getmetatable(L, 1);
    lua_setmetatable(L, -2);
    return 0;
}

void collector_open(struct collector *collector, lua_State *L, struct trace *trace, double budget) {
    vm_set_collector_step(L, STEP_SIZE_BITS);
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    uint64_t *cycles = lua_newuserdatauv(L, sizeof *cycles, 0);
    *cycles = 0;
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, cycles);
    lua_pushcclosure(L, count_cycle, 1);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    lua_pop(L, 1);
    *collector = (struct collector){.heap = vm_find(L)->heap,
                                    .trace = trace,
                                    .budget = budget,
                                    .cycles = cycles,
                                    .live = bytes_in_use(L),
                                    .cost = FIRST_COST};
}

/* Estimates the live bytes. Memory that was allocated during the cycle is discounted, or else a slow cycle
 * would make the next cycle slower. */
static void end_cycle(struct collector *collector, double bytes) {
    struct collector_cycle *cycle = &collector->cycle;
    collector->live = fmax(bytes - fmax(cycle->allocated_in_sweep, cycle->allocated / 2), bytes / 4);
    *cycle = (struct collector_cycle){0};
}

static bool has_finished_a_cycle(const struct collector *collector) {
    return collector->cycles_seen != *collector->cycles;
}

/* Does one step, and returns whether the cycle is over. If Lua reports an end but the count is unchanged,
 * that was only the tail of the previous cycle, which frees nothing. */
static bool step_to_end(const struct collector *collector, lua_State *L) {
    return vm_step_collector(L) && has_finished_a_cycle(collector);
}

/* Steps the collector for `seconds`, or until the cycle ends. `allocated` is the growth since the last
 * call. */
static void pay_off(struct collector *collector, lua_State *L, double seconds, double allocated) {
    struct collector_cycle *cycle = &collector->cycle;
    struct trace_mark mark = trace_start_runtime(collector->trace, CORORT_SPAN_COLLECT, "collect");
    uint64_t start = system_now();
    double before = bytes_in_use(L);
    bool over = step_to_end(collector, L);
    /* In generational mode a step is a whole minor collection, and Lua starts a major one only when it is
     * left to take a step by itself. */
    collector->leaves_it_to_lua = cycle->spent == 0 && has_finished_a_cycle(collector);
    double elapsed;
    while ((elapsed = (double)(system_now() - start + 1) / 1e9) < seconds && !over &&
           !collector->leaves_it_to_lua)
        over = step_to_end(collector, L);
    cycle->owed -= elapsed;
    cycle->spent += elapsed;
    trace_span(collector->trace, CORORT_SPAN_COLLECT, "collect", mark);
    cycle->sweeping |= bytes_in_use(L) < before - allocated / 2;
    if (!has_finished_a_cycle(collector)) return;
    double spent = cycle->spent;
    end_cycle(collector, bytes_in_use(L));
    collector->cost = spent / collector->live;
}

/* Lua takes whole kilobytes, so the remainder is carried over. Rounding up would let the credit pile up, and
 * Lua would never take over. */
static void give_credit(struct collector *collector, lua_State *L, double bytes) {
    collector->credit_due += bytes;
    int kilobytes = (int)fmin(collector->credit_due / 1024, 1e9);
    collector->credit_due -= 1024.0 * kilobytes;
    if (kilobytes) vm_add_collector_debt(L, -kilobytes);
}

static void keep_pace(struct collector *collector, lua_State *L, double seconds, double bytes) {
    struct collector_cycle *cycle = &collector->cycle;
    if (has_finished_a_cycle(collector)) { /* Lua has finished the cycle by itself. */
        end_cycle(collector, bytes);
        collector->leaves_it_to_lua = false;
        return;
    }
    double allocated = bytes - collector->last_bytes, live = collector->live;
    if (allocated <= 0 || collector->leaves_it_to_lua) return;
    if (!cycle->begun && bytes < START_AT * live + LEAST_GARBAGE) {
        give_credit(collector, L, allocated); /* Otherwise Lua would start first in a small heap. */
        return;
    }
    if (cycle->begun) cycle->allocated += allocated;
    if (cycle->sweeping) cycle->allocated_in_sweep += allocated;
    cycle->begun = true;
    double headroom = GIVE_UP_AFTER * live + LEAST_GARBAGE - cycle->allocated;
    collector->leaves_it_to_lua = headroom <= 0;
    if (headroom <= 0) return;
    cycle->owed += allocated * collector->cost / FINISH_WITHIN;
    /* The cost is only an estimate, so a cycle that is late gets all of the idle time. */
    if (cycle->allocated > FINISH_WITHIN * live + LEAST_GARBAGE / 2) cycle->owed = seconds;
    bool pays = cycle->owed > 0;
    if (pays) pay_off(collector, L, fmin(seconds, cycle->owed), allocated);
    /* A step cancels all earlier credit, so more is given after a step. */
    if (cycle->begun)
        give_credit(collector, L, fmin(headroom, pays ? FRAMES_OF_CREDIT * allocated : allocated));
}

void collector_use_idle_time(struct collector *collector, lua_State *L, double seconds) {
    seconds = fmin(seconds, collector->budget);
    if (seconds <= 0 || collector->allocations == collector->heap->allocations) return;
    if (lua_gc(L, LUA_GCISRUNNING) == 1) keep_pace(collector, L, seconds, bytes_in_use(L));
    collector->cycles_seen = *collector->cycles;
    collector->last_bytes = bytes_in_use(L);
    collector->allocations = collector->heap->allocations;
}
