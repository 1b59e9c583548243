/* Tasks, waits, owners and combinators, with or without exceptions. */
#include "check.hpp"

#include <atomic>
#include <cmath>
#include <lua.hpp>

static_assert(!std::is_copy_constructible_v<rt::runtime> &&
              std::is_nothrow_move_constructible_v<rt::runtime>);
static_assert(!std::is_copy_constructible_v<rt::scope> && std::is_nothrow_move_constructible_v<rt::scope>);
static_assert(!std::is_copy_constructible_v<rt::handle<int>> && !std::is_copy_constructible_v<rt::task<>>);
static_assert(!rt::awaitable<std::suspend_always>, "nothing would ever resume it");

namespace {

rt::task<int> fade(float &alpha) {
    co_await rt::seconds(0.5);
    co_await rt::tween(alpha, 1.0f, 0.25);
    co_return 42;
}

rt::task<> enemy(float &alpha, int &answer) {
    answer = co_await fade(alpha);
    co_await rt::next_frame;
}

template <class T> rt::task<T> later(double seconds, T result) {
    co_await rt::seconds(seconds);
    co_return result;
}

rt::task<> watched(stage &s, const char *name, double seconds) {
    witness alive(s, name);
    co_await rt::seconds(seconds);
}

rt::task<int> at_once(int number) {
    co_return number;
}

rt::task<int> nested(int depth, int &destroyed) {
    struct in_order {
        int depth, &destroyed;
        ~in_order() {
            destroyed += destroyed == depth;
        }
    } mark{depth, destroyed};
    if (depth) co_return 1 + co_await nested(depth - 1, destroyed);
    co_await rt::seconds(1);
    co_return 0;
}

std::string line_here(rt::location where = rt::location::current()) {
    return "tasks_test.cpp:" + std::to_string(where.line());
}

} // namespace

TEST(a_slowed_scope_takes_twice_the_frames) {
    float alpha = 0;
    int answer = 0, frames = 0;
    rt::runtime game;
    rt::scope level = game.scope("level");
    level.spawn(enemy(alpha, answer));
    level.set_time_scale(0.5);
    for (; game.has_work(); frames++) game.step(1.0 / 60);
    CHECK(alpha == 1 && answer == 42 && frames == 91);
}

TEST(time_frames_and_segments_come_in_order) {
    stage s;
    s.game.spawn([](stage &s) -> rt::task<> {
        auto self = co_await rt::current;
        CHECK(co_await rt::next_frame == FRAME);
        co_await rt::frames(2);
        CHECK(s.game.stats().frames == 3);
        co_await rt::late_update;
        co_await rt::end_of_frame;
        CHECK(s.game.stats().frames == 3);
        co_await rt::fixed_update;
        CHECK(self.dt() == 0.02);
        co_await rt::real_seconds(0.5);
        for (int i = 0; i < 10; i++) co_await rt::beat(0.025);
        co_await rt::budget(100);
        CHECK(s.game.stats().frames == 49);
        s.note("end");
    }(s));
    s.run_to_end();
    SAME(s.noted(), "end");
}

TEST(a_predicate_is_asked_at_once_and_then_once_a_frame) {
    stage s;
    int asked = 0;
    auto waiting = s.game.spawn(rt::until([&] { return ++asked == 3; }));
    s.step();
    CHECK(asked == 2 && waiting.is_active());
    s.step();
    CHECK(asked == 3 && waiting.state() == CORORT_DONE);
}

TEST(a_kill_destroys_owned_tasks_and_then_frames_from_the_innermost) {
    stage s;
    {
        rt::scope level = s.game.scope();
        level.spawn([](stage &s, witness) -> rt::task<> {
            witness outer(s, "outer");
            (co_await rt::current).spawn(watched(s, "child", 9));
            co_await watched(s, "inner", 9);
            s.note("never");
        }(s, witness(s, "argument")));
        s.step();
        SAME(s.noted(), "");
    }
    SAME(s.noted(), "~child ~inner ~outer ~argument");
    CHECK(!s.game.has_work());
}

