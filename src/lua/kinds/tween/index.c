/* The index of tweens, and the rule that only one tween moves a field: the one that took it last.
 *
 * One table leads from a target to all its tweens, for rt.kill_tweens and the option `overwrite`. The other
 * leads from a field to the tween that has taken it. A field's key there is the address at which its path
 * starts, plus the hash of the path. A nested field has two entries, so that tweens meet on it by either
 * route:
 *
 *     rt.tween(ship, 1, { position = { x = 5 } })    has (ship, position.x) and (ship.position, x)
 *     rt.tween(ship.position, 1, { x = 0 })          has (ship.position, x)
 *
 * The path of a native tween starts at the host's number, and has no Lua key. Such a tween has no target.
 *
 * `overwrite`, an early `from` and a nested sequence must also find the fields that a tween has not taken,
 * such as those of a delayed tween or of a coming step. The entry of such a field is linked as a claim, under
 * a key of its own, so that taking a field never walks past claims. Most tweens make claims only when a later
 * tween needs them. One with nested fields makes them at once, since its containers do not lead to it. */
#include "lua/kinds/tween/tween.h"

#include "lua/runtime/ending.h"
#include "lua/share/modules.h"
#include "scheduler/tree.h"

/* ---- Entries ---- */

/* Returns the address of the table or userdata at which the path of an entry starts. */
static const void *path_start(const struct index_entry *entry) {
    if (!entry->by_container) return entry->tween->target_address;
    return tween_details(entry->tween)[tween_parent_of(entry->tween, entry->field) - 1].branch.identity;
}

static uintptr_t key_of(const void *start, const struct index_entry *entry) {
    return (uintptr_t)start + entry->hash + entry->is_claim;
}

/* `slot` is what address_table_find has just returned for `key`. */
static void link_entry(struct address_entry *slot, uintptr_t key, struct index_entry *entry) {
    entry->older = slot->value;
    entry->newer = NULL;
    entry->linked = true;
    if (entry->older) entry->older->newer = entry;
    *slot = (struct address_entry){key, entry};
}

static void unlink_entry(struct tween_index *index, const void *start, struct index_entry *entry) {
    if (!entry->linked) return;
    entry->linked = false;
    if (entry->older) entry->older->newer = entry->newer;
    if (entry->newer) {
        entry->newer->older = entry->older;
        return;
    }
    struct address_entry *slot = address_table_find(&index->newest, key_of(start, entry));
    if (entry->older)
        slot->value = entry->older;
    else
        address_table_remove(&index->newest, slot);
}

bool tween_index_try_reserve(struct corort *rt, const struct parsed_goals *parsed) {
    struct tween_index *fields = &tweens_of(rt)->fields, *targets = &tweens_of(rt)->targets;
    size_t count = index_entries_needed(parsed->count, parsed->has_details);
    return address_table_reserve(&fields->newest, rt->vm.heap, fields->reserved + count) &&
           address_table_reserve(&targets->newest, rt->vm.heap, targets->reserved + 1);
}

void tween_index_reserve(struct corort *rt, lua_State *L, const struct parsed_goals *parsed) {
    if (!tween_index_try_reserve(rt, parsed)) vm_raise_memory(L);
}

void tween_index_close(struct corort *rt) {
    address_table_close(&tweens_of(rt)->fields.newest, rt->vm.heap);
    address_table_close(&tweens_of(rt)->targets.newest, rt->vm.heap);
}

void tween_index_add_target(struct corort *rt, struct tween *tween) {
    struct index_entry *entry = &tween->target_entry;
    entry->tween = tween;
    uintptr_t key = key_of(tween->target_address, entry);
    link_entry(address_table_find(&tweens_of(rt)->targets.newest, key), key, entry);
}

/* Returns a field's entry by its own container, or NULL if it has none. */
static struct index_entry *container_entry(struct tween *tween, uint32_t field) {
    if (!tween_parent_of(tween, field)) return NULL;
    return path_start(&tween_details(tween)[field].entry) ? &tween_details(tween)[field].entry : NULL;
}

