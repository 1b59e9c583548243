/* Implements platform.h on POSIX systems, for a build with threads. */
#define _DEFAULT_SOURCE  /* NOLINT: MAP_ANONYMOUS, madvise and on_exit */
#define _DARWIN_C_SOURCE /* NOLINT */
#include "base/platform.h"

#include "base/compiler.h"

#if HAS_THREADS && !defined(_WIN32)

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#include <stdio_ext.h>
#endif

/* ---- Memory ---- */

/* mmap aligns only to a page, so this maps more than it needs and unmaps both ends. */
void *platform_map(size_t size) {
    size_t alignment = size % HUGE_PAGE_SIZE ? MAP_ALIGNMENT : HUGE_PAGE_SIZE;
    char *start = mmap(NULL, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    size_t lead = (alignment - (uintptr_t)start % alignment) % alignment;
    if (lead) munmap(start, lead);
    munmap(start + lead + size, alignment - lead);
#ifdef MADV_HUGEPAGE
    if (alignment == HUGE_PAGE_SIZE) madvise(start + lead, size, MADV_HUGEPAGE);
#endif
    return start + lead;
}

void platform_unmap(void *memory, size_t size) {
    munmap(memory, size);
}

void platform_discard(void *memory, size_t size, size_t offset, size_t length) {
    (void)memory, (void)size, (void)offset, (void)length;
#ifdef MADV_NOHUGEPAGE
    /* The system would otherwise fill the holes again, to make huge pages. */
    madvise(memory, size, MADV_NOHUGEPAGE);
#endif
#ifdef MADV_DONTNEED
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t start = (offset + page - 1) / page * page, end = (offset + length) / page * page;
    if (start >= end) return;
#ifdef __APPLE__
    /* On Apple's systems, MADV_DONTNEED leaves the pages in the process's footprint. Fresh pages do not
     * count. */
    (void)mmap((char *)memory + start, end - start, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
#else
    madvise((char *)memory + start, end - start, MADV_DONTNEED);
#endif
#endif
}

void platform_trim_malloc(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* ---- Threads ---- */

platform_thread platform_this_thread(void) {
    return (platform_thread)pthread_self();
}

void platform_yield(void) {
    sched_yield();
}

void platform_detach_this_thread(void) {
    pthread_detach(pthread_self());
}

/* ---- Pokes ---- */

/* SIGURG is ignored by default and is rarely used, so a stray poke does no harm. */
enum { POKE_SIGNAL = SIGURG };

/* A signal handler belongs to the process, so all runtimes share this state. It is written only once. */
static struct {
    pthread_mutex_t lock;
    const struct poke_handler *handler;
    struct sigaction previous;
} pokes = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The signal may be meant for the host, so the handler that was installed before is called too. */
static void on_poke(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    pokes.handler->handle(pokes.handler->find_local());
    const struct sigaction *previous = &pokes.previous;
    if (previous->sa_handler != SIG_DFL && previous->sa_handler != SIG_IGN) {
        if (previous->sa_flags & SA_SIGINFO)
            previous->sa_sigaction(number, info, context);
        else
            previous->sa_handler(number);
    }
    errno = saved_errno;
}

static bool poke_is_blocked(void) {
    sigset_t blocked;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0 || sigismember(&blocked, POKE_SIGNAL);
}

bool platform_enable_pokes(const struct poke_handler *handler) {
    /* ThreadSanitizer holds a signal back until the next library call, which a Lua loop never makes. */
    if (THREAD_SANITIZER || poke_is_blocked()) return false;
    pthread_mutex_lock(&pokes.lock);
    if (!pokes.handler) {
        /* Some hosts, such as Go programs, run on small stacks and require SA_ONSTACK. */
        struct sigaction action = {.sa_sigaction = on_poke, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
        sigemptyset(&action.sa_mask);
        pokes.handler = handler;
        if (sigaction(POKE_SIGNAL, &action, &pokes.previous) != 0) pokes.handler = NULL;
    }
    bool enabled = pokes.handler != NULL;
    pthread_mutex_unlock(&pokes.lock);
    return enabled;
}

void platform_poke(platform_thread thread) {
    pthread_kill((pthread_t)thread, POKE_SIGNAL); /* NOLINT(performance-no-int-to-ptr) */
}

/* Blocks or unblocks pokes, and returns whether they were blocked. Unblocking also delivers a pending
 * poke. */
static bool mask_pokes(int how) {
    sigset_t poke, before;
    sigemptyset(&poke);
    sigaddset(&poke, POKE_SIGNAL);
    return pthread_sigmask(how, &poke, &before) == 0 && sigismember(&before, POKE_SIGNAL);
}

bool platform_unblock_pokes(void) {
    return mask_pokes(SIG_UNBLOCK);
}

void platform_restore_pokes(bool was_blocked) {
    mask_pokes(SIG_UNBLOCK);
    if (was_blocked) mask_pokes(SIG_BLOCK);
}

/* ---- The process: its lock and forks ---- */

uint64_t process_id(void) {
    return (uint64_t)getpid();
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list fork_watches = {&fork_watches, &fork_watches};

void process_lock(void) {
    pthread_mutex_lock(&lock);
}

void process_unlock(void) {
    pthread_mutex_unlock(&lock);
}

static void before_fork(void) {
    process_lock();
    for (struct list *link = fork_watches.next; link != &fork_watches; link = link->next) {
        struct fork_watch *watch = CONTAINER_OF(link, struct fork_watch, link);
        watch->before(watch);
    }
}

static void after_fork(bool in_child) {
    for (struct list *link = fork_watches.next; link != &fork_watches; link = link->next) {
        struct fork_watch *watch = CONTAINER_OF(link, struct fork_watch, link);
        watch->after(watch, in_child);
    }
    process_unlock();
}

static void after_fork_in_parent(void) {
    after_fork(false);
}

static void after_fork_in_child(void) {
    after_fork(true);
}

static void install_fork_handlers(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void process_watch_forks(struct fork_watch *watch) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handlers);
    process_lock();
    list_append(&fork_watches, &watch->link);
    process_unlock();
}

void process_unwatch_forks(struct fork_watch *watch) {
    process_lock();
    list_remove(&watch->link);
    process_unlock();
}

/* ---- The process: descriptors, streams and exit ---- */

enum { MOST_DESCRIPTORS = 16 };

/* Opening pipes shows whether enough descriptors are free. The system hands out the lowest descriptors first,
 * so the pipes also fill any of 0, 1 and 2 that are closed. Only those stay open during the call. */
bool process_open_descriptors(int count, bool (*open_them)(void *context), void *context) {
    int taken[MOST_DESCRIPTORS], held = 0, spare = 0;
    process_lock();
    while (spare < count && held + 2 <= MOST_DESCRIPTORS && pipe(&taken[held]) == 0)
        for (int end = held + 2; held < end; held++) {
            fcntl(taken[held], F_SETFD, FD_CLOEXEC);
            spare += taken[held] > STDERR_FILENO;
        }
    while (held && taken[held - 1] > STDERR_FILENO) close(taken[--held]);
    bool opened = spare >= count && open_them(context);
    while (held) close(taken[--held]);
    process_unlock();
    return opened;
}

static bool flush_unless_held(FILE *stream) {
    if (ftrylockfile(stream) != 0) return false;
    (void)fflush(stream);
    funlockfile(stream);
    return true;
}

#ifdef __GLIBC__
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's list of open streams */
FILE *_IO_iter_begin(void);
FILE *_IO_iter_next(FILE *stream);
void _IO_list_lock(void);
void _IO_list_unlock(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void process_flush_streams(void) {
    _IO_list_lock();
    for (FILE *stream = _IO_iter_begin(); stream; stream = _IO_iter_next(stream)) {
        if (ftrylockfile(stream) != 0) continue;
        if (__fpending(stream)) flush_unless_held(stream);
        funlockfile(stream);
    }
    _IO_list_unlock();
}

static void call_with_status(int status, void *handler) {
    (*(void (**)(int))handler)(status);
}

void process_call_at_exit(void (*handler)(int status)) {
    static void (*kept)(int status);
    process_lock();
    if (!kept && on_exit(call_with_status, (void *)&kept) == 0) kept = handler;
    process_unlock();
}
#else
/* Only glibc can list the open streams. Here, fflush(NULL) is called only if the three standard streams are
 * free, because a blocked thread most likely holds standard input. */
void process_flush_streams(void) {
    bool both_free = flush_unless_held(stdout);
    both_free &= flush_unless_held(stderr);
    if (!both_free || ftrylockfile(stdin) != 0) return;
    (void)fflush(NULL);
    funlockfile(stdin);
}

void process_call_at_exit(void (*handler)(int status)) {
    (void)handler;
}
#endif

void process_exit_now(int status) {
    process_flush_streams();
    _Exit(status);
}

/* ---- Fine timers ---- */

/* Ordinary timeouts are exact enough on these systems. */

void fine_timer_set(struct fine_timer *timer, uint64_t nanoseconds) {
    (void)timer, (void)nanoseconds;
}

void fine_timer_close(struct fine_timer *timer) {
    (void)timer;
}

/* ---- Shell commands ---- */

extern char **environ; /* NOLINT(readability-redundant-declaration) */

enum { MOST_POLLS = 50, NS_BETWEEN_POLLS = 2000000 };

/* Starts a shell in which the descriptor `end` becomes the descriptor `target`. Both are -1 if there is no
 * pipe. Returns 0 or an errno value. */
static int spawn_shell(struct command *command, const char *text, int end, int target) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) return error;
    if (end != target) error = posix_spawn_file_actions_adddup2(&actions, end, target);
    if (end != target && !error) error = posix_spawn_file_actions_addclose(&actions, end);
    char *words[] = {(char *)"sh", (char *)"-c", (char *)text, NULL};
    pid_t child = 0;
    if (!error) error = posix_spawn(&child, "/bin/sh", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    command->child = child;
    return error;
}

static int spawn_with_pipe(struct command *command, const char *text, bool reading) {
    int ends[2];
    if (pipe(ends) != 0) return errno;
    int ours = ends[!reading], theirs = ends[reading];
    fcntl(ours, F_SETFD, FD_CLOEXEC);
    command->stream = fdopen(ours, reading ? "r" : "w");
    int error =
        command->stream ? spawn_shell(command, text, theirs, reading ? STDOUT_FILENO : STDIN_FILENO) : errno;
    close(theirs);
    if (error && command->stream)
        (void)fclose(command->stream);
    else if (error)
        close(ours);
    return error;
}

/* The lock keeps any other command from inheriting the child's end of the pipe and holding it open. */
bool command_start(struct command *command, const char *text, enum command_pipe direction) {
    *command = (struct command){0};
    if (direction != COMMAND_NO_PIPE) process_flush_streams();
    process_lock();
    int error = direction == COMMAND_NO_PIPE ? spawn_shell(command, text, -1, -1)
                                             : spawn_with_pipe(command, text, direction == COMMAND_READ);
    process_unlock();
    errno = error;
    return !error;
}

/* Returns the child's status, or -1. errno is EINTR if the child is still running after 0.1 s. */
static int wait_briefly(pid_t child) {
    for (int polls = 0, status = 0; polls < MOST_POLLS; polls++) {
        pid_t ended = waitpid(child, &status, WNOHANG);
        if (ended) return ended < 0 ? -1 : status;
        nanosleep(&(struct timespec){.tv_nsec = NS_BETWEEN_POLLS}, NULL);
    }
    errno = EINTR;
    return -1;
}

int command_finish(struct command *command, bool (*is_unwanted)(void *context), void *context) {
    pid_t child = (pid_t)command->child;
    /* Closing flushes the stream, which must not block on a command that is no longer wanted. */
    if (command->stream && is_unwanted(context)) fcntl(fileno(command->stream), F_SETFL, O_NONBLOCK);
    if (command->stream) (void)fclose(command->stream);
    int status = 0;
    while (!is_unwanted(context)) {
        if (waitpid(child, &status, 0) == child) return status;
        if (errno != EINTR) return -1;
    }
    /* A terminal's Ctrl-C has reached the child too, so the child may end by itself. */
    status = wait_briefly(child);
    if (status != -1 || errno != EINTR) return status;
    kill(child, SIGTERM);
    return wait_briefly(child);
}

#endif
