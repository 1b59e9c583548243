/* The seed in a config, and what the library leaves in a host's `package`. */
#include "fixture.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

static const char DRAW[] = "local function draw() return math.random(1 << 30) end\n"
                           "local there = rt.wait(rt.work(draw))\n"
                           "drawn = draw() .. ' ' .. there";

static void draw_with(int64_t seed, char text[TEXT_SIZE]) {
    corort_config config = counted_config();
    config.seed = seed;
    config.seeded = true;
    open_runtime(config);
    spawn(DRAW);
    run_to_end();
    cr_assert_eq(lua_getglobal(L, "drawn"), LUA_TSTRING);
    (void)snprintf(text, TEXT_SIZE, "%s", lua_tostring(L, -1));
    lua_pop(L, 1);
    close_runtime();
}

BARE_TEST(seed, one_seed_gives_the_same_numbers_on_both_threads) {
    char first[TEXT_SIZE], again[TEXT_SIZE], other[TEXT_SIZE];
    draw_with(0, first);
    draw_with(0, again);
    draw_with(1, other);
    cr_assert_str_eq(first, again);
    cr_assert_str_neq(strchr(first, ' '), strchr(other, ' '));
}

BARE_TEST(seed, a_borrowed_state_gets_its_package_table_back) {
    lua_State *own = luaL_newstate();
    luaL_openlibs(own);
    cr_assert_not(luaL_dostring(own, "searcher = package.searchers[2]"));
    corort_config config = counted_config();
    config.lua = own;
    corort *borrower;
    OK(corort_create(&config, &borrower));
    cr_assert_not(luaL_dostring(own, "assert(getmetatable(package.loaded))"));
    OK(corort_destroy(borrower));
    cr_assert_not(luaL_dostring(own, "assert(not getmetatable(package.loaded))\n"
                                     "assert(package.searchers[2] == searcher)"));
    lua_close(own);
}
