/* The hooks of the rewind part, and its C API. */
#include "parts/rewind/rewind.h"
#include "api/api.h"
#include "lua/kinds/host.h"
#include "parts/rewind/recording.h"

/* The heap lies in the arena too, so that a restore puts the allocator's own records back. */
static bool make_heap(struct foundation *foundation) {
    struct arena *arena = arena_create(foundation->config.rewind_capacity);
    if (!arena) return false;
    foundation->heap = arena_resize(arena, NULL, sizeof(struct heap));
    INVARIANT(foundation->heap);
    heap_init(foundation->heap, &foundation->hub->memory, (struct memory_source *)arena);
    return true;
}

static const char *find_conflict(const corort_config *config) {
    if (config->lua)
        return config->replay ? "config.replay cannot be used with config.lua: the runtime must own the state"
               : config->record
                   ? "config.record cannot be used with config.lua: the runtime must own the state"
                   : "config.rewindable cannot be used with config.lua: the runtime must own the state";
    if (config->replay && config->record) return "config.replay cannot be used with config.record";
    return config->replay && config->loop ? "config.replay cannot be used with config.loop" : NULL;
}

static corort_status prepare_rewind(struct foundation *foundation) {
    corort_config *config = &foundation->config;
    bool has_tape = config->record || config->replay, fixed_seed = false;
    if (!config->rewindable && !has_tape) return CORORT_OK;
    if ((foundation->problem = find_conflict(config))) return CORORT_ERROR_ARGUMENT;
    corort_status status = has_tape ? recording_prepare(foundation) : CORORT_OK;
    if (status == CORORT_ERROR_FILE)
        foundation->problem = config->replay
                                  ? "config.replay cannot be read as a recording; on_error was told why"
                                  : "config.record cannot be written; on_error was told why";
    TRY(status);
    config->rewindable = foundation->repeatable = true;
    if (!make_heap(foundation) || !(foundation->L = vm_new_state(foundation->heap, &fixed_seed)))
        return CORORT_ERROR_MEMORY;
    if (!has_tape) return CORORT_OK;
    struct global_state global_state = global_state_find();
    if (fixed_seed && global_state_is_known(&global_state)) return CORORT_OK;
    foundation->problem = "config.record and config.replay need a stock build of Lua";
    recording_refuse(config, "this build of Lua does not let its seed and cache for strings be set");
    return CORORT_ERROR_STATE;
}

static void release_rewind(struct foundation *foundation) {
    recording_release(foundation);
    if (!foundation->heap || !arena_of_heap(foundation->heap)) return;
    arena_destroy(arena_of_heap(foundation->heap));
    foundation->heap = NULL;
}

static void open_rewind(struct corort *rt, lua_State *L) {
    struct rewind *rewind = rewind_of(rt);
    list_init(&rewind->snapshots);
    list_init(&rewind->freed_snapshots);
    list_init(&rewind->tracked);
    list_init(&rewind->results_to_repeat);
    images_init(&rewind->images, &rt->vm.hub->memory);
    lua_newtable(L);
    rewind->slots.requests = vm_add_slot(&rt->vm, L);
    if (rt->config.rewindable) snapshots_open(rt, L);
    if (rt->external) recording_open(rt, L);
    rt->parts_watch_turns = rt->config.checksum || rt->external;
}

static void close_rewind(struct corort *rt, lua_State *L) {
    requests_close(rt);
    snapshots_close(rt);
    checksum_close(rt);
    recording_close(rt, L);
}

static void begin_frame(struct corort *rt, lua_State *L, double *dt) {
    if (UNLIKELY(rt->external)) *dt = recording_begin_frame(rt, L, *dt);
    if (UNLIKELY(!list_empty(&rewind_of(rt)->results_to_repeat)))
        results_repeat(rt, rt->scheduler.main.frame + 1);
}

static bool has_requests(const struct corort *rt) {
    return rewind_of(rt)->requests;
}

