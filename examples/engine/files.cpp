/* All that scripts read and write goes through PhysFS: modules from the pak, and one save slot. */
#include "engine.h"

#include <physfs.h>

static const char SLOT[] = "slot.save";

static int raise_file_error(lua_State *L, const char *verb, const char *path) {
    return luaL_error(L, "cannot %s %s: %s", verb, path, PHYSFS_getErrorByCode(PHYSFS_getLastErrorCode()));
}

/* The memory is taken before the file is opened, so that running out of it leaks no handle. */
const char *files_push_contents(lua_State *L, const char *path) {
    PHYSFS_Stat about;
    if (!PHYSFS_stat(path, &about)) raise_file_error(L, "read", path);
    luaL_Buffer buffer;
    char *bytes = luaL_buffinitsize(L, &buffer, about.filesize);
    PHYSFS_File *file = PHYSFS_openRead(path);
    bool complete = file && PHYSFS_readBytes(file, bytes, about.filesize) == about.filesize;
    if (file) PHYSFS_close(file);
    if (!complete) raise_file_error(L, "read", path);
    luaL_pushresultsize(&buffer, about.filesize);
    return lua_tostring(L, -1);
}

bool files_write(const char *name, const void *bytes, size_t size) {
    PHYSFS_File *file = PHYSFS_openWrite(name);
    bool complete = file && PHYSFS_writeBytes(file, bytes, size) == static_cast<PHYSFS_sint64>(size);
    return file && PHYSFS_close(file) && complete;
}

/* ---- Scripts ---- */

/* corort_load_string lets the runtime see the code, so that a load can tell whether the game was patched. */
void files_push_script(lua_State *L, const char *path) {
    corort *rt = corort_from_lua(L);
    if (corort_load_string(rt, L, files_push_contents(L, path), path) != CORORT_OK)
        luaL_error(L, "%s", corort_last_error(rt));
    lua_remove(L, -2);
}

/* This is an ordinary searcher. Workers need none, because the runtime hands them what this one finds. */
static int search_pak(lua_State *L) {
    const char *path = lua_pushfstring(L, "%s.lua", luaL_gsub(L, luaL_checkstring(L, 1), ".", "/"));
    if (!PHYSFS_exists(path)) {
        lua_pushfstring(L, "no file '%s' in the pak", path);
        return 1;
    }
    const char *chunk_name = lua_pushfstring(L, "@%s", path), *source = files_push_contents(L, path);
    if (luaL_loadbufferx(L, source, lua_rawlen(L, -1), chunk_name, "t") != LUA_OK) return lua_error(L);
    lua_pushstring(L, path);
    return 2;
}

static int read_script(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    return PHYSFS_exists(path) && files_push_contents(L, path);
}

void files_watch(lua_State *L) {
    static const char script[] = "local hot = require 'corort.hot' hot.read_with(...) hot.watch()";
    if (luaL_loadstring(L, script) != LUA_OK) lua_error(L);
    lua_pushcfunction(L, read_script);
    lua_call(L, 1, 0);
}

/* ---- The save slot ---- */

/* slot.read() returns the text of the slot, or nothing. */
static int read_slot(lua_State *L) {
    const char *path = lua_pushfstring(L, "saves/%s", SLOT);
    if (!PHYSFS_exists(path)) return 0;
    files_push_contents(L, path);
    return 1;
}

/* slot.write(text) replaces it. */
static int write_slot(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    return files_write(SLOT, text, size) ? 0 : raise_file_error(L, "write", SLOT);
}

static int open_slot(lua_State *L) {
    static const luaL_Reg functions[] = {{"read", read_slot}, {"write", write_slot}, {nullptr, nullptr}};
    luaL_newlib(L, functions);
    return 1;
}

/* ---- Opening ---- */

/* Workers take their paths and their standard functions from the game, so this holds for them too. */
static void forbid_loose_files(lua_State *L, int package) {
    for (const char *field : {"path", "cpath"}) {
        lua_pushliteral(L, "");
        lua_setfield(L, package, field);
    }
    lua_pushnil(L);
    lua_setfield(L, package, "loadlib");
    for (const char *name : {"dofile", "loadfile"}) {
        lua_pushnil(L);
        lua_setglobal(L, name);
    }
}

void files_open(lua_State *L) {
    int package = lua_gettop(L) + 1, searchers = package + 1;
    lua_getglobal(L, "package");
    lua_getfield(L, package, "searchers");
    forbid_loose_files(L, package);
    /* The first searcher is that of package.preload, where corort's own modules are. */
    for (lua_Integer i = luaL_len(L, searchers); i > 1; i--) {
        lua_pushnil(L);
        lua_rawseti(L, searchers, i);
    }
    lua_pushcfunction(L, search_pak);
    lua_rawseti(L, searchers, 2);
    luaL_requiref(L, "engine.slot", open_slot, false);
    lua_settop(L, package - 1);
}
