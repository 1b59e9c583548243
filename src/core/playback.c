#include "core/playback.h"

#include <math.h>

double playback_exact_total(const struct playback *playback) {
    if (isinf(playback->loops)) return INFINITY;
    return playback->length * playback->loops +
           (playback->loops > 1 ? playback->loop_delay * (playback->loops - 1) : 0);
}

static flicks clamp(flicks time, flicks most) {
    return time < 0 ? 0 : time < most ? time : most;
}

flicks playback_end(const struct playback *playback) {
    if (playback->backward) return clamp(playback->origin, FLICKS_NEVER);
    flicks total = playback_total(playback);
    return total < FLICKS_NEVER ? flicks_add(playback->origin, total) : FLICKS_NEVER;
}

static flicks unclamped_position(const struct playback *playback, flicks now) {
    return playback->backward ? playback->origin - now : now - playback->origin;
}

flicks playback_position(const struct playback *playback, flicks now) {
    return clamp(unclamped_position(playback, now), playback_total(playback));
}

bool playback_is_return(const struct playback *playback, double play) {
    return playback->yoyo && play < (double)FLICKS_NEVER && (int64_t)play % 2 == 1;
}

static struct moment end_of_play(const struct playback *playback, double play) {
    return (struct moment){play, playback_is_return(playback, play) ? 0 : 1, true};
}

struct moment playback_moment(const struct playback *playback, flicks position) {
    if (!isinf(playback->loops) && position + FLICKS_TOLERANCE >= playback_total(playback))
        return end_of_play(playback, playback->loops - 1);
    double period = playback->length + playback->loop_delay, elapsed = (double)position;
    /* Plays that are too short to tell apart count as one. */
    if (period < FLICKS_TOLERANCE) return end_of_play(playback, 0);
    /* The margin decides which play gets a position within the tolerance of a boundary. */
    double margin =
        playback->next_play_at_boundary || playback->length == 0 ? FLICKS_TOLERANCE : -FLICKS_TOLERANCE - 0.5;
    double play = (double)(int64_t)((elapsed + margin) / period);
    if (play > 0)
        elapsed -= play * period;
    else
        play = 0;
    if (elapsed + FLICKS_TOLERANCE >= playback->length) return end_of_play(playback, play);
    double fraction = elapsed > 0 ? elapsed / playback->length : 0;
    return (struct moment){play, playback_is_return(playback, play) ? 1 - fraction : fraction, false};
}

void playback_seek(struct playback *playback, flicks now, flicks position) {
    playback->origin = playback->backward ? now + position : now - position;
}

void playback_reverse(struct playback *playback, flicks now, bool begun) {
    flicks position = unclamped_position(playback, now);
    if (begun || position > 0) position = playback_position(playback, now);
    playback->backward = !playback->backward;
    playback_seek(playback, now, position);
}

void playback_make_finite(struct playback *playback, flicks position) {
    if (!isinf(playback->loops)) return;
    double play = playback_moment(playback, position).play;
    playback->loops = play + (playback_is_return(playback, play) ? 2 : 1);
}
