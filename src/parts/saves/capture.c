/* Finds the places of durable tasks for a save, and the wake-ups that they have not yet seen; see
 * places.h. */
#include "parts/saves/places.h"

#include "lua/kinds/combinator.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "parts/saves/saves.h"

#include <stdlib.h>
#include <string.h>

/* The place of one node, while a save is being made. */
struct node_place {
    /* `waiter`, `combinator` and `parent` are copied from the wait_node. */
    struct object *waiter, *combinator;
    uint32_t parent;
    lua_Integer task;  /* The task's position in the list of handles. */
    uint64_t order;    /* Sorts the nodes that have the same stage and segment. */
    uint32_t index;    /* The node's position in its wait, from 1. */
    uint32_t rank;     /* The node's position among all the nodes of the save, from 1. */
    struct list *list; /* The list that the node is in, or NULL. */
    struct spot spot;
    uint8_t stage, segment;
    bool given; /* The node has a wake-up. */
    /* A "row" is the places of one list, in its order. A node that stays divides the list into two rows. */
    struct node_place *first, *next; /* In its row. `first` is NULL until the row has been linked. */
    struct node_place *unranked;     /* In the first of a row: the next of the row to get a rank. */
};

/* Sets the stage, the segment and the order of a place. A node that is in a list keeps the order that it came
 * with, which says when its task began the wait. */
static void locate(struct node_place *place) {
    const struct node *node = &place->waiter->node;
    const struct timeline *timeline = node->clock->timeline;
    place->spot = (struct spot){.ticket = node->ticket, .listening_since = place->waiter->listening_since};
    if (node->location == LOCATION_ASLEEP) {
        place->stage = STAGE_ASLEEP;
        place->order = node->ticket;
    } else if (node->location == LOCATION_QUEUE) {
        place->spot.ready = run_queue_has(&timeline->queues[node->queued_for].ready, node);
        bool is_due = place->spot.ready && pass_is_still_open(timeline, node->queued_for);
        place->stage = is_due ? STAGE_THIS_FRAME : STAGE_NEXT_FRAME;
        place->segment = node->queued_for;
        place->order = node->ticket;
    } else if (node->location == LOCATION_PAUSED) {
        place->stage = STAGE_PAUSED;
        place->segment = node->queued_for;
    } else if (place->list == &timeline->decided) {
        place->stage = STAGE_DECIDED;
    }
}

static int compare_places(const void *first, const void *second) {
    const struct node_place *a = *(struct node_place *const *)first, *b = *(struct node_place *const *)second;
    if (a->stage != b->stage) return a->stage - b->stage;
    if (a->segment != b->segment) return a->segment - b->segment;
    return a->order != b->order ? (a->order < b->order ? -1 : 1) : a < b ? -1 : a > b;
}

/* ---- Rows ----
 *
 * For these functions, the table on top maps the link of each node that is being described to its place. */

static struct node_place *place_of_link(lua_State *L, const struct list *link) {
    lua_rawgetp(L, -1, link);
    struct node_place *place = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return place;
}

/* Returns whether a link is the head of the list that the place's node is in. That is `place->list`, unless
 * memory has run out, or the node was found paused before a nearer clock stopped. */
static bool is_head_of_list(const struct corort *rt, const struct node_place *place,
                            const struct list *link) {
    for (const struct clock *clock = place->waiter->node.clock; clock && place->stage == STAGE_PAUSED;
         clock = clock->parent)
        if (link == &clock->due_in_pause) return true;
    return link == place->list || link == &rt->scheduler.unqueued;
}

/* Returns whether a link ends the place's row. In a move, any node does that is not under a task that
 * moves, so the rest of a long list is never visited. */
static bool ends_row(const struct corort *rt, lua_State *L, const struct node_place *place, struct list *link,
                     bool moving) {
    if (is_head_of_list(rt, place, link)) return true;
    if (!moving) return false;
    const struct object *task = managed_task_above(object_of(node_of_link(link)));
    return !task || !place_of_link(L, &task->node.link);
}

