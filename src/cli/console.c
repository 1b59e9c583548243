/* The console of `corort -i`. It reads lines from standard input, through the line editor if there is one,
 * and gives them to corort_console between frames. */
#include "cli.h"

#include "platform.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 4096, CTRL_D = 4 };

/* The backlog holds the input that has been read without the editor, and has not yet been run. */
struct backlog {
    char *bytes;
    size_t start, end, capacity;
};

static struct {
    corort *rt;
    bool is_open, at_terminal, has_editor;
    bool ended;         /* The input has ended. */
    bool unfinished;    /* The lines so far are an incomplete statement. */
    const char *prompt; /* The prompt on the screen, or NULL. */
    double input_wait;  /* Seconds to wait for input in each frame, while no line is running. */
    corort_task line;   /* The newest line's task. */
    struct backlog backlog;
} console;

static void hide_prompt(void) {
    if (!console.prompt) return;
    if (console.has_editor)
        editor_hide();
    else if (*console.prompt)
        putchar('\n');
    console.prompt = NULL;
}

/* The prompt is empty while a line is running, although the user can type another line. */
static void show_prompt(void) {
    const char *prompt = console.unfinished ? ">> " : console_is_busy() ? "" : "> ";
    if (!console.at_terminal || (console.prompt && strcmp(prompt, console.prompt) == 0)) return;
    hide_prompt();
    console.prompt = prompt;
    if (console.has_editor)
        editor_show(prompt);
    else
        fputs(prompt, stdout);
}

static void complain(const char *text) {
    hide_prompt();
    fflush(stdout);
    fprintf(stderr, "corort: %s\n", text);
}

static void on_reply(void *user, corort_reply_kind kind, const char *text) {
    (void)user;
    if (kind == CORORT_REPLY_UNFINISHED) console.unfinished = true;
    if (kind == CORORT_REPLY_ERROR) complain(text);
    if (kind != CORORT_REPLY_RESULTS) return;
    hide_prompt();
    puts(text);
}

/* Makes room for one block and a terminator. Returns false if there is no memory. */
static bool make_room(struct backlog *backlog) {
    if (backlog->start)
        memmove(backlog->bytes, backlog->bytes + backlog->start, backlog->end -= backlog->start);
    backlog->start = 0;
    if (backlog->capacity - backlog->end > BLOCK) return true;
    size_t capacity = 2 * (backlog->capacity + BLOCK);
    char *bytes = capacity > backlog->capacity ? realloc(backlog->bytes, capacity) : NULL;
    if (!bytes) return false;
    backlog->bytes = bytes;
    backlog->capacity = capacity;
    return true;
}

/* Returns the next line without its line end, or NULL if no complete line has arrived in time. */
static const char *read_unedited_line(struct backlog *backlog, double seconds) {
    for (;;) {
        size_t size = backlog->end - backlog->start;
        char *line = size ? backlog->bytes + backlog->start : NULL,
             *end = size ? memchr(line, '\n', size) : NULL;
        if (end) {
            backlog->start += (size_t)(end - line) + 1;
            if (memchr(line, 0, (size_t)(end - line))) {
                complain("a line with a zero byte was left out");
                continue;
            }
            if (end > line && end[-1] == '\r') end--;
            *end = 0;
            console.ended |= console.at_terminal && *line == CTRL_D;
            return console.at_terminal && *line == CTRL_D ? NULL : line;
        }
        if (console.ended) return NULL;
        bool has_room = make_room(backlog);
        if (!has_room) complain("not enough memory for the line");
        int count = has_room ? streams_read(backlog->bytes + backlog->end, BLOCK, seconds) : STREAM_ENDED;
        if (!count) return NULL;
        console.ended = count == STREAM_ENDED;
        if (!console.ended)
            backlog->end += (size_t)count;
        else if (size && has_room)
            backlog->bytes[backlog->end++] = '\n';
    }
}

static bool has_quit(void) {
    corort_stats stats = CORORT_INIT(corort_stats);
    return corort_get_stats(console.rt, &stats) != CORORT_OK || stats.quit || signals_stop();
}

static void answer_ctrl_c(void) {
    if (console.has_editor) editor_discard();
    putchar('\n');
    console.prompt = NULL;
    console.unfinished = false;
    corort_console(console.rt, NULL, NULL, NULL, NULL);
}

static void run_line(const char *line) {
    static const char BOM[] = "\xEF\xBB\xBF";
    if (!console.unfinished && strncmp(line, BOM, strlen(BOM)) == 0) line += strlen(BOM);
    console.prompt = NULL;
    console.unfinished = false;
    if (corort_console(console.rt, line, on_reply, NULL, &console.line) != CORORT_OK)
        complain(corort_last_error(console.rt));
}

static void finish(void) {
    if (console.at_terminal && console.prompt) putchar('\n');
    console.prompt = NULL;
    console_close();
    if (console.unfinished) complain("the input ended in the middle of a statement");
    corort_quit(console.rt, 0);
}

/* Lines that do not wait run one after another, with no frame between them. */
void console_serve(void) {
    while (console_expects_lines()) {
        if (signals_take_ctrl_c()) answer_ctrl_c();
        show_prompt();
        fflush(stdout);
        double seconds = console_is_busy() ? 0 : console.input_wait;
        const char *line = console.has_editor ? editor_read(seconds, &console.ended)
                                              : read_unedited_line(&console.backlog, seconds);
        if (!line) {
            if (console.ended) finish();
            return;
        }
        run_line(line);
    }
}

bool console_is_busy(void) {
    corort_state state;
    if (!console.line || corort_task_state(console.rt, console.line, &state) != CORORT_OK) return false;
    return state == CORORT_RUNNING || state == CORORT_PAUSED;
}

bool console_expects_lines(void) {
    return console.is_open && !has_quit() && (console.at_terminal || !console_is_busy());
}

void console_open(corort *rt, const corort_run_options *run) {
    console.rt = rt;
    console.is_open = true;
    console.at_terminal = streams_input_is_terminal();
    signals_lend_ctrl_c(console.at_terminal);
    console.has_editor = console.at_terminal && editor_open();
    /* Virtual time must not race ahead of a user who is typing, and must not depend on when a pipe delivers.
     * So a terminal gets real frames, and a pipe is waited for. */
    if (run->fast) console.input_wait = console.at_terminal ? 1 / (run->fps > 0 ? run->fps : 60) : INFINITY;
}

void console_close(void) {
    if (!console.is_open) return;
    hide_prompt();
    signals_lend_ctrl_c(false);
    if (console.has_editor) editor_close();
    free(console.backlog.bytes);
    console.backlog = (struct backlog){0};
    console.is_open = console.has_editor = false;
}
