/* The tweens' work in a pass: moving every tween in the queue to the present time.
 *
 * A tween is moved in one of two ways. The general way plays it to its position (play.c), and can do
 * anything. The fast path is for a tween that goes forwards and only has numbers to store, in the host's
 * memory or in fields that tables have themselves. It runs no script and cannot fail, so it needs no
 * protected call. Whenever it meets something else, it gives up and the general way takes over. */
#include "lua/kinds/tween/tween.h"

#include "lua/runtime/ending.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "scheduler/pass.h"
#include "scheduler/playback.h"

static bool is_due(const struct node *node, flicks now) {
    return now + FLICKS_TOLERANCE >= node->deadline;
}

/* ---- The fast path ---- */

static NOINLINE bool write_branch_fast(const struct vm *vm, struct tween *tween, uint32_t branch,
                                       double amount, double push, bool at_goal);

/* Writes the fields from `first` to before `end`, which are those of the table in `ref`. */
static ALWAYS_INLINE bool write_table_fast(const struct vm *vm, struct tween *tween, struct field_ref ref,
                                           uint32_t first, uint32_t end, double amount, double push,
                                           bool at_goal) {
    for (const struct tween_field *field = tween->fields + first; field < tween->fields + end; field++) {
        ref.key = field->cached_key;
        ref.key_anchor = field->key;
        lua_Integer whole;
        bool written;
        if (UNLIKELY(field->unread)) {
            /* This is a branch, which never has a start value, or else a field whose path was missing. */
            uint32_t index = (uint32_t)(field - tween->fields);
            written = field->form == FORM_BRANCH &&
                      field_holds_table(vm, ref, tween_details(tween)[index].branch.address) &&
                      write_branch_fast(vm, tween, index, amount, push, at_goal);
        } else if (at_goal && field->goal_is_integer && vm_to_integer((lua_Number)field->goal, &whole)) {
            written = field_set_integer(vm, ref, whole);
        } else {
            written = field_set_float(
                vm, ref,
                (lua_Number)(at_goal
                                 ? field->goal
                                 : tween_number_at(tween, (uint32_t)(field - tween->fields), amount, push)));
        }
        if (UNLIKELY(!written)) return false;
    }
    return true;
}

static NOINLINE bool write_branch_fast(const struct vm *vm, struct tween *tween, uint32_t branch,
                                       double amount, double push, bool at_goal) {
    const struct field_detail *detail = &tween_details(tween)[branch];
    struct field_ref ref = {.table = detail->branch.address, .table_anchor = detail->branch.container};
    uint32_t first = detail->branch.first;
    return write_table_fast(vm, tween, ref, first, first + detail->branch.count, amount, push, at_goal);
}

/* A write that gives up has run no script, so the general way can simply write all the fields again. The
 * cause is likely to last, so the tween does not try again. */
static ALWAYS_INLINE bool write_fast(const struct vm *vm, struct tween *tween, double amount, double push,
                                     bool at_goal) {
    if (tween->style == STYLE_NATIVE) {
        native_tween_store(tween, at_goal ? tween->fields->goal : tween_number_at(tween, 0, amount, push));
        return true;
    }
    struct field_ref ref = {.table = tween->target_address, .table_anchor = tween->target};
    if (LIKELY(write_table_fast(vm, tween, ref, 0, tween->root_count, amount, push, at_goal))) return true;
    tween->can_write_fast = tween->can_move_fast = false;
    return false;
}

bool tween_write_fast(const struct corort *rt, struct tween *tween, double amount, double push,
                      bool at_goal) {
    return write_fast(&rt->vm, tween, amount, push, at_goal);
}

/* Returns false if the general way must move the tween. That includes each end of a play, where the values
 * must be exact. */
