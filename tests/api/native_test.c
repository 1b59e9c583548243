/* Native tasks: their waits, their order among Lua tasks, their ends and their limits. */
#include "fixture.h"

#include <math.h>
#include <stdio.h>

/* A task that returns each of its waits in turn, and notes what it is given. */
struct script {
    const char *name;
    corort_wait waits[8];
    int calls, releases;
};

static void note_values(const corort_value *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char digits[32];
        switch (values[i].type) {
        case CORORT_NIL: note("nil"); break;
        case CORORT_BOOLEAN: note(values[i].as.boolean ? "true" : "false"); break;
        case CORORT_STRING: note(values[i].as.string.bytes); break;
        case CORORT_INTEGER:
            (void)snprintf(digits, sizeof digits, "%d", (int)values[i].as.integer);
            note(digits);
            break;
        default: note("other"); break;
        }
    }
}

static corort_wait follow_script(void *user, corort *runtime) {
    struct script *script = user;
    corort_value values[4];
    size_t count;
    const char *error;
    OK(corort_get_received(runtime, values, 4, &count));
    OK(corort_get_caught(runtime, &error));
    if (script->name) note(script->name);
    note_values(values, count);
    if (error) note(error);
    corort_wait wait = script->waits[script->calls++];
    return wait.kind ? wait : corort_wait_done();
}

static void release_script(void *user) {
    ((struct script *)user)->releases++;
}

static corort_task start_with(struct script *script, corort_spawn_options options) {
    corort_task task;
    options.size = sizeof options;
    options.user = script;
    options.release = release_script;
    OK(corort_spawn_native(rt, follow_script, &options, &task));
    return task;
}

static corort_task start(struct script *script) {
    return start_with(script, (corort_spawn_options){0});
}

static corort_task global(const char *name) {
    corort_task id;
    lua_getglobal(L, name);
    OK(corort_retain_value(rt, L, -1, &id));
    lua_pop(L, 1);
    return id;
}

static void set_global(const char *name, corort_task id) {
    OK(corort_push_handle(rt, L, id));
    lua_setglobal(L, name);
}

static corort_wait blink(void *user, corort *runtime) {
    (void)runtime;
    return ++*(int *)user < 3 ? corort_wait_seconds(0.5) : corort_wait_done();
}

RUNTIME_TEST(native, runs_at_once_and_keeps_the_time_of_its_scope) {
    int count = 0;
    corort_task level;
    OK(corort_create_scope(rt, NULL, &level));
    corort_spawn_options options = CORORT_INIT(corort_spawn_options);
    options.owner = level;
    options.user = &count;
    OK(corort_spawn_native(rt, blink, &options, NULL));
    OK(corort_set_time_scale(rt, level, 0.5));
    step(59);
    cr_assert_eq(count, 1);
    step(1);
    cr_assert(count == 2 && stats().tasks == 1 && stats().resumes == 2);
    OK(corort_kill(rt, level));
    cr_assert(!corort_has_work(rt));
}

RUNTIME_TEST(native, takes_its_turn_among_lua_tasks) {
    struct script b = {"b", .waits = {corort_wait_seconds(0.1), corort_wait_next_frame(),
                                      corort_wait_segment(CORORT_SEGMENT_LATE), corort_wait_frames(2)}};
    const char *body =
        "local name = ... note(name) for _, x in ipairs { 0.1, 0, rt.late_update, rt.frames(2) } do "
        "rt.wait(x) note(name) end";
    push_script(body);
    lua_setglobal(L, "body");
    OK(corort_spawn_global(rt, "body", (corort_value[]){corort_string("a")}, 1, NULL, NULL));
    start(&b);
    OK(corort_spawn_global(rt, "body", (corort_value[]){corort_string("c")}, 1, NULL, NULL));
    step(6);
    NOTED("a b c a b c");
    step(2);
    NOTED("a b c a b c");
    step(1);
    NOTED("a b c");
    cr_assert_eq(b.releases, 1);
}

