/* Declaring a host's own type. */
#include "api/call.h"
#include "lua/share/declarations.h"
#include "lua/share/names.h"

static int add_portable(lua_State *L) {
    const struct declaration *declaration = vm_take_context(L);
    names_add_portable(vm_find(L), L);
    declaration_add(vm_find(L), L, lua_gettop(L), *declaration);
    return 0;
}

void corort_portable(struct lua_State *L, const char *name, int metatable,
                     const corort_portable_options *how) {
    vm_need_stack(L, LUA_MINSTACK);
    vm_check_usable(L, vm_find(L));
    corort_portable_options whole;
    if (!READ_STRUCT(&whole, how) || (unsigned)whole.rewind > CORORT_REWIND_KEEP)
        vm_raise(L, "corort_portable was given bad options");
    if (!name || !lua_istable(L, metatable)) vm_raise(L, "corort_portable needs a name and a metatable");
    metatable = lua_absindex(L, metatable);
    lua_pushcfunction(L, add_portable);
    lua_pushstring(L, name);
    lua_pushvalue(L, metatable);
    lua_pushlightuserdata(L, &(struct declaration){whole.rewind});
    lua_call(L, 3, 0);
}
