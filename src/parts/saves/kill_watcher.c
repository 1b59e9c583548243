/* Tells corort.durable about two sorts of kill that it cannot see through on_end.
 *
 * - A kill empties the root or a group, or ends a durable task while the game quits. Before anything is
 *   cancelled, this file calls `watcher("scope" or "quit", scope, segment or nil)`. While the kill lasts,
 *   `before_kill` has the watcher's result, or false if the watcher failed. If the game is quitting, that
 *   value stays until the game restarts.
 * - A handle that has already failed is killed. This file then calls `watcher("handle", handle)`. */
#include "parts/saves/saves.h"

#include "lua/runtime/handle.h"
#include "lua/runtime/turn.h"

struct mass_kill {
    struct corort *rt;
    struct object *scope;
    enum segment segment;
    bool quitting;
};

static bool is_watched(const struct corort *rt) {
    return !lua_isnil(rt->vm.store, saves_of(rt)->slots.kill_watcher) && !rt->quit.abandoned;
}

static bool has_outer_kill(const struct corort *rt) {
    return !lua_isnil(rt->vm.store, saves_of(rt)->slots.before_kill);
}

static int tell_of_scope(lua_State *L) {
    const struct mass_kill *kill = vm_take_context(L);
    struct corort *rt = kill->rt;
    vm_push_kept(&rt->vm, L, saves_of(rt)->slots.kill_watcher);
    lua_pushstring(L, kill->quitting ? "quit" : "scope");
    object_push_any_handle(rt, L, kill->scope);
    lua_pushstring(L, kill->segment == SEGMENT_ANY ? NULL : SEGMENT_NAMES[kill->segment]);
    lua_call(L, 3, 1);
    if (!has_outer_kill(rt)) vm_keep(&rt->vm, L, saves_of(rt)->slots.before_kill);
    return 0;
}

/* The watcher works on behalf of cleanups, so it may exceed the memory limit a little, as they may. */
static bool call_watcher(struct corort *rt, lua_State *L, lua_CFunction tell, void *context, int arguments) {
    rt->vm.heap->grace++;
    bool told = turn_call_c_function(rt, L, rt->nobody, tell, context, arguments);
    rt->vm.heap->grace--;
    if (!told) lua_pop(L, 1);
    return told;
}

static bool is_quitting(struct corort *rt) {
    return rt->quit.due || atomic_load(&rt->quit.interrupted);
}

void saves_begin_kill(struct corort *rt, lua_State *L, struct object *target, enum segment segment) {
    int depth = ++saves_of(rt)->kills;
    bool is_group = target->node.flags & NODE_PERMANENT && &target->node != rt->scheduler.top;
    bool quitting = is_quitting(rt), outermost = !has_outer_kill(rt);
    if (!is_watched(rt) || !(is_group || (target->node.flags & NODE_MANAGED && quitting && outermost)))
        return;
    if (!call_watcher(rt, L, tell_of_scope, &(struct mass_kill){rt, target, segment, quitting}, 0) &&
        outermost) {
        lua_pushboolean(L, false);
        vm_keep(&rt->vm, L, saves_of(rt)->slots.before_kill);
    }
    if (outermost && !quitting) saves_of(rt)->outermost_kill = depth;
}

void saves_end_kill(struct corort *rt, lua_State *L) {
    struct saves *saves = saves_of(rt);
    if (saves->kills-- != saves->outermost_kill) return;
    saves->outermost_kill = 0;
    saves_restart(rt, L);
}

void saves_restart(struct corort *rt, lua_State *L) {
    if (rt->vm.closed || is_quitting(rt)) return;
    lua_pushnil(L);
    vm_keep(&rt->vm, L, saves_of(rt)->slots.before_kill);
}

static int tell_of_handle(lua_State *L) {
    const struct corort *rt = vm_take_context(L);
    vm_push_kept(&rt->vm, L, saves_of(rt)->slots.kill_watcher);
    lua_pushliteral(L, "handle");
    lua_pushvalue(L, 1);
    lua_call(L, 2, 0);
    return 0;
}

void saves_kill_ended(struct corort *rt, lua_State *L) {
    if (((const struct handle *)lua_touserdata(L, -1))->status != STATUS_FAILED || !is_watched(rt)) return;
    lua_pushvalue(L, -1);
    call_watcher(rt, L, tell_of_handle, rt, 1);
}
