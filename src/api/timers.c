/* The API for a host's timers and tweens, and for controlling any timer or tween by its id. */
#include "api/api.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "lua/kinds/tween/native.h"

#include <math.h>

/* ---- Timers ---- */

/* Exactly one of the two functions is set. */
struct timer_request {
    void (*once)(void *user, corort *rt);
    bool (*again)(void *user, corort *rt);
    double seconds;
};

/* Calls a host's timer function, and returns rt.stop if the timer is to end. The upvalues are those of
 * native_push_function. */
static int call_host_timer(lua_State *L) {
    corort *rt = runtime_check(L);
    struct callbacks *callbacks = lua_touserdata(L, lua_upvalueindex(2));
    const struct timer_request *timer = lua_touserdata(L, lua_upvalueindex(3));
    if (callbacks->ended) return 0;
    struct native_call call;
    native_call_begin(rt, &call);
    callbacks_enter(callbacks);
    if (timer->once) timer->once(callbacks->user, rt);
    bool stops = timer->again && !timer->again(callbacks->user, rt);
    callbacks_leave(rt, callbacks);
    native_call_end_raising(rt, L, &call);
    if (stops) host_stack_push_from_library(rt, L, "stop");
    return stops;
}

/* A host's timer is an ordinary timer whose function is a C closure. A timer with a key is made by the method
 * of its scope, and any other by rt.after or rt.every. */
static void make_timer(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    const struct timer_request *timer = start->details;
    const char *name = timer->once ? "after" : "every";
    if (start->options.key) {
        object_push_any_handle(rt, L, start->owner);
        api_push_method(rt, L, name);
    } else {
        host_stack_push_from_library(rt, L, name);
    }
    if (start->options.key || start->options.segment != CORORT_SEGMENT_DEFAULT) {
        lua_createtable(L, 0, 3);
        lua_pushstring(L, start->options.key);
        lua_setfield(L, -2, "key");
        lua_pushstring(L, SEGMENT_NAMES[start->segment]);
        lua_setfield(L, -2, "segment");
        lua_pushboolean(L, timer->again && start->options.key && !start->options.restart);
        lua_setfield(L, -2, "refresh");
    }
    lua_pushnumber(L, timer->seconds);
    native_push_function(rt, L, call_host_timer, start_callbacks(start, L), timer, sizeof *timer);
    start_call_library(start, L, lua_gettop(L) - 1);
    if (!start_adopt(start, L, false)) return;
    struct object *object = id_find(rt, start->id);
    if (object && object->node.kind == NODE_TIMER && object_is_active(object))
        timer_set_callbacks(rt, L, object, start->callbacks);
    else
        callbacks_watch(rt, L, start->callbacks);
}

static corort_status start_host_timer(corort *rt, struct timer_request timer,
                                      const corort_spawn_options *options, corort_id *id) {
    struct start start = {.make = make_timer, .details = &timer};
    start.refusal = api_require(rt, (timer.once || timer.again) && !isnan(timer.seconds),
                                "a timer needs a function, and seconds that are not NaN");
    return api_start(rt, &start, options, id);
}

corort_status corort_after(corort *rt, double seconds, void (*call)(void *user, corort *rt),
                           const corort_spawn_options *options, corort_id *timer) {
    return start_host_timer(rt, (struct timer_request){call, NULL, seconds}, options, timer);
}

corort_status corort_every(corort *rt, double seconds, bool (*call)(void *user, corort *rt),
                           const corort_spawn_options *options, corort_id *timer) {
    return start_host_timer(rt, (struct timer_request){NULL, call, seconds}, options, timer);
}

/* ---- Tweens ---- */

static void make_tween(struct start *start, lua_State *L) {
    struct native_tween_args *args = start->details;
    struct options options;
    start_prepare(start, L, &options);
    bool has_functions = args->how.on_update || args->how.ease_function;
    args->callbacks = has_functions ? start_callbacks(start, L) : start_callbacks_if_any(start, L);
    struct object *object = native_tween_create(&options, L, args);
    if (!object) return;
    start_adopt(start, L, false);
    native_tween_launch(&options, L, object, args);
}

