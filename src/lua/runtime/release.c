/* An object is freed in one of two ways: at once when it settles, or later by the sweep.
 *
 * AT ONCE. object_release frees a settled object, unless one of these keeps it in the tree:
 *
 * - It is pinned. The last object_unpin tries again.
 * - It still owns something. Freeing its last child tries again.
 * - It has TRAIT_REMEMBERED and was not killed, so an on_end callback may yet start work that it would own.
 *
 * BY THE SWEEP. Some objects would otherwise stay for ever: scopes and connections, which need never end, and
 * settled objects that still own something or are remembered. These are loose: the sweep looks after them,
 * and soon makes their handles weak, which TRAIT_WEAK_HANDLE marks. An object is "dropped" once its handle
 * has been collected and nothing pins it, watches it or waits for it. The sweep visits the loose objects
 * after each collection, and has four cases:
 *
 *   1. A dropped object that owns nothing is freed. Its owner is checked next, so a dropped tree goes from
 *      the leaves up.
 *
 *   2. A dropped object with one child is spliced out: it is freed, and the child takes its position. Without
 *      this, a task that starts its successor and returns would build a chain that grows for ever:
 *
 *          root - t1 - t2 - ... - t82 - t83 - ... - t99 - t100      (each owns the next)
 *                      |____________|   |_____________|    |
 *                       remote, so       the 17 nearest   running
 *                       spliced out      owners of work
 *
 *      Reports and listings show the nearest owners of any work, and must not depend on the collector. So an
 *      owner goes only if it is remote (scheduler/node.h) and will stay so; see stays_remote. t1 stays,
 *      because its owner is a scope near the root.
 *
 *   3. A scope cannot go while it has holds. The holds of a dropped scope are freed first, if ending them
 *      changes nothing that a script could see; see free_needless_holds.
 *
 *   4. An ended task that has a key and still owns something keeps a strong handle, since a later start with
 *      the same key must find it and kill what it owns. The key is given up once no script can reach the
 *      scope; see key_is_unreachable. Case 1 or 2 then applies after a later collection.
 *
 * The sweep is incremental. Each object that it looks after is in one of three lists, by its node's `link`:
 *
 *                           objects_sweep            after a collection
 *     object_loosen -> fresh -----------> checked --------------------------> unchecked
 *                                            ^                                    |
 *                                            +------ kept ------ sweep_one <------+
 *                                                                    |
 *                                                                  freed
 *
 * A hold is loose too, but its `link` is in the clock of the scope that it holds. So the sweep reaches a hold
 * through that scope. */
#include "lua/runtime/release.h"
#include "lua/runtime/handle.h"
#include "scheduler/motion.h"
#include "scheduler/node.h"
#include "scheduler/tree.h"

enum {
    CHECKS_PER_LOOSE = 6,    /* Each new loose object pays for this many checks of older ones. */
    CHECKS_PER_FRAME = 2048, /* Each frame makes up to this many more. */
    PRESSURE_BATCH = 64,     /* The collector is told of new loose objects in groups of this size. */
    LARGEST_DEAD_SCOPE = 64, /* is_dead_scope looks at no more nodes than this. */
};

struct sweeper {
    struct list fresh;     /* New loose objects, whose handles are still held strongly. */
    struct list unchecked; /* Objects that the current round has yet to visit. */
    struct list checked;   /* Objects that wait for the next round, which a collection begins. */
    size_t loosened;       /* The number of objects that have left `fresh`. */
};

/* ---- Freeing at once ---- */

/* If the object has a child, node_free gives that child its position in the tree. */
static void object_free(struct corort *rt, struct object *object) {
    INVARIANT(!object->pins && !object->subject && !object->watchers);
    if (!kind_is(object->node.kind, IS_HIDDEN)) handle_table_remove(rt, object);
    if (kind_of(rt, object)->free) kind_of(rt, object)->free(rt, object);
    anchor_drop(&rt->anchors, &object->body);
    anchor_drop(&rt->anchors, &object->name);
    site_release(&rt->sites, rt->vm.heap, object->site);
    node_free(&rt->scheduler, &object->node);
}

