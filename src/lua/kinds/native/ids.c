/* Finding the Lua value that a host's id names, and retaining values under ids. The retained values are
 * kept in tables on the host stack. */
#include "lua/kinds/native/native.h"

#include "lua/kinds/host.h"
#include "lua/runtime/handle.h"

static const uint64_t FIRST_VALUE_ID = (uint64_t)1 << 62;
_Static_assert(32 + NODE_GENERATION_BITS < 62, "no node has the id of a value");

/* If Lua's integers are too narrow for an id, the tables have two levels: table[low half][high half]. */
enum { IDS_ARE_SPLIT = sizeof(lua_Integer) < sizeof(corort_task) };

/* Looks up the id in one of the tables on the host stack. Pushes the value on the host stack, and returns
 * its type. */
static int get_by_id(lua_State *host_stack, enum host_stack_slot table, corort_id id) {
    int type = lua_rawgeti(host_stack, table, (lua_Integer)id);
    if (!IDS_ARE_SPLIT || type == LUA_TNIL) return type;
    type = lua_rawgeti(host_stack, -1, (lua_Integer)(id >> 32));
    lua_remove(host_stack, -2);
    return type;
}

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

struct object *id_find(const struct corort *rt, corort_id id) {
    struct node *node = node_find(&rt->scheduler, id);
    return node && node->parent && !kind_is(node->kind, IS_HIDDEN) ? object_of(node) : NULL;
}

bool id_is_past(const struct corort *rt, corort_id id) {
    uint32_t index = (uint32_t)id;
    if (index >= rt->scheduler.nodes.count || !(id >> 32)) return false;
    return id >> 32 < ((const struct node *)slab_at(&rt->scheduler.nodes, index))->generation;
}

bool id_is_retained(const struct corort *rt, corort_id id) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    bool retained = get_by_id(host_stack, HOST_STACK_RETAINED, id) != LUA_TNIL;
    lua_pop(host_stack, 1);
    return retained;
}

enum type id_retained_type(const struct corort *rt, corort_id id) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    get_by_id(host_stack, HOST_STACK_RETAINED, id);
    enum type type = vm_type(&rt->vm, host_stack, -1);
    lua_pop(host_stack, 1);
    return type;
}

bool id_push(struct corort *rt, lua_State *L, corort_id id) {
    struct object *object = id_find(rt, id);
    if (object) {
        object_push_any_handle(rt, L, object);
        return true;
    }
    if (!id_is_retained(rt, id)) return false;
    get_by_id(natives_of(rt)->host_stack, HOST_STACK_RETAINED, id);
    lua_xmove(natives_of(rt)->host_stack, L, 1);
    return true;
}

bool id_push_to_wait(struct corort *rt, lua_State *L, corort_id id) {
    if (id_push(rt, L, id)) return true;
    const struct handle *ended = lua_touserdata(natives_of(rt)->host_stack, HOST_STACK_ENDED);
    if (!ended || handle_id(ended) != id) return false;
    host_stack_push(rt, L, HOST_STACK_ENDED);
    return true;
}

/* A handle that was born cancelled never had a node, so it gets a new id like any other value. */
corort_id id_for_value(struct corort *rt, lua_State *L) {
    enum type type = vm_type(&rt->vm, L, -1);
    corort_id id = type_is_handle(type) || type == TYPE_SCOPE ? handle_id(lua_touserdata(L, -1)) : 0;
    return id >> 32 ? id : FIRST_VALUE_ID + natives_of(rt)->next_value_id++;
}

static lua_Integer count_further_retains(const struct corort *rt, corort_id id) {
    lua_State *host_stack = natives_of(rt)->host_stack;
    get_by_id(host_stack, HOST_STACK_RETAINS, id);
    lua_Integer count = lua_tointeger(host_stack, -1);
    lua_pop(host_stack, 1);
    return count;
}

void id_retain(struct corort *rt, lua_State *L, corort_id id) {
    if (id_is_retained(rt, id)) {
        host_stack_push(rt, L, HOST_STACK_RETAINS);
        lua_pushinteger(L, count_further_retains(rt, id) + 1);
    } else {
        host_stack_push(rt, L, HOST_STACK_RETAINED);
        lua_pushvalue(L, -2);
    }
    set_by_id(L, id);
}

void id_retain_times(struct corort *rt, lua_State *L, corort_id id, lua_Integer times) {
    id_retain(rt, L, id);
    if (times == 1) return;
    host_stack_push(rt, L, HOST_STACK_RETAINS);
    lua_pushinteger(L, times - 1);
    set_by_id(L, id);
}

void ids_visit_retained(struct corort *rt, lua_State *L, retained_fn visit, void *context) {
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
    if (!id_is_retained(rt, id)) return false;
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
