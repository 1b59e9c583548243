#include "lua/share/declarations.h"

#include "lua/share/records.h"
#include "lua/vm/arguments.h"

struct declaration declaration_read(lua_State *L, int index) {
    static const char *const names[] = {"rewind", NULL}, *const rewinds[] = {"bytes", "keep", NULL};
    struct declaration declaration = {0};
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        option_index(L, names, ~0U);
        declaration.rewind = CORORT_REWIND_BYTES + check_choice(L, lua_gettop(L), "rewind", rewinds, ~0U);
    }
    return declaration;
}

static int finalize_nothing(lua_State *L) {
    (void)L;
    return 0;
}

/* A snapshot finds userdata in Lua's list of objects that have a finalizer. So a type that is to be kept
 * needs one, and the values that it has already must join that list. */
static void give_finalizer(const struct vm *vm, lua_State *L, int metatable) {
    lua_pushliteral(L, "__gc");
    bool has_one = lua_rawget(L, metatable) != LUA_TNIL;
    lua_pop(L, 1);
    if (has_one) return;
    lua_pushliteral(L, "__gc");
    lua_pushcfunction(L, finalize_nothing);
    lua_rawset(L, metatable);

    lua_gc(L, LUA_GCCOLLECT);
    int top = lua_gettop(L);
    for (void *userdata = first_userdata(&vm->global_state, L, OBJECTS_PLAIN); userdata; lua_settop(L, top)) {
        push_userdata(L, userdata);
        userdata = next_userdata(userdata);
        if (lua_getmetatable(L, -1) && lua_rawequal(L, -1, metatable)) lua_setmetatable(L, -2);
    }
}

void declaration_add(struct vm *vm, lua_State *L, int metatable, struct declaration declaration) {
    if (declaration.rewind == CORORT_REWIND_KEEP && global_state_is_known(&vm->global_state))
        give_finalizer(vm, L, metatable);
    lua_pushvalue(L, metatable);
    *(struct declaration *)lua_newuserdatauv(L, sizeof declaration, 0) = declaration;
    kept_set(vm, L, KEPT_DECLARATIONS);
}

const struct declaration *declaration_find(const struct vm *vm, lua_State *L) {
    lua_pushvalue(L, -1);
    kept_get(vm, L, KEPT_DECLARATIONS);
    const struct declaration *declaration = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return declaration;
}
