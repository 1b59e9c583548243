/* Signals, and the connections and listeners that hang on them. A fire wakes those that wait now, in
 * order, and calls the connections that were there when it began. */
#ifndef CORORT_LUA_KINDS_SIGNAL_H
#define CORORT_LUA_KINDS_SIGNAL_H

#include "lua/runtime/runtime.h"

/* A new one. `name` may be NULL. May raise. */
void signal_push(struct corort *rt, lua_State *L, const char *name);

/* Fires the signal at index 1 with all that follows it. May raise. */
void signal_fire(struct corort *rt, lua_State *L);

/* A Lua function that begins an epoch, and returns its number. Each listener notes the epoch in which it
 * came. */
int signal_begin_epoch(lua_State *L);
/* A Lua function of an epoch, a scope or nil, a signal and values. Only those that were listening before the
 * epoch began hear the fire. */
int signal_fire_for_epoch(lua_State *L);

#endif
