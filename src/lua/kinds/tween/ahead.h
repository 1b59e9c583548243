/* What the pass of tweens fetches ahead, in stages as lua/runtime/prefetch.h says. */
#ifndef CORORT_LUA_KINDS_TWEEN_AHEAD_H
#define CORORT_LUA_KINDS_TWEEN_AHEAD_H

#include "lua/kinds/tween/goals.h"
#include "lua/runtime/prefetch.h"

enum { NODES_AHEAD = 16, TWEENS_AHEAD = 12, TARGETS_AHEAD = 8, FIELDS_AHEAD = 4 };

/* Or NULL. */
static ALWAYS_INLINE const struct object *tween_queued_at(struct queued slot) {
    return is_still_queued(slot) && slot.node->kind == NODE_TWEEN ? object_of(slot.node) : NULL;
}

/* A guess, which is right for one that shares the clock of the present one. */
static ALWAYS_INLINE bool is_about_to_arrive(const struct object *object, flicks now) {
    return UNLIKELY(object->node.deadline <= now + FLICKS_TOLERANCE);
}

static NOINLINE void prefetch_arrival(const struct corort *rt, const struct object *object) {
    prefetch_node(node_of_link(object->node.waiters.next));
    prefetch_handle(tween_link_of(object)->handle);
    prefetch_surroundings(rt, object);
    struct tween *tween = tween_of(object);
    vm_prefetch_item(&rt->vm, KEPT_ANCHORS, tween->target);
}

static ALWAYS_INLINE void prefetch_tweens(const struct corort *rt, const struct run_queue *queue,
                                          flicks now) {
    if (queue->head + NODES_AHEAD >= queue->tail) return;
    const struct queued *slots = &queue->slots[queue->head];
    PREFETCH(&slots[NODES_AHEAD].node->ticket);
    const struct object *ahead = object_of(slots[TWEENS_AHEAD].node);
    const void *tween = tween_of(ahead);
    prefetch_near(tween, offsetof(struct tween, playback.loops));
    prefetch_near(tween, offsetof(struct tween, fields));
    if (is_about_to_arrive(ahead, now)) {
        prefetch_node(&ahead->node);
        prefetch_block(tween, offsetof(struct tween, playback.loops));
        prefetch_near(tween, offsetof(struct tween, fields) + CACHE_LINE);
    }
    if ((ahead = tween_queued_at(slots[TARGETS_AHEAD]))) PREFETCH(tween_of(ahead)->target_address);
    if (!(ahead = tween_queued_at(slots[FIELDS_AHEAD]))) return;
    if (SHORTCUTS_ARE_BUILT && tween_of(ahead)->in_place) {
        const struct raw_table *target = tween_of(ahead)->target_address;
        PREFETCH(target->fields);
        prefetch_near(target->fields, (1 + target->field_bits) * (ptrdiff_t)sizeof *target->fields);
    }
    if (is_about_to_arrive(ahead, now)) prefetch_arrival(rt, ahead);
}

#endif
