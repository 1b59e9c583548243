#include "parts/saves/places.h"

#include "lua/kinds/combinator.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "parts/saves/saves.h"

#include <stdlib.h>
#include <string.h>

/* A node of a wait, while a save is made. */
struct spot {
    struct object *waiter, *combinator;
    uint32_t parent;  /* these three are as in a wait_node */
    lua_Integer task; /* its place in the list */
    uint64_t order;   /* among those of its stage */
    uint32_t index;   /* in its wait, from 1 */
    uint32_t rank;
    struct list *list; /* of the event that it waits for, if any */
    uint8_t stage, segment;
    bool given, chained;
    struct spot *next; /* in its list, once it is chained */
};

/* Its position in a list, or 0. The table at `positions` remembers each list that has been walked. */
static uint64_t position_in(lua_State *L, int positions, struct list *list, struct node *node) {
    if (list_empty(list)) return 0;
    if (lua_rawgetp(L, positions, list) == LUA_TNIL) {
        lua_Integer position = 0;
        struct list *link = list;
        do {
            lua_pushinteger(L, position++);
            lua_rawsetp(L, positions, link);
        } while ((link = link->next) != list);
    }
    lua_rawgetp(L, positions, &node->link);
    lua_Integer position = lua_tointeger(L, -1);
    lua_pop(L, 2);
    return (uint64_t)position;
}

/* `spot->order` comes as that in which the task's wait was set. */
static void locate(lua_State *L, int positions, struct spot *spot) {
    struct node *node = &spot->waiter->node;
    struct timeline *timeline = node->clock->timeline;
    uint64_t position;
    if (node->place == PLACE_ASLEEP) {
        spot->stage = STAGE_ASLEEP;
        spot->order = node->ticket;
    } else if (node->place == PLACE_QUEUE) {
        bool ready = run_queue_has(&timeline->queues[node->queued_for].ready, node);
        spot->stage =
            ready && pass_is_still_open(timeline, node->queued_for) ? STAGE_THIS_FRAME : STAGE_NEXT_FRAME;
        spot->segment = node->queued_for;
        spot->order = node->ticket;
    } else if (node->place == PLACE_PAUSED) {
        struct clock *clock = node->clock;
        while (!clock->stopped && clock->base) clock = clock->base;
        spot->stage = STAGE_PAUSED;
        spot->segment = node->queued_for;
        spot->order = position_in(L, positions, &clock->due_in_pause, node);
    } else if (node->place == PLACE_LIST &&
               (position = position_in(L, positions, &timeline->decided, node))) {
        spot->stage = STAGE_DECIDED;
        spot->order = position;
    }
}

static int compare_spots(const void *first, const void *second) {
    const struct spot *a = *(struct spot *const *)first, *b = *(struct spot *const *)second;
    if (a->stage != b->stage) return a->stage - b->stage;
    if (a->segment != b->segment) return a->segment - b->segment;
    return a->order != b->order ? (a->order < b->order ? -1 : 1) : a < b ? -1 : a > b;
}

/* Chains the spots that are in a list, and returns the first. The table on top has the spots by their links.
 */
static struct spot *chain_spots(lua_State *L, struct list *list) {
    struct spot *first = NULL;
    for (struct list *link = list->prev; link != list; link = link->prev, lua_pop(L, 1)) {
        struct spot *spot = lua_rawgetp(L, -1, link) == LUA_TNIL ? NULL : lua_touserdata(L, -1);
        if (!spot) continue;
        spot->chained = true;
        spot->next = first;
        first = spot;
    }
    return first;
}

/* Those that wait for one event may not be in the order in which their tasks set their waits. So they trade
 * places in `ranked`, to be in the order of the event's list. */
static void follow_lists(lua_State *L, struct spot **ranked, size_t count) {
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        if (ranked[i]->stage != STAGE_WAITING || !ranked[i]->list) continue;
        lua_pushlightuserdata(L, ranked[i]);
        lua_rawsetp(L, -2, &ranked[i]->waiter->node.link);
    }
    for (size_t i = 0; i < count; i++) {
        struct list *list = ranked[i]->stage == STAGE_WAITING ? ranked[i]->list : NULL;
        if (!list) continue;
        bool is_known = lua_rawgetp(L, -1, list) != LUA_TNIL; /* then it has the spot that is next */
        struct spot *next = lua_touserdata(L, -1);
        lua_pop(L, 1);
        if (!is_known) next = chain_spots(L, list);
        if (ranked[i]->chained && next) next = (ranked[i] = next)->next;
        lua_pushlightuserdata(L, next);
        lua_rawsetp(L, -2, list);
    }
    lua_pop(L, 1);
}

