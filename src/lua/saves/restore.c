#include "lua/saves/restore.h"

#include "lua/runtime/handle_table.h"
#include "lua/runtime/waiting.h"
#include "lua/saves/places.h"

#include <math.h>

/* Of the place on top. The script has checked the ranges. */
static double field(lua_State *L, enum field field) {
    lua_rawgeti(L, -1, field);
    double number = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return number;
}

/* What was due in a pass that this frame no longer has runs in the present one, and so loses no frame. */
static void queue_for_this_frame(struct scheduler *scheduler, struct node *node, enum segment segment) {
    struct timeline *timeline = node->clock->timeline;
    if (!pass_is_still_open(timeline, segment) && timeline->in_pass) segment = timeline->segment;
    struct segment_queues *queues = &timeline->queues[segment];
    node->queued_for = segment;
    wait_in_queue(scheduler, node, pass_is_still_open(timeline, segment) ? &queues->ready : &queues->next);
}

/* Goes to the back of the waiters for its event. */
static void rejoin(struct corort *rt, lua_State *L, struct object *waiter) {
    if (waiter->node.place != PLACE_LIST || !waiter->subject) return;
    anchor_push(&rt->anchors, L, waiter->subject);
    struct list *waiters = wait_find_list(rt, waiter->wait, lua_touserdata(L, -1), vm_type(&rt->vm, L, -1));
    lua_pop(L, 1);
    if (!waiters) return;
    wait_cancel(&waiter->node);
    wait_in(&waiter->node, waiters, false);
}

/* To the place on top, if it is for the same family of wait. */
static void move_to_place(struct corort *rt, lua_State *L, struct object *waiter) {
    struct scheduler *scheduler = &rt->scheduler;
    struct node *node = &waiter->node;
    enum family family = (enum family)(int)field(L, FIELD_FAMILY);
    enum stage stage = (enum stage)(int)field(L, FIELD_STAGE);
    enum unit unit = (enum unit)(int)field(L, FIELD_UNIT);
    if (family != family_of(waiter) && waiter->wait < WAIT_VALUES) return;
    if (stage == STAGE_WAITING) {
        rejoin(rt, L, waiter);
        return;
    }
    if (family_of(waiter) == FAMILY_EVENT && (stage == STAGE_ASLEEP || waiter->wait < WAIT_VALUES)) return;

    wait_cancel(node);
    if (unit) {
        node->measure = measure_of(node, unit);
        node->deadline = flicks_add(clock_now(node->clock, node->measure), (flicks)field(L, FIELD_LEFT));
        node->carry = (float)field(L, FIELD_CARRY);
        node->woke_at = stage == STAGE_THIS_FRAME ? timeline_stamp(node->clock->timeline, node->measure) : 0;
    }
    enum segment segment = (enum segment)(int)field(L, FIELD_SEGMENT);
    node->chain = (uint8_t)field(L, FIELD_CHAIN);
    node->queued_for = segment;
    if (stage == STAGE_ASLEEP)
        wait_until(scheduler, node, node->measure, node->deadline);
    else if (stage == STAGE_DECIDED)
        wake(scheduler, node);
    else if (stage == STAGE_THIS_FRAME)
        queue_for_this_frame(scheduler, node, segment);
    else if (stage == STAGE_NEXT_FRAME)
        wait_in_queue(scheduler, node, &node->clock->timeline->queues[segment].next);
    else if (clock_is_paused(node->clock))
        wait_for_resume(node);
    else
        wait_release(scheduler, node);
    if (stage == STAGE_DECIDED) node->chain = (uint8_t)field(L, FIELD_CHAIN);
}

/* NULL if the wait does not have `count` nodes, as the one that was saved had. */
static struct object *node_of_wait(const struct corort *rt, struct object *task, size_t index, size_t count) {
    struct roll roll = {.sought = index};
    call_roll(rt, &roll, task);
    return roll.count == count ? roll.found : NULL;
}

void places_restore(struct corort *rt, lua_State *L, struct object *task, int index) {
    size_t count = (size_t)lua_rawlen(L, index);
    for (size_t i = 1; i <= count; i++) {
        struct object *waiter = node_of_wait(rt, task, i, count);
        if (!waiter) return;
        lua_rawgeti(L, index, (lua_Integer)i);
        move_to_place(rt, L, waiter);
        lua_pop(L, 1);
    }
}

int saves_set_place(lua_State *L) {
    enum { HANDLE = 1, PLACES, INDEX, GIVEN };
    struct corort *rt = runtime_check(L);
    struct object *task = object_at(rt, L, HANDLE);
    lua_Integer index = luaL_checkinteger(L, INDEX);
    if (!task || !object_is_active(task) || !task->wait || task->wait == WAIT_START) return 0;
    bool given = lua_toboolean(L, GIVEN);
    /* A wake-up for the task itself stands for all of its wait. */
    struct object *waiter =
        given && index == 1 ? task : node_of_wait(rt, task, (size_t)index, (size_t)lua_rawlen(L, PLACES));
    if (!waiter) return 0;
    if (given) {
        answer_with(rt, L, waiter, lua_gettop(L) - GIVEN);
        wake(&rt->scheduler, &waiter->node);
    }
    lua_rawgeti(L, PLACES, index);
    move_to_place(rt, L, waiter);
    /* The scale that the load has set was in force when the frame began. */
    if (task->node.clock->owner == &task->node) clock_backdate_speed(task->node.clock);
    return 0;
}

int saves_set_frame(lua_State *L) {
    struct scheduler *scheduler = &runtime_check(L)->scheduler;
    struct timeline *timeline = &scheduler->main;
    if (!lua_isnoneornil(L, 1))
        timeline->unstepped = fmin(lua_tonumber(L, 1), scheduler->settings.fixed_step * FLICKS_PER_SECOND);
    if (timeline->frame || lua_isnoneornil(L, 2)) return 0;
    timeline->real_dt = lua_tonumber(L, 2);
    timeline->game_dt = lua_tonumber(L, 3);
    return 0;
}
