#include "scheduler/motion.h"

#include "scheduler/wait.h"

#include <string.h>

enum {
    MOST_NESTED_BASES = 8, /* reading a clock goes through each */
    CROWDED_ANCESTORS = 8, /* how far up a new clock is counted */
    FEW_HOLDS = 16,
};

struct motion {
    struct timeline *timeline;
    struct clock *base;
    double speed;
    bool stopped, ignores_scales;
};

static void draw_line(struct clock *clock, struct motion motion) {
    clock->timeline = motion.timeline;
    for (int span = 0; span < SPAN_COUNT; span++)
        clock->began[span].number = timeline_span_number(motion.timeline, span);
    clock->base = motion.base;
    clock->speed = motion.speed;
    clock->stopped = motion.stopped;
    clock->ignores_scales = motion.ignores_scales;
    clock->unusual = motion.stopped || motion.base;
    enum measure unscaled_fixed = motion.base ? MEASURE_UNSCALED_FIXED : MEASURE_FIXED;
    for (int measure = 0; measure < MEASURE_COUNT; measure++) clock->source[measure] = (uint8_t)measure;
    clock->source[MEASURE_GAME] = motion.ignores_scales ? MEASURE_REAL : MEASURE_GAME;
    clock->source[MEASURE_FIXED] = motion.ignores_scales ? unscaled_fixed : MEASURE_FIXED;
    clock->source[MEASURE_UNSCALED_FIXED] = unscaled_fixed;
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        clock->origin[measure].outer = clock_outer_now(clock, measure);
}

static void update_under(struct scheduler *scheduler, struct clock *top, struct timeline *timeline, bool all);

static int bases_above(const struct clock *clock) {
    int count = 0;
    while ((clock = clock->base)) count++;
    return count;
}

/* Being a base only saves time, so it may be refused. */
static NOINLINE void make_base(struct scheduler *scheduler, struct clock *top) {
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, true))
        if (clock->timeline != &scheduler->main || bases_above(clock) + clock->is_base >= MOST_NESTED_BASES)
            return;
    if (!sleepers_open_base(scheduler, top)) return;
    top->is_base = true;
    update_under(scheduler, top, top->timeline, true);
}

/* It counts the clocks that were ever made, since how many are left depends on the collector. One right under
 * a clock counts double, so that the clock that is truly crowded becomes a base, and not all above it. */
static void note_crowding(struct scheduler *scheduler, struct clock *clock) {
    uint32_t enough = 2 * scheduler->settings.clocks_for_a_base;
    for (int level = 0; level < CROWDED_ANCESTORS && clock->parent && !clock->is_base; level++) {
        clock->crowding += level ? 1 : 2;
        if (clock->crowding >= enough) {
            clock->crowding = 0;
            make_base(scheduler, clock);
            return;
        }
        clock = clock->parent;
    }
}

static void adopt(struct clock *parent, struct clock *child) {
    list_remove(&child->sibling);
    list_append(&parent->children, &child->sibling);
    child->parent = parent;
}

static void change_clock(struct scheduler *scheduler, struct node *node, struct clock *clock) {
    if (node->place != PLACE_ASLEEP) {
        node->clock = clock;
        return;
    }
    /* The next ticket makes the old entry stale and keeps the node's place among equal deadlines. */
    uint64_t ticket = node->ticket + 1;
    wait_cancel(node);
    node->clock = clock;
    node->ticket = ticket % TICKET_STEP ? ticket : scheduler_ticket(scheduler);
    if (!sleepers_add(scheduler, node)) wait_without_memory(scheduler, node);
}

