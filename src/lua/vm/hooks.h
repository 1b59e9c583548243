/* The debug hooks that debuggers and coverage tools set. Lua allows one hook for each coroutine, and the
 * guard needs it too. So each script hook is also noted in a table here. It can then be restored after the
 * guard has replaced it, and passed on to whatever the coroutine starts. */
#ifndef CORORT_LUA_VM_HOOKS_H
#define CORORT_LUA_VM_HOOKS_H

#include "lua/vm/version.h"

/* A script hook is a userdata. Its user value is the function that was given to debug.sethook, if any. */
struct script_hook {
    lua_Hook call;
    int mask, count;
};

/* Makes the table of hooks, unless the state already has it. May raise. */
void hooks_open(lua_State *L);

/* Returns the hook that was noted for L, or NULL. Needs three stack slots. */
const struct script_hook *hooks_find(lua_State *L);

/* Pushes the hook that is set on `thread`, or nil. If that hook is `guards_hook`, pushes the noted hook
 * instead. May raise. */
void hooks_push(lua_State *L, lua_State *thread, lua_Hook guards_hook);

/* Pops a value from hooks_push, and notes it as the hook of `thread`. The caller must then call lua_sethook.
 * May raise. */
void hooks_note(lua_State *L, lua_State *thread);

#endif
