/* Reporting the failures that no waiter receives, and rt.on_error. The functions are declared in
 * failure.h. */
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/turn.h"
#include "lua/vm/errors.h"

#include <stdio.h>

void report_deliver(const corort_config *config, const corort_report *report) {
    if (config->on_error) {
        config->on_error(config->user, report);
        return;
    }
    (void)fflush(stdout);
    (void)fputs(report->text, stderr);
}

void reports_open(struct corort *rt, lua_State *L) {
    rt->reports = vm_add_state(&rt->vm, L, sizeof *rt->reports);
    list_init(&rt->reports->pending);
}

/* Pushes a field of the report. Returns its text, or "" if it is not a string. */
static const char *push_field(lua_State *L, int report, const char *name) {
    return lua_getfield(L, report, name) == LUA_TSTRING ? lua_tostring(L, -1) : "";
}

void report_text(struct corort *rt, const char *text) {
    report_deliver_text(&rt->config, text);
}

/* Tries __tostring, then a table's `message`, then tostring, which says nothing useful of a userdata. The
 * result may be no string. */
static int describe_error(lua_State *L) {
    bool described = luaL_callmeta(L, 1, "__tostring");
    if (!described && lua_istable(L, 1)) lua_getfield(L, 1, "message");
    if (lua_gettop(L) == 1 && !lua_isuserdata(L, 1)) luaL_tolstring(L, 1, NULL);
    return 1;
}

/* Pushes the report's error as text. The error's __tostring may fail or never end, like any script, so it
 * runs in a turn. */
static const char *push_message(struct corort *rt, lua_State *L, int report) {
    int type = lua_getfield(L, report, "error");
    if (type == LUA_TSTRING || type == LUA_TNUMBER) return lua_tostring(L, -1);
    lua_pushcfunction(L, describe_error);
    lua_insert(L, -2);
    if (turn_call(rt, L, rt->nobody, 1, 1) && lua_type(L, -1) == LUA_TSTRING) return lua_tostring(L, -1);
    return lua_pushfstring(L, "(the error is a %s value)", lua_typename(L, type));
}

/* Passes the report to the function given to rt.on_error. Returns false if there is no such function, if it
 * is running already, or if it fails. Its own failure is then reported too. May leave a value on the stack.
 */
static bool offer_to_script(struct corort *rt, lua_State *L, int report) {
    vm_push_kept(&rt->vm, L, KEPT_ON_ERROR);
    if (lua_isnil(L, -1) || rt->reports->in_on_error) return false;
    /* The script gets a copy, because waiters may still read the error from the report. */
    lua_createtable(L, 0, 6);
    static const char *const fields[] = {"error", "traceback", "name", "started_at", "owners", "text"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        lua_getfield(L, report, fields[i]);
        lua_setfield(L, -2, fields[i]);
    }
    rt->reports->in_on_error = true;
    bool taken = turn_call(rt, L, runtime_root(rt), 1, 0);
    rt->reports->in_on_error = false;
    if (!taken) failure_report(rt, L, true);
    return taken;
}

void reports_begin_catching(struct corort *rt, lua_State *L) {
    lua_pushvalue(L, -1);
    vm_keep(&rt->vm, L, KEPT_RUN_TASK);
}

void reports_end_catching(struct corort *rt, lua_State *L) {
    vm_push_kept(&rt->vm, L, KEPT_RUN_FAILURE);
    lua_pushnil(L);
    vm_keep(&rt->vm, L, KEPT_RUN_TASK);
    lua_pushnil(L);
    vm_keep(&rt->vm, L, KEPT_RUN_FAILURE);
}

/* Returns whether the failure on top is the outcome of the handle given to reports_begin_catching. */
static bool is_failure_of_catcher(const struct corort *rt, lua_State *L) {
    if (lua_isnil(rt->vm.store, KEPT_RUN_TASK)) return false;
    lua_getiuservalue(rt->vm.store, KEPT_RUN_TASK, 1);
    lua_xmove(rt->vm.store, L, 1);
    bool own = !lua_isnil(L, -1) && lua_rawequal(L, -1, -2);
    lua_pop(L, 1);
    return own;
}

/* Keeps the failure for reports_end_catching, if catching is on and none is kept yet. Returns whether it
 * did. */
static bool catch_if_first(struct corort *rt, lua_State *L, int failure) {
    if (lua_isnil(rt->vm.store, KEPT_RUN_TASK) || !lua_isnil(rt->vm.store, KEPT_RUN_FAILURE) ||
        rt->quit.abandoned || lua_isnil(L, failure))
        return false;
    lua_pushvalue(L, failure);
    vm_keep(&rt->vm, L, KEPT_RUN_FAILURE);
    return true;
}

