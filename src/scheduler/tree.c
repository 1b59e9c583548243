#include "scheduler/tree.h"
#include "base/compiler.h"
#include "base/defaults.h"
#include "scheduler/wait.h"

#include <string.h>

/* For a new scope under `outer`, which may be NULL. False without memory. */
static bool work_count_open(struct scheduler *scheduler, struct node *scope, struct node *outer) {
    if (!outer) return true;
    if (outer->depth < SHALLOW_SCOPES) {
        scope->depth = outer->depth + 1;
        return true;
    }
    struct deep_scope *deep = heap_resize(scheduler->heap, NULL, 0, sizeof *deep);
    if (!deep) return false;
    tour_insert(&deep->stretch, outer->deep ? &outer->deep->stretch : NULL);
    deep->scope = scope;
    deep->shallow = outer->deep ? outer->deep->shallow : outer;
    scope->depth = SHALLOW_SCOPES;
    scope->deep = deep;
    return true;
}

/* For a new scope under `outer`, which may be NULL. False without memory. */
static void work_count_close(struct scheduler *scheduler, struct node *scope) {
    tour_remove(&scope->deep->stretch);
    heap_free(scheduler->heap, scope->deep, sizeof *scope->deep);
}

NOINLINE struct node *work_count_change_deep(struct scheduler *scheduler, struct node *scope, int change) {
    struct stretch *stretch = &scope->deep->stretch;
    tour_add_work(stretch, change);
    if (change > 0 && stretch->enter.work == BUSY_ENOUGH_FOR_A_CLOCK) (void)clock_own(scheduler, scope);
    while (change < 0 && (stretch = tour_take_emptied(stretch)))
        wake_all(scheduler, &CONTAINER_OF(stretch, struct deep_scope, stretch)->scope->waiters);
    return scope->deep->shallow;
}

struct list *scope_waiters(struct node *scope) {
    if (scope->deep) tour_await(&scope->deep->stretch);
    return &scope->waiters;
}

enum { CLOCKS_FOR_A_BASE = 1024 };

_Static_assert(offsetof(struct node, link) == 0, "a slab chains free records through their first word");

static void renew_slot(void *record, uint32_t number, uint32_t generation) {
    struct node *node = record;
    node->index = number;
    node->generation = generation;
    list_init(&node->waiters);
}

static uint32_t generation_if_free(const void *record) {
    const struct node *node = record;
    return node->clock || node->generation >> NODE_GENERATION_BITS ? 0 : node->generation;
}

static struct node *take_new_slot(struct scheduler *scheduler) {
    if (slab_next_chunk(&scheduler->nodes) >= (1 << NODE_INDEX_BITS) / SLAB_CHUNK) return NULL;
    return slab_take_new(&scheduler->nodes, scheduler->heap);
}

/* A slot whose generations are used up is dropped for good, so that no id is given out twice. */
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
    node->place = PLACE_NOWHERE;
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

/* No script may notice a splice, because when it happens depends on the collector. A node with several
 * children can stay: there are fewer of those than leaves. */
bool node_can_splice(const struct node *node) {
    const struct node *child = node->newest_child;
    if (!child) return true;
    if (child->older) return false;
    /* What a callback starts joins its owner's children, which gives it its place in the order of a kill. */
    if (!kind_is(child->kind, IS_OWNER)) return false;
    if (node->kind == NODE_SCOPE && (!node->deep || child->kind != NODE_SCOPE)) return false;
    /* A combinator that succeeds kills its active children, and would take this one for a loser. */
    if (node->parent->kind == NODE_COMBINATOR && node_is_active(node->parent)) return false;
    return node->clock->owner != node || clock_can_hand_down(node);
}

static void unlink_from_tree(struct node *node) {
    struct node *newest = node->older, *oldest = node->newer, *child = node->newest_child;
    if (child) {
        child->parent = node->parent;
        child->scope = node->scope;
        child->newer = node->newer;
        child->older = node->older;
        newest = oldest = child;
    }
    if (node->older) node->older->newer = oldest;
    if (node->newer)
        node->newer->older = newest;
    else if (node->parent)
        node->parent->newest_child = newest;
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
    /* A slot whose generations are used up is retired, so that no id ever comes round again. */
    if (++node->generation >> NODE_GENERATION_BITS == 0) slab_give(&scheduler->nodes, node);
}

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

static void doom_with_holds(struct scheduler *scheduler, struct node *node, struct list *doomed) {
    if (node->flags & NODE_PERMANENT) return;
    struct clock *clock = node->clock;
    while (clock->owner == node && !list_empty(&clock->holds))
        doom_one(scheduler, node_of_link(clock->holds.next), doomed);
    doom_one(scheduler, node, doomed);
}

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

static bool is_work_of(const struct node *node, enum segment segment) {
    return node_is_work(node) && node_is_active(node) && (segment == SEGMENT_ANY || node->segment == segment);
}

static void spare_with_owners(const struct node *top, struct node *node) {
    for (; node && node != top && !(node->flags & NODE_MARKED); node = node->parent)
        node->flags |= NODE_MARKED;
}

void node_doom_work(struct scheduler *scheduler, struct node *top, enum segment segment, struct node *caller,
                    struct list *doomed) {
    for (struct node *node = top; (node = node_walk(top, node, true));)
        if (node == caller || (node->flags & NODE_EXECUTING && node_is_active(node)))
            spare_with_owners(top, node);
    bool descend = true;
    for (struct node *node = top; (node = node_walk(top, node, descend));) {
        descend = node->flags & NODE_MARKED || !is_work_of(node, segment);
        node->flags &= (uint8_t)~NODE_MARKED;
        if (!descend) node_doom(scheduler, node, doomed);
    }
}

size_t node_count_work(struct node *top, enum segment segment) {
    if (segment == SEGMENT_ANY) return scope_work_count(top);
    size_t count = 0;
    for (struct node *node = top; node;
         node = node_walk(top, node, node->kind != NODE_SCOPE || scope_is_busy(node)))
        count += is_work_of(node, segment);
    return count;
}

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
