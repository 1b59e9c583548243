#include "lua/kinds/host.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"

#include <string.h>

/* ---- The host stack ---- */

void host_stack_open(struct corort *rt, lua_State *L) {
    struct natives *natives = natives_of(rt);
    list_init(&natives->callbacks);
    vm_push_kept(&rt->vm, L, KEPT_STATES);
    lua_State *host_stack = lua_newthread(L);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    lua_pop(L, 1);
    if (!lua_checkstack(host_stack, HOST_STACK_SLOTS + HOST_STACK_SCRATCH)) vm_raise_memory(L);
    lua_settop(host_stack, HOST_STACK_SLOTS);
    natives->host_stack = host_stack;
    for (int slot = HOST_STACK_RETAINED; slot <= HOST_STACK_RETAINS; slot++) {
        lua_newtable(L);
        host_stack_keep(rt, L, slot);
    }
}

/* ---- Native calls ---- */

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
    lua_State *host_stack = natives_of(rt)->host_stack;
    lua_pop(host_stack, lua_gettop(host_stack) - call->base);
    call->received = 0;
    call->caught = call->after_frame = false;
}

void native_call_end_raising(struct corort *rt, lua_State *L, struct native_call *call) {
    bool failed = native_call_take_error(rt, L, call);
    native_call_end(rt, call);
    if (failed) vm_raise_top(L);
}

/* ---- Callbacks ---- */

static NOINLINE struct callbacks *new_callbacks(struct corort *rt, lua_State *L) {
    runtime_reserve(rt, L, 1);
    struct callbacks *callbacks = lua_newuserdatauv(L, sizeof *callbacks, 0);
    *callbacks = (struct callbacks){.anchor = anchor_add(&rt->anchors, L)};
    return callbacks;
}

struct callbacks *callbacks_make(struct corort *rt, lua_State *L, const corort_spawn_options *options) {
    struct natives *natives = natives_of(rt);
    struct callbacks *callbacks = natives->spare;
    if (LIKELY(callbacks))
        natives->spare = callbacks->next_spare;
    else
        callbacks = new_callbacks(rt, L);
    callbacks->user = options->user;
    callbacks->on_end = options->on_end;
    callbacks->release = options->release;
    callbacks->locate = options->locate;
    callbacks->id = 0;
    callbacks->ended = false;
    list_append(&natives->callbacks, &callbacks->link);
    natives->releases += callbacks->release != NULL;
    return callbacks;
}

void callbacks_release_if_over(struct corort *rt, struct callbacks *callbacks) {
    struct natives *natives = natives_of(rt);
    if (callbacks->running || list_empty(&callbacks->link)) return;
    list_remove(&callbacks->link);
    callbacks->locate = NULL;
    natives->releases -= callbacks->release != NULL;
    if (callbacks->release) callbacks->release(callbacks->user);
    if (callbacks->is_shared) {
        anchor_drop(&rt->anchors, &callbacks->anchor);
    } else {
        callbacks->next_spare = natives->spare;
        natives->spare = callbacks;
    }
}

void callbacks_shrink(struct corort *rt) {
    struct natives *natives = natives_of(rt);
    for (; natives->spare; natives->spare = natives->spare->next_spare)
        anchor_drop(&rt->anchors, &natives->spare->anchor);
}

void callbacks_drop(struct corort *rt, struct callbacks *callbacks) {
    callbacks->ended = true;
    callbacks_release_if_over(rt, callbacks);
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
    if (!ending->on_end && !ending->release) {
        callbacks_drop(rt, ending);
        return;
    }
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
    callbacks_push(rt, L, callbacks);
    lua_pushcclosure(L, end_with_status, 2);
    lua_call(L, 2, 0);
}

/* ---- The turn of a callback ---- */

static NOINLINE void push_failure(struct corort *rt, lua_State *L, struct native_call *call) {
    if (!native_call_take_error(rt, L, call)) lua_pushboolean(L, false);
    failure_wrap(rt, L, call->self, NULL);
}

/* Call this in the callback's turn, once it has returned. Returns as callbacks_call does. */
static ALWAYS_INLINE bool end_callback(struct corort *rt, lua_State *L, struct native_call *call,
                                       struct callbacks *callbacks) {
    callbacks_leave(rt, callbacks);
    bool failed = call->failed || guard_is_tripped(&rt->vm.guard);
    if (UNLIKELY(failed)) push_failure(rt, L, call);
    return !failed;
}

NOINLINE bool callbacks_call(struct corort *rt, lua_State *L, struct object *object,
                             struct callbacks *callbacks, struct host_function function, bool *stops) {
    struct turn_record record;
    struct native_call call;
    turn_begin(rt, &record, object, L, TURN_OF_CALLBACK);
    native_call_begin(rt, &call);
    callbacks_enter(callbacks);
    if (function.once) function.once(callbacks->user, rt);
    *stops = function.again && !function.again(callbacks->user, rt);
    bool succeeded = end_callback(rt, L, &call, callbacks);
    turn_end(rt, &record);
    native_call_end(rt, &call);
    return succeeded;
}

NOINLINE void listener_call_begin(struct corort *rt, lua_State *L, struct listener_call *call, int first,
                                  int count) {
    native_call_begin(rt, &call->call);
    call->count = count;
    call->values = !host_stack_reserve(rt, count) ? NULL
                   : count <= (int)COUNT_OF(call->few)
                       ? call->few
                       : heap_resize(rt->vm.heap, NULL, 0, (size_t)count * sizeof *call->values);
    if (!call->values) return;
    for (int i = 0; i < count; i++) {
        call->values[i] = vm_plain_value(L, first + i);
        lua_pushvalue(L, first + i);
    }
    native_call_give(rt, L, &call->call, count);
}

NOINLINE void listener_call_end(struct corort *rt, struct listener_call *call) {
    if (call->values && call->values != call->few)
        heap_free(rt->vm.heap, call->values, (size_t)call->count * sizeof *call->values);
    native_call_end(rt, &call->call);
}

bool listener_call_one(struct corort *rt, lua_State *L, struct listener_call *call,
                       struct callbacks *callbacks) {
    call->call.self = rt->context.self;
    callbacks_enter(callbacks);
    if (LIKELY(call->values))
        callbacks->listener(callbacks->user, rt, call->values, (size_t)call->count);
    else
        native_call_fail(rt, L, &call->call, MEMORY_ERROR);
    bool succeeded = end_callback(rt, L, &call->call, callbacks);
    call->call.self = NULL;
    return succeeded;
}
