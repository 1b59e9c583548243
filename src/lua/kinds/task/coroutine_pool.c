#include "lua/kinds/task/coroutine_pool.h"

/* The collector walks every coroutine in one step, so the spare ones are kept few. */
enum { MOST_SPARES = 4096 };

void coroutine_pool_open(lua_State *L) {
    coroutine_pool(vm_find(L)->runtime)->shows_calls = vm_shows_calls(L);
}

NOINLINE void coroutine_pool_refill(struct corort *rt, lua_State *L) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    if (pool->capacity < MOST_SPARES && pool->capacity <= rt->scheduler.alive[NODE_TASK]) {
        uint32_t capacity = pool->capacity ? 2 * pool->capacity : 16;
        struct spare_coroutine *spares = heap_resize(
            rt->vm.heap, pool->spares, pool->capacity * sizeof *spares, capacity * sizeof *spares);
        if (!spares) vm_raise_memory(L);
        pool->spares = spares;
        pool->capacity = capacity;
    }
    runtime_reserve(rt, L, 1);
    struct coroutine coroutine = {.thread = lua_newthread(L)};
    if (!rt->config.lua)
        coroutine.hints[HINT_STACK] = coroutine_hint(&coroutine, (uintptr_t)rt->vm.heap->newest, CACHE_LINE);
    guard_adopt(&rt->vm.guard, coroutine.thread);
    pool->spares[pool->count++] = (struct spare_coroutine){coroutine, anchor_add(&rt->anchors, L)};
}

/* They lie all over the heap, and would each keep a few pages from going back. */
void coroutine_pool_shrink(struct corort *rt) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    while (pool->count) anchor_drop(&rt->anchors, &pool->spares[--pool->count].anchor);
}

void coroutine_pool_close(struct corort *rt) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    heap_free(rt->vm.heap, pool->spares, pool->capacity * sizeof *pool->spares);
}

/* A coroutine's call records stay where they are for as long as it lives. */
NOINLINE void coroutine_note_calls(const struct corort *rt, struct coroutine *coroutine) {
    lua_Debug frame;
    if (!coroutine_pool(rt)->shows_calls) return;
    if (lua_getstack(coroutine->thread, 0, &frame))
        coroutine->hints[HINT_CALL] = coroutine_hint(coroutine, (uintptr_t)vm_call_address(&frame), 0);
    if (!lua_getstack(coroutine->thread, 1, &frame)) return;
    coroutine->hints[HINT_CALLER] = coroutine_hint(coroutine, (uintptr_t)vm_call_address(&frame), 0);
    if (!HAS_SHORTCUTS) return;
    const struct raw_call *call = raw_thread_of(coroutine->thread)->call;
    uintptr_t caller = (uintptr_t)call->previous->function, argument = (uintptr_t)(call->function + 1);
    coroutine->hints[HINT_STACK] = coroutine_hint(coroutine, caller, argument - caller);
}