/* Links both entries of a field as the newest of their keys, without a contest. */
static NOINLINE void add_entries(struct corort *rt, struct tween *tween, uint32_t field, bool is_claim) {
    struct index_entry *entries[] = {&tween_entries(tween)[field], container_entry(tween, field)};
    for (size_t i = 0; i < COUNT_OF(entries) && entries[i]; i++) {
        struct index_entry *entry = entries[i];
        unlink_entry(&tweens_of(rt)->fields, path_start(entry), entry);
        entry->is_claim = is_claim;
        uintptr_t key = key_of(path_start(entry), entry);
        link_entry(address_table_find(&tweens_of(rt)->fields.newest, key), key, entry);
    }
}

static NOINLINE void add_claims(struct corort *rt, struct tween *tween) {
    tween->has_claims = true;
    for (uint32_t i = 0; i < tween->field_count; i++) {
        const struct tween_field *field = &tween->fields[i];
        if (!field->taken && !field->lost && field->form != FORM_BRANCH) add_entries(rt, tween, i, true);
    }
}

/* Gives claims to the tweens of a target, from that of `entry` back. If a tween has claims, so have all the
 * older ones. */
static NOINLINE void add_claims_from(struct corort *rt, struct index_entry *entry) {
    for (; entry && !entry->tween->has_claims; entry = entry->older) add_claims(rt, entry->tween);
}

/* Gives claims to the older tweens of the tween's target, and to those whose target is a container of it. */
static NOINLINE void add_older_claims(struct corort *rt, struct tween *tween) {
    if (tween->style == STYLE_NATIVE) return;
    add_claims_from(rt, tween->target_entry.older);
    for (uint32_t i = 0; i < tween->field_count; i++) {
        const void *inner =
            tween->fields[i].form == FORM_BRANCH ? tween_details(tween)[i].branch.identity : NULL;
        if (inner && inner != tween->target_address)
            add_claims_from(rt, address_table_get(&tweens_of(rt)->targets.newest, (uintptr_t)inner));
    }
}

void tween_index_add_claims(struct corort *rt, struct tween *tween) {
    add_older_claims(rt, tween);
    add_claims(rt, tween);
}

static NOINLINE void remove_claim(struct corort *rt, struct index_entry *entry) {
    if (entry->is_claim && entry->linked) unlink_entry(&tweens_of(rt)->fields, path_start(entry), entry);
    entry->is_claim = false;
}

NOINLINE void tween_index_remove_claims(struct corort *rt, struct tween *tween) {
    for (uint32_t i = 0; i < tween->field_count; i++) {
        remove_claim(rt, &tween_entries(tween)[i]);
        if (tween->has_details) remove_claim(rt, &tween_details(tween)[i].entry);
    }
}

void tween_index_remove_target(struct corort *rt, struct tween *tween) {
    unlink_entry(&tweens_of(rt)->targets, tween->target_address, &tween->target_entry);
}

void tween_index_add_taken(struct corort *rt, struct tween *tween) {
    for (uint32_t i = 0; i < tween->field_count && tween->has_taken_fields && tween->style != STYLE_VALUE;
         i++)
        if (tween->fields[i].taken) add_entries(rt, tween, i, false);
}

/* ---- Taking and losing fields ---- */

static bool is_same_key(const struct corort *rt, const struct tween_field *a, const struct tween_field *b) {
    if (a->key == b->key) return true;
    lua_State *store = rt->vm.store;
    lua_rawgeti(store, KEPT_ANCHORS, a->key);
    lua_rawgeti(store, KEPT_ANCHORS, b->key);
    bool same = lua_rawequal(store, -1, -2);
    lua_pop(store, 2);
    return same;
}

/* Different paths may have the same hash, so this compares their keys, from the last to the first. */
static NOINLINE bool is_same_field(const struct corort *rt, const struct index_entry *a,
                                   const struct index_entry *b) {
    if (a->hash != b->hash || path_start(a) != path_start(b)) return false;
    uint32_t in_a = a->field + 1U, in_b = b->field + 1U;
    while (in_a && in_b && is_same_key(rt, &a->tween->fields[in_a - 1], &b->tween->fields[in_b - 1])) {
        in_a = a->by_container ? 0 : tween_parent_of(a->tween, in_a - 1);
        in_b = b->by_container ? 0 : tween_parent_of(b->tween, in_b - 1);
    }
    return !in_a && !in_b;
}

