/* What the third argument of rt.portable, or corort_portable, has declared of a type of userdata. A type is
 * known by its metatable. */
#ifndef CORORT_LUA_SHARE_DECLARATIONS_H
#define CORORT_LUA_SHARE_DECLARATIONS_H

#include "lua/vm/vm.h"

#include <corort/corort.h>

struct declaration {
    corort_rewind rewind;
};

/* Reads the table of options at `index`. May raise. */
struct declaration declaration_read(lua_State *L, int index);
/* Declares the type whose metatable is at that index. May raise. */
void declaration_add(struct vm *vm, lua_State *L, int metatable, struct declaration declaration);
/* What was declared for the metatable on top, or NULL. Needs one stack slot, and never raises. */
const struct declaration *declaration_find(const struct vm *vm, lua_State *L);

#endif
