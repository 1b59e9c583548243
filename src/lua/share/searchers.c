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
    if (stock && lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE) == LUA_TTABLE)
        for (lua_pushnil(L); stock && lua_next(L, -2); lua_pop(L, 1)) stock = lua_iscfunction(L, -1);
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

static bool is_from_preload(lua_State *L, int data) {
    return lua_type(L, data) == LUA_TSTRING && strcmp(lua_tostring(L, data), ":preload:") == 0;
}

bool loader_is_self_contained(const struct vm *vm, lua_State *L, int loader) {
    if (lua_iscfunction(L, loader) || lua_upvalueid(L, loader, 2)) return false;
    /* A function that a searcher has made is likely to need its data, or globals that only the game has. */
    if (!is_main_chunk(L, loader) && !is_from_preload(L, loader + 1)) return false;
    if (!lua_getupvalue(L, loader, 1)) return true;
    bool uses_globals = lua_topointer(L, -1) == vm->copier->globals;
    lua_pop(L, 1);
    return uses_globals;
}

/* Pushes the entry for KEPT_CHUNKS, given the searcher's two results at 2 and 3. */
static void push_chunk_entry(const struct vm *vm, lua_State *L) {
    bool from_library = lua_iscfunction(L, 2) && lua_type(L, 3) == LUA_TSTRING && !is_from_preload(L, 3);
    if (!vm->runtime || loader_is_self_contained(vm, L, 2)) {
        lua_pushvalue(L, 2);
    } else if (from_library || vm->runtime->config.open_worker) {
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
    if (vm->runtime) CALL_PARTS(load_chunk, vm->runtime, L, lua_tostring(L, 1), 0);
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
    if (!searchers_run(vm, L, 1))
        find_own_module(L);
    else if (!vm->closed)
        modules_expect(vm, L);
    return 2;
}

/* ---- Searching for a worker ---- */

struct worker_search {
    struct vm *vm;
    struct code_request *request;
};

/* Publishes a copy of the loader and its data, which are on top, as if they were a job and its argument. */
static void publish_copy(struct vm *vm, lua_State *L, const struct code_request *request) {
    const char *label = lua_pushfstring(L, "the loader of '%s'", request->name);
    lua_pushnil(L);
    int movers = lua_gettop(L);
    struct message *message =
        copy_encode_nested(vm, L, &(struct values){movers - 3, 2, label, 0, NULL}, movers);
    bool is_plain = !message->shared_count;
    struct module_code *code =
        is_plain ? code_version_new_code(request->code_version, request->name, message->size) : NULL;
    if (code) memcpy(code->bytes, message_bytes(message), message->size);
    message_free(vm->hub, message);
    if (!is_plain)
        vm_raise(L, "%s holds a channel, a frozen buffer or reloaded code; preload it in open_worker", label);
    if (!code) vm_raise_memory(L);
    code->is_message = true;
    code_version_add(request->code_version, code);
}

static int search_and_publish(lua_State *L) {
    enum { SEARCH = 1, NAME, LOADER };
    const struct worker_search *search = lua_touserdata(L, SEARCH);
    const char *name = lua_pushstring(L, search->request->name);
    if (!searchers_run(search->vm, L, NAME)) {
        lua_pop(L, 1);
    } else if (lua_iscfunction(L, LOADER)) {
        lua_pushliteral(L, "the game's loader for it is a C function; preload it in open_worker");
    } else if (is_main_chunk(L, LOADER) || loader_is_self_contained(search->vm, L, LOADER)) {
        lua_pop(L, 1);
        modules_add_code(search->request->code_version, L, name);
    } else {
        publish_copy(search->vm, L, search->request);
    }
    return 1;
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
    request->has_failed = !vm_pcall(L, search_restricted, &(struct worker_search){vm, request}, 0, 1);
    (void)snprintf(request->problem, sizeof request->problem, "%s",
                   lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1)
                                                  : "a searcher's error is not a string");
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
