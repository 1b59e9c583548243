#include "lua/kinds/tween/native.h"

#include "lua/kinds/host.h"
#include "lua/kinds/tween/tween.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/turn.h"

#include <math.h>

static struct tween_args translate_args(const struct native_tween_args *args) {
    struct tween_args common = tween_args_for(STYLE_NATIVE);
    common.target_address = args->value;
    common.playback.length = playback_duration(args->seconds);
    if (args->how.loops) common.playback.loops = args->how.loops;
    common.playback.loop_delay = playback_duration(args->how.loop_delay);
    common.playback.yoyo = args->how.yoyo;
    common.delay = playback_duration(args->how.delay);
    common.snap = args->how.snap;
    common.easing = args->easing;
    common.relative = args->how.relative;
    common.beat = args->how.beat;
    return common;
}

struct object *native_tween_create(struct options *options, lua_State *L,
                                   const struct native_tween_args *args) {
    struct tween_args common = translate_args(args);
    struct parsed_field field = {.form = FORM_NUMBER, .goal.number = args->goal};
    struct parsed_goals parsed = {.fields = &field, .count = 1, .root_count = 1};
    struct object *object = tween_create(options, L, &common, &parsed);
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
    struct tween_args common = translate_args(args);
    tween_launch(options, L, object, &common, false);
}

/* With `from`, the number is written at once, and without snapping. */
static void read_start_value(struct tween *tween) {
    double start = tween->fields->from;
    if (tween->native.has_from)
        native_tween_store(tween, start);
    else
        start =
            tween->is_float ? *(const float *)tween->target_address : *(const double *)tween->target_address;
    tween_set_start_value(tween, 0, start, false);
}

NOINLINE void native_tween_write(struct tween *tween, struct sample sample) {
    const struct tween_field *field = tween->fields;
    if (field->unread) read_start_value(tween);
    if (sample.kind == SAMPLE_NONE || !field->taken) return;
    double value = sample.kind == SAMPLE_BETWEEN ? tween_interpolate(field, sample.amount)
                   : sample.kind == SAMPLE_GOAL  ? field->goal
                                                 : field->from;
    native_tween_store(tween, tween->snap ? round(value / tween->snap) * tween->snap : value);
}

/* The callback gets a turn of its own, because a native tween is moved outside any turn. */
void native_tween_call_on_update(struct corort *rt, lua_State *L, struct object *object) {
    const struct native_tween *native = &tween_of(object)->native;
    struct callbacks *callbacks = native->callbacks;
    struct turn_record record;
    struct native_call call;
    turn_begin(rt, &record, object, L, TURN_OF_CALLBACK);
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
