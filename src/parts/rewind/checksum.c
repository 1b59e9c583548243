/* Keeps a checksum of the order of events, and puts each turn in a recording or compares it with one.
 *
 * An actor is a task, or the object that a callback belongs to. Actors are numbered in the order of their
 * first turns. A turn is known by that number, the actor's name and how long it then waits. So lines, ids and
 * addresses play no part, and two builds of a game agree. */
#include "base/hash.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "parts/rewind/recording.h"

#include <string.h>

struct actor {
    uint32_t generation;
    uint32_t number;
};

static bool make_room_for(struct corort *rt, uint32_t index) {
    struct checksum *checksum = &rewind_of(rt)->checksum;
    if (index < checksum->capacity) return true;
    size_t capacity = (size_t)2 * index + SLAB_ROW, size = sizeof *checksum->by_node;
    struct actor *by_node =
        heap_resize(rt->vm.heap, checksum->by_node, checksum->capacity * size, capacity * size);
    if (!by_node) return false;
    memset(by_node + checksum->capacity, 0, (capacity - checksum->capacity) * size);
    checksum->by_node = by_node;
    checksum->capacity = capacity;
    return true;
}

/* 0 without memory. */
static uint32_t number_actor(struct corort *rt, const struct object *self) {
    if (!make_room_for(rt, self->node.index)) return 0;
    struct actor *known = &rewind_of(rt)->checksum.by_node[self->node.index];
    if (known->generation == self->node.generation) return known->number;
    *known = (struct actor){self->node.generation, ++rewind_of(rt)->checksum.actors};
    if (is_recording(rt)) {
        char text[WHERE_SIZE] = "";
        words_add_actor(rt, text, self);
        tape_put(record_begin(rt, TAPE_NAME), known->number);
        tape_put_value(&recording_of(rt)->writer, corort_string(text));
    }
    return known->number;
}

static uint64_t hash_outcome(const struct corort *rt, const struct object *self) {
    const char *name = object_name(rt, self);
    uint64_t hash = name ? hash_bytes(0, name, strlen(name)) : 0;
    if (!rt->context.task || !self->wait) return hash_word(hash, 0);
    double seconds = self->wait == WAIT_TIME ? wait_time_left(rt, self) : -1;
    return hash_word(hash, seconds >= 0 && seconds < 1e12 ? 2 + (uint64_t)(seconds * 1e6 + 0.5) : 1);
}

static void check_turn(struct corort *rt, uint64_t actor, uint64_t outcome) {
    struct recording *recording = recording_of(rt);
    while (tape_peek(&recording->reader) == TAPE_NAME) tape_skip(&recording->reader);
    struct tape_reader *tape = replay_expect(rt, TAPE_TURN, "ran");
    if (!tape) return;
    uint64_t recorded = actor_after(recording->last_actor, tape_get(tape));
    if (tape_get(tape) == outcome && recorded == actor) return;
    char now[WHERE_SIZE] = "", then[WHERE_SIZE] = "";
    words_add_actor(rt, now, rt->context.self);
    words_add(now, " ran");
    replay_name_actor(rt, then, recorded);
    words_add(then, recorded == actor ? " ran, and came to another wait or end" : " ran in its place");
    replay_differ(rt, now, then);
}

void checksum_add_turn(struct corort *rt) {
    if (rt->external && atomic_load(&rt->quit.interrupted)) recording_stop(rt, false);
    uint64_t actor = number_actor(rt, rt->context.self), outcome = hash_outcome(rt, rt->context.self);
    rewind_of(rt)->checksum.sum = hash_word(
        hash_word(hash_word(rewind_of(rt)->checksum.sum, rt->scheduler.main.frame), actor), outcome);
    if (!rt->external) return;
    outcome >>= 50; /* two bytes on the tape */
    if (is_recording(rt)) {
        tape_put(record_begin(rt, TAPE_TURN), actor_distance(recording_of(rt)->last_actor, actor));
        tape_put(&recording_of(rt)->writer, outcome);
    }
    if (is_replaying(rt)) check_turn(rt, actor, outcome);
    recording_of(rt)->last_actor = actor;
}

void checksum_close(struct corort *rt) {
    heap_free(rt->vm.heap, rewind_of(rt)->checksum.by_node,
              rewind_of(rt)->checksum.capacity * sizeof *rewind_of(rt)->checksum.by_node);
    rewind_of(rt)->checksum = (struct checksum){0};
}
