/* The executor runs requests on other threads, and is what the runtime's thread sleeps in. A request is one
 * call of the client's `run`. The executor knows nothing of jobs.
 *
 * uv/executor.c implements it on libuv's thread pool and event loop. In a build without threads, no_threads.c
 * runs the requests on the runtime's thread. A host may also run them in its own job system (hosted.c), and
 * the executor is then used only for sleeping.
 *
 * Only the runtime's thread may call these functions, unless a comment says otherwise. */
#ifndef CORORT_WORK_EXECUTOR_H
#define CORORT_WORK_EXECUTOR_H

#include "base/list.h"
#include "base/memory.h"
#include "work/system.h"

#include <string.h>

/* ---- The executor ---- */

struct executor;

struct request {
    /* If this is not 0, the request runs on the runtime's thread, and should return by this system_now. */
    uint64_t slice_end;
};

struct executor_client {
    void *context;
    /* This is called once for each request, unless the executor is closed first. In a build with threads, the
     * call is on another thread. */
    void (*run)(void *context, struct request *request);
    /* This is called on the runtime's thread, some time after executor_notify. */
    void (*notified)(void *context);
    /* This is called on any thread, when the executor is closed and the last request is back. Only
     * executor_free may follow. */
    void (*finished)(void *context);
};

/* `host_loop` is the event loop from corort_config, or NULL. Returns NULL on failure. */
struct executor *executor_create(const struct memory *memory, void *host_loop, struct executor_client client);
void executor_free(struct executor *executor);

/* Gets what sleeping needs from the system, unless that has been done. Returns false on failure. */
bool executor_start(struct executor *executor);
/* Does executor_start, and also starts the threads that run requests. That may send a request of its own.
 * Returns false on failure. */
bool executor_start_pool(struct executor *executor);
/* Returns whether the event loop is the host's. The host then runs it, and executor_sleep must not be
 * called. */
bool executor_is_borrowed(const struct executor *executor);

/* Reserves memory for a request. Returns whether the next executor_new_request will succeed. */
bool executor_reserve(struct executor *executor);
/* Returns NULL if there is no memory. */
struct request *executor_new_request(struct executor *executor);
/* Sends all the requests that have been made since the last call. */
void executor_submit(struct executor *executor);

/* Takes back the requests that are over, and does not wait. In a build without threads, it first runs
 * requests until they have had `budget` nanoseconds since the last poll. */
void executor_poll(struct executor *executor, uint64_t budget);
/* Sleeps for up to so long. Returns early when a request is over, or after executor_notify. */
void executor_sleep(struct executor *executor, uint64_t nanoseconds);
/* Wakes the runtime's thread. Any thread may call this, and so may a signal handler. */
void executor_notify(struct executor *executor);

/* A forked child calls this as it begins. The requests that were submitted never come back, and the executor
 * must be started again. */
void executor_forget_parent(struct executor *executor);
/* Returns whether exit() would wait for pool threads that exist only in a parent process. */
bool executor_pool_is_inherited(void);

/* Cancels the requests that have not begun, and waits a bounded time for the others. */
void executor_close(struct executor *executor);

/* ---- Spare blocks ---- */

enum { MOST_SPARE_BLOCKS = 1024 };

/* This is a free list of blocks of one size, which keeps malloc out of small jobs. A zeroed list is empty. */
struct spares {
    void *first; /* The first word of each block points to the next block. */
    size_t count, block_size;
};

/* Keeps the block for reuse, or frees it if the list is full. */
static inline void spares_give(struct spares *spares, const struct memory *memory, void *block, size_t size) {
    if (spares->count == MOST_SPARE_BLOCKS) {
        memory_free(memory, block, size);
        return;
    }
    *(void **)block = spares->first;
    *spares = (struct spares){block, spares->count + 1, size};
}

/* Returns a block with undefined contents, or NULL if there is no memory. */
static inline void *spares_take_dirty(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares->first;
    if (!block) return memory_zeroed(memory, size);
    spares->first = *(void **)block;
    spares->count--;
    return block;
}

/* Returns a zeroed block, or NULL if there is no memory. */
static inline void *spares_take(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares_take_dirty(spares, memory, size);
    return block ? memset(block, 0, size) : NULL;
}

/* Makes sure that the list has a block. Returns false if there is no memory. */
static inline bool spares_reserve(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares->first ? NULL : memory_zeroed(memory, size);
    if (block) spares_give(spares, memory, block, size);
    return spares->first;
}

static inline void spares_close(struct spares *spares, const struct memory *memory) {
    while (spares->first)
        memory_free(memory, spares_take(spares, memory, spares->block_size), spares->block_size);
}

/* ---- Hosted requests ---- */

/* A hosted request runs in the host's own job system, instead of the executor's pool. The host takes the
 * request in `enqueue` and runs it once, on any thread. `finish` then tells the host that it may forget it.
 *
 *     new --> unsent --hosted_submit--> out --the host runs it--> over --hosted_poll--> spares */

/* These are `user`, `enqueue_work` and `finish_work` of corort_config. */
struct job_system {
    void *user;
    bool (*enqueue)(void *user, void (*run)(void *work), void *work, void **ticket);
    void (*finish)(void *user, void *ticket);
};

struct hosted {
    /* The creator sets these fields, and zeroes the rest, before hosted_open. */
    struct job_system system;
    struct executor_client client; /* Its `notified` is not used, since the executor makes that call. */
    const struct memory *memory;
    struct executor *executor; /* It is notified whenever a request is over. */
    struct mutex *lock;
    struct condition *changed; /* It is signalled whenever a request is over. */

    /* The lock guards these fields. */
    struct list out, over;
    bool closed;

    /* Only the runtime's thread uses these fields. */
    struct list unsent;
    struct spares spares;
};

void hosted_open(struct hosted *hosted);

/* Reserves memory for a request. Returns whether the next hosted_new_request will succeed. */
bool hosted_reserve(struct hosted *hosted);
/* Returns NULL if there is no memory. */
struct request *hosted_new_request(struct hosted *hosted);
/* Returns whether the calling thread is inside the host's `enqueue`, and so is the runtime's thread. */
bool hosted_is_enqueuing(const struct hosted *hosted);
/* Offers the unsent requests to the host. If the host refuses a request, the rest stay unsent with it. */
void hosted_submit(struct hosted *hosted);
/* Takes back the requests that are over, and calls `finish` for each. */
void hosted_poll(struct hosted *hosted);

/* Waits a bounded time for the requests that the host still has. Returns false if any is left. Such a request
 * frees itself when the host runs it. */
bool hosted_close(struct hosted *hosted);

#endif
