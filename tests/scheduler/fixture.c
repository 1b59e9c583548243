#include "fixture.h"

#include "scheduler/pass.h"
#include "scheduler/tree.h"

enum { MOST_LETTERS = 4096, MOST_FRAMES = 100000 };

struct lettered {
    struct node node;
    char letter;
};

static struct memory memory;
struct heap heap;
struct scheduler scheduler;
static char letters[MOST_LETTERS + 1];
static size_t letter_count;

void open_scheduler(void) {
    heap_init(&heap, &memory, NULL);
    cr_assert(scheduler_init(&scheduler, &heap, sizeof(struct lettered)));
}

void close_scheduler(void) {
    scheduler_close(&scheduler);
    cr_assert_eq(heap.bytes, 0, "%zu bytes were not given back", heap.bytes);
    heap_close(&heap);
}

struct node *add(char letter, struct node *parent, enum node_kind kind, enum segment segment) {
    struct node *node = node_create(&scheduler, parent ? parent : scheduler.root, kind, segment);
    if (!node) cr_assert_fail("no node could be made");
    ((struct lettered *)node)->letter = letter;
    return node;
}

struct node *add_task(char letter, struct node *parent) {
    return add(letter, parent, NODE_TASK, SEGMENT_UPDATE);
}

struct node *add_scope(struct node *parent) {
    return add('S', parent, NODE_SCOPE, SEGMENT_ANY);
}

struct node *add_sleeper(char letter, struct node *parent, double seconds) {
    struct node *task = add_task(letter, parent);
    wait_seconds(&scheduler, task, MEASURE_GAME, seconds);
    return task;
}

static void note(const struct node *node) {
    if (letter_count < MOST_LETTERS) letters[letter_count++] = ((const struct lettered *)node)->letter;
}

static const char *take_letters(void) {
    letters[letter_count] = '\0';
    letter_count = 0;
    return letters;
}

const char *run_frame(double dt, void (*on_turn)(struct node *node)) {
    struct timeline *timeline = &scheduler.main;
    timeline_begin_frame(&scheduler, timeline, dt);
    while (timeline_upcoming(timeline) < SEGMENT_COUNT) {
        if (!timeline_begin_pass(&scheduler, timeline)) continue;
        for (struct node *node; (node = pass_next(&scheduler, timeline));) {
            note(node);
            if (on_turn) on_turn(node);
        }
        timeline_end_pass(&scheduler, timeline);
    }
    return take_letters();
}

int frames_until_turn(double dt) {
    int frames = 1;
    while (frames < MOST_FRAMES && !run_frame(dt, NULL)[0]) frames++;
    return frames;
}

const char *kill_node(struct node *node) {
    struct list doomed;
    list_init(&doomed);
    node_doom(&scheduler, node, &doomed);
    while (!list_empty(&doomed)) {
        struct node *next = node_of_link(list_pop(&doomed));
        note(next);
        node_free(&scheduler, next);
    }
    return take_letters();
}

uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}
