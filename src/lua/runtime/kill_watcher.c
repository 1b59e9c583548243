#include "lua/runtime/kill_watcher.h"

#include "lua/runtime/handle_table.h"
#include "lua/runtime/turn.h"

struct mass_kill {
    struct corort *rt;
    struct object *scope;
    enum segment segment;
    bool quitting;
};

static bool is_watched(const struct corort *rt) {
    return !lua_isnil(rt->vm.store, KEPT_KILL_WATCHER) && !rt->quit.abandoned;
}

static bool has_outer_kill(const struct corort *rt) {
    return !lua_isnil(rt->vm.store, KEPT_BEFORE_KILL);
}

static int tell_of_scope(lua_State *L) {
    const struct mass_kill *kill = vm_take_context(L);
    struct corort *rt = kill->rt;
    vm_push_kept(&rt->vm, L, KEPT_KILL_WATCHER);
    lua_pushstring(L, kill->quitting ? "quit" : "scope");
    object_push_any_handle(rt, L, kill->scope);
    lua_pushstring(L, kill->segment == SEGMENT_ANY ? NULL : SEGMENT_NAMES[kill->segment]);
    lua_call(L, 3, 1);
    if (!has_outer_kill(rt)) vm_keep(&rt->vm, L, KEPT_BEFORE_KILL);
    return 0;
}

/* The watcher does its work for cleanups, and so has their room. */
static bool call_watcher(struct corort *rt, lua_State *L, lua_CFunction tell, void *context, int arguments) {
    rt->vm.heap->grace++;
    bool told = turn_protect(rt, L, rt->nobody, tell, context, arguments);
    rt->vm.heap->grace--;
    if (!told) lua_pop(L, 1);
    return told;
}

static bool is_quitting(struct corort *rt) {
    return rt->quit.due || atomic_load(&rt->quit.interrupted);
}

bool kill_watcher_begin(struct corort *rt, lua_State *L, struct object *target, enum segment segment) {
    bool is_group = target->node.flags & NODE_PERMANENT && &target->node != rt->scheduler.top;
    bool quitting = is_quitting(rt), outermost = !has_outer_kill(rt);
    if (!is_watched(rt) || !(is_group || (target->node.flags & NODE_DURABLE && quitting && outermost)))
        return false;
    if (!call_watcher(rt, L, tell_of_scope, &(struct mass_kill){rt, target, segment, quitting}, 0) &&
        outermost) {
        lua_pushboolean(L, false);
        vm_keep(&rt->vm, L, KEPT_BEFORE_KILL);
    }
    return outermost && !quitting;
}

void kill_watcher_end(struct corort *rt, lua_State *L, bool began) {
    if (began) kill_watcher_forget(rt, L);
}

void kill_watcher_forget(struct corort *rt, lua_State *L) {
    if (rt->vm.closed || is_quitting(rt)) return;
    lua_pushnil(L);
    vm_keep(&rt->vm, L, KEPT_BEFORE_KILL);
}

static int tell_of_handle(lua_State *L) {
    const struct corort *rt = vm_take_context(L);
    vm_push_kept(&rt->vm, L, KEPT_KILL_WATCHER);
    lua_pushliteral(L, "handle");
    lua_pushvalue(L, 1);
    lua_call(L, 2, 0);
    return 0;
}

void kill_watcher_tell_of_handle(struct corort *rt, lua_State *L) {
    if (((const struct handle *)lua_touserdata(L, -1))->status != STATUS_FAILED || !is_watched(rt)) return;
    lua_pushvalue(L, -1);
    call_watcher(rt, L, tell_of_handle, rt, 1);
}
