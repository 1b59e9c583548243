/* The same random calls are made with and without the shortcuts, and must give the same answers. */
#include "base/hash.h"
#include "lua/vm/internals.h"

#include <criterion/criterion.h>

enum { CALLS = 30000, KEYS = 6, DEEPEST = 12, LIST = 1, RECORD, BOX, FIXED = BOX };

struct run {
    uint64_t random, sum;
    lua_State *other;
    int made;
};

static int pick(struct run *run, int count) {
    run->random = run->random * 6364136223846793005U + 1442695040888963407U;
    return (int)(run->random >> 33) % count;
}

static void note(struct run *run, long long answer) {
    run->sum = hash_word(run->sum, (uint64_t)answer);
}

/* An object carries its number, which is lost if the collector frees it too soon. */
static uint64_t fingerprint(lua_State *L, int index) {
    int type = lua_type(L, index);
    uint64_t sum = hash_word(0, (uint64_t)type + 1);
    size_t length;
    if (type == LUA_TSTRING) {
        const char *text = lua_tolstring(L, index, &length);
        return hash_bytes(sum, text, length);
    }
    if (type == LUA_TUSERDATA) return hash_word(sum, (uint64_t) * (int *)lua_touserdata(L, index));
    if (type == LUA_TLIGHTUSERDATA)
        return hash_word(sum, lua_touserdata(L, index) == lua_topointer(L, index));
    sum = hash_word(sum, (uint64_t)lua_isinteger(L, index));
    sum = hash_word(sum, (uint64_t)lua_tointeger(L, index));
    sum = hash_word(sum, (uint64_t)(int64_t)(4 * lua_tonumber(L, index)));
    return hash_word(sum, (uint64_t)lua_toboolean(L, index));
}

static int close_slot(lua_State *L) {
    note(lua_touserdata(L, lua_upvalueindex(1)), -1);
    return 0;
}

static void push_any(struct run *run, lua_State *L) {
    switch (pick(run, 9)) {
    case 0: lua_pushnil(L); break;
    case 1: lua_pushboolean(L, pick(run, 3)); break;
    case 2: lua_pushinteger(L, pick(run, 9) - 4); break;
    case 3: lua_pushnumber(L, (lua_Number)pick(run, 9) / 2); break;
    case 4: lua_pushlightuserdata(L, run); break;
    case 5: lua_pushcfunction(L, close_slot); break;
    case 6:
        lua_pushfstring(L, pick(run, 2) ? "%d" : "a string that is too long to be interned by Lua: %d",
                        ++run->made);
        break;
    default: *(int *)lua_newuserdatauv(L, sizeof(int), pick(run, 3)) = ++run->made; break;
    }
}

static void push_key(struct run *run, lua_State *L) {
    if (pick(run, 4))
        lua_pushfstring(L, "key %d", pick(run, KEYS));
    else
        lua_pushinteger(L, pick(run, KEYS));
}

/* The order of keys differs from state to state. */
static void traverse(struct run *run, lua_State *L, int table) {
    uint64_t sum = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        sum += hash_word(fingerprint(L, -2), fingerprint(L, -1));
        if (fingerprint(L, -1) % 8 && lua_type(L, -2) != LUA_TUSERDATA) continue;
        lua_pushvalue(L, -2);
        lua_pushnil(L);
        lua_rawset(L, table);
    }
    note(run, (long long)(sum >> 1));
}

static void push_slot_to_close(struct run *run, lua_State *L) {
    lua_newtable(L);
    lua_pushlightuserdata(L, run);
    lua_pushcclosure(L, close_slot, 1);
    lua_setfield(L, -2, "__close");
    lua_pushvalue(L, -1);
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
}

static void use_as_key(struct run *run, lua_State *L, int table) {
    *(int *)lua_newuserdatauv(L, sizeof(int), 0) = ++run->made;
    if (pick(run, 2)) lua_pushvalue(L, -1), push_any(run, L), lua_rawset(L, table);
    note(run, lua_rawget(L, table));
}

