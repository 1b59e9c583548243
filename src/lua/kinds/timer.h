/* What the C API needs of timers. */
#ifndef CORORT_LUA_KINDS_TIMER_H
#define CORORT_LUA_KINDS_TIMER_H

#include "lua/kinds/callbacks.h"

/* Has the host's callbacks ended with the timer. If the timer was refreshed, those that it had before end
 * now, as cancelled. */
void timer_set_callbacks(struct corort *rt, lua_State *L, struct object *timer, struct callbacks *callbacks);

#endif
