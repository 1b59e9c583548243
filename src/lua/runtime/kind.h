/* The tables of operations that each kind of node and each kind of wait supplies. This folder reaches the
 * kinds only through these tables.
 *
 * The kinds of node are listed in scheduler/node.h, and the kinds of wait are listed here. */
#ifndef CORORT_LUA_RUNTIME_KIND_H
#define CORORT_LUA_RUNTIME_KIND_H

#include "lua/vm/pack.h"
#include "lua/vm/vm.h"
#include "scheduler/timeline.h"

struct archive;
struct corort;
struct handle;
struct object;

/* A kind's table wraps in this the operations that serve archives. A build that makes none then has no
 * reference to them, and the linker drops their code. */
#ifdef CORORT_NO_ARCHIVES
#define ARCHIVING(operation) (0 ? (operation) : NULL)
#else
#define ARCHIVING(operation) (operation)
#endif

/* ---- Kinds of node ---- */

/* The methods by which both scripts and the host steer a timer or a tween. */
enum control { CONTROL_RESTART, CONTROL_REVERSE, CONTROL_FINISH, CONTROL_SEEK, CONTROL_COUNT };

/* An operation that a kind does not need is NULL. No operation may raise, unless its comment says so. */
struct kind {
    const char *name;
    /* Traces use this name for the kind's library turns. It is NULL if no script runs in those turns. */
    const char *library_turn;
    struct bindings library;
    size_t state_size;                /* The size of the zeroed state that each runtime keeps for the kind. */
    void (*close)(struct corort *rt); /* Frees what that state refers to. */
    void (*shrink)(struct corort *rt); /* Frees the spare memory in that state; see release.h. */

    /* Gives the object its turn. */
    void (*run)(struct corort *rt, lua_State *L, struct object *object);
    /* Takes a batch of objects of this kind from the front of the pass and runs them, which costs less than
     * `run`. Returns whether it took any. A moving kind has this instead of `run`, and must take at least
     * one. */
    bool (*run_batch)(struct corort *rt, lua_State *L, struct timeline *timeline);
    /* Runs the object's cleanups. It is called however the object ended, and before any waiter or watcher is
     * told. */
    void (*end)(struct corort *rt, lua_State *L, struct object *object);
    /* Frees what the kind keeps for the object, which nothing refers to any more. It must not run a
     * script. */
    void (*free)(struct corort *rt, struct object *object);

    /* Returns the seconds, on the active object's own clock, until time next affects it, or INFINITY if time
     * never will. A NULL operation also means INFINITY. */
    double (*time_left)(const struct corort *rt, const struct object *object);

    /* Gets how much is done, and of what total. The handle's object may have ended. */
    void (*progress)(struct corort *rt, struct handle *handle, double *done, double *total);
    /* Each returns false if it is too late. `seconds` is NULL if the call has none. From CONTROL_FINISH on,
     * they run scripts and may raise. */
    bool (*controls[CONTROL_COUNT])(struct corort *rt, lua_State *L, struct handle *handle,
                                    const double *seconds);

    /* Appends what the object waits for to a text; see words.h. */
    void (*describe)(const struct corort *rt, const struct object *object, char *text);
    /* Writes "file:line: " for the line that the object has reached, if that is known. */
    void (*where)(const struct object *object, char where[WHERE_SIZE]);
    /* Returns the object's coroutine. A kind that can wait in a call needs this; see wait_in_list. */
    lua_State *(*coroutine)(const struct object *object);
    /* Returns a name for the object that is more specific than the kind's. */
    const char *(*variant)(const struct object *object);
    /* Iterates over the nodes through which the object waits, such as the entries of a combinator. Returns
     * the node after `last`, or the first if `last` is NULL. */
    struct node *(*next_entry)(const struct object *object, struct node *last);

    /* Returns whether this waiter must be told of a cancellation that `cancels_to_false` would hide. */
    bool (*sees_cancellation)(const struct object *waiter);

    /* Saves or loads what the kind keeps for an active object; see archive.h. An object whose kind lacks this
     * keeps the game from being saved. While loading, every node exists and has its handle. May raise. */
    void (*persist)(struct archive *archive, struct object *object);
    /* Does the same for the fields of the handle, whose size is `handle_size` if it has any. */
    void (*persist_handle)(struct archive *archive, struct handle *handle);
    size_t handle_size;
    /* Lets a loaded object act on the world, once its game has replaced the running one. The objects of a
     * kind are activated in the order of their `serial`. */
    void (*activate)(struct corort *rt, lua_State *L, struct object *object);

    bool lasts_as_its_handle; /* The handle is held weakly even while the object is active. */
    /* A waiter gets true if the object is done, and false instead of an error if it is cancelled. The kind
     * must have its own HANDLE_TYPE. */
    bool cancels_to_false;
};

