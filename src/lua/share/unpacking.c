#include "lua/share/unpacking.h"

#include "lua/share/modules.h"

/* After its children, a stand-in has the value once that is made, and its places: their count, and then for
 * each a holder and a key. The key of an upvalue is its number. */
enum { MADE_VALUE = PACKED_DATA + 1, PLACE_COUNT, FIRST_PLACE };

void unpacking_push_stand_in(lua_State *L) {
    lua_createtable(L, FIRST_PLACE + 1, 0);
}

/* The list is also the set of its elements. */
void unpacking_enlist(lua_State *L, int packed) {
    if (lua_isnil(L, packed)) {
        lua_newtable(L);
        lua_replace(L, packed);
    }
    lua_pushvalue(L, -1);
    lua_rawseti(L, packed, (lua_Integer)lua_rawlen(L, packed) + 1);
    lua_pushvalue(L, -1);
    lua_pushboolean(L, true);
    lua_rawset(L, packed);
}

static bool is_stand_in(lua_State *L, int packed, int index) {
    if (!lua_istable(L, index)) return false;
    lua_pushvalue(L, index);
    bool found = lua_rawget(L, packed) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

/* ---- Finding the places ---- */

static lua_Integer count_places(lua_State *L, int stand_in) {
    lua_rawgeti(L, stand_in, PLACE_COUNT);
    lua_Integer count = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return count;
}

/* If the value at `index` is a stand-in, notes its place. The holder's key is in the slot above the holder.
 */
static void note_place(lua_State *L, int packed, int holder, int index) {
    if (!is_stand_in(L, packed, index)) return;
    lua_Integer count = count_places(L, index);
    for (int i = 0; i < 2; i++) {
        lua_pushvalue(L, holder + i);
        lua_rawseti(L, index, FIRST_PLACE + 2 * count + i);
    }
    lua_pushinteger(L, count + 1);
    lua_rawseti(L, index, PLACE_COUNT);
}

/* Notes the places in the object on top. The caller resets the stack. */
static void note_places(lua_State *L, int packed) {
    int holder = lua_gettop(L), key = holder + 1, value = holder + 2;
    if (lua_isfunction(L, holder)) {
        for (int number = 1; lua_pushinteger(L, number), lua_getupvalue(L, holder, number); number++) {
            note_place(L, packed, holder, value);
            lua_settop(L, holder);
        }
    } else if (is_stand_in(L, packed, holder)) {
        lua_pushinteger(L, PACKED_DATA);
        lua_rawgeti(L, holder, PACKED_DATA);
        note_place(L, packed, holder, value);
    } else if (lua_istable(L, holder)) {
        for (lua_pushnil(L); lua_next(L, holder); lua_pop(L, 1)) {
            note_place(L, packed, holder, key);
            note_place(L, packed, holder, value);
        }
    }
}

/* ---- Making the values ---- */

/* Replaces the value at `index`, if it is a stand-in whose value has been made. */
static void resolve(lua_State *L, int packed, int index) {
    if (!is_stand_in(L, packed, index)) return;
    if (lua_rawgeti(L, index, MADE_VALUE) != LUA_TNIL) lua_copy(L, -1, index);
    lua_pop(L, 1);
}

/* Brings the place on top up to date: a holder and a key. The caller resets the stack. */
static void update_place(lua_State *L, int packed) {
    int key = lua_gettop(L), holder = key - 1, new_key = key + 1, value = key + 2;
    if (lua_isfunction(L, holder)) {
        lua_getupvalue(L, holder, (int)lua_tointeger(L, key));
        resolve(L, packed, lua_gettop(L));
        lua_setupvalue(L, holder, (int)lua_tointeger(L, key));
        return;
    }
    lua_pushvalue(L, key);
    resolve(L, packed, new_key);
    lua_pushvalue(L, key);
    if (lua_rawget(L, holder) == LUA_TNIL) {
        /* The key was made before the value, so the field has moved already. */
        lua_copy(L, new_key, value);
        lua_rawget(L, holder);
    } else if (!lua_rawequal(L, key, new_key)) {
        lua_pushvalue(L, key);
        lua_pushnil(L);
        lua_rawset(L, holder);
    }
    resolve(L, packed, value);
    lua_rawset(L, holder);
}

/* Pushes the value of the stand-in on top, and more above it. */
static void push_unpacked(struct vm *vm, lua_State *L) {
    int stand_in = lua_gettop(L), value = stand_in + 1, type = stand_in + 2, name = stand_in + 3,
        declaration = stand_in + 4;
    lua_rawgeti(L, stand_in, PACKED_DATA);
    lua_rawgeti(L, stand_in, PACKED_TYPE);
    lua_rawgeti(L, stand_in, PACKED_NAME);
    bool is_known = type_push_named(vm, L, name);
    if (!is_known && lua_isnil(L, type))
        vm_raise(L, "the type '%s' is not declared on this thread; a host does that in open_worker",
                 lua_tostring(L, name));
    if (!is_known) declaration_push(L, name, type)->is_borrowed = true;
    lua_pushvalue(L, value);
    type_unpack(L, declaration);
    lua_replace(L, value);
    /* With the declaration, values of the type can cross back. */
    if (is_known || !lua_getmetatable(L, value) || declaration_find(vm, L)) return;
    lua_insert(L, declaration);
    vm->copier->modules.has_lent = true;
    declaration_add(vm, L, declaration);
}

void unpacking_finish(struct vm *vm, lua_State *L, int packed, int objects) {
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L), stand_in = top + 1;
    for (lua_Integer i = 1; objects && lua_rawgeti(L, objects, i) != LUA_TNIL; i++, lua_settop(L, top))
        note_places(L, packed);
    lua_settop(L, top);
    for (lua_Integer i = 1; lua_rawgeti(L, packed, i) != LUA_TNIL; i++, lua_settop(L, top)) {
        push_unpacked(vm, L);
        lua_settop(L, stand_in + 1);
        lua_rawseti(L, stand_in, MADE_VALUE);
        for (lua_Integer place = count_places(L, stand_in); place--; lua_settop(L, stand_in)) {
            lua_rawgeti(L, stand_in, FIRST_PLACE + 2 * place);
            lua_rawgeti(L, stand_in, FIRST_PLACE + 2 * place + 1);
            update_place(L, packed);
        }
    }
    lua_settop(L, top);
    for (int index = packed + 1; index <= top; index++) resolve(L, packed, index);
}
