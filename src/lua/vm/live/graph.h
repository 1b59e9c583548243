/* Turns a Lua value, with all that it leads to, into bytes and back: tables, closures with their shared
 * upvalues, and coroutines with their waiting calls. docs/save-format.md describes the bytes.
 *
 * Objects are numbered as they are found, breadth first, so neither direction recurses. There are two
 * streams. The first has a "shell" for each object, which is enough to make it empty. The second has their
 * contents, which can then refer to any object.
 *
 * What is not data is left to a "codec", a table that corort.Codec in parts/savegame/tools.d.lua describes.
 * It gives a number to each function's code, and a name to each thing that the host made.
 *
 * The collector must be stopped. Both functions may raise. */
#ifndef CORORT_LUA_VM_LIVE_GRAPH_H
#define CORORT_LUA_VM_LIVE_GRAPH_H

#include "lua/vm/live/stacks.h"
#include "lua/vm/vm.h"

/* ---- The format ---- */

enum shell {
    SHELL_TABLE,      /* Then the count of list items and of other fields. */
    SHELL_WEAK_TABLE, /* Its fields come after the contents of all objects. */
    SHELL_FINALIZED,  /* The next shell is that of a table whose __gc is still to be called. */
    SHELL_FUNCTION,   /* Then the number of its code. */
    SHELL_COROUTINE,
    SHELL_WRAPPER,  /* A function from coroutine.wrap. */
    SHELL_ITERATOR, /* graph_next_remaining. */
    SHELL_NAMED,    /* Then the name. */
    SHELL_PACKED,   /* A value whose type has a pack function. */
    SHELL_LIBRARY,  /* A userdata of the library's. Then the number of its type. */
};

enum coroutine_sort { COROUTINE_IDLE, COROUTINE_WAITING, COROUTINE_FAILED };

enum mark {
    MARK_NIL,
    MARK_FALSE,
    MARK_TRUE,
    MARK_INTEGER,
    MARK_FLOAT,
    MARK_STRING,             /* A string that has not appeared before. */
    MARK_STRING_AGAIN,       /* Then its number. */
    MARK_OBJECT,             /* Then its number. */
    MARK_NEXT_OBJECT,        /* The object after the highest that has appeared. */
    MARK_UNSET,              /* A register that a move has left without a value; see calls.h. */
    MARK_SMALL_INTEGER = 16, /* The integers from 0 are added to this. */
    MARK_EARLY_STRING = 128, /* The numbers of the first strings are added to this. */
};

/* ---- Writing and reading ---- */

/* These let the layers above handle their own values. */
struct graph_types {
    /* If the userdata or table on top is one of theirs, pushes its contents and returns its shell: a record
     * for SHELL_LIBRARY, which also sets *type, and a name and data for SHELL_PACKED. Otherwise returns
     * SHELL_NAMED. */
    enum shell (*describe)(struct vm *vm, lua_State *L, unsigned *type);
    bool describes_tables;
    /* Pushes a blank userdata of that type. It is NULL if the bytes may have none. */
    void (*make)(struct vm *vm, lua_State *L, uint64_t type);
    /* Returns whether a coroutine whose last call has this continuation is a task at an ordinary wait. */
    bool (*is_wait)(const struct vm *vm, lua_KFunction continuation);
};

/* The stack has the codec and the value. This pushes the bytes. A refusal (errors.h) gets a field `path`: a
 * list of the objects that lead from the value to the refused one. */
void graph_write(struct vm *vm, lua_State *L, const struct graph_types *types);

/* The stack has the codec. This pushes the value, and fills the codec's lists with what the caller must
 * finish. */
void graph_read(struct vm *vm, lua_State *L, const struct graph_types *types, const char *bytes, size_t size);

/* The order of a table's keys differs from one process to the next. So a loop over `next` is saved as a loop
 * over this function, whose state is a list: the table, and then the keys that are left, with the next one
 * last. */
int graph_next_remaining(lua_State *L);

/* ---- Tables in place ---- */

/* Exchanges all the fields and the metatables of each two tables in the list on top. It needs no memory, but
 * may do a full collection first. The collector must not be generational. */
void tables_exchange(lua_State *L);

/* Pops a metatable, and gives it to the new table on top, whose __gc is never to be called. */
void table_set_metatable_quietly(lua_State *L);

#endif
