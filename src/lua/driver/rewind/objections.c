#include "lua/driver/rewind/objections.h"

#include "lua/kinds/native/callbacks.h"
#include "lua/kinds/native/tray.h"
#include "lua/runtime/words.h"
#include "lua/share/buffer.h"
#include "lua/share/reclaim.h"
#include "lua/vm/ties.h"

#include <stdio.h>

const char FRAMES_FROM_LUA[] =
    "the frames are being run from inside a Lua function, which cannot be put back";

static bool name_a_job(const struct corort *rt, char *thing) {
    struct node *top = rt->scheduler.top, *node = rt->scheduler.alive[NODE_JOB] ? top : NULL;
    while (node && !(node->kind == NODE_JOB && node_is_active(node))) node = node_walk(top, node, true);
    if (node) words_add_object(rt, thing, object_of(node));
    return node;
}

static bool name_a_promise(const struct corort *rt, char *thing) {
    if (!list_empty(&rt->host_promises)) words_add(thing, "a promise that the host has yet to settle");
    return thing[0];
}

/* Its release may have been called by the time of a restore, or never be. */
static bool name_a_release(const struct corort *rt, char *thing) {
    const struct natives *natives = natives_of(rt);
    for (const struct list *link = natives->releases ? natives->callbacks.next : &natives->callbacks;
         link != &natives->callbacks; link = link->next) {
        const struct callbacks *callbacks = CONTAINER_OF(link, struct callbacks, link);
        if (!callbacks->release) continue;
        const struct object *object = object_of(node_find(&rt->scheduler, callbacks->id));
        if (object) words_add_object(rt, thing, object);
        words_add(thing, "%sa C++ coroutine or native code with a release callback%s", object ? ", " : "",
                  object ? "," : "");
        return true;
    }
    return false;
}

/* A shared channel can be dropped with a future, but what it held cannot be brought back. */
static bool name_a_tie(const struct vm *vm, bool taking, char *thing) {
    lua_State *store = vm->store;
    for (lua_pushnil(store); ties_next(vm); lua_pop(store, 1)) {
        const struct share *share = lua_isboolean(store, -1) ? lua_touserdata(store, -2) : NULL;
        if (share && !(taking && share->object && share->object->kind != SHARED_BUFFER)) continue;
        (void)snprintf(thing, WHERE_SIZE, "%s",
                       share ? "a channel that has been shared with a job or rt.restore"
                             : lua_tostring(store, -1));
        lua_pop(store, 2);
        return true;
    }
    return false;
}

static bool name_a_live_tie(struct corort *rt, bool taking, char *thing) {
    if (rt->vm.unfinished_opens) reclaim_garbage(&rt->vm, driver_of(rt)->thread);
    rt->vm.unfinished_opens = 0;
    /* The first collection runs a finalizer, and the second forgets its userdata. */
    for (int i = 0; i < 2 && name_a_tie(&rt->vm, taking, thing); i++)
        lua_gc(driver_of(rt)->thread, LUA_GCCOLLECT);
    return name_a_tie(&rt->vm, taking, thing);
}

bool find_objection(struct corort *rt, bool taking, char reason[WHERE_SIZE]) {
    lua_Debug frame;
    char thing[WHERE_SIZE] = "";
    reason[0] = '\0';
    if (!heap_arena(rt->vm.heap))
        words_add(reason, "the runtime is not rewindable: use corort --rewindable, or config.rewindable");
    else if (!global_state_is_known(&rt->vm.global_state))
        words_add(reason, "this build of Lua does not let its finalizers be found");
    else if (lua_getstack(rt->vm.main, 0, &frame) || rt->vm.scripts_thread)
        words_add(reason, FRAMES_FROM_LUA);
    else if (name_a_job(rt, thing) || name_a_promise(rt, thing) || name_a_release(rt, thing) ||
             name_a_live_tie(rt, taking, thing))
        words_add(reason, "%s cannot be put back", thing);
    return reason[0];
}
