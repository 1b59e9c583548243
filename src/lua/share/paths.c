#include "lua/share/paths.h"

#include <string.h>

enum { STEPS_AT_EACH_END = 12 };

const char *path_push_start(lua_State *L, const char *label, int number) {
    return lua_pushfstring(L, number ? "%s %d" : "%s", label, number);
}

void path_push_step(lua_State *L, int index) {
    static const char letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) {
        const char *name = lua_tostring(L, index);
        bool is_name = name[0] > '9' && !name[strspn(name, letters)];
        lua_pushfstring(L, is_name ? ".%s" : "[\"%s\"]", name);
    } else if (type == LUA_TNUMBER || type == LUA_TBOOLEAN) {
        lua_pushfstring(L, "[%s]", luaL_tolstring(L, index, NULL));
        lua_remove(L, -2);
    } else {
        lua_pushfstring(L, "[%s]", lua_typename(L, type));
    }
}

const char *path_join(lua_State *L, lua_Integer first, lua_Integer last) {
    lua_insert(L, -2);
    int steps = lua_gettop(L) - 1;
    for (lua_Integer step = first; step <= last; step++) {
        if (step - first == STEPS_AT_EACH_END - 1 && last - step >= STEPS_AT_EACH_END) {
            lua_pushliteral(L, " ... ");
            step = last - STEPS_AT_EACH_END;
        } else {
            lua_rawgeti(L, steps, step);
        }
        lua_concat(L, 2);
    }
    lua_remove(L, steps);
    return lua_tostring(L, -1);
}
