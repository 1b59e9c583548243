/* Finds the path to a value, for a message. saves.h describes the functions. */
#include "parts/saves/saves.h"

/* Returns true if the table on top has the value at the stack index `sought`, as a value or as a key. It then
 * pushes the path step from the table to that value. */
static bool push_step_to(lua_State *L, const struct written *written, int sought) {
    int table = lua_gettop(L);
    lua_pushvalue(L, table);
    if (written->packed && lua_rawget(L, written->packed) != LUA_TNIL) {
        lua_pushliteral(L, ".<packed>");
        return lua_rawequal(L, -2, sought);
    }
    lua_settop(L, table);
    if (!lua_istable(L, table)) return false;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (lua_rawequal(L, -1, sought))
            path_push_step(L, table + 1);
        else if (lua_rawequal(L, -2, sought))
            lua_pushliteral(L, STEP_TO_KEY);
        else
            continue;
        return true;
    }
    return false;
}

const char *push_start_of_path(lua_State *L, const struct written *written, int position) {
    return path_push_start(L, written->label, written->count > 1 ? position : 0);
}

/* Each table was found through an earlier table, so one walk backwards through the list leads to the start of
 * the path. */
const char *push_path_to_value(lua_State *L, const struct written *written, lua_Integer holders) {
    int sought = lua_gettop(L), steps = sought + 1;
    lua_Integer count = 0;
    lua_newtable(L);
    for (;; lua_settop(L, steps)) {
        int position = 0;
        while (position < written->count && !lua_rawequal(L, written->first + position, sought)) position++;
        if (position < written->count || holders <= 0) {
            push_start_of_path(L, written, position + 1);
            lua_replace(L, sought);
            return path_join(L, -count, -1);
        }
        lua_rawgeti(L, written->tables, holders--);
        if (!push_step_to(L, written, sought)) continue;
        lua_rawseti(L, steps, -++count);
        lua_copy(L, steps + 1, sought);
    }
}
