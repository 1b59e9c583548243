/* Makes the packed values of a message, after the decoder has read all of it.
 *
 * They cannot be made as they are read. A type's unpack function may cross in the same message, and whatever
 * it uses, such as its class or its sandbox, may then be unfinished. So may the tables in the data. Until the
 * end, a "stand-in" takes each value's place: a table that has the children of `enum packed_child`. */
#ifndef CORORT_LUA_SHARE_UNPACKING_H
#define CORORT_LUA_SHARE_UNPACKING_H

#include "lua/vm/vm.h"

/* All of these may raise. `packed` is the stack index of a slot that starts as nil, and that they keep their
 * list in. */

void unpacking_push_stand_in(lua_State *L);

/* Lists the stand-in on top, which has all its children and stays there. Values are made in this order, so
 * the inner ones come first. */
void unpacking_enlist(lua_State *L, int packed);

/* Makes the values, and puts them in the place of their stand-ins: on the stack above `packed`, and in the
 * tables and functions of the list at the index `objects`, unless that is 0. */
void unpacking_finish(struct vm *vm, lua_State *L, int packed, int objects);

#endif
