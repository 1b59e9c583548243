/* Signals, and the connections and listeners that hang on them. A fire wakes those that wait now, in
 * order, and calls the connections that were there when it began. */
#ifndef CORORT_LUA_KINDS_SIGNAL_H
#define CORORT_LUA_KINDS_SIGNAL_H

#include "lua/runtime/runtime.h"

/* A new one. `name` may be NULL. May raise. */
void signal_push(struct corort *rt, lua_State *L, const char *name);

/* Fires the signal at index 1 with all that follows it. May raise. */
void signal_fire(struct corort *rt, lua_State *L);

/* The tools `begin_input` and `fire_input` of src/builtin/tools.d.lua. */
int signal_begin_input(lua_State *L);
int signal_fire_input(lua_State *L);

#endif
