/* A checksum of each script as it was loaded, by which a durable save tells whether the game has been
 * patched. */
#include "parts/saves/saves.h"

#include "base/hash.h"

#include <stdio.h>

/* A game may make up names for its chunks without end. */
enum { MOST_SCRIPTS = 4096 };

static int add_to_sum(lua_State *L, const void *bytes, size_t size, void *sum) {
    (void)L;
    *(uint64_t *)sum = hash_bytes(*(uint64_t *)sum, bytes, size);
    return 0;
}

void script_push_sum(lua_State *L) {
    uint64_t sum = 0;
    lua_dump(L, add_to_sum, &sum, true);
    char digits[9];
    (void)snprintf(digits, sizeof digits, "%08lx", (unsigned long)(sum >> 32));
    lua_pushstring(L, digits);
}

void script_note(struct corort *rt, lua_State *L, const char *module) {
    struct saves *saves = saves_of(rt);
    if (rt->vm.closed || !lua_isfunction(L, -1) || lua_iscfunction(L, -1)) return;
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L), sum = top + 1, name = top + 3;
    lua_Debug about;
    lua_pushvalue(L, top);
    lua_getinfo(L, ">S", &about);
    if (!module && about.source[0] != '@') return;
    script_push_sum(L);
    vm_push_kept(&rt->vm, L, saves->places.scripts);
    lua_pushstring(L, module ? module : about.source);
    lua_pushvalue(L, name);
    bool is_new = lua_rawget(L, name - 1) == LUA_TNIL;
    saves->script_changes += !is_new && !lua_rawequal(L, -1, sum);
    if (!is_new || saves->scripts < MOST_SCRIPTS) {
        lua_copy(L, sum, -1);
        lua_rawset(L, name - 1);
        saves->scripts += is_new;
    }
    lua_settop(L, top);
}

static int load_and_note(lua_State *L) {
    int results = vm_call_replaced(L);
    if (results == 1) script_note(vm_of(L)->runtime, L, NULL);
    return results;
}

static int return_from_file(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    return lua_gettop(L) - 1;
}

static int dofile_and_note(lua_State *L) {
    const char *path = luaL_optstring(L, 1, NULL);
    lua_settop(L, 1);
    if (luaL_loadfile(L, path) != LUA_OK) vm_raise_top(L);
    script_note(vm_of(L)->runtime, L, NULL);
    lua_callk(L, 0, LUA_MULTRET, 0, return_from_file);
    return return_from_file(L, LUA_OK, 0);
}

void scripts_watch_loads(lua_State *L) {
    struct vm *vm = vm_find(L);
    vm_replace(vm, L, LUA_GNAME, "load", load_and_note, NULL);
    vm_replace(vm, L, LUA_GNAME, "loadfile", load_and_note, NULL);
    /* Our dofile does not call the one that it replaces, so a host's own must stay. */
    if (stock_dofile()) vm_replace(vm, L, LUA_GNAME, "dofile", dofile_and_note, stock_dofile());
}
