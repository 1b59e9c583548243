/* Ends a run, destroys a runtime, and creates one, in that order: a creation that fails uses the code that
 * destroys.
 *
 * The runtime is a userdata in its own Lua state. So the hub, the heap and the state, which together are its
 * foundation, are made before it and freed after it. */
#include "lua/driver/driver.h"
#include "lua/jobs/jobs.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/share/copier.h"
#include "scheduler/tree.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* ---- Ending a run ---- */

/* A cleanup may start new nodes, which have cleanups too, so killing takes rounds. After ROUNDS_WITH_BIRTHS
 * rounds, new nodes are born cancelled. */
enum { ROUNDS_WITH_BIRTHS = 8, MOST_ROUNDS = 12 };

void runtime_interrupt(struct corort *rt) {
    atomic_store(&rt->quit.interrupted, true);
    atomic_fetch_add(&driver_of(rt)->interrupts, 1);
    guard_unwind(&rt->vm.guard);
    hub_wake(rt->vm.hub);
}

static bool has_leftovers(const struct corort *rt) {
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++)
        if (kind != NODE_SCOPE && !kind_is(kind, IS_HIDDEN) && rt->scheduler.alive[kind]) return true;
    return !list_empty(&rt->reports->pending);
}

/* Each round kills the root first and the services last, because cleanups may use the services. */
void runtime_wind_down(struct corort *rt, lua_State *L) {
    if (has_external(rt)) rt->external->stop(rt);
    rt->quit.due = rt->quit.killing = true;
    for (int round = 0; round < MOST_ROUNDS && (round == 0 || has_leftovers(rt)); round++) {
        rt->quit.refusing_births = round >= ROUNDS_WITH_BIRTHS;
        object_kill(rt, L, runtime_root(rt));
        failures_flush(rt, L);
        object_kill(rt, L, object_of(rt->scheduler.top));
        failures_flush(rt, L);
    }
    rt->quit.due = rt->quit.killing = rt->quit.refusing_births = false;
}

bool runtime_abandon(struct corort *rt, lua_State *L) {
    if (rt->quit.abandoned) return !driver_of(rt)->left_worker;
    if (has_external(rt)) rt->external->stop(rt);
    rt->quit.abandoned = true;
    failures_flush(rt, L);
    rt->quit.refusing_births = rt->vm.closed = true;
    for (int part = 0; part < driver_of(rt)->opened_parts; part++)
        if (PARTS[part]->abandon) PARTS[part]->abandon(rt);
    driver_of(rt)->left_worker = !mail_shut_down(rt, L);
    /* If a pass is running, these two flags end it. */
    atomic_store(&rt->quit.interrupted, true);
    RELAXED_STORE(rt->vm.guard.attention, 1);
    return !driver_of(rt)->left_worker;
}

static int rt_quit(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_Integer code = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : luaL_optinteger(L, 1, 0);
    if (code != (int)code) vm_raise(L, "rt.quit's code %I is out of range", code);
    runtime_request_quit(rt, (int)code);
    external_read(rt, EXTERNAL_QUIT, 0);
    return 0;
}

static const luaL_Reg FUNCTIONS[] = {{"quit", rt_quit}, {NULL, NULL}};

const struct bindings QUIT_LIBRARY = {.functions = FUNCTIONS};

/* ---- Destroying a runtime ---- */

enum { DRIVER_STACK = 4 * LUA_MINSTACK };

static int close_library(lua_State *L) {
    library_close(L, vm_take_context(L));
    return 0;
}

static void close_unused_hub(struct hub *hub) {
    hub_seal(hub);
    hub_close(hub);
}

/* Frees everything except the foundation. It also accepts a runtime that was only partly made. */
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
    for (int part = 0; part < driver_of(rt)->opened_parts; part++)
        if (PARTS[part]->close) PARTS[part]->close(rt, L);
    kinds_close(rt);
    causes_close(rt);
    sites_close(&rt->sites, heap);
    anchors_close(&rt->anchors, heap);
    scheduler_close(&rt->scheduler);
    block_cache_close(driver_of(rt)->block_cache, L);
    RELAXED_STORE(rt->vm.guard.active, driver_of(rt)->state);
    copier_close(&rt->vm);
    vm_close(L, &rt->vm);
}

static void free_foundation(struct foundation *foundation) {
    if (foundation->heap) heap_close(foundation->heap);
    CALL_PARTS(release, foundation);
    memory_free(&foundation->hub->memory, foundation->heap, sizeof *foundation->heap);
    hub_release(foundation->hub);
}

static bool destroy(struct corort *rt, lua_State *L) {
    struct foundation foundation = {.hub = rt->vm.hub, .heap = rt->vm.heap, .external = rt->external};
    dismantle(rt, L);
    bool clean = !driver_of(rt)->left_worker;
    if (driver_of(rt)->owns_state) lua_close(driver_of(rt)->state);
    free_foundation(&foundation);
    return clean;
}

bool runtime_destroy(struct corort *rt) {
    if (!rt->quit.abandoned) runtime_wind_down(rt, driver_of(rt)->thread);
    runtime_abandon(rt, driver_of(rt)->thread);
    return destroy(rt, driver_of(rt)->state);
}

/* This is the runtime's __gc. It destroys a runtime that is still open when its Lua state is closed, as
 * happens in a stock interpreter. */
static int finalize(lua_State *L) {
    struct corort *rt = lua_touserdata(L, 1);
    if (!rt || !driver_of(rt)->is_open || driver_of(rt)->owns_state) return 0;
    rt->vm.finalizing = true;
    (void)lua_checkstack(L, DRIVER_STACK);
    destroy(rt, L);
    return 0;
}

