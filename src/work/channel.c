#include "work/channel.h"

#include "base/hash.h"

static struct mutex *lock_of(struct channel *channel) {
    return &channel->shared.hub->lock;
}

static struct channel *channel_of_link(struct list *link) {
    return CONTAINER_OF(link, struct channel, link);
}

static struct message *message_of_link(struct list *link) {
    return CONTAINER_OF(link, struct message, link);
}

/* Updates the counts for one message. `delta` is 1 if the message goes in, and (size_t)-1 if it comes out. */
static void count_locked(struct channel *channel, const struct message *message, size_t delta) {
    size_t bytes = sizeof *message + message->size;
    for (size_t i = 0; i < message->shared_count; i++) {
        struct shared *shared = message->shared[i];
        if (shared->kind == SHARED_BUFFER) bytes += CONTAINER_OF(shared, struct corort_buffer, shared)->size;
        if (shared->kind != SHARED_CHANNEL) continue;
        CONTAINER_OF(shared, struct channel, shared)->links_in += delta;
        channel->links_out += delta;
    }
    channel->count += delta;
    channel->bytes += delta * bytes;
    channel->shared.hub->queued_bytes += delta * bytes;
}

static struct message *pop_locked(struct channel *channel) {
    struct message *message = message_of_link(list_pop(&channel->messages));
    count_locked(channel, message, (size_t)-1);
    if (channel->arrived) channel->arrived--;
    return message;
}

static void empty_locked(struct channel *channel, struct list *orphans) {
    while (channel->count) list_append(orphans, &pop_locked(channel)->link);
}

/* ---- Freeing channels, and cycles of them ---- */

/* The search for cycles is a mark and sweep. Its roots are the channels that have more references than
 * `links_in`, since something outside the channels holds those.
 *
 * A search visits every channel, so it must be rare. A suspect is a channel that has just lost a reference,
 * is now held only by channels, and holds channels itself. Each suspect adds to hub->search_credit, and a
 * search runs when the credit reaches hub->search_steps, which is what the previous search cost. */

/* A suspect earns this many steps of credit, and as many again for each kilobyte in it. */
enum { STEPS_FOR_A_SUSPECT = 16 };

/* Marks the channel, and moves it from hub->channels to `reached`. */
static void reach_locked(struct channel *channel, struct list *reached) {
    if (channel->reachable) return;
    channel->reachable = true;
    list_remove(&channel->link);
    list_append(reached, &channel->link);
}

/* Marks the channels that this channel's messages refer to. Returns how many messages it looked at. */
static size_t reach_links_locked(const struct channel *channel, struct list *reached) {
    if (!channel->links_out) return 0;
    for (struct list *link = channel->messages.next; link != &channel->messages; link = link->next) {
        const struct message *message = message_of_link(link);
        for (size_t i = 0; i < message->shared_count; i++)
            if (message->shared[i]->kind == SHARED_CHANNEL)
                reach_locked(CONTAINER_OF(message->shared[i], struct channel, shared), reached);
    }
    return channel->count;
}

/* Without the lock, a thread can add a reference only to a channel that it holds already, so an unreachable
 * channel stays unreachable. This only empties such channels. Freeing the orphans then frees the channels. */
static void empty_unreachable_locked(struct hub *hub, struct list *orphans) {
    struct list reached, *all = &hub->channels;
    list_init(&reached);
    for (struct list *link = all->next, *next; link != all; link = next) {
        next = link->next;
        struct channel *channel = channel_of_link(link);
        if (atomic_load(&channel->shared.references) > channel->links_in) reach_locked(channel, &reached);
    }
    hub->search_steps = hub->search_credit = 0;
    for (struct list *link = reached.next; link != &reached; link = link->next)
        hub->search_steps += 1 + reach_links_locked(channel_of_link(link), &reached);
    for (struct list *link = all->next; link != all; link = link->next)
        empty_locked(channel_of_link(link), orphans);
    for (struct list *link = reached.next; link != &reached; link = link->next)
        channel_of_link(link)->reachable = false;
    list_take(all, &reached);
}

