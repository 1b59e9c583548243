#include "lua/kinds/host.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/turn.h"

#include <string.h>

/* ---- The host stack ---- */

/* The host stack always has this many free slots, for temporary values. */
enum { SCRATCH_SLOTS = 4 };

void host_stack_open(struct corort *rt, lua_State *L) {
    struct natives *natives = natives_of(rt);
    list_init(&natives->callbacks);
    vm_push_kept(&rt->vm, L, KEPT_STATES);
    lua_State *host_stack = lua_newthread(L);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    lua_pop(L, 1);
    if (!lua_checkstack(host_stack, HOST_STACK_SLOTS + SCRATCH_SLOTS)) vm_raise_memory(L);
    lua_settop(host_stack, HOST_STACK_SLOTS);
    natives->host_stack = host_stack;
    for (int slot = HOST_STACK_RETAINED; slot <= HOST_STACK_LIBRARY; slot++) {
        lua_newtable(L);
        host_stack_keep(rt, L, slot);
    }
    host_stack_push(rt, L, HOST_STACK_LIBRARY);
    for (lua_pushnil(L); lua_next(L, -3);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -4);
    }
    lua_pop(L, 1);
}

void host_stack_push_from_library(const struct corort *rt, lua_State *L, const char *name) {
    host_stack_push(rt, L, HOST_STACK_LIBRARY);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

bool host_stack_reserve(const struct corort *rt, int count) {
    return lua_checkstack(natives_of(rt)->host_stack, count + SCRATCH_SLOTS);
}

/* ---- Native calls ---- */

void native_call_begin(struct corort *rt, struct native_call *call) {
    struct natives *natives = natives_of(rt);
    *call = (struct native_call){
        .outer = natives->call, .self = rt->context.self, .base = lua_gettop(natives->host_stack)};
    natives->call = call;
}

void native_call_give(const struct corort *rt, lua_State *L, struct native_call *call, int count) {
    INVARIANT(lua_gettop(natives_of(rt)->host_stack) == call->base);
    lua_xmove(L, natives_of(rt)->host_stack, count);
    call->received = count;
}

void native_call_fail(const struct corort *rt, lua_State *L, struct native_call *call, const char *message) {
    if (call->failed) return;
    call->failed = true;
    if (!host_stack_reserve(rt, 1) || !lua_checkstack(L, LUA_MINSTACK)) return;
    vm_push_message(L, message);
    lua_xmove(L, natives_of(rt)->host_stack, 1);
}

bool native_call_take_error(const struct corort *rt, lua_State *L, struct native_call *call) {
    if (LIKELY(!call->failed)) return false;
    call->failed = false;
    if (lua_gettop(natives_of(rt)->host_stack) > call->base + call->received)
        lua_xmove(natives_of(rt)->host_stack, L, 1);
    else
        vm_push_message(L, MEMORY_ERROR);
    return true;
}

void native_call_clear(const struct corort *rt, struct native_call *call) {
    lua_settop(natives_of(rt)->host_stack, call->base);
    call->received = 0;
    call->caught = call->after_frame = false;
}

void native_call_end(struct corort *rt, struct native_call *call) {
    lua_settop(natives_of(rt)->host_stack, call->base);
    natives_of(rt)->call = call->outer;
}

void native_call_end_raising(struct corort *rt, lua_State *L, struct native_call *call) {
    bool failed = native_call_take_error(rt, L, call);
    native_call_end(rt, call);
    if (failed) vm_raise_top(L);
}

/* ---- Callbacks ---- */

struct callbacks *callbacks_make(struct corort *rt, lua_State *L, const corort_spawn_options *options) {
    runtime_reserve(rt, L, 1);
    struct callbacks *callbacks = lua_newuserdatauv(L, sizeof *callbacks, 0);
    *callbacks = (struct callbacks){.user = options->user,
                                    .on_end = options->on_end,
                                    .release = options->release,
                                    .locate = options->locate};
    callbacks->anchor = anchor_add(&rt->anchors, L);
    list_append(&natives_of(rt)->callbacks, &callbacks->link);
    natives_of(rt)->releases += callbacks->release != NULL;
    return callbacks;
}

static void release_if_over(struct corort *rt, struct callbacks *callbacks) {
    if (!callbacks->ended || callbacks->running || list_empty(&callbacks->link)) return;
    list_remove(&callbacks->link);
    callbacks->locate = NULL;
    natives_of(rt)->releases -= callbacks->release != NULL;
    if (callbacks->release) callbacks->release(callbacks->user);
    anchor_drop(&rt->anchors, &callbacks->anchor);
}

void callbacks_leave(struct corort *rt, struct callbacks *callbacks) {
    callbacks->running--;
    release_if_over(rt, callbacks);
}

void callbacks_drop(struct corort *rt, struct callbacks *callbacks) {
    callbacks->ended = true;
    release_if_over(rt, callbacks);
}

/* Calls `on_end`, and then releases the callbacks unless one is running. Does nothing if they have ended.
 * Never raises. */
static void callbacks_end(struct corort *rt, struct callbacks *callbacks, corort_state state) {
    if (callbacks->ended) return;
    callbacks->ended = true;
    callbacks_enter(callbacks);
    if (callbacks->on_end) callbacks->on_end(callbacks->user, callbacks->id, state);
    callbacks_leave(rt, callbacks);
}

void callbacks_end_with(struct corort *rt, lua_State *L, struct object *object,
                        struct callbacks **callbacks) {
    struct callbacks *ending = *callbacks;
    if (!ending) return;
    *callbacks = NULL;
    struct turn_record record;
    turn_begin(rt, &record, object, L, TURN_OF_LIBRARY);
    rt->vm.heap->grace++;
    callbacks_end(rt, ending,
                  object_is_active(object) ? CORORT_CANCELLED : (corort_state)object->node.status);
    rt->vm.heap->grace--;
    turn_end(rt, &record);
}

void callbacks_close(struct corort *rt) {
    struct list *left = &natives_of(rt)->callbacks;
    while (left->next && !list_empty(left)) {
        struct callbacks *newest = CONTAINER_OF(left->prev, struct callbacks, link);
        newest->running = 0; /* A callback can be running only if the process is exiting from inside it. */
        callbacks_drop(rt, newest);
    }
}

static int end_with_status(lua_State *L) {
    const char *status = luaL_checkstring(L, 1);
    corort_state state = CORORT_DONE;
    while (state < CORORT_CANCELLED && strcmp(status, STATUS_NAMES[state]) != 0) state++;
    callbacks_end(runtime_check(L), lua_touserdata(L, lua_upvalueindex(2)), state);
    return 0;
}

static int add_end_watcher(lua_State *L) {
    handle_watch(vm_find(L)->runtime, L);
    return 0;
}

void callbacks_watch(struct corort *rt, lua_State *L, struct callbacks *callbacks) {
    rt->hosts_watcher = end_with_status;
    lua_pushcfunction(L, add_end_watcher);
    lua_pushvalue(L, -2);
    vm_push(L);
    anchor_push(&rt->anchors, L, callbacks->anchor);
    lua_pushcclosure(L, end_with_status, 2);
    lua_call(L, 2, 0);
}
