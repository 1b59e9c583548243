/* Moves the garbage collector's work out of frames and into the time between them. */
#ifndef CORORT_LUA_COLLECTOR_H
#define CORORT_LUA_COLLECTOR_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

struct collector_cycle {
    double owed, spent;   /* seconds */
    double made_in_sweep; /* bytes */
    bool begun, sweeping;
};

struct collector {
    const uint64_t *cycles;            /* how many have finished, whoever did the work */
    uint64_t cycles_seen, allocations; /* those counts after the last call */
    double live, last_bytes;           /* after the last cycle, and after the last call */
    double cost;                       /* seconds that a cycle takes for each live byte */
    double credit_due;                 /* bytes */
    struct collector_cycle cycle;
};

struct corort;

/* For a state that the runtime owns. */
void collector_open(struct corort *rt, lua_State *L);
/* Works for `seconds` at most. */
void collector_use_idle_time(struct corort *rt, lua_State *L, double seconds);

#endif
