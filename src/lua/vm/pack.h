/* Packs any number of Lua values into one value, so that they fit in one slot. Packing no value or one value
 * allocates nothing. The packed value is never nil, and the caller keeps its `enum pack` beside it. */
#ifndef CORORT_LUA_VM_PACK_H
#define CORORT_LUA_VM_PACK_H

#include "lua/vm/shortcuts.h"

enum pack {
    PACK_NONE,  /* No values. The slot holds false. */
    PACK_ONE,   /* One value that is not nil. The slot holds the value. */
    PACK_TABLE, /* Several values. The slot holds {count, value1, value2, ...}. */
    PACK_NIL    /* One nil. The slot holds false. */
};

enum pack vm_pack_slowly(lua_State *L, int count);
int vm_unpack_slowly(lua_State *L, enum pack pack);

/* Replaces the top `count` values with one packed value. May raise. */
static inline enum pack vm_pack(lua_State *L, int count) {
    return count == 1 && !lua_isnil(L, -1) ? PACK_ONE : vm_pack_slowly(L, count);
}

/* Replaces the packed value on top with the values in it, and returns their count. May raise. */
static inline int vm_unpack(lua_State *L, enum pack pack) {
    return pack == PACK_ONE ? 1 : vm_unpack_slowly(L, pack);
}

/* Returns the number of values in the PACK_TABLE on top. Never raises. */
int vm_count_packed(lua_State *L);

#endif
