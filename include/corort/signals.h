/* Signals and channels by id. corort_push_handle passes a signal or channel to scripts, and
 * corort_retain_value gets the id of one that a script made. A native task waits for either with
 * corort_wait_for. */
#ifndef CORORT_SIGNALS_H
#define CORORT_SIGNALS_H

#include "tasks.h"

CORORT_BEGIN_C

/* As rt.signal. The id is retained, so the caller must release it. `name` may be NULL. */
CORORT_API corort_status corort_create_signal(corort *rt, const char *name, corort_id *signal);

/* As signal:fire(...). */
CORORT_API corort_status corort_fire_values(corort *rt, corort_id signal, const corort_value *values,
                                            size_t count);
/* As scope:fire(signal, ...): fires only for the waiters and listeners under that scope. */
CORORT_API corort_status corort_fire_in(corort *rt, corort_id scope, corort_id signal,
                                        const corort_value *values, size_t count);

typedef void (*corort_listener)(void *user, corort *rt, const corort_value *values, size_t count);

/* As signal:connect: `listener` is called inside each fire, until the connection is killed. The listener may
 * do all that a native task may. To read a value of type CORORT_OTHER, it calls corort_push_received. */
CORORT_API corort_status corort_connect(corort *rt, corort_id signal, corort_listener listener,
                                        const corort_spawn_options *options, corort_id *connection);

/* As rt.channel. A capacity of 0 means no limit. The id is retained, so the caller must release it. `name`
 * may be NULL. */
CORORT_API corort_status corort_create_channel(corort *rt, size_t capacity, const char *name,
                                               corort_id *channel);

/* As channel:try_send: *sent is false if the channel is full. Returns CORORT_ERROR_STATE if it is closed. */
CORORT_API corort_status corort_send(corort *rt, corort_id channel, corort_value value, bool *sent);
/* As channel:try_recv: *value is nil if the channel is empty. A string lasts until the next call of this
 * API. */
CORORT_API corort_status corort_receive(corort *rt, corort_id channel, corort_value *value);
CORORT_API corort_status corort_close_channel(corort *rt, corort_id channel);
/* Gets the number of values in the channel. */
CORORT_API corort_status corort_channel_length(corort *rt, corort_id channel, size_t *length);

CORORT_END_C
#endif
