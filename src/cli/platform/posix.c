/* The signals and streams of platform.h on POSIX systems. */
#include "../platform.h"

#include "../cli.h"

#ifndef _WIN32

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

/* ---- Signals ---- */

/* timeout(1) signals the process and then its group, so one request can arrive twice. A second signal within
 * DUPLICATE_MS, which is faster than a person can type, therefore gives the cleanups GRACE_MS before the
 * process exits. */
enum { DUPLICATE_MS = 30, GRACE_MS = 800 };

/* A broken pipe may first be noticed inside a cleanup, so the running script gets PIPE_GRACE_MS to end by
 * itself. Then the runtime is interrupted, and again every PIPE_CLEANUP_SECONDS. */
enum { PIPE_GRACE_MS = 200, PIPE_CLEANUP_SECONDS = 1 };

static _Atomic(corort *) runtime;
static atomic_int stop_signal;
static atomic_llong stopped_at_ms;
static atomic_bool dump_requested, pipe_is_broken, puts_off_stop;
static atomic_bool ctrl_c_lent, ctrl_c_pressed;
static atomic_llong pressed_at_ms;
static struct termios mode_before_console;

#ifdef CORORT_NO_THREADS
static void adopt_this_thread(const sigset_t *unblocked) {
    sigprocmask(SIG_UNBLOCK, unblocked, NULL);
}

static bool pass_to_main_thread(int number) {
    (void)number;
    return false;
}
#else
#include <pthread.h>

static pthread_t main_thread;

static void adopt_this_thread(const sigset_t *unblocked) {
    main_thread = pthread_self();
    pthread_sigmask(SIG_UNBLOCK, unblocked, NULL);
}

static bool pass_to_main_thread(int number) {
    if (pthread_equal(pthread_self(), main_thread)) return false;
    pthread_kill(main_thread, number);
    return true;
}
#endif

static void handle(int number, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGINT);
    sigaddset(&action.sa_mask, SIGTERM);
    sigaddset(&action.sa_mask, SIGHUP);
    sigaction(number, &action, NULL);
}

/* An ignored signal stays ignored, because the parent process may have asked for that, as nohup does. */
static void handle_unless_ignored(int number, void (*handler)(int), int flags) {
    struct sigaction present;
    if (sigaction(number, NULL, &present) == 0 && present.sa_handler != SIG_IGN)
        handle(number, handler, flags);
}

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): these call only signal-safe functions */
static long long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void exit_now(int number) {
    (void)number;
    if (atomic_load(&ctrl_c_lent)) tcsetattr(STDIN_FILENO, TCSANOW, &mode_before_console);
    _exit(EXIT_AFTER_SIGNAL + atomic_load(&stop_signal));
}

/* Returns true if the signal is a Ctrl-C that the console takes. */
static bool offer_to_console(int number) {
    if (number != SIGINT || !atomic_load(&ctrl_c_lent) || atomic_load(&stop_signal)) return false;
    if (!atomic_exchange(&ctrl_c_pressed, true)) atomic_store(&pressed_at_ms, now_ms());
    if (now_ms() - atomic_load(&pressed_at_ms) > CTRL_C_PATIENCE_MS) return false;
    corort_console_interrupt(atomic_load(&runtime));
    return true;
}

static void on_stop(int number) {
    if (pass_to_main_thread(number) || offer_to_console(number)) return;
    int saved_errno = errno;
    if (!atomic_exchange(&stop_signal, number)) {
        atomic_store(&stopped_at_ms, now_ms());
        if (!atomic_load(&puts_off_stop)) corort_interrupt(atomic_load(&runtime));
    } else if (now_ms() - atomic_load(&stopped_at_ms) < DUPLICATE_MS) {
        if (atomic_load(&puts_off_stop)) return; /* A save may take longer than the grace. */
        handle(SIGALRM, exit_now, 0);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = GRACE_MS * 1000L}, NULL);
    } else {
        exit_now(number);
    }
    errno = saved_errno;
}

