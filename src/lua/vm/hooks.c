#include "lua/vm/hooks.h"

#include "lua/vm/errors.h"

/* Under this key, the registry has a weak table that maps each coroutine to its noted hook. */
static const char REGISTRY_KEY = 0;

/* Under this key, Lua's debug library keeps the functions that were given to debug.sethook. The table is used
 * directly, because the hook would see any call to the debug library. */
static const char LUAS_HOOKS[] = "_HOOKKEY";

void hooks_open(lua_State *L) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, registry_key(&REGISTRY_KEY, 2)) == LUA_TNIL) {
        lua_createtable(L, 0, 1);
        lua_pushliteral(L, "k");
        lua_setfield(L, -2, "__mode");
        lua_pushvalue(L, -1);
        lua_setmetatable(L, -2);
        lua_rawsetp(L, LUA_REGISTRYINDEX, registry_key(&REGISTRY_KEY, 2));
    }
    lua_pop(L, 1);
}

static void push_thread(lua_State *L, lua_State *thread) {
    if (!lua_checkstack(thread, 1)) vm_raise_memory(L);
    lua_pushthread(thread);
    lua_xmove(thread, L, 1);
}

const struct script_hook *hooks_find(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, registry_key(&REGISTRY_KEY, 2));
    lua_pushthread(L);
    lua_rawget(L, -2);
    const struct script_hook *hook = lua_touserdata(L, -1);
    lua_pop(L, 2);
    return hook;
}

void hooks_push(lua_State *L, lua_State *thread, lua_Hook guards_hook) {
    struct script_hook now = {lua_gethook(thread), lua_gethookmask(thread), lua_gethookcount(thread)};
    vm_need_stack(L, LUA_MINSTACK);
    lua_rawgetp(L, LUA_REGISTRYINDEX, registry_key(&REGISTRY_KEY, 2));
    if (!now.call) {
        lua_pushnil(L);
    } else if (now.call == guards_hook) {
        push_thread(L, thread);
        lua_rawget(L, -2);
    } else {
        *(struct script_hook *)lua_newuserdatauv(L, sizeof now, 1) = now;
        if (lua_getfield(L, LUA_REGISTRYINDEX, LUAS_HOOKS) == LUA_TTABLE) {
            push_thread(L, thread);
            lua_rawget(L, -2);
            lua_setiuservalue(L, -3, 1);
        }
        lua_pop(L, 1);
    }
    lua_remove(L, -2);
}

void hooks_note(lua_State *L, lua_State *thread) {
    int hook = lua_gettop(L);
    vm_need_stack(L, LUA_MINSTACK);
    lua_rawgetp(L, LUA_REGISTRYINDEX, registry_key(&REGISTRY_KEY, 2));
    push_thread(L, thread);
    lua_pushvalue(L, hook);
    lua_rawset(L, -3);
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUAS_HOOKS) == LUA_TTABLE) {
        push_thread(L, thread);
        if (lua_isnil(L, hook))
            lua_pushnil(L);
        else
            lua_getiuservalue(L, hook, 1);
        lua_rawset(L, -3);
    }
    lua_settop(L, hook - 1);
}
