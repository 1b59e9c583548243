#include "lua/kinds/native/native_tween.h"

#include "core/beat.h"
#include "core/pass.h"
#include "lua/kinds/native/tray.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/handle_table.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"
#include "lua/vm/arguments.h"

#include <math.h>

#define TYPE_NATIVE_TWEEN HANDLE_TYPE(NODE_NATIVE_TWEEN)

struct native_tween_link {
    struct native_tween *tween; /* NULL only if there was no memory for it */
};

DEFINE_OWN(native_tween_link, native_tween_link_of)

static struct native_tween *native_tween_of(const struct object *object) {
    return native_tween_link_of(object)->tween;
}

struct native_tween_handle {
    struct handle handle;
    double done, total; /* once it has ended */
};

/* ---- Which tween moves which value ---- */

/* The state of the kind: a hash table, by address, of those that have begun. */
struct moved_values {
    struct native_tween **buckets;
    size_t capacity;
};

static struct moved_values *moved_values(const struct corort *rt) {
    return rt->kind_states[NODE_NATIVE_TWEEN];
}

/* The link that points to the tween of that value, or to NULL. */
static struct native_tween **find_mover(const struct moved_values *moved, const void *value) {
    uint64_t hash = (uint64_t)(uintptr_t)value * 0x9E3779B97F4A7C15U;
    struct native_tween **link = &moved->buckets[(size_t)(hash >> 32) & (moved->capacity - 1)];
    while (*link && (*link)->value != value) link = &(*link)->next_in_bucket;
    return link;
}

static void free_buckets(struct corort *rt, const struct moved_values *moved) {
    heap_free(rt->vm.heap, moved->buckets, moved->capacity * sizeof(struct native_tween *));
}

static void reserve_bucket(struct corort *rt, lua_State *L) {
    struct moved_values *moved = moved_values(rt);
    if (rt->scheduler.alive[NODE_NATIVE_TWEEN] < moved->capacity) return;
    struct moved_values grown = {NULL, moved->capacity ? 2 * moved->capacity : 16};
    grown.buckets = heap_zeroed(rt->vm.heap, grown.capacity * sizeof(struct native_tween *));
    if (!grown.buckets) vm_raise_memory(L);
    for (size_t i = 0; i < moved->capacity; i++) {
        for (struct native_tween *tween; (tween = moved->buckets[i]);) {
            moved->buckets[i] = tween->next_in_bucket;
            tween->next_in_bucket = NULL;
            *find_mover(&grown, tween->value) = tween;
        }
    }
    free_buckets(rt, moved);
    *moved = grown;
}

/* ---- Moving ---- */

static flicks own_now(const struct object *object) {
    return clock_now(object->node.clock, object->node.measure);
}

static ALWAYS_INLINE void store(const struct native_tween *tween, double number) {
    if (tween->is_float)
        *(float *)tween->value = (float)number;
    else
        *(double *)tween->value = number;
}

/* For after its playback has changed. */
static void note_playback(struct object *object) {
    struct native_tween *tween = native_tween_of(object);
    flicks end = playback_end(&tween->playback);
    object->node.flags = (uint8_t)(end == FLICKS_NEVER ? object->node.flags | NODE_ENDLESS
                                                       : object->node.flags & ~NODE_ENDLESS);
    if (object->node.place != PLACE_ASLEEP) object->node.deadline = end;
    tween->plain = tween->begun && tween->playback.loops == 1 && !tween->playback.backward && !tween->snap &&
                   !tween->ease_function && !tween->on_update;
}

static bool is_delayed(const struct object *object) {
    const struct native_tween *tween = native_tween_of(object);
    return !tween->begun && !tween->playback.backward &&
           tween->playback.origin > own_now(object) + FLICKS_TOLERANCE;
}

/* One that is in the queue keeps its place. */
static void schedule_native(struct corort *rt, struct object *object) {
    struct node *node = &object->node;
    bool delayed = is_delayed(object);
    if (delayed || node->place == PLACE_ASLEEP) wait_cancel(node);
    note_playback(object);
    if (delayed)
        wait_until(&rt->scheduler, node, node->measure, native_tween_of(object)->playback.origin);
    else if (node->place == PLACE_NOWHERE)
        wait_to_move(&rt->scheduler, node);
}

