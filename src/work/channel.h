/* A channel that threads share: a queue of messages under the hub's lock.
 *
 * A worker sees every change at once. The runtime's thread sees what a worker has sent, or that a worker has
 * closed the channel, only when a frame begins: the worker posts the channel, and opening that post calls
 * channel_arrive. So several functions must be told whether the caller is on the runtime's thread.
 *
 * A message may refer to channels, so channels can form cycles, which reference counting alone would never
 * free. A search finds those; see channel.c. */
#ifndef CORORT_WORK_CHANNEL_H
#define CORORT_WORK_CHANNEL_H

#include "work/job.h"
#include "work/message.h"

struct channel {
    struct shared shared;
    struct post post;
    struct list link; /* The link in hub->channels. */
    struct list messages;
    struct list parked; /* Jobs that wait to send or to receive. */
    size_t capacity;    /* This is 0 if the channel is unbounded. */
    size_t count;       /* The length of `messages`. */
    size_t arrived;     /* The runtime's thread can see the first so many messages. */
    uint64_t sent;      /* The number of messages that have ever been put in. */
    uint64_t number; /* The runtime's thread numbers a channel when it first gets it. Until then it is 0. */
    bool unmatched;  /* A replay has given up putting the messages in their recorded order. */
    bool closed;
    bool close_arrived; /* The runtime's thread can see that the channel is closed. */
    bool posted;        /* The channel is in the mail, which holds a reference to it. */
    size_t bytes;       /* The size of the messages, and of the buffers that they refer to. */
    size_t links_out;   /* References from this channel's messages to channels. */
    size_t links_in;    /* References to this channel from messages that lie in channels. */
    bool reachable;     /* This is the mark of the search for cycles, and is false outside that. */
};

/* This is the state of a channel as one thread sees it. */
struct channel_view {
    size_t count; /* The number of messages that the thread can take. */
    size_t room;  /* The number of messages that can be put in, or SIZE_MAX without a bound. */
    bool closed;  /* Senders are refused. */
    bool drained; /* The channel is empty, and the thread can see that it is closed. */
};

/* Returns NULL if there is no memory. */
struct channel *channel_create(struct hub *hub, size_t capacity);

struct channel_view channel_look(struct channel *channel, bool on_runtime_thread);

/* Takes ownership of the message. If the channel is full or closed, it returns false instead. */
bool channel_put(struct channel *channel, struct message *message, bool on_runtime_thread);
/* Returns the oldest message, which the caller then owns, or NULL if the thread can see none. */
struct message *channel_take(struct channel *channel, bool on_runtime_thread);
void channel_close(struct channel *channel, bool on_runtime_thread);

/* Appends a copy of every message to the list, even of those that have not arrived. Returns false if there is
 * no memory. The caller must free the copies in either case. */
bool channel_copy_messages(struct channel *channel, struct list *copies);

/* Lets the runtime's thread see all that has happened to a channel that came in the mail. The caller must
 * then release the mail's reference. */
void channel_arrive(struct channel *channel);

/* Returns the blocker for a job that must wait to send or, without `sending`, to receive. */
struct blocker channel_blocker(struct channel *channel, bool sending);

/* Returns the sum of `bytes` over all channels. */
size_t channel_queued_bytes(struct hub *hub);
/* Frees the channels that can be reached only through one another. Releasing a channel does this too, when
 * the search is worth its time. */
void channel_free_cycles(struct hub *hub);
/* Closes every channel and drops its messages, for a shutdown. */
void channel_empty_all(struct hub *hub);

/* ---- Recording and replay ---- */

/* Workers race, so a replay may get its messages in another order than the recorded run did. The runtime's
 * thread uses these functions to restore the order. A message is known by a hash that is never 0. */

struct channel_history {
    uint64_t sent;
    bool closed;
};

/* Returns what has happened to the channel so far, including what has not arrived. */
struct channel_history channel_history(struct channel *channel);
/* Returns the hash of the next message for the runtime's thread, or 0 if none has arrived. */
uint32_t channel_hash_next(struct channel *channel);
/* Moves the first message with this hash to the front, and lets all messages arrive. A hash of 0 matches any
 * message. If none matches, this returns false and widens the channel, as a blocked sender may have it. */
bool channel_bring_forward(struct channel *channel, uint32_t hash);
/* Adds 1 to the capacity of the channel if it is full. */
void channel_widen(struct channel *channel);
/* Widens every full channel that has a parked job. Returns whether there was such a channel. */
bool channel_widen_all(struct hub *hub);

#endif
