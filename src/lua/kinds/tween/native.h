/* Native tweens: tweens of a host's float or double. This is all that the C API needs from this folder.
 *
 * A native tween is an ordinary tween of one field, so it has the same handle, timing and methods. It differs
 * only in how it reads and writes its value, and in that its callbacks are C functions. */
#ifndef CORORT_LUA_KINDS_TWEEN_NATIVE_H
#define CORORT_LUA_KINDS_TWEEN_NATIVE_H

#include "lua/kinds/host.h"
#include "lua/runtime/birth.h"
#include "scheduler/easing.h"

/* The arguments of corort_tween_float, corort_spring_float or their twins, which the caller has checked. */
struct native_tween_args {
    void *value;
    bool is_float;
    double goal, seconds;
    const corort_tween_options *how;
    const corort_spring_options
        *spring;                 /* If this is not NULL, `how` has those of its fields that it shares. */
    struct easing easing;        /* This is the curve that `how.ease` names. */
    struct callbacks *callbacks; /* It may be NULL unless `how` has a function. The tween ends them. */
};

/* Makes a new object a native tween, and sets it going. It may cancel other tweens, and so run their
 * callbacks, but it does not raise. Returns false if there is no memory, and then the object must be killed.
 */
bool native_tween_begin(struct options *options, lua_State *L, struct object *object, struct handle *handle,
                        const struct native_tween_args *args);

/* Gives a native spring a new goal. Fails if the handle's tween has ended, or is no such spring. */
corort_status native_spring_aim(struct corort *rt, const struct handle *handle, double goal);

#endif
