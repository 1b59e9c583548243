/* Running passes: takes each node that is due from the core, and hands it to its kind. Nothing here raises,
 * and an interrupt ends the pass. */
#ifndef CORORT_LUA_RUNTIME_PASSES_H
#define CORORT_LUA_RUNTIME_PASSES_H

#include "lua/runtime/runtime.h"

/* Runs the upcoming pass. */
void run_pass(struct corort *rt, lua_State *L, struct timeline *timeline);
/* Runs the passes that come before a segment's; with SEGMENT_COUNT, all that are left. */
void run_passes(struct corort *rt, lua_State *L, struct timeline *timeline, enum segment before);
/* Runs one that the core has begun already. `start` is that of its span. */
void run_begun_pass(struct corort *rt, lua_State *L, struct timeline *timeline, struct trace_mark start);

/* For when `collect_due` is set. */
void collect_after_failure(struct corort *rt, lua_State *L);

#endif
