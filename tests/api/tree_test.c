/* The tree by id: scopes, timers, outcomes, signals, channels, promises and input. */
#include "by_id.h"

#include <math.h>

static corort_task new_scope(corort_task owner) {
    corort_task scope;
    OK(corort_create_scope(rt, &(corort_scope_options){.owner = owner}, &scope));
    return scope;
}

static double remaining(corort_task id) {
    double seconds;
    OK(corort_get_remaining(rt, id, &seconds));
    return seconds;
}

RUNTIME_TEST(scopes, one_is_counted_held_cleared_and_seen_by_scripts) {
    corort_task level = new_scope(0), room = new_scope(level), hold, timer;
    size_t count;
    OK(corort_after(rt, 1, note_user, OPTIONS(.owner = room, .user = "timer"), &timer));
    set_global("room", room);
    spawn("room:spawn(rt.wait, 9)");
    OK(corort_count_in(rt, level, &count));
    cr_assert_eq(count, 2);
    lua_getglobal(L, "room");
    cr_assert_eq(corort_to_id(L, -1), room);
    cr_assert_eq(corort_to_task(L, -1), 0);
    lua_pop(L, 1);

    OK(corort_hold(rt, level, NULL, &hold));
    spawn("collectgarbage()");
    step(30);
    cr_assert(remaining(timer) == 1 && state_of(room) == CORORT_PAUSED);
    OK(corort_kill(rt, hold));
    OK(corort_hold_scaled(rt, room, 2, OPTIONS(.owner = spawn("rt.wait(0.25)")), NULL));
    OK(corort_set_game_time_scale(rt, 0.5));
    step(15);
    cr_assert(remaining(timer) == 0.75 && corort_game_time_scale(rt) == 0.5 && corort_time(rt) == 0.625);
    OK(corort_clear(rt, level));
    cr_assert_eq(state_of(level), CORORT_RUNNING);
    REFUSED(STALE, corort_kill(rt, room));
}

RUNTIME_TEST(scopes, an_idle_one_outlasts_the_collector_and_a_dead_one_leaves_nothing) {
    corort_task idle = new_scope(0);
    size_t bytes = 0;
    for (int round = 0; round < 3; round++) {
        bytes = stats().bytes;
        for (int i = 0; i < 3000; i++) {
            corort_task entity = new_scope(0);
            OK(corort_after(rt, 9, note_user, OPTIONS(.owner = entity, .name = "timer"), NULL));
            OK(corort_kill(rt, entity));
        }
        spawn("for _ = 1, 3 do rt.scope() collectgarbage() rt.wait() end");
        run_to_end();
    }
    cr_assert_leq(stats().bytes, bytes + 1000);
    cr_assert_eq(state_of(idle), CORORT_RUNNING);
}

RUNTIME_TEST(scopes, an_unscaled_one_and_a_service_go_on) {
    corort_task menu, audio, root, group;
    OK(corort_create_scope(rt, &(corort_scope_options){.unscaled = true, .segment = CORORT_SEGMENT_LATE},
                           &menu));
    OK(corort_after(rt, 0.1, note_user, OPTIONS(.owner = menu, .user = "menu"), NULL));
    CONTAINS(corort_dump(rt, false), "timer [late]");
    OK(corort_set_game_time_scale(rt, 0));
    step(6);
    NOTED("menu");
    OK(corort_get_service(rt, "audio", &audio));
    OK(corort_get_group(rt, NULL, &root));
    OK(corort_get_group(rt, "foes", &group));
    OK(corort_after(rt, 0, note_user, OPTIONS(.owner = audio, .user = "audio"), NULL));
    OK(corort_after(rt, 0, note_user, OPTIONS(.owner = group, .user = "foe"), NULL));
    OK(corort_clear(rt, root));
    step(1);
    NOTED("audio");
}

static corort_task own_id;

static bool kill_self(void *user, corort *runtime) {
    OK(corort_kill(runtime, own_id));
    note(user);
    return true;
}

static bool twice(void *user, corort *runtime) {
    (void)runtime;
    return ++*(int *)user < 2;
}

static void fail_in_callback(void *user, corort *runtime) {
    OK(corort_fail(runtime, user));
}

