#include "lua/runtime/failure.h"

#include "lua/runtime/words.h"
#include "lua/vm/traceback.h"
#include "scheduler/node.h"

#include <string.h>

/* Once a traceback has this many bytes, the waiters in its middle are left out. */
enum { LONGEST_TRACEBACK_PASSED_ON = 4096 };

#define TO_A_WAIT "\nto a wait at:"

struct failures {
    uint64_t receiver; /* The id of the last object that received a failure in this frame, or 0. */
};

/* These are the arguments of build_failure, which runs in a protected call. */
struct wrapping {
    struct corort *rt;
    struct object *object;
    lua_State *thread;
    bool stopped, interruption;
};

/* ---- Tracebacks and owners ---- */

static void push_label(const struct corort *rt, lua_State *L, const struct object *object) {
    label_push(L, object_kind_name(rt, object), object_name(rt, object));
}

static void push_owners(const struct corort *rt, lua_State *L, const struct object *object) {
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    int shown = 0;
    for (struct node *node = object->node.parent; node && node->parent; node = node->parent) {
        if (node == rt->scheduler.root) break;
        if (shown++ == OWNERS_SHOWN) {
            luaL_addstring(&text, "\t...\n");
            break;
        }
        char site[WHERE_SIZE];
        site_write(&rt->sites, object_of(node)->site, site);
        luaL_addstring(&text, "\towned by ");
        push_label(rt, L, object_of(node));
        luaL_addvalue(&text);
        lua_pushfstring(L, site[0] ? ", started at %s\n" : "\n", site);
        luaL_addvalue(&text);
    }
    luaL_pushresult(&text);
}

/* Pushes a field of the report. Returns its text, or "" if it is not a string. */
static const char *push_report_text(lua_State *L, int report, const char *field) {
    return lua_getfield(L, report, field) == LUA_TSTRING ? lua_tostring(L, -1) : "";
}

/* Pushes a line that begins with `relation` and names the report's object, and then a line for each of its
 * owners. The owners are left out if `already_shown` contains them. */
static const char *push_ownership(lua_State *L, int report, const char *relation, const char *already_shown) {
    const char *label = push_report_text(L, report, "label"),
               *site = push_report_text(L, report, "started_at");
    const char *owners = push_report_text(L, report, "owners");
    lua_pushfstring(L, "%s %s%s%s\n%s", relation, label, site[0] ? ", started at " : "", site,
                    strstr(already_shown, owners) ? "" : owners);
    lua_replace(L, -4);
    lua_pop(L, 2);
    return lua_tostring(L, -1);
}

void failure_push_report(lua_State *L, int index) {
    lua_getiuservalue(L, index, 1);
    if (lua_getfield(L, -1, "traceback") == LUA_TSTRING) traceback_finish(L);
    lua_setfield(L, -2, "traceback");
}

const char *failure_push_details(lua_State *L, int index) {
    failure_push_report(L, index);
    int report = lua_gettop(L);
    const char *traceback = push_report_text(L, report, "traceback");
    lua_pushfstring(L, traceback[0] ? "%s\n%s" : "%s%s", traceback, push_ownership(L, report, "in", ""));
    lua_replace(L, report);
    lua_settop(L, report);
    return lua_tostring(L, -1);
}

/* Extends the traceback of a waiter that has raised an error again, so that it begins with where the error
 * came from. The report of the earlier failure is at `earlier`, and the traceback is two slots below it. A
 * long chain shows only the origin and the last waiters. */
static void prepend_history(lua_State *L, int earlier) {
    const char *own = strchr(lua_tostring(L, earlier - 2), '\n');
    const char *history = push_report_text(L, earlier, "traceback"), *first_wait = strstr(history, TO_A_WAIT);
    const char *ownership = push_ownership(L, earlier, "passed on from", history);
    if (first_wait && strlen(history) >= LONGEST_TRACEBACK_PASSED_ON) {
        lua_pushlstring(L, history, (size_t)(first_wait - history));
        history = lua_pushfstring(L, "%s" TO_A_WAIT "\n\t... (more waiters)", lua_tostring(L, -1));
    }
    lua_pushlstring(L, ownership, strlen(ownership) - strlen("\n"));
    lua_pushfstring(L, "%s\n%s" TO_A_WAIT "%s",
                    history[0] ? history : "stack traceback:", lua_tostring(L, -1), own ? own : "");
    lua_replace(L, earlier - 2);
}

/* Pushes the traceback for the error at index 1. If the object only passes on an error that it received from
 * a wait, the traceback also shows where that error came from. */
static void push_traceback(const struct corort *rt, lua_State *L, const struct object *object,
                           lua_State *thread) {
    if (thread)
        traceback_push_draft(L, thread, thread == L ? 2 : 0);
    else
        lua_pushliteral(L, "");
    if (!object || node_id(&object->node) != rt->failures->receiver) return;
    int top = lua_gettop(L);
    vm_push_kept(&rt->vm, L, KEPT_LAST_FAILURE);
    if (!lua_isnil(L, -1) && lua_getiuservalue(L, -1, 1) &&
        (lua_getfield(L, -1, "error"), lua_rawequal(L, -1, 1)))
        prepend_history(L, top + 2);
    lua_settop(L, top);
}

