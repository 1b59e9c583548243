/* Workers: the Lua states that jobs run in. A worker belongs to no thread. It serves one job at a time, and
 * one code version for all its life. Between jobs it waits in a small pool.
 *
 *     worker_take -> worker_prepare -> burst -> worker_pause -> burst -> worker_inspect -> worker_put_back
 *
 * Invariants:
 * - A job runs the same on any worker. Its modules come from its code version, and its random numbers from
 *   its seed. A module's top level has a seed of its own, so it does not matter which job loads the module.
 * - A worker is not used again after a job has patched it, by changing code that later jobs would run.
 * - An idle worker keeps little garbage, and keeps little of other threads' buffers and channels alive.
 *
 * The thread that runs a job's burst calls these functions, unless a comment says otherwise. */
#ifndef CORORT_LUA_JOBS_WORKERS_H
#define CORORT_LUA_JOBS_WORKERS_H

#include "lua/vm/vm.h"
#include "work/code_version.h"

#include <corort/corort.h>

struct worker {
    struct hub *hub;
    lua_State *L;
    lua_State *thread; /* The coroutine that jobs run in, or NULL if the next job needs a new one. */
    struct vm *vm;
    struct corort_job *job; /* This is NULL while the worker is idle. */
    bool prepared;          /* The state is set up, and the host's open_worker has returned. */
    bool collected_in_job;  /* The last full collection was in the middle of a job. */
    bool spent;             /* The worker must serve no other job. */
    uint64_t seed;          /* The seed of the current job. */
    size_t live_bytes;      /* heap.bytes after the last full collection. */
    size_t unseen_at_pause; /* vm->external_bytes when worker_pause last collected. */
    uint64_t refused_at;    /* heap.allocations when the memory limit last refused this job, or 0. */
    struct heap heap;
};

/* ---- workers.c: the pool of workers ---- */

/* Creates the pool, on the runtime's thread. `open_library` will be called for each new state, and may raise.
 * This function may raise too. */
void workers_open(struct corort *rt, lua_State *L, void (*open_library)(lua_State *L));
/* Returns the number from which the seed of the run's first job follows. */
uint64_t workers_first_seed(const struct hub *hub);
/* Closes the idle workers, and from now on every worker that becomes idle. Any thread may call this. */
void workers_retire(struct hub *hub);

/* Returns an idle worker for this code version, or else a new worker. Returns NULL if there is no memory. */
struct worker *worker_take(struct corort_job *job, struct code_version *code_version);
/* Prepares the worker for a new job. The caller has entered the worker's guard. May raise. */
void worker_prepare(struct worker *worker, uint64_t seed);
/* Follows a burst after which the job waits. Under a memory limit, it may collect garbage. */
void worker_pause(struct worker *worker);
/* Decides, at the end of a job, whether the worker is spent. The caller has entered the worker's guard. */
void worker_inspect(struct worker *worker);
/* Puts the worker back in the pool, or closes it if it is not worth keeping. */
void worker_put_back(struct worker *worker);
/* Closes the state and frees the worker. Any thread may call this, also for a job that never finished. */
void worker_close(struct worker *worker);

/* ---- patches.c: finding out whether a job has patched its worker ---- */

/* Notes the code of a state that is ready for its first job. May raise. */
void patches_watch(struct vm *vm, lua_State *L);
/* Notes the tables of functions inside the module on top, which has just been loaded. May raise. */
void patches_watch_subtables(struct vm *vm, lua_State *L);
/* Returns whether the job that has just ended has patched the state. May raise. */
bool patches_found(struct vm *vm, lua_State *L);

#endif
