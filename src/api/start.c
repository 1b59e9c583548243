/* api_start, through which a host starts anything that has an owner, and the API for spawning Lua tasks and
 * native tasks. api.h describes the steps of a start. */
#include "api/api.h"
#include "lua/driver/driver.h"
#include "lua/kinds/host.h"
#include "lua/kinds/native/native.h"
#include "lua/kinds/task/task.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"

#include <inttypes.h>

/* ---- Helpers for `make` ---- */

void start_prepare(struct start *start, lua_State *L, struct options *options) {
    options_begin_in(options, start->rt, start->owner);
    options->last = lua_gettop(L);
    options->origin.segment = start->segment;
    if (lua_pushstring(L, start->options.name)) options->origin.name = lua_gettop(L);
    if (lua_pushstring(L, start->options.key)) options->origin.key = lua_gettop(L);
    options_vacate_key(options, L);
}

struct callbacks *start_callbacks(struct start *start, lua_State *L) {
    if (!start->callbacks) start->callbacks = callbacks_make(start->rt, L, &start->options);
    return start->callbacks;
}

struct callbacks *start_callbacks_if_any(struct start *start, lua_State *L) {
    const corort_spawn_options *options = &start->options;
    return options->on_end || options->release || options->locate ? start_callbacks(start, L)
                                                                  : start->callbacks;
}

/* Gives the object the name, the source line and the `main` flag from the options. */
static void apply_labels(const struct start *start, lua_State *L, struct object *object) {
    corort *rt = start->rt;
    if (start->options.name && !object->name) {
        runtime_reserve(rt, L, 1);
        lua_pushstring(L, start->options.name);
        object->name = anchor_add(&rt->anchors, L);
    }
    if (start->options.file) {
        struct site site = site_of_line(&rt->sites, rt->vm.heap, L, start->options.file, start->options.line);
        site_retain(&rt->sites, site);
        site_release(&rt->sites, rt->vm.heap, object->site);
        object->site = site;
    }
    if (start->options.main) object->traits |= TRAIT_MAIN;
}

bool start_adopt(struct start *start, lua_State *L, bool watch) {
    corort *rt = start->rt;
    enum type type = vm_type(&rt->vm, L, -1);
    if (!type_is_handle(type) && type != TYPE_SCOPE) vm_raise(L, "a script has replaced a method of scopes");
    const struct handle *handle = lua_touserdata(L, -1);
    if (!handle->generation) return false;
    start->id = handle_id(handle);
    struct object *object = object_of_handle(rt, handle);
    if (object) apply_labels(start, L, object);
    if (start->options.retain) id_retain(rt, L, start->id);
    start->retained = start->options.retain;
    if (!start_callbacks_if_any(start, L)) return true;
    start->callbacks->id = start->id;
    if (watch) callbacks_watch(rt, L, start->callbacks);
    return true;
}

void start_call_library(struct start *start, lua_State *L, int arguments) {
    corort *rt = start->rt;
    struct object *caller = rt->context.self;
    rt->context.self = start->owner;
    bool called = lua_pcall(L, arguments, 1, 0) == LUA_OK;
    rt->context.self = caller;
    if (!called) vm_raise_top(L);
}

void start_through_library(struct start *start, lua_State *L, int arguments) {
    start_call_library(start, L, arguments);
    start_adopt(start, L, true);
}

/* ---- Running a start ---- */

/* If the new object has already ended, its handle is kept, so that the host can still wait for its id. */
static int make_protected(lua_State *L) {
    struct start *start = vm_take_context(L);
    start->make(start, L);
    if (start->id && !id_find(start->rt, start->id)) host_stack_keep(start->rt, L, HOST_STACK_ENDED);
    return 0;
}

static corort_status find_owner(corort *rt, corort_id id, struct object **owner) {
    *owner = id ? id_find(rt, id) : runtime_root(rt);
    if (id && !*owner) TRY(api_enter_for(rt, id, SORT_NODE, NULL));
    if (!*owner || object_is_killed(*owner))
        return api_fail(rt, CORORT_ERROR_STALE, "the owner, %" PRIu64 ", has ended", id);
    if (kind_is((*owner)->node.kind, IS_OWNER)) return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_ARGUMENT, "a %s cannot own anything: give a scope or a task",
                    object_kind_name(rt, *owner));
}

