/* All that the `corort` program needs from the system: signals, the standard streams and a line editor.
 * platform/posix.c and platform/windows.c implement the first two, and platform/libedit.c the editor. */
#ifndef CORORT_CLI_PLATFORM_H
#define CORORT_CLI_PLATFORM_H

#include <corort/corort.h>
#include <stdbool.h>
#include <stdio.h>

/* ---- Signals ---- */

/* The first SIGINT, SIGTERM or SIGHUP interrupts the runtime, so that cleanups run. A second one exits the
 * process. On Windows, the events of the console stand in for these signals. */

/* Installs the handlers. Call it on the runtime's thread. With `puts_off`, the first signal interrupts
 * nothing, and the program must stop when it sees signals_stop_is_put_off. */
void signals_install(corort *rt, bool puts_off);
bool signals_stop_is_put_off(void);
/* Makes the handlers forget the runtime. Call it before the runtime is destroyed. */
void signals_detach(void);

/* Returns the number of the signal that has stopped the run, or 0. A broken pipe counts as SIGPIPE. */
int signals_stop(void);
/* Returns whether a write has failed because its reader is gone. On POSIX systems, the runtime is then
 * interrupted unless the program quits soon. */
bool signals_pipe_is_broken(void);
/* Returns whether SIGUSR1 has arrived since the last call. */
bool signals_take_dump_request(void);

enum { CTRL_C_PATIENCE_MS = 300 };

/* Lends Ctrl-C to the console, or takes it back. While it is lent, Ctrl-C stops only the console's line. If
 * the console does not take the key press within CTRL_C_PATIENCE_MS, as when the game itself is in an endless
 * loop, the next Ctrl-C stops the program. */
void signals_lend_ctrl_c(bool lent);
/* Returns whether a lent Ctrl-C has been pressed since the last call. */
bool signals_take_ctrl_c(void);

/* ---- The standard streams ---- */

enum { STREAM_ENDED = -1 };

/* Sets up the streams. Call it before any file is opened. On POSIX systems, a stream that was closed at the
 * start still fails, but no file can take over its descriptor. */
void streams_prepare(void);

/* Drops all that is written to `stream`, which is stdout or stderr, or stops dropping it. */
void streams_mute(FILE *stream, bool muted);

bool streams_input_is_terminal(void);
/* Waits for input for at most `seconds`, which may be INFINITY, or until a signal arrives. Returns true if a
 * read will not block. */
bool streams_wait_for_input(double seconds);
/* Waits like streams_wait_for_input, and reads. Returns the number of bytes, which may be 0, or
 * STREAM_ENDED. */
int streams_read(char *bytes, int capacity, double seconds);

/* ---- The line editor ---- */

/* The editor edits a line at a terminal, with history. It takes one key at a time, so that frames go on. */

/* Returns false if the program was built without an editor, or the output is not a capable terminal. The
 * other editor functions must then not be called. */
bool editor_open(void);
void editor_close(void);

/* Draws the prompt and the text typed so far. The editor keeps the `prompt` pointer. */
void editor_show(const char *prompt);
/* Erases the prompt and the text from the screen, to make way for output. */
void editor_hide(void);
/* Forgets the text typed so far. */
void editor_discard(void);

/* Handles the keys that arrive within `seconds`. Returns the line if they complete it, and otherwise NULL.
 * The line is valid until the next call. Ctrl-D sets *ended. Call editor_show first. */
const char *editor_read(double seconds, bool *ended);

#endif
