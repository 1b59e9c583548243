/* The floor for the frame workload: the same task bodies under a bare lua_resume loop, with no scheduler.
 *   bench_floor TASKS      prints CPU nanoseconds per resume */
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WARM_UP_FRAMES = 5, RESUMES = 3000000 };

static const char BODIES[] =
    "local wait, done = ..., 0\n"
    "return function() return function() while true do done = done + 1; wait(0) end end end";

static int wait(lua_State *L) {
    return lua_yield(L, 0);
}

static void run_frames(lua_State *L, lua_State **threads, long tasks, long frames) {
    int results;
    while (frames--)
        for (long i = 0; i < tasks; i++)
            if (lua_resume(threads[i], L, 0, &results) != LUA_YIELD) abort();
}

int main(int count, char **words) {
    long tasks = count > 1 ? strtol(words[1], NULL, 10) : 0;
    if (tasks < 1 || tasks > RESUMES) return EXIT_FAILURE;
    lua_State *L = luaL_newstate();
    if (!L || luaL_loadstring(L, BODIES) != LUA_OK) return EXIT_FAILURE;
    lua_pushcfunction(L, wait);
    lua_call(L, 1, 1);
    lua_State **threads = lua_newuserdatauv(L, (size_t)tasks * sizeof(lua_State *), 0);
    for (long i = 0; i < tasks; i++) {
        threads[i] = lua_newthread(L);
        luaL_ref(L, LUA_REGISTRYINDEX);
        lua_pushvalue(L, 1);
        lua_call(L, 0, 1);
        lua_xmove(L, threads[i], 1);
    }
    run_frames(L, threads, tasks, WARM_UP_FRAMES);
    long frames = RESUMES / tasks;
    clock_t start = clock();
    run_frames(L, threads, tasks, frames);
    printf("%.1f\n", (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / (double)(frames * tasks));
    lua_close(L);
    return EXIT_SUCCESS;
}
