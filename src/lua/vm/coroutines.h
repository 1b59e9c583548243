/* The coroutine and debug functions that the library replaces. To scripts they are Lua's own, but that the
 * coroutine of a task cannot be resumed or closed. */
#ifndef CORORT_LUA_VM_COROUTINES_H
#define CORORT_LUA_VM_COROUTINES_H

#include "lua/vm/vm.h"

#include <string.h>

/* Replaces the coroutine library's running, resume, wrap and close, and debug's sethook and gethook, with
 * ones that keep the guard informed and leave the coroutines of tasks alone. */
void coroutines_open(lua_State *L, struct vm *vm);
/* Whether this is a coroutine of the library's that a script has been given. */
bool coroutine_is_exposed(const struct vm *vm, lua_State *thread);

void coroutine_inherit_hook(struct vm *vm, lua_State *L, lua_State *thread);

/* Makes a coroutine that is used again what a new one of L's would be: with the host's extra space, and with
 * L's hook and no other. May raise. */
static ALWAYS_INLINE void coroutine_renew(struct vm *vm, lua_State *L, lua_State *thread) {
    memcpy(lua_getextraspace(thread), lua_getextraspace(vm->main), LUA_EXTRASPACE);
    if (UNLIKELY(lua_gethook(L) || lua_gethook(thread))) coroutine_inherit_hook(vm, L, thread);
}

/* A callback has no coroutine of its own, so the one that it runs on is lent the debug hook of the thread
 * that made it. None of this is needed until the guard knows of a hook. */

/* Notes L's hook, or that it has none, for as long as the handle on top lasts. May raise. */
void hook_note_for_handle(struct vm *vm, lua_State *L);

/* Lends L the hook of `lender`, or with NULL the one that was noted for the handle on top. If there is none,
 * L keeps its own. Returns whether to take it back, which is done for the newest loan first. Never raises. */
bool hook_lend(struct vm *vm, lua_State *L, lua_State *lender);
void hook_take_back(struct vm *vm, lua_State *L);

#endif
