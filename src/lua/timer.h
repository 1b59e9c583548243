/* rt.after and rt.every. */
#ifndef CORORT_LUA_TIMER_H
#define CORORT_LUA_TIMER_H

#include "lua/runtime.h"

/* Adds rt.stop to the table on top. */
void timers_open(lua_State *L);

/* For a timer that is due. */
void timer_run(struct corort *rt, lua_State *L, struct object *timer);

extern const luaL_Reg TIMER_FUNCTIONS[], TIMER_SCOPE_METHODS[];

#endif
