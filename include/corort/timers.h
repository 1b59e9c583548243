/* Timers and tweens with C callbacks, and functions that query and steer them. A callback receives the `user`
 * of the corort_spawn_options, and may do all that a native task may. */
#ifndef CORORT_TIMERS_H
#define CORORT_TIMERS_H

#include "tasks.h"

CORORT_BEGIN_C

/* As rt.after. */
CORORT_API corort_status corort_after(corort *rt, double seconds, void (*call)(void *user, corort *rt),
                                      const corort_spawn_options *options, corort_id *timer);
/* As rt.every. The timer goes on while `call` returns true. If a timer already has the options' key, that
 * timer is refreshed and *timer is its id. The earlier call's `on_end` then gets CORORT_CANCELLED, and its
 * `user` is released. */
CORORT_API corort_status corort_every(corort *rt, double seconds, bool (*call)(void *user, corort *rt),
                                      const corort_spawn_options *options, corort_id *timer);

/* The fields mean the same as the options of rt.tween. */
typedef struct corort_tween_options {
    size_t size;
    const char *ease;                                 /* Such as "out_quad". Default: linear. */
    double (*ease_function)(void *user, double time); /* Used instead of `ease`. It must not call this API. */
    double delay, loop_delay;
    double loops; /* Default: 1. May be INFINITY. */
    double snap;  /* Writes only multiples of this step. */
    double from;  /* The start value, if `has_from`. It is written at the call, also with a delay. */
    bool has_from, relative, yoyo, beat;
    void (*on_update)(void *user, corort *rt); /* Called after each write. */
} corort_tween_options;

/* Moves *value to `goal`, and ends exactly there. The value must stay at its address until the tween has
 * ended, so give the tween an owner that is killed before the value is freed. When its delay is over, the
 * tween reads its start value and cancels any other tween that is moving that value. A waiter receives
 * whether the tween arrived. */
CORORT_API corort_status corort_tween_float(corort *rt, float *value, float goal, double seconds,
                                            const corort_tween_options *how,
                                            const corort_spawn_options *options, corort_id *tween);
/* As corort_tween_float, for a double. */
CORORT_API corort_status corort_tween_double(corort *rt, double *value, double goal, double seconds,
                                             const corort_tween_options *how,
                                             const corort_spawn_options *options, corort_id *tween);

/* The fields mean the same as the options of rt.spring. */
typedef struct corort_spring_options {
    size_t size;
    double frequency; /* Undamped swings a second. Default: 2. */
    double damping;   /* At most 1000. Default: 1, which is critical. */
    double precision; /* The distance that counts as arrived. Default: 0.001 of the farthest. */
    double delay;
    double snap; /* Writes only multiples of this step. */
    double from; /* The start value, if `has_from`. */
    bool has_from, relative;
    void (*on_update)(void *user, corort *rt); /* Called after each write. */
} corort_spring_options;

/* As corort_tween_float, but moves *value as a spring does, until that has come to rest. If another spring is
 * moving the value, the new one keeps its speed. */
CORORT_API corort_status corort_spring_float(corort *rt, float *value, float goal,
                                             const corort_spring_options *how,
                                             const corort_spawn_options *options, corort_id *spring);
/* As corort_spring_float, for a double. */
CORORT_API corort_status corort_spring_double(corort *rt, double *value, double goal,
                                              const corort_spring_options *how,
                                              const corort_spawn_options *options, corort_id *spring);
/* Gives a spring of the host's a new goal, and keeps its speed. Returns CORORT_ERROR_STALE if it has ended.
 */
CORORT_API corort_status corort_spring_to(corort *rt, corort_id spring, double goal);

/* The functions below match the handle methods in Lua, and work on what C or a script has started. They
 * return CORORT_ERROR_ARGUMENT if the id is of a kind that lacks the method. */

/* Gets the seconds until a timer's next call, a tween's end, a timeout's deadline or the end of a task's wait
 * for time, on that object's own clock. It gives INFINITY if there is no such moment. */
CORORT_API corort_status corort_get_remaining(corort *rt, corort_id id, double *seconds);
/* Gets the progress of a timer, a tween or a job. */
CORORT_API corort_status corort_get_progress(corort *rt, corort_id id, double *done, double *total);

/* Calls a timer now, or takes a tween to its end. */
CORORT_API corort_status corort_finish(corort *rt, corort_id id);

/* Makes a timer count from zero again. Returns CORORT_ERROR_STALE if the timer has ended. */
CORORT_API corort_status corort_restart(corort *rt, corort_id timer);
/* As corort_restart, with a new length. */
CORORT_API corort_status corort_restart_with(corort *rt, corort_id timer, double seconds);
/* Moves a tween to `seconds` after its delay. Returns CORORT_ERROR_STALE if the tween has ended. */
CORORT_API corort_status corort_seek(corort *rt, corort_id tween, double seconds);
/* Changes a tween's direction. Returns CORORT_ERROR_STALE if the tween has ended. */
CORORT_API corort_status corort_reverse(corort *rt, corort_id tween);

CORORT_END_C
#endif
