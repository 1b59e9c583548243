/* Promises, signals and yield instructions made in C. */
#include "fixture.h"

#include <pthread.h>

static corort_promise *asked;

static int ask(lua_State *caller) {
    asked = corort_push_promise(caller);
    return 1;
}

static corort_task spawn_asking(const char *source) {
    lua_register(L, "ask", ask);
    return spawn(source);
}

RUNTIME_TEST(promise, carries_every_type_of_value_when_a_frame_begins) {
    spawn_asking("local a, b, c, d, e = rt.wait(ask()) note(a, b, c, d, e == 'a\\0b')");
    char bytes[] = "a\0b";
    const corort_value values[] = {
        {.type = CORORT_NIL},
        {.type = CORORT_BOOLEAN, .as.boolean = true},
        {.type = CORORT_INTEGER, .as.integer = INT64_MAX},
        {.type = CORORT_NUMBER, .as.number = 2},
        {.type = CORORT_STRING, .as.string = {bytes, 3}},
    };
    OK(corort_promise_resolve(asked, values, 5));
    bytes[0] = '?';
    NOTED("");
    cr_assert_eq(corort_next_wake(rt), 0);
    step(1);
    NOTED("nil true 9223372036854775807 2.0 true");
}

RUNTIME_TEST(promise, a_rejection_raises_in_the_waiter) {
    spawn_asking("note(pcall(rt.wait, ask()))");
    OK(corort_promise_reject(asked, "offline"));
    step(1);
    NOTED("false offline");
}

RUNTIME_TEST(promise, a_rejection_that_nothing_waits_for_is_reported) {
    spawn_asking("kept = ask()");
    OK(corort_promise_reject(asked, "offline"));
    step(1);
    REPORTED("offline");
}

RUNTIME_TEST(promise, cancel_needs_no_memory) {
    spawn_asking("note((ask():join()))");
    memory.refuse = true;
    OK(corort_promise_cancel(asked));
    memory.refuse = false;
    step(1);
    NOTED("cancelled");
}

RUNTIME_TEST(promise, a_refused_call_keeps_the_right_to_settle_and_the_last_error) {
    spawn_asking("note(rt.wait(ask()))");
    REFUSED(SYNTAX, corort_spawn_string(rt, "if then", "earlier", NULL));
    static const char large[100000];
    RETURNS(ARGUMENT, corort_promise_resolve(asked, NULL, 1));
    RETURNS(ARGUMENT, corort_promise_resolve(asked, &(corort_value){.type = 99}, 1));
    RETURNS(ARGUMENT,
            corort_promise_resolve(asked, &(corort_value){CORORT_STRING, .as.string = {NULL, 1}}, 1));
    RETURNS(ARGUMENT, corort_promise_reject(asked, NULL));
    memory.refuse = true;
    RETURNS(MEMORY, corort_promise_resolve(
                        asked, &(corort_value){CORORT_STRING, .as.string = {large, sizeof large}}, 1));
    memory.refuse = false;
    CONTAINS(corort_last_error(rt), "earlier:1:");
    OK(corort_promise_resolve(asked, &(corort_value){CORORT_INTEGER, .as.integer = 5}, 1));
    step(1);
    NOTED("5");
}

RUNTIME_TEST(promise, can_be_settled_after_its_waiter_is_killed_and_collected) {
    OK(corort_kill(rt, spawn_asking("rt.wait(ask()) note('woke')")));
    lua_gc(L, LUA_GCCOLLECT);
    OK(corort_promise_resolve(asked, NULL, 0));
    step(1);
    NOTED("");
}

RUNTIME_TEST(promise, a_script_that_settles_it_first_wins) {
    spawn_asking(
        "local promise = ask() promise:resolve('script') rt.wait(rt.frames(2)) note(rt.wait(promise))");
    OK(corort_promise_reject(asked, "host"));
    step(2);
    NOTED("script");
}

RUNTIME_TEST(promise, is_only_freed_after_destroy) {
    spawn_asking("rt.wait(ask())");
    corort_promise *first = asked;
    spawn("rt.wait(ask())");
    corort_promise *second = asked;
    spawn("rt.wait(ask())");
    close_runtime();
    RETURNS(STALE,
            corort_promise_resolve(first, &(corort_value){CORORT_STRING, .as.string = {"late", 4}}, 1));
    RETURNS(STALE, corort_promise_reject(second, "late"));
    RETURNS(STALE, corort_promise_cancel(asked));
}

RUNTIME_TEST(promise, settled_but_not_arrived_is_freed_by_destroy) {
    spawn_asking("rt.wait(ask()) note('woke')");
    OK(corort_promise_resolve(asked, &(corort_value){CORORT_STRING, .as.string = {"unread", 6}}, 1));
    close_runtime();
    NOTED("");
}

