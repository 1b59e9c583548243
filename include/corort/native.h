/* Native tasks: game logic in C, with no Lua and no stack. A native task is a function that returns what to
 * wait for, and is called again when that wait is over.
 *
 *     static corort_wait blink(void *user, corort *rt) {
 *         struct lamp *lamp = user;
 *         lamp->lit = !lamp->lit;
 *         return ++lamp->blinks < 6 ? corort_wait_seconds(0.5) : corort_wait_done();
 *     }
 *
 * Native tasks and Lua tasks are in the same tree, and follow the same rules of time and order. A native task
 * may call any function of this API except those that run frames. If it kills itself, it ends when it
 * returns. No Lua error and no C++ exception may leave it. */
#ifndef CORORT_NATIVE_H
#define CORORT_NATIVE_H

#include "tasks.h"

CORORT_BEGIN_C

typedef enum corort_wait_kind {
    CORORT_WAIT_DONE = 1,
    CORORT_WAIT_NEXT_FRAME,
    CORORT_WAIT_SECONDS,
    CORORT_WAIT_BEAT,
    CORORT_WAIT_REAL_SECONDS,
    CORORT_WAIT_BUDGET,
    CORORT_WAIT_FRAMES,
    CORORT_WAIT_SEGMENT,
    CORORT_WAIT_UNTIL,
    CORORT_WAIT_FOR,
    CORORT_WAIT_JOIN,
    CORORT_WAIT_ROOM
} corort_wait_kind;

/* What to wait for. Make it with the functions below; a task that returns an invalid wait fails. */
typedef struct corort_wait {
    corort_wait_kind kind;
    uint32_t flags;
    union {
        double seconds;
        int64_t frames;
        corort_segment segment;
        bool (*ready)(void *user, corort *rt);
        corort_id id;
    } as;
} corort_wait;

enum { CORORT_WAIT_IS_CAUGHT = 1, CORORT_WAIT_IS_SKIPPABLE = 2 };

typedef corort_wait (*corort_native)(void *user, corort *rt);

/* Starts a native task, and runs it up to its first wait. `run` receives options->user. */
CORORT_API corort_status corort_spawn_native(corort *rt, corort_native run,
                                             const corort_spawn_options *options, corort_task *task);

/* ---- Waiting for time -------------------------------------------------------------------------------- */

static inline corort_wait corort_wait_of(corort_wait_kind kind, double seconds) {
    corort_wait wait = {kind, 0, {seconds}};
    return wait;
}

/* Ends the task. */
static inline corort_wait corort_wait_done(void) {
    return corort_wait_of(CORORT_WAIT_DONE, 0);
}

/* The waits from here to corort_wait_frames are as rt.next_frame, rt.seconds and so on in Lua. */
static inline corort_wait corort_wait_next_frame(void) {
    return corort_wait_of(CORORT_WAIT_NEXT_FRAME, 0);
}

static inline corort_wait corort_wait_seconds(double seconds) {
    return corort_wait_of(CORORT_WAIT_SECONDS, seconds);
}

static inline corort_wait corort_wait_beat(double seconds) {
    return corort_wait_of(CORORT_WAIT_BEAT, seconds);
}

static inline corort_wait corort_wait_real_seconds(double seconds) {
    return corort_wait_of(CORORT_WAIT_REAL_SECONDS, seconds);
}

static inline corort_wait corort_wait_budget(double seconds) {
    return corort_wait_of(CORORT_WAIT_BUDGET, seconds);
}

/* If `frames` is 0, the task is called again at once. */
static inline corort_wait corort_wait_frames(int64_t frames) {
    corort_wait wait = corort_wait_of(CORORT_WAIT_FRAMES, 0);
    wait.as.frames = frames;
    return wait;
}

/* Waits for the next pass of a segment, as rt.late_update does. The task's own segment does not change. */
static inline corort_wait corort_wait_segment(corort_segment segment) {
    corort_wait wait = corort_wait_of(CORORT_WAIT_SEGMENT, 0);
    wait.as.segment = segment;
    return wait;
}

/* ---- Waiting for other things ------------------------------------------------------------------------ */

/* As rt.when: `ready` is called at once and then once a frame, with the task's `user`, until it is true. */
static inline corort_wait corort_wait_until(bool (*ready)(void *user, corort *rt)) {
    corort_wait wait = corort_wait_of(CORORT_WAIT_UNTIL, 0);
    wait.as.ready = ready;
    return wait;
}

