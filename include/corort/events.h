/* Things to wait for: promises, signals and instructions. */
#ifndef CORORT_EVENTS_H
#define CORORT_EVENTS_H

#include "tasks.h"

CORORT_BEGIN_C

typedef struct corort_promise corort_promise;

/* Pushes a promise for a script to wait for, and returns the pointer with which the host settles it. */
CORORT_API corort_promise *corort_push_promise(struct lua_State *L);

/* Makes a promise that has an owner, as a job does. If the owner is killed or the promise loses a race, the
 * promise is killed, and options->on_end is called at once. The host must settle the promise even then. Give
 * it to a script with corort_push_handle. */
CORORT_API corort_status corort_create_promise(corort *rt, const corort_spawn_options *options,
                                               corort_promise **promise, corort_id *id);

/* Any thread. Returns true if the result is no longer needed: the promise was killed, a script has settled
 * it, or the runtime is gone. */
CORORT_API bool corort_promise_cancelled(const corort_promise *promise);

/* Any thread. Call exactly one of these three functions for each promise. The outcome reaches scripts when a
 * frame begins.
 *
 * The call frees `promise`, unless it returns CORORT_ERROR_ARGUMENT or CORORT_ERROR_MEMORY. Cancelling needs
 * no memory. After corort_destroy, the call only frees the promise, and returns CORORT_ERROR_STALE. These
 * functions do not change corort_last_error. */
CORORT_API corort_status corort_promise_resolve(corort_promise *promise, const corort_value *values,
                                                size_t count);
CORORT_API corort_status corort_promise_reject(corort_promise *promise, const char *message);
CORORT_API corort_status corort_promise_cancel(corort_promise *promise);

/* Pushes a new signal, as rt.signal(). */
CORORT_API void corort_push_signal(struct lua_State *L);

/* Fires a signal. Push the signal on L, then its `arguments` values. All of them are popped, also on
 * failure. */
CORORT_API corort_status corort_fire(corort *rt, struct lua_State *L, int arguments);

/* Pushes an instruction for scripts to wait for. Returns its data: `data_size` zeroed bytes, which Lua owns
 * and frees without a destructor. A wait calls keep_waiting at once and then once a frame, and ends when it
 * returns false. keep_waiting may raise. Listings show the instruction as `name`. */
CORORT_API void *corort_push_instruction(struct lua_State *L, const char *name,
                                         bool (*keep_waiting)(struct lua_State *L, void *data),
                                         size_t data_size);

CORORT_END_C
#endif
