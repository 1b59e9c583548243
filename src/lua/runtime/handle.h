/* From an object to its handle and back. The table keeps a handle alive for as long as its object, unless the
 * object is loose: then the collector may take the handle. */
#ifndef CORORT_LUA_RUNTIME_HANDLE_H
#define CORORT_LUA_RUNTIME_HANDLE_H

#include "lua/runtime/runtime.h"
#include "lua/vm/prefetch.h"

struct handle_table {
    uint32_t last_chunk; /* of the slab: the last one that was given its slots, plus 1 */
};

/* These two may raise. */
void handle_table_open(struct corort *rt, lua_State *L);
void handle_table_grow(struct corort *rt, lua_State *L);

/* Makes sure that the next node has a slot. May raise. */
static inline void handle_table_reserve(struct corort *rt, lua_State *L) {
    if (UNLIKELY(!rt->scheduler.nodes.free) &&
        rt->handles->last_chunk != slab_next_chunk(&rt->scheduler.nodes) + 1)
        handle_table_grow(rt, L);
}

/* Makes the slots of the slab's vacant rows nil. */
void handle_table_shrink(const struct corort *rt);

static inline size_t handle_slot(const struct object *object) {
    return (size_t)object->node.index + 1;
}

/* Each takes the handle on top, and leaves it there. The second may raise. */
static ALWAYS_INLINE void handle_table_add(const struct corort *rt, lua_State *L,
                                           const struct object *object) {
    lua_pushvalue(L, -1);
    vm_set_item(&rt->vm, L, KEPT_HANDLES, handle_slot(object));
}
void handle_table_loosen(struct corort *rt, lua_State *L, struct object *object);

static ALWAYS_INLINE void handle_table_remove(const struct corort *rt, const struct object *object) {
    vm_clear_item(&rt->vm, KEPT_HANDLES, handle_slot(object));
}

/* Keeps the handle of a loose object again, if it still has one. */
void handle_table_tighten(const struct corort *rt, struct object *object);

/* Whether the collector has looked for loose handles to take since the other, which may raise, was called. */
bool handle_table_was_collected(const struct corort *rt);
void handle_table_watch_collector(struct corort *rt, lua_State *L);

bool object_has_handle(const struct corort *rt, const struct object *object);

/* NULL once the object is gone. */
static inline struct object *object_of_handle(const struct corort *rt, const struct handle *handle) {
    return object_of(node_find(&rt->scheduler, handle_id(handle)));
}

static inline struct object *object_at(const struct corort *rt, lua_State *L, int index) {
    return object_of_handle(rt, lua_touserdata(L, index));
}

struct handle *object_push_loose_handle(const struct corort *rt, lua_State *L, const struct object *object);

/* Pushes the object's handle and returns it, or pushes nothing if it has none, or none any more. */
static ALWAYS_INLINE struct handle *object_push_handle(const struct corort *rt, lua_State *L,
                                                       const struct object *object) {
    if (UNLIKELY(vm_item_type(&rt->vm, KEPT_HANDLES, handle_slot(object)) != LUA_TUSERDATA))
        return object_push_loose_handle(rt, L, object);
    vm_push_item(&rt->vm, L, KEPT_HANDLES, handle_slot(object));
    return lua_touserdata(L, -1);
}

/* As that, but makes a new handle if need be. */
void object_push_any_handle(struct corort *rt, lua_State *L, struct object *object);

/* With many nodes, a turn costs its cache misses, so a pass fetches what the next few turns will touch. Each
 * stage reads only what the one before has fetched. A node here may have been freed, and is then readable
 * but means nothing: so nothing that it points to is read, unless that is a node too.
 *
 * Once memory is the limit, a turn's time is in proportion to the lines fetched, used or not. */

enum { NODES_FETCHED_AHEAD = 12 };

/* What a resume touches. Returns whether the queue is long enough to look ahead in. */
static ALWAYS_INLINE bool prefetch_nodes(const struct run_queue *queue) {
    if (queue->tail - queue->head <= NODES_FETCHED_AHEAD) return false;
    PREFETCH(&queue->slots[queue->head + NODES_FETCHED_AHEAD].node->ticket);
    return true;
}

/* What freeing an object touches besides itself. */
static ALWAYS_INLINE void prefetch_surroundings(const struct corort *rt, const struct object *object) {
    prefetch_near(object->node.older, offsetof(struct node, newer));
    prefetch_near(object->node.newer, offsetof(struct node, older));
    vm_prefetch_item(&rt->vm, KEPT_HANDLES, handle_slot(object));
    vm_prefetch_item(&rt->vm, KEPT_ANCHORS, object->body);
}

/* The methods that handles, scopes and promises have in common. Each is safe on one that has ended. */

/* Each takes any of those that has the method. */
int handle_kill(lua_State *L);
int handle_pause(lua_State *L);
int handle_resume(lua_State *L);
int handle_set_time_scale(lua_State *L);
int handle_time_scale(lua_State *L);
int handle_status(lua_State *L);
int handle_is_active(lua_State *L);
int handle_join(lua_State *L);
int handle_on_end(lua_State *L);
/* This one also works in a finalizer, and on a closed runtime. */
int handle_tostring(lua_State *L);

/* With the handle or promise at index 1 and the function at index 2. */
void handle_watch(struct corort *rt, lua_State *L);

/* `methods` are those beyond a handle's own, or NULL. */
void handle_define_type(lua_State *L, enum type type, const char *name, const luaL_Reg *methods);

extern const struct bindings HANDLE_LIBRARY;

#endif