/* A channel is not saved, so a receiver that has been woken takes its value now. It keeps its place. */
static void receive_now(struct corort *rt, lua_State *L, struct object *waiter) {
    runtime_reserve(rt, L, 1);
    int top = lua_gettop(L), results = wait_continue(rt, L, waiter);
    if (results >= 0) answer_with(rt, L, waiter, results);
    lua_settop(L, top);
}

/* For a waiter that is due: pushes what it will be given, as pcall would return that, but with nil in place
 * of false for a cancellation. Returns the count. */
static int push_wake_up(struct corort *rt, lua_State *L, const struct spot *spot, bool receiving) {
    struct object *waiter = spot->waiter;
    int top = lua_gettop(L);
    if (waiter->wait >= WAIT_VALUES) {
        lua_pushboolean(L, true);
        anchor_push(&rt->anchors, L, waiter->subject);
        vm_unpack(L, (enum pack)(waiter->wait - WAIT_VALUES));
    } else if (waiter->wait == WAIT_FRAME && spot->stage == STAGE_THIS_FRAME &&
               !clock_is_paused(waiter->node.clock)) {
        lua_pushboolean(L, true);
        lua_pushnumber(L, wait_dt(&waiter->node));
    } else if (waiter->wait == WAIT_SCOPE) {
        const struct object *scope = wait_target(rt, waiter);
        if (!scope || !scope_is_busy(&scope->node)) lua_pushboolean(L, true);
    } else if (waiter->wait == WAIT_OUTCOME && waiter->subject) {
        anchor_push(&rt->anchors, L, waiter->subject);
        int results = rt->waits[WAIT_OUTCOME]->try_end(rt, L, waiter, WAIT_OUTCOME);
        /* What a signal to the process has stopped is to be done again. */
        if (results == ENDED_FAILED && failure_at(rt, L, -1) && failure_at(rt, L, -1)->interruption) {
            lua_settop(L, top);
            return 0;
        }
        if (results == ENDED_FAILED && receiving) failure_receive(rt, L);
        if (results == ENDED_FAILED) push_outcome(rt, L, top + 1);
        if (results == ENDED_CANCELLED) tombstone_push(rt, L, top + 1);
        int count = results < 0 ? 1 : results;
        lua_rotate(L, top + 2, count);
        lua_settop(L, top + 1 + count);
        if (results == ENDED_CANCELLED)
            lua_pushnil(L);
        else
            lua_pushboolean(L, results >= 0);
        lua_replace(L, top + 1);
    }
    return lua_gettop(L) - top;
}

/* Pops `count` values, and adds { task, index, n = count, ... } to the list at that stack index. */
static void add_record(lua_State *L, int list, const struct spot *spot, int count) {
    vm_need_stack(L, LUA_MINSTACK);
    lua_createtable(L, count, 3);
    lua_insert(L, -count - 1);
    for (int i = count; i > 0; i--) lua_rawseti(L, -i - 1, i);
    const char *const names[] = {"task", "index", "n"};
    const lua_Integer values[] = {spot->task, (lua_Integer)spot->index, count};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        lua_pushinteger(L, values[i]);
        lua_setfield(L, -2, names[i]);
    }
    lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

/* Adds a record of the combination and the ledger of a combinator, if it has one. */
static void note_ledger(const struct corort *rt, lua_State *L, int list, const struct spot *spot) {
    const struct object *combinator = spot->combinator;
    if (!combinator->subject) return;
    lua_pushstring(L, kind_of(rt, combinator)->variant(combinator));
    anchor_push(&rt->anchors, L, combinator->subject);
    add_record(L, list, spot, 2);
}

