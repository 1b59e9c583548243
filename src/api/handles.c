/* Between ids and Lua values, and outcomes. */
#include "api/by_id.h"
#include "lua/kinds/native/ids.h"
#include "lua/kinds/tray.h"
#include "lua/runtime/outcome.h"

static int push_by_id(lua_State *L) {
    const corort_task *id = vm_take_context(L);
    return id_push(vm_find(L)->runtime, L, *id);
}

corort_status corort_push_handle(corort *rt, struct lua_State *L, corort_task id) {
    TRY(api_enter_with(rt, L));
    TRY(api_enter_for(rt, id, SORT_ANY, NULL));
    return vm_pcall(L, push_by_id, &id, 0, 1) ? CORORT_OK : api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
}

static int retain_under_id(lua_State *L) {
    const corort_task *id = vm_take_context(L);
    id_retain(vm_find(L)->runtime, L, *id);
    return 0;
}

/* Pops the value. */
static corort_status retain_top(corort *rt, lua_State *L, corort_task id) {
    return vm_pcall(L, retain_under_id, &id, 1, 0) ? CORORT_OK : api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
}

corort_status corort_retain(corort *rt, corort_task id) {
    TRY(api_enter(rt));
    TRY(corort_push_handle(rt, api_thread(rt), id));
    return retain_top(rt, api_thread(rt), id);
}

corort_status corort_retain_value(corort *rt, struct lua_State *L, int index, corort_task *id) {
    if (id) *id = 0;
    TRY(api_enter_with(rt, L));
    TRY(api_require(rt, id, "`id` is NULL"));
    bool on_stack = index && index <= lua_gettop(L) && index >= -lua_gettop(L);
    if (!(on_stack || index < LUA_REGISTRYINDEX) || lua_isnoneornil(L, index))
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "there is no value at the index %d", index);
    lua_pushvalue(L, index);
    corort_task found = id_for_value(rt, L);
    TRY(retain_top(rt, L, found));
    *id = found;
    return CORORT_OK;
}

/* It changes nothing that a finalizer could find half changed, so one may call it. */
corort_status corort_release(corort *rt, corort_task id) {
    if (!rt) return CORORT_ERROR_ARGUMENT;
    if (rt->vm.closed) return api_fail(rt, CORORT_ERROR_STATE, "the runtime is closed");
    return id_release(rt, id) ? CORORT_OK : api_fail(rt, CORORT_ERROR_STALE, "the id is not retained");
}

struct outcome_request {
    corort_task id;
    enum status wanted;
    bool is_running;
};

/* Returns the results or the error's message, if it has ended in the way that is wanted. */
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

static corort_status read_outcome(corort *rt, lua_State *L, corort_task id, enum status wanted, int *count) {
    struct outcome_request request = {id, wanted, false};
    int top = lua_gettop(L);
    if (!vm_pcall(L, push_wanted_outcome, &request, 0, LUA_MULTRET))
        return api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
    *count = lua_gettop(L) - top;
    return request.is_running ? api_fail(rt, CORORT_ERROR_STATE, "it has not ended yet") : CORORT_OK;
}

corort_status corort_get_results(corort *rt, corort_task id, corort_value *values, size_t capacity,
                                 size_t *count) {
    int found = 0;
    if (count) *count = 0;
    TRY(api_enter_for(rt, id, SORT_OUTCOME, NULL));
    TRY(api_check_room(rt, values, capacity));
    lua_State *L = api_thread(rt);
    TRY(read_outcome(rt, L, id, STATUS_DONE, &found));
    api_read_values(L, lua_gettop(L) - found + 1, found, values, capacity);
    lua_pop(L, found);
    if (count) *count = (size_t)found;
    return CORORT_OK;
}

corort_status corort_push_results(corort *rt, struct lua_State *L, corort_task id, int *count) {
    if (count) *count = 0;
    TRY(api_enter_with(rt, L));
    TRY(api_enter_for(rt, id, SORT_OUTCOME, NULL));
    TRY(api_require(rt, count, "`count` is NULL"));
    return read_outcome(rt, L, id, STATUS_DONE, count);
}

corort_status corort_get_error(corort *rt, corort_task id, const char **message) {
    int found = 0;
    if (message) *message = NULL;
    TRY(api_enter_for(rt, id, SORT_OUTCOME, NULL));
    TRY(api_require(rt, message, "`message` is NULL"));
    TRY(read_outcome(rt, api_thread(rt), id, STATUS_FAILED, &found));
    if (!found) return CORORT_OK;
    *message = lua_tostring(api_thread(rt), -1);
    tray_keep(rt, api_thread(rt), TRAY_ANSWER);
    return CORORT_OK;
}

void corort_push_message(struct lua_State *L, const char *message) {
    if (!lua_checkstack(L, LUA_MINSTACK)) lua_settop(L, 0); /* a C function always has that much */
    vm_push_message(L, message ? message : "an error with no message");
}

int corort_raise(struct lua_State *L) {
    vm_raise(L, "%s", lua_gettop(L) && lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error");
}
