/* Making and destroying a runtime, and what its config sets. */
#include "fixture.h"

#include <criterion/redirect.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>

BARE_TEST(create, the_linked_version_is_the_headers) {
    cr_assert_str_eq(corort_version(), CORORT_VERSION);
}

BARE_TEST(create, every_status_has_a_text_of_its_own) {
    for (corort_status a = CORORT_OK; a <= CORORT_ERROR_BUSY; a++) {
        cr_assert_str_not_empty(corort_status_text(a));
        for (corort_status b = CORORT_OK; b < a; b++)
            cr_assert_str_neq(corort_status_text(a), corort_status_text(b));
    }
    cr_assert_not_null(corort_status_text((corort_status)1000));
}

BARE_TEST(create, a_null_config_gives_the_defaults_and_reports_on_stderr) {
    cr_redirect_stderr();
    corort *plain = NULL;
    OK(corort_create(NULL, &plain));
    OK(corort_spawn_string(plain, "require('corort').wait(0.1) error('out of mana')", "wizard", NULL));
    int frames = 0;
    for (; corort_has_work(plain); frames++) OK(corort_step(plain, FRAME));
    cr_assert_eq(frames, 6);
    OK(corort_destroy(plain));

    char printed[TEXT_SIZE] = "";
    cr_assert_eq(fclose(stderr), 0);
    cr_assert_gt(fread(printed, 1, sizeof printed - 1, cr_get_redirected_stderr()), 0);
    CONTAINS(printed, "wizard:1: out of mana");
}

static void check_refused(const char *field, corort_config config) {
    corort *made = (corort *)&config;
    RETURNS(ARGUMENT, corort_create(&config, &made));
    cr_assert_null(made);
    CONTAINS(corort_last_error(NULL), field);
}

static void finish_nothing(void *user, void *ticket) {
    (void)user, (void)ticket;
}

BARE_TEST(create, a_bad_config_is_refused_with_its_field) {
    RETURNS(ARGUMENT, corort_create(NULL, NULL));
    CONTAINS(corort_last_error(NULL), "`out` is NULL");
    check_refused("config.size", (corort_config){.size = 1});
    check_refused("config.fixed_step", (corort_config){.fixed_step = -1});
    check_refused("config.fixed_step", (corort_config){.fixed_step = NAN});
    check_refused("config.fixed_step", (corort_config){.fixed_step = INFINITY});
    check_refused("config.lazy_budget", (corort_config){.lazy_budget = -1});
    check_refused("config.lazy_budget", (corort_config){.lazy_budget = NAN});
    check_refused("config.watchdog", (corort_config){.watchdog = -1});
    check_refused("config.watchdog", (corort_config){.watchdog = NAN});
    check_refused("config.job_budget", (corort_config){.job_budget = NAN});
    check_refused("config.gc_budget", (corort_config){.gc_budget = NAN});
    check_refused("config.max_depth", (corort_config){.max_depth = 65});
    check_refused("config.libraries", (corort_config){.libraries = CORORT_LIBS_ALL + 1});
    check_refused("config.finish_work", (corort_config){.finish_work = finish_nothing});
    lua_State *hosts = luaL_newstate();
    check_refused("config.memory_limit", (corort_config){.lua = hosts, .memory_limit = 1 << 20});
    lua_close(hosts);
}

RUNTIME_TEST(create, a_failure_says_why_until_the_next_success) {
    corort *made;
    RETURNS(STATE, corort_create(&(corort_config){.lua = L}, &made));
    CONTAINS(corort_last_error(NULL), "config.lua already has a runtime");
    RETURNS(MEMORY, corort_create(&(corort_config){.memory_limit = 1000}, &made));
    CONTAINS(corort_last_error(NULL), "config.memory_limit");
    OK(corort_create(NULL, &made));
    CONTAINS(corort_last_error(NULL), "the runtime is NULL");
    OK(corort_destroy(made));
}

BARE_TEST(create, fails_cleanly_without_memory) {
    corort_config config = counted_config();
    corort *made = NULL;
    memory.refuse = true;
    RETURNS(MEMORY, corort_create(&config, &made));
    cr_assert_null(made);
}

RUNTIME_TEST(create, lua_memory_comes_from_the_hosts_allocator) {
    size_t before = memory.bytes;
    spawn("big = string.rep('x', 4000000)");
    cr_assert_geq(memory.bytes, before + 3900000);
}

RUNTIME_TEST(create, worker_memory_comes_from_the_hosts_allocator) {
    size_t before = memory.allocations;
    spawn("rt.work(function() local all = {} for i = 1, 5000 do all[i] = string.rep('x', 2000) end end)");
    run_to_end();
    cr_assert_geq(memory.allocations, before + 5000);
}

