/* Running frames: whole, piece by piece, and paced. */
#include "fixture.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>

static void note_every_pass(void) {
    spawn("for _, segment in ipairs { 'end_of_frame', 'late', 'lazy', 'update', 'fixed' } do\n"
          "  rt.defer({ segment = segment }, function() while true do note(segment) rt.wait() end end)\n"
          "end");
}

RUNTIME_TEST(frames, a_step_runs_the_segments_in_order) {
    note_every_pass();
    OK(corort_step(rt, 0.04));
    NOTED("fixed fixed update lazy late end_of_frame");
}

RUNTIME_TEST(frames, the_host_can_work_between_passes) {
    note_every_pass();
    int steps = 0;
    OK(corort_begin_frame(rt, 0.05, &steps));
    NOTED("");
    while (steps--) {
        OK(corort_run_segment(rt, CORORT_SEGMENT_FIXED));
        note("PHYSICS");
    }
    OK(corort_run_segment(rt, CORORT_SEGMENT_LATE));
    note("RENDER");
    OK(corort_end_frame(rt));
    NOTED("fixed PHYSICS fixed PHYSICS update lazy late RENDER end_of_frame");
    cr_assert_float_eq(stats().fixed_alpha, 0.5, 1e-6);
}

RUNTIME_TEST(frames, passes_that_the_host_leaves_out_still_run) {
    note_every_pass();
    OK(corort_begin_frame(rt, 0.04, NULL));
    OK(corort_run_segment(rt, CORORT_SEGMENT_UPDATE));
    NOTED("fixed fixed update");
    OK(corort_end_frame(rt));
    NOTED("lazy late end_of_frame");
}

RUNTIME_TEST(frames, passes_out_of_order_are_refused) {
    note_every_pass();
    REFUSED(STATE, corort_run_segment(rt, CORORT_SEGMENT_UPDATE));
    REFUSED(STATE, corort_end_frame(rt));
    OK(corort_begin_frame(rt, 0.02, NULL));
    REFUSED(STATE, corort_begin_frame(rt, FRAME, NULL));
    REFUSED(STATE, corort_step(rt, FRAME));
    REFUSED(STATE, corort_idle(rt, 0.001));
    REFUSED(STATE, corort_sleep(rt, 0.001));
    REFUSED(STATE, corort_run(rt, NULL));
    OK(corort_run_segment(rt, CORORT_SEGMENT_FIXED));
    REFUSED(STATE, corort_run_segment(rt, CORORT_SEGMENT_FIXED));
    OK(corort_run_segment(rt, CORORT_SEGMENT_LAZY));
    REFUSED(STATE, corort_run_segment(rt, CORORT_SEGMENT_UPDATE));
    REFUSED(STATE, corort_run_segment(rt, CORORT_SEGMENT_LAZY));
    OK(corort_end_frame(rt));
    NOTED("fixed update lazy late end_of_frame");
}

RUNTIME_TEST(frames, an_error_in_a_script_is_no_failure_of_the_step) {
    spawn("rt.wait() error('tripped')");
    spawn("rt.wait() note('went on')");
    step(1);
    REPORTED("tripped");
    NOTED("went on");
}

RUNTIME_TEST(frames, a_zero_dt_is_a_frame_in_which_no_time_passes) {
    spawn("note(rt.wait(), rt.time(), rt.frame_count())");
    OK(corort_step(rt, 0));
    NOTED("0.0 0.0 1");
}

RUNTIME_TEST(has_work, counts_what_only_the_host_can_wake_but_not_services) {
    cr_assert_not(corort_has_work(rt));
    spawn("rt.service('music'):every(1, note)");
    cr_assert_not(corort_has_work(rt));
    const char *sources[] = {"rt.wait(rt.signal())", "rt.after(1, note)", "rt.tween({ x = 0 }, 1, { x = 1 })",
                             "rt.work(function() end)"};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        corort_task task = spawn(sources[i]);
        cr_assert(corort_has_work(rt), "%s", sources[i]);
        OK(corort_kill(rt, task));
        cr_assert_not(corort_has_work(rt), "%s", sources[i]);
    }
}

