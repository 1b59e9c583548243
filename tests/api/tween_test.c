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

RUNTIME_TEST(springs, move_as_those_of_lua_do_and_keep_their_speed) {
    double value = 2;
    corort_id spring;
    corort_spring_options how = {.frequency = 3, .damping = 0.4, .delay = 0.05, .has_from = true, .from = -1};
    OK(corort_spring_double(rt, &value, 10, &how, NULL, &spring));
    cr_assert_eq(value, -1);
    spawn("target = { x = 2 }\n"
          "twin = rt.spring(target, { x = 10 }, { frequency = 3, damping = 0.4, delay = 0.05, from = { x = "
          "-1 } })");
    for (int frame = 0; frame < 200; frame++, step(1)) {
        if (frame == 9) {
            OK(corort_spring_to(rt, spring, -4));
            spawn("twin:to { x = -4 }");
        } else if (frame == 20) {
            OK(corort_spring_double(rt, &value, 7, NULL, NULL, &spring));
            spawn("rt.spring(target, { x = 7 })");
        }
        lua_getglobal(L, "target");
        lua_getfield(L, -1, "x");
        cr_assert_eq(lua_tonumber(L, -1), value, "frame %d", frame);
        lua_pop(L, 2);
    }
    cr_assert_eq(value, 7);
    REFUSED(STALE, corort_spring_to(rt, spring, 1));
}

RUNTIME_TEST(springs, a_float_with_a_key_keeps_its_speed) {
    float value = 0;
    corort_id scope;
    OK(corort_create_scope(rt, NULL, &scope));
    OK(corort_spring_float(rt, &value, 100, NULL, OPTIONS(.owner = scope, .key = "camera"), NULL));
    step(5);
    float turned_at = value;
    OK(corort_spring_float(rt, &value, turned_at, NULL, OPTIONS(.owner = scope, .key = "camera"), NULL));
    step(1);
    cr_assert_gt(value, turned_at + 1);
    run_to_end();
    cr_assert_eq(value, turned_at);
}

RUNTIME_TEST(springs, bad_arguments_are_refused) {
    static const corort_spring_options wrong[] = {{.frequency = -1}, {.frequency = NAN},      {.damping = -1},
                                                  {.damping = 1001}, {.precision = INFINITY}, {.size = 1}};
    double value = 0;
    corort_id id;
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        REFUSED(ARGUMENT, corort_spring_double(rt, &value, 1, &wrong[i], NULL, NULL));
    OK(corort_spring_double(rt, &value, 1, NULL, NULL, &id));
    REFUSED(ARGUMENT, corort_spring_to(rt, id, NAN));
    OK(corort_tween_double(rt, &value, 1, 1, NULL, NULL, &id));
    REFUSED(ARGUMENT, corort_spring_to(rt, id, 2));
    run_to_end();
    cr_assert_eq(value, 1);
}
