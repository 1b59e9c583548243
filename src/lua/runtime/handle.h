/* Getting from an object to its handle and back, and the Lua methods that all handles share.
 *
 * A handle finds its object by id. An object finds its handle in one of two Lua tables, which are both
 * indexed by the object's slot. KEPT_HANDLES is strong, and keeps a handle alive for as long as its object.
 * KEPT_LOOSE is weak: it has the handles of loose objects, which the collector may take (see release.h). */
#ifndef CORORT_LUA_RUNTIME_HANDLE_H
#define CORORT_LUA_RUNTIME_HANDLE_H

#include "lua/runtime/runtime.h"
#include "lua/vm/prefetch.h"

/* ---- The tables of handles ---- */

struct handle_table {
    uint32_t last_chunk; /* 1 + the chunk of the slab that was last given slots, or 0. */
};

/* Makes the runtime's state for the tables. May raise. */
void handle_table_open(struct corort *rt, lua_State *L);

/* Makes slots for the slab's next chunk of nodes. May raise. */
void handle_table_grow(struct corort *rt, lua_State *L);

/* Makes sure that the next node has a slot, so that handle_table_add cannot fail. May raise. */
static inline void handle_table_reserve(struct corort *rt, lua_State *L) {
    if (UNLIKELY(!rt->scheduler.nodes.free) &&
        rt->handles->last_chunk != slab_next_chunk(&rt->scheduler.nodes) + 1)
        handle_table_grow(rt, L);
}

/* Removes the slots of the slab's vacant chunks. */
void handle_table_shrink(const struct corort *rt);

static inline size_t handle_slot(const struct object *object) {
    return (size_t)object->node.index + 1;
}

/* Stores the handle on top in the strong table, and leaves it on the stack. */
static ALWAYS_INLINE void handle_table_add(const struct corort *rt, lua_State *L,
                                           const struct object *object) {
    lua_pushvalue(L, -1);
    vm_set_item(&rt->vm, L, KEPT_HANDLES, handle_slot(object));
}

/* Moves the handle on top to the weak table, and leaves it on the stack. May raise. */
void handle_table_loosen(struct corort *rt, lua_State *L, struct object *object);

static ALWAYS_INLINE void handle_table_remove(const struct corort *rt, const struct object *object) {
    vm_clear_item(&rt->vm, KEPT_HANDLES, handle_slot(object));
}

/* Holds the handle of a loose object strongly again, unless the collector has taken it. */
void handle_table_tighten(const struct corort *rt, struct object *object);

/* Returns whether the collector has cleared the weak table since handle_table_watch_collector. */
bool handle_table_was_collected(const struct corort *rt);

/* Makes handle_table_was_collected return false until the next collection. May raise. */
void handle_table_watch_collector(struct corort *rt, lua_State *L);

/* ---- Spare handles ----
 *
 * Scripts never see most of what a host starts, so the handle of such an object can serve again. It lies in a
 * third table, KEPT_SPARES, and stays there when the object is freed, for the host's next object in that
 * slot. Asking for the handle "shows" it: it becomes an ordinary handle, and is never used again. */

enum { SPARE_HANDLE_ROOM = 24 };

struct spare_handle {
    union {
        struct handle handle;
        char room[SPARE_HANDLE_ROOM]; /* For the fields that a kind adds to its handle. */
    };
    size_t retains; /* How often the host has retained the id. Until that is 0, the handle stays a spare. */
    bool is_shown;
};

/* Returns the spare handle in a node's slot, or NULL. */
struct spare_handle *spare_handle_at(const struct corort *rt, uint32_t index);

static inline struct spare_handle *spare_handle_find(const struct corort *rt, uint64_t id) {
    struct spare_handle *spare = id >> 32 >> NODE_GENERATION_BITS ? NULL : spare_handle_at(rt, (uint32_t)id);
    return spare && handle_id(&spare->handle) == id ? spare : NULL;
}

/* Makes a spare of the new object's handle, which is on top and stays there. May raise. */
void spare_handle_add(const struct corort *rt, lua_State *L, const struct object *object);

/* Pushes a spare handle, and shows it. Never raises. */
void spare_handle_show(const struct corort *rt, lua_State *L, struct spare_handle *spare);

/* Takes the handle out of KEPT_SPARES if it has been shown and is not retained. */
static inline void spare_handle_drop_if_due(const struct corort *rt, const struct spare_handle *spare) {
    if (spare->is_shown && !spare->retains)
        vm_clear_item(&rt->vm, KEPT_SPARES, (size_t)spare->handle.index + 1);
}

/* ---- From objects to handles and back ---- */

