/* Lua values that C refers to by number. Only anchors_reserve allocates, so a caller reserves first and can
 * then change the scheduler with no error to fear half way. */
#ifndef CORORT_LUA_VM_ANCHORS_H
#define CORORT_LUA_VM_ANCHORS_H

#include "base/compiler.h"
#include "lua/vm/vm.h"

/* The items of a kept table, by number from 1. Nothing here raises, but to set an item that was nil. */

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

/* Which of a list of names a string was lately found to be. Scripts write such names as constants, so the
 * string's address is enough to know it again, while KEPT_CHOICES keeps it there. */

enum { RECENT_CHOICES = 64, NOT_RECALLED = -1 };

struct choices {
    struct choice {
        const void *string, *list;
        int which;
    } recent[RECENT_CHOICES];
};

/* May raise. */
static inline void choices_open(struct vm *vm, lua_State *L) {
    lua_createtable(L, RECENT_CHOICES, 0);
    vm_keep(vm, L, KEPT_CHOICES);
}

static inline size_t choice_slot(const void *string) {
    return (uintptr_t)string / POOL_GRAIN % (RECENT_CHOICES - 1);
}

/* For the value at `index`. `list` is any address that stands for the names. */
static ALWAYS_INLINE int choice_recall(const struct choices *choices, lua_State *L, int index,
                                       const void *list) {
    const void *string = raw_object(L, index, RAW_SHORT_STRING);
    const struct choice *choice = &choices->recent[choice_slot(string)];
    return string && choice->string == string && choice->list == list ? choice->which : NOT_RECALLED;
}

/* Needs one stack slot, and never raises. */
static inline void choice_remember(struct choices *choices, const struct vm *vm, lua_State *L, int index,
                                   const void *list, int which) {
    const void *string = raw_object(L, index, RAW_SHORT_STRING);
    if (!string) return;
    lua_pushvalue(L, index);
    vm_set_item(vm, L, KEPT_CHOICES, choice_slot(string) + 1);
    choices->recent[choice_slot(string)] = (struct choice){string, list, which};
}

#endif
