/* Each optional part works if the build has it. If not, each way to reach it names the option that it needs.
 * This file is compiled with the same CORORT_WITH_ macros as the library. */
#include <corort/corort.h>

#include <stdio.h>
#include <string.h>

#ifndef CORORT_WITH_INPUT
#define CORORT_WITH_INPUT 1
#endif
#ifndef CORORT_WITH_RELOAD
#define CORORT_WITH_RELOAD 1
#endif
#ifndef CORORT_WITH_SAVES
#define CORORT_WITH_SAVES 1
#endif
#ifndef CORORT_WITH_REWIND
#define CORORT_WITH_REWIND 1
#endif

#ifdef CORORT_NOW
/* A port's own clock. Time passes only when the library sleeps. */
static uint64_t nanoseconds;

uint64_t CORORT_NOW(void) {
    return nanoseconds;
}

void CORORT_SLEEP(uint64_t length) {
    nanoseconds += length;
}
#endif

static char reported[4096];
static int failures;

static void keep_report(void *user, const corort_report *report) {
    (void)user;
    (void)snprintf(reported, sizeof reported, "%s", report->text);
}

static void expect(bool holds, const char *what, const char *found) {
    if (holds) return;
    failures++;
    (void)fprintf(stderr, "failed: %s\n  found: %s\n", what, found);
}

/* `missing` is the option that the build lacks, or NULL if the script must work. */
static void run_script(const char *script, const char *missing) {
    corort *rt = NULL;
    reported[0] = '\0';
    corort_config config = {.on_error = keep_report, .rewindable = CORORT_WITH_REWIND};
    expect(corort_create(&config, &rt) == CORORT_OK, "a runtime is made", reported);
    expect(corort_spawn_string(rt, script, "script", NULL) == CORORT_OK, script, corort_last_error(rt));
    expect(corort_run(rt, &(corort_run_options){.fast = true}) == CORORT_OK, script, corort_last_error(rt));
    expect(!corort_has_work(rt), script, "it is stuck");
    expect(missing ? strstr(reported, missing) && strstr(reported, "script:1:") : !reported[0], script,
           reported);
    corort_destroy(rt);
}

static void expect_status(corort *rt, corort_status status, const char *call, const char *missing) {
    const char *error = corort_last_error(rt);
    expect(missing ? status == CORORT_ERROR_STATE && strstr(error, missing) : status == CORORT_OK, call,
           error);
}

#define RT "local rt = require 'corort' "
#define MISSING(option) ((option) ? NULL : #option)
#define CALL(call, missing) expect_status(rt, call, #call, missing)

static void try_scripts(void) {
    run_script(RT
               "assert(select(2, rt.wait(rt.timeout(1, rt.work(function(n) return n * 2 end, 21)))) == 42)",
               NULL);
    run_script(RT "rt.portable('vector', {}, { rewind = 'keep' })", NULL);
    run_script(RT "local input = require 'corort.input' input.feed { type = 'key_down', key = 'a' } "
                  "assert(input.is_down 'a')",
               MISSING(CORORT_WITH_INPUT));
    run_script(RT "assert(not require('corort.hot').reload 'nothing')", MISSING(CORORT_WITH_RELOAD));
    run_script(
        RT
        "local durable = require 'corort.durable' durable.define('nap', function(run) run:wait('a', 1) end) "
        "durable.start 'nap' durable.load(durable.save())",
        MISSING(CORORT_WITH_SAVES));
    run_script("local save = require 'corort.save' local how, bytes = save.write() "
               "if how == 'saved' then save.load(bytes) error 'not loaded' end",
               MISSING(CORORT_WITH_SAVES));
    run_script(RT "assert(rt.exempt('settings', { volume = 1 }).volume)", NULL);
    run_script(
        RT "local id, again = rt.snapshot() if not again then rt.restore(id, true) error 'not restored' end",
        MISSING(CORORT_WITH_REWIND));
    run_script(RT "assert(#rt.snapshots() == 0)", MISSING(CORORT_WITH_REWIND));
}

static void try_calls(void) {
    corort *rt = NULL;
    corort_config config = {.on_error = keep_report, .rewindable = true, .checksum = true};
    reported[0] = '\0';
    bool made = corort_create(&config, &rt) == CORORT_OK;
    expect(CORORT_WITH_REWIND ? made : !made && strstr(reported, "CORORT_WITH_REWIND"), "config.rewindable",
           reported);
    if (!made) expect(corort_create(NULL, &rt) == CORORT_OK, "a runtime is made", "");

    corort_snapshot *snapshot = NULL;
    corort_input_event event = {.type = CORORT_INPUT_KEY_DOWN, .which = corort_string("a")};
    corort_task signal;
    uint64_t checksum;
    CALL(corort_snapshot_take(rt, &snapshot), MISSING(CORORT_WITH_REWIND));
    CALL(corort_snapshot_restore(rt, snapshot), MISSING(CORORT_WITH_REWIND));
    CALL(corort_get_checksum(rt, &checksum), MISSING(CORORT_WITH_REWIND));
    corort_buffer *save = NULL;
    CALL(corort_enable_saves(rt), MISSING(CORORT_WITH_SAVES));
    CALL(corort_save(rt, NULL, &save), MISSING(CORORT_WITH_SAVES));
    CALL(corort_load(rt, NULL, save ? corort_buffer_read(save) : "", save ? corort_buffer_size(save) : 0),
         MISSING(CORORT_WITH_SAVES));
    expect(!corort_is_loading(rt) && !corort_loaded_id(rt, 1), "no load is under way", "");
    corort_buffer_release(save);
    CALL(corort_feed_input(rt, &event), MISSING(CORORT_WITH_INPUT));
    CALL(corort_reset_input(rt), MISSING(CORORT_WITH_INPUT));
    CALL(corort_get_input_signal(rt, "press", corort_nil(), &signal), MISSING(CORORT_WITH_INPUT));
    expect((corort_snapshot_size(snapshot) > 0) == CORORT_WITH_REWIND, "only a real snapshot has a size", "");
    expect(corort_get_tape_state(rt) == CORORT_NO_TAPE, "there is no tape", "");
    corort_snapshot_free(snapshot);

    uint64_t start = corort_now();
    CALL(corort_spawn_string(rt, RT "rt.wait(0.05)", "script", NULL), NULL);
    CALL(corort_run(rt, NULL), NULL);
    expect(corort_now() - start >= 50000000, "frames keep to the clock", "they ran ahead");
    corort_destroy(rt);
}

int main(void) {
    try_scripts();
    try_calls();
    return failures > 0;
}
