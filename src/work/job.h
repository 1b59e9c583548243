/* Jobs: work that runs on other threads. This module decides when and where a job runs, and knows no Lua.
 *
 * A job runs in bursts, each of which is a call of job->run. A pool job holds no thread between bursts: it
 * waits in the hub's queue until a request (executor.h) takes it. A dedicated job has a thread of its own.
 *
 *                  job_start_burst              job_dispatch            a worker thread
 *   new --> IDLE ------------------> RUNNABLE ---------------> QUEUED ------------------> RUNNING
 *            ^                        ^    ^                                               | | |
 *            |                        |    +------------------- BURST_SLICED --------------+ | |
 *            |                        |                                                      | |
 *            |                        +------------- PARKED <-- BURST_BLOCKED ---------------+ |
 *            |                  unparked or timed out                                          |
 *            |                                                                                 |
 *            +-------------------------------------- POSTED <-- BURST_HANDED_BACK -------------+
 *                  job_arrive                                   or BURST_FINISHED
 *
 *   State      post.link is in                                Who moves the job on
 *   IDLE       no list                                        the runtime's thread
 *   RUNNABLE   hub->unsent, and then hub->runnable            the runtime's thread
 *   QUEUED     hub->queued, or no list for a dedicated job    a worker thread
 *   RUNNING    no list                                        that worker thread
 *   PARKED     blocker.parked                                 any thread that changes the blocker, or the
 *                                                             runtime's thread at the deadline
 *   POSTED     hub->inbox, and then hub->collected            the runtime's thread
 *
 * A dedicated job needs no request, so it skips RUNNABLE. A job that arrives with BURST_FINISHED is freed.
 *
 * job_cancel adds these moves. A job that has never run goes straight to POSTED, as finished. Any other job
 * that has not finished needs a last burst for its cleanups, so it leaves IDLE or PARKED at once.
 *
 * Locking. Jobs have only one lock, hub->lock, which the caller of a function named *_locked must hold.
 * - A worker thread holds the lock while it takes a job and while it ends a burst, but never during job->run.
 * - The runtime's thread holds the lock to change a job's state, but never while it submits requests.
 * - No other thread can reach a pool job that is idle, or in hub->unsent or hub->collected. So the runtime's
 *   thread receives and starts such a job without the lock.
 *
 * Two things take a job out of this cycle. A job that has not come back at shutdown is abandoned, and is then
 * freed on another thread. In a forked child, the parent's jobs are lost: they are never run or freed.
 *
 * Only the runtime's thread may call these functions, unless a comment says otherwise. */
#ifndef CORORT_WORK_JOB_H
#define CORORT_WORK_JOB_H

#include "base/platform.h"
#include "work/hub.h"
#include "work/system.h"

/* ---- Slices ---- */

/* In a build without threads, a burst runs on the runtime's thread, and gets only a slice of its time. When
 * the slice is over, the burst is cut: it returns, and goes on in a later slice. Code that cannot yield
 * cannot be cut. If such code holds up the frames for too long, it has overstayed, and its job fails. */

enum { LONGEST_OVERSTAY_SECONDS = 3 };

/* The times are values of system_now. */
struct slice {
    uint64_t end;      /* The slice is over at this time. It is 0 if the burst has a thread to itself. */
    uint64_t patience; /* The burst overstays after this time. It is 0 until slice_overstays sets it. */
    bool cut;          /* The burst is ending because the slice is over. */
    bool overstayed;   /* The burst has overstayed, so the job must fail. */
};

static inline bool slice_is_over(const struct slice *slice) {
    return !HAS_THREADS && slice->end && system_now() >= slice->end;
}

/* Returns whether a burst that cannot be cut, although its slice is over, must now be stopped. The time
 * counts from the first call. It starts again when this returns true, so that the cleanups get as long. */
static inline bool slice_overstays(struct slice *slice) {
    uint64_t now = system_now();
    bool overstays = slice->patience && now > slice->patience;
    if (overstays || !slice->patience)
        slice->patience = now + LONGEST_OVERSTAY_SECONDS * UINT64_C(1000000000);
    slice->overstayed |= overstays;
    return overstays;
}

/* ---- The record of a job ---- */

enum burst_end {
    BURST_FINISHED,    /* The job is over, and is posted. */
    BURST_HANDED_BACK, /* The job is posted, and runs again after job_start_burst. */
    BURST_BLOCKED,     /* The job has set `blocker`, and runs again when that no longer blocks it. */
    BURST_SLICED,      /* The burst was cut. The job runs again when the other jobs have had a slice. */
};

enum job_state { JOB_IDLE, JOB_RUNNABLE, JOB_QUEUED, JOB_RUNNING, JOB_PARKED, JOB_POSTED };

/* A blocker is what a blocked job waits for, such as an empty channel. */
struct blocker {
    struct list *parked; /* The job waits in this list. */
    /* Returns whether the job must still wait. */
    bool (*still_blocks_locked)(struct list *parked);
    uint64_t deadline; /* If this is not 0, the job runs again at this system_now in any case. */
};

enum { SPAN_NAME_SIZE = 128 };

/* A traced job posts this record of each burst for the trace hook. The receiver frees it. */
struct burst_span {
    struct post post;
    uint64_t start, elapsed, thread;
    char name[SPAN_NAME_SIZE];
};

