/* The text of a save as values again. Any bytes give values or an error, in time and memory that are in
 * proportion to their number. Nothing in them is run. */
#ifndef CORORT_PARTS_SAVES_READER_H
#define CORORT_PARTS_SAVES_READER_H

#include "lua/vm/vm.h"

/* The tool `decode` of tools.d.lua. */
int saves_decode(lua_State *L);

#endif