TEST(a_task_that_kills_itself_runs_to_its_next_wait) {
    stage s;
    rt::scope level = s.game.scope();
    float x = 0;
    level.spawn([](stage &s, rt::scope &level, float &x) -> rt::task<> {
        witness alive(s, "task");
        level.kill();
        s.note("on");
        co_await rt::all(rt::tween(x, 1, 1), rt::seconds(1));
        s.note("never");
    }(s, level, x));
    SAME(s.noted(), "on ~task");
    CHECK(!level.spawn(watched(s, "unborn", 1)) && s.noted().empty());
}

TEST(an_entry_that_kills_its_waiter_can_still_use_its_frame) {
    stage s;
    rt::scope level = s.game.scope();
    level.spawn([](stage &s, rt::scope &level) -> rt::task<> {
        witness alive(s, "waiter");
        std::string local(100, 'x');
        co_await rt::race([](stage &s, rt::scope &level, std::string &local) -> rt::task<int> {
            witness entry(s, "entry");
            co_await rt::next_frame;
            level.kill();
            s.note(local.substr(99));
            co_return 1;
        }(s, level, local));
    }(s, level));
    s.step();
    SAME(s.noted(), "x ~entry ~waiter");
}

TEST(a_million_tasks_that_end_at_once_take_no_stack) {
    stage s;
    auto sum = s.game.spawn([]() -> rt::task<int64_t> {
        int64_t total = 0;
        for (int i = 0; i < 1000000; i++) total += co_await at_once(i);
        co_return total;
    }());
    CHECK(sum.result() && *sum.result() == 499999500000);
}

TEST(a_deep_chain_returns_and_is_killed_without_recursion) {
    stage s;
    int destroyed = 0;
    s.game.spawn(nested(100000, destroyed)).kill();
    CHECK(destroyed == 100001);
    destroyed = 0;
    auto depth = s.game.spawn(nested(100000, destroyed));
    s.run_to_end();
    CHECK(*depth.result() == 100000 && destroyed == 100001);
}

#ifndef WITHOUT_THREADS
TEST(the_watchdog_stops_a_loop_of_tasks_that_never_wait) {
    corort_config config = CORORT_INIT(corort_config);
    config.watchdog = 0.05;
    stage s(config);
    s.game.spawn([](stage &s) -> rt::task<> {
        witness alive(s, "loop");
        for (;;) co_await at_once(1);
    }(s));
    HAS(s.reported(), "stopped by the watchdog");
    SAME(s.noted(), "~loop");
}
#endif

TEST(steady_state_allocates_nothing) {
    stage s;
    std::vector<float> values(100);
    for (float &value : values) {
        s.game.tween(value, 1, 0.1, {.loops = INFINITY, .yoyo = true});
        s.game.spawn([]() -> rt::task<> {
            for (int turn = 0;; turn++) {
                co_await later(0.05, co_await at_once(turn));
                co_await rt::next_frame;
                co_await rt::until([turn, asked = 0]() mutable { return asked++ == turn % 2; });
            }
        }());
    }
    s.step(60);
    size_t before = news();
    corort_stats earlier = s.game.stats();
    s.step(120);
    CHECK(news() == before && s.game.stats().allocations == earlier.allocations);
    CHECK(s.game.stats().resumes > earlier.resumes + 4000);
}

TEST(a_handle_gives_a_move_only_result_wherever_it_was_moved) {
    stage s;
    std::vector<rt::handle<std::unique_ptr<int>>> handles;
    for (int i = 0; i < 9; i++) handles.push_back(s.game.spawn(later(0.1, std::make_unique<int>(i))));
    handles.erase(handles.begin());
    auto last = s.game.spawn(std::move(handles.back()));
    s.run_to_end();
    CHECK(**handles[0].result() == 1 && **last.result() == 8 && !handles.back());
}

