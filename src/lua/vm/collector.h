/* Moves the garbage collector's work out of frames and into the idle time between them.
 *
 * This module only helps Lua's own collector. Whenever it is not called, Lua collects as usual. It delays
 * Lua's steps only until the heap is a bounded multiple of the live bytes. */
#ifndef CORORT_LUA_VM_COLLECTOR_H
#define CORORT_LUA_VM_COLLECTOR_H

#include "lua/vm/vm.h"

#include <stdbool.h>
#include <stdint.h>

struct collector_cycle {
    double owed, spent;                   /* Seconds of work that are due, and that have been done. */
    double allocated, allocated_in_sweep; /* The heap's growth in bytes, in all and while sweeping. */
    bool begun, sweeping;
};

struct collector {
    const struct heap *heap;
    struct trace *trace;
    double budget;          /* The most seconds for one call. 0 until collector_open. */
    const uint64_t *cycles; /* The number of finished cycles, including those that Lua ran itself. */
    uint64_t cycles_seen, allocations; /* The counts of cycles and of allocations after the last call. */
    double live;                       /* An estimate of the live bytes after the last cycle. */
    double last_bytes;                 /* Bytes in use after the last call. */
    double cost;                       /* Seconds that a cycle takes for each live byte. */
    double credit_due;                 /* Bytes of credit that Lua has not been given yet. */
    struct collector_cycle cycle;
    bool leaves_it_to_lua; /* Lua does all the work until the current cycle has finished. */
};

/* Starts to manage the collector of L, which must be a state that the runtime owns. May raise. */
void collector_open(struct collector *collector, lua_State *L, struct trace *trace, double budget);

/* Does the collector's work for at most `seconds`, and at most the budget. */
void collector_use_idle_time(struct collector *collector, lua_State *L, double seconds);

#endif
