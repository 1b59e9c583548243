/* How objects end: cleanups run once, owned things first, and then waiters and watchers are told.
 * None of these raises, and each needs a few free slots on L's stack. */
#ifndef CORORT_LUA_RUNTIME_ENDING_H
#define CORORT_LUA_RUNTIME_ENDING_H

#include "lua/runtime/runtime.h"
#include "lua/vm/pack.h"

/* The callbacks of on_end and rt.finally, kept in a list with the owner that each runs for. One that fails is
 * reported, and the others still run. */

/* Adds the function at `index`, with the caller as its owner, to the list of watchers on top. May raise. */
void add_watcher(struct corort *rt, lua_State *L, int index);
/* Pops a list of watchers, and calls each with the outcome of the handle or promise under it. */
void call_watchers(struct corort *rt, lua_State *L);

/* This one may raise. */
void endings_open(struct corort *rt, lua_State *L);
/* Whether a task that is started now must wait for the next pass. That cuts a chain of cleanups which each
 * start a task that fails at once, as a chain of wake-ups is cut. */
bool endings_defer_starts(const struct corort *rt);
void endings_end_frame(struct corort *rt);
/* Whether cleanups are nested as deep as they may. */
bool endings_are_deepest(const struct corort *rt);
/* Whether no cleanup is running or postponed. */
bool endings_are_over(const struct corort *rt);

/* Pops the results of an active object, packed, and makes it done; object_settle is to follow. */
void object_set_results(struct corort *rt, lua_State *L, struct object *object, enum pack pack);
/* Cleans up after an object that has ended, wakes its waiters, calls its watchers, and perhaps frees it. */
void object_settle(struct corort *rt, lua_State *L, struct object *object);

/* Pops a failure, and ends the object and all it owns. For one that has ended, only reports it. */
void object_fail(struct corort *rt, lua_State *L, struct object *object);

/* The root, a group or a service only loses what it owns. */
void object_kill(struct corort *rt, lua_State *L, struct object *object);
void object_kill_owned(struct corort *rt, lua_State *L, struct object *owner);
/* The second half of a kill. */
void settle_doomed(struct corort *rt, lua_State *L, struct list *doomed);

/* Calls the watchers of the promise on top, which has just ended. This one may raise. */
void call_promise_watchers(struct corort *rt, lua_State *L);

#endif
