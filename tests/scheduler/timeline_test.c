#include "fixture.h"

#include "scheduler/pass.h"
#include "scheduler/tree.h"

#include <math.h>
#include <string.h>

static void wait_again(struct node *node) {
    wait_next_frame(&scheduler, node);
}

static void end_node(struct node *node) {
    node_end(&scheduler, node, STATUS_DONE);
    node_free(&scheduler, node);
}

static struct node *add_for_next_frame(char letter, enum segment segment) {
    struct node *task = add(letter, NULL, NODE_TASK, segment);
    wait_next_frame(&scheduler, task);
    return task;
}

CORE_TEST(timeline, segments_run_in_order) {
    for (int segment = SEGMENT_COUNT - 1; segment >= 0; segment--)
        add_for_next_frame("fuzle"[segment], segment);
    LETTERS(run_frame(0.04, wait_again), "ffuzle");
    LETTERS(run_frame(0.01, wait_again), "uzle");
    cr_assert_float_eq(timeline_fixed_alpha(&scheduler.main), 0.5, 1e-9);
}

CORE_TEST(timeline, fixed_steps_beyond_the_most_are_dropped) {
    add_for_next_frame('f', SEGMENT_FIXED);
    cr_assert_eq(strlen(run_frame(10, wait_again)), 16);
    LETTERS(run_frame(0.02, wait_again), "f");
}

CORE_TEST(timeline, a_task_that_ends_does_not_starve_the_next) {
    for (const char *letter = "abcd"; *letter; letter++) add_for_next_frame(*letter, SEGMENT_UPDATE);
    LETTERS(run_frame(FRAME, end_node), "abcd");
}

CORE_TEST(timeline, a_thousand_lazy_tasks_all_run_a_batch_a_frame) {
    for (int i = 0; i < 1000; i++) add_for_next_frame('z', SEGMENT_LAZY);
    for (int frame = 0; frame < 10; frame++) cr_assert_eq(strlen(run_frame(FRAME, end_node)), 100);
    cr_assert_eq(scheduler.alive[NODE_TASK], 0);
}

CORE_TEST(timeline, sleepers_end_by_deadline_and_ties_in_the_order_set) {
    add_sleeper('c', NULL, 0.3);
    add_sleeper('a', NULL, 0.1);
    add_sleeper('d', NULL, 0.3);
    kill_node(add_sleeper('x', NULL, 0.2));
    add_sleeper('b', NULL, 0.2);
    add_sleeper('y', NULL, INFINITY);
    LETTERS(run_frame(1, NULL), "abcd");
}

CORE_TEST(timeline, k_frames_of_seconds_take_k_frames_on_day_fifty_too) {
    run_frame(50 * 86400.0, NULL);
    for (int rate = 1; rate <= 360; rate++) {
        for (int frames = 1; frames <= 121; frames += 20) {
            struct node *task = add_sleeper('a', NULL, (double)frames / rate);
            cr_assert_eq(frames_until_turn(1.0 / rate), frames, "%d frames at %d Hz", frames, rate);
            kill_node(task);
        }
    }
}

static void beat_again(struct node *node) {
    wait_beat(&scheduler, node, 0.025);
}

CORE_TEST(timeline, a_chain_of_beats_does_not_drift) {
    add_sleeper('a', NULL, 0.025);
    size_t beats = 0;
    for (int frame = 0; frame < 6000; frame++) beats += strlen(run_frame(FRAME, beat_again));
    cr_assert_eq(beats, 4000);
}

static void wake_self(struct node *node) {
    wake(&scheduler, node);
}

CORE_TEST(timeline, a_chain_of_wake_ups_is_cut) {
    add_for_next_frame('a', SEGMENT_UPDATE);
    cr_assert_eq(strlen(run_frame(FRAME, wake_self)), 1 + LONGEST_CHAIN);
    cr_assert_eq(strlen(run_frame(FRAME, wake_self)), 1 + LONGEST_CHAIN);
}

CORE_TEST(timeline, the_next_wake_is_enough_to_reach_the_sleeper) {
    cr_assert(isinf(timeline_next_wake(&scheduler, &scheduler.main)));
    add_sleeper('a', NULL, 3);
    scheduler.main.scale = 2;
    double wake = timeline_next_wake(&scheduler, &scheduler.main);
    cr_assert_float_eq(wake, 1.5, 1e-5);
    LETTERS(run_frame(wake, NULL), "a");
}

CORE_TEST(timeline, steady_frames_allocate_nothing) {
    for (int i = 0; i < 1000; i++) {
        add_for_next_frame('a', SEGMENT_UPDATE);
        add_sleeper('b', NULL, 1000 + i);
    }
    run_frame(FRAME, wait_again);
    uint64_t before = heap.allocations;
    for (int frame = 0; frame < 100; frame++) run_frame(FRAME, wait_again);
    cr_assert_eq(heap.allocations, before);
}
