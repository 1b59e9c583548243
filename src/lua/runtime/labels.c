#include "lua/runtime/labels.h"

#include "lua/vm/arguments.h"

int read_name_option(lua_State *L, int index) {
    static const char *const names[] = {"name", NULL};
    int name = 0;
    if (!has_options(L, index)) return 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        option_index(L, names, ~0U);
        if (lua_type(L, -1) != LUA_TSTRING) option_refuse(L, "name", "a string");
        name = option_keep(L);
    }
    return name;
}

void name_keep(lua_State *L, int name, int user_value) {
    if (!name) return;
    lua_pushvalue(L, name);
    lua_setiuservalue(L, -2, user_value);
}

/* 0 for what cannot have a name. */
static int place_of_name(enum type type) {
    switch (type) {
    case TYPE_SIGNAL: return SIGNAL_NAME;
    case TYPE_PROMISE: return PROMISE_NAME;
    case TYPE_CHANNEL: return CHANNEL_NAME;
    default: return type <= TYPE_SCOPE ? HANDLE_NAME : 0;
    }
}

const char *name_at(const struct vm *vm, lua_State *L, int index) {
    int place = place_of_name(vm_type(vm, L, index));
    if (!place) return NULL;
    const char *name = lua_getiuservalue(L, index, place) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    lua_pop(L, 1);
    return name;
}

const char *label_push(lua_State *L, const char *kind, const char *name) {
    return lua_pushfstring(L, name ? "%s \"%s\"" : "%s", kind, name);
}

int method_name(lua_State *L) {
    int place = place_of_name(vm_type(vm_check(L), L, 1));
    if (!place) vm_raise_type(L, 1, "corort.handle");
    lua_getiuservalue(L, 1, place);
    return 1;
}