/* Links the row of a place. The nodes that are due get their positions in it as their order. */
static void link_row(const struct corort *rt, lua_State *L, const struct node_place *place, bool moving) {
    struct list *end = place->waiter->node.link.next;
    while (!ends_row(rt, L, place, end, moving)) end = end->next;
    struct node_place *first = NULL;
    for (struct list *link = end->prev; !ends_row(rt, L, place, link, moving); link = link->prev) {
        struct node_place *member = place_of_link(L, link);
        if (!member) continue;
        member->next = first;
        first = member;
    }
    uint64_t position = 0, follower = is_head_of_list(rt, place, end) ? 0 : node_id(node_of_link(end));
    for (struct node_place *member = first; member; member = member->next) {
        member->first = member->unranked = first;
        member->spot.follower = follower;
        if (member->stage != STAGE_WAITING) member->order = ++position;
    }
}

/* Lists the places in order of rank. */
static void rank_places(const struct corort *rt, lua_State *L, struct node_place *places,
                        struct node_place **ranked, size_t count, bool moving) {
    lua_createtable(L, 0, (int)count);
    for (size_t i = 0; i < count; i++) {
        lua_pushlightuserdata(L, ranked[i] = &places[i]);
        lua_rawsetp(L, -2, &places[i].waiter->node.link);
    }
    for (size_t i = 0; i < count; i++)
        if (places[i].list && !places[i].first) link_row(rt, L, &places[i], moving);
    lua_pop(L, 1);
    qsort((void *)ranked, count, sizeof(struct node_place *), compare_places);
    /* The waiters of one event may not be in the order in which their tasks began their waits. So they trade
     * ranks until they are in the order of their row. */
    for (size_t i = 0; i < count; i++) {
        struct node_place *first = ranked[i]->first;
        if (!first || ranked[i]->stage != STAGE_WAITING) continue;
        while (first->unranked->stage != STAGE_WAITING) first->unranked = first->unranked->next;
        ranked[i] = first->unranked;
        first->unranked = ranked[i]->next;
    }
}

/* ---- Wake-ups and lines ---- */

/* A channel is not saved, so a receiver that has been woken takes its value now. The receiver keeps its
 * place. */
static void receive_now(struct corort *rt, lua_State *L, struct object *waiter) {
    runtime_reserve(rt, L, 1);
    int top = lua_gettop(L), results = wait_continue(rt, L, waiter);
    if (results >= 0) answer_with(rt, L, waiter, results);
    lua_settop(L, top);
}

/* Pushes the wake-up of a waiter that is due, in the form that pcall would return, but with nil in place of
 * false for a cancellation. Returns the number of values, which is 0 if there is no wake-up. */
