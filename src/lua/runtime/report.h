/* Reporting the failures that no waiter receives: once each, to rt.on_error or else to the host. Only
 * reports_open raises, but the others may run a script. */
#ifndef CORORT_LUA_RUNTIME_REPORT_H
#define CORORT_LUA_RUNTIME_REPORT_H

#include "lua/runtime/failure.h"

struct reports {
    struct list pending;    /* failures not yet received or reported */
    uint64_t count;         /* of those that went to the host */
    bool of_born_cancelled; /* a setting */
    bool in_on_error, told_of_interrupt;
};

void reports_open(struct corort *rt, lua_State *L);

/* Has the failure on top reported at the end of the frame, unless it is received. Leaves it there. */
void failure_track(struct corort *rt, lua_State *L);
/* The same, but runs no script: where that would report it at once, this returns false. */
bool failure_try_track(struct corort *rt, lua_State *L);
/* Reports the failure on top now, and pops it. */
void failure_report(struct corort *rt, lua_State *L, bool past_on_error);
/* Reports the tracked failures that nobody is about to receive. */
void failures_flush(struct corort *rt, lua_State *L);

/* Between these two, the failure of the handle on top is not reported, and the first other one that would go
 * to the host is kept instead. The second pushes that, or nil. */
void reports_begin_catching(struct corort *rt, lua_State *L);
void reports_end_catching(struct corort *rt, lua_State *L);

/* Gives a text to the host's error hook, or stderr. */
void report_text(struct corort *rt, const char *text);

extern const struct library_part REPORT_LIBRARY;

#endif
