/* The API for a host's timers and tweens, and for controlling any timer or tween by its id. */
#include "api/api.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "lua/kinds/tween/native.h"
#include "lua/runtime/words.h"
#include "scheduler/spring.h"

#include <math.h>

/* ---- Timers ---- */

struct timer_request {
    struct host_function function;
    double seconds;
};

static bool begin_timer(struct start *start, lua_State *L, struct options *options, struct object *timer,
                        struct handle *handle) {
    const struct timer_request *request = start->details;
    start->callbacks->timer = request->function;
    timer_begin_for_host(options, L, timer, handle, request->seconds, start->callbacks);
    return true;
}

static void refresh_or_make_timer(struct start *start, lua_State *L) {
    const struct timer_request *request = start->details;
    struct object *timer = NULL;
    if (request->function.again && start->options->key && !start->options->restart) {
        struct options options;
        start_read_options(start, L, &options);
        start_callbacks(start, L)->timer = request->function;
        timer = timer_refresh(&options, L, true, request->seconds);
    }
    if (!timer) {
        start_make_object(start, L);
        return;
    }
    start_adopt(start, L, false);
    timer_give_to_host(start->rt, L, timer, start->callbacks);
}

static corort_status start_host_timer(corort *rt, struct timer_request timer,
                                      const corort_spawn_options *options, corort_id *id) {
    struct start start = {.make = refresh_or_make_timer,
                          .begin = begin_timer,
                          .details = &timer,
                          .kind = NODE_TIMER,
                          .needs_callbacks = true};
    start.refusal = api_require(rt, (timer.function.once || timer.function.again) && !isnan(timer.seconds),
                                "a timer needs a function, and seconds that are not NaN");
    return api_start(rt, &start, options, id);
}

corort_status corort_after(corort *rt, double seconds, void (*call)(void *user, corort *rt),
                           const corort_spawn_options *options, corort_id *timer) {
    return start_host_timer(rt, (struct timer_request){{call, NULL}, seconds}, options, timer);
}

corort_status corort_every(corort *rt, double seconds, bool (*call)(void *user, corort *rt),
                           const corort_spawn_options *options, corort_id *timer) {
    return start_host_timer(rt, (struct timer_request){{NULL, call}, seconds}, options, timer);
}

/* ---- Tweens ---- */

static bool begin_tween(struct start *start, lua_State *L, struct options *options, struct object *tween,
                        struct handle *handle) {
    struct native_tween_args *args = start->details;
    args->callbacks = start->callbacks;
    return native_tween_begin(options, L, tween, handle, args);
}

static corort_status check_tween(corort *rt, struct native_tween_args *args, bool readable) {
    const corort_tween_options *how = args->how;
    TRY(api_require(rt, rt && readable, "the tween's options have a wrong size"));
    TRY(api_require(rt, args->value, "the value to tween is NULL"));
    TRY(api_require(rt, isfinite(args->goal) && isfinite(how->from), "a tween's values must be finite"));
    TRY(api_require(rt, !isnan(args->seconds) && !isnan(how->delay) && !isnan(how->loop_delay),
                    "a time is NaN"));
    TRY(api_require(rt, how->loops >= 0 && how->loops == floor(how->loops), "loops must be a whole number"));
    TRY(api_require(rt, how->snap >= 0 && isfinite(how->snap), "snap must be finite, and 0 or more"));
    const corort_spring_options *spring = args->spring;
    TRY(api_require(rt,
                    !spring ||
                        (spring->frequency >= 0 && spring->precision >= 0 && isfinite(spring->precision) &&
                         spring->damping >= 0 && spring->damping <= SPRING_MOST_DAMPING),
                    "frequency, precision and damping must be 0 or more, and damping at most 1000"));
    if (how->ease && !easing_find(how->ease, &args->easing))
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "unknown ease \"%.100s\"; give " EASING_NAMES, how->ease);
    return CORORT_OK;
}

static NOINLINE corort_status start_host_tween(corort *rt, struct native_tween_args args,
                                               const corort_tween_options *how,
                                               const corort_spawn_options *options, corort_id *id) {
    static const corort_tween_options none = {0};
    corort_tween_options copy;
    bool readable = !how || READ_STRUCT(&copy, how);
    args.how = how && readable ? &copy : &none;
    struct start start = {.begin = begin_tween,
                          .details = &args,
                          .kind = NODE_TWEEN,
                          .vacates_key = args.spring,
                          .needs_callbacks = args.how->on_update || args.how->ease_function};
    start.refusal = check_tween(rt, &args, readable);
    return api_start(rt, &start, options, id);
}

corort_status corort_tween_float(corort *rt, float *value, float goal, double seconds,
                                 const corort_tween_options *how, const corort_spawn_options *options,
                                 corort_id *tween) {
    struct native_tween_args args = {.value = value, .is_float = true, .goal = goal, .seconds = seconds};
    return start_host_tween(rt, args, how, options, tween);
}

corort_status corort_tween_double(corort *rt, double *value, double goal, double seconds,
                                  const corort_tween_options *how, const corort_spawn_options *options,
                                  corort_id *tween) {
    struct native_tween_args args = {.value = value, .goal = goal, .seconds = seconds};
    return start_host_tween(rt, args, how, options, tween);
}

