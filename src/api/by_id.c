#include "api/by_id.h"

#include "lua/kinds/native/ids.h"
#include "lua/kinds/tray.h"
#include "lua/runtime/handle_table.h"
#include "lua/runtime/words.h"

#include <inttypes.h>

static bool is_of_sort(enum type type, enum sort sort) {
    switch (sort) {
    case SORT_ANY: return true;
    case SORT_NODE: return type_is_handle(type) || type == TYPE_SCOPE;
    case SORT_HANDLE: return type_is_handle(type);
    case SORT_OUTCOME: return type_is_handle(type) || type == TYPE_SCOPE || type == TYPE_PROMISE;
    case SORT_SCOPE: return type == TYPE_SCOPE;
    case SORT_SIGNAL: return type == TYPE_SIGNAL;
    default: return type == TYPE_CHANNEL;
    }
}

static const char *name_type(enum type type) {
    switch (type) {
    case TYPE_SCOPE: return "scope";
    case TYPE_SIGNAL: return "signal";
    case TYPE_CHANNEL: return "channel";
    case TYPE_PROMISE: return "promise";
    default: return type_is_handle(type) ? "handle" : "Lua value";
    }
}

corort_status api_enter_for(corort *rt, corort_task id, enum sort sort, struct object **object) {
    static const char *const expected[] = {
        [SORT_NODE] = "a task, a scope or the like",
        [SORT_HANDLE] = "a task, a timer or the like",
        [SORT_OUTCOME] = "something that ends",
        [SORT_SCOPE] = "a scope",
        [SORT_SIGNAL] = "a signal",
        [SORT_CHANNEL] = "a channel",
    };
    if (object) *object = NULL;
    TRY(api_enter(rt));
    struct object *found = id_find(rt, id);
    if (!found && !id_is_retained(rt, id))
        return api_fail(rt, CORORT_ERROR_STALE, "task %" PRIu64 " has ended, or never was", id);
    enum type type = !found                           ? id_retained_type(rt, id)
                     : found->node.kind == NODE_SCOPE ? TYPE_SCOPE
                                                      : TYPE_HANDLE;
    if (!is_of_sort(type, sort))
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "the id %" PRIu64 " is that of a %s, and not of %s", id,
                        found ? object_kind_name(rt, found) : name_type(type), expected[sort]);
    if (object) *object = found;
    return CORORT_OK;
}

void api_push_method(corort *rt, lua_State *L, const char *name) {
    if (lua_getfield(L, -1, name) == LUA_TNIL) {
        enum type type = vm_type(&rt->vm, L, -2);
        const struct object *object = type_is_handle(type) ? object_at(rt, L, -2) : NULL;
        vm_raise(L, "a %s has no %s", object ? object_kind_name(rt, object) : name_type(type), name);
    }
    lua_insert(L, -2);
}

struct method_context {
    corort *rt;
    corort_task id;
    struct method_call *call;
};

static int call_method(lua_State *L) {
    const struct method_context *context = vm_take_context(L);
    corort *rt = context->rt;
    struct method_call *call = context->call;
    id_push(rt, L, context->id);
    api_push_method(rt, L, call->name);
    if (call->subject) id_push(rt, L, call->subject);
    api_push_values(L, call->values, call->count);
    if (call->push_more) call->push_more(L, call->details);
    lua_call(L, lua_gettop(L) - 1, COUNT_OF(call->results));
    api_read_values(L, 1, COUNT_OF(call->results), call->results, COUNT_OF(call->results));
    if (call->results[1].type != CORORT_STRING) lua_pop(L, 1);
    return 1;
}

/* The answer is kept last, since leaving may run scripts that call the API. */
corort_status api_call_method(corort *rt, corort_task id, enum sort sort, struct method_call *call) {
    TRY(api_enter_for(rt, id, sort, NULL));
    TRY(api_check_values(rt, call->values, call->count));
    lua_State *L = api_thread(rt);
    bool called = vm_pcall(L, call_method, &(struct method_context){rt, id, call}, 0, 1);
    api_leave(rt);
    if (!called) return api_fail_with_top(rt, L, call->on_error ? call->on_error : CORORT_ERROR_ARGUMENT);
    tray_keep(rt, L, TRAY_ANSWER);
    return CORORT_OK;
}

struct making {
    corort *rt;
    lua_CFunction make;
    void *context;
    corort_task id;
};

static int make_and_retain(lua_State *L) {
    struct making *making = vm_take_context(L);
    lua_pushcfunction(L, making->make);
    lua_pushlightuserdata(L, making->context);
    lua_call(L, 1, 1);
    if (lua_isnil(L, -1)) vm_raise(L, "there is nothing to retain");
    making->id = id_for_value(making->rt, L);
    id_retain(making->rt, L, making->id);
    return 0;
}

corort_status api_make_retained(corort *rt, lua_CFunction make, void *context, corort_task *id) {
    if (id) *id = 0;
    TRY(api_enter(rt));
    if (!id) return api_fail(rt, CORORT_ERROR_ARGUMENT, "the place for the id is NULL");
    struct making making = {rt, make, context, 0};
    if (!vm_pcall(api_thread(rt), make_and_retain, &making, 0, 0))
        return api_fail_with_top(rt, api_thread(rt), CORORT_ERROR_ARGUMENT);
    *id = making.id;
    return CORORT_OK;
}
