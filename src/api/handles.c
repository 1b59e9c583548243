/* The API for retaining values under ids, and for reading outcomes and errors. */
#include "api/api.h"
#include "lua/kinds/host.h"
#include "lua/kinds/native/native.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"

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

static int ask_for_message(lua_State *L) {
    if (!luaL_callmeta(L, 1, "__tostring") && lua_istable(L, 1)) lua_getfield(L, 1, "message");
    return 1;
}

const char *api_describe_error(corort *rt, lua_State *L) {
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING || type == LUA_TNUMBER) return lua_tostring(L, -1);
    lua_pushcfunction(L, ask_for_message);
    lua_insert(L, -2);
    if (turn_call(rt, L, rt->nobody, 1, 1) && lua_type(L, -1) == LUA_TSTRING) return lua_tostring(L, -1);
    lua_pop(L, 1);
    return lua_pushfstring(L, "(the error is a %s value)", lua_typename(L, type));
}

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
