/* Snapshots, as a host takes them. */
#include "fixture.h"

static struct lamp { int blinks, releases; } lamp;

static size_t save_lamp(void *user, void *bytes, size_t capacity) {
    (void)user;
    if (capacity >= sizeof lamp) memcpy(bytes, &lamp, sizeof lamp);
    return sizeof lamp;
}

static void restore_lamp(void *user, const void *bytes, size_t size) {
    (void)user;
    memcpy(&lamp, bytes, size);
}

static corort_config rewindable(void) {
    corort_config config = counted_config();
    config.rewindable = true;
    config.save_state = save_lamp;
    config.restore_state = restore_lamp;
    return config;
}

static corort_snapshot *saved;

#define REWIND_TEST(name)                                                                                    \
    static void name##_steps(void);                                                                          \
    BARE_TEST(rewind, name) {                                                                                \
        open_runtime(rewindable());                                                                          \
        OK(corort_snapshot_take(rt, &saved));                                                                \
        name##_steps();                                                                                      \
        corort_snapshot_free(saved);                                                                         \
    }                                                                                                        \
    static void name##_steps(void)

static void check_both_refused(const char *name) {
    REFUSED(STATE, corort_snapshot_take(rt, &saved));
    CONTAINS(corort_last_error(rt), name);
    REFUSED(STATE, corort_snapshot_restore(rt, saved));
    CONTAINS(corort_last_error(rt), name);
}

static corort_wait blink(void *user, corort *runtime) {
    (void)user, (void)runtime;
    return ++lamp.blinks < 10 ? corort_wait_next_frame() : corort_wait_done();
}

REWIND_TEST(a_native_task_is_rewound_with_the_hosts_state) {
    corort_task task;
    OK(corort_spawn_native(rt, blink, NULL, &task));
    step(2);
    OK(corort_snapshot_take(rt, &saved));
    for (int play = 0; play < 3; play++) {
        cr_assert_eq(lamp.blinks, 3);
        cr_assert_eq(state_of(task), CORORT_RUNNING);
        step(20);
        cr_assert_eq(lamp.blinks, 10);
        OK(corort_snapshot_restore(rt, saved));
    }
}

REWIND_TEST(ids_from_a_discarded_future_never_name_another_task) {
    enum { PLAYS = 4, TASKS = 150 };
    static corort_task ids[PLAYS * TASKS];
    corort_task survivor = spawn("rt.wait(math.huge)");
    OK(corort_snapshot_take(rt, &saved));
    for (int count = 0; count < PLAYS * TASKS;) {
        OK(corort_kill(rt, survivor));
        for (int i = 0; i < TASKS; i++) ids[count + i] = spawn("rt.wait(math.huge)");
        for (int i = 0; i < count; i++) (void)corort_kill(rt, ids[i]);
        cr_assert_eq(stats().tasks, TASKS);
        count += TASKS;
        OK(corort_snapshot_restore(rt, saved));
        cr_assert_eq(state_of(survivor), CORORT_RUNNING);
        RETURNS(STALE, corort_pause(rt, ids[count - 1]));
    }
}

REWIND_TEST(reusing_a_snapshot_allocates_nothing) {
    spawn("for _ = 1, 100 do rt.spawn(function() while true do rt.wait() end end) end");
    step(2);
    OK(corort_snapshot_take(rt, &saved));
    size_t before = memory.allocations;
    for (int i = 0; i < 50; i++) {
        step(1);
        OK(corort_snapshot_take(rt, &saved));
        OK(corort_snapshot_restore(rt, saved));
    }
    cr_assert_eq(memory.allocations, before);
}

REWIND_TEST(a_take_without_memory_leaves_the_old_snapshot) {
    spawn("hoard = ('x'):rep(1 << 20)");
    corort_snapshot *fresh = NULL;
    memory.refuse = true;
    REFUSED(MEMORY, corort_snapshot_take(rt, &saved));
    REFUSED(MEMORY, corort_snapshot_take(rt, &fresh));
    OK(corort_snapshot_restore(rt, saved));
    memory.refuse = false;
    cr_assert_null(fresh);
    cr_assert_eq(lua_getglobal(L, "hoard"), LUA_TNIL);
    lua_pop(L, 1);
}

