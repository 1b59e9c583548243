#include "lua/driver/lifetime.h"

#include "core/tree.h"
#include "lua/driver/kinds.h"
#include "lua/driver/library.h"
#include "lua/driver/quitting.h"
#include "lua/driver/rewind/recording.h"
#include "lua/driver/rewind/requests.h"
#include "lua/driver/rewind/snapshot.h"
#include "lua/driver/stats.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/causes.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle_table.h"
#include "lua/runtime/release.h"
#include "lua/runtime/report.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/witness.h"
#include "lua/share/copier.h"
#include "lua/vm/string_cache.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { DRIVER_STACK = 4 * LUA_MINSTACK };

static int close_library(lua_State *L) {
    library_close(L, vm_take_context(L));
    return 0;
}

static void close_unused_hub(struct hub *hub) {
    hub_seal(hub);
    hub_close(hub);
}

/* Frees all but the state, the heap and the hub. It copes with a runtime that was only partly made. */
static void dismantle(struct corort *rt, lua_State *L) {
    struct heap *heap = rt->vm.heap;
    if (driver_of(rt)->is_open && !rt->quit.abandoned && !runtime_is_in_script(rt)) runtime_wind_down(rt, L);
    if (driver_of(rt)->is_open)
        runtime_abandon(rt, L);
    else
        close_unused_hub(rt->vm.hub);
    driver_of(rt)->is_open = false;
    watchdog_stop(&rt->watchdog);
    if (!driver_of(rt)->owns_state && driver_of(rt)->thread && !vm_pcall(L, close_library, rt, 0, 0))
        lua_pop(L, 1);
    rewinds_close(rt);
    snapshots_close(rt);
    kinds_close(rt);
    causes_close(rt);
    witness_close(rt);
    sites_close(&rt->sites, heap);
    anchors_close(&rt->anchors, heap);
    scheduler_close(&rt->scheduler);
    stop_counting(rt, L);
    string_cache_unwatch(&rt->vm, L);
    RELAXED_STORE(rt->vm.guard.active, driver_of(rt)->state);
    copier_close(&rt->vm);
    vm_close(L, &rt->vm);
}

static void free_foundation(struct hub *hub, struct heap *heap, struct outside *outside) {
    recording_free(hub, outside);
    if (heap) heap_close(heap);
    if (heap && heap_arena(heap))
        arena_destroy(heap_arena(heap));
    else
        memory_free(&hub->memory, heap, sizeof *heap);
    hub_release(hub);
}

static bool destroy(struct corort *rt, lua_State *L) {
    struct hub *hub = rt->vm.hub;
    struct heap *heap = rt->vm.heap;
    struct outside *outside = rt->outside;
    dismantle(rt, L);
    bool clean = !driver_of(rt)->left_worker;
    if (driver_of(rt)->owns_state) lua_close(driver_of(rt)->state);
    free_foundation(hub, heap, outside);
    return clean;
}

bool runtime_destroy(struct corort *rt) {
    if (!rt->quit.abandoned) runtime_wind_down(rt, driver_of(rt)->thread);
    runtime_abandon(rt, driver_of(rt)->thread);
    return destroy(rt, driver_of(rt)->state);
}

/* For a state that is closed with the runtime still in it, as a stock interpreter's is. */
static int finalize(lua_State *L) {
    struct corort *rt = lua_touserdata(L, 1);
    if (!rt || !driver_of(rt)->is_open || driver_of(rt)->owns_state) return 0;
    rt->vm.finalizing = true;
    (void)lua_checkstack(L, DRIVER_STACK);
    destroy(rt, L);
    return 0;
}