/* Returns false for a hidden object, and for a loose object whose handle has been collected. */
bool object_has_handle(const struct corort *rt, const struct object *object);

static inline const struct kind *kind_of_handle_type(const struct corort *rt, enum type type) {
    return rt->kinds[type == TYPE_HANDLE     ? NODE_TASK
                     : type == TYPE_THREADED ? NODE_JOB
                                             : type - TYPE_OF_KIND];
}

/* Returns NULL once the object has been freed. */
static inline struct object *object_of_handle(const struct corort *rt, const struct handle *handle) {
    return object_of(node_find(&rt->scheduler, handle_id(handle)));
}

/* Returns the object of the handle at `index`, or NULL once it has been freed. */
static inline struct object *object_at(const struct corort *rt, lua_State *L, int index) {
    return object_of_handle(rt, lua_touserdata(L, index));
}

/* This is the slow path of the next two functions. */
struct handle *object_push_handle_slowly(const struct corort *rt, lua_State *L, const struct object *object,
                                         bool shows);

/* Does as object_push_handle, but shows a spare handle only with `shows`. Without that, the handle must not
 * reach a script or be kept. */
static ALWAYS_INLINE struct handle *object_find_handle(const struct corort *rt, lua_State *L,
                                                       const struct object *object, bool shows) {
    if (UNLIKELY(vm_item_type(&rt->vm, KEPT_HANDLES, handle_slot(object)) != LUA_TUSERDATA))
        return object_push_handle_slowly(rt, L, object, shows);
    vm_push_item(&rt->vm, L, KEPT_HANDLES, handle_slot(object));
    return lua_touserdata(L, -1);
}

/* Pushes the object's handle and returns it. If the object has no handle, this pushes nothing and returns
 * NULL. */
static ALWAYS_INLINE struct handle *object_push_handle(const struct corort *rt, lua_State *L,
                                                       const struct object *object) {
    return object_find_handle(rt, L, object, true);
}

/* Pushes the object's handle, and makes a new one if the collector has taken it. May raise. */
void object_push_any_handle(struct corort *rt, lua_State *L, struct object *object);

/* ---- Prefetching ----
 *
 * With many nodes, most of a turn's cost is cache misses, so a pass fetches what the next few turns will
 * touch. It does so in stages, and each stage reads only what the previous stage has fetched.
 *
 * A node in a queue may have been freed. It is then still readable, but its fields mean nothing. So this code
 * follows no pointer from a node, except to another node.
 *
 * Once memory is the bottleneck, a turn's time is proportional to the cache lines fetched, used or not. */

enum { NODES_FETCHED_AHEAD = 12 };

/* Fetches the cache line that a resume touches, for a node further along the queue. Returns false if the
 * queue is too short for that. */
static ALWAYS_INLINE bool prefetch_nodes(const struct run_queue *queue) {
    if (queue->tail - queue->head <= NODES_FETCHED_AHEAD) return false;
    PREFETCH(&queue->slots[queue->head + NODES_FETCHED_AHEAD].node->ticket);
    return true;
}

/* Fetches what freeing the object touches, apart from the object itself. */
static ALWAYS_INLINE void prefetch_surroundings(const struct corort *rt, const struct object *object) {
    prefetch_near(object->node.older, offsetof(struct node, newer));
    prefetch_near(object->node.newer, offsetof(struct node, older));
    vm_prefetch_item(&rt->vm, KEPT_HANDLES, handle_slot(object));
    vm_prefetch_item(&rt->vm, KEPT_ANCHORS, object->body);
}

/* ---- Methods (methods.c) ----
 *
 * Handles, scopes and promises share these Lua methods. Each function accepts every type that has the method,
 * and is safe to call after the object has ended. */

int handle_kill(lua_State *L);
int handle_pause(lua_State *L);
int handle_resume(lua_State *L);
int handle_set_time_scale(lua_State *L);
int handle_time_scale(lua_State *L);
int handle_status(lua_State *L);
int handle_is_active(lua_State *L);
int handle_join(lua_State *L);
int handle_on_end(lua_State *L);

/* __tostring also works in a finalizer, and on a closed runtime. */
int handle_tostring(lua_State *L);

/* Has the function at index 2 called when the handle or promise at index 1 ends, or at once if it has ended.
 * May raise. */
void handle_watch(struct corort *rt, lua_State *L);

/* Defines a type of handle, which has the common methods and also `methods`, unless that is NULL. */
void handle_define_type(lua_State *L, enum type type, const char *name, const luaL_Reg *methods);

extern const struct bindings HANDLE_LIBRARY;

#endif