static corort_status find_owner_and_segment(struct start *start) {
    corort *rt = start->rt;
    const corort_spawn_options *options = &start->options;
    TRY(api_read_segment(rt, options->segment, &start->segment));
    if (rt->quit.refusing_births) return api_fail(rt, CORORT_ERROR_STATE, "the runtime is shutting down");
    TRY(api_require(rt, !options->group || !options->owner, "give a group or an owner, and not both"));
    TRY(options->group ? api_find_group(rt, options->group, true, &start->owner)
                       : find_owner(rt, options->owner, &start->owner));
    TRY(api_require(rt, !options->key || !start->keyless, "only a task, timer, tween or promise has a key"));
    TRY(api_require(rt, !options->key || start->owner->node.kind == NODE_SCOPE,
                    "a key needs an owner that is a scope"));
    if (start->segment == SEGMENT_ANY) start->segment = start->owner->node.segment;
    if (start->segment == SEGMENT_ANY) start->segment = SEGMENT_UPDATE;
    return CORORT_OK;
}

/* Undoes a start that has failed. The object, if one was made, has not run yet. The host's `release` is
 * called, but not its `on_end`. */
static void undo_start(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    struct object *object = id_find(rt, start->id);
    if (start->callbacks) {
        start->callbacks->on_end = NULL;
        callbacks_enter(start->callbacks);
    }
    if (start->retained) id_release(rt, start->id);
    if (object) object_kill(rt, L, object);
    start->id = 0;
    if (!start->callbacks) return;
    callbacks_drop(rt, start->callbacks);
    callbacks_leave(rt, start->callbacks);
}

static corort_status launch_start(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    bool first_frame =
        start->is_task && !rt->scheduler.main.frame && !driver_of(rt)->in_frame && !runtime_is_in_script(rt);
    if (first_frame) frame_begin_first(rt);
    object_pin(start->owner);
    bool made = vm_pcall(L, make_protected, start, start->arguments, 0);
    if (!made || !start->id) undo_start(start, L);
    object_unpin(rt, start->owner);
    if (first_frame)
        frame_end_first(rt, driver_of(rt)->thread);
    else
        api_leave(rt);
    if (!made) return api_fail_with_top(rt, L, start->refusal ? start->refusal : CORORT_ERROR_LIMIT);
    return start->id ? CORORT_OK : api_fail(rt, CORORT_ERROR_STALE, "its owner or its scope has ended");
}

static corort_status check_start(struct start *start, const corort_spawn_options *options) {
    corort *rt = start->rt;
    bool readable = READ_STRUCT(&start->options, options);
    TRY(start->refusal);
    TRY(api_enter(rt));
    TRY(api_require(rt, readable, "the options have a wrong size"));
    return find_owner_and_segment(start);
}

corort_status api_start(corort *rt, struct start *start, const corort_spawn_options *options, corort_id *id) {
    if (id) *id = 0;
    start->rt = rt;
    corort_status status = check_start(start, options);
    if (status == CORORT_OK)
        status = launch_start(start, start->L ? start->L : api_thread(rt));
    else if (start->arguments)
        lua_pop(start->L, start->arguments);
    if (status != CORORT_OK && !start->callbacks && start->options.release)
        start->options.release(start->options.user);
    if (id) *id = start->id;
    return status;
}

/* ---- Spawning tasks ---- */

static void make_lua_task(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    struct options options;
    if (!start->options.defer) turn_check_depth(rt, L, "spawn");
    start_prepare(start, L, &options);
    struct site first_line = site_of_function(&rt->sites, rt->vm.heap, L, options.first);
    struct object *task = task_make(L, &options);
    if (!task) return;
    if (!task->site.source) site_retain(&rt->sites, task->site = first_line);
    start_adopt(start, L, true);
    task_start(L, &options, task, start->options.defer);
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

static void make_native_task(struct start *start, lua_State *L) {
    struct options options;
    if (!start->options.defer) turn_check_depth(start->rt, L, "spawn");
    start_prepare(start, L, &options);
    struct native_task native = {*(corort_native *)start->details, start->options.user,
                                 start_callbacks_if_any(start, L)};
    struct object *task = native_task_make(start->rt, L, &options.origin, native);
    if (!task) return;
    start_adopt(start, L, false);
    task_start(L, &options, task, start->options.defer);
}

corort_status corort_spawn_native(corort *rt, corort_native run, const corort_spawn_options *options,
                                  corort_task *task) {
    struct start start = {.make = make_native_task, .details = &run, .is_task = true};
    start.refusal = api_require(rt, run != NULL, "the task's function is NULL");
    return api_start(rt, &start, options, task);
}
