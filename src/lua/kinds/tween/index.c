#include "lua/kinds/tween/tween.h"

#include "core/tree.h"
#include "lua/runtime/ending.h"

/* The branch above a field, from 1. */
static uint32_t parent_of_field(struct tween *tween, uint32_t field) {
    return tween->detailed ? tween_details(tween)[field].parent : 0;
}

/* Where the path of a grip starts: the target, or for one by container, the last container. */
static const void *start_of_path(const struct grip *grip) {
    if (!grip->by_container) return grip->tween->target_address;
    return tween_details(grip->tween)[parent_of_field(grip->tween, grip->field) - 1].branch.address;
}

static uintptr_t key_of(const void *start, const struct grip *grip) {
    return (uintptr_t)start + grip->hash;
}

static void grip_link(struct address_entry *slot, uintptr_t key, struct grip *grip) {
    grip->older = slot->value;
    grip->newer = NULL;
    grip->linked = true;
    if (grip->older) grip->older->newer = grip;
    *slot = (struct address_entry){key, grip};
}

static void grip_release(struct grip_table *table, const void *start, struct grip *grip) {
    if (!grip->linked) return;
    grip->linked = false;
    if (grip->older) grip->older->newer = grip->newer;
    if (grip->newer) {
        grip->newer->older = grip->older;
        return;
    }
    struct address_entry *slot = address_table_find(&table->newest, key_of(start, grip));
    if (grip->older)
        slot->value = grip->older;
    else
        address_table_remove(&table->newest, slot);
}

void grip_tables_close(struct corort *rt) {
    address_table_close(&tweens_of(rt)->fields.newest, rt->vm.heap);
    address_table_close(&tweens_of(rt)->targets.newest, rt->vm.heap);
}

void tween_grip_target(struct corort *rt, struct tween *tween) {
    struct grip *grip = &tween->target_grip;
    grip->tween = tween;
    uintptr_t key = key_of(tween->target_address, grip);
    grip_link(address_table_find(&tweens_of(rt)->targets.newest, key), key, grip);
}

void tween_release_target(struct corort *rt, struct tween *tween) {
    grip_release(&tweens_of(rt)->targets, tween->target_address, &tween->target_grip);
}

static bool is_same_key(const struct corort *rt, const struct tween_field *a, const struct tween_field *b) {
    if (a->key == b->key) return true;
    lua_State *store = rt->vm.store;
    lua_rawgeti(store, KEPT_ANCHORS, a->key);
    lua_rawgeti(store, KEPT_ANCHORS, b->key);
    bool same = lua_rawequal(store, -1, -2);
    lua_pop(store, 2);
    return same;
}

static bool is_same_field(const struct corort *rt, const struct grip *a, const struct grip *b) {
    if (a->hash != b->hash || start_of_path(a) != start_of_path(b)) return false;
    uint32_t in_a = a->field + 1U, in_b = b->field + 1U;
    while (in_a && in_b && is_same_key(rt, &a->tween->fields[in_a - 1], &b->tween->fields[in_b - 1])) {
        in_a = a->by_container ? 0 : parent_of_field(a->tween, in_a - 1);
        in_b = b->by_container ? 0 : parent_of_field(b->tween, in_b - 1);
    }
    return !in_a && !in_b;
}

/* Pushes on the store what the path to a branch leads to now. False if only a getter could say. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as goals nest */
static bool peek_along_path(lua_State *store, struct tween *tween, uint32_t branch) {
    if (!branch) {
        lua_rawgeti(store, KEPT_ANCHORS, tween->target);
        return true;
    }
    if (!peek_along_path(store, tween, parent_of_field(tween, branch - 1))) return false;
    if (!lua_istable(store, -1)) return lua_type(store, -1) != LUA_TUSERDATA;
    lua_rawgeti(store, KEPT_ANCHORS, tween->fields[branch - 1].key);
    bool known = lua_rawget(store, -2) != LUA_TNIL || !lua_getmetatable(store, -2);
    if (!known) lua_pop(store, 1);
    lua_replace(store, -2);
    return known;
}