/* Pushes on the store the value that a branch leads to now, without running a script. Returns false if only a
 * getter could tell. `branch` is 1 + an index, and 0 means the target. */
static bool push_container_raw(lua_State *store, struct tween *tween, uint32_t branch) {
    if (!branch) {
        lua_rawgeti(store, KEPT_ANCHORS, tween->target);
        return true;
    }
    if (!push_container_raw(store, tween, tween_parent_of(tween, branch - 1))) return false;
    if (!lua_istable(store, -1)) return lua_type(store, -1) != LUA_TUSERDATA;
    lua_rawgeti(store, KEPT_ANCHORS, tween->fields[branch - 1].key);
    bool known = lua_rawget(store, -2) != LUA_TNIL || !lua_getmetatable(store, -2);
    if (!known) lua_pop(store, 1);
    lua_replace(store, -2);
    return known;
}

static NOINLINE void unlink_by_container(const struct corort *rt, struct index_entry *entry) {
    if (entry->linked) unlink_entry(&tweens_of(rt)->fields, path_start(entry), entry);
}

static void forget_container(const struct corort *rt, struct tween *tween, struct field_detail *branch) {
    for (uint32_t i = 0; i < branch->branch.count; i++)
        unlink_by_container(rt, &tween_details(tween)[branch->branch.first + i].entry);
    branch->branch.address = branch->branch.identity = NULL;
}

/* A tween notices that a container was replaced only at its next write. Until then its entries still name the
 * old container, and must not cost it a field. Returns whether this entry was such a one. */
static NOINLINE bool forget_if_replaced(const struct corort *rt, const struct index_entry *entry) {
    if (!entry->by_container) return false;
    uint32_t branch = tween_parent_of(entry->tween, entry->field);
    bool replaced = push_container_raw(rt->vm.store, entry->tween, branch) &&
                    type_known_address_of(&rt->vm, rt->vm.store, -1) != path_start(entry);
    lua_pop(rt->vm.store, 1);
    if (replaced) forget_container(rt, entry->tween, &tween_details(entry->tween)[branch - 1]);
    return replaced;
}

static void release_field(struct corort *rt, struct tween *tween, uint32_t field) {
    tween->fields[field].taken = false;
    unlink_entry(&tweens_of(rt)->fields, tween->target_address, &tween_entries(tween)[field]);
    if (UNLIKELY(tween->has_details)) unlink_by_container(rt, &tween_details(tween)[field].entry);
}

/* A tween with no field left is cancelled, unless it is a sequence that still has functions to call. The
 * caller settles `doomed` later, because cleanups could change the index while it is being searched. */
static NOINLINE void lose_field(struct corort *rt, struct tween *tween, uint32_t field, struct list *doomed) {
    release_field(rt, tween, field);
    tween->fields[field].lost = true;
    tween->can_write_fast = tween->can_move_fast = false;
    struct tween *whole = tween_of(tween->object);
    if (--whole->fields_left || (whole->steps && whole->steps->has_calls)) return;
    if (object_is_active(tween->object)) node_doom(&rt->scheduler, &tween->object->node, doomed);
}

/* A shake that interrupts another returns to where that one began. Otherwise each interruption would leave
 * the field a little further from its original value. */
static void inherit_start_value(const struct index_entry *winner, const struct index_entry *loser) {
    struct tween_field *later = &winner->tween->fields[winner->field];
    const struct tween_field *earlier = &loser->tween->fields[loser->field];
    if (winner->tween->style != STYLE_SHAKE || loser->tween->style != STYLE_SHAKE) return;
    if (later->form != FORM_NUMBER || earlier->form != FORM_NUMBER || earlier->unread) return;
    later->from = earlier->from;
    later->from_is_integer = earlier->from_is_integer;
}

/* A step keeps its claims after it has ended, since it may play again. */
static bool is_coming(const struct index_entry *claim) {
    return claim->tween->written_at < 0 && object_is_active(claim->tween->object);
}

