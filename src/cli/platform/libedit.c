/* The line editor of platform.h. It uses libedit if the build found it; otherwise editor_open returns
 * false. */
#define _XOPEN_SOURCE 700 /* NOLINT: wcwidth */
#define _DARWIN_C_SOURCE  /* NOLINT */
#include "../platform.h"

#include <stddef.h>

#ifdef CORORT_HAS_LIBEDIT

#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

enum { LINES_REMEMBERED = 1000, CTRL_D = 4, TAB_WIDTH = 8 };

static EditLine *editor;
static History *past_lines;
static locale_t editor_locale; /* Only libedit uses it. Scripts keep the C locale. */
static const char *current_prompt = "";
static char *whole_line;
static bool in_line; /* A line is being edited. */
static int columns;  /* The terminal's width, as libedit last saw it. */

static const char *give_prompt(EditLine *asking) {
    (void)asking;
    return current_prompt;
}

/* Returns the user's locale if it is UTF-8, and otherwise prefers C.UTF-8. In the C locale, libedit would
 * drop every character outside ASCII. */
static locale_t choose_locale(void) {
    locale_t own = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (own && strcmp(nl_langinfo_l(CODESET, own), "UTF-8") == 0) return own;
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (own && utf8) freelocale(own);
    return utf8 ? utf8 : own;
}

static int terminal_columns(void) {
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

bool editor_open(void) {
    const char *terminal = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !terminal || !*terminal || strcmp(terminal, "dumb") == 0) return false;
    editor_locale = choose_locale();
    locale_t before = uselocale(editor_locale);
    past_lines = history_init();
    editor = past_lines ? el_init("corort", stdin, stdout, stderr) : NULL;
    columns = terminal_columns();
    if (editor) {
        history(past_lines, &(HistEvent){0}, H_SETSIZE, LINES_REMEMBERED);
        history(past_lines, &(HistEvent){0}, H_SETUNIQUE, 1);
        el_set(editor, EL_HIST, history, past_lines);
        el_set(editor, EL_PROMPT, give_prompt);
        el_set(editor, EL_EDITOR, "emacs");
        el_set(editor, EL_BIND, "^I", "ed-insert", NULL); /* Pasted code may contain tabs. */
        el_set(editor, EL_BIND, "\033[3~", "ed-delete-next-char", NULL);
    }
    uselocale(before);
    if (!editor) editor_close();
    return editor != NULL;
}

void editor_discard(void) {
    if (in_line) el_set(editor, EL_UNBUFFERED, 0);
    in_line = false;
}

void editor_close(void) {
    editor_discard();
    if (editor) el_end(editor);
    if (past_lines) history_end(past_lines);
    if (editor_locale) freelocale(editor_locale);
    free(whole_line);
    editor = NULL;
}

/* Tells libedit if the terminal's width has changed, and returns whether it has. The width is polled, because
 * SIGWINCH would interrupt the game's own system calls. */
static bool follow_resize(void) {
    if (terminal_columns() == columns) return false;
    columns = terminal_columns();
    el_resize(editor);
    return true;
}

void editor_show(const char *prompt) {
    locale_t before = uselocale(editor_locale);
    current_prompt = prompt;
    follow_resize();
    if (in_line) {
        el_set(editor, EL_REFRESH);
    } else {
        el_set(editor, EL_PREP_TERM, 1); /* The terminal must be ready before the prompt appears. */
        el_set(editor, EL_UNBUFFERED, 1);
    }
    in_line = true;
    uselocale(before);
}

/* A long line takes several rows. Terminals wrap the rows again when they are resized, so the rows are
 * counted at the current width. */
void editor_hide(void) {
    const LineInfoW *typed = el_wline(editor);
    if (!*current_prompt && typed->lastchar == typed->buffer) return;
    locale_t before = uselocale(editor_locale);
    int cursor = (int)strlen(current_prompt);
    for (const wchar_t *character = typed->buffer; character < typed->cursor; character++)
        cursor += *character == L'\t' ? TAB_WIDTH - cursor % TAB_WIDTH : abs(wcwidth(*character));
    uselocale(before);
    int rows = cursor / terminal_columns();
    if (rows) printf("\033[%dA", rows);
    fputs("\r\033[J", stdout);
}

/* After Ctrl-Z and `fg`, the shell has left the terminal in its own mode, so the editor's mode is set
 * again. */
static void take_terminal_back(void) {
    struct termios mode;
    if (tcgetattr(STDIN_FILENO, &mode) != 0 || !(mode.c_lflag & ICANON)) return;
    el_set(editor, EL_PREP_TERM, 0);
    el_set(editor, EL_PREP_TERM, 1);
}

static const char *accept_line(const char *text, size_t size) {
    free(whole_line);
    whole_line = strndup(text, size);
    if (whole_line && size) history(past_lines, &(HistEvent){0}, H_ENTER, whole_line);
    editor_discard();
    return whole_line ? whole_line : "";
}

const char *editor_read(double seconds, bool *ended) {
    locale_t before = uselocale(editor_locale);
    const char *line = NULL;
    take_terminal_back();
    for (bool first = true; !line && !*ended && streams_wait_for_input(first ? seconds : 0); first = false) {
        if (follow_resize() && in_line) {
            editor_hide();
            el_set(editor, EL_REFRESH);
        }
        int count = 0;
        const char *text = el_gets(editor, &count);
        size_t size = text && count > 0 ? (size_t)count : 0; /* The text is not terminated. */
        if (size && text[size - 1] == '\n')
            line = accept_line(text, size - 1);
        else
            *ended = (size == 1 && *text == CTRL_D) || !isatty(STDIN_FILENO);
    }
    uselocale(before);
    return line;
}

#else

bool editor_open(void) {
    return false;
}

void editor_close(void) {}

void editor_show(const char *prompt) {
    (void)prompt;
}

void editor_hide(void) {}

void editor_discard(void) {}

const char *editor_read(double seconds, bool *ended) {
    (void)seconds;
    *ended = true;
    return NULL;
}

#endif
