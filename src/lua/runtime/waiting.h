/* Turning a Lua value into a wait, and a wait that is over into results. Tasks and the entries of combinators
 * wait in the same way. */
#ifndef CORORT_LUA_RUNTIME_WAITING_H
#define CORORT_LUA_RUNTIME_WAITING_H

#include "lua/runtime/runtime.h"
#include "lua/vm/pack.h"

/* Yield instructions: immutable userdata that describe a wait. */

/* From DO_WHEN on, the first user value is the function or the thing to wait for. */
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
    DO_SKIPPABLE, /* the second user value is what a skip returns */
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

/* One that holds the first argument. */
static inline struct instruction *instruction_push_wrapper(lua_State *L, enum operation operation) {
    struct instruction *instruction = instruction_push(runtime_check(L), L, operation);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    return instruction;
}

/* What the functions below return when it is not a count of results on top of the stack. */
enum {
    STILL_WAITING = -1,
    ENDED_FAILED = -2,    /* with the failure on top */
    ENDED_CANCELLED = -3, /* with the handle or promise on top */
    NO_FAST_PATH = -4,
};

/* Begins a wait for the value at `index` if that needs neither memory nor scripts: nothing, a number, or a
 * plain instruction. Returns STILL_WAITING, 0 or NO_FAST_PATH. Never raises. */
int wait_begin_fast(struct corort *rt, lua_State *L, int index, struct object *waiter);

/* The same for nothing or a number alone, and for an instruction. */
int wait_begin_fast_in_call(struct corort *rt, lua_State *L, int index, struct object *waiter);
int wait_follow(struct corort *rt, const struct instruction *instruction, struct object *waiter);

int wait_begin_next_frame(struct corort *rt, struct object *waiter);

/* Begins a wait for the value on top. May raise, and then leaves nothing armed. */
int wait_begin(struct corort *rt, lua_State *L, struct object *waiter);
/* The same for one kind of wait on the subject on top. */
int wait_begin_as(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait);

/* For a waiter whose turn has come: gives its results, or waits again. May raise. */
int wait_continue(struct corort *rt, lua_State *L, struct object *waiter);

/* Turns ENDED_FAILED and ENDED_CANCELLED into the errors that a task gets. */
int wait_raise_if_ended_badly(struct corort *rt, lua_State *L, struct object *waiter, int results);

/* Drops what a wait holds, and passes on what it was woken for. Never raises. */
void wait_forget(struct corort *rt, struct object *waiter);

/* For a waiter that was woken but will not take what it was woken for now. */
void wait_give_up_claim(struct corort *rt, struct object *waiter, bool pass_on);

/* Ends a skippable wait with what a skip returns. May raise. */
void wait_skip(struct corort *rt, lua_State *L, struct object *waiter);

/* Ends a wait with the packed values on top, which stay there. Never raises if the wait has a subject. */
void wait_answer(struct corort *rt, lua_State *L, struct object *waiter, enum pack pack);

/* The object or scope that it waits for, or NULL. */
struct object *wait_target(const struct corort *rt, const struct object *waiter);

/* Whether the value at `index` is something that can be waited for. May run its __index. */
bool is_waitable(const struct corort *rt, lua_State *L, int index);

/* The scheduler's on_found_paused. */
void wait_found_paused(struct scheduler *scheduler, struct node *node);

/* For a try_end that must wait: pops the subject, and waits among `waiters`, or with NULL for the next frame.
 * One that was woken in vain keeps its place at the front. Returns STILL_WAITING. May raise. */
int wait_on(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait, struct list *waiters);

/* Blames the waiter's line, which after a plain yield is not on L's stack. */
_Noreturn void wait_raise(struct corort *rt, lua_State *L, const struct object *waiter, const char *message);

/* For a node that waits for time: 0 if it is due, and INFINITY if it counts frames. */
double seconds_to_deadline(const struct node *node);
/* A task's time_left. */
double wait_time_left(const struct corort *rt, const struct object *waiter);

/* Adds what it waits for to a text. */
void wait_describe(const struct corort *rt, const struct object *waiter, char *text);

/* For a wait_kind's describe: adds the signal, promise or channel that it waits for. */
void words_add_subject(const struct corort *rt, char *text, const struct object *waiter, const char *kind);

/* Begins a wait for so many seconds. */
void wait_begin_seconds(struct corort *rt, struct object *waiter, double seconds);

/* As a wait_kind's waiters_of. */
static inline struct list *wait_find_list(const struct corort *rt, enum wait wait, void *subject,
                                          enum type type) {
    return wait && rt->waits[wait]->waiters_of ? rt->waits[wait]->waiters_of(rt, subject, type) : NULL;
}

/* Begins a wait in such a list. The caller sees to the subject: in an anchor, or
 * for a coroutine that is about to yield, as all that is on its stack. The second is a wait in a call. */
void wait_in_list(const struct corort *rt, struct object *waiter, enum wait wait, struct list *waiters);

static inline bool wait_is_in_call(const struct object *waiter) {
    return !waiter->subject && (waiter->wait == WAIT_SIGNAL || waiter->wait == WAIT_OUTCOME);
}

/* How something has ended, as its handle tells it, and the wait for that. An outcome can be read any number
 * of times, for ever. */

/* An outcome with no node. Its user values are as in a handle, and then its watchers. */
struct promise {
    struct handle handle;
    struct list waiters;
};

/* That of a handle, a scope or a promise. */
enum status status_at(const struct corort *rt, lua_State *L, int index);
/* Pushes the status, then the results or the error, of a handle or promise that has ended. May raise. */
int push_outcome(struct corort *rt, lua_State *L, int index);

/* For the handle or promise on top, which has just ended. */
void wake_for_outcome(struct corort *rt, lua_State *L, const struct handle *handle, struct list *waiters);

/* Pushes the results of the handle or promise at `index`, which is done. May raise. */
int push_results(lua_State *L, int index, const struct handle *handle);

#endif
