/* Lua values that C refers to by number. Only anchors_reserve allocates, so a caller reserves first and can
 * then change the scheduler with no error to fear half way. */
#ifndef CORORT_LUA_VM_ANCHORS_H
#define CORORT_LUA_VM_ANCHORS_H

#include "base/invariant.h"
#include "lua/vm/items.h"

typedef uint32_t anchor; /* 0: none */

struct anchors {
    anchor *free;
    uint32_t free_count, count, capacity;
    anchor last_made; /* any number after it that is not nil has been in use since before a shrink */
    const struct vm *vm;
};

void anchors_grow(struct anchors *anchors, struct heap *heap, lua_State *L, uint32_t wanted);
/* Makes the numbers that are not in use nil. */
void anchors_shrink(struct anchors *anchors, struct heap *heap);
void anchors_close(struct anchors *anchors, struct heap *heap);

static inline void anchors_reserve(struct anchors *anchors, struct heap *heap, lua_State *L, uint32_t count) {
    if (UNLIKELY(anchors->free_count < count)) anchors_grow(anchors, heap, L, count);
}

/* Pops a value, which is not nil. */
static ALWAYS_INLINE void anchor_set(const struct anchors *anchors, lua_State *L, anchor number) {
    vm_set_item(anchors->vm, L, KEPT_ANCHORS, number);
}

static ALWAYS_INLINE anchor anchor_add(struct anchors *anchors, lua_State *L) {
    INVARIANT(anchors->free_count > 0);
    anchor number = anchors->free[--anchors->free_count];
    anchor_set(anchors, L, number);
    return number;
}

static ALWAYS_INLINE void anchor_push(const struct anchors *anchors, lua_State *L, anchor number) {
    vm_push_item(anchors->vm, L, KEPT_ANCHORS, number);
}

static ALWAYS_INLINE void anchor_drop(struct anchors *anchors, anchor *number) {
    if (!*number) return;
    vm_clear_item(anchors->vm, KEPT_ANCHORS, *number);
    anchors->free[anchors->free_count++] = *number;
    *number = 0;
}

#endif
