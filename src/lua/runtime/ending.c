#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "scheduler/tree.h"

/* A cleanup may kill, which runs more cleanups. Beyond this depth they are postponed, to spare the C
 * stack. */
enum { MOST_NESTED_CLEANUPS = 16 };

struct endings {
    int depth;             /* How deep cleanups are nested now. */
    int restarts;          /* Failures inside cleanups in this frame; see endings_defer_starts. */
    struct list postponed; /* Doomed objects that were too deep to settle. */
    /* KEPT_POSTPONED is a queue of promises whose watchers were too deep to call. Its entries are those from
     * promises_called + 1 to promises. */
    lua_Integer promises, promises_called;
};

/* ---- Watchers ----
 *
 * A list of watchers is a Lua array of pairs: the handle of the owner, and then the function. The handle is
 * false if the owner had been killed. */

void add_watcher(struct corort *rt, lua_State *L, int index) {
    guard_check_start(&rt->vm.guard, L);
    struct object *owner = runtime_owner(rt);
    lua_Integer count = (lua_Integer)lua_rawlen(L, -1) / 2;
    if (object_is_killed(owner)) {
        lua_pushboolean(L, false);
    } else {
        object_push_any_handle(rt, L, owner);
        if (UNLIKELY(rt->vm.guard.knows_hooks)) turn_note_hook(rt, L);
        /* An owner that watches itself need not be remembered, since it is pinned while its watchers run. */
        if (!lua_rawequal(L, -1, 1)) owner->traits |= TRAIT_REMEMBERED;
    }
    lua_rawseti(L, -2, 2 * count + 1);
    lua_pushvalue(L, index);
    lua_rawseti(L, -2, 2 * count + 2);
}

/* Calls the function at index 2 with the outcome of the handle or promise at index 1. */
static int call_with_outcome(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    lua_call(L, push_outcome(rt, L, 1), 0);
    return 0;
}

NOINLINE void call_watchers(struct corort *rt, lua_State *L) {
    int list = lua_gettop(L);
    lua_Integer count = (lua_Integer)lua_rawlen(L, list) / 2;
    rt->vm.heap->grace++;
    for (lua_Integer i = 0; i < count; i++) {
        struct object *owner = lua_rawgeti(L, list, 2 * i + 1) == LUA_TUSERDATA ? object_at(rt, L, -1) : NULL;
        lua_pop(L, 1);
        if (!owner) owner = rt->nobody;
        object_pin(owner);
        lua_pushcfunction(L, call_with_outcome);
        lua_pushvalue(L, list - 1);
        lua_rawgeti(L, list, 2 * i + 2);
        lua_pushlightuserdata(L, rt);
        if (!turn_call(rt, L, owner, 3, 0)) failure_report(rt, L, false);
        object_unpin(rt, owner);
    }
    rt->vm.heap->grace--;
    lua_pop(L, 1);
}

/* ---- Nested and postponed cleanups ---- */

void endings_open(struct corort *rt, lua_State *L) {
    rt->endings = vm_add_state(&rt->vm, L, sizeof *rt->endings);
    list_init(&rt->endings->postponed);
}

bool endings_defer_starts(const struct corort *rt) {
    return rt->endings->depth &&
           (rt->endings->restarts >= LONGEST_CHAIN || RELAXED_LOAD(rt->quit.interrupted));
}

void endings_end_frame(struct corort *rt) {
    rt->endings->restarts = 0;
}

bool endings_are_deepest(const struct corort *rt) {
    return rt->endings->depth >= MOST_NESTED_CLEANUPS;
}

bool endings_are_over(const struct corort *rt) {
    return !rt->endings->depth && list_empty(&rt->endings->postponed);
}

/* Takes the list of watchers out of the promise on top, and calls them. */
static void take_and_call_watchers(struct corort *rt, lua_State *L) {
    lua_getiuservalue(L, -1, 2);
    lua_pushnil(L);
    lua_setiuservalue(L, -3, 2);
    call_watchers(rt, L);
}

