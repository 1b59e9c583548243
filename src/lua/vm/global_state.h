/* Access to Lua's private global state, which all coroutines of a Lua state share. Only a rewindable runtime
 * needs it. It uses three things there:
 * - The collector's lists of objects, to find the userdata that have finalizers.
 * - The cache of lua_pushstring, from which long strings are removed while recording.
 * - The seed for hashing strings, which must be the same in a replay.
 *
 * The lists and the cache are located in a scratch state (layout.h). Functions that take a `struct
 * global_state` may be called only if global_state_is_known. */
#ifndef CORORT_LUA_VM_GLOBAL_STATE_H
#define CORORT_LUA_VM_GLOBAL_STATE_H

#include "lua/vm/version.h"

#include <stdbool.h>
#include <stdint.h>

/* The collector's lists. Each has its newest object first. */
enum object_list {
    OBJECTS_WITHOUT_FINALIZER, /* Objects with no finalizer still to run. */
    OBJECTS_FINALIZABLE,       /* Objects with a finalizer, which the collector has not yet found dead. */
    OBJECTS_PENDING,           /* Objects whose finalizers are about to run. */
    OBJECT_LISTS
};

/* Offsets in Lua's global state. They are all 0 if any of them was not found. */
struct global_state {
    uint16_t lists[OBJECT_LISTS];
    uint16_t string_cache, string_cache_end;
};

struct global_state global_state_find(void);

static inline bool global_state_is_known(const struct global_state *state) {
    return state->string_cache;
}

/* ---- The lists of objects ---- */

/* Returns the first userdata in a list, or NULL. The collector must not run during a walk of the list. */
void *first_userdata(const struct global_state *state, lua_State *L, enum object_list list);

/* Returns the next userdata in the same list, or NULL. */
void *next_userdata(const void *userdata);

/* Returns the number of objects of all types in a list. */
size_t count_objects(const struct global_state *state, lua_State *L, enum object_list list);

/* Pushes a userdata that was found in a list. A userdata in OBJECTS_WITHOUT_FINALIZER may be dead, so it may
 * be pushed only just after a full collection. */
void push_userdata(lua_State *L, void *userdata);

/* Returns the address by which the lists know the userdata on top of the stack. */
void *address_of_userdata(lua_State *L);

/* ---- The cache of strings ---- */

/* Removes the long strings from the cache, so that the next lua_pushstring of each makes a new string. It
 * does not call Lua, so an allocator may use it. `filler` comes from string_cache_filler. */
void uncache_long_strings(const struct global_state *state, lua_State *L, void *filler);

/* Returns the address of a string that is never collected. */
void *string_cache_filler(lua_State *L);

/* ---- A fixed seed ---- */

/* Makes a state whose strings have the same hashes in every process, so that `pairs` gives them in the same
 * order. Sets *fixed to false if this build of Lua does not allow that. Returns NULL if out of memory. */
lua_State *vm_new_fixed_state(lua_Alloc allocate, void *user, bool *fixed);

#endif
