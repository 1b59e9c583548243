/* Native work on other threads. */
#include "fixture.h"

#include <pthread.h>

typedef struct probe {
    atomic_bool started, may_return, saw_cancel;
    atomic_int runs, finishes, releases;
    atomic_bool released;
    pthread_t ran_on, finished_on, released_on;
} probe;

static probe seen;
static corort_job_options next_job;

static void run_until_allowed(void *user, corort_job *job) {
    probe *self = user;
    self->ran_on = pthread_self();
    self->runs++;
    corort_job_progress(job, 3, 4);
    self->started = true;
    while (!self->may_return && !corort_job_cancelled(job)) nap();
    self->saw_cancel = corort_job_cancelled(job);
}

static void run_deaf(void *user, corort_job *job) {
    (void)job;
    probe *self = user;
    self->ran_on = pthread_self();
    self->started = true;
    await_flag(&self->may_return);
}

static int finish_with_results(void *user, lua_State *caller) {
    probe *self = user;
    self->finished_on = pthread_self();
    self->finishes++;
    cr_assert_eq(self->releases, 0);
    lua_pushinteger(caller, 42);
    lua_pushliteral(caller, "paths");
    return 2;
}

static int finish_with_error(void *user, lua_State *caller) {
    (void)user;
    return luaL_error(caller, "no route");
}

static void count_release(void *user) {
    probe *self = user;
    self->released_on = pthread_self();
    self->releases++;
    self->released = true;
}

static int start_job(lua_State *caller) {
    corort_push_job(caller, &next_job);
    return 1;
}

static void bind_job(void) {
    next_job = (corort_job_options){.size = sizeof next_job,
                                    .name = "pathfinder",
                                    .run = run_until_allowed,
                                    .finish = finish_with_results,
                                    .release = count_release,
                                    .user = &seen};
    lua_register(L, "start_job", start_job);
}

static void step_until_released(void) {
    while (!seen.released) {
        OK(corort_sleep(rt, 0.001));
        step(1);
    }
}

static void check_calls(int runs, int finishes) {
    if (rt) close_runtime();
    cr_assert_eq(seen.runs, runs);
    cr_assert_eq(seen.finishes, finishes);
    cr_assert_eq(seen.releases, 1);
    cr_assert(pthread_equal(seen.released_on, pthread_self()));
}

static void check_whole_job(bool dedicated) {
    bind_job();
    next_job.dedicated = dedicated;
    spawn("job = start_job() note(rt.wait(job))");
    await_flag(&seen.started);
    step(1);
    spawn("local done, total = job:progress() note(done == 3, total == 4)");
    NOTED("true true");
    cr_assert_eq(stats().jobs, 1);
    CONTAINS(corort_dump(rt, false), "pathfinder");
    seen.may_return = true;
    run_to_end();
    NOTED("42 paths");
    cr_assert_not(seen.saw_cancel);
    cr_assert_not(pthread_equal(seen.ran_on, pthread_self()));
    cr_assert(pthread_equal(seen.finished_on, pthread_self()));
    check_calls(1, 1);
}

RUNTIME_TEST(job, runs_on_the_pool_and_finishes_on_the_runtimes_thread) {
    check_whole_job(false);
}

RUNTIME_TEST(job, runs_on_a_thread_of_its_own) {
    check_whole_job(true);
}

RUNTIME_TEST(job, needs_only_run) {
    bind_job();
    next_job = (corort_job_options){.size = sizeof next_job, .run = run_until_allowed, .user = &seen};
    seen.may_return = true;
    spawn("note(start_job():join())");
    run_to_end();
    NOTED("done");
}

RUNTIME_TEST(job, fails_when_finish_raises) {
    bind_job();
    next_job.finish = finish_with_error;
    seen.may_return = true;
    spawn("local ok, why = pcall(rt.wait, start_job()) note(ok, why:match('no route'))");
    run_to_end();
    NOTED("false no route");
    check_calls(1, 0);
}

RUNTIME_TEST(job, is_cancelled_with_its_owner) {
    bind_job();
    corort_task owner = spawn("rt.wait(start_job())");
    await_flag(&seen.started);
    OK(corort_kill(rt, owner));
    step_until_released();
    cr_assert(seen.saw_cancel);
    check_calls(1, 0);
}

RUNTIME_TEST(job, killed_before_it_starts_is_only_released) {
    bind_job();
    /* More endless jobs than the pool has threads keep the next one in the queue. */
    corort_task blockers = spawn("for _ = 1, 64 do rt.work(function() while true do end end) end");
    spawn("start_job():kill()");
    OK(corort_kill(rt, blockers));
    step_until_released();
    check_calls(0, 0);
}

RUNTIME_TEST(job, born_cancelled_is_only_released) {
    bind_job();
    spawn("rt.current():kill() note(start_job():status())");
    NOTED("cancelled");
    check_calls(0, 0);
}

RUNTIME_TEST(job, paused_holds_its_results) {
    bind_job();
    corort_task owner = spawn("note(rt.wait(start_job()))");
    OK(corort_pause(rt, owner));
    seen.may_return = true;
    await_flag(&seen.started);
    for (int i = 0; i < 20; i++) {
        nap();
        step(1);
    }
    NOTED("");
    OK(corort_resume(rt, owner));
    run_to_end();
    NOTED("42 paths");
    check_calls(1, 1);
}

RUNTIME_TEST(job, is_cancelled_and_released_by_destroy) {
    bind_job();
    spawn("start_job()");
    await_flag(&seen.started);
    check_calls(1, 0);
    cr_assert(seen.saw_cancel);
}

RUNTIME_TEST(job, without_run_raises_and_is_released) {
    bind_job();
    next_job.run = NULL;
    spawn("note((pcall(start_job)))");
    NOTED("false");
    check_calls(0, 0);
}

static int start_job_without_memory(lua_State *caller) {
    memory.refuse = true;
    return start_job(caller);
}

RUNTIME_TEST(job, without_memory_raises_and_is_released) {
    bind_job();
    lua_pushcfunction(L, start_job_without_memory);
    int outcome = lua_pcall(L, 0, 0, 0);
    memory.refuse = false;
    cr_assert_neq(outcome, LUA_OK);
    lua_pop(L, 1);
    check_calls(0, 0);
}

static void check_left_behind(bool dedicated) {
    bind_job();
    next_job.run = run_deaf;
    next_job.dedicated = dedicated;
    spawn("start_job()");
    await_flag(&seen.started);
    corort_status status = corort_destroy(rt);
    rt = NULL;
    cr_assert_eq(status, CORORT_ERROR_BUSY);
    cr_assert_eq(seen.releases, 0);

    seen.may_return = true;
    await_flag(&seen.released);
    cr_assert(pthread_equal(seen.released_on, seen.ran_on));
    cr_assert_eq(seen.finishes, 0);
    for (int i = 0; i < 5000 && !ledger_is_settled(&memory); i++) nap();
    cr_assert_eq(seen.releases, 1);
}

RUNTIME_TEST(job, stuck_on_the_pool_is_left_behind_and_cleans_up_after_itself) {
    check_left_behind(false);
}

RUNTIME_TEST(job, stuck_on_its_own_thread_is_left_behind_and_cleans_up_after_itself) {
    check_left_behind(true);
}