static bool third_ask(void *user, corort *runtime) {
    (void)runtime;
    return ++((struct script *)user)->releases % 3 == 0;
}

RUNTIME_TEST(native, waits_for_all_that_a_lua_task_can) {
    spawn("signal, channel, promise, scope = rt.signal(), rt.channel(), rt.promise(), rt.scope()\n"
          "task = rt.spawn(function() rt.wait(0.5) return 'task', {} end)\n"
          "job, custom = rt.work(function() return 'job' end), { await = function() return rt.timeout(0, 9) "
          "end }\n"
          "scope:after(0.6, note, 'emptied')\n"
          "rt.after(0.1, signal.fire, signal, 1, nil, true)\n"
          "rt.after(0.2, channel.send, channel, 'sent')\n"
          "rt.after(0.3, promise.resolve, promise, 'resolved')");
    struct script script = {.waits = {corort_wait_for(global("signal")), corort_wait_for(global("channel")),
                                      corort_wait_for(global("promise")), corort_wait_join(global("task")),
                                      corort_wait_for(global("scope")), corort_wait_for(global("job")),
                                      corort_wait_for(global("custom"))}};
    start(&script);
    run_to_end();
    NOTED("1 nil true sent resolved done task other emptied job false");

    struct script asking = {"asks", .waits = {corort_wait_until(third_ask)}};
    start(&asking);
    CONTAINS(corort_dump(rt, false), "waits for a condition");
    step(2);
    NOTED("asks asks");
}

RUNTIME_TEST(native, waits_for_room_in_a_channel) {
    corort_task channel;
    bool sent;
    corort_value value;
    OK(corort_create_channel(rt, 1, NULL, &channel));
    struct script early = {"early", .waits = {corort_wait_room(channel)}}, late = early;
    late.name = "late";
    start(&early);
    step(1);
    NOTED("early early");
    OK(corort_send(rt, channel, corort_integer(1), &sent));
    start(&late);
    step(3);
    NOTED("late");
    OK(corort_receive(rt, channel, &value));
    step(1);
    NOTED("late");
}

RUNTIME_TEST(native, an_error_fails_the_waiter_unless_it_is_caught) {
    const char *failing = "rt.wait() error('boom', 0)";
    struct script careless = {.waits = {corort_wait_for(spawn(failing))}};
    start_with(&careless, (corort_spawn_options){.name = "careless", .file = "ai.c", .line = 12});
    step(1);
    CONTAINS(last_report.text, "passed on from");
    REPORTED("in task \"careless\", started at ai.c:12");
    cr_assert(careless.calls == 1 && careless.releases == 1);

    struct script careful = {.waits = {corort_wait_caught(corort_wait_for(spawn(failing)))}};
    start(&careful);
    step(1);
    NOTED("boom");
}

static corort_wait answer(void *user, corort *runtime) {
    if (!(*(int *)user)++) return corort_wait_seconds(0.1);
    OK(corort_set_results(runtime, (corort_value[]){corort_integer(42), corort_string("native")}, 2));
    return corort_wait_done();
}

static corort_wait give_up(void *user, corort *runtime) {
    return (*(int *)user)++ ? corort_wait_fail(runtime, "no path") : corort_wait_next_frame();
}

RUNTIME_TEST(native, lua_waits_for_races_and_kills_it) {
    int calls[2] = {0};
    corort_task id;
    struct script slow = {.waits = {corort_wait_seconds(9)}};
    OK(corort_spawn_native(rt, answer, &(corort_spawn_options){.user = &calls[0]}, &id));
    set_global("quick", id);
    OK(corort_spawn_native(rt, give_up, &(corort_spawn_options){.user = &calls[1]}, &id));
    set_global("failing", id);
    set_global("slow", start(&slow));
    spawn("note(slow:remaining(), pcall(rt.wait, failing)) note(rt.wait(rt.race { slow, quick })) "
          "note(slow:status())");
    run_to_end();
    NOTED("9.0 false no path 2 42 native cancelled");
    cr_assert_eq(slow.releases, 1);
}

