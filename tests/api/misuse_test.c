/* Misuse gives a status and a message, in every build, and harms nothing. */
#include "fixture.h"

#include <math.h>

#define NO_SEGMENT ((corort_segment)99)

static void ignore_row(void *user, const corort_task_info *info) {
    (void)user;
    (void)info;
}

BARE_TEST(misuse, a_null_runtime) {
    lua_State *own = luaL_newstate();
    corort_state state;
    corort_stats numbers = CORORT_INIT(corort_stats);
    size_t count;
    OK(corort_destroy(NULL));
    RETURNS(ARGUMENT, corort_step(NULL, FRAME));
    RETURNS(ARGUMENT, corort_begin_frame(NULL, FRAME, NULL));
    RETURNS(ARGUMENT, corort_run_segment(NULL, CORORT_SEGMENT_UPDATE));
    RETURNS(ARGUMENT, corort_end_frame(NULL));
    RETURNS(ARGUMENT, corort_idle(NULL, 0));
    RETURNS(ARGUMENT, corort_sleep(NULL, 0));
    RETURNS(ARGUMENT, corort_run(NULL, NULL));
    RETURNS(ARGUMENT, corort_quit(NULL, 0));
    RETURNS(ARGUMENT, corort_spawn_file(NULL, "game.lua", NULL));
    RETURNS(ARGUMENT, corort_spawn_string(NULL, "", NULL, NULL));
    RETURNS(ARGUMENT, corort_load_file(NULL, own, "game.lua"));
    RETURNS(ARGUMENT, corort_load_string(NULL, own, "", NULL));
    RETURNS(ARGUMENT, corort_spawn(NULL, own, 0, NULL, NULL));
    RETURNS(ARGUMENT, corort_fire(NULL, own, 0));
    RETURNS(ARGUMENT, corort_kill(NULL, 1));
    RETURNS(ARGUMENT, corort_pause(NULL, 1));
    RETURNS(ARGUMENT, corort_resume(NULL, 1));
    RETURNS(ARGUMENT, corort_task_state(NULL, 1, &state));
    RETURNS(ARGUMENT, corort_kill_all(NULL, NULL, CORORT_SEGMENT_DEFAULT));
    RETURNS(ARGUMENT, corort_pause_all(NULL, NULL, CORORT_SEGMENT_DEFAULT));
    RETURNS(ARGUMENT, corort_resume_all(NULL, NULL, CORORT_SEGMENT_DEFAULT));
    RETURNS(ARGUMENT, corort_count(NULL, NULL, CORORT_SEGMENT_DEFAULT, &count));
    RETURNS(ARGUMENT, corort_get_stats(NULL, &numbers));
    RETURNS(ARGUMENT, corort_list(NULL, false, ignore_row, NULL));
    RETURNS(ARGUMENT, corort_set_trace(NULL, NULL, NULL));
    RETURNS(ARGUMENT, corort_abandon(NULL));
    RETURNS(ARGUMENT, corort_promise_resolve(NULL, NULL, 0));
    RETURNS(ARGUMENT, corort_promise_reject(NULL, "no"));
    RETURNS(ARGUMENT, corort_promise_cancel(NULL));
    cr_assert_null(corort_lua(NULL));
    cr_assert_null(corort_user(NULL));
    cr_assert_eq(corort_current(NULL), 0);
    cr_assert_null(corort_from_lua(NULL));
    cr_assert_null(corort_dump(NULL, false));
    cr_assert_null(corort_explain_stuck(NULL));
    cr_assert_not_null(corort_last_error(NULL));
    cr_assert_not(corort_has_work(NULL));
    cr_assert(isinf(corort_next_wake(NULL)));
    corort_wake(NULL);
    corort_interrupt(NULL);
    lua_close(own);
}