RUNTIME_TEST(timers, are_steered_keyed_and_released_after_their_last_call) {
    int calls = 0;
    double done, total;
    corort_task timer;
    spawn("rt.every, rt.after = nil");
    OK(corort_every(rt, 0.5, twice, OPTIONS(.user = &calls, .retain = true), &timer));
    step(15);
    OK(corort_get_progress(rt, timer, &done, &total));
    cr_assert(done == 0.25 && total == 0.5);
    OK(corort_restart_with(rt, timer, 2));
    cr_assert_eq(remaining(timer), 2);
    OK(corort_finish(rt, timer));
    OK(corort_finish(rt, timer));
    cr_assert(calls == 2 && state_of(timer) == CORORT_DONE && remaining(timer) == 0);
    REFUSED(STALE, corort_restart(rt, timer));

    OK(corort_after(rt, 0, note_user, OPTIONS(.key = "k", .user = "old", .release = note_release), NULL));
    OK(corort_every(rt, 0, kill_self, OPTIONS(.key = "k", .user = "new", .release = note_release), &own_id));
    step(2);
    NOTED("release new release");
    OK(corort_after(rt, 0, fail_in_callback, OPTIONS(.user = "jammed", .name = "gun"), NULL));
    step(1);
    REPORTED("in timer \"gun\"");
}

RUNTIME_TEST(outcomes, last_while_the_id_is_retained) {
    corort_value values[4];
    size_t count;
    int pushed;
    const char *message;
    corort_task done = spawn_with("rt.wait() return 1.5, 'two', {}", (corort_spawn_options){.retain = true});
    REFUSED(STATE, corort_get_results(rt, done, values, 4, &count));
    OK(corort_retain(rt, done));
    step(1);
    OK(corort_release(rt, done));
    spawn("collectgarbage()");
    OK(corort_get_results(rt, done, values, 4, &count));
    cr_assert(count == 3 && values[0].as.number == 1.5 && values[2].type == CORORT_OTHER && !values[3].type);
    cr_assert_str_eq(values[1].as.string.bytes, "two");
    OK(corort_push_results(rt, L, done, &pushed));
    cr_assert(pushed == 3 && lua_istable(L, -1));
    lua_pop(L, 3);
    OK(corort_get_error(rt, done, &message));
    cr_assert_null(message);
    OK(corort_kill(rt, done));
    OK(corort_release(rt, done));
    REFUSED(STALE, corort_release(rt, done));
    REFUSED(STALE, corort_get_results(rt, done, values, 4, &count));

    corort_task failed = spawn_with("error(setmetatable({}, { __tostring = function() return 'boom' end }))",
                                    (corort_spawn_options){.retain = true});
    REPORTED("boom");
    OK(corort_get_error(rt, failed, &message));
    cr_assert_str_eq(message, "boom");
    cr_assert_eq(state_of(failed), CORORT_FAILED);
}

static void hear(void *user, corort *runtime, const corort_value *values, size_t count) {
    (void)runtime;
    note(user);
    if (count && values[count - 1].type == CORORT_STRING) note(values[count - 1].as.string.bytes);
}

RUNTIME_TEST(signals, reach_c_and_lua_listeners_in_order) {
    corort_task signal, room = new_scope(0);
    OK(corort_create_signal(rt, "hit", &signal));
    set_global("hit", signal);
    OK(corort_connect(rt, signal, hear, OPTIONS(.owner = room, .user = "c", .release = note_release), NULL));
    spawn("hit:connect(function() note 'lua' end) collectgarbage() hit:fire(1, 2, 3, 4, 5, 6, 7, 8, 9, "
          "'tenth')");
    NOTED("c tenth lua");
    OK(corort_fire_in(rt, room, signal, (corort_value[]){corort_string("inside")}, 1));
    NOTED("c inside");
    OK(corort_kill(rt, room));
    OK(corort_fire_values(rt, signal, NULL, 0));
    NOTED("release lua");
}

