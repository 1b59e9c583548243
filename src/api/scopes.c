/* The API for scopes, groups, holds, skips and time scales. */
#include "api/api.h"
#include "base/defaults.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "lua/runtime/ending.h"
#include "scheduler/motion.h"
#include "scheduler/tree.h"

#include <math.h>

/* ---- Scopes ---- */

/* Unlike a script's scope, a host's is not loose, because the host's id is a reference that the collector
 * cannot see. */
static bool begin_scope(struct start *start, lua_State *L, struct options *options, struct object *scope,
                        struct handle *handle) {
    (void)L, (void)options, (void)handle;
    const corort_scope_options *given = start->details;
    if (given->segment == CORORT_SEGMENT_DEFAULT) scope->node.segment = scope->node.queued_for = SEGMENT_ANY;
    return !given->unscaled || clock_set_unscaled(&start->rt->scheduler, &scope->node);
}

corort_status corort_create_scope(corort *rt, const corort_scope_options *options, corort_id *scope) {
    corort_scope_options whole = {0};
    struct start start = {.begin = begin_scope, .details = &whole, .kind = NODE_SCOPE};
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

struct service_search {
    const char *name;
    const struct object *found;
};

static int find_service(lua_State *L) {
    struct service_search *search = vm_take_context(L);
    search->found = scope_find_service(vm_find(L)->runtime, L, search->name);
    return 0;
}

corort_status corort_get_service(corort *rt, const char *name, corort_id *scope) {
    if (scope) *scope = 0;
    TRY(api_enter(rt));
    TRY(api_require(rt, scope && name, "`name` or `scope` is NULL"));
    lua_State *L = api_thread(rt);
    struct service_search search = {name, NULL};
    if (!vm_pcall(L, find_service, &search, 0, 0)) return api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
    return give_scope(rt, search.found, scope);
}

corort_status corort_clear(corort *rt, corort_id scope) {
    struct object *object;
    TRY(api_enter_for(rt, scope, SORT_SCOPE, &object));
    if (object && object_is_active(object)) object_kill_owned(rt, api_thread(rt), object);
    api_leave(rt);
    return CORORT_OK;
}

corort_status corort_count_in(corort *rt, corort_id scope, size_t *count) {
    struct object *object;
    TRY(api_enter_for(rt, scope, SORT_SCOPE, &object));
    TRY(api_require(rt, count, "`count` is NULL"));
    *count = object && object_is_active(object) ? node_count_work(&object->node, SEGMENT_ANY) : 0;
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
    if (selection.segment == SEGMENT_ANY) return api_set_paused(rt, top, paused);
    for (struct node *node = top; (node = node_walk(top, node, true));)
        if (node_is_work(node) && node->segment == selection.segment && (node_is_active(node) || !paused))
            TRY(api_set_paused(rt, node, paused));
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
    scope_push_hold(start->rt, L, (struct origin){.owner = start->owner, .segment = start->segment},
                    request->scale ? *request->scale : -1);
    start_adopt(start, L, true);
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

struct skip_request {
    struct object *scope;
    struct skip_options options;
};

/* Returns what the skip stopped on, or nil. */
static int run_skip(lua_State *L) {
    const struct skip_request *request = vm_take_context(L);
    return skip_run(vm_find(L)->runtime, L, request->scope, request->options) > 1;
}

corort_status corort_skip(corort *rt, corort_id scope, const corort_skip_options *options,
                          const char **stopped_on) {
    corort_skip_options whole;
    if (stopped_on) *stopped_on = NULL;
    TRY(api_require(rt, READ_STRUCT(&whole, options), "the options have a wrong size"));
    TRY(api_require(rt, whole.seconds >= 0, "a skip needs a number of seconds that is 0 or more"));
    struct skip_request request = {NULL,
                                   {whole.seconds ? whole.seconds : DEFAULT_SKIP_SECONDS, whole.paused}};
    TRY(api_enter_for(rt, scope, SORT_SCOPE, &request.scope));
    if (request.scope && !object_is_active(request.scope)) request.scope = NULL;
    TRY(api_call(rt, run_skip, &request, 0, 1, CORORT_ERROR_STATE));
    if (stopped_on) *stopped_on = lua_tostring(api_thread(rt), -1);
    host_stack_keep(rt, api_thread(rt), HOST_STACK_RESULT);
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
