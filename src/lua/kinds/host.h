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
    HOST_STACK_ENDED,        /* The last handle that ended during the API call that started it. */
    HOST_STACK_RESULT,       /* The value that the last API call gave the host a pointer into. */
    HOST_STACK_SLOTS = HOST_STACK_RESULT,
};

/* The host stack always has this many free slots, for temporary values. */
enum { HOST_STACK_SCRATCH = 4 };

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
    struct list callbacks;   /* All callbacks that have not been released. */
    struct callbacks *spare; /* The first of those that have been released, and can be used again. */
    size_t releases;         /* How many in `callbacks` have a `release` function. */
    uint64_t next_value_id, resumes;
};

static inline struct natives *natives_of(const struct corort *rt) {
    return rt->kind_states[NODE_NATIVE_TASK];
}

/* ---- The host stack ---- */

/* Makes the host stack. May raise. */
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

/* Makes room for `count` more values. Returns false if there is no memory. */
static inline bool host_stack_reserve(const struct corort *rt, int count) {
    return lua_checkstack(natives_of(rt)->host_stack, count + HOST_STACK_SCRATCH);
}

/* ---- Native calls ---- */

/* Begins a call on behalf of the object whose turn it is. */
static inline void native_call_begin(struct corort *rt, struct native_call *call) {
    struct natives *natives = natives_of(rt);
    *call = (struct native_call){
        .outer = natives->call, .self = rt->context.self, .base = lua_gettop(natives->host_stack)};
    natives->call = call;
}

/* Moves the top `count` values of L to a call that has no values. host_stack_reserve must come first. */
void native_call_give(const struct corort *rt, lua_State *L, struct native_call *call, int count);
/* Marks the call as failed with that message, unless it has failed already. Never raises. */
void native_call_fail(const struct corort *rt, lua_State *L, struct native_call *call, const char *message);
/* If the call has failed, pushes its error and returns true. */
bool native_call_take_error(const struct corort *rt, lua_State *L, struct native_call *call);
/* Drops the values that the call was given, so that it can be used again. */
void native_call_clear(const struct corort *rt, struct native_call *call);
/* Ends the innermost call, and drops its values. */
static inline void native_call_end(struct corort *rt, struct native_call *call) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    lua_pop(host_stack, lua_gettop(host_stack) - call->base);
    natives_of(rt)->call = call->outer;
}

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

/* Exactly one of the two is set. */
struct host_function {
    void (*once)(void *user, corort *rt);
    bool (*again)(void *user, corort *rt);
};

/* This lies in an anchored userdata. Once released, it is kept for another start, unless a closure has it. */
struct callbacks {
    struct list link;
    void *user;
    void (*on_end)(void *user, corort_task task, corort_state state);
    void (*release)(void *user);
    void (*locate)(void *user, const char **file, int *line);
    union {
        struct host_function timer;
        corort_listener listener;
        struct callbacks *next_spare;
    };
    corort_task id;
    anchor anchor;
    uint32_t running; /* How many calls are between callbacks_enter and callbacks_leave. */
    bool ended;
    bool is_shared; /* A closure refers to the userdata. */
};

/* Copies the callbacks from the options. Unless there is a spare, it may raise, and then `release` is not
 * called. */
struct callbacks *callbacks_make(struct corort *rt, lua_State *L, const corort_spawn_options *options);

/* Pushes the userdata, for a closure that may outlast the callbacks. */
static inline void callbacks_push(const struct corort *rt, lua_State *L, struct callbacks *callbacks) {
    callbacks->is_shared = true;
    anchor_push(&rt->anchors, L, callbacks->anchor);
}

/* Ends the callbacks without calling `on_end`. Does nothing if they have ended. Never raises. */
void callbacks_drop(struct corort *rt, struct callbacks *callbacks);
/* Ends the callbacks in a turn of the object, and sets *callbacks to NULL. `on_end` gets the object's
 * status, or CORORT_CANCELLED if the object is still active. Does nothing if *callbacks is NULL. Never
 * raises. */
void callbacks_end_with(struct corort *rt, lua_State *L, struct object *object, struct callbacks **callbacks);
/* Releases all remaining callbacks, newest first, when the runtime closes. */
void callbacks_close(struct corort *rt);
/* Drops the spares. */
void callbacks_shrink(struct corort *rt);

/* Call this before a callback that may end its own object. It delays `release` until callbacks_leave. */
static inline void callbacks_enter(struct callbacks *callbacks) {
    callbacks->running++;
}
/* This is the slow path of callbacks_leave. */
void callbacks_release_if_over(struct corort *rt, struct callbacks *callbacks);
/* Call this after such a callback. It may release the callbacks. */
static inline void callbacks_leave(struct corort *rt, struct callbacks *callbacks) {
    callbacks->running--;
    if (callbacks->ended) callbacks_release_if_over(rt, callbacks);
}

/* Makes the callbacks end when the handle on top does. This is for kinds that do not keep callbacks
 * themselves. May raise. */
void callbacks_watch(struct corort *rt, lua_State *L, struct callbacks *callbacks);

/* ---- The turn of a callback ----
 *
 * No error can leave the host's code, so its turn needs no protected call. */

/* A call of the host's code with the values of a fire. All the listeners share it. */
struct listener_call {
    struct native_call call;
    corort_value *values, few[8]; /* `values` is NULL if there was no memory for them. */
    int count;
};

/* Begins a call with `count` values of L, from the index `first` on. */
void listener_call_begin(struct corort *rt, lua_State *L, struct listener_call *call, int first, int count);
void listener_call_end(struct corort *rt, struct listener_call *call);

/* Calls a listener, in the turn of its connection. Returns as callbacks_call does. */
bool listener_call_one(struct corort *rt, lua_State *L, struct listener_call *call,
                       struct callbacks *callbacks);

/* Calls whichever function is set, in a turn of the object, which must be pinned. Sets *stops if `again`
 * returns false. Returns false, with a failure on top, if the host has called corort_fail, or if the guard
 * has stopped a script in a call that the host made. */
bool callbacks_call(struct corort *rt, lua_State *L, struct object *object, struct callbacks *callbacks,
                    struct host_function function, bool *stops);

#endif