static enum unit unit_of(const struct spot *spot) {
    const struct object *waiter = spot->waiter;
    const struct node *node = &waiter->node;
    if (spot->stage != STAGE_ASLEEP && waiter->wait != WAIT_POLL) {
        if (waiter->wait == WAIT_FRAME && node->segment == SEGMENT_LAZY)
            return spot->given ? UNIT_NONE : UNIT_SECONDS;
        /* What rt.beat counts from. */
        bool has_woken = node->measure == time_measure(node->segment) &&
                         node->woke_at == timeline_stamp(node->clock->timeline, node->measure);
        return has_woken && spot->stage == STAGE_THIS_FRAME ? UNIT_SECONDS : UNIT_NONE;
    }
    return node->measure == MEASURE_REAL      ? UNIT_REAL_SECONDS
           : measure_is_scaled(node->measure) ? UNIT_SECONDS
                                              : UNIT_FRAMES;
}

static char *spell_word(char *to, const char *word) {
    while (*word) *to++ = *word++;
    return to;
}

enum { LONGEST_LINE = 10 * LONGEST_NUMBER };

static char *spell_place(char *to, const struct spot *spot) {
    const struct node *node = &spot->waiter->node;
    to = spell_integer(spell_word(to, "place"), spot->rank);
    to = spell_integer(to, spot->given ? FAMILY_EVENT : family_of(spot->waiter));
    to = spell_integer(spell_integer(to, spot->stage), spot->segment);
    to = spell_integer(to, spot->stage > STAGE_ASLEEP ? node->chain : 0);
    enum unit unit = unit_of(spot);
    to = spell_integer(to, unit);
    if (unit) {
        to = spell_float(to, (double)(node->deadline - clock_now(node->clock, measure_of(node, unit))));
        to = spell_float(to, unit == UNIT_FRAMES || spot->waiter->wait == WAIT_FRAME ? 0 : node->carry);
    }
    *to++ = '\n';
    return to;
}

static char *spell_motion(char *to, const struct node *task) {
    to = spell_integer(spell_word(to, "motion"), task->segment);
    to = spell_word(to, task->clock->owner == task && task->clock->own_pause ? " true" : " false");
    to = spell_float(to, node_own_scale(task));
    *to++ = '\n';
    return to;
}

/* The line that says which entry the next place is for. Its key is kept alive by the entry. */
static void write_entry_line(const struct corort *rt, luaL_Buffer *lines, const struct spot *spot) {
    const struct object *entry = spot->waiter, *combinator = object_of(entry->node.parent);
    const char *variant = kind_of(rt, combinator)->variant(combinator), *name = NULL;
    size_t size = 0;
    if (entry->name) {
        lua_rawgeti(rt->vm.store, KEPT_ANCHORS, entry->name);
        name = lua_tolstring(rt->vm.store, -1, &size);
        lua_pop(rt->vm.store, 1);
    }
    char *start = luaL_prepbuffsize(lines, LONGEST_LINE + 3 * size);
    char *to =
        spell_string(spell_integer(spell_word(start, "entry"), spot->parent), variant, strlen(variant));
    to = name ? spell_string(to, name, size) : spell_integer(to, entry_of(entry)->position);
    *to++ = '\n';
    luaL_addsize(lines, (size_t)(to - start));
}

/* Sets the lines of each task in the list on top. */
static void write_spots(const struct corort *rt, lua_State *L, const struct spot *spots, size_t count) {
    for (size_t i = 0; i < count;) {
        lua_Integer task = spots[i].task;
        luaL_Buffer lines;
        luaL_buffinit(L, &lines);
        for (; i < count && spots[i].task == task; i++) {
            if (spots[i].parent) write_entry_line(rt, &lines, &spots[i]);
            char *start = luaL_prepbuffsize(&lines, (size_t)2 * LONGEST_LINE), *to = start;
            if (spots[i].index == 1) to = spell_motion(to, &spots[i].waiter->node);
            luaL_addsize(&lines, (size_t)(spell_place(to, &spots[i]) - start));
        }
        luaL_pushresult(&lines);
        lua_rawseti(L, -2, task);
    }
}