static NOINLINE void release_by_container(const struct corort *rt, struct grip *grip) {
    if (grip->linked) grip_release(&tweens_of(rt)->fields, start_of_path(grip), grip);
}

static void forget_container(const struct corort *rt, struct tween *tween, struct field_detail *branch) {
    for (uint32_t i = 0; i < branch->branch.count; i++)
        release_by_container(rt, &tween_details(tween)[branch->branch.first + i].grip);
    branch->branch.address = NULL;
}

/* A tween finds that a table was replaced only when it next writes, and has no right to the old one till
 * then. */
static bool drop_if_replaced(const struct corort *rt, const struct grip *grip) {
    if (!grip->by_container) return false;
    uint32_t branch = parent_of_field(grip->tween, grip->field);
    bool replaced = peek_along_path(rt->vm.store, grip->tween, branch) &&
                    lua_topointer(rt->vm.store, -1) != start_of_path(grip);
    lua_pop(rt->vm.store, 1);
    if (replaced) forget_container(rt, grip->tween, &tween_details(grip->tween)[branch - 1]);
    return replaced;
}

static void release_field(struct corort *rt, struct tween *tween, uint32_t field) {
    tween->fields[field].taken = false;
    grip_release(&tweens_of(rt)->fields, tween->target_address, &tween_grips(tween)[field]);
    if (UNLIKELY(tween->detailed)) release_by_container(rt, &tween_details(tween)[field].grip);
}

static void lose_field(struct corort *rt, struct tween *tween, uint32_t field, struct list *doomed) {
    release_field(rt, tween, field);
    tween->fields[field].lost = true;
    tween->can_write_fast = tween->can_move_fast = false;
    struct tween *whole = tween_of(tween->object);
    if (--whole->fields_left || (whole->steps && whole->steps->has_calls)) return;
    if (object_is_active(tween->object)) node_doom(&rt->scheduler, &tween->object->node, doomed);
}

/* Or each shake that cuts another short would leave the field a little further off. */
static void inherit_rest_position(const struct grip *winner, const struct grip *loser) {
    struct tween_field *heir = &winner->tween->fields[winner->field];
    const struct tween_field *earlier = &loser->tween->fields[loser->field];
    if (winner->tween->style != STYLE_SHAKE || loser->tween->style != STYLE_SHAKE) return;
    if (heir->form != FORM_NUMBER || earlier->form != FORM_NUMBER || earlier->unread) return;
    heir->from = earlier->from;
    heir->from_is_integer = earlier->from_is_integer;
}

/* Returns whether the grip's own tween still has the field. */
static NOINLINE bool contest_field(struct corort *rt, uintptr_t key, const struct grip *grip,
                                   struct list *doomed) {
    const struct address_table *table = &tweens_of(rt)->fields.newest;
    for (struct grip *rival = address_table_get(table, key); rival;) {
        if (rival->tween->object == grip->tween->object || !is_same_field(rt, rival, grip)) {
            rival = rival->older;
            continue;
        }
        if (!drop_if_replaced(rt, rival)) {
            bool wins = grip->tween->took_at > rival->tween->took_at;
            const struct grip *loser = wins ? rival : grip;
            if (wins) inherit_rest_position(grip, rival);
            lose_field(rt, loser->tween, loser->field, doomed);
            if (!wins) return false;
        }
        rival = address_table_get(table, key);
    }
    return true;
}

static void take_grip(struct corort *rt, const void *start, struct grip *grip, struct list *doomed) {
    uintptr_t key = key_of(start, grip);
    const struct address_table *table = &tweens_of(rt)->fields.newest;
    struct address_entry *slot = address_table_find(table, key);
    if (UNLIKELY(slot->value)) {
        if (!contest_field(rt, key, grip, doomed)) return;
        slot = address_table_find(table, key);
    }
    grip_link(slot, key, grip);
}