/* ---- Creating a runtime ---- */

/* This is the panic function of a state that the runtime owns. Lua aborts when it returns. */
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
        vm_open_libraries(L, config->libraries);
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

static void open_parts(struct corort *rt, lua_State *L) {
    for (int part = 0; part < PART_COUNT; part++) {
        if (PARTS[part]->state_size)
            rt->part_states[part] = vm_add_state(&rt->vm, L, PARTS[part]->state_size);
        driver_of(rt)->opened_parts++;
        if (PARTS[part]->open) PARTS[part]->open(rt, L);
    }
    rt->observed = rt->parts_watch_turns;
}

/* The module always wraps the allocator, so that rt.stats can count its calls. A heap is not pooled if a
 * memory checker, or the host, wants to see every block. */
static void open_block_cache(struct corort *rt, lua_State *L) {
    bool keeps_blocks = rt->vm.heap->pooled && has_stock_allocator(L);
    if (keeps_blocks || driver_of(rt)->is_module)
        driver_of(rt)->block_cache = block_cache_open(L, keeps_blocks);
}

static int open_runtime(lua_State *L) {
    vm_take_context(L);
    struct corort *rt = lua_touserdata(L, 1);
    open_scheduler(rt, L);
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
    if (!driver_of(rt)->owns_state) open_block_cache(rt, L);
    /* A repeatable runtime does not collect by the wall clock. Two runs would get different addresses, and so
     * different orders of keys. */
    if (driver_of(rt)->owns_state && !rt->repeatable)
        collector_open(&driver_of(rt)->collector, L, &rt->trace, rt->config.gc_budget);
    open_parts(rt, L);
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

/* Opens the blank runtime that is on top of the foundation's stack. If that fails, it frees both the runtime
 * and the foundation. */
static corort_status build(const struct foundation *foundation, bool as_module) {
    lua_State *L = foundation->L;
    const corort_config *config = &foundation->config;
    struct corort *rt = lua_touserdata(L, -1);
    rt->external = foundation->external;
    rt->repeatable = foundation->repeatable;
    rt->vm.hub = foundation->hub;
    rt->vm.heap = foundation->heap;
    rt->vm.runtime = rt;
    rt->config = *config;
    driver_of(rt)->owns_state = !config->lua;
    driver_of(rt)->is_module = as_module;
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    driver_of(rt)->state = lua_tothread(L, -1);

    int top = lua_gettop(L) - 2;
    lua_copy(L, -2, -1);
    bool opened = vm_pcall(L, open_runtime, NULL, 1, 0);
    driver_of(rt)->is_open = opened && open_watchdog(rt);
    corort_status status = driver_of(rt)->is_open ? CORORT_OK
                           : opened               ? CORORT_ERROR_SYSTEM
                                                  : CORORT_ERROR_MEMORY;
    if (status != CORORT_OK) destroy(rt, L);
    if (config->lua || status == CORORT_OK) lua_settop(L, top);
    return status;
}

/* Lets the parts prepare the foundation, makes the heap and the state if they are still missing, and pushes a
 * blank runtime. */
static corort_status lay_foundation(struct foundation *foundation) {
    const corort_config *config = &foundation->config;
    struct hub *hub = foundation->hub;
    if (config->job_budget > 0) hub->job_budget = (uint64_t)fmin(ceil(config->job_budget * 1e9), 1e18);
    if (config->enqueue_work)
        hub_use_job_system(hub, (struct job_system){config->user, config->enqueue_work, config->finish_work});
    for (int part = 0; part < PART_COUNT; part++) {
        corort_status status = PARTS[part]->prepare ? PARTS[part]->prepare(foundation) : CORORT_OK;
        if (status != CORORT_OK) return status;
    }
    if (!foundation->heap) {
        if (!(foundation->heap = memory_zeroed(&hub->memory, sizeof(struct heap))))
            return CORORT_ERROR_MEMORY;
        heap_init(foundation->heap, &hub->memory, NULL);
    }
    if (!foundation->L && !(foundation->L = vm_new_state(foundation->heap, NULL))) return CORORT_ERROR_MEMORY;
    if (vm_pcall(foundation->L, push_blank_runtime, &foundation->config, 0, 1)) return CORORT_OK;
    lua_pop(foundation->L, 1);
    return CORORT_ERROR_MEMORY;
}

corort_status runtime_create(const corort_config *config, bool as_module, struct corort **out,
                             const char **problem) {
    layout_check();
    struct foundation foundation = {.config = *config, .L = config->lua};
    if (config->lua && !lua_checkstack(config->lua, LUA_MINSTACK)) return CORORT_ERROR_MEMORY;
    if (config->lua && vm_find(config->lua)) {
        *problem = "config.lua already has a runtime, and a state can hold only one";
        return CORORT_ERROR_STATE;
    }
    foundation.hub = hub_create(config->allocate, config->user, config->memory_limit, config->loop);
    if (!foundation.hub) return CORORT_ERROR_MEMORY;
    corort_status status = lay_foundation(&foundation);
    *problem = foundation.problem;
    if (status == CORORT_OK) {
        struct corort *rt = lua_touserdata(foundation.L, -1);
        if ((status = build(&foundation, as_module)) == CORORT_OK) *out = rt;
        if (status == CORORT_ERROR_SYSTEM)
            *problem = "config.watchdog needs a thread, and the system refused one";
        return status;
    }
    if (foundation.L && !config->lua) lua_close(foundation.L);
    close_unused_hub(foundation.hub);
    free_foundation(&foundation);
    return status;
}
