/* Implements interpreter.h on Windows, where the C library calls a handler of SIGINT on a new thread. */
#include "module/interpreter.h"

#include "base/platform.h"

#ifdef _WIN32

#include <signal.h>
#include <stdbool.h>
#include <windows.h>

typedef void (*signal_handler)(int number);

/* The interpreter's handler calls signal(). This lock keeps the listener's thread from being suspended for
 * the handler while that thread is itself inside signal(). */
static SRWLOCK changing = SRWLOCK_INIT;
static signal_handler interpreter_handler;
static void (*listening)(void (*pass_on)(void));
static DWORD listeners_thread;

static void pass_on(void) {
    interpreter_handler(SIGINT);
}

static void call_listener(void *unused) {
    (void)unused;
    listening(pass_on);
}

static void on_interrupt(int number) {
    (void)number;
    AcquireSRWLockExclusive(&changing);
    if (listening) windows_call_as_handler(listeners_thread, call_listener, NULL);
    ReleaseSRWLockExclusive(&changing);
}

void interpreter_listen(void (*listener)(void (*pass_on)(void))) {
    AcquireSRWLockExclusive(&changing);
    signal_handler present = signal(SIGINT, on_interrupt); /* Only setting a handler reveals the old one. */
    bool is_handled =
        present != SIG_DFL && present != SIG_IGN && present != SIG_ERR && present != on_interrupt;
    /* Only the first handler that was seen is ever wrapped. A later handler may pass the signal on to
     * on_interrupt, so wrapping it would make a loop. */
    if (is_handled && (!listening || present == interpreter_handler)) {
        interpreter_handler = present;
        listening = listener;
        listeners_thread = GetCurrentThreadId();
    } else if (present != SIG_ERR) {
        (void)signal(SIGINT, present);
    }
    ReleaseSRWLockExclusive(&changing);
}

void interpreter_stop_listening(void) {
    AcquireSRWLockExclusive(&changing);
    signal_handler present = signal(SIGINT, SIG_IGN);
    (void)signal(SIGINT, present == on_interrupt ? interpreter_handler : present);
    ReleaseSRWLockExclusive(&changing);
}

#endif
