/* The one way in which a tween gets anywhere: a frame, a skip, seek and finish all play it to a position. A
 * sequence passes each cue on the way, in order, so the values do not depend on the size of the strides. All
 * of these run scripts, and may raise. */
#ifndef CORORT_LUA_KINDS_TWEEN_PLAY_H
#define CORORT_LUA_KINDS_TWEEN_PLAY_H

#include "lua/kinds/tween/values.h"

/* For when its delay is over: reads its start values and takes its fields. */
void tween_begin(const struct player *player);
/* For a sequence with no delay: begins the steps that lead it, as if each were a tween started now. */
void tween_open_steps(const struct player *player);

/* Calls all that lies on the way. */
void tween_play_to(const struct player *player, flicks position);
/* Calls nothing on the way. */
void tween_seek_to(const struct player *player, flicks position);

/* Where it ends in its present direction. */
static inline flicks tween_last_position(const struct tween *tween) {
    return tween->playback.backward ? BEFORE_START : playback_total(&tween->playback);
}

static inline void tween_choose_path(struct tween *tween) {
    tween->can_move_fast = tween->can_write_fast && tween->gripping && !tween->playback.backward &&
                           !tween->ease_function && !tween->on_update && !tween->on_loop;
}

/* An error in its scripts is the tween's own, as in a frame. */
void tween_run(struct corort *rt, lua_State *L, struct object *object,
               void (*action)(const struct player *player));

/* Puts its node where its playback says: asleep in its delay, or among those that move. Runs no script. */
void tween_schedule(struct corort *rt, struct object *object);
/* Makes it done. Runs scripts, but does not raise. */
void tween_arrive(struct corort *rt, lua_State *L, struct object *object);

#endif
