/* What a runtime shares with its host's process: signals, descriptors, threads and forks. */
#define _DEFAULT_SOURCE /* NOLINT: SA_ONSTACK and RLIMIT_NPROC */
#include "fixture.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPIN "function() require('corort').progress(1) while true do end end"

static void mask_pokes(int how) {
    sigset_t poke;
    sigemptyset(&poke);
    sigaddset(&poke, SIGURG);
    pthread_sigmask(how, &poke, NULL);
}

static bool pokes_are_blocked(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, SIGURG);
}

static void open_watched(void) {
    corort_config config = counted_config();
    config.watchdog = 0.2;
    open_runtime(config);
}

static void run_a_job(void) {
    spawn("note(rt.wait(rt.work(math.abs, -1)))");
    run_to_end();
    NOTED("1");
}

RUNTIME_TEST(pokes, are_handled_on_the_alternate_stack) {
    run_a_job();
    struct sigaction action;
    sigaction(SIGURG, NULL, &action);
    cr_assert(action.sa_flags & SA_ONSTACK);
}

static void do_nothing(void *user, corort_job *job) {
    (void)user, (void)job;
}

static int start_native(lua_State *caller) {
    corort_push_job(caller, &(corort_job_options){.run = do_nothing});
    return 1;
}

RUNTIME_TEST(pokes, reach_threads_that_were_born_deaf) {
    lua_register(L, "start_native", start_native);
    mask_pokes(SIG_BLOCK);
    spawn("start_native()"); /* starts the pool */
    mask_pokes(SIG_UNBLOCK);
    run_a_job();
    mask_pokes(SIG_BLOCK);
    spawn("for _, options in ipairs { {}, { dedicated = true } } do\n"
          "  local job = rt.work(options, " SPIN ")\n"
          "  rt.wait_until(function() return job:progress() == 1 end)\n"
          "  job:kill()\n"
          "end");
    run_to_end();
    close_runtime();
}

BARE_TEST(pokes, reach_a_watched_thread_that_has_blocked_them_since) {
    open_watched();
    mask_pokes(SIG_BLOCK);
    spawn("while true do end");
    REPORTED("watchdog");
    spawn("rt.wait() while true do end");
    step(1);
    REPORTED("watchdog");
    cr_assert(pokes_are_blocked());
}

static int poll_afresh(lua_State *caller) {
    (void)caller;
    while (poll(NULL, 0, 260) < 0) continue;
    return 0;
}

BARE_TEST(pokes, let_a_call_that_starts_afresh_get_to_its_end) {
    open_watched();
    lua_register(L, "poll_afresh", poll_afresh);
    spawn("poll_afresh() while true do end");
    REPORTED("watchdog");
    cr_assert_eq(poll(NULL, 0, 60), 0, "a poke came after the script had ended");
}

BARE_TEST(descriptors, that_are_closed_stay_closed) {
    int input = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    open_runtime(counted_config());
    run_a_job();
    cr_assert_lt(fcntl(STDIN_FILENO, F_GETFD), 0);
    close_runtime();
    dup2(input, STDIN_FILENO);
}

/* Returns its exit status. Criterion's assertions are not for a child. */
static int in_child(int (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(body());
    }
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert(WIFEXITED(status), "the child got signal %d", WTERMSIG(status));
    return WEXITSTATUS(status);
}

static bool script_holds(const char *condition) {
    lua_pushfstring(L, "held = false held = %s", condition);
    corort_spawn_string(rt, lua_tostring(L, -1), NULL, NULL);
    while (lua_getglobal(L, "held") == LUA_TBOOLEAN && !lua_toboolean(L, -1) && !last_report.text[0]) {
        lua_pop(L, 1);
        corort_sleep(rt, 0.001);
        corort_step(rt, FRAME);
    }
    return lua_toboolean(L, -1);
}

static int run_out_of_threads(void) {
    if (getuid() == 0 && setuid(UINT16_MAX - 1) != 0) return 2; /* the limit is not for root */
    struct rlimit limit, usual;
    getrlimit(RLIMIT_NPROC, &usual);
    limit = (struct rlimit){1, usual.rlim_max};
    setrlimit(RLIMIT_NPROC, &limit);
    if (!script_holds("assert(select(2, pcall(rt.work, print)):find 'the system refused')")) return 3;
    setrlimit(RLIMIT_NPROC, &usual);
    return script_holds("rt.wait(rt.work(math.abs, -1))") ? 0 : 4;
}

RUNTIME_TEST(pool, that_cannot_start_is_an_error_and_is_tried_again) {
    cr_assert_eq(in_child(run_out_of_threads), 0);
}

static int destroy(void) {
    return (int)corort_destroy(rt);
}

BARE_TEST(forked_child, can_destroy_a_busy_runtime_and_the_parent_goes_on) {
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test(
        "AddressSanitizer's allocator can stay locked in a child that was forked while a thread used it");
#endif
    open_watched();
    spawn("rt.work(" SPIN ") rt.work({ dedicated = true }, " SPIN ")\n"
          "local gate = rt.channel()\n"
          "for _, options in ipairs { {}, { dedicated = true } } do\n"
          "  rt.work(options, function() gate:recv() end)\n"
          "  rt.threaded(options, coroutine.yield):switch()\n"
          "end\n"
          "rt.finally(function() gate:send(1) end)\n"
          "while true do rt.wait(rt.all { rt.work(os.time), rt.work(os.time) }) end");
    for (int i = 0; i < 20; i++) {
        OK(corort_sleep(rt, 0.001));
        step(1);
        cr_assert_eq(in_child(destroy), CORORT_ERROR_BUSY);
    }
    OK(corort_quit(rt, 0));
    run_a_job();
}

static int carry_on(void) {
    if (!script_holds("rt.wait(rt.work(math.abs, -1))")) return 1;
    corort_spawn_string(rt, "while true do end", NULL, NULL);
    return strstr(last_report.text, "watchdog") ? destroy() : 1;
}

BARE_TEST(forked_child, can_go_on_with_a_runtime_that_had_no_job_under_way) {
    open_watched();
    run_a_job();
    cr_assert_eq(in_child(carry_on), CORORT_OK);
    run_a_job();
}
