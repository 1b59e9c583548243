#include "lua/kinds/tween/request.h"

#include <limits.h>
#include <math.h>

enum {
    OPTION_EASE = FIRST_OWN_OPTION,
    OPTION_DELAY,
    OPTION_LOOPS,
    OPTION_YOYO,
    OPTION_LOOP_DELAY,
    OPTION_ON_UPDATE,
    OPTION_ON_START,
    OPTION_ON_LOOP,
    OPTION_FROM,
    OPTION_RELATIVE,
    OPTION_SNAP,
    OPTION_BEAT,
    OPTION_OVERWRITE,
    OPTION_FREQUENCY,
    OPTION_SEED,
};

static const char *const TWEEN_OPTION_NAMES[] = {
    COMMON_OPTION_NAMES, "ease",    "delay", "loops",    "yoyo", "loop_delay", "on_update",
    "on_start",          "on_loop", "from",  "relative", "snap", "beat",       "overwrite",
    "frequency",         "seed",    NULL,
};

enum {
    OF_SHAKES = 1 << OPTION_FREQUENCY | 1 << OPTION_SEED,
    OF_FIELDS = 1 << OPTION_FROM | 1 << OPTION_OVERWRITE,
    OF_VALUES = 1 << OPTION_EASE | 1 << OPTION_ON_UPDATE | 1 << OPTION_ON_START | 1 << OPTION_RELATIVE |
                1 << OPTION_SNAP,
    OF_NODES =
        1 << OPTION_NAME | 1 << OPTION_SEGMENT | 1 << OPTION_KEY | 1 << OPTION_BEAT | 1 << OPTION_OVERWRITE,
};

static NOINLINE bool names_an_easing(lua_State *L, int index, struct easing *easing) {
    const char *name = lua_tostring(L, index);
    return name && easing_find(name, easing);
}

/* For the value on top. */
static bool names_a_recent_easing(struct corort *rt, lua_State *L, struct easing *easing) {
    static const char list = 0;
    int code = choice_recall(&rt->choices, L, -1, &list);
    if (LIKELY(code != NOT_RECALLED)) {
        *easing = (struct easing){(uint8_t)code, (uint8_t)(code >> CHAR_BIT)};
        return true;
    }
    if (!names_an_easing(L, -1, easing)) return false;
    choice_remember(&rt->choices, &rt->vm, L, -1, &list, easing->curve | easing->side << CHAR_BIT);
    return true;
}

static _Noreturn void refuse_easing(lua_State *L, int index) {
    vm_raise(L, "unknown ease \"%s\"; give a function, " EASING_NAMES, luaL_tolstring(L, index, NULL));
}

struct easing tween_check_easing(lua_State *L, int index) {
    struct easing easing;
    if (!names_an_easing(L, index, &easing)) refuse_easing(L, index);
    return easing;
}

static int keep_callback(lua_State *L, const char *name) {
    if (!is_callable(L, -1)) option_refuse(L, name, "a function");
    return option_keep(L);
}

static double read_snap(lua_State *L, const char *name) {
    if (lua_isboolean(L, -1)) return lua_toboolean(L, -1);
    double step = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : 0;
    if (!(step > 0) || isinf(step)) option_refuse(L, name, "true, false or a finite number above 0");
    return step;
}

static uint32_t read_seed(lua_State *L, const char *name) {
    int is_whole = 0;
    lua_Integer seed = lua_type(L, -1) == LUA_TNUMBER ? lua_tointegerx(L, -1, &is_whole) : 0;
    if (!is_whole) option_refuse(L, name, "a whole number");
    return (uint32_t)seed;
}

struct reading {
    struct corort *rt;
    struct tween_request *request;
};

static void read_tween_option(lua_State *L, int which, const char *name, void *into) {
    const struct reading *reading = into;
    struct tween_request *request = reading->request;
    switch (which) {
    case OPTION_EASE:
        if (names_a_recent_easing(reading->rt, L, &request->easing)) break;
        if (!is_callable(L, -1)) refuse_easing(L, -1);
        request->ease_function = option_keep(L);
        break;
    case OPTION_DELAY:
        if (lua_type(L, -1) != LUA_TNUMBER) option_refuse(L, name, "a number of seconds");
        request->delay = playback_span(lua_tonumber(L, -1));
        break;
    case OPTION_LOOPS: request->playback.loops = option_whole_count(L, name); break;
    case OPTION_YOYO: request->playback.yoyo = option_boolean(L, name); break;
    case OPTION_LOOP_DELAY: request->playback.rest = playback_span(option_number(L, name, true)); break;
    case OPTION_ON_UPDATE: request->on_update = keep_callback(L, name); break;
    case OPTION_ON_START: request->on_start = keep_callback(L, name); break;
    case OPTION_ON_LOOP: request->on_loop = keep_callback(L, name); break;
    case OPTION_FROM:
        if (!lua_istable(L, -1)) option_refuse(L, name, "a table of start values");
        request->from = option_keep(L);
        break;
    case OPTION_RELATIVE: request->relative = option_boolean(L, name); break;
    case OPTION_SNAP: request->snap = read_snap(L, name); break;
    case OPTION_BEAT: request->beat = option_boolean(L, name); break;
    case OPTION_OVERWRITE: request->overwrite = option_boolean(L, name); break;
    case OPTION_FREQUENCY: request->frequency = (float)fmin(option_number(L, name, false), 1e6); break;
    default: request->seed = read_seed(L, name); break;
    }
}

void tween_read_options(struct options *options, lua_State *L, int index, struct tween_request *request) {
    static const unsigned left_out[] = {
        [STYLE_FIELDS] = OF_SHAKES,
        [STYLE_SHAKE] = 1 << OPTION_FROM | 1 << OPTION_RELATIVE,
        [STYLE_VALUE] = OF_SHAKES | OF_FIELDS,
        [STYLE_SEQUENCE] = OF_SHAKES | OF_FIELDS | OF_VALUES,
    };
    int type = lua_type(L, index);
    if (type <= LUA_TNIL) return;
    if (type != LUA_TTABLE) vm_raise_type(L, index, "table");
    struct option_set set = {TWEEN_OPTION_NAMES, left_out[request->style] | (request->is_step ? OF_NODES : 0),
                             read_tween_option};
    options_read(options, L, index, &set, &(struct reading){options->rt, request});
}
