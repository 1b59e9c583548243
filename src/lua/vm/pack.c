#include "lua/vm/pack.h"

#include "lua/vm/errors.h"

enum pack vm_pack_slowly(lua_State *L, int count) {
    if (count <= 1) {
        lua_pop(L, count);
        lua_pushboolean(L, false);
        return count ? PACK_NIL : PACK_NONE;
    }
    vm_need_stack(L, 2);
    lua_createtable(L, count + 1, 0);
    lua_insert(L, -count - 1);
    lua_pushinteger(L, count);
    lua_rawseti(L, -count - 2, 1);
    for (int i = count; i > 0; i--) lua_rawseti(L, -i - 1, i + 1);
    return PACK_TABLE;
}

int vm_count_packed(lua_State *L) {
    lua_rawgeti(L, -1, 1);
    int count = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return count;
}

int vm_unpack_slowly(lua_State *L, enum pack pack) {
    if (pack != PACK_TABLE) {
        lua_pop(L, 1);
        if (pack == PACK_NIL) lua_pushnil(L);
        return pack == PACK_NIL;
    }
    int table = lua_gettop(L), count = vm_count_packed(L);
    vm_need_stack(L, count + LUA_MINSTACK / 2);
    for (int i = 1; i <= count; i++) lua_rawgeti(L, table, i + 1);
    lua_remove(L, table);
    return count;
}
