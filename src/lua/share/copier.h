/* The copier, which carries Lua values from one thread's state to another's. encode.c writes values into a
 * message, and decode.c makes new values from the message in any state. Such values are said to "cross".
 *
 * A message is a series of values. Each value is a one-byte tag and the operands that `enum tag` lists. Every
 * number in a message is one word of WORD_SIZE bytes. For example:
 *
 *     local t = { 10 }      TABLE 1 1                   one element and one pair; this is object 1
 *     t.self = t              INTEGER 10                the element
 *                             STRING 4 "self" AGAIN 1   the pair, whose value is object 1
 *                             NIL                       no metatable
 *
 * Tables, functions, buffers, channels and long strings are numbered from 1 as they appear, so a copy keeps
 * cycles and shared references. Modules and their functions are not copied, but cross by name (modules.h).
 * Frozen buffers and channels are not copied either: the message holds a counted reference to them.
 *
 * Invariants:
 * - A message never leaves the process, so the decoder trusts it.
 * - A value that cannot cross raises an error that gives its path. A copy that fails leaves nothing behind.
 * - Both directions keep an explicit stack of frames and do not recurse, so the depth that a value may have
 *   does not depend on a thread's C stack. */
#ifndef CORORT_LUA_SHARE_COPIER_H
#define CORORT_LUA_SHARE_COPIER_H

#include "lua/vm/vm.h"
#include "work/code_version.h"

#include <corort/corort.h>

/* ---- The format of a message ---- */

enum {
    WORD_SIZE = 8,
    DEEPEST_COPY = 2000, /* The limit on the nesting of tables and functions. */
    LONG_STRING = 64,    /* A shorter string gets no number, and is written each time that it appears. */
};

enum tag {
    TAG_NIL,
    TAG_FALSE,
    TAG_TRUE,
    TAG_INTEGER,  /* The value. */
    TAG_FLOAT,    /* The value. */
    TAG_STRING,   /* Size, bytes. */
    TAG_AGAIN,    /* The number of an object that has appeared before. */
    TAG_TABLE,    /* Count of elements, count of pairs, the elements, the pairs, the metatable. */
    TAG_FUNCTION, /* Size, dump, each upvalue. */
    TAG_JOIN,     /* An upvalue shared with an earlier function: that function's number * 256 + the index. */
    TAG_NAMED,    /* Size, a struct name, its two strings and, after a reload, the shared code version. */
    TAG_LENT,     /* Size, the portable name of a lent table (modules.h), the table. */
    TAG_PACKED,   /* The three children of `enum packed_child`. */
    TAG_SANDBOX,  /* A function's own _ENV: a table that stands in for it, and a table of fields to add to
                     that. */
    TAG_WHOLE_SANDBOX, /* The number of a stand-in, and the table that it stands in for. */
    TAG_GLOBALS,
    TAG_SHARED, /* An index into the message's list of shared objects. */
    TAG_BUFFER, /* Size, bytes. */
};

/* A value whose type has a pack function is written as these three values. */
enum packed_child {
    /* What the other thread needs to know the type. If a module declared it, this is the name of the portable
     * table, which loads that module. If the functions are Lua's, it is a table with `pack` and `unpack`.
     * Otherwise it is nil, and the host must have declared the type there too. */
    PACKED_TYPE = 1,
    PACKED_NAME, /* The portable name of the type. */
    PACKED_DATA,
};

/* ---- The copier's state ---- */

/* The operations by which channels cross; the channel kind supplies them. A channel is local to its state
 * until it first crosses. Its queued values must then move into a shared channel. Each operation may
 * raise. */
struct crossing {
    /* Returns the shared form of the channel at `index`. If the shared form has to be made, it is still
     * empty, and the channel is added to the list at the stack index `movers`. That slot starts as nil. */
    struct shared *(*share)(struct vm *vm, lua_State *L, int index, int movers);
    /* Moves the queued values of the listed channels, which may add more channels to the list. After an
     * error, all the channels are as they were. */
    void (*move)(struct vm *vm, lua_State *L, int movers);
    /* Pushes this state's end of a shared channel. */
    void (*push)(struct vm *vm, lua_State *L, struct shared *shared);
};

/* What a state knows about its modules; modules.h explains the terms. */
struct modules {
    struct code_version *code_version; /* On the main thread, NULL until the first job. */
    lua_Integer enlisted;              /* The number of records in KEPT_RECORDS. */
    lua_Integer indexed;               /* How many of those modules_index has processed. */
    bool has_lent;                     /* KEPT_PORTABLES may contain lent tables. */

