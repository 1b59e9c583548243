/* The leading fields of Lua's private structs, as a stock build lays them out. The library runs on the host's
 * own build of Lua, so none of this may be relied on until it has been tested in a scratch state. layout.c
 * tests the structs here, and HAS_SHORTCUTS gives the result.
 *
 *     Here           In Lua        Here           In Lua
 *     raw_value      TValue        raw_upvalue    UpVal
 *     raw_call       CallInfo      raw_closure    LClosure
 *     raw_thread     lua_State     raw_field      Node
 *     raw_string     TString       raw_table      Table
 *     raw_userdata   Udata */
#ifndef CORORT_LUA_VM_LAYOUT_H
#define CORORT_LUA_VM_LAYOUT_H

#include "base/compiler.h"
#include "lua/vm/version.h"

#include <stddef.h>

/* ---- Scratch states ---- */

/* A scratch state is a small Lua state in which to examine Lua's private structs. It lies in one zeroed block
 * and nothing in it is ever freed, so a pointer can be checked before it is followed. */

enum {
    SCRATCH_STATE_SIZE = 24 << 10,
    SCRATCH_STATE_REACH = 512, /* This many bytes can safely be read from any address in the state. */
};

/* The caller zeroes this before scratch_state_open. */
struct scratch_state {
    size_t used;
    union max_align memory[SCRATCH_STATE_SIZE / sizeof(union max_align)];
};

/* Returns NULL on failure. */
lua_State *scratch_state_open(struct scratch_state *scratch_state);

struct scratch_state *scratch_state_of(lua_State *L);

/* Returns whether `address` is in memory that the scratch state L has allocated. */
bool scratch_state_has(lua_State *L, const void *address);

/* Calls `test` in a new scratch state whose collector is stopped, and returns whether it returned true. */
bool scratch_state_test(lua_CFunction test);

/* ---- Whether there are shortcuts ---- */

#if FOR_SPEED && !defined(CORORT_NO_SHORTCUTS) && !defined(lua_lock)
#define SHORTCUTS_ARE_BUILT 1
#else
#define SHORTCUTS_ARE_BUILT 0
#endif

/* True if the whole layout passed its test. layout_check sets it once, for the whole process. */
extern HIDDEN bool layout_holds;

#define HAS_SHORTCUTS (SHORTCUTS_ARE_BUILT && LIKELY(layout_holds))

/* Tests the layout in a scratch state. Only layout_check calls it. */
bool layout_is_as_expected(void);

/* ---- Lua's structs ---- */

/* The tags of values. */
enum {
    RAW_TYPE = 15, /* The mask for Lua's public type. */
    RAW_VARIANT = 1 << 4,
    RAW_COLLECTED = 1 << 6,
    RAW_FALSE = LUA_TBOOLEAN,
    RAW_TRUE = LUA_TBOOLEAN | RAW_VARIANT,
    RAW_INTEGER = LUA_TNUMBER,
    RAW_FLOAT = LUA_TNUMBER | RAW_VARIANT,
    RAW_SHORT_STRING = LUA_TSTRING | RAW_COLLECTED,
    RAW_TABLE = LUA_TTABLE | RAW_COLLECTED,
    RAW_LUA_FUNCTION = LUA_TFUNCTION | RAW_COLLECTED,
    RAW_BARE_FUNCTION = LUA_TFUNCTION | RAW_VARIANT, /* A C function without upvalues. */
    RAW_USERDATA = LUA_TUSERDATA | RAW_COLLECTED,
};

enum { SPARE_SLOTS = 5 }; /* The slots that Lua keeps beyond the end of a stack. */

enum {
    MARK_WHITE = 3 << 3,       /* In `marks`: one of these is set until the collector reaches the object. */
    MARK_BLACK = 1 << 5,       /* In `marks`: the object was traversed, so a store needs a write barrier. */
    LACKS_FINALIZER = 1 << 2,  /* In `lacks`: Lua has found that this metatable has no __gc. */
    LACKS_ARRAY_SIZE = 1 << 7, /* In `lacks`: the array part may be larger than `array_size`. */
};

