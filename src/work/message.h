/* The data that crosses between threads. A message is a block of encoded values (lua/share/copier.h has the
 * format), and has one owner at a time. A shared object is a buffer, a channel or a code version. It is
 * reference-counted and is not copied: a message that refers to it holds a reference.
 *
 *     struct message | shared[0] ... shared[shared_count - 1] | `size` bytes
 *
 * Any thread may call these functions. */
#ifndef CORORT_WORK_MESSAGE_H
#define CORORT_WORK_MESSAGE_H

#include "work/hub.h"

enum shared_kind { SHARED_BUFFER, SHARED_CHANNEL, SHARED_CODE_VERSION };

struct shared;

/* Gives up a reference. With the last reference, it frees the object and releases the hub. The messages that
 * a channel held go to `orphans`, for the caller to free, so that nested channels need no recursion. */
typedef void (*release_fn)(struct shared *shared, struct list *orphans);

/* Each shared object has this header, and holds a reference to the hub. */
struct shared {
    atomic_size_t references;
    struct hub *hub;
    enum shared_kind kind;
    release_fn release;
};

struct message {
    struct list link;
    size_t size, shared_count;
    bool is_inline;          /* The message lies in a struct inline_message, so it has no block to free. */
    struct shared *shared[]; /* The bytes follow this array. */
};

/* This is storage for a small message inside another record, which saves an allocation. It is not used under
 * a memory limit, so that the message counts against the limit. */
struct inline_message {
    uint64_t words[48];
};

struct corort_buffer {
    struct shared shared;
    atomic_bool frozen;
    bool may_thaw; /* The game may be taken back to a time when it was not frozen. */
    size_t size;
    _Alignas(union max_align) unsigned char bytes[];
};

/* Gives the object one reference, and retains the hub. */
void shared_init(struct shared *shared, struct hub *hub, enum shared_kind kind, release_fn release);
void shared_retain(struct shared *shared);
/* Subtracts a reference, and returns whether that was the last. Only a release_fn calls this. */
bool shared_drop(struct shared *shared);
/* Gives up a reference. The caller must not hold the hub's lock. */
void shared_release(struct shared *shared);
/* Frees a message, or NULL, and releases its shared objects. The caller must not hold the hub's lock. */
void message_free(struct hub *hub, struct message *message);
/* Frees every message in a list. The caller must not hold the hub's lock. */
void messages_free(struct hub *hub, struct list *messages);

/* Copies `bytes`, unless that is NULL, and retains the objects in `shared`. The message is put in
 * `inline_message` if that is given and can be used. Returns NULL if there is no memory. */
struct message *message_create(struct hub *hub, struct inline_message *inline_message, const void *bytes,
                               size_t size, struct shared *const *shared, size_t shared_count);

static inline const unsigned char *message_bytes(const struct message *message) {
    return (const unsigned char *)&message->shared[message->shared_count];
}

/* Returns a buffer with a copy of `bytes`, or with zeros if that is NULL. Returns NULL if there is no
 * memory. */
struct corort_buffer *buffer_create(struct hub *hub, const void *bytes, size_t size);

#endif
