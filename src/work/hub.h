/* The hub is what a runtime shares with its other threads: the executor, the queues of jobs, the mail, and
 * the one lock that guards jobs and shared channels.
 *
 * Other threads never touch the scheduler or the runtime's Lua state. They send mail instead: each item is a
 * post, which the runtime's thread opens when a frame begins.
 *
 *     any thread --hub_post_locked--> inbox --hub_collect--> collected --> lua/jobs/mail.c
 *
 * The hub is reference-counted. Each job, promise and shared object holds a reference, so the hub outlives
 * the runtime while any of those remains.
 *
 * Only the runtime's thread may call these functions, unless a comment says otherwise. */
#ifndef CORORT_WORK_HUB_H
#define CORORT_WORK_HUB_H

#include "base/platform.h"
#include "work/executor.h"
#include "work/system.h"

enum { WORKER_STACK_SIZE = 8 << 20 };

enum post_kind { POST_JOB, POST_CHANNEL, POST_PROMISE, POST_SPAN, POST_COLLECTION, POST_CODE_REQUEST };

/* A post is a member of the thing that it announces, and `kind` gives the type of that thing. */
struct post {
    struct list link;
    enum post_kind kind;
};

/* A job or a promise is "held" while the game may be taken back to a time when it was under way. Its record
 * then stays, with its result. Only the runtime's thread uses this. */
struct hold {
    uint32_t count;
    bool has_arrived;      /* The other thread is done with the record. */
    uint64_t frame, order; /* When the game first had the result. `order` is 0 until then. */
};

struct hub {
    struct memory memory;
    uint64_t created_at;
    struct executor *executor;
    uint64_t job_budget; /* The nanoseconds that executor_poll is given. */
    bool is_hosted;      /* Requests go to the host's job system, and not to the executor. */
    /* The hub calls job.c through these two pointers, which are NULL until the first job is opened. */
    void (*run_request)(struct hub *hub, struct request *request);
    void (*dispatch)(struct hub *hub);
    /* lua/jobs/workers.c keeps its state here, and gives a function that frees it with the hub. */
    void *workers;
    void (*free_workers)(struct hub *hub);

    /* Worker threads write the fields between the two gaps, so those get cache lines of their own. */
    char gap_before[CACHE_LINE];
    atomic_bool has_mail; /* The inbox is not empty. */
    atomic_bool woken;    /* hub_wake has been called, and hub_sleep has not seen that yet. */
    /* This count, plus `uncounted`, is the number of jobs that are runnable, queued or running. */
    atomic_size_t running;
    /* No job in `timed` has an earlier deadline than this. It is 0 if that list is empty. */
    _Atomic(uint64_t) first_timeout;
    atomic_size_t promises; /* The number of promises that the host has yet to settle. */

    /* The lock guards the fields from here to the next gap, except as struct hosted says. */
    struct mutex lock;
    size_t queued_bytes;                /* The bytes in all shared channels. */
    size_t search_steps, search_credit; /* These two pace the search for cycles; see channel.c. */
    struct {
        struct post post;
        uint64_t asked_at; /* This is 0 unless a worker has asked for a collection; see collection_ask. */
    } collection;
    struct condition changed; /* The runtime's thread waits on this during a shutdown. */
    struct list inbox;
    struct list runnable;    /* Pool jobs that wait for job_dispatch. */
    struct list channels;    /* All shared channels. */
    struct list queued;      /* Pool jobs that wait for a request to take them. */
    size_t queued_bursts;    /* The length of `queued`. */
    size_t waiting_requests; /* Requests that have been made and have not begun. */
    struct list timed;       /* Parked jobs whose blocker has a deadline. */
    struct hosted hosted;
    bool closing; /* A shutdown is waiting for mail, so each post signals `changed`. */
    bool closed;  /* hub_seal has been called. */
    struct {
        void (*run)(struct hub *hub);
        bool done, left_behind;
    } aside; /* The state of hub_run_aside. */
    char gap_after[CACHE_LINE];

    atomic_size_t references;
    struct fork_watch forks;