static int note_runtime(lua_State *caller) {
    note(corort_from_lua(caller) == rt ? "ours" : "other");
    return 0;
}

RUNTIME_TEST(create, a_state_and_its_coroutines_know_their_runtime) {
    cr_assert_eq(corort_from_lua(L), rt);
    cr_assert_eq(corort_user(rt), &memory);
    lua_register(L, "whose", note_runtime);
    spawn("whose() coroutine.wrap(whose)()");
    NOTED("ours ours");

    lua_State *stranger = luaL_newstate();
    cr_assert_null(corort_from_lua(stranger));
    lua_close(stranger);
}

static int has_runtime(lua_State *caller) {
    lua_pushboolean(caller, corort_from_lua(caller) != NULL);
    return 1;
}

static void bind_worker(void *user, lua_State *worker) {
    if (user == &memory) lua_register(worker, "has_runtime", has_runtime);
}

BARE_TEST(create, open_worker_prepares_a_state_that_has_no_runtime) {
    corort_config config = counted_config();
    config.open_worker = bind_worker;
    open_runtime(config);
    spawn("note(rt.wait(rt.work(function() return has_runtime() end)))");
    run_to_end();
    NOTED("false");
}

static void refuse_worker(void *user, lua_State *worker) {
    (void)user;
    luaL_error(worker, "no physics module");
}

BARE_TEST(create, an_error_in_open_worker_fails_the_job) {
    corort_config config = counted_config();
    config.open_worker = refuse_worker;
    open_runtime(config);
    spawn("rt.work(function() end)");
    run_to_end();
    REPORTED("no physics module");
}

RUNTIME_TEST(create, the_error_hook_gets_every_field) {
    OK(corort_spawn_string(rt, "\nrt.spawn({ name = 'boss' }, function()\nrt.wait() error('no arena') end)",
                           "ai.lua", NULL));
    step(1);
    REPORTED("no arena");
    cr_assert_str_eq(last_report.message, "ai.lua:3: no arena");
    cr_assert_str_eq(last_report.name, "boss");
    cr_assert_str_eq(last_report.started_at, "ai.lua:2");
    CONTAINS(last_report.traceback, "ai.lua:3");
    cr_assert_eq(last_report.text[strlen(last_report.text) - 1], '\n');
    cr_assert_eq(stats().errors, 1);
}

RUNTIME_TEST(create, a_scripts_handler_comes_before_the_error_hook) {
    spawn("rt.on_error(function(report) note(report.error) end) rt.spawn(error, 'mine', 0)");
    step(1);
    NOTED("mine");
    cr_assert_eq(stats().errors, 0);
}

BARE_TEST(create, sets_the_fixed_step_and_its_cap) {
    corort_config config = counted_config();
    config.fixed_step = 0.1;
    config.max_fixed_steps = 3;
    open_runtime(config);
    int steps = 0;
    OK(corort_begin_frame(rt, 0.25, &steps));
    cr_assert_eq(steps, 2);
    OK(corort_end_frame(rt));
    OK(corort_begin_frame(rt, 10, &steps));
    cr_assert_eq(steps, 3);
    OK(corort_end_frame(rt));
}

BARE_TEST(create, sets_the_lazy_batch) {
    corort_config config = counted_config();
    config.lazy_batch = 2;
    open_runtime(config);
    spawn("for i = 1, 3 do rt.defer({ segment = 'lazy' }, note, i) end");
    step(1);
    NOTED("1 2");
    step(1);
    NOTED("3");
}

BARE_TEST(create, sets_the_lazy_budget) {
    corort_config config = counted_config();
    config.lazy_budget = 0.001;
    open_runtime(config);
    spawn("for i = 1, 3 do rt.defer({ segment = 'lazy' }, function()\n"
          "  local stop = rt.clock() + 0.002 repeat until rt.clock() > stop note(i) end) end");
    step(1);
    NOTED("1");
}

BARE_TEST(limits, max_tasks_refuses_one_more_until_one_ends) {
    corort_config config = counted_config();
    config.max_tasks = 2;
    open_runtime(config);
    corort_task first = spawn("rt.wait(1)");
    spawn("rt.wait(1)");
    REFUSED(LIMIT, corort_spawn_string(rt, "note('third')", NULL, NULL));
    CONTAINS(corort_last_error(rt), "max_tasks");
    OK(corort_kill(rt, first));
    spawn("note('fourth')");
    NOTED("fourth");
}

static int spawn_deeper(lua_State *caller) {
    (void)caller;
    corort_status status = corort_spawn_string(rt, "note('in') deeper()", NULL, NULL);
    if (status == CORORT_ERROR_LIMIT) note("limit");
    return 0;
}

