/* The console. builtin/console.lua makes a task's function of the text; this starts and stops it. */
#include "api/call.h"
#include "lua/driver/builtins.h"

/* A signal handler may look while the tree is being changed, so its walk is bounded. */
enum { MOST_OWNERS = 200 };

struct submission {
    const char *line;
    corort_reply reply;
    void *user;
    int slot;
};

static int send_reply(lua_State *L) {
    static const char *const kinds[] = {"results", "nothing", "error", "unfinished", NULL};
    const struct submission *submission = lua_touserdata(L, lua_upvalueindex(1));
    corort_reply_kind kind = (corort_reply_kind)luaL_checkoption(L, 1, NULL, kinds);
    submission->reply(submission->user, kind, luaL_optstring(L, 2, ""));
    return 0;
}

/* corort_spawn gives the id only after the line's first wait, which may never come. */
static int note_start(lua_State *L) {
    const struct submission *submission = lua_touserdata(L, lua_upvalueindex(1));
    struct corort *rt = corort_from_lua(L);
    if (rt) driver_of(rt)->console_lines[submission->slot] = corort_current(rt);
    return 0;
}

static int prepare_line(lua_State *L) {
    const struct submission *given = vm_take_context(L);
    struct submission *submission = lua_newuserdatauv(L, sizeof *submission, 0);
    *submission = *given;
    vm_push(L);
    lua_pushcclosure(L, builtin_console, 1);
    lua_pushstring(L, given->line);
    lua_pushvalue(L, 1);
    lua_pushcclosure(L, send_reply, 1);
    lua_pushvalue(L, 1);
    lua_pushcclosure(L, note_start, 1);
    lua_call(L, 3, 1);
    return 1;
}

static bool is_running(corort *rt, int slot) {
    corort_task id = driver_of(rt)->console_lines[slot];
    const struct node *line = id ? node_find(&rt->scheduler, id) : NULL;
    return line && node_is_active(line);
}

corort_status corort_console(corort *rt, const char *line, corort_reply reply, void *user,
                             corort_task *task) {
    if (task) *task = 0;
    TRY(api_enter(rt));
    TRY(api_require(rt, reply || !line, "the reply function is NULL"));
    struct submission submission = {line, reply, user, 0};
    while (line && is_running(rt, submission.slot))
        if (++submission.slot == MOST_CONSOLE_LINES)
            return api_fail(rt, CORORT_ERROR_STATE, "%d lines are running already", MOST_CONSOLE_LINES);
    for (int slot = 0; !line && slot < MOST_CONSOLE_LINES; slot++)
        if (is_running(rt, slot)) TRY(corort_kill(rt, driver_of(rt)->console_lines[slot]));
    lua_State *L = api_thread(rt);
    if (!vm_pcall(L, prepare_line, &submission, 0, 1)) return api_fail_with_top(rt, L, CORORT_ERROR_STATE);
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        return CORORT_OK;
    }
    corort_spawn_options options = CORORT_INIT(corort_spawn_options);
    options.name = options.file = "console";
    options.line = 1;
    return corort_spawn(rt, L, 0, &options, task);
}

void corort_console_interrupt(corort *rt) {
    if (!rt || !runtime_is_in_script(rt) || !rt->context.self) return;
    const struct node *node = &rt->context.self->node;
    for (int owners = 0; node && owners < MOST_OWNERS; node = node->parent, owners++)
        for (int slot = 0; slot < MOST_CONSOLE_LINES; slot++)
            if (node_id(node) == driver_of(rt)->console_lines[slot] && node_is_active(node))
                guard_unwind(&rt->vm.guard);
}