TEST(handles_and_scopes_may_outlive_the_runtime) {
    rt::scope level;
    rt::handle<int> task;
    {
        stage s;
        level = s.game.scope();
        task = level.spawn(later(1, 1));
    }
    CHECK(task.state() == CORORT_CANCELLED && !task.pause() && !level.spawn(at_once(1)) && !level.count());
    CHECK(!level.after(1, [] {}) && !level.scope() && !level.hold());
}

TEST(an_empty_scope_is_not_the_root) {
    stage s;
    rt::scope first = s.game.scope(), second = std::move(first);
    CHECK(!first.spawn(later(1, 1)) && !s.game.has_work()); // NOLINT(bugprone-use-after-move)
    second.spawn(watched(s, "replaced", 1));
    second = s.game.scope();
    SAME(s.noted(), "~replaced");
}

TEST(all_race_and_timeout_give_typed_results) {
    stage s;
    s.game.spawn([](stage &s) -> rt::task<> {
        double x = 0;
        auto [number, text, nothing, arrived] =
            co_await rt::all(later(0.2, 7), later(0.1, "text"), rt::seconds(0.3), rt::tween(x, 2, 0.1));
        CHECK(number == 7 && text == std::string("text") && arrived && x == 2 && s.game.stats().frames == 18);

        auto winner = co_await rt::race(watched(s, "loser", 9), later(0.1, 5), later(0.1, 6));
        CHECK(winner.index() == 1 && std::get<1>(winner) == 5);
        SAME(s.noted(), "~loser");
        CHECK((co_await rt::race(at_once(1), watched(s, "unstarted", 9))).index() == 0 && s.noted().empty());

        CHECK(co_await rt::timeout(0.5, later(0.5, 3)) == 3);
        CHECK(!co_await rt::timeout(0.5, later(0.6, 3)));
        CHECK(co_await rt::timeout(1, rt::all(rt::next_frame, rt::timeout(0.1, rt::seconds(5)))));

        std::vector<rt::task<int>> many;
        for (int i = 0; i < 3; i++) many.push_back(later(0.3 - i * 0.1, i));
        std::vector<int> results = co_await rt::all(std::move(many));
        CHECK(results.size() == 3 && results[0] == 0 && results[2] == 2);
        co_await rt::all();
        s.note("end");
    }(s));
    s.run_to_end();
    SAME(s.noted(), "end");
}

TEST(signals_and_times_win_races_in_order_and_with_their_values) {
    stage s;
    rt::signal hit = s.game.signal();
    s.game.spawn([](stage &s, rt::signal &hit) -> rt::task<> {
        s.game.after(0.1, [&] { hit.fire(7, "head"); });
        auto winner = co_await rt::race(watched(s, "loser", 9), hit, rt::seconds(5));
        CHECK(winner.index() == 1 && std::get<1>(winner) == rt::values({int64_t{7}, std::string("head")}));
        CHECK((co_await rt::race(later(0.1, 1), rt::seconds(0.1))).index() == 0);
        CHECK((co_await rt::race(hit, rt::seconds(0))).index() == 1);

        auto fire_at_once = [](rt::signal &hit) -> rt::task<> {
            hit.fire();
            co_await rt::seconds(9);
        };
        CHECK((co_await rt::race(hit, fire_at_once(hit))).index() == 0);

        s.game.after(0.1, [&] { hit.fire(); });
        CHECK(co_await rt::timeout(1, hit) == rt::values());
        CHECK(!co_await rt::timeout(0.1, hit));
        s.note("end");
    }(s, hit));
    s.run_to_end();
    SAME(s.noted(), "~loser end");
}

