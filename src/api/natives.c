/* The API for spawning native tasks, what a native task or a host's callback uses during its own call, and
 * the combinators that a host can start. */
#include "api/api.h"
#include "lua/kinds/combinator.h"
#include "lua/kinds/host.h"
#include "lua/kinds/native/native.h"
#include "lua/kinds/task/task.h"

/* ---- Spawning ---- */

static bool begin_native_task(struct start *start, lua_State *L, struct options *options, struct object *task,
                              struct handle *handle) {
    (void)handle;
    *native_task_of(task) =
        (struct native_task){*(corort_native *)start->details, start->options->user, start->callbacks};
    task->wait = WAIT_START;
    task_start(L, options, task, start->options->defer);
    return true;
}

corort_status corort_spawn_native(corort *rt, corort_native run, const corort_spawn_options *options,
                                  corort_task *task) {
    struct start start = {
        .begin = begin_native_task, .kind = NODE_NATIVE_TASK, .details = &run, .is_task = true};
    start.refusal = api_require(rt, run != NULL, "the task's function is NULL");
    return api_start(rt, &start, options, task);
}

/* ---- The current call ---- */

static corort_status find_call(corort *rt, struct native_call **call) {
    if (!rt) return CORORT_ERROR_ARGUMENT;
    *call = rt->vm.closed ? NULL : native_call_current(rt);
    if (*call) return CORORT_OK;
    api_fail(rt, CORORT_ERROR_STATE, "this is for inside a native task or a callback");
    return CORORT_ERROR_STATE;
}

static int count_received(const struct native_call *call) {
    return call->caught ? 0 : call->received;
}

corort_status corort_get_received(corort *rt, corort_value *values, size_t capacity, size_t *count) {
    struct native_call *call;
    if (count) *count = 0;
    TRY(find_call(rt, &call));
    TRY(api_check_array(rt, values, capacity));
    api_read_values(natives_of(rt)->host_stack, call->base + 1, count_received(call), values, capacity);
    if (count) *count = (size_t)count_received(call);
    return CORORT_OK;
}

corort_status corort_push_received(corort *rt, struct lua_State *L, int *count) {
    struct native_call *call;
    if (count) *count = 0;
    TRY(api_enter_with(rt, L));
    TRY(find_call(rt, &call));
    if (!lua_checkstack(L, count_received(call))) return api_fail(rt, CORORT_ERROR_MEMORY, MEMORY_ERROR);
    for (int i = 1; i <= count_received(call); i++) host_stack_push(rt, L, call->base + i);
    if (count) *count = count_received(call);
    return CORORT_OK;
}

static int describe_caught(lua_State *L) {
    const struct native_call *call = vm_take_context(L);
    corort *rt = vm_find(L)->runtime;
    host_stack_push(rt, L, call->base + 1);
    api_describe_error(rt, L);
    host_stack_keep(rt, L, call->base + 1);
    return 0;
}

corort_status corort_get_caught(corort *rt, const char **message) {
    struct native_call *call;
    if (message) *message = NULL;
    TRY(find_call(rt, &call));
    TRY(api_require(rt, message, "`message` is NULL"));
    if (!call->caught) return CORORT_OK;
    if (lua_type(natives_of(rt)->host_stack, call->base + 1) != LUA_TSTRING) {
        TRY(api_enter(rt));
        if (!vm_pcall(api_thread(rt), describe_caught, call, 0, 0))
            return api_fail_with_top(rt, api_thread(rt), CORORT_ERROR_LIMIT);
    }
    *message = lua_tostring(natives_of(rt)->host_stack, call->base + 1);
    return CORORT_OK;
}

struct results {
    const corort_value *values;
    size_t count;
};

static int set_results(lua_State *L) {
    const struct results *results = vm_take_context(L);
    corort *rt = vm_find(L)->runtime;
    api_push_values(L, results->values, results->count);
    native_task_set_results(rt, L, rt->context.self, (int)results->count);
    return 0;
}

