/* Signals, and the connections and listeners that hang on them. */
#ifndef CORORT_LUA_SIGNAL_H
#define CORORT_LUA_SIGNAL_H

#include "lua/runtime.h"

void signals_open(lua_State *L);
void signal_push(struct corort *rt, lua_State *L);

/* Fires the signal at index 1 with all that follows it. May raise. */
void signal_fire(struct corort *rt, lua_State *L);

int scope_connect(lua_State *L);
void connection_close(struct corort *rt, lua_State *L, struct object *connection);

extern const luaL_Reg SIGNAL_FUNCTIONS[];

#endif
