/* Native work on other threads. */
#ifndef CORORT_JOBS_H
#define CORORT_JOBS_H

#include "base.h"

CORORT_BEGIN_C

typedef struct corort_job corort_job;

typedef struct corort_job_options {
    size_t size;
    const char *name;
    bool dedicated; /* Runs on a thread of its own, not on the pool. */
    /* Required. Does the work, on another thread. It is not called if the job is killed before it starts. */
    void (*run)(void *user, corort_job *job);
    /* Called on the runtime's thread after `run`, unless the job was killed. It pushes the job's results and
     * returns their number, or raises to fail the job. It is called again after each restore of a snapshot in
     * which the job was under way, so leave what `run` has made for `release` to free. */
    int (*finish)(void *user, struct lua_State *L);
    /* Called exactly once, after every other callback, even if corort_push_job raises. It runs on the
     * runtime's thread, or on the worker's thread if corort_destroy left that worker behind. */
    void (*release)(void *user);
    void *user;
} corort_job_options;

/* Starts native work, owned by the calling task, and pushes its handle, as rt.work does. */
CORORT_API void corort_push_job(struct lua_State *L, const corort_job_options *options);

/* Starts native work and gives its id. `owner` is a scope or a task, or 0 for rt.root. `id` may be NULL. */
CORORT_API corort_status corort_start_job(corort *rt, corort_id owner, const corort_job_options *options,
                                          corort_id *id);

/* Tells `run` whether it should give up. */
CORORT_API bool corort_job_cancelled(const corort_job *job);
/* Lets `run` set what job:progress() returns. */
CORORT_API void corort_job_progress(corort_job *job, double done, double total);

/* If `run` can stop and continue later, it should call this now and then. If the result is true, `run` must
 * return, and is called again later.
 *
 * The result can be true only in a build without threads, where `run` is called on the runtime's thread.
 * There, a job that blocks the frames for 3 s is cancelled, and fails. */
CORORT_API bool corort_job_yield(corort_job *job);

CORORT_END_C
#endif
