/* This folder has a module for each thing that a script can make or wait for. The runtime reaches the
 * modules only through their tables of operations (lua/runtime/kind.h).
 *
 * This header declares what the smaller modules offer besides, to each other, the driver, the C API and
 * the parts. Channels, combinators, tasks, tweens and the host's own kinds have separate headers. */
#ifndef CORORT_LUA_KINDS_KINDS_H
#define CORORT_LUA_KINDS_KINDS_H

#include "lua/kinds/host.h"
#include "lua/runtime/archive.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/kind.h"
#include "lua/runtime/runtime.h"
#include "scheduler/skip.h"
#include "work/message.h"

/* The driver adds these to the Lua library. Each is defined in the file that is named after it. */
extern const struct bindings CONDITION_LIBRARY, INSTRUCTION_LIBRARY, PROMISE_LIBRARY, SKIP_LIBRARY;

extern const struct saved_type PROMISE_SAVED_TYPE, SIGNAL_SAVED_TYPE;

/* ---- Conditions (condition.c) ---- */

/* Implements corort_push_instruction. May raise. */
void *instruction_push_native(struct corort *rt, lua_State *L, const char *name,
                              bool (*keep_waiting)(lua_State *L, void *data), size_t data_size);

static inline bool waits_for_condition(const struct object *waiter) {
    return waiter->wait == WAIT_WHEN || waiter->wait == WAIT_WHEN_NOT || waiter->wait == WAIT_KEEP_WAITING ||
           waiter->wait == WAIT_POLL || waiter->wait == WAIT_UNTIL;
}

/* ---- Promises (promise.c) ----
 *
 * A script can settle a promise, and so can the host, from any thread. Only the first settlement counts.
 * What the host gives, a status and values, is called its answer:
 *
 *     promise_push_for_host  -->  promise_post  -->  the hub's mail  -->  promise_arrive
 *     (the runtime's thread)      (any thread)                            (the runtime's thread) */

/* The host's end of a promise. The scripts' end is a userdata. */
struct corort_promise {
    struct post post;
    struct hub *hub;
    struct list link; /* In the hub's `host_promises` while it has an anchor. */
    struct hold hold;
    uint64_t number;
    anchor anchor; /* The scripts' end, or 0 once that is settled or gone. */
    enum status status;
    struct message *values;
    atomic_bool unwanted; /* It has no anchor, and is not held. */
};

struct answer;
/* Runs just before an answer settles its promise. The promise is at index 1, and the values follow it. */
typedef void (*answer_fn)(struct corort *rt, lua_State *L, const struct answer *answer);

struct answer {
    uint64_t number; /* The number of the promise. */
    enum status status;
    struct message *values;
    answer_fn observe; /* May be NULL. */
};

/* Pushes the scripts' end of a new promise, and returns the host's end. May raise. */
struct corort_promise *promise_push_for_host(struct corort *rt, lua_State *L);
/* Sends the host's answer, from any thread. It takes over `values` and the promise, which are freed now or
 * later. Returns false if the runtime is gone. */
bool promise_post(struct corort_promise *promise, enum status status, struct message *values);
/* Returns true if the promise is settled or the runtime is gone, so that an answer would have no effect.
 * Any thread may call it. */
bool promise_is_unwanted(const struct corort_promise *promise);
/* Pops a promise, and cancels it unless it is settled. Nothing may be waiting for the promise or watching
 * it. Never raises. */
void promise_withdraw(struct corort *rt, lua_State *L);
/* Settles the scripts' end of a promise that has had no answer yet. If there is no memory for the values,
 * the promise is rejected with that error, so that no waiter is stranded. Never raises. */
void promise_answer(struct corort *rt, lua_State *L, struct corort_promise *promise, struct answer answer);
/* Applies the host's answer to a promise that came in the mail, unless a part has answered it already.
 * Then frees the host's end, unless that is held. */
void promise_arrive(struct corort *rt, lua_State *L, struct corort_promise *promise, answer_fn observe);
/* Notes that a promise has come in the mail, and frees it unless it is held. */
void promise_discard(struct corort_promise *promise);

/* These two give the host's end to another past of the game. promise_detach leaves `link` and the scripts'
 * end alone. promise_attach returns true if the answer has come, and so must be put in the mail again. */
void promise_detach(struct corort_promise *promise);
bool promise_attach(struct corort_promise *promise, anchor scripts_end);
/* If the promise has no anchor and is not held, frees it, or tells the host that it need not answer. */
void promise_drop_if_unwanted(struct corort_promise *promise);

