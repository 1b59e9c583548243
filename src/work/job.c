/* job.h has a drawing of a job's states, and the rules for the lock. */
#include "work/job.h"
#include "base/compiler.h"

#include <string.h>

enum {
    BURSTS_SENT_SINGLY = 32,  /* job_start_burst dispatches this many bursts one by one. */
    BURSTS_IN_A_GROUP = 256,  /* After those, it dispatches them in groups of this size. */
    BURSTS_IN_A_REQUEST = 32, /* A request runs this many bursts between checks of its age. */
    /* Extra requests let idle threads join in. A long series of starts gets fewer, as its jobs tend to be
       small. */
    SPARE_REQUESTS = 32,
    SPARE_REQUESTS_IN_A_SERIES = 8,
};

/* A request that is younger than this at the check goes on for another BURSTS_IN_A_REQUEST bursts. */
static const uint64_t YOUNG_REQUEST_NS = 500000;

/* This counts the jobs, of all runtimes, that were abandoned while running and have not freed themselves. */
static atomic_size_t jobs_left_behind;

static struct corort_job *job_of_post(struct list *link) {
    return CONTAINER_OF(link, struct corort_job, post.link);
}

static void destroy(struct corort_job *job) {
    struct hub *hub = job->hub;
    if (job->dedicated) condition_close(&job->wakeup);
    job->free(job);
    hub_release(hub);
}

static void destroy_left_behind(struct corort_job *job) {
    destroy(job);
    atomic_fetch_sub(&jobs_left_behind, 1);
}

/* ---- Changes of state ---- */

/* Takes the job out of the lists of its current state. The caller gives it a new state. */
static void unlink_job_locked(struct corort_job *job) {
    if (job->state == JOB_QUEUED && !job->dedicated) job->hub->queued_bursts--;
    list_remove(&job->post.link);
    if (list_empty(&job->timed)) return;
    list_remove(&job->timed);
    if (list_empty(&job->hub->timed)) atomic_store(&job->hub->first_timeout, 0);
}

/* The job must be idle or parked. A dedicated job needs no request, so it becomes queued at once. */
static void make_runnable_locked(struct corort_job *job) {
    atomic_fetch_add(&job->hub->running, 1);
    unlink_job_locked(job);
    if (job->dedicated) {
        job->state = JOB_QUEUED;
        condition_signal(&job->wakeup);
    } else {
        job->state = JOB_RUNNABLE;
        list_append(&job->hub->runnable, &job->post.link);
    }
}

static void note_timeout_locked(const struct corort_job *job) {
    uint64_t first = atomic_load(&job->hub->first_timeout);
    if (!first || job->blocker.deadline < first)
        atomic_store(&job->hub->first_timeout, job->blocker.deadline);
}

static void park_locked(struct corort_job *job) {
    job->state = JOB_PARKED;
    list_append(job->blocker.parked, &job->post.link);
    if (!job->blocker.deadline) return;
    list_append(&job->hub->timed, &job->timed);
    note_timeout_locked(job);
    hub_notify_locked(job->hub); /* The runtime's thread may have planned to sleep past the deadline. */
}

static void post_locked(struct corort_job *job, bool notify) {
    job->state = JOB_POSTED;
    hub_post_locked(job->hub, &job->post, notify);
}

/* Finishes a job that is not running, without another burst. The thread of a dedicated job then exits. */
static void withdraw_locked(struct corort_job *job) {
    if (job->state == JOB_QUEUED || job->state == JOB_RUNNABLE) atomic_fetch_sub(&job->hub->running, 1);
    unlink_job_locked(job);
    job->end = BURST_FINISHED;
    if (job->dedicated) condition_signal(&job->wakeup);
}

/* ---- Forks ---- */

/* A job that was posted before the fork stays in the mail, so the child still gets its results. */
static void lose_all_locked(struct hub *hub) {
    hub->forked = false;
    while (!list_empty(&hub->jobs)) {
        struct corort_job *job = CONTAINER_OF(list_pop(&hub->jobs), struct corort_job, link);
        hub->lost_jobs = job->lost = true;
        if (job->state != JOB_POSTED) unlink_job_locked(job);
    }
    atomic_store(&hub->running, 0);
    hub->uncounted = hub->waiting_requests = 0;
}

void job_notice_fork(struct hub *hub) {
    if (LIKELY(!hub->forked)) return;
    mutex_lock(&hub->lock);
    lose_all_locked(hub);
    mutex_unlock(&hub->lock);
}

