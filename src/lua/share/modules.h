/* Tracks the modules that a Lua state has loaded, so that code can cross threads by name.
 *
 * When a job is given a module, or one of a module's functions, the message holds only a name. The worker
 * requires the module itself, and looks the name up:
 *
 *     main thread                      message                worker
 *     local ai = require "ai"
 *     a job is given ai.find_path  ->  "ai", "find_path"  ->  require("ai").find_path
 *
 * These terms are used in this folder:
 * - A "record" describes a module or a portable table as it was when it was made. It is a userdata, and lives
 *   as long as its value or any of the value's functions.
 * - A record's "originals" are the functions that its value had then. Originals cross by name. A Lua function
 *   that a script puts there later is a "patch", and is copied.
 * - A record is "current" while its name still refers to it. A reload makes a new record.
 * - A portable table (rt.portable) is "lent" if it was registered outside any module. The other thread cannot
 *   load it, so its contents cross together with its name.
 * - A "code version" (work/code_version.h) is the fixed code that workers load. When the main thread reloads
 *   a module, it starts a new code version.
 *
 * A metatable on package.loaded reports each new entry, so a copy need not search the modules, and finding a
 * name costs the same however much is loaded. Nothing reports an entry that is overwritten or removed, so the
 * main thread "reviews" package.loaded when a job starts.
 *
 * Treat every function here as one that may raise, unless its comment says otherwise. */
#ifndef CORORT_LUA_SHARE_MODULES_H
#define CORORT_LUA_SHARE_MODULES_H

#include "lua/share/copier.h"
#include "lua/vm/vm.h"
#include "work/code_version.h"

#include <corort/corort.h>

/* ---- Kept tables ---- */

/* Replaces the key on top with its value in a kept table, and returns the value's type. Never raises. */
static ALWAYS_INLINE int kept_get(const struct vm *vm, lua_State *L, int table) {
    lua_xmove(L, vm->store, 1);
    int type = lua_rawget(vm->store, table);
    lua_xmove(vm->store, L, 1);
    return type;
}

