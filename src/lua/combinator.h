/* all, race, any and timeout. A combinator owns one entry for each thing that it waits for. */
#ifndef CORORT_LUA_COMBINATOR_H
#define CORORT_LUA_COMBINATOR_H

#include "lua/runtime.h"

/* For an entry whose turn has come. */
void entry_run(struct corort *rt, lua_State *L, struct object *entry);
/* Kills the handle that it waited for, if that is still running. */
void entry_close(struct corort *rt, lua_State *L, struct object *entry);

extern const luaL_Reg COMBINATOR_FUNCTIONS[];

#endif
