/* The API for things that a host names by id: checking an id, and killing, pausing and querying by it. */
#include "api/api.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/words.h"
#include "scheduler/motion.h"
#include "scheduler/tree.h"

#include <inttypes.h>

/* ---- Checking ids ---- */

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

static NOINLINE corort_status refuse_sort(corort *rt, corort_id id, enum sort sort,
                                          const struct named *named) {
    static const char *const expected[] = {
        [SORT_NODE] = "a task, a scope or the like",
        [SORT_HANDLE] = "a task, a timer or the like",
        [SORT_OUTCOME] = "something that ends",
        [SORT_SCOPE] = "a scope",
        [SORT_SIGNAL] = "a signal",
        [SORT_CHANNEL] = "a channel",
    };
    return api_fail(rt, CORORT_ERROR_ARGUMENT, "the id %" PRIu64 " is that of a %s, and not of %s", id,
                    named->object ? object_kind_name(rt, named->object) : name_type(named->type),
                    expected[sort]);
}

corort_status api_look_up(corort *rt, corort_id id, enum sort sort, struct named *named) {
    TRY(api_enter(rt));
    named->object = id_find(rt, id);
    if (named->object)
        named->type = named->object->node.kind == NODE_SCOPE ? TYPE_SCOPE : TYPE_HANDLE;
    else if (!id_look_up(rt, id, named))
        return api_fail(rt, CORORT_ERROR_STALE, "task %" PRIu64 " has ended, or never was", id);
    return is_of_sort(named->type, sort) ? CORORT_OK : refuse_sort(rt, id, sort, named);
}

NOINLINE corort_status api_enter_for(corort *rt, corort_id id, enum sort sort, struct object **object) {
    struct named named = {0};
    corort_status status = api_look_up(rt, id, sort, &named);
    if (object) *object = status == CORORT_OK ? named.object : NULL;
    return status;
}

corort_status api_enter_and_push(corort *rt, corort_id id, enum sort sort) {
    TRY(api_enter(rt));
    lua_State *L = api_thread(rt);
    if (id_push_retained(rt, L, id)) {
        if (vm_type(&rt->vm, L, -1) == (sort == SORT_SIGNAL ? TYPE_SIGNAL : TYPE_CHANNEL)) return CORORT_OK;
        lua_pop(L, 1);
    }
    return api_enter_for(rt, id, sort, NULL); /* This says what is wrong. */
}

/* ---- Killing, pausing and querying by id ---- */

corort_task corort_current(const corort *rt) {
    return rt && rt->context.task ? node_id(&rt->context.task->node) : 0;
}

static enum type type_at(lua_State *L, int index) {
    const corort *rt = corort_from_lua(L);
    return rt ? vm_type(&rt->vm, L, index) : TYPE_OTHER;
}

corort_task corort_to_task(struct lua_State *L, int index) {
    return type_is_handle(type_at(L, index)) ? handle_id(lua_touserdata(L, index)) : 0;
}

corort_id corort_to_id(struct lua_State *L, int index) {
    return type_at(L, index) == TYPE_SCOPE ? handle_id(lua_touserdata(L, index)) : corort_to_task(L, index);
}

static int kill_ended(lua_State *L) {
    const corort_task *task = vm_take_context(L);
    corort *rt = vm_find(L)->runtime;
    if (id_push(rt, L, *task)) CALL_PARTS(kill_ended, rt, L);
    return 0;
}

corort_status corort_kill(corort *rt, corort_id task) {
    struct object *object;
    TRY(api_enter_for(rt, task, SORT_NODE, &object));
    lua_State *L = api_thread(rt);
    if (object && !object_is_killed(object))
        object_kill(rt, L, object);
    else if (!vm_pcall(L, kill_ended, &task, 0, 0))
        lua_pop(L, 1);
    api_leave(rt);
    return CORORT_OK;
}

corort_status api_set_paused(corort *rt, struct node *node, bool paused) {
    if (node->flags & NODE_KILLED || clock_set_paused(&rt->scheduler, node, paused)) return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_MEMORY, MEMORY_ERROR);
}

static corort_status set_paused_by_id(corort *rt, corort_task task, bool paused) {
    struct object *object;
    TRY(api_enter_for(rt, task, SORT_NODE, &object));
    return object ? api_set_paused(rt, &object->node, paused) : CORORT_OK;
}

corort_status corort_pause(corort *rt, corort_id task) {
    return set_paused_by_id(rt, task, true);
}

corort_status corort_resume(corort *rt, corort_id task) {
    return set_paused_by_id(rt, task, false);
}

corort_status corort_task_state(corort *rt, corort_id task, corort_state *state) {
    struct named named;
    TRY(api_look_up(rt, task, SORT_OUTCOME, &named));
    if (!state) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`state` is NULL");
    *state = named.object ? (corort_state)node_status(&named.object->node)
                          : (corort_state)((const struct handle *)named.data)->status;
    return CORORT_OK;
}
