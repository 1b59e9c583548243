/* The API for scopes, holds, skips and time scales. */
#include "api/api.h"
#include "lua/kinds/host.h"
#include "lua/kinds/native/native.h"
#include "scheduler/motion.h"
#include "scheduler/tree.h"

#include <math.h>

/* ---- Scopes ---- */

/* Unlike a script's scope, a host's is not loose, because the host's id is a reference that the collector
 * cannot see. */
static void make_scope(struct start *start, lua_State *L) {
    const corort_scope_options *given = start->details;
    struct options options;
    start_prepare(start, L, &options);
    if (given->segment == CORORT_SEGMENT_DEFAULT) options.origin.segment = SEGMENT_ANY;
    struct object *scope = object_create(start->rt, L, &options.origin, NODE_SCOPE, TYPE_SCOPE, 0);
    if (!scope) return;
    start_adopt(start, L, false);
    if (given->unscaled && !clock_set_unscaled(&start->rt->scheduler, &scope->node)) vm_raise_memory(L);
}

corort_status corort_create_scope(corort *rt, const corort_scope_options *options, corort_id *scope) {
    corort_scope_options whole = {0};
    struct start start = {.make = make_scope, .details = &whole};
    start.refusal = api_require(rt, READ_STRUCT(&whole, options), "the options have a wrong size");
    if (start.refusal == CORORT_OK) start.refusal = api_require(rt, scope, "`scope` is NULL");
    corort_spawn_options common = {.size = sizeof common,
                                   .name = whole.name,
                                   .owner = whole.owner,
                                   .segment = whole.segment,
                                   .file = whole.file,
                                   .line = whole.line};
    return api_start(rt, &start, &common, scope);
}

static corort_status give_scope(corort *rt, const struct object *found, corort_id *scope) {
    if (!found) return api_fail(rt, CORORT_ERROR_STATE, "the runtime is shutting down");
    *scope = node_id(&found->node);
    return CORORT_OK;
}

corort_status corort_get_group(corort *rt, const char *name, corort_id *scope) {
    struct object *group;
    if (scope) *scope = 0;
    TRY(api_enter(rt));
    TRY(api_require(rt, scope, "`scope` is NULL"));
    TRY(api_find_group(rt, name, true, &group));
    return give_scope(rt, group, scope);
}

static int push_service(lua_State *L) {
    const char *const *name = vm_take_context(L);
    host_stack_push_from_library(vm_find(L)->runtime, L, "service");
    lua_pushstring(L, *name);
    lua_call(L, 1, 1);
    return 1;
}

corort_status corort_get_service(corort *rt, const char *name, corort_id *scope) {
    if (scope) *scope = 0;
    TRY(api_enter(rt));
    TRY(api_require(rt, scope && name, "`name` or `scope` is NULL"));
    lua_State *L = api_thread(rt);
    if (!vm_pcall(L, push_service, (void *)&name, 0, 1)) return api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
    const struct object *service = object_at(rt, L, -1);
    lua_pop(L, 1);
    return give_scope(rt, service, scope);
}

corort_status corort_clear(corort *rt, corort_id scope) {
    return api_call_method(rt, scope, SORT_SCOPE, &(struct method_call){.name = "clear"});
}

corort_status corort_count_in(corort *rt, corort_id scope, size_t *count) {
    struct object *object;
    TRY(api_enter_for(rt, scope, SORT_SCOPE, &object));
    TRY(api_require(rt, count, "`count` is NULL"));
    *count = object && object_is_active(object) ? node_count_work(&object->node, SEGMENT_ANY) : 0;
    return CORORT_OK;
}

/* ---- Holds ---- */

static corort_status check_time_scale(corort *rt, double scale) {
    if (isfinite(scale) && scale >= 0) return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_ARGUMENT, "a time scale must be finite and 0 or more, not %g", scale);
}

struct hold_request {
    corort_id scope;
    const double *scale; /* NULL for a hold that pauses. */
};

