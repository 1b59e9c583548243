/* A record says what a module, or a portable table, was when it was made: so a patch can be told from the
 * original. It lasts as long as its value or any of its functions. Any of these may raise. */
#ifndef CORORT_LUA_SHARE_RECORDS_H
#define CORORT_LUA_SHARE_RECORDS_H

#include "lua/share/copier.h"

/* Its user values. */
enum {
    RECORD_NAME = 1,
    RECORD_VALUE,
    RECORD_ORIGINALS,           /* its functions as they were, by key; nil until they are noted */
    RECORD_KEYS,                /* the key of each that crosses by name */
    RECORD_CHUNK,               /* of a module: what `require` ran, if that was a Lua file */
    RECORD_HOME = RECORD_CHUNK, /* of a portable table: the name of the module that registered it, if any */
};

enum record_kind {
    RECORD_OF_MODULE,
    RECORD_OF_STANDARD, /* a module that every state starts with */
    RECORD_OF_PORTABLE,
    RECORD_OF_WATCHED, /* a table that decides what code runs, but has no name */
};

struct record {
    enum record_kind kind;
    bool exact;      /* its originals were noted as the load ended, so none of them is a patch */
    bool by_hand;    /* a script made it, outside any `require` */
    bool is_part;    /* a watched table that is a field: its home is the module, and its name the key */
    uint32_t reload; /* main thread: which reload this was, or 0. Worker: the reloads of its edition */
    /* What a worker last found in its value; see jobs/patches.c. */
    uint64_t shape;
    size_t functions;
};

/* Pops a name and a value, and pushes their record, which takes the place of any other by that name. */
struct record *record_push(struct vm *vm, lua_State *L, enum record_kind kind);

/* These take the record's absolute stack index. */
/* Pops a value, which the record stands for from now on. */
void record_bind(struct vm *vm, lua_State *L, int record);
/* Queues it for modules_catch_up. A worker's queue is also the list of what a job must not patch. */
void record_enlist(struct vm *vm, lua_State *L, int record);
/* Notes the functions that its value has now. Unless it is exact, those of other files are left out. */
void record_note_originals(lua_State *L, int record);
/* Gives names to the originals that have none. */
void record_name_originals(struct vm *vm, lua_State *L, int record);
/* Whether it still stands for what its name does. */
bool record_is_current(const struct vm *vm, lua_State *L, int record);

/* Pushes the file name that the function on top was written in, as lua_Debug.source has it. */
const char *push_source(lua_State *L);
/* Whether the function on top is in C, or was written in the file of a module. */
bool is_code_of_module(const struct vm *vm, lua_State *L);
/* Whether the key and the value on top, in the global table, are one of Lua's own functions. */
bool is_standard_global(lua_State *L);
bool is_standard_module(const char *name);

/* Replaces the key on top with its value in a kept table, and returns the type. */
static ALWAYS_INLINE int kept_get(const struct vm *vm, lua_State *L, int table) {
    lua_xmove(L, vm->store, 1);
    int type = lua_rawget(vm->store, table);
    lua_xmove(vm->store, L, 1);
    return type;
}

/* The address of a C function differs from run to run. Among keys that come and go, it would decide when the
 * table is rehashed, and so change a replay. */
static inline enum kept names_table_for(lua_State *L, int index) {
    return lua_iscfunction(L, index) ? KEPT_C_NAMES : KEPT_NAMES;
}

/* Replaces the value on top with the record that gives it a name, or nil. Returns the type. */
static ALWAYS_INLINE int record_find(const struct vm *vm, lua_State *L) {
    return kept_get(vm, L, names_table_for(L, -1));
}

/* Pops a key and a value into a kept table. */
static inline void kept_set(const struct vm *vm, lua_State *L, int table) {
    vm_push_kept(vm, L, table);
    lua_insert(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

#endif
