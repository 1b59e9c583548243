/* Changes a whole Lua state at once: closures get new code, waiting calls move into it, and each reference to
 * one object becomes a reference to another. It finds them by walking Lua's own list of objects.
 *
 * A migration first prepares all that needs memory, and changes nothing if that fails. Then it commits, which
 * cannot fail. Between the two no script may run but the planner's functions.
 *
 * A closure is changed in place if the new code has as many upvalues. Otherwise, or if a call that cannot
 * move still needs it, a new closure takes over every reference but that call's.
 *
 * The new code of a closure may use a local that the old code did not. If the call that made the closure is
 * still waiting, and moves, then the closure gets that local from it. Lua does not record which call made a
 * closure, so its *maker* is taken to be a call of the enclosing function that shares an open upvalue with
 * it, or that holds it on the stack.
 *
 * A migration begins with a full collection and keeps the collector stopped. Every object is then white, so
 * no write barrier is needed, and the list has no dead objects. */
#ifndef CORORT_LUA_VM_LIVE_MIGRATION_H
#define CORORT_LUA_VM_LIVE_MIGRATION_H

#include "lua/vm/vm.h"

/* Runs the migration that the table at index 1 describes; see corort.Migration in parts/live/tools.d.lua. May
 * raise, and has then changed nothing. */
void migration_run(struct vm *vm, lua_State *L);

/* Pushes a chunk that returns a new closure with `count` upvalues, whose code begins with `body`. May raise.
 */
void closure_push_factory(lua_State *L, int count, const char *body, const char *source);

/* Pushes a closure of a prototype, with upvalues of its own that hold nil. The collector must be stopped. May
 * raise. */
void migration_push_closure(lua_State *L, const void *code);

/* Pushes the set of the addresses of all objects and upvalues that are newer than the table at `index`, but
 * for those with a finalizer. May raise. */
void objects_push_newer(lua_State *L, int index);

/* Does a full collection. Then pushes a list of the Lua functions that are older than the table at `index`,
 * and a table with one of the newer closures of each prototype, by its address. The collector must be
 * stopped. May raise. */
void closures_push_by_age(lua_State *L, int index);

#endif
