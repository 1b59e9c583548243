/* A host's own Lua state and libuv loop. */
#include "fixture.h"

#include <lualib.h>
#include <math.h>

static lua_State *lend_state(void) {
    corort_config config = counted_config();
#if LUA_VERSION_NUM >= 505
    config.lua = lua_newstate(ledger_allocate, &memory, 0);
#else
    config.lua = lua_newstate(ledger_allocate, &memory);
#endif
    luaL_openlibs(config.lua);
    open_runtime(config);
    return config.lua;
}

BARE_TEST(borrowed_state, is_used_and_outlives_the_runtime) {
    lua_State *own = lend_state();
    cr_assert_eq(L, own);
    spawn("rt.finally(function(status) ending = status end) rt.wait() score = 7 rt.wait(9)");
    step(1);
    close_runtime();
    cr_assert_null(corort_from_lua(own));
    cr_assert_not(luaL_dostring(own, "note(score, ending) collectgarbage()"));
    NOTED("7 cancelled");
    lua_close(own);
}

BARE_TEST(borrowed_state, keeps_an_allocator_of_the_hosts_own) {
    lua_State *own = lend_state();
    cr_assert_eq(lua_getallocf(own, NULL), ledger_allocate);
    close_runtime();
    lua_close(own);
}

BARE_TEST(borrowed_state, gets_the_stock_allocator_back) {
    static const char churn[] =
        "local list = {} for i = 1, 5e4 do list[i] = { i } end list = nil collectgarbage()";
    corort_config config = CORORT_INIT(corort_config);
    lua_State *own = config.lua = luaL_newstate();
    luaL_openlibs(own);
    lua_Alloc stock = lua_getallocf(own, NULL);
    open_runtime(config);
    cr_assert_not(luaL_dostring(own, churn));
    cr_assert_not(luaL_dostring(own, "kept = {} for i = 1, 1000 do kept[i] = { i } end"));
    /* Lua 5.5 frees these through the allocator that made them. */
    cr_assert_not(luaL_dostring(own, "first, second = ('x'):rep(5000), ('y'):rep(5000)"));
    close_runtime();
    open_runtime(config);
    close_runtime();
    cr_assert_not(luaL_dostring(own, "first = nil"));
    cr_assert_eq(lua_getallocf(own, NULL), stock);
    cr_assert_not(luaL_dostring(own, churn));
    cr_assert_not(luaL_dostring(own, "for i = 1, 1000 do assert(kept[i][1] == i) end"));
    lua_close(own);
}

BARE_TEST(borrowed_state, may_name_its_base_library_as_sol2_does) {
    corort_config config = counted_config();
    lua_State *own = config.lua = luaL_newstate();
    luaL_openlibs(own);
    cr_assert_not(luaL_dostring(own, "package.loaded.base, package.loaded._G = _G, nil"));
    open_runtime(config);
    spawn("note(rt.wait(rt.work(function(f, globals) return f(7), globals == _G end, type, _G)))");
    run_to_end();
    NOTED("number true");
    close_runtime();
    lua_close(own);
}

BARE_TEST(borrowed_state, keeps_its_stack_and_extra_space) {
    corort_config config = counted_config();
    lua_State *own = config.lua = luaL_newstate();
    luaL_openlibs(own);
    *(void **)lua_getextraspace(own) = &config;
    lua_pushinteger(own, 42);
    open_runtime(config);
    spawn("rt.wait(0.01)");
    step(2);
    cr_assert_eq(*(void **)lua_getextraspace(own), &config);
    cr_assert_eq(lua_tointeger(own, -1), 42);
    lua_pop(own, 1);
    close_runtime();
    lua_close(own);
}

BARE_TEST(borrowed_state, holds_one_runtime_at_a_time) {
    corort_config config = counted_config();
    config.lua = lend_state();
    corort *second = NULL;
    RETURNS(STATE, corort_create(&config, &second));
    spawn("rt.wait() note('first')");
    step(1);
    close_runtime();

    open_runtime(config);
    spawn("rt.wait() note('second')");
    step(1);
    NOTED("first second");
    close_runtime();
    lua_close(config.lua);
}

BARE_TEST(borrowed_state, leftovers_raise_once_the_runtime_is_gone) {
    lua_State *own = lend_state();
    spawn("task, scope, signal = rt.spawn(rt.wait, 9), rt.scope(), rt.signal()");
    close_runtime();
    cr_assert_not(luaL_dostring(own,
                                "note((pcall(rt.spawn, note, 'ran')), (pcall(scope.after, scope, 1, note)),"
                                "     (pcall(task.pause, task)), (pcall(signal.fire, signal)))"));
    NOTED("false false false false");
    lua_close(own);
}

BARE_TEST(borrowed_state, takes_no_memory_limit) {
    corort_config config = counted_config();
    config.lua = luaL_newstate();
    luaL_openlibs(config.lua);
    config.memory_limit = 1U << 24;
    corort *made = NULL;
    RETURNS(ARGUMENT, corort_create(&config, &made));
    lua_close(config.lua);
}

