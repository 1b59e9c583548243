#include "lua/kinds/tween/move.h"

#include "core/beat.h"
#include "core/pass.h"
#include "lua/kinds/tween/ahead.h"
#include "lua/kinds/tween/play.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"

/* Stack places while tweens are moved. */
enum {
    ANCHORS = 1,
    FIRST_KEY,
    KEYS_AT_HAND = 4,
    TARGET = FIRST_KEY + KEYS_AT_HAND,
    DEEPEST_UNCHECKED = LUA_MINSTACK - 4
};

/* Most tweens move the same few fields as the one before, so their keys stay on the stack. */
struct keys_at_hand {
    const char *names[KEYS_AT_HAND];
};

static ALWAYS_INLINE void push_key(lua_State *L, const struct tween_field *field, int place,
                                   struct keys_at_hand *keys) {
    if (LIKELY(keys->names[place] == field->name && field->name)) {
        lua_pushvalue(L, FIRST_KEY + place);
        return;
    }
    lua_rawgeti(L, ANCHORS, field->key);
    lua_copy(L, -1, FIRST_KEY + place);
    keys->names[place] = field->name;
}

/* What tween_strike_pose comes to for a quick tween. Whatever a script may do to the tween makes it no longer
 * quick; then these stop, and return false. */
struct quick_pose {
    double amount;
    bool at_goal;
};

static ALWAYS_INLINE double number_between(const struct tween_field *field, struct quick_pose pose) {
    return field->from + (field->goal - field->from) * pose.amount;
}

static ALWAYS_INLINE bool write_number(lua_State *L, const struct tween *tween,
                                       const struct tween_field *field, int container,
                                       struct quick_pose pose) {
    if (pose.at_goal)
        push_exact_number(L, field->goal, field->goal_is_integer);
    else
        lua_pushnumber(L, (lua_Number)number_between(field, pose));
    lua_settable(L, container);
    return tween->quick;
}

/* Also false if a path no longer leads where it did. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as goals nest */
static NOINLINE bool write_nested(lua_State *L, struct tween *tween, uint32_t first, uint32_t end,
                                  int container, struct quick_pose pose, struct keys_at_hand *keys) {
    if (UNLIKELY(container > DEEPEST_UNCHECKED)) vm_need_stack(L, LUA_MINSTACK);
    for (uint32_t i = first; i < end; i++) {
        const struct tween_field *field = &tween->fields[i];
        push_key(L, field, (int)(i % KEYS_AT_HAND), keys);
        if (field->form == FORM_NUMBER) {
            if (field->unread || !write_number(L, tween, field, container, pose)) return false;
            continue;
        }
        const struct field_detail *detail = &tween_details(tween)[i];
        uint32_t inner = detail->branch.first;
        if (!can_have_fields(lua_gettable(L, container)) || lua_topointer(L, -1) != detail->branch.address ||
            !tween->quick ||
            !write_nested(L, tween, inner, inner + detail->branch.count, container + 1, pose, keys))
            return false;
        if (i + 1 < end) lua_settop(L, container);
    }
    return true;
}

static ALWAYS_INLINE bool write_fields(lua_State *L, struct tween *tween, struct quick_pose pose,
                                       struct keys_at_hand *keys) {
    if (UNLIKELY(tween->detailed)) return write_nested(L, tween, 0, tween->top_count, TARGET, pose, keys);
    const struct tween_field *field = tween->fields;
    for (uint32_t i = 0; i < tween->field_count; i++, field++) {
        push_key(L, field, (int)(i % KEYS_AT_HAND), keys);
        if (UNLIKELY(!write_number(L, tween, field, TARGET, pose))) return false;
    }
    return true;
}

/* For a table that has the fields itself, no script runs. So if this gives up half way, the same can be
 * written again. */
