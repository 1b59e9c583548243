/* Keeping any number of values in one slot, with no allocation for none or one. Either function may raise. */
#ifndef CORORT_LUA_VM_PACK_H
#define CORORT_LUA_VM_PACK_H

#include "lua/vm/shortcuts.h"

/* How several values are kept in one slot, which is never nil. */
enum pack { PACK_NONE, PACK_ONE, PACK_TABLE, PACK_NIL };

enum pack vm_pack_others(lua_State *L, int count);
int vm_unpack_others(lua_State *L, enum pack pack);

/* Replaces `count` values with one. */
static inline enum pack vm_pack(lua_State *L, int count) {
    return count == 1 && !lua_isnil(L, -1) ? PACK_ONE : vm_pack_others(L, count);
}

/* The reverse; returns the count. */
static inline int vm_unpack(lua_State *L, enum pack pack) {
    return pack == PACK_ONE ? 1 : vm_unpack_others(L, pack);
}

/* How many values the PACK_TABLE on top has. Never raises. */
int vm_count_packed(lua_State *L);

#endif