static void note_release(void *user) {
    (void)user;
    note("release");
}

static void note_end(void *user, corort_task task, corort_state state) {
    (void)user, (void)task;
    note(state == CORORT_CANCELLED ? "cancelled" : "ended");
}

static corort_wait race_a_child(void *user, corort *runtime) {
    corort_spawn_options own = {.size = sizeof own, .owner = corort_current(runtime)};
    if ((*(int *)user)++) {
        corort_value winner;
        OK(corort_get_received(runtime, &winner, 1, NULL));
        note_values(&winner, 1);
        spawn_with("rt.finally(note) rt.wait(9)", own);
        OK(corort_kill(runtime, own.owner));
        note("still running");
        return corort_wait_next_frame();
    }
    corort_task race;
    corort_wait entries[] = {corort_wait_for(spawn_with("rt.finally(note) rt.wait(9)", own)),
                             corort_wait_seconds(0.1)};
    OK(corort_race(runtime, entries, 2, &own, &race));
    return corort_wait_for(race);
}

RUNTIME_TEST(native, owns_races_and_kills_lua_tasks_and_itself) {
    int calls = 0;
    corort_spawn_options options = {
        .size = sizeof options, .user = &calls, .on_end = note_end, .release = note_release};
    OK(corort_spawn_native(rt, race_a_child, &options, NULL));
    run_to_end();
    NOTED("cancelled 2 cancelled still running cancelled release");
}

static corort_wait wait_for_what_has_ended(void *user, corort *runtime) {
    corort_value values[2];
    size_t count;
    corort_task id;
    OK(corort_get_received(runtime, values, 2, &count));
    note_values(values, count);
    switch ((*(int *)user)++) {
    case 0: return corort_wait_for(spawn("return 'at once'"));
    case 1:
        OK(corort_race(runtime, (corort_wait[]){corort_wait_seconds(9), corort_wait_frames(0)}, 2, NULL,
                       &id));
        return corort_wait_for(id);
    case 2:
        id = spawn("return 'forgotten'");
        spawn("");
        return corort_wait_for(id);
    default: note("end"); return corort_wait_done();
    }
}

RUNTIME_TEST(native, can_wait_for_what_ended_inside_its_start) {
    int calls = 0;
    OK(corort_spawn_native(rt, wait_for_what_has_ended, &(corort_spawn_options){.user = &calls}, NULL));
    NOTED("at once 2 end");
}

RUNTIME_TEST(native, is_released_once_however_it_ends) {
    struct script scripts[5] = {0};
    corort_task scope;
    for (int i = 0; i < 5; i++) scripts[i].waits[0] = corort_wait_seconds(9);
    OK(corort_kill(rt, start_with(&scripts[0], (corort_spawn_options){.defer = true})));
    cr_assert_eq(scripts[0].calls, 0);
    start_with(&scripts[1], (corort_spawn_options){.key = "mind"});
    start_with(&scripts[2], (corort_spawn_options){.key = "mind"});
    cr_assert(scripts[1].releases == 1 && scripts[2].releases == 0);

    OK(corort_create_scope(rt, NULL, &scope));
    OK(corort_kill(rt, scope));
    corort_spawn_options late = {
        .size = sizeof late, .owner = scope, .user = &scripts[3], .release = release_script};
    REFUSED(STALE, corort_spawn_native(rt, follow_script, &late, NULL));
    OK(corort_quit(rt, 0));
    start(&scripts[4]);
    OK(corort_abandon(rt));
    close_runtime();
    for (int i = 0; i < 5; i++) cr_assert_eq(scripts[i].releases, 1, "task %d", i);
}

