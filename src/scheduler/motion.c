/* How a change of a setting reaches the clocks. Read the openings of clock.h and motion.h first.
 *
 * A clock has settings, which the public functions here change. Its motion follows from those settings and
 * from the clock above it. Its line follows from the motion, and is all that a reader of the time needs:
 *
 *     own_pause, own_scale,      motion_for     timeline, base,    set_motion     origin, source,
 *     own_unscaled, holds,     ------------->   speed, stopped,  ------------->   the alarms of
 *     the parent's motion                       ignores_scales                    its sleepers
 *
 * update_clocks takes these two steps for a clock and then for the clocks below it, parents first.
 *
 * A clock's own time must never jump. So set_motion does not tilt the old line, but starts a new line at the
 * point that the old one has reached:
 *
 *     the clock's |                            /
 *     own time    |                           /      o  an origin: the motion changed here
 *     (inner)     |                 o--------o
 *                 |          _..--''
 *                 |   o..--''
 *                 +---+-------------+--------+-----  the time of its base or timeline (outer)
 *                       speed 0.5    stopped   speed 2
 *
 * Deadlines are in the clock's own time, so they stay valid. Only the alarms, which are in outer time, move.
 *
 * Normally a clock's speed includes the scales of all the clocks above it, so a change must visit all the
 * clocks below. A base ends that walk, because the speeds below it are relative to its own time:
 *
 *                                  without a base               with `level` as a base
 *     root            scale 1      speed 1                      speed 1
 *      `- level       scale 0.5    speed 0.5                    speed 0.5
 *          |- enemy   scale 4      speed 2 on the timeline      speed 4 on `level`
 *          `- ...     (thousands)  change when `level` does     stay as they are
 *
 * A skip (skip.h) moves a clock and those below it to another timeline. The top clock of the skip keeps its
 * parent, but takes nothing from it except a pause. */
#include "scheduler/motion.h"

#include "scheduler/wait.h"

#include <string.h>

enum {
    MOST_NESTED_BASES = 8, /* Reading a clock reads every base above it, so their number is limited. */
    CROWDED_ANCESTORS = 8, /* A new clock adds to the crowding of this many clocks above it. */
    FEW_HOLDS = 16,        /* Up to this many scaling holds are multiplied anew at each change. */
};

/* ---- From the settings to a motion ---- */

/* A motion says how a clock's time passes. Its members mean the same as in struct clock. */
struct motion {
    struct timeline *timeline;
    struct clock *base;
    double speed;
    bool stopped, ignores_scales;
};

/* Returns the clock's own scale times the scales of its holds. The running product keeps the rounding errors
 * of holds that have ended, so it is used only if there are too many holds to multiply anew. */
static double scale_with_holds(const struct clock *clock) {
    if (clock->scaling_holds.factors > FEW_HOLDS)
        return limited_product(clock->own_scale, product_value(&clock->scaling_holds));
    double scale = clock->own_scale;
    struct list *link = clock->holds.next;
    for (uint32_t i = 0; i < clock->scaling_holds.factors; i++, link = link->next)
        scale = limited_product(scale, node_of_link(link)->hold_scale);
    return scale;
}

/* Returns the motion that a clock should have on `timeline`. Its parent must be up to date. */
static struct motion motion_for(const struct clock *clock, struct timeline *timeline) {
    struct clock *parent = clock->parent;
    struct motion motion = {.timeline = timeline,
                            .speed = 1,
                            .stopped = clock->own_pause || clock->pausing_holds,
                            .ignores_scales = clock->own_unscaled};

    /* The top clock of a skip runs at speed 1, whatever its scales are. */
    bool is_top_of_skip = parent && parent->timeline != timeline;
    if (is_top_of_skip) {
        motion.stopped = (motion.stopped || clock_is_paused(parent)) && !clock->pause_ignored;
        return motion;
    }

    double inherited_scale = clock->absorbed_scale;
    if (parent && parent->is_base) {
        /* The parent's pause and speed are already in the parent's time, so they are not copied. */
        motion.base = parent;
    } else if (parent) {
        motion.base = parent->base;
        motion.stopped |= parent->stopped;
        motion.ignores_scales |= parent->ignores_scales;
        if (!clock->own_unscaled) inherited_scale = limited_product(inherited_scale, parent->speed);
    }
    motion.speed = limited_product(scale_with_holds(clock), inherited_scale);
    return motion;
}

