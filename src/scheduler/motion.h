/* Changing how time passes for a node and all that it owns: pause, time scale, holds, and the move to another
 * timeline. A clock's own time never jumps, and what came due during a pause runs when it ends. */
#ifndef CORORT_SCHEDULER_MOTION_H
#define CORORT_SCHEDULER_MOTION_H

#include "scheduler/scheduler.h"

/* The node's own clock, made now if it shared one. NULL without memory. */
struct clock *clock_own(struct scheduler *scheduler, struct node *node);
void clock_free(struct scheduler *scheduler, struct clock *clock);

/* To be called after changing a clock's own settings; reaches the clocks under it. */
void clock_update(struct scheduler *scheduler, struct clock *top);
/* Puts a clock, and those under it, on another timeline. Their own time does not jump. */
void clock_move(struct scheduler *scheduler, struct clock *top, struct timeline *timeline);

/* False without memory. */
bool clock_set_paused(struct scheduler *scheduler, struct node *node, bool paused);
bool clock_set_scale(struct scheduler *scheduler, struct node *node, double scale);
/* Lets a clock that is being skipped run, whatever pauses it or those above it. */
void clock_ignore_pause(struct scheduler *scheduler, struct clock *clock);
/* For a scope that has just been made. */
bool clock_set_unscaled(struct scheduler *scheduler, struct node *node);

/* Puts time back to 0, and ends every pause and scale. For between frames, when only scopes are left. */
void clocks_restart(struct scheduler *scheduler);

/* A negative scale pauses. */
void clock_add_hold(struct scheduler *scheduler, struct clock *clock, struct node *hold, double scale);
void clock_release_hold(struct scheduler *scheduler, struct node *hold);

/* Has the clock keep what the hold does to it for good. The hold, which scales, is to be ended next. */
void clock_absorb_hold(struct node *hold);

/* Whether clock_hand_down may be used on a node that has a clock of its own and one child. */
bool clock_can_hand_down(const struct node *node);
/* Leaves the node's scale to its child, whose time goes on as before. The node is to be freed next. */
void clock_hand_down(struct scheduler *scheduler, struct node *node);

#endif
