/* The table that `require "corort"` returns. */
#ifndef CORORT_LUA_LIBRARY_H
#define CORORT_LUA_LIBRARY_H

#include "lua/runtime.h"

/* Each makes it, and has `require` find it. */
void library_open(lua_State *L, struct corort *rt);
void library_open_for_worker(lua_State *L);

/* Takes it out of a state that lives on. May raise. */
void library_close(lua_State *L, struct corort *rt);

#endif
