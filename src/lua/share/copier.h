/* What encode.c and decode.c have in common: the format of a message, and what a Lua state keeps for copying.
 * A message never leaves the process, so it is trusted. */
#ifndef CORORT_LUA_SHARE_COPIER_H
#define CORORT_LUA_SHARE_COPIER_H

#include "lua/vm/vm.h"
#include "work/code_version.h"

#include <corort/corort.h>

enum { DEEPEST_COPY = 2000, FIRST_FRAMES = 16, WORD_SIZE = 8 };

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
    TAG_NAMED,    /* a struct name, its two strings, and if it follows a reload, an code version's index */
    TAG_LENT,     /* size, a portable name, the table */
    TAG_GLOBALS,
    TAG_SHARED, /* index in the message */
    TAG_BUFFER, /* size, bytes */
};

/* How channels cross. Any of these may raise. */
struct crossing {
    /* The shared form of the one at `index`. If that has to be made, it is still empty, and the channel is
     * added to the list at stack index `movers`, which starts as nil. */
    struct shared *(*share)(struct vm *vm, lua_State *L, int index, int movers);
    /* Moves the values of the list's channels, which may add to it. If it raises, all stay as they were. */
    void (*move)(struct vm *vm, lua_State *L, int movers);
    /* Pushes this state's end of it. */
    void (*push)(struct vm *vm, lua_State *L, struct shared *shared);
};

/* See modules.h. */
struct modules {
    struct code_version *code_version; /* on the main thread, NULL until the first job */
    lua_Integer enlisted, indexed;     /* in KEPT_RECORDS */
    bool has_lent;

    /* On the main thread. */
    bool outdated;    /* the code version is */
    bool paths_agree; /* those of the code version, with KEPT_PATH and KEPT_CPATH */
    uint32_t reloads;
    size_t entries, sum; /* what package.loaded should have, and the sum of its addresses */
    size_t reviewed;
    uint64_t reviewed_in;

    /* On a worker. */
    bool mixed;     /* it has code of two code versions */
    int unfinished; /* loads that have not returned */
    uint64_t run_seed;
    uint64_t package_shape; /* see jobs/patches.c */
};

struct copier {
    struct byte_array bytes, shared;
    const void *globals;
    struct crossing channels;
    size_t queued_bytes; /* what shared channels held when the collector was last told */
    /* For a worker of a run that is recorded or replayed. Its addresses differ from run to run, and must not
     * decide the order in which the game is given the fields of a table. */
    bool sorts_keys;
    struct modules modules;
    /* If set, it is cleared and called before a value is made that leads to the globals or to a module. */
    void (*on_reach)(struct vm *vm, lua_State *L);
};

/* Copies walk with a stack of their own, so that no depth of a value depends on a thread's C stack. Returns
 * `frames` moved to a userdata of twice the `capacity`, which is left at stack index `keeper`. May raise. */
void *copier_grow_frames(lua_State *L, int keeper, const void *frames, size_t frame_size, int *capacity);

/* Frees a scratch that has grown large, and empties any other. */
void copier_trim(struct vm *vm, struct byte_array *scratch);

/* May raise. */
void copier_open(struct vm *vm, lua_State *L, struct crossing channels);
/* For before vm_close, whether or not it was opened. */
void copier_close(struct vm *vm);

/* Copying values into a message, which any thread may then decode. A value that cannot cross is refused with
 * its path, and nothing is kept of a copy that fails. */

/* `count` values from stack index `first` on. An error calls them `label`, followed by a number that counts
 * up from `number` unless that is 0. */
struct values {
    int first, count;
    const char *label;
    int number;
    struct inline_message *inline_message; /* for their message, or NULL */
};

/* May raise. */
struct message *copy_encode_values(struct vm *vm, lua_State *L, const struct values *values);

static inline struct message *copy_encode(struct vm *vm, lua_State *L, int first, int count,
                                          const char *label, int number) {
    return copy_encode_values(vm, L, &(struct values){first, count, label, number, NULL});
}

/* For a crossing's `move`: leaves the channels that it meets in `movers`. */
struct message *copy_encode_part(struct vm *vm, lua_State *L, const struct values *values, int movers);
/* Any thread. NULL without memory. */
struct message *copy_encode_plain(struct hub *hub, const corort_value *values, size_t count);

/* Making the values of a message anew in a Lua state. The message stays as it is. */

/* Pushes the values and returns how many. `is_job`: the first is a job's function, which need not be loaded
 * anew if it has no upvalues of its own. May raise, and may run `require`. */
int copy_decode(struct vm *vm, lua_State *L, const struct message *message, bool is_job);

/* Tables and buffers have no order of their own, so as keys they are sorted by a hash of what they hold. */

/* How far into tables the hash looks. */
enum { CONTENT_HASH_DEPTH = 8 };

/* Both tables are given by stack index. */
struct content_hash {
    const struct vm *vm;
    int numbers; /* what has a number or a name here is known by that alone */
    int memo;    /* the first of CONTENT_HASH_DEPTH tables, which start empty */
};

/* Pops a value. The hash is the same on every machine. Runs no finalizer; may raise. */
uint64_t content_hash_of(const struct content_hash *content_hash, lua_State *L, int depth);

/* Pushes a list of the keys of the table at that index, but for the integers from 1 to `length`, in the order
 * of their hashes and those of their values. May raise. */
void push_sorted_keys(const struct content_hash *content_hash, lua_State *L, int table, lua_Integer length);

#endif
