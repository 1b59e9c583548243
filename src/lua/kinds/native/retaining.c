/* Retaining values under ids. They are kept in tables on the host stack, but a spare handle counts its own
 * retains for as long as it is one. */
#include "lua/kinds/native/native.h"

#include "lua/kinds/host.h"
#include "lua/runtime/handle.h"

static const uint64_t FIRST_VALUE_ID = (uint64_t)1 << 62;
_Static_assert(32 + NODE_GENERATION_BITS < 62, "no node has the id of a value");

/* Stores the value on top under the id in the table below it, and pops both. It allocates only if the id
 * is new to the table. */
static void set_by_id(lua_State *L, corort_id id) {
    int table = lua_gettop(L) - 1;
    if (IDS_ARE_SPLIT) {
        if (lua_rawgeti(L, table, (lua_Integer)id) == LUA_TNIL) {
            lua_pop(L, 1);
            lua_newtable(L);
        }
        lua_insert(L, -2);
        lua_rawseti(L, -2, (lua_Integer)(id >> 32));
        lua_pushnil(L);
        if (lua_next(L, -2))
            lua_pop(L, 2);
        else
            lua_pushnil(L);
    }
    lua_rawseti(L, table, (lua_Integer)id);
    lua_settop(L, table - 1);
}

static bool is_in_table(const struct corort *rt, corort_id id) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    bool retained = id_get_from(host_stack, HOST_STACK_RETAINED, id) != LUA_TNIL;
    lua_pop(host_stack, 1);
    return retained;
}

/* A handle that was born cancelled never had a node, so it gets a new id like any other value. */
corort_id id_for_value(struct corort *rt, lua_State *L) {
    enum type type = vm_type(&rt->vm, L, -1);
    corort_id id = type_is_handle(type) || type == TYPE_SCOPE ? handle_id(lua_touserdata(L, -1)) : 0;
    return id >> 32 ? id : FIRST_VALUE_ID + natives_of(rt)->next_value_id++;
}

static lua_Integer count_further_retains(const struct corort *rt, corort_id id) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    id_get_from(host_stack, HOST_STACK_RETAINS, id);
    lua_Integer count = lua_tointeger(host_stack, -1);
    lua_pop(host_stack, 1);
    return count;
}

void id_retain(struct corort *rt, lua_State *L, corort_id id) {
    struct spare_handle *spare = spare_handle_find(rt, id);
    if (spare) {
        spare->retains++;
        return;
    }
    if (is_in_table(rt, id)) {
        host_stack_push(rt, L, HOST_STACK_RETAINS);
        lua_pushinteger(L, count_further_retains(rt, id) + 1);
    } else {
        host_stack_push(rt, L, HOST_STACK_RETAINED);
        lua_pushvalue(L, -2);
    }
    set_by_id(L, id);
}

/* The count goes in first, since it means nothing until the value follows. */
void id_retain_times(struct corort *rt, lua_State *L, corort_id id, lua_Integer times) {
    host_stack_push(rt, L, HOST_STACK_RETAINS);
    if (times > 1)
        lua_pushinteger(L, times - 1);
    else
        lua_pushnil(L);
    set_by_id(L, id);
    host_stack_push(rt, L, HOST_STACK_RETAINED);
    lua_pushvalue(L, -2);
    set_by_id(L, id);
}

void id_vacate_spare(struct corort *rt, lua_State *L, uint32_t index) {
    struct spare_handle *spare = spare_handle_at(rt, index);
    if (!spare || !spare->retains) return;
    spare_handle_show(rt, L, spare);
    id_retain_times(rt, L, handle_id(&spare->handle), (lua_Integer)spare->retains);
    spare->retains = 0;
    spare_handle_drop_if_due(rt, spare);
    lua_pop(L, 1);
}

void ids_vacate_spares(struct corort *rt, lua_State *L) {
    for (uint32_t index = 0; index < rt->scheduler.nodes.count; index++) id_vacate_spare(rt, L, index);
}

void ids_visit_retained(struct corort *rt, lua_State *L, retained_fn visit, void *context) {
    ids_vacate_spares(rt, L);
    host_stack_push(rt, L, HOST_STACK_RETAINED);
    for (lua_pushnil(L); lua_next(L, -2);) {
        corort_id id = (lua_Unsigned)lua_tointeger(L, -2);
        if (!IDS_ARE_SPLIT) {
            visit(context, id, 1 + count_further_retains(rt, id));
            continue;
        }
        for (lua_pushnil(L); lua_next(L, -2);) {
            corort_id whole = (corort_id)(lua_Unsigned)lua_tointeger(L, -2) << 32 | id;
            visit(context, whole, 1 + count_further_retains(rt, whole));
        }
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
}

bool id_release(struct corort *rt, corort_id id) {
    struct spare_handle *spare = spare_handle_find(rt, id);
    if (spare && spare->retains) {
        spare->retains--;
        spare_handle_drop_if_due(rt, spare);
        return true;
    }
    if (!is_in_table(rt, id)) return false;
    lua_State *host_stack = natives_of(rt)->host_stack;
    lua_Integer further = count_further_retains(rt, id);
    lua_pushvalue(host_stack, further ? HOST_STACK_RETAINS : HOST_STACK_RETAINED);
    if (further > 1)
        lua_pushinteger(host_stack, further - 1);
    else
        lua_pushnil(host_stack);
    set_by_id(host_stack, id);
    return true;
}
