/* Assembles the `corort` table from the bindings of all modules, for the main thread and for workers. The
 * lists of kinds, and the small functions about time and statistics, are here too. */
#include "lua/driver/driver.h"
#include "lua/inspect/inspect.h"
#include "lua/jobs/jobs.h"
#include "lua/kinds/channel.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/task/task.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/share/data_hash.h"
#include "lua/share/modules.h"
#include "lua/vm/commands.h"
#include "lua/vm/coroutines.h"
#include "lua/vm/errors.h"

/* ---- Kinds ---- */

#define LIST_KIND(number, operations, properties) [number] = &(operations),
static const struct kind *const KINDS[NODE_KIND_COUNT] = {NODE_KINDS(LIST_KIND)};

#define LIST_WAIT(number, operations, name) [number] = &(operations),
static const struct wait_kind *const WAITS[] = {WAIT_KINDS(LIST_WAIT)};

void kinds_open(struct corort *rt, lua_State *L) {
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++) {
        rt->kinds[kind] = KINDS[kind];
        if (KINDS[kind]->state_size)
            rt->kind_states[kind] = vm_add_state(&rt->vm, L, KINDS[kind]->state_size);
    }
    /* Several waits may share one wait_kind. The loop runs downwards, so that a type maps to the first of
     * them. */
    for (int wait = WAIT_COUNT - 1; wait > WAIT_NONE; wait--) {
        rt->waits[wait] = WAITS[wait < WAIT_VALUES ? wait : WAIT_VALUES];
        for (int type = 0; type < TYPE_OTHER; type++)
            if (rt->waits[wait]->types >> type & 1) rt->wait_for_type[type] = (uint8_t)wait;
    }
}

void kinds_close(struct corort *rt) {
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++)
        if (rt->kind_states[kind] && KINDS[kind]->close) KINDS[kind]->close(rt);
}

/* ---- Time and settings ---- */

static const struct clock *callers_clock(lua_State *L) {
    return runtime_check(L)->context.self->node.clock;
}

static int push_number(lua_State *L, double number) {
    lua_pushnumber(L, number);
    return 1;
}

static int rt_time(lua_State *L) {
    const struct clock *clock = callers_clock(L);
    return push_number(L, flicks_to_seconds(clock_now(clock, time_measure(clock->timeline->segment))));
}

static int rt_dt(lua_State *L) {
    const struct clock *clock = callers_clock(L);
    return push_number(L, clock_dt(clock, clock->timeline->segment));
}

static int rt_frame_count(lua_State *L) {
    const struct timeline *timeline = callers_clock(L)->timeline;
    lua_pushinteger(L, (lua_Integer)(timeline->segment == SEGMENT_FIXED ? timeline->step : timeline->frame));
    return 1;
}

static int rt_segment(lua_State *L) {
    const struct corort *rt = runtime_check(L);
    const struct timeline *timeline = rt->context.self->node.clock->timeline;
    lua_pushstring(L, timeline->in_pass || rt->context.task ? SEGMENT_NAMES[timeline->segment] : NULL);
    return 1;
}

static int rt_unscaled_time(lua_State *L) {
    return push_number(L, flicks_to_seconds(callers_clock(L)->timeline->now[MEASURE_REAL]));
}

static int rt_unscaled_dt(lua_State *L) {
    return push_number(L, callers_clock(L)->timeline->real_dt);
}

static int rt_fixed_alpha(lua_State *L) {
    return push_number(L, timeline_fixed_alpha(callers_clock(L)->timeline));
}

static int rt_set_time_scale(lua_State *L) {
    runtime_check(L)->scheduler.main.scale = check_scale(L, 1);
    return 0;
}

static int rt_time_scale(lua_State *L) {
    return push_number(L, runtime_check(L)->scheduler.main.scale);
}

