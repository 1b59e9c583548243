/* Runs reload.lua, which fails each allocation of a reload in turn. A reload that fails changes nothing, so
 * one game serves for all the trials. That is far quicker than a scene, which would compile the engine for
 * each. */
#include "../api/ledger.h"

#include <corort/corort.h>
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>

static size_t requests, first_failure, outage;
static bool finished;

static void *allocate(void *user, void *block, size_t old_size, size_t new_size) {
    if (new_size > (block ? old_size : 0)) {
        size_t number = requests++;
        if (number >= first_failure && number - first_failure < outage) return NULL;
    }
    return ledger_allocate(user, block, old_size, new_size);
}

/* starve(n, outage, fn, ...) calls fn, and fails `outage` allocations from its Nth. Returns whether the Nth
 * was reached, and then what pcall would. */
static int starve(lua_State *L) {
    first_failure = (size_t)lua_tointeger(L, 1);
    outage = (size_t)lua_tointeger(L, 2);
    requests = 0;
    bool succeeded = lua_pcall(L, lua_gettop(L) - 3, 2, 0) == LUA_OK;
    outage = 0;
    lua_pushboolean(L, requests > first_failure);
    lua_replace(L, 1);
    lua_pushboolean(L, succeeded);
    lua_replace(L, 2);
    return lua_gettop(L);
}

static void on_end(void *user, corort_task task, corort_state state) {
    (void)user, (void)task;
    finished = state == CORORT_DONE;
}

int main(int count, char **words) {
    static ledger blocks;
    corort_config config = {.size = sizeof config, .user = &blocks, .allocate = allocate};
    corort *rt;
    if (count < 2 || corort_create(&config, &rt) != CORORT_OK) return EXIT_FAILURE;
    lua_State *L = corort_lua(rt);
    if (corort_load_file(rt, L, words[1]) == CORORT_OK) {
        lua_pushcfunction(L, starve);
        corort_spawn(rt, L, 1, &(corort_spawn_options){.on_end = on_end}, NULL);
    }
    while (corort_has_work(rt) && corort_step(rt, 1.0 / 60) == CORORT_OK) {
    }
    bool is_clean = corort_destroy(rt) == CORORT_OK && ledger_is_settled(&blocks);
    if (!is_clean) (void)fputs("memory leaked\n", stderr);
    return finished && is_clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
