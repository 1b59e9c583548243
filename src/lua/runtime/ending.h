/* How objects end. An object first stops being active, by returning, failing or being doomed. It is then
 * settled, exactly once:
 *
 *     forget its wait -> run its cleanups -> wake its waiters -> call its watchers -> free it, if possible
 *
 * A kill dooms a whole subtree before it runs any script, and then settles the nodes, owned things first.
 * Cleanups and watchers may do anything, including kill. Such kills nest to a fixed depth, and deeper ones
 * are postponed.
 *
 * A function here raises only if its comment says so. Each needs a few free slots on L's stack. */
#ifndef CORORT_LUA_RUNTIME_ENDING_H
#define CORORT_LUA_RUNTIME_ENDING_H

#include "lua/runtime/runtime.h"
#include "lua/vm/pack.h"

/* ---- Ending an object ---- */

/* Pops the packed results of an active object, and marks it done. The caller must then call object_settle. */
void object_set_results(struct corort *rt, lua_State *L, struct object *object, enum pack pack);

/* Settles an object that has ended. The object may be freed by the time this returns. */
void object_settle(struct corort *rt, lua_State *L, struct object *object);

/* Pops a failure, ends the object with it, and kills all that the object owns. If the object has already
 * ended, this only reports the failure. */
void object_fail(struct corort *rt, lua_State *L, struct object *object);

/* Kills the object and all that it owns. The root, a group or a service survives, and only loses what it
 * owns. */
void object_kill(struct corort *rt, lua_State *L, struct object *object);

/* Kills all that `owner` owns, but not `owner` itself. */
void object_kill_owned(struct corort *rt, lua_State *L, struct object *owner);

/* Settles a list of doomed nodes, which is the second half of a kill. If cleanups are nested too deep, the
 * nodes are settled later. */
void settle_doomed(struct corort *rt, lua_State *L, struct list *doomed);

/* ---- Watchers ----
 *
 * A watcher is a callback of on_end or rt.finally. If a watcher fails, the failure is reported and the other
 * watchers still run. */

/* Adds the function at `index` to the list of watchers on top. The watched handle or promise must be at index
 * 1. The function will run on behalf of the current runtime_owner. May raise. */
void add_watcher(struct corort *rt, lua_State *L, int index);

/* Pops a list of watchers, and calls each with the outcome of the handle or promise below the list. */
void call_watchers(struct corort *rt, lua_State *L);

/* Calls the watchers of the promise on top, which has just ended. If cleanups are nested too deep, the calls
 * are postponed. May raise. */
void call_promise_watchers(struct corort *rt, lua_State *L);

/* ---- Nested cleanups ---- */

/* Makes the runtime's state for endings. May raise. */
void endings_open(struct corort *rt, lua_State *L);

/* Returns whether a task that is started now must wait for the next pass. This cuts an endless chain in which
 * each cleanup starts a task that fails at once. Chains of wake-ups have the same limit. */
bool endings_defer_starts(const struct corort *rt);

/* Resets the count of failures that endings_defer_starts uses. */
void endings_end_frame(struct corort *rt);

/* Returns whether cleanups are nested as deep as is allowed. */
bool endings_are_deepest(const struct corort *rt);

/* Returns whether no cleanup is running or postponed. */
bool endings_are_over(const struct corort *rt);

#endif
