#include "lua/kinds/callbacks.h"

#include "lua/kinds/tray.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/turn.h"

#include <string.h>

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

void callbacks_end(struct corort *rt, struct callbacks *callbacks, corort_state state) {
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
    turn_begin(rt, &record, object, L);
    rt->context.is_chore = true;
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
        newest->running = 0; /* the process is ending from inside it */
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
    lua_pushcfunction(L, add_end_watcher);
    lua_pushvalue(L, -2);
    vm_push(L);
    anchor_push(&rt->anchors, L, callbacks->anchor);
    lua_pushcclosure(L, end_with_status, 2);
    lua_call(L, 2, 0);
}
