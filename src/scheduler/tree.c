#include "scheduler/tree.h"

#include "base/compiler.h"
#include "base/defaults.h"
#include "scheduler/wait.h"

#include <string.h>

/* ---- Counting work ---- */

/* Sets up the count of a new scope. `outer` is the nearest scope above, or NULL. Returns false if there is no
 * memory. */
static bool work_count_open(struct scheduler *scheduler, struct node *scope, struct node *outer) {
    if (!outer) return true;
    if (outer->depth < SHALLOW_SCOPES) {
        scope->depth = outer->depth + 1;
        return true;
    }
    struct deep_scope *deep = heap_resize(scheduler->heap, NULL, 0, sizeof *deep);
    if (!deep) return false;
    tour_insert(&deep->range, outer->deep ? &outer->deep->range : NULL);
    deep->scope = scope;
    deep->shallow = outer->deep ? outer->deep->shallow : outer;
    scope->depth = SHALLOW_SCOPES;
    scope->deep = deep;
    return true;
}

/* Only a deep scope needs this. */
static void work_count_close(struct scheduler *scheduler, struct node *scope) {
    tour_remove(&scope->deep->range);
    heap_free(scheduler->heap, scope->deep, sizeof *scope->deep);
}

NOINLINE struct node *work_count_change_deep(struct scheduler *scheduler, struct node *scope, int change) {
    struct tour_range *range = &scope->deep->range;
    tour_add_work(range, change);
    if (change > 0 && range->enter.work == BUSY_ENOUGH_FOR_A_CLOCK) (void)clock_own(scheduler, scope);
    while (change < 0 && (range = tour_take_emptied(range)))
        wake_all(scheduler, &CONTAINER_OF(range, struct deep_scope, range)->scope->waiters);
    return scope->deep->shallow;
}

struct list *scope_waiters(struct node *scope) {
    if (scope->deep) tour_await(&scope->deep->range);
    return &scope->waiters;
}

static bool is_work_of(const struct node *node, enum segment segment) {
    return node_is_work(node) && node_is_active(node) && (segment == SEGMENT_ANY || node->segment == segment);
}

size_t node_count_work(struct node *top, enum segment segment) {
    if (segment == SEGMENT_ANY) return scope_work_count(top);
    size_t count = 0;
    for (struct node *node = top; node;
         node = node_walk(top, node, node->kind != NODE_SCOPE || scope_is_busy(node)))
        count += is_work_of(node, segment);
    return count;
}

/* ---- Making, ending and freeing nodes ---- */

_Static_assert(offsetof(struct node, link) == 0, "a slab chains free records through their first word");

static void renew_slot(void *record, uint32_t number, uint32_t generation) {
    struct node *node = record;
    node->index = number;
    node->generation = generation;
    list_init(&node->waiters);
}

/* A retired slot is not in the free list, so it does not count as free. */
static uint32_t generation_if_free(const void *record) {
    const struct node *node = record;
    return node->clock || node->generation >> NODE_GENERATION_BITS ? 0 : node->generation;
}

static struct node *take_new_slot(struct scheduler *scheduler) {
    if (slab_next_chunk(&scheduler->nodes) >= (1 << NODE_INDEX_BITS) / SLAB_CHUNK) return NULL;
    return slab_take_new(&scheduler->nodes, scheduler->heap);
}

/* Returns a usable slot, or NULL if there is no memory. `node` is the first candidate, and may be NULL. A
 * slot that has used up its generations is retired, so that no id is given out twice. */
static NOINLINE struct node *take_slot_slowly(struct scheduler *scheduler, struct node *node) {
    for (; node || (node = take_new_slot(scheduler)); node = slab_take_used(&scheduler->nodes)) {
        if (scheduler->check_generation && !scheduler->check_generation(scheduler, node)) {
            slab_give(&scheduler->nodes, node);
            return NULL;
        }
        if (!(node->generation >> NODE_GENERATION_BITS)) break;
    }
    return node;
}

