/* Work on other threads. A job runs in bursts, which the executor's requests take from one queue, or which
 * the job's own thread runs. Between bursts it holds no pool thread. Except where noted, these are for the
 * runtime's thread. */
#ifndef CORORT_WORK_JOB_H
#define CORORT_WORK_JOB_H

#include "base/platform.h"
#include "work/hub.h"
#include "work/system.h"

/* A burst's share of the runtime's own thread, in a build that has no others. */

/* How long work that cannot be cut may hold up the frames. */
enum { LONGEST_OVERSTAY_SECONDS = 3 };

struct slice {
    uint64_t end;      /* a system_now; 0 if the burst has a thread to itself */
    uint64_t patience; /* if not 0, the system_now at which it has overstayed */
    bool cut;          /* the burst is ending because the slice has */
    bool overstayed;   /* the job is to fail for it */
};

static inline bool slice_is_over(const struct slice *slice) {
    return !HAS_THREADS && slice->end && system_now() >= slice->end;
}

/* For work that cannot be cut although its slice is over. True when it is to be stopped; its cleanups then
 * get as long again. */
static inline bool slice_overstays(struct slice *slice) {
    uint64_t now = system_now();
    bool overstays = slice->patience && now > slice->patience;
    if (overstays || !slice->patience)
        slice->patience = now + LONGEST_OVERSTAY_SECONDS * UINT64_C(1000000000);
    slice->overstayed |= overstays;
    return overstays;
}

/* How a burst ends. */
enum burst_end {
    BURST_FINISHED,    /* the job is over, and is posted */
    BURST_HANDED_BACK, /* it is posted, and runs again on job_start_burst */
    BURST_BLOCKED,     /* it runs again when its blocker has gone */
    BURST_SLICED,      /* it runs again when the others have had a slice */
};

enum job_state { JOB_AT_HOME, JOB_RUNNABLE, JOB_QUEUED, JOB_RUNNING, JOB_PARKED, JOB_POSTED };

/* What a blocked job waits for. */
struct blocker {
    struct list *parked; /* where it waits */
    bool (*is_there_locked)(struct list *parked);
    uint64_t deadline; /* if not 0, the system_now at which it runs again anyway */
};

enum { SPAN_NAME_SIZE = 128 };

struct burst_span {
    struct post post;
    uint64_t start, elapsed, thread;
    char name[SPAN_NAME_SIZE];
};

struct corort_job {
    /* These are neither zeroed nor touched unless the job has a use for them. */
    char span_name[SPAN_NAME_SIZE];
    struct thread own_thread;
    struct condition go;
    struct blocker blocker;
    struct list link; /* in the hub's jobs */

    /* What follows goes back and forth between the cores, so it is kept short. */
    struct hub *hub;
    enum burst_end (*run)(struct corort_job *job); /* on the worker */
    void (*free)(struct corort_job *job);          /* frees the record around this one */
    bool dedicated, pokes;
    bool is_traced; /* each burst is timed, and posts a burst_span under `span_name` */

    atomic_bool cancelled, has_progress;
    atomic_int stop; /* asks running Lua code to stop; the worker clears it to run cleanups */

    /* Written by a burst, and read at home once it is posted. */
    enum burst_end end;
    uint64_t within_span; /* a moment in its last burst_span, or 0 */
    struct slice slice;

    /* Under the hub's lock, but while a job of the pool is at home or unsent, when no other thread knows it.
     */
    struct post post;  /* its link also serves the runnable, queued and parked lists */
    struct list timed; /* in the hub's list of that name */
    enum job_state state;
    bool started, abandoned;
    bool lost; /* its work half is in the parent process. It never runs here, and is never freed */
    platform_thread thread;
    double done, total;
};

/* Takes a job whose fields from `hub` to `is_traced` are set, and later ones zero. False if the system
 * refuses. */
bool job_open(struct corort_job *job);
/* For a job that was posted as finished. */
void job_free(struct corort_job *job);

/* For a job that is at home: new, or taken from the mail with job_arrive. */
void job_start_burst(struct corort_job *job);
void job_arrive(struct corort_job *job);
/* Queues the bursts that job_start_burst has kept back. For whenever scripts have run. */
void job_end_burst(struct hub *hub);

/* Never blocks. The job will be posted as finished, after a last burst if it had begun. */
void job_cancel(struct corort_job *job);

/* For a burst: whether it is on the runtime's own thread, and so must not wait for that. */
static inline bool job_is_sliced(const struct corort_job *job) {
    return job->slice.end;
}

bool job_is_parked(const struct corort_job *job);

/* Any thread. */
bool job_any_queued(struct hub *hub);
void job_set_progress(struct corort_job *job, double done, double total);
void job_get_progress(struct corort_job *job, double *done, double *total);

/* Asks cancelled jobs to stop once more, for those whose cleanup does not end. */
void job_stop_all_again(struct hub *hub);
/* Leaves the jobs that are still out to free themselves. Returns whether there were any. */
bool job_abandon_all(struct hub *hub);
/* Then frees those that it found between bursts. That runs their finalizers, so any thread may call this. */
void job_close_states(struct hub *hub);
/* Whether a job that any runtime of this process abandoned is running still. Any thread. */
bool job_any_left_behind(void);

/* In a forked child, takes the parent's jobs out of the hub. The functions above do it by themselves. */
void job_notice_fork(struct hub *hub);

/* For blockers: the second makes parked jobs runnable, and the first, at home, sends those off. */
void job_dispatch(struct hub *hub);
bool job_unpark_locked(struct list *parked, bool home);

/* A worker that the memory limit refuses asks the runtime's thread to collect its garbage. */

/* For a job's own thread. Waits for the next frame, but gives up after a second or when the job is stopped.
 */
void collection_ask(struct corort_job *job);
/* For the runtime's thread, when it has dealt with the request that came in the mail. */
void collection_done(struct hub *hub);

#endif
