/* Sees each search that `require` makes, whichever searcher answers it. modules.h describes the functions.
 *
 * Lua's `require` finds its searchers through its upvalue, the table `package`. That upvalue is replaced by a
 * table with one searcher of ours, which goes through package.searchers itself. So `require` keeps its
 * identity, and a host may change package.searchers at any time. */
#include "lua/runtime/part.h"
#include "lua/share/modules.h"

#include <stdio.h>
#include <string.h>

/* ---- Searching ---- */

bool searchers_run(const struct vm *vm, lua_State *L, int name) {
    int searchers = lua_gettop(L) + 2, reasons = searchers + 1;
    vm_push_kept(vm, L, KEPT_PACKAGE);
    if (!lua_istable(L, -1) || lua_getfield(L, -1, "searchers") != LUA_TTABLE)
        vm_raise(L, "'package.searchers' must be a table");
    lua_pushliteral(L, "");
    bool found = false;
    for (int i = 1; lua_rawgeti(L, searchers, i) != LUA_TNIL; i++) {
        lua_pushvalue(L, name);
        lua_call(L, 1, 2);
        if ((found = lua_isfunction(L, -2))) break;
        lua_pop(L, 1);
        if (lua_isstring(L, -1)) {
            lua_pushstring(L, lua_rawlen(L, reasons) ? "\n\t" : "");
            lua_insert(L, -2);
            lua_concat(L, 3);
        }
        lua_settop(L, reasons);
    }
    /* Without a loader, the top two are the reasons and the nil that ended the list. */
    lua_copy(L, -2, searchers - 1);
    lua_copy(L, -1, searchers);
    lua_settop(L, searchers);
    return found;
}

bool searchers_are_stock(const struct vm *vm, lua_State *L) {
    enum { STOCK_SEARCHERS = 4 };
    int package = lua_gettop(L) + 1, count = 0;
    vm_push_kept(vm, L, KEPT_PACKAGE);
    bool stock = lua_istable(L, package) && lua_getfield(L, package, "searchers") == LUA_TTABLE;
    /* Lua's own are C functions whose upvalue is `package`. */
    for (; stock && lua_rawgeti(L, package + 1, count + 1) != LUA_TNIL; count++, lua_settop(L, package + 1))
        stock = lua_iscfunction(L, -1) && lua_getupvalue(L, -1, 1) && lua_rawequal(L, -1, package);
    lua_settop(L, package - 1);
    return stock && count == STOCK_SEARCHERS;
}

/* ---- Loaders ---- */

static bool is_main_chunk(lua_State *L, int index) {
    lua_Debug about;
    lua_pushvalue(L, index);
    lua_getinfo(L, ">S", &about);
    return strcmp(about.what, "main") == 0;
}

bool loader_is_self_contained(const struct vm *vm, lua_State *L, int loader) {
    if (lua_iscfunction(L, loader) || lua_upvalueid(L, loader, 2)) return false;
    if (!lua_getupvalue(L, loader, 1)) return true;
    bool uses_globals = lua_topointer(L, -1) == vm->copier->globals;
    lua_pop(L, 1);
    return uses_globals;
}

/* Pushes the entry for KEPT_CHUNKS, given the searcher's two results at 2 and 3. */
static void push_chunk_entry(const struct vm *vm, lua_State *L) {
    bool from_library = lua_iscfunction(L, 2) && lua_type(L, 3) == LUA_TSTRING &&
                        strcmp(lua_tostring(L, 3), ":preload:") != 0;
    if (loader_is_self_contained(vm, L, 2)) {
        lua_pushvalue(L, 2);
    } else if (from_library || !vm->runtime || vm->runtime->config.open_worker) {
        lua_pushnil(L); /* A worker is expected to find the module for itself. */
    } else {
        lua_createtable(L, 1, 0);
        if (!is_main_chunk(L, 2)) return;
        lua_pushvalue(L, 2);
        lua_rawseti(L, -2, 1);
    }
}

void modules_expect(struct vm *vm, lua_State *L) {
    lua_pushvalue(L, 1);
    push_chunk_entry(vm, L);
    kept_set(vm, L, KEPT_CHUNKS);
    lua_pushvalue(L, 2);
    if (vm->runtime) CALL_PARTS(load_chunk, vm->runtime, L, lua_tostring(L, 1));
    bool has_file = *push_source(L) && is_main_chunk(L, 2) && loader_is_self_contained(vm, L, 2);
    lua_insert(L, -2);
    if (has_file)
        kept_set(vm, L, KEPT_SOURCES);
    else
        lua_pop(L, 2);
    lua_pushvalue(L, 1);
    if (kept_get(vm, L, KEPT_LOADED) == LUA_TBOOLEAN && !lua_toboolean(L, -1)) {
        /* A false entry is removed, because __newindex reports only new keys. */
        lua_pushvalue(L, 1);
        lua_pushnil(L);
        kept_set(vm, L, KEPT_LOADED);
    }
    lua_pop(L, 1);
}

