/* The API for things that a host names by id: checking an id, calling methods, retaining values, reading
 * outcomes, and killing, pausing and counting. */
#include "api/api.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "scheduler/motion.h"
#include "scheduler/tree.h"

#include <inttypes.h>

/* ---- Checking ids and calling methods ---- */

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

corort_status api_enter_for(corort *rt, corort_id id, enum sort sort, struct object **object) {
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
    corort_id id;
    struct method_call *call;
};

/* Returns the result that must stay alive: the second if it is a string, and otherwise the first. */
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

/* The result is stored only after api_leave, which may run scripts that call the API and overwrite the
 * slot. */
corort_status api_call_method(corort *rt, corort_id id, enum sort sort, struct method_call *call) {
    TRY(api_enter_for(rt, id, sort, NULL));
    TRY(api_check_values(rt, call->values, call->count));
    lua_State *L = api_thread(rt);
    bool called = vm_pcall(L, call_method, &(struct method_context){rt, id, call}, 0, 1);
    api_leave(rt);
    if (!called) return api_fail_with_top(rt, L, call->on_error ? call->on_error : CORORT_ERROR_ARGUMENT);
    host_stack_keep(rt, L, HOST_STACK_RESULT);
    return CORORT_OK;
}

/* ---- Retaining values ---- */

struct retain_request {
    corort *rt;
    lua_CFunction make;
    void *context;
    corort_id id;
};

static int make_and_retain(lua_State *L) {
    struct retain_request *request = vm_take_context(L);
    lua_pushcfunction(L, request->make);
    lua_pushlightuserdata(L, request->context);
    lua_call(L, 1, 1);
    if (lua_isnil(L, -1)) vm_raise(L, "there is nothing to retain");
    request->id = id_for_value(request->rt, L);
    id_retain(request->rt, L, request->id);
    return 0;
}

corort_status api_make_retained(corort *rt, lua_CFunction make, void *context, corort_id *id) {
    if (id) *id = 0;
    TRY(api_enter(rt));
    if (!id) return api_fail(rt, CORORT_ERROR_ARGUMENT, "the place for the id is NULL");
    struct retain_request request = {rt, make, context, 0};
    if (!vm_pcall(api_thread(rt), make_and_retain, &request, 0, 0))
        return api_fail_with_top(rt, api_thread(rt), CORORT_ERROR_ARGUMENT);
    *id = request.id;
    return CORORT_OK;
}

static int push_by_id(lua_State *L) {
    const corort_id *id = vm_take_context(L);
    return id_push(vm_find(L)->runtime, L, *id);
}

corort_status corort_push_handle(corort *rt, struct lua_State *L, corort_id id) {
    TRY(api_enter_with(rt, L));
    TRY(api_enter_for(rt, id, SORT_ANY, NULL));
    return vm_pcall(L, push_by_id, &id, 0, 1) ? CORORT_OK : api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
}

static int retain_under_id(lua_State *L) {
    const corort_id *id = vm_take_context(L);
    id_retain(vm_find(L)->runtime, L, *id);
    return 0;
}

/* Pops the value on top, and retains it under `id`. */
static corort_status retain_top(corort *rt, lua_State *L, corort_id id) {
    return vm_pcall(L, retain_under_id, &id, 1, 0) ? CORORT_OK : api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
}

corort_status corort_retain(corort *rt, corort_id id) {
    TRY(api_enter(rt));
    TRY(corort_push_handle(rt, api_thread(rt), id));
    return retain_top(rt, api_thread(rt), id);
}

corort_status corort_retain_value(corort *rt, struct lua_State *L, int index, corort_id *id) {
    if (id) *id = 0;
    TRY(api_enter_with(rt, L));
    TRY(api_require(rt, id, "`id` is NULL"));
    bool on_stack = index && index <= lua_gettop(L) && index >= -lua_gettop(L);
    if (!(on_stack || index < LUA_REGISTRYINDEX) || lua_isnoneornil(L, index))
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "there is no value at the index %d", index);
    lua_pushvalue(L, index);
    corort_id found = id_for_value(rt, L);
    TRY(retain_top(rt, L, found));
    *id = found;
    return CORORT_OK;
}

/* This skips api_enter, so that a finalizer may call it. It changes nothing that a finalizer could find half
 * changed. */
corort_status corort_release(corort *rt, corort_id id) {
    if (!rt) return CORORT_ERROR_ARGUMENT;
    if (rt->vm.closed) return api_fail(rt, CORORT_ERROR_STATE, "the runtime is closed");
    return id_release(rt, id) ? CORORT_OK : api_fail(rt, CORORT_ERROR_STALE, "the id is not retained");
}

/* ---- Outcomes and errors ---- */

struct outcome_request {
    corort_id id;
    enum status wanted;
    bool is_running;
};

/* Returns the results or the error's message, if the status is the wanted one. Otherwise returns nothing. */
static int push_wanted_outcome(lua_State *L) {
    struct outcome_request *request = vm_take_context(L);
    corort *rt = vm_find(L)->runtime;
    id_push(rt, L, request->id);
    enum status status = status_at(rt, L, 1);
    request->is_running = status <= STATUS_PAUSED;
    if (status != request->wanted) return 0;
    int count = push_outcome(rt, L, 1) - 1;
    if (status == STATUS_FAILED) api_describe_error(rt, L);
    return count;
}

static corort_status read_outcome(corort *rt, lua_State *L, corort_id id, enum status wanted, int *count) {
    struct outcome_request request = {id, wanted, false};
    int top = lua_gettop(L);
    if (!vm_pcall(L, push_wanted_outcome, &request, 0, LUA_MULTRET))
        return api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
    *count = lua_gettop(L) - top;
    return request.is_running ? api_fail(rt, CORORT_ERROR_STATE, "it has not ended yet") : CORORT_OK;
}

