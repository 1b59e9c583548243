/* The motion of a damped spring, as a function of time alone.
 *
 * A spring's state is its offset from the goal, and its speed. Speeds are per radian of the undamped swing,
 * which is the speed per second divided by `rate`. The motion is linear, so any later state follows from the
 * first one and two factors. These functions use only arithmetic that IEEE 754 defines exactly, and so give
 * the same bits on every processor. */
#ifndef CORORT_SCHEDULER_SPRING_H
#define CORORT_SCHEDULER_SPRING_H

/* Beyond this, rounding would spoil the slow part of the motion. */
#define SPRING_MOST_DAMPING 1000

struct spring {
    double rate;      /* This is the undamped frequency, in radians a second. */
    double damping;   /* At 1 the damping is critical, and at 0 there is none. */
    double precision; /* This distance counts as arrived. If it is 0, it follows from the farthest offset. */
};

/* After some time, the offset is `stay` times the first offset plus `push` times the first speed. */
struct swing {
    double stay, push;
};

/* `frequency` is in swings a second, and 0 means the default. */
struct spring spring_make(double frequency, double damping, double precision);

struct swing spring_swing(const struct spring *spring, double seconds);

static inline double spring_speed(const struct spring *spring, struct swing swing, double offset,
                                  double speed) {
    return (swing.stay - 2 * spring->damping * swing.push) * speed - swing.push * offset;
}

/* Returns the farthest that the spring will get from its goal, or `least` if that is more. */
double spring_reach(const struct spring *spring, double offset, double speed, double least);

/* Returns the seconds until the spring is within its precision for good, and moves by no more than that in a
 * second. The result is infinite if that never happens. */
double spring_time_to_rest(const struct spring *spring, double offset, double speed, double farthest);

#endif
