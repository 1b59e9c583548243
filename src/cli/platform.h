/* The signals that stop the program, SIGPIPE and SIGUSR1. */
#ifndef CORORT_CLI_PLATFORM_H
#define CORORT_CLI_PLATFORM_H

#include <corort/corort.h>
#include <stdbool.h>

void signals_install(corort *rt);
/* For before the runtime is destroyed. */
void signals_detach(void);

/* The signal that has ended the run, if one has; else 0. */
int signals_stop(void);
/* Whether a write has found its reader gone. Unless the program then quits soon, it is interrupted. */
bool signals_pipe_is_broken(void);
/* Whether SIGUSR1 has come since the last call. */
bool signals_take_dump_request(void);

/* While it is lent, Ctrl-C stops only the console's line. If that goes unanswered, as when the game itself is
 * in an endless loop, the next one stops the program. */
void signals_lend_ctrl_c(bool lent);
/* Whether it has been pressed since the last call. */
bool signals_take_ctrl_c(void);
enum { CTRL_C_PATIENCE_MS = 300 };

/* The standard streams. */

enum { STREAM_ENDED = -1 };

/* For before anything is opened. A stream that was closed still fails, but no file can take its place. */
void streams_prepare(void);

bool streams_input_is_terminal(void);
/* Whether a read will not block. It waits for up to `seconds`, which may be INFINITY, or until a signal. */
bool streams_wait_for_input(double seconds);
/* Waits likewise. Returns how many bytes came, which may be 0, or STREAM_ENDED. */
int streams_read(char *bytes, int capacity, double seconds);

/* Editing a line at a terminal, with history, a key at a time so that frames go on. */

/* False if the program was built without an editor, or the output is no terminal. Then call none of the rest.
 */
bool editor_open(void);
void editor_close(void);

/* Draws the prompt, which must last, and what has been typed. */
void editor_show(const char *prompt);
/* Erases both, to make way for output. */
void editor_hide(void);
/* Forgets what has been typed. */
void editor_discard(void);

/* For after editor_show. Takes the keys that come within `seconds`, and returns a line if they complete one.
 * That lasts until the next call. Sets *ended at Ctrl-D. */
const char *editor_read(double seconds, bool *ended);

#endif