/* Takes the value from the tween that has it, which runs scripts. The object is pinned. */
static void begin_native(struct corort *rt, lua_State *L, struct object *object) {
    struct native_tween *tween = native_tween_of(object);
    if (!tween->has_from) tween->from = tween->is_float ? *(float *)tween->value : *(double *)tween->value;
    if (tween->relative) tween->goal += tween->from;
    if (tween->has_from) store(tween, tween->from);
    tween->begun = true;
    note_playback(object);
    struct native_tween **link = find_mover(moved_values(rt), tween->value), *earlier = *link;
    tween->next_in_bucket = earlier ? earlier->next_in_bucket : NULL;
    *link = tween;
    if (earlier) object_kill(rt, L, earlier->object);
}

static void write_moment(const struct native_tween *tween, struct moment moment) {
    double number = moment.fraction ? tween->goal : tween->from;
    if (!moment.over) {
        double amount = tween->ease_function ? tween->ease_function(tween->callbacks->user, moment.fraction)
                                             : easing_apply(tween->easing, moment.fraction);
        number = tween->from + (tween->goal - tween->from) * amount;
    }
    store(tween, tween->snap ? round(number / tween->snap) * tween->snap : number);
}

static void call_on_update(struct corort *rt, lua_State *L, struct object *object) {
    const struct native_tween *tween = native_tween_of(object);
    struct callbacks *callbacks = tween->callbacks;
    struct turn_record record;
    struct native_call call;
    turn_begin(rt, &record, object, L);
    native_call_begin(rt, &call);
    callbacks_enter(callbacks);
    tween->on_update(callbacks->user, rt);
    callbacks_leave(rt, callbacks);
    bool failed = native_call_take_error(rt, L, &call);
    native_call_end(rt, &call);
    if (failed) failure_wrap(rt, L, object, NULL);
    turn_end(rt, &record);
    if (failed) object_fail(rt, L, object);
}

/* Writes the value of a position. Returns whether the object, which is pinned, is still active. */
static bool show(struct corort *rt, lua_State *L, struct object *object, flicks position) {
    struct native_tween *tween = native_tween_of(object);
    if (!tween->begun) begin_native(rt, L, object);
    if (!object_is_active(object)) return false;
    struct moment moment = playback_moment(&tween->playback, position);
    if (tween->playback.backward && !position) moment = (struct moment){0, 0, true};
    write_moment(tween, moment);
    if (tween->on_update) call_on_update(rt, L, object);
    return object_is_active(object);
}

static void arrive_native(struct corort *rt, lua_State *L, struct object *object, bool by_time) {
    struct native_tween *tween = native_tween_of(object);
    tween->finishing = true;
    bool backward = tween->playback.backward, turned_in_delay = backward && !tween->begun;
    if (!turned_in_delay && !show(rt, L, object, backward ? 0 : playback_total(&tween->playback))) return;
    if (by_time) beat_pass_on(&object->node);
    lua_pushboolean(L, true);
    object_set_results(rt, L, object, PACK_ONE);
    object_settle(rt, L, object);
}

static NOINLINE void move_with_care(struct corort *rt, lua_State *L, struct object *object, flicks now) {
    struct native_tween *tween = native_tween_of(object);
    object_pin(object);
    if (!tween->begun) note_playback(object);
    if (now + FLICKS_TOLERANCE >= object->node.deadline) {
        arrive_native(rt, L, object, true);
    } else {
        bool moved = now != tween->written_at;
        tween->written_at = now;
        if ((!moved || show(rt, L, object, playback_position(&tween->playback, now))) &&
            object->node.place == PLACE_NOWHERE)
            wait_to_move(&rt->scheduler, &object->node);
    }
    object_unpin(rt, object);
}

/* Another kind's word is only ever prefetched, and never followed. */
static ALWAYS_INLINE void prefetch_native_tweens(const struct queued *slot, const struct queued *end) {
    enum { NODES_AHEAD = 24, RECORDS_AHEAD = 12 };
    if (end - slot <= NODES_AHEAD) return;
    PREFETCH(object_of(slot[NODES_AHEAD].node)->own);
    uintptr_t record = (uintptr_t)native_tween_of(object_of(slot[RECORDS_AHEAD].node));
    PREFETCH((const void *)record);                /* NOLINT(performance-no-int-to-ptr) */
    PREFETCH((const void *)(record + CACHE_LINE)); /* NOLINT(performance-no-int-to-ptr) */
}

static ALWAYS_INLINE void write_plainly(struct native_tween *tween, flicks now) {
    if (UNLIKELY(now == tween->written_at)) return;
    tween->written_at = now;
    flicks position = now > tween->playback.origin ? now - tween->playback.origin : 0;
    double amount = (double)position / tween->playback.length;
    if (tween->easing.curve) amount = easing_apply(tween->easing, amount);
    store(tween, tween->from + (tween->goal - tween->from) * amount);
}

