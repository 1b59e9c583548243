/* Channels, as a Lua state sees them. channel.c sends, receives and waits, channel_queue.c stores, and
 * channel_end.c shares and saves.
 *
 * A script holds an end: a userdata that stands for the channel in one Lua state. A channel of the runtime
 * starts out local, with its values in a Lua table. When the end is first copied to another thread, the
 * values move to a shared channel (work/channel.h), and the channel stays shared from then on. A share is
 * the userdata that holds a state's counted reference to the shared channel.
 *
 *     local:    end --> queue
 *     shared:   end --> share --> struct channel <-- share <-- end on a worker
 *
 * Invariants:
 * - A receiver that is woken takes its value only when it runs, so a receiver that is killed first takes
 *   none. Until then it has a claim (TRAIT_CLAIM), which keeps later waiters from overtaking it. A woken
 *   sender has a claim on room in the same way.
 * - `woken_receivers` and `woken_senders` count those claims. */
#ifndef CORORT_LUA_KINDS_CHANNEL_H
#define CORORT_LUA_KINDS_CHANNEL_H

#include "lua/runtime/archive.h"
#include "lua/share/buffer.h"
#include "lua/share/copier.h"
#include "lua/vm/errors.h"
#include "lua/vm/vm.h"
#include "work/channel.h"

/* ---- Queues ----
 *
 * A local channel keeps its values in a ring buffer, in the array part of a Lua table. A table whose keys
 * only counted up would be rehashed at every step while its size is a power of two.
 *
 * The table is the first user value of a userdata. `owner` is the absolute stack index of that userdata. */

/* A zeroed queue is empty. `slots` is 0 or a power of two, and `first` counts from 0. */
struct queue {
    int first, count, slots;
};

/* A ring with more slots than this shrinks when it is mostly empty. */
enum { SLOTS_WORTH_KEEPING = 64 };

/* Returns whether the next queue_add makes a new ring. Otherwise it does not raise. */
static inline bool queue_must_resize(const struct queue *queue) {
    return queue->count == queue->slots ||
           (queue->slots > SLOTS_WORTH_KEEPING && queue->count < queue->slots / 8);
}

/* Pops a value, and adds it at the back. May raise, and then changes nothing. */
void queue_add(struct queue *queue, lua_State *L, int owner);
/* Removes the value at the front, and pushes it. The queue must not be empty. Never raises. */
void queue_take(struct queue *queue, lua_State *L, int owner);
/* Pushes the value at `position`, counted from 0 at the front. */
void queue_peek(const struct queue *queue, lua_State *L, int owner, int position);
void queue_clear(struct queue *queue, lua_State *L, int owner);

/* ---- Ends ---- */

/* These are the user values of an end. CHANNEL_LISTENER is the handle of the connection that feeds it. */
enum { CHANNEL_QUEUE = 1, CHANNEL_SHARE, CHANNEL_FEED, CHANNEL_LISTENER };

struct channel_end {
    struct list receivers, senders;        /* The nodes that are waiting. */
    size_t woken_receivers, woken_senders; /* How many values and free slots are claimed. */
    size_t capacity;                       /* 0 means no limit. */
    struct queue queue;
    bool closed;
    struct share *share; /* NULL while the channel is local. */
};

/* Returns the shared channel, or NULL if the channel is local or its share has been finalized. */
static inline struct channel *channel_of_end(const struct channel_end *end) {
    return end->share && end->share->object ? CONTAINER_OF(end->share->object, struct channel, shared) : NULL;
}

/* Pushes the end of a new local channel. `name` is a stack index, or 0. May raise. */
struct channel_end *channel_push(struct vm *vm, lua_State *L, size_t capacity, int name);
/* Works as channel_push does, but the channel is shared from the start, as a worker's channels must be. */
void channel_push_shared(struct vm *vm, lua_State *L, size_t capacity, int name);

/* Returns the runtime's end of the shared channel with that number, or NULL. */
struct channel_end *channel_find_end(const struct corort *rt, uint64_t number);

/* Pushes what KEPT_CHANNEL_ENDS has for the channel, which may be nil. Returns it if it is a working end of
 * that channel, and otherwise NULL. */
struct channel_end *channel_push_known_end(const struct vm *vm, lua_State *L, struct channel *channel);

/* The copier uses these operations to pass channels between threads. */
extern const struct crossing CHANNEL_CROSSING;

/* ---- Using a channel ---- */

/* Sends the value at index `value` to the end at `index`, without waiting. Returns false if the channel is
 * full or closed. With `ignore_claims`, it may use room that woken senders have claimed. `label` is what
 * an error message calls the value. May raise, if the channel is shared or its queue must be resized. */
bool channel_offer(struct vm *vm, lua_State *L, int index, int value, bool ignore_claims, const char *label);

/* Pushes the next value, or nil if the channel is closed and drained. Returns false if the caller would
 * have to wait. With `ignore_claims`, it may take a value that a woken receiver has claimed. May raise, if
 * the channel is shared. */
bool channel_receive(struct vm *vm, lua_State *L, int index, bool ignore_claims);

/* Closes the end at `index`, and kills the connection that feeds it. Never raises. */
void channel_end_close(struct vm *vm, lua_State *L, int index);

/* Returns the state of the channel as the runtime sees it, or, if `rt` is NULL, as a worker does. */
struct channel_view channel_end_look(const struct channel_end *end, struct corort *rt);

/* Wakes as many waiters as can go on. */
void channel_wake(struct corort *rt, struct channel_end *end);

/* Wakes the waiters of a shared channel that came in the mail, and releases the mail's reference to it. */
void channel_deliver(struct corort *rt, struct channel *channel);

extern const struct bindings CHANNEL_LIBRARY;
/* This adds a method to the type that CHANNEL_LIBRARY defines, so it must be opened later. */
extern const struct bindings RECV_WITHIN_LIBRARY;

/* ---- Feeds ----
 *
 * A feed is a userdata through which a sender, such as a signal, refers to a channel without keeping it
 * alive. It holds the end weakly. Once the channel is shared it also holds the share, so it works for as
 * long as any thread has the channel.
 *
 * The parameter `feed` is always an absolute stack index. */

/* These are the user values of a feed. FEED_END is a weak table that holds the end. */
enum { FEED_END = 1, FEED_SHARE };

/* Pushes a new feed for the end at `index`, which must have none yet. May raise. */
void feed_push(struct vm *vm, lua_State *L, int index);
/* Returns whether anything but the feed still refers to the channel, on any thread. */
bool feed_has_reader(const struct vm *vm, lua_State *L, int feed);
/* Pushes and returns this state's end of the channel. If the state has no end now, pushes nil and returns
 * NULL. Never raises. */
struct channel_end *feed_push_known_end(const struct vm *vm, lua_State *L, int feed);
/* Pushes a new end of the feed's shared channel. May raise. */
void feed_push_new_end(struct vm *vm, lua_State *L, int feed);
/* Replaces the feed with an end of its channel, which it makes if necessary. Returns false if the channel
 * has no reader left. May raise. */
bool feed_follow(struct vm *vm, lua_State *L, int feed);
/* Returns the feed's shared channel, or NULL if the channel is local. */
struct channel *feed_channel(lua_State *L, int feed);
/* Closes the feed's channel, if that still exists. */
void channel_shut_fed(struct corort *rt, lua_State *L, int feed);

/* ---- Saving ---- */

/* A shared channel is saved with the values that it has, and loads as a local one. Loading a channel makes
 * its feed, so the channels must be loaded before the connections that feed them. */
extern const struct saved_type CHANNEL_SAVED_TYPE;

#endif
