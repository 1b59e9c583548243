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
    struct parsed_field field = {.form = FORM_NUMBER, .goal.number = args->goal};
    struct parsed_goals parsed;
    parsed.fields = &field;
    parsed.count = parsed.root_count = 1;
    parsed.has_details = false;
    struct tween_handle *own = (struct tween_handle *)handle;
    own->position = 0;
    own->total = playback_total(&common.playback);
    if (!tween_index_try_reserve(options->rt, &parsed) ||
        !tween_set_up(options->rt, L, object, own, &common, &parsed))
        return false;
    struct tween *tween = tween_of(object);
    tween->is_float = args->is_float;
    tween->fields->from = how->from;
    tween->native = (struct native_tween){how->ease_function, how->on_update, args->callbacks, how->has_from};
    tween->can_write_fast = !how->snap && !how->ease_function && !how->on_update;
    tween_launch(options, L, object, &common, false);
    return true;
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
    bool stops;
    if (!callbacks_call(rt, L, object, native->callbacks, (struct host_function){.once = native->on_update},
                        &stops))
        object_fail(rt, L, object);
}
