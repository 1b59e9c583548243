/* The options of a tween, a sequence or a step, checked. */
#ifndef CORORT_LUA_KINDS_TWEEN_REQUEST_H
#define CORORT_LUA_KINDS_TWEEN_REQUEST_H

#include "lua/kinds/tween/tween.h"
#include "lua/runtime/options.h"

struct tween_request {
    enum tween_style style;
    int target, goals, from, ease_function, on_update, on_start, on_loop; /* stack indexes, or 0 */
    const void *target_address;
    struct playback playback;
    double delay; /* in flicks */
    double snap;
    float frequency;
    uint32_t seed;
    struct easing easing;
    bool relative, beat, overwrite, is_step, target_is_table;
};

static inline struct tween_request tween_request_for(enum tween_style style) {
    return (struct tween_request){.style = style, .playback.loops = 1};
}

static inline bool tween_request_set_target(struct tween_request *request, lua_State *L, int index) {
    int type = lua_type(L, index);
    request->target = index;
    request->target_is_table = type == LUA_TTABLE;
    request->target_address = lua_topointer(L, index);
    return can_have_fields(type);
}

/* Reads the table of options at `index`, which may be nil or absent, and leaves on the stack what it needs.
 */
void tween_read_options(struct options *options, lua_State *L, int index, struct tween_request *request);

/* For a name that is not a function. Raises unless it is a known one. */
struct easing tween_check_easing(lua_State *L, int index);

#endif
