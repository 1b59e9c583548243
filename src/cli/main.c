/* The `corort` program. It creates a runtime, starts the script and each -e as a "main" task, runs frames,
 * and chooses the exit status. */
#include "cli.h"
#include "platform.h"

#include <errno.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

struct program {
    struct arguments arguments;
    corort *rt;
    struct trace *trace;
    struct profile *profile;
    struct saving saving;
    corort_task mains[MOST_SNIPPETS + 1];
    int quit_code;
    bool unreadable; /* The script, the recording or the save could not be used. */
    bool error_printed;
    bool is_saved;   /* The game goes on elsewhere, and will report its errors there. */
    bool main_stuck; /* The run got stuck while a main task or a console line was waiting. */
};

/* ---- Errors ---- */

/* Flushes stdout before it writes to stderr, so that the two appear in order. `text` may be NULL. */
static void print_after_output(const char *text) {
    streams_mute(stderr, false);
    fflush(stdout);
    if (text) fputs(text, stderr);
}

static bool is_about_interrupt(const corort_report *report) {
    static const char listing[] = "corort: interrupted";
    const char *last_word = strrchr(report->message, ' ');
    return strncmp(report->text, listing, sizeof listing - 1) == 0 ||
           (last_word && strcmp(last_word, " interrupted") == 0);
}

static void on_error(void *user, const corort_report *report) {
    /* A reader such as `head` may close the pipe early. The interrupt that follows is not worth a report. */
    if (signals_pipe_is_broken() && is_about_interrupt(report)) return;
    struct program *program = user;
    if (program->is_saved) return;
    program->error_printed = true;
    print_after_output(report->text);
}

static bool fail(struct program *program, const char *message) {
    program->error_printed = true;
    print_after_output("corort: ");
    fprintf(stderr, "%s\n", message);
    return false;
}

static bool fail_for_memory(struct program *program) {
    return fail(program, program->arguments.config.memory_limit
                             ? "not enough memory to start: the memory limit of --memory is too low"
                             : "not enough memory to start");
}

/* ---- The runtime's callbacks ---- */

static void on_span(void *user, const corort_span *span) {
    const struct program *program = user;
    if (program->trace) trace_add(program->trace, span);
    if (program->profile) profile_add(program->profile, span);
}

static void count_for_trace(const struct program *program) {
    corort_stats stats = CORORT_INIT(corort_stats);
    if (corort_get_stats(program->rt, &stats) == CORORT_OK) trace_count(program->trace, &stats);
}

static bool keep_going(void *user) {
    (void)user;
    return console_expects_lines();
}

/* This callback is one of the turns that a recording has, so stored recordings depend on it. */
static void on_main_end(void *user, corort_task task, corort_state state) {
    (void)state;
    struct program *program = user;
    for (int i = 0; i <= MOST_SNIPPETS; i++)
        if (program->mains[i] == task) program->mains[i] = 0;
}

/* The ids of the main tasks go with the game, because a load gives those tasks other ones. */
static size_t save_mains(void *user, void *bytes, size_t capacity) {
    const struct program *program = user;
    if (capacity >= sizeof program->mains) memcpy(bytes, program->mains, sizeof program->mains);
    return sizeof program->mains;
}

static void restore_mains(void *user, const void *bytes, size_t size) {
    struct program *program = user;
    memset(program->mains, 0, sizeof program->mains);
    if (size == sizeof program->mains) memcpy(program->mains, bytes, size);
    for (int i = 0; i <= MOST_SNIPPETS && corort_is_loading(program->rt); i++)
        program->mains[i] = corort_loaded_id(program->rt, program->mains[i]);
    /* What the loaded game starts from here on is its own output. */
    streams_mute(stdout, false);
}

static bool has_waiting_main(const struct program *program) {
    corort_state state;
    for (int i = 0; i <= MOST_SNIPPETS; i++)
        if (program->mains[i] && corort_task_state(program->rt, program->mains[i], &state) == CORORT_OK &&
            state <= CORORT_PAUSED)
            return true;
    return false;
}

/* ---- Exiting ---- */

static void close_observers(struct program *program) {
    console_close();
    fflush(stdout);
    if (program->profile) profile_print_and_close(program->profile, stderr);
    int error = program->trace ? trace_close(program->trace) : 0;
    if (!error) return;
    fprintf(stderr, "corort: cannot write %s: %s\n", program->arguments.trace, strerror(error));
    program->error_printed = true;
}

/* If a worker was left behind, exit() would wait for it, so corort_exit is used instead. */
static _Noreturn void leave(corort_status shutdown, int status) {
    if (shutdown != CORORT_OK) corort_exit(status);
    exit(status);
}

