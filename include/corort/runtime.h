/* Creating and destroying a runtime. */
#ifndef CORORT_RUNTIME_H
#define CORORT_RUNTIME_H

#include "base.h"

CORORT_BEGIN_C

/* An error that no script handled. No field is NULL; an unknown one is empty. */
typedef struct corort_report {
    const char *text; /* all of it, laid out for a log, ending in a newline */
    const char *message;
    const char *traceback;
    const char *name;
    const char *started_at; /* "file:line" */
} corort_report;

typedef struct corort_config {
    size_t size;
    void *user; /* given to the callbacks below */

    /* The host's own state, with the standard libraries open. It must outlive the runtime, and can hold one
     * runtime at a time. NULL: the runtime makes and owns one. */
    struct lua_State *lua;
    /* The host's own loop, which the runtime never runs or closes. Keep running it on the runtime's thread,
     * and once more after corort_destroy. NULL: the runtime makes one when it first needs it. A build
     * without threads takes none. */
    struct uv_loop_s *loop;

    /* A lua_Alloc for all the runtime allocates, its Lua states included. Workers and those who settle
     * promises call it on their own threads, and a retained buffer or an unsettled promise calls it even
     * after corort_destroy. NULL: a pooled allocator. */
    void *(*allocate)(void *user, void *block, size_t old_size, size_t new_size);
    /* Gets each error that rt.on_error does not. It must not call this API. NULL: print on stderr. */
    void (*on_error)(void *user, const corort_report *report);
    /* Called on a worker's thread with each new worker state, to preload the host's C modules. May raise. */
    void (*open_worker)(void *user, struct lua_State *L);

    double fixed_step;        /* seconds; 0.02 */
    double lazy_budget;       /* wall seconds for a lazy pass; none */
    uint32_t max_fixed_steps; /* a frame; 16 */
    uint32_t lazy_batch;      /* tasks a frame; 100 */

    uint32_t max_tasks;  /* alive at once; 4,000,000 */
    uint32_t max_depth;  /* spawns and callbacks inside one another; 64, which is also the most */
    size_t memory_limit; /* bytes, workers included; none. Not with a borrowed `lua` */
    double watchdog;     /* wall seconds a task or callback may run without waiting; none */
    double gc_budget;    /* the most wall seconds corort_idle gives the collector; 0.004. Negative: none */

    /* Stopping a Lua loop on another thread takes a process-wide SIGURG handler, installed on first need.
     * Set this to forbid it: workers, and tasks if there is a watchdog, then poll a flag and run slower. */
    bool no_signals;

    /* With `seeded`, math.random starts as after math.randomseed(seed), and each job's follows from the seed
     * and the order of starts. Otherwise the jobs' follow from the state that math.random is found in. */
    int64_t seed;
    bool seeded;

    /* In a build without threads, the wall seconds that jobs get for each frame; 0.004. They get the time in
     * corort_sleep and corort_run too, which counts towards it. */
    double job_budget;

    /* The host's own job system, in place of the pool. Both are called on the runtime's thread, and must not
     * call this API.
     * enqueue_work sees to it that run(work) is called once, on any thread with a stack of 1 MB or more, and
     * may do that before it returns. It may leave anything in *ticket. If it has no room it returns false,
     * and is asked again later. finish_work, which is optional, gets the ticket once that call is returning:
     * it may wait for the return, and free the ticket. Keep the system running until corort_destroy is over.
     * If that returns CORORT_ERROR_BUSY, work that is still out frees itself when it is run, and gets no
     * finish_work. */
    bool (*enqueue_work)(void *user, void (*run)(void *work), void *work, void **ticket);
    void (*finish_work)(void *user, void *ticket);

    /* Lets snapshots be taken; see rewind.h. Not with a borrowed `lua`. The state and the scheduler then lie
     * in one range of addresses that the runtime maps itself, without `allocate`, and gc_budget does not
     * apply. */
    bool rewindable;
    /* The size of that range; 4 GB, or 512 MB with 32 bits and 128 MB in WebAssembly. It is less if the
     * system refuses that much. */
    size_t rewind_capacity;
    /* The host's own state, in every snapshot. save_state returns how many bytes it has, and writes them if
     * they fit; it is first asked with no room. The bytes are aligned for any type. Neither may call this
     * API. */
    size_t (*save_state)(void *user, void *bytes, size_t capacity);
    void (*restore_state)(void *user, const void *bytes, size_t size);

    /* Keeps what corort_get_checksum gives. */
    bool checksum;
    /* The path of a recording to write, or of one to replay; see rewind.h. Either makes the runtime
     * rewindable. If the file is of no use, on_error is told why and corort_create gives CORORT_ERROR_FILE.
     * Not with a borrowed `lua`, nor replay with a borrowed `loop`. */
    const char *record, *replay;
} corort_config;

/* Makes a runtime, in whose state `require "corort"` works. On failure *out is NULL, and
 * corort_status_text says why. */
CORORT_API corort_status corort_create(const corort_config *config, corort **out);

/* Kills all that is left, so cleanups run, and frees the runtime. Takes under a second even if a worker is
 * stuck in a C call, and then returns CORORT_ERROR_BUSY: the runtime is gone all the same, but that worker
 * may still call `allocate`, and exit() would wait for it. So it does in a forked child, for the jobs of the
 * parent. Refused from inside a script. NULL is allowed. */
CORORT_API corort_status corort_destroy(corort *rt);

/* For a process that will exit without corort_destroy: reports the errors still pending and stops the
 * workers, but runs no task's cleanup. May be called from inside a script; only corort_destroy may follow.
 * Returns as corort_destroy. */
CORORT_API corort_status corort_abandon(corort *rt);

/* Ends the process, for after CORORT_ERROR_BUSY: it waits for no thread and calls no atexit function. It
 * flushes the streams first, but for one that a stuck worker holds, for which fflush(NULL) would wait. */
CORORT_API void corort_exit(int status);

/* The runtime's Lua state; NULL for NULL. */
CORORT_API struct lua_State *corort_lua(corort *rt);

/* The runtime that a state or one of its coroutines belongs to. NULL if none does, as on a worker. */
CORORT_API corort *corort_from_lua(struct lua_State *L);

/* The config's `user`. */
CORORT_API void *corort_user(const corort *rt);

/* The message of the last call that failed, valid until the next one fails. Never NULL, even for NULL. */
CORORT_API const char *corort_last_error(const corort *rt);

CORORT_END_C
#endif