/* The options are read into copies, so nothing changes unless all of them are valid. */
static int rt_configure(lua_State *L) {
    enum { FIXED_STEP, MAX_FIXED_STEPS, LAZY_BATCH, LAZY_BUDGET, MAX_TASKS, REPORT_BORN_CANCELLED };
    static const char *const names[] = {"fixed_step", "max_fixed_steps",       "lazy_batch", "lazy_budget",
                                        "max_tasks",  "report_born_cancelled", NULL};
    struct corort *rt = runtime_check(L);
    luaL_checktype(L, 1, LUA_TTABLE);
    struct settings settings = rt->scheduler.settings;
    bool report_born_cancelled = rt->reports->of_born_cancelled;
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
        int which = option_index(L, names, ~0U);
        const char *name = names[which];
        switch (which) {
        case FIXED_STEP: settings.fixed_step = option_number(L, name, false); break;
        case MAX_FIXED_STEPS: settings.max_fixed_steps = option_count(L, name); break;
        case LAZY_BATCH: settings.lazy_batch = option_count(L, name); break;
        case LAZY_BUDGET: settings.lazy_budget = option_limit(L, name); break;
        case REPORT_BORN_CANCELLED: report_born_cancelled = option_boolean(L, name); break;
        default: settings.max_tasks = option_count(L, name); break;
        }
    }
    rt->scheduler.settings = settings;
    rt->reports->of_born_cancelled = report_born_cancelled;
    return 0;
}

static int rt_clock(lua_State *L) {
    /* If lua_Number is narrow, the clock starts at the runtime's creation. A narrow float could not tell
     * frames apart on a machine that has been up for a week. */
    uint64_t origin = sizeof(lua_Number) < sizeof(double) ? vm_of(L)->hub->created_at : 0;
    return push_number(L, (double)external_read(vm_of(L)->closed ? NULL : vm_of(L)->runtime, EXTERNAL_CLOCK,
                                                system_now() - origin) /
                              1e9);
}

static const luaL_Reg TIME_FUNCTIONS[] = {
    {"time", rt_time},
    {"dt", rt_dt},
    {"frame_count", rt_frame_count},
    {"segment", rt_segment},
    {"unscaled_time", rt_unscaled_time},
    {"unscaled_dt", rt_unscaled_dt},
    {"fixed_alpha", rt_fixed_alpha},
    {"set_time_scale", rt_set_time_scale},
    {"time_scale", rt_time_scale},
    {"configure", rt_configure},
    {NULL, NULL},
};
static const luaL_Reg CLOCK_FUNCTIONS[] = {{"clock", rt_clock}, {NULL, NULL}};

static const struct bindings TIME_LIBRARY = {.functions = TIME_FUNCTIONS};
static const struct bindings CLOCK_LIBRARY = {.functions = CLOCK_FUNCTIONS};

/* ---- Statistics ---- */

static uint64_t count_allocations(const struct corort *rt) {
    const struct driver *driver = driver_of(rt);
    return rt->vm.heap->allocations + (driver->is_module ? block_cache_requests(driver->block_cache) : 0) -
           driver->stats_allocations;
}

void runtime_get_stats(struct corort *rt, corort_stats *stats) {
    const struct scheduler *scheduler = &rt->scheduler;
    lua_State *L = driver_of(rt)->state;
    /* The heap already counts a state that the runtime owns. lua_gc also returns -1 inside a finalizer. */
    int kilobytes = driver_of(rt)->owns_state ? -1 : lua_gc(L, LUA_GCCOUNT);
    size_t borrowed = kilobytes < 0 ? 0 : (size_t)kilobytes * 1024 + (size_t)lua_gc(L, LUA_GCCOUNTB);
    *stats = (corort_stats){
        .size = sizeof *stats,
        .tasks = scheduler_count(scheduler, IS_TASK),
        .timers = scheduler->alive[NODE_TIMER],
        .tweens = scheduler->alive[NODE_TWEEN],
        .jobs = scheduler->alive[NODE_JOB],
        .bytes = rt->vm.heap->bytes + borrowed,
        .resumes = coroutine_pool(rt)->resumes + natives_of(rt)->resumes,
        .allocations = count_allocations(rt),
        .frames = scheduler->main.frame,
        .errors = rt->reports->count,
        .time = flicks_to_seconds(scheduler->main.now[MEASURE_GAME]),
        .fixed_step = scheduler->settings.fixed_step,
        .fixed_alpha = timeline_fixed_alpha(&scheduler->main),
        .quit = rt->quit.asked,
        .quit_code = rt->quit.code,
    };
}