/* As rt.wait, for what the id names:
 * - a task, timer, tween, job, combinator or promise: waits for its end;
 * - a scope: waits until it is empty;
 * - a signal or a channel: waits for its next fire or value;
 * - any other retained Lua value: waits as rt.wait does for that value.
 * Where rt.wait would raise, as for a failure or a kill, the waiting task fails.
 *
 * An id that has ended and was not retained counts as done with no results, because its outcome is gone.
 * There is one exception, so that a task can start something and then wait for it: the runtime keeps the
 * outcome of the most recent id that ended inside the call that started it. */
static inline corort_wait corort_wait_for(corort_id id) {
    corort_wait wait = corort_wait_of(CORORT_WAIT_FOR, 0);
    wait.as.id = id;
    return wait;
}

/* As handle:join(): gives the status as a string, then the results or the error. The wait never fails. */
static inline corort_wait corort_wait_join(corort_id id) {
    corort_wait wait = corort_wait_for(id);
    wait.kind = CORORT_WAIT_JOIN;
    return wait;
}

/* Waits until a channel has room for a value, or is closed. */
static inline corort_wait corort_wait_room(corort_id channel) {
    corort_wait wait = corort_wait_for(channel);
    wait.kind = CORORT_WAIT_ROOM;
    return wait;
}

/* As a pcall around the wait: an error does not fail the task, and corort_get_caught gives its message. */
static inline corort_wait corort_wait_caught(corort_wait wait) {
    wait.flags |= CORORT_WAIT_IS_CAUGHT;
    return wait;
}

/* As rt.skippable: a skip ends the wait at once, with no results. */
static inline corort_wait corort_wait_skippable(corort_wait wait) {
    wait.flags |= CORORT_WAIT_IS_SKIPPABLE;
    return wait;
}

/* These functions start a combinator, as rt.all, rt.race, rt.any and rt.timeout do. Wait for its id with
 * corort_wait_for. When it ends, it kills the tasks, timers, tweens and jobs among its entries. An entry's
 * `ready` function receives options->user.
 *
 * The first result of a race or an any is the index of the winner, from 1. The first result of a timeout is
 * whether the entry ended in time. */
CORORT_API corort_status corort_all(corort *rt, const corort_wait *entries, size_t count,
                                    const corort_spawn_options *options, corort_id *id);
CORORT_API corort_status corort_race(corort *rt, const corort_wait *entries, size_t count,
                                     const corort_spawn_options *options, corort_id *id);
CORORT_API corort_status corort_any(corort *rt, const corort_wait *entries, size_t count,
                                    const corort_spawn_options *options, corort_id *id);
CORORT_API corort_status corort_timeout(corort *rt, double seconds, corort_wait entry,
                                        const corort_spawn_options *options, corort_id *id);

/* ---- Inside a native task ---------------------------------------------------------------------------- */

/* Gets the values that the task's last wait gave, in the same way as corort_get_results. A wait for time or
 * frames gives no values: use corort_dt. Strings last until the task returns. */
CORORT_API corort_status corort_get_received(corort *rt, corort_value *values, size_t capacity,
                                             size_t *count);
/* As corort_get_received, but pushes the values on L. */
CORORT_API corort_status corort_push_received(corort *rt, struct lua_State *L, int *count);

/* Gets the message of the error that the task's last wait caught, or NULL if there was none. The message
 * lasts until the task returns. */
CORORT_API corort_status corort_get_caught(corort *rt, const char **message);

/* Sets the results that the task's waiters get if it ends with corort_wait_done. */
CORORT_API corort_status corort_set_results(corort *rt, const corort_value *values, size_t count);

/* Makes the task fail when it returns, as if it had raised a Lua error. This also works in a `ready`
 * function, and in the callback of a timer, tween or listener. */
CORORT_API corort_status corort_fail(corort *rt, const char *message);

/* Fails the task. Use it as `return corort_wait_fail(rt, "no path to the door");` */
static inline corort_wait corort_wait_fail(corort *rt, const char *message) {
    return corort_fail(rt, message) == CORORT_OK ? corort_wait_done() : corort_wait_for(0);
}

CORORT_END_C
#endif