/* Calls the watchers of the oldest postponed promise. Returns false if there is none. */
static bool call_postponed_promise(struct corort *rt, lua_State *L) {
    if (rt->endings->promises_called == rt->endings->promises) return false;
    lua_State *store = rt->vm.store;
    lua_rawgeti(store, KEPT_POSTPONED, ++rt->endings->promises_called);
    lua_xmove(store, L, 1);
    lua_pushnil(store);
    lua_rawseti(store, KEPT_POSTPONED, rt->endings->promises_called);
    take_and_call_watchers(rt, L);
    lua_pop(L, 1);
    return true;
}

/* Runs all that deeper levels have postponed, and then leaves the current level of nesting. */
static void leave_cleanup(struct corort *rt, lua_State *L) {
    while (UNLIKELY(!list_empty(&rt->endings->postponed)) || UNLIKELY(call_postponed_promise(rt, L)))
        if (!list_empty(&rt->endings->postponed))
            object_settle(rt, L, object_of(node_of_link(list_pop(&rt->endings->postponed))));
    rt->endings->depth--;
}

/* Moves the queue of promises back to index 1 once most of it has been used. Otherwise its keys would only
 * count up, and Lua rehashes such a table at every insertion while its size is a power of two. */
static void renumber_postponed(struct corort *rt, lua_State *L) {
    struct endings *endings = rt->endings;
    lua_Integer left = endings->promises - endings->promises_called;
    if (endings->promises_called <= left) return;
    lua_createtable(L, (int)(2 * left + 2), 0);
    for (lua_Integer i = 1; i <= left; i++) {
        lua_rawgeti(rt->vm.store, KEPT_POSTPONED, endings->promises_called + i);
        lua_xmove(rt->vm.store, L, 1);
        lua_rawseti(L, -2, i);
    }
    vm_keep(&rt->vm, L, KEPT_POSTPONED);
    endings->promises = left;
    endings->promises_called = 0;
}

void call_promise_watchers(struct corort *rt, lua_State *L) {
    bool watched = lua_getiuservalue(L, -1, 2) == LUA_TTABLE;
    lua_pop(L, 1);
    if (!watched) return;
    if (endings_are_deepest(rt)) {
        renumber_postponed(rt, L);
        vm_push_kept(&rt->vm, L, KEPT_POSTPONED);
        lua_pushvalue(L, -2);
        lua_rawseti(L, -2, rt->endings->promises + 1);
        rt->endings->promises++;
        guard_note_recursion(&rt->vm.guard);
        lua_pop(L, 1);
        return;
    }
    rt->endings->depth++;
    take_and_call_watchers(rt, L);
    leave_cleanup(rt, L);
}

/* ---- Settling ---- */

static void clean_up_object(struct corort *rt, lua_State *L, struct object *object) {
    if (object->wait) wait_forget(rt, object);
    if (kind_of(rt, object)->end) kind_of(rt, object)->end(rt, L, object);
    anchor_drop(&rt->anchors, &object->body);
}

/* Records the end in the object's handle, wakes its waiters and calls its watchers. */
static void announce(struct corort *rt, lua_State *L, struct object *object) {
    /* Whatever waits for a handle or watches it has had it shown already. */
    struct handle *handle = object_find_handle(rt, L, object, false);
    if (!handle) return;
    handle->status = object->node.status;
    if (handle->status == STATUS_CANCELLED && object->node.kind != NODE_SCOPE) tombstone_write(rt, L, object);
    wake_for_outcome(rt, L, handle, &object->node.waiters);
    if (object->watchers) {
        anchor_push(&rt->anchors, L, object->watchers);
        anchor_drop(&rt->anchors, &object->watchers);
        call_watchers(rt, L);
    }
    lua_pop(L, 1);
}

