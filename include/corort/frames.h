/* Running frames, and the time between them. */
#ifndef CORORT_FRAMES_H
#define CORORT_FRAMES_H

#include "base.h"

CORORT_BEGIN_C

/* Runs one whole frame that is dt seconds long. An error in a script is reported, and does not make this call
 * fail. */
CORORT_API corort_status corort_step(corort *rt, double dt);

/* Begins a frame that the host runs piece by piece, instead of calling corort_step:
 *
 *     int steps;
 *     corort_begin_frame(rt, dt, &steps);
 *     while (steps--) { corort_run_segment(rt, CORORT_SEGMENT_FIXED); physics(); }
 *     corort_run_segment(rt, CORORT_SEGMENT_LATE);      // update, lazy and late
 *     render();
 *     corort_end_frame(rt);
 *
 * dt must be finite and not negative. `fixed_steps` may be NULL. Returns CORORT_ERROR_STATE inside another
 * frame. */
CORORT_API corort_status corort_begin_frame(corort *rt, double dt, int *fixed_steps);
/* Runs one pass of a segment, after any earlier passes that are still due in this frame. Returns
 * CORORT_ERROR_STATE if that pass is no longer due. */
CORORT_API corort_status corort_run_segment(corort *rt, corort_segment segment);
/* Runs all passes that are left, and ends the frame. */
CORORT_API corort_status corort_end_frame(corort *rt);

/* Returns true while a task, timer, tween or job outside the services is alive, even if only the host can
 * wake it. */
CORORT_API bool corort_has_work(const corort *rt);

/* Returns the seconds of dt until something is due: 0 if the next frame has work, and INFINITY if only the
 * host or another thread can wake anything. The result may be too early, but is never too late. */
CORORT_API double corort_next_wake(corort *rt);

/* Tells the runtime, between frames, that the host has `seconds` to spare. If the runtime owns its Lua state,
 * it collects garbage for up to that long, within gc_budget, and the collector then does not run in the next
 * frame. This call is optional: without it, or if the time is too short, the collector runs inside frames as
 * in plain Lua. */
CORORT_API corort_status corort_idle(corort *rt, double seconds);

/* Sleeps between frames for up to `seconds`, which may be INFINITY. It returns early if another thread sends
 * something, or on corort_wake or corort_interrupt.
 *
 * It is refused if config.loop is set. Sleep in that loop instead: the same events wake it, but the runtime
 * keeps the loop alive only while a job is in the pool. */
CORORT_API corort_status corort_sleep(corort *rt, double seconds);

/* Ends a corort_sleep early. It may be called from any thread or a signal handler, while the runtime
 * exists. */
CORORT_API void corort_wake(corort *rt);

typedef struct corort_run_options {
    size_t size;
    double fps;      /* Frames a second. Default: 60. */
    bool fast;       /* dt is exactly 1/fps, and nothing sleeps unless a worker is running. */
    uint64_t frames; /* Quits after this many frames. Default: no limit. */
    double seconds;  /* Quits after this much game time. Default: no limit. */
    void (*after_frame)(void *user, corort *rt);
    void *user;
    /* Called when nothing is left that can wake. If it returns true, another frame runs anyway. */
    bool (*keep_going)(void *user);
} corort_run_options;

/* Runs frames at a steady rate until nothing is left, nothing that is left can ever wake, or a script quits.
 * corort_get_stats tells how the run ended. It is refused if config.loop is set. */
CORORT_API corort_status corort_run(corort *rt, const corort_run_options *options);

/* As rt.quit(code): all that is left is killed at the end of this frame, or at once between frames. The
 * runtime can be used again afterwards. */
CORORT_API corort_status corort_quit(corort *rt, int code);

/* Stops the running script, even in an endless loop, reports where it was, and quits. Call it from a signal
 * handler on the runtime's thread. */
CORORT_API void corort_interrupt(corort *rt);

CORORT_END_C
#endif
