/* The tree, its counts and its clocks, each worked out afresh and compared with what the core has kept. */
#include "invariants.h"

#include "lua/kinds/host.h"
#include "lua/kinds/task/task.h"
#include "lua/kinds/tween/tween.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "parts/rewind/rewind.h"

#include <stdio.h>
#include <stdlib.h>

void invariant_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, condition);
    _Exit(EXIT_FAILURE);
}

static void check_free_slot(const struct object *object) {
    REQUIRE(!object->node.ticket && object->node.location == LOCATION_NOWHERE);
    REQUIRE(list_empty(&object->node.waiters));
    REQUIRE(!object->pins);
    REQUIRE(!object->body && !object->subject && !object->name && !object->watchers);
}

/* Returns how many it has. */
static size_t check_children(const struct node *node) {
    size_t count = 0;
    const struct node *newer = NULL;
    for (const struct node *child = node->newest_child; child; newer = child, child = child->older, count++) {
        REQUIRE(child->clock);
        REQUIRE(child->parent == node && child->newer == newer);
        REQUIRE(child->scope == (node->kind == NODE_SCOPE ? node : node->scope));
        REQUIRE(!(node->flags & NODE_KILLED) || child->flags & NODE_KILLED);
    }
    return count;
}

static uint32_t count_work(const struct node *node) {
    uint32_t work = 0;
    for (const struct node *child = node->newest_child; child; child = child->older)
        work += (node_is_work(child) && node_is_active(child)) + count_work(child);
    return work;
}

static void check_scope(const struct node *scope) {
    REQUIRE(scope_work_count(scope) == count_work(scope));
    REQUIRE(scope_is_busy(scope) || list_empty(&scope->waiters));
}

static void check_motion(const struct clock *clock) {
    double rate = clock->own_scale * clock->absorbed_scale;
    uint32_t pausing = 0;
    for (struct list *link = clock->holds.next; link != &clock->holds; link = link->next) {
        const struct node *hold = node_of_link(link);
        REQUIRE(link_is_sound(link));
        REQUIRE(hold->clock && hold->kind == NODE_HOLD && node_is_active(hold) && hold->hold_clock == clock);
        if (hold->hold_scale < 0)
            pausing++;
        else
            rate *= hold->hold_scale;
    }
    const struct clock *parent = clock->parent;
    bool skipped = parent && parent->timeline != clock->timeline;
    bool inherits = parent && !skipped && !clock->own_unscaled;
    REQUIRE(clock->pausing_holds == pausing);
    REQUIRE(clock_is_paused(clock) ==
            (!clock->pause_ignored && (clock->own_pause || pausing || (parent && clock_is_paused(parent)))));
    rate = skipped ? 1 : inherits ? rate * clock_rate(parent) : rate;
    REQUIRE(fabs(clock_rate(clock) - rate) <= 1e-14 * rate);
    REQUIRE(clock_is_unscaled(clock) == (inherits ? clock_is_unscaled(parent) : clock->own_unscaled));
    REQUIRE(clock->base == (!parent || skipped ? NULL : parent->is_base ? parent : parent->base));
}

/* Returns how many clocks are directly under it. */
static size_t check_own_clock(const struct node *node) {
    const struct clock *clock = node->clock;
    REQUIRE(clock->parent == (node->parent ? node->parent->clock : NULL));
    check_motion(clock);
    size_t count = 0;
    for (struct list *link = clock->children.next; link != &clock->children; link = link->next, count++)
        REQUIRE(link_is_sound(link) && CONTAINER_OF(link, struct clock, sibling)->parent == clock);
    return count;
}

static void check_state(const struct node *node) {
    REQUIRE(node->status != STATUS_PAUSED && !(node->flags & NODE_MARKED));
    REQUIRE(!node_is_active(node) || !(node->flags & (NODE_KILLED | NODE_SETTLED)));
    REQUIRE(node_is_active(node) || node->location == LOCATION_NOWHERE);
    REQUIRE(node->kind != NODE_HOLD || !node_is_active(node) || !list_empty(&node->link));
}

void check_invariants(const struct corort *rt) {
    const struct scheduler *scheduler = &rt->scheduler;
    size_t alive[NODE_KIND_COUNT] = {0}, nodes = 0, children = 0, clocks = 0, child_clocks = 0;
    for (uint32_t i = 0; i < scheduler->nodes.count; i++) {
        struct node *node = slab_at(&scheduler->nodes, i);
        if (!node->clock) {
            check_free_slot(object_of(node));
            continue;
        }
        nodes++;
        alive[node->kind] += node_is_active(node);
        REQUIRE(node->index == i && link_is_sound(&node->link));
        REQUIRE(node->parent ? node->parent->clock != NULL : node == scheduler->top);
        children += check_children(node);
        if (node != &rt->nobody->node) check_state(node);
        if (node->kind == NODE_SCOPE) check_scope(node);
        if (node->clock->owner == node) {
            clocks++;
            child_clocks += check_own_clock(node);
        } else {
            REQUIRE(node->parent && node->clock == node->parent->clock);
        }
    }
    REQUIRE(children == nodes - 1);
    REQUIRE(child_clocks == clocks - 1);
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++) REQUIRE(scheduler->alive[kind] == alive[kind]);
    check_places(scheduler);
}