static bool is_lost(struct corort_job *job) {
    job_notice_fork(job->hub);
    return job->lost;
}

/* ---- Running bursts, on a worker thread ---- */

/* A thread may have the signal for pokes blocked, so it unblocks that for the jobs that use pokes. Changing
 * the signal mask costs as much as a small job, so consecutive bursts on a thread share one change. */
struct poke_mask {
    bool unblocked;   /* unblock_pokes has been called, and restore_pokes has not followed. */
    bool was_blocked; /* The signal was blocked before that call. */
};

static void unblock_pokes(struct poke_mask *mask) {
    if (!mask->unblocked) *mask = (struct poke_mask){true, platform_unblock_pokes()};
}

/* If `was_poked` is set, this also lets any pending poke arrive, so that it cannot disturb later code. */
static void restore_pokes(struct poke_mask *mask, bool was_poked) {
    if (mask->unblocked && (mask->was_blocked || was_poked)) platform_restore_pokes(mask->was_blocked);
    mask->unblocked = false;
}

/* Without memory, the span is left out of the trace. */
static void post_span_locked(struct corort_job *job, uint64_t start) {
    struct burst_span *span = memory_zeroed(&job->hub->memory, sizeof *span);
    if (!span) return;
    *span = (struct burst_span){{.kind = POST_SPAN}, start, system_now() - start, job->thread, ""};
    job->within_span = start + span->elapsed / 2;
    memcpy(span->name, job->span_name, sizeof span->name);
    hub_post_locked(job->hub, &span->post, false);
}

/* job->run works without the lock, so the job may have been cancelled, or its blocker may have changed, since
 * it decided to wait. Neither event wakes a job that is still running, so the worker must check for both. */
static bool must_run_again_locked(struct corort_job *job) {
    if (job->end == BURST_FINISHED) return false;
    if (atomic_load(&job->cancelled)) return true;
    return job->end == BURST_BLOCKED && !job->blocker.still_blocks_locked(job->blocker.parked);
}

/* Moves a running job to the state that the end of its burst asks for. */
static void leave_running_locked(struct corort_job *job) {
    struct hub *hub = job->hub;
    if (job->end == BURST_SLICED) {
        job->state = JOB_RUNNABLE;
        list_append(&hub->runnable, &job->post.link);
        hub_notify_locked(hub);
        return;
    }
    if (job->end == BURST_BLOCKED)
        park_locked(job);
    else
        post_locked(job, job->dedicated); /* For a pool job, run_queued_bursts sees to the wakeup. */
    atomic_fetch_sub(&hub->running, 1);
}

/* Runs a burst of a queued job that is in no list, and releases the lock meanwhile. Returns true if the job
 * has been abandoned. It has then finished, and the caller must destroy it after unlocking. */
static bool run_burst_locked(struct corort_job *job, struct poke_mask *mask) {
    struct hub *hub = job->hub;
    INVARIANT(job->state == JOB_QUEUED);
    job->state = JOB_RUNNING;
    job->started = true;
    job->thread = platform_this_thread();
    uint64_t span_start = job->is_traced ? system_now() : 0;
    do {
        mutex_unlock(&hub->lock);
        if (job->pokes)
            unblock_pokes(mask);
        else
            restore_pokes(mask, false);
        job->slice.cut = false;
        job->end = job->run(job);
        mutex_lock(&hub->lock);
    } while (must_run_again_locked(job));
    /* Cancelling may have poked this thread, and the poke must not reach the next job. */
    if (atomic_load(&job->cancelled)) restore_pokes(mask, true);
    if (job->abandoned) return true;
    if (span_start) post_span_locked(job, span_start);
    leave_running_locked(job);
    return false;
}

/* Without threads, each burst needs its own slice. A host's job system also gets one request for each, so
 * that it does the scheduling. */
static size_t bursts_in_a_request(const struct hub *hub) {
    return HAS_THREADS && !hub->is_hosted ? BURSTS_IN_A_REQUEST : 1;
}

/* Returns whether a request that has run `done` bursts should end. Its age counts from the end of its first
 * burst, and only if another burst is waiting, so a request for a single burst never reads the clock. */
static bool request_is_over(const struct hub *hub, size_t done, uint64_t *began) {
    size_t bursts = bursts_in_a_request(hub);
    if (bursts == 1) return done > 0;
    if (done == 1) *began = system_now();
    return done && done % bursts == 0 && system_now() - *began > YOUNG_REQUEST_NS;
}

