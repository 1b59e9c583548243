/* A place says where a node is while it waits, in terms that are valid in another process: the time that is
 * left, the pass in which the node is due, and its rank among the other nodes. docs/durable-format.md lists
 * the fields. capture.c finds the places for a save, and places.c moves nodes back to them.
 *
 * The wait of a durable task has a place for the task, and a place for each active entry of a combinator that
 * the task made:
 *
 *     the task waits for race { a = 2, b = all { c = signal } }
 *
 *     position   1      2   3   4
 *     node       task   b   c   a
 *     parent     0      1   2   1
 *
 * A "wake-up" is the results that a node has been woken with, but has not yet seen. A combinator's "ledger"
 * is a table of the entries that have ended (lua/kinds/combinator.h).
 *
 * A rank orders only the nodes that were described together. A task that moves to new code must also keep its
 * order among the nodes that stay, so each of its nodes has a "spot" too. That is valid only in this runtime,
 * and only until time passes. */
#ifndef CORORT_PARTS_SAVES_PLACES_H
#define CORORT_PARTS_SAVES_PLACES_H

#include "lua/runtime/runtime.h"
#include "lua/vm/vm.h"

/* The values of these enums, and of enum segment, are part of the save format. */
enum field {
    FIELD_RANK = 1,
    FIELD_FAMILY,
    FIELD_STAGE,
    FIELD_SEGMENT,
    FIELD_CHAIN,
    FIELD_UNIT,
    FIELD_LEFT,
    FIELD_CARRY
};
enum family { FAMILY_EVENT, FAMILY_TIME, FAMILY_CONDITION, FAMILY_POLL };
enum stage { STAGE_WAITING, STAGE_ASLEEP, STAGE_DECIDED, STAGE_THIS_FRAME, STAGE_NEXT_FRAME, STAGE_PAUSED };
enum unit { UNIT_NONE, UNIT_SECONDS, UNIT_REAL_SECONDS, UNIT_FRAMES };
_Static_assert(SEGMENT_FIXED == 0 && SEGMENT_LAZY == 2 && SEGMENT_END_OF_FRAME == 4,
               "saves have these numbers");

/* One node of a wait. */
struct wait_node {
    struct object *waiter; /* The task, or an entry. */
    /* The combinator that the waiter waits for, or NULL unless the task made it. */
    struct object *combinator;
    /* For an entry, this is the position, from 1, of the node that waits for the entry's combinator. For the
     * task, it is 0. */
    uint32_t parent;
};

struct spot {
    uint64_t ticket;   /* For a node that was asleep or in a run queue. */
    uint64_t follower; /* For a node in a list: the id of the next node there that stays, or 0. */
    uint32_t listening_since;
    bool ready; /* The run queue was its segment's `ready`, and not its `next`. */
};

/* Returns the number of nodes in a task's wait, and writes them unless `nodes` is NULL. The task comes first,
 * and each entry comes before the entries below it. `combinator` is what the task is about to wait for, or
 * NULL if the task is already waiting. */
size_t list_wait_nodes(const struct corort *rt, struct object *task, struct object *combinator,
                       struct wait_node *nodes);

/* Pops a value, and returns true if it is a handle, even one wrapped by rt.shield or rt.skippable. Sets
 * *object to the handle's object, or to NULL if there is no such object any more. */
bool unwrap_handle(const struct corort *rt, lua_State *L, struct object **object);

/* Returns the list that a waiter belongs in, or NULL: its event's waiters, the decided nodes, or the nodes
 * that are due in a pause. */
struct list *waiter_list_of(struct corort *rt, lua_State *L, const struct object *waiter);

enum family family_of(const struct object *waiter);
enum measure measure_of(const struct node *node, enum unit unit);

/* Returns true if this frame's pass of the segment is running or is still to come. */
bool pass_is_still_open(const struct timeline *timeline, enum segment segment);

/* Pops `count` values, and makes them the results of the node's wait. The node is not moved or woken. May
 * raise. */
void answer_with(struct corort *rt, lua_State *L, struct object *waiter, int count);

/* ---- Finding places (capture.c) ---- */

/* This is the tool `describe_waits`; see tools.d.lua. */
int saves_describe_waits(lua_State *L);

/* ---- Moving nodes back to their places (places.c) ---- */

/* tools.d.lua describes each of these tools, under its name without `saves_`. */
int saves_list_entries(lua_State *L);
int saves_end_entry(lua_State *L);
int saves_keep_result(lua_State *L);
int saves_begin_entries(lua_State *L);
int saves_give(lua_State *L);
int saves_give_outcome(lua_State *L);
int saves_set_place(lua_State *L);
int saves_set_frame(lua_State *L);

/* Moves a waiter to the place on top of the stack. It does nothing, and returns false, if a patch of the game
 * has changed the family of the wait. Never raises. */
bool move_to_place(struct corort *rt, lua_State *L, struct object *waiter);

#endif
