/* The portable modules of the `corort` program, which main.c puts together. The program is an ordinary host:
 * it uses only the library's public header. platform.h has all that differs between systems. */
#ifndef CORORT_CLI_CLI_H
#define CORORT_CLI_CLI_H

#include <corort/corort.h>
#include <lua.h>
#include <stdio.h>

/* These are the exit statuses. After a signal, the status is EXIT_AFTER_SIGNAL plus the signal's number. */
enum { EXIT_ERROR = 1, EXIT_USAGE = 2, EXIT_STUCK = 3, EXIT_AFTER_SIGNAL = 128 };

/* ---- The command line (arguments.c) ---- */

enum { MOST_SNIPPETS = 64 };

struct arguments {
    int count;    /* argc */
    char **words; /* argv */
    int script;   /* The index of the script in `words`, or `count` if there is no script. */
    const char *snippets[MOST_SNIPPETS]; /* The code of each -e. */
    int snippet_count;

    corort_config config;
    corort_run_options run;
    bool no_frames; /* --frames or --seconds was 0. */
    bool profile, console, watch, script_from_input, trust, no_task;
    const char *trace, *save, *load; /* The file for each of these options, or NULL. */
};

/* Parses the command line. Exits the process after --help, --version or a usage error. */
void arguments_parse(struct arguments *arguments, int count, char **words);

/* ---- The console of -i (console.c) ---- */

/* Starts to read lines from standard input. */
void console_open(corort *rt, const corort_run_options *run);
/* Runs the lines that have arrived, and quits at the end of the input. Call it between frames. */
void console_serve(void);
/* Returns whether the console is ready for more lines. Frames must then go on, even if the game is idle. */
bool console_expects_lines(void);
/* Returns whether the newest line is still running. */
bool console_is_busy(void);
/* Restores the terminal. Does nothing if the console is not open. */
void console_close(void);

/* ---- The script's environment (environment.c) ---- */

/* Sets `arg`, the paths of `require`, and os.exit. Returns false if there is no memory. */
bool environment_prepare(lua_State *L, const struct arguments *arguments, lua_CFunction exit_function);
/* Pushes the arguments that follow the script's name. Returns false if there is no memory. */
bool environment_push_arguments(lua_State *L, const struct arguments *arguments);
/* Compiles standard input. Pushes the function and returns true, or pushes a message and returns false. */
bool environment_load_input(lua_State *L);

/* ---- --save and --load (saving.c) ---- */

struct saving {
    const char *path;
    uint64_t frames_left; /* This and the next two are 0 if there is no such limit. */
    double last_time;
    uint64_t give_up_at; /* A time of corort_now. */
    bool is_due;
};

enum saving_outcome { SAVING_LATER, SAVING_NEEDLESS, SAVING_DONE, SAVING_FAILED };

/* Takes --frames and --seconds over from the run, which would quit at them. */
void saving_begin(struct saving *saving, corort *rt, struct arguments *arguments);
void saving_count_frame(struct saving *saving, corort *rt);
/* Saves the game if a limit or a signal asks for that, unless it has ended. Call it between frames. After a
 * failure, corort_last_error says why. */
enum saving_outcome saving_try(struct saving *saving, corort *rt);

/* Returns false if the save is refused. */
bool saving_load(corort *rt, const struct arguments *arguments);

/* ---- --profile (profile.c) ---- */

struct profile;

/* Returns an empty profile, or NULL if there is no memory. */
struct profile *profile_open(void);
void profile_add(struct profile *profile, const corort_span *span);
void profile_print_and_close(struct profile *profile, FILE *out);

/* ---- --trace (trace.c) ---- */

struct trace;

/* Creates the trace file. On failure, returns NULL and sets errno. */
struct trace *trace_open(const char *path);
void trace_add(struct trace *trace, const corort_span *span);
/* Adds an event for each counter that has changed since the last call. */
void trace_count(struct trace *trace, const corort_stats *stats);
/* Finishes the file and frees the trace. Returns the errno of the first write that failed, or 0. */
int trace_close(struct trace *trace);

#endif
