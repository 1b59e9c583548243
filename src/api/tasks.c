/* The API for spawning Lua tasks. */
#include "api/api.h"
#include "lua/kinds/task/task.h"
#include "lua/runtime/turn.h"

static void make_lua_task(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    struct options options;
    if (!start->options->defer) turn_check_depth(rt, L, "spawn");
    start_prepare(start, L, &options);
    struct site first_line = site_of_function(&rt->sites, rt->vm.heap, L, options.first);
    struct object *task = task_make(L, &options);
    if (!task) return;
    if (!task->site.source) site_retain(&rt->sites, task->site = first_line);
    start_adopt(start, L, true);
    task_start(L, &options, task, start->options->defer);
}

corort_status corort_spawn(corort *rt, struct lua_State *L, int arguments,
                           const corort_spawn_options *options, corort_task *task) {
    bool on_stack = L && arguments >= 0 && arguments < lua_gettop(L);
    struct start start = {
        .make = make_lua_task, .L = L, .arguments = on_stack ? arguments + 1 : 0, .is_task = true};
    start.refusal = api_enter_with(rt, L);
    if (start.refusal == CORORT_OK && !(on_stack && is_callable(L, -arguments - 1)))
        start.refusal =
            api_fail(rt, CORORT_ERROR_ARGUMENT, "there is no function under %d arguments", arguments);
    return api_start(rt, &start, options, task);
}

corort_status corort_spawn_file(corort *rt, const char *path, corort_task *task) {
    if (task) *task = 0;
    TRY(api_enter(rt));
    TRY(corort_load_file(rt, api_thread(rt), path));
    return corort_spawn(rt, api_thread(rt), 0, NULL, task);
}

corort_status corort_spawn_string(corort *rt, const char *source, const char *name, corort_task *task) {
    if (task) *task = 0;
    TRY(api_enter(rt));
    TRY(corort_load_string(rt, api_thread(rt), source, name));
    return corort_spawn(rt, api_thread(rt), 0, NULL, task);
}

struct global_call {
    const char *name;
    const corort_value *values;
    size_t count;
};

static void make_global_call(struct start *start, lua_State *L) {
    const struct global_call *call = start->details;
    lua_pushglobaltable(L);
    lua_pushstring(L, call->name);
    lua_rawget(L, 1);
    lua_replace(L, 1);
    if (!is_callable(L, 1)) {
        start->refusal = CORORT_ERROR_ARGUMENT;
        vm_raise(L, "the global '%s' is a %s, and not a function", call->name, luaL_typename(L, 1));
    }
    api_push_values(L, call->values, call->count);
    make_lua_task(start, L);
}

corort_status corort_spawn_global(corort *rt, const char *name, const corort_value *values, size_t count,
                                  const corort_spawn_options *options, corort_task *task) {
    struct start start = {
        .make = make_global_call, .details = &(struct global_call){name, values, count}, .is_task = true};
    start.refusal = api_require(rt, rt && name, "the name is NULL");
    if (start.refusal == CORORT_OK) start.refusal = api_check_values(rt, values, count);
    return api_start(rt, &start, options, task);
}
