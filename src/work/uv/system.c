/* Implements system.h with libuv. */
#include "work/system.h"

#include "base/platform.h"

#if HAS_THREADS

#include <stdio.h>
#include <string.h>
#include <uv.h>

#define FITS(ours, theirs) (sizeof(theirs) <= sizeof(ours) && _Alignof(theirs) <= _Alignof(ours))
_Static_assert(FITS(struct mutex, uv_mutex_t) && FITS(struct condition, uv_cond_t) &&
                   FITS(struct thread, uv_thread_t),
               "system.h must leave more room");

bool mutex_open(struct mutex *mutex) {
    return uv_mutex_init((void *)mutex) == 0;
}

void mutex_close(struct mutex *mutex) {
    uv_mutex_destroy((void *)mutex);
}

/* A lock is usually held for less time than it takes to fall asleep and be woken, so this spins first. */
void mutex_lock(struct mutex *mutex) {
    enum { TRIES = 200 };
    for (int i = 0; i < TRIES; i++)
        if (uv_mutex_trylock((void *)mutex) == 0) return;
    uv_mutex_lock((void *)mutex);
}

void mutex_unlock(struct mutex *mutex) {
    uv_mutex_unlock((void *)mutex);
}

bool condition_open(struct condition *condition) {
    return uv_cond_init((void *)condition) == 0;
}

void condition_close(struct condition *condition) {
    uv_cond_destroy((void *)condition);
}

void condition_signal(struct condition *condition) {
    uv_cond_signal((void *)condition);
}

void condition_wait(struct condition *condition, struct mutex *mutex) {
    uv_cond_wait((void *)condition, (void *)mutex);
}

bool condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t nanoseconds) {
    return uv_cond_timedwait((void *)condition, (void *)mutex, nanoseconds) == 0;
}

bool thread_start(struct thread *thread, size_t stack_size, void (*run)(void *argument), void *argument) {
    uv_thread_options_t options = {.flags = stack_size ? UV_THREAD_HAS_STACK_SIZE : UV_THREAD_NO_FLAGS,
                                   .stack_size = stack_size};
    return uv_thread_create_ex((void *)thread, &options, run, argument) == 0;
}

void thread_join(struct thread *thread) {
    uv_thread_join((void *)thread);
}

uint64_t system_now(void) {
    return uv_hrtime();
}

const char *system_describe_error(int error, char *text, size_t size) {
#ifdef _WIN32
    /* libuv would take `error` for a code from GetLastError. On Windows, strerror is thread-safe. */
    (void)snprintf(text, size, "%s", strerror(error));
    return text;
#else
    return uv_strerror_r(uv_translate_sys_error(error), text, size);
#endif
}

const char *system_library_version(void) {
    return uv_version_string();
}

#endif