BARE_TEST(limits, max_depth_stops_spawns_inside_spawns) {
    corort_config config = counted_config();
    config.max_depth = 3;
    open_runtime(config);
    lua_register(L, "deeper", spawn_deeper);
    spawn("note('in') deeper()");
    NOTED("in in in limit");
    CONTAINS(corort_last_error(rt), "max_depth");
}

BARE_TEST(limits, the_memory_limit_fails_only_the_greedy_task) {
    corort_config config = counted_config();
    config.memory_limit = 4U << 20;
    open_runtime(config);
    spawn("rt.wait(rt.frames(2)) note('spared')");
    spawn("rt.wait() local hoard = {} for i = 1, math.huge do hoard[i] = { i } end");
    step(2);
    REPORTED("memory limit");
    NOTED("spared");
}

static void check_watchdog(bool no_signals) {
    corort_config config = counted_config();
    config.watchdog = 0.5;
    config.no_signals = no_signals;
    open_runtime(config);
    spawn("rt.wait()\nwhile true do end");
    spawn("rt.wait() note('spared')");
    step(1);
    REPORTED("watchdog");
    CONTAINS(last_report.text, "script:2");
    NOTED("spared");
}

BARE_TEST(limits, the_watchdog_stops_an_endless_task) {
    check_watchdog(false);
}

BARE_TEST(limits, no_signals_stops_loops_without_a_handler) {
    check_watchdog(true);
    spawn("local rt = rt\n"
          "local job = rt.work(function() rt.progress(1, 1) while true do end end)\n"
          "rt.wait_until(function() return job:progress() == 1 end) job:kill()");
    run_to_end();
    close_runtime();

    struct sigaction installed;
    cr_assert_eq(sigaction(SIGURG, NULL, &installed), 0);
    cr_assert(installed.sa_handler == SIG_DFL);
}

RUNTIME_TEST(destroy, runs_cleanups_newest_first) {
    spawn("rt.finally(note) rt.wait(math.huge)");
    spawn("local _ <close> = setmetatable({}, { __close = function() note('closed') end }) rt.wait(9)");
    close_runtime();
    NOTED("closed cancelled");
}

RUNTIME_TEST(destroy, reports_errors_that_are_still_pending) {
    spawn("error('last words')");
    close_runtime();
    REPORTED("last words");
}

RUNTIME_TEST(destroy, is_allowed_in_the_middle_of_a_frame) {
    spawn("rt.finally(note) rt.wait(rt.end_of_frame) note('ran')");
    OK(corort_begin_frame(rt, FRAME, NULL));
    OK(corort_run_segment(rt, CORORT_SEGMENT_LATE));
    close_runtime();
    NOTED("cancelled");
}

RUNTIME_TEST(destroy, stops_workers_in_endless_loops) {
    spawn("local rt = rt\n"
          "local function spin() rt.progress(1, 1) while true do end end\n"
          "local a, b = rt.work(spin), rt.work({ dedicated = true }, spin)\n"
          "rt.wait_until(function() return a:progress() + b:progress() == 2 end)");
    while (stats().tasks) step(1);
    cr_assert_eq(stats().jobs, 2);
    close_runtime();
}

static int abandon(lua_State *caller) {
    OK(corort_abandon(corort_from_lua(caller)));
    return 0;
}

RUNTIME_TEST(destroy, abandon_reports_pending_errors_and_runs_no_cleanup) {
    lua_register(L, "abandon", abandon);
    spawn("rt.finally(note) rt.work(function() while true do end end) rt.wait(9)");
    spawn("rt.spawn(error, 'pending') abandon()");
    REPORTED("pending");
    NOTED("");
}

static int note_extra_space(lua_State *thread) {
    note(*(const char **)lua_getextraspace(thread));
    return 0;
}

RUNTIME_TEST(create, every_script_sees_the_extra_space_that_the_host_set_last) {
    static const char *const owners[] = {"old", "new"};
    lua_register(L, "look", note_extra_space);
    for (int i = 0; i < 2; i++) {
        *(const char **)lua_getextraspace(L) = owners[i];
        spawn("look(); rt.after(0, look); rt.wait(rt.timeout(0, rt.when(look))); rt.finally(look)");
        step(3);
        NOTED(i ? "new new new new new" : "old old old old old");
    }
}

static void leave_if_told_why(void *user, const corort_report *report) {
    (void)user;
    _Exit(strstr(report->text, "a forgotten pcall") ? 42 : 1);
}

Test(create, an_unprotected_error_is_reported_before_lua_aborts, .exit_code = 42) {
    corort_config config = {.on_error = leave_if_told_why};
    cr_assert_eq(corort_create(&config, &rt), CORORT_OK);
    luaL_error(corort_lua(rt), "a forgotten pcall");
}
