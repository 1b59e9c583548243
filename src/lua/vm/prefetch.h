/* Prefetching of Lua's objects. With many tasks, most of the cost of a resume is cache misses, because the
 * coroutine, its stack, its call records and its function are separate blocks. Following the pointers between
 * them would miss the cache at each step. So a `struct coroutine` remembers where the blocks were, and all
 * are fetched at once.
 *
 * A hint may be stale or zero. It is only ever prefetched, so a wrong hint costs time and nothing else. */
#ifndef CORORT_LUA_VM_PREFETCH_H
#define CORORT_LUA_VM_PREFETCH_H

#include "lua/vm/shortcuts.h"

enum hint { HINT_STACK, HINT_FUNCTION, HINT_CALL, HINT_CALLER, PREFETCH_HINTS };

enum { HINT_UNIT = 8, REACH_UNIT = 16, REACHES = 16, UPVALUES_FETCHED = 6 };

/* A hint locates a block and gives its reach, which is how much of the block is in use:
 *
 *     hint = (distance from `thread`, in HINT_UNITs) * REACHES + (reach, in REACH_UNITs) */
struct coroutine {
    lua_State *thread;
    uint32_t hints[PREFETCH_HINTS];
};

static inline uint32_t coroutine_hint(const struct coroutine *coroutine, uintptr_t address, size_t reach) {
    size_t units = (reach + REACH_UNIT - 1) / REACH_UNIT;
    return (uint32_t)((address - (uintptr_t)coroutine->thread) / HINT_UNIT * REACHES +
                      (units < REACHES ? units : REACHES - 1));
}

/* Returns the address in a hint. The reach is not masked off, since it adds less than a HINT_UNIT. */
static inline const char *coroutine_hinted(const struct coroutine *coroutine, enum hint hint) {
    _Static_assert(REACHES == 2 * HINT_UNIT, "the reach then adds less than a unit");
    intptr_t distance = (int32_t)coroutine->hints[hint] >> 1;
    uintptr_t address = (uintptr_t)coroutine->thread + (uintptr_t)distance;
    return (const char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Records the address of the function at `index`, which the coroutine is about to run. */
static ALWAYS_INLINE void coroutine_note_function(struct coroutine *coroutine, lua_State *L, int index) {
    const struct raw_closure *function = raw_object(L, index, RAW_LUA_FUNCTION);
    uintptr_t address = (uintptr_t)(function ? function : lua_topointer(L, index));
    coroutine->hints[HINT_FUNCTION] =
        coroutine_hint(coroutine, address + offsetof(struct raw_closure, code),
                       (function ? function->upvalue_count : 4) * sizeof(void *));
}

/* Notes where the calls and the stack of a suspended coroutine are. This is done once, at its first wait,
 * because call records stay where they are for as long as the coroutine lives. */
static inline void coroutine_note_calls(struct coroutine *coroutine) {
    if (LIKELY(coroutine->hints[HINT_CALL]) || !HAS_SHORTCUTS) return;
    const struct raw_call *call = raw_thread_of(coroutine->thread)->call;
    coroutine->hints[HINT_CALL] = coroutine_hint(coroutine, (uintptr_t)call, 0);
    if (!call->previous) return;
    uintptr_t caller = (uintptr_t)call->previous->function, argument = (uintptr_t)(call->function + 1);
    coroutine->hints[HINT_CALLER] = coroutine_hint(coroutine, (uintptr_t)call->previous, 0);
    coroutine->hints[HINT_STACK] = coroutine_hint(coroutine, caller, argument - caller);
}

static ALWAYS_INLINE void prefetch_both_ends(const struct coroutine *coroutine, enum hint hint) {
    PREFETCH(coroutine_hinted(coroutine, hint));
    prefetch_near(coroutine_hinted(coroutine, hint),
                  (ptrdiff_t)(coroutine->hints[hint] % REACHES) * REACH_UNIT);
}

/* Fetches what a resume touches. In the lua_State, that is the fields before the first call record, and two
 * fields after it: the count of C calls and the hook's mask. */
static ALWAYS_INLINE void prefetch_coroutine(const struct coroutine *coroutine) {
    enum { AFTER_CALL = offsetof(struct raw_thread, first_call) + 8 * sizeof(void *) };
    prefetch_near(coroutine->thread, offsetof(struct raw_thread, flags));
    prefetch_near(coroutine->thread, offsetof(struct raw_thread, upvalues));
    prefetch_near(coroutine->thread, offsetof(struct raw_thread, first_call) - 1);
    prefetch_near(coroutine->thread, AFTER_CALL + 2 * sizeof(void *));
    prefetch_near(coroutine->thread, AFTER_CALL + 4 * sizeof(void *));
    prefetch_both_ends(coroutine, HINT_STACK);
    prefetch_both_ends(coroutine, HINT_FUNCTION);
    /* A call record is one cache line, and the pool aligns it. */
    PREFETCH(coroutine_hinted(coroutine, HINT_CALL));
    PREFETCH(coroutine_hinted(coroutine, HINT_CALLER));
}

/* Does the second stage, for a coroutine that was prefetched a few turns ago and is now cheap to read.
 * Fetches the value that it waits for, the call records on either side of the hinted ones, and the upvalues
 * of its function. */
static ALWAYS_INLINE void prefetch_beyond_coroutine(const struct coroutine *coroutine) {
    const struct raw_thread *thread = raw_thread_of(coroutine->thread);
    if (!HAS_SHORTCUTS || thread->flags[VM_STATUS_BYTE] != LUA_YIELD ||
        thread->stack[1].tag != RAW_LUA_FUNCTION)
        return;
    const struct raw_closure *function = thread->stack[1].as.pointer;
    prefetch_block(thread->call->function[1].as.pointer, CACHE_LINE);
    prefetch_near(thread->call->previous->previous, 0);
    prefetch_near(thread->call->next, 0);
    prefetch_block(thread->call->function, (size_t)3 * CACHE_LINE);
    for (int i = 0; i < function->upvalue_count && i < UPVALUES_FETCHED; i++)
        PREFETCH(&function->upvalues[i]->value);
}

/* Fetches a userdata that has one user value. Lua's header lies before the data. */
static ALWAYS_INLINE void prefetch_userdata(const void *data) {
    prefetch_near(data, -(ptrdiff_t)(sizeof(struct raw_userdata) + sizeof(union raw_user_value)));
    PREFETCH(data);
}

#endif
