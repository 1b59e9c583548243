/* All that the library needs from the operating system beyond C11 and work/system.h. Each file in
 * platform/ supplies it for one family of systems. */
#ifndef CORORT_BASE_PLATFORM_H
#define CORORT_BASE_PLATFORM_H

#include "base/list.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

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
bool platform_unblock_pokes(void);
void platform_restore_pokes(bool was_deaf);

/* What belongs to the whole process, and so is shared with the host: its descriptors, its streams, its forks
 * and its end. A file in platform/ supplies it. Any thread may call these. */

/* Never 0. */
uint64_t process_id(void);

/* One lock for all runtimes. It comes before any other, and no fork happens while it is held. */
void process_lock(void);
void process_unlock(void);

/* Calls `open` under that lock if `count` descriptors are free, and sees to it that it gets none of the three
 * standard ones, even if those are closed. Returns false, or what `open` does. */
bool process_open_descriptors(int count, bool (*open)(void *context), void *context);

/* A child has none of its parent's other threads. `before` takes the lock that those use, so that the child
 * finds nothing half changed, and `after` gives it back. */
struct fork_watch {
    struct list link;
    void (*before)(struct fork_watch *watch);
    void (*after)(struct fork_watch *watch, bool in_child);
};
void process_watch_forks(struct fork_watch *watch);
void process_unwatch_forks(struct fork_watch *watch);

/* As fflush(NULL), but passes over a stream that another thread holds, as one that is blocked reading does.
 */
void process_flush_streams(void);
/* Flushes in that way and ends the process, without waiting for any thread. */
_Noreturn void process_exit_now(int status);
/* Has exit() call `handler`, before it waits for threads. Does nothing where the status cannot be learnt. */
void process_call_at_exit(void (*handler)(int status));

/* A timer that is exact to a millisecond, for where the timeout of an ordinary wait is not: on Windows that
 * goes in steps of 15.6 ms. Elsewhere these do nothing, as they do if the system refuses. So keep the timeout
 * too. */

/* All zero but for the last two, until it is first set. */
struct fine_timer {
    void *timer, *wait;
    void (*ring)(void *context); /* called on another thread */
    void *context;
};

/* Rings once, and forgets an earlier setting. */
void fine_timer_set(struct fine_timer *timer, uint64_t nanoseconds);
/* No ring comes after this has returned. */
void fine_timer_close(struct fine_timer *timer);

#ifdef _WIN32
/* Windows has no signals, so this stands in for one: it calls `handler` while the thread with this id is
 * suspended, or not at all if there is no such thread. That thread may be anywhere, so the handler must not
 * take a lock or allocate. */
void windows_call_as_handler(unsigned long thread_id, void (*handler)(void *context), void *context);
#endif

/* Shell commands, as system() and popen() run them, but for three things: Ctrl-C is not ignored meanwhile,
 * the wait for one can be given up, and no stream that another thread holds is waited for. A file in
 * platform/ supplies it where HAS_COMMANDS; elsewhere Lua's own functions are left in place. */

#if defined(_WIN32) || !HAS_THREADS
#define HAS_COMMANDS 0
#else
#define HAS_COMMANDS 1
#endif

enum command_pipe { COMMAND_NO_PIPE, COMMAND_READ, COMMAND_WRITE };

struct command {
    intmax_t child;
    FILE *stream; /* our end of the pipe, or NULL */
};

/* On failure errno says why. */
bool command_start(struct command *command, const char *text, enum command_pipe direction);

/* Closes the stream and waits. `is_unwanted` is asked first and after each signal; if it says so, the command
 * gets a tenth of a second to end, and as long again after being told to. Returns as system(). */
int command_finish(struct command *command, bool (*is_unwanted)(void *context), void *context);

#endif
