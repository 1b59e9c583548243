/* What an engine's host sets up: its types, its choice of libraries, its debugger and its profiler. */
#include "fixture.h"

#include <stdio.h>

/* ---- Types ---- */

static const char VEC[] = "Vec";

static int make_vec(lua_State *state) {
    lua_Number x = luaL_checknumber(state, 1);
    *(lua_Number *)lua_newuserdatauv(state, sizeof x, 0) = x;
    luaL_setmetatable(state, VEC);
    return 1;
}

static int x_of_vec(lua_State *state) {
    lua_pushnumber(state, *(lua_Number *)luaL_checkudata(state, 1, VEC));
    return 1;
}

static int do_nothing(lua_State *state) {
    (void)state;
    return 0;
}

static void define_vec(lua_State *state, lua_CFunction pack) {
    static const luaL_Reg metamethods[] = {{"__index", x_of_vec}, {"__newindex", do_nothing}, {NULL, NULL}};
    luaL_newmetatable(state, VEC);
    luaL_setfuncs(state, metamethods, 0);
    corort_portable(state, VEC, -1,
                    &(corort_portable_options){.pack = pack, .unpack = make_vec, .identity = x_of_vec});
    lua_pop(state, 1);
    lua_register(state, "vec", make_vec);
}

static void open_worker_with_vec(void *user, lua_State *state) {
    (void)user;
    define_vec(state, x_of_vec);
}

BARE_TEST(engine, a_type_that_workers_declare_too_crosses_both_ways) {
    corort_config config = counted_config();
    config.open_worker = open_worker_with_vec;
    open_runtime(config);
    define_vec(L, x_of_vec);
    spawn("for _ = 1, 2 do\n"
          "  local a = vec(1)\n"
          "  local sum, same = rt.wait(rt.work(function(t) return vec(t[1].x + t.b.x), t[1] == t[2] end,\n"
          "                                    { a, a, b = vec(2) }))\n"
          "  note(sum.x, same)\n"
          "end");
    run_to_end();
    NOTED("3.0 true 3.0 true");
}

RUNTIME_TEST(engine, a_type_that_workers_lack_fails_the_job_with_the_remedy) {
    define_vec(L, x_of_vec);
    spawn("rt.work(print, vec(1))");
    run_to_end();
    REPORTED("the type 'Vec' is not declared on this thread; a host does that in open_worker");
}

RUNTIME_TEST(engine, an_identity_from_c_joins_tweens) {
    define_vec(L, x_of_vec);
    spawn("rt.tween(vec(1), 1, { x = 5 }) note(rt.kill_tweens(vec(2)), rt.kill_tweens(vec(1)))");
    NOTED("0 1");
}

static int pack_and_meddle(lua_State *state) {
    RETURNS(STATE, corort_spawn_string(rt, "", NULL, NULL));
    CONTAINS(corort_last_error(rt), "a type's pack function");
    RETURNS(STATE, corort_destroy(rt));
    return luaL_error(state, "meddled");
}

RUNTIME_TEST(engine, pack_cannot_call_the_api) {
    define_vec(L, pack_and_meddle);
    spawn("rt.work(print, vec(1))");
    REPORTED("meddled");
}

/* ---- Searchers ---- */

static int load_from_c(lua_State *state) {
    lua_newtable(state);
    lua_pushinteger(state, 9);
    lua_setfield(state, -2, "size");
    return 1;
}

RUNTIME_TEST(engine, a_module_that_the_host_preloads_is_copied_but_cannot_be_required_in_a_job) {
    lua_register(L, "load_from_c", load_from_c);
    spawn("package.preload.map = load_from_c\n"
          "note(rt.wait(rt.work(function(map) return map.size end, require 'map')))\n"
          "rt.work(require, 'map')");
    run_to_end();
    NOTED("9");
    REPORTED("preload it in open_worker");
}

RUNTIME_TEST(engine, a_runtime_may_end_while_jobs_wait_for_searches) {
    spawn("table.insert(package.searchers, 2, function() searched = true end)\n"
          "for i = 1, 3 do\n"
          "  rt.work({ dedicated = i == 1 }, function() while true do pcall(require, 'nowhere') end end)\n"
          "end");
    for (; lua_getglobal(L, "searched") == LUA_TNIL; step(1)) {
        lua_pop(L, 1);
        nap();
    }
    lua_pop(L, 1);
    cr_assert_eq(stats().jobs, 3);
}

/* ---- Libraries ---- */

static void open_with(unsigned libraries) {
    corort_config config = counted_config();
    config.libraries = libraries;
    open_runtime(config);
}

static void note_reply(void *user, corort_reply_kind kind, const char *text) {
    (void)user, (void)kind;
    note(text);
}