#define DECLARE_KIND(number, operations, properties) extern const struct kind operations;
NODE_KINDS(DECLARE_KIND)
#undef DECLARE_KIND

/* ---- Kinds of wait ---- */

/* These are the kinds of wait. To add one, add a line here and define its table in a file of its own.
 * WAIT_VALUES must stay last, because an enum pack is added to it. Saves use the names. */
#define WAIT_KINDS(X)                                                                                        \
    X(WAIT_TIME, TIME_WAIT, "time")    /* Time, frames or a pass. Returns nothing. */                        \
    X(WAIT_FRAME, TIME_WAIT, "frame")  /* The next frame. Returns dt. */                                     \
    X(WAIT_READY, READY_WAIT, "ready") /* Over, with the results on the waiter's coroutine. */               \
    X(WAIT_START, START_WAIT, "start")                                                                       \
    X(WAIT_WHEN, CONDITION_WAIT, "when")                                                                     \
    X(WAIT_WHEN_NOT, CONDITION_WAIT, "when_not")                                                             \
    X(WAIT_KEEP_WAITING, CONDITION_WAIT, "keep_waiting")                                                     \
    X(WAIT_POLL, POLL_WAIT, "poll")          /* A condition that is tested at an interval. */                \
    X(WAIT_UNTIL, UNTIL_WAIT, "until")       /* A native task's condition. */                                \
    X(WAIT_OUTCOME, OUTCOME_WAIT, "outcome") /* The end of a handle or a promise. */                         \
    X(WAIT_JOIN, OUTCOME_WAIT, "join")                                                                       \
    X(WAIT_SWITCH, OUTCOME_WAIT, "switch")                                                                   \
    X(WAIT_SIGNAL, SIGNAL_WAIT, "signal")                                                                    \
    X(WAIT_RECEIVE, RECEIVE_WAIT, "recv")                                                                    \
    X(WAIT_RECEIVE_WITHIN, RECEIVE_WITHIN_WAIT, "recv_within")                                               \
    X(WAIT_SEND, SEND_WAIT, "send")                                                                          \
    X(WAIT_SCOPE, SCOPE_WAIT, "scope")                                                                       \
    X(WAIT_VALUES, VALUES_WAIT, "values") /* Over, with the packed results as its subject. */

#define WAIT_NUMBER(number, operations, name) number,
enum wait { WAIT_NONE, WAIT_KINDS(WAIT_NUMBER) WAIT_COUNT = WAIT_VALUES + PACK_NIL + 1 };
#undef WAIT_NUMBER

struct wait_kind {
    uint32_t types; /* A bit for each enum type whose values are waited for in this way. */
    /* Pushes the results if the wait is over, and otherwise calls wait_on. It is called with the subject on
     * top, when the wait begins and after each wake-up. It returns as wait_begin does, and may raise. It is
     * NULL for a wait that has no subject. */
    int (*try_end)(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait);
    /* Returns the list of waiters to join, if that is all that a wait for this userdata has to do, and
     * otherwise NULL. The operation itself may be NULL. */
    struct list *(*waiters_of)(const struct corort *rt, void *subject, enum type type);
    /* Gives up a claim on the subject on top of L. With `pass_on`, the next waiter gets the claim. */
    void (*give_up)(struct corort *rt, lua_State *L, bool pass_on);
    /* These two have the same contracts as in struct kind. */
    void (*describe)(const struct corort *rt, const struct object *waiter, char *text);
    double (*time_left)(const struct corort *rt, const struct object *waiter);
    /* The rest of these serve a wait that is loaded from a save, and get the subject on top. */
    uint32_t subjects; /* A bit for each enum type that the subject may have, or 0 for any value. */
    /* Returns the list in which a waiter waits, or NULL if there is nothing left to wait for. */
    struct list *(*find_list)(struct corort *rt, lua_State *L);
    void (*claim)(struct corort *rt, lua_State *L); /* This is the opposite of `give_up`. */
    /* If this is set, the waiting call goes on in it, with the subject and one more value on its stack. */
    lua_KFunction continuation;

    bool subject_is_handle; /* wait_target can look for an object behind the subject. */
    bool gives_up_in_pause; /* A woken waiter that is found paused passes its claim on. */
};
_Static_assert(TYPE_OTHER < 32, "each type needs a bit");

#define DECLARE_WAIT(number, operations, name) extern const struct wait_kind operations;
WAIT_KINDS(DECLARE_WAIT) /* NOLINT(readability-redundant-declaration): some waits share a table */
#undef DECLARE_WAIT

#endif