struct reporting {
    struct corort *rt;
    bool bypass_on_error;
};

/* Lays out the report of the failure at index 1, whose table goes to index 2, and delivers it. */
static int build_and_deliver(lua_State *L) {
    const struct reporting *reporting = vm_take_context(L);
    struct corort *rt = reporting->rt;
    bool interruption = failure_at(rt, L, 1)->interruption;
    failure_push_report(L, 1);
    corort_report report = {.message = push_message(rt, L, 2),
                            .traceback = push_field(L, 2, "traceback"),
                            .name = push_field(L, 2, "name"),
                            .started_at = push_field(L, 2, "started_at")};
    report.text = lua_pushfstring(L, "corort: %s\n%s", report.message, failure_push_details(L, 1));
    lua_pushvalue(L, -1);
    lua_setfield(L, 2, "text");
    if (!reporting->bypass_on_error && !interruption && offer_to_script(rt, L, 2)) return 0;
    if (!interruption && catch_if_first(rt, L, 1)) return 0;
    rt->reports->told_of_interrupt |= interruption;
    rt->reports->count++;
    report_deliver(&rt->config, &report);
    return 0;
}

/* Reports the error on top without allocating or running a script. */
static void report_bare_error(struct corort *rt, lua_State *L) {
    if (catch_if_first(rt, L, -1)) return;
    const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error";
    char text[1024];
    (void)snprintf(text, sizeof text, "corort: %.900s\n(not enough memory or stack for a full report)\n",
                   message);
    rt->reports->count++;
    report_deliver(&rt->config, &(corort_report){text, message, "", "", ""});
}

void failure_report(struct corort *rt, lua_State *L, bool bypass_on_error) {
    struct failure *failure = failure_at(rt, L, -1);
    struct reporting reporting = {rt, bypass_on_error};
    if (failure) failure->handled = true;
    bool dealt_with =
        is_failure_of_catcher(rt, L) || (failure && failure_protect(rt, L, build_and_deliver, &reporting, 0));
    if (!dealt_with) {
        failure_unwrap(rt, L);
        report_bare_error(rt, L);
    }
    lua_pop(L, 1);
}

static int track(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    struct failure *failure = lua_touserdata(L, 1);
    runtime_reserve(rt, L, 1);
    failure->anchor = anchor_add(&rt->anchors, L);
    list_append(&rt->reports->pending, &failure->link);
    return 0;
}

bool failure_try_track(struct corort *rt, lua_State *L) {
    const struct failure *failure = failure_at(rt, L, -1);
    if (failure && (failure->anchor || failure->handled)) return true;
    return failure && !failure->interruption && failure_protect(rt, L, track, rt, 0);
}

void failure_track(struct corort *rt, lua_State *L) {
    if (failure_try_track(rt, L)) return;
    lua_pushvalue(L, -1);
    failure_report(rt, L, false);
}

void failures_flush(struct corort *rt, lua_State *L) {
    if (LIKELY(list_empty(&rt->reports->pending))) {
        failures_forget_received(rt, L);
        return;
    }
    struct list due;
    list_init(&due);
    list_take(&due, &rt->reports->pending);
    while (!list_empty(&due)) {
        struct failure *failure = CONTAINER_OF(list_pop(&due), struct failure, link);
        /* A waiter has been woken for this failure, and may still receive it in a later frame. */
        if (failure->claims && !failure->handled && !rt->quit.abandoned) {
            list_append(&rt->reports->pending, &failure->link);
            continue;
        }
        anchor_push(&rt->anchors, L, failure->anchor);
        anchor_drop(&rt->anchors, &failure->anchor);
        if (failure->handled)
            lua_pop(L, 1);
        else
            failure_report(rt, L, false);
    }
    failures_forget_received(rt, L);
}

static int rt_on_error(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (!lua_isnoneornil(L, 1) && !is_callable(L, 1)) vm_raise_type(L, 1, "function or nil");
    lua_settop(L, 1);
    /* The handler runs as a callback of the root, so the root gets the caller's debug hook. */
    if (UNLIKELY(rt->vm.guard.knows_hooks)) {
        object_push_any_handle(rt, L, runtime_root(rt));
        turn_note_hook(rt, L);
        lua_pop(L, 1);
    }
    vm_keep(&rt->vm, L, KEPT_ON_ERROR);
    return 0;
}

static const luaL_Reg FUNCTIONS[] = {{"on_error", rt_on_error}, {NULL, NULL}};

const struct bindings REPORT_LIBRARY = {.functions = FUNCTIONS};
