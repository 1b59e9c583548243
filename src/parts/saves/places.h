/* A place says where a node is while it waits, in terms that hold in another process: what is left of its
 * time, the pass that it is due in, and its rank among the others. A durable task's wait has one for the
 * task, and one for each entry of a combinator that the task made. docs/save-format.md lists the fields. */
#ifndef CORORT_PARTS_SAVES_PLACES_H
#define CORORT_PARTS_SAVES_PLACES_H

#include "lua/runtime/runtime.h"
#include "lua/vm/vm.h"

/* The numbers of these, and of the segments, are part of the format. */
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
    struct object *waiter;     /* the task, or an entry */
    struct object *combinator; /* what that waits for, if the task made it; else NULL */
    uint32_t parent; /* for an entry, the position from 1 of the node that waits for its combinator */
};

/* Counts the nodes of a task's wait, and writes them unless `nodes` is NULL. The task comes first, and each
 * entry before those below it. `combinator` is what the task is about to wait for, or NULL for what it is
 * waiting for. */
size_t list_wait_nodes(const struct corort *rt, struct object *task, struct object *combinator,
                       struct wait_node *nodes);

/* Pops a value, and returns what it is a handle of, also through rt.shield and rt.skippable. False if it is
 * no handle. *object is NULL if that is gone. */
bool unwrap_handle(const struct corort *rt, lua_State *L, struct object **object);

/* The waiters of the event that it waits for, or NULL if it is not among any. */
struct list *waiter_list_of(const struct corort *rt, const struct object *waiter);

enum family family_of(const struct object *waiter);
enum measure measure_of(const struct node *node, enum unit unit);

/* Whether this frame's pass of the segment is running or yet to come. */
bool pass_is_still_open(const struct timeline *timeline, enum segment segment);

/* Pops `count` values, which become the results of the wait. The node stays where it is. May raise. */
void answer_with(struct corort *rt, lua_State *L, struct object *waiter, int count);

/* Finding the places of durable tasks, and the wake-ups that they have been given but have not yet seen. */

/* The tool `describe_waits` of tools.d.lua. */
int saves_describe_waits(lua_State *L);

/* Putting the nodes of a wait back in their places, with the wake-ups that they had been given. */

/* Tools of tools.d.lua. */
int saves_list_entries(lua_State *L);
int saves_end_entry(lua_State *L);
int saves_keep_result(lua_State *L);
int saves_begin_entries(lua_State *L);
int saves_give(lua_State *L);
int saves_give_outcome(lua_State *L);
int saves_set_place(lua_State *L);
int saves_set_frame(lua_State *L);

/* Moves a waiter to the place on top, unless a patch has made its wait one of another family. Never raises.
 */
void move_to_place(struct corort *rt, lua_State *L, struct object *waiter);

#endif
