/* All that the library needs from the operating system beyond C11 and work/system.h. Each file in
 * platform/ supplies it for one family of systems. */
#ifndef CORORT_BASE_PLATFORM_H
#define CORORT_BASE_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef CORORT_NO_THREADS
#define HAS_THREADS 0
#else
#define HAS_THREADS 1
#endif

enum { MAP_ALIGNMENT = 32 << 10, HUGE_PAGE_SIZE = 2 << 20 };

/* Returns zeroed memory whose address is a multiple of MAP_ALIGNMENT, or NULL. `size` is such a multiple too.
 * A multiple of HUGE_PAGE_SIZE is put on huge pages, where the system has them. */
void *platform_map(size_t size);
void platform_unmap(void *memory, size_t size);
/* Lets the system have the whole pages in a part of a mapping. They stay usable, as zeros or as they were. */
void platform_discard(void *memory, size_t size, size_t offset, size_t length);
/* Asks the C library to give back the pages that it has free, if it keeps any. */
void platform_trim_malloc(void);

/* Only for a build without threads; libuv has these otherwise. Nanoseconds, on a monotonic clock. A signal
 * may end the sleep early. */
uint64_t platform_now(void);
void platform_sleep(uint64_t nanoseconds);

typedef uintptr_t platform_thread;

platform_thread platform_this_thread(void);
/* Lets other threads have this core for a moment. */
void platform_yield(void);
/* For a thread that nobody is left to join. */
void platform_detach_this_thread(void);

/* A poke stops a thread wherever it is for a call of `handle`, which must be fit to be a signal handler. That
 * call may be on another thread, so it is given what `find_local` returns on the one that is poked. */
struct poke_handler {
    void *(*find_local)(void);
    void (*handle)(void *local);
};
/* There is one handler for the process. Returns false if threads cannot be poked here. A platform_thread can
 * be poked only if it was asked for after this. */
bool platform_enable_pokes(const struct poke_handler *handler);
void platform_poke(platform_thread thread);
/* A thread may have been born deaf to pokes, so whoever runs a script that may be poked brackets it with
 * these. The second takes what the first returned, and leaves no poke under way to disturb what follows. */
bool platform_begin_hearing_pokes(void);
void platform_end_hearing_pokes(bool was_deaf);

#endif
