#include "work/job.h"
#include "base/compiler.h"

#include <string.h>

enum { BURSTS_SENT_SINGLY = 32, BURSTS_IN_A_GROUP = 256, BURSTS_IN_A_REQUEST = 32, SPARE_REQUESTS = 8 };

/* A request that has had its bursts takes as many again if it is younger than this. */
static const uint64_t YOUNG_REQUEST_NS = 500000;

static atomic_size_t jobs_left_behind;

static struct corort_job *job_of_post(struct list *link) {
    return CONTAINER_OF(link, struct corort_job, post.link);
}

static void destroy(struct corort_job *job) {
    struct hub *hub = job->hub;
    if (job->dedicated) condition_close(&job->go);
    job->free(job);
    hub_release(hub);
}

static void destroy_left_behind(struct corort_job *job) {
    destroy(job);
    atomic_fetch_sub(&jobs_left_behind, 1);
}

bool job_any_left_behind(void) {
    return atomic_load(&jobs_left_behind);
}

static void leave_line_locked(struct corort_job *job) {
    if (job->state == JOB_QUEUED && !job->dedicated) job->hub->queued_bursts--;
    list_remove(&job->post.link);
    if (list_empty(&job->timed)) return;
    list_remove(&job->timed);
    if (list_empty(&job->hub->timed)) atomic_store(&job->hub->first_timeout, 0);
}

