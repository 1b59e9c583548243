/* The coroutines of tasks: kept for use again.
 * One is used again if it returned or was closed cleanly, and neither a script nor the host may have kept it.
 */
#ifndef CORORT_LUA_KINDS_TASK_COROUTINE_POOL_H
#define CORORT_LUA_KINDS_TASK_COROUTINE_POOL_H

#include "lua/runtime/foreign_resume.h"
#include "lua/runtime/runtime.h"
#include "lua/vm/coroutines.h"
#include "lua/vm/prefetch.h"

DEFINE_OWN(coroutine, coroutine_of)

struct spare_coroutine {
    struct coroutine coroutine;
    anchor anchor;
};

/* The state of the kind. */
struct coroutine_pool {
    uint64_t resumes;
    struct spare_coroutine *spares;
    uint32_t count, capacity;
};

static inline struct coroutine_pool *coroutine_pool(const struct corort *rt) {
    return rt->kind_states[NODE_TASK];
}

/* Adds a spare to an empty pool. May raise. */
void coroutine_pool_refill(struct corort *rt, lua_State *L);
void coroutine_pool_shrink(struct corort *rt);
void coroutine_pool_close(struct corort *rt);

/* For a task whose coroutine is empty. */
static ALWAYS_INLINE void put_coroutine_away(struct corort *rt, struct object *task) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    if (UNLIKELY(task->node.flags & NODE_KNOWN_TO_C)) {
        guard_ended(rt, task, coroutine_of(task)->thread);
    } else if (pool->count < pool->capacity && !coroutine_is_exposed(&rt->vm, coroutine_of(task)->thread)) {
        pool->spares[pool->count++] = (struct spare_coroutine){*coroutine_of(task), task->body};
        task->body = 0;
    }
    coroutine_of(task)->thread = NULL;
}

#endif
