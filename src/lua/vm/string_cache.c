#include "lua/vm/string_cache.h"

enum { LONGEST_INTERNED = 40 };

static void uncache_if_needed(struct guard *guard) {
    struct vm *vm = CONTAINER_OF(guard, struct vm, guard);
    if (vm->has_cached_long_string)
        uncache_long_strings(&vm->global_state, vm->main, vm->string_cache_filler);
    vm->has_cached_long_string = false;
}

/* Lua caches a string only after this has returned. A hook of the script's own is left alone, since an alert
 * would restart its count. */
static void *allocate_and_uncache(void *user, void *block, size_t old_size, size_t new_size) {
    struct vm *vm = user;
    uncache_if_needed(&vm->guard);
    if (!block && old_size == LUA_TSTRING && new_size > LONGEST_INTERNED) {
        vm->has_cached_long_string = true;
        lua_State *running = RELAXED_LOAD(vm->guard.active);
        if (guard_depth(&vm->guard) && !lua_gethook(running)) guard_alert(running);
    }
    return heap_allocate(vm->heap, block, old_size, new_size);
}

void string_cache_watch(struct vm *vm, lua_State *L) {
    vm->string_cache_filler = string_cache_filler(L);
    vm->has_cached_long_string = true;
    vm->guard.on_alert = uncache_if_needed;
    uncache_if_needed(&vm->guard);
    lua_setallocf(L, allocate_and_uncache, vm);
}

void string_cache_unwatch(struct vm *vm, lua_State *L) {
    if (vm->string_cache_filler) lua_setallocf(L, heap_allocate, vm->heap);
}