RUNTIME_TEST(native, a_skip_plays_it_and_ends_its_skippable_waits) {
    corort_task scene, signal;
    const char *stopped_on;
    OK(corort_create_scope(rt, NULL, &scene));
    OK(corort_create_signal(rt, NULL, &signal));
    struct script script = {.waits = {corort_wait_skippable(corort_wait_for(signal)), corort_wait_seconds(60),
                                      corort_wait_skippable(corort_wait_seconds(1e9)),
                                      corort_wait_for(signal)}};
    start_with(&script, (corort_spawn_options){.owner = scene, .name = "actor"});
    OK(corort_pause(rt, scene));
    OK(corort_skip(rt, scene, &(corort_skip_options){.paused = true}, &stopped_on));
    CONTAINS(stopped_on, "actor");
    cr_assert(script.calls == 4 && state_of(scene) == CORORT_PAUSED && stats().time == 0);
    OK(corort_kill(rt, scene));
}

static corort_wait note_dt(void *user, corort *runtime) {
    *(double *)user = corort_dt(runtime);
    return corort_wait_next_frame();
}

BARE_TEST(native, a_lazy_task_learns_how_long_it_waited) {
    corort_config config = counted_config();
    config.lazy_batch = 1;
    open_runtime(config);
    double dt[3];
    for (int i = 0; i < 3; i++)
        OK(corort_spawn_native(
            rt, note_dt, &(corort_spawn_options){.segment = CORORT_SEGMENT_LAZY, .user = &dt[i]}, NULL));
    step(9);
    cr_assert_float_eq(dt[0], 3 * FRAME, 1e-9);
}

