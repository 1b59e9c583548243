#include "lua/vm/scripts.h"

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

void script_note(struct vm *vm, lua_State *L, const char *module) {
    if (!vm->runtime || vm->closed || !lua_isfunction(L, -1) || lua_iscfunction(L, -1)) return;
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L), sum = top + 1, name = top + 3;
    lua_Debug about;
    lua_pushvalue(L, top);
    lua_getinfo(L, ">S", &about);
    if (!module && about.source[0] != '@') return;
    script_push_sum(L);
    vm_push_kept(vm, L, KEPT_SCRIPTS);
    lua_pushstring(L, module ? module : about.source);
    lua_pushvalue(L, name);
    bool is_new = lua_rawget(L, name - 1) == LUA_TNIL;
    vm->script_changes += !is_new && !lua_rawequal(L, -1, sum);
    if (!is_new || vm->scripts < MOST_SCRIPTS) {
        lua_copy(L, sum, -1);
        lua_rawset(L, name - 1);
        vm->scripts += is_new;
    }
    lua_settop(L, top);
}

int script_load(lua_State *L) {
    int results = vm_call_replaced(L);
    if (results == 1) script_note(vm_of(L), L, NULL);
    return results;
}

static int return_from_file(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    return lua_gettop(L) - 1;
}

int script_dofile(lua_State *L) {
    const char *path = luaL_optstring(L, 1, NULL);
    lua_settop(L, 1);
    if (luaL_loadfile(L, path) != LUA_OK) vm_raise_top(L);
    script_note(vm_of(L), L, NULL);
    lua_callk(L, 0, LUA_MULTRET, 0, return_from_file);
    return return_from_file(L, LUA_OK, 0);
}
