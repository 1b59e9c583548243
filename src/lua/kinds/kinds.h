/* Waits for a condition: rt.when, rt.when_not, keep_waiting methods and a host's instructions. A condition is
 * asked at once and then once a frame, or at an interval. */
#ifndef CORORT_LUA_KINDS_KINDS_H
#define CORORT_LUA_KINDS_KINDS_H

#include "lua/kinds/host.h"
#include "lua/runtime/kind.h"
#include "lua/runtime/runtime.h"
#include "scheduler/skip.h"
#include "work/message.h"

/* As corort_push_instruction. */
void *instruction_push_native(struct corort *rt, lua_State *L, const char *name,
                              bool (*keep_waiting)(lua_State *L, void *data), size_t data_size);

static inline bool waits_for_condition(const struct object *waiter) {
    return waiter->wait == WAIT_WHEN || waiter->wait == WAIT_WHEN_NOT || waiter->wait == WAIT_KEEP_WAITING ||
           waiter->wait == WAIT_POLL || waiter->wait == WAIT_UNTIL;
}

extern const struct bindings CONDITION_LIBRARY;

/* The instructions that scripts make: rt.seconds and its kin, rt.shield, rt.skippable, and the constant ones.
 */

extern const struct bindings INSTRUCTION_LIBRARY;

/* Promises, settled by scripts or, from any thread, by the host. Only the first settlement counts. */

/* The host's end of one. */
struct corort_promise {
    struct post post;
    struct hub *hub;
    struct list link; /* in the runtime's host_promises */
    uint64_t number;
    anchor anchor; /* 0 once it has an answer, which a part may give before the host does */
    enum status status;
    struct message *values;
    atomic_bool unwanted;
};

struct answer;
/* Sees an answer just before it settles its promise. The promise is at index 1, and the values follow it. */
typedef void (*answer_fn)(struct corort *rt, lua_State *L, const struct answer *answer);

struct answer {
    uint64_t number; /* of the promise */
    enum status status;
    struct message *values;
    answer_fn observe; /* may be NULL */
};

struct corort_promise *promise_push_for_host(struct corort *rt, lua_State *L);
/* Any thread. Takes `values`, and frees the promise sooner or later. False if the runtime is gone. */
bool promise_post(struct corort_promise *promise, enum status status, struct message *values);
/* Any thread. Whether nothing that the host gives could matter any more. */
bool promise_is_unwanted(const struct corort_promise *promise);
/* Pops a promise that nothing waits for or watches, and cancels it unless it is settled. Never raises. */
void promise_withdraw(lua_State *L);
/* Settles the scripts' end of a promise that has no answer yet. Never raises. */
void promise_answer(struct corort *rt, lua_State *L, struct corort_promise *promise, struct answer answer);
/* Gives a promise that came in the mail the host's answer, and frees it. */
void promise_arrive(struct corort *rt, lua_State *L, struct corort_promise *promise, answer_fn observe);
void promise_free(struct corort_promise *promise);

extern const struct bindings PROMISE_LIBRARY;

/* Scopes, groups and services: owners with no code of their own. An idle one costs nothing in a frame. */

/* The scope at index 1, or NULL if it has ended. Raises if that is no scope. */
struct object *check_scope(struct corort *rt, lua_State *L);

/* Whether the object is the scope, or lies under it. */
bool object_is_within(const struct object *object, const struct object *scope);

/* The group of that name. Unless `create`, NULL if there is none. May raise. */
struct object *scope_find_group(struct corort *rt, lua_State *L, const char *name, bool create);

/* Kills the work of a segment, or SEGMENT_ANY, under a scope, but not the caller or its owners. */
void scope_kill_work(struct corort *rt, lua_State *L, struct object *scope, enum segment segment);

/* The next call that names a group or a service gives it its options, as the first did. */
void scopes_forget_options(struct corort *rt);

/* Signals, and the connections and listeners that hang on them. A fire wakes those that wait now, in
 * order, and calls the connections that were there when it began. */

/* A new one. `name` may be NULL. May raise. */
void signal_push(struct corort *rt, lua_State *L, const char *name);

/* Fires the signal at index 1 with all that follows it. May raise. */
void signal_fire(struct corort *rt, lua_State *L);

/* A Lua function that begins an epoch, and returns its number. Each listener notes the epoch in which it
 * came. */
int signal_begin_epoch(lua_State *L);
/* A Lua function of an epoch, a scope or nil, a signal and values. Only those that were listening before the
 * epoch began hear the fire. */
int signal_fire_for_epoch(lua_State *L);

/* scope:skip, which plays a scope's future now, on the timeline that core/skip.h gives it. */

extern const struct bindings SKIP_LIBRARY;

/* No job ends during a skip, so skipped time must not decide a race against one. A race is frozen while one
 * entry leads to an unfinished job and another to something that time would end. All that it waits for inside
 * the scope then keeps the time that it has left. Events can still decide it. None of this raises. */

struct id_list {
    uint64_t *ids;
    size_t count, capacity;
};

/* Starts as zero, but for the first two. */
struct freeze {
    struct corort *rt;
    const struct skip *skip;
    struct id_list reached, frozen;
    uint64_t race; /* the oldest that was frozen last time, or 0 */
    bool out_of_memory;
};

/* Why a skip did not get to the end, in words: what is left, where, and what it waits for. */

struct stopped_skip {
    const struct corort *rt;
    struct object *scope;
    uint64_t frozen_race; /* an id, or 0 */
    bool out_of_time;
    double seconds; /* its limit */
};

/* What the C API needs of timers. */

/* Has the host's callbacks ended with the timer. If the timer was refreshed, those that it had before end
 * now, as cancelled. */
void timer_set_callbacks(struct corort *rt, lua_State *L, struct object *timer, struct callbacks *callbacks);

#endif
