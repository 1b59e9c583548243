/* What the kinds need in order to call the host's C code: the host stack, native calls and callbacks.
 *
 * The host stack belongs to a coroutine that never runs. Lua values pass to the host's code and back on
 * it. Its lowest slots are permanent. Calls of the host's code can nest, and each has a range of slots
 * above those:
 *
 *     | permanent slots | outer call's values | inner call's values | inner call's error |
 *                       ^ outer->base         ^ base                ^ base + received
 *
 * Invariant: the stack always has a few free slots, so that code can look up an id without growing it. */
#ifndef CORORT_LUA_KINDS_HOST_H
#define CORORT_LUA_KINDS_HOST_H

#include "lua/runtime/runtime.h"

enum host_stack_slot {
    HOST_STACK_RETAINED = 1, /* A table of the retained values, by id. */
    HOST_STACK_RETAINS,      /* A table, by id, of the number of retains after the first. */
    HOST_STACK_LIBRARY,      /* A copy of the library, made before any script could change it. */
    HOST_STACK_ENDED,        /* The last handle that ended during the API call that started it. */
    HOST_STACK_RESULT,       /* The value that the last API call gave the host a pointer into. */
    HOST_STACK_SLOTS = HOST_STACK_RESULT,
};

/* A call of the host's code: a native task's function, or a callback. */
struct native_call {
    struct native_call *outer;
    struct object *self;
    int base, received; /* The call was given `received` values, which lie above the index `base`. */
    bool caught;        /* The only value given is the error of the task's last wait. */
    bool failed;        /* The host's error is on top of the host stack, if there was memory for it. */
    bool after_frame;   /* A wait for the next frame has just ended. */
};

/* The state that a runtime keeps for all the native kinds. */
struct natives {
    struct native_call *call; /* The innermost call, or NULL. */
    lua_State *host_stack;
    struct list callbacks; /* All callbacks that have not been released. */
    size_t releases;       /* How many in that list have a `release` function. */
    uint64_t next_value_id, resumes;
};

static inline struct natives *natives_of(const struct corort *rt) {
    return rt->kind_states[NODE_NATIVE_TASK];
}

/* ---- The host stack ---- */

/* Makes the host stack. The finished library table must be on top of L. May raise. */
void host_stack_open(struct corort *rt, lua_State *L);

/* Pushes the value of a permanent slot on L. */
static inline void host_stack_push(const struct corort *rt, lua_State *L, int slot) {
    lua_pushvalue(natives_of(rt)->host_stack, slot);
    lua_xmove(natives_of(rt)->host_stack, L, 1);
}

/* Pops a value from L into a permanent slot. */
static inline void host_stack_keep(const struct corort *rt, lua_State *L, int slot) {
    lua_xmove(L, natives_of(rt)->host_stack, 1);
    lua_replace(natives_of(rt)->host_stack, slot);
}

/* Pushes a field of the library, as it was before any script could change it. May raise. */
void host_stack_push_from_library(const struct corort *rt, lua_State *L, const char *name);

/* Makes room for `count` more values. Returns false if there is no memory. */
bool host_stack_reserve(const struct corort *rt, int count);

/* ---- Native calls ---- */

/* Begins a call on behalf of the object whose turn it is. */
void native_call_begin(struct corort *rt, struct native_call *call);
/* Moves the top `count` values of L to a call that has no values. host_stack_reserve must come first. */
void native_call_give(const struct corort *rt, lua_State *L, struct native_call *call, int count);
/* Marks the call as failed with that message, unless it has failed already. Never raises. */
void native_call_fail(const struct corort *rt, lua_State *L, struct native_call *call, const char *message);
/* If the call has failed, pushes its error and returns true. */
bool native_call_take_error(const struct corort *rt, lua_State *L, struct native_call *call);
/* Drops the values that the call was given, so that it can be used again. */
void native_call_clear(const struct corort *rt, struct native_call *call);
/* Ends the innermost call, and drops its values. */
void native_call_end(struct corort *rt, struct native_call *call);
/* Ends the call as native_call_end does, and then raises its error if it has failed. */
void native_call_end_raising(struct corort *rt, lua_State *L, struct native_call *call);

/* Returns the innermost call. Returns NULL if there is none, or if the call has led to another object's
 * turn. */
static inline struct native_call *native_call_current(const struct corort *rt) {
    struct native_call *call = natives_of(rt)->call;
    return call && call->self == rt->context.self ? call : NULL;
}

/* ---- Callbacks ----
 *
 * The host gives a set of callbacks for each thing that it starts. Whatever happens, `release` is called
 * exactly once, after all the other callbacks, and never while one of them is running. */

/* This lies in a userdata, which stays anchored until the callbacks are released. */
struct callbacks {
    struct list link;
    void *user;
    void (*on_end)(void *user, corort_task task, corort_state state);
    void (*release)(void *user);
    void (*locate)(void *user, const char **file, int *line);
    corort_task id;
    anchor anchor;
    uint32_t running; /* How many calls are between callbacks_enter and callbacks_leave. */
    bool ended;
};

/* Copies the callbacks from the options. May raise, and then `release` is not called. */
struct callbacks *callbacks_make(struct corort *rt, lua_State *L, const corort_spawn_options *options);

/* Ends the callbacks without calling `on_end`. Does nothing if they have ended. Never raises. */
void callbacks_drop(struct corort *rt, struct callbacks *callbacks);
/* Ends the callbacks in a turn of the object, and sets *callbacks to NULL. `on_end` gets the object's
 * status, or CORORT_CANCELLED if the object is still active. Does nothing if *callbacks is NULL. Never
 * raises. */
void callbacks_end_with(struct corort *rt, lua_State *L, struct object *object, struct callbacks **callbacks);
/* Releases all remaining callbacks, newest first, when the runtime closes. */
void callbacks_close(struct corort *rt);

/* Call this before a callback that may end its own object. It delays `release` until callbacks_leave. */
static inline void callbacks_enter(struct callbacks *callbacks) {
    callbacks->running++;
}
/* Call this after such a callback. It may release the callbacks. */
void callbacks_leave(struct corort *rt, struct callbacks *callbacks);

/* Makes the callbacks end when the handle on top does. This is for kinds that do not keep callbacks
 * themselves. May raise. */
void callbacks_watch(struct corort *rt, lua_State *L, struct callbacks *callbacks);

#endif