static ALWAYS_INLINE bool write_in_place(struct tween *tween, struct quick_pose pose) {
    const struct raw_table *target = tween->target_address;
    for (const struct tween_field *field = tween->fields, *end = field + tween->field_count; field < end;
         field++) {
        struct raw_field *place = raw_find(target, raw_string_of(field->name));
        if (UNLIKELY(!place)) return tween->in_place = false;
        bool is_whole = pose.at_goal && field->goal_is_integer &&
                        vm_to_integer((lua_Number)field->goal, &place->value.integer);
        if (!is_whole)
            place->value.number = (lua_Number)(pose.at_goal ? field->goal : number_between(field, pose));
        place->tag = is_whole ? RAW_INTEGER : RAW_FLOAT;
    }
    return true;
}

static NOINLINE bool write_through_lua(lua_State *L, struct tween *tween, struct quick_pose pose,
                                       struct keys_at_hand *keys) {
    lua_rawgeti(L, ANCHORS, tween->target);
    bool written = write_fields(L, tween, pose, keys);
    lua_settop(L, TARGET - 1);
    return written;
}

static ALWAYS_INLINE bool write_quickly(lua_State *L, struct tween *tween, struct quick_pose pose,
                                        struct keys_at_hand *keys) {
    bool written = SHORTCUTS_ARE_BUILT && LIKELY(tween->in_place) ? write_in_place(tween, pose)
                                                                  : write_through_lua(L, tween, pose, keys);
    if (UNLIKELY(tween->on_update) && written && object_is_active(tween->object)) {
        lua_rawgeti(L, ANCHORS, tween->on_update);
        lua_rawgeti(L, ANCHORS, tween->target);
        lua_call(L, 1, 0);
    }
    return written;
}

static bool is_due(const struct node *node) {
    return clock_now(node->clock, node->measure) + FLICKS_TOLERANCE >= node->deadline;
}

/* Unless its last callback has sent it somewhere else. */
static NOINLINE FLATTEN void arrive_by_time(struct corort *rt, lua_State *L, struct object *object) {
    struct node *node = &object->node;
    tween_of(object)->arriving = false;
    if (!node_is_active(node) || node->place != PLACE_NOWHERE) return;
    struct tweens *tweens = tweens_of(rt);
    const struct node *outer = tweens->arrived;
    beat_pass_on(node);
    tweens->arrived = node;
    tween_arrive(rt, L, object);
    tweens->arrived = outer;
}

/* A script that seeks or turns the tween round meanwhile puts it back in the queue. */
static NOINLINE void move_any_tween(struct corort *rt, lua_State *L, struct object *object) {
    struct node *node = &object->node;
    struct tween *tween = tween_of(object);
    if (!node_is_active(node) || node->place != PLACE_NOWHERE) return;
    struct player player = player_for(rt, L, object);
    if (!tween->begun && !tween->playback.backward) tween_begin(&player);
    if (player_stopped(&player) || node->place != PLACE_NOWHERE) return;
    if (is_due(node)) {
        tween->arriving = true;
        if (tween->begun) tween_play_to(&player, tween_last_position(tween));
        arrive_by_time(rt, L, object);
        return;
    }
    flicks position = playback_position(&tween->playback, clock_now(node->clock, node->measure));
    if (position != tween->shown) tween_play_to(&player, position);
    tween_update_quick(tween);
    if (node_is_active(node) && node->place == PLACE_NOWHERE) wait_to_move(&rt->scheduler, node);
}

static NOINLINE double fraction_of_loops(const struct tween *tween, flicks position) {
    return playback_moment(&tween->playback, position).fraction;
}

static ALWAYS_INLINE double ease_quickly(struct corort *rt, lua_State *L, const struct tween *tween,
                                         double fraction) {
    if (LIKELY(!tween->ease_function)) return easing_apply(tween->easing, fraction);
    lua_rawgeti(L, ANCHORS, tween->ease_function);
    return tween_ask_easing(rt, L, tween, fraction);
}