struct node *node_create(struct scheduler *scheduler, struct node *parent, enum node_kind kind,
                         enum segment segment) {
    struct node *node = slab_take_used(&scheduler->nodes);
    if (UNLIKELY(!node || scheduler->check_generation) && !(node = take_slot_slowly(scheduler, node)))
        return NULL;
    list_init(&node->link);
    /* These three stores also clear a scope's `work`, `depth` and `deep`, which are in the same union. */
    node->deadline = 0;
    node->carry = 0;
    node->woke_at = 0;
    struct node *scope = !parent || parent->kind == NODE_SCOPE ? parent : parent->scope;
    if (kind == NODE_SCOPE && UNLIKELY(!work_count_open(scheduler, node, scope))) {
        slab_give(&scheduler->nodes, node);
        return NULL;
    }
    node->kind = kind;
    node->flags = 0;
    node->status = STATUS_RUNNING;
    node->segment = node->queued_for = segment;
    node->location = LOCATION_NOWHERE;
    node->measure = node->chain = 0;
    node->parent = parent;
    node->scope = scope;
    node->newest_child = node->newer = node->older = NULL;
    scheduler->alive[kind]++;
    if (++scheduler->node_count > scheduler->most_nodes) scheduler->most_nodes++;
    scheduler->heap->limited_bytes += scheduler->nodes.record_size;
    if (!parent) return node;

    INVARIANT(parent->clock && !(parent->flags & NODE_KILLED));
    node->older = parent->newest_child;
    if (node->older) node->older->newer = node;
    parent->newest_child = node;
    node->clock = parent->clock;
    if (node_is_work(node)) work_count_in(scheduler, scope);
    return node;
}

void node_end(struct scheduler *scheduler, struct node *node, enum status status) {
    INVARIANT(node_is_active(node) && status > STATUS_PAUSED);
    if (node->kind == NODE_HOLD) clock_release_hold(scheduler, node);
    wait_cancel(node);
    node->status = status;
    scheduler->alive[node->kind]--;
    if (node_is_work(node)) work_count_out(scheduler, node->scope);
}

/* No script may notice a splice, because the collector decides when it happens. A node with several children
 * is never spliced out. That wastes little, because a tree has fewer such nodes than leaves. */
bool node_can_splice(const struct node *node) {
    const struct node *child = node->newest_child;
    if (!child) return true;
    if (child->older) return false;
    /* What the child's callbacks start belongs to this node, which fixes its position in the order of a
     * kill. */
    if (!kind_is(child->kind, IS_OWNER)) return false;
    if (node->kind == NODE_SCOPE && (!node->deep || child->kind != NODE_SCOPE)) return false;
    /* A combinator that succeeds kills its active children, and would mistake the child for a loser. */
    if (node->parent->kind == NODE_COMBINATOR && node_is_active(node->parent)) return false;
    return node->clock->owner != node || clock_can_hand_down(node);
}

/* Takes a node out of its owner's children. If the node has a child, the child takes its position. */
static void unlink_from_tree(struct node *node) {
    struct node *next_older = node->older, *next_newer = node->newer, *child = node->newest_child;
    if (child) {
        child->parent = node->parent;
        child->scope = node->scope;
        child->newer = node->newer;
        child->older = node->older;
        next_older = next_newer = child;
    }
    if (node->older) node->older->newer = next_newer;
    if (node->newer)
        node->newer->older = next_older;
    else if (node->parent)
        node->parent->newest_child = next_older;
}

static void free_clock_of(struct scheduler *scheduler, struct node *node) {
    if (node->newest_child) clock_hand_down(scheduler, node);
    if (node->clock->owner == node) clock_free(scheduler, node->clock);
}

void node_free(struct scheduler *scheduler, struct node *node) {
    INVARIANT(!node_is_active(node) && !node->ticket && list_empty(&node->waiters));
    INVARIANT(!node->newest_child || !node->newest_child->older);
    list_remove(&node->link);
    if (UNLIKELY(node->clock->owner == node)) free_clock_of(scheduler, node);
    if (node->kind == NODE_SCOPE && UNLIKELY(node->deep)) work_count_close(scheduler, node);
    unlink_from_tree(node);
    node->clock = NULL;
    scheduler->node_count--;
    scheduler->heap->limited_bytes -= scheduler->nodes.record_size;
    /* A slot that has used up its generations is retired, so that no id is given out twice. */
    if (++node->generation >> NODE_GENERATION_BITS == 0) slab_give(&scheduler->nodes, node);
}

/* ---- Dooming ---- */

static void doom_one(struct scheduler *scheduler, struct node *node, struct list *doomed) {
    if (node_is_active(node)) node_end(scheduler, node, STATUS_CANCELLED);
    node->flags |= NODE_KILLED;
    list_remove(&node->link);
    if (!(node->flags & NODE_EXECUTING)) list_append(doomed, &node->link);
}

static struct node *first_not_killed(struct node *node) {
    while (node && node->flags & NODE_KILLED) node = node->older;
    return node;
}

/* The holds on a node's clock may have other owners, but they cannot outlive the clock. */
static void doom_with_holds(struct scheduler *scheduler, struct node *node, struct list *doomed) {
    if (node->flags & NODE_PERMANENT) return;
    struct clock *clock = node->clock;
    while (clock->owner == node && !list_empty(&clock->holds))
        doom_one(scheduler, node_of_link(clock->holds.next), doomed);
    doom_one(scheduler, node, doomed);
}

