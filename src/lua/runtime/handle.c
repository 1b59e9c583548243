#include "lua/runtime/handle.h"

void handle_table_open(struct corort *rt, lua_State *L) {
    rt->handles = vm_add_state(&rt->vm, L, sizeof *rt->handles);
}

/* This slot of the weak table holds a userdata that nothing else refers to. When the userdata is gone, the
 * collector has cleared the table. */
enum { SENTINEL_SLOT = 0 };

/* The new slots are filled with false, so that storing a handle in one later needs no memory. */
NOINLINE void handle_table_grow(struct corort *rt, lua_State *L) {
    vm_push_kept(&rt->vm, L, KEPT_HANDLES);
    uint32_t chunk = slab_next_chunk(&rt->scheduler.nodes);
    for (lua_Integer slot = (lua_Integer)chunk * SLAB_CHUNK + 1;
         slot <= ((lua_Integer)chunk + 1) * SLAB_CHUNK; slot++) {
        if (lua_rawgeti(L, -1, slot) == LUA_TNIL) {
            lua_pushboolean(L, false);
            lua_rawseti(L, -3, slot);
        }
        lua_pop(L, 1);
    }
    rt->handles->last_chunk = chunk + 1;
    lua_pop(L, 1);
}

void handle_table_shrink(const struct corort *rt) {
    for (uint32_t index = 0; index < rt->scheduler.nodes.count; index++) {
        if (!slab_chunk_is_vacant(&rt->scheduler.nodes, index / SLAB_CHUNK)) continue;
        lua_pushnil(rt->vm.store);
        lua_rawseti(rt->vm.store, KEPT_HANDLES, (lua_Integer)index + 1);
        const struct spare_handle *spare = spare_handle_at(rt, index);
        if (spare && spare->retains) continue;
        lua_pushnil(rt->vm.store);
        lua_rawseti(rt->vm.store, KEPT_SPARES, (lua_Integer)index + 1);
    }
    rt->handles->last_chunk = 0;
}

/* Stores the handle on top in the weak table, and leaves it on the stack. May raise. */
static void store_loosely(struct corort *rt, lua_State *L, const struct object *object) {
    vm_push_kept(&rt->vm, L, KEPT_LOOSE);
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, (lua_Integer)handle_slot(object));
    lua_pop(L, 1);
}

void handle_table_loosen(struct corort *rt, lua_State *L, struct object *object) {
    store_loosely(rt, L, object);
    handle_table_remove(rt, object);
    object->traits |= TRAIT_WEAK_HANDLE;
}

void handle_table_tighten(const struct corort *rt, struct object *object) {
    if (!object_has_handle(rt, object)) return;
    lua_rawgeti(rt->vm.store, KEPT_LOOSE, (lua_Integer)handle_slot(object));
    lua_rawseti(rt->vm.store, KEPT_HANDLES, (lua_Integer)handle_slot(object));
    object->traits &= (uint8_t)~TRAIT_WEAK_HANDLE;
}

bool handle_table_was_collected(const struct corort *rt) {
    return vm_item_type(&rt->vm, KEPT_LOOSE, SENTINEL_SLOT) != LUA_TUSERDATA;
}

void handle_table_watch_collector(struct corort *rt, lua_State *L) {
    vm_push_kept(&rt->vm, L, KEPT_LOOSE);
    lua_newuserdatauv(L, 0, 0);
    lua_rawseti(L, -2, SENTINEL_SLOT);
    lua_pop(L, 1);
}

struct spare_handle *spare_handle_at(const struct corort *rt, uint32_t index) {
    lua_State *store = rt->vm.store;
    struct spare_handle *spare = vm_push_item(&rt->vm, store, KEPT_SPARES, (size_t)index + 1) == LUA_TUSERDATA
                                     ? lua_touserdata(store, -1)
                                     : NULL;
    lua_pop(store, 1);
    return spare;
}

void spare_handle_add(const struct corort *rt, lua_State *L, const struct object *object) {
    vm_push_kept(&rt->vm, L, KEPT_SPARES);
    /* The slots below are filled, so that Lua keeps the table as an array. */
    for (size_t slot = handle_slot(object) - 1;
         slot && vm_item_type_slowly(&rt->vm, KEPT_SPARES, slot) == LUA_TNIL; slot--) {
        lua_pushboolean(L, false);
        lua_rawseti(L, -2, (lua_Integer)slot);
    }
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, (lua_Integer)handle_slot(object));
    lua_pop(L, 1);
    handle_table_remove(rt, object);
}

NOINLINE void spare_handle_show(const struct corort *rt, lua_State *L, struct spare_handle *spare) {
    const struct object *object = spare->is_shown ? NULL : object_of_handle(rt, &spare->handle);
    vm_push_item(&rt->vm, L, KEPT_SPARES, (size_t)spare->handle.index + 1);
    if (object) handle_table_add(rt, L, object);
    spare->is_shown = true;
    spare_handle_drop_if_due(rt, spare);
}

bool object_has_handle(const struct corort *rt, const struct object *object) {
    if (object->traits & TRAIT_WEAK_HANDLE)
        return vm_item_type(&rt->vm, KEPT_LOOSE, handle_slot(object)) == LUA_TUSERDATA;
    return vm_item_type(&rt->vm, KEPT_HANDLES, handle_slot(object)) == LUA_TUSERDATA ||
           spare_handle_find(rt, node_id(&object->node));
}

NOINLINE struct handle *object_push_handle_slowly(const struct corort *rt, lua_State *L,
                                                  const struct object *object, bool shows) {
    enum kept table = object->traits & TRAIT_WEAK_HANDLE ? KEPT_LOOSE : KEPT_SPARES;
    struct handle *handle =
        vm_push_item(&rt->vm, L, table, handle_slot(object)) == LUA_TUSERDATA ? lua_touserdata(L, -1) : NULL;
    if (!handle || (table == KEPT_SPARES && handle->generation != object->node.generation)) {
        lua_pop(L, 1);
        return NULL;
    }
    if (table == KEPT_SPARES && shows) {
        lua_pop(L, 1);
        spare_handle_show(rt, L, (struct spare_handle *)handle);
    }
    return handle;
}

void object_push_any_handle(struct corort *rt, lua_State *L, struct object *object) {
    if (object_push_handle(rt, L, object)) return;
    enum node_kind kind = object->node.kind;
    enum type type = kind == NODE_TASK || kind == NODE_NATIVE_TASK ? TYPE_HANDLE : HANDLE_TYPE(kind);
    struct handle *handle = vm_new(&rt->vm, L, type, sizeof *handle, HANDLE_NAME);
    if (object->name) {
        anchor_push(&rt->anchors, L, object->name);
        lua_setiuservalue(L, -2, HANDLE_NAME);
    }
    *handle = (struct handle){object->node.index, object->node.status, object->node.generation, PACK_NONE,
                              HEAD_NONE};
    store_loosely(rt, L, object);
}
