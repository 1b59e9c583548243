/* simulation FIRST_SEED COUNT [log]
 * Plays random programs, each in a runtime of its own; run.lua judges them. `log` prints their events. */
#define _DEFAULT_SOURCE /* NOLINT: MAP_ANONYMOUS */
#include "../api/ledger.h"
#include "../api/natives.h"
#include "base/hash.h"
#include "invariants.h"
#include "lua/vm/global_state.h"
#include "work/hub.h"

#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_SECONDS_A_PROGRAM = 120, EXIT_USAGE = 2 };

/* Shared with the parent process, which can name it after a crash, a hang or a sanitizer's report too. */
static volatile lua_Integer *current_seed;

static void find_modules_beside_scripts(lua_State *L) {
    lua_getglobal(L, "package");
    lua_pushliteral(L, SCRIPTS "/?.lua;" SCRIPTS "/?/init.lua");
    lua_setfield(L, -2, "path");
    lua_pop(L, 1);
}

/* A program that is rolled back or saved is a coroutine, since no Lua call may be under way then. */
static int host_step(lua_State *L) {
    if (lua_isyieldable(L)) return lua_yield(L, 1);
    corort *rt = corort_from_lua(L);
    check_between_frames(rt);
    if (corort_step(rt, luaL_checknumber(L, 1)) != CORORT_OK)
        return luaL_error(L, "%s", corort_last_error(rt));
    check_between_frames(rt);
    return 0;
}

static int host_check(lua_State *L) {
    check_invariants(corort_from_lua(L));
    return 0;
}

static void refuse_report(void *user, const corort_report *report) {
    (void)user;
    invariant_failed(__FILE__, __LINE__, report->text);
}

/* Moves the lines of the list on top of `from` to one string on `to`. */
static void copy_log(lua_State *from, lua_State *to) {
    luaL_Buffer text;
    luaL_buffinit(to, &text);
    for (lua_Integer i = 1; lua_rawgeti(from, -1, i) == LUA_TSTRING; i++) {
        luaL_addstring(&text, lua_tostring(from, -1));
        luaL_addchar(&text, '\n');
        lua_pop(from, 1);
    }
    luaL_pushresult(&text);
}

static int host_promise(lua_State *L) {
    corort_value value = corort_integer(luaL_checkinteger(L, 1));
    REQUIRE(corort_promise_resolve(corort_push_promise(L), &value, 1) == CORORT_OK);
    return 1;
}

static void call_global(lua_State *L, const char *name) {
    lua_getglobal(L, name);
    if (lua_pcall(L, 0, 1, 0) != LUA_OK) invariant_failed(__FILE__, __LINE__, lua_tostring(L, -1));
}

static void open_bystanders(corort *rt) {
    lua_State *L = corort_lua(rt);
    natives_open(L);
    REQUIRE(corort_load_file(rt, L, SCRIPTS "/bystanders.lua") == CORORT_OK);
    lua_getglobal(L, "host");
    lua_call(L, 1, 2);
    lua_setglobal(L, "observe_bystanders");
    lua_setglobal(L, "begin_bystanders");
}

/* The jobs are given time to finish, so that their results come in the first play. */
static void step_twice(corort *rt, double dt, corort_snapshot **snapshot, int lines, lua_State *judge) {
    lua_State *L = corort_lua(rt);
    call_global(L, "begin_bystanders");
    lua_pop(L, 1);
    for (struct hub *hub = rt->vm.hub; hub_has_running_jobs(hub);) hub_collect(hub);
    REQUIRE(corort_snapshot_take(rt, snapshot) == CORORT_OK);
    for (int play = 0; play < 2; play++) {
        if (play) REQUIRE(corort_snapshot_restore(rt, *snapshot) == CORORT_OK);
        check_between_frames(rt);
        REQUIRE(corort_step(rt, dt) == CORORT_OK);
        int top = lua_gettop(L);
        lua_pushvalue(L, lines);
        copy_log(L, judge);
        call_global(L, "observe_bystanders");
        lua_pushstring(judge, lua_tostring(L, -1));
        lua_concat(judge, 2);
        lua_settop(L, top);
    }
    REQUIRE(lua_rawequal(judge, -1, -2));
    lua_pop(judge, 2);
}

