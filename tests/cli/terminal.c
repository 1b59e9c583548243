/* terminal STEP... -- COMMAND...: runs the command in a pseudo-terminal, and prints all that it shows.
 *
 * The step ">keys" types, "<text" waits until the text is shown, "=N" makes it N columns wide, and "~"
 * pauses. The exit status is the command's, or FAILED if a text never came or the terminal was left in
 * another mode. */
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { FAILED = 99, PATIENCE_MS = 60000, PAUSE_MS = 500, TICK_MS = 10 };

static char shown[1 << 20];
static size_t shown_size;
static int screen;
static pid_t child;

static _Noreturn void give_up(const char *why, const char *detail) {
    printf("%s\nterminal: %s%s\n", shown, why, detail);
    if (child > 0) kill(child, SIGKILL);
    exit(FAILED);
}

static bool read_more(int milliseconds) {
    if (poll(&(struct pollfd){.fd = screen, .events = POLLIN}, 1, milliseconds) <= 0) return false;
    ssize_t count = read(screen, shown + shown_size, sizeof shown - 1 - shown_size);
    if (count > 0) shown_size += (size_t)count;
    return count > 0;
}

static _Noreturn void become(char **command) {
    setsid();
    int terminal = open(ptsname(screen), O_RDWR);
    ioctl(terminal, TIOCSCTTY, 0);
    ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 200});
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) dup2(terminal, stream);
    close(screen);
    execvp(command[0], command);
    _exit(FAILED);
}

static void take_step(const char *step) {
    static const char *unseen = shown;
    const char *text = step + 1;
    if (*step == '~') poll(NULL, 0, PAUSE_MS);
    if (*step == '>' && write(screen, text, strlen(text)) < 0) give_up("cannot type ", text);
    if (*step == '=')
        ioctl(screen, TIOCSWINSZ,
              &(struct winsize){.ws_row = 24, .ws_col = (unsigned short)strtol(text, NULL, 10)});
    if (*step != '<') return;
    while (!strstr(unseen, text))
        if (!read_more(PATIENCE_MS)) give_up("never saw ", text);
    unseen = strstr(unseen, text) + strlen(text);
}

int main(int count, char **words) {
    int dashes = 1;
    while (dashes < count && strcmp(words[dashes], "--") != 0) dashes++;
    screen = posix_openpt(O_RDWR | O_NOCTTY);
    if (dashes + 1 >= count || screen < 0 || grantpt(screen) || unlockpt(screen)) give_up("cannot start", "");
    int held = open(ptsname(screen), O_RDWR | O_NOCTTY); /* so that its mode outlasts the command */
    struct termios before, after;
    if (tcgetattr(held, &before) != 0 || (child = fork()) < 0) give_up("cannot start", "");
    if (!child) become(words + dashes + 1);
    for (int i = 1; i < dashes; i++) take_step(words[i]);
    int status = 0;
    for (int waited = 0; waitpid(child, &status, WNOHANG) == 0; waited += read_more(TICK_MS) ? 1 : TICK_MS)
        if (waited > PATIENCE_MS) give_up("the command never ended", "");
    child = 0;
    while (read_more(0)) continue;
    if (tcgetattr(held, &after) == 0 && after.c_lflag != before.c_lflag)
        give_up("the mode was left changed", "");
    fputs(shown, stdout);
    return WIFEXITED(status) ? WEXITSTATUS(status) : FAILED;
}
