/* Making objects, and reading the options that all ways of starting something share.
 *
 * Everything that can fail is done before the tree changes, so an error leaves nothing half made. An object
 * whose owner has been killed is "born cancelled": the script gets a cancelled handle, and no node is made.
 *
 * A function that starts something takes these steps:
 *
 *     options_begin, options_read     Find the owner, and check the arguments.
 *     options_vacate_key              Kill the object that has the same key.
 *     object_create                   Push the handle, and make the object.
 *     ...                             Set up the kind's own fields.
 *     object_take_key                 Give the key to the new object. */
#ifndef CORORT_LUA_RUNTIME_BIRTH_H
#define CORORT_LUA_RUNTIME_BIRTH_H

#include "lua/runtime/handle.h"
#include "lua/runtime/runtime.h"
#include "lua/vm/errors.h"

/* ---- Making objects ---- */

/* An origin describes an object that is about to be made. */
struct origin {
    struct object *owner; /* If this is NULL, the object is born cancelled. */
    bool through_scope;   /* The call is a method of a scope, which is at index 1. */
    bool shares_site;     /* Use the site of the running object, and do not look for a line. */
    enum segment segment;
    int name, key; /* Stack indexes, or 0. */
};

/* Returns how many user values the handle needs: one for its outcome, and another if it has a name. */
static inline int origin_user_values(const struct origin *origin) {
    return origin->name ? HANDLE_NAME : 1;
}

/* Makes an object for the new handle on top, and leaves `anchors` anchors reserved for the caller. If the
 * object is born cancelled, this marks the handle cancelled and returns NULL. It may raise, but only before
 * the tree has changed. */
struct object *object_create_for(struct corort *rt, lua_State *L, const struct origin *origin,
                                 enum node_kind kind, struct handle *handle, uint32_t anchors);

/* Pushes a new handle of this type, and calls object_create_for. */
static ALWAYS_INLINE struct object *object_create(struct corort *rt, lua_State *L,
                                                  const struct origin *origin, enum node_kind kind,
                                                  enum type type, uint32_t anchors) {
    struct handle *handle = vm_new(&rt->vm, L, type, sizeof *handle, origin_user_values(origin));
    return object_create_for(rt, L, origin, kind, handle, anchors);
}

/* Makes an object that has neither a name nor a key, for an owner that is alive, and gives it the spare
 * handle of its slot. Returns NULL if there is no such handle, or if object_create_for might have more to do.
 * Never raises. */
struct object *object_create_with_spare(struct corort *rt, const struct origin *origin, enum node_kind kind,
                                        enum type type, struct site site, struct spare_handle **handle);

/* Makes an object that has no handle, such as a combinator's entry. Returns NULL if there is no memory. */
struct object *object_create_hidden(struct corort *rt, struct object *owner, enum node_kind kind);

/* ---- Keys ----
 *
 * A key names at most one object in a scope. Starting another object with the same key kills the earlier
 * one. */

/* Pushes a scope's table of handles by key, and makes it if there is none. May raise. */
void scope_push_keys(struct corort *rt, lua_State *L, struct object *scope);

/* Returns the object that now has the origin's key, or NULL. */
struct object *object_with_key(const struct corort *rt, lua_State *L, const struct origin *origin);

/* Kills the object that now has the origin's key. Returns whether there was such an object. */
bool object_vacate_key(struct corort *rt, lua_State *L, const struct origin *origin);

/* Gives the origin's key, if any, to a new object that is fully set up and whose handle is on top. If a
 * cleanup has started something under that key since object_vacate_key, this kills it. A kill runs scripts,
 * so the result says whether the new object is still active. */
bool object_take_key(struct corort *rt, lua_State *L, const struct origin *origin, struct object *object);

/* ---- Options ----
 *
 * An unknown option raises an error that lists the known options. */

/* Each kind's list of option names begins with these. */
#define COMMON_OPTION_NAMES "name", "segment", "key"
enum { OPTION_NAME, OPTION_SEGMENT, OPTION_KEY, FIRST_OWN_OPTION };

struct option_set {
    const char *const *names;
    unsigned left_out; /* A bit for each name that this call does not accept. */
    /* Reads the value on top, which belongs to one of the kind's own options. */
    void (*read)(lua_State *L, int which, const char *name, void *into);
};

struct options {
    struct corort *rt;
    struct origin origin;
    int first, last;     /* The stack indexes of the remaining arguments. */
    bool owner_is_fixed; /* C code has named the owner. */
};

/* Begins to read the arguments of a function such as rt.spawn or, with `through_scope`, scope:spawn. */
void options_begin(struct options *options, lua_State *L, bool through_scope);

/* Begins a start that C code asks for. If `scope` is NULL, the running script decides the owner. */
void options_begin_in(struct options *options, struct corort *rt, struct object *scope);

/* Reads the table of options at `index`. Values that are needed later are left on the stack. */
void options_read(struct options *options, lua_State *L, int index, const struct option_set *set, void *into);

/* Reads the first argument as options, if it is a table that cannot be called. */
static inline void options_read_leading(struct options *options, lua_State *L, const struct option_set *set,
                                        void *into) {
    if (lua_istable(L, options->first) && !has_call_metamethod(L, options->first))
        options_read(options, L, options->first++, set, into);
}

/* Call this after a script or a sweep has run, because the owner may have been freed or spliced out. */
static inline void options_find_owner_again(struct options *options, lua_State *L) {
    if (options->origin.through_scope)
        options->origin.owner = object_at(options->rt, L, 1);
    else if (!options->owner_is_fixed)
        options->origin.owner = runtime_owner(options->rt);
}

/* Kills the object that has the same key. Call it only once the arguments are known to be valid. Returns
 * whether it killed anything, in which case scripts may have run. */
static inline bool options_vacate_key(struct options *options, lua_State *L) {
    if (LIKELY(!options->origin.key) || !object_vacate_key(options->rt, L, &options->origin)) return false;
    options_find_owner_again(options, L);
    return true;
}

/* Raises unless the argument at `index` can be called. */
void options_check_function(const struct options *options, lua_State *L, int index);

/* Defines rt_NAME and scope_NAME, which call start_NAME(L, options). */
#define DEFINE_STARTERS(name)                                                                                \
    static int rt_##name(lua_State *L) {                                                                     \
        struct options options;                                                                              \
        options_begin(&options, L, false);                                                                   \
        return start_##name(L, &options);                                                                    \
    }                                                                                                        \
    static int scope_##name(lua_State *L) {                                                                  \
        struct options options;                                                                              \
        options_begin(&options, L, true);                                                                    \
        return start_##name(L, &options);                                                                    \
    }

#endif
