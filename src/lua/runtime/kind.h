/* What a kind of node and a kind of wait each supply. The runtime reaches them through
 * these tables alone. The kinds of node are listed in core/node.h, and the kinds of wait here. */
#ifndef CORORT_LUA_RUNTIME_KIND_H
#define CORORT_LUA_RUNTIME_KIND_H

#include "lua/vm/pack.h"
#include "lua/vm/vm.h"
#include "scheduler/timeline.h"

struct corort;
struct object;

/* An operation that a kind has no use for is NULL. None of them raises. */
struct kind {
    const char *name;
    const char *library_turn; /* what traces call the turns that the library takes for one; NULL if no script
                                 runs in them */
    struct bindings library;
    size_t state_size;                 /* of the zeroed state that each runtime keeps for the kind */
    void (*close)(struct corort *rt);  /* frees what that state refers to */
    void (*shrink)(struct corort *rt); /* lets go of the spares in that state; see shrinking.h */

    /* Its turn has come. */
    void (*run)(struct corort *rt, lua_State *L, struct object *object);
    /* Takes and runs a row of its kind from the front of the pass, at less cost. Returns whether it took any.
     * A moving kind has this in place of `run`, and always takes one. */
    bool (*run_batch)(struct corort *rt, lua_State *L, struct timeline *timeline);
    /* It has ended, in whatever way: runs its cleanups, before anybody is told. */
    void (*end)(struct corort *rt, lua_State *L, struct object *object);
    /* Nothing refers to it any more. Runs no script. */
    void (*free)(struct corort *rt, struct object *object);

    /* For an active one: seconds, on its own clock, until time next does something to it. INFINITY if it
     * never will, which is also what NULL means. */
    double (*time_left)(const struct corort *rt, const struct object *object);

    /* Adds what it waits for to a text; see words.h. */
    void (*describe)(const struct corort *rt, const struct object *object, char *text);
    /* Writes "file:line: " for where it is now, if it knows. */
    void (*where)(const struct object *object, char where[WHERE_SIZE]);
    /* For one that can wait in a call; see wait_in_list. */
    lua_State *(*coroutine)(const struct object *object);
    /* A name that says more than the kind's. */
    const char *(*variant)(const struct object *object);
    /* For one that waits through others: the one after `last`, or with NULL the first. */
    struct node *(*next_part)(const struct object *object, struct node *last);

    /* Whether this waiter is to be told of a cancellation that `cancels_to_false` would hide. */
    bool (*sees_cancellation)(const struct object *waiter);

    bool lasts_as_its_handle; /* even while it is active */
    bool cancels_to_false;    /* a waiter gets false, and no error; it needs a HANDLE_TYPE */
};

#define DECLARE_KIND(number, operations, properties) extern const struct kind operations;
NODE_KINDS(DECLARE_KIND)
#undef DECLARE_KIND

/* What an object can wait for. A new kind of wait is a line here, and a table in a file of its own. */
#define WAIT_KINDS(X)                                                                                        \
    X(WAIT_TIME, TIME_WAIT)   /* or frames, or a pass: anything that returns nothing */                      \
    X(WAIT_FRAME, TIME_WAIT)  /* returns dt */                                                               \
    X(WAIT_READY, READY_WAIT) /* it is over, and the results are on the waiter's coroutine */                \
    X(WAIT_START, START_WAIT)                                                                                \
    X(WAIT_WHEN, CONDITION_WAIT)                                                                             \
    X(WAIT_WHEN_NOT, CONDITION_WAIT)                                                                         \
    X(WAIT_KEEP_WAITING, CONDITION_WAIT)                                                                     \
    X(WAIT_POLL, POLL_WAIT)       /* a condition that is asked at an interval */                             \
    X(WAIT_UNTIL, UNTIL_WAIT)     /* a native task's condition */                                            \
    X(WAIT_OUTCOME, OUTCOME_WAIT) /* of a handle or a promise */                                             \
    X(WAIT_JOIN, OUTCOME_WAIT)                                                                               \
    X(WAIT_SWITCH, OUTCOME_WAIT)                                                                             \
    X(WAIT_SIGNAL, SIGNAL_WAIT)                                                                              \
    X(WAIT_RECEIVE, RECEIVE_WAIT)                                                                            \
    X(WAIT_RECEIVE_WITHIN, RECEIVE_WITHIN_WAIT)                                                              \
    X(WAIT_SEND, SEND_WAIT)                                                                                  \
    X(WAIT_SCOPE, SCOPE_WAIT)                                                                                \
    X(WAIT_VALUES, VALUES_WAIT) /* it is over, and returns its subject. Stays last: an enum pack is added */

#define WAIT_NUMBER(number, operations) number,
enum wait { WAIT_NONE, WAIT_KINDS(WAIT_NUMBER) WAIT_COUNT = WAIT_VALUES + PACK_NIL + 1 };
#undef WAIT_NUMBER

struct wait_kind {
    uint32_t types; /* a bit for each enum type whose values are waited for in this way */
    /* With the subject on top, at the start and after each wake-up: gives the results, or calls wait_on.
     * Returns as wait_begin, and may raise. NULL for a wait that has no subject. */
    int (*try_end)(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait);
    /* If the wait for this userdata would only be to join a list: that list. Else NULL, as this may be too.
     */
    struct list *(*waiters_of)(const struct corort *rt, void *subject, enum type type);
    /* Lets go of a claim on the subject on top of L. With `pass_on`, the next in line is to have it. */
    void (*give_up)(struct corort *rt, lua_State *L, bool pass_on);
    /* These two are as a kind's. */
    void (*describe)(const struct corort *rt, const struct object *waiter, char *text);
    double (*time_left)(const struct corort *rt, const struct object *waiter);
    bool subject_is_handle;
    bool gives_up_in_pause;
};
_Static_assert(TYPE_OTHER < 32, "each type needs a bit");

#define DECLARE_WAIT(number, operations) extern const struct wait_kind operations;
WAIT_KINDS(DECLARE_WAIT) /* NOLINT(readability-redundant-declaration): some waits share a table */
#undef DECLARE_WAIT

#endif
