/* What crosses between threads: messages, which are copied values, and the counted objects that they name. */
#ifndef CORORT_WORK_MESSAGE_H
#define CORORT_WORK_MESSAGE_H

#include "work/hub.h"

enum shared_kind { SHARED_BUFFER, SHARED_CHANNEL, SHARED_CODE_VERSION };

struct shared;

/* Gives up a reference. With the last it frees the object, lets go of the hub, and moves the messages that it
 * held to `orphans`, so that channels in channels are freed without recursion. */
typedef void (*release_fn)(struct shared *shared, struct list *orphans);

struct shared {
    atomic_size_t references;
    struct hub *hub;
    enum shared_kind kind;
    release_fn release;
};

struct message {
    struct list link;
    size_t size, shared_count;
    bool is_lodger;          /* it lies in a inline message, and goes with that */
    struct shared *shared[]; /* the bytes follow */
};

/* Room for a small message in another record, which spares it an allocation. Under a memory limit it goes
 * unused, so that the message is counted. */
struct inline_message {
    uint64_t words[48];
};

struct corort_buffer {
    struct shared shared;
    atomic_bool frozen;
    size_t size;
    _Alignas(union max_align) unsigned char bytes[];
};

void shared_init(struct shared *shared, struct hub *hub, enum shared_kind kind, release_fn release);
void shared_retain(struct shared *shared);
/* For a release_fn. Returns whether that was the last reference. */
bool shared_drop(struct shared *shared);
/* These three must be called without the hub's lock. */
void shared_release(struct shared *shared);
void message_free(struct hub *hub, struct message *message);
void messages_free(struct hub *hub, struct list *messages);

/* Copies `bytes`, unless NULL, and retains `shared`. `inline message` may be NULL. NULL without memory. */
struct message *message_create(struct hub *hub, struct inline_message *inline_message, const void *bytes,
                               size_t size, struct shared *const *shared, size_t shared_count);

static inline const unsigned char *message_bytes(const struct message *message) {
    return (const unsigned char *)&message->shared[message->shared_count];
}

/* A copy of `bytes`, or zeroed if that is NULL. NULL without memory. */
struct corort_buffer *buffer_create(struct hub *hub, const void *bytes, size_t size);

#endif