corort_status corort_set_results(corort *rt, const corort_value *values, size_t count) {
    struct native_call *call;
    TRY(api_enter(rt));
    TRY(find_call(rt, &call));
    if (call->self->node.kind != NODE_NATIVE_TASK)
        return api_fail(rt, CORORT_ERROR_STATE, "only a native task has results to set");
    TRY(api_check_values(rt, values, count));
    if (vm_pcall(api_thread(rt), set_results, &(struct results){values, count}, 0, 0)) return CORORT_OK;
    return api_fail_with_top(rt, api_thread(rt), CORORT_ERROR_LIMIT);
}

corort_status corort_fail(corort *rt, const char *message) {
    struct native_call *call;
    TRY(find_call(rt, &call));
    native_call_fail(rt, api_thread(rt), call, message ? message : "it failed, and gave no message");
    return CORORT_OK;
}

/* ---- Combinators ---- */

struct combination_request {
    enum combination how;
    const char *name;
    const corort_wait *entries;
    size_t count;
    const double *seconds; /* NULL, except for a timeout. */
};

static void make_combinator(struct start *start, lua_State *L) {
    const struct combination_request *request = start->details;
    corort *rt = start->rt;
    /* A long list might not fit on the stack. */
    enum entries_form form = request->count < LUA_MINSTACK / 2 ? ENTRIES_ON_STACK : ENTRIES_LISTED;
    vm_need_stack(L, 2 * LUA_MINSTACK);
    /* An error while the entries are pushed means that an entry is invalid. */
    start->refusal = CORORT_ERROR_ARGUMENT;
    if (request->seconds) lua_pushnumber(L, *request->seconds);
    if (request->seconds) check_seconds(L, 1);
    if (form == ENTRIES_LISTED) lua_createtable(L, (int)request->count, 0);
    for (size_t i = 0; i < request->count; i++) {
        corort_wait entry = request->entries[i];
        native_wait_push(rt, L, entry, entry.kind == CORORT_WAIT_UNTIL ? start_callbacks(start, L) : NULL);
        if (!is_entry(rt, L, lua_gettop(L))) entry_refuse(L, 0, (lua_Integer)i + 1, request->name);
        if (form == ENTRIES_LISTED) lua_rawseti(L, 1, (lua_Integer)i + 1);
    }
    start->refusal = CORORT_OK;
    struct origin origin = {.owner = start->owner, .segment = start->segment};
    combinator_start(rt, L, &origin, request->how, request->seconds ? 2 : (uint32_t)request->count, form);
    start_adopt(start, L, true);
}

static corort_status combine(corort *rt, struct combination_request request, bool may_be_empty,
                             const corort_spawn_options *options, corort_id *id) {
    struct start start = {.make = make_combinator, .details = &request, .keyless = true};
    start.refusal =
        api_require(rt, request.count ? request.entries && request.count < INT32_MAX : may_be_empty,
                    "a combinator needs its entries, and a race or an any at least one");
    return api_start(rt, &start, options, id);
}

corort_status corort_all(corort *rt, const corort_wait *entries, size_t count,
                         const corort_spawn_options *options, corort_id *id) {
    return combine(rt, (struct combination_request){COMBINE_ALL, "rt.all", entries, count, NULL}, true,
                   options, id);
}

corort_status corort_race(corort *rt, const corort_wait *entries, size_t count,
                          const corort_spawn_options *options, corort_id *id) {
    return combine(rt, (struct combination_request){COMBINE_RACE, "rt.race", entries, count, NULL}, false,
                   options, id);
}

corort_status corort_any(corort *rt, const corort_wait *entries, size_t count,
                         const corort_spawn_options *options, corort_id *id) {
    return combine(rt, (struct combination_request){COMBINE_ANY, "rt.any", entries, count, NULL}, false,
                   options, id);
}

corort_status corort_timeout(corort *rt, double seconds, corort_wait entry,
                             const corort_spawn_options *options, corort_id *id) {
    return combine(rt, (struct combination_request){COMBINE_TIMEOUT, "rt.timeout", &entry, 1, &seconds},
                   false, options, id);
}
