/* The order of events. Each turn is added to a checksum, and is recorded or compared with the recording.
 *
 * Actors are numbered in the order of their first turns. A turn is identified by its actor's number and name,
 * and by how long the actor then waits. Line numbers, ids and addresses are not used, so two builds of a game
 * agree.
 *
 * The tape has each turn of a quiet frame. For a crowded frame it has only a tally, which is enough to name
 * the actor that differs. Each turn has a weight that looks random, and the tally has the sum of the weights,
 * and the sum of each weight times the number of its actor's label. If the turns that differ have one label,
 * the second sum is off by that number times what the first is off by. A third sum does the same for the
 * sites at which actors were started. */
#include "base/hash.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "parts/rewind/recording.h"

#include <string.h>

enum { MOST_QUIET_TURNS = 32, MOST_LABELS = 1 << 15, OUTCOME_BITS = 14 };

/* ---- Actors ---- */

struct actor {
    uint32_t generation;
    uint32_t number : 31;
    uint32_t is_on_tape : 1; /* Its name is. */
};

static bool make_room_for(struct corort *rt, uint32_t index) {
    struct checksum *checksum = &rewind_of(rt)->checksum;
    if (index < checksum->capacity) return true;
    size_t capacity = (size_t)2 * index + SLAB_CHUNK, size = sizeof *checksum->by_node;
    struct actor *by_node =
        heap_resize(rt->vm.heap, checksum->by_node, checksum->capacity * size, capacity * size);
    if (!by_node) return false;
    memset(by_node + checksum->capacity, 0, (capacity - checksum->capacity) * size);
    checksum->by_node = by_node;
    checksum->capacity = capacity;
    return true;
}

/* An actor gets its number at its first turn. Returns NULL if there is no memory. */
static struct actor *find_actor(struct corort *rt, const struct object *self) {
    if (!make_room_for(rt, self->node.index)) return NULL;
    struct actor *actor = &rewind_of(rt)->checksum.by_node[self->node.index];
    if (actor->generation != self->node.generation)
        *actor = (struct actor){self->node.generation, ++rewind_of(rt)->checksum.actors & INT32_MAX, false};
    return actor;
}

/* Hashes what follows a turn: no wait, a wait for so many microseconds, or some other wait. */
static uint64_t hash_outcome(const struct corort *rt, const struct object *self, uint64_t name) {
    if (!rt->context.task || !self->wait) return hash_word(name, 0);
    double seconds = self->wait == WAIT_TIME ? wait_time_left(rt, self) : -1;
    return hash_word(name, seconds >= 0 && seconds < 1e12 ? 2 + (uint64_t)(seconds * 1e6 + 0.5) : 1);
}

/* ---- Turns one by one ---- */

/* The tape stores a turn's actor as its distance from the previous actor, with the sign in the lowest bit. */
static uint64_t actor_distance(uint64_t last, uint64_t actor) {
    return actor >= last ? 2 * (actor - last) : 2 * (last - actor) - 1;
}

static uint64_t actor_after(uint64_t last, uint64_t distance) {
    return distance % 2 ? last - distance / 2 - 1 : last + distance / 2;
}

static void record_turn(struct corort *rt, struct actor *actor, uint64_t outcome) {
    struct recording *recording = recording_of(rt);
    if (actor->number && !actor->is_on_tape) {
        char text[WHERE_SIZE] = "";
        words_add_label(rt, text, rt->context.self);
        tape_put(record_begin(rt, TAPE_NAME), actor->number);
        tape_put_value(&recording->writer, corort_string(text));
    }
    tape_put(record_begin(rt, TAPE_TURN), actor_distance(recording->last_actor, actor->number));
    tape_put(&recording->writer, outcome);
}

/* A replay needs a name only once, so it keeps none, and reads the tape again from its start. */
void replay_name_turn(struct corort *rt, struct tape_reader *tape, char text[WHERE_SIZE]) {
    struct tape_player *player = &recording_of(rt)->player;
    uint64_t actor = actor_after(recording_of(rt)->last_actor, tape_get(tape)), end = tape_position(player);
    char name[WHERE_SIZE] = "a task";
    for (tape_restart(player); tape_peek(player) != TAPE_EXHAUSTED && tape_position(player) < end;
         tape_skip(&player->records)) {
        struct tape_reader record = player->records;
        if (tape_get(&record) != TAPE_NAME || tape_get(&record) != actor) continue;
        corort_value value = tape_get_value(&record);
        if (value.type != CORORT_STRING || value.as.string.length >= WHERE_SIZE) continue;
        name[0] = '\0';
        words_add(name, "%.*s", (int)value.as.string.length, value.as.string.bytes);
    }
    words_add(text, "%s", name);
}