NOINLINE struct clock *clock_own(struct scheduler *scheduler, struct node *node) {
    struct clock *shared = node->clock;
    if (shared && shared->owner == node) return shared;
    struct clock *clock = heap_resize(scheduler->heap, NULL, 0, sizeof *clock);
    if (!clock) return NULL;
    *clock =
        (struct clock){.began = {{.speed = 1}, {.speed = 1}}, .own_scale = 1, .left_scale = 1, .owner = node};
    list_init(&clock->holds);
    list_init(&clock->due_in_pause);
    list_init(&clock->children);
    list_init(&clock->sibling);
    if (!shared) {
        draw_line(clock, (struct motion){.timeline = &scheduler->main, .speed = 1});
        return node->clock = clock;
    }

    /* It starts with the same time, so the deadlines that move to it mean what they meant. */
    if (shared->is_base) {
        draw_line(clock, (struct motion){.timeline = shared->timeline, .base = shared, .speed = 1});
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            clock->origin[measure].inner = clock->origin[measure].outer;
    } else {
        memcpy(clock, shared, offsetof(struct clock, sleepers));
    }
    adopt(shared, clock);
    bool descend = true;
    for (struct node *below = node; below; below = node_walk(node, below, descend)) {
        descend = below->clock == shared;
        if (descend)
            change_clock(scheduler, below, clock);
        else
            adopt(clock, below->clock);
    }
    note_crowding(scheduler, shared);
    return clock;
}

/* Nodes may wait here that have since got a clock of their own; each is checked again when it is due. */
static void release_due(struct scheduler *scheduler, struct clock *clock) {
    while (!list_empty(&clock->due_in_pause))
        wait_release(scheduler, node_of_link(list_pop(&clock->due_in_pause)));
}

NOINLINE void clock_free(struct scheduler *scheduler, struct clock *clock) {
    release_due(scheduler, clock);
    while (!list_empty(&clock->children))
        adopt(clock->parent, CONTAINER_OF(clock->children.next, struct clock, sibling));
    list_remove(&clock->sibling);
    sleepers_free(scheduler, clock);
    heap_free(scheduler->heap, clock, sizeof *clock);
}

/* A few are multiplied afresh, which leaves no trace of those that have ended. */
static double held_scale(const struct clock *clock) {
    if (clock->scaling_holds.factors > FEW_HOLDS)
        return limited_product(clock->own_scale, product_value(&clock->scaling_holds));
    double scale = clock->own_scale;
    struct list *link = clock->holds.next;
    for (uint32_t i = 0; i < clock->scaling_holds.factors; i++, link = link->next)
        scale = limited_product(scale, node_of_link(link)->hold_scale);
    return scale;
}

static struct motion motion_for(const struct clock *clock, struct timeline *timeline) {
    struct clock *parent = clock->parent;
    struct motion motion = {timeline, NULL, 1, clock->own_pause || clock->pausing_holds, clock->own_unscaled};
    if (parent && parent->timeline != timeline) { /* it is being skipped */
        motion.stopped = (motion.stopped || clock_is_paused(parent)) && !clock->pause_ignored;
        return motion;
    }
    double above = clock->left_scale;
    if (parent && parent->is_base) {
        motion.base = parent;
    } else if (parent) {
        motion.base = parent->base;
        motion.stopped |= parent->stopped;
        motion.ignores_scales |= parent->ignores_scales;
        if (!clock->own_unscaled) above = limited_product(above, parent->speed);
    }
    motion.speed = limited_product(held_scale(clock), above);
    return motion;
}

/* Whatever changes, the present frame or step keeps the speed with which it began. */
static double starting_speed_for(const struct clock *clock, struct motion motion, enum span span) {
    if (motion.timeline != clock->timeline) return motion.speed;
    if (motion.base == clock->base) return clock_starting_speed(clock, span);
    double rate = clock_starting_rate(clock, span);
    double of_base = motion.base && !motion.ignores_scales ? clock_starting_rate(motion.base, span) : 1;
    return of_base == 0 || motion.speed * of_base == rate ? motion.speed : rate / of_base;
}

/* Starts a new line from where the old one is now. Returns whether anything changed. */
static bool set_motion(struct scheduler *scheduler, struct clock *clock, struct motion motion) {
    if (motion.timeline == clock->timeline && motion.base == clock->base && motion.speed == clock->speed &&
        motion.stopped == clock->stopped && motion.ignores_scales == clock->ignores_scales)
        return false;
    sleepers_clear_alarms(clock);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        clock->origin[measure].inner = clock_now(clock, measure);
    for (int span = 0; span < SPAN_COUNT; span++)
        clock->began[span].speed = starting_speed_for(clock, motion, span);
    draw_line(clock, motion);
    sleepers_set_alarms(scheduler, clock);
    if (!clock->stopped) release_due(scheduler, clock);
    return true;
}

