/* Prints the path to a value inside another, such as `argument 2.doors[3].<metatable>`, for an error message.
 * A path is a start and a list of steps. All of these may raise. */
#ifndef CORORT_LUA_SHARE_PATHS_H
#define CORORT_LUA_SHARE_PATHS_H

#include "lua/vm/errors.h"

/* The step from a table to one of its keys. */
#define STEP_TO_KEY ".<key>"

/* Pushes a start: the label, and after it the number unless that is 0. */
const char *path_push_start(lua_State *L, const char *label, int number);
/* Pushes the step from a table to the value under the key at `index`, such as `.door` or `[2]`. */
void path_push_step(lua_State *L, int index);
/* Takes a start and, on top, a table that has steps from `first` to `last`. Replaces both with the path. Of a
 * long path it shows the two ends. */
const char *path_join(lua_State *L, lua_Integer first, lua_Integer last);

#endif
