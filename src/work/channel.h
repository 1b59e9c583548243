/* A channel that threads share. The runtime's thread sees what workers did to it only once a frame has begun
 * and channel_arrive has been called; `home` says that the caller is that thread. */
#ifndef CORORT_WORK_CHANNEL_H
#define CORORT_WORK_CHANNEL_H

#include "work/job.h"
#include "work/message.h"

struct channel {
    struct shared shared;
    struct post post;
    struct list link; /* in the hub's channels */
    struct list messages;
    struct list parked; /* jobs */
    size_t capacity;    /* 0: unbounded */
    size_t count, arrived;
    uint64_t sent;   /* messages so far */
    uint64_t number; /* the runtime's thread gives it one when it first has it */
    bool unmatched;  /* a replay has given up putting its messages in order */
    bool closed, close_arrived, posted;
    size_t bytes;   /* of its messages, and of the buffers in those */
    size_t links;   /* how many channels its messages name */
    size_t linked;  /* how many of its references are from messages that lie in channels */
    bool reachable; /* for the length of one search for cycles */
};

struct channel_view {
    size_t count; /* that can be taken */
    size_t room;
    bool closed;  /* to senders */
    bool drained; /* closed and empty */
};

/* NULL without memory. */
struct channel *channel_create(struct hub *hub, size_t capacity);

struct channel_view channel_look(struct channel *channel, bool home);

/* Takes the message unless the channel is full or closed. */
bool channel_put(struct channel *channel, struct message *message, bool home);
/* NULL if there is nothing to take. */
struct message *channel_take(struct channel *channel, bool home);
void channel_close(struct channel *channel, bool home);

/* For a channel that came in the mail, whose reference the caller then releases. */
void channel_arrive(struct channel *channel);

/* For a replay. */
struct channel_history {
    uint64_t sent;
    bool closed;
};
struct channel_history channel_history(struct channel *channel);
/* Makes the first message with that message_hash, or with 0 any, the next for the runtime's thread to take.
 * If there is none, it widens the channel, for a sender who may have it. */
bool channel_bring_forward(struct channel *channel, uint32_t hash);
/* Gives a full one room for one more. */
void channel_widen(struct channel *channel);
/* The same for each that a job is waiting to send to. Returns whether there was one. */
bool channel_widen_all(struct hub *hub);
/* Of the next to be taken; 0 if there is none. */
uint32_t channel_hash_next(struct channel *channel);

/* For a job that must wait to send, or else to receive. */
struct blocker channel_blocker(struct channel *channel, bool sending);

/* What all channels hold. */
size_t channel_queued_bytes(struct hub *hub);
/* Frees the channels that only lie in one another. Releasing one does this too, when it is worth the time. */
void channel_free_cycles(struct hub *hub);

/* Drops every queued message, for a shutdown. */
void channel_empty_all(struct hub *hub);

#endif
