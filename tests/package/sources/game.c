/* A consumer in C: it binds a function with Lua's API, and runs a script that waits and uses a worker. */
#include <corort/corort.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdio.h>
#include <string.h>

static const char script[] = "local rt = require 'corort'\n"
                             "assert(require 'corort.input')\n"
                             "coroutine.yield(0.5)\n"
                             "report(rt.wait(rt.work(function(n) return n * 2 end, 21)))\n";

static int report(lua_State *L) {
    printf("answer %d\n", (int)luaL_checkinteger(L, 1));
    return 0;
}

int main(void) {
    corort *rt;
    if (strcmp(corort_version(), CORORT_VERSION) != 0 || corort_create(NULL, &rt) != CORORT_OK) return 1;
    lua_register(corort_lua(rt), "report", report);
    if (corort_spawn_string(rt, script, "game", NULL) != CORORT_OK) fputs(corort_last_error(rt), stderr);
    while (corort_has_work(rt)) corort_step(rt, 1.0 / 60);
    return corort_destroy(rt) == CORORT_OK ? 0 : 1;
}
