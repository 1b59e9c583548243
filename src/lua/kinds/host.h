/* The host stack: a coroutine that never runs, on whose stack Lua values are handed to the host's C code and
 * back. Its first places last, and each call of the host's code has a stretch above them. */
#ifndef CORORT_LUA_KINDS_HOST_H
#define CORORT_LUA_KINDS_HOST_H

#include "lua/runtime/runtime.h"

enum host_stack_slot {
    HOST_STACK_RETAINED = 1, /* values by id */
    HOST_STACK_RETAINS,      /* by id, how many beyond the first */
    HOST_STACK_LIBRARY,      /* as it was before any script could change it */
    HOST_STACK_ENDED,        /* the last handle that ended inside its own start */
    HOST_STACK_ANSWER,       /* what the last call of the API gave the host a pointer into */
    HOST_STACK_SLOTS = HOST_STACK_ANSWER,
};

/* One call of a native task, or of a host's callback. */
struct native_call {
    struct native_call *outer;
    struct object *self;
    int base, received; /* the values that it is given lie above `base` */
    bool caught;        /* the one value is an error */
    bool failed;        /* its own error is on top of the host stack, if there was memory */
    bool after_frame;   /* a wait for the next frame has just ended */
};

/* The state of all the native kinds. */
struct natives {
    struct native_call *call; /* the innermost */
    lua_State *host_stack;
    struct list callbacks; /* that have not been released */
    size_t releases;       /* how many of those have a `release` */
    uint64_t last_value_id, resumes;
};

static inline struct natives *natives_of(const struct corort *rt) {
    return rt->kind_states[NODE_NATIVE_TASK];
}

/* With the whole library on top. May raise. */
void host_stack_open(struct corort *rt, lua_State *L);

static inline void host_stack_push(const struct corort *rt, lua_State *L, int place) {
    lua_pushvalue(natives_of(rt)->host_stack, place);
    lua_xmove(natives_of(rt)->host_stack, L, 1);
}

/* Pops a value. */
static inline void host_stack_keep(const struct corort *rt, lua_State *L, int place) {
    lua_xmove(L, natives_of(rt)->host_stack, 1);
    lua_replace(natives_of(rt)->host_stack, place);
}

/* Pushes a field of the library. May raise. */
void host_stack_push_from_library(const struct corort *rt, lua_State *L, const char *name);

/* The call is for the object whose turn it is. */
void native_call_begin(struct corort *rt, struct native_call *call);
/* The first error stands. Never raises. */
void native_call_fail(const struct corort *rt, lua_State *L, struct native_call *call, const char *message);
/* If the call has failed, pushes its error and returns true. */
bool native_call_take_error(const struct corort *rt, lua_State *L, struct native_call *call);
/* Drops what the call was given. */
void native_call_clear(const struct corort *rt, struct native_call *call);
void native_call_end(struct corort *rt, struct native_call *call);
/* The same, and raises its error if it has failed. */
void native_call_end_raising(struct corort *rt, lua_State *L, struct native_call *call);

/* Makes room for `count` more values. False without memory. */
bool host_stack_reserve(const struct corort *rt, int count);
/* Moves the top `count` values to a call that has none, after host_stack_reserve. */
void native_call_give(const struct corort *rt, lua_State *L, struct native_call *call, int count);

/* The call that is running, unless it has called a script. */
static inline struct native_call *native_call_present(const struct corort *rt) {
    struct native_call *call = natives_of(rt)->call;
    return call && call->self == rt->context.self ? call : NULL;
}

/* The host's callbacks for one thing that it started. Whatever happens, `release` is called exactly once,
 * after all the others, and never while one of them is running. */

/* A userdata, anchored until it is released. */
struct callbacks {
    struct list link;
    void *user;
    void (*on_end)(void *user, corort_task task, corort_state state);
    void (*release)(void *user);
    void (*locate)(void *user, const char **file, int *line);
    corort_task id;
    anchor anchor;
    uint32_t running;
    bool ended;
};

/* May raise, and then nothing will be released. */
struct callbacks *callbacks_make(struct corort *rt, lua_State *L, const corort_spawn_options *options);

/* Without on_end. */
void callbacks_drop(struct corort *rt, struct callbacks *callbacks);
/* Ends them in a turn of the object's, with its status or as cancelled if it goes on without them, and
 * forgets them. *callbacks may be NULL. */
void callbacks_end_with(struct corort *rt, lua_State *L, struct object *object, struct callbacks **callbacks);
/* Releases those that are left, when the runtime closes. */
void callbacks_close(struct corort *rt);

/* Around a callback that may end its own object. */
static inline void callbacks_enter(struct callbacks *callbacks) {
    callbacks->running++;
}
void callbacks_leave(struct corort *rt, struct callbacks *callbacks);

/* Has them ended when the handle on top has, for a kind that does not know of them. May raise. */
void callbacks_watch(struct corort *rt, lua_State *L, struct callbacks *callbacks);

#endif
