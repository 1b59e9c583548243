/* Changing how time passes for a node and all that it owns: pauses, time scales, holds, and the move to
 * another timeline. clock.h explains clocks, and the opening of motion.c shows how a change reaches them.
 *
 * A hold is a node that pauses or scales a clock for as long as the hold is active. A clock may have many.
 *
 * Invariants:
 * - A clock's own time never jumps, except in clocks_restart and clocks_jump.
 * - A node that comes due during a pause runs when the pause ends.
 * - Nothing here runs a script. */
#ifndef CORORT_SCHEDULER_MOTION_H
#define CORORT_SCHEDULER_MOTION_H

#include "scheduler/scheduler.h"

/* ---- Making, updating and freeing clocks ---- */

/* Returns the node's own clock, and makes it if the node has shared a clock until now. Returns NULL if there
 * is no memory. */
struct clock *clock_own(struct scheduler *scheduler, struct node *node);

/* Frees a clock whose owner is being freed. The clock's children go to its parent. */
void clock_free(struct scheduler *scheduler, struct clock *clock);

/* Makes a clock a base. That only saves time, so this may give up. It does so if `top` or a clock below it is
 * being skipped, if bases would nest too deeply, or if there is no memory. */
void clock_try_make_base(struct scheduler *scheduler, struct clock *top);

/* Applies a change of a clock's settings to that clock and to the clocks below it. */
void clock_update(struct scheduler *scheduler, struct clock *top);

/* Puts a clock, and the clocks below it, on another timeline. Their queued nodes are the caller's to move. */
void clock_move(struct scheduler *scheduler, struct clock *top, struct timeline *timeline);

/* ---- Pausing and scaling ---- */

/* Sets or ends the node's own pause. Returns false if there is no memory. */
bool clock_set_paused(struct scheduler *scheduler, struct node *node, bool paused);

/* Sets the node's own time scale. Returns false if there is no memory. */
bool clock_set_scale(struct scheduler *scheduler, struct node *node, double scale);

/* Lets the top clock of a skip run until the skip ends, even if it or a clock above it is paused. */
void clock_ignore_pause(struct scheduler *scheduler, struct clock *clock);

/* Makes a new scope ignore the time scales above it. Returns false if there is no memory. */
bool clock_set_unscaled(struct scheduler *scheduler, struct node *node);

/* Puts time back to 0, and ends every pause and scale. Call this only between frames, when only scopes are
 * left. */
void clocks_restart(struct scheduler *scheduler);

/* Gives the main timeline the time, the counts and the scale of `time`, as a load does. The clocks of the
 * top's children for which `goes_on` is true, and all below them, keep their own time. Call this only between
 * frames. */
void clocks_jump(struct scheduler *scheduler, const struct timeline *time,
                 bool (*goes_on)(const struct node *node));

/* ---- Holds ---- */

/* Makes `hold` scale the clock, or pause it if `scale` is negative. */
void clock_add_hold(struct scheduler *scheduler, struct clock *clock, struct node *hold, double scale);

/* Ends the effect of a hold. Does nothing if the hold is on no clock, as after clock_absorb_hold. */
void clock_release_hold(struct scheduler *scheduler, struct node *hold);

/* Makes the effect of a scaling hold permanent. The caller must end the hold next. */
void clock_absorb_hold(struct node *hold);

/* ---- Splicing the owner of a clock out of the tree ---- */

/* Returns whether clock_hand_down may be used. The node must have its own clock and exactly one child. */
bool clock_can_hand_down(const struct node *node);

/* Passes the node's scale to its child, whose time goes on as before. The caller must free the node next. */
void clock_hand_down(struct scheduler *scheduler, struct node *node);

#endif
