/* Formats the path to a value inside another value, for an error message. A path is a start followed by
 * steps. In `argument 2.items[3].<metatable>`, the start is `argument 2`, and there are three steps.
 *
 * Every function here may raise. */
#ifndef CORORT_LUA_SHARE_PATHS_H
#define CORORT_LUA_SHARE_PATHS_H

#include "lua/vm/errors.h"

/* This step leads from a table to one of its keys, rather than to a value. */
#define STEP_TO_KEY ".<key>"

/* Pushes a start: the label, followed by the number unless the number is 0. */
const char *path_push_start(lua_State *L, const char *label, int number);
/* Pushes the step from a table to the value under the key at `index`, such as `.items` or `[2]`. */
void path_push_step(lua_State *L, int index);
/* Expects a start and, above it, a table with steps at the indexes `first` to `last`. Replaces both with the
 * path, and returns it. The middle of a long path is left out. */
const char *path_join(lua_State *L, lua_Integer first, lua_Integer last);

#endif