TEST(cpp_and_lua_tasks_wait_for_race_and_kill_each_other) {
    stage s;
    s.game.spawn_string("rt = require 'corort' function twice(x) rt.wait(0.1) return 2 * x, 'twice' end");
    s.game.spawn(later(0.1, 20)).push(s.game.lua());
    lua_setglobal(s.game.lua(), "quick");
    s.game.spawn(watched(s, "slow", 9)).push(s.game.lua());
    lua_setglobal(s.game.lua(), "slow");
    s.game.spawn([](stage &s) -> rt::task<> {
        auto self = co_await rt::current;
        rt::values won = co_await self.spawn_string("return rt.wait(rt.race { slow, quick })");
        CHECK(won.size() == 2 && std::get<int64_t>(won[0]) == 2 && std::get<int64_t>(won[1]) == 20);
        rt::values doubled = co_await self.spawn_global("twice", 1.5);
        CHECK(std::get<double>(doubled[0]) == 3 && std::get<std::string>(doubled[1]) == "twice");
        rt::basic_handle sleeper = self.spawn_string("rt.wait(9)");
        CHECK(!co_await rt::timeout(0.1, sleeper));
        CHECK(sleeper.state() == CORORT_CANCELLED);
        s.note("end");
    }(s));
    s.run_to_end();
    SAME(s.noted(), "~slow end");
}

TEST(signals_reach_waiters_and_connections) {
    stage s;
    rt::signal hit = s.game.signal();
    rt::scope near_by = s.game.scope(), far_off = s.game.scope();
    auto first = near_by.spawn(hit), second = far_off.spawn(hit);
    {
        rt::guard connection =
            s.game.connect(hit, [&](const rt::values &fired) { s.note(std::get<4>(fired[1])); });
        near_by.fire(hit, 1);
        s.step();
        CHECK(first.result() && !second.result());
        hit.fire(2, "head", nullptr, true);
    }
    hit.fire(3, "unheard");
    s.step();
    CHECK(second.result()->size() == 4 && std::get<bool>(second.result()->back()));
    SAME(s.noted(), "head");
}

TEST(a_channel_makes_its_sender_wait) {
    stage s;
    rt::channel pipe = s.game.channel(1);
    s.game.spawn([](rt::channel &pipe) -> rt::task<> {
        for (int i = 1; i <= 3; i++) co_await pipe.send(i);
        pipe.close();
    }(pipe));
    CHECK(pipe.size() == 1 && !pipe.try_send(9));
    auto sum = s.game.spawn([](rt::channel &pipe) -> rt::task<int64_t> {
        for (int64_t total = 0;;) {
            rt::value next = co_await pipe;
            if (!next.index()) co_return total;
            total = 10 * total + std::get<int64_t>(next);
        }
    }(pipe));
    s.run_to_end();
    CHECK(*sum.result() == 123);
}

TEST(timers_and_tweens_are_steered_through_their_handles) {
    stage s;
    int calls = 0;
    double x = 0;
    auto timer = s.game.every(0.5, [&, alive = witness(s, "timer")] { return ++calls < 2; });
    auto tween = s.game.tween(x, 10, 1);
    s.step(15);
    CHECK(timer.remaining() == 0.25 && tween.progress().done == 0.25 && x == 2.5);
    CHECK(timer.finish() && calls == 1 && tween.seek(0.5) && x == 5 && tween.reverse());
    auto arrived = s.game.spawn(tween);
    s.run_to_end();
    CHECK(x == 0 && calls == 2 && *arrived.result() && !timer.restart());
    SAME(s.noted(), "~timer");
}

TEST(a_spring_is_awaited_and_given_new_goals) {
    stage s;
    double x = 0;
    float y = 0;
    auto spring = s.game.spring(x, 10, {.damping = 0.5});
    auto arrived = s.game.spawn(rt::spring(y, 3, {.frequency = 5}));
    s.step(5);
    double turned_at = x;
    CHECK(spring.to(turned_at));
    s.step();
    CHECK(x > turned_at);
    s.run_to_end();
    CHECK(x == turned_at && y == 3 && *arrived.result() && !spring.to(0));
}

