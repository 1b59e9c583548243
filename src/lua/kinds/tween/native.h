/* Native tweens: tweens of a host's float or double. This is all that the C API needs from this folder.
 *
 * A native tween is an ordinary tween of one field, so it has the same handle, timing and methods. It differs
 * only in how it reads and writes its value, and in that its callbacks are C functions.
 *
 * Starting one takes two calls, so that the caller can give the tween its id before any callback runs:
 *
 *     struct object *tween = native_tween_create(&options, L, &args);
 *     ...
 *     if (tween) native_tween_launch(&options, L, tween, &args);
 */
#ifndef CORORT_LUA_KINDS_TWEEN_NATIVE_H
#define CORORT_LUA_KINDS_TWEEN_NATIVE_H

#include "lua/kinds/host.h"
#include "lua/runtime/birth.h"
#include "scheduler/easing.h"

/* The arguments of corort_tween_float or corort_tween_double, which the caller has checked. */
struct native_tween_args {
    void *value;
    bool is_float;
    double goal, seconds;
    corort_tween_options how;
    struct easing easing;        /* This is the curve that `how.ease` names. */
    struct callbacks *callbacks; /* It may be NULL unless `how` has a function. The tween ends them. */
};

/* Pushes the handle of a new tween. Returns NULL if the tween is born cancelled. May raise. */
struct object *native_tween_create(struct options *options, lua_State *L,
                                   const struct native_tween_args *args);

/* Sets the tween going, with its handle on top. It may cancel other tweens, and so run their callbacks, but
 * it does not raise. */
void native_tween_launch(struct options *options, lua_State *L, struct object *object,
                         const struct native_tween_args *args);

#endif