BARE_TEST(engine, the_core_needs_neither_io_nor_os_nor_debug) {
    open_with(CORORT_LIBS_GAME);
    spawn(
        "local function has() return io or os or debug or package.loaded.debug or false, utf8.char(65) end\n"
        "note(has()) note(rt.wait(rt.work(has)))\n"
        "note((pcall(rt.wait, rt.work(require, 'os'))))\n"
        "local gate = rt.semaphore(1)\n"
        "do local _ <close> = gate:acquire() note 'held' end\n"
        "for key in rt.as_completed { rt.spawn(rt.wait, 0.1), rt.work(math.abs, 1) } do done = key end\n"
        "local lines = 0\n"
        "rt.set_hook(function() lines = lines + 1 end, 'l')\n"
        "rt.wait(rt.tween({ x = 0 }, 0.1, { x = 1 }))\n"
        "rt.set_hook()\n"
        "note(lines > 0, done ~= nil, rt.current():traceback() ~= nil, #rt.dump() > 0)");
    run_to_end();
    NOTED("false A false A false held true true true true");
    OK(corort_console(rt, "1 + 1", note_reply, NULL, NULL));
    OK(corort_console(rt, "error('no', 0)", note_reply, NULL, NULL));
    NOTED("2 no");
    spawn("error 'traced'");
    CONTAINS(last_report.traceback, "in main chunk");
    REPORTED("traced");
}

static int note_boolean(lua_State *state) {
    note(lua_toboolean(state, 1) ? "true" : "false");
    return 0;
}

/* Each call may work or raise. The tasks and the job need no library. */
static const char USE_EVERYTHING[] =
    "local rt = ...\n"
    "local function has() return (io and 1 or 0) + (os and 2 or 0) + (math and 4 or 0) + (require and 8 or "
    "0) end\n"
    "pcall(rt.semaphore, 1) pcall(rt.as_completed, {})\n"
    "for _, name in ipairs { 'durable', 'hot', 'input' } do pcall(require, 'corort.' .. name) end\n"
    "rt.wait(rt.tween({ x = 0 }, 0.02, { x = 1 }))\n"
    "note(rt.wait(rt.work(has)) == has())";

BARE_TEST(engine, any_choice_of_libraries_runs_tasks_and_jobs) {
    for (unsigned i = 0; i < 40; i++) {
        unsigned bit = 1U << i % 10;
        corort_config config = counted_config();
        config.libraries = i < 10 ? bit : i < 20 ? CORORT_LIBS_ALL & ~bit : i * 197 % CORORT_LIBS_ALL;
        OK(corort_create(&config, &rt));
        L = corort_lua(rt);
        lua_register(L, "note", note_boolean);
        cr_assert_eq(lua_getglobal(L, "utf8") != LUA_TNIL, (config.libraries & CORORT_LIB_UTF8) != 0);
        lua_pop(L, 1);
        push_script(USE_EVERYTHING);
        luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
        lua_getfield(L, -1, "corort");
        lua_remove(L, -2);
        OK(corort_spawn(rt, L, 1, NULL, NULL));
        run_to_end();
        NOTED("true");
        if (corort_console(rt, "1", note_reply, NULL, NULL) == CORORT_OK)
            NOTED("1");
        else
            CONTAINS(corort_last_error(rt), " library");
        close_runtime();
    }
}

/* ---- The debugger's hook ---- */

static int events[LUA_HOOKTAILCALL + 1];

static void count_event(lua_State *state, lua_Debug *event) {
    (void)state;
    events[event->event]++;
}

static int note_whether_hooked(lua_State *state) {
    note(lua_gethookmask(state) & (LUA_MASKLINE | LUA_MASKCALL) ? "hooked" : "free");
    return 0;
}

BARE_TEST(engine, a_hook_comes_and_goes_while_tasks_run) {
    open_with(CORORT_LIBS_GAME);
    lua_register(L, "hooked", note_whether_hooked);
    spawn("rt.spawn(function() while true do rt.wait()\n hooked() end end)\n"
          "rt.every(1 / 60, function()\n hooked() end)");
    step(1);
    OK(corort_set_hook(rt, count_event, LUA_MASKLINE, 0));
    step(1);
    NOTED("free free hooked hooked");
    cr_assert(events[LUA_HOOKLINE] >= 2 && !events[LUA_HOOKCALL] && !events[LUA_HOOKCOUNT]);
    OK(corort_set_hook(rt, count_event, LUA_MASKCOUNT, 10));
    spawn("for _ = 1, 1000 do end");
    cr_assert_geq(events[LUA_HOOKCOUNT], 100);
    OK(corort_set_hook(rt, count_event, LUA_MASKLINE | LUA_MASKCALL, 0));
    step(1);
    OK(corort_set_hook(rt, NULL, 0, 0));
    memset(events, 0, sizeof events);
    step(1);
    spawn("hooked()");
    NOTED("hooked hooked free free free");
    cr_assert(!events[LUA_HOOKLINE] && !events[LUA_HOOKCALL] && !lua_gethook(L));
    REFUSED(ARGUMENT, corort_set_hook(rt, count_event, LUA_MASKCOUNT, 0));
    REFUSED(ARGUMENT, corort_set_hook(rt, count_event, 1 << 9, 0));
}

