/* Making objects. Whatever can fail is done before the tree changes, so an error leaves nothing half made. */
#ifndef CORORT_LUA_RUNTIME_BIRTH_H
#define CORORT_LUA_RUNTIME_BIRTH_H

#include "lua/runtime/handle.h"
#include "lua/runtime/runtime.h"
#include "lua/vm/errors.h"

/* What a new object is to be. `name` and `key` are stack indexes, or 0. */
struct origin {
    struct object *owner; /* NULL: it is born cancelled */
    bool through_scope;
    bool shares_site; /* with the object whose turn it is, so no line is looked for */
    enum segment segment;
    int name, key;
};

/* For a handle: one for its outcome, and one for a name. */
static inline int origin_user_values(const struct origin *origin) {
    return origin->name ? HANDLE_NAME : 1;
}

/* Gives the new handle on top an object, and leaves `anchors` reserved. Returns NULL, with the handle
 * cancelled, if it is born cancelled. Raises before anything has changed, or not at all. */
struct object *object_create_for(struct corort *rt, lua_State *L, const struct origin *origin,
                                 enum node_kind kind, struct handle *handle, uint32_t anchors);

/* The same, and first pushes the handle. */
static ALWAYS_INLINE struct object *object_create(struct corort *rt, lua_State *L,
                                                  const struct origin *origin, enum node_kind kind,
                                                  enum type type, uint32_t anchors) {
    struct handle *handle = vm_new(&rt->vm, L, type, sizeof *handle, origin_user_values(origin));
    return object_create_for(rt, L, origin, kind, handle, anchors);
}

/* A part, which has no handle. NULL without memory. */
struct object *object_create_hidden(struct corort *rt, struct object *owner, enum node_kind kind);

/* What has the key of an object that is about to be created, or NULL. */
struct object *object_with_key(const struct corort *rt, lua_State *L, const struct origin *origin);
/* Kills that. Returns whether there was any. */
bool object_vacate_key(struct corort *rt, lua_State *L, const struct origin *origin);
/* For a new object that is fully set up, with its handle on top: kills what a cleanup has started under its
 * key since. That runs scripts, so returns whether the object is still active. */
bool object_take_key(struct corort *rt, lua_State *L, const struct origin *origin, struct object *object);

/* The arguments that all ways of starting something share: who will own it, and the table of options.
 * An unknown option is an error that lists the known ones. */

/* The names of a kind's options begin with these. */
#define COMMON_OPTION_NAMES "name", "segment", "key"
enum { OPTION_NAME, OPTION_SEGMENT, OPTION_KEY, FIRST_OWN_OPTION };

struct option_set {
    const char *const *names;
    unsigned left_out; /* a bit for each name that is not taken here */
    /* Reads the value on top, of one of the kind's own options. */
    void (*read)(lua_State *L, int which, const char *name, void *into);
};

struct options {
    struct corort *rt;
    struct origin origin;
    int first, last;     /* the stack indexes of the other arguments */
    bool owner_is_fixed; /* C has named it */
};

/* For rt.spawn and the like, or with `through_scope` for scope:spawn and the like. */
void options_begin(struct options *options, lua_State *L, bool through_scope);
/* For a start that C asks for. `scope` may be NULL. */
void options_begin_in(struct options *options, struct corort *rt, struct object *scope);

/* Reads a table. Values that are needed later are left on the stack. */
void options_read(struct options *options, lua_State *L, int index, const struct option_set *set, void *into);

static inline void options_read_leading(struct options *options, lua_State *L, const struct option_set *set,
                                        void *into) {
    if (lua_istable(L, options->first) && !has_call_metamethod(L, options->first))
        options_read(options, L, options->first++, set, into);
}

/* For after a script or a sweep has run: the owner may be gone, or have given way to its own. */
static inline void options_find_owner_again(struct options *options, lua_State *L) {
    if (options->origin.through_scope)
        options->origin.owner = object_at(options->rt, L, 1);
    else if (!options->owner_is_fixed)
        options->origin.owner = runtime_owner(options->rt);
}

/* For when the arguments are known to be good. Returns whether it killed anything, and so ran scripts. */
static inline bool options_vacate_key(struct options *options, lua_State *L) {
    if (LIKELY(!options->origin.key) || !object_vacate_key(options->rt, L, &options->origin)) return false;
    options_find_owner_again(options, L);
    return true;
}

/* Raises unless the argument at `index` is a function. */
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
