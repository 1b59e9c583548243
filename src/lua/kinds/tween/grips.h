/* Which tween is moving which field. At most one is: the last to begin. A field is known by its target and
 * path, and a nested one also by the container that the path led to, so two routes to it meet. Those of these
 * that take an L may cancel tweens, and so run their callbacks; only tween_reserve_grips raises. */
#ifndef CORORT_LUA_KINDS_TWEEN_GRIPS_H
#define CORORT_LUA_KINDS_TWEEN_GRIPS_H

#include "lua/kinds/tween/tween.h"

static inline uint32_t grip_hash(uint64_t place, uint32_t key_hash) {
    return (uint32_t)(place * UINT64_C(0x9E3779B97F4A7C15) >> 32) + key_hash;
}

/* The hash of a path is that of the path before its last key, or 0, extended by that key. */
static inline uint32_t path_hash(uint32_t before, uint32_t key_hash) {
    return (before + key_hash) * 0x9e3779b1U;
}

static inline size_t grips_needed(uint32_t fields, bool detailed) {
    return detailed ? 2 * (size_t)fields : fields;
}

void grip_tables_close(struct corort *rt);

/* Makes room for one more tween. */
static inline void tween_reserve_grips(struct corort *rt, lua_State *L, size_t count) {
    struct grip_table *fields = &tweens_of(rt)->fields, *targets = &tweens_of(rt)->targets;
    if (!address_table_reserve(&fields->newest, rt->vm.heap, fields->room + count) ||
        !address_table_reserve(&targets->newest, rt->vm.heap, targets->room + 1))
        vm_raise_memory(L);
}

/* From now until it is freed, its target leads to it. */
void tween_grip_target(struct corort *rt, struct tween *tween);
void tween_release_target(struct corort *rt, struct tween *tween);

/* Takes all that it has not lost. */
void tween_take_fields(struct corort *rt, lua_State *L, struct tween *tween);
void tween_let_go(struct corort *rt, struct tween *tween);
/* For when the path to a branch has led to another container, which is on top. */
void tween_change_container(struct corort *rt, lua_State *L, struct tween *tween, uint32_t branch);
/* The other tweens of its target lose the fields that it has, even those that have yet to begin. */
void tween_overwrite(struct corort *rt, lua_State *L, struct tween *tween);
/* Returns how many. */
lua_Integer tweens_kill_of_target(struct corort *rt, lua_State *L, const void *target);

#endif
