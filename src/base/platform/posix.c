/* platform.h on POSIX systems. */
#define _DEFAULT_SOURCE  /* NOLINT: MAP_ANONYMOUS and madvise */
#define _DARWIN_C_SOURCE /* NOLINT */
#include "base/platform.h"

#include "base/compiler.h"

#if HAS_THREADS && !defined(_WIN32)

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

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
    madvise(memory, size, MADV_NOHUGEPAGE); /* or the system would fill the holes again */
#endif
#ifdef MADV_DONTNEED
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t start = (offset + page - 1) / page * page, end = (offset + length) / page * page;
    if (start >= end) return;
#ifdef __APPLE__
    /* There, MADV_DONTNEED leaves the pages in the footprint of the process. Fresh ones are not in it. */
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

platform_thread platform_this_thread(void) {
    return (platform_thread)pthread_self();
}

/* Ignored by default and hardly used, so a stray one harms nobody. */
enum { POKE_SIGNAL = SIGURG };

/* A signal handler belongs to the process, so this is the one state that runtimes share. Written once. */
static struct {
    pthread_mutex_t lock;
    const struct poke_handler *handler;
    struct sigaction previous;
} pokes = {.lock = PTHREAD_MUTEX_INITIALIZER};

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
        /* Go, for one, runs on small stacks and insists on SA_ONSTACK. */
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

/* Any change of the mask also takes delivery of a poke that is pending. */
static bool mask_pokes(int how) {
    sigset_t poke, before;
    sigemptyset(&poke);
    sigaddset(&poke, POKE_SIGNAL);
    return pthread_sigmask(how, &poke, &before) == 0 && sigismember(&before, POKE_SIGNAL);
}

bool platform_begin_hearing_pokes(void) {
    return mask_pokes(SIG_UNBLOCK);
}

void platform_end_hearing_pokes(bool was_deaf) {
    mask_pokes(SIG_UNBLOCK);
    if (was_deaf) mask_pokes(SIG_BLOCK);
}

void platform_yield(void) {
    sched_yield();
}

void platform_detach_this_thread(void) {
    pthread_detach(pthread_self());
}

#endif
