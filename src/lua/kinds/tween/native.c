#include "lua/kinds/tween/native.h"

#include "lua/kinds/native/tray.h"
#include "lua/kinds/tween/tween.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/turn.h"

#include <math.h>

static struct tween_request translate_args(const struct native_tween_args *args) {
    struct tween_request request = tween_request_for(STYLE_NATIVE);
    request.target_address = args->value;
    request.playback.length = playback_span(args->seconds);
    if (args->how.loops) request.playback.loops = args->how.loops;
    request.playback.rest = playback_span(args->how.loop_delay);
    request.playback.yoyo = args->how.yoyo;
    request.delay = playback_span(args->how.delay);
    request.snap = args->how.snap;
    request.easing = args->easing;
    request.relative = args->how.relative;
    request.beat = args->how.beat;
    return request;
}

struct object *native_tween_create(struct options *options, lua_State *L,
                                   const struct native_tween_args *args) {
    struct tween_request request = translate_args(args);
    struct draft_field field = {.form = FORM_NUMBER, .goal.number = args->goal};
    struct draft draft = {.fields = &field, .count = 1, .top_count = 1};
    struct object *object = create_tween(options, L, &request, &draft);
    if (!object) return NULL;
    struct tween *tween = tween_of(object);
    tween->is_float = args->is_float;
    tween->fields->from = args->how.from;
    tween->native = (struct native_tween){args->how.ease_function, args->how.on_update, args->callbacks,
                                          args->how.has_from};
    tween->can_write_fast = !args->how.snap && !args->how.ease_function && !args->how.on_update;
    return object;
}

void native_tween_launch(struct options *options, lua_State *L, struct object *object,
                         const struct native_tween_args *args) {
    struct tween_request request = translate_args(args);
    launch_tween(options, L, object, &request, false);
}

static void read_start_value(struct tween *tween) {
    double start = tween->fields->from;
    if (tween->native.has_from)
        native_tween_store(tween, start);
    else
        start =
            tween->is_float ? *(const float *)tween->target_address : *(const double *)tween->target_address;
    field_set_start(tween, 0, start, false);
}

NOINLINE void native_tween_write(struct tween *tween, struct pose pose) {
    const struct tween_field *field = tween->fields;
    if (field->unread) read_start_value(tween);
    if (pose.kind == POSE_NONE || !field->taken) return;
    double value = pose.kind == POSE_BETWEEN ? tween_interpolate(field, pose.amount)
                   : pose.kind == POSE_GOAL  ? field->goal
                                             : field->from;
    native_tween_store(tween, tween->snap ? round(value / tween->snap) * tween->snap : value);
}

/* The callback gets a turn of its own, since the tween is moved outside any. */
void native_tween_call_on_update(struct corort *rt, lua_State *L, struct object *object) {
    const struct native_tween *native = &tween_of(object)->native;
    struct callbacks *callbacks = native->callbacks;
    struct turn_record record;
    struct native_call call;
    turn_begin(rt, &record, object, L);
    native_call_begin(rt, &call);
    callbacks_enter(callbacks);
    native->on_update(callbacks->user, rt);
    callbacks_leave(rt, callbacks);
    bool failed = native_call_take_error(rt, L, &call);
    native_call_end(rt, &call);
    if (failed) failure_wrap(rt, L, object, NULL);
    turn_end(rt, &record);
    if (failed) object_fail(rt, L, object);
}