static void make_call(struct run *run, lua_State *L) {
    int top = lua_gettop(L), table = LIST + pick(run, 2), free = FIXED + 1 + pick(run, top - FIXED + 2);
    switch (pick(run, 18)) {
    case 0: lua_pushvalue(L, free); break;
    case 1: lua_settop(L, free); break;
    case 2: push_any(run, L), lua_copy(L, -1, free <= top ? free : -1); break;
    case 3: push_any(run, L), lua_xmove(L, run->other, 1), lua_xmove(run->other, L, 1); break;
    case 4: push_any(run, L), lua_rawseti(L, table, pick(run, 2 * KEYS)); break;
    case 5: note(run, lua_rawgeti(L, table, pick(run, 2 * KEYS))); break;
    case 6: push_key(run, L), push_any(run, L), lua_settable(L, table); break;
    case 7: push_key(run, L), note(run, lua_gettable(L, table)); break;
    case 8: push_any(run, L), note(run, lua_setiuservalue(L, BOX, pick(run, 4))); break;
    case 9: note(run, lua_getiuservalue(L, BOX, pick(run, 4))); break;
    case 10: traverse(run, L, table); break;
    case 11: (void)lua_rawlen(L, table); break; /* which may change what the table says of its array */
    case 12: note(run, lua_checkstack(L, pick(run, 200))); break;
    case 13: push_slot_to_close(run, L), lua_settop(L, top); break;
    case 14: push_any(run, L), lua_rotate(L, free <= top ? free : -1, pick(run, 3) - 1); break;
    case 15: push_key(run, L), note(run, lua_rawget(L, table)); break;
    case 16: use_as_key(run, L, table); break;
    default: vm_step_collector(L); break;
    }
    note(run, lua_gettop(L));
    note(run, (long long)(fingerprint(L, -1) >> 1));
    note(run, (long long)(fingerprint(L, free) >> 1));
    if (lua_gettop(L) > DEEPEST) lua_settop(L, FIXED);
}

static int make_calls(lua_State *L) {
    struct run *run = lua_touserdata(L, 1);
    lua_settop(L, 0);
    run->other = lua_newthread(L);
    lua_setfield(L, LUA_REGISTRYINDEX, "other");
    lua_createtable(L, KEYS + 2, 0);
    lua_createtable(L, 0, KEYS);
    *(int *)lua_newuserdatauv(L, sizeof(int), 2) = 0;
    for (int i = 0; i < CALLS; i++) make_call(run, L);
    return 0;
}

static uint64_t sum_of_answers(uint64_t seed, bool generational) {
    struct run run = {.random = seed};
    lua_State *L = luaL_newstate();
    if (generational)
        lua_gc(L, LUA_GCGEN, 0, 0);
    else
        vm_set_collector_step(L, 4);
    lua_pushcfunction(L, make_calls);
    lua_pushlightuserdata(L, &run);
    cr_assert_eq(lua_pcall(L, 1, 0, 0), LUA_OK);
    lua_close(L);
    return run.sum;
}

Test(shortcuts, answer_as_lua_does) {
    layout_check();
    for (uint64_t seed = 1; seed <= 8; seed++) {
        layout_holds = true;
        uint64_t quick = sum_of_answers(seed, seed % 2);
        layout_holds = false;
        cr_assert_eq(quick, sum_of_answers(seed, seed % 2), "seed %d", (int)seed);
    }
}

static lua_State *suspended(lua_State *L, const char *script) {
    lua_State *thread = lua_newthread(L);
    int results;
    cr_assert_eq(luaL_loadstring(thread, script), LUA_OK);
    cr_assert_eq(lua_resume(thread, L, 0, &results), LUA_YIELD);
    return thread;
}

Test(shortcuts, only_a_coroutine_with_nothing_to_close_is_emptied) {
    layout_check();
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    cr_assert_not(
        thread_try_to_empty(suspended(L, "local n = 1 f = function() return n end coroutine.yield()")));
    cr_assert_not(thread_try_to_empty(suspended(L, "local _ <close> = io.tmpfile() coroutine.yield()")));
    lua_State *thread = suspended(L, "xpcall(coroutine.yield, os.exit, 1, 2)");
    cr_assert_eq(thread_try_to_empty(thread), SHORTCUTS_ARE_BUILT);
    if (SHORTCUTS_ARE_BUILT) {
        int results;
        cr_assert(lua_status(thread) == LUA_OK && lua_gettop(thread) == 0);
        lua_gc(L, LUA_GCCOLLECT);
        cr_assert_eq(luaL_loadstring(thread, "error('anew', 0)"), LUA_OK);
        cr_assert_eq(lua_resume(thread, L, 0, &results), LUA_ERRRUN);
        cr_assert_str_eq(lua_tostring(thread, -1), "anew");
    }
    lua_close(L);
}
