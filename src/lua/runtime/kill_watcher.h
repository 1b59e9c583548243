/* A built-in part may ask to hear of two sorts of kill that it cannot see through on_end: one that is about
 * to empty the root or a group, and one of a handle that has failed already. corort.durable does. Its
 * function is KEPT_KILL_WATCHER. None of these raises. */
#ifndef CORORT_LUA_RUNTIME_KILL_WATCHER_H
#define CORORT_LUA_RUNTIME_KILL_WATCHER_H

#include "lua/runtime/runtime.h"

/* For a kill of the root, a group or their contents, and of a durable task while the game quits. Calls
 * `watcher("scope" or "quit", scope, segment or nil)` before anything is doomed. For as long as the kill
 * lasts, KEPT_BEFORE_KILL has what that returned, or false if it failed, unless an outer kill has put
 * something there. If the game is quitting, it stays there until kill_watcher_forget. Give the result to the
 * second. */
bool kill_watcher_begin(struct corort *rt, lua_State *L, struct object *target, enum segment segment);
void kill_watcher_end(struct corort *rt, lua_State *L, bool began);
/* For when a game goes on after it has quit. */
void kill_watcher_forget(struct corort *rt, lua_State *L);

/* Calls `watcher("handle", handle)` if the handle on top has failed. */
void kill_watcher_tell_of_handle(struct corort *rt, lua_State *L);

#endif
