/* Checks the arguments and options that scripts pass to the library. errors.h declares these functions. */
#include "lua/vm/errors.h"

#include <math.h>
#include <string.h>

NOINLINE bool has_call_metamethod(lua_State *L, int index) {
    int type = lua_type(L, index);
    /* Lua never collects the names of metamethods, so this lookup allocates nothing. */
    if ((type != LUA_TTABLE && type != LUA_TUSERDATA) || luaL_getmetafield(L, index, "__call") == LUA_TNIL)
        return false;
    lua_pop(L, 1);
    return true;
}

void check_callable(lua_State *L, int index) {
    if (!is_callable(L, index)) vm_raise_type(L, index, "function");
}

double check_seconds(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TNUMBER) vm_raise_type(L, index, "number of seconds");
    return lua_tonumber(L, index);
}

/* Returns a description of a value for an error message. It may leave a string on the stack. */
static const char *describe(lua_State *L, int index) {
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) return lua_pushfstring(L, "\"%s\"", lua_tostring(L, index));
    if (type == LUA_TNUMBER || type == LUA_TBOOLEAN) return luaL_tolstring(L, index, NULL);
    return type <= LUA_TNIL ? "nil" : lua_pushfstring(L, "a %s", lua_typename(L, type));
}

NOINLINE int check_choice(lua_State *L, int index, const char *what, const char *const names[],
                          unsigned allowed) {
    const char *given = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    for (int i = 0; names[i]; i++)
        if (given[0] == names[i][0] && allowed >> i & 1 && strcmp(given, names[i]) == 0) return i;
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

bool has_options(lua_State *L, int index) {
    if (lua_isnoneornil(L, index)) return false;
    if (!lua_istable(L, index)) vm_raise_type(L, index, "table of options");
    return true;
}

int option_index(lua_State *L, const char *const names[], unsigned allowed) {
    return check_choice(L, lua_gettop(L) - 1, "option", names, allowed);
}

enum segment check_segment(lua_State *L, int index) {
    return check_choice(L, index, "segment", SEGMENT_NAMES, ~0U);
}

_Noreturn void option_refuse(lua_State *L, const char *name, const char *expected) {
    vm_raise(L, "the option %s must be %s, not %s", name, expected, describe(L, lua_gettop(L)));
}

bool option_boolean(lua_State *L, const char *name) {
    if (!lua_isboolean(L, -1)) option_refuse(L, name, "true or false");
    return lua_toboolean(L, -1);
}

double option_number(lua_State *L, const char *name, bool zero_allowed) {
    double number = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
    if (!isfinite(number) || number < 0 || (number == 0 && !zero_allowed))
        option_refuse(L, name, zero_allowed ? "a finite number, 0 or more" : "a finite number above 0");
    return number;
}

double option_limit(lua_State *L, const char *name) {
    return !lua_toboolean(L, -1) || lua_tonumber(L, -1) == HUGE_VAL ? 0 : option_number(L, name, true);
}

double option_whole_count(lua_State *L, const char *name) {
    double count = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
    if (!(count >= 1) || count != floor(count))
        option_refuse(L, name, "a whole number, 1 or more, or math.huge");
    return count;
}

uint32_t option_count(lua_State *L, const char *name) {
    return (uint32_t)fmin(option_whole_count(L, name), UINT32_MAX);
}

double check_scale(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TNUMBER) vm_raise_type(L, index, "number");
    double scale = lua_tonumber(L, index);
    if (!isfinite(scale) || scale < 0)
        vm_raise(L, "a time scale must be a finite number, 0 or more, not %s", describe(L, index));
    return scale;
}

flicks check_seek_position(lua_State *L, double seconds, const struct playback *playback) {
    if (isnan(seconds)) vm_raise(L, "seek needs a number of seconds, not nan");
    flicks total = playback ? playback_total(playback) : 0, position = flicks_from_seconds(seconds);
    if (position > total) position = total;
    if (position == FLICKS_NEVER) vm_raise(L, "cannot seek to the end of an endless tween; finish ends it");
    return position;
}

int option_keep(lua_State *L) {
    lua_pushvalue(L, -1);
    lua_insert(L, -3);
    return lua_gettop(L) - 2;
}
