#include "lua/kinds/tween/native.h"

#include "lua/kinds/host.h"
#include "lua/kinds/tween/tween.h"
#include "lua/runtime/ending.h"

#include <math.h>

_Static_assert(sizeof(struct tween_handle) <= SPARE_HANDLE_ROOM,
               "a spare handle must be able to be a tween's");

bool native_tween_begin(struct options *options, lua_State *L, struct object *object, struct handle *handle,
                        const struct native_tween_args *args) {
    const corort_tween_options *how = args->how;
    struct tween_args common = tween_args_for(STYLE_NATIVE);
    common.target_address = args->value;
    common.playback.length = playback_duration(args->seconds);
    if (how->loops) common.playback.loops = how->loops;
    common.playback.loop_delay = playback_duration(how->loop_delay);
    common.playback.yoyo = how->yoyo;
    common.delay = playback_duration(how->delay);
    common.snap = how->snap;
    common.easing = args->easing;
    common.relative = how->relative;
    common.beat = how->beat;
    if (UNLIKELY(args->spring)) {
        common.is_spring = true;
        common.frequency = args->spring->frequency;
        common.damping = args->spring->damping ? args->spring->damping : 1;
        common.precision = args->spring->precision;
    }
    struct parsed_field field = {.form = FORM_NUMBER,
                                 .goal.number = args->goal,
                                 .given.number = how->from,
                                 .has_given = how->has_from};
    struct parsed_goals parsed;
    parsed.fields = &field;
    parsed.count = parsed.root_count = 1;
    parsed.has_details = how->has_from | common.is_spring;
    struct tween_handle *own = (struct tween_handle *)handle;
    own->position = 0;
    own->total = playback_total(&common.playback);
    if (!tween_index_try_reserve(options->rt, &parsed) ||
        !tween_set_up(options->rt, L, object, own, &common, &parsed))
        return false;
    struct tween *tween = tween_of(object);
    tween->is_float = args->is_float;
    tween->native = (struct native_tween){how->ease_function, how->on_update, args->callbacks};
    tween->can_write_fast = !how->snap && !how->ease_function && !how->on_update;
    tween_launch(options, L, object, &common, false);
    return true;
}

corort_status native_spring_aim(struct corort *rt, const struct handle *handle, double goal) {
    struct object *object = tween_find_movable(rt, handle);
    if (!object) return CORORT_ERROR_STALE;
    if (!tween_of(object)->is_spring || tween_of(object)->style != STYLE_NATIVE) return CORORT_ERROR_ARGUMENT;
    spring_aim_native(rt, tween_of(object), goal);
    return CORORT_OK;
}

NOINLINE void native_tween_write(struct tween *tween, struct sample sample) {
    const struct tween_field *field = tween->fields;
    const void *number = tween->target_address;
    if (field->unread && sample.kind != SAMPLE_SHOWN)
        tween_set_start_value(tween, 0, tween->is_float ? *(const float *)number : *(const double *)number,
                              false);
    if (!tween_field_gets(field, sample.kind)) return;
    double value = sample.kind == SAMPLE_BETWEEN ? tween_number_at(tween, 0, sample.amount, sample.push)
                   : sample.kind == SAMPLE_GOAL  ? field->goal
                                                 : field->from;
    native_tween_store(tween, tween->snap ? round(value / tween->snap) * tween->snap : value);
}

/* The callback gets a turn of its own, because a native tween is moved outside any turn. */
void native_tween_call_on_update(struct corort *rt, lua_State *L, struct object *object) {
    const struct native_tween *native = &tween_of(object)->native;
    bool stops;
    if (!callbacks_call(rt, L, object, native->callbacks, (struct host_function){.once = native->on_update},
                        &stops))
        object_fail(rt, L, object);
}