/* Pops a key and a value, and stores them in a kept table. */
static inline void kept_set(const struct vm *vm, lua_State *L, int table) {
    vm_push_kept(vm, L, table);
    lua_insert(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

/* ---- Records (records.c) ---- */

/* These are the user values of a record. */
enum {
    RECORD_NAME = 1,
    RECORD_VALUE,
    RECORD_ORIGINALS, /* The originals by key, or nil until they are noted. */
    RECORD_KEYS,      /* By function, the key of each original that crosses by name. */
    RECORD_CHUNK,     /* For a module: the chunk that `require` ran, if a worker can run it. */
    RECORD_MODULE =
        RECORD_CHUNK, /* For a portable table: the name of the module that registered it, or nil. */
};

enum record_kind {
    RECORD_OF_MODULE,
    RECORD_OF_STANDARD, /* A module that every state starts with. */
    RECORD_OF_PORTABLE,
    RECORD_OF_WATCHED, /* A table that does not cross by name, but that a worker checks for patches. */
};

struct record {
    enum record_kind kind;
    bool exact;   /* The originals were noted as the load ended, so none of them is a patch. */
    bool by_hand; /* A script made it outside any `require`. For modules, only workers set this. */
    /* A worker cannot load the module as the game did, as when it has a sandbox. So it crosses as a copy. */
    bool is_local;
    /* This is set for a watched table that is a field of a module. RECORD_MODULE is then the module's table,
     * and RECORD_NAME is the field's key. */
    bool is_subtable;
    /* On the main thread, this is the number of the reload that made the record, or 0. On a worker, it is the
     * `reloads` of the code version that the module was loaded from. */
    uint32_t reload;
    uint64_t shape;   /* A hash of the functions that a worker last found in the value; see jobs/patches.c. */
    size_t functions; /* The number of originals. */
};

/* Pops a name and a value, and pushes a new record for them. It replaces any earlier record of that name. */
struct record *record_push(struct vm *vm, lua_State *L, enum record_kind kind);

/* In the functions below, `record` is the absolute stack index of a record. */

/* Pops a value, and makes it the record's value. */
void record_bind(struct vm *vm, lua_State *L, int record);
/* Queues the record for modules_catch_up. A worker keeps the queue as its list of what a job must not
 * patch. */
void record_enlist(struct vm *vm, lua_State *L, int record);
/* Notes the functions that the record's value has now as its originals. Unless the record is exact, functions
 * from other files are left out, because they may be patches. */
void record_note_originals(lua_State *L, int record);
/* Gives a name to each original that can cross by name and has none yet. */
void record_name_originals(struct vm *vm, lua_State *L, int record);
/* Returns whether the record is the latest of its name. A module's value must also be in package.loaded. */
bool record_is_current(const struct vm *vm, lua_State *L, int record);

/* Returns the kept table that maps the value at `index` to its record. C functions have a table of their own,
 * because their addresses differ from run to run. Among keys that come and go, those addresses would decide
 * when the table is rehashed, and so change a replay. */
static inline enum kept names_table_for(lua_State *L, int index) {
    return lua_iscfunction(L, index) ? KEPT_C_NAMES : KEPT_NAMES;
}

/* Replaces the value on top with the record that gives it a name, or with nil. Returns the result's type. */
static ALWAYS_INLINE int record_find(const struct vm *vm, lua_State *L) {
    return kept_get(vm, L, names_table_for(L, -1));
}

/* Pushes and returns the source of the function on top, as "@file", or "" if it does not come from a file. */
const char *push_source(lua_State *L);
/* Returns whether the function on top is a C function, or was written in the file of a module. */
bool is_code_of_module(const struct vm *vm, lua_State *L);
/* For a key and a value of the global table, on top: returns whether they are one of Lua's own functions. */
bool is_standard_global(lua_State *L);
/* Returns whether `name` is one of Lua's standard libraries, or "corort". */
bool is_standard_module(const char *name);

/* ---- Declared types (types.c) ---- */

/* The third argument of rt.portable, or corort_portable, declares how a class or a type of userdata is
 * treated. The type is identified by its metatable. A declaration is a userdata with these user values. */
enum {
    DECLARED_NAME = 1,
    DECLARED_PACK,
    DECLARED_UNPACK,
    DECLARED_IDENTITY,
};

struct declaration {
    corort_rewind rewind;
    bool packs, has_identity;
    bool is_borrowed; /* It came in a message, and on a worker it lasts only until the job ends. */
};

/* Pushes a new declaration, from the name and the table of options at these absolute indexes. */
struct declaration *declaration_push(lua_State *L, int name, int how);
/* Pops a declaration, and gives it to the type whose metatable is at the absolute index `metatable`. */
void declaration_add(struct vm *vm, lua_State *L, int metatable);
/* Returns the declaration for the metatable on top, or NULL. Needs one stack slot, and never raises. */
const struct declaration *declaration_find(const struct vm *vm, lua_State *L);
/* Removes the borrowed declarations. Never raises. */
void declarations_forget_borrowed(const struct vm *vm, lua_State *L);

/* If the value at `index` is an instance of a type that packs, pushes its declaration and returns true. */
bool type_push_packer(const struct vm *vm, lua_State *L, int index);
/* Does the same for the type whose portable name is at the index `name`. */
bool type_push_named(const struct vm *vm, lua_State *L, int name);
/* Pushes the data of the value at the absolute index `value` and returns true, or pushes why it has none. */
bool type_pack(struct vm *vm, lua_State *L, int declaration, int value);
/* Replaces the data on top with the value that is made from it. */
void type_unpack(lua_State *L, int declaration);

/* Returns the address of the value at `index`. For a userdata with an identity, it is that of a token which
 * all userdata of that identity share, and which lives as long as any of them. A userdata keeps its first
 * token, so its tweens are still found after the thing that it stood for has gone. */
const void *type_address_of(struct vm *vm, lua_State *L, int index);
/* Returns what type_address_of has returned for the value before. Needs one stack slot, and never raises. */
const void *type_known_address_of(const struct vm *vm, lua_State *L, int index);

/* ---- Searching (searchers.c) ---- */

/* Has `require` call `search` in place of its searchers. Its upvalue is the vm. The main thread passes NULL.
 */
void searchers_open(struct vm *vm, lua_State *L, lua_CFunction search);
void searchers_close(struct vm *vm, lua_State *L);
/* Tries package.searchers for the module whose name is at the absolute index `name`. Pushes the loader and
 * its data and returns true, or pushes the reasons and nil. */
bool searchers_run(const struct vm *vm, lua_State *L, int name);
/* Returns whether package.searchers is as Lua made it, and package.preload has only C functions. */
bool searchers_are_stock(const struct vm *vm, lua_State *L);
/* Searches the runtime's state for the module that a worker has asked for. Never raises. */
void searchers_run_for_worker(struct vm *vm, lua_State *L, struct code_request *request);
/* Returns whether a copy of the loader would do the same on another thread: it is a Lua function that needs
 * nothing but the globals. `loader` is an absolute index, and the loader's data is in the next slot. */
bool loader_is_self_contained(const struct vm *vm, lua_State *L, int loader);
/* Notes that a loader is about to run. The stack has the module's name, the loader and its data at 1 to 3.
 *
 * KEPT_CHUNKS then has a self-contained loader under the name. For a loader that a worker could neither copy
 * nor find, it has a list instead, which holds the loader if that is a whole file. */
void modules_expect(struct vm *vm, lua_State *L);

/* ---- Loading (modules.c) ---- */

/* Makes records for the modules that are already loaded, and starts to track loads. `search` is for
 * searchers_open. */
void modules_open(struct vm *vm, lua_State *L, lua_CFunction search);
/* Removes the metatable and the searcher from a state that outlives the runtime. */
void modules_restore(struct vm *vm, lua_State *L);
/* Accepts all the functions that modules have now as originals. It is called when the host has prepared a
 * worker's state, so that the host's changes do not count as patches. */
void modules_accept(struct vm *vm, lua_State *L);
/* Removes from a worker's new state the standard libraries and functions that the game's state lacks. */
void libraries_remove(const struct vm *vm, lua_State *L, struct missing_libraries missing);

/* Notes that a module has new code, though its value is the same. The stack is as for modules_expect, and
 * then has nil, or a table with the fields that the module's file gave it. */
void modules_note_reload(struct vm *vm, lua_State *L);

/* Pushes the name of the module that `require` is loading and returns true, or pushes nil and returns
 * false. */
bool modules_push_loading(const struct vm *vm, lua_State *L);

/* This is the slow path of modules_catch_up. */
void modules_index(struct vm *vm, lua_State *L);

/* Brings the names, and the code version if there is one, up to date with the loads that were reported. */
static inline void modules_catch_up(struct vm *vm, lua_State *L) {
    const struct modules *modules = &vm->copier->modules;
    if (UNLIKELY(modules->indexed < modules->enlisted || modules->outdated)) modules_index(vm, L);
}

/* ---- Code versions (modules.c) ---- */

/* Returns the code version for a job that starts in `frame`. It reviews package.loaded first. */
struct code_version *modules_code_version(struct vm *vm, lua_State *L, uint64_t frame);
/* Adds the chunk on top to a code version. Returns false if the version has other code for that module. */
bool modules_add_code(struct code_version *code_version, lua_State *L, const char *name);
/* Forces a new code version. It is needed when the state has been restored to a time before a reload, because
 * the workers may have the reloaded code. Never raises. */
void modules_start_afresh(struct vm *vm);

/* ---- Names (names.c) ---- */

enum name_kind {
    NAME_OF_MODULE,
    NAME_OF_FUNCTION,
    NAME_OF_PORTABLE,
    NAME_OF_LENT,
};

/* A name consists of this struct and two strings on the Lua stack. The first string is the module's name, and
 * the second is the function's key or the portable name. */
struct name {
    uint64_t code;   /* If not 0, the hash that the function's code must have. */
    uint32_t reload; /* If not 0, a code version from before this reload has old code for the module. */
    uint32_t kind;   /* An enum name_kind. */
};

/* If the value at `index` has a name, fills in `name`, pushes its two strings and returns true. Call
 * modules_catch_up first. */
bool names_find(struct vm *vm, lua_State *L, int index, struct name *name);
/* Works like names_find, but searches all modules. It finds C functions that a module gained after its
 * load. */
bool names_search(struct vm *vm, lua_State *L, int index, struct name *name);

/* Replaces the two strings of a name with the value that they refer to in this state. If `name.reload` is not
 * 0, `newer` is a code version that includes that reload; otherwise it is NULL. */
void names_look_up(struct vm *vm, lua_State *L, struct name name, struct code_version *newer);
/* Replaces the portable name on top with its table, and returns true. If the name is unknown, registers a
 * new, empty table as lent, uses that table, and returns false. */
bool names_borrow(struct vm *vm, lua_State *L);
/* Forgets all lent tables and borrowed declarations. A worker calls it at the end of a job. */
void names_forget_lent(struct vm *vm, lua_State *L);

/* Works like names_find, for the portable table whose name is at `index`. Returns false, and pushes nothing,
 * if there is none or it is lent. */
bool names_find_portable(struct vm *vm, lua_State *L, int index, struct name *name);

/* This is rt.portable, without its check that the library may be used. */
int names_declare(struct vm *vm, lua_State *L);

extern const struct bindings PORTABLE_LIBRARY;

#endif