static NOINLINE corort_status start_host_spring(corort *rt, struct native_tween_args args,
                                                const corort_spring_options *how,
                                                const corort_spawn_options *options, corort_id *id) {
    corort_spring_options spring = {0};
    bool readable = READ_STRUCT(&spring, how);
    /* A wrong size is passed on, so that it is refused like a tween's. */
    corort_tween_options shared = {.size = !readable,
                                   .delay = spring.delay,
                                   .snap = spring.snap,
                                   .from = spring.from,
                                   .has_from = spring.has_from,
                                   .relative = spring.relative,
                                   .on_update = spring.on_update};
    args.spring = &spring;
    return start_host_tween(rt, args, &shared, options, id);
}

corort_status corort_spring_float(corort *rt, float *value, float goal, const corort_spring_options *how,
                                  const corort_spawn_options *options, corort_id *spring) {
    struct native_tween_args args = {.value = value, .is_float = true, .goal = goal};
    return start_host_spring(rt, args, how, options, spring);
}

corort_status corort_spring_double(corort *rt, double *value, double goal, const corort_spring_options *how,
                                   const corort_spawn_options *options, corort_id *spring) {
    struct native_tween_args args = {.value = value, .goal = goal};
    return start_host_spring(rt, args, how, options, spring);
}

/* ---- Control by id ---- */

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

/* A call of one of the operations that only some kinds have. */
struct control_call {
    corort *rt;
    const struct object *object; /* NULL if it is gone. */
    const struct kind *kind;
    struct handle *handle;
    enum control control;
    const double *seconds;
    bool in_time;
};

static corort_status find_controlled(corort *rt, corort_id id, struct control_call *call) {
    struct named named;
    TRY(api_look_up(rt, id, SORT_HANDLE, &named));
    call->rt = rt;
    call->object = named.object;
    if (!named.object) {
        call->kind = kind_of_handle_type(rt, named.type);
        call->handle = named.data;
        return CORORT_OK;
    }
    call->kind = kind_of(rt, named.object);
    call->handle = object_find_handle(rt, api_thread(rt), named.object, false);
    lua_pop(api_thread(rt), call->handle != NULL);
    return CORORT_OK;
}

static corort_status refuse_method(const struct control_call *call, const char *name) {
    return api_fail(call->rt, CORORT_ERROR_ARGUMENT, "a %s has no %s",
                    call->object ? object_kind_name(call->rt, call->object) : "handle", name);
}

corort_status corort_get_progress(corort *rt, corort_id id, double *done, double *total) {
    struct control_call call;
    TRY(api_require(rt, done && total, "`done` or `total` is NULL"));
    TRY(find_controlled(rt, id, &call));
    if (!call.kind->progress) return refuse_method(&call, "progress");
    call.kind->progress(rt, call.handle, done, total);
    return CORORT_OK;
}

static void run_control(struct control_call *call, lua_State *L) {
    call->in_time = call->kind->controls[call->control](call->rt, L, call->handle, call->seconds);
}

static int run_control_protected(lua_State *L) {
    run_control(vm_take_context(L), L);
    return 0;
}

/* `seconds` is the argument, or NULL for none. */
static NOINLINE corort_status steer(corort *rt, corort_id id, enum control control, const double *seconds) {
    static const char *const names[] = {[CONTROL_RESTART] = "restart",
                                        [CONTROL_REVERSE] = "reverse",
                                        [CONTROL_FINISH] = "finish",
                                        [CONTROL_SEEK] = "seek"};
    struct control_call call = {.control = control, .seconds = seconds};
    TRY(api_require(rt, !seconds || !isnan(*seconds), "the number of seconds is NaN"));
    TRY(find_controlled(rt, id, &call));
    if (!call.kind->controls[control]) return refuse_method(&call, names[control]);
    if (control < CONTROL_FINISH)
        run_control(&call, api_thread(rt));
    else
        TRY(api_call(rt, run_control_protected, &call, 0, 0, CORORT_ERROR_ARGUMENT));
    if (call.in_time || control == CONTROL_FINISH) return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_STALE, "it is too late to %s: it has ended", names[control]);
}

corort_status corort_finish(corort *rt, corort_id id) {
    return steer(rt, id, CONTROL_FINISH, NULL);
}

corort_status corort_restart(corort *rt, corort_id timer) {
    return steer(rt, timer, CONTROL_RESTART, NULL);
}

corort_status corort_restart_with(corort *rt, corort_id timer, double seconds) {
    return steer(rt, timer, CONTROL_RESTART, &seconds);
}

corort_status corort_seek(corort *rt, corort_id tween, double seconds) {
    return steer(rt, tween, CONTROL_SEEK, &seconds);
}

corort_status corort_reverse(corort *rt, corort_id tween) {
    return steer(rt, tween, CONTROL_REVERSE, NULL);
}

corort_status corort_spring_to(corort *rt, corort_id spring, double goal) {
    struct control_call call;
    TRY(api_require(rt, isfinite(goal), "a tween's values must be finite"));
    TRY(find_controlled(rt, spring, &call));
    corort_status status =
        call.kind == rt->kinds[NODE_TWEEN] ? native_spring_aim(rt, call.handle, goal) : CORORT_ERROR_ARGUMENT;
    if (status == CORORT_ERROR_STALE)
        return api_fail(rt, status, "it is too late for a new goal: it has ended");
    return api_require(rt, status == CORORT_OK,
                       "only a spring that the host has started can be given a new goal");
}