/* A scope's table of keys refers to handles weakly. So the handle of a keyed object must be held strongly for
 * as long as the object owns something that the key could kill. */
static bool is_kept_for_its_key(const struct object *object) {
    return object->traits & TRAIT_KEYED && object->node.newest_child;
}

NOINLINE FLATTEN void object_release(struct corort *rt, struct object *object) {
    while (object->node.flags & NODE_SETTLED && !object->pins) {
        bool killed = object_is_killed(object), owns = object->node.newest_child;
        if (owns || (object->traits & TRAIT_REMEMBERED && !killed)) {
            /* The object may have owned nothing when it became loose, and have gained a child since. */
            if (UNLIKELY(object->traits & TRAIT_WEAK_HANDLE) && is_kept_for_its_key(object))
                handle_table_tighten(rt, object);
            /* A killed object needs no sweep, because it goes with the last of its killed children. */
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

/* ---- Dropped objects (case 1) ---- */

/* Returns whether nothing refers to the node, apart from the tree. Active work is never dropped, because its
 * handle is held strongly. */
static bool is_dropped(const struct corort *rt, struct node *node) {
    const struct object *object = object_of(node);
    return !object->pins && !object->watchers && list_empty(&node->waiters) && !object_has_handle(rt, object);
}

/* Frees a dropped node, or splices it out if it has a child. An active node, which can only be a scope, a
 * connection or a hold, is cancelled first. It needs no settling, because there is nobody to tell. */
static void free_dropped(struct corort *rt, struct node *node) {
    struct object *owner = object_of(node->parent);
    if (node_is_active(node)) node_end(&rt->scheduler, node, STATUS_CANCELLED);
    object_free(rt, object_of(node));
    /* The node may have been all that kept its owner, so the owner is checked next. Two owners are skipped: a
     * permanent scope, which is in no list, and a killed owner, whose `link` may be in a list of doomed
     * nodes. */
    if (owner->traits & TRAIT_WEAK_HANDLE && !object_is_killed(owner) && !list_empty(&owner->node.link)) {
        list_remove(&owner->node.link);
        list_prepend(&rt->sweeper->unchecked, &owner->node.link);
    }
    object_release(rt, owner);
}

/* ---- Chains of owners (case 2) ---- */

/* Returns whether the node only joins its owner to a single further owner, and cannot gain another child. A
 * scope can gain one through its handle, and an ended task through an on_end callback that remembers it. */
static bool is_chain_link(const struct corort *rt, struct node *node) {
    const struct node *child = node->newest_child;
    if (!child || child->older || !kind_is(child->kind, IS_OWNER)) return false;
    if (node->kind == NODE_SCOPE) return is_dropped(rt, node);
    if (!(node->flags & NODE_SETTLED)) return false;
    /* A keyed task's handle is held strongly, so it cannot show whether a callback is pending. It is
     * assumed to have none, or a chain of keyed successors could never be cut. If that is wrong, a report on
     * what the callback starts may lack one distant owner. */
    unsigned traits = object_of(node)->traits;
    return !(traits & TRAIT_REMEMBERED) || traits & TRAIT_KEYED || is_dropped(rt, node);
}

/* Returns whether the node is remote, and will stay so. That is the case if the node and the OWNERS_IN_SIGHT
 * nodes below it are all links of a chain, since no work can then be started near the node. */
static bool stays_remote(const struct corort *rt, struct node *node) {
    if (!node_can_be_remote(node)) return false;
    for (int i = 0; i <= OWNERS_IN_SIGHT; i++, node = node->newest_child)
        if (!is_chain_link(rt, node)) return false;
    return true;
}

/* ---- Holds (case 3) ---- */

static bool has_holds(const struct node *scope) {
    return scope->clock->owner == scope && !list_empty(&scope->clock->holds);
}

/* Returns whether everything in the scope is dropped, so that nothing in it can ever run. It returns false
 * for a large scope, which the sweep makes smaller by freeing its contents. */
static bool is_dead_scope(const struct corort *rt, struct node *scope) {
    int count = 0;
    for (struct node *node = scope; (node = node_walk(scope, node, true));)
        if (++count > LARGEST_DEAD_SCOPE || !is_dropped(rt, node)) return false;
    return true;
}

/* Returns whether the hold can end only when the contents of its scope end too. Both are dropped, so the hold
 * has no handle, and ends only when its owner does. */
static bool hold_lasts_as_long_as_contents(const struct node *hold, const struct node *scope) {
    const struct node *owner = hold->parent;
    /* Killing the scope's only child leaves the scope empty. */
    if (owner == scope->newest_child) return !owner->older;
    /* A combinator that succeeds kills only its active children, so the scope may outlive the hold. */
    if (owner->kind == NODE_COMBINATOR && node_is_active(owner)) return false;
    /* Killing the scope, or an owner of it, kills all its contents. Only near owners are tried. */
    for (int i = 0; scope && i < OWNERS_IN_SIGHT; i++, scope = scope->parent)
        if (scope == owner) return true;
    return false;
}

/* Frees the holds of a dropped scope, up to the first that is still needed. A dropped hold is needless in two
 * cases:
 *
 * - The scope is dead, so the hold has nothing to pause or scale.
 * - The scope is remote, and the hold is a time scale that lasts as long as the scope's contents. The
 *   scope's clock then keeps that scale for good.
 *
 * The list has the scaling holds before the pausing ones. A dropped scope may have holds that are not
 * dropped, so each is checked. */
static void free_needless_holds(struct corort *rt, struct node *scope) {
    struct list *holds = &scope->clock->holds;
    bool dead = is_dead_scope(rt, scope);
    if (!dead && !node_is_remote(scope)) return;
    while (!list_empty(holds)) {
        struct node *hold = node_of_link(holds->next);
        if (!is_dropped(rt, hold)) return;
        if (!dead) {
            bool pauses = hold->hold_scale < 0;
            if (pauses || !hold_lasts_as_long_as_contents(hold, scope)) return;
            clock_absorb_hold(hold);
        }
        free_dropped(rt, hold);
    }
}

/* ---- Keys (case 4) ---- */

/* Returns whether no script can use the node's key again. The key belongs to the node's owner, a scope. Even
 * a dropped scope can be reached through a listing, unless it is idle or too far above its work. */
static bool key_is_unreachable(const struct corort *rt, struct node *node) {
    return is_dropped(rt, node->parent) && (!scope_is_busy(node->scope) || stays_remote(rt, node));
}

/* Moves the object's handle to the weak table, unless a key still needs it. May raise. */
static void loosen_handle(struct corort *rt, lua_State *L, struct object *object) {
    if (object->traits & TRAIT_WEAK_HANDLE || is_kept_for_its_key(object)) return;
    object_push_handle(rt, L, object);
    handle_table_loosen(rt, L, object);
    lua_pop(L, 1);
}

/* ---- The sweep ---- */

/* Checks one loose node, and frees it if it can go. The numbers are the cases at the top of this file. */
static void sweep_one(struct corort *rt, lua_State *L, struct node *node) {
    struct object *object = object_of(node);
    if (node->kind == NODE_SCOPE) {
        /* A busy scope can only be spliced out, and only a deep scope can be remote. */
        if (!node->deep && scope_is_busy(node)) return;
        /* Case 3: the holds must go before the scope. */
        if (has_holds(node) && is_dropped(rt, node)) free_needless_holds(rt, node);
        if (has_holds(node)) return;
    } else if (!(object->traits & TRAIT_WEAK_HANDLE)) {
        /* Case 4: the handle has been held strongly for a key, so it cannot have been collected yet. */
        if (key_is_unreachable(rt, node)) object->traits &= (uint8_t)~TRAIT_KEYED;
        loosen_handle(rt, L, object);
        return;
    }
    /* Cases 1 and 2: the node must own nothing, or be safe to splice out. */
    bool can_go = !node->newest_child || (node_can_splice(node) && stays_remote(rt, node));
    if (can_go && is_dropped(rt, node)) free_dropped(rt, node);
}

void sweeper_open(struct corort *rt, lua_State *L) {
    rt->sweeper = vm_add_state(&rt->vm, L, sizeof *rt->sweeper);
    list_init(&rt->sweeper->fresh);
    list_init(&rt->sweeper->unchecked);
    list_init(&rt->sweeper->checked);
}

void object_loosen(struct corort *rt, struct object *object) {
    if (list_empty(&object->node.link)) list_append(&rt->sweeper->fresh, &object->node.link);
}

static void sweep_some(struct corort *rt, lua_State *L, int count) {
    while (count-- && !list_empty(&rt->sweeper->unchecked)) {
        struct list *link = list_pop(&rt->sweeper->unchecked);
        list_append(&rt->sweeper->checked, link);
        sweep_one(rt, L, node_of_link(link));
    }
}

/* A round visits each loose object once. The next round waits for a collection, because only a collection
 * takes handles. */
static bool is_round_due(const struct corort *rt) {
    return list_empty(&rt->sweeper->unchecked) && !list_empty(&rt->sweeper->checked) &&
           handle_table_was_collected(rt);
}

static void begin_round_if_due(struct corort *rt, lua_State *L) {
    if (!is_round_due(rt)) return;
    handle_table_watch_collector(rt, L);
    list_take(&rt->sweeper->unchecked, &rt->sweeper->checked);
}

void objects_sweep(struct corort *rt, lua_State *L) {
    while (!list_empty(&rt->sweeper->fresh)) {
        /* The object leaves `fresh` only afterwards, so that it is not lost if this raises. */
        loosen_handle(rt, L, object_of(node_of_link(rt->sweeper->fresh.next)));
        list_append(&rt->sweeper->checked, list_pop(&rt->sweeper->fresh));
        sweep_some(rt, L, CHECKS_PER_LOOSE);
        if (++rt->sweeper->loosened % PRESSURE_BATCH) continue;
        /* The collector sees only the small handles, and not the objects that collecting them would free.
         * Twice an object's size is a rough allowance for what a loose object keeps besides. */
        vm_add_pressure(&rt->vm, L, PRESSURE_BATCH * (2 * sizeof(struct object)));
        begin_round_if_due(rt, L);
    }
}

void objects_sweep_frame(struct corort *rt, lua_State *L) {
    objects_sweep(rt, L);
    begin_round_if_due(rt, L);
    sweep_some(rt, L, CHECKS_PER_FRAME);
}

bool objects_need_sweep(const struct corort *rt) {
    return !list_empty(&rt->sweeper->fresh) || !list_empty(&rt->sweeper->unchecked) || is_round_due(rt);
}

/* ---- Shrinking ---- */

/* Lua makes a table smaller only when an insertion rehashes it, so each table is replaced with a copy. */
static int copy_kept_tables(lua_State *L) {
    static const enum kept slots[] = {KEPT_ANCHORS, KEPT_HANDLES, KEPT_LOOSE,
                                      KEPT_SPARES,  KEPT_EXPOSED, KEPT_SKIPPABLE};
    struct corort *rt = vm_take_context(L);
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        lua_newtable(L);
        vm_push_kept(&rt->vm, L, slots[i]);
        if (lua_getmetatable(L, -1)) lua_setmetatable(L, -3);
        for (lua_pushnil(L); lua_next(L, -2);) {
            lua_pushvalue(L, -2);
            lua_insert(L, -2);
            lua_rawset(L, -5);
        }
        lua_pop(L, 1);
        vm_keep(&rt->vm, L, slots[i]);
    }
    return 0;
}

NOINLINE void runtime_shrink(struct corort *rt, lua_State *L) {
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++)
        if (rt->kinds[kind]->shrink) rt->kinds[kind]->shrink(rt);
    scheduler_shrink(&rt->scheduler);
    handle_table_shrink(rt);
    anchors_shrink(&rt->anchors, rt->vm.heap);
    /* If there is no memory for the copies, the old tables still work. */
    if (!vm_pcall(L, copy_kept_tables, rt, 0, 0)) lua_pop(L, 1);
}