/* ---- The profiler's pairs ---- */

enum { DEEPEST_SPAN = 32, NAME_SIZE = 128 };

static struct {
    struct {
        corort_span span;
        char name[NAME_SIZE];
    } open[DEEPEST_SPAN];
    int depth;
    char seen[TEXT_SIZE]; /* Each `what`, and the name of each of the runtime's spans, once. */
} profiler;

static void start_span(void *user, const corort_span *span) {
    cr_assert_eq(user, &profiler);
    cr_assert_lt(profiler.depth, DEEPEST_SPAN);
    profiler.open[profiler.depth].span = *span;
    (void)snprintf(profiler.open[profiler.depth++].name, NAME_SIZE, "%s", span->name);
}

static void end_span(void *user, const corort_span *span) {
    cr_assert_eq(user, &profiler);
    cr_assert_gt(profiler.depth--, 0, "%s ended, but did not start", span->name);
    const corort_span *start = &profiler.open[profiler.depth].span;
    cr_assert_str_eq(span->name, profiler.open[profiler.depth].name);
    cr_assert_str_eq(span->what, start->what);
    cr_assert(span->kind == start->kind && span->start == start->start && span->self <= span->elapsed);
    const char *word = strcmp(span->what, "runtime") ? span->what : span->name;
    size_t used = strlen(profiler.seen);
    if (!strstr(profiler.seen, word)) (void)snprintf(profiler.seen + used, TEXT_SIZE - used, "%s ", word);
}

static void watch_pairs(void) {
    OK(corort_set_trace_pair(rt, start_span, end_span, &profiler));
}

RUNTIME_TEST(engine, each_span_that_starts_ends_in_order) {
    watch_pairs();
    spawn("rt.on_error(function() end)\n"
          "for i = 1, 4 do\n"
          "  rt.spawn(function() rt.wait() assert(i ~= 2) rt.spawn(rt.wait) rt.wait() end)\n"
          "  rt.tween({ x = 0 }, 0.05, { x = 1 }, { on_update = function() assert(i ~= 2) end })\n"
          "  rt.tween({ x = 0 }, 0.05, { x = 1 }, { ease = function(t) assert(i ~= 3 or t < 0.5) return t "
          "end })\n"
          "  rt.after(0, function() assert(i ~= 2) end):on_end(function() end)\n"
          "  rt.spawn(function() rt.finally(function() assert(i ~= 2) end) rt.wait(9) end):kill()\n"
          "end\n"
          "local scene = rt.scope()\n"
          "scene:spawn(function() rt.wait(rt.tween({ x = 0 }, 5, { x = 1 }, { on_update = type })) "
          "rt.wait(5) end)\n"
          "scene:skip()\n"
          "rt.wait(rt.race { rt.when(function() return rt.frame_count() > 2 end), 9 })\n"
          "rt.wait(rt.work(table.pack))\n"
          "for _ = 1, 100 do for _ = 1, 1000 do garbage = {} end rt.wait() end\n"
          "note 'over'");
    OK(corort_run(rt, &(corort_run_options){.fast = true}));
    NOTED("over");
    cr_assert_eq(profiler.depth, 0);
    const char *const expected[] = {"frame",   "update",    "task", "callback", "tween",
                                    "cleanup", "condition", "job",  "results"};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) CONTAINS(profiler.seen, expected[i]);
}

static int watch_pairs_anew(lua_State *state) {
    (void)state;
    watch_pairs();
    profiler.depth = 0;
    return 0;
}

RUNTIME_TEST(engine, spans_that_began_before_the_hooks_are_left_out) {
    lua_register(L, "watch", watch_pairs_anew);
    spawn("for _ = 1, 3 do rt.spawn(function() for _ = 1, 3 do rt.wait() watch() end rt.wait() end) end\n"
          "rt.tween({ x = 0 }, 0.04, { x = 1 }, { on_update = watch })");
    run_to_end();
    cr_assert_eq(profiler.depth, 0);
    CONTAINS(profiler.seen, "task");
    REFUSED(ARGUMENT, corort_set_trace_pair(rt, start_span, NULL, NULL));
}
