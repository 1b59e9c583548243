/* A host's own job system. This one has no threads: each test says when work is run. */
#include "fixture.h"

#include <math.h>
#include <pthread.h>

enum { SLOTS = 64 };

static struct {
    struct slot {
        void (*run)(void *work);
        void *work;
        int finishes;
    } slots[SLOTS];
    int taken, done, refusals;
    bool full, runs_at_once;
} crew;

static void run_all(void) {
    while (crew.done < crew.taken) {
        const struct slot *slot = &crew.slots[crew.done++];
        slot->run(slot->work);
    }
}

static bool enqueue(void *user, void (*run)(void *work), void *work, void **ticket) {
    cr_assert_eq(user, corort_user(rt));
    if (crew.full && !crew.runs_at_once) {
        crew.refusals++;
        return false;
    }
    cr_assert_lt(crew.taken, SLOTS);
    crew.slots[crew.taken] = (struct slot){run, work, 0};
    *ticket = &crew.slots[crew.taken++];
    if (crew.runs_at_once) run_all();
    return !crew.full;
}

static void finish(void *user, void *ticket) {
    (void)user;
    struct slot *slot = ticket;
    cr_assert_lt(slot - crew.slots, crew.done, "finished before it was run");
    slot->finishes++;
}

static corort_config hosted_config(void) {
    corort_config config = counted_config();
    config.enqueue_work = enqueue;
    config.finish_work = finish;
    return config;
}

static void run_frames(void) {
    for (int frame = 0; frame < 100 && corort_has_work(rt); frame++) {
        run_all();
        step(1);
    }
    cr_assert_not(corort_has_work(rt));
}

static void close_and_check_tickets(void) {
    close_runtime();
    cr_assert_gt(crew.taken, 0);
    for (int i = 0; i < crew.taken; i++) cr_assert_eq(crew.slots[i].finishes, 1);
}

static const char EVERY_KIND_OF_JOB[] =
    "note(rt.wait(rt.work(math.abs, -1)))\n"
    "local half = rt.threaded(function(n) return coroutine.yield(n + 1) + 1 end)\n"
    "note(half:switch(1)) note(half:switch(2))\n"
    "local gate = rt.channel()\n"
    "local reader = rt.work(function() return gate:recv() end)\n"
    "rt.wait(rt.frames(2))\n"
    "rt.work(function() gate:send(4) end)\n"
    "note(rt.wait(reader))";

BARE_TEST(job_system, runs_every_leg_and_nothing_else_does) {
    open_runtime(hosted_config());
    spawn(EVERY_KIND_OF_JOB);
    OK(corort_sleep(rt, 0.02));
    step(2);
    NOTED("");
    cr_assert(isinf(corort_next_wake(rt)));
    run_frames();
    NOTED("1 2 3 4");
    close_and_check_tickets();
}

BARE_TEST(job_system, may_run_work_before_it_returns) {
    open_runtime(hosted_config());
    crew.runs_at_once = true;
    spawn(EVERY_KIND_OF_JOB);
    NOTED("");
    run_frames();
    NOTED("1 2 3 4");
    close_and_check_tickets();
}

BARE_TEST(job_system, needs_no_finish) {
    corort_config config = hosted_config();
    config.finish_work = NULL;
    open_runtime(config);
    spawn(EVERY_KIND_OF_JOB);
    run_frames();
    NOTED("1 2 3 4");
}

BARE_TEST(job_system, that_is_full_is_asked_again_in_order) {
    open_runtime(hosted_config());
    crew.full = true;
    spawn("for i = 1, 3 do rt.work(math.abs, i):on_end(function(_, n) note(n) end) end");
    cr_assert_lt(corort_next_wake(rt), 1);
    int refusals = crew.refusals;
    step(1);
    cr_assert_gt(crew.refusals, refusals);
    crew.full = false;
    while (crew.taken < 3) OK(corort_sleep(rt, 0.005));
    run_frames();
    NOTED("1 2 3");
    close_and_check_tickets();
}

BARE_TEST(job_system, that_stays_full_leaves_nothing_behind) {
    open_runtime(hosted_config());
    crew.full = true;
    spawn("rt.work(os.time) rt.work(os.time):kill()");
    step(1);
}

BARE_TEST(job_system, that_runs_work_and_then_refuses_it_is_taken_at_its_deed) {
    open_runtime(hosted_config());
    crew.full = crew.runs_at_once = true;
    spawn(EVERY_KIND_OF_JOB);
    run_frames();
    NOTED("1 2 3 4");
    close_and_check_tickets();
}

BARE_TEST(job_system, that_runs_work_twice_does_no_harm) {
    open_runtime(hosted_config());
    spawn("local seen = rt.channel() rt.wait(rt.work(function() seen:send(1) end)) note(#seen)");
    run_all();
    crew.slots[0].run(crew.slots[0].work);
    crew.slots[0].run(NULL);
    run_frames();
    crew.slots[0].run(crew.slots[0].work);
    NOTED("1");
    close_and_check_tickets();
}

