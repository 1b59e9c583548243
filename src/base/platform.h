/* Everything that the library needs from the operating system, apart from C11 and what src/work takes from
 * libuv.
 *
 * platform/posix.c and platform/windows.c implement this header for builds with threads.
 * platform/no_threads.c implements the subset that a build without threads uses. */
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

/* ---- Memory ---- */

enum { MAP_ALIGNMENT = 32 << 10, HUGE_PAGE_SIZE = 2 << 20 };

/* Returns zeroed memory that is aligned to MAP_ALIGNMENT, or NULL. `size` must be a multiple of
 * MAP_ALIGNMENT. If it is a multiple of HUGE_PAGE_SIZE, the memory is put on huge pages where the system has
 * them. */
void *platform_map(size_t size);

void platform_unmap(void *memory, size_t size);

/* Gives the whole pages in a range of a mapping back to the system. They stay usable, and read as zeros or
 * keep their old contents. */
void platform_discard(void *memory, size_t size, size_t offset, size_t length);

/* Asks the C library to give its free pages back to the system. */
void platform_trim_malloc(void);

/* ---- Time ---- */

/* Only a build without threads has these functions. Other builds use libuv's. */

/* Returns the time of a monotonic clock, in nanoseconds. */
uint64_t platform_now(void);

/* The sleep may end early, for example because of a signal. */
void platform_sleep(uint64_t nanoseconds);

/* ---- Threads ---- */

typedef uintptr_t platform_thread;

platform_thread platform_this_thread(void);

/* Lets other threads use this CPU for a moment. */
void platform_yield(void);

/* Lets the system free the calling thread when it ends. A thread calls this if nobody is left to join it. */
void platform_detach_this_thread(void);

/* ---- Pokes ---- */

/* A poke interrupts a thread, wherever it is, for the length of one call of a handler. It is a signal on
 * POSIX systems, and a suspension of the thread on Windows. The guard uses pokes to stop a script. */

/* `handle` must be safe to run as a signal handler. It may run on another thread than the poked one, so it
 * cannot use thread-local data. Instead it receives what `find_local` returns on the poked thread. */
struct poke_handler {
    void *(*find_local)(void);
    void (*handle)(void *local);
};

/* Installs the one handler of the process. Returns false if threads cannot be poked here. A platform_thread
 * can be poked only if platform_this_thread returned it after this call. */
bool platform_enable_pokes(const struct poke_handler *handler);

void platform_poke(platform_thread thread);

/* Lets pokes reach the calling thread, which may have started with them blocked. Call this before running a
 * script that may be poked. Returns whether pokes were blocked. */
bool platform_unblock_pokes(void);

/* Undoes platform_unblock_pokes, and takes its result. Any pending poke is delivered first, so that it cannot
 * disturb the code that follows. */
void platform_restore_pokes(bool was_blocked);

#ifdef _WIN32
/* Imitates a signal, which Windows lacks: calls `handler` while the thread with this id is suspended. Does
 * nothing if there is no such thread. The thread may be stopped anywhere, so the handler must not take a lock
 * or allocate. */
void windows_call_as_handler(unsigned long thread_id, void (*handler)(void *context), void *context);
#endif

/* ---- The process ---- */

/* The library shares the process's descriptors, streams, forks and exit with the host. Any thread may call
 * these functions. */

/* The result is never 0. */
uint64_t process_id(void);

/* Takes the lock that all runtimes share. It must be taken before any other lock. Once a fork_watch has been
 * added, no fork happens while this lock is held. */
void process_lock(void);

void process_unlock(void);

/* Calls `open` under the process lock, and returns its result. Returns false without the call unless `count`
 * descriptors are free. `open` never gets descriptor 0, 1 or 2, even if those are closed. */
bool process_open_descriptors(int count, bool (*open)(void *context), void *context);

/* A forked child has none of its parent's other threads. So `before` must take the lock that those threads
 * use, which ensures that the child finds nothing half changed. `after` must release that lock. */
struct fork_watch {
    struct list link;
    void (*before)(struct fork_watch *watch);
    void (*after)(struct fork_watch *watch, bool in_child);
};
void process_watch_forks(struct fork_watch *watch);
void process_unwatch_forks(struct fork_watch *watch);

/* Works as fflush(NULL) does, but skips a stream that another thread has locked, such as a thread that is
 * blocked in a read. */
void process_flush_streams(void);

/* Calls process_flush_streams and ends the process, without waiting for any thread. */
_Noreturn void process_exit_now(int status);

/* Makes exit() call `handler` before it waits for threads. Does nothing on a system that does not tell a
 * handler the exit status. */
void process_call_at_exit(void (*handler)(int status));

/* ---- Fine timers ---- */

/* On Windows, the timeout of an ordinary wait has steps of 15.6 ms. A fine timer is exact to a millisecond.
 * It does nothing on other systems, or if Windows refuses to create it, so the caller must keep its ordinary
 * timeout too. */

/* The user zeroes a timer, and then sets `on_due` and `context`. */
struct fine_timer {
    void *timer, *wait;
    void (*on_due)(void *context); /* Called on another thread when the timer expires. */
    void *context;
};

/* Makes the timer expire once, after `nanoseconds`. This replaces any earlier setting. */
void fine_timer_set(struct fine_timer *timer, uint64_t nanoseconds);

/* The callback is never called after this function has returned. */
void fine_timer_close(struct fine_timer *timer);

/* ---- Shell commands ---- */

/* These functions run a command as system() and popen() do, with three differences: Ctrl-C is not ignored
 * while the command runs, the caller can give up waiting, and a stream that another thread has locked causes
 * no wait. They exist only if HAS_COMMANDS is 1. Other builds keep Lua's own functions. */

#if defined(_WIN32) || !HAS_THREADS
#define HAS_COMMANDS 0
#else
#define HAS_COMMANDS 1
#endif

enum command_pipe { COMMAND_NO_PIPE, COMMAND_READ, COMMAND_WRITE };

struct command {
    intmax_t child;
    FILE *stream; /* The parent's end of the pipe, or NULL. */
};

/* Returns false, and sets errno, if the command cannot be started. */
bool command_start(struct command *command, const char *text, enum command_pipe direction);

/* Closes the stream, waits for the command, and returns what system() would. `is_unwanted` is called before
 * the wait and after each signal. If it returns true, the command gets 0.1 s to end by itself, and then
 * SIGTERM and another 0.1 s. */
int command_finish(struct command *command, bool (*is_unwanted)(void *context), void *context);

#endif
