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
static inline struct object *id_find(const struct corort *rt, corort_id id) {
    struct node *node = node_find(&rt->scheduler, id);
    return node && node->parent && !kind_is(node->kind, IS_HIDDEN) ? object_of(node) : NULL;
}

/* Returns whether the id belonged to a node that is gone. */
bool id_is_past(const struct corort *rt, corort_id id);

/* If Lua's integers are too narrow for an id, the tables have two levels: table[low half][high half]. */
enum { IDS_ARE_SPLIT = sizeof(lua_Integer) < sizeof(corort_task) };

/* Looks up the id in one of the tables on the host stack. Pushes the value on the host stack, and returns its
 * type. */
int id_get_from(lua_State *host_stack, enum host_stack_slot table, corort_id id);

/* What an id names. */
struct named {
    struct object *object; /* NULL if it has no node. */
    enum type type;        /* With a node, this is TYPE_SCOPE or TYPE_HANDLE. */
    void *data;            /* Its userdata. This is set only if it has no node, and is NULL for TYPE_OTHER. */
};

/* Sets the type and the data of the value that is retained under the id. Returns false if there is none. */
bool id_look_up(struct corort *rt, corort_id id, struct named *named);

/* Pushes the value that is retained under the id. If there is none, pushes nothing and returns false. Never
 * raises. */
bool id_push_retained(struct corort *rt, lua_State *L, corort_id id);
/* Pushes the handle or the retained value with that id. If there is none, pushes nothing and returns
 * false. May raise. */
bool id_push(struct corort *rt, lua_State *L, corort_id id);
/* Works as id_push does, but also finds the last handle that ended during the API call that started it. */
bool id_push_to_wait(struct corort *rt, lua_State *L, corort_id id);

/* ---- Retaining (retaining.c) ---- */

/* Returns an id for the value on top: the id of its node if it ever had one, or else a new id. */
corort_id id_for_value(struct corort *rt, lua_State *L);
/* Retains the value on top under the id, and leaves it on the stack. Retains are counted. May raise, and
 * then changes nothing. */
void id_retain(struct corort *rt, lua_State *L, corort_id id);
/* Does the same for an id that is not retained yet, as if id_retain were called so many times. */
void id_retain_times(struct corort *rt, lua_State *L, corort_id id, lua_Integer times);
/* Moves the retains of the spare handle in a node's slot, or of all of them, to the tables. May raise. */
void id_vacate_spare(struct corort *rt, lua_State *L, uint32_t index);
void ids_vacate_spares(struct corort *rt, lua_State *L);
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

/* Begins a wait for an id, if that only has to join a list. Returns whether it did. Never raises. */
bool native_wait_join_list(struct corort *rt, lua_State *L, struct object *waiter, corort_wait wait);

/* Returns whether wait_continue can end the wait without raising, and with at most two results. */
bool native_wait_is_answered(const struct corort *rt, const struct object *waiter);

/* Begins any wait of a native task. Returns what wait_begin does. May raise. */
int native_wait_begin(struct corort *rt, lua_State *L, struct object *waiter, corort_wait wait);

/* Pushes a Lua value that stands for the wait, such as a combinator needs for an entry. Raises if the wait
 * is invalid, or is a join or a wait for room. */
void native_wait_push(struct corort *rt, lua_State *L, corort_wait wait, struct callbacks *callbacks);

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
