#include "lua/share/libraries.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct library {
    const char *name;
    const char *const *functions;
} LIBRARIES[] = {
    {LUA_GNAME, NAMES("collectgarbage", "dofile", "load", "loadfile", "print", "require", "warn")},
    {LUA_IOLIBNAME, NAMES("close", "flush", "input", "lines", "open", "output", "popen", "read", "stderr",
                          "stdin", "stdout", "tmpfile", "write")},
    {LUA_OSLIBNAME,
     NAMES("clock", "date", "execute", "getenv", "remove", "rename", "setlocale", "time", "tmpname")},
    {LUA_DBLIBNAME, NAMES("debug", "gethook", "getinfo", "getlocal", "getmetatable", "getregistry",
                          "getupvalue", "getuservalue", "sethook", "setlocal", "setmetatable", "setupvalue",
                          "setuservalue", "traceback", "upvalueid", "upvaluejoin")},
    {LUA_LOADLIBNAME, NAMES("loadlib", "searchpath")},
    {LUA_STRLIBNAME, NAMES("dump")},
    {LUA_COLIBNAME, NULL},
    {LUA_MATHLIBNAME, NULL},
    {LUA_TABLIBNAME, NULL},
    {LUA_UTF8LIBNAME, NULL},
};

/* Pushes a field, or nil if the value at `index` is no table. It follows an __index that is a table, as
 * sandboxes have, but calls none that is a function: a strict mode's would raise. */
static int push_field(lua_State *L, int index, const char *name) {
    enum { MOST_INDEX_TABLES = 8 };
    int table = lua_gettop(L) + 1;
    lua_pushvalue(L, index);
    for (int i = 0; i < MOST_INDEX_TABLES && lua_istable(L, table); i++) {
        lua_pushstring(L, name);
        bool found = lua_rawget(L, table) != LUA_TNIL;
        bool inherits = !found && luaL_getmetafield(L, table, "__index") == LUA_TTABLE;
        if (!found && !inherits) lua_pushnil(L);
        lua_copy(L, -1, table);
        lua_settop(L, table);
        if (!inherits) return lua_type(L, table);
    }
    lua_pop(L, 1);
    lua_pushnil(L);
    return LUA_TNIL;
}

static bool has_field(lua_State *L, int index, const char *name) {
    bool found = push_field(L, index, name) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

struct missing_libraries libraries_find_missing(const struct vm *vm, lua_State *L) {
    struct missing_libraries missing = {0};
    int globals = lua_gettop(L) + 1, loaded = globals + 1, as_global = globals + 2, as_module = globals + 3;
    lua_pushglobaltable(L);
    vm_push_kept(vm, L, KEPT_LOADED);
    for (unsigned i = 0, function = 0; i < COUNT_OF(LIBRARIES); i++, lua_settop(L, loaded)) {
        if (push_field(L, globals, LIBRARIES[i].name) == LUA_TNIL) missing.globals |= 1U << i;
        if (push_field(L, loaded, LIBRARIES[i].name) == LUA_TNIL) missing.modules |= 1U << i;
        if (i == 0) lua_copy(L, globals, as_global);
        for (const char *const *name = LIBRARIES[i].functions; name && *name; name++, function++)
            if (!has_field(L, as_global, *name) && !has_field(L, as_module, *name))
                missing.functions |= UINT64_C(1) << function;
    }
    lua_settop(L, globals - 1);
    return missing;
}

static void remove_field_if(bool condition, lua_State *L, int table, const char *name) {
    if (!condition) return;
    lua_pushnil(L);
    lua_setfield(L, table, name);
}

void libraries_remove(const struct vm *vm, lua_State *L, struct missing_libraries missing) {
    int globals = lua_gettop(L) + 1, loaded = globals + 1, library = globals + 2;
    lua_pushglobaltable(L);
    vm_push_kept(vm, L, KEPT_LOADED);
    for (unsigned i = 0, function = 0; i < COUNT_OF(LIBRARIES); i++, lua_settop(L, loaded)) {
        bool is_there = lua_getfield(L, loaded, LIBRARIES[i].name) == LUA_TTABLE;
        for (const char *const *name = LIBRARIES[i].functions; name && *name; name++, function++)
            remove_field_if(is_there && missing.functions >> function & 1, L, library, *name);
        remove_field_if(missing.globals >> i & 1, L, globals, LIBRARIES[i].name);
        remove_field_if(missing.modules >> i & 1, L, loaded, LIBRARIES[i].name);
    }
    lua_settop(L, globals - 1);
}
