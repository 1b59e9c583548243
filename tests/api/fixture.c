#include "fixture.h"

#include <stdio.h>
#include <time.h>

corort *rt;
lua_State *L;
ledger memory;
kept_report last_report;

static char notes[TEXT_SIZE], marked_error[TEXT_SIZE];
static int unchecked_reports;

static void keep(char *kept, const char *text) {
    cr_assert_not_null(text);
    (void)snprintf(kept, TEXT_SIZE, "%s", text);
}

static void keep_report(void *user, const corort_report *report) {
    cr_assert_eq(user, &memory);
    keep(last_report.text, report->text);
    keep(last_report.message, report->message);
    keep(last_report.traceback, report->traceback);
    keep(last_report.name, report->name);
    keep(last_report.started_at, report->started_at);
    unchecked_reports++;
}

void note(const char *text) {
    size_t used = strlen(notes);
    (void)snprintf(notes + used, sizeof notes - used, "%s%s", used ? " " : "", text);
}

static int note_from_lua(lua_State *caller) {
    int count = lua_gettop(caller);
    for (int i = 1; i <= count; i++) {
        note(luaL_tolstring(caller, i, NULL));
        lua_pop(caller, 1);
    }
    return 0;
}

corort_config counted_config(void) {
    corort_config config = CORORT_INIT(corort_config);
    config.user = &memory;
    config.allocate = ledger_allocate;
    config.on_error = keep_report;
    return config;
}

void open_runtime(corort_config config) {
    OK(corort_create(&config, &rt));
    L = corort_lua(rt);
    lua_register(L, "note", note_from_lua);
    cr_assert_not(luaL_dostring(L, "rt = require 'corort'"), "%s", lua_tostring(L, -1));
}

void close_runtime(void) {
    cr_assert_eq(lua_gettop(L), 0, "%d values were left on the stack", lua_gettop(L));
    OK(corort_destroy(rt));
    rt = NULL;
    L = NULL;
}

corort_task spawn(const char *source) {
    corort_task task = 0;
    OK(corort_spawn_string(rt, source, NULL, &task));
    return task;
}

void push_script(const char *source) {
    OK(corort_load_string(rt, L, source, NULL));
}

corort_task spawn_with(const char *source, corort_spawn_options options) {
    corort_task task = 0;
    options.size = sizeof options;
    push_script(source);
    OK(corort_spawn(rt, L, 0, &options, &task));
    return task;
}

void step(int frames) {
    while (frames--) OK(corort_step(rt, FRAME));
}

void run_to_end(void) {
    while (corort_has_work(rt)) {
        OK(corort_sleep(rt, 0.001));
        step(1);
    }
}

corort_stats stats(void) {
    corort_stats now = CORORT_INIT(corort_stats);
    OK(corort_get_stats(rt, &now));
    return now;
}

corort_state state_of(corort_task task) {
    corort_state state = CORORT_FAILED;
    OK(corort_task_state(rt, task, &state));
    return state;
}

void nap(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

void await_flag(const atomic_bool *flag) {
    while (!*flag) nap();
}

void check_teardown(void) {
    if (rt) close_runtime();
    cr_assert_eq(unchecked_reports, 0, "unexpected report: %s", last_report.text);
    cr_assert(ledger_is_settled(&memory), "%zu bytes in %zu blocks leaked; %zu calls gave a wrong old_size",
              (size_t)memory.bytes, (size_t)memory.blocks, (size_t)memory.wrong_sizes);
}

void check_status(corort_status got, corort_status expected, const char *call, int line) {
    cr_assert_eq(got, expected, "line %d: %s gave \"%s\", not \"%s\" (%s)", line, call,
                 corort_status_text(got), corort_status_text(expected), corort_last_error(rt));
}

/* Leaves a message that no refusal under test could give, to tell a new message from an old one. */
void mark_last_error(void) {
    cr_assert_neq(corort_spawn_file(rt, "/no/such/marker.lua", NULL), CORORT_OK);
    keep(marked_error, corort_last_error(rt));
}

void check_new_message(const char *call, int line) {
    const char *message = corort_last_error(rt);
    cr_assert(message[0] && strcmp(message, marked_error) != 0, "line %d: %s left no message", line, call);
}

void check_contains(const char *text, const char *part, int line) {
    cr_assert(text && strstr(text, part), "line %d: no \"%s\" in \"%s\"", line, part, text ? text : "(null)");
}

void check_notes(const char *expected, int line) {
    cr_assert_str_eq(notes, expected, "line %d: noted \"%s\", not \"%s\"\n%s", line, notes, expected,
                     last_report.text);
    notes[0] = '\0';
}

void check_reported(const char *part, int line) {
    cr_assert_eq(unchecked_reports, 1, "line %d: %d reports, not one\n%s", line, unchecked_reports,
                 last_report.text);
    check_contains(last_report.text, part, line);
    unchecked_reports = 0;
}
