/* Tweens of a host's own numbers. */
#include "by_id.h"

#include <math.h>

/* Runs a tween of each kind through the same calls. They must agree in every frame. */
static void compare_tweens(corort_tween_options how, const char *options, const char *steering) {
    double value = 2;
    corort_task tween;
    OK(corort_tween_double(rt, &value, 10, 0.21, &how, NULL, &tween));
    set_global("native", tween);
    lua_pushfstring(
        L,
        "target = { x = 2.0 } twin = rt.tween(target, 0.21, { x = 10.0 }, { %s })\n"
        "function both(frame)\n"
        "  for _, t in ipairs { native, twin } do %s end\n"
        "  return target.x, native:status() == twin:status() and native:progress() == twin:progress()\n"
        "    and native:remaining() == twin:remaining()\n"
        "end",
        options, steering);
    spawn(lua_tostring(L, -1));
    lua_pop(L, 1);
    for (int frame = 0; frame < 60; frame++, step(1)) {
        lua_getglobal(L, "both");
        lua_pushinteger(L, frame);
        cr_assert_eq(lua_pcall(L, 1, 2, 0), LUA_OK, "%s", lua_tostring(L, -1));
        cr_assert(fabs(lua_tonumber(L, -2) - value) < 1e-12 && lua_toboolean(L, -1),
                  "{ %s } %s, frame %d: %g, not %g", options, steering, frame, value, lua_tonumber(L, -2));
        lua_pop(L, 2);
    }
    OK(corort_kill_all(rt, NULL, CORORT_SEGMENT_DEFAULT));
}

RUNTIME_TEST(tweens, move_as_those_of_lua_do) {
    const struct {
        corort_tween_options how;
        const char *options;
    } kinds[] = {
        {{.ease = "out_bounce"}, "ease = 'out_bounce'"},
        {{.delay = 0.11, .has_from = true, .from = -1}, "delay = 0.11, from = { x = -1 }"},
        {{.loops = 2, .yoyo = true, .loop_delay = 0.05}, "loops = 2, yoyo = true, loop_delay = 0.05"},
        {{.loops = INFINITY, .relative = true}, "loops = math.huge, relative = true"},
        {{.snap = 0.75}, "snap = 0.75"},
    };
    static const char *const steerings[] = {
        "",
        "if frame == 9 then t:reverse() end",
        "if frame == 2 then t:reverse() end",
        "if frame == 2 then t:reverse() t:reverse() end",
        "if frame == 3 then t:seek(0.15) end",
        "if frame == 3 then t:pause() t:seek(9) elseif frame == 9 then t:resume() end",
        "if frame == 4 then t:finish() end",
        "if frame == 9 then t:reverse() t:finish() end",
        "if frame == 5 then t:set_time_scale(0.5) elseif frame == 15 then t:kill() end",
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        for (size_t j = 0; j < sizeof steerings / sizeof *steerings; j++)
            compare_tweens(kinds[i].how, kinds[i].options, steerings[j]);
}

static double halfway(void *user, double time) {
    (void)user, (void)time;
    return 0.5;
}

RUNTIME_TEST(tweens, the_newest_takes_the_value_and_callbacks_run) {
    float value = 0;
    corort_task first, second;
    OK(corort_tween_float(rt, &value, 8, 1, NULL, NULL, &first));
    corort_tween_options how = {.delay = 0.5, .ease_function = halfway, .on_update = note_user};
    OK(corort_tween_float(rt, &value, 0.1F, 2 * FRAME, &how,
                          OPTIONS(.user = "moved", .release = note_release), &second));
    set_global("first", first);
    set_global("second", second);
    spawn("note(rt.wait(first), rt.wait(second))");
    cr_assert_eq(stats().tweens, 2);
    step(31);
    cr_assert_float_eq(value, 2.05, 1e-6);
    step(1);
    cr_assert_eq(value, 0.1F);
    NOTED("moved moved moved release false true");
}

static corort_wait chain_tweens(void *user, corort *runtime) {
    corort_task tween;
    if (*(double *)user >= 100) return corort_wait_done();
    OK(corort_tween_double(runtime, user, 1, 0.025, &(corort_tween_options){.beat = true, .relative = true},
                           NULL, &tween));
    return corort_wait_for(tween);
}

RUNTIME_TEST(tweens, a_chain_on_the_beat_does_not_drift) {
    double value = 0;
    OK(corort_spawn_native(rt, chain_tweens, OPTIONS(.user = &value), NULL));
    run_to_end();
    cr_assert_eq(stats().frames, 150);
}

RUNTIME_TEST(tweens, refuse_the_seeks_that_those_of_lua_refuse) {
    double value = 0;
    corort_task tween;
    OK(corort_tween_double(rt, &value, 1, 1, &(corort_tween_options){.loops = INFINITY}, NULL, &tween));
    set_global("native", tween);
    spawn("local twin <close> = rt.tween({ x = 0 }, 1, { x = 1 }, { loops = math.huge })\n"
          "for _, time in ipairs { math.huge, 0 / 0 } do\n"
          "  note((pcall(native.seek, native, time)), (pcall(twin.seek, twin, time)))\n"
          "end");
    NOTED("false false false false");
    cr_assert_neq(corort_seek(rt, tween, INFINITY), CORORT_OK);
    cr_assert_neq(corort_seek(rt, tween, NAN), CORORT_OK);
    step(30);
    cr_assert(fabs(value - 0.5) < 1e-9);
}

RUNTIME_TEST(tweens, a_number_at_the_start_of_a_userdata_is_not_that_target) {
    double *value = lua_newuserdatauv(L, sizeof *value, 0);
    *value = 0;
    lua_setglobal(L, "body");
    OK(corort_tween_double(rt, value, 1, 1, NULL, NULL, NULL));
    spawn("local fields = { x = 0 }\n"
          "debug.setmetatable(body, { __index = fields, __newindex = fields })\n"
          "rt.tween(body, 1, { x = 1 }, { overwrite = true })\n"
          "note(rt.kill_tweens(body))");
    NOTED("1");
    run_to_end();
    cr_assert_eq(*value, 1);
}

RUNTIME_TEST(tweens, of_both_languages_move_in_the_order_of_their_starts) {
    static const char script[] = "rt.tween({ x = 0 }, 1, { x = 1 })\n"
                                 "rt.tween_value(0, 1, 1, function() note 'lua' end)";
    double values[4] = {0};
    for (size_t i = 0; i < 4; i += 2) {
        OK(corort_tween_double(rt, &values[i], 60, 1, NULL, NULL, NULL));
        OK(corort_tween_double(rt, &values[i + 1], 60, 1, &(corort_tween_options){.on_update = note_user},
                               OPTIONS(.user = "c"), NULL));
        spawn(script);
    }
    step(2);
    NOTED("c lua c lua c lua c lua");
    for (size_t i = 0; i < 4; i++) cr_assert_float_eq(values[i], 2, 1e-9);
    OK(corort_kill_all(rt, NULL, CORORT_SEGMENT_DEFAULT));
}
