/* Copies only what a function needs of its own _ENV. An engine often gives each script a sandbox: a table of
 * its own globals, which inherits the rest. The sandbox also holds things that cannot cross, or that lead to
 * the whole world.
 *
 *     sandbox = { self = <userdata>, SPEED = 3, helper = f }  --__index-->  _G
 *     function() return helper(math.pi) * SPEED end
 *
 *     is copied as   { SPEED = 3, helper = f }  --__index-->  the other thread's _G
 *
 * All functions of one message that share a sandbox share its stand-in, and each adds the fields that it
 * reads. */
#ifndef CORORT_LUA_SHARE_SANDBOX_H
#define CORORT_LUA_SHARE_SANDBOX_H

#include "lua/vm/vm.h"

/* Returns whether the table on top, which is an upvalue of that name, is a function's _ENV. Stripped code has
 * no names, so there a table counts if it has the standard library. */
bool sandbox_is_likely(const struct vm *vm, lua_State *L, const char *upvalue);

/* Returns whether the table on top is one of the stand-ins in the table at the index `stand_ins`. */
bool sandbox_is_stand_in(lua_State *L, int stand_ins);

/* The sandbox is on top, and is the upvalue number `upvalue` of the function at the index `function`. Pushes
 * its stand-in, which is empty, and a table of the fields that the function reads and that no earlier
 * function took. The table at the index `stand_ins` remembers both. Returns false, and pushes nothing, if the
 * function may need all of the sandbox. May raise. */
bool sandbox_push_part(struct vm *vm, lua_State *L, int function, int upvalue, int stand_ins);

#endif
