#include "lua/runtime/release.h"
#include "lua/runtime/handle.h"
#include "scheduler/motion.h"
#include "scheduler/node.h"
#include "scheduler/tree.h"

/* After a collection the loose objects get one check each. New ones pay for so many, and so does a frame. */
enum { CHECKS_PER_LOOSE = 6, CHECKS_PER_FRAME = 2048, PRESSURE_BATCH = 64 };

enum { LARGEST_BARREN_SCOPE = 64 };

struct sweeper {
    struct list fresh; /* loose, but their handles are still kept */
    struct list unchecked, checked;
    size_t debt;
};

void sweeper_open(struct corort *rt, lua_State *L) {
    rt->sweeper = vm_add_state(&rt->vm, L, sizeof *rt->sweeper);
    list_init(&rt->sweeper->fresh);
    list_init(&rt->sweeper->unchecked);
    list_init(&rt->sweeper->checked);
}

static void object_free(struct corort *rt, struct object *object) {
    INVARIANT(!object->pins && !object->subject && !object->watchers);
    if (!kind_is(object->node.kind, IS_HIDDEN)) handle_table_remove(rt, object);
    if (kind_of(rt, object)->free) kind_of(rt, object)->free(rt, object);
    anchor_drop(&rt->anchors, &object->body);
    anchor_drop(&rt->anchors, &object->name);
    site_release(&rt->sites, rt->vm.heap, object->site);
    node_free(&rt->scheduler, &object->node);
}

/* A key finds an object through its handle, so that is kept for as long as there is something to kill. */
static bool is_kept_for_its_key(const struct object *object) {
    return object->traits & TRAIT_KEYED && object->node.newest_child;
}

NOINLINE void object_release(struct corort *rt, struct object *object) {
    while (object->node.flags & NODE_SETTLED && !object->pins) {
        bool killed = object_is_killed(object), owns = object->node.newest_child;
        if (owns || (object->traits & TRAIT_REMEMBERED && !killed)) {
            if (UNLIKELY(object->traits & TRAIT_LOOSE) && is_kept_for_its_key(object))
                handle_table_tighten(rt, object);
            if (!killed) object_loosen(rt, object);
            return;
        }
        struct object *owner = object_of(object->node.parent);
        object_free(rt, object);
        object = owner;
    }
}

void object_end_unnoticed(struct corort *rt, struct object *object) {
    struct object *owner = object_of(object->node.parent);
    node_end(&rt->scheduler, &object->node, STATUS_DONE);
    object_free(rt, object);
    if (UNLIKELY(owner->node.flags & NODE_SETTLED)) object_release(rt, owner);
}

void object_loosen(struct corort *rt, struct object *object) {
    if (list_empty(&object->node.link)) list_append(&rt->sweeper->fresh, &object->node.link);
}

static bool is_dropped(const struct corort *rt, struct node *node) {
    const struct object *object = object_of(node);
    return !object->pins && !object->watchers && list_empty(&node->waiters) && !object_has_handle(rt, object);
}

/* Whether it only joins its owner to one other, and nothing can come to be started under it. */
static bool is_link(const struct corort *rt, struct node *node) {
    const struct node *child = node->newest_child;
    if (!child || child->older || !kind_is(child->kind, IS_OWNER)) return false;
    if (node->kind == NODE_SCOPE) return is_dropped(rt, node);
    unsigned traits = object_of(node)->traits & (TRAIT_REMEMBERED | TRAIT_KEYED);
    return node->flags & NODE_SETTLED && (traits != TRAIT_REMEMBERED || is_dropped(rt, node));
}

static bool stays_remote(const struct corort *rt, struct node *node) {
    if (!node_can_be_remote(node)) return false;
    for (int i = 0; i <= OWNERS_IN_SIGHT; i++, node = node->newest_child)
        if (!is_link(rt, node)) return false;
    return true;
}

static void free_dropped(struct corort *rt, struct node *node) {
    struct object *owner = object_of(node->parent);
    if (node_is_active(node)) node_end(&rt->scheduler, node, STATUS_CANCELLED);
    object_free(rt, object_of(node));
    /* It may have been all that kept its owner. */
    if (owner->traits & TRAIT_LOOSE && !object_is_killed(owner) && !list_empty(&owner->node.link)) {
        list_remove(&owner->node.link);
        list_prepend(&rt->sweeper->unchecked, &owner->node.link);
    }
    object_release(rt, owner);
}

/* Whether nothing in it can ever run. It gives up on a large one, which shrinks as its parts are freed. */
static bool is_barren(const struct corort *rt, struct node *scope) {
    int count = 0;
    for (struct node *node = scope; (node = node_walk(scope, node, true));)
        if (++count > LARGEST_BARREN_SCOPE || !is_dropped(rt, node)) return false;
    return true;
}

/* Whether all that can end a dropped hold also ends all that is in its dropped scope. */
static bool lasts_as_long(const struct node *hold, const struct node *scope) {
    const struct node *owner = hold->parent;
    if (owner == scope->newest_child) return !owner->older;
    if (owner->kind == NODE_COMBINATOR && node_is_active(owner)) return false;
    for (int i = 0; scope && i < OWNERS_IN_SIGHT; i++, scope = scope->parent)
        if (scope == owner) return true;
    return false;
}