struct corort_job {
    /* These fields are not zeroed, since most jobs use only `link`. */
    char span_name[SPAN_NAME_SIZE];
    struct thread own_thread;
    struct condition wakeup; /* The thread of a dedicated job waits on this between bursts. */
    struct blocker blocker;
    struct list link; /* The link in hub->jobs. */

    /* The remaining fields move between the caches of two cores, so they are kept few. The creator of the job
     * sets this first group. */
    struct hub *hub;
    enum burst_end (*run)(struct corort_job *job); /* Runs one burst. */
    void (*free)(struct corort_job *job);          /* Frees the record that contains this struct. */
    uint64_t number;                               /* How many jobs the runtime started before this one. */
    bool dedicated;
    bool pokes;     /* To stop a running burst, its thread is poked (base/platform.h). */
    bool is_traced; /* Each burst is timed, and posts a burst_span with `span_name`. */

    atomic_bool cancelled, has_progress;
    atomic_int stop; /* This asks running Lua code to stop. The worker clears it to run the cleanups. */

    /* A burst writes these fields, and the runtime's thread reads them once the job is posted. */
    enum burst_end end;
    uint64_t within_span; /* A time inside the job's last burst_span, or 0. */
    struct slice slice;

    /* The hub's lock guards these fields, with the exception that the top of this file gives. */
    struct post post;  /* Its link is in the list that `state` implies. */
    struct list timed; /* The link in hub->timed, while the job is parked with a deadline. */
    enum job_state state;
    bool started;           /* A burst has begun. */
    bool abandoned;         /* The runtime has gone. A running job then frees itself, and any other is in
                               `unfinished`. */
    bool lost;              /* The job was under way at a fork, and this is the child. */
    platform_thread thread; /* The thread of the latest burst. */
    double done, total;     /* The progress that the job last reported. */
};

/* ---- Starting and ending a job ---- */

/* Adds a new job to its hub, as idle. The fields from `hub` to `is_traced` must be set, and all later fields
 * must be zero. Returns false if the system refuses memory, a thread or an event loop. */
bool job_open(struct corort_job *job);
/* Makes a job that has arrived with BURST_FINISHED new again. Returns false if the system refuses, and the
 * job then stays finished. */
bool job_reopen(struct corort_job *job);
/* Frees a job that has arrived with BURST_FINISHED. */
void job_free(struct corort_job *job);

/* Starts the next burst of an idle job. If many bursts are started together, the later ones are held back so
 * that they can be queued in groups. */
void job_start_burst(struct corort_job *job);
/* Queues the bursts that job_start_burst has held back. Call it whenever scripts have run. */
void job_flush_starts(struct hub *hub);
/* Queues all runnable jobs, and the parked jobs whose deadline has passed, and submits requests for them. */
void job_dispatch(struct hub *hub);
/* Makes a job idle that has been taken from the mail. */
void job_arrive(struct corort_job *job);

/* Asks the job to stop, and does not wait for that. The job will be posted as finished, after a last burst if
 * it had started. */
void job_cancel(struct corort_job *job);

/* Makes the jobs in a blocker's list runnable, and returns whether there were any. Any thread may call this.
 * The runtime's thread must then call job_dispatch, after it has unlocked. */
bool job_unpark_locked(struct list *parked, bool on_runtime_thread);

/* ---- Queries and progress ---- */

/* Tells a burst whether it is running on the runtime's thread. If so, it must not wait for that thread. */
static inline bool job_is_sliced(const struct corort_job *job) {
    return job->slice.end;
}

/* Returns how many jobs are in a burst. */
size_t job_count_running(struct hub *hub);

/* Any thread may call these four functions. */

bool job_is_parked(const struct corort_job *job);
/* Returns whether any pool job is waiting for a worker thread. */
bool job_any_queued(struct hub *hub);
void job_set_progress(struct corort_job *job, double done, double total);
void job_get_progress(struct corort_job *job, double *done, double *total);

/* ---- Shutdown and forks ---- */

/* Asks every job to stop once more, which interrupts the cleanups that are still running. */
void job_stop_all_again(struct hub *hub);
/* Takes every job out of the hub. All must have been cancelled. A running job will free itself when its burst
 * ends. A job that is between two bursts is kept for job_free_unfinished, and any other is freed now. Returns
 * whether any job is left running, or was lost in a fork. */
bool job_abandon_all(struct hub *hub);
/* Frees the jobs that job_abandon_all found between two bursts. That runs their finalizers, which may never
 * return, so another thread may call this. */
void job_free_unfinished(struct hub *hub);
/* Returns whether a job that any runtime of this process abandoned is still running. Any thread may call
 * this. */
bool job_any_left_behind(void);

/* In a forked child, marks the parent's jobs as lost and takes them out of the hub. The functions that open,
 * start, dispatch, unpark, cancel and free jobs do this themselves. */
void job_notice_fork(struct hub *hub);

/* ---- Asking for a garbage collection ---- */

/* Asks the runtime's thread to collect its garbage. A burst calls this on its worker thread when the memory
 * limit has refused it. The call waits for the next frame, but gives up if the job is cancelled or the
 * request is a second old. */
void collection_ask(struct corort_job *job);
/* Lets the waiting workers go on. The runtime's thread calls this when it has handled a POST_COLLECTION. */
void collection_done(struct hub *hub);

#endif