TEST(a_scope_is_held_skipped_and_awaited) {
    stage s;
    rt::scope scene = s.game.scope();
    rt::signal key = s.game.signal();
    float door = 0;
    scene.spawn([](float &door, rt::signal &key) -> rt::task<> {
        co_await rt::tween(door, 3, 10);
        co_await rt::skippable(key);
        co_await rt::skippable(rt::until([] { return false; }));
    }(door, key));
    auto emptied = s.game.spawn(scene);
    {
        auto menu = scene.hold();
        s.step(5);
        CHECK(door == 0 && scene.state() == CORORT_PAUSED && scene.count() == 2);
    }
    CHECK(!scene.skip() && door == 3);
    s.step();
    CHECK(emptied.state() == CORORT_DONE);
    scene.spawn(key);
    HAS(scene.skip().value_or(""), "signal");
}

TEST(a_lambda_runs_on_the_pool) {
    stage s;
    auto squared = s.game.spawn(rt::work([number = std::make_unique<int>(12)] { return *number * *number; }));
    s.run_to_end();
    CHECK(*squared.result() == 144);
}

#ifndef WITHOUT_THREADS
TEST(a_lambda_outlasts_the_kill_of_its_waiter) {
    stage s;
    auto stage_of_job = std::make_shared<std::atomic<int>>(0);
    auto endless = s.game.spawn(rt::work([stage_of_job](rt::job job) {
        for (*stage_of_job = 1; !job.cancelled();) job.progress(1, 2);
        *stage_of_job = 2;
    }));
    while (!*stage_of_job) s.step();
    endless.kill();
    while (stage_of_job.use_count() > 1) s.step();
    CHECK(*stage_of_job == 2);
}
#endif

TEST(listings_show_where_a_task_was_started_and_where_it_is) {
    stage s;
    std::string at, started = (s.game.spawn(
                                   [](std::string &at) -> rt::task<> { // clang-format off
        at = line_here(); co_await rt::timeout(9, rt::seconds(5));
    }(at), {.name = "guard"}, rt::location::current()), line_here()); // clang-format on
    HAS(s.game.dump(), "task \"guard\" at ");
    HAS(s.game.dump(), (at + " waits for the timeout").c_str());
    auto row = s.game.spawn_string("return require('corort').tasks()[1].started_at");
    HAS(std::get<std::string>(row.results().at(0)), started.c_str());
    CHECK(s.game.dump().find("combinators.hpp") == std::string::npos);
}

TEST(a_task_can_fail_without_an_exception) {
    stage s;
    auto failed = s.game.spawn([](stage &s) -> rt::task<> {
        witness alive(s, "task");
        co_await rt::all(rt::seconds(1), rt::fail("no path"));
        s.note("never");
    }(s));
    CHECK(failed.state() == CORORT_FAILED && failed.error_message() == "no path");
    std::string report = s.reported();
    HAS(report, "corort: no path");
    CHECK(report.find("corort: ", 1) == std::string::npos);
    SAME(s.noted(), "~task");
}

TEST(awaiting_a_spent_task_or_another_runtimes_handle_fails) {
    stage s, other;
    s.game.spawn([]() -> rt::task<> {
        rt::task<int> once = at_once(1);
        co_await once;
        co_await once;
    }());
    HAS(s.reported(), "awaited already");
    s.game.spawn(other.game.spawn(later(1, 1)));
    HAS(s.reported(), "another runtime");
}

#if !CORORT_EXCEPTIONS
TEST(without_exceptions_a_refusal_is_false_and_an_error_fails_the_waiter) {
    stage s;
    CHECK(!s.game.step(-1) && !s.game.spawn_string("syntax error"));
    HAS(s.game.last_error(), "syntax error");
    s.game.spawn([](stage &s) -> rt::task<> {
        witness alive(s, "waiter");
        co_await s.game.spawn_string("require('corort').wait() error('boom')");
    }(s));
    s.step();
    HAS(s.reported(), "boom");
    SAME(s.noted(), "~waiter");
    float x = 0;
    s.game.spawn(rt::tween(x, 1, 1, {.ease = "wobble"}));
    HAS(s.reported(), "unknown ease");
}
#endif