/* Returns whether that is all there is to do. */
static ALWAYS_INLINE bool move_quickly(struct corort *rt, lua_State *L, struct object *object, flicks now,
                                       struct keys_at_hand *keys) {
    struct node *node = &object->node;
    struct tween *tween = tween_of(object);
    flicks position = now - tween->playback.origin;
    if (UNLIKELY(now + FLICKS_TOLERANCE >= node->deadline)) {
        if (tween->playback.yoyo) return false;
        tween->arriving = true;
        bool written = write_quickly(L, tween, (struct quick_pose){.at_goal = true}, keys);
        tween->arriving = false;
        if (written) arrive_by_time(rt, L, object);
        return written;
    }
    if (LIKELY(position != tween->shown)) {
        double fraction = (double)position / tween->playback.length;
        if (UNLIKELY(position <= 0 || tween->playback.loops != 1)) {
            fraction = position > 0 ? fraction_of_loops(tween, position) : 0;
            if (fraction == 0 || fraction == 1) return false;
        }
        tween->shown = position;
        struct quick_pose pose = {ease_quickly(rt, L, tween, fraction), false};
        if (UNLIKELY(!tween->quick || !write_quickly(L, tween, pose, keys))) {
            tween->shown = NOT_SHOWN;
            return false;
        }
    }
    if (LIKELY(node_is_active(node) && node->place == PLACE_NOWHERE)) wait_to_move(&rt->scheduler, node);
    return true;
}

/* Without threads, restarting the guard reads the wall clock, which takes longer than a plain step. */
static ALWAYS_INLINE void move_tween(struct corort *rt, lua_State *L, struct object *object, flicks now,
                                     struct keys_at_hand *keys) {
    const struct tween *tween = tween_of(object);
    struct guard *guard = &rt->vm.guard;
    bool may_run_scripts = !tween->quick || !tween->in_place || tween->on_update || tween->ease_function;
    if (HAS_THREADS || may_run_scripts) guard_restart(guard, guard_depth(guard));
    if (LIKELY(tween->quick && move_quickly(rt, L, object, now, keys))) return;
    if (!HAS_THREADS && !may_run_scripts) guard_restart(guard, guard_depth(guard));
    move_any_tween(rt, L, object);
}

struct batch {
    struct corort *rt;
    struct run_queue *queue;
    struct object *moving; /* pinned */
};

/* Other kinds move too, and end the row. */
static ALWAYS_INLINE struct node *peek_tween(struct run_queue *queue) {
    struct node *node = pass_peek_moving(queue);
    return node && LIKELY(node->kind == NODE_TWEEN) ? node : NULL;
}

static ALWAYS_INLINE int move_row(lua_State *L, bool inspected) {
    struct batch *batch = vm_take_context(L);
    struct corort *rt = batch->rt;
    struct run_queue *queue = batch->queue;
    struct keys_at_hand keys = {0};
    vm_push_kept(&rt->vm, L, KEPT_ANCHORS);
    lua_settop(L, TARGET - 1);
    for (struct node *node; (node = peek_tween(queue));) {
        pass_take_moving(queue, node);
        flicks now = clock_now(node->clock, node->measure);
        prefetch_tweens(rt, queue, now);
        struct object *object = rt->context.self = batch->moving = object_of(node);
        object_pin(object);
        if (inspected) turn_begin_member(rt, L);
        move_tween(rt, L, object, now, &keys);
        if (inspected) turn_end_member(rt);
        rt->context.self = rt->nobody;
        batch->moving = NULL;
        object_unpin(rt, object);
    }
    return 0;
}

static FLATTEN int move_all(lua_State *L) {
    return move_row(L, false);
}

static FLATTEN int move_all_inspected(lua_State *L) {
    return move_row(L, true);
}

bool tweens_run(struct corort *rt, lua_State *L, struct timeline *timeline) {
    struct batch batch = {rt, &timeline->queues[timeline->segment].moving, NULL};
    while (!turn_protect(rt, L, rt->nobody, runtime_is_inspected(rt) ? move_all_inspected : move_all, &batch,
                         0)) {
        /* If the call could not even begin, the next in line takes the blame, so that the pass gets on. */
        struct object *culprit = batch.moving;
        if (!culprit && (culprit = object_of(peek_tween(batch.queue)))) {
            pass_take_moving(batch.queue, &culprit->node);
            object_pin(culprit);
        }
        if (!culprit) {
            lua_pop(L, 1);
            break;
        }
        batch.moving = NULL;
        object_fail(rt, L, culprit);
        object_unpin(rt, culprit);
    }
    return true;
}