static bool needs_frame(const struct corort *rt) {
    return has_requests(rt) || !list_empty(&rewind_of(rt)->results_to_repeat);
}

static void end_frame(struct corort *rt, lua_State *L) {
    if (UNLIKELY(rt->external)) recording_end_frame(rt, L);
    if (UNLIKELY(!list_empty(&rewind_of(rt)->freed_snapshots))) snapshots_settle(rt);
    if (UNLIKELY(has_requests(rt)) && !rt->quit.abandoned) requests_serve(rt, L);
    if (UNLIKELY(rt->external)) recording_flush(rt);
}

static void list_share(struct corort *rt, lua_State *L) {
    if (LIKELY(!rt->config.rewindable)) return;
    lua_pushboolean(L, true);
    references_add(rt, L, -2);
}

const struct part REWIND_PART = {
    .library = {.functions = REWIND_FUNCTIONS},
    .state_size = sizeof(struct rewind),
    .prepare = prepare_rewind,
    .open = open_rewind,
    .abandon = snapshots_abandon,
    .close = close_rewind,
    .release = release_rewind,
    .begin_frame = begin_frame,
    .end_frame = end_frame,
    .needs_frame = needs_frame,
    .end_loop = requests_end_loop,
    .end_turn = checksum_add_turn,
    .make_share = list_share,
    .declare_type = finalizers_declare_type,
};

/* ---- The C API ---- */

/* Works like api_enter, but fails during a frame, a script or a call of the host's native code. */
static corort_status enter_at_rest(corort *rt) {
    TRY(api_enter(rt));
    if (!runtime_is_in_script(rt) && !driver_of(rt)->in_frame && !natives_of(rt)->call && !current_loop(rt))
        return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_STATE, "snapshots are taken and restored between frames");
}

corort_status corort_snapshot_take(corort *rt, corort_snapshot **snapshot) {
    TRY(enter_at_rest(rt));
    if (!snapshot) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`snapshot` is NULL");
    char reason[WHERE_SIZE];
    corort_status status = snapshot_take(rt, snapshot, false, reason);
    return status == CORORT_OK ? status : api_fail(rt, status, "%s", reason);
}

corort_status corort_snapshot_restore(corort *rt, const corort_snapshot *snapshot) {
    TRY(enter_at_rest(rt));
    if (!snapshot) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`snapshot` is NULL");
    char reason[WHERE_SIZE];
    corort_status status = snapshot_restore(rt, snapshot, reason);
    return status == CORORT_OK ? status : api_fail(rt, status, "%s", reason);
}

void corort_forbid_rewind(struct lua_State *L, int index, const char *name) {
    vm_need_stack(L, LUA_MINSTACK);
    struct vm *vm = vm_find(L);
    if (!vm || vm->closed || !arena_of_heap(vm->heap)) return;
    if (lua_type(L, index) != LUA_TUSERDATA) vm_raise(L, "corort_forbid_rewind needs a userdata");
    index = lua_absindex(L, index);
    lua_pushstring(L, name);
    references_add(vm->runtime, L, index);
}

corort_status corort_get_checksum(corort *rt, uint64_t *checksum) {
    TRY(api_enter(rt));
    if (!checksum) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`checksum` is NULL");
    *checksum = rewind_of(rt)->checksum.sum;
    return rt->parts_watch_turns
               ? CORORT_OK
               : api_fail(rt, CORORT_ERROR_STATE, "no checksum is kept: set config.checksum");
}

corort_status corort_tape_bytes(corort *rt, void *bytes, size_t size) {
    TRY(api_enter(rt));
    TRY(api_require(rt, bytes || !size, "`bytes` is NULL"));
    recording_bytes(rt, bytes, size);
    return CORORT_OK;
}

corort_tape_state corort_get_tape_state(const corort *rt) {
    return rt && rt->external ? recording_of(rt)->state : CORORT_NO_TAPE;
}
