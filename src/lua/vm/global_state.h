/* The private records that all the coroutines of a Lua state share: the collector's lists of objects, and the
 * cache of lua_pushstring. Only a rewindable runtime needs them. They are found in a scratch state. */
#ifndef CORORT_LUA_VM_GLOBAL_STATE_H
#define CORORT_LUA_VM_GLOBAL_STATE_H

#include "lua/vm/version.h"

#include <stdbool.h>
#include <stdint.h>

/* Each list has the newest object first. */
enum object_list {
    OBJECTS_PLAIN,       /* those that have no finalizer to come */
    OBJECTS_FINALIZABLE, /* those that have one, and that the collector has not yet found dead */
    OBJECTS_PENDING,     /* those whose finalizers are about to run */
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

/* Walks the userdata of a list, and gives NULL after the last. The collector must not run in between. */
void *first_userdata(const struct global_state *state, lua_State *L, enum object_list list);
void *next_userdata(const void *userdata);
/* How many objects of any type the list has. */
size_t count_objects(const struct global_state *state, lua_State *L, enum object_list list);

/* Pushes a userdata by its address in such a list. One in OBJECTS_PLAIN may be dead, and so may be pushed
 * only right after a full collection. */
void push_userdata(lua_State *L, void *userdata);
/* That address, for the userdata on top. */
void *address_of_userdata(lua_State *L);

/* Takes the long strings out of the cache, so that the next lua_pushstring of each makes a new one. It calls
 * nothing of Lua's, and so an allocator may use it. `filler` is from string_cache_filler. */
void uncache_long_strings(const struct global_state *state, lua_State *L, void *filler);
/* The address of a string that is never collected. */
void *string_cache_filler(lua_State *L);

/* A Lua state whose strings hash alike in every process, so that `pairs` gives them in one order. */

/* NULL without memory. *fixed is false if this build of Lua did not let it be done. */
lua_State *vm_new_fixed_state(lua_Alloc allocate, void *user, bool *fixed);

#endif
