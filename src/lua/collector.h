/* Moves the garbage collector's work out of frames and into the time between them. */
#ifndef CORORT_LUA_COLLECTOR_H
#define CORORT_LUA_COLLECTOR_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

struct collector {
    uint64_t allocations;    /* the heap's count after the last call */
    double live, last_bytes; /* after the last cycle, and after the last call */
    double owed, spent;      /* seconds, in this cycle */
    double cost;             /* seconds that a cycle takes for each live byte */
    double made_in_sweep;    /* bytes */
    bool in_cycle, sweeping;
};

struct corort;

/* For a state that the runtime owns. */
void collector_open(struct corort *rt, lua_State *L);
/* Works for `seconds` at most. */
void collector_use_idle_time(struct corort *rt, lua_State *L, double seconds);

#endif
