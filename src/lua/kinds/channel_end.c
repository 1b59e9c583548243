/* The change to a shared channel when an end is copied to another thread, and the saving of channels. */
#include "lua/kinds/channel.h"
#include "lua/runtime/part.h"
#include "lua/runtime/words.h"
#include "lua/share/buffer.h"
#include "lua/share/copier.h"

/* ---- Ends and shares ---- */

/* When a worker decides whether to collect after a job, it assumes that each channel it was given holds
 * this many bytes. */
enum { CHANNEL_MAY_GROW_TO = 1 << 20 };

/* Pushes a share that refers to nothing yet. The collector cannot see the memory that shared channels
 * hold, so it is told here how much that has grown. This is often enough, because a script can drop many
 * channels only after it has got many. */
static struct share *push_share(struct vm *vm, lua_State *L) {
    size_t queued = (size_t)external_read(vm->runtime, EXTERNAL_CHANNEL, channel_queued_bytes(vm->hub));
    size_t before = vm->copier->queued_bytes;
    if (queued < before || queued - before >= 1024) vm->copier->queued_bytes = queued;
    if (queued > before) vm_add_pressure(vm, L, queued - before);
    vm->external_bytes += CHANNEL_MAY_GROW_TO;
    struct share *share = vm_new(vm, L, TYPE_SHARE, sizeof *share, 0);
    if (vm->runtime) CALL_PARTS(make_share, vm->runtime, L);
    return share;
}

static struct channel *channel_of_share(const struct share *share) {
    return CONTAINER_OF(share->object, struct channel, shared);
}

/* Makes an empty shared channel for the end at `index`, and pushes its share. The share is not attached
 * yet. */
static struct share *push_new_share(struct vm *vm, lua_State *L, int index) {
    size_t capacity = ((const struct channel_end *)lua_touserdata(L, index))->capacity;
    struct share *share = push_share(vm, L);
    struct channel *channel = channel_create(vm->hub, capacity);
    if (!channel) {
        reclaim_memory(vm, L);
        channel = channel_create(vm->hub, capacity);
    }
    if (!channel) vm_raise_memory(L);
    share->object = &channel->shared;
    return share;
}

/* Pushes the key of a channel in KEPT_CHANNEL_ENDS, which maps shared channels to their ends. The runtime
 * uses the channel's number, because an address would be different in a replay. */
static void push_key(const struct vm *vm, lua_State *L, struct channel *channel) {
    if (vm->runtime)
        lua_pushinteger(L, (lua_Integer)channel->number);
    else
        lua_pushlightuserdata(L, channel);
}

struct channel_end *channel_find_end(const struct corort *rt, uint64_t number) {
    lua_rawgeti(rt->vm.store, KEPT_CHANNEL_ENDS, (lua_Integer)number);
    struct channel_end *end = lua_touserdata(rt->vm.store, -1);
    lua_pop(rt->vm.store, 1);
    return end && channel_of_end(end) ? end : NULL;
}

