/* Modules, the functions that they were loaded with, and portable tables cross threads by name. Finding a
 * name costs the same however much is loaded. Any of these may raise. */
#ifndef CORORT_LUA_SHARE_NAMES_H
#define CORORT_LUA_SHARE_NAMES_H

#include "lua/share/copier.h"

enum name_kind {
    NAME_OF_MODULE,
    NAME_OF_FUNCTION,
    NAME_OF_PORTABLE,
    NAME_OF_LENT, /* a portable table that no module registered, so its contents go along */
};

/* It goes with two strings on the stack: the module's name, and the key or portable name. */
struct name {
    uint64_t code;   /* if not 0, a hash that the function's code must have */
    uint32_t reload; /* if not 0, a worker whose edition is from before this reload has old code */
    uint32_t kind;
};

/* If the value has a name, pushes its two strings. modules_catch_up comes first. */
bool names_find(struct vm *vm, lua_State *L, int index, struct name *name);
/* The same by a search, for a C function that was added to a module after its load. */
bool names_search(struct vm *vm, lua_State *L, int index, struct name *name);

/* Replaces the two strings with what they stand for in this state. `newer` is an edition with the reload. */
void names_look_up(struct vm *vm, lua_State *L, struct name name, struct edition *newer);
/* Replaces the name on top with the portable table that has it; if there is none, with a new one, and then
 * returns false. */
bool names_borrow(struct vm *vm, lua_State *L);
/* Forgets the portable tables that belong to no module, at the end of a job. */
void names_forget_lent(struct vm *vm, lua_State *L);

/* As rt.portable, for a stack that has just the name and the table. It leaves them there. */
void names_add_portable(struct vm *vm, lua_State *L);

extern const struct library_part PORTABLE_LIBRARY;

#endif
