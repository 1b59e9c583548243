/* The console of `corort -i`, for a host's own text box. */
#ifndef CORORT_CONSOLE_H
#define CORORT_CONSOLE_H

#include "base.h"

CORORT_BEGIN_C

typedef enum corort_reply_kind {
    CORORT_REPLY_RESULTS,   /* The line has ended. The text is its results, as `print` shows them. */
    CORORT_REPLY_NOTHING,   /* The line ended with no results, or was killed. The text is empty. */
    CORORT_REPLY_ERROR,     /* The line did not compile, or failed. on_error is not called. */
    CORORT_REPLY_UNFINISHED /* The line is kept until more lines complete it. The text is empty. */
} corort_reply_kind;

/* Receives the reply to a line. The text has no line end, and lasts until the callback returns. The callback
 * must not call this API. */
typedef void (*corort_reply)(void *user, corort_reply_kind kind, const char *text);

/* Runs a line of Lua, an expression or statements, as a task under rt.root. Unless this call fails, `reply`
 * is called once: immediately, or when the task ends if it waits. Restoring a snapshot can undo a line, or
 * make it end a second time. `task` may be NULL; *task is 0 if nothing was started. Up to 16 lines may be
 * running.
 *
 * A NULL line acts as Ctrl-C: it discards unfinished text, and kills the lines that are running. */
CORORT_API corort_status corort_console(corort *rt, const char *line, corort_reply reply, void *user,
                                        corort_task *task);

/* Stops the running script, even in an endless loop, if it belongs to a console line that has not ended. The
 * game goes on. Call it from a signal handler on the runtime's thread, and later call corort_console with a
 * NULL line. */
CORORT_API void corort_console_interrupt(corort *rt);

CORORT_END_C
#endif
