/* The items of a kept table, by number from 1. Nothing here raises, but to set an item that was nil. */
#ifndef CORORT_LUA_VM_ITEMS_H
#define CORORT_LUA_VM_ITEMS_H

#include "lua/vm/vm.h"

int vm_push_item_slowly(const struct vm *vm, lua_State *L, enum kept place, size_t number);
void vm_set_item_slowly(const struct vm *vm, lua_State *L, enum kept place, size_t number);
void vm_clear_item_slowly(const struct vm *vm, enum kept place, size_t number);
int vm_item_type_slowly(const struct vm *vm, enum kept place, size_t number);

static ALWAYS_INLINE bool vm_item_is_near(const struct vm *vm, enum kept place, size_t number) {
    return SHORTCUTS_ARE_BUILT && LIKELY(number - 1 < vm->tables[place]->array_size);
}

/* Returns its type. */
static ALWAYS_INLINE int vm_push_item(const struct vm *vm, lua_State *L, enum kept place, size_t number) {
    const struct raw_table *table = vm->tables[place];
    if (!vm_item_is_near(vm, place, number) || UNLIKELY(!(*raw_item_tag(table, number - 1) & RAW_TYPE)))
        return vm_push_item_slowly(vm, L, place, number);
    return raw_push(L, *raw_item(table, number - 1), *raw_item_tag(table, number - 1));
}

/* Pops it. */
static ALWAYS_INLINE void vm_set_item(const struct vm *vm, lua_State *L, enum kept place, size_t number) {
    const struct raw_table *table = vm->tables[place];
    if (vm_item_is_near(vm, place, number) && raw_can_store(L, table->marks))
        raw_pop_into(L, raw_item(table, number - 1), raw_item_tag(table, number - 1));
    else
        vm_set_item_slowly(vm, L, place, number);
}

/* Makes it false. A nil would let Lua shrink the table, and a later store allocate. */
static ALWAYS_INLINE void vm_clear_item(const struct vm *vm, enum kept place, size_t number) {
    if (vm_item_is_near(vm, place, number))
        *raw_item_tag(vm->tables[place], number - 1) = RAW_FALSE;
    else
        vm_clear_item_slowly(vm, place, number);
}

static ALWAYS_INLINE int vm_item_type(const struct vm *vm, enum kept place, size_t number) {
    if (!vm_item_is_near(vm, place, number)) return vm_item_type_slowly(vm, place, number);
    return *raw_item_tag(vm->tables[place], number - 1) & RAW_TYPE;
}

static ALWAYS_INLINE void vm_prefetch_item(const struct vm *vm, enum kept place, size_t number) {
    if (vm_item_is_near(vm, place, number)) PREFETCH(raw_item(vm->tables[place], number - 1));
}

#endif
