#include "parts/saves/places.h"
#include "lua/kinds/combinator.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/waiting.h"

#include <math.h>
#include <string.h>

/* ---- The nodes of a wait ---- */

enum { DEEPEST_COMBINATOR = 16 };

bool unwrap_handle(const struct corort *rt, lua_State *L, struct object **object) {
    while (vm_type(&rt->vm, L, -1) == TYPE_INSTRUCTION &&
           ((const struct instruction *)lua_touserdata(L, -1))->operation >= DO_SHIELD) {
        lua_getiuservalue(L, -1, 1);
        lua_replace(L, -2);
    }
    bool is_handle = type_is_handle(vm_type(&rt->vm, L, -1));
    *object = is_handle ? object_at(rt, L, -1) : NULL;
    lua_pop(L, 1);
    return is_handle;
}

/* Returns the object that a node waits for, or NULL. For an entry that has not begun, returns the object that
 * it will wait for. */
static struct object *awaited_object(const struct corort *rt, const struct object *waiter) {
    if (waiter->wait == WAIT_OUTCOME) return wait_target(rt, waiter);
    struct object *object = NULL;
    if (!waiter->wait && waiter->node.kind == NODE_ENTRY && waiter->body) {
        lua_rawgeti(rt->vm.store, KEPT_ANCHORS, waiter->body);
        unwrap_handle(rt, rt->vm.store, &object);
    }
    return object;
}

struct node_list {
    const struct corort *rt;
    const struct object *task;
    struct wait_node *nodes;
    size_t count;
};

static void add_nodes(struct node_list *list, struct wait_node node, int depth) {
    const struct object *combinator = node.combinator;
    if (combinator && (combinator->node.kind != NODE_COMBINATOR || !object_is_active(combinator) ||
                       combinator->node.parent != &list->task->node || depth == DEEPEST_COMBINATOR))
        combinator = node.combinator = NULL;
    if (list->nodes) list->nodes[list->count] = node;
    uint32_t position = (uint32_t)++list->count;
    if (!combinator) return;
    for (struct node *part = NULL; (part = kind_of(list->rt, combinator)->next_entry(combinator, part));) {
        struct object *entry = object_of(part);
        if (object_is_active(entry))
            add_nodes(list, (struct wait_node){entry, awaited_object(list->rt, entry), position}, depth + 1);
    }
}

size_t list_wait_nodes(const struct corort *rt, struct object *task, struct object *combinator,
                       struct wait_node *nodes) {
    struct node_list list = {rt, task, nodes, 0};
    add_nodes(&list, (struct wait_node){task, combinator ? combinator : awaited_object(rt, task), 0}, 0);
    return list.count;
}

enum family family_of(const struct object *waiter) {
    switch (waiter->wait) {
    case WAIT_TIME:
    case WAIT_FRAME: return FAMILY_TIME;
    case WAIT_WHEN:
    case WAIT_WHEN_NOT:
    case WAIT_KEEP_WAITING: return FAMILY_CONDITION;
    case WAIT_POLL: return FAMILY_POLL;
    default: return FAMILY_EVENT;
    }
}

enum measure measure_of(const struct node *node, enum unit unit) {
    return unit == UNIT_REAL_SECONDS ? MEASURE_REAL
           : unit == UNIT_FRAMES     ? count_measure(node->segment)
                                     : time_measure(node->segment);
}

bool pass_is_still_open(const struct timeline *timeline, enum segment segment) {
    return segment >= timeline->upcoming || (timeline->in_pass && segment == timeline->segment);
}

void answer_with(struct corort *rt, lua_State *L, struct object *waiter, int count) {
    runtime_reserve(rt, L, 1);
    enum pack pack = vm_pack(L, count);
    wait_forget(rt, waiter);
    waiter->subject = anchor_add(&rt->anchors, L);
    waiter->wait = (uint8_t)(WAIT_VALUES + pack);
}

struct list *waiter_list_of(struct corort *rt, lua_State *L, const struct object *waiter) {
    struct clock *clock = waiter->node.clock;
    if (waiter->node.location == LOCATION_LIST)
        return waiter->node.chain ? &clock->timeline->decided : wait_list_of(rt, L, waiter);
    if (waiter->node.location != LOCATION_PAUSED) return NULL;
    while (!clock->stopped && clock->base) clock = clock->base;
    return &clock->due_in_pause;
}

