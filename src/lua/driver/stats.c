#include "lua/driver/stats.h"

#include "lua/kinds/task/coroutine_pool.h"
#include "lua/kinds/tray.h"
#include "lua/runtime/report.h"

#include <stdlib.h>

/* A stock interpreter's allocator, wrapped so that rt.stats can count its calls. */
struct counted_allocator {
    lua_Alloc allocate;
    void *user;
    uint64_t calls;
};

static void *allocate_and_count(void *user, void *block, size_t old_size, size_t new_size) {
    struct counted_allocator *counted = user;
    counted->calls += new_size > 0;
    return counted->allocate(counted->user, block, old_size, new_size);
}

void start_counting(struct corort *rt, lua_State *L) {
    driver_of(rt)->counted = calloc(1, sizeof *driver_of(rt)->counted);
    if (!driver_of(rt)->counted) vm_raise_memory(L);
    driver_of(rt)->counted->allocate = lua_getallocf(L, &driver_of(rt)->counted->user);
    lua_setallocf(L, allocate_and_count, driver_of(rt)->counted);
}

/* If somebody has wrapped the wrapper, it must stay. */
void stop_counting(struct corort *rt, lua_State *L) {
    if (!driver_of(rt)->counted || lua_getallocf(L, NULL) != allocate_and_count) return;
    lua_setallocf(L, driver_of(rt)->counted->allocate, driver_of(rt)->counted->user);
    free(driver_of(rt)->counted);
}

static uint64_t count_allocations(const struct corort *rt) {
    return rt->vm.heap->allocations + (driver_of(rt)->counted ? driver_of(rt)->counted->calls : 0) -
           driver_of(rt)->stats_allocations;
}

void runtime_get_stats(struct corort *rt, corort_stats *stats) {
    const struct scheduler *scheduler = &rt->scheduler;
    lua_State *L = driver_of(rt)->state;
    int kilobytes = driver_of(rt)->owns_state ? -1 : lua_gc(L, LUA_GCCOUNT); /* also -1 in a finalizer */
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

static const luaL_Reg FUNCTIONS[] = {{"stats", rt_stats}, {NULL, NULL}};

const struct library_part STATS_LIBRARY = {.functions = FUNCTIONS};
