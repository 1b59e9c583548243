/* From a host's id to a Lua value. A node's id is its own, and any other value gets one by being retained. */
#ifndef CORORT_LUA_KINDS_NATIVE_NATIVE_H
#define CORORT_LUA_KINDS_NATIVE_NATIVE_H

#include "lua/kinds/host.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/runtime.h"

/* The object, if it is there and is one that a host may name. */
struct object *id_find(const struct corort *rt, corort_task id);
/* Whether it named a node that is gone. */
bool id_is_past(const struct corort *rt, corort_task id);
bool id_is_retained(const struct corort *rt, corort_task id);
enum type id_retained_type(const struct corort *rt, corort_task id);

/* Pushes what it names, or nothing if that is gone. May raise. */
bool id_push(struct corort *rt, lua_State *L, corort_task id);
/* As that, but also finds the last handle that ended inside its own start. */
bool id_push_to_wait(struct corort *rt, lua_State *L, corort_task id);

/* The id of the value on top: its own, or a new one. */
corort_task id_for_value(struct corort *rt, lua_State *L);
/* Retains the value on top, which stays there, under its id. Raises with nothing changed, or not at all. */
void id_retain(struct corort *rt, lua_State *L, corort_task id);
/* False if it is not retained. Never raises. */
bool id_release(struct corort *rt, corort_task id);

/* A corort_wait as the wait that a Lua task would begin. */

struct native_task {
    corort_native run;
    void *user;
    struct callbacks *callbacks; /* NULL if it has none */
};

DEFINE_OWN(native_task, native_task_of)

/* As wait_begin_fast. */
int native_wait_begin_fast(struct corort *rt, struct object *waiter, corort_wait wait);

/* As wait_begin, for a native task. */
int native_wait_begin(struct corort *rt, lua_State *L, struct object *waiter, corort_wait wait);

/* Pushes a value that stands for the wait, as an entry of a combinator. Raises if the wait is invalid. */
void native_wait_push(struct corort *rt, lua_State *L, corort_wait wait, struct callbacks *callbacks);

/* Pushes a callback of the host's as a Lua function: `call` with the vm, the callbacks and a copy of `data`
 * as its upvalues. May raise. */
void native_push_function(struct corort *rt, lua_State *L, lua_CFunction call, struct callbacks *callbacks,
                          const void *data, size_t size);

/* Native tasks: a host's function that is called again after each wait. */

/* Pushes its handle. Returns NULL if it is born cancelled. May raise; task_start must follow. */
struct object *native_task_make(struct corort *rt, lua_State *L, const struct origin *origin,
                                struct native_task task);

/* Pops what the task is to return. May raise. */
void native_task_set_results(struct corort *rt, lua_State *L, struct object *task, int count);

/* A host's promise that has an owner. It is a node that waits for a plain promise which no script sees, so a
 * kill reaches the host, and it is listed and keeps its scope busy as a job does. */

/* For a new object of the kind. Raises before there is anything to settle, or not at all. */
struct corort_promise *owned_promise_begin(struct corort *rt, lua_State *L, struct object *object);

struct owned_promise {
    struct callbacks *callbacks;
};

DEFINE_OWN(owned_promise, owned_promise_of)

#endif
