/* What other threads have sent to the runtime. It is opened only when a frame begins, in the order in
 * which it came. */
#ifndef CORORT_LUA_JOBS_MAIL_H
#define CORORT_LUA_JOBS_MAIL_H

#include "lua/runtime/runtime.h"

/* For the start of a frame. */
void mail_deliver(struct corort *rt, lua_State *L);
/* Acts on one post, which is in no list. While `closing`, it only frees what the post holds. */
void mail_open(struct corort *rt, lua_State *L, struct post *post, bool closing);

/* Stops every job, waits a bounded time for them, and closes the hub. False if one had to be left behind. */
bool mail_shut_down(struct corort *rt, lua_State *L);

#endif