RUNTIME_TEST(channels, carry_values_both_ways) {
    corort_task channel;
    corort_value value;
    size_t length;
    bool sent;
    OK(corort_create_channel(rt, 1, "mail", &channel));
    set_global("mail", channel);
    OK(corort_send(rt, channel, corort_string("hello"), &sent));
    OK(corort_channel_length(rt, channel, &length));
    cr_assert(sent && length == 1);
    OK(corort_send(rt, channel, corort_integer(2), &sent));
    cr_assert(!sent);
    spawn("mail:send(mail:recv():upper())");
    OK(corort_close_channel(rt, channel));
    REFUSED(STATE, corort_send(rt, channel, corort_integer(3), &sent));
    OK(corort_receive(rt, channel, &value));
    cr_assert_str_eq(value.as.string.bytes, "HELLO");
    OK(corort_receive(rt, channel, &value));
    cr_assert_eq(value.type, CORORT_NIL);
}

static corort_promise *promise;

static void note_end(void *user, corort_task task, corort_state state) {
    (void)user, (void)task;
    note(state == CORORT_CANCELLED ? "killed" : "settled");
}

static int load(lua_State *caller) {
    corort_task id;
    OK(corort_create_promise(rt, OPTIONS(.owner = corort_current(rt), .on_end = note_end), &promise, &id));
    OK(corort_push_handle(rt, caller, id));
    return 1;
}

static int load_plainly(lua_State *caller) {
    promise = corort_push_promise(caller);
    return 1;
}

RUNTIME_TEST(promises, the_host_hears_of_a_kill) {
    lua_register(L, "load", load);
    lua_register(L, "load_plainly", load_plainly);
    corort_task task = spawn("rt.wait(load())");
    CONTAINS(corort_dump(rt, false), "waits for the host");
    cr_assert(!corort_promise_cancelled(promise));
    OK(corort_kill(rt, task));
    NOTED("killed");
    cr_assert(corort_promise_cancelled(promise));
    OK(corort_promise_reject(promise, "too late to matter"));

    spawn("note(rt.wait(rt.timeout(0.1, load())))");
    step(6);
    NOTED("killed false");
    OK(corort_promise_cancel(promise));

    spawn("note(rt.wait(load())) note(pcall(rt.wait, load())) note(load():join()) load_plainly():cancel() "
          "load_plainly = nil");
    OK(corort_promise_resolve(promise, (corort_value[]){corort_integer(7), corort_integer(8)}, 2));
    step(1);
    OK(corort_promise_reject(promise, "no such file"));
    step(1);
    OK(corort_promise_cancel(promise));
    step(1);
    NOTED("settled 7 8 settled false no such file killed cancelled");
    cr_assert(corort_promise_cancelled(promise));
    OK(corort_promise_cancel(promise));

    lua_register(L, "load_plainly", load_plainly);
    spawn("load_plainly()");
    close_runtime();
    cr_assert(corort_promise_cancelled(promise));
    RETURNS(STALE, corort_promise_cancel(promise));
}

RUNTIME_TEST(buffers, the_host_freezes_one) {
    spawn("bytes = rt.buffer(4)");
    lua_getglobal(L, "bytes");
    corort_buffer_freeze(corort_to_buffer(L, -1));
    corort_buffer_freeze(NULL);
    cr_assert_null(corort_buffer_write(corort_to_buffer(L, -1)));
    lua_pop(L, 1);
    spawn("bytes:set('u8', 0, 1)");
    REPORTED("frozen");
}

#define FEED(...) corort_feed_input(rt, &(corort_input_event){__VA_ARGS__})

RUNTIME_TEST(input, every_kind_of_event_is_fed_without_a_table) {
    corort_task jump;
    OK(corort_get_input_signal(rt, "release", corort_string("space"), &jump));
    OK(corort_connect(rt, jump, hear, OPTIONS(.user = "c"), NULL));
    spawn("local input = require 'corort.input'\n"
          "for name in ('press click tap double_tap move wheel text axis'):gmatch '%S+' do\n"
          "  input[name]():connect(note)\n"
          "end");
    OK(FEED(.type = CORORT_INPUT_KEY_DOWN, .which = corort_string("space")));
    OK(FEED(.type = CORORT_INPUT_BUTTON_DOWN, .x = 3, .y = 4.5));
    OK(FEED(.type = CORORT_INPUT_MOVE, .x = 5, .y = 6));
    OK(FEED(.type = CORORT_INPUT_WHEEL, .y = -1));
    OK(FEED(.type = CORORT_INPUT_TEXT, .which = corort_string("é")));
    OK(FEED(.type = CORORT_INPUT_AXIS, .which = corort_integer(2), .value = 0.5));
    NOTED("space 3 4.5 left 5 6 0 -1 é 2 0.5");
    for (int second = 0; second < 2; second++) {
        OK(FEED(.type = CORORT_INPUT_TOUCH_DOWN, .has_time = true, .time = second));
        OK(FEED(.type = CORORT_INPUT_TOUCH_UP, .has_time = true, .time = second));
    }
    OK(corort_reset_input(rt));
    NOTED("0 0 0 0 c space 2 0");
    REFUSED(ARGUMENT, FEED(.type = CORORT_INPUT_KEY_DOWN));
    REFUSED(ARGUMENT, FEED(.type = (corort_input_type)77));
    REFUSED(ARGUMENT, corort_feed_input(rt, NULL));
    REFUSED(ARGUMENT, corort_get_input_signal(rt, "reset", corort_nil(), &jump));
}

