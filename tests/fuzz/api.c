/* Sequences of C API calls, good and bad, made from outside and from inside scripts, callbacks and cleanups.
 * No call may crash, unbalance the stack or fail without a message, and nothing may be left at the end. */
#include "../api/ledger.h"

#include <corort/corort.h>
#include <lauxlib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))
#define PICK(array) (array)[next_byte() % (sizeof(array) / sizeof((array)[0]))]

enum { SLOTS = 8 };

/* Each may use rt, `host()`, which makes the next call from inside, and what `host` returns. */
static const char *const SCRIPTS[] = {
    "host()",
    "while true do host() rt.wait() end",
    "rt.finally(host) rt.wait(host())",
    "local _ <close> = setmetatable({}, { __close = host }) rt.wait(0.1) error 'planned'",
    "rt.every(0.05, host)",
    "signal:connect(host) while true do rt.wait(signal) host() end",
    "rt.wait(rt.race { host, rt.when(function() host() end), 1 })",
    "rt.tween({ x = 0 }, 0.2, { x = 1 }, { on_update = host, segment = 'fixed' })",
    "rt.group('a'):skip(0.2)",
    "setmetatable({}, { __gc = host }) collectgarbage()",
    "rt.on_error(host) rt.wait(rt.timeout(0.1, host() or 0))",
    "coroutine.wrap(host)() rt.wait(rt.end_of_frame) host()",
    "this does not compile",
    NULL,
};
static const char *const GROUPS[] = {NULL, "a", "b"};
static const double SECONDS[] = {1.0 / 60, 0.1, 0, 5, 1e300, -1, NAN, INFINITY};

static struct run {
    const uint8_t *input, *end;
    corort *rt;
    corort_task tasks[SLOTS];
    corort_promise *promises[SLOTS];
    int started, ended, jobs, released;
    ledger ledger;
} run;

static _Noreturn void fail(const char *condition, int line) {
    (void)fprintf(stderr, "api.c:%d: not so: %s\n", line, condition);
    abort();
}

static unsigned next_byte(void) {
    return run.input < run.end ? *run.input++ : 0;
}

static corort_segment next_segment(void) {
    return (corort_segment)(next_byte() % 7);
}

static void on_error(void *user, const corort_report *report) {
    (void)user;
    REQUIRE(report->text[0] && report->message && report->traceback && report->name && report->started_at);
}

static void on_end(void *user, corort_task task, corort_state state) {
    (void)user;
    REQUIRE(task && state >= CORORT_DONE);
    run.ended++;
}

static void on_row(void *user, const corort_task_info *info) {
    (void)user;
    REQUIRE(info->id && info->kind[0] && info->state <= CORORT_PAUSED);
}

static void on_span(void *user, const corort_span *span) {
    (void)user;
    REQUIRE(span->name[0]);
}

static void run_job(void *user, corort_job *job) {
    (void)user;
    corort_job_progress(job, 1, 2);
}

static void release_job(void *user) {
    (void)user;
    run.released++;
}

static bool keep_waiting(lua_State *L, void *data) {
    (void)L, (void)data;
    return next_byte() % 2;
}

static corort_status spawn(lua_State *L) {
    corort_status status = corort_load_string(run.rt, L, PICK(SCRIPTS), NULL);
    if (status != CORORT_OK) return status;
    corort_spawn_options options = {.on_end = on_end};
    options.group = PICK(GROUPS);
    options.segment = next_segment();
    options.defer = next_byte() % 2;
    options.main = next_byte() % 16 == 1;
    status = corort_spawn(run.rt, L, 0, &options, &PICK(run.tasks));
    run.started += status == CORORT_OK;
    return status;
}

static corort_status act_on_group(unsigned which) {
    const char *group = PICK(GROUPS);
    corort_segment segment = next_segment();
    size_t count;
    if (which == 0) return corort_kill_all(run.rt, group, segment);
    if (which == 1) return corort_pause_all(run.rt, group, segment);
    return which == 2 ? corort_resume_all(run.rt, group, segment)
                      : corort_count(run.rt, group, segment, &count);
}

