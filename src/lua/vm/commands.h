/* Replacements for os.execute and io.popen, which neither hide Ctrl-C from the runtime nor keep waiting after
 * it. An interrupt ends the wait for every command that the state had started before the interrupt. */
#ifndef CORORT_LUA_VM_COMMANDS_H
#define CORORT_LUA_VM_COMMANDS_H

#include "lua/vm/vm.h"

/* Replaces the two functions in L. May raise.
 *
 * `interrupts` is the count of interrupts, and must lie in the vm's userdata. It is NULL on a worker.
 *
 * `stock` is a state that has Lua's own functions. A function of L's that differs from them is left alone,
 * since the host may have replaced it on purpose. If `stock` is NULL, L's functions must be Lua's own. */
void commands_open(lua_State *L, lua_State *stock, atomic_uint *interrupts);

#endif
