#include "lua/options.h"

#include <math.h>
#include <string.h>

static const char *const OPTION_NAMES[] = {"name", "segment", "key",   "unit", "dedicated", "unscaled",
                                           "ease", "delay",   "loops", "yoyo", "on_update", NULL};

void options_begin_in(struct options *options, struct corort *rt, struct object *scope) {
    *options = (struct options){.rt = rt, .first = 1, .loops = 1, .owner_is_fixed = scope};
    options->origin.owner = scope ? scope : runtime_owner(rt);
    options->origin.segment =
        scope && scope->node.segment != SEGMENT_ANY ? (enum segment)scope->node.segment : runtime_home(rt);
}

void options_begin(struct options *options, lua_State *L, bool through_scope) {
    struct corort *rt = runtime_check(L);
    struct object *scope =
        through_scope ? object_of_handle(rt, vm_check_type(&rt->vm, L, 1, TYPE_SCOPE)) : NULL;
    options_begin_in(options, rt, scope);
    options->last = lua_gettop(L);
    if (!through_scope) return;
    options->origin.owner = scope;
    options->origin.through_scope = true;
    options->first = 2;
}

void options_check_function(const struct options *options, lua_State *L, int index) {
    if (LIKELY(index <= options->last && lua_isfunction(L, index))) return;
    lua_settop(L, options->last);
    vm_raise_type(L, index, "function");
}

static const char *describe(lua_State *L, int index) {
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) return lua_pushfstring(L, "\"%s\"", lua_tostring(L, index));
    if (type == LUA_TNUMBER || type == LUA_TBOOLEAN) return luaL_tolstring(L, index, NULL);
    return type <= LUA_TNIL ? "nil" : lua_pushfstring(L, "a %s", lua_typename(L, type));
}

static int choose(lua_State *L, int index, const char *what, const char *const names[], unsigned allowed) {
    const char *given = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    for (int i = 0; names[i]; i++)
        if (allowed >> i & 1 && strcmp(given, names[i]) == 0) return i;
    given = describe(L, index);
    luaL_Buffer known;
    luaL_buffinit(L, &known);
    for (int i = 0; names[i]; i++) {
        if (!(allowed >> i & 1)) continue;
        if (luaL_bufflen(&known)) luaL_addstring(&known, ", ");
        luaL_addstring(&known, names[i]);
    }
    luaL_pushresult(&known);
    vm_raise(L, "unknown %s %s; the known ones are %s", what, given, lua_tostring(L, -1));
}

int option_index(lua_State *L, const char *const names[], unsigned allowed) {
    return choose(L, lua_gettop(L) - 1, "option", names, allowed);
}

enum segment check_segment(lua_State *L, int index) {
    return choose(L, index, "segment", SEGMENT_NAMES, ~0U);
}

static _Noreturn void refuse(lua_State *L, const char *name, const char *expected) {
    vm_raise(L, "the option %s must be %s, not %s", name, expected, describe(L, lua_gettop(L)));
}

bool option_boolean(lua_State *L, const char *name) {
    if (!lua_isboolean(L, -1)) refuse(L, name, "true or false");
    return lua_toboolean(L, -1);
}

double option_number(lua_State *L, const char *name, bool zero_allowed) {
    double number = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
    if (!isfinite(number) || number < 0 || (number == 0 && !zero_allowed))
        refuse(L, name, zero_allowed ? "a finite number, 0 or more" : "a finite number above 0");
    return number;
}

double option_limit(lua_State *L, const char *name) {
    return !lua_toboolean(L, -1) || lua_tonumber(L, -1) == HUGE_VAL ? 0 : option_number(L, name, true);
}

static double whole_count(lua_State *L, const char *name) {
    double count = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
    if (!(count >= 1) || count != floor(count)) refuse(L, name, "a whole number, 1 or more, or math.huge");
    return count;
}

uint32_t option_count(lua_State *L, const char *name) {
    return (uint32_t)fmin(whole_count(L, name), UINT32_MAX);
}

double check_scale(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TNUMBER) vm_raise_type(L, index, "number");
    double scale = lua_tonumber(L, index);
    if (!isfinite(scale) || scale < 0)
        vm_raise(L, "a time scale must be a finite number, 0 or more, not %s", describe(L, index));
    return scale;
}

/* Moves the value under the key that lua_next still needs, and returns its place. */
static int keep(lua_State *L) {
    lua_pushvalue(L, -1);
    lua_insert(L, -3);
    return lua_gettop(L) - 2;
}

static void read_one(struct options *options, lua_State *L, unsigned allowed) {
    static const char *const units[] = {"seconds", "ticks", NULL};
    int which = option_index(L, OPTION_NAMES, allowed);
    const char *name = OPTION_NAMES[which];
    switch (1 << which) {
    case OPTION_NAME:
        if (lua_type(L, -1) != LUA_TSTRING) refuse(L, name, "a string");
        options->origin.name = keep(L);
        break;
    case OPTION_KEY:
        if (!options->origin.through_scope)
            vm_raise(L, "the option key needs a scope: write scope:spawn({ key = ... }, fn)");
        options->origin.key = keep(L);
        break;
    case OPTION_ON_UPDATE:
        if (!lua_isfunction(L, -1)) refuse(L, name, "a function");
        options->on_update = keep(L);
        break;
    case OPTION_DELAY:
        if (lua_type(L, -1) != LUA_TNUMBER) refuse(L, name, "a number of seconds");
        options->delay = lua_tonumber(L, -1);
        break;
    case OPTION_SEGMENT: options->origin.segment = check_segment(L, lua_gettop(L)); break;
    case OPTION_UNIT: options->ticks = choose(L, lua_gettop(L), "unit", units, ~0U); break;
    case OPTION_DEDICATED: options->dedicated = option_boolean(L, name); break;
    case OPTION_UNSCALED: options->unscaled = option_boolean(L, name); break;
    case OPTION_YOYO: options->yoyo = option_boolean(L, name); break;
    case OPTION_LOOPS: options->loops = whole_count(L, name); break;
    default: options->ease = keep(L); break;
    }
}

NOINLINE void options_read(struct options *options, lua_State *L, int index, unsigned allowed) {
    vm_need_stack(L, LUA_MINSTACK);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) read_one(options, L, allowed);
}