union MAY_ALIAS any_value {
    void *pointer;
    lua_CFunction function;
    lua_Integer integer;
    lua_Number number;
};

/* Lua may use the padding after the tag, so never assign a whole raw_value to a slot. */
struct MAY_ALIAS raw_value {
    union any_value as;
    unsigned char tag;
};

struct MAY_ALIAS raw_call {
    struct raw_value *function, *top;
    struct raw_call *previous, *next;
};

struct MAY_ALIAS raw_thread {
    void *next;
    unsigned char type, marks, flags[VM_THREAD_FLAGS];
    struct raw_value *top;
    void *shared; /* The global state. */
    struct raw_call *call;
    struct raw_value *stack_end, *stack;
    void *upvalues;             /* The list of open upvalues. */
    struct raw_value *to_close; /* The highest to-be-closed slot, or `stack` if there is none. */
    void *links[3];
    struct raw_call first_call;
};

struct MAY_ALIAS raw_string {
    void *next;
    unsigned char type, marks, extra, length;
    unsigned hash;
    void *link;
    char text[]; /* This and `length` are valid only in a short string. */
};

struct MAY_ALIAS raw_upvalue {
    void *next;
    unsigned char type, marks;
    struct raw_value *value;
};

struct MAY_ALIAS raw_closure {
    void *next;
    unsigned char type, marks, upvalue_count;
    void *gray, *code;
    struct raw_upvalue *upvalues[];
};

struct MAY_ALIAS raw_field {
    union any_value value;
    unsigned char tag, key_tag;
    int next; /* The distance to the next field in the collision chain, or 0. */
    union any_value key;
};

struct MAY_ALIAS raw_table {
    void *next;
    unsigned char type, marks, lacks, field_bits; /* The hash part has 2^field_bits fields. */
    unsigned array_size;
    void *array;
    struct raw_field *fields;
};

/* Without user values, the data begins at `gray`. */
struct MAY_ALIAS raw_userdata {
    void *next;
    unsigned char type, marks;
    unsigned short value_count;
    size_t size;
    struct raw_table *metatable;
    void *gray;
    union MAY_ALIAS raw_user_value {
        struct raw_value value;
        LUAI_MAXALIGN;
    } values[];
};

static inline void *raw_data(struct raw_userdata *userdata) {
    return userdata->value_count ? (void *)&userdata->values[userdata->value_count] : (void *)&userdata->gray;
}

/* Returns the value at `index`, counted from 0, in the array part. Lua 5.5 splits the array: the values lie
 * before `array`, in reverse order, and the tags lie after it. */
static inline union any_value *raw_item(const struct raw_table *table, size_t index) {
    if (VM_SPLITS_ARRAYS) return (union any_value *)table->array - 1 - index;
    return &((struct raw_value *)table->array)[index].as;
}

/* Returns the tag at `index`, counted from 0, in the array part. */
static inline unsigned char *raw_item_tag(const struct raw_table *table, size_t index) {
    if (VM_SPLITS_ARRAYS) return (unsigned char *)table->array + sizeof(unsigned) + index;
    return &((struct raw_value *)table->array)[index].tag;
}

/* Searches the collision chain that starts at `field`. Returns NULL if the key is absent or its value is
 * nil. */
static inline struct raw_field *raw_follow(struct raw_field *field, const void *key, int tag) {
    for (; field->key_tag != tag || field->key.pointer != key; field += field->next)
        if (!field->next) return NULL;
    return field->tag & RAW_TYPE ? field : NULL;
}

/* Returns the field whose key is `short_string`, or NULL if the key is absent or its value is nil. */
static inline struct raw_field *raw_find(const struct raw_table *table,
                                         const struct raw_string *short_string) {
    return raw_follow(&table->fields[short_string->hash & ((1U << table->field_bits) - 1)], short_string,
                      RAW_SHORT_STRING);
}

/* Does the same as raw_find, for a key that is a collectable object but not a string. */
static inline struct raw_field *raw_find_object(const struct raw_table *table, const void *key, int tag) {
    return raw_follow(&table->fields[(unsigned)(uintptr_t)key % (((1U << table->field_bits) - 1) | 1)], key,
                      tag);
}

#endif
