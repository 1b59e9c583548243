/* The reload part: the module corort.hot, which is written in Lua, and the private tools that it needs. */
#include "lua/driver/driver.h"
#include "lua/share/modules.h"
#include "parts/parts.h"

static const unsigned char HOT_SOURCE[] = {
#include "embedded_hot.inc"
};
static const unsigned char GRAFT_SOURCE[] = {
#include "embedded_hot_graft.inc"
};

static const struct builtin BUILTINS[] = {
    BUILTIN("hot", HOT_SOURCE),
    BUILTIN("hot.graft", GRAFT_SOURCE),
    {NULL, NULL, NULL, 0},
};

static int list_portables(lua_State *L) {
    enum { MODULE = 1, LIST, PORTABLES, NAME, RECORD };
    lua_settop(L, MODULE);
    lua_newtable(L);
    vm_push_kept(vm_check(L), L, KEPT_PORTABLES);
    for (lua_pushnil(L); lua_next(L, PORTABLES); lua_settop(L, NAME)) {
        if (lua_getiuservalue(L, RECORD, RECORD_MODULE) == LUA_TNIL || !lua_rawequal(L, -1, MODULE)) continue;
        lua_pushvalue(L, NAME);
        lua_getiuservalue(L, RECORD, RECORD_VALUE);
        lua_rawset(L, LIST);
    }
    lua_settop(L, LIST);
    return 1;
}

static int move_portable(lua_State *L) {
    enum { NAME = 1, TABLE, RECORD };
    struct vm *vm = vm_check(L);
    lua_settop(L, TABLE);
    lua_pushvalue(L, NAME);
    if (kept_get(vm, L, KEPT_PORTABLES) == LUA_TNIL) return 0;
    lua_pushvalue(L, TABLE);
    record_bind(vm, L, RECORD);
    return 0;
}

static int expect(lua_State *L) {
    lua_settop(L, 3);
    modules_expect(vm_check(L), L);
    return 0;
}

/* tools.d.lua describes these. */
static const luaL_Reg TOOLS[] = {
    {"expect", expect}, {"portables_of", list_portables}, {"move_portable", move_portable}, {NULL, NULL}};

static int keep_on_worker(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 2);
    return 1;
}

/* A worker runs the top level of a hot module too, but only once. So there, hot.require is plain `require`.
 */
static int load_hot(lua_State *L) {
    const struct vm *vm = vm_of(L);
    if (vm->runtime) return builtin_run(L, "hot");
    lua_createtable(L, 0, 2);
    vm_push_kept(vm, L, KEPT_REQUIRE);
    lua_setfield(L, -2, "require");
    lua_pushcfunction(L, keep_on_worker);
    lua_setfield(L, -2, "keep");
    return 1;
}

static const luaL_Reg MODULES[] = {{"corort.hot", load_hot}, {NULL, NULL}};

const struct part RELOAD_PART = {.modules = MODULES, .builtins = BUILTINS, .tools = TOOLS};