/* The library's own modules are in package.preload, whose searcher a host may have removed with the others,
 * as sol2's clear_package_loaders does. If the name at index 1 is one of them, puts its loader at 2. */
static void find_own_module(lua_State *L) {
    static const char prefix[] = "corort.";
    const char *name = lua_tostring(L, 1);
    if (strncmp(name, prefix, strlen(prefix)) == 0 &&
        lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE) == LUA_TTABLE &&
        lua_getfield(L, -1, name) == LUA_TFUNCTION)
        lua_replace(L, 2);
    lua_settop(L, 3);
}

static int search_on_main_thread(lua_State *L) {
    struct vm *vm = vm_of(L);
    luaL_checkstring(L, 1);
    lua_settop(L, 1);
    if (searchers_run(vm, L, 1))
        modules_expect(vm, L);
    else
        find_own_module(L);
    return 2;
}

/* ---- Searching for a worker ---- */

struct worker_search {
    struct vm *vm;
    struct code_request *request;
};

static int search_and_publish(lua_State *L) {
    const struct worker_search *search = lua_touserdata(L, 1);
    const char *name = lua_pushstring(L, search->request->name);
    if (!searchers_run(search->vm, L, 2)) {
        lua_pop(L, 1);
        return 1;
    }
    lua_pop(L, 1);
    if (!loader_is_self_contained(search->vm, L, 3) && !is_main_chunk(L, 3)) {
        lua_pushliteral(
            L, "the game's loader for it cannot be copied to another thread; preload it in open_worker");
        return 1;
    }
    modules_add_code(search->request->code_version, L, name);
    return 0;
}

static int search_restricted(lua_State *L) {
    struct worker_search *search = vm_take_context(L);
    lua_pushcfunction(L, search_and_publish);
    lua_pushlightuserdata(L, search);
    vm_call_restricted(search->vm, L, 1, 1, "a searcher that runs for a job");
    return 1;
}

void searchers_run_for_worker(struct vm *vm, lua_State *L, struct code_request *request) {
    if (!lua_checkstack(L, LUA_MINSTACK)) return;
    vm_pcall(L, search_restricted, &(struct worker_search){vm, request}, 0, 1);
    if (lua_type(L, -1) == LUA_TSTRING)
        (void)snprintf(request->problem, sizeof request->problem, "%s", lua_tostring(L, -1));
    lua_pop(L, 1);
}

/* ---- Opening and closing ---- */

static bool is_stock_require(lua_State *L, int package) {
    if (!lua_iscfunction(L, -1) || !lua_getupvalue(L, -1, 1)) return false;
    bool is_stock = lua_rawequal(L, -1, package);
    lua_pop(L, 1);
    return is_stock;
}

void searchers_open(struct vm *vm, lua_State *L, lua_CFunction search) {
    int package = lua_gettop(L) + 1, global = package + 1;
    vm_push_kept(vm, L, KEPT_PACKAGE);
    vm_push_kept(vm, L, KEPT_REQUIRE);
    bool found = is_stock_require(L, package);
    /* A host may have wrapped `require` already. */
    for (int i = 1; !found && lua_isfunction(L, global) && lua_getupvalue(L, global, i); i++)
        if (!(found = is_stock_require(L, package))) lua_pop(L, 1);
    if (found) {
        lua_pushvalue(L, -1);
        vm_keep(vm, L, KEPT_STOCK_REQUIRE);
        lua_createtable(L, 0, 1);
        lua_createtable(L, 1, 0);
        vm_push(L);
        lua_pushcclosure(L, search ? search : search_on_main_thread, 1);
        lua_rawseti(L, -2, 1);
        lua_setfield(L, -2, "searchers");
        lua_setupvalue(L, -2, 1);
    }
    lua_settop(L, package - 1);
}

void searchers_close(struct vm *vm, lua_State *L) {
    int require = lua_gettop(L) + 1;
    vm_push_kept(vm, L, KEPT_STOCK_REQUIRE);
    vm_push_kept(vm, L, KEPT_PACKAGE);
    if (!lua_isnil(L, require)) lua_setupvalue(L, require, 1);
    lua_settop(L, require - 1);
}
