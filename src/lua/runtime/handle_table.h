/* From an object to its handle and back. The table keeps a handle alive for as long as its object, unless the
 * object is loose: then the collector may take the handle. */
#ifndef CORORT_LUA_RUNTIME_HANDLE_TABLE_H
#define CORORT_LUA_RUNTIME_HANDLE_TABLE_H

#include "lua/runtime/runtime.h"

struct handle_table {
    uint32_t last_row; /* of the slab: the last one that was given its slots, plus 1 */
};

/* These two may raise. */
void handle_table_open(struct corort *rt, lua_State *L);
void handle_table_grow(struct corort *rt, lua_State *L);

/* Makes sure that the next node has a slot. May raise. */
static inline void handle_table_reserve(struct corort *rt, lua_State *L) {
    if (UNLIKELY(!rt->scheduler.nodes.free) &&
        rt->handles->last_row != slab_next_row(&rt->scheduler.nodes) + 1)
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

#endif
