#include "lua/share/sandbox.h"

#include "lua/share/copier.h"
#include "lua/vm/bytecode.h"

#include <string.h>

/* This bounds a chain of __index tables, which may be a loop. */
enum { MOST_INHERITED_TABLES = 32 };

/* Replaces the table on top with the table that it inherits from, and returns true. Otherwise replaces it
 * with its __index, which may be nil. */
static bool go_to_parent(lua_State *L) {
    if (luaL_getmetafield(L, -1, "__index") == LUA_TNIL) lua_pushnil(L);
    lua_replace(L, -2);
    return lua_istable(L, -1);
}

static bool inherits_globals(const struct vm *vm, lua_State *L, int sandbox) {
    bool found = false;
    lua_pushvalue(L, sandbox);
    for (int i = 0; !found && i < MOST_INHERITED_TABLES && go_to_parent(L); i++)
        found = lua_topointer(L, -1) == vm->copier->globals;
    lua_pop(L, 1);
    return found;
}

/* Returns whether the table on top, or one that it inherits from, has the same value as the global `name`. */
static bool has_global(lua_State *L, const char *name) {
    int table = lua_gettop(L), global = table + 2;
    lua_pushglobaltable(L);
    lua_pushstring(L, name);
    bool found = false, goes_on = lua_rawget(L, -2) != LUA_TNIL;
    lua_pushvalue(L, table);
    for (int i = 0; goes_on && i < MOST_INHERITED_TABLES; i++) {
        lua_pushstring(L, name);
        lua_rawget(L, -2);
        found = lua_rawequal(L, -1, global);
        lua_pop(L, 1);
        goes_on = !found && go_to_parent(L);
    }
    lua_settop(L, table);
    return found;
}

bool sandbox_is_likely(const struct vm *vm, lua_State *L, const char *upvalue) {
    if (upvalue[0] != '(') return strcmp(upvalue, "_ENV") == 0;
    return inherits_globals(vm, L, lua_gettop(L)) || has_global(L, "pairs") || has_global(L, "math");
}

bool sandbox_is_stand_in(lua_State *L, int stand_ins) {
    lua_pushvalue(L, -1);
    bool found = lua_rawget(L, stand_ins) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

static int index_table(lua_State *L) {
    lua_gettable(L, 1);
    return 1;
}

/* A strict sandbox raises for a name that it lacks, but the function may never come to read that name. */
static int index_or_nil(lua_State *L) {
    lua_pushcfunction(L, index_table);
    lua_insert(L, 1);
    int status = lua_pcall(L, 2, 1, 0);
    if (status == LUA_ERRMEM) vm_raise_top(L);
    return status == LUA_OK;
}

/* Replaces the name on top with its value in the sandbox. That is nil for a name that is left to the globals,
 * since the other thread has its own. */
static void look_up(struct vm *vm, lua_State *L, int sandbox) {
    int name = lua_gettop(L), table = name + 1;
    lua_pushvalue(L, sandbox);
    for (int i = 0; i < MOST_INHERITED_TABLES && lua_topointer(L, table) != vm->copier->globals; i++) {
        lua_pushvalue(L, name);
        if (lua_rawget(L, table) != LUA_TNIL) break;
        lua_pop(L, 1);
        if (go_to_parent(L)) continue;
        if (lua_isnil(L, table)) break;
        lua_pushcfunction(L, index_or_nil);
        lua_pushvalue(L, sandbox);
        lua_pushvalue(L, name);
        vm_call_restricted(vm, L, 2, 1, "the __index of a function's _ENV, while that is being copied");
        break;
    }
    if (lua_gettop(L) == table) lua_pushnil(L);
    lua_copy(L, -1, name);
    lua_settop(L, name);
}

/* Pushes the sandbox's stand-in, and the set of the names that it has been given. */
static void push_stand_in(const struct vm *vm, lua_State *L, int sandbox, int stand_ins) {
    lua_pushvalue(L, sandbox);
    if (lua_rawget(L, stand_ins) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        if (inherits_globals(vm, L, sandbox)) {
            lua_createtable(L, 0, 1);
            lua_pushglobaltable(L);
            lua_setfield(L, -2, "__index");
            lua_setmetatable(L, -2);
        }
        lua_pushvalue(L, sandbox);
        lua_pushvalue(L, -2);
        lua_rawset(L, stand_ins);
        lua_pushvalue(L, -1);
        lua_newtable(L);
        lua_rawset(L, stand_ins);
    }
    lua_pushvalue(L, -1);
    lua_rawget(L, stand_ins);
}

bool sandbox_push_part(struct vm *vm, lua_State *L, int function, int upvalue, int stand_ins) {
    int sandbox = lua_gettop(L), names = sandbox + 1, stand_in = sandbox + 2, taken = sandbox + 3,
        fields = sandbox + 4;
    if (!bytecode_push_globals(L, function, upvalue)) return false;
    push_stand_in(vm, L, sandbox, stand_ins);
    lua_newtable(L);
    for (lua_Integer i = 1; lua_rawgeti(L, names, i) != LUA_TNIL; i++, lua_settop(L, fields)) {
        lua_pushvalue(L, -1);
        if (lua_rawget(L, taken) != LUA_TNIL) continue;
        lua_copy(L, -2, -1);
        lua_pushboolean(L, true);
        lua_rawset(L, taken);
        lua_pushvalue(L, -1);
        look_up(vm, L, sandbox);
        lua_rawset(L, fields);
    }
    lua_copy(L, stand_in, sandbox + 1);
    lua_copy(L, fields, sandbox + 2);
    lua_settop(L, sandbox + 2);
    return true;
}
