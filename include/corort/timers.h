/* Timers and tweens with C callbacks, and how far anything has got. A callback gets the `user` of the
 * corort_spawn_options, and may do all that a native task may. */
#ifndef CORORT_TIMERS_H
#define CORORT_TIMERS_H

#include "tasks.h"

CORORT_BEGIN_C

/* As rt.after. */
CORORT_API corort_status corort_after(corort *rt, double seconds, void (*call)(void *user, corort *rt),
                                      const corort_spawn_options *options, corort_task *timer);
/* As rt.every. It goes on while `call` returns true. With a key it refreshes the timer that has that key, and
 * gives its id: the earlier call's `on_end` then gets CORORT_CANCELLED, and its `user` is released. */
CORORT_API corort_status corort_every(corort *rt, double seconds, bool (*call)(void *user, corort *rt),
                                      const corort_spawn_options *options, corort_task *timer);

/* These are as the options of rt.tween. */
typedef struct corort_tween_options {
    size_t size;
    const char *ease;                                 /* such as "out_quad"; linear */
    double (*ease_function)(void *user, double time); /* in place of `ease`. It must not call this API */
    double delay, loop_delay;
    double loops; /* 1; may be INFINITY */
    double snap;  /* write multiples of this */
    double from;  /* the start value, if `has_from` */
    bool has_from, relative, yoyo, beat;
    void (*on_update)(void *user, corort *rt); /* after each write */
} corort_tween_options;

/* Each moves *value to `goal`, and ends exactly there. The value must stay where it is until the tween has
 * ended: give the tween the owner that the value has. When its delay is over it reads its start value, and
 * cancels any other tween that is moving that value. A waiter gets whether it arrived. */
CORORT_API corort_status corort_tween_float(corort *rt, float *value, float goal, double seconds,
                                            const corort_tween_options *how,
                                            const corort_spawn_options *options, corort_task *tween);
CORORT_API corort_status corort_tween_double(corort *rt, double *value, double goal, double seconds,
                                             const corort_tween_options *how,
                                             const corort_spawn_options *options, corort_task *tween);

/* The rest are the handle's methods of the same names, for what C or a script has started. An id of a kind
 * without the method is CORORT_ERROR_ARGUMENT. */

/* Seconds, on its own clock, to a timer's next call, a tween's end, a timeout's deadline or the end of a
 * task's wait for time. INFINITY if there is none. */
CORORT_API corort_status corort_get_remaining(corort *rt, corort_task id, double *seconds);
/* Of a timer, a tween or a job. */
CORORT_API corort_status corort_get_progress(corort *rt, corort_task id, double *done, double *total);

/* Calls a timer now, or takes a tween to its end. */
CORORT_API corort_status corort_finish(corort *rt, corort_task id);

/* Each of these is CORORT_ERROR_STALE for one that has ended. */
CORORT_API corort_status corort_restart(corort *rt, corort_task timer);
CORORT_API corort_status corort_restart_with(corort *rt, corort_task timer, double seconds);
CORORT_API corort_status corort_seek(corort *rt, corort_task tween, double seconds);
CORORT_API corort_status corort_reverse(corort *rt, corort_task tween);

CORORT_END_C
#endif