void object_settle(struct corort *rt, lua_State *L, struct object *object) {
    INVARIANT(!object_is_active(object));
    object_pin(object);
    if (!(object->node.flags & NODE_SETTLED)) {
        object->node.flags |= NODE_SETTLED;
        clean_up_object(rt, L, object);
        if (!kind_is(object->node.kind, IS_HIDDEN)) announce(rt, L, object);
    }
    object_unpin(rt, object);
}

NOINLINE void settle_doomed(struct corort *rt, lua_State *L, struct list *doomed) {
    if (endings_are_deepest(rt) || (rt->endings->depth && !lua_checkstack(L, LUA_MINSTACK))) {
        list_take(&rt->endings->postponed, doomed);
        guard_note_recursion(&rt->vm.guard);
        return;
    }
    rt->endings->depth++;
    while (!list_empty(doomed)) object_settle(rt, L, object_of(node_of_link(list_pop(doomed))));
    leave_cleanup(rt, L);
}

/* ---- Killing, returning and failing ---- */

NOINLINE void object_kill_owned(struct corort *rt, lua_State *L, struct object *owner) {
    bool tells_parts = owner->node.flags & NODE_PERMANENT;
    if (tells_parts) CALL_PARTS(begin_kill, rt, L, owner, SEGMENT_ANY);
    struct list doomed;
    list_init(&doomed);
    node_doom_children(&rt->scheduler, &owner->node, &doomed);
    settle_doomed(rt, L, &doomed);
    if (tells_parts) CALL_PARTS(end_kill, rt, L);
}

NOINLINE void object_kill(struct corort *rt, lua_State *L, struct object *object) {
    if (UNLIKELY(object->node.flags & NODE_PERMANENT)) {
        object_kill_owned(rt, L, object);
        return;
    }
    bool tells_parts = UNLIKELY(object->node.flags & NODE_MANAGED);
    if (tells_parts) CALL_PARTS(begin_kill, rt, L, object, SEGMENT_ANY);
    struct list doomed;
    list_init(&doomed);
    node_doom(&rt->scheduler, &object->node, &doomed);
    settle_doomed(rt, L, &doomed);
    if (tells_parts) CALL_PARTS(end_kill, rt, L);
}

/* Pops packed results or a failure into the object's handle. */
static void store_outcome(struct corort *rt, lua_State *L, struct object *object, enum pack pack) {
    object_push_handle(rt, L, object)->pack = pack;
    lua_pushvalue(L, -2);
    lua_setiuservalue(L, -2, 1);
    lua_pop(L, 2);
}

void object_set_results(struct corort *rt, lua_State *L, struct object *object, enum pack pack) {
    if (pack == PACK_NONE)
        lua_pop(L, 1);
    else
        store_outcome(rt, L, object, pack);
    node_end(&rt->scheduler, &object->node, STATUS_DONE);
}

NOINLINE void object_fail(struct corort *rt, lua_State *L, struct object *object) {
    if (!object_is_active(object)) {
        failure_report(rt, L, false);
        return;
    }
    if (rt->endings->depth && rt->endings->restarts < LONGEST_CHAIN) {
        const struct failure *failure = failure_at(rt, L, -1);
        /* A script that the guard had to stop uses up the frame's whole allowance. */
        rt->endings->restarts += failure && failure->stopped ? LONGEST_CHAIN : 1;
    }
    struct list doomed;
    list_init(&doomed);
    lua_pushvalue(L, -1);
    store_outcome(rt, L, object, PACK_ONE);
    node_end(&rt->scheduler, &object->node, STATUS_FAILED);
    node_doom(&rt->scheduler, &object->node, &doomed);
    if (object->traits & TRAIT_MAIN) {
        runtime_request_quit(rt, 0);
        failure_report(rt, L, true);
    } else {
        failure_track(rt, L);
        lua_pop(L, 1);
    }
    settle_doomed(rt, L, &doomed);
}