/* Returns the newest entry that has taken the same field, or with `claimed`, that is still to take it.
 * Returns NULL if there is none. */
static NOINLINE struct index_entry *find_entry(const struct corort *rt, const struct index_entry *entry,
                                               bool claimed) {
    const struct address_table *table = &tweens_of(rt)->fields.newest;
    uintptr_t key = (uintptr_t)path_start(entry) + entry->hash + claimed;
    for (;;) {
        struct index_entry *other = address_table_get(table, key);
        while (other && (!is_same_field(rt, other, entry) || (claimed && !is_coming(other))))
            other = other->older;
        if (!other || !forget_if_replaced(rt, other)) return other;
    }
}

static NOINLINE const struct index_entry *find_by_any_route(struct corort *rt, struct tween *tween,
                                                            uint32_t field, bool claimed) {
    const struct index_entry *entry = container_entry(tween, field);
    const struct index_entry *found = entry ? find_entry(rt, entry, claimed) : NULL;
    return found ? found : find_entry(rt, &tween_entries(tween)[field], claimed);
}

const struct index_entry *tween_find_holder(struct corort *rt, struct tween *tween, uint32_t field) {
    return find_by_any_route(rt, tween, field, false);
}

void steps_entangle(struct steps *steps) {
    for (; steps->outer && !steps->is_entangled; steps = steps->outer)
        steps->is_entangled = steps->outer->has_entangled = true;
}

/* Each step finds only the last one before it that has the field. That is enough: if a group shares a field,
 * one of its steps is next to one from outside it. */
NOINLINE void tween_meet_earlier(struct corort *rt, struct tween *tween) {
    if (tween->has_claims) return;
    add_older_claims(rt, tween);
    for (uint32_t i = 0; i < tween->field_count; i++) {
        struct tween_field *field = &tween->fields[i];
        if (field->form == FORM_BRANCH) continue;
        const struct index_entry *other = find_by_any_route(rt, tween, i, true);
        field->shown = field->given && !other && !tween_find_holder(rt, tween, i);
        if (!other || other->tween->object != tween->object || other->tween->within == tween->within)
            continue;
        steps_entangle(tween->within);
        steps_entangle(other->tween->within);
    }
    add_claims(rt, tween);
}

/* Takes a field from the other tweens that have it, or loses it to a later one. Returns whether the entry's
 * own tween still has it. If one step of its own sequence has the field, no other tween does. */
static NOINLINE bool resolve_conflicts(struct corort *rt, const struct index_entry *entry,
                                       struct list *doomed) {
    for (const struct index_entry *other;
         (other = find_entry(rt, entry, false)) && other->tween->object != entry->tween->object;) {
        bool wins = entry->tween->taken_at > other->tween->taken_at;
        const struct index_entry *loser = wins ? other : entry;
        if (wins) inherit_start_value(entry, other);
        lose_field(rt, loser->tween, loser->field, doomed);
        if (!wins) return false;
    }
    return true;
}

static void take_field(struct corort *rt, const void *start, struct index_entry *entry, struct list *doomed) {
    uintptr_t key = key_of(start, entry);
    const struct address_table *table = &tweens_of(rt)->fields.newest;
    struct address_entry *slot = address_table_find(table, key);
    if (UNLIKELY(slot->value)) {
        if (!resolve_conflicts(rt, entry, doomed)) return;
        slot = address_table_find(table, key);
    }
    link_entry(slot, key, entry);
}

static NOINLINE void take_by_container(struct corort *rt, struct tween *tween, uint32_t field,
                                       struct list *doomed) {
    struct field_detail *detail = &tween_details(tween)[field];
    if (!detail->parent || !tween->fields[field].taken || !path_start(&detail->entry)) return;
    take_field(rt, path_start(&detail->entry), &detail->entry, doomed);
}

