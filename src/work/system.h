/* Thin wrappers for locks, threads and the wall clock, so that only uv/ names the library that supplies them.
 * In a build without threads, no_threads.c supplies them.
 *
 * Any thread may call these functions. If an _open or _start function returns false, there is nothing to
 * close. */
#ifndef CORORT_WORK_SYSTEM_H
#define CORORT_WORK_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* These structs are opaque storage for the system's own types. */
struct mutex {
    uint64_t storage[8];
};
struct condition {
    uint64_t storage[12];
};
struct thread {
    uint64_t storage[1];
};

bool mutex_open(struct mutex *mutex);
void mutex_close(struct mutex *mutex);
void mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

/* Releases a mutex that was locked for a fork. The child initializes it again instead, because the mutex may
 * remember threads that the child does not have. */
static inline void mutex_after_fork(struct mutex *mutex, bool in_child) {
    if (in_child)
        (void)mutex_open(mutex);
    else
        mutex_unlock(mutex);
}

bool condition_open(struct condition *condition);
void condition_close(struct condition *condition);
void condition_signal(struct condition *condition);
/* A wait may end without a signal, so the caller must check its condition again. */
void condition_wait(struct condition *condition, struct mutex *mutex);
/* Returns false if the time ran out. */
bool condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t nanoseconds);

/* A `stack_size` of 0 means the system's default. In a build without threads, this always fails. */
bool thread_start(struct thread *thread, size_t stack_size, void (*run)(void *argument), void *argument);
void thread_join(struct thread *thread);

/* Returns the nanoseconds of a monotonic clock, which are never 0. */
uint64_t system_now(void);

/* Writes the message for an errno value to `text`, and returns `text`. */
const char *system_describe_error(int error, char *text, size_t size);
/* Returns the version of libuv, or "none" in a build without threads. */
const char *system_library_version(void);

#endif
