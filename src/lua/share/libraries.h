/* A job has no standard library that the game's state lacks. Hosts also take single functions out, such as
 * os.execute, so those that reach outside the state are followed one by one. Both functions may raise. */
#ifndef CORORT_LUA_SHARE_LIBRARIES_H
#define CORORT_LUA_SHARE_LIBRARIES_H

#include "lua/vm/vm.h"
#include "work/edition.h"

/* About how many fields libraries_find_missing reads. */
enum { LIBRARY_FIELDS = 80 };

struct missing_libraries libraries_find_missing(const struct vm *vm, lua_State *L);
/* For a worker's new state. */
void libraries_remove(const struct vm *vm, lua_State *L, struct missing_libraries missing);

#endif