/* ---- From a motion to a line ---- */

static bool has_motion(const struct clock *clock, struct motion motion) {
    return motion.timeline == clock->timeline && motion.base == clock->base && motion.speed == clock->speed &&
           motion.stopped == clock->stopped && motion.ignores_scales == clock->ignores_scales;
}

/* Chooses the outer measure that drives each of the clock's measures. Usually that is the same measure. An
 * unscaled clock must avoid the scales outside it, so its game time follows real time, and its fixed time
 * follows a fixed time that no base has scaled. */
static void choose_sources(struct clock *clock) {
    enum measure unscaled_fixed = clock->base ? MEASURE_UNSCALED_FIXED : MEASURE_FIXED;
    for (int measure = 0; measure < MEASURE_COUNT; measure++) clock->source[measure] = (uint8_t)measure;
    clock->source[MEASURE_GAME] = clock->ignores_scales ? MEASURE_REAL : MEASURE_GAME;
    clock->source[MEASURE_FIXED] = clock->ignores_scales ? unscaled_fixed : MEASURE_FIXED;
    clock->source[MEASURE_UNSCALED_FIXED] = unscaled_fixed;
}

/* Stores a motion in the clock, and starts its line at the current outer time. The caller sets the other half
 * of each origin, `inner`, and the speeds in `began`. */
static void start_line(struct clock *clock, struct motion motion) {
    clock->timeline = motion.timeline;
    clock->base = motion.base;
    clock->speed = motion.speed;
    clock->stopped = motion.stopped;
    clock->ignores_scales = motion.ignores_scales;
    clock->needs_slow_path = motion.stopped || motion.base;
    choose_sources(clock);
    for (int span = 0; span < SPAN_COUNT; span++)
        clock->began[span].number = timeline_span_number(motion.timeline, span);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        clock->origin[measure].outer = clock_outer_now(clock, measure);
}

/* Returns the speed to keep in `began` when a clock takes a new motion. The dt of the current frame or step
 * was fixed when it began, so the rate of that moment must be kept. */
static double starting_speed_for(const struct clock *clock, struct motion motion, enum span span) {
    /* The frames of another timeline have nothing to do with the old speed. */
    if (motion.timeline != clock->timeline) return motion.speed;
    if (motion.base == clock->base) return clock_starting_speed(clock, span);

    /* The base changes, so the old rate must be expressed as a speed on the new base. The new speed is used
     * as it is if the base's rate is 0, or if it gives exactly the old rate, which a division might round. */
    double rate = clock_starting_rate(clock, span);
    double base_rate = motion.base && !motion.ignores_scales ? clock_starting_rate(motion.base, span) : 1;
    return base_rate == 0 || motion.speed * base_rate == rate ? motion.speed : rate / base_rate;
}

/* Queues the nodes that came due while the clock was stopped. A node may since have moved to another clock
 * that is paused. That is harmless, because a pass checks each node before it runs. */
static void release_due_nodes(struct scheduler *scheduler, struct clock *clock) {
    while (!list_empty(&clock->due_in_pause))
        wait_release(scheduler, node_of_link(list_pop(&clock->due_in_pause)));
}

/* Gives one clock a new motion, without a jump in its time. Returns false if it already had that motion. */
static bool set_motion(struct scheduler *scheduler, struct clock *clock, struct motion motion) {
    if (has_motion(clock, motion)) return false;
    if (clock->changed_at != scheduler->mark) clock->was_stopped = clock->stopped;
    clock->changed_at = scheduler->mark;

    /* These steps need the old line, which also says in which queues the alarms are. */
    sleepers_clear_alarms(clock);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        clock->origin[measure].inner = clock_now(clock, measure);
    for (int span = 0; span < SPAN_COUNT; span++)
        clock->began[span].speed = starting_speed_for(clock, motion, span);

    start_line(clock, motion);
    sleepers_set_alarms(scheduler, clock);
    if (!clock->stopped) release_due_nodes(scheduler, clock);
    return true;
}

/* ---- Updating a tree of clocks ---- */

/* A change of a setting needs only VISIT_AFFECTED. A change of a timeline or a base needs VISIT_ALL. */
enum clock_visit { VISIT_AFFECTED, VISIT_ALL };