/* Lua aborts when this returns. */
static int report_panic(lua_State *L) {
    char text[1024];
    (void)snprintf(text, sizeof text,
                   "corort: the host called Lua without protection, and it raised: %.900s\n",
                   lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error that is no string");
    const struct vm *vm = vm_find(L);
    if (vm) report_text(vm->runtime, text);
    return 0;
}

static int push_blank_runtime(lua_State *L) {
    const corort_config *config = vm_take_context(L);
    if (!config->lua) {
        lua_atpanic(L, report_panic);
        luaL_openlibs(L);
    }
    memset(lua_newuserdatauv(L, sizeof(struct driver), 1), 0, sizeof(struct driver));
    lua_createtable(L, 0, 2);
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
    return 1;
}

static void open_scheduler(struct corort *rt, lua_State *L) {
    if (!scheduler_init(&rt->scheduler, rt->vm.heap, sizeof(struct object))) vm_raise_memory(L);
    struct settings *settings = &rt->scheduler.settings;
    if (rt->config.fixed_step > 0) settings->fixed_step = rt->config.fixed_step;
    if (rt->config.max_fixed_steps) settings->max_fixed_steps = rt->config.max_fixed_steps;
    if (rt->config.lazy_batch) settings->lazy_batch = rt->config.lazy_batch;
    if (rt->config.max_tasks) settings->max_tasks = rt->config.max_tasks;
    if (rt->config.max_depth) settings->max_depth = rt->config.max_depth;
    settings->lazy_budget = rt->config.lazy_budget;
    driver_of(rt)->first_settings = *settings;
    rt->scheduler.on_found_paused = wait_found_paused;
    rt->context.self = runtime_root(rt);
}

static int open_runtime(lua_State *L) {
    const bool *as_module = vm_take_context(L);
    struct corort *rt = lua_touserdata(L, 1);
    open_scheduler(rt, L);
    list_init(&rt->host_promises);
    vm_open(L, &rt->vm);
    rt->anchors.vm = &rt->vm;
    sites_open(&rt->sites, &rt->vm, L);
    choices_open(&rt->vm, L);
    handle_table_open(rt, L);
    sweeper_open(rt, L);
    endings_open(rt, L);
    failures_open(rt, L);
    reports_open(rt, L);
    kinds_open(rt, L);
    rt->nobody = object_create_hidden(rt, object_of(rt->scheduler.top), NODE_ENTRY);
    if (!rt->nobody) vm_raise_memory(L);
    handle_table_reserve(rt, L);
    rt->nobody->node.flags |= NODE_KILLED;

    driver_of(rt)->thread = lua_newthread(L);
    vm_keep(&rt->vm, L, KEPT_DRIVER);
    if (!lua_checkstack(driver_of(rt)->thread, DRIVER_STACK)) vm_raise_memory(L);
    RELAXED_STORE(rt->vm.guard.active, driver_of(rt)->thread);
    library_open(L, rt);
    if (*as_module) start_counting(rt, L);
    /* Collecting by the wall clock would give two runs different addresses, and so different orders of keys.
     */
    if (rt->config.rewindable)
        snapshots_open(rt, L);
    else if (driver_of(rt)->owns_state)
        collector_open(&driver_of(rt)->collector, L, &rt->trace, rt->config.gc_budget);
    rt->observed = rt->witness.on = rt->config.checksum || rt->outside;
    if (rt->outside) string_cache_watch(&rt->vm, L);
    if (rt->outside) recording_watch_clocks(L);
    /* How far a step gets depends on the order of marking, and that on the addresses of C functions. */
    if (rt->outside) vm_make_collector_atomic(L);
    return 0;
}

static bool open_watchdog(struct corort *rt) {
    struct guard *guard = &rt->vm.guard;
    if (rt->config.watchdog == 0) return true;
    guard->polls = rt->config.no_signals || !guard_enable_pokes();
    guard->limit = rt->config.watchdog;
    guard_adopt(guard, driver_of(rt)->thread);
    guard_adopt(guard, driver_of(rt)->state);
    rt->observed = true;
    return watchdog_start(&rt->watchdog, guard, rt->config.watchdog);
}

/* Takes the blank runtime on top of L's stack, and the hub, heap and outside, whatever happens. */
static corort_status build(lua_State *L, const corort_config *config, bool as_module, struct hub *hub,
                           struct heap *heap, struct outside *outside) {
    struct corort *rt = lua_touserdata(L, -1);
    rt->outside = outside;
    rt->vm.hub = hub;
    rt->vm.heap = heap;
    rt->vm.runtime = rt;
    rt->config = *config;
    driver_of(rt)->owns_state = !config->lua;
    list_init(&driver_of(rt)->snapshots);
    list_init(&driver_of(rt)->freed_snapshots);
    list_init(&driver_of(rt)->tracked);
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    driver_of(rt)->state = lua_tothread(L, -1);

    int top = lua_gettop(L) - 2;
    lua_copy(L, -2, -1);
    bool opened = vm_pcall(L, open_runtime, &as_module, 1, 0);
    driver_of(rt)->is_open = opened && open_watchdog(rt);
    corort_status status = driver_of(rt)->is_open ? CORORT_OK
                           : opened               ? CORORT_ERROR_SYSTEM
                                                  : CORORT_ERROR_MEMORY;
    if (status != CORORT_OK) destroy(rt, L);
    if (config->lua || status == CORORT_OK) lua_settop(L, top);
    return status;
}

static struct heap *make_heap(struct hub *hub, const corort_config *config) {
    if (config->rewindable) return heap_create_in_arena(&hub->memory, config->rewind_capacity);
    struct heap *heap = memory_zeroed(&hub->memory, sizeof *heap);
    if (heap) heap_init(heap, &hub->memory);
    return heap;
}

static corort_status make_state(struct heap *heap, const corort_config *config, lua_State **L) {
    bool fixed_seed = false;
    if (!(*L = vm_new_state(heap, config->rewindable ? &fixed_seed : NULL))) return CORORT_ERROR_MEMORY;
    if (!config->record && !config->replay) return CORORT_OK;
    struct global_state global_state = global_state_find();
    if (fixed_seed && global_state_is_known(&global_state)) return CORORT_OK;
    recording_refuse(config, "this build of Lua does not let its seed and cache for strings be set");
    return CORORT_ERROR_STATE;
}

corort_status runtime_create(const corort_config *given, bool as_module, struct corort **out) {
    layout_check();
    corort_config settled = *given, *config = &settled;
    lua_State *L = config->lua;
    if (L && !lua_checkstack(L, LUA_MINSTACK)) return CORORT_ERROR_MEMORY;
    if (L && vm_find(L)) return CORORT_ERROR_STATE;
    struct hub *hub = hub_create(config->allocate, config->user, config->memory_limit, config->loop);
    if (!hub) return CORORT_ERROR_MEMORY;
    if (config->job_budget > 0) hub->job_budget = (uint64_t)fmin(ceil(config->job_budget * 1e9), 1e18);
    if (config->enqueue_work)
        hub_use_job_system(hub, (struct job_system){config->user, config->enqueue_work, config->finish_work});
    struct outside *outside = NULL;
    corort_status problem =
        config->record || config->replay ? recording_open(hub, config, &outside) : CORORT_OK;
    struct heap *heap = problem ? NULL : make_heap(hub, config);
    if (heap && !L) problem = make_state(heap, config, &L);
    if (heap && !problem && vm_pcall(L, push_blank_runtime, config, 0, 1)) {
        struct corort *rt = lua_touserdata(L, -1);
        corort_status status = build(L, config, as_module, hub, heap, outside);
        if (status == CORORT_OK) *out = rt;
        return status;
    }
    if (heap && config->lua) lua_pop(L, 1);
    if (L && !config->lua) lua_close(L);
    close_unused_hub(hub);
    free_foundation(hub, heap, outside);
    return problem ? problem : CORORT_ERROR_MEMORY;
}