/* Moves the plain tweens of one clock from the front of the queue, as far as the next pass's queue has room.
 * Nothing else runs meanwhile, so both queues and the time stay in registers. */
static NOINLINE void move_plain_tweens(struct scheduler *scheduler, struct segment_queues *queues,
                                       const struct clock *clock, flicks now) {
    struct run_queue *moving = &queues->moving, *next = &queues->next_moving;
    uint32_t count = moving->tail - moving->head, room = next->capacity - next->tail, moved = 0;
    if (!room) return;
    const struct queued *slot = &moving->slots[moving->head], *end = slot + (count < room ? count : room);
    struct queued *requeued = &next->slots[next->tail];
    for (; slot < end && is_still_queued(*slot); slot++, moved++) {
        struct node *node = slot->node;
        prefetch_native_tweens(slot, end);
        if (node->kind != NODE_NATIVE_TWEEN || node->clock != clock) break;
        struct native_tween *tween = native_tween_of(object_of(node));
        if (!tween->plain || now + FLICKS_TOLERANCE >= node->deadline) break;
        write_plainly(tween, now);
        node->ticket = scheduler_ticket(scheduler);
        requeued[moved] = (struct queued){node, node->ticket};
    }
    moving->head += moved;
    next->tail += moved;
}

static bool move_native_row(struct corort *rt, lua_State *L, struct timeline *timeline) {
    struct segment_queues *queues = &timeline->queues[timeline->segment];
    struct run_queue *moving = &queues->moving;
    const struct clock *last_clock = NULL;
    for (struct node *node; (node = pass_peek_moving(moving)) && node->kind == NODE_NATIVE_TWEEN;) {
        prefetch_native_tweens(&moving->slots[moving->head], &moving->slots[moving->tail]);
        pass_take_moving(moving, node);
        struct native_tween *tween = native_tween_of(object_of(node));
        flicks now = clock_now(node->clock, node->measure);
        if (UNLIKELY(!tween->plain || now + FLICKS_TOLERANCE >= node->deadline)) {
            move_with_care(rt, L, object_of(node), now);
            continue;
        }
        write_plainly(tween, now);
        wait_to_move(&rt->scheduler, node);
        if (node->clock == last_clock) move_plain_tweens(&rt->scheduler, queues, node->clock, now);
        last_clock = node->clock;
    }
    return true;
}

/* ---- Starting and ending ---- */

struct object *native_tween_make(struct corort *rt, lua_State *L, const struct origin *origin,
                                 const struct native_tween *settings) {
    reserve_bucket(rt, L);
    struct native_tween_handle *handle =
        vm_new(&rt->vm, L, TYPE_NATIVE_TWEEN, sizeof *handle, origin_user_values(origin));
    struct object *object = object_create_for(rt, L, origin, NODE_NATIVE_TWEEN, &handle->handle, 0);
    if (!object) return NULL;
    struct native_tween *tween = heap_resize(rt->vm.heap, NULL, 0, sizeof *tween);
    if (!tween) {
        object_kill(rt, L, object);
        vm_raise_memory(L);
    }
    rt->vm.heap->limited_bytes += sizeof *tween;
    *tween = *settings;
    tween->object = object;
    native_tween_link_of(object)->tween = tween;
    object->node.measure = time_measure(object->node.segment);
    return object;
}

void native_tween_start(struct corort *rt, lua_State *L, const struct origin *origin, struct object *object,
                        double delay, const struct node *starter) {
    struct native_tween *tween = native_tween_of(object);
    flicks now = own_now(object);
    if (starter)
        beat_follow(starter, &object->node, &tween->playback, playback_span(delay));
    else
        tween->playback.origin = flicks_add(now, flicks_from_seconds(delay));
    tween->written_at = delay > 0 || tween->playback.origin < now ? -1 : now;
    schedule_native(rt, object);
    object_pin(object);
    if (object_take_key(rt, L, origin, object) && !tween->begun && !(delay > 0)) begin_native(rt, L, object);
    object_unpin(rt, object);
}

static void note_progress(const struct object *object, struct native_tween_handle *handle) {
    const struct playback *playback = &native_tween_of(object)->playback;
    flicks total = playback_total(playback);
    handle->total = total < FLICKS_NEVER ? flicks_to_seconds(total) : INFINITY;
    handle->done = object->node.status == STATUS_DONE
                       ? handle->total
                       : flicks_to_seconds(playback_position(playback, own_now(object)));
}

