/* Creating and destroying a runtime. */
#ifndef CORORT_RUNTIME_H
#define CORORT_RUNTIME_H

#include "base.h"

CORORT_BEGIN_C

/* An error that no script handled. No field is NULL; an unknown field is an empty string. */
typedef struct corort_report {
    const char *text; /* The whole report, laid out for a log, ending in a newline. */
    const char *message;
    const char *traceback;
    const char *name;
    const char *started_at; /* "file:line" */
} corort_report;

/* Lua's standard libraries, as bits for config.libraries. The base library is always there. */
enum {
    CORORT_LIB_BASE = 1 << 0,
    CORORT_LIB_PACKAGE = 1 << 1,
    CORORT_LIB_COROUTINE = 1 << 2,
    CORORT_LIB_TABLE = 1 << 3,
    CORORT_LIB_STRING = 1 << 4,
    CORORT_LIB_MATH = 1 << 5,
    CORORT_LIB_UTF8 = 1 << 6,
    CORORT_LIB_IO = 1 << 7,
    CORORT_LIB_OS = 1 << 8,
    CORORT_LIB_DEBUG = 1 << 9,
    CORORT_LIBS_ALL = (1 << 10) - 1,
    /* All but io, os and debug. Every feature works with these. */
    CORORT_LIBS_GAME = CORORT_LIBS_ALL & ~(CORORT_LIB_IO | CORORT_LIB_OS | CORORT_LIB_DEBUG)
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): New fields go at the end. */
typedef struct corort_config {
    size_t size;
    void *user; /* Passed to the callbacks below. */

    /* The host's own Lua state, with the standard libraries open. It must outlive the runtime, and can hold
     * one runtime at a time. If this is NULL, the runtime makes and owns a state. */
    struct lua_State *lua;
    /* The host's own libuv loop, which the runtime never runs or closes. Keep running it on the runtime's
     * thread, and run it once more after corort_destroy. If this is NULL, the runtime makes a loop when it
     * first needs one. It must be NULL in a build without threads. */
    struct uv_loop_s *loop;

    /* A lua_Alloc for all of the runtime's memory, its Lua states included. It is also called on workers'
     * threads, and on threads that settle promises. A retained buffer or an unsettled promise calls it even
     * after corort_destroy. The default is a pooled allocator. */
    void *(*allocate)(void *user, void *block, size_t old_size, size_t new_size);
    /* Receives each error that does not go to rt.on_error. It must not call this API. The default prints on
     * stderr. */
    void (*on_error)(void *user, const corort_report *report);
    /* Called on a worker's thread with each new worker state, to preload the host's C modules. It may raise a
     * Lua error. */
    void (*open_worker)(void *user, struct lua_State *L);

    double fixed_step;        /* Seconds in a fixed step. Default: 0.02. */
    double lazy_budget;       /* Wall seconds that a lazy pass may take. Default: no limit. */
    uint32_t max_fixed_steps; /* Fixed steps in a frame. Default: 16. */
    uint32_t lazy_batch;      /* Lazy tasks resumed in a frame. Default: 100. */

    uint32_t max_tasks;  /* Tasks alive at once. Default: 4,000,000. */
    uint32_t max_depth;  /* Spawns and callbacks inside one another. Default and maximum: 64. */
    size_t memory_limit; /* Bytes, workers included. Default: no limit. Refused if `lua` is set. */
    double watchdog;     /* Wall seconds a task or callback may run without waiting. Default: no limit. */
    double gc_budget;    /* Most wall seconds that corort_idle collects. Default: 0.004. Negative: never. */

    /* To stop a Lua loop from another thread, the runtime installs a process-wide SIGURG handler when it
     * first needs one. Set this to forbid the handler. Workers then poll a flag and run slower, and so do
     * tasks if there is a watchdog. */
    bool no_signals;

    /* If `seeded` is set, math.random starts as after math.randomseed(seed). Each job's seed is derived from
     * `seed` and from the order in which jobs start. Without `seeded`, the jobs' seeds are derived from the
     * state of math.random when the runtime is made. */
    int64_t seed;
    bool seeded;

    /* In a build without threads, the wall seconds that jobs get for each frame. The default is 0.004. Jobs
     * also run during corort_sleep and corort_run, and that time counts towards the budget. */
    double job_budget;

    /* These two callbacks run jobs on the host's own job system instead of the pool. Both are called on the
     * runtime's thread, and must not call this API.
     *
     * Keep the job system running until corort_destroy has returned. If it returns CORORT_ERROR_BUSY,
     * unfinished work frees itself when it is run, and finish_work is not called for that work.
     *
     * enqueue_work must arrange for run(work) to be called once, on any thread with a stack of 1 MB or more.
     * It may make that call itself, and may store anything in *ticket. If its queue is full it returns false,
     * and is asked again later. */
    bool (*enqueue_work)(void *user, void (*run)(void *work), void *work, void **ticket);
    /* Optional. Receives the ticket when run(work) is about to return. It may wait for that return, and free
     * the ticket. */
    void (*finish_work)(void *user, void *ticket);

    /* Allows snapshots; see rewind.h. Refused if `lua` is set. The Lua state and the scheduler then lie in
     * one range of addresses, which the runtime maps itself without `allocate`. gc_budget does not apply. */
    bool rewindable;
    /* The size of that range of addresses. The default is 4 GB, or 512 MB on 32-bit systems and 128 MB in
     * WebAssembly. The range is smaller if the system refuses that much. */
    size_t rewind_capacity;
    /* Adds the host's own data to every snapshot and every save. It returns the size of the data, and writes
     * the data if it fits. The first call has a capacity of 0. `bytes` is aligned for any type. It must not
     * call this API. */
    size_t (*save_state)(void *user, void *bytes, size_t capacity);
    /* Receives that data at a restore or a load. Of this API it may call only corort_is_loading and
     * corort_loaded_id. */
    void (*restore_state)(void *user, const void *bytes, size_t size);

    /* Makes the runtime keep the checksum that corort_get_checksum returns. */
    bool checksum;
    /* The path of a recording to write, or to replay; see rewind.h. Either makes the runtime rewindable. If
     * the file cannot be used, on_error is told why and corort_create returns CORORT_ERROR_FILE. Both are
     * refused if `lua` is set, and `replay` also if `loop` is set. */
    const char *record, *replay;

    /* The standard libraries of a state that the runtime makes, and of its workers. Default: all. */
    unsigned libraries;
} corort_config;

