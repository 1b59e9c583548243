/* How the library shares coroutines and their debug hooks with scripts.
 *
 * The library replaces some functions of Lua's coroutine and debug libraries, so that the guard always knows
 * which coroutine is running and can share its one hook with a debugger. To scripts they behave like Lua's
 * own, except that the coroutine of a task cannot be resumed or closed.
 *
 * A coroutine of the library's is exposed once coroutine.running has given it to a script. */
#ifndef CORORT_LUA_VM_COROUTINES_H
#define CORORT_LUA_VM_COROUTINES_H

#include "lua/vm/vm.h"

#include <string.h>

/* ---- Coroutines ---- */

/* Replaces coroutine.running, resume, wrap and close, and debug.sethook and gethook. May raise. */
void coroutines_open(lua_State *L, struct vm *vm);

/* Returns whether `thread` is exposed. It also returns true if it lacks the stack space to find out. */
bool coroutine_is_exposed(const struct vm *vm, lua_State *thread);

/* Marks the coroutine on top as exposed. May raise. */
void coroutine_expose(struct vm *vm, lua_State *L);

/* A wrapper is a function that coroutine.wrap has returned. This upvalue of it is its coroutine. */
enum { WRAPPED_COROUTINE = 2 };

bool coroutine_is_wrapper(lua_CFunction function);

/* Pushes a wrapper, which must be given its coroutine before it is called. May raise. */
void coroutine_push_wrapper(lua_State *L);

/* Gives `thread` the script hook of L, or no script hook if L has none. May raise. */
void coroutine_inherit_hook(struct vm *vm, lua_State *L, lua_State *thread);

/* Makes a reused coroutine like one that L has just created: it gets the host's extra space, and L's hook
 * instead of its own. May raise. */
static ALWAYS_INLINE void coroutine_renew(struct vm *vm, lua_State *L, lua_State *thread) {
    memcpy(lua_getextraspace(thread), lua_getextraspace(vm->main), LUA_EXTRASPACE);
    if (UNLIKELY(lua_gethook(L) || lua_gethook(thread))) coroutine_inherit_hook(vm, L, thread);
}

/* ---- Lending hooks to callbacks ---- */

/* A callback has no coroutine of its own. So the coroutine that runs it borrows the debug hook of the
 * coroutine that made it. None of this is needed until guard.knows_hooks is set. */

/* Notes L's hook, or that it has none, for as long as the handle on top of the stack lives. May raise. */
void hook_note_for_handle(struct vm *vm, lua_State *L);

/* Lends L the hook of `lender`. If `lender` is NULL, lends the hook that was noted for the handle on top. If
 * there is no such hook, L keeps its own. Returns whether hook_take_back must follow. Never raises. */
bool hook_lend(struct vm *vm, lua_State *L, lua_State *lender);

/* Ends the newest loan, and gives L its own hook again. Never raises. */
void hook_take_back(struct vm *vm, lua_State *L);

#endif