RUNTIME_TEST(native, an_invalid_wait_fails_the_task) {
    corort_task signal;
    OK(corort_create_signal(rt, NULL, &signal));
    const struct {
        corort_wait wait;
        const char *complaint;
    } cases[] = {
        {{.kind = (corort_wait_kind)99}, "no corort_wait"},
        {{.kind = CORORT_WAIT_NEXT_FRAME, .flags = 64}, "unknown flags"},
        {corort_wait_frames(-1), "0 or more frames"},
        {corort_wait_segment(CORORT_SEGMENT_DEFAULT), "needs a segment"},
        {corort_wait_until(NULL), "needs a function"},
        {corort_wait_for(0), "names nothing"},
        {corort_wait_for(UINT64_MAX), "names nothing"},
        {corort_wait_join(signal), "can be joined"},
        {corort_wait_room(signal), "id of a channel"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct script script = {.waits = {corort_wait_next_frame(), cases[i].wait}};
        start(&script);
        step(1);
        REPORTED(cases[i].complaint);
        cr_assert_eq(script.releases, 1);
    }
}

static corort_wait interrupt_and_spin(void *user, corort *runtime) {
    if (++*(int *)user == 1000) corort_interrupt(runtime);
    return corort_wait_frames(0);
}

RUNTIME_TEST(native, one_interrupt_stops_a_task_whose_waits_end_at_once) {
    int calls = 0;
    OK(corort_spawn_native(rt, interrupt_and_spin, &(corort_spawn_options){.user = &calls}, NULL));
    REPORTED("interrupted");
    cr_assert(calls == 1000 && stats().quit);
}

static void ignore_report(void *user, const corort_report *report) {
    (void)user, (void)report;
}

#ifndef WITHOUT_THREADS
static corort_wait spin(void *user, corort *runtime) {
    (void)runtime;
    return *(corort_wait *)user;
}

static corort_wait spawn_twice(void *user, corort *runtime) {
    corort_spawn_native(runtime, spawn_twice, NULL, NULL);
    corort_spawn_native(runtime, spawn_twice, NULL, NULL);
    (void)user;
    return corort_wait_done();
}

BARE_TEST(native, the_watchdog_stops_loops_and_stampedes) {
    for (int polls = 0; polls < 2; polls++) {
        corort_config config = counted_config();
        config.watchdog = 0.03;
        config.no_signals = polls;
        open_runtime(config);
        corort_wait waits[] = {corort_wait_frames(0), corort_wait_caught(corort_wait_for(spawn(""))),
                               corort_wait_caught(corort_wait_for(0))};
        for (int i = 0; i < 3; i++) {
            OK(corort_spawn_native(rt, spin, &(corort_spawn_options){.user = &waits[i]}, NULL));
            REPORTED("stopped by the watchdog");
        }
        close_runtime();
        config.on_error = ignore_report;
        open_runtime(config);
        OK(corort_spawn_native(rt, spawn_twice, NULL, NULL));
        cr_assert(stats().errors > 0 && !corort_has_work(rt));
        close_runtime();
    }
}
#endif

static corort_wait crash(void *user, corort *runtime) {
    ++*(int *)user;
    return corort_wait_fail(runtime, "no path");
}

static void restart_on_crash(void *user, corort_task task, corort_state state) {
    (void)task;
    if (state == CORORT_FAILED)
        corort_spawn_native(rt, crash, &(corort_spawn_options){.user = user, .on_end = restart_on_crash},
                            NULL);
}

BARE_TEST(native, restarting_on_a_crash_needs_no_watchdog) {
    corort_config config = counted_config();
    config.on_error = ignore_report;
    open_runtime(config);
    int crashes = 0;
    restart_on_crash(&crashes, 0, CORORT_FAILED);
    step(3);
    cr_assert(crashes > 3 && crashes < 1000 && stats().errors == (uint64_t)crashes && corort_has_work(rt));
}

static bool always(void *user, corort *runtime) {
    (void)user, (void)runtime;
    return true;
}

static corort_wait take_turns(void *user, corort *runtime) {
    corort_wait *waits = user, next = waits[0];
    (void)runtime;
    memmove(waits, waits + 1, 4 * sizeof *waits);
    return waits[4] = next;
}

RUNTIME_TEST(native, steady_state_allocates_nothing) {
    static corort_wait waits[200][5];
    static float values[200];
    corort_task signal;
    OK(corort_create_signal(rt, NULL, &signal));
    for (int i = 0; i < 200; i++) {
        memcpy(waits[i],
               (corort_wait[]){corort_wait_next_frame(), corort_wait_seconds(0.05), corort_wait_until(always),
                               corort_wait_beat(0.03), corort_wait_for(signal)},
               sizeof waits[i]);
        OK(corort_spawn_native(rt, take_turns, &(corort_spawn_options){.user = waits[i]}, NULL));
        OK(corort_tween_float(rt, &values[i], 1, i % 2 ? 100 : 0.1,
                              &(corort_tween_options){.loops = i % 2 ? 1 : INFINITY}, NULL, NULL));
    }
    OK(corort_every(rt, 0.02, always, NULL, NULL));
    corort_stats before = stats();
    for (int frame = 0; frame < 200; frame++) {
        if (frame == 100) before = stats();
        OK(corort_fire_values(rt, signal, &(corort_value){CORORT_INTEGER, {.integer = frame}}, 1));
        step(1);
    }
    cr_assert_eq(stats().allocations, before.allocations);
    cr_assert_gt(stats().resumes, before.resumes + 10000);
}

static bool note_and_go_on(void *user, corort *runtime) {
    (void)runtime;
    note(user);
    return true;
}

static void note_state(void *user, corort_task task, corort_state state) {
    (void)user, (void)task;
    note(state == CORORT_CANCELLED ? "cancelled" : "other");
}

RUNTIME_TEST(native, a_keyed_every_refreshes_and_lets_go_of_the_earlier_call) {
    corort_task victim, first, second;
    OK(corort_create_scope(rt, NULL, &victim));
    corort_spawn_options options = {
        .owner = victim, .key = "poison", .user = "weak", .on_end = note_state, .release = note_release};
    OK(corort_every(rt, 1, note_and_go_on, &options, &first));
    step(45);
    options.user = "strong";
    OK(corort_every(rt, 1, note_and_go_on, &options, &second));
    cr_assert_eq(first, second);
    NOTED("cancelled release");
    step(45);
    NOTED("strong");
    options.restart = true;
    OK(corort_every(rt, 1, note_and_go_on, &options, &second));
    cr_assert_neq(first, second);
    step(59);
    NOTED("cancelled release");
    OK(corort_kill(rt, victim));
    NOTED("cancelled release");
}
