#include "work/message.h"

#include <string.h>

void shared_init(struct shared *shared, struct hub *hub, enum shared_kind kind, release_fn release) {
    atomic_init(&shared->references, 1);
    shared->hub = hub;
    shared->kind = kind;
    shared->release = release;
    hub_retain(hub);
}

void shared_retain(struct shared *shared) {
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
}

bool shared_drop(struct shared *shared) {
    return atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) == 1;
}

static size_t message_footprint(size_t size, size_t shared_count) {
    return sizeof(struct message) + shared_count * sizeof(struct shared *) + size;
}

void messages_free(struct hub *hub, struct list *messages) {
    while (!list_empty(messages)) {
        struct message *message = CONTAINER_OF(list_pop(messages), struct message, link);
        for (size_t i = 0; i < message->shared_count; i++)
            message->shared[i]->release(message->shared[i], messages);
        if (!message->is_inline)
            memory_free_charged(&hub->memory, message,
                                message_footprint(message->size, message->shared_count));
    }
}

void shared_release(struct shared *shared) {
    struct hub *hub = shared->hub;
    struct list orphans;
    list_init(&orphans);
    if (shared->kind != SHARED_CHANNEL) {
        shared->release(shared, &orphans);
        return;
    }
    /* Only a channel leaves orphans. It may hold the last reference to the hub, which they still need. */
    hub_retain(hub);
    shared->release(shared, &orphans);
    messages_free(hub, &orphans);
    hub_release(hub);
}

/* The fast path is for a small job's message, which is inline and refers to no shared object. */
void message_free(struct hub *hub, struct message *message) {
    if (!message || (message->is_inline && !message->shared_count)) return;
    struct list messages;
    list_init(&messages);
    list_append(&messages, &message->link);
    messages_free(hub, &messages);
}

struct message *message_create(struct hub *hub, struct inline_message *inline_message, const void *bytes,
                               size_t size, struct shared *const *shared, size_t shared_count) {
    size_t footprint = message_footprint(size, shared_count);
    bool is_inline = inline_message && !hub->memory.limit && footprint <= sizeof *inline_message;
    struct message *message =
        is_inline ? (void *)inline_message : memory_take_charged(&hub->memory, footprint);
    if (!message) return NULL;
    message->is_inline = is_inline;
    message->size = size;
    message->shared_count = shared_count;
    for (size_t i = 0; i < shared_count; i++) shared_retain(message->shared[i] = shared[i]);
    if (bytes) memcpy(&message->shared[shared_count], bytes, size);
    return message;
}

static void release_buffer(struct shared *shared, struct list *orphans) {
    (void)orphans;
    if (!shared_drop(shared)) return;
    struct corort_buffer *buffer = CONTAINER_OF(shared, struct corort_buffer, shared);
    struct hub *hub = shared->hub;
    memory_free_charged(&hub->memory, buffer, sizeof *buffer + buffer->size);
    hub_release(hub);
}

struct corort_buffer *buffer_create(struct hub *hub, const void *bytes, size_t size) {
    if (size > SIZE_MAX / 4) return NULL; /* The allocator never sees a size that looks negative. */
    struct corort_buffer *buffer = memory_take_charged(&hub->memory, sizeof *buffer + size);
    if (!buffer) return NULL;
    shared_init(&buffer->shared, hub, SHARED_BUFFER, release_buffer);
    atomic_init(&buffer->frozen, false);
    buffer->may_thaw = false;
    buffer->size = size;
    if (bytes)
        memcpy(buffer->bytes, bytes, size);
    else
        memset(buffer->bytes, 0, size);
    return buffer;
}