/* Copies the host's options into `args`, and checks all the arguments. */
static corort_status check_tween(corort *rt, struct native_tween_args *args,
                                 const corort_tween_options *given) {
    corort_tween_options *how = &args->how;
    TRY(api_require(rt, rt && READ_STRUCT(how, given), "the tween's options have a wrong size"));
    TRY(api_require(rt, args->value, "the value to tween is NULL"));
    TRY(api_require(rt, isfinite(args->goal) && isfinite(how->from), "a tween's values must be finite"));
    TRY(api_require(rt, !isnan(args->seconds) && !isnan(how->delay) && !isnan(how->loop_delay),
                    "a time is NaN"));
    TRY(api_require(rt, how->loops >= 0 && how->loops == floor(how->loops), "loops must be a whole number"));
    TRY(api_require(rt, how->snap >= 0 && isfinite(how->snap), "snap must be finite, and 0 or more"));
    if (how->ease && !easing_find(how->ease, &args->easing))
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "unknown ease \"%.100s\"; give " EASING_NAMES, how->ease);
    return CORORT_OK;
}

static corort_status start_host_tween(corort *rt, struct native_tween_args *args,
                                      const corort_tween_options *how, const corort_spawn_options *options,
                                      corort_id *id) {
    struct start start = {.make = make_tween, .details = args};
    start.refusal = check_tween(rt, args, how);
    return api_start(rt, &start, options, id);
}

corort_status corort_tween_float(corort *rt, float *value, float goal, double seconds,
                                 const corort_tween_options *how, const corort_spawn_options *options,
                                 corort_id *tween) {
    struct native_tween_args args = {.value = value, .is_float = true, .goal = goal, .seconds = seconds};
    return start_host_tween(rt, &args, how, options, tween);
}

corort_status corort_tween_double(corort *rt, double *value, double goal, double seconds,
                                  const corort_tween_options *how, const corort_spawn_options *options,
                                  corort_id *tween) {
    struct native_tween_args args = {.value = value, .goal = goal, .seconds = seconds};
    return start_host_tween(rt, &args, how, options, tween);
}

/* ---- Control by id ---- */

static double number_of(corort_value value) {
    return value.type == CORORT_INTEGER  ? (double)value.as.integer
           : value.type == CORORT_NUMBER ? value.as.number
                                         : NAN;
}

corort_status corort_get_remaining(corort *rt, corort_id id, double *seconds) {
    struct object *object;
    TRY(api_enter_for(rt, id, SORT_HANDLE, &object));
    TRY(api_require(rt, seconds, "`seconds` is NULL"));
    if (!object || !object_is_active(object))
        *seconds = 0;
    else
        *seconds = kind_of(rt, object)->time_left ? kind_of(rt, object)->time_left(rt, object) : INFINITY;
    return CORORT_OK;
}

corort_status corort_get_progress(corort *rt, corort_id id, double *done, double *total) {
    struct method_call call = {.name = "progress"};
    TRY(api_require(rt, done && total, "`done` or `total` is NULL"));
    TRY(api_call_method(rt, id, SORT_HANDLE, &call));
    *done = number_of(call.results[0]);
    *total = number_of(call.results[1]);
    return CORORT_OK;
}

corort_status corort_finish(corort *rt, corort_id id) {
    return api_call_method(rt, id, SORT_HANDLE, &(struct method_call){.name = "finish"});
}

/* Calls a method that returns false if its object has ended, and turns that result into CORORT_ERROR_STALE.
 * `seconds` is the argument, or NULL for none. */
static corort_status call_control_method(corort *rt, corort_id id, const char *method,
                                         const double *seconds) {
    corort_value argument = corort_number(seconds ? *seconds : 0);
    struct method_call call = {.name = method, .values = &argument, .count = seconds != NULL};
    TRY(api_require(rt, !isnan(argument.as.number), "the number of seconds is NaN"));
    TRY(api_call_method(rt, id, SORT_HANDLE, &call));
    if (call.results[0].type != CORORT_BOOLEAN || call.results[0].as.boolean) return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_STALE, "it is too late to %s: it has ended", method);
}

corort_status corort_restart(corort *rt, corort_id timer) {
    return call_control_method(rt, timer, "restart", NULL);
}

corort_status corort_restart_with(corort *rt, corort_id timer, double seconds) {
    return call_control_method(rt, timer, "restart", &seconds);
}

corort_status corort_seek(corort *rt, corort_id tween, double seconds) {
    return call_control_method(rt, tween, "seek", &seconds);
}

corort_status corort_reverse(corort *rt, corort_id tween) {
    return call_control_method(rt, tween, "reverse", NULL);
}
