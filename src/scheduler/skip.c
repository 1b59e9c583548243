#include "scheduler/skip.h"

#include "base/compiler.h"
#include "scheduler/motion.h"
#include "scheduler/wait.h"

/* ---- Moving a scope between timelines ---- */

/* Returns the rank of the node's run queue in the order in which the queues are moved, or -1 if the node is
 * in no run queue of this timeline. */
static flicks queue_rank(const struct timeline *timeline, const struct node *node) {
    const struct segment_queues *of = &timeline->queues[node->queued_for];
    const struct run_queue *queues[] = {&of->next_moving, &of->moving, &of->ready, &of->next};
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        if (run_queue_has(queues[i], node)) return (flicks)(node->queued_for * COUNT_OF(queues) + i);
    return -1;
}

static void requeue(struct scheduler *scheduler, struct node *node) {
    node->chain = 0;
    wait_release(scheduler, node);
}

/* Moves the scope's queued nodes to their new timeline, and keeps their order. This walks the scope and not
 * the queues, because the queues hold the nodes of the whole game. */
static void move_queued(struct scheduler *scheduler, struct node *scope, const struct timeline *from) {
    for (struct node *node = scope; (node = node_walk(scope, node, true));) {
        if (node->location != LOCATION_QUEUE) continue;
        struct deadline turn = {queue_rank(from, node), node->ticket, &node->ticket};
        if (turn.at >= 0 && !deadline_queue_push(&scheduler->merge, scheduler->heap, turn))
            requeue(scheduler, node);
    }
    for (struct deadline turn; deadline_queue_pop(&scheduler->merge, FLICKS_NEVER, &turn);)
        requeue(scheduler, CONTAINER_OF(turn.owner, struct node, ticket));
}

/* Returns whether the node is in a `decided` list. In an event's waiters, its `chain` would be 0. */
static bool is_decided(const struct node *node) {
    return kind_is(node->kind, IS_URGENT) && node->location == LOCATION_LIST && node->chain;
}

/* The `decided` list belongs to the whole game, so it is searched only if the scope has a node in it. */
static void move_decided(struct scheduler *scheduler, struct node *scope, struct timeline *from) {
    struct node *node = list_empty(&from->decided) ? NULL : scope;
    while (node && !is_decided(node)) node = node_walk(scope, node, true);
    for (struct list *link = from->decided.next, *next; node && link != &from->decided; link = next) {
        next = link->next;
        if (node_of_link(link)->clock->timeline != from) wake(scheduler, node_of_link(link));
    }
}

/* Moves a scope to another timeline, with all the nodes that wait under it. */
static void move_scope(struct scheduler *scheduler, struct node *scope, struct timeline *to) {
    struct timeline *from = scope->clock->timeline;
    uint64_t last_old_ticket = scheduler->last_ticket;
    clock_move(scheduler, scope->clock, to);
    move_queued(scheduler, scope, from);
    move_decided(scheduler, scope, from);
    /* A queued node that still has an old ticket was in `catch_up`. Its deadline makes it due again. */
    for (struct node *node = scope; from->catch_up.live && (node = node_walk(scope, node, true));)
        if (node->location == LOCATION_QUEUE && node->ticket <= last_old_ticket &&
            node->clock->timeline == to)
            wait_next_pass(scheduler, node, node->segment);
}

void skip_begin(struct scheduler *scheduler, struct skip *skip, struct node *scope) {
    INVARIANT(scope->clock->owner == scope);
    struct timeline *outer = scope->clock->timeline, *own = &skip->timeline;
    skip->scope = scope;
    skip->outer = outer;
    skip->last_moving = 0;
    skip->chain = scheduler->chain;
    timeline_init(own);
    for (int measure = 0; measure < MEASURE_COUNT; measure++) own->now[measure] = outer->now[measure];
    own->coarse_time = outer->coarse_time;
    own->frame = outer->frame;
    own->step = outer->step;
    own->fixed_step = outer->fixed_step;
    own->unstepped = outer->unstepped;
    move_scope(scheduler, scope, own);
    scheduler->skips++;
    scheduler->skips_begun++;
}

void skip_end(struct scheduler *scheduler, struct skip *skip) {
    scheduler->skips--;
    skip->scope->clock->pause_ignored = false;
    move_scope(scheduler, skip->scope, skip->outer);
    scheduler->chain = skip->chain;
    timeline_close(&skip->timeline, scheduler->heap);
}

/* ---- Deciding whether to go on ---- */

/* Returns whether more frames alone will bring the node nearer to its next turn or its end. */
static bool time_moves(const struct node *node) {
    if (clock_is_paused(node->clock)) return false;
    if (node->location == LOCATION_QUEUE)
        return !kind_is(node->kind, IS_MOVING) || clock_rate(node->clock) > 0;
    if (node->location == LOCATION_ASLEEP)
        return clock_rate(node->clock) > 0 || !measure_is_scaled(node->measure);
    return is_decided(node);
}

static bool is_inside(const struct skip *skip, struct list *waiter) {
    const struct clock *clock = node_of_link(waiter)->clock;
    return clock->timeline == &skip->timeline && !clock_is_paused(clock);
}

/* Returns whether a node inside the skip, and not paused, waits for `node`. The search goes from both ends,
 * because such a waiter usually came before or after a crowd of waiters from outside. */
static bool is_awaited_inside(const struct skip *skip, const struct node *node) {
    struct list *first = node->waiters.next, *last = node->waiters.prev;
    for (; first != &node->waiters; first = first->next, last = last->prev)
        if (is_inside(skip, first) || is_inside(skip, last)) return true;
    return false;
}

static bool is_played(const struct node *node) {
    return kind_is(node->kind, IS_SKIPPED) && node_is_active(node);
}

/* Returns whether a node inside the skip waits for a node that time moves, or for a scope that has such a
 * node. That wait may end even if the awaited node is endless, because an endless node can stop itself. */
static bool awaits_what_moves(const struct skip *skip) {
    bool awaited = false;
    for (struct node *node = skip->scope; node; node = node_walk(skip->scope, node, !awaited)) {
        bool is_scope = node->kind == NODE_SCOPE;
        if (!is_scope && is_played(node) && time_moves(node) && is_awaited_inside(skip, node)) return true;
        awaited = is_scope && is_awaited_inside(skip, node);
        for (struct node *below = node; awaited && (below = node_walk(node, below, true));)
            if (is_played(below) && time_moves(below)) return true;
    }
    return false;
}

static bool nears_its_end(const struct node *node) {
    return is_played(node) && !(node->flags & NODE_ENDLESS) && time_moves(node);
}

enum outlook skip_outlook(const struct scheduler *scheduler, struct skip *skip) {
    const struct node *last_moving = node_find(scheduler, skip->last_moving);
    if (last_moving && nears_its_end(last_moving)) return OUTLOOK_MOVING;
    enum outlook outlook = OUTLOOK_FINISHED;
    bool endless_moves = false;
    for (struct node *node = skip->scope; (node = node_walk(skip->scope, node, true));) {
        if (nears_its_end(node)) {
            skip->last_moving = node_id(node);
            return OUTLOOK_MOVING;
        }
        if (!is_played(node)) continue;
        if (node->flags & NODE_ENDLESS)
            endless_moves |= time_moves(node);
        else
            outlook = OUTLOOK_BLOCKED;
    }
    return endless_moves && awaits_what_moves(skip) ? OUTLOOK_MOVING : outlook;
}