static NOINLINE void take_by_container(struct corort *rt, struct tween *tween, uint32_t field,
                                       struct list *doomed) {
    struct field_detail *detail = &tween_details(tween)[field];
    if (!detail->parent || !tween->fields[field].taken || !start_of_path(&detail->grip)) return;
    take_grip(rt, start_of_path(&detail->grip), &detail->grip, doomed);
}

void tween_take_fields(struct corort *rt, lua_State *L, struct tween *tween) {
    if (tween->gripping) return;
    struct list doomed;
    list_init(&doomed);
    tween->gripping = true;
    tween->took_at = scheduler_ticket(&rt->scheduler);
    for (uint32_t i = 0; i < tween->field_count; i++) {
        struct tween_field *field = &tween->fields[i];
        if (field->lost || field->form == FORM_BRANCH) continue;
        field->taken = true;
        if (tween->style != STYLE_VALUE)
            take_grip(rt, tween->target_address, &tween_grips(tween)[i], &doomed);
        if (UNLIKELY(tween->detailed)) take_by_container(rt, tween, i, &doomed);
    }
    if (!list_empty(&doomed)) settle_doomed(rt, L, &doomed);
}

NOINLINE FLATTEN void tween_let_go(struct corort *rt, struct tween *tween) {
    if (!tween->gripping) return;
    tween->gripping = tween->can_move_fast = false;
    for (uint32_t i = 0; i < tween->field_count; i++) release_field(rt, tween, i);
}

void tween_change_container(struct corort *rt, lua_State *L, struct tween *tween, uint32_t branch) {
    struct field_detail *detail = &tween_details(tween)[branch];
    struct list doomed;
    list_init(&doomed);
    forget_container(rt, tween, detail);
    detail->branch.address = lua_topointer(L, -1);
    lua_pushvalue(L, -1);
    anchor_set(&rt->anchors, L, detail->branch.container);
    for (uint32_t i = 0; i < detail->branch.count; i++)
        take_by_container(rt, tween, detail->branch.first + i, &doomed);
    if (!list_empty(&doomed)) settle_doomed(rt, L, &doomed);
}

static bool has_field(const struct corort *rt, struct tween *tween, const struct grip *grip) {
    for (uint32_t i = 0; i < tween->field_count; i++)
        if (tween->fields[i].form != FORM_BRANCH && is_same_field(rt, &tween_grips(tween)[i], grip))
            return true;
    return false;
}

NOINLINE void tween_overwrite(struct corort *rt, lua_State *L, struct tween *tween) {
    struct list doomed;
    list_init(&doomed);
    for (struct grip *grip = tween->target_grip.older; grip; grip = grip->older) {
        struct tween *older = grip->tween;
        for (uint32_t i = 0; i < older->field_count; i++) {
            const struct tween_field *field = &older->fields[i];
            if (!field->lost && field->form != FORM_BRANCH && has_field(rt, tween, &tween_grips(older)[i]))
                lose_field(rt, older, i, &doomed);
        }
    }
    if (!list_empty(&doomed)) settle_doomed(rt, L, &doomed);
}

lua_Integer tweens_kill_of_target(struct corort *rt, lua_State *L, const void *target) {
    if (!tweens_of(rt)->targets.newest.capacity) return 0;
    struct list doomed;
    list_init(&doomed);
    lua_Integer count = 0;
    struct grip *grip = address_table_get(&tweens_of(rt)->targets.newest, (uintptr_t)target);
    for (; grip; grip = grip->older) {
        if (!object_is_active(grip->tween->object)) continue;
        node_doom(&rt->scheduler, &grip->tween->object->node, &doomed);
        count++;
    }
    settle_doomed(rt, L, &doomed);
    return count;
}