static corort_promise *promise;

static int push_promise(lua_State *state) {
    promise = corort_push_promise(state);
    return 1;
}

REWIND_TEST(a_promise_under_way_gives_its_result_again_in_the_same_frame) {
    lua_register(L, "ask", push_promise);
    spawn("note(rt.wait(ask()) .. rt.frame_count())");
    OK(corort_snapshot_take(rt, &saved));
    step(1);
    OK(corort_snapshot_restore(rt, saved));
    cr_assert_not(corort_promise_cancelled(promise));
    step(2);
    OK(corort_promise_resolve(promise, &(corort_value){CORORT_STRING, {.string = {"frame", 5}}}, 1));
    for (int play = 0; play < 3; play++) {
        run_to_end();
        NOTED("frame3");
        OK(corort_snapshot_restore(rt, saved));
        step(2);
    }
}

REWIND_TEST(a_promise_is_cancelled_once_no_snapshot_could_bring_it_back) {
    lua_register(L, "ask", push_promise);
    spawn("waiter = ask() note(pcall(rt.wait, waiter) and 'resolved' or 'cancelled')");
    corort_snapshot *later = NULL;
    OK(corort_snapshot_take(rt, &later));
    spawn("waiter:cancel()");
    step(1);
    NOTED("cancelled");
    cr_assert_not(corort_promise_cancelled(promise));
    OK(corort_snapshot_restore(rt, saved));
    OK(corort_promise_resolve(promise, NULL, 0));
    step(3);
    NOTED("");
    OK(corort_snapshot_restore(rt, later));
    step(1);
    NOTED("resolved");

    spawn("rt.wait(ask())");
    OK(corort_snapshot_take(rt, &later));
    OK(corort_snapshot_restore(rt, saved));
    cr_assert_not(corort_promise_cancelled(promise));
    corort_snapshot_free(later);
    cr_assert(corort_promise_cancelled(promise));
    OK(corort_promise_cancel(promise));
    step(1);
}

static struct {
    atomic_int runs;
    atomic_bool may_end, has_begun, was_cancelled;
    int releases;
} errand;

static void run_errand(void *user, corort_job *job) {
    (void)user;
    errand.runs++;
    errand.has_begun = true;
    while (!errand.may_end && !corort_job_cancelled(job) && !corort_job_yield(job)) nap();
    errand.was_cancelled = corort_job_cancelled(job);
}

static int finish_errand(void *user, lua_State *state) {
    (void)user;
    lua_pushliteral(state, "result");
    return 1;
}

static void release_errand(void *user) {
    (void)user;
    errand.releases++;
}

static int push_errand(lua_State *state) {
    corort_push_job(
        state, &(corort_job_options){.run = run_errand, .finish = finish_errand, .release = release_errand});
    return 1;
}

REWIND_TEST(a_native_job_outlasts_a_kill_and_is_released_with_its_last_snapshot) {
    lua_register(L, "errand", push_errand);
    corort_task task = spawn("note((rt.wait(errand())))");
    OK(corort_snapshot_take(rt, &saved));
    OK(corort_kill(rt, task));
    errand.may_end = true;
    for (int play = 0; play < 3; play++) {
        OK(corort_snapshot_restore(rt, saved));
        run_to_end();
        NOTED("result");
    }
    cr_assert(errand.runs == 1 && !errand.releases);
    OK(corort_snapshot_take(rt, &saved));
    cr_assert_eq(errand.releases, 1);
}

REWIND_TEST(a_native_job_of_a_discarded_future_is_cancelled) {
    lua_register(L, "errand", push_errand);
    spawn("note((rt.wait(errand())))");
    while (!errand.has_begun) step(1);
    OK(corort_snapshot_restore(rt, saved));
    while (!errand.releases) step(1);
    NOTED("");
}

