/* Parses the command line of the `corort` program, and has its help text. */
#include "cli.h"

#include <errno.h>
#include <lua.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char HELP[] =
    "Usage: corort [options] script.lua [args]\n"
    "Runs a Lua script as a task, then runs frames until nothing is left to do.\n"
    "\n"
    "  --fps N        frames a second (60)\n"
    "  --fast         virtual time: dt is exactly 1/fps, and nothing sleeps\n"
    "  --frames N     quit after N frames\n"
    "  --seconds S    quit after S seconds of game time\n"
    "  --seed N       seed math.random, in jobs too\n"
    "  -e CODE        run CODE, before the script if there is one\n"
    "  -i             run lines from standard input while frames run\n"
    "  -              read the script from standard input\n"
    "  --no-task      run the script outside any task, as stock Lua does\n"
    "  --watch        reload the script and its files when they change\n"
    "  --memory MB    cap Lua's memory, workers included\n"
    "  --watchdog S   fail a task that runs for S seconds without waiting\n"
    "  --trace FILE   write a timeline that Perfetto opens\n"
    "  --profile      print the cost of each task at exit\n"
    "  --rewindable   allow rt.snapshot and rt.restore\n"
    "  --record FILE  write down all that comes from outside\n"
    "  --replay FILE  do that run again\n"
    "  --save FILE    save the game when --frames, --seconds or a signal ends the run\n"
    "  --load FILE    go on from that save\n"
    "  --trust        let --load take a save from elsewhere\n"
    "  --help         print this\n"
    "  --version      print the version\n"
    "\n"
    "Exit status: 0, or rt.quit's code; 1 after an error; 2 for bad usage, or a file that is refused;\n"
    "3 if the main script was stuck; 4 if a replay differed; 130 or 143 after SIGINT or SIGTERM.\n";

static _Noreturn void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("corort: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\nUsage: corort [options] script.lua [args]; see corort --help\n", stderr);
    va_end(arguments);
    exit(EXIT_USAGE);
}

struct parser {
    struct arguments *arguments;
    int next;                   /* The index of the next word to read. */
    const char *word;           /* The word that is being parsed. */
    const char *option, *value; /* The option that matched last, and its value. */
};

/* Returns whether the current word is `option`, as "--name value" or "--name=value". If so, takes the
 * value. */
static bool match_with_value(struct parser *parser, const char *option) {
    size_t length = strlen(option);
    const char *word = parser->word;
    if (strncmp(word, option, length) != 0 || (word[length] && word[length] != '=')) return false;
    if (!word[length] && parser->next == parser->arguments->count) refuse("%s needs a value", option);
    parser->option = option;
    parser->value = word[length] ? word + length + 1 : parser->arguments->words[parser->next++];
    return true;
}

static double read_number(const struct parser *parser, bool zero_allowed) {
    char *end;
    double number = strtod(parser->value, &end);
    if (end == parser->value || *end || !isfinite(number) || number < 0 ||
        (!zero_allowed && !isnormal(number)))
        refuse("%s needs a number %s, not '%s'", parser->option,
               zero_allowed ? "that is 0 or more" : "above 0", parser->value);
    return number;
}

static long long read_integer(const struct parser *parser, bool negative_allowed) {
    char *end;
    errno = 0;
    long long number = strtoll(parser->value, &end, 10);
    if (end == parser->value || *end || errno || (number < 0 && !negative_allowed))
        refuse("%s needs a whole number%s, not '%s'", parser->option,
               negative_allowed ? "" : " that is 0 or more", parser->value);
    return number;
}

/* Returns EOF if the file is empty or cannot be read. */
static int first_byte_of(const char *path) {
    FILE *file = fopen(path, "rb");
    int first = file ? fgetc(file) : EOF;
    if (file) fclose(file);
    return first;
}

/* Returns the name of an output file. If the user forgets that name, the option takes the script's name, and
 * would overwrite the script. So an existing .lua file is refused, unless it is empty or begins like a trace,
 * as no script does. */
static const char *read_output(const struct parser *parser) {
    const char *suffix = strrchr(parser->value, '.');
    int first = suffix && strcmp(suffix, ".lua") == 0 ? first_byte_of(parser->value) : EOF;
    if (first != EOF && first != '{' && first != '[')
        refuse("%s needs a file to write, and '%s' is named like a script", parser->option, parser->value);
    return parser->value;
}

/* Creating the runtime overwrites the last recording. The script is checked first, so that a mistyped name
 * does not destroy that recording. */
static void check_script_for_recording(const struct arguments *arguments) {
    const char *script = arguments->words[arguments->script];
    if (!strstr(script, ".lua")) return; /* It may be a pipe, which the check would consume. */
    FILE *file = fopen(script, "rb");
    if (!file) refuse("cannot read %s: %s", script, strerror(errno));
    fclose(file);
}

