#include "lua/share/declarations.h"

#include "lua/runtime/part.h"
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

void declaration_add(struct vm *vm, lua_State *L, int metatable, struct declaration declaration) {
    lua_pushvalue(L, metatable);
    *(struct declaration *)lua_newuserdatauv(L, sizeof declaration, 0) = declaration;
    kept_set(vm, L, KEPT_DECLARATIONS);
    if (vm->runtime) CALL_PARTS(declare_type, vm->runtime, L, metatable);
}

const struct declaration *declaration_find(const struct vm *vm, lua_State *L) {
    lua_pushvalue(L, -1);
    kept_get(vm, L, KEPT_DECLARATIONS);
    const struct declaration *declaration = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return declaration;
}
