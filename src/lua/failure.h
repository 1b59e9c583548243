/* Errors, from where they are caught until a waiter has received them or they have been reported. */
#ifndef CORORT_LUA_FAILURE_H
#define CORORT_LUA_FAILURE_H

#include "lua/runtime.h"

/* A userdata whose user value is the report, a table. It is passed on whole by combinators. Where there was
 * no memory for one, the bare error takes its place, and is reported at once. */
struct failure {
    struct list link; /* in the runtime's failures */
    anchor anchor;
    uint32_t claims; /* waiters that were woken for it and have not run yet */
    bool handled;
    bool interruption;
};

/* None of these raises. */

/* Replaces the error on top with a failure of `object`. `thread`, if not NULL, is where it happened. */
void failure_wrap(struct corort *rt, lua_State *L, struct object *object, lua_State *thread);

/* NULL for a bare error. */
struct failure *failure_at(const struct corort *rt, lua_State *L, int index);

/* Replaces the failure on top with its error value. */
void failure_unwrap(const struct corort *rt, lua_State *L);
/* The same for a waiter that will raise it, so that it need not be reported. */
void failure_receive(struct corort *rt, lua_State *L);

/* Has the failure on top reported at the end of the frame, unless it is received. Leaves it there. */
void failure_track(struct corort *rt, lua_State *L);
/* Reports the failure on top now, and pops it. */
void failure_report(struct corort *rt, lua_State *L, bool past_on_error);
/* Reports the tracked failures that nobody is about to receive. */
void failures_flush(struct corort *rt, lua_State *L);

/* Sets the traceback of the failure under the string on top, and pops that. May raise. */
void failure_set_traceback(const struct corort *rt, lua_State *L);

/* Gives a text to the host's error hook, or stderr. */
void report_text(struct corort *rt, const char *text);

extern const luaL_Reg FAILURE_FUNCTIONS[];

#endif
