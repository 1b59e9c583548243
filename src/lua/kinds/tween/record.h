/* Making and freeing the record of a tween. None of this runs a script. */
#ifndef CORORT_LUA_KINDS_TWEEN_RECORD_H
#define CORORT_LUA_KINDS_TWEEN_RECORD_H

#include "lua/kinds/tween/goals.h"

/* The draft's anchors and grips have been reserved. NULL without memory. It has no object yet. */
struct tween *tween_make(struct corort *rt, lua_State *L, const struct tween_request *request,
                         const struct draft *draft);
/* With its steps. */
void tween_destroy(struct corort *rt, struct tween *tween);

/* Room for so many steps, and none yet. NULL without memory. */
struct steps *steps_make(struct corort *rt, uint32_t capacity);
void steps_destroy(struct corort *rt, struct steps *steps);

struct object *create_tween(struct options *options, lua_State *L, const struct tween_request *request,
                            const struct draft *draft);
void launch_tween(struct options *options, lua_State *L, struct object *object,
                  const struct tween_request *request, bool in_turn);

/* Gives a number field its start value, or if it was given one, what that replaces. */
void field_set_start(struct tween *tween, uint32_t index, double present, bool is_integer);

#endif
