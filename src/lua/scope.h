/* Scopes, groups, services and holds. */
#ifndef CORORT_LUA_SCOPE_H
#define CORORT_LUA_SCOPE_H

#include "lua/runtime.h"

/* Defines the type, and adds `root` to the table on top. */
void scopes_open(lua_State *L, struct corort *rt);

/* The group of that name. Unless `create`, NULL if there is none. May raise. */
struct object *scope_find_group(struct corort *rt, lua_State *L, const char *name, bool create);

/* Kills the work of a segment, or SEGMENT_ANY, under a scope, but not the caller or its owners. */
void scope_kill_work(struct corort *rt, lua_State *L, struct object *scope, enum segment segment);

extern const luaL_Reg SCOPE_FUNCTIONS[];

#endif