/* A hold's handle keeps that of its scope, but not the other way round. */
static void free_needless_holds(struct corort *rt, struct node *scope) {
    struct list *holds = &scope->clock->holds;
    bool barren = is_barren(rt, scope);
    if (!barren && !node_is_remote(scope)) return;
    while (!list_empty(holds)) {
        struct node *hold = node_of_link(holds->next);
        if (!is_dropped(rt, hold) || (!barren && (hold->hold_scale < 0 || !lasts_as_long(hold, scope))))
            return;
        if (!barren) clock_absorb_hold(hold);
        free_dropped(rt, hold);
    }
}

static void loosen_handle(struct corort *rt, lua_State *L, struct object *object) {
    if (object->traits & TRAIT_LOOSE || is_kept_for_its_key(object)) return;
    object_push_handle(rt, L, object);
    handle_table_loosen(rt, L, object);
    lua_pop(L, 1);
}

static void check(struct corort *rt, lua_State *L, struct node *node) {
    struct object *object = object_of(node);
    if (node->kind == NODE_SCOPE) {
        if (!node->deep && scope_is_busy(node)) return;
        if (node->clock->owner == node && !list_empty(&node->clock->holds) && is_dropped(rt, node))
            free_needless_holds(rt, node);
        if (node->clock->owner == node && !list_empty(&node->clock->holds)) return;
    } else if (!(object->traits & TRAIT_LOOSE)) {
        /* Nothing can use the keys of a dropped scope that is not listed. */
        if (is_dropped(rt, node->parent) && (!scope_is_busy(node->scope) || stays_remote(rt, node)))
            object->traits &= (uint8_t)~TRAIT_KEYED;
        loosen_handle(rt, L, object);
        return;
    }
    if (node->newest_child && !(node_can_splice(node) && stays_remote(rt, node))) return;
    if (is_dropped(rt, node)) free_dropped(rt, node);
}

static void check_some(struct corort *rt, lua_State *L, int count) {
    while (count-- && !list_empty(&rt->sweeper->unchecked)) {
        struct list *link = list_pop(&rt->sweeper->unchecked);
        list_append(&rt->sweeper->checked, link);
        check(rt, L, node_of_link(link));
    }
}

static bool is_time_to_check_again(const struct corort *rt) {
    return list_empty(&rt->sweeper->unchecked) && !list_empty(&rt->sweeper->checked) &&
           handle_table_was_collected(rt);
}

static void check_again_if_collected(struct corort *rt, lua_State *L) {
    if (!is_time_to_check_again(rt)) return;
    handle_table_watch_collector(rt, L);
    list_take(&rt->sweeper->unchecked, &rt->sweeper->checked);
}

void objects_sweep(struct corort *rt, lua_State *L) {
    while (!list_empty(&rt->sweeper->fresh)) {
        loosen_handle(rt, L, object_of(node_of_link(rt->sweeper->fresh.next)));
        list_append(&rt->sweeper->checked, list_pop(&rt->sweeper->fresh));
        check_some(rt, L, CHECKS_PER_LOOSE);
        if (++rt->sweeper->debt % PRESSURE_BATCH) continue;
        vm_add_pressure(&rt->vm, L, PRESSURE_BATCH * (2 * sizeof(struct object)));
        check_again_if_collected(rt, L);
    }
}

void objects_sweep_frame(struct corort *rt, lua_State *L) {
    objects_sweep(rt, L);
    check_again_if_collected(rt, L);
    check_some(rt, L, CHECKS_PER_FRAME);
}

bool objects_need_sweep(const struct corort *rt) {
    return !list_empty(&rt->sweeper->fresh) || !list_empty(&rt->sweeper->unchecked) ||
           is_time_to_check_again(rt);
}

/* Lua makes a table smaller only when it has to make room in it, so each is copied to a new one. */
static int copy_kept_tables(lua_State *L) {
    static const enum kept places[] = {KEPT_ANCHORS, KEPT_HANDLES, KEPT_LOOSE, KEPT_EXPOSED, KEPT_SKIPPABLE};
    struct corort *rt = vm_take_context(L);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        lua_newtable(L);
        vm_push_kept(&rt->vm, L, places[i]);
        if (lua_getmetatable(L, -1)) lua_setmetatable(L, -3);
        for (lua_pushnil(L); lua_next(L, -2);) {
            lua_pushvalue(L, -2);
            lua_insert(L, -2);
            lua_rawset(L, -5);
        }
        lua_pop(L, 1);
        vm_keep(&rt->vm, L, places[i]);
    }
    return 0;
}

NOINLINE void runtime_shrink(struct corort *rt, lua_State *L) {
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++)
        if (rt->kinds[kind]->shrink) rt->kinds[kind]->shrink(rt);
    scheduler_shrink(&rt->scheduler);
    handle_table_shrink(rt);
    anchors_shrink(&rt->anchors, rt->vm.heap);
    /* Without memory the old tables serve as well. */
    if (!vm_pcall(L, copy_kept_tables, rt, 0, 0)) lua_pop(L, 1);
}
