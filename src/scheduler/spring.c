/* With time in radians, a spring obeys (offset, speed)' = A (offset, speed), where A = [0 1; -1 -2 damping].
 * So it moves by the exponential of A, which is `stay` + `push` A, because A A = -1 - 2 damping A. One
 * formula thus serves every damping, and a long time is reached by doubling a short one. */
#include "scheduler/spring.h"

#include "base/compiler.h"

#include <math.h>
#include <stdbool.h>

#define DEFAULT_FREQUENCY 2
#define MOST_FREQUENCY 1e6
#define DEFAULT_PRECISION 0.001 /* This is a share of the farthest offset. */
#define FINEST_PRECISION 1e-100 /* With a much smaller share, the energy would overflow. */
#define SEARCH_STEP 0.125       /* The searches look at the state once in so many radians. */

enum { MOST_DOUBLINGS = 48 };

struct state {
    double offset, speed;
};

struct spring spring_make(double frequency, double damping, double precision) {
    double swings = frequency ? fmin(frequency, MOST_FREQUENCY) : DEFAULT_FREQUENCY;
    return (struct spring){swings * 6.283185307179586477, damping, precision};
}

static struct swing doubled(const struct spring *spring, struct swing swing) {
    return (struct swing){swing.stay * swing.stay - swing.push * swing.push,
                          2 * swing.push * (swing.stay - spring->damping * swing.push)};
}

/* The first term that the Taylor series leaves out is under 1e-13. */
static NOINLINE struct swing swing_after(const struct spring *spring, double radians) {
    static const double terms[] = {
        1 / 39916800.0, 1 / 3628800.0, 1 / 362880.0, 1 / 40320.0, 1 / 5040.0, 1 / 720.0,
        1 / 120.0,      1 / 24.0,      1 / 6.0,      1 / 2.0,     1,          1};
    double drag = 2 * spring->damping, most = 0.5 / (drag > 1 ? drag : 1);
    int doublings = 0;
    for (; radians > most; doublings++) radians /= 2;
    struct swing swing = {1 / 479001600.0, 0};
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        swing = (struct swing){terms[i] - radians * swing.push, radians * (swing.stay - drag * swing.push)};
    while (doublings--) swing = doubled(spring, swing);
    return swing;
}

struct swing spring_swing(const struct spring *spring, double seconds) {
    return swing_after(spring, spring->rate * seconds);
}

static struct state moved(const struct spring *spring, struct state state, struct swing swing) {
    return (struct state){swing.stay * state.offset + swing.push * state.speed,
                          spring_speed(spring, swing, state.offset, state.speed)};
}

/* A spring never gains energy, so it will never be farther from its goal than the root of this. */
static double energy_of(struct state state) {
    return state.offset * state.offset + state.speed * state.speed;
}

/* The farthest point is the start or the first turn, which comes within half a swing if at all. */
double spring_reach(const struct spring *spring, double offset, double speed, double least) {
    struct state state = {offset, speed};
    struct swing step = {0, 0};
    double reach = fmax(least, fabs(offset));
    for (int i = 0; i < 4 / SEARCH_STEP && state.speed * speed > 0 && energy_of(state) > reach * reach; i++) {
        if (!i) step = swing_after(spring, SEARCH_STEP);
        state = moved(spring, state, step);
        if (fabs(state.offset) > reach) reach = fabs(state.offset);
    }
    return reach;
}

double spring_time_to_rest(const struct spring *spring, double offset, double speed, double farthest) {
    double precision = spring->precision ? fmax(spring->precision, FINEST_PRECISION * farthest)
                                         : DEFAULT_PRECISION * farthest;
    /* Measured in precisions, the state has an energy of at most 1 once it has arrived. */
    struct state state = {offset / precision, speed / precision};
    if (!isfinite(energy_of(state))) return 0;
    struct swing swings[MOST_DOUBLINGS];
    swings[0] = swing_after(spring, SEARCH_STEP);
    double steps = 0;
    if (energy_of(state) > 1) {
        int level = 0;
        for (; energy_of(moved(spring, state, swings[level])) > 1; level++) {
            if (level == MOST_DOUBLINGS - 1 || !spring->damping) return INFINITY;
            swings[level + 1] = doubled(spring, swings[level]);
        }
        /* This is a binary search for the last step at which there is too much energy. */
        while (level--) {
            struct state later = moved(spring, state, swings[level]);
            bool is_early = energy_of(later) > 1;
            steps = 2 * steps + is_early;
            if (is_early) state = later;
        }
        state = moved(spring, state, swings[0]);
        steps++;
    }
    /* If the speed changes its sign between two steps, the spring has stood still meanwhile. */
    double first = state.speed;
    while (fabs(state.speed) * spring->rate > 1 && state.speed * first > 0) {
        state = moved(spring, state, swings[0]);
        steps++;
    }
    return steps * SEARCH_STEP / spring->rate;
}