/* As lua_pcall of real.lua, but each frame is played, rolled back and played again. */
static bool call_with_rollbacks(corort *rt, int lines, lua_State *judge) {
    lua_State *L = corort_lua(rt), *program = lua_newthread(L);
    lua_insert(L, lines + 1);
    lua_xmove(L, program, 4);
    corort_snapshot *snapshot = NULL;
    int status, yielded;
    for (int count = 3; (status = lua_resume(program, L, count, &yielded)) == LUA_YIELD; count = 0) {
        double dt = lua_tonumber(program, -1);
        lua_pop(program, yielded);
        step_twice(rt, dt, &snapshot, lines, judge);
    }
    corort_snapshot_free(snapshot);
    if (status != LUA_OK) lua_xmove(program, L, 1);
    return status == LUA_OK;
}

enum { DEEPEST_SPAN = 1024 };

/* The spans that have started and not ended. */
struct open_spans {
    corort_span spans[DEEPEST_SPAN];
    int depth;
};

static void start_span(void *user, const corort_span *span) {
    struct open_spans *open = user;
    REQUIRE(open->depth < DEEPEST_SPAN);
    open->spans[open->depth++] = *span;
}

static void end_span(void *user, const corort_span *span) {
    struct open_spans *open = user;
    REQUIRE(open->depth > 0);
    const corort_span *start = &open->spans[--open->depth];
    REQUIRE(start->kind == span->kind && start->start == span->start && !strcmp(start->what, span->what));
}

static void ignore_event(lua_State *L, lua_Debug *event) {
    (void)L, (void)event;
}

static struct open_spans open_spans;

enum treatment { PLAIN, ROLLED_BACK, SAVED };

static enum treatment treatment_of(lua_Integer seed) {
    struct global_state global_state = global_state_find(); /* without it, snapshots and saves are refused */
    if (!global_state_is_known(&global_state)) return PLAIN;
    if (seed % 5 == 0) return ROLLED_BACK;
    return seed % 8 == 3 && seed % 11 != 1 ? SAVED : PLAIN; /* real.lua reloads the others */
}

/* Makes a runtime with the global `host`. */
static corort *create_runtime(ledger *accounts, enum treatment treatment) {
    static const luaL_Reg functions[] = {
        {"step", host_step}, {"check", host_check}, {"promise", host_promise}, {NULL, NULL}};
    corort_config config = CORORT_INIT(corort_config);
    config.user = accounts;
    config.allocate = ledger_allocate;
    config.on_error = refuse_report;
    config.rewindable = treatment == ROLLED_BACK;
    corort *rt;
    REQUIRE(corort_create(&config, &rt) == CORORT_OK);
    /* A game needs a thousand clocks for a base, and these programs have a handful. */
    if (*current_seed % 2) rt->scheduler.settings.clocks_for_a_base = (uint32_t)(1 + *current_seed % 3);

    /* Neither a profiler nor a debugger may change what a program does. */
    if (*current_seed % 3 == 0)
        REQUIRE(corort_set_trace_pair(rt, start_span, end_span, &open_spans) == CORORT_OK);
    if (*current_seed % 7 == 0) REQUIRE(corort_set_hook(rt, ignore_event, LUA_MASKCALL, 0) == CORORT_OK);

    lua_State *L = corort_lua(rt);
    find_modules_beside_scripts(L);
    if (treatment == PLAIN) natives_open(L); /* what has a release callback cannot be put back */
    luaL_newlib(L, functions);
    lua_setglobal(L, "host");
    if (treatment == ROLLED_BACK) open_bystanders(rt);
    if (treatment == SAVED) REQUIRE(corort_enable_saves(rt) == CORORT_OK);
    return rt;
}

static corort *move_to_new_runtime(corort *old, ledger *accounts) {
    corort_buffer *save;
    if (corort_save(old, NULL, &save) != CORORT_OK)
        invariant_failed(__FILE__, __LINE__, corort_last_error(old));
    corort *rt = create_runtime(accounts, SAVED);
    if (corort_load(rt, NULL, corort_buffer_read(save), corort_buffer_size(save)) != CORORT_OK)
        invariant_failed(__FILE__, __LINE__, corort_last_error(rt));
    corort_buffer_release(save);
    REQUIRE(corort_destroy(old) == CORORT_OK);
    return rt;
}

/* As lua_pcall of real.lua, but before and after some frames the game is saved, and goes on in a new runtime.
 * The stack of the last one then has the lines. */
