/* Runs a script that fails each allocation of a reload, a save or a load in turn. One that fails changes
 * nothing, so one game serves for all the trials. That is far quicker than a scene, which would compile the
 * engine for each. */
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

/* What the script has asked to be done between this frame and the next. */
static struct {
    enum { NOTHING, SAVE, LOAD } call;
    size_t first_failure, outage;
    corort_buffer *save;
    bool reached;
    corort_status status;
} errand;

/* starve_host(n, outage, "save" or "load") asks for that call. starve_host() tells of the last one: whether
 * the Nth allocation was reached, and the error, if any. */
static int starve_host(lua_State *L) {
    static const char *const calls[] = {"save", "load", NULL};
    if (lua_gettop(L)) {
        errand.first_failure = (size_t)lua_tointeger(L, 1);
        errand.outage = (size_t)lua_tointeger(L, 2);
        errand.call = SAVE + luaL_checkoption(L, 3, NULL, calls);
        return 0;
    }
    lua_pushboolean(L, errand.reached);
    lua_pushstring(L, errand.status == CORORT_OK ? NULL : corort_last_error(corort_from_lua(L)));
    return 2;
}

static void run_errand(corort *rt) {
    corort_buffer *save = NULL;
    first_failure = errand.first_failure;
    outage = errand.outage;
    requests = 0;
    errand.status = errand.call == SAVE ? corort_save(rt, NULL, &save)
                                        : corort_load(rt, NULL, corort_buffer_read(errand.save),
                                                      corort_buffer_size(errand.save));
    outage = 0;
    errand.reached = requests > first_failure;
    errand.call = NOTHING;
    if (!save) return;
    corort_buffer_release(errand.save);
    errand.save = save;
}

static void on_error(void *user, const corort_report *report) {
    (void)user;
    if (!outage) (void)fputs(report->text, stderr);
}

static int finish(lua_State *L) {
    (void)L;
    finished = true;
    return 0;
}

int main(int count, char **words) {
    static const luaL_Reg functions[] = {
        {"starve", starve}, {"starve_host", starve_host}, {"finish", finish}, {NULL, NULL}};
    static ledger blocks;
    corort_config config = {
        .size = sizeof config, .user = &blocks, .allocate = allocate, .on_error = on_error};
    corort *rt;
    if (count < 2 || corort_create(&config, &rt) != CORORT_OK) return EXIT_FAILURE;
    lua_State *L = corort_lua(rt);
    luaL_newlib(L, functions);
    lua_setglobal(L, "host");
    if (corort_load_file(rt, L, words[1]) == CORORT_OK)
        corort_spawn(rt, L, 0, &(corort_spawn_options){.main = true}, NULL);
    while (corort_has_work(rt) && corort_step(rt, 1.0 / 60) == CORORT_OK)
        if (errand.call != NOTHING) run_errand(rt);
    corort_buffer_release(errand.save);
    bool is_clean = corort_destroy(rt) == CORORT_OK && ledger_is_settled(&blocks);
    if (!is_clean) (void)fputs("memory leaked\n", stderr);
    return finished && is_clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
