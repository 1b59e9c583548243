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
    int started, ended, to_release, released;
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

static void check_call(lua_State *L, bool inside);

static void call_from_callback(void *user, corort *rt) {
    REQUIRE(*(bool *)user);
    if (run.input < run.end) check_call(corort_lua(rt), true);
    if (next_byte() % 16 == 1) corort_fail(rt, "planned");
    REQUIRE(*(bool *)user);
}

static bool ask_from_callback(void *user, corort *rt) {
    call_from_callback(user, rt);
    return next_byte() % 2;
}

static void listen_from_callback(void *user, corort *rt, const corort_value *values, size_t count) {
    (void)values, (void)count;
    call_from_callback(user, rt);
}

static corort_wait next_wait(void) {
    corort_wait wait = corort_wait_of((corort_wait_kind)((next_byte() + 1) % 14), PICK(SECONDS));
    if (wait.kind == CORORT_WAIT_FRAMES) wait.as.frames = (int)(next_byte() % 4) - 1;
    if (wait.kind == CORORT_WAIT_SEGMENT) wait.as.segment = next_segment();
    if (wait.kind == CORORT_WAIT_UNTIL) wait.as.ready = ask_from_callback;
    if (wait.kind >= CORORT_WAIT_FOR) wait.as.id = PICK(run.tasks);
    wait.flags = next_byte() % 5;
    return wait;
}

static corort_wait run_native(void *user, corort *rt) {
    call_from_callback(user, rt);
    return next_wait();
}

static void release_native(void *user) {
    free(user);
    run.released++;
    if (next_byte() % 4 == 1) corort_kill(run.rt, PICK(run.tasks));
}

static corort_status start_kind(unsigned which, const corort_spawn_options *options, corort_task *id) {
    static float values[2];
    corort *rt = run.rt;
    corort_wait entries[] = {next_wait(), next_wait()};
    corort_tween_options how = {.delay = PICK(SECONDS),
                                .on_update = next_byte() % 2 ? call_from_callback : NULL};
    how.loops = next_byte() % 3;
    corort_promise **promise = &PICK(run.promises);
    switch (which) {
    case 0: return corort_after(rt, PICK(SECONDS), call_from_callback, options, id);
    case 1: return corort_every(rt, PICK(SECONDS), ask_from_callback, options, id);
    case 2:
        if (how.loops) return corort_tween_float(rt, &PICK(values), 1, PICK(SECONDS), &how, options, id);
        corort_spring_to(rt, PICK(run.tasks), 2);
        return corort_spring_float(rt, &PICK(values), 1,
                                   &(corort_spring_options){.delay = how.delay, .on_update = how.on_update},
                                   options, id);
    case 3: return corort_connect(rt, PICK(run.tasks), listen_from_callback, options, id);
    case 4: return corort_hold(rt, PICK(run.tasks), options, id);
    case 5: return corort_race(rt, entries, next_byte() % 3, options, id);
    case 6: return corort_all(rt, entries, next_byte() % 3, options, id);
    case 7: return corort_timeout(rt, PICK(SECONDS), entries[0], options, id);
    case 8: return corort_create_promise(rt, options, *promise ? NULL : promise, id);
    default: return corort_spawn_native(rt, run_native, options, id);
    }
}

/* Its user is freed on release, so AddressSanitizer sees a callback that comes later. */
static corort_status start_native(void) {
    corort_spawn_options options = {.size = sizeof options, .user = malloc(sizeof(bool)), .on_end = on_end};
    REQUIRE(options.user);
    *(bool *)options.user = true;
    options.release = release_native;
    options.owner = next_byte() % 2 ? PICK(run.tasks) : 0;
    options.key = next_byte() % 4 == 1 ? "key" : NULL;
    options.segment = next_byte() % 2 ? next_segment() : CORORT_SEGMENT_DEFAULT;
    options.retain = next_byte() % 2;
    run.to_release++;
    corort_status status = start_kind(next_byte() % 12, &options, &PICK(run.tasks));
    run.started += status == CORORT_OK;
    return status;
}

static corort_status act_by_id(lua_State *L, corort_task id) {
    corort *rt = run.rt;
    corort_value value = corort_string("value");
    const char *text;
    double number;
    bool sent;
    switch (next_byte() % 22) {
    case 0: return corort_create_scope(rt, &(corort_scope_options){.owner = id}, &PICK(run.tasks));
    case 1: return corort_create_signal(rt, NULL, &PICK(run.tasks));
    case 2: return corort_create_channel(rt, next_byte() % 2, NULL, &PICK(run.tasks));
    case 3: return corort_retain(rt, id);
    case 4: return corort_release(rt, id);
    case 5: return corort_clear(rt, id);
    case 6:
        return corort_skip(rt, id, &(corort_skip_options){.seconds = 0.2, .paused = next_byte() % 2}, &text);
    case 7: return corort_set_time_scale(rt, id, PICK(SECONDS));
    case 8: return corort_get_remaining(rt, id, &number);
    case 9: return corort_get_progress(rt, id, &number, &number);
    case 10: return corort_finish(rt, id);
    case 11: return corort_restart_with(rt, id, PICK(SECONDS));
    case 12: return corort_seek(rt, id, PICK(SECONDS));
    case 13: return corort_reverse(rt, id);
    case 14: return corort_fire_values(rt, id, &value, 1);
    case 15: return corort_send(rt, id, value, &sent);
    case 16: return corort_receive(rt, id, &value);
    case 17: return corort_get_results(rt, id, &value, 1, NULL);
    case 18: return corort_get_error(rt, id, &text);
    case 19: return corort_set_results(rt, &value, 1);
    case 20: return corort_get_caught(rt, &text);
    default: {
        corort_status status = corort_push_handle(rt, L, id);
        lua_pop(L, status == CORORT_OK);
        return status;
    }
    }
}

static corort_status make_call(lua_State *L, bool inside) {
    corort *rt = run.rt;
    corort_state state;
    unsigned which = next_byte() % 40;
    if (which >= 24) return which % 2 ? start_native() : act_by_id(L, PICK(run.tasks));
    switch (which) {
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
        run.to_release++;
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
    REQUIRE(run.released == run.to_release);
    REQUIRE(ledger_is_settled(&run.ledger));
    return 0;
}