static void lose_all_locked(struct hub *hub) {
    hub->forked = false;
    while (!list_empty(&hub->jobs)) {
        struct corort_job *job = CONTAINER_OF(list_pop(&hub->jobs), struct corort_job, link);
        hub->lost_jobs = job->lost = true;
        if (job->state != JOB_POSTED) leave_line_locked(job);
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

static void post_locked(struct corort_job *job, bool ring) {
    job->state = JOB_POSTED;
    hub_post_locked(job->hub, &job->post, ring);
}

static void post_span_locked(struct corort_job *job, uint64_t start) {
    struct burst_span *span = memory_zeroed(&job->hub->memory, sizeof *span);
    if (!span) return;
    *span = (struct burst_span){{.kind = POST_SPAN}, start, system_now() - start, job->thread, ""};
    job->within_span = start + span->elapsed / 2;
    memcpy(span->name, job->span_name, sizeof span->name);
    hub_post_locked(job->hub, &span->post, false);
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
    hub_notify_locked(job->hub);
}

/* Changing a thread's signal mask costs as much as a small job, so the bursts of one request share that. */
struct hearing {
    bool begun, was_deaf;
};

static void unblock_pokes(struct hearing *hearing) {
    if (!hearing->begun) *hearing = (struct hearing){true, platform_unblock_pokes()};
}

static void restore_pokes(struct hearing *hearing, bool was_poked) {
    if (hearing->begun && (hearing->was_deaf || was_poked)) platform_restore_pokes(hearing->was_deaf);
    hearing->begun = false;
}

/* Entered and left with the lock held. Returns true if the caller must destroy the job. */
static bool run_burst_locked(struct corort_job *job, struct hearing *hearing) {
    struct hub *hub = job->hub;
    INVARIANT(job->state == JOB_QUEUED);
    job->state = JOB_RUNNING;
    job->started = true;
    job->thread = platform_this_thread();
    uint64_t start = job->is_traced ? system_now() : 0;
    for (bool again = true; again;) {
        mutex_unlock(&hub->lock);
        if (job->pokes)
            unblock_pokes(hearing);
        else
            restore_pokes(hearing, false);
        job->slice.cut = false;
        job->end = job->run(job);
        mutex_lock(&hub->lock);
        again = job->end != BURST_FINISHED &&
                (atomic_load(&job->cancelled) ||
                 (job->end == BURST_BLOCKED && !job->blocker.is_there_locked(job->blocker.parked)));
    }
    if (atomic_load(&job->cancelled)) restore_pokes(hearing, true);
    if (job->abandoned) return true;
    if (start) post_span_locked(job, start);
    if (job->end == BURST_SLICED) {
        job->state = JOB_RUNNABLE;
        list_append(&hub->runnable, &job->post.link);
        hub_notify_locked(hub);
        return false;
    }
    if (job->end == BURST_BLOCKED)
        park_locked(job);
    else
        post_locked(job, job->dedicated);
    atomic_fetch_sub(&hub->running, 1);
    return false;
}

/* A slice is for one burst, and a host's job system is told of each. */
static size_t bursts_in_a_request(const struct hub *hub) {
    return HAS_THREADS && !hub->is_hosted ? BURSTS_IN_A_REQUEST : 1;
}

static bool request_is_over(const struct hub *hub, size_t done, uint64_t *began) {
    size_t bursts = bursts_in_a_request(hub);
    if (bursts == 1) return done;
    if (done == 1) *began = system_now(); /* a lone burst is spared the clock */
    return done && done % bursts == 0 && system_now() - *began > YOUNG_REQUEST_NS;
}

/* A request takes whichever bursts are first in the queue, so none is bound to wait behind a slow one. It
 * ends after a few, so that others get their turn in the pool. */
static void run_in_pool(struct hub *hub, struct request *request) {
    struct corort_job *orphan = NULL;
    struct hearing hearing = {0};
    uint64_t began = 0;
    mutex_lock(&hub->lock);
    if (hub->waiting_requests) hub->waiting_requests--;
    for (size_t done = 0; !orphan && hub->queued_bursts && !request_is_over(hub, done, &began); done++) {
        struct corort_job *job = job_of_post(hub->queued.next);
        leave_line_locked(job);
        /* The last burst's mail must not wait for this one, and other threads may be idle for want of
         * requests.
         */
        if (done || (hub->queued_bursts && !hub->waiting_requests)) hub_notify_locked(hub);
        job->slice = (struct slice){.end = request->slice_end};
        if (run_burst_locked(job, &hearing)) orphan = job;
    }
    mutex_unlock(&hub->lock);
    restore_pokes(&hearing, false);
    if (orphan) destroy_left_behind(orphan);
}

static void run_dedicated(void *argument) {
    struct corort_job *job = argument;
    struct hub *hub = job->hub;
    bool orphaned = false;
    struct hearing hearing = {0};
    mutex_lock(&hub->lock);
    while (!orphaned && job->end != BURST_FINISHED) {
        if (job->state == JOB_QUEUED)
            orphaned = run_burst_locked(job, &hearing);
        else
            condition_wait(&job->go, &hub->lock);
    }
    mutex_unlock(&hub->lock);
    if (!orphaned) return;
    platform_detach_this_thread();
    destroy_left_behind(job);
}

static void make_runnable_locked(struct corort_job *job) {
    atomic_fetch_add(&job->hub->running, 1);
    leave_line_locked(job);
    if (job->dedicated) {
        job->state = JOB_QUEUED;
        condition_signal(&job->go);
    } else {
        job->state = JOB_RUNNABLE;
        list_append(&job->hub->runnable, &job->post.link);
    }
}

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

/* Sees to it that enough requests have yet to begin for so many bursts, with some to spare for idle threads.
 * In the middle of a burst one will do: each may wake a thread, and the burst's end makes up the number. */
static bool cover_locked(struct hub *hub, size_t bursts, bool more_to_come) {
    size_t spare = hub->burst > BURSTS_SENT_SINGLY ? SPARE_REQUESTS : BURSTS_SENT_SINGLY;
    size_t wanted =
        more_to_come && bursts_in_a_request(hub) > 1 ? 1 : spare + bursts / bursts_in_a_request(hub);
    for (; hub->waiting_requests < (wanted < bursts ? wanted : bursts); hub->waiting_requests++)
        if (!hub_new_request(hub)) return false;
    return true;
}

/* Without memory for a request, a job stays runnable and is tried again. */
static NOINLINE void send_bursts(struct hub *hub, bool more_to_come) {
    job_notice_fork(hub);
    mutex_lock(&hub->lock);
    list_take(&hub->runnable, &hub->unsent);
    if (hub->uncounted) atomic_fetch_add(&hub->running, hub->uncounted);
    hub->uncounted = 0;
    if (UNLIKELY(!list_empty(&hub->timed))) end_timeouts_locked(hub);
    for (; !list_empty(&hub->runnable) && cover_locked(hub, hub->queued_bursts + 1, more_to_come);
         hub->queued_bursts++) {
        struct corort_job *job = job_of_post(list_pop(&hub->runnable));
        job->state = JOB_QUEUED;
        list_append(&hub->queued, &job->post.link);
    }
    cover_locked(hub, hub->queued_bursts, more_to_come);
    mutex_unlock(&hub->lock);
    hub_submit(hub);
}

void job_dispatch(struct hub *hub) {
    send_bursts(hub, false);
}

bool job_unpark_locked(struct list *parked, bool home) {
    if (list_empty(parked)) return false;
    struct hub *hub = job_of_post(parked->next)->hub;
    if (home && UNLIKELY(hub->forked)) lose_all_locked(hub);
    if (!home) hub_notify_locked(hub); /* only the runtime's thread may queue work */
    while (!list_empty(parked)) make_runnable_locked(job_of_post(parked->next));
    return true;
}

bool job_open(struct corort_job *job) {
    job->end = BURST_HANDED_BACK;
    job->total = 1;
    job->dedicated &= HAS_THREADS;
    list_init(&job->post.link);
    list_init(&job->timed);
    job_notice_fork(job->hub);
    if (!job->hub->dispatch) {
        job->hub->run_burst = run_in_pool;
        job->hub->dispatch = job_dispatch;
    }
    if (job->dedicated) {
        if (!condition_open(&job->go)) return false;
        if (!thread_start(&job->own_thread, WORKER_STACK_SIZE, run_dedicated, job)) {
            condition_close(&job->go);
            return false;
        }
    } else if (!hub_reserve_request(job->hub)) {
        return false;
    }
    hub_retain(job->hub);
    list_append(&job->hub->jobs, &job->link);
    return true;
}

void job_free(struct corort_job *job) {
    if (is_lost(job)) return;
    list_remove(&job->link);
    if (job->dedicated) thread_join(&job->own_thread);
    destroy(job);
}

/* Waking a pool thread costs more than a small job, and one that is fed singly falls asleep after each. So
 * once a burst has given every thread work, the rest go out in groups. */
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
    if (++hub->burst <= BURSTS_SENT_SINGLY || hub->burst % BURSTS_IN_A_GROUP == 0)
        send_bursts(hub, hub->burst > BURSTS_SENT_SINGLY);
}

void job_end_burst(struct hub *hub) {
    if (hub->burst > BURSTS_SENT_SINGLY) job_dispatch(hub);
    hub->burst = 0;
}

void job_arrive(struct corort_job *job) {
    if (job->dedicated) mutex_lock(&job->hub->lock);
    job->state = JOB_AT_HOME;
    if (job->dedicated) mutex_unlock(&job->hub->lock);
}

static void stop_locked(struct corort_job *job) {
    atomic_store(&job->stop, 1);
    atomic_store(&job->cancelled, true);
    if (job->state == JOB_RUNNING && job->pokes) platform_poke(job->thread);
}

static void withdraw_locked(struct corort_job *job) {
    if (job->state == JOB_QUEUED || job->state == JOB_RUNNABLE) atomic_fetch_sub(&job->hub->running, 1);
    leave_line_locked(job);
    job->end = BURST_FINISHED;
    if (job->dedicated) condition_signal(&job->go);
}

void job_cancel(struct corort_job *job) {
    struct hub *hub = job->hub;
    if (is_lost(job)) return;
    mutex_lock(&hub->lock);
    stop_locked(job);
    if (!job->started && job->state != JOB_POSTED) {
        withdraw_locked(job);
        post_locked(job, true);
    } else if (job->state == JOB_AT_HOME || job->state == JOB_PARKED) {
        make_runnable_locked(job);
    }
    mutex_unlock(&hub->lock);
    job_dispatch(hub);
}

bool job_is_parked(const struct corort_job *job) {
    mutex_lock(&job->hub->lock);
    bool parked = job->state == JOB_PARKED;
    mutex_unlock(&job->hub->lock);
    return parked;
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

void job_stop_all_again(struct hub *hub) {
    mutex_lock(&hub->lock);
    for (struct list *link = hub->jobs.next; link != &hub->jobs; link = link->next)
        stop_locked(CONTAINER_OF(link, struct corort_job, link));
    mutex_unlock(&hub->lock);
}

bool job_abandon_all(struct hub *hub) {
    bool any = hub->lost_jobs;
    struct list idle;
    list_init(&idle);
    mutex_lock(&hub->lock);
    while (!list_empty(&hub->jobs)) {
        struct corort_job *job = CONTAINER_OF(list_pop(&hub->jobs), struct corort_job, link);
        if (job->state == JOB_RUNNING || (job->state == JOB_QUEUED && job->dedicated)) {
            any = job->abandoned = true;
            atomic_fetch_add(&jobs_left_behind, 1);
            continue;
        }
        job->abandoned = job->started && job->end != BURST_FINISHED;
        withdraw_locked(job);
        list_append(job->abandoned ? &hub->unfinished : &idle, &job->link);
    }
    mutex_unlock(&hub->lock);
    while (!list_empty(&idle)) job_free(CONTAINER_OF(list_pop(&idle), struct corort_job, link));
    return any;
}

void job_close_states(struct hub *hub) {
    while (!list_empty(&hub->unfinished))
        job_free(CONTAINER_OF(list_pop(&hub->unfinished), struct corort_job, link));
}

static const uint64_t LONGEST_WAIT_NS = 1000000000, LOOK_EVERY_NS = 500000;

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
           system_now() < asked_at + LONGEST_WAIT_NS)
        condition_wait_for(&pause, &hub->lock, LOOK_EVERY_NS);
    mutex_unlock(&hub->lock);
    condition_close(&pause);
}

void collection_done(struct hub *hub) {
    mutex_lock(&hub->lock);
    hub->collection.asked_at = 0;
    mutex_unlock(&hub->lock);
}