static void end_native_tween(struct corort *rt, lua_State *L, struct object *object) {
    struct native_tween *tween = native_tween_of(object);
    if (!tween) return;
    struct native_tween **link = find_mover(moved_values(rt), tween->value);
    if (*link == tween) *link = tween->next_in_bucket;
    note_progress(object, (struct native_tween_handle *)object_push_handle(rt, L, object));
    lua_pop(L, 1);
    callbacks_end_with(rt, L, object, &tween->callbacks);
}

static void free_native_tween(struct corort *rt, struct object *object) {
    if (!native_tween_of(object)) return;
    rt->vm.heap->limited_bytes -= sizeof(struct native_tween);
    heap_free(rt->vm.heap, native_tween_of(object), sizeof(struct native_tween));
}

static void close_native_tweens(struct corort *rt) {
    for (uint32_t i = 0; i < rt->scheduler.nodes.count; i++) {
        struct node *node = slab_at(&rt->scheduler.nodes, i);
        if (node->clock && node->kind == NODE_NATIVE_TWEEN) free_native_tween(rt, object_of(node));
    }
    free_buckets(rt, moved_values(rt));
}

/* ---- What scripts call ---- */

/* NULL if it has ended or is about to. */
static struct object *check_native_tween(struct corort *rt, lua_State *L, const char *method) {
    struct object *object = object_of_handle(rt, vm_check_type(&rt->vm, L, 1, TYPE_NATIVE_TWEEN));
    if (!object || !object_is_active(object) || native_tween_of(object)->finishing) return NULL;
    turn_check_depth(rt, L, method);
    return object;
}

static int native_finish(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *object = check_native_tween(rt, L, "finish");
    if (!object) return 0;
    struct playback *playback = &native_tween_of(object)->playback;
    if (!playback->backward) playback_make_finite(playback, playback_position(playback, own_now(object)));
    wait_cancel(&object->node);
    object_pin(object);
    arrive_native(rt, L, object, false);
    object_unpin(rt, object);
    return 0;
}

static int native_seek(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *object = check_native_tween(rt, L, "seek");
    flicks position = check_seek_position(L, 2, object ? &native_tween_of(object)->playback : NULL);
    lua_pushboolean(L, object != NULL);
    if (!object) return 1;
    struct native_tween *tween = native_tween_of(object);
    tween->written_at = own_now(object);
    playback_seek(&tween->playback, tween->written_at, position);
    schedule_native(rt, object);
    object_pin(object);
    show(rt, L, object, position);
    object_unpin(rt, object);
    return 1;
}

static int native_reverse(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *object = check_native_tween(rt, L, "reverse");
    lua_pushboolean(L, object != NULL);
    if (!object) return 1;
    playback_reverse(&native_tween_of(object)->playback, own_now(object), native_tween_of(object)->begun);
    schedule_native(rt, object);
    return 1;
}

static int native_progress(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct native_tween_handle *handle = vm_check_type(&rt->vm, L, 1, TYPE_NATIVE_TWEEN);
    const struct object *object = object_of_handle(rt, &handle->handle);
    if (object && !(object->node.flags & NODE_SETTLED)) note_progress(object, handle);
    lua_pushnumber(L, handle->done);
    lua_pushnumber(L, handle->total);
    return 2;
}

static void open_native_tweens(lua_State *L) {
    static const luaL_Reg methods[] = {{"finish", native_finish},
                                       {"seek", native_seek},
                                       {"reverse", native_reverse},
                                       {"progress", native_progress},
                                       {NULL, NULL}};
    handle_define_type(L, TYPE_NATIVE_TWEEN, "corort.tween", methods);
}

static double native_tween_time_left(const struct corort *rt, const struct object *object) {
    (void)rt;
    flicks end = playback_end(&native_tween_of(object)->playback);
    return end < FLICKS_NEVER ? fmax(0, flicks_to_seconds(end - own_now(object))) : INFINITY;
}

static void describe_native_tween(const struct corort *rt, const struct object *object, char *text) {
    (void)rt;
    words_add_time_left(text, &object->node);
    if (object->node.place == PLACE_ASLEEP) words_add(text, " of delay");
}

const struct kind NATIVE_TWEEN_KIND = {
    .name = "tween",
    .library = {.open = open_native_tweens},
    .state_size = sizeof(struct moved_values),
    .close = close_native_tweens,
    .run_row = move_native_row,
    .end = end_native_tween,
    .free = free_native_tween,
    .time_left = native_tween_time_left,
    .describe = describe_native_tween,
    .cancels_to_false = true,
};