static void register_end(struct vm *vm, lua_State *L, int index, const struct share *share) {
    struct channel *channel = channel_of_share(share);
    if (vm->runtime && !channel->number) channel->number = ++vm->runtime->channels_met;
    vm_push_kept(vm, L, KEPT_CHANNEL_ENDS);
    push_key(vm, L, channel);
    lua_pushvalue(L, index);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

/* Pops a share, and gives it to the end at `index`, whose queue is dropped. Never raises. */
static void attach_share(struct vm *vm, lua_State *L, int index) {
    struct channel_end *end = lua_touserdata(L, index);
    /* An end that has a share already was resurrected by a finalizer, and has lost its values. */
    end->closed |= end->share != NULL;
    end->share = lua_touserdata(L, -1);
    if (lua_getiuservalue(L, index, CHANNEL_FEED) != LUA_TNIL) {
        lua_pushvalue(L, -2);
        lua_setiuservalue(L, -2, FEED_SHARE);
    }
    lua_pop(L, 1);
    lua_setiuservalue(L, index, CHANNEL_SHARE);
    queue_clear(&end->queue, L, index);
    if (end->closed) channel_close(channel_of_end(end), vm->runtime);
}

void channel_push_shared(struct vm *vm, lua_State *L, size_t capacity, int name) {
    channel_push(vm, L, capacity, name);
    int index = lua_gettop(L);
    register_end(vm, L, index, push_new_share(vm, L, index));
    attach_share(vm, L, index);
}

/* ---- Crossing to another thread ---- */

/* Returns the shared form of the channel at `index`. If the channel is local, this makes an empty shared
 * channel, which move_values fills later. The table at `movers` lists such ends, and also maps each of
 * them to its new share. */
static struct shared *share_channel(struct vm *vm, lua_State *L, int index, int movers) {
    const struct channel_end *end = lua_touserdata(L, index);
    if (channel_of_end(end)) return end->share->object;
    if (lua_isnil(L, movers)) {
        lua_createtable(L, 1, 1);
        lua_replace(L, movers);
    }
    lua_pushvalue(L, index);
    lua_rawget(L, movers);
    const struct share *share = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (share) return share->object;
    lua_pushvalue(L, index);
    share = push_new_share(vm, L, index);
    register_end(vm, L, index, share);
    lua_rawset(L, movers);
    lua_pushvalue(L, index);
    lua_rawseti(L, movers, (lua_Integer)lua_rawlen(L, movers) + 1);
    return share->object;
}

/* Pushes the end at that position in `movers`, and then its share. After the last end, pushes nothing and
 * returns false. */
static bool push_mover(lua_State *L, int movers, lua_Integer position) {
    if (lua_rawgeti(L, movers, position) == LUA_TNIL) {
        lua_pop(L, 1);
        return false;
    }
    lua_pushvalue(L, -1);
    lua_rawget(L, movers);
    return true;
}

/* Copies the values of all ends in `movers` to their shared channels. A value may contain more local
 * channels, which join the list. The shares are attached only at the end, so that an error leaves every
 * channel local. */
static void move_values(struct vm *vm, lua_State *L, int movers) {
    int index = lua_gettop(L) + 1;
    for (lua_Integer i = 1; push_mover(L, movers, i); i++, lua_pop(L, 2)) {
        const struct queue *queue = &((const struct channel_end *)lua_touserdata(L, index))->queue;
        struct channel *channel = channel_of_share(lua_touserdata(L, index + 1));
        for (int position = 0; position < queue->count; position++, lua_pop(L, 1)) {
            queue_peek(queue, L, index, position);
            struct values value = {index + 2, 1, "a value in a channel", 0, NULL};
            channel_put(channel, copy_encode_nested(vm, L, &value, movers), vm->runtime);
        }
    }
    for (lua_Integer i = 1; push_mover(L, movers, i); i++, lua_pop(L, 1)) attach_share(vm, L, index);
}

struct channel_end *channel_push_known_end(const struct vm *vm, lua_State *L, struct channel *channel) {
    vm_push_kept(vm, L, KEPT_CHANNEL_ENDS);
    push_key(vm, L, channel);
    lua_rawget(L, -2);
    lua_remove(L, -2);
    struct channel_end *end = lua_touserdata(L, -1);
    return end && channel_of_end(end) == channel ? end : NULL;
}

static void push_end(struct vm *vm, lua_State *L, struct shared *shared) {
    struct channel *channel = CONTAINER_OF(shared, struct channel, shared);
    if (channel_push_known_end(vm, L, channel)) {
        vm->external_bytes += CHANNEL_MAY_GROW_TO;
        return;
    }
    lua_pop(L, 1);
    channel_push(vm, L, channel->capacity, 0);
    int index = lua_gettop(L);
    struct share *share = push_share(vm, L);
    shared_retain(share->object = shared);
    register_end(vm, L, index, share);
    attach_share(vm, L, index);
}

const struct crossing CHANNEL_CROSSING = {share_channel, move_values, push_end};

/* ---- Making feeds, and ends for them ---- */

void feed_push(struct vm *vm, lua_State *L, int index) {
    vm_new(vm, L, TYPE_FEED, 0, FEED_SHARE);
    lua_createtable(L, 1, 0);
    vm_push_kept(vm, L, KEPT_CHANNEL_ENDS);
    lua_getmetatable(L, -1); /* This metatable makes values weak. */
    lua_setmetatable(L, -3);
    lua_pop(L, 1);
    lua_pushvalue(L, index);
    lua_rawseti(L, -2, 1);
    lua_setiuservalue(L, -2, FEED_END);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, index, CHANNEL_FEED);
}