static void make_hold(struct start *start, lua_State *L) {
    const struct hold_request *request = start->details;
    id_push(start->rt, L, request->scope);
    api_push_method(start->rt, L, "hold");
    if (request->scale) lua_pushnumber(L, *request->scale);
    start_through_library(start, L, lua_gettop(L) - 1);
}

static corort_status start_hold(corort *rt, struct hold_request request, const corort_spawn_options *options,
                                corort_id *hold) {
    struct start start = {.make = make_hold, .details = &request, .keyless = true};
    start.refusal = api_enter_for(rt, request.scope, SORT_SCOPE, NULL);
    if (start.refusal == CORORT_OK && request.scale) start.refusal = check_time_scale(rt, *request.scale);
    return api_start(rt, &start, options, hold);
}

corort_status corort_hold(corort *rt, corort_id scope, const corort_spawn_options *options, corort_id *hold) {
    return start_hold(rt, (struct hold_request){scope, NULL}, options, hold);
}

corort_status corort_hold_scaled(corort *rt, corort_id scope, double scale,
                                 const corort_spawn_options *options, corort_id *hold) {
    return start_hold(rt, (struct hold_request){scope, &scale}, options, hold);
}

/* ---- Skips ---- */

static void push_skip_options(lua_State *L, const void *details) {
    const corort_skip_options *options = details;
    lua_createtable(L, 0, 2);
    if (options->seconds) {
        lua_pushnumber(L, options->seconds);
        lua_setfield(L, -2, "seconds");
    }
    if (options->paused) {
        lua_pushboolean(L, true);
        lua_setfield(L, -2, "paused");
    }
}

corort_status corort_skip(corort *rt, corort_id scope, const corort_skip_options *options,
                          const char **stopped_on) {
    corort_skip_options whole;
    if (stopped_on) *stopped_on = NULL;
    TRY(api_require(rt, READ_STRUCT(&whole, options), "the options have a wrong size"));
    TRY(api_require(rt, whole.seconds >= 0, "a skip needs a number of seconds that is 0 or more"));
    struct method_call call = {
        .name = "skip", .push_more = push_skip_options, .details = &whole, .on_error = CORORT_ERROR_STATE};
    TRY(api_call_method(rt, scope, SORT_SCOPE, &call));
    if (stopped_on && call.results[1].type == CORORT_STRING) *stopped_on = call.results[1].as.string.bytes;
    return CORORT_OK;
}

bool corort_skipping(const corort *rt) {
    return rt && rt->scheduler.skips > 0;
}

/* ---- Time ---- */

corort_status corort_set_time_scale(corort *rt, corort_id id, double scale) {
    struct object *object;
    TRY(api_enter_for(rt, id, SORT_NODE, &object));
    TRY(check_time_scale(rt, scale));
    if (!object || object_is_killed(object) || clock_set_scale(&rt->scheduler, &object->node, scale))
        return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_MEMORY, MEMORY_ERROR);
}

corort_status corort_get_time_scale(corort *rt, corort_id id, double *scale) {
    struct object *object;
    TRY(api_enter_for(rt, id, SORT_NODE, &object));
    TRY(api_require(rt, scale, "`scale` is NULL"));
    *scale = object && !object_is_killed(object) ? node_own_scale(&object->node) : 1;
    return CORORT_OK;
}

corort_status corort_set_game_time_scale(corort *rt, double scale) {
    TRY(api_enter(rt));
    TRY(check_time_scale(rt, scale));
    rt->scheduler.main.scale = scale;
    return CORORT_OK;
}

double corort_game_time_scale(const corort *rt) {
    return rt ? rt->scheduler.main.scale : 0;
}

double corort_time(const corort *rt) {
    if (!rt || rt->vm.closed) return 0;
    const struct clock *clock = rt->context.self->node.clock;
    return flicks_to_seconds(clock_now(clock, time_measure(clock->timeline->segment)));
}

double corort_dt(const corort *rt) {
    if (!rt || rt->vm.closed) return 0;
    const struct node *node = &rt->context.self->node;
    const struct native_call *call = native_call_current(rt);
    return call && call->after_frame ? wait_dt(node) : clock_dt(node->clock, node->clock->timeline->segment);
}
