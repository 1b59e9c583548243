/* What the check of the rule needs: whether the game's code has changed since a save, and whether its world
 * has changed during a load. */
#ifndef CORORT_PARTS_SAVES_CHANGES_H
#define CORORT_PARTS_SAVES_CHANGES_H

#include "lua/vm/vm.h"

/* Tools of tools.d.lua. */
int saves_describe_function(lua_State *L);
int saves_sum_of_code(lua_State *L);
int saves_count_reloads(lua_State *L);
int saves_script_files(lua_State *L);
int saves_digest(lua_State *L);
int saves_find_change(lua_State *L);

#endif
