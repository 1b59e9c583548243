/* Implements platform.h for a build without threads, with nothing but ISO C and a clock. The library then has
 * no other thread to poke, to wait for or to lose in a fork, so most functions do nothing. */
#include "base/platform.h"

#if !HAS_THREADS

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Time ---- */

/* A port can supply its own clock and sleep, by defining CORORT_NOW and CORORT_SLEEP as their names. */

#if defined(CORORT_NOW) && defined(CORORT_SLEEP)

uint64_t CORORT_NOW(void);
void CORORT_SLEEP(uint64_t nanoseconds);

uint64_t platform_now(void) {
    return CORORT_NOW();
}

void platform_sleep(uint64_t nanoseconds) {
    CORORT_SLEEP(nanoseconds);
}

#elif !defined(_WIN32) /* windows.c has its clock. */

#include <time.h>
#ifdef __EMSCRIPTEN__
#include <emscripten.h>
#endif

enum { NS_IN_A_SECOND = 1000000000 };

uint64_t platform_now(void) {
#ifdef __EMSCRIPTEN__
    /* clock_gettime would call the same function, at twice the cost. */
    return (uint64_t)(emscripten_get_now() * 1e6);
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_IN_A_SECOND + (uint64_t)now.tv_nsec;
#endif
}

void platform_sleep(uint64_t nanoseconds) {
    struct timespec length = {.tv_sec = (time_t)(nanoseconds / NS_IN_A_SECOND),
                              .tv_nsec = (long)(nanoseconds % NS_IN_A_SECOND)};
    nanosleep(&length, NULL);
}

#endif

/* ---- Memory ---- */

/* The address of the whole block is kept just before the aligned memory, for platform_unmap. */
void *platform_map(size_t size) {
    char *block = calloc(1, size + MAP_ALIGNMENT);
    if (!block) return NULL;
    void **memory = (void *)(block + (MAP_ALIGNMENT - (uintptr_t)block % MAP_ALIGNMENT));
    memory[-1] = block;
    return (void *)memory;
}

void platform_unmap(void *memory, size_t size) {
    (void)size;
    free(((void **)memory)[-1]);
}

void platform_discard(void *memory, size_t size, size_t offset, size_t length) {
    (void)memory, (void)size, (void)offset, (void)length;
}

void platform_trim_malloc(void) {}

/* ---- Threads and pokes ---- */

platform_thread platform_this_thread(void) {
    return 1;
}

void platform_yield(void) {}

void platform_detach_this_thread(void) {}

bool platform_enable_pokes(const struct poke_handler *handler) {
    (void)handler;
    return false;
}

void platform_poke(platform_thread thread) {
    (void)thread;
}

bool platform_unblock_pokes(void) {
    return false;
}

void platform_restore_pokes(bool was_blocked) {
    (void)was_blocked;
}

/* ---- The process ---- */

/* The lock is still needed, because a host may have threads of its own, each with a runtime. */
static atomic_flag process_busy = ATOMIC_FLAG_INIT;

void process_lock(void) {
    while (atomic_flag_test_and_set(&process_busy)) continue;
}

void process_unlock(void) {
    atomic_flag_clear(&process_busy);
}

void process_watch_forks(struct fork_watch *watch) {
    (void)watch;
}

void process_unwatch_forks(struct fork_watch *watch) {
    (void)watch;
}

void process_exit_now(int status) {
    (void)fflush(NULL);
    _Exit(status);
}

void process_call_at_exit(void (*handler)(int status)) {
    (void)handler;
}

#endif
