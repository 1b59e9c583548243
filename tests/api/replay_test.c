/* Recording and replaying through the config, and checksums. */
#include "fixture.h"

#include <stdio.h>

static const char GAME[] = "local input = require 'corort.input'\n"
                           "input.click():connect(function(x) note(x .. '@' .. rt.frame_count()) end)\n"
                           "input.release():connect(note)\n"
                           "local first, second = ask(), ask()\n"
                           "note(table.concat({ rt.wait(second) }, ',') .. '@' .. rt.frame_count())\n"
                           "note((first:join()))\n"
                           "note(tostring(rt.wait()))\n"
                           "rt.wait(math.huge)";
static const char PATH[] = "replay_test.rec";

static corort_promise *promises[2];
static int asked;

static int ask(lua_State *state) {
    promises[asked++] = corort_push_promise(state);
    return 1;
}

static void start_game(const char *record, const char *replay) {
    corort_config config = counted_config();
    config.record = record;
    config.replay = replay;
    open_runtime(config);
    asked = 0;
    lua_register(L, "ask", ask);
    spawn(GAME);
}

static void feed(corort_input_type type, const char *which, double x) {
    OK(corort_feed_input(rt, &(corort_input_event){.type = type, .which = corort_string(which), .x = x}));
}

static uint64_t checksum(void) {
    uint64_t sum;
    OK(corort_get_checksum(rt, &sum));
    return sum;
}

BARE_TEST(replay, input_and_promises_come_from_the_recording_whatever_the_host_does) {
    static const char story[] = "10@0 20@2 k word,-5,0.5@3 cancelled 0.25";
    start_game(PATH, NULL);
    feed(CORORT_INPUT_BUTTON_DOWN, "left", 10);
    step(1);
    OK(corort_begin_frame(rt, FRAME, NULL));
    feed(CORORT_INPUT_BUTTON_DOWN, "left", 20);
    OK(corort_end_frame(rt));
    feed(CORORT_INPUT_KEY_DOWN, "k", 0);
    OK(corort_reset_input(rt));
    OK(corort_promise_resolve(
        promises[1], (corort_value[]){corort_string("word"), corort_integer(-5), corort_number(0.5)}, 3));
    OK(corort_promise_cancel(promises[0]));
    step(1);
    OK(corort_step(rt, 0.25));
    NOTED(story);
    uint64_t recorded = checksum();
    close_runtime();

    start_game(NULL, PATH);
    OK(corort_promise_resolve(promises[0], NULL, 0));
    feed(CORORT_INPUT_BUTTON_DOWN, "left", 99);
    step(4);
    NOTED(story);
    cr_assert_eq(checksum(), recorded);
    cr_assert_eq(corort_get_tape_state(rt), CORORT_REPLAYING);
    OK(corort_promise_cancel(promises[1]));
    step(1);
    cr_assert(corort_get_tape_state(rt) == CORORT_TAPE_ENDED && !corort_has_work(rt));
    cr_assert_eq(remove(PATH), 0);
}

static uint64_t checksum_of(const char *source) {
    corort_config config = counted_config();
    config.checksum = true;
    open_runtime(config);
    spawn(source);
    step(10);
    uint64_t sum = checksum();
    close_runtime();
    return sum;
}

BARE_TEST(replay, the_checksum_follows_the_order_of_events) {
    uint64_t sum = checksum_of("rt.spawn(rt.wait, 0.051) rt.spawn(rt.wait, 0.052)");
    cr_assert_eq(sum, checksum_of("\n\nlocal _ = {} rt.spawn(rt.wait, 0.051) rt.spawn(rt.wait, 0.052)"));
    cr_assert_neq(sum, checksum_of("rt.spawn(rt.wait, 0.052) rt.spawn(rt.wait, 0.051)"));
    cr_assert_neq(checksum_of("rt.after(0.05, os.time)"), checksum_of("rt.after(0.1, os.time)"));
}

RUNTIME_TEST(replay, a_checksum_must_be_asked_for) {
    REFUSED(STATE, corort_get_checksum(rt, &(uint64_t){0}));
    cr_assert_eq(corort_get_tape_state(rt), CORORT_NO_TAPE);
}

static void check_refused(corort_status status, const char *part, corort_config config) {
    corort *made;
    config.user = &memory;
    config.on_error = counted_config().on_error;
    cr_assert_eq(corort_create(&config, &made), status);
    CONTAINS(corort_last_error(NULL), part);
}

BARE_TEST(replay, a_refused_config_names_its_fields) {
    const char *path = "/no/such/folder/run";
    lua_State *hosts = luaL_newstate();
    check_refused(CORORT_ERROR_ARGUMENT, "config.rewindable cannot be used with config.lua",
                  (corort_config){.lua = hosts, .rewindable = true});
    check_refused(CORORT_ERROR_ARGUMENT, "config.record cannot be used with config.lua",
                  (corort_config){.lua = hosts, .record = path});
    check_refused(CORORT_ERROR_ARGUMENT, "config.replay cannot be used with config.lua",
                  (corort_config){.lua = hosts, .replay = path});
    lua_close(hosts);
    check_refused(CORORT_ERROR_ARGUMENT, "config.replay cannot be used with config.record",
                  (corort_config){.record = path, .replay = path});
    check_refused(CORORT_ERROR_FILE, "config.record", (corort_config){.record = path});
    REPORTED(path);
    check_refused(CORORT_ERROR_FILE, "config.replay", (corort_config){.replay = path});
    REPORTED(path);
}

BARE_TEST(replay, any_choice_of_libraries_records_and_rewinds) {
    for (unsigned bit = 1; bit < CORORT_LIBS_ALL; bit <<= 1) {
        corort_config config = counted_config();
        config.libraries = bit;
        config.record = "/dev/null";
        OK(corort_create(&config, &rt));
        L = corort_lua(rt);
        corort_snapshot *snapshot = NULL;
        OK(corort_snapshot_take(rt, &snapshot));
        spawn("changed = true");
        step(1);
        OK(corort_snapshot_restore(rt, snapshot));
        cr_assert_eq(lua_getglobal(L, "changed"), LUA_TNIL);
        lua_pop(L, 1);
        corort_snapshot_free(snapshot);
        close_runtime();
    }
}

static char weather[40000];
static size_t weather_size = sizeof weather;

static int read_weather(lua_State *state) {
    OK(corort_tape_bytes(rt, weather, weather_size));
    lua_pushlstring(state, weather + weather_size - 4, 4);
    return 1;
}

static void play_weather(const char *record, const char *replay, const char *sky) {
    corort_config config = counted_config();
    config.record = record;
    config.replay = replay;
    open_runtime(config);
    lua_register(L, "weather", read_weather);
    memcpy(weather + weather_size - 4, sky, 4);
    spawn("rt.wait() note(weather())");
    step(2);
}

BARE_TEST(replay, the_bytes_that_a_host_tapes_come_back) {
    const char *path = "weather.rec";
    play_weather(NULL, NULL, "snow");
    NOTED("snow");
    REFUSED(ARGUMENT, corort_tape_bytes(rt, NULL, 1));
    close_runtime();
    play_weather(path, NULL, "rain");
    NOTED("rain");
    close_runtime();
    play_weather(NULL, path, "fair");
    NOTED("rain");
    close_runtime();
    weather_size = 4;
    play_weather(NULL, path, "fair");
    NOTED("fair");
    REPORTED("the host read 4 bytes");
    close_runtime();
    cr_assert_eq(remove(path), 0);
}