/* ---- Moving a node to its place ---- */

/* Returns a field of the place on top of the stack. durable/format.lua has checked the ranges. */
static double field(lua_State *L, enum field field) {
    lua_rawgeti(L, -1, field);
    double number = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return number;
}

/* If the node's pass is already over in this frame, the node runs in the current pass, so that it loses no
 * frame. */
static void queue_for_this_frame(struct scheduler *scheduler, struct node *node, enum segment segment) {
    struct timeline *timeline = node->clock->timeline;
    if (!pass_is_still_open(timeline, segment) && timeline->in_pass) segment = timeline->segment;
    struct segment_queues *queues = &timeline->queues[segment];
    node->queued_for = segment;
    wait_in_queue(scheduler, node, pass_is_still_open(timeline, segment) ? &queues->ready : &queues->next);
}

/* Moves a waiter to the back of its event's list of waiters. */
static bool rejoin(struct corort *rt, lua_State *L, struct object *waiter) {
    bool is_waiting = waiter->node.location == LOCATION_LIST && !waiter->node.chain;
    struct list *waiters = is_waiting ? wait_list_of(rt, L, waiter) : NULL;
    if (!waiters) return false;
    wait_cancel(&waiter->node);
    wait_in(&waiter->node, waiters, false);
    waiter->listening_since = ++rt->signal_epoch;
    return true;
}

bool move_to_place(struct corort *rt, lua_State *L, struct object *waiter) {
    struct scheduler *scheduler = &rt->scheduler;
    struct node *node = &waiter->node;
    enum family family = (enum family)(int)field(L, FIELD_FAMILY);
    enum stage stage = (enum stage)(int)field(L, FIELD_STAGE);
    enum unit unit = (enum unit)(int)field(L, FIELD_UNIT);
    if (family != family_of(waiter) && waiter->wait < WAIT_VALUES) return false;
    if (stage == STAGE_WAITING) return rejoin(rt, L, waiter);
    if (family_of(waiter) == FAMILY_EVENT && (stage == STAGE_ASLEEP || waiter->wait < WAIT_VALUES))
        return false;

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
    return true;
}

/* Moves a waiter that is at the place on top of the stack, and so at the back, forwards to its spot. */
static void move_to_spot(struct corort *rt, lua_State *L, struct object *waiter, const struct spot *spot) {
    struct scheduler *scheduler = &rt->scheduler;
    struct node *node = &waiter->node,
                *follower = spot->follower ? node_find(scheduler, spot->follower) : NULL;
    enum location location = node->location;
    if (spot->ticket && (location == LOCATION_ASLEEP || location == LOCATION_QUEUE)) {
        wait_cancel(node);
        node->ticket = scheduler_ticket_after(scheduler, spot->ticket);
        if (location == LOCATION_ASLEEP) {
            if (!sleepers_add(scheduler, node)) wait_without_memory(scheduler, node);
            return;
        }
        node->queued_for = (uint8_t)field(L, FIELD_SEGMENT);
        struct segment_queues *queues = &node->clock->timeline->queues[node->queued_for];
        node->location = LOCATION_QUEUE;
        if (!run_queue_insert(spot->ready ? &queues->ready : &queues->next, scheduler->heap, node))
            wait_without_memory(scheduler, node);
    } else if (follower && follower != node && node_is_active(follower) && list_empty(&scheduler->unqueued)) {
        const struct list *list = waiter_list_of(rt, L, waiter);
        if (!list || list != waiter_list_of(rt, L, object_of(follower))) return;
        list_remove(&node->link);
        list_append(&follower->link, &node->link);
        waiter->listening_since = spot->listening_since;
    }
}

/* ---- Tools ---- */

/* Entries have no handles, and a Lua integer may have only 32 bits, so Lua gets a node's id as a string. */
static void push_node_id(lua_State *L, const struct object *object) {
    uint64_t id = node_id(&object->node);
    lua_pushlstring(L, (const char *)&id, sizeof id);
}

/* Returns the task or the entry that argument 1 names. Returns NULL if that node has ended, or is a task that
 * has not started. */
static struct object *check_waiter(const struct corort *rt, lua_State *L) {
    uint64_t id = 0;
    if (lua_type(L, 1) != LUA_TSTRING)
        id = handle_id(vm_check_type(&rt->vm, L, 1, TYPE_HANDLE));
    else if (lua_rawlen(L, 1) == sizeof id)
        memcpy(&id, lua_tostring(L, 1), sizeof id);
    struct object *waiter = object_of(node_find(&rt->scheduler, id));
    return waiter && object_is_active(waiter) && waiter->wait != WAIT_START ? waiter : NULL;
}

