/* Lua values that C refers to by number. They are the items of tables in the store (vm.h). This header has
 * fast access to such items, and two things that are built on it: anchors, and a cache of choices.
 *
 * An anchor is a number that keeps one value alive in KEPT_ANCHORS. Only anchors_reserve can fail. So a
 * caller reserves first, and can then change the scheduler with no risk of an error half way:
 *
 *     anchors_reserve(anchors, heap, L, 1);      may raise
 *     anchor number = anchor_add(anchors, L);    pops the value
 *     anchor_push(anchors, L, number);
 *     anchor_drop(anchors, &number); */
#ifndef CORORT_LUA_VM_ANCHORS_H
#define CORORT_LUA_VM_ANCHORS_H

#include "base/compiler.h"
#include "lua/vm/vm.h"

/* ---- Items ---- */

/* An item is the element `number`, counted from 1, of the table in a slot of the store. These functions never
 * raise, except that setting or clearing an item that was nil may allocate. */

int vm_push_item_slowly(const struct vm *vm, lua_State *L, enum kept slot, size_t number);
void vm_set_item_slowly(const struct vm *vm, lua_State *L, enum kept slot, size_t number);
void vm_clear_item_slowly(const struct vm *vm, enum kept slot, size_t number);
int vm_item_type_slowly(const struct vm *vm, enum kept slot, size_t number);

/* Returns whether the fast path can reach the item. It cannot without shortcuts, since vm->tables then has
 * only empty tables. */
static ALWAYS_INLINE bool vm_item_is_in_array(const struct vm *vm, enum kept slot, size_t number) {
    return SHORTCUTS_ARE_BUILT && LIKELY(number - 1 < vm->tables[slot]->array_size);
}

/* Pushes an item, and returns its type. */
static ALWAYS_INLINE int vm_push_item(const struct vm *vm, lua_State *L, enum kept slot, size_t number) {
    const struct raw_table *table = vm->tables[slot];
    if (!vm_item_is_in_array(vm, slot, number) || UNLIKELY(!(*raw_item_tag(table, number - 1) & RAW_TYPE)))
        return vm_push_item_slowly(vm, L, slot, number);
    return raw_push(L, *raw_item(table, number - 1), *raw_item_tag(table, number - 1));
}

/* Pops a value into an item. */
static ALWAYS_INLINE void vm_set_item(const struct vm *vm, lua_State *L, enum kept slot, size_t number) {
    const struct raw_table *table = vm->tables[slot];
    if (vm_item_is_in_array(vm, slot, number) && raw_can_store(L, table->marks))
        raw_pop_into(L, raw_item(table, number - 1), raw_item_tag(table, number - 1));
    else
        vm_set_item_slowly(vm, L, slot, number);
}

/* Sets an item to false. A nil would let Lua shrink the table, and a later store would then allocate. */
static ALWAYS_INLINE void vm_clear_item(const struct vm *vm, enum kept slot, size_t number) {
    if (vm_item_is_in_array(vm, slot, number))
        *raw_item_tag(vm->tables[slot], number - 1) = RAW_FALSE;
    else
        vm_clear_item_slowly(vm, slot, number);
}

static ALWAYS_INLINE int vm_item_type(const struct vm *vm, enum kept slot, size_t number) {
    if (!vm_item_is_in_array(vm, slot, number)) return vm_item_type_slowly(vm, slot, number);
    return *raw_item_tag(vm->tables[slot], number - 1) & RAW_TYPE;
}

static ALWAYS_INLINE void vm_prefetch_item(const struct vm *vm, enum kept slot, size_t number) {
    if (vm_item_is_in_array(vm, slot, number)) PREFETCH(raw_item(vm->tables[slot], number - 1));
}

/* ---- Anchors ---- */

typedef uint32_t anchor; /* 0 means no anchor. */

struct anchors {
    anchor *free; /* A stack of the numbers that are ready for use. Their items are false. */
    uint32_t free_count;
    uint32_t count;    /* The numbers that are in use or free. */
    uint32_t capacity; /* The size of `free`. It is at least `count`, so a drop never allocates. */
    anchor last_made;  /* A higher number is nil, or has been in use since before the last shrink. */
    const struct vm *vm;
};

