/* Scopes, and the speed of time. corort_kill, corort_pause and the rest of tasks.h take a scope's id too. */
#ifndef CORORT_SCOPES_H
#define CORORT_SCOPES_H

#include "tasks.h"

CORORT_BEGIN_C

typedef struct corort_scope_options {
    size_t size;
    const char *name;
    corort_id owner;        /* A scope or a task. Default: rt.root. */
    corort_segment segment; /* The default segment of what is started in the scope. */
    bool unscaled;          /* Ignores the time scales of its owners and of the game. */
    const char *file;       /* With `line`, where it was made, for listings. */
    int line;
} corort_scope_options;

/* Makes a scope, as rt.scope(). It lasts until it is killed, and then leaves nothing behind. */
CORORT_API corort_status corort_create_scope(corort *rt, const corort_scope_options *options,
                                             corort_id *scope);

/* Gets the id of rt.group(name), or of rt.root if `name` is NULL. */
CORORT_API corort_status corort_get_group(corort *rt, const char *name, corort_id *scope);
/* Gets the id of rt.service(name). */
CORORT_API corort_status corort_get_service(corort *rt, const char *name, corort_id *scope);

/* Kills all that a scope owns, and leaves it usable. */
CORORT_API corort_status corort_clear(corort *rt, corort_id scope);

/* Counts the tasks, timers, tweens and jobs under a scope. corort_wait_for waits until there are none. */
CORORT_API corort_status corort_count_in(corort *rt, corort_id scope, size_t *count);

/* As scope:hold(): pauses a scope until the hold is killed. The hold belongs to options->owner. */
CORORT_API corort_status corort_hold(corort *rt, corort_id scope, const corort_spawn_options *options,
                                     corort_id *hold);
/* As scope:hold(scale): multiplies a scope's speed until the hold is killed. */
CORORT_API corort_status corort_hold_scaled(corort *rt, corort_id scope, double scale,
                                            const corort_spawn_options *options, corort_id *hold);

typedef struct corort_skip_options {
    size_t size;
    double seconds; /* The most seconds to play. Default: 600. */
    bool paused;    /* Plays the scope even if it is paused or held. It is still paused afterwards. */
} corort_skip_options;

/* As scope:skip(): plays the scope's future now. *stopped_on is NULL if the skip reached the end. Otherwise
 * it is a text that says what the skip stopped on and where, and lasts until the next call of this API.
 * `stopped_on` may be NULL. */
CORORT_API corort_status corort_skip(corort *rt, corort_id scope, const corort_skip_options *options,
                                     const char **stopped_on);
/* As rt.skipping(). */
CORORT_API bool corort_skipping(const corort *rt);

/* Sets the speed of time for a scope, task, timer or tween and all that it owns. The scale must be finite,
 * and 0 or more. */
CORORT_API corort_status corort_set_time_scale(corort *rt, corort_id id, double scale);
CORORT_API corort_status corort_get_time_scale(corort *rt, corort_id id, double *scale);

/* As rt.set_time_scale: sets the speed of time for the whole game, from the next frame. */
CORORT_API corort_status corort_set_game_time_scale(corort *rt, double scale);
CORORT_API double corort_game_time_scale(const corort *rt);

/* As rt.time(), on the clock of the calling task or callback, or else of rt.root. Returns 0 if `rt` is
 * NULL. */
CORORT_API double corort_time(const corort *rt);
/* As rt.dt(), on the same clock as corort_time. For a lazy native task that waited for the next frame, it is
 * the length of that wait. Returns 0 if `rt` is NULL. */
CORORT_API CORORT_ONLY_READS double corort_dt(const corort *rt);

CORORT_END_C
#endif