/* ---- Misuse ---- */

enum { TASK = 1, SCOPE = 2, TIMER = 4, TWEEN = 8, SIGNAL = 16, CHANNEL = 32, SORTS = 6 };
enum { HANDLES = TASK | TIMER | TWEEN, NODES = HANDLES | SCOPE, ALL = NODES | SIGNAL | CHANNEL };

/* Makes the call with that number, and says which ids it takes. 0 after the last. */
static int call_by_id(corort *on, int number, corort_task id, corort_status *status) {
    double x;
    size_t count;
    bool flag;
    corort_value value;
    corort_state state;
    corort_task made;
    int top = lua_gettop(L), takes = 0, at = 0;
#define CALL(sorts, call)                                                                                    \
    if (number == at++) *status = (call), takes = (sorts)
    CALL(NODES, corort_resume(on, id));
    CALL(NODES, corort_task_state(on, id, &state));
    CALL(NODES, corort_set_time_scale(on, id, 1));
    CALL(NODES, corort_get_time_scale(on, id, &x));
    CALL(SCOPE, corort_clear(on, id));
    CALL(SCOPE, corort_count_in(on, id, &count));
    CALL(SCOPE, corort_hold_scaled(on, id, 1, NULL, NULL));
    CALL(SCOPE, corort_skip(on, id, NULL, NULL));
    CALL(HANDLES, corort_get_remaining(on, id, &x));
    CALL(TIMER | TWEEN, corort_get_progress(on, id, &x, &x));
    CALL(TIMER, corort_restart(on, id));
    CALL(TWEEN, corort_seek(on, id, 0));
    CALL(TWEEN, corort_reverse(on, id));
    CALL(SIGNAL, corort_fire_values(on, id, NULL, 0));
    CALL(SIGNAL, corort_connect(on, id, hear, OPTIONS(.user = ""), NULL));
    CALL(CHANNEL, corort_send(on, id, corort_integer(1), &flag));
    CALL(CHANNEL, corort_receive(on, id, &value));
    CALL(CHANNEL, corort_channel_length(on, id, &count));
    CALL(CHANNEL, corort_close_channel(on, id));
    CALL(ALL, corort_retain(on, id));
    CALL(ALL, corort_push_handle(on, L, id));
    CALL(TASK | SCOPE, corort_create_scope(on, &(corort_scope_options){.owner = id}, &made));
    CALL(TASK | SCOPE, corort_after(on, 9, note_user, OPTIONS(.owner = id), NULL));
    CALL(NODES, corort_kill(on, id));
    if (*status != CORORT_OK) cr_assert_eq(lua_gettop(L), top);
    lua_settop(L, top);
    return takes;
}

RUNTIME_TEST(misuse, an_id_that_is_stale_or_of_the_wrong_kind_gets_a_status) {
    static double value;
    corort_task ids[SORTS] = {spawn("rt.wait(9)"), new_scope(0)}, stale = spawn("");
    OK(corort_after(rt, 9, note_user, NULL, &ids[2]));
    OK(corort_tween_double(rt, &value, 1, 9, NULL, NULL, &ids[3]));
    OK(corort_create_signal(rt, NULL, &ids[4]));
    OK(corort_create_channel(rt, 0, NULL, &ids[5]));
    corort_status status = CORORT_OK;
    for (int call = 0; call_by_id(NULL, call, ids[0], &status); call++) {
        RETURNS(ARGUMENT, status);
        REFUSED(STALE, (call_by_id(rt, call, stale, &status), status));
        REFUSED(STALE, (call_by_id(rt, call, UINT64_MAX, &status), status));
        for (int sort = 0; sort < SORTS; sort++) {
            bool fits = call_by_id(rt, call, ids[sort], &status) >> sort & 1;
            cr_assert_eq(status, fits ? CORORT_OK : CORORT_ERROR_ARGUMENT, "call %d on sort %d: %s", call,
                         sort, corort_last_error(rt));
        }
    }
}

