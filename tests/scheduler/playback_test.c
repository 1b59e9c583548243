#include "scheduler/playback.h"

#include <criterion/criterion.h>
#include <math.h>

static const flicks SECOND = (flicks)FLICKS_PER_SECOND;

static struct playback plays(double loops, double rest, bool yoyo) {
    return (struct playback){
        .length = playback_duration(1), .loops = loops, .loop_delay = playback_duration(rest), .yoyo = yoyo};
}

static void expect(const struct playback *playback, double seconds, double play, double fraction, bool over) {
    struct moment moment = playback_moment(playback, flicks_from_seconds(seconds));
    cr_assert(moment.play == play && moment.over == over, "at %g s", seconds);
    cr_assert_float_eq(moment.fraction, fraction, 1e-9, "at %g s", seconds);
}

Test(playback, rests_lie_between_plays_and_yoyo_returns) {
    struct playback playback = plays(3, 0.5, true);
    cr_assert_eq(playback_total(&playback), 4 * SECOND);
    expect(&playback, 0.25, 0, 0.25, false);
    expect(&playback, 1.25, 0, 1, true);
    expect(&playback, 1.5, 0, 1, true);
    expect(&playback, 1.75, 1, 0.75, false);
    expect(&playback, 2.75, 1, 0, true);
    expect(&playback, 4, 2, 1, true);
    playback.next_play_at_boundary = true;
    expect(&playback, 3, 2, 0, false);
}

Test(playback, it_turns_round_where_it_is) {
    struct playback playback = plays(INFINITY, 0, false);
    playback_seek(&playback, SECOND, 5 * SECOND);
    cr_assert_eq(playback_end(&playback), FLICKS_NEVER);
    playback_reverse(&playback, 2 * SECOND, true);
    cr_assert_eq(playback_end(&playback), 8 * SECOND);
    cr_assert_eq(playback_position(&playback, 3 * SECOND), 5 * SECOND);
    cr_assert_eq(playback_position(&playback, 9 * SECOND), 0);
}

Test(playback, turning_twice_keeps_the_delay) {
    struct playback playback = plays(1, 0, false);
    playback.origin = 5 * SECOND;
    playback_reverse(&playback, SECOND, false);
    cr_assert_leq(playback_end(&playback), SECOND);
    playback_reverse(&playback, SECOND, false);
    cr_assert_eq(playback_end(&playback), 6 * SECOND);
}

Test(playback, an_endless_one_is_made_to_end_at_its_goals) {
    struct playback playback = plays(INFINITY, 0, true);
    playback_make_finite(&playback, SECOND * 3 / 2);
    expect(&playback, 3, 2, 1, true);
    cr_assert_eq(playback_total(&playback), 3 * SECOND);
}