RUNTIME_TEST(misuse, a_null_argument) {
    corort_task task = spawn("rt.wait(9)");
    REFUSED(ARGUMENT, corort_spawn_file(rt, NULL, NULL));
    REFUSED(ARGUMENT, corort_spawn_string(rt, NULL, NULL, NULL));
    REFUSED(ARGUMENT, corort_load_file(rt, L, NULL));
    REFUSED(ARGUMENT, corort_load_file(rt, NULL, "game.lua"));
    REFUSED(ARGUMENT, corort_load_string(rt, L, NULL, NULL));
    REFUSED(ARGUMENT, corort_load_string(rt, NULL, "", NULL));
    REFUSED(ARGUMENT, corort_spawn(rt, NULL, 0, NULL, NULL));
    REFUSED(ARGUMENT, corort_fire(rt, NULL, 0));
    REFUSED(ARGUMENT, corort_task_state(rt, task, NULL));
    REFUSED(ARGUMENT, corort_count(rt, NULL, CORORT_SEGMENT_DEFAULT, NULL));
    REFUSED(ARGUMENT, corort_get_stats(rt, NULL));
    REFUSED(ARGUMENT, corort_list(rt, false, NULL, NULL));
}

RUNTIME_TEST(misuse, a_negative_or_nan_time) {
    const double bad[] = {-1, -1e-9, NAN, -INFINITY};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        REFUSED(ARGUMENT, corort_step(rt, bad[i]));
        REFUSED(ARGUMENT, corort_begin_frame(rt, bad[i], NULL));
        REFUSED(ARGUMENT, corort_run(rt, &(corort_run_options){sizeof(corort_run_options), .fps = bad[i]}));
        REFUSED(ARGUMENT,
                corort_run(rt, &(corort_run_options){sizeof(corort_run_options), .seconds = bad[i]}));
    }
    REFUSED(ARGUMENT, corort_step(rt, INFINITY));
    REFUSED(ARGUMENT, corort_idle(rt, NAN));
    REFUSED(ARGUMENT, corort_sleep(rt, NAN));
    cr_assert_eq(stats().frames, 0);
    step(1);
}

RUNTIME_TEST(misuse, an_unknown_segment) {
    size_t count;
    REFUSED(ARGUMENT, corort_kill_all(rt, NULL, NO_SEGMENT));
    REFUSED(ARGUMENT, corort_pause_all(rt, NULL, NO_SEGMENT));
    REFUSED(ARGUMENT, corort_resume_all(rt, NULL, NO_SEGMENT));
    REFUSED(ARGUMENT, corort_count(rt, NULL, NO_SEGMENT, &count));
    corort_spawn_options options = {.size = sizeof options, .segment = NO_SEGMENT};
    push_script("note('ran')");
    REFUSED(ARGUMENT, corort_spawn(rt, L, 0, &options, NULL));
    OK(corort_begin_frame(rt, FRAME, NULL));
    REFUSED(ARGUMENT, corort_run_segment(rt, NO_SEGMENT));
    REFUSED(ARGUMENT, corort_run_segment(rt, CORORT_SEGMENT_DEFAULT));
    OK(corort_end_frame(rt));
    NOTED("");
}

RUNTIME_TEST(misuse, a_struct_without_its_size_is_read_whole) {
    push_script("rt.wait(9)");
    OK(corort_spawn(rt, L, 0, &(corort_spawn_options){.name = "sizeless"}, NULL));
    CONTAINS(corort_dump(rt, false), "sizeless");
    OK(corort_run(rt, &(corort_run_options){.fast = true, .frames = 3}));
    corort_stats numbers = {0};
    OK(corort_get_stats(rt, &numbers));
    cr_assert_eq(numbers.frames, 3);
}

RUNTIME_TEST(misuse, the_wrong_things_on_the_stack) {
    REFUSED(ARGUMENT, corort_spawn(rt, L, 0, NULL, NULL));
    REFUSED(ARGUMENT, corort_spawn(rt, L, -1, NULL, NULL));
    REFUSED(ARGUMENT, corort_fire(rt, L, 5));
    REFUSED(ARGUMENT, corort_fire(rt, L, -1));
    lua_pushinteger(L, 1);
    lua_pushinteger(L, 2);
    REFUSED(ARGUMENT, corort_spawn(rt, L, 1, NULL, NULL));
    cr_assert_eq(lua_gettop(L), 0);
    lua_newtable(L);
    lua_pushinteger(L, 2);
    REFUSED(ARGUMENT, corort_fire(rt, L, 1));
    cr_assert_eq(lua_gettop(L), 0);
}

