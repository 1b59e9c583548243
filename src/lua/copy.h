/* Copying values between Lua states, through a message. encode.c writes the format and decode.c reads it;
 * a message never leaves the process, so it is trusted. */
#ifndef CORORT_LUA_COPY_H
#define CORORT_LUA_COPY_H

#include "lua/vm.h"
#include "work/message.h"

#include <corort/corort.h>

enum { DEEPEST_COPY = 2000, WORD_SIZE = 8 };

/* A shorter string is written out each time that it appears. */
enum { LONG_STRING = 64 };

/* Tables, functions, buffers, channels and long strings are numbered from 1 as they appear. */
enum tag {
    TAG_NIL,
    TAG_FALSE,
    TAG_TRUE,
    TAG_INTEGER,
    TAG_FLOAT,
    TAG_STRING,   /* size, bytes */
    TAG_AGAIN,    /* number */
    TAG_TABLE,    /* length, pairs, the array part, the pairs, the metatable */
    TAG_FUNCTION, /* size, dump, each upvalue */
    TAG_JOIN,     /* for an upvalue that an earlier function has: its number * 256 + which of its upvalues */
    TAG_NAMED,    /* size, "module" or "module\0function" */
    TAG_GLOBALS,
    TAG_SHARED, /* index in the message */
    TAG_BUFFER, /* size, bytes */
};

/* Copies `count` values from stack index `first` on. An error calls them `label`, followed by a number that
 * counts up from `number` unless that is 0. May raise. */
struct message *copy_encode(struct vm *vm, lua_State *L, int first, int count, const char *label, int number);
/* For one value, while another copy is under way. */
struct message *copy_encode_nested(struct vm *vm, lua_State *L, int index, const char *label);
/* Any thread. NULL without memory. */
struct message *copy_encode_plain(struct hub *hub, const corort_value *values, size_t count);

/* Pushes the values and returns how many. `is_job`: the first is a job's function, which need not be loaded
 * anew if it has no upvalues of its own. May raise, and may run `require`. */
int copy_decode(struct vm *vm, lua_State *L, const struct message *message, bool is_job);

/* Pushes the table that gives each loaded module, and each function in one, its name. */
void names_push(struct vm *vm, lua_State *L);
/* Pushes what a name stands for in this state. */
void names_look_up(lua_State *L, const char *name, size_t size);

#endif