/* If the channel is a suspect, this adds its credit, and searches if there is enough. */
static void suspect_locked(const struct channel *channel, struct list *orphans) {
    struct hub *hub = channel->shared.hub;
    if (!channel->links_out || atomic_load(&channel->shared.references) > channel->links_in) return;
    hub->search_credit += STEPS_FOR_A_SUSPECT * (1 + channel->bytes / 1024);
    if (hub->search_credit >= hub->search_steps) empty_unreachable_locked(hub, orphans);
}

static void release_channel(struct shared *shared, struct list *orphans) {
    struct channel *channel = CONTAINER_OF(shared, struct channel, shared);
    struct hub *hub = shared->hub;
    mutex_lock(&hub->lock);
    bool last = shared_drop(shared);
    if (last) {
        list_remove(&channel->link);
        empty_locked(channel, orphans);
    } else {
        suspect_locked(channel, orphans);
    }
    mutex_unlock(&hub->lock);
    if (!last) return;
    memory_free_charged(&hub->memory, channel, sizeof *channel);
    hub_release(hub);
}

void channel_free_cycles(struct hub *hub) {
    struct list orphans;
    list_init(&orphans);
    mutex_lock(&hub->lock);
    if (hub->search_credit) empty_unreachable_locked(hub, &orphans);
    mutex_unlock(&hub->lock);
    messages_free(hub, &orphans);
}

/* ---- Sending and receiving ---- */

struct channel *channel_create(struct hub *hub, size_t capacity) {
    struct channel *channel = memory_take_charged(&hub->memory, sizeof *channel);
    if (!channel) return NULL;
    *channel = (struct channel){.capacity = capacity, .post.kind = POST_CHANNEL};
    shared_init(&channel->shared, hub, SHARED_CHANNEL, release_channel);
    list_init(&channel->messages);
    list_init(&channel->parked);
    mutex_lock(&hub->lock);
    list_append(&hub->channels, &channel->link);
    mutex_unlock(&hub->lock);
    return channel;
}

static size_t room_in(const struct channel *channel) {
    return channel->capacity ? channel->capacity - channel->count : SIZE_MAX;
}

struct channel_view channel_look(struct channel *channel, bool on_runtime_thread) {
    mutex_lock(lock_of(channel));
    struct channel_view view = {
        on_runtime_thread ? channel->arrived : channel->count, room_in(channel), channel->closed,
        (on_runtime_thread ? channel->close_arrived : channel->closed) && !channel->count};
    mutex_unlock(lock_of(channel));
    return view;
}

static bool is_full_locked(struct list *parked) {
    const struct channel *channel = CONTAINER_OF(parked, struct channel, parked);
    return !channel->closed && !room_in(channel);
}

static bool is_empty_locked(struct list *parked) {
    const struct channel *channel = CONTAINER_OF(parked, struct channel, parked);
    return !channel->closed && !channel->count;
}

struct blocker channel_blocker(struct channel *channel, bool sending) {
    return (struct blocker){&channel->parked, sending ? is_full_locked : is_empty_locked, 0};
}

/* Tells the other threads that the channel has changed. All parked jobs run again, and a worker also posts
 * the channel to the runtime's thread. */
static void announce_and_unlock(struct channel *channel, bool on_runtime_thread) {
    struct hub *hub = channel->shared.hub;
    bool unparked = job_unpark_locked(&channel->parked, on_runtime_thread);
    if (!on_runtime_thread && !channel->posted && !hub->closed) {
        channel->posted = true;
        shared_retain(&channel->shared);
        hub_post_locked(hub, &channel->post, true);
    }
    mutex_unlock(&hub->lock);
    if (unparked && on_runtime_thread) job_dispatch(hub);
}

bool channel_put(struct channel *channel, struct message *message, bool on_runtime_thread) {
    mutex_lock(lock_of(channel));
    if (channel->closed || !room_in(channel)) {
        mutex_unlock(lock_of(channel));
        return false;
    }
    list_append(&channel->messages, &message->link);
    count_locked(channel, message, 1);
    channel->sent++;
    if (on_runtime_thread) channel->arrived = channel->count;
    announce_and_unlock(channel, on_runtime_thread);
    return true;
}

