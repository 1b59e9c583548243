/* all, all_settled, race, any and timeout. A combinator owns one entry for each thing that it waits for, and
 * an entry waits just as a task does. */
#ifndef CORORT_LUA_KINDS_COMBINATOR_H
#define CORORT_LUA_KINDS_COMBINATOR_H

#include "lua/runtime/runtime.h"

/* Whether it is a combinator that one entry can decide: a race, an any or a timeout. */
bool object_is_race(const struct object *object);

/* While a managed task sets up a wait again, the entries of its combinators wait for this, so that those
 * which had finished do not begin again. */
void combinator_begin_postponed(struct corort *rt, lua_State *L, struct object *combinator);

#endif