static bool call_with_saves(corort **rt, ledger *accounts) {
    enum { ONE_IN = 12 };
    lua_State *L = corort_lua(*rt), *program = lua_newthread(L);
    lua_setglobal(L, "program");
    lua_xmove(L, program, 4);
    uint64_t dice = (uint64_t)*current_seed;
    int status, yielded;
    for (int count = 3; (status = lua_resume(program, L, count, &yielded)) == LUA_YIELD; count = 0) {
        double dt = lua_tonumber(program, -1);
        lua_pop(program, yielded);
        for (int is_after = 0; is_after < 2; is_after++) {
            if (is_after) REQUIRE(corort_step(*rt, dt) == CORORT_OK);
            if ((dice = hash_word(dice, 1)) % ONE_IN == 0) *rt = move_to_new_runtime(*rt, accounts);
            check_between_frames(*rt);
        }
        lua_settop(L = corort_lua(*rt), 0);
        lua_getglobal(L, "host");
        lua_getfield(L, 1, "lines");
        lua_replace(L, 1);
        lua_getglobal(L, "program");
        program = lua_tothread(L, -1);
    }
    if (status != LUA_OK) lua_xmove(program, L, 1);
    return status == LUA_OK;
}

/* play_for_real(seed, wild) returns the log, and the error if real.lua raised one. */
static int play_for_real(lua_State *judge) {
    enum { LINES = 1 };
    *current_seed = luaL_checkinteger(judge, 1);
    alarm(MOST_SECONDS_A_PROGRAM);
    ledger accounts = {0};
    enum treatment treatment = treatment_of(*current_seed);
    corort *rt = create_runtime(&accounts, treatment);
    lua_State *L = corort_lua(rt);
    lua_newtable(L);
    if (corort_load_file(rt, L, SCRIPTS "/real.lua") != CORORT_OK)
        invariant_failed(__FILE__, __LINE__, corort_last_error(rt));
    lua_getglobal(L, "host");
    lua_pushvalue(L, LINES);
    lua_setfield(L, -2, "lines");
    lua_pushinteger(L, *current_seed);
    lua_pushboolean(L, lua_toboolean(judge, 2));
    bool played = treatment == SAVED         ? call_with_saves(&rt, &accounts)
                  : treatment == ROLLED_BACK ? call_with_rollbacks(rt, LINES, judge)
                                             : lua_pcall(L, 3, 0, 0) == LUA_OK;
    L = corort_lua(rt);
    if (played) check_nothing_left(rt);
    lua_pushstring(judge, played ? NULL : luaL_tolstring(L, -1, NULL));
    lua_settop(L, LINES);
    copy_log(L, judge);
    lua_insert(judge, -2);

    if (*current_seed % 3 && treatment != ROLLED_BACK)
        REQUIRE(corort_set_hook(rt, NULL, 0, 0) == CORORT_OK && !rt->observed);
    REQUIRE(corort_destroy(rt) == CORORT_OK);
    REQUIRE(ledger_is_settled(&accounts) && !natives_alive() && !open_spans.depth);
    return 2;
}

static int simulate(lua_Integer first_seed, lua_Integer count, bool verbose) {
    lua_State *L = luaL_newstate();
    REQUIRE(L);
    luaL_openlibs(L);
    find_modules_beside_scripts(L);
    int status = luaL_loadfile(L, SCRIPTS "/run.lua");
    if (status == LUA_OK) {
        lua_pushcfunction(L, play_for_real);
        lua_pushinteger(L, first_seed);
        lua_pushinteger(L, count);
        lua_pushboolean(L, verbose);
        status = lua_pcall(L, 4, 0, 0);
    }
    if (status != LUA_OK) fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return status == LUA_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* 0 unless it is a whole number from 1 up. */
static lua_Integer parse_positive(const char *text) {
    char *end;
    long long number = strtoll(text, &end, 10);
    return *end || number < 0 || number > LUA_MAXINTEGER / 2 ? 0 : number;
}

int main(int argc, char **argv) {
    bool verbose = argc == 4 && strcmp(argv[3], "log") == 0;
    if (argc != 3 + verbose || !parse_positive(argv[1]) || !parse_positive(argv[2])) {
        fprintf(stderr, "usage: %s FIRST_SEED COUNT [log]\n", argv[0]);
        return EXIT_USAGE;
    }
    current_seed =
        mmap(NULL, sizeof *current_seed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(current_seed != MAP_FAILED);
    pid_t child = fork();
    if (child == 0) return simulate(parse_positive(argv[1]), parse_positive(argv[2]), verbose);

    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS) return EXIT_SUCCESS;
    if (WIFSIGNALED(status)) fprintf(stderr, "ended by signal %d\n", WTERMSIG(status));
    long long seed = *current_seed;
    fprintf(stderr, "FAILED at seed %lld. To repeat it: %s %lld 1 log\n", seed, argv[0], seed);
    return EXIT_FAILURE;
}
