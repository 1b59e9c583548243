#include "scheduler/node.h"

const char *const SEGMENT_NAMES[] = {"fixed", "update", "lazy", "late", "end_of_frame", NULL};
const char *const STATUS_NAMES[] = {"running", "paused", "done", "failed", "cancelled"};

struct node *node_walk(const struct node *top, struct node *node, bool descend) {
    if (descend && node->newest_child) return node->newest_child;
    for (; node != top; node = node->parent)
        if (node->older) return node->older;
    return NULL;
}

static bool has_work_within(const struct node *node, int levels) {
    if (!levels || (node->kind == NODE_SCOPE && !scope_is_busy(node))) return false;
    for (const struct node *child = node->newest_child; child; child = child->older)
        if ((node_is_work(child) && node_is_active(child)) || has_work_within(child, levels - 1)) return true;
    return false;
}

bool node_is_remote(const struct node *node) {
    return node_can_be_remote(node) && !has_work_within(node, OWNERS_IN_SIGHT);
}

struct node *node_shown_owner(const struct node *node) {
    struct node *owner = node->parent;
    while (node->kind == NODE_SCOPE && node_is_remote(owner)) owner = owner->parent;
    return owner;
}
