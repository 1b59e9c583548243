/* Where a runtime meets its other threads: the executor, the inbox, and the one lock that guards jobs and
 * shared channels. It is counted, and outlives the runtime while any of them remains. */
#ifndef CORORT_WORK_HUB_H
#define CORORT_WORK_HUB_H

#include "base/platform.h"
#include "work/executor.h"
#include "work/system.h"

enum { WORKER_STACK_SIZE = 8 << 20 };

enum post_kind { POST_JOB, POST_CHANNEL, POST_PROMISE, POST_SPAN, POST_COLLECTION };

/* Something for the runtime's thread to see to when a frame begins. */
struct post {
    struct list link;
    enum post_kind kind;
};

struct hub {
    struct memory memory;
    uint64_t created_at;
    struct executor *executor;
    uint64_t job_budget; /* for executor_poll */
    bool is_hosted;
    /* What job.c does for the executor; set by the first job. */
    void (*run_burst)(struct hub *hub, struct request *request);
    void (*dispatch)(struct hub *hub);
    /* What the layer above keeps for its workers, and how to free it with the hub. */
    void *workers;
    void (*free_workers)(struct hub *hub);

    /* The gaps keep what workers write off the cache lines that they only read, or never touch. */
    char gap_before[CACHE_LINE];
    atomic_bool has_mail, woken;
    atomic_size_t running;           /* jobs that are queued or running, less `uncounted` */
    _Atomic(uint64_t) first_timeout; /* no job in `timed` has an earlier one; 0 if there is none */
    atomic_size_t promises;          /* that the host has yet to settle */

    struct mutex lock;
    size_t queued_bytes, search_steps, search_credit; /* channel.c's */
    struct {
        struct post post;
        uint64_t asked_at; /* 0: it is not wanted */
    } collection;
    struct condition job_posted;
    struct list inbox, runnable, channels;
    struct list queued; /* bursts for the next requests to take */
    size_t queued_bursts, waiting_requests;
    struct list timed; /* parked jobs whose blocker has a deadline */
    struct hosted hosted;
    bool closing, closed;
    struct {
        void (*run)(struct hub *hub);
        bool done, left_behind;
    } aside;
    char gap_after[CACHE_LINE];

    atomic_size_t references;
    struct fork_watch forks;

    /* For the runtime's thread alone. */
    struct list jobs;
    struct list collected; /* mail that is yet to be opened */
    struct list unsent;    /* runnable jobs, until the next job_dispatch */
    size_t uncounted;      /* started since then. Adding each to `running` would take its line from workers */
    struct spares spare_jobs;
    struct list unfinished; /* jobs that were given up between bursts, for job_close_states */
    size_t burst;           /* bursts started since job_end_burst */
    bool forked;            /* this is a child process, and the jobs are yet to be told */
    bool lost_jobs;
};

/* Returns NULL on failure. hub_seal, hub_close and hub_release undo it. */
struct hub *hub_create(allocate_fn allocate, void *user, size_t limit, void *host_loop);
/* For before the first job. */
void hub_use_job_system(struct hub *hub, struct job_system system);
void hub_retain(struct hub *hub);
void hub_release(struct hub *hub);

static inline bool hub_has_running_jobs(struct hub *hub) {
    return atomic_load(&hub->running) + hub->uncounted;
}

/* Whether another thread may yet send something, or has. */
static inline bool hub_expects_mail(struct hub *hub) {
    return hub_has_running_jobs(hub) || atomic_load(&hub->promises) || atomic_load(&hub->has_mail) ||
           atomic_load(&hub->first_timeout);
}

/* Seconds until the runtime's thread must collect or sleep, for the sake of jobs or mail. May be INFINITY. */
double hub_next_wake(struct hub *hub);

/* Each goes to the host's job system if there is one, and else to the executor. */
bool hub_reserve_request(struct hub *hub);
struct request *hub_new_request(struct hub *hub);
void hub_submit(struct hub *hub);

/* With the lock held. `ring` ends a sleep; the executor does that by itself when a burst ends. */
void hub_post_locked(struct hub *hub, struct post *post, bool ring);
void hub_notify_locked(struct hub *hub);

/* Moves the inbox to `collected`. */
void hub_collect(struct hub *hub);

/* Sleeps until system_now() reaches `deadline`, mail arrives if `until_mail`, or hub_wake. */
void hub_sleep(struct hub *hub, uint64_t deadline, bool until_mail);
/* For a shutdown, which may not run the loop: waits until `deadline` at most for mail. */
void hub_await_mail(struct hub *hub, uint64_t deadline);
/* Safe in a signal handler. */
void hub_wake(struct hub *hub);

/* Calls `aside` on a thread of its own, and waits until `deadline`. False if it had to be left behind. */
bool hub_run_aside(struct hub *hub, void (*aside)(struct hub *hub), uint64_t deadline);

/* From now on nothing is posted, and jobs that are still out free themselves. Moves the inbox to `collected`.
 */
void hub_seal(struct hub *hub);
/* Lets go of the executor. False if the host's job system still has something to run. */
bool hub_close(struct hub *hub);

#endif
