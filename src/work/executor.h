/* What runs requests on other threads, and what the runtime's thread sleeps in. It knows nothing of jobs.
 * Except where noted, these are for the runtime's thread. */
#ifndef CORORT_WORK_EXECUTOR_H
#define CORORT_WORK_EXECUTOR_H

#include "base/list.h"
#include "base/memory.h"
#include "work/system.h"

#include <string.h>

struct executor;

struct request {
    uint64_t slice_end; /* if not 0, it is run on the runtime's thread, and is to return by this system_now */
};

struct executor_client {
    void *context;
    /* On another thread if there are any, once for each request, unless the executor is closed first. */
    void (*run)(void *context, struct request *request);
    /* On the runtime's thread, after executor_notify. */
    void (*answer)(void *context);
    /* On any thread, once it is closed and the last request is back. Only executor_free may follow. */
    void (*finished)(void *context);
};

/* `host_loop` is corort_config's, or NULL. Returns NULL on failure. */
struct executor *executor_create(const struct memory *memory, void *host_loop, struct executor_client client);
void executor_free(struct executor *executor);

/* Each takes what it needs from the system, the first time: for sleeping, and for requests too. The second
 * may send a request of its own. */
bool executor_start(struct executor *executor);
bool executor_start_pool(struct executor *executor);
/* Whether the host runs the loop, so that executor_sleep is not to be called. */
bool executor_is_borrowed(const struct executor *executor);

/* Returns whether the next executor_new_request will succeed. */
bool executor_reserve(struct executor *executor);
/* NULL without memory. executor_submit sends all that were made since it was last called. */
struct request *executor_new_request(struct executor *executor);
void executor_submit(struct executor *executor);

/* Takes back the requests that are over, without waiting. Without threads, first runs them until they have
 * had `budget` nanoseconds since the last poll. */
void executor_poll(struct executor *executor, uint64_t budget);
/* Returns early when a request is over, or after a ring. */
void executor_sleep(struct executor *executor, uint64_t nanoseconds);
/* Any thread, or a signal handler. */
void executor_notify(struct executor *executor);

/* For a forked child, as it begins. The requests that are out never come back, and it must be started again.
 */
void executor_forget_parent(struct executor *executor);
/* Whether exit() would wait for the threads of a parent process. */
bool executor_pool_is_inherited(void);

/* Recalls the requests that have not begun, and waits a bounded time for the others. */
void executor_close(struct executor *executor);

/* Blocks of one size that the runtime's thread uses again, to keep malloc out of small jobs. */

enum { MOST_SPARE_BLOCKS = 1024 };

/* Starts out zeroed. */
struct spares {
    void *first; /* chained through the first word of each block */
    size_t count, block_size;
};

static inline void spares_give(struct spares *spares, const struct memory *memory, void *block, size_t size) {
    if (spares->count == MOST_SPARE_BLOCKS) {
        memory_free(memory, block, size);
        return;
    }
    *(void **)block = spares->first;
    *spares = (struct spares){block, spares->count + 1, size};
}

/* A block with anything in it, or NULL without memory. */
static inline void *spares_take_dirty(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares->first;
    if (!block) return memory_zeroed(memory, size);
    spares->first = *(void **)block;
    spares->count--;
    return block;
}

/* The same, zeroed. */
static inline void *spares_take(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares_take_dirty(spares, memory, size);
    return block ? memset(block, 0, size) : NULL;
}

/* Returns whether the next take will succeed. */
static inline bool spares_reserve(struct spares *spares, const struct memory *memory, size_t size) {
    void *block = spares->first ? NULL : memory_zeroed(memory, size);
    if (block) spares_give(spares, memory, block, size);
    return spares->first;
}

static inline void spares_close(struct spares *spares, const struct memory *memory) {
    while (spares->first)
        memory_free(memory, spares_take(spares, memory, spares->block_size), spares->block_size);
}

/* Requests that a host's own job system runs, in place of the executor's pool. Each is an hosted request: the
 * host takes it, runs it once on any thread, and is told when it may forget it. These are for the runtime's
 * thread. */

/* As corort_config has them. */
struct job_system {
    void *user;
    bool (*enqueue)(void *user, void (*run)(void *work), void *work, void **ticket);
    void (*finish)(void *user, void *ticket);
};

/* The first six fields are the maker's to fill in. */
struct hosted {
    struct job_system system;
    struct executor_client client; /* its `answer` is the executor's to call */
    const struct memory *memory;
    struct executor *executor; /* rung when an hosted request is over */
    struct mutex *lock;
    struct condition *changed;

    struct list out, over; /* under the lock */
    bool closed;
    struct list unsent;
    struct spares spares;
};

void hosted_open(struct hosted *hosted);

/* As the executor's functions of these names. What the host has no room for stays unsent. */
bool hosted_reserve(struct hosted *hosted);
struct request *hosted_new_request(struct hosted *hosted);
void hosted_submit(struct hosted *hosted);
void hosted_poll(struct hosted *hosted);

/* Waits a bounded time for the hosted requests that are out. False if one is left, which then frees itself.
 */
bool hosted_close(struct hosted *hosted);

#endif
