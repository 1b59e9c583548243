#include "work/channel.h"

#include "base/hash.h"

static struct mutex *lock_of(struct channel *channel) {
    return &channel->shared.hub->lock;
}

/* A search for cycles may take this many steps for each channel that is suspected, and for each kilobyte in
 * it.
 */
enum { STEPS_FOR_A_SUSPECT = 16 };

static struct channel *channel_of_link(struct list *link) {
    return CONTAINER_OF(link, struct channel, link);
}

static struct message *message_of_link(struct list *link) {
    return CONTAINER_OF(link, struct message, link);
}

/* `step` is 1 for a message that goes in, and for one that comes out the same below zero. */
static void count_locked(struct channel *channel, const struct message *message, size_t step) {
    size_t bytes = sizeof *message + message->size;
    for (size_t i = 0; i < message->shared_count; i++) {
        struct shared *shared = message->shared[i];
        if (shared->kind == SHARED_BUFFER) bytes += CONTAINER_OF(shared, struct corort_buffer, shared)->size;
        if (shared->kind != SHARED_CHANNEL) continue;
        CONTAINER_OF(shared, struct channel, shared)->linked += step;
        channel->links += step;
    }
    channel->count += step;
    channel->bytes += step * bytes;
    channel->shared.hub->queued_bytes += step * bytes;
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

static void reach_locked(struct channel *channel, struct list *reached) {
    if (channel->reachable) return;
    channel->reachable = true;
    list_remove(&channel->link);
    list_append(reached, &channel->link);
}

/* Returns how many messages it looked at. */
static size_t reach_links_locked(const struct channel *channel, struct list *reached) {
    if (!channel->links) return 0;
    for (struct list *link = channel->messages.next; link != &channel->messages; link = link->next) {
        const struct message *message = message_of_link(link);
        for (size_t i = 0; i < message->shared_count; i++)
            if (message->shared[i]->kind == SHARED_CHANNEL)
                reach_locked(CONTAINER_OF(message->shared[i], struct channel, shared), reached);
    }
    return channel->count;
}

/* A thread gains a reference without the lock only to a channel that it has already, so what is out of reach
 * here stays so. Emptied, those channels go with the messages that name them. */
static void empty_unreachable_locked(struct hub *hub, struct list *orphans) {
    struct list reached, *all = &hub->channels;
    list_init(&reached);
    for (struct list *link = all->next, *next; link != all; link = next) {
        next = link->next;
        struct channel *channel = channel_of_link(link);
        if (atomic_load(&channel->shared.references) > channel->linked) reach_locked(channel, &reached);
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

/* One that holds a channel, and now lies only in channels, may be in a cycle. */
static void suspect_locked(const struct channel *channel, struct list *orphans) {
    struct hub *hub = channel->shared.hub;
    if (!channel->links || atomic_load(&channel->shared.references) > channel->linked) return;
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

size_t channel_queued_bytes(struct hub *hub) {
    mutex_lock(&hub->lock);
    size_t bytes = hub->queued_bytes;
    mutex_unlock(&hub->lock);
    return bytes;
}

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

struct channel_view channel_look(struct channel *channel, bool home) {
    mutex_lock(lock_of(channel));
    struct channel_view view = {home ? channel->arrived : channel->count, room_in(channel), channel->closed,
                                (home ? channel->close_arrived : channel->closed) && !channel->count};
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

static void announce_and_unlock(struct channel *channel, bool home) {
    struct hub *hub = channel->shared.hub;
    bool unparked = job_unpark_locked(&channel->parked, home);
    if (!home && !channel->posted && !hub->closed) {
        channel->posted = true;
        shared_retain(&channel->shared);
        hub_post_locked(hub, &channel->post, true);
    }
    mutex_unlock(&hub->lock);
    if (unparked && home) job_dispatch(hub);
}

bool channel_put(struct channel *channel, struct message *message, bool home) {
    mutex_lock(lock_of(channel));
    if (channel->closed || !room_in(channel)) {
        mutex_unlock(lock_of(channel));
        return false;
    }
    list_append(&channel->messages, &message->link);
    count_locked(channel, message, 1);
    channel->sent++;
    if (home) channel->arrived = channel->count;
    announce_and_unlock(channel, home);
    return true;
}

struct message *channel_take(struct channel *channel, bool home) {
    mutex_lock(lock_of(channel));
    if (!(home ? channel->arrived : channel->count)) {
        mutex_unlock(lock_of(channel));
        return NULL;
    }
    struct message *message = pop_locked(channel);
    announce_and_unlock(channel, home);
    return message;
}

void channel_close(struct channel *channel, bool home) {
    mutex_lock(lock_of(channel));
    channel->closed = true;
    if (home) channel->close_arrived = true;
    announce_and_unlock(channel, home);
}

void channel_arrive(struct channel *channel) {
    mutex_lock(lock_of(channel));
    channel->posted = false;
    channel->arrived = channel->count;
    channel->close_arrived = channel->closed;
    mutex_unlock(lock_of(channel));
}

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