BARE_TEST(job_system, may_run_work_after_the_runtime_is_gone) {
    open_runtime(hosted_config());
    spawn("rt.work(error, 'ran') rt.work(error, 'ran')");
    corort_status status = corort_destroy(rt);
    rt = NULL;
    cr_assert_eq(status, CORORT_ERROR_BUSY);
    run_all();
    cr_assert(ledger_is_settled(&memory));
    cr_assert_eq(crew.slots[0].finishes + crew.slots[1].finishes, 0);
}

BARE_TEST(job_system, config_is_checked) {
    corort_config config = hosted_config();
    config.enqueue_work = NULL;
    RETURNS(ARGUMENT, corort_create(&config, &rt));
    config = counted_config();
    config.job_budget = -1;
    RETURNS(ARGUMENT, corort_create(&config, &rt));
    config.job_budget = NAN;
    RETURNS(ARGUMENT, corort_create(&config, &rt));
}

BARE_TEST(job_system, is_read_from_a_config_without_its_size) {
    corort_config config = hosted_config();
    config.size = 0;
    open_runtime(config);
    spawn("note(rt.wait(rt.work(math.abs, -1)))");
    run_frames();
    NOTED("1");
    cr_assert_eq(crew.taken, 1);
}

static void count_in_steps(void *user, corort_job *job) {
    for (atomic_int *count = user; !corort_job_cancelled(job); ++*count)
        if (corort_job_yield(job)) return;
}

static atomic_int steps;

static int start_counting(lua_State *caller) {
    corort_push_job(caller, &(corort_job_options){.run = count_in_steps, .user = &steps});
    return 1;
}

RUNTIME_TEST(native_job, that_offers_to_yield_can_be_killed_in_any_build) {
    lua_register(L, "start_counting", start_counting);
    corort_task owner = spawn("job = start_counting() rt.wait(job)");
    for (int advances = 0, seen = 0; advances < 3; advances += steps != seen) {
        seen = steps;
        OK(corort_sleep(rt, 0.001));
        step(1);
    }
    OK(corort_kill(rt, owner));
    spawn("note(job:status())");
    NOTED("cancelled");
    cr_assert_not(corort_job_yield(NULL));
}

#ifdef CORORT_NO_THREADS

static void run_until_cancelled(void *user, corort_job *job) {
    (void)user;
    while (!corort_job_cancelled(job)) continue;
}

static int start_endless(lua_State *caller) {
    corort_push_job(caller, &(corort_job_options){.run = run_until_cancelled});
    return 1;
}

RUNTIME_TEST(native_job, that_never_yields_fails_without_threads) {
    lua_register(L, "start_endless", start_endless);
    spawn("start_endless()");
    run_to_end();
    REPORTED("held up the frames");
}

RUNTIME_TEST(slices, come_from_steps_alone_and_the_host_is_told_not_to_sleep) {
    spawn("note(rt.wait(rt.work(function() for _ = 1, 1e6 do end return 'ended' end)))");
    while (corort_has_work(rt)) {
        cr_assert_eq(corort_next_wake(rt), 0);
        step(1);
    }
    NOTED("ended");
}

#endif

static const char PAK[] = "table.insert(package.searchers, 2, function(name)\n"
                          "  return name == 'level' and load 'return 7' or 'not in the pak' end)\n";

BARE_TEST(job_system, work_that_runs_at_once_finds_a_paks_modules) {
    open_runtime(hosted_config());
    crew.runs_at_once = true;
    spawn(PAK);
    spawn("note((rt.wait(rt.work(require, 'level'))))\n"
          "note((select(2, pcall(rt.wait, rt.work(require, 'none'))):match 'not in the pak'))");
    run_frames();
    NOTED("7 not in the pak");
    close_and_check_tickets();
}

#ifndef WITHOUT_THREADS
static void *run_first_slot(void *unused) {
    (void)unused;
    crew.slots[0].run(crew.slots[0].work);
    return NULL;
}

BARE_TEST(job_system, work_on_another_thread_finds_a_paks_modules) {
    open_runtime(hosted_config());
    spawn(PAK);
    spawn("note((rt.wait(rt.work(require, 'level'))))");
    step(1);
    cr_assert_eq(crew.taken, 1);
    crew.done = 1;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, run_first_slot, NULL), 0);
    run_to_end();
    cr_assert_eq(pthread_join(thread, NULL), 0);
    NOTED("7");
    close_and_check_tickets();
}

BARE_TEST(job_system, work_that_holds_up_the_frames_gives_up_its_search) {
    open_runtime(hosted_config());
    spawn(PAK);
    spawn("note((select(2, pcall(rt.wait, rt.work(require, 'level'))):match 'has run no frame'))");
    run_frames();
    NOTED("has run no frame");
    close_and_check_tickets();
}
#endif
