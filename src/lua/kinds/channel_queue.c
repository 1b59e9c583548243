/* The queue of a local channel. */
#include "lua/kinds/channel.h"

#include <limits.h>

/* RING is the user value that holds the table. */
enum { RING = 1, FEWEST_SLOTS = 2 };

static int slot_of(const struct queue *queue, int position) {
    return ((queue->first + position) & (queue->slots - 1)) + 1;
}

static void resize_ring(struct queue *queue, lua_State *L, int owner, int slots) {
    lua_createtable(L, slots, 0);
    lua_getiuservalue(L, owner, RING);
    for (int i = 0; i < queue->count; i++) {
        lua_rawgeti(L, -1, slot_of(queue, i));
        lua_rawseti(L, -3, i + 1);
    }
    lua_pop(L, 1);
    lua_setiuservalue(L, owner, RING);
    queue->first = 0;
    queue->slots = slots;
}

static NOINLINE void resize_for_add(struct queue *queue, lua_State *L, int owner) {
    bool grows = queue->count == queue->slots;
    if (grows && queue->slots > INT_MAX / 4) vm_raise_memory(L);
    resize_ring(queue, L, owner, !grows ? queue->slots / 2 : queue->slots ? 2 * queue->slots : FEWEST_SLOTS);
}

void queue_add(struct queue *queue, lua_State *L, int owner) {
    if (UNLIKELY(queue_must_resize(queue))) resize_for_add(queue, L, owner);
    lua_getiuservalue(L, owner, RING);
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, slot_of(queue, queue->count++));
    lua_pop(L, 2);
}

void queue_peek(const struct queue *queue, lua_State *L, int owner, int position) {
    lua_getiuservalue(L, owner, RING);
    lua_rawgeti(L, -1, slot_of(queue, position));
    lua_remove(L, -2);
}

void queue_clear(struct queue *queue, lua_State *L, int owner) {
    lua_pushnil(L);
    lua_setiuservalue(L, owner, RING);
    *queue = (struct queue){0};
}

void queue_take(struct queue *queue, lua_State *L, int owner) {
    int slot = slot_of(queue, 0);
    lua_getiuservalue(L, owner, RING);
    lua_rawgeti(L, -1, slot);
    lua_pushnil(L);
    lua_rawseti(L, -3, slot);
    lua_replace(L, -2);
    queue->first = slot & (queue->slots - 1);
    if (!--queue->count && queue->slots > SLOTS_WORTH_KEEPING) queue_clear(queue, L, owner);
}