/* This is what every request does. A request belongs to no job: it takes whichever bursts are first in the
 * queue, so no burst waits for one particular thread. It ends once it is no longer young, so that other users
 * of the pool get a thread too. The end of a request wakes the runtime's thread. */
static void run_queued_bursts(struct hub *hub, struct request *request) {
    struct corort_job *abandoned = NULL;
    struct poke_mask mask = {0};
    uint64_t began = 0;
    mutex_lock(&hub->lock);
    /* The request that starts the pool is not counted, so the count may be 0 already. */
    if (hub->waiting_requests) hub->waiting_requests--;
    for (size_t done = 0; !abandoned && hub->queued_bursts && !request_is_over(hub, done, &began); done++) {
        struct corort_job *job = job_of_post(hub->queued.next);
        unlink_job_locked(job);
        /* The next burst may be long. The mail of the previous burst must not wait for it, and neither must
         * queued bursts that have no request left. Only the runtime's thread can make more requests. */
        if (done || (hub->queued_bursts && !hub->waiting_requests)) hub_notify_locked(hub);
        job->slice = (struct slice){.end = request->slice_end};
        if (run_burst_locked(job, &mask)) abandoned = job;
    }
    mutex_unlock(&hub->lock);
    restore_pokes(&mask, false);
    if (abandoned) destroy_left_behind(abandoned);
}

/* This is the thread of a dedicated job. job_free joins it, unless the job was abandoned while running. */
static void run_dedicated(void *argument) {
    struct corort_job *job = argument;
    struct hub *hub = job->hub;
    bool abandoned = false;
    struct poke_mask mask = {0};
    mutex_lock(&hub->lock);
    while (!abandoned && job->end != BURST_FINISHED) {
        if (job->state == JOB_QUEUED)
            abandoned = run_burst_locked(job, &mask);
        else
            condition_wait(&job->wakeup, &hub->lock);
    }
    mutex_unlock(&hub->lock);
    if (!abandoned) return;
    platform_detach_this_thread();
    destroy_left_behind(job);
}

/* ---- Queueing bursts, on the runtime's thread ---- */

/* Unparks the jobs whose deadline has passed, and finds the next deadline. */
static void end_timeouts_locked(struct hub *hub) {
    uint64_t now = system_now();
    if (now < atomic_load(&hub->first_timeout)) return;
    atomic_store(&hub->first_timeout, 0);
    for (struct list *link = hub->timed.next, *next; link != &hub->timed; link = next) {
        next = link->next;
        struct corort_job *job = CONTAINER_OF(link, struct corort_job, timed);
        if (job->blocker.deadline <= now)
            make_runnable_locked(job);
        else
            note_timeout_locked(job);
    }
}

/* Returns how many requests should be waiting for a queue of this many bursts. That is enough to run them
 * all, and some more for idle threads, but at most one for each burst. Each request may wake a thread, which
 * is costly. So while more starts are expected, one request is enough, and job_flush_starts adds the rest. */
static size_t requests_wanted(const struct hub *hub, size_t bursts, bool more_to_come) {
    size_t per_request = bursts_in_a_request(hub);
    size_t spare = hub->recent_starts > BURSTS_SENT_SINGLY ? SPARE_REQUESTS_IN_A_SERIES : SPARE_REQUESTS;
    size_t wanted = more_to_come && per_request > 1 ? 1 : spare + bursts / per_request;
    return wanted < bursts ? wanted : bursts;
}

/* Makes the requests that a queue of this many bursts still lacks. Returns false if there is no memory. */
static bool add_requests_locked(struct hub *hub, size_t bursts, bool more_to_come) {
    size_t wanted = requests_wanted(hub, bursts, more_to_come);
    for (; hub->waiting_requests < wanted; hub->waiting_requests++)
        if (!hub_new_request(hub)) return false;
    return true;
}

/* If there is no memory for a request, the job stays runnable until the next call. */
static NOINLINE void send_bursts(struct hub *hub, bool more_to_come) {
    job_notice_fork(hub);
    mutex_lock(&hub->lock);
    list_take(&hub->runnable, &hub->unsent);
    if (hub->uncounted) atomic_fetch_add(&hub->running, hub->uncounted);
    hub->uncounted = 0;
    if (UNLIKELY(!list_empty(&hub->timed))) end_timeouts_locked(hub);
    while (!list_empty(&hub->runnable) && add_requests_locked(hub, hub->queued_bursts + 1, more_to_come)) {
        struct corort_job *job = job_of_post(list_pop(&hub->runnable));
        job->state = JOB_QUEUED;
        list_append(&hub->queued, &job->post.link);
        hub->queued_bursts++;
    }
    /* Even if no job was added, the bursts that were queued earlier may have run out of requests. */
    add_requests_locked(hub, hub->queued_bursts, more_to_come);
    mutex_unlock(&hub->lock);
    hub_submit(hub);
}

