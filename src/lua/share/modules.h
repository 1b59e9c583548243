/* What a Lua state has loaded. Each load leaves a record, and on the main thread a reload starts a new
 * code version for the workers. A metatable on package.loaded reports new entries, so that no copy has to
 * search for them. Any of these may raise. */
#ifndef CORORT_LUA_SHARE_MODULES_H
#define CORORT_LUA_SHARE_MODULES_H

#include "lua/share/copier.h"
#include "lua/vm/vm.h"
#include "work/code_version.h"

#include <corort/corort.h>

/* A record says what a module, or a portable table, was when it was made: so a patch can be told from the
 * original. It lasts as long as its value or any of its functions. Any of these may raise. */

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
    uint32_t reload; /* main thread: which reload this was, or 0. Worker: the reloads of its code version */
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

/* What the third argument of rt.portable, or corort_portable, has declared of a type of userdata. A type is
 * known by its metatable. */

struct declaration {
    corort_rewind rewind;
};

/* Reads the table of options at `index`. May raise. */
struct declaration declaration_read(lua_State *L, int index);
/* Declares the type whose metatable is at that index. May raise. */
void declaration_add(struct vm *vm, lua_State *L, int metatable, struct declaration declaration);
/* What was declared for the metatable on top, or NULL. Needs one stack slot, and never raises. */
const struct declaration *declaration_find(const struct vm *vm, lua_State *L);

/* A job has no standard library that the game's state lacks. Hosts also take single functions out, such as
 * os.execute, so those that reach outside the state are followed one by one. Both functions may raise. */

/* About how many fields libraries_find_missing reads. */
enum { LIBRARY_FIELDS = 80 };

/* For a worker's new state. */
void libraries_remove(const struct vm *vm, lua_State *L, struct missing_libraries missing);

/* Adopts what is loaded already. `search` takes the place of the searcher of Lua files, which becomes its
 * second upvalue; NULL is the main thread's. */
void modules_open(struct vm *vm, lua_State *L, lua_CFunction search);
/* Takes the metatable and the searcher out of a state that lives on. */
void modules_restore(struct vm *vm, lua_State *L);

/* For a searcher, with the name at index 1. Leaves that and the two results of Lua's own. */
void modules_search_files(lua_State *L);
/* For a searcher: the chunk at index 2 is about to be run. */
void modules_expect(struct vm *vm, lua_State *L);
/* Adds the chunk on top to an code version. False if that has other code for the module. */
bool modules_add_code(struct code_version *code_version, lua_State *L, const char *name);

void modules_index(struct vm *vm, lua_State *L);

/* Brings the names, and the code version if there is one, up to date with the loads that were reported. */
static inline void modules_catch_up(struct vm *vm, lua_State *L) {
    const struct modules *modules = &vm->copier->modules;
    if (UNLIKELY(modules->indexed < modules->enlisted || modules->outdated)) modules_index(vm, L);
}

/* For a job that starts in that frame. It also looks for entries that were overwritten or removed. */
struct code_version *modules_code_version(struct vm *vm, lua_State *L, uint64_t frame);
/* For when the state has been put back to before a reload, whose code the workers may have. Never raises. */
void modules_start_afresh(struct vm *vm);
/* Makes originals of all that is there now, when a host has prepared the state. */
void modules_accept(struct vm *vm, lua_State *L);

/* Pushes the name of the module that `require` is loading, or nil. Returns whether there is one. */
bool modules_push_loading(const struct vm *vm, lua_State *L);

/* Modules, the functions that they were loaded with, and portable tables cross threads by name. Finding a
 * name costs the same however much is loaded. Any of these may raise. */

enum name_kind {
    NAME_OF_MODULE,
    NAME_OF_FUNCTION,
    NAME_OF_PORTABLE,
    NAME_OF_LENT, /* a portable table that no module registered, so its contents go along */
};

/* It goes with two strings on the stack: the module's name, and the key or portable name. */
struct name {
    uint64_t code;   /* if not 0, a hash that the function's code must have */
    uint32_t reload; /* if not 0, a worker whose code version is from before this reload has old code */
    uint32_t kind;
};

/* If the value has a name, pushes its two strings. modules_catch_up comes first. */
bool names_find(struct vm *vm, lua_State *L, int index, struct name *name);
/* The same by a search, for a C function that was added to a module after its load. */
bool names_search(struct vm *vm, lua_State *L, int index, struct name *name);

/* Replaces the two strings with what they stand for in this state. `newer` is an code version with the
 * reload. */
void names_look_up(struct vm *vm, lua_State *L, struct name name, struct code_version *newer);
/* Replaces the name on top with the portable table that has it; if there is none, with a new one, and then
 * returns false. */
bool names_borrow(struct vm *vm, lua_State *L);
/* Forgets the portable tables that belong to no module, at the end of a job. */
void names_forget_lent(struct vm *vm, lua_State *L);

/* As rt.portable, for a stack that has just the name and the table. It leaves them there. */
void names_add_portable(struct vm *vm, lua_State *L);

extern const struct bindings PORTABLE_LIBRARY;

#endif