/* This is the slow path of anchors_reserve. */
void anchors_grow(struct anchors *anchors, struct heap *heap, lua_State *L, uint32_t wanted);

/* Sets the items of the free numbers to nil, so that their memory can be given back. Never raises. */
void anchors_shrink(struct anchors *anchors, struct heap *heap);

void anchors_close(struct anchors *anchors, struct heap *heap);

/* Makes sure that anchor_add can be called `count` times. May raise. */
static inline void anchors_reserve(struct anchors *anchors, struct heap *heap, lua_State *L, uint32_t count) {
    if (UNLIKELY(anchors->free_count < count)) anchors_grow(anchors, heap, L, count);
}

/* Pops a value, which must not be nil, into an anchor that is in use. */
static ALWAYS_INLINE void anchor_set(const struct anchors *anchors, lua_State *L, anchor number) {
    vm_set_item(anchors->vm, L, KEPT_ANCHORS, number);
}

/* Pops a value, which must not be nil, into a reserved anchor, and returns the anchor. */
static ALWAYS_INLINE anchor anchor_add(struct anchors *anchors, lua_State *L) {
    INVARIANT(anchors->free_count > 0);
    anchor number = anchors->free[--anchors->free_count];
    anchor_set(anchors, L, number);
    return number;
}

static ALWAYS_INLINE void anchor_push(const struct anchors *anchors, lua_State *L, anchor number) {
    vm_push_item(anchors->vm, L, KEPT_ANCHORS, number);
}

/* Frees the anchor, if there is one, and sets *number to 0. */
static ALWAYS_INLINE void anchor_drop(struct anchors *anchors, anchor *number) {
    if (!*number) return;
    vm_clear_item(anchors->vm, KEPT_ANCHORS, *number);
    anchors->free[anchors->free_count++] = *number;
    *number = 0;
}

/* ---- Choices ---- */

/* A choice is a string that must be one of a list of names, such as the name of an option or an ease. This
 * cache remembers which name each recent string matched. Scripts write such names as constants, so a string
 * can be recognised by its address. KEPT_CHOICES keeps the strings alive, so that their addresses are not
 * reused. */

enum { RECENT_CHOICES = 64, NOT_RECALLED = -1 };

struct choices {
    struct choice {
        const void *string, *list;
        int which;
    } recent[RECENT_CHOICES];
};

/* Makes KEPT_CHOICES at its full size, so that choice_remember never allocates. May raise. */
static inline void choices_open(struct vm *vm, lua_State *L) {
    lua_createtable(L, RECENT_CHOICES, 0);
    vm_keep(vm, L, KEPT_CHOICES);
}

static inline size_t choice_slot(const void *string) {
    return (uintptr_t)string / POOL_GRAIN % (RECENT_CHOICES - 1);
}

/* Returns what choice_remember stored for the value at `index`, or NOT_RECALLED. `list` is any address that
 * identifies the list of names. */
static ALWAYS_INLINE int choice_recall(const struct choices *choices, lua_State *L, int index,
                                       const void *list) {
    const void *string = raw_object(L, index, RAW_SHORT_STRING);
    const struct choice *choice = &choices->recent[choice_slot(string)];
    return string && choice->string == string && choice->list == list ? choice->which : NOT_RECALLED;
}

/* Remembers that the string at `index` is name number `which` of `list`. Needs one stack slot, and never
 * raises. */
static inline void choice_remember(struct choices *choices, const struct vm *vm, lua_State *L, int index,
                                   const void *list, int which) {
    const void *string = raw_object(L, index, RAW_SHORT_STRING);
    if (!string) return;
    lua_pushvalue(L, index);
    vm_set_item(vm, L, KEPT_CHOICES, choice_slot(string) + 1);
    choices->recent[choice_slot(string)] = (struct choice){string, list, which};
}

#endif