void feed_push_new_end(struct vm *vm, lua_State *L, int feed) {
    channel_push(vm, L, feed_channel(L, feed)->capacity, 0);
    int index = lua_gettop(L);
    /* The end uses the feed's share, because a second share would count as a reader. */
    lua_getiuservalue(L, feed, FEED_SHARE);
    register_end(vm, L, index, lua_touserdata(L, -1));
    attach_share(vm, L, index);
}

/* ---- Saving ---- */

static void make_channel(struct corort *rt, lua_State *L, enum type type) {
    (void)type;
    lua_pushnil(L);
    channel_push(&rt->vm, L, 0, lua_gettop(L));
    lua_remove(L, -2);
}

static int decode_all(lua_State *L) {
    const struct list *messages = vm_take_context(L);
    lua_Integer count = 0;
    lua_newtable(L);
    for (struct list *link = messages->next; link != messages; link = link->next) {
        copy_decode(vm_find(L), L, CONTAINER_OF(link, struct message, link), false);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static void save_shared_values(struct archive *archive, struct channel *channel) {
    lua_State *L = archive->L;
    struct list messages;
    list_init(&messages);
    bool copied = channel_copy_messages(channel, &messages);
    bool decoded = copied && vm_pcall(L, decode_all, &messages, 0, 1);
    messages_free(archive->rt->vm.hub, &messages);
    if (!copied) vm_raise_memory(L);
    if (!decoded) vm_raise_top(L);
    for (lua_Integer i = 1, count = archive_count(archive, (lua_Integer)lua_rawlen(L, -1)); i <= count; i++) {
        lua_rawgeti(L, -1, i);
        archive_value(archive);
    }
    lua_pop(L, 1);
}

static void persist_channel(struct archive *archive, int index) {
    lua_State *L = archive->L;
    struct channel_end *end = lua_touserdata(L, index);
    struct channel *shared = channel_of_end(end);
    archive_user_name(archive, index, CHANNEL_NAME);
    int64_t capacity = archive_integer(archive, (int64_t)end->capacity, 0, INT64_MAX);
    bool closed = archive_flag(archive, shared ? channel_history(shared).closed : end->closed || end->share);
    archive_user_value(archive, index, CHANNEL_LISTENER);
    if (shared) {
        save_shared_values(archive, shared);
        return;
    }
    lua_Integer count = archive_count(archive, end->queue.count);
    for (int position = 0; position < count; position++) {
        if (!archive->loading) queue_peek(&end->queue, L, index, position);
        archive_value(archive);
        if (archive->loading) queue_add(&end->queue, L, index);
    }
    if (!archive->loading) return;
    end->capacity = (uint64_t)capacity < SIZE_MAX / 2 ? (size_t)capacity : 0;
    end->closed = closed;
    lua_getiuservalue(L, index, CHANNEL_LISTENER);
    archive_expect(archive, (!capacity || count <= capacity) &&
                                (lua_isnil(L, -1) || archive_has_type(archive, ANY_HANDLE)));
    if (!lua_isnil(L, -1)) feed_push(&archive->rt->vm, L, index);
}

const struct saved_type CHANNEL_SAVED_TYPE = {make_channel, persist_channel};