bool channel_copy_messages(struct channel *channel, struct list *copies) {
    struct list *link = &channel->messages;
    mutex_lock(lock_of(channel));
    while ((link = link->next) != &channel->messages) {
        const struct message *message = CONTAINER_OF(link, struct message, link);
        struct message *copy = message_create(channel->shared.hub, NULL, message_bytes(message),
                                              message->size, message->shared, message->shared_count);
        if (!copy) break;
        list_append(copies, &copy->link);
    }
    mutex_unlock(lock_of(channel));
    return link == &channel->messages;
}

struct message *channel_take(struct channel *channel, bool on_runtime_thread) {
    mutex_lock(lock_of(channel));
    if (!(on_runtime_thread ? channel->arrived : channel->count)) {
        mutex_unlock(lock_of(channel));
        return NULL;
    }
    struct message *message = pop_locked(channel);
    announce_and_unlock(channel, on_runtime_thread);
    return message;
}

void channel_close(struct channel *channel, bool on_runtime_thread) {
    mutex_lock(lock_of(channel));
    channel->closed = true;
    if (on_runtime_thread) channel->close_arrived = true;
    announce_and_unlock(channel, on_runtime_thread);
}

void channel_arrive(struct channel *channel) {
    mutex_lock(lock_of(channel));
    channel->posted = false;
    channel->arrived = channel->count;
    channel->close_arrived = channel->closed;
    mutex_unlock(lock_of(channel));
}

size_t channel_queued_bytes(struct hub *hub) {
    mutex_lock(&hub->lock);
    size_t bytes = hub->queued_bytes;
    mutex_unlock(&hub->lock);
    return bytes;
}

void channel_empty_all(struct hub *hub) {
    struct list messages;
    list_init(&messages);
    mutex_lock(&hub->lock);
    for (struct list *link = hub->channels.next; link != &hub->channels; link = link->next) {
        empty_locked(channel_of_link(link), &messages);
        channel_of_link(link)->closed = true;
    }
    mutex_unlock(&hub->lock);
    messages_free(hub, &messages);
}

/* ---- Recording and replay ---- */

struct channel_history channel_history(struct channel *channel) {
    mutex_lock(lock_of(channel));
    struct channel_history history = {channel->sent, channel->closed};
    mutex_unlock(lock_of(channel));
    return history;
}

static uint32_t message_hash(const struct message *message) {
    return (uint32_t)hash_bytes(0, message_bytes(message), message->size) | 1;
}

void channel_widen(struct channel *channel) {
    mutex_lock(lock_of(channel));
    channel->capacity += !room_in(channel);
    announce_and_unlock(channel, true);
}

bool channel_widen_all(struct hub *hub) {
    bool unparked = false;
    mutex_lock(&hub->lock);
    for (struct list *link = hub->channels.next; link != &hub->channels; link = link->next) {
        struct channel *channel = channel_of_link(link);
        if (room_in(channel) || list_empty(&channel->parked)) continue;
        channel->capacity++;
        unparked |= job_unpark_locked(&channel->parked, true);
    }
    mutex_unlock(&hub->lock);
    if (unparked) job_dispatch(hub);
    return unparked;
}

bool channel_bring_forward(struct channel *channel, uint32_t hash) {
    mutex_lock(lock_of(channel));
    struct list *link = channel->messages.next;
    while (link != &channel->messages && hash && message_hash(message_of_link(link)) != hash)
        link = link->next;
    bool found = link != &channel->messages;
    if (found) {
        list_remove(link);
        list_prepend(&channel->messages, link);
        channel->arrived = channel->count;
    }
    mutex_unlock(lock_of(channel));
    if (!found) channel_widen(channel);
    return found;
}

uint32_t channel_hash_next(struct channel *channel) {
    mutex_lock(lock_of(channel));
    uint32_t hash = channel->arrived ? message_hash(message_of_link(channel->messages.next)) : 0;
    mutex_unlock(lock_of(channel));
    return hash;
}