/* Returns whether any clock below `clock` may need a new motion, now that `clock` is up to date. */
static bool may_affect_below(const struct scheduler *scheduler, const struct clock *clock, bool changed) {
    /* The top clock of a skip keeps a copy of its ancestors' pause. So while there is any skip, the walk
     * passes through bases and through unchanged clocks on a base, to bring that copy up to date. */
    if (clock->is_base) return scheduler->skips > 0;
    return changed || (scheduler->skips && clock->base);
}

/* Brings the motion of `top` and the clocks below it up to date, and puts them on `timeline`. A clock that is
 * not on the old timeline of `top` belongs to a skip of its own, and stays on that skip's timeline. */
static void update_clocks(struct scheduler *scheduler, struct clock *top, struct timeline *timeline,
                          enum clock_visit visit) {
    const struct timeline *from = top->timeline;
    bool descend = true;
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, descend)) {
        struct timeline *to = clock->timeline == from ? timeline : clock->timeline;
        bool changed = set_motion(scheduler, clock, motion_for(clock, to));
        descend = visit == VISIT_ALL || may_affect_below(scheduler, clock, changed);
    }
}

void clock_update(struct scheduler *scheduler, struct clock *top) {
    update_clocks(scheduler, top, top->timeline, VISIT_AFFECTED);
}

void clock_move(struct scheduler *scheduler, struct clock *top, struct timeline *timeline) {
    update_clocks(scheduler, top, timeline, VISIT_ALL);
}

/* ---- Choosing bases ---- */

static int bases_above(const struct clock *clock) {
    int count = 0;
    while ((clock = clock->base)) count++;
    return count;
}

NOINLINE void clock_try_make_base(struct scheduler *scheduler, struct clock *top) {
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, true))
        if (clock->timeline != &scheduler->main || bases_above(clock) + clock->is_base >= MOST_NESTED_BASES)
            return;
    if (!sleepers_open_base(scheduler, top)) return;
    top->is_base = true;
    update_clocks(scheduler, top, top->timeline, VISIT_ALL);
}

/* Counts a new child of `clock`, and makes a base of the first clock on the way up that is crowded enough.
 *
 * Freeing a clock does not lower the count, because that would make the choice depend on the collector. A
 * child counts twice as much as a deeper clock, so that the crowded clock itself becomes the base, and not
 * every clock above it. */
static void note_crowding(struct scheduler *scheduler, struct clock *clock) {
    uint32_t enough = 2 * scheduler->settings.clocks_for_a_base;
    for (int level = 0; level < CROWDED_ANCESTORS && clock->parent && !clock->is_base; level++) {
        clock->crowding += level ? 1 : 2;
        if (clock->crowding >= enough) {
            clock->crowding = 0;
            clock_try_make_base(scheduler, clock);
            return;
        }
        clock = clock->parent;
    }
}

/* ---- Making and freeing clocks ---- */

/* Node B gets a clock of its own like this, where [n] is the clock that a node uses:
 *
 *     A [1]                        A [1]
 *      `- B [1]                     `- B [3]           Clock 3 is new, and is a child of clock 1.
 *          |- C [1]       -->           |- C [3]       C shared clock 1, so it moves to clock 3.
 *          `- D [2]                     `- D [2]       D keeps clock 2, which becomes a child of clock 3.
 */

static void adopt_clock(struct clock *parent, struct clock *child) {
    list_remove(&child->sibling);
    list_append(&parent->children, &child->sibling);
    child->parent = parent;
}

/* Returns a clock that has default settings, but no line and no parent yet, or NULL if there is no memory. */
static struct clock *allocate_clock(struct scheduler *scheduler, struct node *owner) {
    struct clock *clock = heap_resize(scheduler->heap, NULL, 0, sizeof *clock);
    if (!clock) return NULL;
    *clock = (struct clock){
        .began = {{.speed = 1}, {.speed = 1}}, .own_scale = 1, .absorbed_scale = 1, .owner = owner};
    list_init(&clock->holds);
    list_init(&clock->due_in_pause);
    list_init(&clock->children);
    list_init(&clock->sibling);
    return clock;
}

/* Makes a new clock show the same time as its parent, so that the deadlines that move to it stay valid. */
static void start_at_parent_time(struct clock *clock, struct clock *parent) {
    if (parent->is_base) {
        start_line(clock, (struct motion){.timeline = parent->timeline, .base = parent, .speed = 1});
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            clock->origin[measure].inner = clock->origin[measure].outer;
    } else {
        /* The members before `sleepers` are the motion and the line. */
        memcpy(clock, parent, offsetof(struct clock, sleepers));
    }
}