static int exit_status(const struct program *program) {
    if (program->unreadable) return EXIT_USAGE;
    if (signals_stop()) return EXIT_AFTER_SIGNAL + signals_stop();
    /* The system keeps only the low byte, which must not turn a code such as 256 into a success. */
    if (program->quit_code) return program->quit_code & UINT8_MAX ? program->quit_code : UINT8_MAX;
    if (program->error_printed) return EXIT_ERROR;
    return program->main_stuck ? EXIT_STUCK : EXIT_SUCCESS;
}

/* This replaces os.exit, so that the terminal is restored and the trace and the profile are finished. */
static int exit_from_script(lua_State *L) {
    int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
    corort *rt = corort_from_lua(L);
    corort_status shutdown = corort_abandon(rt);
    if (rt) close_observers(corort_user(rt));
    leave(shutdown, status);
}

/* Returns whether a quit has been requested. Keeps the first quit code that is not 0. */
static bool note_quit(struct program *program) {
    corort_stats stats = CORORT_INIT(corort_stats);
    corort_get_stats(program->rt, &stats);
    if (!program->quit_code) program->quit_code = stats.quit_code;
    return stats.quit;
}

static void leave_without_cleanups(struct program *program, bool has_failed) {
    signals_detach();
    streams_mute(stdout, program->is_saved);
    streams_mute(stderr, program->is_saved);
    corort_status shutdown = corort_abandon(program->rt);
    streams_mute(stderr, false);
    streams_mute(stdout, false);
    close_observers(program);
    leave(shutdown, has_failed ? EXIT_ERROR : exit_status(program));
}

/* A game that has been saved has not ended, so none of its cleanups run. */
static void save_and_leave_if_due(struct program *program) {
    enum saving_outcome outcome = saving_try(&program->saving, program->rt);
    if (outcome == SAVING_NEEDLESS && corort_has_work(program->rt)) corort_quit(program->rt, 0);
    if (outcome == SAVING_LATER || outcome == SAVING_NEEDLESS) return;
    if (outcome == SAVING_FAILED) fail(program, corort_last_error(program->rt));
    program->is_saved = outcome == SAVING_DONE;
    leave_without_cleanups(program, outcome == SAVING_FAILED);
}

/* ---- Running ---- */

static void after_frame(void *user, corort *rt) {
    struct program *program = user;
    if (program->trace) count_for_trace(program);
    if (signals_take_dump_request()) print_after_output(corort_dump(rt, false));
    if (signals_pipe_is_broken()) corort_quit(rt, 0);
    if (program->arguments.save) {
        saving_count_frame(&program->saving, rt);
        save_and_leave_if_due(program);
    }
    console_serve();
}

/* Pushes a function for each -e and for the script. All are compiled first, so that nothing runs if any has a
 * syntax error. */
static bool compile_all(struct program *program, lua_State *L) {
    const struct arguments *arguments = &program->arguments;
    corort_status status = CORORT_OK;
    for (int i = 0; i < arguments->snippet_count && status == CORORT_OK; i++)
        status = corort_load_string(program->rt, L, arguments->snippets[i], "(command line)");
    if (status == CORORT_OK && arguments->script_from_input)
        return environment_load_input(L) || fail(program, lua_tostring(L, -1));
    if (status == CORORT_OK && arguments->script < arguments->count)
        status = corort_load_file(program->rt, L, arguments->words[arguments->script]);
    program->unreadable = status == CORORT_ERROR_FILE;
    return status == CORORT_OK || fail(program, corort_last_error(program->rt));
}

static bool start_all(struct program *program, lua_State *L) {
    corort_spawn_options options = CORORT_INIT(corort_spawn_options);
    options.name = "main";
    options.main = true;
    options.on_end = on_main_end;
    options.user = program;
    int count = lua_gettop(L);
    for (int i = 1; i <= count && !note_quit(program); i++) {
        lua_pushvalue(L, i);
        if (i > program->arguments.snippet_count && !environment_push_arguments(L, &program->arguments))
            return fail_for_memory(program);
        if (corort_spawn(program->rt, L, lua_gettop(L) - count - 1, &options, &program->mains[i - 1]) !=
            CORORT_OK)
            return fail(program, corort_last_error(program->rt));
    }
    lua_settop(L, 0);
    if (program->trace) count_for_trace(program);
    return true;
}

static int add_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

