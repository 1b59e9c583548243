/* The coroutines of tasks: kept for use again, and fetched into the cache a few turns before their own.
 * One is used again if it returned or was closed cleanly, and neither a script nor the host may have kept it.
 */
#ifndef CORORT_LUA_KINDS_TASK_COROUTINE_POOL_H
#define CORORT_LUA_KINDS_TASK_COROUTINE_POOL_H

#include "lua/runtime/foreign_resume.h"
#include "lua/runtime/runtime.h"
#include "lua/vm/coroutines.h"

enum hint { HINT_STACK, HINT_FUNCTION, HINT_CALL, HINT_CALLER, PREFETCH_HINTS };

enum { HINT_UNIT = 8, REACH_UNIT = 16, REACHES = 16, UPVALUES_FETCHED = 6 };

/* A hint says where another of a coroutine's blocks was last seen, in HINT_UNITs from it, and in its lowest
 * digit of base REACHES how far beyond that it is in use. It is only ever prefetched. */
struct coroutine {
    lua_State *thread;
    uint32_t hints[PREFETCH_HINTS];
};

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
    bool shows_calls;
};

static inline struct coroutine_pool *coroutine_pool(const struct corort *rt) {
    return rt->kind_states[NODE_TASK];
}

/* These two may raise. The second adds a spare to an empty pool. */
void coroutine_pool_open(lua_State *L);
void coroutine_pool_refill(struct corort *rt, lua_State *L);
void coroutine_pool_shrink(struct corort *rt);
void coroutine_pool_close(struct corort *rt);

/* For a coroutine that waits for the first time. */
void coroutine_note_calls(const struct corort *rt, struct coroutine *coroutine);

static inline uint32_t coroutine_hint(const struct coroutine *coroutine, uintptr_t address, size_t reach) {
    size_t units = (reach + REACH_UNIT - 1) / REACH_UNIT;
    return (uint32_t)((address - (uintptr_t)coroutine->thread) / HINT_UNIT * REACHES +
                      (units < REACHES ? units : REACHES - 1));
}

/* For the function at `index`: its code and its upvalues. */
static ALWAYS_INLINE void coroutine_note_function(struct coroutine *coroutine, lua_State *L, int index) {
    const struct raw_closure *function = raw_object(L, index, RAW_LUA_FUNCTION);
    uintptr_t address = (uintptr_t)(function ? function : lua_topointer(L, index));
    coroutine->hints[HINT_FUNCTION] =
        coroutine_hint(coroutine, address + offsetof(struct raw_closure, code),
                       (function ? function->upvalue_count : 4) * sizeof(void *));
}

static inline const char *coroutine_hinted(const struct coroutine *coroutine, enum hint hint) {
    _Static_assert(REACHES == 2 * HINT_UNIT, "the reach then adds less than a unit");
    intptr_t distance = (int32_t)coroutine->hints[hint] >> 1;
    uintptr_t address = (uintptr_t)coroutine->thread + (uintptr_t)distance;
    return (const char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static ALWAYS_INLINE void prefetch_both_ends(const struct coroutine *coroutine, enum hint hint) {
    PREFETCH(coroutine_hinted(coroutine, hint));
    prefetch_near(coroutine_hinted(coroutine, hint),
                  (ptrdiff_t)(coroutine->hints[hint] % REACHES) * REACH_UNIT);
}

static ALWAYS_INLINE void prefetch_coroutine(const struct coroutine *coroutine) {
    prefetch_thread(coroutine->thread);
    prefetch_both_ends(coroutine, HINT_STACK);
    prefetch_both_ends(coroutine, HINT_FUNCTION);
    /* A call record is one line, and the pool aligns it. */
    PREFETCH(coroutine_hinted(coroutine, HINT_CALL));
    PREFETCH(coroutine_hinted(coroutine, HINT_CALLER));
}

/* The function of one that is suspended. NULL if that cannot be had. */
static ALWAYS_INLINE const struct raw_closure *coroutine_function(const struct coroutine *coroutine) {
    const struct raw_thread *thread = raw_thread_of(coroutine->thread);
    if (!HAS_SHORTCUTS || thread->flags[VM_STATUS_BYTE] != LUA_YIELD ||
        thread->stack[1].tag != RAW_LUA_FUNCTION)
        return NULL;
    return thread->stack[1].as.pointer;
}

/* For one that was fetched a few turns ago: what it waits for, the calls on either side, and its upvalues. */
static ALWAYS_INLINE void prefetch_beyond_coroutine(const struct coroutine *coroutine) {
    const struct raw_closure *function = coroutine_function(coroutine);
    if (!function) return;
    const struct raw_call *call = raw_thread_of(coroutine->thread)->call;
    prefetch_block(call->function[1].as.pointer, CACHE_LINE);
    prefetch_near(call->previous->previous, 0);
    prefetch_near(call->next, 0);
    prefetch_block(call->function, (size_t)3 * CACHE_LINE);
    for (int i = 0; i < function->upvalue_count && i < UPVALUES_FETCHED; i++)
        PREFETCH(&function->upvalues[i]->value);
}

/* A turn later still. */
static ALWAYS_INLINE void prefetch_upvalue_objects(const struct coroutine *coroutine) {
    const struct raw_closure *function = coroutine_function(coroutine);
    for (int i = 0; function && i < function->upvalue_count && i < UPVALUES_FETCHED; i++) {
        const struct raw_value *value = function->upvalues[i]->value;
        if (value->tag & RAW_COLLECTED) prefetch_block(value->as.pointer, CACHE_LINE);
    }
}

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
