/* Putting the nodes of a wait back in their places, with the wake-ups that they had been given. */
#ifndef CORORT_PARTS_SAVES_RESTORE_H
#define CORORT_PARTS_SAVES_RESTORE_H

#include "lua/runtime/runtime.h"

/* Tools of tools.d.lua. */
int saves_list_entries(lua_State *L);
int saves_end_entry(lua_State *L);
int saves_keep_result(lua_State *L);
int saves_begin_entries(lua_State *L);
int saves_give(lua_State *L);
int saves_give_outcome(lua_State *L);
int saves_set_place(lua_State *L);
int saves_set_frame(lua_State *L);

/* Moves a waiter to the place on top, unless a patch has made its wait one of another family. Never raises.
 */
void move_to_place(struct corort *rt, lua_State *L, struct object *waiter);

#endif