static ALWAYS_INLINE bool move_one_fast(const struct vm *vm, struct tween *tween, flicks now,
                                        bool inspected) {
    if (tween->style != STYLE_NATIVE && UNLIKELY(inspected)) return false;
    flicks position = now - tween->playback.origin;
    if (UNLIKELY(position == tween->written_at)) return true;
    if (UNLIKELY(position <= 0)) return false;
    double fraction = (double)position / tween->playback.length;
    if (UNLIKELY(tween->playback.loops != 1)) {
        fraction = playback_moment(&tween->playback, position).fraction;
        if (fraction == 0 || fraction == 1) return false;
    }
    if (UNLIKELY(!write_fast(vm, tween, easing_apply(tween->easing, fraction), 0, false))) return false;
    tween->written_at = position;
    return true;
}

/* With many tweens, most of the time goes in cache misses. So this loads the node, the record and the target
 * of tweens further down the queue, in three stages. Each stage reads only what the one before has loaded.
 * The record of a node that has left the queue may be gone, so that is prefetched but never read. */
static ALWAYS_INLINE void prefetch_tweens(const struct queued *slot, const struct queued *end) {
    enum { NODES_AHEAD = 24, RECORDS_AHEAD = 16, TARGETS_AHEAD = 8 };
    if (end - slot <= NODES_AHEAD) return;
    PREFETCH(object_of(slot[NODES_AHEAD].node)->own);
    const struct tween *tween = tween_of(object_of(slot[RECORDS_AHEAD].node));
    prefetch_near(tween, offsetof(struct tween, playback.loops));
    prefetch_near(tween, offsetof(struct tween, fields));
    if (is_still_queued(slot[TARGETS_AHEAD]))
        PREFETCH(tween_of(object_of(slot[TARGETS_AHEAD].node))->target_address);
}

/* Moves tweens from the front of the queue to the queue of the next pass, until one needs the general way or
 * that queue must grow. No script runs meanwhile, so the queues and the time can stay in locals. */
static NOINLINE void move_many_fast(struct corort *rt, struct segment_queues *queues, bool inspected) {
    struct run_queue *moving = &queues->moving, *next = &queues->next_moving;
    uint32_t count = moving->tail - moving->head, room = next->capacity - next->tail;
    if (!room) return;
    const struct queued *slot = &moving->slots[moving->head], *end = slot + (count < room ? count : room);
    struct queued *requeued = &next->slots[next->tail];
    const struct clock *clock = NULL;
    for (flicks now = 0; slot < end; slot++) {
        prefetch_tweens(slot, end);
        if (UNLIKELY(!is_still_queued(*slot))) continue;
        struct node *node = slot->node;
        if (UNLIKELY(node->clock != clock)) {
            clock = node->clock;
            if (clock_is_paused(clock)) break;
            now = clock_now(clock, node->measure);
        }
        struct tween *tween = tween_of(object_of(node));
        if (UNLIKELY(!tween->can_move_fast || is_due(node, now) ||
                     !move_one_fast(&rt->vm, tween, now, inspected)))
            break;
        node->ticket = scheduler_ticket(&rt->scheduler);
        *requeued++ = (struct queued){node, node->ticket};
    }
    moving->head = (uint32_t)(slot - moving->slots);
    next->tail = (uint32_t)(requeued - next->slots);
}

/* ---- The general way ---- */

/* Ends a tween whose time is up, unless its last callback has killed it or sent it elsewhere. */
static FLATTEN void arrive_by_time(struct corort *rt, lua_State *L, struct object *object) {
    struct node *node = &object->node;
    tween_of(object)->arriving = false;
    if (!node_is_active(node) || node->location != LOCATION_NOWHERE) return;
    struct tweens *tweens = tweens_of(rt);
    const struct node *outer = tweens->arrived;
    beat_pass_on(node);
    tweens->arrived = node;
    tween_arrive(rt, L, object);
    tweens->arrived = outer;
}

/* The tween is pinned, and has been taken from the queue. If it is queued again after a script has run, that
 * script has called seek or reverse, and this move must not undo that. */