void job_dispatch(struct hub *hub) {
    send_bursts(hub, false);
}

/* Waking a pool thread costs more than a small job, and a thread that gets its jobs one by one falls asleep
 * after each. So once a series of starts has given every thread some work, the rest are sent in groups. */
void job_start_burst(struct corort_job *job) {
    struct hub *hub = job->hub;
    if (is_lost(job)) return;
    if (job->dedicated) {
        mutex_lock(&hub->lock);
        make_runnable_locked(job);
        mutex_unlock(&hub->lock);
        return;
    }
    hub->uncounted++;
    job->state = JOB_RUNNABLE;
    list_append(&hub->unsent, &job->post.link);
    bool in_groups = ++hub->recent_starts > BURSTS_SENT_SINGLY;
    if (!in_groups || hub->recent_starts % BURSTS_IN_A_GROUP == 0) send_bursts(hub, in_groups);
}

void job_flush_starts(struct hub *hub) {
    if (hub->recent_starts > BURSTS_SENT_SINGLY) job_dispatch(hub);
    hub->recent_starts = 0;
}

/* ---- Opening, waking, cancelling and freeing ---- */

bool job_open(struct corort_job *job) {
    job->end = BURST_HANDED_BACK; /* A zero would mean that the job has finished. */
    job->total = 1;
    job->dedicated &= HAS_THREADS;
    list_init(&job->post.link);
    list_init(&job->timed);
    job_notice_fork(job->hub);
    if (!job->hub->dispatch) {
        job->hub->run_request = run_queued_bursts;
        job->hub->dispatch = job_dispatch;
    }
    if (job->dedicated) {
        if (!condition_open(&job->wakeup)) return false;
        if (!thread_start(&job->own_thread, WORKER_STACK_SIZE, run_dedicated, job)) {
            condition_close(&job->wakeup);
            return false;
        }
    } else if (!hub_reserve_request(job->hub)) {
        return false;
    }
    hub_retain(job->hub);
    list_append(&job->hub->jobs, &job->link);
    return true;
}

bool job_reopen(struct corort_job *job) {
    if (is_lost(job)) return false;
    if (job->dedicated) {
        thread_join(&job->own_thread);
        condition_close(&job->wakeup);
    }
    list_remove(&job->link);
    memset((void *)&job->cancelled, 0, sizeof *job - offsetof(struct corort_job, cancelled));
    if (job_open(job)) {
        hub_release(job->hub);
        return true;
    }
    job->dedicated = false;
    job->end = BURST_FINISHED;
    list_append(&job->hub->jobs, &job->link);
    return false;
}

/* Only a dedicated job needs the lock, because its thread reads the state whenever it wakes. */
void job_arrive(struct corort_job *job) {
    if (job->dedicated) mutex_lock(&job->hub->lock);
    job->state = JOB_IDLE;
    if (job->dedicated) mutex_unlock(&job->hub->lock);
}

bool job_unpark_locked(struct list *parked, bool on_runtime_thread) {
    if (list_empty(parked)) return false;
    struct hub *hub = job_of_post(parked->next)->hub;
    if (on_runtime_thread && UNLIKELY(hub->forked)) lose_all_locked(hub);
    if (!on_runtime_thread) hub_notify_locked(hub); /* Only the runtime's thread can dispatch the jobs. */
    while (!list_empty(parked)) make_runnable_locked(job_of_post(parked->next));
    return true;
}

static void stop_locked(struct corort_job *job) {
    atomic_store(&job->stop, 1);
    atomic_store(&job->cancelled, true);
    if (job->state == JOB_RUNNING && job->pokes) platform_poke(job->thread);
}

/* A job that has not started is withdrawn. One that has, and is runnable, queued or running, will see
 * `cancelled` by itself. If a posted job has not finished, its receiver starts the last burst. */
void job_cancel(struct corort_job *job) {
    struct hub *hub = job->hub;
    if (is_lost(job)) return;
    mutex_lock(&hub->lock);
    stop_locked(job);
    if (!job->started && job->state != JOB_POSTED) {
        withdraw_locked(job);
        post_locked(job, true);
    } else if (job->state == JOB_IDLE || job->state == JOB_PARKED) {
        make_runnable_locked(job);
    }
    mutex_unlock(&hub->lock);
    job_dispatch(hub);
}