BARE_TEST(rewind, a_runtime_may_end_while_snapshots_hold_its_jobs_and_promises) {
    open_runtime(rewindable());
    lua_register(L, "errand", push_errand);
    lua_register(L, "ask", push_promise);
    spawn("rt.wait(rt.all { ask(), rt.work(tostring, {}), errand() })");
    OK(corort_snapshot_take(rt, &saved));
    OK(corort_promise_resolve(promise, NULL, 0));
    step(9);
    OK(corort_snapshot_restore(rt, saved));
    OK(corort_destroy(rt));
    rt = NULL;
    cr_assert_eq(errand.releases, 1);
    corort_snapshot_free(saved);
}

REWIND_TEST(rings_of_any_length_restore_each_frame_and_stop_allocating) {
    enum { LONGEST = 40 };
    corort_snapshot *ring[LONGEST] = {0};
    spawn("count = 0 while true do rt.wait() count = count + 1 end");
    const int lengths[] = {5, LONGEST, 3};
    for (int round = 0, frame = 0; round < 3; round++) {
        int length = lengths[round];
        for (int i = length; i < LONGEST; ring[i++] = NULL) corort_snapshot_free(ring[i]);
        for (int i = 0; i < 5 * length; i++, frame++) {
            memory.refuse = i >= 4 * length;
            OK(corort_snapshot_take(rt, &ring[frame % length]));
            memory.refuse = false;
            step(1);
        }
        for (int past = frame - length; past < frame; past++) {
            OK(corort_snapshot_restore(rt, ring[past % length]));
            lua_getglobal(L, "count");
            cr_assert_eq(lua_tointeger(L, -1), past);
            lua_pop(L, 1);
        }
        step(1);
    }
    for (int i = 0; i < LONGEST; i++) corort_snapshot_free(ring[i]);
}

static void count_release(void *user) {
    (void)user;
    lamp.releases++;
}

REWIND_TEST(native_code_with_a_release_is_refused) {
    OK(corort_spawn_native(rt, blink,
                           &(corort_spawn_options){.size = sizeof(corort_spawn_options),
                                                   .name = "lamp",
                                                   .release = count_release},
                           NULL));
    check_both_refused("lamp");
    step(20);
    cr_assert_eq(lamp.releases, 1);
    OK(corort_snapshot_restore(rt, saved));
}

static int open_socket(lua_State *state) {
    lua_newuserdatauv(state, 1, 0);
    corort_forbid_rewind(state, -1, "a socket");
    return 1;
}

static int close_socket(lua_State *state) {
    corort_forbid_rewind(state, 1, NULL);
    return 0;
}

REWIND_TEST(a_marked_userdata_is_refused_until_it_is_closed_or_dropped) {
    lua_register(L, "open", open_socket);
    lua_register(L, "close", close_socket);
    spawn("one, other = open(), open()");
    check_both_refused("a socket");
    spawn("close(one)");
    check_both_refused("a socket");
    spawn("other = nil");
    OK(corort_snapshot_restore(rt, saved));
}

static int try_from_lua(lua_State *state) {
    (void)state;
    REFUSED(STATE, corort_snapshot_take(rt, &saved));
    REFUSED(STATE, corort_snapshot_restore(rt, saved));
    note("refused");
    return 0;
}

REWIND_TEST(it_is_refused_inside_any_lua_call) {
    lua_register(L, "try", try_from_lua);
    spawn("try() rt.wait() try()");
    step(1);
    cr_assert_not(luaL_dostring(L, "try() coroutine.wrap(try)()"));
    NOTED("refused refused refused refused");
}

