/* The helpers that the functions of the public C API share. A typical function looks like this:
 *
 *     TRY(api_enter(rt));                                  can the runtime be used now?
 *     TRY(api_require(rt, name, "`name` is NULL"));        are the arguments valid?
 *     bool ok = vm_pcall(api_thread(rt), work, ...);       whatever may raise runs in protected mode
 *     api_leave(rt);                                       needed if scripts may have run
 *     return ok ? CORORT_OK : api_fail_with_top(rt, api_thread(rt), CORORT_ERROR_LIMIT);
 *
 * A function that returns a corort_status never raises a Lua error. If it fails, and was given a runtime,
 * it sets the message that corort_last_error returns.
 *
 * The API calls the same functions of the kinds as the Lua library does, so that the two behave alike. A
 * protected call costs as much as most of them, so it is left out where nothing can raise. */
#ifndef CORORT_API_API_H
#define CORORT_API_API_H

#include "lua/driver/driver.h"
#include "lua/kinds/host.h"
#include "lua/kinds/native/native.h"
#include "lua/runtime/birth.h"

#include <string.h>

/* ---- Entering, leaving and failing (call.c) ---- */

/* Returns the status of `call` from the enclosing function, unless it is CORORT_OK. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        corort_status tried = (call);                                                                        \
        if (tried != CORORT_OK) return tried;                                                                \
    } while (0)

/* Sets the last error, and returns `status`. */
corort_status api_fail(corort *rt, corort_status status, const char *format, ...);
/* Pops the error on top of L, and makes it the last error. Returns `status`, or CORORT_ERROR_MEMORY if the
 * error is a lack of memory. */
corort_status api_fail_with_top(corort *rt, lua_State *L, corort_status status);

/* Fails with CORORT_ERROR_ARGUMENT and `message`, unless `good` is true. `rt` may be NULL. */
static inline corort_status api_require(corort *rt, bool good, const char *message) {
    if (good) return CORORT_OK;
    if (rt) api_fail(rt, CORORT_ERROR_ARGUMENT, "%s", message);
    return CORORT_ERROR_ARGUMENT;
}

/* Checks that the runtime can be used now. On success, the stack of api_thread has room to work in. */
corort_status api_enter(corort *rt);
/* Works like api_enter, and also checks the caller's own coroutine L, for a call that uses its stack. */
corort_status api_enter_with(corort *rt, lua_State *L);
/* Ends a call that may have run scripts. Outside frames and scripts, it reports errors and carries out a
 * quit. */
void api_leave(corort *rt);

/* Does vm_pcall on api_thread, and then api_leave. If the function raises, fails with `on_error`. */
corort_status api_call(corort *rt, lua_CFunction function, void *context, int arguments, int results,
                       corort_status on_error);

/* Returns the runtime of L, and raises if L has none that can be used. It is for the corort_push_ functions
 * that return no status. */
corort *api_check_runtime(lua_State *L);

/* Returns the coroutine that is running. Between scripts, that is the driver's coroutine. */
static inline lua_State *api_thread(corort *rt) {
    return RELAXED_LOAD(rt->vm.guard.active);
}

/* Copies a host's options struct into `whole`, or zeroes `whole` if `given` is NULL. Returns false, and
 * writes nothing, if the struct's `size` is neither 0 nor `whole_size`. */
static inline bool api_read_struct(void *whole, size_t whole_size, const void *given) {
    size_t size = given ? *(const size_t *)given : 0;
    if (!given)
        memset(whole, 0, whole_size);
    else if (!size || size == whole_size)
        memcpy(whole, given, whole_size);
    return !size || size == whole_size;
}
#define READ_STRUCT(whole, given) api_read_struct(whole, sizeof *(whole), given)

/* Checks and converts a segment. CORORT_SEGMENT_DEFAULT becomes SEGMENT_ANY. */
corort_status api_read_segment(corort *rt, corort_segment given, enum segment *segment);

/* ---- Groups (groups.c) ---- */

/* Finds the group called `name`, or the root if `name` is NULL. Without `create`, *group is NULL if there is
 * no such group. */
corort_status api_find_group(corort *rt, const char *name, bool create, struct object **group);

/* ---- Values (values.c) ---- */

/* Returns whether a host may pass the value in: it must be nil, a boolean, a number or a valid string. */
bool api_value_is_valid(const corort_value *value);
/* Checks an array of values that the host passes in. */
corort_status api_check_values(corort *rt, const corort_value *values, size_t count);
/* Checks that an array is not NULL, unless its capacity is 0. */
corort_status api_check_array(corort *rt, const corort_value *values, size_t capacity);

/* Pushes a value that has been checked. May raise, if it is a string. */
void api_push_value(lua_State *L, const corort_value *value);
/* Pushes values that have been checked. May raise. */
void api_push_values(lua_State *L, const corort_value *values, size_t count);

