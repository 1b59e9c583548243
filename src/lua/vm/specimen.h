/* A Lua state in which to look at Lua's private records. It lies in zeroed memory of ours, so a pointer can
 * be checked before it is followed, and nothing in it is ever freed. */
#ifndef CORORT_LUA_VM_SPECIMEN_H
#define CORORT_LUA_VM_SPECIMEN_H

#include "base/compiler.h"
#include "lua/vm/version.h"

#include <stddef.h>

enum {
    SPECIMEN_SIZE = 24 << 10,
    SPECIMEN_REACH = 512, /* so many bytes can be read from any address in it */
};

/* Starts out zeroed. */
struct specimen {
    size_t used;
    union max_align memory[SPECIMEN_SIZE / sizeof(union max_align)];
};

/* NULL on failure. */
lua_State *specimen_open(struct specimen *specimen);
struct specimen *specimen_of(lua_State *L);
bool specimen_has(lua_State *L, const void *address);

#endif
