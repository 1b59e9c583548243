/* A scheduler, and a stand-in for the layer above it. Each test is a process of its own, so these are global.
 */
#ifndef CORORT_TESTS_CORE_FIXTURE_H
#define CORORT_TESTS_CORE_FIXTURE_H

#include "scheduler/node.h"
#include "scheduler/scheduler.h"

#include <criterion/criterion.h>

#define FRAME (1.0 / 60)

extern struct heap heap;
extern struct scheduler scheduler;

/* Fails if the scheduler does not give all its memory back. */
#define CORE_TEST(suite, name)                                                                               \
    static void suite##_##name##_body(void);                                                                 \
    Test(suite, name) {                                                                                      \
        open_scheduler();                                                                                    \
        suite##_##name##_body();                                                                             \
        close_scheduler();                                                                                   \
    }                                                                                                        \
    static void suite##_##name##_body(void)

/* The letters of the nodes that had turns, or were doomed, in order. */
#define LETTERS(got, expected) cr_assert_str_eq(got, expected, "expected \"%s\"", expected)

void open_scheduler(void);
void close_scheduler(void);

/* A NULL parent is the root. */
struct node *add(char letter, struct node *parent, enum node_kind kind, enum segment segment);
struct node *add_task(char letter, struct node *parent);
struct node *add_scope(struct node *parent);
struct node *add_sleeper(char letter, struct node *parent, double seconds);

/* Runs a frame, and returns the letters of those that had a turn. `on_turn` may be NULL. */
const char *run_frame(double dt, void (*on_turn)(struct node *node));
/* Runs frames until one has a turn, and returns how many that took. */
int frames_until_turn(double dt);
/* Returns the letters in the order of cleanup. */
const char *kill_node(struct node *node);

uint32_t next_random(uint64_t *state);

#endif