static void *resolve_soon(void *unused) {
    for (int i = 0; i < 50; i++) nap();
    corort_promise_resolve(asked, &(corort_value){CORORT_INTEGER, .as.integer = 42}, 1);
    return unused;
}

RUNTIME_TEST(promise, run_waits_for_another_thread_to_settle_it) {
    spawn_asking("note(rt.wait(ask()))");
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, resolve_soon, NULL), 0);
    OK(corort_run(rt, NULL));
    pthread_join(thread, NULL);
    NOTED("42");
}

static void fire_hit(int damage) {
    lua_getglobal(L, "hit");
    lua_pushinteger(L, damage);
    lua_pushliteral(L, "fire");
    OK(corort_fire(rt, L, 2));
}

static void make_hit(void) {
    corort_push_signal(L);
    lua_setglobal(L, "hit");
}

RUNTIME_TEST(signal, calls_connections_at_once_and_wakes_waiters_later) {
    make_hit();
    spawn("hit:connect(note) note('woke', rt.wait(hit))");
    fire_hit(3);
    NOTED("3 fire");
    step(1);
    NOTED("woke 3 fire");
}

RUNTIME_TEST(signal, fired_between_passes_wakes_in_the_same_frame) {
    make_hit();
    spawn("note(rt.wait(hit))");
    OK(corort_begin_frame(rt, 0.02, NULL));
    OK(corort_run_segment(rt, CORORT_SEGMENT_FIXED));
    fire_hit(8);
    OK(corort_end_frame(rt));
    NOTED("8 fire");
}

RUNTIME_TEST(signal, an_error_in_a_connection_is_reported_not_returned) {
    make_hit();
    spawn("hit:connect(function() error('no armour') end) hit:connect(note)");
    fire_hit(1);
    step(1);
    REPORTED("no armour");
    NOTED("1 fire");
}

static int fire_argument(lua_State *caller) {
    OK(corort_fire(rt, caller, lua_gettop(caller) - 1));
    return lua_gettop(caller);
}

RUNTIME_TEST(signal, a_c_function_can_fire_a_scripts_signal) {
    lua_register(L, "fire", fire_argument);
    spawn("local signal = rt.signal() signal:connect(note) note(select('#', fire(signal, 'bang')))");
    NOTED("bang 0");
}

typedef struct countdown {
    lua_Integer left;
    char spare[100];
} countdown;

static bool count_down(lua_State *caller, void *data) {
    countdown *self = data;
    if (self->left < 0) luaL_error(caller, "the fuse is wet");
    note("asked");
    return self->left-- > 0;
}

static int push_countdown(lua_State *caller) {
    lua_Integer frames = luaL_checkinteger(caller, 1);
    countdown *self = corort_push_instruction(caller, "the fuse", count_down, sizeof *self);
    cr_assert_eq(self->left, 0);
    for (size_t i = 0; i < sizeof self->spare; i++) cr_assert_eq(self->spare[i], 0);
    self->left = frames;
    return 1;
}

RUNTIME_TEST(instruction, is_asked_at_once_and_then_once_a_frame) {
    lua_register(L, "fuse", push_countdown);
    spawn("rt.wait(fuse(0)) note('instant') coroutine.yield(fuse(2)) note('bang')");
    NOTED("asked instant asked");
    CONTAINS(corort_dump(rt, false), "the fuse");
    lua_gc(L, LUA_GCCOLLECT);
    step(1);
    NOTED("asked");
    step(1);
    NOTED("asked bang");
}

RUNTIME_TEST(instruction, is_not_asked_after_it_loses_a_race) {
    lua_register(L, "fuse", push_countdown);
    spawn("note(rt.wait(rt.race { fuse(100), rt.continue }))");
    step(5);
    NOTED("asked 2");
}

RUNTIME_TEST(instruction, an_error_in_it_fails_the_waiter) {
    lua_register(L, "fuse", push_countdown);
    spawn("rt.wait(fuse(-1)) note('bang')");
    step(1);
    REPORTED("the fuse is wet");
    NOTED("");
}

static int push_without_function(lua_State *caller) {
    corort_push_instruction(caller, "broken", NULL, 0);
    return 1;
}

static int push_too_large(lua_State *caller) {
    corort_push_instruction(caller, "huge", count_down, SIZE_MAX);
    return 1;
}

RUNTIME_TEST(instruction, bad_arguments_raise) {
    lua_register(L, "without_function", push_without_function);
    lua_register(L, "too_large", push_too_large);
    spawn("note((pcall(without_function)), (pcall(too_large)))");
    NOTED("false false");
}