/* Makes a runtime, in whose Lua state `require "corort"` works. On failure *out is NULL, and
 * corort_last_error(NULL) says why, naming the field of the config that is at fault. */
CORORT_API corort_status corort_create(const corort_config *config, corort **out);

/* Kills all that is left, so that cleanups run, and frees the runtime. It is refused from inside a script.
 * `rt` may be NULL.
 *
 * If a worker is stuck in a C call, this gives up within a second and returns CORORT_ERROR_BUSY. The runtime
 * is gone even then, but that worker may still call `allocate`, and exit() would wait for it. The same
 * happens in a forked child, if the parent had jobs running. */
CORORT_API corort_status corort_destroy(corort *rt);

/* Prepares for an exit without corort_destroy: reports pending errors and stops the workers, but runs no
 * task's cleanup. It may be called from inside a script. After it, only corort_destroy may be called. It
 * returns the same statuses as corort_destroy. */
CORORT_API corort_status corort_abandon(corort *rt);

/* Ends the process without waiting for any thread or calling atexit functions. Use it after
 * CORORT_ERROR_BUSY. It first flushes the streams, except any that a stuck worker holds, where fflush(NULL)
 * would block. */
CORORT_API void corort_exit(int status);

/* Returns the runtime's Lua state, or NULL if `rt` is NULL. */
CORORT_API struct lua_State *corort_lua(corort *rt);

/* Returns the runtime that a Lua state or coroutine belongs to, or NULL if there is none, as on a worker. */
CORORT_API corort *corort_from_lua(struct lua_State *L);

/* Returns the config's `user`. */
CORORT_API void *corort_user(const corort *rt);

/* Returns the message of the last call that failed, which is valid until another call fails. The result is
 * never NULL. If `rt` is NULL, it is about this thread's last corort_create. */
CORORT_API const char *corort_last_error(const corort *rt);

CORORT_END_C
#endif
