/* A corort_wait as the wait that a Lua task would begin. */
#ifndef CORORT_LUA_KINDS_NATIVE_WAITS_H
#define CORORT_LUA_KINDS_NATIVE_WAITS_H

#include "lua/kinds/callbacks.h"

struct native_task {
    corort_native run;
    void *user;
    struct callbacks *callbacks; /* NULL if it has none */
};

DEFINE_OWN(native_task, native_task_of)

/* As wait_begin_simple. */
int native_wait_begin_simple(struct corort *rt, struct object *waiter, corort_wait wait);

/* As wait_begin, for a native task. */
int native_wait_begin(struct corort *rt, lua_State *L, struct object *waiter, corort_wait wait);

/* Pushes a value that stands for the wait, as an entry of a combinator. Raises if the wait is invalid. */
void native_wait_push(struct corort *rt, lua_State *L, corort_wait wait, struct callbacks *callbacks);

/* Pushes a callback of the host's as a Lua function: `call` with the vm, the callbacks and a copy of `data`
 * as its upvalues. May raise. */
void native_push_function(struct corort *rt, lua_State *L, lua_CFunction call, struct callbacks *callbacks,
                          const void *data, size_t size);

/* Asks a host's function a question, in a call of its own. Raises if the host calls corort_fail. */
bool native_ask(struct corort *rt, lua_State *L, bool (*ask)(void *user, corort *rt),
                struct callbacks *callbacks, void *user);

#endif