static void on_pipe_grace_over(int number) {
    if (pass_to_main_thread(number)) return;
    int saved_errno = errno;
    corort_interrupt(atomic_load(&runtime));
    errno = saved_errno;
}

static void on_broken_pipe(int number) {
    (void)number;
    if (atomic_exchange(&pipe_is_broken, true) || atomic_load(&stop_signal)) return;
    int saved_errno = errno;
    handle(SIGALRM, on_pipe_grace_over, 0);
    struct itimerval times = {.it_value.tv_usec = PIPE_GRACE_MS * 1000L,
                              .it_interval.tv_sec = PIPE_CLEANUP_SECONDS};
    setitimer(ITIMER_REAL, &times, NULL);
    errno = saved_errno;
}

static void on_dump_request(int number) {
    (void)number;
    atomic_store(&dump_requested, true);
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

void signals_install(corort *rt, bool puts_off) {
    atomic_store(&puts_off_stop, puts_off);
    sigset_t unblocked;
    sigemptyset(&unblocked);
    sigaddset(&unblocked, SIGINT);
    sigaddset(&unblocked, SIGTERM);
    sigaddset(&unblocked, SIGALRM);
    adopt_this_thread(&unblocked);
    atomic_store(&runtime, rt);
    /* These handlers do not use SA_RESTART, so that a script that is blocked in io.read is stopped too. */
    handle(SIGINT, on_stop, 0);
    handle(SIGTERM, on_stop, 0);
    handle_unless_ignored(SIGHUP, on_stop, 0);
    handle_unless_ignored(SIGPIPE, on_broken_pipe, SA_RESTART);
    handle(SIGUSR1, on_dump_request, SA_RESTART);
}

bool signals_stop_is_put_off(void) {
    return atomic_load(&puts_off_stop) && atomic_load(&stop_signal);
}

void signals_detach(void) {
    atomic_store(&runtime, NULL);
}

int signals_stop(void) {
    int number = atomic_load(&stop_signal);
    return !number && signals_pipe_is_broken() ? SIGPIPE : number;
}

bool signals_pipe_is_broken(void) {
    return atomic_load_explicit(&pipe_is_broken, memory_order_relaxed);
}

bool signals_take_dump_request(void) {
    return atomic_load_explicit(&dump_requested, memory_order_relaxed) &&
           atomic_exchange(&dump_requested, false);
}

void signals_lend_ctrl_c(bool lent) {
    atomic_store(&ctrl_c_lent, lent && tcgetattr(STDIN_FILENO, &mode_before_console) == 0);
}

bool signals_take_ctrl_c(void) {
    return atomic_exchange(&ctrl_c_pressed, false);
}

/* ---- Streams ---- */

void streams_mute(FILE *stream, bool muted) {
    static int originals[STDERR_FILENO + 1];
    int number = fileno(stream);
    if (muted == (originals[number] > 0)) return;
    (void)fflush(stream);
    int replacement = muted ? open("/dev/null", O_WRONLY) : originals[number];
    if (replacement < 0) return;
    originals[number] = muted ? dup(number) : 0;
    if (originals[number] >= 0) dup2(replacement, number);
    close(replacement);
}

bool streams_input_is_terminal(void) {
    return isatty(STDIN_FILENO);
}

bool streams_wait_for_input(double seconds) {
    /* A signal that arrives just before poll does not interrupt it, so each wait is bounded. */
    enum { LONGEST_WAIT_MS = 1000 };
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int ready;
    do {
        ready = poll(&input, 1, (int)fmin(ceil(seconds * 1000), LONGEST_WAIT_MS));
    } while (!ready && isinf(seconds) && !signals_stop());
    return ready > 0;
}

int streams_read(char *bytes, int capacity, double seconds) {
    if (!streams_wait_for_input(seconds)) return 0;
    ssize_t count = read(STDIN_FILENO, bytes, (size_t)capacity);
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) return 0;
    return count > 0 ? (int)count : STREAM_ENDED;
}

/* Each closed stream is reopened on /dev/null in the wrong direction, so that using it still fails. open
 * returns the lowest free descriptor, which is that of the stream. */
void streams_prepare(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0) (void)open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

#endif
