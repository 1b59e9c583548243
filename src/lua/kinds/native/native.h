/* What only a host can make: native tasks and owned promises, with the ids and the waits that they use.
 * The C API is built on these functions and on host.h.
 *
 * A host names everything by a 64-bit id. A node has an id of its own. Any other Lua value gets an id when
 * the host retains it, and those ids never equal a node's. The host may also retain a handle, so that its
 * id still finds the outcome after the node is gone. */
#ifndef CORORT_LUA_KINDS_NATIVE_NATIVE_H
#define CORORT_LUA_KINDS_NATIVE_NATIVE_H

#include "lua/kinds/host.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/runtime.h"

/* ---- Ids (ids.c) ---- */

/* Returns the object with that id. Returns NULL if it is gone, or if it is hidden or has no owner, because
 * a host may not name such a node. */
struct object *id_find(const struct corort *rt, corort_id id);
/* Returns whether the id belonged to a node that is gone. */
bool id_is_past(const struct corort *rt, corort_id id);
bool id_is_retained(const struct corort *rt, corort_id id);
enum type id_retained_type(const struct corort *rt, corort_id id);

/* Pushes the handle or the retained value with that id. If there is none, pushes nothing and returns
 * false. May raise. */
bool id_push(struct corort *rt, lua_State *L, corort_id id);
/* Works as id_push does, but also finds the last handle that ended during the API call that started it. */
bool id_push_to_wait(struct corort *rt, lua_State *L, corort_id id);

/* Returns an id for the value on top: the id of its node if it ever had one, or else a new id. */
corort_id id_for_value(struct corort *rt, lua_State *L);
/* Retains the value on top under the id, and leaves it on the stack. Retains are counted. May raise, and
 * then changes nothing. */
void id_retain(struct corort *rt, lua_State *L, corort_id id);
/* Does the same for an id that is not retained yet, as if id_retain were called so many times. */
void id_retain_times(struct corort *rt, lua_State *L, corort_id id, lua_Integer times);
/* Calls `visit` with each retained value on top of L, which it must pop. */
typedef void (*retained_fn)(void *context, corort_id id, lua_Integer times);
void ids_visit_retained(struct corort *rt, lua_State *L, retained_fn visit, void *context);
/* Undoes one id_retain. Returns false if the id is not retained. Never raises. */
bool id_release(struct corort *rt, corort_id id);

/* ---- Waits (waits.c) ----
 *
 * These functions turn a corort_wait into the wait that a Lua task would begin. */

/* Begins a wait that needs neither memory nor scripts. Returns STILL_WAITING, 0 or NO_FAST_PATH, as
 * wait_begin_fast does. Never raises. */
int native_wait_begin_fast(struct corort *rt, struct object *waiter, corort_wait wait);

/* Begins any wait of a native task. Returns what wait_begin does. May raise. */
int native_wait_begin(struct corort *rt, lua_State *L, struct object *waiter, corort_wait wait);

/* Pushes a Lua value that stands for the wait, such as a combinator needs for an entry. Raises if the wait
 * is invalid, or is a join or a wait for room. */
void native_wait_push(struct corort *rt, lua_State *L, corort_wait wait, struct callbacks *callbacks);

/* Pushes a Lua function that stands for a callback of the host. It is a closure of `call`, whose upvalues
 * are the vm, the callbacks and a copy of `data`. May raise. */
void native_push_function(struct corort *rt, lua_State *L, lua_CFunction call, struct callbacks *callbacks,
                          const void *data, size_t size);

/* ---- Native tasks (native_task.c) ----
 *
 * A native task is a function of the host that returns what it waits for, and is called again after each
 * wait. */

struct native_task {
    corort_native run;
    void *user;
    struct callbacks *callbacks; /* NULL if the task has none. */
};

DEFINE_OWN(native_task, native_task_of)

/* Makes a native task, and pushes its handle. Returns NULL if the task is born cancelled, and otherwise
 * task_start must follow. May raise. */
struct object *native_task_make(struct corort *rt, lua_State *L, const struct origin *origin,
                                struct native_task task);

/* Pops `count` values, which become the results of the task when it ends. May raise. */
void native_task_set_results(struct corort *rt, lua_State *L, struct object *task, int count);

/* ---- Owned promises (owned_promise.c) ----
 *
 * An owned promise is a node that waits for an ordinary promise of the host, which no script sees. Because
 * it is a node, a kill reaches the host, and it appears in listings and keeps its scope busy as a job
 * does. */

struct owned_promise {
    struct callbacks *callbacks;
};

DEFINE_OWN(owned_promise, owned_promise_of)

/* Makes the promise that a new object of this kind waits for, and returns the host's end. May raise, but
 * only before there is a promise that the host would have to settle. */
struct corort_promise *owned_promise_begin(struct corort *rt, lua_State *L, struct object *object);

#endif
