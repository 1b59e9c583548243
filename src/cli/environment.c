/* Prepares the Lua state for a script that the `corort` program runs: `arg`, the paths of `require`, os.exit
 * and the script's arguments. */
#include "cli.h"

#include <lauxlib.h>
#include <string.h>

#ifdef _WIN32
#define FOLDER_SEPARATORS "/\\:"
#define MODULE_SUFFIX ".dll"
#else
#define FOLDER_SEPARATORS "/"
#define MODULE_SUFFIX ".so"
#endif

static void set_arg(lua_State *L, const struct arguments *arguments) {
    int zero = arguments->script < arguments->count ? arguments->script : 0;
    lua_newtable(L);
    /* A replay is started with other options than its recording, so the script must not see the options. */
    bool hides_options = arguments->config.record || arguments->config.replay;
    for (int i = hides_options ? arguments->script : 0; i < arguments->count; i++) {
        lua_pushstring(L, arguments->words[i]);
        lua_rawseti(L, -2, i - zero);
    }
    lua_setglobal(L, "arg");
}

/* Puts the script's folder at the front of package.path and package.cpath. */
static void search_script_folder(lua_State *L, const char *script) {
    size_t length = strlen(script);
    while (length && !strchr(FOLDER_SEPARATORS, script[length - 1])) length--;
    const char *folder = length ? lua_pushlstring(L, script, length) : "." LUA_DIRSEP;
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "path");
    lua_pushfstring(L, "%s?.lua;%s?" LUA_DIRSEP "init.lua;%s", folder, folder, lua_tostring(L, -1));
    lua_setfield(L, -3, "path");
    lua_getfield(L, -2, "cpath");
    lua_pushfstring(L, "%s?" MODULE_SUFFIX ";%s", folder, lua_tostring(L, -1));
    lua_setfield(L, -4, "cpath");
}

static int prepare(lua_State *L) {
    const struct arguments *arguments = lua_touserdata(L, 1);
    lua_getglobal(L, "os");
    lua_pushvalue(L, 2);
    lua_setfield(L, -2, "exit");
    set_arg(L, arguments);
    if (arguments->script < arguments->count) search_script_folder(L, arguments->words[arguments->script]);
    return 0;
}

bool environment_prepare(lua_State *L, const struct arguments *arguments, lua_CFunction exit_function) {
    lua_pushcfunction(L, prepare);
    lua_pushlightuserdata(L, (void *)arguments);
    lua_pushcfunction(L, exit_function);
    return lua_pcall(L, 2, 0, 0) == LUA_OK;
}

static int push_arguments(lua_State *L) {
    const struct arguments *arguments = lua_touserdata(L, 1);
    luaL_checkstack(L, arguments->count, NULL);
    for (int i = arguments->script + 1; i < arguments->count; i++) lua_pushstring(L, arguments->words[i]);
    return lua_gettop(L) - 1;
}

bool environment_push_arguments(lua_State *L, const struct arguments *arguments) {
    lua_pushcfunction(L, push_arguments);
    lua_pushlightuserdata(L, (void *)arguments);
    return lua_pcall(L, 1, LUA_MULTRET, 0) == LUA_OK;
}

static int load_input(lua_State *L) {
    return luaL_loadfilex(L, NULL, "t") == LUA_OK ? 1 : lua_error(L);
}

bool environment_load_input(lua_State *L) {
    lua_pushcfunction(L, load_input);
    return lua_pcall(L, 0, 1, 0) == LUA_OK;
}