void tween_take_fields(struct corort *rt, lua_State *L, struct tween *tween) {
    if (tween->has_taken_fields) return;
    struct list doomed;
    list_init(&doomed);
    if (UNLIKELY(tween->has_claims)) tween_index_remove_claims(rt, tween);
    tween->has_taken_fields = true;
    tween->taken_at = scheduler_ticket(&rt->scheduler);
    for (uint32_t i = 0; i < tween->field_count; i++) {
        struct tween_field *field = &tween->fields[i];
        if (field->lost || field->form == FORM_BRANCH) continue;
        field->taken = true;
        if (tween->style != STYLE_VALUE)
            take_field(rt, tween->target_address, &tween_entries(tween)[i], &doomed);
        if (UNLIKELY(tween->has_details)) take_by_container(rt, tween, i, &doomed);
    }
    if (!list_empty(&doomed)) settle_doomed(rt, L, &doomed);
}

NOINLINE FLATTEN void tween_release_fields(struct corort *rt, struct tween *tween) {
    if (!tween->has_taken_fields) return;
    tween->has_taken_fields = tween->can_move_fast = false;
    for (uint32_t i = 0; i < tween->field_count; i++) release_field(rt, tween, i);
    if (UNLIKELY(tween->has_claims) && object_is_active(tween->object)) add_claims(rt, tween);
}

void tween_change_container(struct corort *rt, lua_State *L, struct tween *tween, uint32_t branch) {
    struct field_detail *detail = &tween_details(tween)[branch];
    struct list doomed;
    list_init(&doomed);
    const void *identity = type_address_of(&rt->vm, L, -1);
    forget_container(rt, tween, detail);
    detail->branch.identity = identity;
    detail->branch.address = lua_topointer(L, -1);
    lua_pushvalue(L, -1);
    anchor_set(&rt->anchors, L, detail->branch.container);
    for (uint32_t i = 0; i < detail->branch.count; i++)
        take_by_container(rt, tween, detail->branch.first + i, &doomed);
    if (!list_empty(&doomed)) settle_doomed(rt, L, &doomed);
}

/* ---- All the tweens of a target ---- */

/* Serial numbers wrap around, so they are compared by their difference. */
static bool is_newer(const struct object *a, const struct object *b) {
    return (int32_t)(a->serial - b->serial) > 0;
}

static bool is_newer_link(struct list *a, struct list *b) {
    return is_newer(object_of(node_of_link(a)), object_of(node_of_link(b)));
}

/* Makes the older tweens of the target lose a field that they have taken, or else one that they claim. */
static void overwrite_field(struct corort *rt, struct index_entry field, bool claimed, struct list *doomed) {
    field.is_claim = claimed;
    uintptr_t key = key_of(field.tween->target_address, &field);
    for (struct index_entry *next = address_table_get(&tweens_of(rt)->fields.newest, key); next;) {
        struct index_entry *other = next;
        next = other->older;
        if (!other->by_container && is_newer(field.tween->object, other->tween->object) &&
            is_same_field(rt, other, &field))
            lose_field(rt, other->tween, other->field, doomed);
    }
}

NOINLINE void tween_overwrite(struct corort *rt, lua_State *L, struct tween *tween) {
    add_older_claims(rt, tween);
    struct list doomed;
    list_init(&doomed);
    for (uint32_t i = 0; i < tween->field_count; i++) {
        if (tween->fields[i].form == FORM_BRANCH) continue;
        overwrite_field(rt, tween_entries(tween)[i], false, &doomed);
        overwrite_field(rt, tween_entries(tween)[i], true, &doomed);
    }
    if (list_empty(&doomed)) return;
    /* The order of the claims depends on when they were made, which a save does not keep. */
    list_sort(&doomed, is_newer_link);
    settle_doomed(rt, L, &doomed);
}

lua_Integer tweens_kill_by_target(struct corort *rt, lua_State *L, const void *target) {
    if (!tweens_of(rt)->targets.newest.capacity) return 0;
    struct list doomed;
    list_init(&doomed);
    lua_Integer count = 0;
    struct index_entry *entry = address_table_get(&tweens_of(rt)->targets.newest, (uintptr_t)target);
    for (; entry; entry = entry->older) {
        if (!object_is_active(entry->tween->object)) continue;
        node_doom(&rt->scheduler, &entry->tween->object->node, &doomed);
        count++;
    }
    settle_doomed(rt, L, &doomed);
    return count;
}