static bool read_option_with_value(struct parser *parser) {
    struct arguments *arguments = parser->arguments;
    if (match_with_value(parser, "--fps")) {
        arguments->run.fps = read_number(parser, false);
    } else if (match_with_value(parser, "--frames")) {
        arguments->run.frames = (uint64_t)read_integer(parser, false);
        arguments->no_frames |= !arguments->run.frames;
    } else if (match_with_value(parser, "--seconds")) {
        arguments->run.seconds = read_number(parser, true);
        arguments->no_frames |= arguments->run.seconds == 0;
    } else if (match_with_value(parser, "--seed")) {
        arguments->config.seed = read_integer(parser, true);
        arguments->config.seeded = true;
    } else if (match_with_value(parser, "--memory")) {
        arguments->config.memory_limit =
            (size_t)fmin(ceil(read_number(parser, false) * (1 << 20)), SIZE_MAX / 4 + 1);
    } else if (match_with_value(parser, "--watchdog")) {
        arguments->config.watchdog = read_number(parser, false);
    } else if (match_with_value(parser, "--record")) {
        arguments->config.record = read_output(parser);
    } else if (match_with_value(parser, "--replay")) {
        arguments->config.replay = parser->value;
    } else if (match_with_value(parser, "--save")) {
        arguments->save = read_output(parser);
    } else if (match_with_value(parser, "--load")) {
        arguments->load = parser->value;
    } else if (match_with_value(parser, "--trace")) {
        arguments->trace = read_output(parser);
    } else if (match_with_value(parser, "-e")) {
        if (arguments->snippet_count == MOST_SNIPPETS)
            refuse("-e can be given %d times at most", MOST_SNIPPETS);
        arguments->snippets[arguments->snippet_count++] = parser->value;
    } else {
        return false;
    }
    return true;
}

static void read_option(struct parser *parser) {
    if (strcmp(parser->word, "--fast") == 0) {
        parser->arguments->run.fast = true;
    } else if (strcmp(parser->word, "--rewindable") == 0) {
        parser->arguments->config.rewindable = true;
    } else if (strcmp(parser->word, "-i") == 0) {
        parser->arguments->console = true;
    } else if (strcmp(parser->word, "--watch") == 0) {
        parser->arguments->watch = true;
    } else if (strcmp(parser->word, "--no-task") == 0) {
        parser->arguments->no_task = true;
    } else if (strcmp(parser->word, "--trust") == 0) {
        parser->arguments->trust = true;
    } else if (strcmp(parser->word, "--profile") == 0) {
        parser->arguments->profile = true;
    } else if (strcmp(parser->word, "--help") == 0 || strcmp(parser->word, "-h") == 0) {
        fputs(HELP, stdout);
        exit(EXIT_SUCCESS);
    } else if (strcmp(parser->word, "--version") == 0) {
#ifdef CORORT_NO_THREADS
        printf("corort %s (%s, no threads)\n", corort_version(), LUA_RELEASE);
#else
        printf("corort %s (%s, libuv %s)\n", corort_version(), LUA_RELEASE, corort_libuv_version());
#endif
        exit(EXIT_SUCCESS);
    } else if (!read_option_with_value(parser)) {
        refuse("unknown option %s", parser->word);
    }
}

void arguments_parse(struct arguments *arguments, int count, char **words) {
    *arguments = (struct arguments){.count = count, .words = words};
    arguments->config = CORORT_INIT(corort_config);
    arguments->run = CORORT_INIT(corort_run_options);
    struct parser parser = {.arguments = arguments, .next = 1};
    while (parser.next < count && words[parser.next][0] == '-') {
        arguments->script_from_input = !words[parser.next][1];
        if (arguments->script_from_input) break;
        parser.word = words[parser.next++];
        if (strcmp(parser.word, "--") == 0) break;
        read_option(&parser);
    }
    if (arguments->config.record && arguments->config.replay)
        refuse("--record and --replay cannot be used together");
    if ((arguments->config.record || arguments->config.replay) && (arguments->console || arguments->watch))
        refuse("a recording cannot hold what -i and --watch change; leave them out");
    if ((arguments->config.record || arguments->config.replay) && (arguments->save || arguments->load))
        refuse("a recording cannot be used with --save or --load");
    bool has_limit = arguments->run.frames || arguments->run.seconds > 0 || arguments->no_frames;
    if (arguments->no_task && (has_limit || arguments->console || arguments->save || arguments->load))
        refuse("with --no-task the script runs the frames, so leave out --frames, --seconds, -i, --save and "
               "--load");
    if (arguments->trust && !arguments->load) refuse("--trust needs --load");
    arguments->script = parser.next < count ? parser.next : count;
    if (arguments->script == count && !arguments->snippet_count && !arguments->console)
        refuse("no script was given");
    if (arguments->config.record && arguments->script < count) check_script_for_recording(arguments);
}