/* Moves one node to a clock that shows the same time as its old clock. */
static void move_node_to_clock(struct scheduler *scheduler, struct node *node, struct clock *clock) {
    if (node->location != LOCATION_ASLEEP) {
        node->clock = clock;
        return;
    }
    /* A sleeper needs a different ticket, to make its entry on the old clock stale. */
    uint64_t ticket = scheduler_ticket_after(scheduler, node->ticket);
    wait_cancel(node);
    node->clock = clock;
    node->ticket = ticket;
    if (!sleepers_add(scheduler, node)) wait_without_memory(scheduler, node);
}

/* Hands `top` and all that it owns from the clock `shared` over to `clock`, as in the drawing above. */
static void move_subtree_to_clock(struct scheduler *scheduler, struct node *top, const struct clock *shared,
                                  struct clock *clock) {
    bool descend = true;
    for (struct node *node = top; node; node = node_walk(top, node, descend)) {
        descend = node->clock == shared;
        if (descend)
            move_node_to_clock(scheduler, node, clock);
        else
            adopt_clock(clock, node->clock);
    }
}

NOINLINE struct clock *clock_own(struct scheduler *scheduler, struct node *node) {
    struct clock *shared = node->clock;
    if (shared && shared->owner == node) return shared;
    struct clock *clock = allocate_clock(scheduler, node);
    if (!clock) return NULL;
    if (!shared) { /* Only the top node of a new scheduler has no clock. */
        start_line(clock, (struct motion){.timeline = &scheduler->main, .speed = 1});
        return node->clock = clock;
    }
    start_at_parent_time(clock, shared);
    adopt_clock(shared, clock);
    move_subtree_to_clock(scheduler, node, shared, clock);
    note_crowding(scheduler, shared);
    return clock;
}

NOINLINE void clock_free(struct scheduler *scheduler, struct clock *clock) {
    release_due_nodes(scheduler, clock);
    while (!list_empty(&clock->children))
        adopt_clock(clock->parent, CONTAINER_OF(clock->children.next, struct clock, sibling));
    list_remove(&clock->sibling);
    sleepers_free(scheduler, clock);
    heap_free(scheduler->heap, clock, sizeof *clock);
}

/* ---- Pausing and scaling ---- */

bool clock_set_paused(struct scheduler *scheduler, struct node *node, bool paused) {
    /* A node that shares a clock has no pause of its own to end. */
    if (!paused && node->clock->owner != node) return true;
    struct clock *clock = clock_own(scheduler, node);
    if (!clock) return false;
    clock->own_pause = paused;
    clock_update(scheduler, clock);
    return true;
}

bool clock_set_scale(struct scheduler *scheduler, struct node *node, double scale) {
    struct clock *clock = clock_own(scheduler, node);
    if (!clock) return false;
    clock->own_scale = scale;
    clock_update(scheduler, clock);
    return true;
}

bool clock_set_unscaled(struct scheduler *scheduler, struct node *node) {
    struct clock *clock = clock_own(scheduler, node);
    if (!clock) return false;
    clock->own_unscaled = true;
    clock_update(scheduler, clock);
    /* The scope is new, so it never ran at the speed that it copied from its parent. */
    clock_backdate_speed(clock);
    return true;
}

void clock_ignore_pause(struct scheduler *scheduler, struct clock *clock) {
    clock->pause_ignored = true;
    clock_update(scheduler, clock);
    /* A node that came due in the pause may be listed on a clock above: on a base, or on the clock that it
     * shared at the time. That clock is still stopped, so the update has not released the node. */
    for (struct clock *above = clock->parent; above; above = above->parent) {
        for (struct list *link = above->due_in_pause.next, *next; link != &above->due_in_pause; link = next) {
            next = link->next;
            if (clock_is_paused(node_of_link(link)->clock)) continue;
            list_remove(link);
            wait_release(scheduler, node_of_link(link));
        }
    }
}

void clocks_restart(struct scheduler *scheduler) {
    /* The settings are reset first, because an update reads the old time and writes new origins. */
    struct clock *top = scheduler->top->clock;
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, true)) {
        clock->own_pause = false;
        clock->own_scale = clock->absorbed_scale = 1;
        clock_update(scheduler, clock);
        sleepers_forget_time(scheduler, clock);
    }
    timeline_close(&scheduler->main, scheduler->heap);
    timeline_init(&scheduler->main);
    deadline_queue_close(&scheduler->merge, scheduler->heap);
    scheduler->shrunk_in = 0; /* It is a frame number, and those start again. */
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, true)) {
        memset(clock->origin, 0, sizeof clock->origin);
        memset(clock->began, 0, sizeof clock->began);
        clock_backdate_speed(clock);
    }
}