static corort_wait misbehave(void *user, corort *runtime) {
    REFUSED(STATE, corort_step(runtime, FRAME));
    REFUSED(STATE, corort_destroy(runtime));
    REFUSED(STATE, corort_skip(runtime, *(corort_task *)user, NULL, NULL));
    REFUSED(ARGUMENT, corort_set_results(runtime, NULL, 1));
    REFUSED(ARGUMENT, corort_get_received(runtime, NULL, 1, NULL));
    cr_assert(luaL_dostring(L, "rt.wait(1)"));
    CONTAINS(lua_tostring(L, -1), "cannot wait");
    lua_pop(L, 1);
    return corort_wait_done();
}

RUNTIME_TEST(misuse, nulls_bad_numbers_and_calls_from_the_wrong_place_get_a_status) {
    corort_task id, scope = new_scope(0), task = spawn("rt.wait(9)");
    float value = 0;
    const char *message;
    REFUSED(STALE, corort_set_time_scale(rt, 0, 1));
    REFUSED(ARGUMENT, corort_set_time_scale(rt, scope, NAN));
    REFUSED(ARGUMENT, corort_set_game_time_scale(rt, -1));
    REFUSED(ARGUMENT, corort_hold_scaled(rt, scope, INFINITY, NULL, NULL));
    REFUSED(ARGUMENT, corort_create_scope(rt, NULL, NULL));
    REFUSED(ARGUMENT, corort_create_scope(rt, &(corort_scope_options){.size = 1}, &id));
    REFUSED(ARGUMENT, corort_create_signal(rt, NULL, NULL));
    REFUSED(ARGUMENT, corort_create_promise(rt, NULL, NULL, &id));
    REFUSED(ARGUMENT, corort_start_job(rt, 0, NULL, &id));
    REFUSED(ARGUMENT, corort_retain_value(rt, L, 50, &id));
    REFUSED(ARGUMENT, corort_spawn_global(rt, "missing", NULL, 0, NULL, &id));
    REFUSED(ARGUMENT, corort_race(rt, NULL, 0, NULL, &id));
    REFUSED(ARGUMENT, corort_timeout(rt, 1, corort_wait_done(), NULL, &id));
    REFUSED(ARGUMENT, corort_tween_float(rt, NULL, 1, 1, NULL, NULL, &id));
    REFUSED(ARGUMENT, corort_tween_float(rt, &value, NAN, 1, NULL, NULL, &id));
    REFUSED(ARGUMENT, corort_tween_float(rt, &value, 1, 1, &(corort_tween_options){.loops = 0.5}, NULL, &id));
    REFUSED(ARGUMENT, corort_tween_float(rt, &value, 1, 1, &(corort_tween_options){.ease = "x"}, NULL, &id));
    REFUSED(ARGUMENT, corort_after(rt, 1, note_user, OPTIONS(.owner = scope, .group = "both"), &id));
    REFUSED(ARGUMENT, corort_after(rt, 1, note_user, OPTIONS(.owner = task, .key = "needs a scope"), &id));
    REFUSED(ARGUMENT, corort_spawn_native(rt, NULL, OPTIONS(.release = note_release), &id));
    RETURNS(ARGUMENT, corort_spawn_native(NULL, misbehave, OPTIONS(.release = note_release), &id));
    NOTED("release release");
    REFUSED(STATE, corort_fail(rt, "outside"));
    REFUSED(STATE, corort_get_caught(rt, &message));
    REFUSED(STATE, corort_set_results(rt, NULL, 0));
    cr_assert(corort_time(NULL) == 0 && corort_dt(NULL) == 0 && !corort_skipping(NULL) && id == 0);
    OK(corort_spawn_native(rt, misbehave, OPTIONS(.owner = scope, .user = &scope), NULL));
}
