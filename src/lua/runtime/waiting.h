/* Turning a Lua value into a wait, and a finished wait into results. Tasks and the entries of combinators
 * wait in the same way. The value that a wait is for is its "subject".
 *
 *     wait_begin -> try_end --- over ---> results
 *                    ^    |
 *         wait_continue   wait_on
 *                    |    v
 *              woken <--- among the subject's waiters
 *
 * try_end belongs to the kind of wait (kind.h). A wait for time or for a frame has no subject and no try_end:
 * it goes straight to a clock or a run queue.
 *
 * A waiter that is woken for something to take, such as a value in a channel or a failure, has a "claim" on
 * it until it runs. If the waiter is killed first, the claim is given up. */
#ifndef CORORT_LUA_RUNTIME_WAITING_H
#define CORORT_LUA_RUNTIME_WAITING_H

#include "lua/runtime/runtime.h"
#include "lua/vm/pack.h"

/* ---- Yield instructions ----
 *
 * An instruction is an immutable userdata that describes a wait. */

/* From DO_WHEN on, the instruction's first user value is the function or the value to wait for. */
enum operation {
    DO_NEXT_FRAME,
    DO_SECONDS,
    DO_BEAT,
    DO_REAL_SECONDS,
    DO_FRAMES,
    DO_CONTINUE,
    DO_BUDGET,
    DO_VISIT,
    DO_WHEN,
    DO_WHEN_NOT,
    DO_WHEN_EVERY,
    DO_WHEN_NOT_EVERY,
    DO_SHIELD,
    DO_SKIPPABLE, /* The second user value holds the packed results for a skip. */
};

struct instruction {
    enum operation operation;
    union {
        double seconds;
        lua_Integer frames;
        enum segment segment;
        enum pack pack;
    };
};

static inline struct instruction *instruction_push(struct corort *rt, lua_State *L,
                                                   enum operation operation) {
    int user_values = operation == DO_SKIPPABLE ? 2 : operation >= DO_WHEN;
    struct instruction *instruction = vm_new(&rt->vm, L, TYPE_INSTRUCTION, sizeof *instruction, user_values);
    instruction->operation = operation;
    return instruction;
}

/* Pushes an instruction whose first user value is argument 1. */
static inline struct instruction *instruction_push_wrapper(lua_State *L, enum operation operation) {
    struct instruction *instruction = instruction_push(runtime_check(L), L, operation);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    return instruction;
}

/* ---- Beginning a wait ---- */

/* A function that begins or continues a wait returns the count of results that it has pushed, or one of
 * these. */
enum {
    STILL_WAITING = -1,
    ENDED_FAILED = -2,    /* The failure is on top. */
    ENDED_CANCELLED = -3, /* The cancelled handle or promise is on top. */
    NO_FAST_PATH = -4,    /* Nothing was done, and the caller must use wait_begin. */
};

/* Begins a wait for the value at `index`, if that needs no anchor and no script. The value must be nothing, a
 * number, or an instruction without user values. Returns STILL_WAITING, 0 or NO_FAST_PATH. Never raises. */
int wait_begin_fast(struct corort *rt, lua_State *L, int index, struct object *waiter);

/* Does as wait_begin_fast, but only for nothing or a number. */
int wait_begin_fast_in_call(struct corort *rt, lua_State *L, int index, struct object *waiter);

/* Does as wait_begin_fast, for an instruction. */
int wait_follow(struct corort *rt, const struct instruction *instruction, struct object *waiter);

/* Begins a wait for the next frame, which will give dt. Returns STILL_WAITING. */
int wait_begin_next_frame(struct corort *rt, struct object *waiter);

/* Begins a wait for a number of seconds, or for the next frame if the number is not positive. */
void wait_begin_seconds(struct corort *rt, struct object *waiter, double seconds);

/* Begins a wait for the value on top. It may raise, and then no wait has begun. */
int wait_begin(struct corort *rt, lua_State *L, struct object *waiter);

/* Does as wait_begin, with a given kind of wait for the subject on top. */
int wait_begin_as(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait);

/* A try_end calls this if the wait is not over. The waiter joins `waiters`, or waits for the next frame if
 * that is NULL. The first call pops the subject into an anchor. A waiter that was woken in vain goes back to
 * the front of the list. Returns STILL_WAITING. May raise. */
int wait_on(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait, struct list *waiters);

/* Raises `message` with the waiter's file and line. After a bare yield, that line is not on L's stack. */
_Noreturn void wait_raise(struct corort *rt, lua_State *L, const struct object *waiter, const char *message);