static void check_turn(struct corort *rt, uint64_t actor, uint64_t outcome) {
    struct recording *recording = recording_of(rt);
    while (tape_peek(&recording->player) == TAPE_NAME) tape_skip(&recording->player.records);
    struct tape_reader *tape = replay_expect(rt, TAPE_TURN, "ran");
    if (!tape) return;
    struct tape_reader record = *tape;
    bool is_same_actor = actor_after(recording->last_actor, tape_get(tape)) == actor;
    if (tape_get(tape) == outcome && is_same_actor) return;
    char now[WHERE_SIZE] = "", then[WHERE_SIZE] = "";
    words_add_label(rt, now, rt->context.self);
    words_add(now, " ran");
    replay_name_turn(rt, &record, then);
    words_add(then, is_same_actor ? " ran, and came to another wait or end" : " ran in its place");
    replay_differ(rt, now, then);
}

/* ---- Tallies ---- */

void labels_open(struct labels *labels, const struct memory *memory) {
    labels->memory = (struct memory){.allocate = memory->allocate, .user = memory->user};
    heap_init(&labels->heap, &labels->memory, NULL);
}

void labels_close(struct labels *labels) {
    address_table_close(&labels->numbers, &labels->heap);
    byte_array_free(&labels->texts, &labels->heap);
    heap_close(&labels->heap);
}

/* Returns the number for a key of the running actor, or 0 if no more can be given out. */
static uint32_t number_label(struct corort *rt, uint64_t key) {
    struct labels *labels = &recording_of(rt)->labels;
    uintptr_t number = (uintptr_t)address_table_get(&labels->numbers, (uintptr_t)key);
    if (number || labels->count == MOST_LABELS) return (uint32_t)number;
    char text[WHERE_SIZE] = "";
    if (is_replaying(rt)) words_add_label(rt, text, rt->context.self);
    size_t size = strlen(text) + 1;
    if (!address_table_reserve(&labels->numbers, &labels->heap, labels->count + 1) ||
        !byte_array_reserve(&labels->texts, &labels->heap, size))
        return 0;
    memcpy(labels->texts.bytes + labels->texts.size, text, size);
    labels->texts.size += size;
    *address_table_find(&labels->numbers, (uintptr_t)key) =
        (struct address_entry){(uintptr_t)key, (void *)(uintptr_t)++labels->count}; /* NOLINT: a number */
    return labels->count;
}

/* Labels are numbered in quiet frames too, so that a replay knows one that fails to run in a crowded frame.
 */
static void add_to_tally(struct corort *rt, struct tally *tally, uint64_t actor, uint64_t name,
                         uint64_t outcome) {
    const struct object *self = rt->context.self;
    uint64_t key =
        hash_word(hash_word(hash_word(0, self->site.source), (uint64_t)self->site.line), self->node.kind);
    uint32_t site = number_label(rt, key), label = name ? number_label(rt, hash_word(key, name)) : site;
    uint32_t weight = (uint32_t)(hash_word(outcome, site) >> 32);
    tally->turns++;
    tally->order = (uint32_t)(hash_word(hash_word(tally->order, actor), outcome) >> 32);
    tally->weights += weight;
    tally->by_label += weight * label;
    tally->by_site += weight * site;
}

/* Returns the text of the label whose number turns one difference into the other, or NULL. */
static const char *find_label(const struct labels *labels, uint32_t weights, uint32_t product) {
    const char *text = labels->texts.bytes;
    for (uint32_t number = 1; weights && number <= labels->count; number++, text += strlen(text) + 1)
        if (weights * number == product) return text;
    return NULL;
}

