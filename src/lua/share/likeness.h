/* Tables and buffers have no order of their own, so as keys they are sorted by a hash of what they hold. */
#ifndef CORORT_LUA_SHARE_LIKENESS_H
#define CORORT_LUA_SHARE_LIKENESS_H

#include "lua/vm/vm.h"

/* How far into tables the hash looks. */
enum { LIKENESS_DEPTH = 8 };

/* Both tables are given by stack index. */
struct likeness {
    const struct vm *vm;
    int numbers; /* what has a number or a name here is known by that alone */
    int memo;    /* the first of LIKENESS_DEPTH tables, which start empty */
};

/* Pops a value. The hash is the same on every machine. Runs no finalizer; may raise. */
uint64_t likeness_of(const struct likeness *likeness, lua_State *L, int depth);

/* Pushes a list of the keys of the table at that index, but for the integers from 1 to `length`, in the order
 * of their hashes and those of their values. May raise. */
void likeness_push_keys(const struct likeness *likeness, lua_State *L, int table, lua_Integer length);

#endif
