/* The path to a value, such as one that cannot be saved. It is found only when needed, so writing pays
 * nothing for it. */
#ifndef CORORT_PARTS_SAVES_PATH_SEARCH_H
#define CORORT_PARTS_SAVES_PATH_SEARCH_H

#include "lua/share/paths.h"

/* What was being written, by stack index. */
struct written {
    const char *label;
    int first, count; /* the values */
    int tables;       /* those found so far, in that order */
};

/* Replaces the value on top, which is among the values or in one of the first `holders` tables, with its
 * path. */
const char *push_path_to_value(lua_State *L, const struct written *written, lua_Integer holders);

/* Pushes the name of one of the values, which are counted from 1. */
const char *push_start_of_path(lua_State *L, const struct written *written, int position);

#endif
