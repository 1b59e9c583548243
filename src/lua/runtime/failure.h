/* Errors, from where they are caught until a waiter receives them. A failure keeps the error value as it
 * was raised, with its traceback and owners. None of this runs a script. */
#ifndef CORORT_LUA_RUNTIME_FAILURE_H
#define CORORT_LUA_RUNTIME_FAILURE_H

#include "lua/runtime/runtime.h"

#include <corort/corort.h>

/* A userdata whose user value is the report, a table. It is passed on whole by combinators. Where there was
 * no memory for one, the bare error takes its place, and is reported at once. */
struct failure {
    struct list link; /* in the pending reports */
    anchor anchor;
    uint32_t claims; /* waiters that were woken for it and have not run yet */
    bool handled;
    bool stopped, interruption; /* by the guard; and for Ctrl-C */
};

/* May raise. The others do not, unless they say so. */
void failures_open(struct corort *rt, lua_State *L);

/* Replaces the error on top with a failure of `object`. `thread`, if not NULL, is where it happened. */
void failure_wrap(struct corort *rt, lua_State *L, struct object *object, lua_State *thread);

/* NULL for a bare error. */
struct failure *failure_at(const struct corort *rt, lua_State *L, int index);

/* Replaces the failure on top with its error value. */
void failure_unwrap(const struct corort *rt, lua_State *L);
/* The same for a waiter that will raise it, so that it need not be reported. */
void failure_receive(struct corort *rt, lua_State *L);
/* From now on, an error that is raised again does not show where it was passed on from. */
void failures_forget_received(struct corort *rt, lua_State *L);

/* Sets the traceback of the failure under the string on top, and pops that. May raise. */
void failure_set_traceback(const struct corort *rt, lua_State *L);

/* Says what the failure on top is of, where that is no object. May raise. */
void failure_set_name(const struct corort *rt, lua_State *L, const char *kind, const char *name);

/* Pushes the lines that follow the message of the failure at `index`: where it was raised, the waiters that
 * it went through, and their owners. May raise. */
const char *failure_push_story(lua_State *L, int index);

/* As vm_pcall, with a copy of the value on top, and leaving no error. Reporting must work when memory has
 * run out, so the limit gives way to it. */
bool failure_protect(struct corort *rt, lua_State *L, lua_CFunction function, void *context, int results);

/* Reporting the failures that no waiter receives: once each, to rt.on_error or else to the host. Only
 * reports_open raises, but the others may run a script. */

/* The last step of a report: to the host's on_error, or else to stderr. It runs no script. */

void report_deliver(const corort_config *config, const corort_report *report);

static inline void report_deliver_text(const corort_config *config, const char *text) {
    report_deliver(config, &(corort_report){text, text, "", "", ""});
}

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

extern const struct bindings REPORT_LIBRARY;

#endif
