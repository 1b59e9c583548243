/* The Lua methods that handles, scopes and promises have in common, and rt.finally. They are declared in
 * handle.h. */
#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "lua/vm/errors.h"
#include "lua/vm/traceback.h"
#include "scheduler/motion.h"

#include <math.h>

enum { OR_SCOPE = 1 << TYPE_SCOPE, OR_PROMISE = 1 << TYPE_PROMISE };

/* Raises unless argument 1 is a handle, or has one of the types whose bits are set in `others`. */
static struct corort *check_self(lua_State *L, unsigned others) {
    struct corort *rt = runtime_check(L);
    enum type type = vm_type(&rt->vm, L, 1);
    if (!type_is_handle(type) && !(others >> type & 1)) vm_raise_type(L, 1, "corort.handle");
    return rt;
}

int handle_kill(lua_State *L) {
    struct corort *rt = check_self(L, OR_SCOPE);
    struct object *object = object_at(rt, L, 1);
    if (object && !object_is_killed(object)) {
        object_kill(rt, L, object);
    } else {
        lua_settop(L, 1);
        CALL_PARTS(kill_ended, rt, L);
    }
    return 0;
}

static int set_paused(lua_State *L, bool paused) {
    struct corort *rt = check_self(L, OR_SCOPE);
    struct object *object = object_at(rt, L, 1);
    if (object && !object_is_killed(object) && !clock_set_paused(&rt->scheduler, &object->node, paused))
        vm_raise_memory(L);
    return 0;
}

int handle_pause(lua_State *L) {
    return set_paused(L, true);
}

int handle_resume(lua_State *L) {
    return set_paused(L, false);
}

int handle_set_time_scale(lua_State *L) {
    struct corort *rt = check_self(L, OR_SCOPE);
    struct object *object = object_at(rt, L, 1);
    double scale = check_scale(L, 2);
    if (object && !object_is_killed(object) && !clock_set_scale(&rt->scheduler, &object->node, scale))
        vm_raise_memory(L);
    return 0;
}

int handle_time_scale(lua_State *L) {
    const struct object *object = object_at(check_self(L, OR_SCOPE), L, 1);
    lua_pushnumber(L, object && !object_is_killed(object) ? node_own_scale(&object->node) : 1);
    return 1;
}

static int handle_remaining(lua_State *L) {
    struct corort *rt = check_self(L, 0);
    const struct object *object = object_at(rt, L, 1);
    if (!object || !object_is_active(object))
        lua_pushnumber(L, 0);
    else
        lua_pushnumber(L, kind_of(rt, object)->time_left ? kind_of(rt, object)->time_left(rt, object)
                                                         : HUGE_VAL);
    return 1;
}

/* An object without a call stack, such as a timer or a task that has not begun, shows where it was
 * started. */
static int handle_traceback(lua_State *L) {
    struct corort *rt = check_self(L, 0);
    const struct object *object = object_at(rt, L, 1);
    if (!object || !object_is_active(object)) {
        lua_pushnil(L);
        return 1;
    }
    lua_State *thread = kind_of(rt, object)->coroutine ? kind_of(rt, object)->coroutine(object) : NULL;
    lua_Debug frame;
    if (thread && lua_getstack(thread, 0, &frame)) {
        traceback_push(L, thread, thread == L);
        return 1;
    }
    char where[WHERE_SIZE], site[WHERE_SIZE];
    object_where(rt, object, where);
    site_write(&rt->sites, object->site, site);
    const char *label = label_push(L, object_kind_name(rt, object), object_name(rt, object));
    lua_pushfstring(L, site[0] ? "stack traceback:\n\t%sin %s, started at %s" : "stack traceback:\n\t%sin %s",
                    where, label, site);
    return 1;
}

int handle_status(lua_State *L) {
    lua_pushstring(L, STATUS_NAMES[status_at(check_self(L, OR_SCOPE | OR_PROMISE), L, 1)]);
    return 1;
}

static const char *name_kind_of_type(const struct corort *rt, enum type type) {
    return type == TYPE_PROMISE ? "promise" : kind_of_handle_type(rt, type)->name;
}

int handle_tostring(lua_State *L) {
    const struct corort *rt = (struct corort *)vm_of(L);
    enum type type = vm_type(&rt->vm, L, 1);
    if (type > TYPE_SCOPE && type != TYPE_PROMISE) vm_raise_type(L, 1, "corort.handle");
    const struct object *object = rt->vm.closed ? NULL : object_at(rt, L, 1);
    const char *kind = object ? object_kind_name(rt, object) : name_kind_of_type(rt, type);
    const char *status = rt->vm.closed ? "closed" : STATUS_NAMES[status_at(rt, L, 1)];
    lua_pushfstring(L, "%s (%s)", label_push(L, kind, name_at(&rt->vm, L, 1)), status);
    return 1;
}

int handle_is_active(lua_State *L) {
    lua_pushboolean(L, status_at(check_self(L, OR_SCOPE | OR_PROMISE), L, 1) <= STATUS_PAUSED);
    return 1;
}

