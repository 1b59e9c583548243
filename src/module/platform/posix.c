/* Implements interpreter.h on POSIX systems, where SIGINT may arrive on any thread. */
#include "module/interpreter.h"

#include "base/platform.h"

#ifndef _WIN32

#include <errno.h>
#include <signal.h>
#include <stddef.h>

static struct sigaction interpreter_action;
static void (*listening)(void (*pass_on)(void));
static platform_thread listeners_thread;

/* Sends the signal on to the listener's thread and returns true, unless this is that thread. */
static bool pass_to_listeners_thread(int number) {
    if (platform_this_thread() == listeners_thread) return false;
#if HAS_THREADS
    pthread_kill((pthread_t)listeners_thread, number); /* NOLINT(performance-no-int-to-ptr) */
#endif
    (void)number;
    return true;
}

static void pass_on(void) {
    interpreter_action.sa_handler(SIGINT);
}

static void on_interrupt(int number) {
    int saved_errno = errno;
    if (!pass_to_listeners_thread(number)) listening(pass_on);
    errno = saved_errno;
}

void interpreter_listen(void (*listener)(void (*pass_on)(void))) {
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_flags & SA_SIGINFO ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        return;
    /* Only the first handler that was seen is ever wrapped. A later handler may pass the signal on to
     * on_interrupt, so wrapping it would make a loop. */
    if (listening && action.sa_handler != interpreter_action.sa_handler) return;
    interpreter_action = action;
    listening = listener;
    listeners_thread = platform_this_thread();
    action.sa_handler = on_interrupt;
    sigaction(SIGINT, &action, NULL);
}

void interpreter_stop_listening(void) {
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler == on_interrupt)
        sigaction(SIGINT, &interpreter_action, NULL);
}

#endif
