/* Finding the Lua value that a host's id names. */
#include "lua/kinds/native/native.h"

#include "lua/kinds/host.h"
#include "lua/runtime/handle.h"

int id_get_from(lua_State *host_stack, enum host_stack_slot table, corort_id id) {
    int type = lua_rawgeti(host_stack, table, (lua_Integer)id);
    if (!IDS_ARE_SPLIT || type == LUA_TNIL) return type;
    type = lua_rawgeti(host_stack, -1, (lua_Integer)(id >> 32));
    lua_remove(host_stack, -2);
    return type;
}

bool id_is_past(const struct corort *rt, corort_id id) {
    uint32_t index = (uint32_t)id;
    if (index >= rt->scheduler.nodes.count || !(id >> 32)) return false;
    return id >> 32 < ((const struct node *)slab_at(&rt->scheduler.nodes, index))->generation;
}

/* Pushes the value that is retained under the id on the host stack, or nil. */
static int get_retained(const struct corort *rt, corort_id id) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    const struct spare_handle *spare = spare_handle_find(rt, id);
    return spare && spare->retains
               ? vm_push_item(&rt->vm, host_stack, KEPT_SPARES, (size_t)spare->handle.index + 1)
               : id_get_from(host_stack, HOST_STACK_RETAINED, id);
}

bool id_look_up(struct corort *rt, corort_id id, struct named *named) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    bool retained = get_retained(rt, id) != LUA_TNIL;
    named->type = vm_type(&rt->vm, host_stack, -1);
    named->data = named->type == TYPE_OTHER ? NULL : lua_touserdata(host_stack, -1);
    lua_pop(host_stack, 1);
    return retained;
}

bool id_push_retained(struct corort *rt, lua_State *L, corort_id id) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    struct spare_handle *spare = spare_handle_find(rt, id);
    if (spare && spare->retains) {
        spare_handle_show(rt, L, spare);
        return true;
    }
    bool retained = id_get_from(host_stack, HOST_STACK_RETAINED, id) != LUA_TNIL;
    if (retained)
        lua_xmove(host_stack, L, 1);
    else
        lua_pop(host_stack, 1);
    return retained;
}

bool id_push(struct corort *rt, lua_State *L, corort_id id) {
    struct object *object = id_find(rt, id);
    if (object) object_push_any_handle(rt, L, object);
    return object || id_push_retained(rt, L, id);
}

bool id_push_to_wait(struct corort *rt, lua_State *L, corort_id id) {
    if (id_push(rt, L, id)) return true;
    const struct handle *ended = lua_touserdata(natives_of(rt)->host_stack, HOST_STACK_ENDED);
    if (!ended || handle_id(ended) != id) return false;
    host_stack_push(rt, L, HOST_STACK_ENDED);
    return true;
}