static int push_wake_up(struct corort *rt, lua_State *L, const struct node_place *place, bool receiving) {
    struct object *waiter = place->waiter;
    int top = lua_gettop(L);
    if (waiter->wait >= WAIT_VALUES) {
        lua_pushboolean(L, true);
        anchor_push(&rt->anchors, L, waiter->subject);
        vm_unpack(L, (enum pack)(waiter->wait - WAIT_VALUES));
    } else if (waiter->wait == WAIT_FRAME && place->stage == STAGE_THIS_FRAME &&
               !clock_is_paused(waiter->node.clock)) {
        lua_pushboolean(L, true);
        lua_pushnumber(L, wait_dt(&waiter->node));
    } else if (waiter->wait == WAIT_SCOPE) {
        const struct object *scope = wait_target(rt, waiter);
        if (!scope || !scope_is_busy(&scope->node)) lua_pushboolean(L, true);
    } else if (waiter->wait == WAIT_OUTCOME && waiter->subject) {
        anchor_push(&rt->anchors, L, waiter->subject);
        int results = rt->waits[WAIT_OUTCOME]->try_end(rt, L, waiter, WAIT_OUTCOME);
        /* Work that a signal to the process has interrupted is not saved as failed, so a load runs it
         * again. */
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

/* Pops `count` values, and adds { task, index, n = count, ... } to the table at the stack index `list`. */
static void add_record(lua_State *L, int list, const struct node_place *place, int count) {
    vm_need_stack(L, LUA_MINSTACK);
    lua_createtable(L, count, 3);
    lua_insert(L, -count - 1);
    for (int i = count; i > 0; i--) lua_rawseti(L, -i - 1, i);
    const char *const names[] = {"task", "index", "n"};
    const lua_Integer values[] = {place->task, (lua_Integer)place->index, count};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        lua_pushinteger(L, values[i]);
        lua_setfield(L, -2, names[i]);
    }
    lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

/* Adds a record with the combination and the ledger of the place's combinator, if that has a ledger. */
static void note_ledger(const struct corort *rt, lua_State *L, int list, const struct node_place *place) {
    const struct object *combinator = place->combinator;
    if (!combinator->subject) return;
    lua_pushstring(L, kind_of(rt, combinator)->variant(combinator));
    anchor_push(&rt->anchors, L, combinator->subject);
    add_record(L, list, place, 2);
}

static enum unit unit_of(const struct node_place *place) {
    const struct object *waiter = place->waiter;
    const struct node *node = &waiter->node;
    if (place->stage != STAGE_ASLEEP && waiter->wait != WAIT_POLL) {
        if (waiter->wait == WAIT_FRAME && node->segment == SEGMENT_LAZY)
            return place->given ? UNIT_NONE : UNIT_SECONDS;
        /* A node whose deadline came in this frame keeps the deadline, because rt.beat counts from it. */
        bool has_woken = node->measure == time_measure(node->segment) &&
                         node->woke_at == timeline_stamp(node->clock->timeline, node->measure);
        return has_woken && place->stage == STAGE_THIS_FRAME ? UNIT_SECONDS : UNIT_NONE;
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

static char *spell_place(char *to, const struct node_place *place) {
    const struct node *node = &place->waiter->node;
    to = spell_integer(spell_word(to, "place"), place->rank);
    to = spell_integer(to, place->given ? FAMILY_EVENT : family_of(place->waiter));
    to = spell_integer(spell_integer(to, place->stage), place->segment);
    to = spell_integer(to, place->stage > STAGE_ASLEEP ? node->chain : 0);
    enum unit unit = unit_of(place);
    to = spell_integer(to, unit);
    if (unit) {
        to = spell_float(to, (double)(node->deadline - clock_now(node->clock, measure_of(node, unit))));
        to = spell_float(to, unit == UNIT_FRAMES || place->waiter->wait == WAIT_FRAME ? 0 : node->carry);
    }
    *to++ = '\n';
    return to;
}

/* Writes the motion line, which has a task's segment, its own pause and its own time scale. */
static char *spell_motion(char *to, const struct node *task) {
    to = spell_integer(spell_word(to, "motion"), task->segment);
    to = spell_word(to, task->clock->owner == task && task->clock->own_pause ? " true" : " false");
    to = spell_float(to, node_own_scale(task));
    *to++ = '\n';
    return to;
}

/* Writes the line that says which entry the next place belongs to. The entry keeps the string of its key
 * alive. */
static void write_entry_line(const struct corort *rt, luaL_Buffer *lines, const struct node_place *place) {
    const struct object *entry = place->waiter, *combinator = object_of(entry->node.parent);
    const char *variant = kind_of(rt, combinator)->variant(combinator), *name = NULL;
    size_t size = 0;
    if (entry->name) {
        lua_rawgeti(rt->vm.store, KEPT_ANCHORS, entry->name);
        name = lua_tolstring(rt->vm.store, -1, &size);
        lua_pop(rt->vm.store, 1);
    }
    char *start = luaL_prepbuffsize(lines, LONGEST_LINE + 3 * size);
    char *to =
        spell_string(spell_integer(spell_word(start, "entry"), place->parent), variant, strlen(variant));
    to = name ? spell_string(to, name, size) : spell_integer(to, entry_of(entry)->position);
    *to++ = '\n';
    luaL_addsize(lines, (size_t)(to - start));
}

/* Stores the lines of each task as one string, at the task's position in the list on top. */
static void write_places(const struct corort *rt, lua_State *L, const struct node_place *places,
                         size_t count) {
    for (size_t i = 0; i < count;) {
        lua_Integer task = places[i].task;
        luaL_Buffer lines;
        luaL_buffinit(L, &lines);
        for (; i < count && places[i].task == task; i++) {
            if (places[i].parent) write_entry_line(rt, &lines, &places[i]);
            char *start = luaL_prepbuffsize(&lines, (size_t)2 * LONGEST_LINE), *to = start;
            if (places[i].index == 1) to = spell_motion(to, &places[i].waiter->node);
            luaL_addsize(&lines, (size_t)(spell_place(to, &places[i]) - start));
        }
        luaL_pushresult(&lines);
        lua_rawseti(L, -2, task);
    }
}

/* Pushes the frame line, which has only the state of the frame that the tasks depend on. */
static void push_frame_line(const struct corort *rt, lua_State *L, const struct node_place *places,
                            size_t count) {
    bool any_due = false, any_fixed = false;
    for (const struct node_place *place = places; place < places + count; place++) {
        any_due |= place->stage == STAGE_THIS_FRAME || place->stage == STAGE_DECIDED;
        any_fixed |= place->waiter->node.segment == SEGMENT_FIXED ||
                     (place->stage > STAGE_DECIDED && place->segment == SEGMENT_FIXED);
    }
    const struct timeline *timeline = &rt->scheduler.main;
    char line[LONGEST_LINE], *to = spell_word(line, "frame");
    to = any_fixed ? spell_float(to, timeline->unstepped) : spell_word(to, " nil");
    if (any_due) to = spell_float(spell_float(to, timeline->real_dt), timeline->game_dt);
    *to++ = '\n';
    lua_pushlstring(L, line, (size_t)(to - line));
}

/* The stack of saves_describe_waits. */
enum {
    WAITS_HANDLES = 1,
    WAITS_ORDERS,
    WAITS_RECEIVING,
    WAITS_MOVING,
    WAITS_PLACES,
    WAITS_SPOTS,
    WAITS_WAKE_UPS,
    WAITS_ENDED
};

/* Returns the number of nodes in all the waits. Unless `places` is NULL, it also fills in their places.
 * `nodes` is scratch space, which must be large enough for all the nodes. */
static size_t find_places(struct corort *rt, lua_State *L, struct node_place *places,
                          struct wait_node *nodes) {
    size_t total = 0;
    for (lua_Integer position = 1; lua_rawgeti(L, WAITS_HANDLES, position) != LUA_TNIL; position++) {
        struct object *task = object_of_handle(rt, lua_touserdata(L, -1));
        lua_rawgeti(L, WAITS_ORDERS, position);
        uint64_t order = (uint64_t)lua_tointeger(L, -1);
        lua_pop(L, 2);
        if (!task || !object_is_active(task)) vm_raise(L, "a durable task ended while it was being saved");
        size_t count = list_wait_nodes(rt, task, NULL, nodes);
        for (size_t i = 0; places && i < count; i++) {
            places[total + i] = (struct node_place){nodes[i].waiter,
                                                    nodes[i].combinator,
                                                    nodes[i].parent,
                                                    position,
                                                    order,
                                                    .index = (uint32_t)(i + 1),
                                                    .list = waiter_list_of(rt, L, nodes[i].waiter)};
            locate(&places[total + i]);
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
    lua_settop(L, WAITS_MOVING);
    bool receiving = lua_toboolean(L, WAITS_RECEIVING);
    size_t count = find_places(rt, L, NULL, NULL);
    struct node_place *places = lua_newuserdatauv(
        L, count * (sizeof(struct node_place) + sizeof(struct wait_node) + sizeof(void *)), 0);
    struct wait_node *nodes = (void *)(places + count);
    struct node_place **ranked = (void *)(nodes + count);
    struct spot *spots = lua_newuserdatauv(L, count * sizeof *spots, 0);
    find_places(rt, L, places, nodes);
    rank_places(rt, L, places, ranked, count, lua_toboolean(L, WAITS_MOVING));

    lua_newtable(L);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        struct node_place *place = ranked[i];
        place->rank = (uint32_t)i + 1;
        spots[i] = place->spot;
        if (place->stage <= STAGE_ASLEEP) continue;
        if (place->waiter->wait == WAIT_RECEIVE && place->waiter->traits & TRAIT_CLAIM &&
            !clock_is_paused(place->waiter->node.clock) && receiving)
            receive_now(rt, L, place->waiter);
        int values = push_wake_up(rt, L, place, receiving);
        if ((place->given = values)) add_record(L, WAITS_WAKE_UPS, place, values);
    }
    for (size_t i = 0; i < count; i++)
        if (places[i].combinator) note_ledger(rt, L, WAITS_ENDED, &places[i]);
    lua_createtable(L, (int)lua_rawlen(L, WAITS_HANDLES), 0);
    write_places(rt, L, places, count);
    push_frame_line(rt, L, places, count);
    return 5;
}