RUNTIME_TEST(misuse, a_state_that_is_not_the_runtimes) {
    lua_State *stranger = luaL_newstate();
    cr_assert_eq(luaL_loadstring(stranger, "return"), LUA_OK);
    REFUSED(ARGUMENT, corort_spawn(rt, stranger, 0, NULL, NULL));
    lua_close(stranger);
}

static int drive_from_inside(lua_State *caller) {
    (void)caller;
    REFUSED(STATE, corort_step(rt, FRAME));
    REFUSED(STATE, corort_begin_frame(rt, FRAME, NULL));
    REFUSED(STATE, corort_run_segment(rt, CORORT_SEGMENT_END_OF_FRAME));
    REFUSED(STATE, corort_end_frame(rt));
    REFUSED(STATE, corort_run(rt, NULL));
    REFUSED(STATE, corort_sleep(rt, 0));
    REFUSED(STATE, corort_idle(rt, 0));
    REFUSED(STATE, corort_destroy(rt));
    note("refused");
    return 0;
}

RUNTIME_TEST(misuse, stepping_or_destroying_from_inside_a_script) {
    lua_register(L, "drive", drive_from_inside);
    corort_task task = spawn("drive() rt.after(0, drive) rt.finally(drive) rt.wait() drive() rt.wait(9)");
    step(1);
    OK(corort_kill(rt, task));
    NOTED("refused refused refused refused");
    cr_assert_eq(stats().frames, 1);
}

static void destroy_after_frame(void *user, corort *runtime) {
    (void)user;
    REFUSED(STATE, corort_destroy(runtime));
    note("refused");
}

RUNTIME_TEST(misuse, destroying_from_inside_run) {
    spawn("rt.wait()");
    corort_run_options options = {.size = sizeof options, .fast = true, .after_frame = destroy_after_frame};
    OK(corort_run(rt, &options));
    NOTED("refused");
}

static corort_task bystander;

static int change_from_finalizer(lua_State *caller) {
    (void)caller;
    RETURNS(STATE, corort_spawn_string(rt, "note('ran')", NULL, NULL));
    RETURNS(STATE, corort_kill(rt, bystander));
    RETURNS(STATE, corort_step(rt, FRAME));
    RETURNS(STATE, corort_destroy(rt));
    note("refused");
    return 0;
}

RUNTIME_TEST(misuse, a_call_from_a_finalizer) {
    bystander = spawn("rt.wait(9)");
    lua_register(L, "change", change_from_finalizer);
    spawn("setmetatable({}, { __gc = change })");
    lua_gc(L, LUA_GCCOLLECT);
    NOTED("refused");
    cr_assert_eq(state_of(bystander), CORORT_RUNNING);
}

RUNTIME_TEST(misuse, the_message_lasts_until_the_next_failure) {
    cr_assert_not_null(corort_last_error(rt));
    REFUSED(SYNTAX, corort_spawn_string(rt, "if then", "kept", NULL));
    const char *message = corort_last_error(rt);
    spawn("rt.wait() collectgarbage()");
    step(2);
    CONTAINS(message, "kept:1:");
}

RUNTIME_TEST(misuse, running_out_of_memory_is_a_status) {
    spawn("rt.wait() note('spared')");
    memory.refuse = true;
    RETURNS(MEMORY, corort_spawn_string(rt, "note('ran')", NULL, NULL));
    RETURNS(MEMORY, corort_load_string(rt, L, "note('ran')", NULL));
    cr_assert_null(corort_dump(rt, false));
    memory.refuse = false;
    step(1);
    NOTED("spared");
}
