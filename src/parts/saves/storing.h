/* The bytes of a save, and its file. Each is the tool of that name in tools.d.lua. */
#ifndef CORORT_PARTS_SAVES_STORING_H
#define CORORT_PARTS_SAVES_STORING_H

#include "lua/vm/vm.h"

int saves_checksum(lua_State *L);
int saves_replace_file(lua_State *L);
int saves_read_file(lua_State *L);

#endif