    /* Only the runtime's thread uses the remaining fields, so they need no lock. */
    struct list jobs;          /* All open jobs that are neither lost nor abandoned. */
    struct list host_promises; /* Those that the game is waiting for the host to settle. */
    uint64_t arrivals;         /* The last `order` of a struct hold. */
    struct list collected;     /* Mail that has not been opened yet. */
    struct list unsent;        /* Pool jobs that have been started since the last dispatch. */
    /* This counts those starts. Adding each to `running` would take that cache line from the workers. */
    size_t uncounted;
    struct spares spare_jobs;
    struct list unfinished; /* Jobs that job_abandon_all hands to the thread of job_free_unfinished. */
    size_t recent_starts;   /* Bursts of pool jobs that have been started since job_flush_starts. */
    bool forked;            /* This is a forked child, and the parent's jobs are not yet marked as lost. */
    bool lost_jobs;         /* Some job was lost in a fork. */
};

/* ---- Creating and closing ---- */

/* Returns NULL on failure. To dispose of a hub, call hub_seal, hub_close and hub_release, in that order. */
struct hub *hub_create(allocate_fn allocate, void *user, size_t limit, void *host_loop);
/* Sends all requests to the host's job system. Call it before the first job is opened. */
void hub_use_job_system(struct hub *hub, struct job_system system);
/* Any thread may call this. */
void hub_retain(struct hub *hub);
/* Frees the hub with its last reference. Any thread may call this. */
void hub_release(struct hub *hub);

/* Calls `function` on a new thread, and waits for it until `deadline`. Returns false if the thread had to be
 * left running. If no thread can be started, the call is made on this one. A hub can do this only once. */
bool hub_run_aside(struct hub *hub, void (*function)(struct hub *hub), uint64_t deadline);

/* Marks the hub as closed, after which nothing may be posted, and moves the inbox to `collected`. */
void hub_seal(struct hub *hub);
/* Closes the executor. The hub must be sealed and have no jobs. Returns false if the host's job system still
 * has a request to run. */
bool hub_close(struct hub *hub);

/* ---- Requests ---- */

/* These functions are like those in executor.h, but use the host's job system if there is one. */

/* Also starts the executor's pool, if that is needed. */
bool hub_reserve_request(struct hub *hub);
struct request *hub_new_request(struct hub *hub);
void hub_submit(struct hub *hub);

/* ---- Mail ---- */

/* Adds a post to the inbox, and calls hub_notify_locked if `notify` is set. The end of a request wakes the
 * runtime's thread too, so a post from a request may do without. Any thread may call this. */
void hub_post_locked(struct hub *hub, struct post *post, bool notify);
/* Wakes the runtime's thread, so that it dispatches jobs and looks for mail. Any thread may call this. */
void hub_notify_locked(struct hub *hub);

/* Dispatches jobs, takes back the requests that are over, and moves the inbox to `collected`. In a build
 * without threads, this also runs bursts for up to `job_budget`. */
void hub_collect(struct hub *hub);

static inline void hub_note_arrival(struct hub *hub, struct hold *hold, uint64_t frame) {
    if (hold->order) return;
    hold->frame = frame;
    hold->order = ++hub->arrivals;
}

static inline bool hub_has_running_jobs(struct hub *hub) {
    return atomic_load(&hub->running) + hub->uncounted;
}

/* Returns whether there is mail in the inbox, or another thread may still send some. */
static inline bool hub_expects_mail(struct hub *hub) {
    return hub_has_running_jobs(hub) || atomic_load(&hub->promises) || atomic_load(&hub->has_mail) ||
           atomic_load(&hub->first_timeout);
}

/* ---- Sleeping ---- */

/* Returns the seconds until jobs or mail need a call of hub_collect or hub_sleep. That may be INFINITY. */
double hub_next_wake(struct hub *hub);

/* Sleeps until system_now() reaches `deadline`, or hub_wake is called, or, with `until_mail`, there is mail.
 * Jobs are dispatched meanwhile. */
void hub_sleep(struct hub *hub, uint64_t deadline, bool until_mail);
/* Waits for mail, at most until `deadline` or until jobs must be dispatched. This is for a shutdown, which
 * may not run the event loop. */
void hub_await_mail(struct hub *hub, uint64_t deadline);
/* Ends the current or the next hub_sleep. Any thread may call this, and so may a signal handler. */
void hub_wake(struct hub *hub);

#endif
