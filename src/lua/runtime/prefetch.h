/* With many nodes, a turn costs its cache misses, so a pass fetches what the next few turns will touch. Each
 * stage reads only what the one before has fetched. A node here may have been freed, and is then readable
 * but means nothing: so nothing that it points to is read, unless that is a node too.
 *
 * Once memory is the limit, a turn's time is in proportion to the lines fetched, used or not. */
#ifndef CORORT_LUA_RUNTIME_PREFETCH_H
#define CORORT_LUA_RUNTIME_PREFETCH_H

#include "lua/runtime/handle_table.h"
#include "lua/vm/prefetch.h"

enum { NODES_FETCHED_AHEAD = 12 };

/* What a resume touches. Returns whether the queue is long enough to look ahead in. */
static ALWAYS_INLINE bool prefetch_nodes(const struct run_queue *queue) {
    if (queue->tail - queue->head <= NODES_FETCHED_AHEAD) return false;
    PREFETCH(&queue->slots[queue->head + NODES_FETCHED_AHEAD].node->ticket);
    return true;
}

/* What freeing an object touches besides itself. */
static ALWAYS_INLINE void prefetch_surroundings(const struct corort *rt, const struct object *object) {
    prefetch_near(object->node.older, offsetof(struct node, newer));
    prefetch_near(object->node.newer, offsetof(struct node, older));
    vm_prefetch_item(&rt->vm, KEPT_HANDLES, handle_slot(object));
    vm_prefetch_item(&rt->vm, KEPT_ANCHORS, object->body);
}

#endif
