#include "lua/vm/anchors.h"

NOINLINE int vm_push_item_slowly(const struct vm *vm, lua_State *L, enum kept slot, size_t number) {
    int type = lua_rawgeti(vm->store, (int)slot, (lua_Integer)number);
    lua_xmove(vm->store, L, 1);
    return type;
}

NOINLINE void vm_set_item_slowly(const struct vm *vm, lua_State *L, enum kept slot, size_t number) {
    lua_xmove(L, vm->store, 1);
    lua_rawseti(vm->store, (int)slot, (lua_Integer)number);
}

NOINLINE void vm_clear_item_slowly(const struct vm *vm, enum kept slot, size_t number) {
    lua_pushboolean(vm->store, false);
    lua_rawseti(vm->store, (int)slot, (lua_Integer)number);
}

NOINLINE int vm_item_type_slowly(const struct vm *vm, enum kept slot, size_t number) {
    int type = lua_rawgeti(vm->store, (int)slot, (lua_Integer)number);
    lua_pop(vm->store, 1);
    return type;
}

static bool is_taken(lua_State *L, anchor number) {
    bool taken = lua_rawgeti(L, -1, number) != LUA_TNIL;
    lua_pop(L, 1);
    return taken;
}

NOINLINE void anchors_grow(struct anchors *anchors, struct heap *heap, lua_State *L, uint32_t wanted) {
    vm_push_kept(anchors->vm, L, KEPT_ANCHORS);
    while (anchors->free_count < wanted) {
        if (anchors->count == anchors->capacity) {
            /* A new block is used, not a resize, because most of the old block is unused and need not be
             * copied. */
            uint32_t capacity = anchors->capacity ? 2 * anchors->capacity : 64;
            anchor *numbers = heap_resize(heap, NULL, 0, capacity * sizeof *numbers);
            if (!numbers) vm_raise_memory(L);
            for (uint32_t i = 0; i < anchors->free_count; i++) numbers[i] = anchors->free[i];
            anchors_close(anchors, heap);
            anchors->free = numbers;
            anchors->capacity = capacity;
        }
        /* Skip the numbers that survived a shrink. All numbers up to last_made are taken, so there are
         * survivors beyond it only while it is less than `count`. */
        while (anchors->last_made < anchors->count && is_taken(L, anchors->last_made + 1))
            anchors->last_made++;
        lua_pushboolean(L, false);
        lua_rawseti(L, -2, (lua_Integer)anchors->last_made + 1);
        anchors->free[anchors->free_count++] = ++anchors->last_made;
        anchors->count++;
    }
    lua_pop(L, 1);
}

void anchors_shrink(struct anchors *anchors, struct heap *heap) {
    for (; anchors->free_count; anchors->count--) {
        lua_pushnil(anchors->vm->store);
        lua_rawseti(anchors->vm->store, KEPT_ANCHORS, anchors->free[--anchors->free_count]);
    }
    anchors->last_made = 0;
    uint32_t capacity = anchors->count + 1;
    anchor *numbers = heap_resize(heap, NULL, 0, capacity * sizeof *numbers);
    if (!numbers) return;
    anchors_close(anchors, heap);
    anchors->free = numbers;
    anchors->capacity = capacity;
}

void anchors_close(struct anchors *anchors, struct heap *heap) {
    heap_free(heap, anchors->free, anchors->capacity * sizeof *anchors->free);
}
