#include "lua/vm/items.h"

NOINLINE int vm_push_item_slowly(const struct vm *vm, lua_State *L, enum kept place, size_t number) {
    int type = lua_rawgeti(vm->store, (int)place, (lua_Integer)number);
    lua_xmove(vm->store, L, 1);
    return type;
}

NOINLINE void vm_set_item_slowly(const struct vm *vm, lua_State *L, enum kept place, size_t number) {
    lua_xmove(L, vm->store, 1);
    lua_rawseti(vm->store, (int)place, (lua_Integer)number);
}

NOINLINE void vm_clear_item_slowly(const struct vm *vm, enum kept place, size_t number) {
    lua_pushboolean(vm->store, false);
    lua_rawseti(vm->store, (int)place, (lua_Integer)number);
}

NOINLINE int vm_item_type_slowly(const struct vm *vm, enum kept place, size_t number) {
    int type = lua_rawgeti(vm->store, (int)place, (lua_Integer)number);
    lua_pop(vm->store, 1);
    return type;
}
