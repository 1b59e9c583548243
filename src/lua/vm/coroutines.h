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

#endif