    /* Only the main thread uses these fields. */
    bool outdated;      /* The code version must be replaced. */
    bool paths_agree;   /* The code version's paths equal KEPT_PATH and KEPT_CPATH. */
    uint32_t reloads;   /* Reloads so far. */
    size_t entries;     /* How many entries package.loaded should have. */
    size_t address_sum; /* The sum of the addresses of its values, at the last review. */
    size_t reviewed;    /* How many fields the reviews have read in the frame `reviewed_in`. */
    uint64_t reviewed_in;
    const char
        *reloading; /* If this is set, the module counts as being loaded, though `require` is not running. */

    /* Only workers use these fields. */
    bool mixed;             /* The state has code from two code versions. */
    int unfinished;         /* Loads that have not returned. */
    uint64_t run_seed;      /* With a module's name, it seeds math.random while the module loads. */
    uint64_t package_shape; /* See jobs/patches.c. */
};

struct copier {
    struct byte_array bytes;  /* Scratch space for the message that is being encoded. */
    struct byte_array shared; /* Scratch space for the message's pointers to shared objects. */
    const void *globals;      /* The address of the global table. */
    struct crossing channels;
    size_t queued_bytes; /* The bytes in shared channels when the collector was last told of them. */
    /* This is set on the workers of a run that is recorded or replayed. A worker's addresses differ from run
     * to run, so they must not decide the order in which the game receives the fields of a table. */
    bool sorts_keys;
    bool has_packed_types, has_identities; /* Some declared type has that. */
    struct modules modules;
    /* If this hook is set, the decoder clears it and calls it before it makes a value that leads to the
     * globals or to a module. */
    void (*on_reach)(struct vm *vm, lua_State *L);
};

/* Gives the vm its copier. May raise. */
void copier_open(struct vm *vm, lua_State *L, struct crossing channels);
/* Frees the copier's memory. Call it before vm_close, whether or not the copier was opened. */
void copier_close(struct vm *vm);

/* A copy starts with this many frames, on the C stack. */
enum { FIRST_FRAMES = 16 };

/* Doubles *capacity, and returns a copy of `frames` in a userdata of the new size. The userdata is stored at
 * the stack index `keeper`, which keeps it alive. May raise. */
void *copier_grow_frames(lua_State *L, int keeper, const void *frames, size_t frame_size, int *capacity);

/* Empties a scratch array, and frees its memory if it has grown large. */
void copier_trim(struct vm *vm, struct byte_array *scratch);

/* ---- Encoding and decoding ---- */

/* The values to encode: `count` values, starting at the stack index `first`. */
struct values {
    int first, count;
    const char *label; /* What an error calls each value, such as "argument". */
    int number;        /* The number after the first value's label, or 0 for labels without numbers. */
    struct inline_message *inline_message; /* Room for a small message, or NULL. */
};

/* Returns a new message, which any thread may decode. May raise. */
struct message *copy_encode_values(struct vm *vm, lua_State *L, const struct values *values);

static inline struct message *copy_encode(struct vm *vm, lua_State *L, int first, int count,
                                          const char *label, int number) {
    return copy_encode_values(vm, L, &(struct values){first, count, label, number, NULL});
}

/* Encodes like copy_encode_values, but only lists the local channels that it meets in `movers`, and does not
 * move their values. It is for the `move` operation of a crossing. */
struct message *copy_encode_nested(struct vm *vm, lua_State *L, const struct values *values, int movers);
/* Encodes a host's plain values without a Lua state, on any thread. Returns NULL if there is no memory. */
struct message *copy_encode_plain(struct hub *hub, const corort_value *values, size_t count);

/* Pushes the values of a message, and returns their count. The message is not changed. With `is_job`, the
 * first value is a job's function, and an earlier job's closure is reused if it has no upvalue other than
 * _ENV. May raise, and may run `require` and the unpack functions of types. */
int copy_decode(struct vm *vm, lua_State *L, const struct message *message, bool is_job);

/* ---- Content hashes ---- */

/* Tables and buffers have no natural order, so as keys they are sorted by a hash of their contents. */

/* The hash looks through this many levels of nested tables. */
enum { CONTENT_HASH_DEPTH = 8 };

/* The context in which content hashes are computed. */
struct content_hash {
    const struct vm *vm;
    /* This is the stack index of a table that gives some objects a number or a name. Such an object is hashed
     * by that value alone. */
    int numbers;
    /* This is the stack index of the first of CONTENT_HASH_DEPTH tables, which cache the hashes at each
     * depth. They must start empty. */
    int memo;
};

/* Pops a value and returns its hash, which is the same on every machine. Runs no finalizer, but may raise. */
uint64_t content_hash_of(const struct content_hash *content_hash, lua_State *L, int depth);

/* Pushes a list of the keys of the table at the index `table`, without the integers from 1 to `length`. The
 * list is sorted by a hash of each key and its value. May raise. */
void push_sorted_keys(const struct content_hash *content_hash, lua_State *L, int table, lua_Integer length);

#endif