/* ---- Scopes (scope.c) ---- */

/* Returns the scope at index 1, or NULL if it has ended. Raises if the value is not a scope. */
struct object *check_scope(struct corort *rt, lua_State *L);

/* Returns whether the object is the scope itself or lies under it. */
bool object_is_within(const struct object *object, const struct object *scope);

/* Returns the group with that name. If there is none, makes it if `create` is set, and otherwise returns
 * NULL. May raise. */
struct object *scope_find_group(struct corort *rt, lua_State *L, const char *name, bool create);

/* Returns the service with that name, and makes it if there is none. May raise. */
struct object *scope_find_service(struct corort *rt, lua_State *L, const char *name);

/* Pushes the handle of a new hold on the scope at index 1. A negative scale makes it pause. May raise. */
void scope_push_hold(struct corort *rt, lua_State *L, struct origin origin, double scale);

/* Returns whether the node is a service that saves leave out. */
bool scope_is_unsaved(const struct node *node);

/* Kills the work under a scope that runs in `segment`, or all of it with SEGMENT_ANY. The caller and its
 * owners are spared. */
void scope_kill_work(struct corort *rt, lua_State *L, struct object *scope, enum segment segment);

/* A group or a service normally takes its options only from the first call that names it. After this
 * function, each takes them once more, from the next such call. */
void scopes_forget_options(struct corort *rt);

/* Returns the scope's own clock, and makes it if there is none. May raise. */
struct clock *scope_own_clock(struct corort *rt, lua_State *L, struct object *scope);

/* These are the `persist` operations of the two kinds, in scope_saving.c. */
void scope_persist(struct archive *archive, struct object *scope);
void hold_persist(struct archive *archive, struct object *hold);

/* ---- Signals (signal.c) ---- */

/* Pushes a new signal. `name` may be NULL. May raise. */
void signal_push(struct corort *rt, lua_State *L, const char *name);

/* Moves the connections of the signal at index 2 to the signal at index 1. Neither may be firing. May raise,
 * and has then moved none. */
void signal_take_connections(lua_State *L);

/* Fires the signal at index 1 with all the values above it. May raise. */
void signal_fire(struct corort *rt, lua_State *L);

/* Does the same for the listeners within the scope at index 1. The signal is at index 2. May raise. */
void signal_fire_in_scope(struct corort *rt, lua_State *L);

/* Fires the signal that is below the top `values`, and pops them all, if that can neither raise nor run a
 * script. Otherwise returns false. */
bool signal_try_fire(struct corort *rt, lua_State *L, int values);

/* Connects `callbacks->listener` to the signal at index 1, and pushes the handle. The callbacks end when the
 * connection does. May raise. */
void signal_connect_host(struct options *options, lua_State *L, struct callbacks *callbacks);

/* A Lua function, begin_epoch(), that begins a new epoch and returns its number. Each waiter and
 * connection notes the epoch in which it began to listen. */
int signal_begin_epoch(lua_State *L);
/* A Lua function, fire(epoch, scope, signal, ...). The fire reaches only the waiters and connections that
 * were listening before the epoch began, and, unless `scope` is nil, only those within the scope. */
int signal_fire_for_epoch(lua_State *L);

/* ---- Skips (skip.c) ---- */

struct skip_options {
    double seconds;
    bool paused;
};

/* Skips the scope, which is NULL if it has ended. Pushes the results of scope:skip, and returns their count.
 * May raise. */
int skip_run(struct corort *rt, lua_State *L, struct object *scope, struct skip_options options);

/* ---- Timers (timer.c) ---- */

/* Makes a new object a timer that calls `callbacks->timer`, and ends the callbacks when it ends. Never
 * raises. */
void timer_begin_for_host(const struct options *options, lua_State *L, struct object *timer,
                          struct handle *handle, double seconds, const struct callbacks *callbacks);

/* Gives the timer that has the origin's key a new period, and pushes its handle. It keeps the time of its
 * next call. Returns NULL if no matching timer has a next call to keep. */
struct object *timer_refresh(const struct options *options, lua_State *L, bool repeats, double seconds);

/* Makes a refreshed timer call `callbacks->timer`. Its earlier callbacks end now, as cancelled. */
void timer_give_to_host(struct corort *rt, lua_State *L, struct object *timer, struct callbacks *callbacks);

#endif