/* This is a post-order walk without a stack. It skips the subtrees that have already been killed. */
void node_doom_children(struct scheduler *scheduler, struct node *node, struct list *doomed) {
    struct node *top = node, *next = first_not_killed(top->newest_child);
    for (;;) {
        for (; next; next = first_not_killed(node->newest_child)) node = next;
        if (node == top) return;
        doom_with_holds(scheduler, node, doomed);
        next = first_not_killed(node->older);
        node = node->parent;
    }
}

void node_doom(struct scheduler *scheduler, struct node *node, struct list *doomed) {
    if (node->flags & NODE_KILLED) return;
    node_doom_children(scheduler, node, doomed);
    doom_with_holds(scheduler, node, doomed);
}

static void mark_with_owners(const struct node *top, struct node *node) {
    for (; node && node != top && !(node->flags & NODE_MARKED); node = node->parent)
        node->flags |= NODE_MARKED;
}

/* The first walk marks the nodes to spare. The second walk dooms the other work, and clears the marks. */
void node_doom_work(struct scheduler *scheduler, struct node *top, enum segment segment, struct node *caller,
                    struct list *doomed) {
    for (struct node *node = top; (node = node_walk(top, node, true));)
        if (node == caller || (node->flags & NODE_EXECUTING && node_is_active(node)))
            mark_with_owners(top, node);
    bool descend = true;
    for (struct node *node = top; (node = node_walk(top, node, descend));) {
        descend = node->flags & NODE_MARKED || !is_work_of(node, segment);
        node->flags &= (uint8_t)~NODE_MARKED;
        if (!descend) node_doom(scheduler, node, doomed);
    }
}

/* ---- The scheduler ---- */

enum { CLOCKS_FOR_A_BASE = 1024 };

static struct node *permanent_scope(struct scheduler *scheduler, struct node *parent) {
    struct node *scope = node_create(scheduler, parent, NODE_SCOPE, SEGMENT_ANY);
    if (!scope || !clock_own(scheduler, scope)) return NULL;
    scope->flags |= NODE_PERMANENT;
    return scope;
}

bool scheduler_init(struct scheduler *scheduler, struct heap *heap, size_t node_size) {
    *scheduler = (struct scheduler){
        .heap = heap,
        .settings = {.fixed_step = DEFAULT_FIXED_STEP,
                     .max_fixed_steps = DEFAULT_MAX_FIXED_STEPS,
                     .lazy_batch = DEFAULT_LAZY_BATCH,
                     .clocks_for_a_base = CLOCKS_FOR_A_BASE,
                     .max_tasks = DEFAULT_MAX_TASKS,
                     .max_depth = DEFAULT_MAX_DEPTH},
        .nodes = {.record_size = node_size, .renew = renew_slot},
        .sleepers.record_size = sizeof(struct sleepers),
    };
    list_init(&scheduler->unqueued);
    timeline_init(&scheduler->main);
    scheduler->top = permanent_scope(scheduler, NULL);
    scheduler->root = scheduler->top ? permanent_scope(scheduler, scheduler->top) : NULL;
    return scheduler->root != NULL;
}

void scheduler_shrink(struct scheduler *scheduler) {
    scheduler->most_nodes = scheduler->node_count;
    scheduler->shrunk_in = scheduler->main.frame;
    timeline_shrink(&scheduler->main, scheduler->heap);
    deadline_queue_close(&scheduler->merge, scheduler->heap);
    sleepers_shrink(scheduler);
    slab_shrink(&scheduler->nodes, scheduler->heap, generation_if_free);
}

void scheduler_close(struct scheduler *scheduler) {
    /* The first loop leaves each clock with its owner alone, so that the second loop frees it only once. */
    struct heap *heap = scheduler->heap;
    for (uint32_t i = 0; i < scheduler->nodes.count; i++) {
        struct node *node = slab_at(&scheduler->nodes, i);
        if (!node->clock) continue;
        if (node->kind == NODE_SCOPE) heap_free(heap, node->deep, sizeof *node->deep);
        if (node->clock->owner != node) node->clock = NULL;
    }
    for (uint32_t i = 0; i < scheduler->nodes.count; i++) {
        struct clock *clock = ((struct node *)slab_at(&scheduler->nodes, i))->clock;
        if (clock) heap_free(heap, clock->alarms, sizeof clock->sleepers);
        heap_free(heap, clock, sizeof *clock);
    }
    sleepers_close(scheduler);
    timeline_close(&scheduler->main, heap);
    deadline_queue_close(&scheduler->merge, heap);
    slab_close(&scheduler->nodes, heap);
}