void clocks_jump(struct scheduler *scheduler, const struct timeline *time,
                 bool (*goes_on)(const struct node *node)) {
    struct clock *top = scheduler->top->clock;
    bool is_going_on = false;
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, true)) {
        sleepers_clear_alarms(clock);
        if (clock->parent == top) is_going_on = goes_on(clock->owner);
        for (int measure = 0; measure < MEASURE_COUNT && is_going_on && !clock->base; measure++)
            clock->origin[measure].outer +=
                time->now[clock->source[measure]] - scheduler->main.now[clock->source[measure]];
        for (int span = 0; span < SPAN_COUNT && is_going_on; span++)
            clock->began[span].number +=
                timeline_span_number(time, span) - timeline_span_number(&scheduler->main, span);
    }
    /* The members before `steps_left` are those that last from one frame to the next. */
    memcpy(&scheduler->main, time, offsetof(struct timeline, steps_left));
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        deadline_queue_close(&scheduler->main.alarms[measure], scheduler->heap);
    scheduler->shrunk_in = 0;
    sleepers_restore_alarms(scheduler);
}

/* ---- Holds ---- */

/* Scaling holds go to the front of the list, so that scale_with_holds need not pass over pausing holds. */
void clock_add_hold(struct scheduler *scheduler, struct clock *clock, struct node *hold, double scale) {
    hold->hold_scale = scale;
    hold->hold_clock = clock;
    if (scale < 0) {
        clock->pausing_holds++;
        list_append(&clock->holds, &hold->link);
    } else {
        product_change(&clock->scaling_holds, scale, 1);
        list_prepend(&clock->holds, &hold->link);
    }
    clock_update(scheduler, clock);
}

static void remove_hold(struct node *hold) {
    list_remove(&hold->link);
    if (hold->hold_scale < 0)
        hold->hold_clock->pausing_holds--;
    else
        product_change(&hold->hold_clock->scaling_holds, hold->hold_scale, -1);
}

NOINLINE void clock_release_hold(struct scheduler *scheduler, struct node *hold) {
    if (list_empty(&hold->link)) return;
    remove_hold(hold);
    clock_update(scheduler, hold->hold_clock);
}

/* The scale only moves from one factor of the speed to another, so the clock needs no update. */
void clock_absorb_hold(struct node *hold) {
    remove_hold(hold);
    hold->hold_clock->absorbed_scale = limited_product(hold->hold_clock->absorbed_scale, hold->hold_scale);
}

/* ---- Splicing the owner of a clock out of the tree ---- */

/* A child can absorb a scale, but not a pause or a hold. It also must not be the top of a skip. */
bool clock_can_hand_down(const struct node *node) {
    const struct clock *clock = node->clock;
    return !clock->own_pause && !clock->pausing_holds && list_empty(&clock->holds) &&
           node->newest_child->clock->timeline == clock->timeline;
}

/* The scale goes to `absorbed_scale`, because scripts can read and replace the child's `own_scale`. */
NOINLINE void clock_hand_down(struct scheduler *scheduler, struct node *node) {
    struct clock *clock = node->clock, *child_clock = node->newest_child->clock;
    bool child_shares_clock = child_clock == clock;
    if (clock->is_base && !child_shares_clock) {
        /* The clock is about to be freed, so the clocks below must stop running on its time. */
        clock->is_base = false;
        update_clocks(scheduler, clock, clock->timeline, VISIT_ALL);
    }
    double scale = limited_product(clock->own_scale, clock->absorbed_scale);
    if (child_shares_clock) {
        /* The child takes the clock over, so node_free will not free it. */
        clock->owner = node->newest_child;
        clock->own_scale = 1;
        clock->absorbed_scale = scale;
        node->clock = node->parent->clock;
    } else if (!child_clock->own_unscaled) {
        /* The child must keep its speed without this parent. If the parent ignored outer scales, the child
         * must now do so itself. An unscaled child took nothing from the parent. */
        child_clock->absorbed_scale = limited_product(child_clock->absorbed_scale, scale);
        child_clock->own_unscaled = clock->own_unscaled;
    }
}
