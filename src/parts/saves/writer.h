/* Plain values as the text of a save; see docs/save-format.md. Equal values give equal text, however their
 * tables were built. It calls no metamethod, and does not recurse with the data. */
#ifndef CORORT_PARTS_SAVES_WRITER_H
#define CORORT_PARTS_SAVES_WRITER_H

#include "lua/vm/vm.h"

enum { LARGEST_SAVE = 1 << 30 };

/* Tools of tools.d.lua. */
int saves_encode(lua_State *L);
int saves_encode_leniently(lua_State *L);

#endif
