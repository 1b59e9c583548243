#include "lua/driver/time_functions.h"

#include "lua/runtime/external.h"
#include "lua/runtime/report.h"
#include "lua/vm/arguments.h"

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

/* Nothing changes unless every setting is good. */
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
    /* A narrow float could not tell frames apart on a machine that has been up for a week. */
    uint64_t origin = sizeof(lua_Number) < sizeof(double) ? vm_of(L)->hub->created_at : 0;
    return push_number(L, (double)external_read(vm_of(L)->closed ? NULL : vm_of(L)->runtime, READING_CLOCK,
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

const struct library_part TIME_LIBRARY = {.functions = TIME_FUNCTIONS};
const struct library_part CLOCK_LIBRARY = {.functions = CLOCK_FUNCTIONS};
