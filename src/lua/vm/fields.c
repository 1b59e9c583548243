#include "lua/vm/fields.h"

/* Pushes the table and the value of its field on the store, and returns the type of the value. */
static int push_table_and_value(lua_State *store, anchor table, anchor key) {
    lua_rawgeti(store, KEPT_ANCHORS, table);
    lua_rawgeti(store, KEPT_ANCHORS, key);
    return lua_rawget(store, -2);
}

/* If the table has the field, leaves the table, the old value and the key on the store. A write to a field
 * that is already there cannot allocate. */
static bool begin_write(lua_State *store, anchor table, anchor key) {
    if (push_table_and_value(store, table, key) == LUA_TNIL) {
        lua_pop(store, 2);
        return false;
    }
    lua_rawgeti(store, KEPT_ANCHORS, key);
    return true;
}

static bool end_write(lua_State *store) {
    lua_rawset(store, -4);
    lua_pop(store, 2);
    return true;
}

NOINLINE bool field_set_float_by_api(const struct vm *vm, anchor table, anchor key, lua_Number value) {
    if (!begin_write(vm->store, table, key)) return false;
    lua_pushnumber(vm->store, value);
    return end_write(vm->store);
}

NOINLINE bool field_set_integer_by_api(const struct vm *vm, anchor table, anchor key, lua_Integer value) {
    if (!begin_write(vm->store, table, key)) return false;
    lua_pushinteger(vm->store, value);
    return end_write(vm->store);
}

NOINLINE bool field_holds_table_by_api(const struct vm *vm, anchor table, anchor key, const void *inner) {
    bool holds =
        push_table_and_value(vm->store, table, key) == LUA_TTABLE && lua_topointer(vm->store, -1) == inner;
    lua_pop(vm->store, 2);
    return holds;
}
