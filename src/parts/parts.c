/* The list of parts, and a stub for each part that the build leaves out. A stub has the same public functions
 * and modules as its part. Using them gives an error that names the missing build option. */
#include "parts/parts.h"

#include "api/api.h"
#include "lua/runtime/failure.h"

const struct part *const PARTS[PART_COUNT] = {
    [PART_INPUT] = &INPUT_PART, [PART_LIVE] = &LIVE_PART,         [PART_RELOAD] = &RELOAD_PART,
    [PART_SAVES] = &SAVES_PART, [PART_SAVEGAME] = &SAVEGAME_PART, [PART_REWIND] = &REWIND_PART,
};

#define NEEDS(what, option) what " needs a build of corort with " option

#define REFUSE_IN_C(rt, what, option)                                                                        \
    ((rt) ? api_fail(rt, CORORT_ERROR_STATE, NEEDS(what, option)) : CORORT_ERROR_ARGUMENT)

#define DEFINE_REFUSAL(function, what, option)                                                               \
    static int function(lua_State *L) {                                                                      \
        vm_raise(L, NEEDS(what, option));                                                                    \
    }

#if !CORORT_WITH_INPUT
DEFINE_REFUSAL(refuse_input, "corort.input", "CORORT_WITH_INPUT")
const struct part INPUT_PART = {.modules = (const luaL_Reg[]){{"corort.input", refuse_input}, {NULL, NULL}}};

corort_status corort_feed_input(corort *rt, const corort_input_event *event) {
    (void)event;
    return REFUSE_IN_C(rt, "corort_feed_input", "CORORT_WITH_INPUT");
}

corort_status corort_reset_input(corort *rt) {
    return REFUSE_IN_C(rt, "corort_reset_input", "CORORT_WITH_INPUT");
}

corort_status corort_get_input_signal(corort *rt, const char *name, corort_value which, corort_id *signal) {
    (void)name, (void)which;
    if (signal) *signal = 0;
    return REFUSE_IN_C(rt, "corort_get_input_signal", "CORORT_WITH_INPUT");
}
#endif

#if !CORORT_WITH_LIVE
const struct part LIVE_PART = {0};
#endif

#if !CORORT_WITH_RELOAD
DEFINE_REFUSAL(refuse_hot, "corort.hot", "CORORT_WITH_RELOAD")
const struct part RELOAD_PART = {.modules = (const luaL_Reg[]){{"corort.hot", refuse_hot}, {NULL, NULL}}};
#endif

#if !CORORT_WITH_SAVES
DEFINE_REFUSAL(refuse_durable, "corort.durable", "CORORT_WITH_SAVES")
const struct part SAVES_PART = {.modules =
                                    (const luaL_Reg[]){{"corort.durable", refuse_durable}, {NULL, NULL}}};

DEFINE_REFUSAL(refuse_save, "corort.save", "CORORT_WITH_SAVES")
const struct part SAVEGAME_PART = {.modules = (const luaL_Reg[]){{"corort.save", refuse_save}, {NULL, NULL}}};

corort_status corort_enable_saves(corort *rt) {
    return REFUSE_IN_C(rt, "corort_enable_saves", "CORORT_WITH_SAVES");
}

corort_status corort_save(corort *rt, const corort_save_options *options, corort_buffer **bytes) {
    (void)options;
    if (bytes) *bytes = NULL;
    return REFUSE_IN_C(rt, "corort_save", "CORORT_WITH_SAVES");
}

corort_status corort_load(corort *rt, const corort_save_options *options, const void *bytes, size_t size) {
    (void)options, (void)bytes, (void)size;
    return REFUSE_IN_C(rt, "corort_load", "CORORT_WITH_SAVES");
}

bool corort_is_loading(const corort *rt) {
    (void)rt;
    return false;
}

corort_id corort_loaded_id(const corort *rt, corort_id saved) {
    (void)rt, (void)saved;
    return 0;
}
#endif

#if !CORORT_WITH_REWIND
DEFINE_REFUSAL(refuse_snapshot, "rt.snapshot", "CORORT_WITH_REWIND")
DEFINE_REFUSAL(refuse_restore, "rt.restore", "CORORT_WITH_REWIND")
DEFINE_REFUSAL(refuse_discard, "rt.discard", "CORORT_WITH_REWIND")
DEFINE_REFUSAL(refuse_snapshots, "rt.snapshots", "CORORT_WITH_REWIND")

static corort_status refuse_config(struct foundation *foundation) {
    const corort_config *config = &foundation->config;
    if (!config->rewindable && !config->record && !config->replay && !config->checksum) return CORORT_OK;
    report_deliver_text(config, NEEDS("corort: a runtime that rewinds, records, replays or keeps a checksum",
                                      "CORORT_WITH_REWIND") "\n");
    foundation->problem =
        NEEDS("each of config.rewindable, record, replay and checksum", "CORORT_WITH_REWIND");
    return CORORT_ERROR_STATE;
}

const struct part REWIND_PART = {
    .library = {.functions = (const luaL_Reg[]){{"snapshot", refuse_snapshot},
                                                {"restore", refuse_restore},
                                                {"discard", refuse_discard},
                                                {"snapshots", refuse_snapshots},
                                                {NULL, NULL}}},
    .prepare = refuse_config,
};

corort_status corort_snapshot_take(corort *rt, corort_snapshot **snapshot) {
    (void)snapshot;
    return REFUSE_IN_C(rt, "corort_snapshot_take", "CORORT_WITH_REWIND");
}

corort_status corort_snapshot_restore(corort *rt, const corort_snapshot *snapshot) {
    (void)snapshot;
    return REFUSE_IN_C(rt, "corort_snapshot_restore", "CORORT_WITH_REWIND");
}

corort_status corort_get_checksum(corort *rt, uint64_t *checksum) {
    if (checksum) *checksum = 0;
    return REFUSE_IN_C(rt, "corort_get_checksum", "CORORT_WITH_REWIND");
}

/* The remaining functions behave as they do for any runtime that is not rewindable, so a host needs no #if
 * around them. */
size_t corort_snapshot_size(const corort_snapshot *snapshot) {
    (void)snapshot;
    return 0;
}

void corort_snapshot_free(corort_snapshot *snapshot) {
    (void)snapshot;
}

void corort_forbid_rewind(struct lua_State *L, int index, const char *name) {
    (void)L, (void)index, (void)name;
}

corort_status corort_tape_bytes(corort *rt, void *bytes, size_t size) {
    TRY(api_enter(rt));
    return api_require(rt, bytes || !size, "`bytes` is NULL");
}

corort_tape_state corort_get_tape_state(const corort *rt) {
    (void)rt;
    return CORORT_NO_TAPE;
}
#endif
