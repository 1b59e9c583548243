/* The API for holds, skips and time scales. */
#include "api/api.h"
#include "base/defaults.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "scheduler/motion.h"

#include <math.h>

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