int saves_list_entries(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = check_waiter(rt, L), *combinator = NULL;
    lua_settop(L, 2);
    unwrap_handle(rt, L, &combinator);
    size_t count = task ? list_wait_nodes(rt, task, combinator, NULL) : 0;
    if (count <= 1) return 0;
    struct wait_node *nodes = lua_newuserdatauv(L, count * sizeof *nodes, 0);
    list_wait_nodes(rt, task, combinator, nodes);
    lua_createtable(L, (int)(5 * (count - 1)), 0);
    for (size_t i = 1; i < count; i++) {
        const struct object *owner = object_of(nodes[i].waiter->node.parent);
        push_node_id(L, nodes[i].waiter);
        lua_pushinteger(L, nodes[i].parent);
        lua_pushstring(L, kind_of(rt, owner)->variant(owner));
        push_entry_key(rt, L, nodes[i].waiter);
        if (owner->subject)
            anchor_push(&rt->anchors, L, owner->subject);
        else
            lua_pushboolean(L, false);
        for (int field = 5; field; field--) lua_rawseti(L, -field - 1, (lua_Integer)(5 * (i - 1)) + field);
    }
    return 1;
}

int saves_end_entry(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *entry = check_waiter(rt, L);
    lua_settop(L, 2);
    if (entry && entry->node.kind == NODE_ENTRY && tally_of(object_of(entry->node.parent))->postponed)
        entry_restore_ended(rt, L, entry);
    return 0;
}

int saves_keep_result(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const struct object *entry = check_waiter(rt, L);
    luaL_checktype(L, 2, LUA_TSTRING);
    lua_settop(L, 3);
    if (entry && entry->node.kind == NODE_ENTRY &&
        tally_of(object_of(entry->node.parent))->how < COMBINE_RACE)
        combinator_record(rt, L, object_of(entry->node.parent));
    return 0;
}

/* Entries may run scripts, which may end any of the task's children. So the handles of the combinators are
 * gathered first. */
int saves_begin_entries(lua_State *L) {
    struct corort *rt = runtime_check(L);
    rt->context.defers_entries = false;
    lua_settop(L, 0);
    for (struct node *child = rt->context.self->node.newest_child; child; child = child->older) {
        vm_need_stack(L, LUA_MINSTACK);
        if (child->kind == NODE_COMBINATOR) object_push_handle(rt, L, object_of(child));
    }
    for (; lua_gettop(L); lua_pop(L, 1)) {
        struct object *combinator = object_at(rt, L, -1);
        if (combinator) combinator_begin_postponed(rt, L, combinator);
    }
    return 0;
}

int saves_give(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *waiter = check_waiter(rt, L);
    if (!waiter || waiter->node.flags & NODE_EXECUTING) return 0;
    answer_with(rt, L, waiter, lua_gettop(L) - 1);
    wake(&rt->scheduler, &waiter->node);
    return 0;
}

int saves_give_outcome(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *entry = check_waiter(rt, L);
    vm_check_type(&rt->vm, L, 2, TYPE_HANDLE);
    if (!entry || entry->node.kind != NODE_ENTRY) return 0;
    lua_settop(L, 2);
    runtime_reserve(rt, L, 1);
    wait_forget(rt, entry);
    entry->subject = anchor_add(&rt->anchors, L);
    entry->wait = WAIT_OUTCOME;
    wake(&rt->scheduler, &entry->node);
    return 0;
}

int saves_set_place(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *waiter = check_waiter(rt, L);
    luaL_checktype(L, 2, LUA_TTABLE);
    if (!waiter || !waiter->wait) return 0;
    lua_settop(L, 3);
    lua_pushvalue(L, 2);
    const struct spot *spots = lua_touserdata(L, 3);
    if (move_to_place(rt, L, waiter) && spots)
        move_to_spot(rt, L, waiter, &spots[(size_t)field(L, FIELD_RANK) - 1]);
    /* The time scale that the load has set must count as if it had been in force when the frame began. */
    if (waiter->node.clock->owner == &waiter->node) clock_backdate_speed(waiter->node.clock);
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