int handle_join(lua_State *L) {
    struct corort *rt = check_self(L, OR_PROMISE);
    lua_settop(L, 1);
    struct object *task = task_that_can_wait(rt, L);
    if (task) return wait_in_call(rt, L, task, wait_begin_as(rt, L, task, WAIT_JOIN));
    if (status_at(rt, L, 1) <= STATUS_PAUSED) wait_refuse(rt, L, "join");
    return push_outcome(rt, L, 1);
}

/* Pushes the list of watchers of the object, and makes the list if there is none. `object` is NULL for a
 * promise. The handle or promise is at index 1. */
static void push_watchers(struct corort *rt, lua_State *L, struct object *object) {
    if (!object) {
        if (lua_getiuservalue(L, 1, 2) == LUA_TTABLE) return;
        lua_createtable(L, 2, 0);
        lua_pushvalue(L, -1);
        lua_setiuservalue(L, 1, 2);
    } else if (object->watchers) {
        anchor_push(&rt->anchors, L, object->watchers);
    } else {
        runtime_reserve(rt, L, 1);
        lua_createtable(L, 2, 0);
        /* The handle is loose, so the list keeps it alive until the watchers have been called. */
        if (kind_of(rt, object)->lasts_as_its_handle) {
            lua_pushvalue(L, 1);
            lua_setfield(L, -2, "handle");
        }
        lua_pushvalue(L, -1);
        object->watchers = anchor_add(&rt->anchors, L);
    }
}

void handle_watch(struct corort *rt, lua_State *L) {
    struct object *object = object_at(rt, L, 1);
    bool pending = object ? !(object->node.flags & NODE_SETTLED) : status_at(rt, L, 1) == STATUS_RUNNING;
    if (pending) {
        push_watchers(rt, L, object);
        add_watcher(rt, L, 2);
        return;
    }
    turn_check_depth(rt, L, "on_end");
    lua_pushvalue(L, 1);
    lua_createtable(L, 2, 0);
    add_watcher(rt, L, 2);
    call_watchers(rt, L);
}

int handle_on_end(lua_State *L) {
    struct corort *rt = check_self(L, OR_PROMISE);
    check_callable(L, 2);
    handle_watch(rt, L);
    lua_settop(L, 1);
    return 1;
}

static int rt_finally(lua_State *L) {
    struct corort *rt = runtime_check(L);
    check_callable(L, 1);
    if (!rt->context.task) vm_raise(L, "rt.finally needs a running task; use a handle's on_end here");
    object_push_handle(rt, L, rt->context.task);
    lua_insert(L, 1);
    handle_watch(rt, L);
    return 0;
}

/* Copies the fields of the table on top to the table under it, which keeps any that it has, and pops both. */
static void inherit_fields(lua_State *L) {
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 2)) {
        lua_pushvalue(L, -2);
        if (lua_rawget(L, -5) != LUA_TNIL) continue;
        lua_pushvalue(L, -2);
        lua_setfield(L, -6, lua_tostring(L, -4));
    }
    lua_pop(L, 2);
}

/* All types share the closures of TYPE_HANDLE, which is defined first. */
void handle_define_type(lua_State *L, enum type type, const char *name, const luaL_Reg *methods) {
    static const luaL_Reg none[] = {{NULL, NULL}};
    vm_define_type(L, type, name, NULL, none, methods);
    vm_push_kept(vm_find(L), L, KEPT_METATABLES + (int)type);
    vm_push_kept(vm_find(L), L, KEPT_METATABLES + TYPE_HANDLE);
    lua_getfield(L, -2, "__index");
    lua_getfield(L, -2, "__index");
    inherit_fields(L);
    inherit_fields(L);
}

static void define_task_type(lua_State *L) {
    static const luaL_Reg metamethods[] = {
        {"__close", handle_kill}, {"__tostring", handle_tostring}, {NULL, NULL}};
    static const luaL_Reg common[] = {
        {"name", method_name},
        {"traceback", handle_traceback},
        {"kill", handle_kill},
        {"pause", handle_pause},
        {"resume", handle_resume},
        {"status", handle_status},
        {"is_active", handle_is_active},
        {"join", handle_join},
        {"on_end", handle_on_end},
        {"remaining", handle_remaining},
        {"set_time_scale", handle_set_time_scale},
        {"time_scale", handle_time_scale},
        {NULL, NULL},
    };
    vm_define_type(L, TYPE_HANDLE, "corort.handle", metamethods, common, NULL);
}

static void open_handles(lua_State *L) {
    /* Each of these kinds has its own type, so that a handle still knows its kind when the object is gone. */
    static const enum node_kind kinds[] = {NODE_COMBINATOR, NODE_CONNECTION, NODE_HOLD, NODE_OWNED_PROMISE};
    define_task_type(L);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        handle_define_type(L, HANDLE_TYPE(kinds[i]), "corort.handle", NULL);
}

static const luaL_Reg FUNCTIONS[] = {{"finally", rt_finally}, {NULL, NULL}};

const struct bindings HANDLE_LIBRARY = {.functions = FUNCTIONS, .open = open_handles};
