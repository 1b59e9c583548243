#include "fixture.h"

#include "scheduler/motion.h"
#include "scheduler/pass.h"
#include "scheduler/skip.h"

static void set_scale(struct node *scope, double scale) {
    clock_own(&scheduler, scope)->own_scale = scale;
    clock_update(&scheduler, scope->clock);
}

static struct node *add_hold(struct node *scope, double scale) {
    struct node *hold = add('h', NULL, NODE_HOLD, SEGMENT_UPDATE);
    clock_add_hold(&scheduler, clock_own(&scheduler, scope), hold, scale);
    return hold;
}

CORE_TEST(clock, a_scope_shares_its_owners_until_it_needs_one) {
    struct node *scope = add_scope(NULL), *task = add_sleeper('a', scope, 1);
    cr_assert_eq(task->clock, scheduler.root->clock);
    set_scale(scope, 2);
    cr_assert_eq(task->clock->owner, scope);
    cr_assert_eq(frames_until_turn(FRAME), 30);
}

CORE_TEST(clock, pause_freezes_the_time_that_is_left) {
    struct node *task = add_sleeper('a', NULL, 1);
    run_frame(0.75, NULL);
    cr_assert(clock_set_paused(&scheduler, task, true));
    LETTERS(run_frame(100, NULL), "");
    cr_assert_eq(node_status(task), STATUS_PAUSED);
    cr_assert(clock_set_paused(&scheduler, task, false));
    cr_assert_eq(frames_until_turn(FRAME), 15);
}

CORE_TEST(clock, a_wake_up_is_held_while_paused) {
    struct node *scope = add_scope(NULL), *task = add_task('a', scope);
    cr_assert(clock_set_paused(&scheduler, scope, true));
    wake(&scheduler, task);
    LETTERS(run_frame(FRAME, NULL), "");
    cr_assert(clock_set_paused(&scheduler, scope, false));
    LETTERS(run_frame(FRAME, NULL), "a");
}

CORE_TEST(clock, scales_multiply_down_the_tree_but_for_unscaled) {
    struct node *outer = add_scope(NULL), *inner = add_scope(outer), *menu = add_scope(outer);
    set_scale(inner, 0.5);
    set_scale(outer, 4);
    clock_own(&scheduler, menu)->own_unscaled = true;
    clock_update(&scheduler, menu->clock);
    scheduler.main.scale = 3;
    add_sleeper('a', inner, 1);
    add_sleeper('b', menu, 1);
    cr_assert_eq(frames_until_turn(FRAME), 10);
    cr_assert_float_eq(clock_dt(inner->clock, SEGMENT_UPDATE), 0.1, 1e-12);
    cr_assert_eq(frames_until_turn(FRAME), 50);
}

CORE_TEST(clock, holds_stack) {
    struct node *scope = add_scope(NULL);
    struct node *stun = add_hold(scope, -1), *slow = add_hold(scope, 0.5), *cutscene = add_hold(scope, -1);
    kill_node(stun);
    cr_assert(clock_is_paused(scope->clock));
    kill_node(cutscene);
    cr_assert(!clock_is_paused(scope->clock) && clock_rate(scope->clock) == 0.5);
    kill_node(slow);
    cr_assert(clock_rate(scope->clock) == 1 && list_empty(&scope->clock->holds));
}

CORE_TEST(clock, scaling_moves_no_deadline) {
    struct node *scope = add_scope(NULL), *task = NULL;
    for (int i = 0; i < 1000; i++) task = add_sleeper('a', scope, 5);
    struct node before = *task;
    set_scale(scope, 0.25);
    cr_assert(clock_set_paused(&scheduler, scope, true));
    cr_assert(task->deadline == before.deadline && task->ticket == before.ticket &&
              task->clock == before.clock);
}

CORE_TEST(clock, sleepers_of_different_clocks_end_in_the_order_of_real_time) {
    struct node *fast = add_scope(NULL), *slow = add_scope(NULL);
    set_scale(fast, 10);
    set_scale(slow, 0.5);
    add_sleeper('c', slow, 0.2);
    add_sleeper('b', NULL, 0.3);
    add_sleeper('a', fast, 1);
    add_sleeper('d', fast, 5);
    LETTERS(run_frame(1, NULL), "abcd");
}

CORE_TEST(clock, a_scope_on_its_own_timeline_leaves_the_rest_behind) {
    struct node *scope = add_scope(NULL), *inside = add_sleeper('a', scope, 2);
    add_sleeper('b', NULL, 1);
    struct skip skip;
    cr_assert_not_null(clock_own(&scheduler, scope));
    skip_begin(&scheduler, &skip, scope);
    timeline_begin_frame(&scheduler, &skip.timeline, 1.5);
    skip_end(&scheduler, &skip);
    cr_assert_eq(clock_now(inside->clock, MEASURE_GAME), flicks_from_seconds(1.5));
    LETTERS(run_frame(0.5, NULL), "a");
    LETTERS(run_frame(0.5, NULL), "b");
}
