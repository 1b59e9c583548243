/* A host or a library that resumes a task's coroutine by itself. */
#include "fixture.h"

#include <lualib.h>

static lua_State *kept;

static void keep(lua_State *thread) {
    kept = thread;
    lua_pushthread(thread);
    lua_setfield(thread, LUA_REGISTRYINDEX, "kept");
}

static int keep_coroutine(lua_State *thread) {
    keep(thread);
    return 0;
}

static int keep_and_yield(lua_State *thread) {
    keep(thread);
    return lua_yield(thread, lua_gettop(thread));
}

static int sum_up(lua_State *thread, int status, lua_KContext context) {
    (void)status;
    lua_pushinteger(thread, (lua_Integer)context + lua_tointeger(thread, 1) + lua_gettop(thread));
    return 1;
}

static int keep_and_yield_with_continuation(lua_State *thread) {
    keep(thread);
    return lua_yieldk(thread, 1, 100, sum_up);
}

static void open_bindings(void) {
    lua_register(L, "keep", keep_coroutine);
    lua_register(L, "sleep", keep_and_yield);
    lua_register(L, "sleep_and_sum", keep_and_yield_with_continuation);
}

static int resume_kept(void) {
    int results = 0;
    lua_pushliteral(kept, "from the engine");
    int status = lua_resume(kept, L, 1, &results);
    if (status == LUA_YIELD) lua_pop(kept, results);
    return status;
}

static void spawn_named(const char *name, const char *source) {
    spawn_with(source, (corort_spawn_options){.name = name});
}

static void check_refused(const char *name) {
    CONTAINS(last_report.message, name);
    REPORTED("promise");
}

RUNTIME_TEST(foreign_resume, a_binding_that_yields_never_wakes_a_later_task) {
    open_bindings();
    spawn_named("first", "sleep()");
    step(2);
    spawn("rt.wait(1) note(rt.frame_count())");
    step(30);
    cr_assert_eq(resume_kept(), LUA_ERRRUN);
    CONTAINS(lua_tostring(kept, -1), "task \"first\"");
    step(1);
    check_refused("task \"first\"");
    step(40);
    NOTED("62");
}

RUNTIME_TEST(foreign_resume, no_kind_of_wait_is_cut_short_or_given_other_results) {
    static const char *const waits[][2] = {
        {"rt.wait(0.1)", ""},
        {"rt.wait(rt.frames(6))", ""},
        {"coroutine.yield(0.1)", ""},
        {"sleep(0.1)", ""},
        {"sleep_and_sum(20, 0.1)", "121"},
        {"rt.wait(signal)", "a b"},
        {"coroutine.yield(signal)", "a b"},
        {"pcall(rt.wait, signal)", "true a b"},
        {"rt.wait(rt.after(0.1, function() return 'late' end))", "late"},
        {"rt.wait(rt.timeout(0.1, rt.promise()))", "false"},
        {"rt.wait_until(function() return rt.frame_count() == start + 6 and 'met' end)", "met"},
        {"channel:recv()", "a"},
        {"channel:recv_within(9)", "a"},
        {"full:send(2)", ""},
    };
    open_bindings();
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        spawn("signal, channel, full, start = rt.signal(), rt.channel(), rt.channel(1), rt.frame_count()\n"
              "full:send(1)\n"
              "rt.after(0.1, function() signal:fire('a', 'b') channel:send 'a' full:try_recv() end)");
        char text[TEXT_SIZE];
        (void)snprintf(
            text, sizeof text,
            "keep() local got = table.pack(%s) note(rt.frame_count() - start, table.unpack(got, 1, got.n))",
            waits[i][0]);
        spawn_named("guard", text);
        for (int frame = 0; frame < 6; frame++) {
            cr_assert_eq(resume_kept(), LUA_YIELD);
            step(1);
            check_refused("task \"guard\"");
        }
        (void)snprintf(text, sizeof text, "6%s%s", waits[i][1][0] ? " " : "", waits[i][1]);
        NOTED(text);
    }
}

RUNTIME_TEST(foreign_resume, a_wake_up_that_is_under_way_keeps_its_values) {
    open_bindings();
    spawn_named("guard", "keep() signal = rt.signal() note(rt.wait(signal))");
    cr_assert_not(luaL_dostring(L, "signal:fire('a', 'b')"));
    cr_assert_eq(resume_kept(), LUA_YIELD);
    step(1);
    check_refused("task \"guard\"");
    NOTED("a b");
}

RUNTIME_TEST(foreign_resume, a_task_that_has_the_coroutine_next_is_not_started_early) {
    open_bindings();
    spawn("rt.spawn(keep) rt.defer({ name = 'next' }, note, 'a', 'b')");
    for (int i = 0; i < 2; i++) cr_assert_eq(resume_kept(), LUA_YIELD);
    NOTED("");
    spawn("rt.on_error(function(report) note(report.name) end)");
    step(1);
    NOTED("next next a b");
}

RUNTIME_TEST(foreign_resume, resuming_a_task_that_has_ended_does_not_harm_the_next) {
    open_bindings();
    for (int resumes = 1; resumes <= 2; resumes++) {
        spawn("keep() rt.wait()");
        step(1);
        for (int i = 0; i < resumes; i++) cr_assert_eq(resume_kept(), LUA_ERRRUN);
        spawn("rt.spawn(note, 'a') rt.wait() note 'b'");
        step(1);
        NOTED("a b");
    }
}

BARE_TEST(foreign_resume, a_library_has_kept_luas_own_functions) {
    corort_config config = counted_config();
    config.lua = luaL_newstate();
    luaL_openlibs(config.lua);
    cr_assert_not(luaL_dostring(config.lua, "resume, running = coroutine.resume, coroutine.running"));
    open_runtime(config);
    spawn_named("guard", "thread = running() coroutine.yield(0.1) note(rt.frame_count())");
    spawn("rt.wait() resume(thread, 'too early')");
    step(1);
    check_refused("task \"guard\"");
    step(9);
    NOTED("6");
    close_runtime();
    lua_close(config.lua);
}

RUNTIME_TEST(foreign_resume, a_resumer_may_empty_the_stack_afterwards) {
    static const char *const waits[][2] = {
        {"rt.wait(bell)", "1 2"},
        {"mail:send(7) or mail:recv()", "7"},
        {"rt.wait(rt.after(0.5, math.abs, -3))", "3"},
        {"empty:recv_within(0.5)", "nil timeout"},
    };
    open_bindings();
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        spawn("bell, mail, empty = rt.signal(), rt.channel(1), rt.channel() mail:send(0)");
        spawn_named("waiter", lua_pushfstring(L, "keep() note(%s)", waits[i][0]));
        for (int round = 0; round < 2; round++) {
            cr_assert_eq(resume_kept(), LUA_YIELD);
            lua_settop(kept, 0);
            step(1);
            check_refused("task \"waiter\"");
        }
        spawn("bell:fire(1, 2) mail:recv()");
        step(40);
        NOTED(waits[i][1]);
        lua_pop(L, 1);
    }
}
