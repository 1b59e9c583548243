/* Jobs in the Lua layer: rt.work, rt.threaded, and native work from C. work/job.h decides where they run.
 *
 * A job has an object on the runtime's thread (job.c), and a work half that runs in bursts on a worker thread
 * (worker.c). The two sides hand one record, struct script_job, back and forth:
 *
 *     runtime's thread                              worker thread
 *     rt.work or switch    -- code, input -->       worker_run
 *     job_receive         <-- output, result --     the work half returns, yields or fails
 *
 * The record comes back as mail (mail.c), so results arrive only when a frame begins. A kill never blocks:
 * the object ends at once, and the record lives on until the work half has stopped. An error that nobody is
 * left to receive is reported. */
#ifndef CORORT_LUA_JOBS_JOBS_H
#define CORORT_LUA_JOBS_JOBS_H

#include "lua/jobs/workers.h"
#include "lua/runtime/runtime.h"
#include "lua/vm/version.h"
#include "work/code_version.h"
#include "work/job.h"

#include <corort/corort.h>

/* Many jobs return nothing, or one number or boolean. Such a result needs no message, and cannot fail to
 * arrive. PLAIN_NOTHING means that the job returned no value. PLAIN_ABSENT means that there is no plain
 * result, so any values are in `output`. */
struct plain_result {
    enum { PLAIN_ABSENT, PLAIN_NOTHING, PLAIN_BOOLEAN, PLAIN_INTEGER, PLAIN_FLOAT } kind;
    union {
        bool boolean;
        lua_Integer integer;
        lua_Number number;
    };
};

struct script_job {
    struct corort_job base;

    /* These fields do not change once the job is open. */
    corort_job_options native; /* Its `run` is NULL for Lua work. */
    bool threaded;             /* The job is from rt.threaded, so its work half may yield. */
    bool is_saveable;
    /* `code` lasts as long as the record, so the runtime's thread may read it, or run it again. */
    bool keeps_code;
    struct code_version *code_version;
    uint64_t seed; /* The seed for math.random. */

    /* These fields belong to whichever side has control. */
    struct message *code;   /* The function and, for rt.work, its arguments. */
    struct message *input;  /* The arguments of a switch. */
    struct message *output; /* The returned or yielded values, or else an error and its traceback. */
    struct plain_result result;
    bool begun;            /* The function has been moved to the worker's coroutine. */
    bool failed;           /* The error is in `output`, unless memory ran out or the job overstayed. */
    struct worker *worker; /* The job keeps its worker from its first burst to its last. */

    /* Only the runtime's thread uses these fields. */
    struct object *object; /* This is NULL once the object has ended and left the work half to stop. */
    bool away;             /* The work half has control, or what it sent has not been delivered yet. */
    bool over;             /* The job has come back finished. */
    bool is_stopped;       /* The work half has been cancelled, so what it gives is no result. */
    bool is_silenced;      /* Its error has been reported, or it is from a game that has been dropped. */
    struct hold hold;

    struct inline_message inline_message; /* Storage for `code`. It must come last, as it is not zeroed. */
};

/* Returns whether the game will notice when the job comes in the mail. */
static inline bool job_is_awaited(const struct script_job *job) {
    return job->object && !job->is_stopped;
}

/* ---- job.c: the runtime's side of a job ---- */

/* Starts a native job, and pushes its handle. `options->release` is called even if this raises. */
void job_push_native(struct corort *rt, lua_State *L, const corort_job_options *options);

/* These get and set the number from which the next job's seed follows. */
uint64_t jobs_next_seed(const struct corort *rt);
void jobs_set_next_seed(const struct corort *rt, uint64_t seed);

/* Returns whether the work half of a killed job could still send to the game, from a cleanup. */
bool jobs_have_killed_writer(const struct corort *rt);

/* Makes sure that no error of the jobs that have been killed so far is reported. */
void jobs_silence_killed(const struct corort *rt);

/* Handles a job that came in the mail, by waking its object. If the object is gone, it frees the job or
 * starts its last burst. */
void job_receive(struct corort *rt, lua_State *L, struct corort_job *base);

/* Returns whether the job was given a channel, or has come back with one. */
bool job_has_channel(const struct script_job *job);

/* These two give the jobs to another past of the game. jobs_detach_silently leaves the objects alone.
 * job_attach returns true if the result has come, and so must be put in the mail again. A job that was
 * stopped runs again from its start. */
void jobs_detach_silently(const struct corort *rt);
bool job_attach(struct script_job *job, struct object *object, bool is_over);
/* If the job has no object, cancels or frees it, as far as its hold allows. Freeing calls the host. */
void job_drop_if_unwanted(struct script_job *job);
void jobs_drop_unwanted(const struct corort *rt);

/* Separates every job from its object, for a shutdown. A job that has not finished is cancelled. */
void jobs_detach(struct corort *rt, lua_State *L);

/* ---- mail.c: opening what other threads have sent ---- */

/* Collects the mail, and opens it in the order in which it came. Call it when a frame begins. */
void mail_deliver(struct corort *rt, lua_State *L);
/* Handles one post, which must be in no list. With `closing`, nothing is delivered: channels and promises are
 * only released, and no garbage is collected. */
void mail_open(struct corort *rt, lua_State *L, struct post *post, bool closing);

/* Stops every job, waits a bounded time for them, and closes the hub. Returns false if anything had to be
 * left running. */
bool mail_shut_down(struct corort *rt, lua_State *L);

/* ---- worker.c: the work half ---- */

/* Runs one burst of Lua work. This is the `run` of struct corort_job. */
enum burst_end worker_run(struct corort_job *base);

/* These are the library's functions that are special to a worker. */
extern const luaL_Reg WORKER_FUNCTIONS[];

#endif