static int rt_stats(lua_State *L) {
    struct corort *rt = runtime_check(L);
    corort_stats stats;
    runtime_get_stats(rt, &stats);
    const struct {
        const char *name;
        uint64_t value;
    } fields[] = {
        {"tasks", stats.tasks}, {"timers", stats.timers},   {"tweens", stats.tweens},
        {"jobs", stats.jobs},   {"resumes", stats.resumes}, {"allocations", stats.allocations},
        {"bytes", stats.bytes},
    };
    lua_createtable(L, 0, COUNT_OF(fields));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        vm_push_whole(L, (long long)fields[i].value);
        lua_setfield(L, -2, fields[i].name);
    }
    driver_of(rt)->stats_allocations += count_allocations(rt) - stats.allocations;
    return 1;
}

static const luaL_Reg STATS_FUNCTIONS[] = {{"stats", rt_stats}, {NULL, NULL}};

static const struct bindings STATS_LIBRARY = {.functions = STATS_FUNCTIONS};

/* ---- Assembling the library ---- */

static const char LIBRARY[] = "corort";

/* These two lists have the bindings that belong to no kind of node and to no optional part. */
static const struct bindings *const FOR_ANY_THREAD[] = {&BUFFER_LIBRARY,      &CHANNEL_LIBRARY,
                                                        &RECV_WITHIN_LIBRARY, &CLOCK_LIBRARY,
                                                        &PORTABLE_LIBRARY,    &HASH_LIBRARY};
static const struct bindings *const FOR_MAIN_THREAD[] = {
    &HANDLE_LIBRARY,  &WAIT_LIBRARY,      &REPORT_LIBRARY,  &INSTRUCTION_LIBRARY, &CONDITION_LIBRARY,
    &PROMISE_LIBRARY, &SKIP_LIBRARY,      &LISTING_LIBRARY, &TIME_LIBRARY,        &QUIT_LIBRARY,
    &STATS_LIBRARY,   &MAIN_LOOP_LIBRARY, &BUILTIN_LIBRARY, &TESTING_LIBRARY,     &HOOK_LIBRARY,
};

/* Visits all the bindings that only the main thread has. */
static void for_each_main_bindings(lua_State *L,
                                   void (*visit)(lua_State *L, const struct bindings *bindings)) {
    for (size_t i = 0; i < COUNT_OF(FOR_MAIN_THREAD); i++) visit(L, FOR_MAIN_THREAD[i]);
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++) visit(L, &KINDS[kind]->library);
    for (int part = 0; part < PART_COUNT; part++) visit(L, &PARTS[part]->library);
}

static void add_bindings(lua_State *L, const struct bindings *bindings) {
    if (bindings->open) bindings->open(L);
    vm_add_functions(L, bindings->functions);
}

static void add_scope_methods(lua_State *L, const struct bindings *bindings) {
    vm_add_functions(L, bindings->scope_methods);
}

/* Pushes a new library table with the functions that every thread has. */
static void push_common_library(lua_State *L) {
    lua_newtable(L);
    for (size_t i = 0; i < COUNT_OF(FOR_ANY_THREAD); i++) add_bindings(L, FOR_ANY_THREAD[i]);
}

static int load_library(lua_State *L) {
    vm_push_kept(vm_check(L), L, KEPT_LIBRARY);
    return 1;
}

