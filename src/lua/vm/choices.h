/* Which of a list of names a string was lately found to be. Scripts write such names as constants, so the
 * string's address is enough to know it again, while KEPT_CHOICES keeps it there. */
#ifndef CORORT_LUA_VM_CHOICES_H
#define CORORT_LUA_VM_CHOICES_H

#include "lua/vm/items.h"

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
