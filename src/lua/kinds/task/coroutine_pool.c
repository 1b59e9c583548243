#include "lua/kinds/task/coroutine_pool.h"

/* The collector walks every coroutine in one step, so the spare ones are kept few. */
enum { MOST_SPARES = 4096 };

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