static void report_tallies(struct corort *rt, struct tally own, struct tally recorded) {
    const struct labels *labels = &recording_of(rt)->labels;
    uint32_t weights = own.weights - recorded.weights;
    const char *label = find_label(labels, weights, own.by_label - recorded.by_label),
               *site = find_label(labels, weights, own.by_site - recorded.by_site);
    char now[WHERE_SIZE] = "", then[WHERE_SIZE] = "";
    if (label || site) {
        words_add(now, label ? "%s" : "what was started on the same line as %s", label ? label : site);
        words_add(now, own.turns < recorded.turns ? " missed a turn" : " ran");
        words_add(then, own.turns < recorded.turns   ? "it ran"
                        : own.turns > recorded.turns ? "it had fewer turns"
                                                     : "it ran, and came to another wait or end");
    } else {
        words_add(now, "a crowd of %lu turns ran", (unsigned long)own.turns);
        words_add(then, weights ? "%lu ran, and several tasks did otherwise" : "%lu ran, in another order",
                  (unsigned long)recorded.turns);
    }
    replay_differ(rt, now, then);
}

static void check_tally(struct corort *rt, struct tally own) {
    struct tally recorded = {0};
    struct tape_reader *tape = replay_take(rt, TAPE_TALLY);
    uint32_t *fields[] = {&recorded.turns, &recorded.order, &recorded.weights, &recorded.by_label,
                          &recorded.by_site};
    for (size_t i = 0; tape && i < COUNT_OF(fields); i++) *fields[i] = (uint32_t)tape_get(tape);
    if (own.turns == recorded.turns && own.order == recorded.order) return;
    enum tape_tag next = tape_peek(&recording_of(rt)->player);
    if (tape || next == TAPE_FRAME || next == TAPE_END)
        report_tallies(rt, own, recorded);
    else
        replay_expect(rt, TAPE_TALLY, "nothing more ran in this frame");
}

void turns_end_frame(struct corort *rt) {
    struct recording *recording = recording_of(rt);
    struct tally tally = recording->tally;
    recording->was_crowded = recording->turns > MOST_QUIET_TURNS;
    recording->turns = 0;
    recording->tally = (struct tally){0};
    if (is_replaying(rt)) check_tally(rt, tally);
    if (!is_recording(rt) || !tally.turns) return;
    struct tape_writer *tape = record_begin(rt, TAPE_TALLY);
    const uint32_t fields[] = {tally.turns, tally.order, tally.weights, tally.by_label, tally.by_site};
    for (size_t i = 0; i < COUNT_OF(fields); i++) tape_put(tape, fields[i]);
}

/* ---- The checksum ---- */

static void put_on_tape(struct corort *rt, struct actor *actor, uint64_t name, uint64_t outcome) {
    struct recording *recording = recording_of(rt);
    bool is_crowded =
        recording->player.version != 1 && (++recording->turns > MOST_QUIET_TURNS || recording->was_crowded);
    add_to_tally(rt, is_crowded ? &recording->tally : &(struct tally){0}, actor->number, name, outcome);
    if (is_crowded) return;
    if (is_recording(rt))
        record_turn(rt, actor, outcome >> (64 - OUTCOME_BITS));
    else
        check_turn(rt, actor->number, outcome >> (64 - OUTCOME_BITS));
    actor->is_on_tape = true;
    recording->last_actor = actor->number;
}

void checksum_add_turn(struct corort *rt) {
    if (rt->external && atomic_load(&rt->quit.interrupted)) recording_stop(rt, false);
    struct actor *actor = find_actor(rt, rt->context.self), unknown = {0};
    if (!actor) actor = &unknown;
    const char *text = object_name(rt, rt->context.self);
    uint64_t name = text ? hash_bytes(0, text, strlen(text)) : 0,
             outcome = hash_outcome(rt, rt->context.self, name);
    uint64_t *sum = &rewind_of(rt)->checksum.sum;
    *sum = hash_word(hash_word(hash_word(*sum, rt->scheduler.main.frame), actor->number), outcome);
    if (is_recording(rt) || is_replaying(rt)) put_on_tape(rt, actor, name, outcome);
}

void checksum_close(struct corort *rt) {
    heap_free(rt->vm.heap, rewind_of(rt)->checksum.by_node,
              rewind_of(rt)->checksum.capacity * sizeof *rewind_of(rt)->checksum.by_node);
    rewind_of(rt)->checksum = (struct checksum){0};
}
