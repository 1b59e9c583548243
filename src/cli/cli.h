/* The command line. */
#ifndef CORORT_CLI_CLI_H
#define CORORT_CLI_CLI_H

#include <corort/corort.h>
#include <lua.h>
#include <stdio.h>

enum { EXIT_ERROR = 1, EXIT_USAGE = 2, EXIT_STUCK = 3, EXIT_AFTER_SIGNAL = 128 };
enum { MOST_SNIPPETS = 64 };

struct arguments {
    int count;
    char **words;
    int script; /* its place among the words; `count` if there is none */
    const char *snippets[MOST_SNIPPETS];
    int snippet_count;

    corort_config config;
    corort_run_options run;
    bool no_frames, profile;
    bool console, watch, script_from_input;
    const char *trace;
};

/* Exits after --help, --version or a mistake. */
void arguments_parse(struct arguments *arguments, int count, char **words);

/* corort -i: gives the lines of standard input to corort_console, between frames. */

void console_open(corort *rt, const corort_run_options *run);
/* Runs the lines that have come. At the end of the input, quits. */
void console_serve(void);
/* Whether more lines can come, and so frames are to go on although the game has nothing to do. */
bool console_expects_lines(void);
/* Whether a line has yet to end. */
bool console_is_busy(void);
/* Puts the terminal back as it was. Harmless if the console is not open. */
void console_close(void);

/* What a script finds in its state under the corort program. */

/* Sets `arg`, the paths of `require` and os.exit. False without memory. */
bool environment_prepare(lua_State *L, const struct arguments *arguments, lua_CFunction exit_function);

/* Pushes the script's own arguments. False without memory. */
bool environment_push_arguments(lua_State *L, const struct arguments *arguments);

/* Compiles standard input, and pushes the function or else a message. */
bool environment_load_input(lua_State *L);

/* --profile: spans summed by name, and the lengths of frames. */

struct profile;

/* NULL without memory. */
struct profile *profile_open(void);
void profile_add(struct profile *profile, const corort_span *span);
void profile_print_and_close(struct profile *profile, FILE *out);

/* --trace: spans as a file in Chrome's trace event format. */

struct trace;

/* NULL on failure, with errno set. */
struct trace *trace_open(const char *path);
void trace_add(struct trace *trace, const corort_span *span);
/* Adds the counters that have changed. */
void trace_count(struct trace *trace, const corort_stats *stats);
/* Returns the errno of the first write that failed, or 0. */
int trace_close(struct trace *trace);

#endif
