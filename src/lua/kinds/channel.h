/* Channels. One keeps its values in a Lua table until a worker gets it, and from then on in a shared channel.
 *
 * A receiver that is woken takes its value only when it runs, so one that is killed first takes none. */
#ifndef CORORT_LUA_KINDS_CHANNEL_H
#define CORORT_LUA_KINDS_CHANNEL_H

#include "lua/share/buffer.h"
#include "lua/share/copier.h"
#include "lua/vm/errors.h"
#include "lua/vm/vm.h"
#include "work/channel.h"

/* The values of a channel that no other thread has: a ring in the array part of a Lua table. A table whose
 * keys only count up would be rehashed at every step while its size is a power of two. */

/* The table is the first user value of the userdata at `owner`, an absolute index. Starts out zeroed. */
struct queue {
    int first, count, slots;
};

/* Pops a value. May raise, and then changes nothing. */
void queue_add(struct queue *queue, lua_State *L, int owner);

/* These never raise. */
/* Pushes the value that has `position` others before it. */
void queue_take(struct queue *queue, lua_State *L, int owner);

/* A Lua state's end of a channel: what it holds, and how it comes to be shared with other threads. */

enum { CHANNEL_QUEUE = 1, CHANNEL_SHARE, CHANNEL_FEED, CHANNEL_LISTENER }; /* its user values */

struct channel_end {
    struct list receivers, senders;
    size_t woken_receivers, woken_senders; /* values and places that are spoken for */
    size_t capacity;                       /* 0: unbounded */
    struct queue queue;
    bool closed;
    struct share *share;
};

/* NULL while only this state has it. */
static inline struct channel *channel_of_end(const struct channel_end *end) {
    return end->share && end->share->object ? CONTAINER_OF(end->share->object, struct channel, shared) : NULL;
}

/* These may raise. `name` is a stack index, or 0. */
struct channel_end *channel_push(struct vm *vm, lua_State *L, size_t capacity, int name);
/* One that is shared from the start, as a worker's must be. */
void channel_push_shared(struct vm *vm, lua_State *L, size_t capacity, int name);

/* The runtime's end of the shared channel with that number, or NULL. */
struct channel_end *channel_find_end(const struct corort *rt, uint64_t number);

/* A feed refers to a channel for a sender, such as a signal, without keeping it alive. It has the end weakly,
 * and once that is shared its share, so it lasts while any thread has the channel. */
enum { FEED_END = 1, FEED_SHARE }; /* its user values; the first is a weak table */

/* Pushes one for the end at `index`, which has none yet. May raise. */
void feed_push(struct vm *vm, lua_State *L, int index);
/* These take its absolute index. */
bool feed_has_reader(const struct vm *vm, lua_State *L, int feed);
/* Pushes this state's end, if it has one just now, or nil. Never raises. */
struct channel_end *feed_push_known_end(const struct vm *vm, lua_State *L, int feed);
/* Replaces the feed with an end of its channel. False if that has gone. May raise. */
bool feed_follow(struct vm *vm, lua_State *L, int feed);
/* NULL unless its channel is shared. */
struct channel *feed_channel(lua_State *L, int feed);

extern const struct crossing CHANNEL_CROSSING;

/* These two may raise. With `entitled`, the caller need not let those that were woken go first. */
/* False if it is full or closed. `label` is what an error calls the value. */
bool channel_offer(struct vm *vm, lua_State *L, int index, int value, bool entitled, const char *label);

/* As the runtime sees it, or with NULL a worker. */
struct channel_view channel_end_look(const struct channel_end *end, struct corort *rt);

/* Closes the channel of the feed at that index, if it is still there. */
void channel_shut_fed(struct corort *rt, lua_State *L, int feed);
/* Wakes as many waiters as can go on. */
void channel_wake(struct corort *rt, struct channel_end *end);

/* For one that came in the mail. */
void channel_deliver(struct corort *rt, struct channel *channel);

extern const struct bindings CHANNEL_LIBRARY;

/* recv_within. The task waits among the channel's receivers as for recv, and so takes a value only when it
 * runs. A node waits in one place, so its deadline is a hidden node that it owns for that long. */

/* It comes after CHANNEL_LIBRARY. */
extern const struct bindings RECV_WITHIN_LIBRARY;

#endif
