/* The hooks that debuggers and coverage tools set. Lua has room for one hook in a coroutine, so each is also
 * noted here: then it can be passed on to what the coroutine starts, and put back after the guard has been
 * there. */
#ifndef CORORT_LUA_VM_HOOKS_H
#define CORORT_LUA_VM_HOOKS_H

#include "lua/vm/version.h"

/* A userdata, whose user value is the function that was given to debug.sethook, if any. */
struct script_hook {
    lua_Hook call;
    int mask, count;
};

/* May raise. */
void hooks_open(lua_State *L);

/* What was noted for L, or NULL. Needs three stack slots. */
const struct script_hook *hooks_find(lua_State *L);

/* The rest may raise. */

/* Pushes the hook that `thread` has, or nil. If that is `guards_hook`, pushes the one noted instead. */
void hooks_push(lua_State *L, lua_State *thread, lua_Hook guards_hook);
/* Pops such a value, and notes it as the hook of `thread`. The caller is to call lua_sethook. */
void hooks_note(lua_State *L, lua_State *thread);

#endif
