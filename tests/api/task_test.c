/* Starting tasks and controlling them by id, group and segment. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static corort_status spawn_file_of(const char *bytes, size_t length) {
    char path[] = "script é XXXXXX";
    int file = mkstemp(path);
    cr_assert_geq(file, 0);
    cr_assert_eq(write(file, bytes, length), (ssize_t)length);
    close(file);
    corort_status status = corort_spawn_file(rt, path, NULL);
    unlink(path);
    return status;
}

#define SPAWN_FILE_OF(literal) spawn_file_of(literal, sizeof(literal) - 1)

RUNTIME_TEST(spawn, runs_at_once_up_to_the_first_wait) {
    cr_assert_neq(spawn("note('before') rt.wait() note('after')"), 0);
    NOTED("before");
    step(1);
    NOTED("after");
}

RUNTIME_TEST(spawn, a_file_may_have_a_bom_a_shebang_and_crlf) {
    OK(SPAWN_FILE_OF("\xEF\xBB\xBF#!/usr/bin/env corort\r\n\r\nnote(debug.getinfo(1, 'l').currentline)\r\n"));
    OK(SPAWN_FILE_OF(""));
    NOTED("3");
}

RUNTIME_TEST(spawn, a_file_must_be_readable_utf8_source) {
    REFUSED(FILE, corort_spawn_file(rt, "missing.lua", NULL));
    CONTAINS(corort_last_error(rt), "missing.lua");
    REFUSED(FILE, corort_spawn_file(rt, ".", NULL));
    REFUSED(FILE, SPAWN_FILE_OF("\xFF\xFEx\0=\0"));
    CONTAINS(corort_last_error(rt), "UTF-16");
    REFUSED(FILE, SPAWN_FILE_OF("\x1BLuaT"));
}

RUNTIME_TEST(spawn, a_syntax_error_names_the_source_and_line) {
    corort_task task = 7;
    REFUSED(SYNTAX, corort_spawn_string(rt, "\nif then", "level", &task));
    CONTAINS(corort_last_error(rt), "level:2:");
    cr_assert_eq(task, 0);
    REFUSED(SYNTAX, corort_spawn_string(rt, "if then", NULL, NULL));
    CONTAINS(corort_last_error(rt), "script:1:");
    REFUSED(SYNTAX, SPAWN_FILE_OF("if then"));
}

RUNTIME_TEST(spawn, a_script_that_fails_at_once_is_reported_not_refused) {
    spawn("error('at once')");
    step(1);
    REPORTED("at once");
}

RUNTIME_TEST(spawn, load_pushes_a_function_or_nothing) {
    REFUSED(SYNTAX, corort_load_string(rt, L, "if then", NULL));
    REFUSED(FILE, corort_load_file(rt, L, "missing.lua"));
    cr_assert_eq(lua_gettop(L), 0);
    push_script("return 6 * 7");
    lua_call(L, 0, 1);
    cr_assert_eq(lua_tointeger(L, -1), 42);
    lua_pop(L, 1);
}

RUNTIME_TEST(spawn, passes_arguments_and_pops_only_its_own) {
    lua_pushliteral(L, "the host's");
    push_script("note(...)");
    lua_pushinteger(L, 1);
    lua_pushnil(L);
    lua_pushliteral(L, "three");
    OK(corort_spawn(rt, L, 3, NULL, NULL));
    NOTED("1 nil three");
    cr_assert_str_eq(lua_tostring(L, -1), "the host's");
    lua_pop(L, 1);
}

static int spawn_argument(lua_State *caller) {
    OK(corort_spawn(rt, caller, lua_gettop(caller) - 1, NULL, NULL));
    return 0;
}

RUNTIME_TEST(spawn, from_a_c_function_the_task_belongs_to_root) {
    lua_register(L, "host_spawn", spawn_argument);
    corort_task caller = spawn("host_spawn(function(x) rt.wait() note(x) end, 'alive') rt.wait(9)");
    OK(corort_kill(rt, caller));
    step(1);
    NOTED("alive");
}

RUNTIME_TEST(spawn, defers_on_request_or_for_another_segment) {
    spawn_with("note(rt.segment())", (corort_spawn_options){.segment = CORORT_SEGMENT_LATE});
    spawn_with("note(rt.segment())", (corort_spawn_options){.defer = true});
    NOTED("");
    step(1);
    NOTED("update late");
}

RUNTIME_TEST(spawn, takes_the_segment_of_its_group) {
    spawn("rt.group('camera', { segment = 'late' })");
    spawn_with("note(rt.segment(), rt.group('camera'):count())", (corort_spawn_options){.group = "camera"});
    step(1);
    NOTED("late 1");
}

RUNTIME_TEST(spawn, copies_the_strings_it_is_given) {
    char name[] = "archer";
    spawn_with("rt.wait() error('missed')", (corort_spawn_options){.name = name});
    name[0] = '?';
    step(1);
    REPORTED("missed");
    cr_assert_str_eq(last_report.name, "archer");
}

RUNTIME_TEST(spawn, a_main_tasks_failure_passes_the_scripts_handler_and_quits) {
    spawn("rt.on_error(function() note('handled') end) rt.finally(note) rt.wait(9)");
    spawn_with("rt.wait() error('fatal')", (corort_spawn_options){.main = true});
    step(1);
    REPORTED("fatal");
    NOTED("cancelled");
    cr_assert(stats().quit);
}

static void note_end(void *user, corort_task task, corort_state state) {
    static const char *const names[] = {"running", "paused", "done", "failed", "cancelled"};
    *(corort_task *)user = task;
    note(names[state]);
}

RUNTIME_TEST(spawn, on_end_tells_once_how_the_task_ended) {
    corort_task ended = 0;
    const corort_spawn_options options = {.on_end = note_end, .user = &ended};
    corort_task task = spawn_with("return", options);
    cr_assert_eq(ended, task);
    task = spawn_with("rt.wait() error('fell')", options);
    step(1);
    cr_assert_eq(ended, task);
    REPORTED("fell");
    task = spawn_with("rt.wait(9)", options);
    OK(corort_kill(rt, task));
    cr_assert_eq(ended, task);
    task = spawn_with("rt.wait(9)", options);
    close_runtime();
    cr_assert_eq(ended, task);
    NOTED("done failed cancelled cancelled");
}

RUNTIME_TEST(spawn, on_end_is_not_called_when_the_spawn_fails) {
    corort_task ended = 0;
    corort_spawn_options options = {.size = sizeof options, .on_end = note_end, .user = &ended};
    push_script("rt.wait(9)");
    memory.refuse = true;
    RETURNS(MEMORY, corort_spawn(rt, L, 0, &options, NULL));
    memory.refuse = false;
    close_runtime();
    NOTED("");
}

RUNTIME_TEST(by_id, pause_freezes_the_time_left) {
    corort_task task = spawn("rt.wait(3 / 60) note('woke')");
    step(1);
    cr_assert_eq(state_of(task), CORORT_RUNNING);
    OK(corort_pause(rt, task));
    OK(corort_pause(rt, task));
    cr_assert_eq(state_of(task), CORORT_PAUSED);
    step(10);
    OK(corort_resume(rt, task));
    step(1);
    NOTED("");
    step(1);
    NOTED("woke");
}

RUNTIME_TEST(by_id, a_task_that_is_done_still_reaches_what_it_owns) {
    corort_task task = spawn("rt.every(0, note, 'tick'):on_end(note)");
    cr_assert_eq(state_of(task), CORORT_DONE);
    step(1);
    OK(corort_pause(rt, task));
    step(3);
    OK(corort_kill(rt, task));
    NOTED("tick cancelled");
}

RUNTIME_TEST(by_id, a_stale_id_touches_no_later_task) {
    corort_task stale = spawn("return");
    for (int i = 0; i < 2000; i++) cr_assert_neq(spawn("return"), stale);
    corort_task alive = spawn("rt.wait(9)");
    corort_state state = CORORT_RUNNING;
    REFUSED(STALE, corort_kill(rt, stale));
    REFUSED(STALE, corort_pause(rt, stale));
    REFUSED(STALE, corort_resume(rt, stale));
    REFUSED(STALE, corort_task_state(rt, stale, &state));
    cr_assert_eq(state_of(alive), CORORT_RUNNING);
}

RUNTIME_TEST(by_id, an_id_that_was_never_given_is_refused) {
    corort_task alive = spawn("rt.wait(9)");
    const corort_task invented[] = {0, UINT64_MAX, UINT32_MAX, alive ^ (1ULL << 62)};
    for (size_t i = 0; i < sizeof invented / sizeof *invented; i++)
        cr_assert_neq(corort_kill(rt, invented[i]), CORORT_OK);
    cr_assert_eq(state_of(alive), CORORT_RUNNING);
}

static corort_task victim;

static int kill_victim(lua_State *caller) {
    OK(corort_kill(corort_from_lua(caller), victim));
    return 0;
}

RUNTIME_TEST(by_id, a_task_killed_from_its_own_c_call_runs_to_its_next_wait) {
    lua_register(L, "die", kill_victim);
    victim = spawn("rt.wait() die() note('dying') rt.wait() note('dead')");
    step(3);
    NOTED("dying");
    cr_assert_not(corort_has_work(rt));
}

static corort_task caller_id, argument_id;

static int identify(lua_State *caller) {
    caller_id = corort_current(rt);
    argument_id = corort_to_task(caller, 1);
    return 0;
}

RUNTIME_TEST(by_id, a_c_function_learns_the_ids_of_its_caller_and_of_a_handle) {
    lua_register(L, "identify", identify);
    corort_task task = spawn("identify(rt.current())");
    cr_assert(caller_id == task && argument_id == task);
    cr_assert_eq(corort_current(rt), 0);

    spawn("local timer = rt.after(9, note) timer:on_end(note) identify(timer)");
    OK(corort_kill(rt, argument_id));
    NOTED("cancelled");

    spawn("rt.after(0, identify, io.stdout)");
    step(1);
    cr_assert(caller_id == 0 && argument_id == 0);
}

static size_t count(const char *group, corort_segment segment) {
    size_t found = SIZE_MAX;
    OK(corort_count(rt, group, segment, &found));
    return found;
}

static void populate(void) {
    spawn("local function chatter(word) while true do note(word) rt.wait() end end\n"
          "rt.group('enemies'):defer(chatter, 'orc')\n"
          "rt.group('enemies'):every({ segment = 'late' }, 0, note, 'bat')\n"
          "rt.group('ui'):defer({ segment = 'end_of_frame' }, chatter, 'menu')\n"
          "rt.service('audio'):defer({ segment = 'lazy' }, chatter, 'music')");
}

RUNTIME_TEST(by_group, count_selects_by_group_and_segment) {
    populate();
    cr_assert_eq(count(NULL, CORORT_SEGMENT_DEFAULT), 3);
    cr_assert_eq(count("enemies", CORORT_SEGMENT_DEFAULT), 2);
    cr_assert_eq(count("enemies", CORORT_SEGMENT_LATE), 1);
    cr_assert_eq(count(NULL, CORORT_SEGMENT_END_OF_FRAME), 1);
    cr_assert_eq(count(NULL, CORORT_SEGMENT_LAZY), 0);
    cr_assert_eq(count("nobody", CORORT_SEGMENT_DEFAULT), 0);
}

RUNTIME_TEST(by_group, kill_all_takes_only_what_is_selected) {
    populate();
    OK(corort_kill_all(rt, "nobody", CORORT_SEGMENT_DEFAULT));
    OK(corort_kill_all(rt, "enemies", CORORT_SEGMENT_LATE));
    step(1);
    NOTED("orc music menu");
    OK(corort_kill_all(rt, "ui", CORORT_SEGMENT_DEFAULT));
    step(1);
    NOTED("orc music");
    OK(corort_kill_all(rt, NULL, CORORT_SEGMENT_DEFAULT));
    step(1);
    NOTED("music");
}

RUNTIME_TEST(by_group, a_paused_group_holds_what_starts_there_later) {
    populate();
    OK(corort_pause_all(rt, "enemies", CORORT_SEGMENT_DEFAULT));
    corort_task late_comer =
        spawn_with("rt.wait() note('troll')", (corort_spawn_options){.group = "enemies"});
    cr_assert_eq(state_of(late_comer), CORORT_PAUSED);
    step(1);
    NOTED("music menu");
    OK(corort_resume_all(rt, "enemies", CORORT_SEGMENT_DEFAULT));
    step(1);
    NOTED("orc troll music bat menu");
}

RUNTIME_TEST(by_group, one_segment_can_be_paused) {
    populate();
    OK(corort_pause_all(rt, NULL, CORORT_SEGMENT_LATE));
    step(1);
    NOTED("orc music menu");
    OK(corort_resume_all(rt, NULL, CORORT_SEGMENT_LATE));
    step(1);
    NOTED("orc music bat menu");
}
