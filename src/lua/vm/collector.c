/* Lua starts a cycle when memory has doubled, and then hurries through it within a frame or two. Here a cycle
 * starts earlier, and is paid off between frames in step with what they allocate. Meanwhile Lua's own pacing
 * is given credit, a few frames' worth at a time, so it takes over by itself if the idle time stops coming.
 */
#include "lua/vm/collector.h"

#include <math.h>

/* In multiples of the live bytes. */
static const double START_AT = 1.7, FINISH_WITHIN = 0.5, GIVE_UP_AFTER = 0.75;
/* Below this much garbage a cycle is not worth starting. */
static const double LEAST_GARBAGE = 128 << 10;
static const double FIRST_COST = 1e-9, FRAMES_OF_CREDIT = 3;

enum { STEP_SIZE_BITS = 9 }; /* a sixteenth of Lua's default, so that a step overshoots little */

static double bytes_in_use(lua_State *L) {
    return 1024.0 * lua_gc(L, LUA_GCCOUNT) + lua_gc(L, LUA_GCCOUNTB);
}

/* The finalizer of an object that nothing refers to. It leaves a new one, which is young, so it sees every
 * cycle in either mode. Should Lua lack the memory for that, the count stops, and soon all is left to Lua. */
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

/* What was made during a cycle is not taken for live, or a slow cycle would make the next one slower. */
static void end_cycle(struct collector *collector, double bytes) {
    struct collector_cycle *cycle = &collector->cycle;
    collector->live = fmax(bytes - fmax(cycle->made_in_sweep, cycle->made / 2), bytes / 4);
    *cycle = (struct collector_cycle){0};
}

static bool has_finished_a_cycle(const struct collector *collector) {
    return collector->cycles_seen != *collector->cycles;
}

/* Reaching the end without a count is only the tail of the cycle before, which frees nothing. */
static bool step_to_end(const struct collector *collector, lua_State *L) {
    return vm_step_collector(L) && has_finished_a_cycle(collector);
}

static void pay_off(struct collector *collector, lua_State *L, double seconds, double made) {
    struct collector_cycle *cycle = &collector->cycle;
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
    trace_span(collector->trace, CORORT_SPAN_COLLECT, "collect",
               (struct trace_mark){start, collector->trace->accounted});
    cycle->sweeping |= bytes_in_use(L) < before - made / 2;
    if (!has_finished_a_cycle(collector)) return;
    double spent = cycle->spent;
    end_cycle(collector, bytes_in_use(L));
    collector->cost = spent / collector->live;
}

/* Lua takes whole kilobytes. Rounding up would let the credit pile up, and Lua never take over. */
static void give_credit(struct collector *collector, lua_State *L, double bytes) {
    collector->credit_due += bytes;
    int kilobytes = (int)fmin(collector->credit_due / 1024, 1e9);
    collector->credit_due -= 1024.0 * kilobytes;
    if (kilobytes) vm_add_collector_debt(L, -kilobytes);
}

static void keep_pace(struct collector *collector, lua_State *L, double seconds, double bytes) {
    struct collector_cycle *cycle = &collector->cycle;
    if (has_finished_a_cycle(collector)) { /* Lua has, by itself */
        end_cycle(collector, bytes);
        collector->leaves_it_to_lua = false;
        return;
    }
    double made = bytes - collector->last_bytes, live = collector->live;
    if (made <= 0 || collector->leaves_it_to_lua) return;
    if (!cycle->begun && bytes < START_AT * live + LEAST_GARBAGE) {
        give_credit(collector, L, made); /* or in a small heap Lua would start first */
        return;
    }
    if (cycle->begun) cycle->made += made;
    if (cycle->sweeping) cycle->made_in_sweep += made;
    cycle->begun = true;
    double room = GIVE_UP_AFTER * live + LEAST_GARBAGE - cycle->made;
    collector->leaves_it_to_lua = room <= 0;
    if (room <= 0) return;
    cycle->owed += made * collector->cost / FINISH_WITHIN;
    /* The cost is only an estimate, and a cycle that is late gets all the time that there is. */
    if (cycle->made > FINISH_WITHIN * live + LEAST_GARBAGE / 2) cycle->owed = seconds;
    bool pays = cycle->owed > 0;
    if (pays) pay_off(collector, L, fmin(seconds, cycle->owed), made);
    /* A step wipes out the credit that there was. */
    if (cycle->begun) give_credit(collector, L, fmin(room, pays ? FRAMES_OF_CREDIT * made : made));
}

void collector_use_idle_time(struct collector *collector, lua_State *L, double seconds) {
    seconds = fmin(seconds, collector->budget);
    if (seconds <= 0 || collector->allocations == collector->heap->allocations) return;
    if (lua_gc(L, LUA_GCISRUNNING) == 1) keep_pace(collector, L, seconds, bytes_in_use(L));
    collector->cycles_seen = *collector->cycles;
    collector->last_bytes = bytes_in_use(L);
    collector->allocations = collector->heap->allocations;
}