/* What of the frame itself the tasks depend on. */
static void push_frame_line(const struct corort *rt, lua_State *L, const struct spot *spots, size_t count) {
    bool any_due = false, any_fixed = false;
    for (const struct spot *spot = spots; spot < spots + count; spot++) {
        any_due |= spot->stage == STAGE_THIS_FRAME || spot->stage == STAGE_DECIDED;
        any_fixed |= spot->waiter->node.segment == SEGMENT_FIXED ||
                     (spot->stage > STAGE_DECIDED && spot->segment == SEGMENT_FIXED);
    }
    const struct timeline *timeline = &rt->scheduler.main;
    char line[LONGEST_LINE], *to = spell_word(line, "frame");
    to = any_fixed ? spell_float(to, timeline->unstepped) : spell_word(to, " nil");
    if (any_due) to = spell_float(spell_float(to, timeline->real_dt), timeline->game_dt);
    *to++ = '\n';
    lua_pushlstring(L, line, (size_t)(to - line));
}

enum {
    WAITS_HANDLES = 1,
    WAITS_ORDERS,
    WAITS_RECEIVING,
    WAITS_POSITIONS,
    WAITS_SPOTS,
    WAITS_WAKE_UPS,
    WAITS_ENDED
};

/* Counts the nodes, and with `spots` describes them. `nodes` has room for all. */
static size_t find_spots(struct corort *rt, lua_State *L, struct spot *spots, struct wait_node *nodes) {
    size_t total = 0;
    for (lua_Integer place = 1; lua_rawgeti(L, WAITS_HANDLES, place) != LUA_TNIL; place++) {
        struct object *task = object_of_handle(rt, lua_touserdata(L, -1));
        lua_rawgeti(L, WAITS_ORDERS, place);
        uint64_t order = (uint64_t)lua_tointeger(L, -1);
        lua_pop(L, 2);
        if (!task || !object_is_active(task)) vm_raise(L, "a durable task ended while it was being saved");
        size_t count = list_wait_nodes(rt, task, NULL, nodes);
        for (size_t i = 0; spots && i < count; i++) {
            spots[total + i] = (struct spot){nodes[i].waiter,
                                             nodes[i].combinator,
                                             nodes[i].parent,
                                             place,
                                             order,
                                             .index = (uint32_t)(i + 1),
                                             .list = waiter_list_of(rt, nodes[i].waiter)};
            locate(L, WAITS_POSITIONS, &spots[total + i]);
        }
        total += count;
    }
    lua_pop(L, 1);
    return total;
}

int saves_describe_waits(lua_State *L) {
    struct corort *rt = runtime_check(L);
    luaL_checktype(L, WAITS_HANDLES, LUA_TTABLE);
    luaL_checktype(L, WAITS_ORDERS, LUA_TTABLE);
    lua_settop(L, WAITS_RECEIVING);
    bool receiving = lua_toboolean(L, WAITS_RECEIVING);
    lua_newtable(L);
    size_t count = find_spots(rt, L, NULL, NULL);
    struct spot *spots =
        lua_newuserdatauv(L, count * (sizeof(struct spot) + sizeof(struct wait_node) + sizeof(void *)), 0);
    struct wait_node *nodes = (void *)(spots + count);
    struct spot **ranked = (void *)(nodes + count);
    find_spots(rt, L, spots, nodes);
    for (size_t i = 0; i < count; i++) ranked[i] = &spots[i];
    qsort((void *)ranked, count, sizeof(struct spot *), compare_spots);
    follow_lists(L, ranked, count);

    lua_newtable(L);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        struct spot *spot = ranked[i];
        spot->rank = (uint32_t)i + 1;
        if (spot->stage <= STAGE_ASLEEP) continue;
        if (spot->waiter->wait == WAIT_RECEIVE && spot->waiter->traits & TRAIT_CLAIM &&
            !clock_is_paused(spot->waiter->node.clock) && receiving)
            receive_now(rt, L, spot->waiter);
        int values = push_wake_up(rt, L, spot, receiving);
        if ((spot->given = values)) add_record(L, WAITS_WAKE_UPS, spot, values);
    }
    for (size_t i = 0; i < count; i++)
        if (spots[i].combinator) note_ledger(rt, L, WAITS_ENDED, &spots[i]);
    lua_createtable(L, (int)lua_rawlen(L, WAITS_HANDLES), 0);
    write_spots(rt, L, spots, count);
    push_frame_line(rt, L, spots, count);
    return 4;
}
