/* editor.h, by libedit if the build found it. */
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
static History *past;
static locale_t letters; /* the user's, for libedit alone: scripts keep the C locale */
static const char *present_prompt = "";
static char *whole_line;
static bool in_line;
static int columns; /* as libedit knows them */

static const char *give_prompt(EditLine *asking) {
    (void)asking;
    return present_prompt;
}

/* In the C locale libedit would drop every letter outside ASCII. */
static locale_t choose_letters(void) {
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
    letters = choose_letters();
    locale_t before = uselocale(letters);
    past = history_init();
    editor = past ? el_init("corort", stdin, stdout, stderr) : NULL;
    columns = terminal_columns();
    if (editor) {
        history(past, &(HistEvent){0}, H_SETSIZE, LINES_REMEMBERED);
        history(past, &(HistEvent){0}, H_SETUNIQUE, 1);
        el_set(editor, EL_HIST, history, past);
        el_set(editor, EL_PROMPT, give_prompt);
        el_set(editor, EL_EDITOR, "emacs");
        el_set(editor, EL_BIND, "^I", "ed-insert", NULL); /* pasted code has tabs */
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
    if (past) history_end(past);
    if (letters) freelocale(letters);
    free(whole_line);
    editor = NULL;
}

/* Returns whether the width has changed. SIGWINCH is not used, since it would interrupt the game's own calls.
 */
static bool follow_resize(void) {
    if (terminal_columns() == columns) return false;
    columns = terminal_columns();
    el_resize(editor);
    return true;
}

void editor_show(const char *prompt) {
    locale_t before = uselocale(letters);
    present_prompt = prompt;
    follow_resize();
    if (in_line) {
        el_set(editor, EL_REFRESH);
    } else {
        el_set(editor, EL_PREP_TERM, 1); /* before the prompt invites a key */
        el_set(editor, EL_UNBUFFERED, 1);
    }
    in_line = true;
    uselocale(before);
}

/* A long line has several rows. Terminals wrap those again when they are resized, so the present width
 * counts. */
void editor_hide(void) {
    const LineInfoW *typed = el_wline(editor);
    if (!*present_prompt && typed->lastchar == typed->buffer) return;
    locale_t before = uselocale(letters);
    int cursor = (int)strlen(present_prompt);
    for (const wchar_t *letter = typed->buffer; letter < typed->cursor; letter++)
        cursor += *letter == L'\t' ? TAB_WIDTH - cursor % TAB_WIDTH : abs(wcwidth(*letter));
    uselocale(before);
    int rows = cursor / terminal_columns();
    if (rows) printf("\033[%dA", rows);
    fputs("\r\033[J", stdout);
}

/* After Ctrl-Z and `fg`, the shell has left the terminal in its own mode. */
static void take_terminal_back(void) {
    struct termios mode;
    if (tcgetattr(STDIN_FILENO, &mode) != 0 || !(mode.c_lflag & ICANON)) return;
    el_set(editor, EL_PREP_TERM, 0);
    el_set(editor, EL_PREP_TERM, 1);
}

static const char *accept_line(const char *text, size_t size) {
    free(whole_line);
    whole_line = strndup(text, size);
    if (whole_line && size) history(past, &(HistEvent){0}, H_ENTER, whole_line);
    editor_discard();
    return whole_line ? whole_line : "";
}

const char *editor_read(double seconds, bool *ended) {
    locale_t before = uselocale(letters);
    const char *line = NULL;
    take_terminal_back();
    for (bool first = true; !line && !*ended && streams_wait_for_input(first ? seconds : 0); first = false) {
        if (follow_resize() && in_line) {
            editor_hide();
            el_set(editor, EL_REFRESH);
        }
        int count = 0;
        const char *text = el_gets(editor, &count);
        size_t size = text && count > 0 ? (size_t)count : 0; /* it has no terminator */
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