void job_free(struct corort_job *job) {
    if (is_lost(job)) return;
    list_remove(&job->link);
    if (job->dedicated) thread_join(&job->own_thread);
    destroy(job);
}

/* ---- Queries and progress ---- */

bool job_is_parked(const struct corort_job *job) {
    mutex_lock(&job->hub->lock);
    bool parked = job->state == JOB_PARKED;
    mutex_unlock(&job->hub->lock);
    return parked;
}

size_t job_count_running(struct hub *hub) {
    size_t count = 0;
    mutex_lock(&hub->lock);
    for (struct list *link = hub->jobs.next; link != &hub->jobs; link = link->next)
        count += CONTAINER_OF(link, struct corort_job, link)->state == JOB_RUNNING;
    mutex_unlock(&hub->lock);
    return count;
}

bool job_any_queued(struct hub *hub) {
    mutex_lock(&hub->lock);
    bool any = hub->queued_bursts;
    mutex_unlock(&hub->lock);
    return any;
}

void job_set_progress(struct corort_job *job, double done, double total) {
    mutex_lock(&job->hub->lock);
    job->done = done;
    job->total = total;
    atomic_store(&job->has_progress, true);
    mutex_unlock(&job->hub->lock);
}

void job_get_progress(struct corort_job *job, double *done, double *total) {
    mutex_lock(&job->hub->lock);
    *done = job->done;
    *total = job->total;
    mutex_unlock(&job->hub->lock);
}

/* ---- Shutdown ---- */

void job_stop_all_again(struct hub *hub) {
    mutex_lock(&hub->lock);
    for (struct list *link = hub->jobs.next; link != &hub->jobs; link = link->next)
        stop_locked(CONTAINER_OF(link, struct corort_job, link));
    mutex_unlock(&hub->lock);
}

bool job_abandon_all(struct hub *hub) {
    bool any_left = hub->lost_jobs;
    struct list to_free;
    list_init(&to_free);
    mutex_lock(&hub->lock);
    while (!list_empty(&hub->jobs)) {
        struct corort_job *job = CONTAINER_OF(list_pop(&hub->jobs), struct corort_job, link);
        /* A dedicated job that is queued counts as running, because its thread has already been woken. */
        if (job->state == JOB_RUNNING || (job->state == JOB_QUEUED && job->dedicated)) {
            any_left = job->abandoned = true;
            atomic_fetch_add(&jobs_left_behind, 1);
            continue;
        }
        job->abandoned = job->started && job->end != BURST_FINISHED;
        withdraw_locked(job);
        list_append(job->abandoned ? &hub->unfinished : &to_free, &job->link);
    }
    mutex_unlock(&hub->lock);
    while (!list_empty(&to_free)) job_free(CONTAINER_OF(list_pop(&to_free), struct corort_job, link));
    return any_left;
}

void job_free_unfinished(struct hub *hub) {
    while (!list_empty(&hub->unfinished))
        job_free(CONTAINER_OF(list_pop(&hub->unfinished), struct corort_job, link));
}

bool job_any_left_behind(void) {
    return atomic_load(&jobs_left_behind);
}

/* ---- Asking for a garbage collection ---- */

static const uint64_t LONGEST_COLLECTION_WAIT_NS = 1000000000, COLLECTION_POLL_NS = 500000;

/* All workers that ask before the next frame share one post. Nothing signals `pause`: the wait on it is only
 * a way to sleep without the lock. */
void collection_ask(struct corort_job *job) {
    struct hub *hub = job->hub;
    struct condition pause;
    if (!condition_open(&pause)) return;
    mutex_lock(&hub->lock);
    if (!hub->collection.asked_at && !hub->closed) {
        hub->collection.asked_at = system_now();
        hub->collection.post.kind = POST_COLLECTION;
        hub_post_locked(hub, &hub->collection.post, true);
    }
    uint64_t asked_at = hub->collection.asked_at;
    while (asked_at && hub->collection.asked_at == asked_at && !atomic_load(&job->cancelled) &&
           system_now() < asked_at + LONGEST_COLLECTION_WAIT_NS)
        condition_wait_for(&pause, &hub->lock, COLLECTION_POLL_NS);
    mutex_unlock(&hub->lock);
    condition_close(&pause);
}

void collection_done(struct hub *hub) {
    mutex_lock(&hub->lock);
    hub->collection.asked_at = 0;
    mutex_unlock(&hub->lock);
}
