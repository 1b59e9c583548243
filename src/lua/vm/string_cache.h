/* lua_pushstring keeps a cache by the address of the C string. For a string too long to be interned, a hit
 * saves an allocation, so where the system put the program would decide the addresses of all later objects,
 * and so the order of `pairs`. A run that is recorded or replayed therefore takes each long string out of the
 * cache before the next allocation or instruction. */
#ifndef CORORT_LUA_VM_STRING_CACHE_H
#define CORORT_LUA_VM_STRING_CACHE_H

#include "lua/vm/vm.h"

/* The state's allocator must be its heap's, and its global state known. The first may raise. */
void string_cache_watch(struct vm *vm, lua_State *L);
void string_cache_unwatch(struct vm *vm, lua_State *L);

#endif
