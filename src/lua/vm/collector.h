/* Moves the garbage collector's work out of frames and into the time between them. It only
 * helps: whenever it is not called, Lua collects as it always does. It holds Lua back only
 * until the heap is a bounded multiple of the live bytes. */
#ifndef CORORT_LUA_VM_COLLECTOR_H
#define CORORT_LUA_VM_COLLECTOR_H

#include "lua/vm/vm.h"

#include <stdbool.h>
#include <stdint.h>

struct collector_cycle {
    double owed, spent;         /* seconds */
    double made, made_in_sweep; /* bytes */
    bool begun, sweeping;
};

struct collector {
    const struct heap *heap;
    struct trace *trace;
    double budget;                     /* seconds; 0 unless it was opened */
    const uint64_t *cycles;            /* how many have finished, whoever did the work */
    uint64_t cycles_seen, allocations; /* those counts after the last call */
    double live, last_bytes;           /* after the last cycle, and after the last call */
    double cost;                       /* seconds that a cycle takes for each live byte */
    double credit_due;                 /* bytes */
    struct collector_cycle cycle;
    bool leaves_it_to_lua; /* until a cycle has finished */
};

/* For a state that the runtime owns. */
void collector_open(struct collector *collector, lua_State *L, struct trace *trace, double budget);
/* Works for `seconds` at most. */
void collector_use_idle_time(struct collector *collector, lua_State *L, double seconds);

#endif
