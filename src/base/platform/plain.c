/* For a build without threads, on any system: process.h, and all in platform.h but memory and time. There is
 * no other thread of ours to poke, to wait for or to lose in a fork. */
#include "base/platform.h"
#include "base/process.h"

#if !HAS_THREADS

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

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

bool platform_begin_hearing_pokes(void) {
    return false;
}

void platform_end_hearing_pokes(bool was_deaf) {
    (void)was_deaf;
}

/* A host may still have threads of its own, each with a runtime. */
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