static void call_all(struct program *program, lua_State *L) {
    int count = lua_gettop(L);
    lua_pushcfunction(L, add_traceback);
    bool is_ok = true;
    for (int i = 1; is_ok && i <= count; i++) {
        lua_pushvalue(L, i);
        if (i > program->arguments.snippet_count && !environment_push_arguments(L, &program->arguments))
            is_ok = fail_for_memory(program);
        else if (lua_pcall(L, lua_gettop(L) - count - 2, 0, count + 1) != LUA_OK)
            is_ok = fail(program, lua_isstring(L, -1) ? lua_tostring(L, -1) : "the error has no message");
    }
    lua_settop(L, 0);
}

/* The scripts run first, since a save has no code, and refers to what they load and declare. */
static bool start_and_load(struct program *program, lua_State *L) {
    streams_mute(stdout, true);
    streams_mute(stderr, true);
    bool has_started = start_all(program, L) && !program->error_printed;
    streams_mute(stderr, false);
    bool has_loaded = has_started && saving_load(program->rt, &program->arguments);
    if (has_loaded) streams_mute(stdout, false);
    if (has_loaded || !has_started) return has_loaded;
    program->unreadable = true;
    fail(program, corort_last_error(program->rt));
    /* At a quit, the new game could save itself over the one that has been refused. */
    leave_without_cleanups(program, false);
    return false;
}

static void run(struct program *program) {
    corort *rt = program->rt;
    lua_State *L = corort_lua(rt);
    struct arguments *arguments = &program->arguments;
    if (program->trace || program->profile) corort_set_trace(rt, on_span, program);
    if (!environment_prepare(L, arguments, exit_from_script)) {
        fail_for_memory(program);
        return;
    }
    if ((arguments->save || arguments->load) && corort_enable_saves(rt) != CORORT_OK) {
        fail(program, corort_last_error(rt));
        return;
    }
    if (arguments->watch &&
        corort_spawn_string(rt, "require('corort.hot').watch()", "--watch", NULL) != CORORT_OK) {
        fail_for_memory(program);
        return;
    }
    if (!compile_all(program, L)) return;
    if (arguments->no_task) {
        call_all(program, L);
        return;
    }
    if (!(arguments->load ? start_and_load : start_all)(program, L)) return;
    if (arguments->save) {
        saving_begin(&program->saving, rt, arguments);
        save_and_leave_if_due(program);
    } else if (arguments->no_frames) {
        return;
    }
    arguments->run.after_frame = after_frame;
    if (arguments->console) {
        arguments->run.keep_going = keep_going;
        console_open(rt, &arguments->run);
        console_serve();
    }
    arguments->run.user = program;
    if (corort_run(rt, &arguments->run) != CORORT_OK) {
        fail(program, corort_last_error(rt));
    } else if (corort_has_work(rt)) {
        program->main_stuck = has_waiting_main(program) || console_is_busy();
        print_after_output(corort_explain_stuck(rt));
    }
}

static corort_status create_and_run(struct program *program) {
    corort_config *config = &program->arguments.config;
    config->user = program;
    config->on_error = on_error;
    config->save_state = save_mains;
    config->restore_state = restore_mains;
    corort_status status = corort_create(config, &program->rt);
    if (status != CORORT_OK) {
        /* If an error has been printed, the recording could not be opened, and on_error has said why. */
        program->unreadable = program->error_printed;
        if (!program->unreadable)
            status == CORORT_ERROR_MEMORY ? fail_for_memory(program)
                                          : fail(program, corort_status_text(status));
        return CORORT_OK;
    }
    /* Only a task can be interrupted, so without one a signal ends the process, as in stock Lua. */
    if (!program->arguments.no_task) signals_install(program->rt, program->arguments.save != NULL);
    run(program);
    console_close();
    note_quit(program);
    /* The last cleanups run here, where Ctrl-C can still stop them. */
    corort_quit(program->rt, 0);
    note_quit(program);
    if (corort_get_tape_state(program->rt) == CORORT_REPLAY_CUT_OFF)
        print_after_output("corort: the recording was cut off here\n");
    signals_detach();
    return corort_destroy(program->rt);
}

int main(int count, char **words) {
    static struct program program;
    streams_prepare();
    arguments_parse(&program.arguments, count, words);
    if (program.arguments.trace && !(program.trace = trace_open(program.arguments.trace))) {
        fprintf(stderr, "corort: --trace cannot write %s: %s\n", program.arguments.trace, strerror(errno));
        return EXIT_USAGE;
    }
    if (program.arguments.profile && !(program.profile = profile_open())) fail_for_memory(&program);
    corort_status shutdown = create_and_run(&program);
    close_observers(&program);
    leave(shutdown, exit_status(&program));
}