/* Returns whether the value at `index` can be waited for. It may run the value's __index. */
bool is_waitable(const struct corort *rt, lua_State *L, int index);

/* Calls the `waiters_of` of this kind of wait. Returns NULL if there is no such operation. */
static inline struct list *wait_find_list(const struct corort *rt, enum wait wait, void *subject,
                                          enum type type) {
    return wait && rt->waits[wait]->waiters_of ? rt->waits[wait]->waiters_of(rt, subject, type) : NULL;
}

/* Begins a wait in a list that wait_find_list has returned. The caller must keep the subject: either in the
 * anchor `subject`, or as the only value on the stack of a coroutine that is about to yield. The latter is a
 * "wait in a call". */
void wait_in_list(struct corort *rt, struct object *waiter, enum wait wait, struct list *waiters);

static inline bool wait_is_in_call(const struct object *waiter) {
    return !waiter->subject && (waiter->wait == WAIT_SIGNAL || waiter->wait == WAIT_OUTCOME);
}

/* ---- Ending a wait ---- */

/* Continues the wait of a waiter whose turn has come: pushes its results, or waits again. May raise. */
int wait_continue(struct corort *rt, lua_State *L, struct object *waiter);

/* Raises the error that a task gets for ENDED_FAILED or ENDED_CANCELLED. Returns any other `results`
 * unchanged. */
int wait_raise_if_ended_badly(struct corort *rt, lua_State *L, struct object *waiter, int results);

/* Drops the wait's subject, and passes on any claim. Never raises. */
void wait_forget(struct corort *rt, struct object *waiter);

/* Gives up the waiter's claim, if it has one. With `pass_on`, the next waiter gets the claim. */
void wait_give_up_claim(struct corort *rt, struct object *waiter, bool pass_on);

/* Ends a skippable wait with the results that its instruction has for a skip. May raise. */
void wait_skip(struct corort *rt, lua_State *L, struct object *waiter);

/* Wakes the waiter, with the packed values on top as its results. The values stay on the stack. It never
 * raises if the wait's subject is anchored. */
void wait_answer(struct corort *rt, lua_State *L, struct object *waiter, enum pack pack);

/* This is the scheduler's on_found_paused. A paused waiter must not keep others from what it has claimed. */
void wait_found_paused(struct scheduler *scheduler, struct node *node);

/* ---- Describing a wait ---- */

/* Pushes the subject of the wait. For a wait in a call it pushes nil if the subject is gone, because the
 * coroutine was resumed or closed from elsewhere. Never raises. */
void wait_push_subject(const struct corort *rt, lua_State *L, const struct object *waiter);

/* Returns the list that a node waits in, as its kind of wait says, or NULL. */
struct list *wait_list_of(struct corort *rt, lua_State *L, const struct object *waiter);

/* Returns the object or scope that the waiter waits for, or NULL. */
struct object *wait_target(const struct corort *rt, const struct object *waiter);

/* Returns the seconds until the deadline of a node that waits for time. The result is 0 if the node is due,
 * and INFINITY if it counts frames or waits for ever. */
double seconds_to_deadline(const struct node *node);

/* This is the `time_left` operation of a task. */
double wait_time_left(const struct corort *rt, const struct object *waiter);

/* Appends what the waiter waits for to a text; see words.h. */
void wait_describe(const struct corort *rt, const struct object *waiter, char *text);

/* Appends the signal, promise or channel that the waiter waits for. It is a helper for a wait_kind's
 * `describe`. */
void words_add_subject(const struct corort *rt, char *text, const struct object *waiter, const char *kind);

/* ---- Outcomes (outcome.c) ----
 *
 * An outcome is how something has ended. Its handle or promise keeps it, so it can be read at any later time,
 * and any number of times. */

/* A promise is an outcome without a node. Its first user value is as in a handle, and the second is its list
 * of watchers. */
struct promise {
    struct handle handle;
    struct list waiters;
};

/* Returns the status of the handle, scope or promise at `index`. */
enum status status_at(const struct corort *rt, lua_State *L, int index);

/* Pushes the status of the ended handle or promise at `index`, and then its results or its error. Returns the
 * count. May raise. */
int push_outcome(struct corort *rt, lua_State *L, int index);

/* Wakes the waiters of the handle or promise on top, which has just ended. */
void wake_for_outcome(struct corort *rt, lua_State *L, const struct handle *handle, struct list *waiters);

/* Pushes the results of the handle or promise at `index`, which must be done. Returns the count. May
 * raise. */
int push_results(lua_State *L, int index, const struct handle *handle);

#endif