static void move_one(struct corort *rt, lua_State *L, struct object *object) {
    struct node *node = &object->node;
    struct tween *tween = tween_of(object);
    struct player player = player_begin(rt, L, object);
    if (!tween->begun && !tween->playback.backward) tween_begin(&player);
    if (player_stopped(&player) || node->location != LOCATION_NOWHERE) return;
    flicks now = tween_now(object);
    if (is_due(node, now)) {
        tween->arriving = true;
        bool written =
            tween->can_move_fast && !tween->playback.yoyo && tween_write_fast(rt, tween, 1, 0, true);
        if (!written && tween->begun) tween_play_to(&player, tween_last_position(tween));
        arrive_by_time(rt, L, object);
        return;
    }
    flicks position = playback_position(&tween->playback, now);
    if (position != tween->written_at) tween_play_to(&player, position);
    tween_update_can_move_fast(tween);
    if (node_is_active(node) && node->location == LOCATION_NOWHERE) wait_to_move(&rt->scheduler, node);
}

/* ---- The pass ---- */

struct batch {
    struct corort *rt;
    struct segment_queues *queues;
    bool inspected;        /* Traces and debug hooks need a turn for each of Lua's tweens. */
    struct object *moving; /* This is the tween to blame for an error, or NULL. It is pinned. */
};

/* Moves what the fast path can. Returns the tween that is then at the front of the queue, or NULL. */
static struct object *next_for_general_way(const struct batch *batch) {
    struct run_queue *moving = &batch->queues->moving;
    struct node *node = pass_peek_moving(moving);
    if (node && tween_of(object_of(node))->can_move_fast &&
        !is_due(node, clock_now(node->clock, node->measure))) {
        move_many_fast(batch->rt, batch->queues, batch->inspected);
        node = pass_peek_moving(moving);
    }
    return object_of(node);
}

/* This is next_for_general_way, but it also returns NULL for a native tween, which needs no protection. */
static struct object *next_to_protect(const struct batch *batch) {
    struct object *object = next_for_general_way(batch);
    return object && tween_of(object)->style != STYLE_NATIVE ? object : NULL;
}

static void take_and_pin(struct batch *batch, struct object *object) {
    struct run_queue *moving = &batch->queues->moving;
    prefetch_tweens(&moving->slots[moving->head], &moving->slots[moving->tail]);
    pass_take_moving(moving, &object->node);
    object_pin(object);
}

/* Moves Lua's tweens from the front of the queue. They share one protected call, because such a call costs
 * more than moving a tween. */
static int move_protected(lua_State *L) {
    struct batch *batch = vm_take_context(L);
    struct corort *rt = batch->rt;
    struct guard *guard = &rt->vm.guard;
    for (struct object *object; (object = next_to_protect(batch));) {
        take_and_pin(batch, object);
        rt->context.self = batch->moving = object;
        if (UNLIKELY(batch->inspected)) turn_begin_member(rt, L);
        guard_restart(guard, guard_depth(guard));
        move_one(rt, L, object);
        if (UNLIKELY(batch->inspected)) turn_end_member(rt);
        rt->context.self = rt->nobody;
        batch->moving = NULL;
        object_unpin(rt, object);
    }
    return 0;
}

/* Pops the error of move_protected. If that call could not even begin, the tween at the front of the queue
 * takes the blame, so that the pass makes progress. */
static void fail_culprit(struct batch *batch, lua_State *L) {
    struct object *culprit = batch->moving;
    batch->moving = NULL;
    if (!culprit) {
        if (!(culprit = next_to_protect(batch))) {
            lua_pop(L, 1);
            return;
        }
        take_and_pin(batch, culprit);
    }
    object_fail(batch->rt, L, culprit);
    object_unpin(batch->rt, culprit);
}

bool tweens_move(struct corort *rt, lua_State *L, struct timeline *timeline) {
    struct batch batch = {rt, &timeline->queues[timeline->segment], runtime_is_inspected(rt), NULL};
    for (struct object *object; (object = next_for_general_way(&batch));) {
        if (tween_of(object)->style == STYLE_NATIVE) {
            take_and_pin(&batch, object);
            move_one(rt, L, object);
            object_unpin(rt, object);
        } else if (!turn_call_c_function(rt, L, rt->nobody, move_protected, &batch, 0)) {
            fail_culprit(&batch, L);
        }
        batch.inspected = runtime_is_inspected(rt); /* A callback may have set a hook. */
    }
    return true;
}
