#include "parts/saves/paths.h"

#include <string.h>

enum { MOST_STEPS_SHOWN = 24 };

void push_key_step(lua_State *L, int key) {
    static const char letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    int type = lua_type(L, key);
    if (type == LUA_TSTRING) {
        const char *name = lua_tostring(L, key);
        bool is_name = name[0] > '9' && !name[strspn(name, letters)];
        lua_pushfstring(L, is_name ? ".%s" : "[\"%s\"]", name);
    } else if (type == LUA_TNUMBER || type == LUA_TBOOLEAN) {
        lua_pushfstring(L, "[%s]", luaL_tolstring(L, key, NULL));
        lua_remove(L, -2);
    } else {
        lua_pushfstring(L, "[%s]", lua_typename(L, type));
    }
}

/* If the table on top holds the value at `sought`, pushes the step from one to the other. */
static bool push_step_to(lua_State *L, int sought) {
    int table = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (lua_rawequal(L, -1, sought))
            push_key_step(L, table + 1);
        else if (lua_rawequal(L, -2, sought))
            lua_pushliteral(L, ".<key>");
        else
            continue;
        return true;
    }
    return false;
}

const char *push_start_of_path(lua_State *L, const struct written *written, int position) {
    return lua_pushfstring(L, written->count > 1 ? "%s %d" : "%s", written->label, position);
}

/* A table is found through an earlier one, so one walk back leads to the start. */
const char *push_path_to_value(lua_State *L, const struct written *written, lua_Integer holders) {
    int sought = lua_gettop(L), path = sought + 1, steps = 0;
    lua_pushliteral(L, "");
    for (;; lua_settop(L, path)) {
        int position = 0;
        while (position < written->count && !lua_rawequal(L, written->first + position, sought)) position++;
        if (position < written->count || holders <= 0) {
            const char *start = push_start_of_path(L, written, position + 1);
            lua_pushfstring(L, "%s%s%s", start, steps > MOST_STEPS_SHOWN ? " ... " : "",
                            lua_tostring(L, path));
            lua_replace(L, sought);
            lua_settop(L, sought);
            return lua_tostring(L, sought);
        }
        lua_rawgeti(L, written->tables, holders--);
        if (!push_step_to(L, sought)) continue;
        lua_copy(L, path + 1, sought);
        if (++steps > MOST_STEPS_SHOWN) continue;
        lua_pushvalue(L, path);
        lua_concat(L, 2);
        lua_replace(L, path);
    }
}
