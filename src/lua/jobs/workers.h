/* The Lua states that jobs run in. Each serves one job at a time and one code version, and is used again
 * unless a job has changed its code. An idle one keeps little garbage, and nothing of other threads' alive.
 */
#ifndef CORORT_LUA_JOBS_WORKERS_H
#define CORORT_LUA_JOBS_WORKERS_H

#include "lua/vm/vm.h"
#include "work/code_version.h"

#include <corort/corort.h>

/* Finds out whether a job has changed the code that later jobs on its worker would run. Such a worker is
 * given up, not mended: a module's own variables may agree with what was changed. All may raise. */

/* For a state that is ready for its first job. */
void patches_watch(struct vm *vm, lua_State *L);
/* For the module on top, which has just been loaded: watches the tables of functions in it too. */
void patches_watch_parts(struct vm *vm, lua_State *L);
/* For the end of a job. */
bool patches_found(struct vm *vm, lua_State *L);

/* What makes a job's run the same on any worker: modules come from the job's code version, and random numbers
 * from seeds. A module's top level has a seed of its own, so it matters neither to the module nor to the job
 * which job loaded it. All may raise. */

struct worker {
    struct hub *hub;
    lua_State *L, *thread;
    struct vm *vm;
    struct corort_job *job; /* NULL while it is idle */
    bool prepared;          /* the host's open_worker has returned */
    bool has_rested;        /* it last collected in the middle of a job */
    bool spent;             /* it must serve no other job */
    uint64_t seed;          /* of its job */
    size_t tidy_bytes, unseen_at_rest;
    uint64_t refused_at; /* the heap's allocations at the limit's last refusal, or 0 */
    struct heap heap;
};

/* For the runtime's thread. `open_library` prepares each new state, and may raise. So may this. */
void workers_open(struct corort *rt, lua_State *L, void (*open_library)(lua_State *L));
/* The seed of the job that so many were started before. */
uint64_t workers_seed(struct hub *hub, uint64_t number);
/* Closes the states that are idle, and from now on each that becomes so. */
void workers_retire(struct hub *hub);

/* An idle one or a new one. NULL without memory. */
struct worker *worker_take(struct corort_job *job, struct code_version *code_version);
/* For the start of each job, under its guard. May raise. */
void worker_prepare(struct worker *worker, uint64_t seed);
/* For the end of each job, under its guard. */
void worker_inspect(struct worker *worker);
/* For a burst after which the job waits. */
void worker_rest(struct worker *worker);
void worker_put_back(struct worker *worker);
/* For a job that is freed with its work half unfinished. */
void worker_close(struct worker *worker);

#endif
