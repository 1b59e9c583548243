#include "fixture.h"

#include "scheduler/tree.h"
#include "scheduler/wait.h"

CORE_TEST(tree, a_kill_takes_owned_things_first_and_newest_first) {
    struct node *a = add_task('a', NULL), *b = add_task('b', a);
    add_task('c', b);
    add_task('d', b);
    add_task('e', a);
    struct node *other = add_task('x', NULL);
    LETTERS(kill_node(a), "edcba");
    cr_assert(node_is_active(other));
    cr_assert_eq(scheduler.alive[NODE_TASK], 1);
}

CORE_TEST(tree, an_executing_task_is_cancelled_but_not_listed) {
    struct node *a = add_task('a', NULL), *b = add_task('b', a);
    a->flags |= NODE_EXECUTING;
    uint64_t id = node_id(b);
    LETTERS(kill_node(a), "b");
    cr_assert_eq(node_status(a), STATUS_CANCELLED);
    cr_assert_null(node_find(&scheduler, id));
}

CORE_TEST(tree, killing_the_root_only_clears_it) {
    add_sleeper('a', add_scope(NULL), FRAME);
    LETTERS(kill_node(scheduler.root), "aS");
    cr_assert(node_is_active(scheduler.root) && !scope_is_busy(scheduler.root));
    LETTERS(run_frame(1, NULL), "");
}

CORE_TEST(tree, killing_the_work_of_a_segment_spares_the_caller_and_its_owners) {
    struct node *owner = add_task('o', NULL), *caller = add_task('c', owner), *sibling = add_task('s', owner);
    struct node *late = add('l', NULL, NODE_TASK, SEGMENT_LATE);
    struct list doomed;
    list_init(&doomed);
    node_doom_work(&scheduler, scheduler.root, SEGMENT_UPDATE, caller, &doomed);
    cr_assert(node_is_active(owner) && node_is_active(caller) && node_is_active(late));
    cr_assert(doomed.next == &sibling->link && doomed.prev == &sibling->link);
}

CORE_TEST(tree, an_id_kept_across_millions_of_nodes_names_no_other) {
    struct node *first = add_task('a', NULL);
    uint64_t id = node_id(first);
    cr_assert_eq(node_find(&scheduler, id), first);
    kill_node(first);
    int confusions = 0;
    for (int i = 0; i < 3000000; i++) {
        struct node *node = add_task('b', NULL);
        confusions += node_find(&scheduler, id) != NULL || node != first;
        kill_node(node);
    }
    cr_assert_eq(confusions, 0);
}

CORE_TEST(tree, a_slot_is_retired_before_its_ids_come_round) {
    struct node *worn = add_task('a', NULL);
    worn->generation = (1U << NODE_GENERATION_BITS) - 1;
    kill_node(worn);
    cr_assert_neq(add_task('b', NULL), worn);
}

CORE_TEST(tree, a_million_levels_are_counted_and_killed_without_recursion) {
    struct node *top = add_scope(NULL), *bottom = top;
    for (int i = 0; i < 1000000; i++) bottom = i % 2 ? add_scope(bottom) : add_task('t', bottom);
    cr_assert_eq(node_count_work(top, SEGMENT_ANY), 500000);
    kill_node(top);
    cr_assert_eq(scheduler.alive[NODE_TASK], 0);
    cr_assert_null(scheduler.root->newest_child);
}

CORE_TEST(tree, what_a_freed_node_owned_takes_its_place) {
    struct node *top = add_task('t', NULL);
    add_task('a', top);
    struct node *middle = add_task('m', top);
    add_task('b', add_task('c', middle));
    add_task('d', top);
    node_end(&scheduler, middle, STATUS_DONE);
    cr_assert(node_can_splice(middle));
    node_free(&scheduler, middle);
    LETTERS(kill_node(top), "dbcat");
}

CORE_TEST(tree, a_scope_wakes_its_waiters_when_its_last_work_ends) {
    struct node *scope = add_scope(NULL), *near = add_task('a', scope),
                *far = add_task('b', add_scope(scope));
    wait_in(add_task('w', NULL), &scope->waiters, false);
    kill_node(near);
    LETTERS(run_frame(FRAME, NULL), "");
    kill_node(far);
    LETTERS(run_frame(FRAME, NULL), "w");
}

CORE_TEST(tree, no_id_comes_round_again_after_a_shrink) {
    enum { COUNT = 40000 };
    static uint64_t ids[COUNT];
    for (int round = 0; round < 3; round++) {
        struct node *level = add_scope(NULL), *survivor = NULL;
        for (int i = 0; i < COUNT; i++) {
            struct node *node = add_sleeper('a', level, 1 + i);
            if (i == COUNT / 2) survivor = add_sleeper('s', NULL, 0.1);
            if (!round) ids[i] = node_id(node);
        }
        int found = 0;
        for (int i = 0; i < COUNT; i++) found += node_find(&scheduler, ids[i]) != NULL;
        cr_assert_eq(found, round ? 0 : COUNT);
        kill_node(level);
        size_t before = heap.bytes;
        scheduler_shrink(&scheduler);
        if (heap.pooled) cr_assert_lt(heap.bytes, before); /* under a memory checker no page goes back */
        cr_assert_eq(frames_until_turn(FRAME), 6);
        kill_node(survivor);
    }
    cr_assert_lt(scheduler.nodes.count, COUNT + 2 * SLAB_CHUNK);
}

static uint32_t count_by_walking(struct node *scope) {
    uint32_t count = 0;
    for (struct node *node = scope; (node = node_walk(scope, node, true));) count += node_is_work(node);
    return count;
}

CORE_TEST(tree, deep_scopes_count_their_work_and_wake_their_waiters_when_they_empty) {
    enum { SCOPES = 150, TASKS = 6 };
    struct node *scopes[SCOPES], *waiters[SCOPES], *tasks[TASKS] = {0};
    uint64_t seed = 1;
    for (uint32_t i = 0; i < SCOPES; i++) {
        scopes[i] = add_scope(i ? scopes[i - 1 - (i > 40 ? next_random(&seed) % 4 : 0)] : NULL);
        waiters[i] = add_task('w', NULL);
    }
    int faults = 0, woken = 0;
    for (int step = 0; step < 3000; step++) {
        struct node **task = &tasks[next_random(&seed) % TASKS];
        if (*task) kill_node(*task);
        *task = *task ? NULL : add_task('t', scopes[next_random(&seed) % SCOPES]);
        for (uint32_t i = 0; i < SCOPES; i++) {
            uint32_t count = count_by_walking(scopes[i]);
            faults += next_random(&seed) % 8 == 0 && scope_work_count(scopes[i]) != count;
            faults += waiters[i]->location == (count ? LOCATION_QUEUE : LOCATION_LIST);
            woken += waiters[i]->location == LOCATION_QUEUE;
            if (!count || next_random(&seed) % 50 == 0) wait_cancel(waiters[i]);
            if (count && waiters[i]->location == LOCATION_NOWHERE && next_random(&seed) % 20 == 0)
                wait_in(waiters[i], scope_waiters(scopes[i]), false);
        }
    }
    cr_assert_eq(faults, 0);
    cr_assert_gt(woken, 100);
}
