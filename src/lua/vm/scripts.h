/* A checksum of each script as it was loaded, by which a durable save tells whether the game has been
 * patched. KEPT_SCRIPTS has them by the name of a module, or else by a chunk's name, which begins with "@".
 * The vm counts them, and how often one was loaded again with other code. */
#ifndef CORORT_LUA_VM_SCRIPTS_H
#define CORORT_LUA_VM_SCRIPTS_H

#include "lua/vm/vm.h"

/* Pushes the checksum of the Lua function on top, which covers its code but not its names or lines. May
 * raise. */
void script_push_sum(lua_State *L);

/* Notes the value on top, if that is a Lua function. Without a module's name it must be a file's. May raise.
 */
void script_note(struct vm *vm, lua_State *L, const char *module);

/* These stand in for Lua's own `load` or `loadfile`, and `dofile`. */
int script_load(lua_State *L);
int script_dofile(lua_State *L);

#endif
