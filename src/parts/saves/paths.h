/* The path to a value, such as one that cannot be saved. It is found only when needed, so writing pays
 * nothing for it. */
#ifndef CORORT_PARTS_SAVES_PATHS_H
#define CORORT_PARTS_SAVES_PATHS_H

#include "lua/vm/errors.h"

/* What was being written, by stack index. */
struct written {
    const char *label;
    int first, count; /* the values */
    int tables;       /* those found so far, in that order */
};

/* Replaces the value on top, which is among the values or in one of the first `holders` tables, with its
 * path. */
const char *push_path_to_value(lua_State *L, const struct written *written, lua_Integer holders);

/* The parts of a path: the name of one of the values, from 1; and a step such as `.door` or `[2]`. */
const char *push_start_of_path(lua_State *L, const struct written *written, int position);
void push_key_step(lua_State *L, int key);

#endif