/* An entry is in the index exactly while its field is taken or claimed. Returns how many fields are not lost.
 */
static uint32_t check_fields(struct tween *tween, bool has_taken_fields) {
    uint32_t left = 0;
    REQUIRE(tween->steps || tween->has_taken_fields == has_taken_fields);
    for (uint32_t i = 0; i < tween->field_count; i++) {
        const struct tween_field *field = &tween->fields[i];
        const struct index_entry *entry = &tween_entries(tween)[i];
        bool its_own = field->form != FORM_BRANCH && !field->lost;
        left += its_own;
        REQUIRE(field->taken == (has_taken_fields && its_own));
        REQUIRE(entry->linked == (field->taken ? tween->style != STYLE_VALUE : its_own && tween->has_claims));
        REQUIRE(!entry->linked || entry->is_claim == !field->taken);
        const struct index_entry *by_container = tween->has_details ? &tween_details(tween)[i].entry : NULL;
        if (by_container && by_container->linked)
            REQUIRE(entry->linked && by_container->is_claim == entry->is_claim);
    }
    for (uint32_t i = 0; tween->steps && i < tween->steps->count; i++) {
        const struct step *step = &tween->steps->list[i];
        bool is_playing = !list_empty(&step->playing);
        if (!step->tween) continue;
        REQUIRE(step->tween->within == tween->steps);
        REQUIRE(is_playing || !step->tween->steps || list_empty(&step->tween->steps->playing));
        left += check_fields(step->tween, is_playing);
    }
    return left;
}

static void check_tween(const struct object *object) {
    struct tween *tween = tween_of(object);
    REQUIRE(object->node.location != LOCATION_NOWHERE || object->node.deadline == FLICKS_NEVER);
    REQUIRE(!tween->arriving && !tween->finishing && tween->delayed != tween->begun);
    REQUIRE(tween->delayed || object->node.deadline == playback_end(&tween->playback));
    REQUIRE(tween->fields_left == check_fields(tween, tween->begun));
}

static void check_at_rest(const struct object *object) {
    const struct node *node = &object->node;
    REQUIRE(!object->pins && !(node->flags & NODE_EXECUTING));
    if (!node_is_active(node)) {
        REQUIRE(node->flags & NODE_SETTLED && !object_is_killed(object));
        REQUIRE(list_empty(&node->waiters) && !object->watchers);
        REQUIRE(node->newest_child || object->traits & TRAIT_REMEMBERED);
    } else if (node->kind == NODE_TWEEN) {
        check_tween(object);
    } else if (node->kind == NODE_TASK || node->kind == NODE_NATIVE_TASK || node->kind == NODE_TIMER ||
               node->kind == NODE_ENTRY) {
        REQUIRE(node->location != LOCATION_NOWHERE || node->deadline == FLICKS_NEVER);
    }
}

void check_between_frames(const struct corort *rt) {
    check_invariants(rt);
    const struct scheduler *scheduler = &rt->scheduler;
    REQUIRE(endings_are_over(rt) && !scheduler->skips && !scheduler->chain);
    for (uint32_t i = 0; i < scheduler->nodes.count; i++) {
        struct node *node = node_in_slot(scheduler, i);
        if (!node || node == &rt->nobody->node) continue;
        REQUIRE(node->clock->timeline == &scheduler->main);
        check_at_rest(object_of(node));
    }
}

void check_nothing_left(const struct corort *rt) {
    check_between_frames(rt);
    uint32_t anchors_in_use = coroutine_pool(rt)->count;
    for (uint32_t i = 0; i < rt->scheduler.nodes.count; i++) {
        struct node *node = node_in_slot(&rt->scheduler, i);
        if (!node || node == &rt->nobody->node) continue;
        REQUIRE(node->flags & NODE_PERMANENT);
        anchors_in_use += (object_of(node)->name != 0) + (object_of(node)->body != 0);
    }
    for (size_t i = 0; i < SHARED_KEYS; i++) {
        REQUIRE(!tweens_of(rt)->keys[i].users);
        anchors_in_use += tweens_of(rt)->keys[i].key != 0;
    }
    for (const struct callbacks *spare = natives_of(rt)->spare; spare; spare = spare->next_spare)
        anchors_in_use++;
    const struct list *userdata = &rewind_of(rt)->tracked;
    for (const struct list *link = userdata->next; link != userdata; link = link->next) anchors_in_use++;
    REQUIRE(rt->anchors.count - rt->anchors.free_count == anchors_in_use);
    REQUIRE(list_empty(&rt->reports->pending));
    REQUIRE(!tweens_of(rt)->fields.reserved && !tweens_of(rt)->targets.reserved);
}
