#include "signals.h"

#include "arguments.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic(corort *) runtime;
static pthread_t main_thread;
static atomic_int stop_signal;
static atomic_bool dump_requested;

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): all that these call is made for signal handlers */
static void on_stop(int number) {
    int saved_errno = errno;
    if (!pthread_equal(pthread_self(), main_thread))
        pthread_kill(main_thread, number);
    else if (atomic_exchange(&stop_signal, number))
        _exit(EXIT_AFTER_SIGNAL + number);
    else
        corort_interrupt(atomic_load(&runtime));
    errno = saved_errno;
}

static void on_dump_request(int number) {
    (void)number;
    atomic_store(&dump_requested, true);
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

static void handle(int number, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

void signals_install(corort *rt) {
    main_thread = pthread_self();
    atomic_store(&runtime, rt);
    /* Without SA_RESTART, so that a script blocked in io.read is stopped too. */
    handle(SIGINT, on_stop, 0);
    handle(SIGTERM, on_stop, 0);
    handle(SIGUSR1, on_dump_request, SA_RESTART);
}

void signals_detach(void) {
    atomic_store(&runtime, NULL);
}

int signals_stop(void) {
    return atomic_load(&stop_signal);
}

bool signals_take_dump_request(void) {
    return atomic_load_explicit(&dump_requested, memory_order_relaxed) &&
           atomic_exchange(&dump_requested, false);
}