static void update_under(struct scheduler *scheduler, struct clock *top, struct timeline *timeline,
                         bool all) {
    const struct timeline *from = top->timeline;
    bool descend = true;
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, descend)) {
        struct timeline *to = clock->timeline == from ? timeline : clock->timeline;
        bool changed = set_motion(scheduler, clock, motion_for(clock, to));
        /* A clock that is being skipped has left its base, but is still paused with it. */
        descend =
            all || (clock->is_base ? scheduler->skips > 0 : changed || (scheduler->skips && clock->base));
    }
}

void clock_move(struct scheduler *scheduler, struct clock *top, struct timeline *timeline) {
    update_under(scheduler, top, timeline, true);
}

void clock_update(struct scheduler *scheduler, struct clock *top) {
    update_under(scheduler, top, top->timeline, false);
}

bool clock_set_paused(struct scheduler *scheduler, struct node *node, bool paused) {
    if (!paused && node->clock->owner != node) return true;
    struct clock *clock = clock_own(scheduler, node);
    if (!clock) return false;
    clock->own_pause = paused;
    clock_update(scheduler, clock);
    return true;
}

void clock_ignore_pause(struct scheduler *scheduler, struct clock *clock) {
    clock->pause_ignored = true;
    clock_update(scheduler, clock);
    /* What came due under it may be waiting on a clock above. */
    for (struct clock *above = clock->parent; above; above = above->parent) {
        for (struct list *link = above->due_in_pause.next, *next; link != &above->due_in_pause; link = next) {
            next = link->next;
            if (clock_is_paused(node_of_link(link)->clock)) continue;
            list_remove(link);
            wait_release(scheduler, node_of_link(link));
        }
    }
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
    clock_backdate_speed(clock); /* it never had another */
    return true;
}

void clocks_restart(struct scheduler *scheduler) {
    struct clock *top = scheduler->top->clock;
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, true)) {
        clock->own_pause = false;
        clock->own_scale = clock->left_scale = 1;
        clock_update(scheduler, clock);
        sleepers_forget_time(scheduler, clock);
    }
    timeline_close(&scheduler->main, scheduler->heap);
    timeline_init(&scheduler->main);
    deadline_queue_close(&scheduler->merge, scheduler->heap);
    scheduler->shrunk_in = 0;
    for (struct clock *clock = top; clock; clock = clock_walk(top, clock, true)) {
        memset(clock->origin, 0, sizeof clock->origin);
        memset(clock->began, 0, sizeof clock->began);
        clock_backdate_speed(clock);
    }
}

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

void clock_absorb_hold(struct node *hold) {
    remove_hold(hold);
    hold->hold_clock->left_scale = limited_product(hold->hold_clock->left_scale, hold->hold_scale);
}

bool clock_can_hand_down(const struct node *node) {
    const struct clock *clock = node->clock;
    return !clock->own_pause && !clock->pausing_holds && list_empty(&clock->holds) &&
           node->newest_child->clock->timeline == clock->timeline;
}

void clock_hand_down(struct scheduler *scheduler, struct node *node) {
    struct clock *clock = node->clock, *heir = node->newest_child->clock;
    if (clock->is_base && heir != clock) {
        clock->is_base = false;
        update_under(scheduler, clock, clock->timeline, true);
    }
    double scale = limited_product(clock->own_scale, clock->left_scale);
    if (heir == clock) {
        clock->owner = node->newest_child;
        clock->own_scale = 1;
        clock->left_scale = scale;
        node->clock = node->parent->clock;
    } else if (!heir->own_unscaled) {
        heir->left_scale = limited_product(heir->left_scale, scale);
        heir->own_unscaled = clock->own_unscaled;
    }
}
