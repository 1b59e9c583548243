/* When objects are freed. One that has ended goes as soon as nothing needs it. A loose one goes once the
 * collector has taken its handle, and only if no script could tell. None of this runs a script. */
#ifndef CORORT_LUA_RUNTIME_RELEASE_H
#define CORORT_LUA_RUNTIME_RELEASE_H

#include "lua/runtime/runtime.h"

/* May raise. */
void sweeper_open(struct corort *rt, lua_State *L);

/* Frees an object that is settled and that nothing needs, and then owners that were kept only for it. */
void object_release(struct corort *rt, struct object *object);

/* Makes an unnoticed object done, and frees it. */
void object_end_unnoticed(struct corort *rt, struct object *object);

/* Lets an object go when its handle is collected. */
void object_loosen(struct corort *rt, struct object *object);
/* Does the work that object_loosen put off, and with it a share of the search for dropped ones. May raise. */
void objects_sweep(struct corort *rt, lua_State *L);
/* The same with a frame's share, which goes on although nothing new is made. May raise. */
void objects_sweep_frame(struct corort *rt, lua_State *L);
bool objects_need_sweep(const struct corort *rt);

static inline void object_unpin(struct corort *rt, struct object *object) {
    INVARIANT(object->pins > 0);
    object->pins--;
    if (object->node.flags & NODE_SETTLED) object_release(rt, object);
}

/* Giving memory back after a peak. The scheduler's arrays and the library's tables only grow while a game is
 * busy; here they are cut down once most of what filled them is gone. None of this runs a script. */

void runtime_shrink(struct corort *rt, lua_State *L);

/* For the end of a frame. */
static inline void runtime_shrink_if_due(struct corort *rt, lua_State *L) {
    if (UNLIKELY(scheduler_is_oversized(&rt->scheduler))) runtime_shrink(rt, L);
    heap_note_use(rt->vm.heap);
}

#endif
