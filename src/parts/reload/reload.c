/* The reload part: the module corort.hot, which is written in Lua on the engine in parts/live. */
#include "lua/driver/driver.h"
#include "parts/live/live.h"

static const unsigned char HOT_SOURCE[] = {
#include "embedded_hot.inc"
};
static const unsigned char FALLBACK_SOURCE[] = {
#include "embedded_hot_fallback.inc"
};

static const struct builtin BUILTINS[] = {
    BUILTIN("hot", HOT_SOURCE),
    BUILTIN("hot.fallback", FALLBACK_SOURCE),
    {NULL, NULL, NULL, 0},
};

static int keep_on_worker(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 2);
    return 1;
}

/* A worker runs the top level of a hot module too, but only once. So there, hot.require is plain `require`.
 */
static int load_hot(lua_State *L) {
    const struct vm *vm = vm_of(L);
    if (vm->runtime) return builtin_require(L, "hot");
    lua_createtable(L, 0, 2);
    vm_push_kept(vm, L, KEPT_REQUIRE);
    lua_setfield(L, -2, "require");
    lua_pushcfunction(L, keep_on_worker);
    lua_setfield(L, -2, "keep");
    return 1;
}

static const luaL_Reg MODULES[] = {{"corort.hot", load_hot}, {NULL, NULL}};

const struct part RELOAD_PART = {.modules = MODULES, .builtins = BUILTINS, .tools = LIVE_TOOLS};
