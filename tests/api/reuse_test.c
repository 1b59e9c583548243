/* A host's starts use handles and callbacks again. Nothing that a script or the host has kept may notice. */
#include "by_id.h"

static void do_nothing(void *user, corort *runtime) {
    (void)user, (void)runtime;
}

static corort_wait end_after_a_frame(void *user, corort *runtime) {
    (void)runtime;
    return (*(int *)user)++ % 2 ? corort_wait_done() : corort_wait_next_frame();
}

/* Starts things of each kind, and lets them end, so that the free slots are used again. */
static void churn(void) {
    corort_id scope;
    float value = 0;
    int calls = 0;
    OK(corort_create_scope(rt, NULL, &scope));
    OK(corort_after(rt, 0, do_nothing, OPTIONS(.owner = scope), NULL));
    OK(corort_tween_float(rt, &value, 1, FRAME, NULL, OPTIONS(.owner = scope), NULL));
    OK(corort_spawn_native(rt, end_after_a_frame, OPTIONS(.owner = scope, .user = &calls), NULL));
    step(2);
    cr_assert(value == 1 && calls == 2);
    OK(corort_kill(rt, scope));
}

RUNTIME_TEST(reuse, starts_make_no_garbage) {
    for (int i = 0; i < 10; i++) churn();
    lua_gc(L, LUA_GCSTOP);
    int kilobytes = lua_gc(L, LUA_GCCOUNT);
    for (int i = 0; i < 500; i++) churn();
    cr_assert_leq(lua_gc(L, LUA_GCCOUNT), kilobytes + 1);
}

RUNTIME_TEST(reuse, a_handle_that_a_script_has_seen_keeps_its_outcome) {
    corort_id pushed;
    churn();
    OK(corort_after(rt, 5, do_nothing, NULL, &pushed));
    set_global("pushed", pushed);
    OK(corort_kill(rt, pushed));
    OK(corort_after(rt, 0, do_nothing, NULL, NULL));
    spawn("for _, row in ipairs(rt.tasks()) do if row.kind == 'timer' then listed = row.handle end end");
    for (int i = 0; i < 5; i++) churn();
    OK(corort_after(rt, 9, do_nothing, NULL, NULL));
    spawn("note(tostring(pushed), select(2, pushed:progress()) == 5, tostring(listed))");
    NOTED("timer (cancelled) true timer (done)");
}

RUNTIME_TEST(reuse, a_retained_id_keeps_its_outcome_and_its_count) {
    for (int rounds = 0; rounds < 3; rounds++) {
        corort_id timer;
        double done, total;
        churn();
        OK(corort_after(rt, 5, do_nothing, OPTIONS(.retain = true), &timer));
        OK(corort_retain(rt, timer));
        OK(corort_kill(rt, timer));
        for (int i = 0; i < rounds; i++) churn();
        OK(corort_release(rt, timer));
        cr_assert_eq(state_of(timer), CORORT_CANCELLED);
        OK(corort_get_progress(rt, timer, &done, &total));
        cr_assert(done == 0 && total == 5);
        OK(corort_release(rt, timer));
        REFUSED(STALE, corort_release(rt, timer));
        REFUSED(STALE, corort_get_progress(rt, timer, &done, &total));
    }
}

static bool note_again(void *user, corort *runtime) {
    note_user(user, runtime);
    return true;
}

RUNTIME_TEST(reuse, a_script_and_the_host_refresh_each_others_timers) {
    corort_id scope;
    OK(corort_create_scope(rt, NULL, &scope));
    set_global("scope", scope);
    corort_spawn_options options = {.owner = scope, .key = "tick", .user = "host", .release = note_release};
    OK(corort_every(rt, 1, note_again, &options, NULL));
    spawn("scope:every({ key = 'tick' }, 1, note, 'script')");
    step(60);
    NOTED("script");
    OK(corort_every(rt, 1, note_again, &options, NULL));
    step(60);
    NOTED("release host");
    OK(corort_kill(rt, scope));
    NOTED("release");
}

static void check_values_then_fail(void *user, corort *runtime, const corort_value *values, size_t count) {
    size_t received;
    OK(corort_get_received(runtime, NULL, 0, &received));
    cr_assert(count == 10 && received == 10 && values[9].as.integer == 10);
    note(user);
    if (strcmp(user, "first") == 0) OK(corort_fail(runtime, "it broke"));
}

RUNTIME_TEST(reuse, listeners_share_the_values_of_a_fire_but_not_a_failure) {
    corort_id signal;
    OK(corort_create_signal(rt, NULL, &signal));
    set_global("signal", signal);
    OK(corort_connect(rt, signal, check_values_then_fail, OPTIONS(.user = "first"), NULL));
    spawn("signal:connect(function() note('script') end)");
    OK(corort_connect(rt, signal, check_values_then_fail, OPTIONS(.user = "second"), NULL));
    spawn("signal:fire(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)");
    NOTED("first script second");
    REPORTED("it broke");
}
