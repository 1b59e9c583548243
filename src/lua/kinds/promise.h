/* Promises, settled by scripts or, from any thread, by the host. Only the first settlement counts. */
#ifndef CORORT_LUA_KINDS_PROMISE_H
#define CORORT_LUA_KINDS_PROMISE_H

#include "lua/runtime/runtime.h"
#include "work/message.h"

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

extern const struct library_part PROMISE_LIBRARY;

#endif