BARE_TEST(borrowed_state, keeps_its_collector_to_itself) {
    lua_State *own = lend_state();
    step(1);
    OK(corort_idle(rt, 0.01));
    cr_assert(lua_gc(own, LUA_GCISRUNNING));
    close_runtime();
    lua_close(own);
}

#ifdef CORORT_NO_THREADS

BARE_TEST(borrowed_loop, is_refused_without_threads) {
    corort_config config = counted_config();
    config.loop = (struct uv_loop_s *)&config;
    RETURNS(ARGUMENT, corort_create(&config, &rt));
}

#else

#include <pthread.h>
#include <uv.h>

static void lend_loop(uv_loop_t *loop) {
    cr_assert_eq(uv_loop_init(loop), 0);
    corort_config config = counted_config();
    config.loop = loop;
    open_runtime(config);
}

static void take_loop_back(uv_loop_t *loop) {
    close_runtime();
    uv_run(loop, UV_RUN_DEFAULT);
    cr_assert_eq(uv_loop_close(loop), 0, "the runtime left a handle on the loop");
}

BARE_TEST(borrowed_loop, carries_jobs) {
    uv_loop_t loop;
    lend_loop(&loop);
    spawn("note(rt.wait(rt.work(function(n) return n * 2 end, 21)))\n"
          "note(rt.wait(rt.work({ dedicated = true }, function() return 'own' end)))");
    while (corort_has_work(rt)) {
        uv_run(&loop, UV_RUN_NOWAIT);
        step(1);
    }
    NOTED("42 own");
    take_loop_back(&loop);
}

static void note_timer(uv_timer_t *timer) {
    note("timer");
    uv_close((uv_handle_t *)timer, NULL);
}

BARE_TEST(borrowed_loop, is_never_run_by_the_runtime) {
    uv_loop_t loop;
    lend_loop(&loop);
    uv_timer_t timer;
    uv_timer_init(&loop, &timer);
    uv_timer_start(&timer, note_timer, 0, 0);
    spawn("rt.work(function() end)");
    step(3);
    REFUSED(STATE, corort_sleep(rt, 0.01));
    REFUSED(STATE, corort_run(rt, NULL));
    close_runtime();
    NOTED("");
    uv_run(&loop, UV_RUN_DEFAULT);
    NOTED("timer");
    cr_assert_eq(uv_loop_close(&loop), 0);
}

static corort_promise *asked;

static int ask(lua_State *caller) {
    asked = corort_push_promise(caller);
    return 1;
}

static void *answer(void *unused) {
    nap();
    corort_promise_resolve(asked, NULL, 0);
    return unused;
}

BARE_TEST(borrowed_loop, is_woken_by_another_thread) {
    uv_loop_t loop;
    lend_loop(&loop);
    uv_async_t keeps_loop_asleep;
    uv_async_init(&loop, &keeps_loop_asleep, NULL);
    lua_register(L, "ask", ask);
    spawn("rt.wait(ask()) note('answered')");
    step(1);
    cr_assert(isinf(corort_next_wake(rt)));

    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, answer, NULL), 0);
    do uv_run(&loop, UV_RUN_ONCE);
    while (corort_next_wake(rt) > 0);
    step(1);
    NOTED("answered");
    pthread_join(thread, NULL);

    uv_run(&loop, UV_RUN_NOWAIT);
    corort_wake(rt);
    uv_run(&loop, UV_RUN_ONCE); /* hangs unless the wake reached it */
    uv_close((uv_handle_t *)&keeps_loop_asleep, NULL);
    take_loop_back(&loop);
}

BARE_TEST(borrowed_loop, can_be_closed_after_a_destroy_with_jobs_running) {
    uv_loop_t loop;
    lend_loop(&loop);
    spawn("for _ = 1, 10 do rt.work(function() while true do end end) end");
    step(1);
    cr_assert_eq(stats().jobs, 10);
    take_loop_back(&loop);
}

#endif

BARE_TEST(borrowed_state, with_few_libraries_gives_its_jobs_no_more) {
    corort_config config = counted_config();
    config.lua = luaL_newstate();
    luaL_requiref(config.lua, LUA_GNAME, luaopen_base, true);
    luaL_requiref(config.lua, LUA_LOADLIBNAME, luaopen_package, true);
    luaL_requiref(config.lua, LUA_MATHLIBNAME, luaopen_math, true);
    lua_settop(config.lua, 0);
    open_runtime(config);
    spawn("note(rt.wait(rt.work(function()\n"
          "  return io, os, debug, package.loaded.os, (pcall(require, 'debug')), math.floor(1.5)\n"
          "end)))");
    run_to_end();
    NOTED("nil nil nil nil false 1");
    close_runtime();
    lua_close(config.lua);
}
