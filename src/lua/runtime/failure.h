/* Errors, from where they are caught until a waiter receives them or they are reported.
 *
 * A failure keeps the error value as it was raised, together with its traceback and owners. It is reported
 * once, unless a waiter receives it:
 *
 *     error -> failure_wrap -> failure_track -+-> failure_receive: a waiter raises it again
 *                                             +-> failures_flush: rt.on_error, or else the host
 *
 * If there is no memory for a failure, the "bare error" is used instead, and is reported at once. The
 * functions that take a failure accept a bare error too, except failure_push_details.
 *
 * A function here raises only if its comment says so. */
#ifndef CORORT_LUA_RUNTIME_FAILURE_H
#define CORORT_LUA_RUNTIME_FAILURE_H

#include "lua/runtime/runtime.h"

#include <corort/corort.h>

/* ---- Failures (failure.c) ----
 *
 * None of these functions runs a script. */

/* A failure is a userdata. Its user value is a table, the report. Combinators pass a failure on unchanged. */
struct failure {
    struct list link;  /* Its link in the pending reports. */
    anchor anchor;     /* Keeps the failure alive while it is pending. */
    uint32_t claims;   /* Waiters that were woken for it and have not run yet. */
    bool handled;      /* It has been received or reported. */
    bool stopped;      /* The guard stopped the script. */
    bool interruption; /* The guard did so for Ctrl-C. */
};

/* Makes the runtime's state for failures, and defines their type. May raise. */
void failures_open(struct corort *rt, lua_State *L);

/* Replaces the error on top with a failure of `object`, which may be NULL, as for a promise. The traceback is
 * taken from `thread`, unless that is NULL. */
void failure_wrap(struct corort *rt, lua_State *L, struct object *object, lua_State *thread);

/* Returns the failure at `index`, or NULL if the value is a bare error. */
struct failure *failure_at(const struct corort *rt, lua_State *L, int index);

/* Replaces the failure on top with its error value. */
void failure_unwrap(const struct corort *rt, lua_State *L);

/* Does as failure_unwrap, for a waiter that will raise the error. The failure is then not reported. If the
 * waiter fails with the same error, its traceback shows where the error came from. */
void failure_receive(struct corort *rt, lua_State *L);

/* Forgets the failure that was last received. If its error is raised again later, the traceback does not show
 * where it came from. */
void failures_forget_received(struct corort *rt, lua_State *L);

/* Pops a string, and makes it the traceback of the failure below it. May raise. */
void failure_set_traceback(const struct corort *rt, lua_State *L);

/* Sets the kind and name that are shown for the failure on top, for a failure that has no object. May
 * raise. */
void failure_set_name(const struct corort *rt, lua_State *L, const char *kind, const char *name);

/* Pushes the report of the failure at `index`. Until then its traceback may be a draft. May raise. */
void failure_push_report(lua_State *L, int index);

/* Pushes the lines that follow the message in a report of the failure at `index`. They show where the error
 * was raised, the waiters that passed it on, and their owners. May raise. */
const char *failure_push_details(lua_State *L, int index);

/* Calls `function` as vm_pcall does, with a copy of the value on top as its argument. If the call fails, no
 * error is left on the stack. The memory limit is relaxed meanwhile, because reporting must work when memory
 * has run out. */
bool failure_protect(struct corort *rt, lua_State *L, lua_CFunction function, void *context, int results);

/* ---- Reports (report.c) ----
 *
 * Reporting a failure may run scripts: the error's __tostring, and the function given to rt.on_error. */

struct reports {
    struct list pending;    /* Tracked failures, until failures_flush drops or reports them. */
    uint64_t count;         /* The number of failures that were reported to the host. */
    bool of_born_cancelled; /* The setting report_born_cancelled. */
    bool in_on_error;       /* The function given to rt.on_error is running. */
    bool told_of_interrupt; /* A report has already shown where Ctrl-C stopped a script. */
};

/* Makes the runtime's state for reports. May raise. */
void reports_open(struct corort *rt, lua_State *L);

/* Has the failure on top reported at the end of the frame, unless a waiter receives it. The failure stays on
 * the stack. It is reported at once if it is a bare error or an interruption, or if there is no memory to
 * track it. */
void failure_track(struct corort *rt, lua_State *L);

/* Does as failure_track, but runs no script. It returns false instead of reporting at once. */
bool failure_try_track(struct corort *rt, lua_State *L);

/* Reports the failure on top now, and pops it. With `bypass_on_error`, rt.on_error is not offered the
 * failure. */
void failure_report(struct corort *rt, lua_State *L, bool bypass_on_error);

/* Reports the tracked failures that no waiter has received or is about to receive. */
void failures_flush(struct corort *rt, lua_State *L);

/* rt.run raises failures instead of reporting them. This begins such catching, for the handle on top. The
 * failure of that handle is then not reported, and the first other failure that would go to the host is kept
 * instead, unless it is an interruption. */
void reports_begin_catching(struct corort *rt, lua_State *L);

/* Ends catching, and pushes the failure that was kept, or nil. */
void reports_end_catching(struct corort *rt, lua_State *L);

/* Gives a report to the host's on_error, or else prints it on stderr. It runs no script. */
void report_deliver(const corort_config *config, const corort_report *report);

/* Delivers a report that consists of a text alone. */
static inline void report_deliver_text(const corort_config *config, const char *text) {
    report_deliver(config, &(corort_report){text, text, "", "", ""});
}

/* Calls report_deliver_text with the runtime's configuration. */
void report_text(struct corort *rt, const char *text);

extern const struct bindings REPORT_LIBRARY;

#endif