corort_status corort_get_results(corort *rt, corort_id id, corort_value *values, size_t capacity,
                                 size_t *count) {
    int found = 0;
    if (count) *count = 0;
    TRY(api_enter_for(rt, id, SORT_OUTCOME, NULL));
    TRY(api_check_array(rt, values, capacity));
    lua_State *L = api_thread(rt);
    TRY(read_outcome(rt, L, id, STATUS_DONE, &found));
    api_read_values(L, lua_gettop(L) - found + 1, found, values, capacity);
    lua_pop(L, found);
    if (count) *count = (size_t)found;
    return CORORT_OK;
}

corort_status corort_push_results(corort *rt, struct lua_State *L, corort_id id, int *count) {
    if (count) *count = 0;
    TRY(api_enter_with(rt, L));
    TRY(api_enter_for(rt, id, SORT_OUTCOME, NULL));
    TRY(api_require(rt, count, "`count` is NULL"));
    return read_outcome(rt, L, id, STATUS_DONE, count);
}

corort_status corort_get_error(corort *rt, corort_id id, const char **message) {
    int found = 0;
    if (message) *message = NULL;
    TRY(api_enter_for(rt, id, SORT_OUTCOME, NULL));
    TRY(api_require(rt, message, "`message` is NULL"));
    TRY(read_outcome(rt, api_thread(rt), id, STATUS_FAILED, &found));
    if (!found) return CORORT_OK;
    *message = lua_tostring(api_thread(rt), -1);
    host_stack_keep(rt, api_thread(rt), HOST_STACK_RESULT);
    return CORORT_OK;
}

void corort_push_message(struct lua_State *L, const char *message) {
    if (!lua_checkstack(L, LUA_MINSTACK)) lua_settop(L, 0); /* An empty C frame has that much room. */
    vm_push_message(L, message ? message : "an error with no message");
}

int corort_raise(struct lua_State *L) {
    vm_raise(L, "%s", lua_gettop(L) && lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error");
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

static corort_status set_paused(corort *rt, struct node *node, bool paused) {
    if (node->flags & NODE_KILLED || clock_set_paused(&rt->scheduler, node, paused)) return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_MEMORY, MEMORY_ERROR);
}

static corort_status set_paused_by_id(corort *rt, corort_task task, bool paused) {
    struct object *object;
    TRY(api_enter_for(rt, task, SORT_NODE, &object));
    return object ? set_paused(rt, &object->node, paused) : CORORT_OK;
}

corort_status corort_pause(corort *rt, corort_id task) {
    return set_paused_by_id(rt, task, true);
}

corort_status corort_resume(corort *rt, corort_id task) {
    return set_paused_by_id(rt, task, false);
}

corort_status corort_task_state(corort *rt, corort_id task, corort_state *state) {
    struct object *object;
    TRY(api_enter_for(rt, task, SORT_OUTCOME, &object));
    if (!state) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`state` is NULL");
    if (object) {
        *state = (corort_state)node_status(&object->node);
        return CORORT_OK;
    }
    id_push(rt, api_thread(rt), task); /* Pushing a retained value does not allocate, so it cannot raise. */
    *state = (corort_state)status_at(rt, api_thread(rt), -1);
    lua_pop(api_thread(rt), 1);
    return CORORT_OK;
}

/* ---- Killing, pausing and counting by group and segment ---- */

struct selection {
    struct object *group; /* NULL if the group does not exist. */
    enum segment segment;
};

static corort_status select_work(corort *rt, const char *group, corort_segment segment, bool create,
                                 struct selection *selection) {
    *selection = (struct selection){NULL, SEGMENT_ANY};
    TRY(api_enter(rt));
    TRY(api_read_segment(rt, segment, &selection->segment));
    return api_find_group(rt, group, create, &selection->group);
}

corort_status corort_kill_all(corort *rt, const char *group, corort_segment segment) {
    struct selection selection;
    TRY(select_work(rt, group, segment, false, &selection));
    if (selection.group) scope_kill_work(rt, api_thread(rt), selection.group, selection.segment);
    api_leave(rt);
    return CORORT_OK;
}

static corort_status set_all_paused(corort *rt, const char *group, corort_segment segment, bool paused) {
    struct selection selection;
    TRY(select_work(rt, group, segment, paused && segment == CORORT_SEGMENT_DEFAULT, &selection));
    if (!selection.group) return CORORT_OK;
    struct node *top = &selection.group->node;
    if (selection.segment == SEGMENT_ANY) return set_paused(rt, top, paused);
    for (struct node *node = top; (node = node_walk(top, node, true));)
        if (node_is_work(node) && node->segment == selection.segment && (node_is_active(node) || !paused))
            TRY(set_paused(rt, node, paused));
    return CORORT_OK;
}

corort_status corort_pause_all(corort *rt, const char *group, corort_segment segment) {
    return set_all_paused(rt, group, segment, true);
}

corort_status corort_resume_all(corort *rt, const char *group, corort_segment segment) {
    return set_all_paused(rt, group, segment, false);
}

corort_status corort_count(corort *rt, const char *group, corort_segment segment, size_t *count) {
    struct selection selection;
    TRY(select_work(rt, group, segment, false, &selection));
    if (!count) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`count` is NULL");
    *count = selection.group ? node_count_work(&selection.group->node, selection.segment) : 0;
    return CORORT_OK;
}
