/* The value copier: copier.lua builds values from the input, and checks that their copies are the same. */
#include "lua/share/copier.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef FOLDER
#define FOLDER "tests/fuzz"
#endif

static int decode(lua_State *L) {
    const struct message *message = vm_take_context(L);
    return copy_decode(vm_find(L), L, message, false);
}

static int round_trip(lua_State *L) {
    struct vm *vm = vm_find(L);
    int count = lua_gettop(L);
    struct message *message = copy_encode(vm, L, 1, count, "argument", 1);
    bool decoded = vm_pcall(L, decode, message, 0, LUA_MULTRET);
    message_free(vm->hub, message);
    return decoded ? lua_gettop(L) - count : lua_error(L);
}

static void check(lua_State *L, int status) {
    if (status == LUA_OK) return;
    (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static corort *rt;
    if (!rt) {
        if (corort_create(NULL, &rt) != CORORT_OK) abort();
        check(corort_lua(rt), luaL_dofile(corort_lua(rt), FOLDER "/copier.lua"));
    }
    lua_State *L = corort_lua(rt);
    lua_pushvalue(L, 1);
    lua_pushcfunction(L, round_trip);
    lua_pushlstring(L, (const char *)data, size);
    check(L, lua_pcall(L, 2, 0, 0));
    return 0;
}