RUNTIME_TEST(next_wake, is_never_when_only_the_host_can_wake_anything) {
    cr_assert(isinf(corort_next_wake(rt)));
    spawn("rt.wait(rt.signal())");
    spawn("rt.wait(math.huge)");
    step(1);
    cr_assert(isinf(corort_next_wake(rt)));
}

RUNTIME_TEST(next_wake, is_zero_when_the_next_frame_has_work) {
    const char *sources[] = {"rt.wait()", "rt.wait_until(function() end)", "rt.wait(rt.frames(5))",
                             "rt.tween({ x = 0 }, 1, { x = 1 })", "rt.defer({ segment = 'lazy' }, note)"};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        corort_task task = spawn(sources[i]);
        cr_assert_eq(corort_next_wake(rt), 0, "%s", sources[i]);
        OK(corort_kill(rt, task));
    }
}

/* Steps as a server does, by what corort_next_wake says, and returns how much dt that took. */
static double leap_to_end(void) {
    double total = 0;
    for (int leaps = 0; corort_has_work(rt); leaps++) {
        cr_assert_lt(leaps, 50, "a sleeping server would keep waking for nothing");
        double dt = corort_next_wake(rt);
        OK(corort_step(rt, dt));
        total += dt;
    }
    return total;
}

RUNTIME_TEST(next_wake, is_never_late) {
    spawn("rt.wait(3600)");
    cr_assert_float_eq(leap_to_end(), 3600, 1e-5);
    spawn("rt.after({ segment = 'late' }, 2.5, note, 'rang')");
    cr_assert_float_eq(leap_to_end(), 2.5, 1e-5);
    NOTED("rang");
}

RUNTIME_TEST(next_wake, allows_for_time_scales) {
    spawn("local scope = rt.scope() scope:set_time_scale(4) scope:after(8, function() end)");
    cr_assert_float_eq(leap_to_end(), 2, 1e-5);
    spawn("rt.set_time_scale(2) rt.wait(8)");
    cr_assert_float_eq(leap_to_end(), 4, 1e-5);
    spawn("rt.set_time_scale(0) rt.wait(rt.real_seconds(3))");
    cr_assert_float_eq(leap_to_end(), 3, 1e-5);
}

RUNTIME_TEST(idle, collects_garbage_between_frames) {
    spawn("setmetatable({}, { __gc = function() collected = true end })\n"
          "repeat local _ = string.rep('x', 10000) rt.wait() until collected note('collected')");
    for (int frame = 0; frame < 10000 && corort_has_work(rt); frame++) {
        OK(corort_idle(rt, 1));
        step(1);
    }
    NOTED("collected");
}

RUNTIME_TEST(idle, leaves_the_collector_working_for_a_host_that_stops_calling_it) {
    OK(corort_idle(rt, 1));
    spawn("for _ = 1, 1000 do local _ = string.rep('x', 100000) rt.wait() end");
    step(1000);
    cr_assert_lt(memory.bytes, 50000000);
}

static void *wake_soon(void *unused) {
    nap();
    corort_wake(rt);
    return unused;
}

/* Each of these would sleep for ever, and so time out, if the wake-up were lost. */
RUNTIME_TEST(sleep, ends_at_a_wake_from_another_thread) {
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, wake_soon, NULL), 0);
    OK(corort_sleep(rt, INFINITY));
    pthread_join(thread, NULL);
}

RUNTIME_TEST(sleep, ends_at_a_wake_that_came_just_before) {
    corort_wake(rt);
    OK(corort_sleep(rt, INFINITY));
}

RUNTIME_TEST(sleep, ends_when_a_job_has_a_result) {
    spawn("note(rt.wait(rt.work(function() return 'back' end)))");
    while (corort_has_work(rt)) {
        OK(corort_sleep(rt, corort_next_wake(rt)));
        step(1);
    }
    NOTED("back");
}