/* Reads `count` values, starting at the stack index `first`, as far as they fit in `values`. Fills the rest
 * of the array with nil. */
void api_read_values(lua_State *L, int first, int count, corort_value *values, size_t capacity);

/* ---- Ids (ids.c) ---- */

/* A sort says which things a function accepts an id of. */
enum sort {
    SORT_ANY,
    SORT_NODE,    /* A handle or a scope. */
    SORT_HANDLE,  /* A task, a timer or the like, but not a scope. */
    SORT_OUTCOME, /* Anything that ends: a handle, a scope or a promise. */
    SORT_SCOPE,
    SORT_SIGNAL,
    SORT_CHANNEL,
};

/* Calls api_enter, finds what the id names, and checks that it is of the given sort. */
corort_status api_look_up(corort *rt, corort_id id, enum sort sort, struct named *named);

/* Does the same, but gives only the object, which is NULL if the id names a retained value that has no node.
 * `object` may be NULL. */
corort_status api_enter_for(corort *rt, corort_id id, enum sort sort, struct object **object);

/* Does the same for a signal or a channel, and pushes it on api_thread. */
corort_status api_enter_and_push(corort *rt, corort_id id, enum sort sort);

/* Does nothing to a node that has been killed. */
corort_status api_set_paused(corort *rt, struct node *node, bool paused);

/* ---- Retaining, and errors (handles.c) ---- */

/* Replaces the error on top with its message, and returns the message. May raise, and may run a script. */
const char *api_describe_error(corort *rt, lua_State *L);

/* Enters, calls `make` in protected mode, and retains the value that it returns under *id. */
corort_status api_make_retained(corort *rt, lua_CFunction make, void *context, corort_id *id);

/* ---- Starting things (start.c) ---- */

/* Everything that takes corort_spawn_options starts through api_start. It reads the options, finds the owner,
 * and guarantees that the host's `release` is called exactly once, whether or not the start succeeds. */

struct start {
    /* The caller sets the fields in this first group. */

    /* Makes the new object, and leaves its handle on top. It runs in protected mode, with the `arguments` on
     * its stack. It must call start_adopt before the object runs. It may be NULL if `begin` is not. */
    void (*make)(struct start *start, lua_State *L);
    /* A kind that needs nothing from Lua has this instead, and api_start makes the object, with a spare
     * handle. The function sets the object going, and sees that the callbacks end with it. It never raises,
     * and returns false if there is no memory. */
    bool (*begin)(struct start *start, lua_State *L, struct options *options, struct object *object,
                  struct handle *handle);
    void *details; /* For `make` or `begin` to use. */
    lua_State *L;  /* NULL for api_thread. */
    int arguments; /* How many values on top of L go to `make`. They are popped in every case. */
    /* If the caller's own checks have failed, this is their status, and the message is already set. `make`
     * may also set it, to choose the status for an error that it raises. */
    corort_status refusal;
    enum node_kind kind;  /* Of the object that `begin` gets. */
    bool needs_callbacks; /* `begin` needs them even if the options ask for none. */
    bool is_task;         /* Before the first frame, a task starts inside frame 0. */
    bool vacates_key;     /* `begin` itself kills what has the key, since it needs that first. */
    bool keyless;         /* The kind cannot have a key, and has the segment of its owner. */

    /* api_start and its helpers set the remaining fields. */
    bool retained;
    enum segment segment;
    corort *rt;
    const corort_spawn_options *options;
    struct object *owner;        /* Pinned while the object is made. */
    struct callbacks *callbacks; /* NULL until they are needed. */
    corort_id id;                /* 0 until start_adopt succeeds. */
};

/* Starts what `start` describes, and stores its id in *id, or 0 on failure. `id` may be NULL. */
corort_status api_start(corort *rt, struct start *start, const corort_spawn_options *options, corort_id *id);

/* The remaining functions are for `make`, and may raise. */

/* Fills in `options` for the new object, and pushes its name and its key if it has them. */
void start_read_options(struct start *start, lua_State *L, struct options *options);
/* Does start_read_options, and kills whatever has that key now. */
void start_prepare(struct start *start, lua_State *L, struct options *options);
/* This is the `make` of a kind that has `begin`. */
void start_make_object(struct start *start, lua_State *L);
/* Returns the start's callbacks, and makes them on the first call. */
struct callbacks *start_callbacks(struct start *start, lua_State *L);
/* Works like start_callbacks, but returns NULL if none have been made and the options ask for none. */
struct callbacks *start_callbacks_if_any(struct start *start, lua_State *L);
/* Takes the handle on top as the result of the start, and applies the options to it. The handle stays on the
 * stack. Returns false if it was born cancelled. With `watch`, a watcher ends the callbacks; otherwise the
 * caller must see that they are ended, usually by the kind. */
bool start_adopt(struct start *start, lua_State *L, bool watch);

#endif