/* ---- Making and receiving failures ---- */

/* Replaces the error at index 1 with the guard's reason for stopping the script. */
static void explain_trip(struct wrapping *wrapping, lua_State *L) {
    struct corort *rt = wrapping->rt;
    wrapping->stopped = true;
    wrapping->interruption = atomic_load(&rt->quit.interrupted);
    guard_push_reason(&rt->vm.guard, L, wrapping->interruption || RELAXED_LOAD(rt->vm.guard.unwind));
    lua_replace(L, 1);
}

/* Returns a failure for the error at index 1. */
static int build_failure(lua_State *L) {
    struct wrapping *wrapping = vm_take_context(L);
    struct corort *rt = wrapping->rt;
    struct object *object = wrapping->object;
    if (guard_is_tripped(&rt->vm.guard))
        explain_trip(wrapping, L);
    else if (vm_explain_memory(&rt->vm, L, wrapping->thread))
        rt->collect_due = true;
    struct failure *failure = vm_new(&rt->vm, L, TYPE_FAILURE, sizeof *failure, 1);
    list_init(&failure->link);
    failure->stopped = wrapping->stopped;
    failure->interruption = wrapping->interruption;
    lua_createtable(L, 0, 8);
    lua_pushvalue(L, 1);
    lua_setfield(L, -2, "error");
    push_traceback(rt, L, object, wrapping->thread);
    lua_setfield(L, -2, "traceback");
    if (object && object != rt->nobody && object != runtime_root(rt)) {
        char site[WHERE_SIZE];
        site_write(&rt->sites, object->site, site);
        lua_pushstring(L, site[0] ? site : NULL);
        lua_setfield(L, -2, "started_at");
        lua_pushstring(L, object_name(rt, object));
        lua_setfield(L, -2, "name");
        push_owners(rt, L, object);
        lua_setfield(L, -2, "owners");
        push_label(rt, L, object);
    } else {
        lua_pushstring(L, object ? "callback" : "promise");
    }
    lua_setfield(L, -2, "label");
    lua_setiuservalue(L, -2, 1);
    return 1;
}

bool failure_protect(struct corort *rt, lua_State *L, lua_CFunction function, void *context, int results) {
    lua_pushvalue(L, -1);
    rt->vm.heap->grace++;
    bool succeeded = vm_pcall(L, function, context, 1, results);
    rt->vm.heap->grace--;
    if (!succeeded) lua_pop(L, 1);
    return succeeded;
}

NOINLINE void failure_wrap(struct corort *rt, lua_State *L, struct object *object, lua_State *thread) {
    struct wrapping wrapping = {rt, object, thread, false, false};
    if (failure_protect(rt, L, build_failure, &wrapping, 1)) lua_replace(L, -2);
}

struct failure *failure_at(const struct corort *rt, lua_State *L, int index) {
    return vm_type(&rt->vm, L, index) == TYPE_FAILURE ? lua_touserdata(L, index) : NULL;
}

void failure_set_traceback(const struct corort *rt, lua_State *L) {
    if (failure_at(rt, L, -2)) {
        lua_getiuservalue(L, -2, 1);
        lua_insert(L, -2);
        lua_setfield(L, -2, "traceback");
    }
    lua_pop(L, 1);
}

void failure_set_name(const struct corort *rt, lua_State *L, const char *kind, const char *name) {
    if (!failure_at(rt, L, -1)) return;
    lua_getiuservalue(L, -1, 1);
    lua_pushstring(L, name);
    lua_setfield(L, -2, "name");
    label_push(L, kind, name);
    lua_setfield(L, -2, "label");
    lua_pop(L, 1);
}

void failure_unwrap(const struct corort *rt, lua_State *L) {
    if (!failure_at(rt, L, -1)) return;
    lua_getiuservalue(L, -1, 1);
    lua_getfield(L, -1, "error");
    lua_replace(L, -3);
    lua_pop(L, 1);
}

void failure_receive(struct corort *rt, lua_State *L) {
    struct failure *failure = failure_at(rt, L, -1);
    if (!failure) return;
    failure->handled = true;
    lua_pushvalue(L, -1);
    vm_keep(&rt->vm, L, KEPT_LAST_FAILURE);
    rt->failures->receiver = node_id(&rt->context.self->node);
    failure_unwrap(rt, L);
}

void failures_forget_received(struct corort *rt, lua_State *L) {
    if (LIKELY(!rt->failures->receiver)) return;
    lua_pushnil(L);
    vm_keep(&rt->vm, L, KEPT_LAST_FAILURE);
    rt->failures->receiver = 0;
}

void failures_open(struct corort *rt, lua_State *L) {
    rt->failures = vm_add_state(&rt->vm, L, sizeof *rt->failures);
    vm_define_type(L, TYPE_FAILURE, "corort.failure", NULL, NULL, NULL);
}
