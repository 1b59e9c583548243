/* rt.run and rt.reset, with which a test framework in stock Lua runs a game on virtual time. rt.run runs one
 * function as a task, kills whatever the task left behind, and then returns its results or raises its
 * error. */
#include "lua/driver/driver.h"

#include "base/defaults.h"
#include "lua/inspect/inspect.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/task/task.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/part.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "lua/vm/errors.h"
#include "scheduler/motion.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double DEFAULT_RUN_SECONDS = 600;

/* A cleanup may start new nodes, which have cleanups too, so killing takes rounds. In the last round, new
 * nodes are born cancelled. */
enum { ROUNDS_OF_KILLING = 9 };

/* These are the slots of rt.run's stack. */
enum {
    RUN_FUNCTION = 1,
    RUN_OPTIONS,
    RUN_OLD_NODES,     /* The set of the nodes that existed before the run. */
    RUN_TASK,          /* The task's handle. */
    RUN_STALL_MESSAGE, /* Why the task did not end, or nil. */
    RUN_UNHANDLED,     /* The first other failure that nothing handled, or nil. */
};

struct run {
    struct corort *rt;
    double fps, seconds;
};

static void read_run_options(lua_State *L, struct run *run) {
    static const char *const names[] = {"fps", "seconds", NULL};
    if (!has_options(L, RUN_OPTIONS)) return;
    for (lua_pushnil(L); lua_next(L, RUN_OPTIONS); lua_pop(L, 1)) {
        if (option_index(L, names, ~0U) == 0)
            run->fps = option_number(L, "fps", false);
        else
            run->seconds = lua_tonumber(L, -1) == HUGE_VAL ? INFINITY : option_number(L, "seconds", false);
    }
}

/* A set of nodes is a table that maps each node's slot to its generation. */
static void add_to_set(lua_State *L, int set, const struct node *node) {
    lua_pushinteger(L, node->generation);
    lua_rawseti(L, set, node->index);
}

static bool is_in_set(lua_State *L, int set, const struct node *node) {
    bool found = lua_rawgeti(L, set, node->index) == LUA_TNUMBER &&
                 lua_tointeger(L, -1) == (lua_Integer)node->generation;
    lua_pop(L, 1);
    return found;
}

static void push_old_nodes(const struct corort *rt, lua_State *L) {
    struct node *top = rt->scheduler.top;
    lua_newtable(L);
    for (struct node *node = top; (node = node_walk(top, node, true));) add_to_set(L, RUN_OLD_NODES, node);
}

/* Takes the set of old nodes, and returns the topmost new nodes as a flat list of slots and generations.
 * Nodes that were started by an old task that still runs are left out. */
static int list_leftovers(lua_State *L) {
    const struct corort *rt = vm_take_context(L);
    struct node *top = rt->scheduler.top;
    lua_newtable(L);
    lua_Integer count = 0;
    bool descend = true;
    for (struct node *node = top; (node = node_walk(top, node, descend));) {
        bool stays = node->flags & NODE_PERMANENT || is_in_set(L, 1, node);
        descend = stays && (node->kind == NODE_SCOPE || !node_is_active(node));
        if (stays || node->flags & NODE_KILLED) continue;
        lua_pushinteger(L, node->index);
        lua_rawseti(L, 2, ++count);
        lua_pushinteger(L, node->generation);
        lua_rawseti(L, 2, ++count);
    }
    return 1;
}

/* Kills the nodes that the run left behind, and returns whether there were any. If there is no memory to list
 * them, it kills the old nodes too, and returns false. */
static bool kill_leftovers(struct corort *rt, lua_State *L, lua_State *thread) {
    lua_pushvalue(L, RUN_OLD_NODES);
    if (!vm_pcall(L, list_leftovers, rt, 1, 1)) {
        lua_pop(L, 1);
        runtime_wind_down(rt, thread);
        CALL_PARTS(restart, rt, thread);
        return false;
    }
    lua_Integer count = (lua_Integer)lua_rawlen(L, -1);
    for (lua_Integer i = 1; i < count; i += 2) {
        lua_rawgeti(L, -1, i);
        lua_rawgeti(L, -2, i + 1);
        uint64_t id = (uint64_t)lua_tointeger(L, -1) << 32 | (uint64_t)lua_tointeger(L, -2);
        lua_pop(L, 2);
        struct node *node = node_find(&rt->scheduler, id);
        if (node) object_kill(rt, thread, object_of(node));
    }
    lua_pop(L, 1);
    frame_settle(rt, thread);
    return count > 0;
}

static int explain_stall(lua_State *L) {
    const struct run *run = vm_take_context(L);
    char headline[WHERE_SIZE] = "rt.run is stuck, since " STUCK_HEADLINE;
    bool stuck = main_loop_is_stuck(run->rt);
    if (!stuck)
        (void)snprintf(headline, sizeof headline, "rt.run's time ran out after %g seconds, with these left",
                       run->seconds);
    push_summary(run->rt, L, headline, true);
    return 1;
}

/* Runs the task, kills the leftovers, and pushes RUN_STALL_MESSAGE and RUN_UNHANDLED. Never raises. Scripts
 * run on the driver's coroutine, so that no traceback shows the calls of the test framework. */