REWIND_TEST(a_script_that_runs_frames_from_the_hosts_coroutine_is_refused) {
    spawn("rt.wait() note(select(2, rt.snapshot()):match 'inside a Lua function')");
    lua_State *thread = lua_newthread(L);
    cr_assert_not(luaL_dostring(thread, "for _ = 1, 3 do rt.step(0) end"));
    lua_pop(L, 1);
    NOTED("inside a Lua function");
}

REWIND_TEST(a_snapshot_belongs_to_one_runtime_and_may_outlive_it) {
    spawn("kept = rt.buffer 'bytes'");
    OK(corort_snapshot_take(rt, &saved));
    corort_config config = {.size = sizeof config, .rewindable = true};
    corort *other;
    OK(corort_create(&config, &other));
    corort_snapshot *foreign = NULL;
    cr_assert_not(luaL_dostring(corort_lua(other), "kept = require('corort').buffer(9)"));
    OK(corort_snapshot_take(other, &foreign));
    OK(corort_destroy(other));
    REFUSED(ARGUMENT, corort_snapshot_restore(rt, foreign));
    REFUSED(ARGUMENT, corort_snapshot_take(rt, &foreign));
    REFUSED(ARGUMENT, corort_snapshot_take(rt, NULL));
    REFUSED(ARGUMENT, corort_snapshot_restore(rt, NULL));
    corort_snapshot_free(foreign);
}

BARE_TEST(rewind, a_game_that_outgrows_its_range_gets_memory_errors) {
    corort_config config = rewindable();
    config.rewind_capacity = 8 << 20;
    open_runtime(config);
    spawn("local all = {} for i = 1, math.huge do all[i] = ('x'):rep(i % 3000) end");
    step(1);
    REPORTED("memory");
    spawn("collectgarbage() note(#('x'):rep(2 << 20))");
    NOTED("2097152");
}

BARE_TEST(rewind, a_borrowed_state_cannot_be_rewindable) {
    corort_config config = {.size = sizeof config, .lua = luaL_newstate(), .rewindable = true};
    corort *borrower;
    RETURNS(ARGUMENT, corort_create(&config, &borrower));
    lua_close(config.lua);
}

BARE_TEST(rewind, works_without_the_io_library) {
    corort_config config = rewindable();
    config.libraries = CORORT_LIBS_GAME;
    open_runtime(config);
    spawn("score = 1 rt.wait() score = 2");
    OK(corort_snapshot_take(rt, &saved));
    step(2);
    OK(corort_snapshot_restore(rt, saved));
    spawn("note(score, io)");
    NOTED("1 nil");
    corort_snapshot_free(saved);
}

BARE_TEST(rewind, the_optional_parts_need_neither_io_nor_os_nor_debug) {
    corort_config config = counted_config();
    config.libraries = CORORT_LIBS_GAME;
    config.rewindable = true;
    open_runtime(config);
    spawn(
        "local durable, hot, input = require 'corort.durable', require 'corort.hot', require 'corort.input'\n"
        "local version = 1\n"
        "table.insert(package.searchers, 2, function(name)\n"
        "  return name == 'rules' and load('return { get = function() return ' .. version .. ' end }') end)\n"
        "local rules = hot.require 'rules'\n"
        "version = 2\n"
        "note(hot.reload 'rules', rules.get())\n"
        "local watch = hot.watch()\n"
        "version = 3\n"
        "rt.wait(1)\n"
        "watch:kill()\n"
        "note(rules.get())\n"
        "durable.define('nap', function(run) run:wait('nap', 0.1)\n"
        "  return run:step('wake', math.abs, -4) end)\n"
        "durable.start 'nap'\n"
        "durable.load(durable.save {})\n"
        "note(rt.wait(durable.tasks()[1]))\n"
        "local id, back = assert(rt.snapshot())\n"
        "if not back then rt.restore(id, 5) end\n"
        "note(back)\n"
        "rt.after(0, function() input.feed { type = 'key_down', key = 'a' } end)\n"
        "note(rt.wait(input.press()))");
    step(100);
    NOTED("true 2 3 4 5 a");
}