static void run_fast(corort_run_options options) {
    options.size = sizeof options;
    options.fast = true;
    OK(corort_run(rt, &options));
}

RUNTIME_TEST(run, goes_on_until_nothing_is_left) {
    spawn("rt.wait(0.03) note('done')");
    OK(corort_run(rt, NULL));
    NOTED("done");
    cr_assert_not(stats().quit);
}

static void count_frame(void *user, corort *runtime) {
    cr_assert_eq(runtime, rt);
    ++*(int *)user;
}

RUNTIME_TEST(run, fast_frames_are_exact_and_each_is_announced) {
    int frames = 0;
    spawn("rt.wait(1000)");
    run_fast((corort_run_options){.fps = 30, .after_frame = count_frame, .user = &frames});
    cr_assert_eq(frames, 30000);
    cr_assert_eq(stats().frames, 30000);
}

RUNTIME_TEST(run, quits_after_a_count_of_frames) {
    spawn("rt.finally(note) while true do rt.wait() end");
    run_fast((corort_run_options){.frames = 7});
    cr_assert_eq(stats().frames, 7);
    NOTED("cancelled");
}

RUNTIME_TEST(run, quits_after_a_span_of_game_time) {
    spawn("while true do rt.wait() end");
    run_fast((corort_run_options){.seconds = 2});
    cr_assert_eq(stats().frames, 120);
    cr_assert_not(corort_has_work(rt));
}

RUNTIME_TEST(run, returns_when_nothing_left_can_wake) {
    spawn("rt.wait(rt.signal())");
    OK(corort_run(rt, NULL));
    cr_assert(corort_has_work(rt));
}

RUNTIME_TEST(run, tells_the_code_a_script_quit_with) {
    spawn("rt.wait(1) rt.quit(9) rt.wait(100) note('too late')");
    run_fast((corort_run_options){.fps = 60});
    cr_assert(stats().quit);
    cr_assert_eq(stats().quit_code, 9);
    NOTED("");
}

RUNTIME_TEST(quit, between_frames_kills_at_once) {
    spawn("rt.finally(note) rt.wait(9)");
    OK(corort_quit(rt, 4));
    NOTED("cancelled");
    cr_assert_not(corort_has_work(rt));
    cr_assert_eq(stats().quit_code, 4);

    spawn("rt.wait(rt.frames(2)) note('again')");
    step(2);
    NOTED("again");
}

RUNTIME_TEST(quit, in_a_frame_lets_the_frame_finish) {
    spawn("rt.finally(note) rt.wait(rt.end_of_frame) note('ran') rt.wait(9)");
    OK(corort_begin_frame(rt, FRAME, NULL));
    OK(corort_quit(rt, 0));
    NOTED("");
    OK(corort_end_frame(rt));
    NOTED("ran cancelled");
}

static void interrupt_on_signal(int number) {
    (void)number;
    corort_interrupt(rt); /* NOLINT(bugprone-signal-handler,cert-sig30-c): made for signal handlers */
}

static int raise_signal(lua_State *caller) {
    lua_pushinteger(caller, raise(SIGUSR2));
    return 1;
}

RUNTIME_TEST(interrupt, stops_an_endless_loop_says_where_and_quits) {
    cr_assert(signal(SIGUSR2, interrupt_on_signal) != SIG_ERR);
    lua_register(L, "raise_signal", raise_signal);
    spawn("rt.finally(note) rt.wait(math.huge)");
    spawn("rt.wait()\nraise_signal() while true do pcall(function() while true do end end) end");
    step(1);
    REPORTED("script:2");
    NOTED("cancelled");
    cr_assert(stats().quit);
}

RUNTIME_TEST(interrupt, ends_a_sleep) {
    spawn("rt.wait(math.huge)");
    corort_interrupt(rt);
    OK(corort_sleep(rt, INFINITY));
    OK(corort_run(rt, NULL));
    REPORTED("task at script:1 waits for ever");
    cr_assert(stats().quit);
}