/* Pops the library, and makes it and the parts' modules available to `require`. */
static void publish(lua_State *L) {
    static const luaL_Reg loaders[] = {{LIBRARY, load_library}, {NULL, NULL}};
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    vm_add_functions(L, loaders);
    for (int part = 0; part < PART_COUNT; part++) vm_add_functions(L, PARTS[part]->modules);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushvalue(L, -3);
    lua_setfield(L, -2, LIBRARY);
    lua_pop(L, 2);
    vm_keep(vm_find(L), L, KEPT_LIBRARY);
}

/* ---- A worker's library ---- */

/* A worker has a stub for each function of the main thread, so that a call gives a helpful error. */

static _Noreturn void refuse_on_worker(lua_State *L, const char *name) {
    vm_raise(L,
             "rt.%s is for the main thread; a worker has rt.channel, rt.buffer, rt.portable, rt.hash, "
             "rt.progress and rt.clock",
             name);
}

static int refuse_call(lua_State *L) {
    refuse_on_worker(L, lua_tostring(L, lua_upvalueindex(1)));
}

/* rt.root needs a stub because scripts call its methods. The constant instructions need none: they are useful
 * only to rt.wait, which is refused anyway. */
static int refuse_root(lua_State *L) {
    refuse_on_worker(L, "root");
}

static void add_refusals(lua_State *L, const struct bindings *bindings) {
    for (const luaL_Reg *function = bindings->functions; function && function->name; function++) {
        lua_pushstring(L, function->name);
        lua_pushcclosure(L, refuse_call, 1);
        lua_setfield(L, -2, function->name);
    }
}

static void open_for_worker(lua_State *L) {
    commands_open(L, NULL, NULL);
    push_common_library(L);
    for_each_main_bindings(L, add_refusals);
    vm_add_functions(L, WORKER_FUNCTIONS);
    lua_newuserdatauv(L, 0, 0);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, refuse_root);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    lua_setfield(L, -2, "root");
    publish(L);
}

/* ---- The main thread's library ---- */

/* sol2 opens the base library as the module "base". Workers, and vm_replace, know it only by Lua's own name.
 */
static void name_base_library(lua_State *L) {
    int loaded = lua_gettop(L) + 1, globals = loaded + 1;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushglobaltable(L);
    lua_pushliteral(L, "base");
    if (lua_rawget(L, loaded) == LUA_TTABLE && lua_rawequal(L, -1, globals))
        lua_setfield(L, loaded, LUA_GNAME);
    lua_settop(L, loaded - 1);
}

void library_open(lua_State *L, struct corort *rt) {
    name_base_library(L);
    push_common_library(L);
    for_each_main_bindings(L, add_bindings);
    vm_push_kept(&rt->vm, L, KEPT_METATABLES + TYPE_SCOPE);
    lua_getfield(L, -1, "__index");
    for_each_main_bindings(L, add_scope_methods);
    lua_pop(L, 2);
    workers_open(rt, L, open_for_worker);
    coroutines_open(L, &rt->vm);
    if (driver_of(rt)->owns_state) commands_open(L, NULL, &driver_of(rt)->interrupts);
    host_stack_open(rt, L);
    publish(L);
    modules_open(&rt->vm, L, NULL);
}

static void forget_modules(lua_State *L, const luaL_Reg *modules) {
    for (; modules && modules->name; modules++) {
        lua_pushnil(L);
        lua_setfield(L, -2, modules->name);
    }
}

void library_close(lua_State *L, struct corort *rt) {
    static const char *const tables[] = {LUA_LOADED_TABLE, LUA_PRELOAD_TABLE};
    vm_undo_replacements(&rt->vm, L);
    modules_restore(&rt->vm, L);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        luaL_getsubtable(L, LUA_REGISTRYINDEX, tables[i]);
        lua_pushnil(L);
        lua_setfield(L, -2, LIBRARY);
        for (int part = 0; part < PART_COUNT; part++) forget_modules(L, PARTS[part]->modules);
        lua_pop(L, 1);
    }
}