static void run_and_clean_up(lua_State *L, struct run *run, const struct options *options,
                             struct object *task) {
    struct corort *rt = run->rt;
    lua_State *thread = driver_of(rt)->thread;
    uint64_t id = node_id(&task->node);
    driver_of(rt)->driving = true;
    reports_begin_catching(rt, L);
    begin_lua_loop(rt);
    frame_begin_first(rt);
    task_start(thread, options, task, false);
    frame_end_first(rt, thread);
    main_loop_run_task(rt, thread, id, run->fps, run->seconds);
    frame_settle(rt, thread);
    end_lua_loop(rt);
    if (status_at(rt, L, RUN_TASK) <= STATUS_PAUSED)
        (void)vm_pcall(L, explain_stall, run, 0, 1); /* If this fails, its error serves as the message. */
    else
        lua_pushnil(L);
    for (int round = 1; round <= ROUNDS_OF_KILLING && !rt->quit.abandoned; round++) {
        rt->quit.refusing_births = round == ROUNDS_OF_KILLING;
        bool found = kill_leftovers(rt, L, thread);
        rt->quit.refusing_births = rt->quit.abandoned;
        if (!found) break;
    }
    reports_end_catching(rt, L);
    driver_of(rt)->driving = false;
}

/* Returns whether the message came straight from `error` and has no position. That is the result of
 * error("text", 0), which asks for just the text. */
static bool is_bare_on_purpose(const char *message, const char *traceback) {
    static const char call[] = "'error'\n";
    const char *first_line = strchr(traceback, '\t'), *found = strstr(traceback, call);
    if (!first_line || !found || found + strlen(call) != strchr(first_line, '\n') + 1) return false;
    for (const char *colon = message; (colon = strchr(colon, ':')); colon++) {
        size_t digits = strspn(colon + 1, "0123456789");
        if (digits && colon[digits + 1] == ':') return false;
    }
    return true;
}

/* Raises the failure on top. A string gets the task's traceback appended, because the caller's traceback
 * would not show the task. */
static _Noreturn void raise_with_traceback(struct corort *rt, lua_State *L) {
    if (!failure_at(rt, L, -1)) vm_raise_top(L);
    int failure = lua_gettop(L);
    const char *traceback = failure_push_details(L, failure);
    lua_pushvalue(L, failure);
    failure_unwrap(rt, L);
    if (lua_type(L, -1) == LUA_TSTRING && !is_bare_on_purpose(lua_tostring(L, -1), traceback)) {
        lua_pushliteral(L, "\n");
        lua_pushlstring(L, traceback, strlen(traceback) - strlen("\n"));
        lua_concat(L, 3);
    }
    vm_raise_top(L);
}

/* Returns the task's results, or raises. The task's own failure has priority, then an unhandled failure, and
 * then a stall. */
static int conclude_run(struct corort *rt, lua_State *L) {
    enum status status = status_at(rt, L, RUN_TASK);
    if (status == STATUS_FAILED) {
        if (!lua_isnil(L, RUN_UNHANDLED)) failure_report(rt, L, true);
        lua_getiuservalue(L, RUN_TASK, 1);
        raise_with_traceback(rt, L);
    }
    if (!lua_isnil(L, RUN_UNHANDLED)) raise_with_traceback(rt, L);
    lua_pop(L, 1);
    if (!lua_isnil(L, RUN_STALL_MESSAGE)) vm_raise_top(L);
    if (status != STATUS_DONE) vm_raise(L, "rt.run: %s", tombstone_push(rt, L, RUN_TASK));
    return push_results(L, RUN_TASK, lua_touserdata(L, RUN_TASK));
}

static int rt_run(lua_State *L) {
    struct corort *rt = check_driver(L, "rt.run");
    struct run run = {rt, DEFAULT_FPS, DEFAULT_RUN_SECONDS};
    check_callable(L, RUN_FUNCTION);
    lua_settop(L, RUN_OPTIONS);
    read_run_options(L, &run);
    if (executor_is_borrowed(rt->vm.hub->executor))
        vm_raise(L, "rt.run cannot run the host's event loop; use rt.step");
    if (!executor_start(rt->vm.hub->executor))
        vm_raise(L, "rt.run cannot run: the system refused an event loop");
    push_old_nodes(rt, L);
    struct options options;
    options_begin_in(&options, rt, NULL);
    options.last = options.first = RUN_FUNCTION;
    struct object *task = task_make(L, &options);
    if (!task) vm_raise(L, "rt.run: %s", tombstone_push(rt, L, RUN_TASK));

    unsigned interrupts = atomic_load(&driver_of(rt)->interrupts);
    run_and_clean_up(L, &run, &options, task);
    vm_check_usable(L, &rt->vm);
    rt->quit.code = 0;
    if (atomic_load(&driver_of(rt)->interrupts) == interrupts) return conclude_run(rt, L);
    if (!lua_isnil(L, RUN_UNHANDLED)) failure_report(rt, L, true);
    vm_raise(L, "interrupted!");
}

static int rt_reset(lua_State *L) {
    struct corort *rt = check_driver(L, "rt.reset");
    driver_of(rt)->driving = true;
    runtime_wind_down(rt, driver_of(rt)->thread);
    CALL_PARTS(restart, rt, driver_of(rt)->thread);
    driver_of(rt)->driving = false;
    vm_check_usable(L, &rt->vm);
    clocks_restart(&rt->scheduler);
    scopes_forget_options(rt);
    rt->scheduler.settings = driver_of(rt)->first_settings;
    rt->reports->of_born_cancelled = rt->quit.asked = false;
    rt->quit.code = 0;
    lua_pushnil(L);
    vm_keep(&rt->vm, L, KEPT_ON_ERROR);
    builtins_reset(&rt->vm, L);
    return 0;
}

static const luaL_Reg FUNCTIONS[] = {{"run", rt_run}, {"reset", rt_reset}, {NULL, NULL}};

const struct bindings TESTING_LIBRARY = {.functions = FUNCTIONS};
