/* A vector as userdata. Its arithmetic makes it a goal for tweens, and pack and unpack take it to jobs and
 * into saves. */
#include "engine.h"

#include <cstring>
#include <new>

static const char TYPE[] = "vec2";

void vec2_push(lua_State *L, b2Vec2 value) {
    new (lua_newuserdatauv(L, sizeof value, 0)) b2Vec2(value);
    luaL_setmetatable(L, TYPE);
}

b2Vec2 vec2_check(lua_State *L, int index) {
    return *static_cast<b2Vec2 *>(luaL_checkudata(L, index, TYPE));
}

static float check_float(lua_State *L, int index) {
    return static_cast<float>(luaL_checknumber(L, index));
}

static int create(lua_State *L) {
    vec2_push(L, {check_float(L, 1), check_float(L, 2)});
    return 1;
}

static int get(lua_State *L) {
    b2Vec2 self = vec2_check(L, 1);
    const char *field = luaL_checkstring(L, 2);
    if (std::strcmp(field, "x") != 0 && std::strcmp(field, "y") != 0) return 0;
    lua_pushnumber(L, field[0] == 'x' ? self.x : self.y);
    return 1;
}

static int add(lua_State *L) {
    vec2_push(L, vec2_check(L, 1) + vec2_check(L, 2));
    return 1;
}

static int subtract(lua_State *L) {
    vec2_push(L, vec2_check(L, 1) - vec2_check(L, 2));
    return 1;
}

static int multiply(lua_State *L) {
    vec2_push(L, check_float(L, 2) * vec2_check(L, 1));
    return 1;
}

static int pack(lua_State *L) {
    b2Vec2 self = vec2_check(L, 1);
    lua_createtable(L, 2, 0);
    lua_pushnumber(L, self.x);
    lua_rawseti(L, -2, 1);
    lua_pushnumber(L, self.y);
    lua_rawseti(L, -2, 2);
    return 1;
}

/* The data may come from a save that someone has edited, so it is checked like any argument. */
static int unpack(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_rawgeti(L, 1, 1);
    lua_rawgeti(L, 1, 2);
    vec2_push(L, {check_float(L, -2), check_float(L, -1)});
    return 1;
}

void vec2_open(lua_State *L) {
    static const luaL_Reg metamethods[] = {
        {"__index", get}, {"__add", add}, {"__sub", subtract}, {"__mul", multiply}, {nullptr, nullptr}};
    luaL_newmetatable(L, TYPE);
    luaL_setfuncs(L, metamethods, 0);
    corort_portable_options how = CORORT_INIT(corort_portable_options);
    how.pack = pack;
    how.unpack = unpack;
    corort_portable(L, TYPE, -1, &how);
    lua_pop(L, 1);
    lua_register(L, "vec2", create);
}