static void settle(corort_promise **promise) {
    corort_value value = {(corort_value_type)(next_byte() % 6), {.integer = 0}};
    corort_status status =
        next_byte() % 2 ? corort_promise_resolve(*promise, &value, 1) : corort_promise_reject(*promise, "no");
    if (status == CORORT_OK) *promise = NULL;
}

static corort_status make_call(lua_State *L, bool inside) {
    corort *rt = run.rt;
    corort_state state;
    switch (next_byte() % 24) {
    case 0: return corort_begin_frame(rt, PICK(SECONDS), NULL);
    case 1: return corort_run_segment(rt, next_segment());
    case 2: return corort_end_frame(rt);
    case 3: return corort_kill(rt, PICK(run.tasks));
    case 4: return corort_pause(rt, PICK(run.tasks));
    case 5: return corort_resume(rt, PICK(run.tasks));
    case 6: return corort_task_state(rt, next_byte() * UINT64_C(0x100000001), &state);
    case 7: return act_on_group(next_byte() % 4);
    case 8: lua_getglobal(L, next_byte() % 8 ? "signal" : "host"); return corort_fire(rt, L, 0);
    case 9: settle(&PICK(run.promises)); return CORORT_OK;
    case 10: return corort_list(rt, true, on_row, NULL);
    case 11: return corort_dump(rt, true) && corort_explain_stuck(rt) ? CORORT_OK : CORORT_ERROR_STATE;
    case 12: return corort_set_trace(rt, next_byte() % 2 ? on_span : NULL, NULL);
    case 13: return corort_next_wake(rt) >= 0 ? corort_idle(rt, PICK(SECONDS)) : CORORT_ERROR_BUSY;
    case 14: return next_byte() % 4 ? CORORT_OK : corort_quit(rt, 1);
    case 15: return inside ? corort_destroy(rt) : corort_sleep(rt, 0);
    case 16:
    case 17: return corort_spawn_string(rt, PICK(SCRIPTS), NULL, &PICK(run.tasks));
    case 18:
    case 19:
    case 20: return spawn(L);
    default: return corort_step(rt, PICK(SECONDS));
    }
}

static void check_call(lua_State *L, bool inside) {
    int top = lua_gettop(L);
    corort_status status = make_call(L, inside);
    REQUIRE(status < CORORT_ERROR_SYSTEM && status != CORORT_ERROR_MEMORY);
    REQUIRE(status == CORORT_OK || corort_last_error(run.rt)[0]);
    REQUIRE(lua_gettop(L) == top);
}

static int host(lua_State *L) {
    if (run.input == run.end) return 0;
    check_call(L, true);
    corort_promise **promise = &PICK(run.promises);
    switch (next_byte() % 8) {
    case 1:
        if (*promise) return 0;
        *promise = corort_push_promise(L);
        return 1;
    case 2: corort_push_instruction(L, "the input", keep_waiting, 0); return 1;
    case 3:
        run.jobs++;
        corort_push_job(L, &(corort_job_options){.run = run_job, .release = release_job});
        return 1;
    default: return 0;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run = (struct run){.input = data, .end = data + size};
    corort_config config = {.user = &run.ledger, .allocate = ledger_allocate, .on_error = on_error};
    config.max_tasks = next_byte();
    config.max_depth = next_byte() % 65;
    REQUIRE(corort_create(&config, &run.rt) == CORORT_OK);
    lua_State *L = corort_lua(run.rt);
    lua_register(L, "host", host);
    REQUIRE(!luaL_dostring(L, "rt = require 'corort' signal = rt.signal()"));
    while (run.input < run.end) check_call(L, false);
    REQUIRE(corort_destroy(run.rt) == CORORT_OK);
    for (int i = 0; i < SLOTS; i++)
        REQUIRE(!run.promises[i] || corort_promise_cancel(run.promises[i]) == CORORT_ERROR_STALE);
    REQUIRE(run.ended == run.started);
    REQUIRE(run.released == run.jobs);
    REQUIRE(ledger_is_settled(&run.ledger));
    return 0;
}
