/* A callback has no coroutine of its own, so the one that it runs on is lent the debug hook of the thread
 * that made it. None of this is needed until the guard knows of a hook. */
#ifndef CORORT_LUA_VM_HOOK_LOANS_H
#define CORORT_LUA_VM_HOOK_LOANS_H

#include "lua/vm/vm.h"

/* Notes L's hook, or that it has none, for as long as the handle on top lasts. May raise. */
void hook_note_for_handle(struct vm *vm, lua_State *L);

/* Lends L the hook of `lender`, or with NULL the one that was noted for the handle on top. If there is none,
 * L keeps its own. Returns whether to take it back, which is done for the newest loan first. Never raises. */
bool hook_lend(struct vm *vm, lua_State *L, lua_State *lender);
void hook_take_back(struct vm *vm, lua_State *L);

#endif
