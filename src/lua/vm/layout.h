/* How Lua's private records begin, if it is a stock build. None of this may be relied on until it has been
 * seen to hold in a scratch state: internals.c and layout.c do that. */
#ifndef CORORT_LUA_VM_LAYOUT_H
#define CORORT_LUA_VM_LAYOUT_H

#include "base/compiler.h"
#include "lua/vm/version.h"

#include <stddef.h>

/* A Lua state in which to look at Lua's private records. It lies in zeroed memory of ours, so a pointer can
 * be checked before it is followed, and nothing in it is ever freed. */

enum {
    SCRATCH_STATE_SIZE = 24 << 10,
    SCRATCH_STATE_REACH = 512, /* so many bytes can be read from any address in it */
};

/* Starts out zeroed. */
struct scratch_state {
    size_t used;
    union max_align memory[SCRATCH_STATE_SIZE / sizeof(union max_align)];
};

/* NULL on failure. */
lua_State *scratch_state_open(struct scratch_state *scratch_state);
struct scratch_state *scratch_state_of(lua_State *L);
bool scratch_state_has(lua_State *L, const void *address);

#if FOR_SPEED && !defined(CORORT_NO_SHORTCUTS) && !defined(lua_lock)
#define SHORTCUTS_ARE_BUILT 1
#else
#define SHORTCUTS_ARE_BUILT 0
#endif

/* Whether all of it does. It is a fact about the process, and is set once, by layout_check. */
extern HIDDEN bool layout_holds;

#define HAS_SHORTCUTS (SHORTCUTS_ARE_BUILT && LIKELY(layout_holds))

/* Tests the layout in a state of its own. Only layout_check calls it. */
bool layout_is_as_expected(void);

enum {
    RAW_TYPE = 15, /* the bits that are one of Lua's public types */
    RAW_VARIANT = 1 << 4,
    RAW_COLLECTED = 1 << 6,
    RAW_FALSE = LUA_TBOOLEAN,
    RAW_TRUE = LUA_TBOOLEAN | RAW_VARIANT,
    RAW_INTEGER = LUA_TNUMBER,
    RAW_FLOAT = LUA_TNUMBER | RAW_VARIANT,
    RAW_SHORT_STRING = LUA_TSTRING | RAW_COLLECTED,
    RAW_TABLE = LUA_TTABLE | RAW_COLLECTED,
    RAW_LUA_FUNCTION = LUA_TFUNCTION | RAW_COLLECTED,
    RAW_BARE_FUNCTION = LUA_TFUNCTION | RAW_VARIANT, /* of C's, without upvalues */
    RAW_USERDATA = LUA_TUSERDATA | RAW_COLLECTED,
};

enum { SPARE_SLOTS = 5 }; /* beyond the end of a stack */

enum {
    MARK_BLACK = 1 << 5,       /* the collector is done with it, and must be told of what it is given */
    LACKS_FINALIZER = 1 << 2,  /* a metatable has been found to have no __gc */
    LACKS_ARRAY_SIZE = 1 << 7, /* a table's array is larger than it says */
};

union MAY_ALIAS any_value {
    void *pointer;
    lua_CFunction function;
    lua_Integer integer;
    lua_Number number;
};

/* The bytes after the tag may be in use. */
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
    void *shared;
    struct raw_call *call;
    struct raw_value *stack_end, *stack;
    void *upvalues;
    struct raw_value *to_close; /* the highest such slot, or else the lowest of all */
    void *links[3];
    struct raw_call first_call;
};

struct MAY_ALIAS raw_string {
    void *next;
    unsigned char type, marks, extra, length;
    unsigned hash;
    void *link;
    char text[]; /* of a short one, as is the length */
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
    int next;
    union any_value key;
};

struct MAY_ALIAS raw_table {
    void *next;
    unsigned char type, marks, lacks, field_bits;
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

/* These two take a place in the array, from 0. A split one has its values before it, and its tags after. */
static inline union any_value *raw_item(const struct raw_table *table, size_t place) {
    if (VM_SPLITS_ARRAYS) return (union any_value *)table->array - 1 - place;
    return &((struct raw_value *)table->array)[place].as;
}

static inline unsigned char *raw_item_tag(const struct raw_table *table, size_t place) {
    if (VM_SPLITS_ARRAYS) return (unsigned char *)table->array + sizeof(unsigned) + place;
    return &((struct raw_value *)table->array)[place].tag;
}

/* From the text of a short one. */
static inline const struct raw_string *raw_string_of(const char *text) {
    return (const void *)(text - offsetof(struct raw_string, text));
}

static inline struct raw_field *raw_follow(struct raw_field *field, const void *key, int tag) {
    for (; field->key_tag != tag || field->key.pointer != key; field += field->next)
        if (!field->next) return NULL;
    return field->tag & RAW_TYPE ? field : NULL;
}

/* These two give NULL if the table has no such key, or nil under it. */
static inline struct raw_field *raw_find(const struct raw_table *table,
                                         const struct raw_string *short_string) {
    return raw_follow(&table->fields[short_string->hash & ((1U << table->field_bits) - 1)], short_string,
                      RAW_SHORT_STRING);
}

/* For a key that is collected, and no string. */
static inline struct raw_field *raw_find_object(const struct raw_table *table, const void *key, int tag) {
    return raw_follow(&table->fields[(unsigned)(uintptr_t)key % (((1U << table->field_bits) - 1) | 1)], key,
                      tag);
}

#endif
