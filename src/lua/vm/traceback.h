/* Tracebacks, of a coroutine that waits and of one that has failed. All of these functions may raise. */
#ifndef CORORT_LUA_VM_TRACEBACK_H
#define CORORT_LUA_VM_TRACEBACK_H

#include "lua/vm/version.h"

/* Pushes on L a traceback of `thread` from `level` outwards, without the library's own Lua code. Unlike Lua's
 * traceback, it does not leave out the middle of a stack of ordinary depth. */
void traceback_push(lua_State *L, lua_State *thread, int level);

/* Pushes a draft of what luaL_traceback would give. Lua searches every loaded module for the name of each
 * function, which is wasted on an error that is caught. A draft only marks those places. It may be cut at a
 * line's end, and joined to other text. */
void traceback_push_draft(lua_State *L, lua_State *thread, int level);

/* Replaces the text on top with one in which all drafts are finished. */
void traceback_finish(lua_State *L);

#endif
