/* Freeing objects, and giving memory back after a peak. Nothing here runs a script.
 *
 * Most objects are freed as soon as they have settled. The others are loose: a script may still use them
 * through their handles, so they last until the collector has taken the handle. The sweep then frees them.
 * The opening of release.c lists the cases.
 *
 * Invariants:
 * - A pinned object is never freed.
 * - The sweep frees only what scripts cannot miss, so a game does not depend on when the collector runs.
 *   docs/limits.md has the exceptions, under "Long chains of owners" and "What is promised". */
#ifndef CORORT_LUA_RUNTIME_RELEASE_H
#define CORORT_LUA_RUNTIME_RELEASE_H

#include "lua/runtime/runtime.h"

/* ---- Freeing settled objects ---- */

/* Frees the object if it has settled and nothing needs it, and then each owner that was kept only for it. A
 * settled object that must stay is made loose, unless it was killed. */
void object_release(struct corort *rt, struct object *object);

/* Ends an object as done and frees it, without settling it. The caller must have checked
 * object_is_unnoticed. */
void object_end_unnoticed(struct corort *rt, struct object *object);

/* Undoes object_pin. This may free the object. */
static inline void object_unpin(struct corort *rt, struct object *object) {
    INVARIANT(object->pins > 0);
    object->pins--;
    if (object->node.flags & NODE_SETTLED) object_release(rt, object);
}

/* ---- The sweep ---- */

/* Makes the runtime's state for the sweep. May raise. */
void sweeper_open(struct corort *rt, lua_State *L);

/* Makes the object last only as long as its handle. The handle stays strongly held until the next
 * objects_sweep, because moving it to the weak table may raise, and this function must not. */
void object_loosen(struct corort *rt, struct object *object);

/* Finishes the work of object_loosen, and checks a few older loose objects for each new one. Call it before
 * making a loose object, so that a loop which makes many of them also frees them. May raise. */
void objects_sweep(struct corort *rt, lua_State *L);

/* Calls objects_sweep, and then makes a frame's share of checks, so that the sweep goes on even if no loose
 * object is made. May raise. */
void objects_sweep_frame(struct corort *rt, lua_State *L);

/* Returns whether objects_sweep_frame has anything to do. */
bool objects_need_sweep(const struct corort *rt);

/* ---- Shrinking ----
 *
 * The scheduler's arrays and the library's tables only grow while a game is busy. They are cut down once most
 * of what filled them is gone. */

/* Cuts the arrays and tables down to what is in use. Call it only between frames. */
void runtime_shrink(struct corort *rt, lua_State *L);

/* The driver calls this at the end of each frame. */
static inline void runtime_shrink_if_due(struct corort *rt, lua_State *L) {
    if (UNLIKELY(scheduler_is_oversized(&rt->scheduler))) runtime_shrink(rt, L);
    heap_trim_if_due(rt->vm.heap);
}

#endif
