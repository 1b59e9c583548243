#include "work/hub.h"

#include "base/compiler.h"
#include "base/defaults.h"
#include "base/platform.h"

#include <math.h>

static const uint64_t SPIN_FOR_MAIL_NS = 50000;

/* A request that the host's job system has refused is offered again after this time. */
static const uint64_t ENQUEUE_AGAIN_NS = 1000000;

/* ---- Creating and closing ---- */

static void run_request(void *context, struct request *request) {
    struct hub *hub = context;
    hub->run_request(hub, request);
}

static void on_notified(void *context) {
    struct hub *hub = context;
    if (hub->dispatch) hub->dispatch(hub);
}

static void release_for_executor(void *hub) {
    hub_release(hub);
}

/* The lock is held across a fork, so that the child finds no list half changed. */
static void hub_before_fork(struct fork_watch *forks) {
    mutex_lock(&CONTAINER_OF(forks, struct hub, forks)->lock);
}

static void hub_after_fork(struct fork_watch *forks, bool in_child) {
    struct hub *hub = CONTAINER_OF(forks, struct hub, forks);
    if (in_child && !hub->closed) {
        hub->forked = true;
        executor_forget_parent(hub->executor);
    }
    mutex_after_fork(&hub->lock, in_child);
}

struct hub *hub_create(allocate_fn allocate, void *user, size_t limit, void *host_loop) {
    struct memory memory = {.allocate = allocate, .user = user};
    struct hub *hub = memory_zeroed(&memory, sizeof *hub);
    if (!hub) return NULL;
    hub->memory.allocate = allocate;
    hub->memory.user = user;
    hub->memory.limit = limit;
    hub->job_budget = (uint64_t)(DEFAULT_JOB_BUDGET * 1e9);
    hub->created_at = system_now();
    atomic_init(&hub->references, 2); /* The caller and the executor each have one. */
    struct list *lists[] = {&hub->inbox, &hub->runnable,      &hub->channels,  &hub->unsent,
                            &hub->jobs,  &hub->host_promises, &hub->collected, &hub->unfinished,
                            &hub->timed, &hub->queued};
    for (size_t i = 0; i < COUNT_OF(lists); i++) list_init(lists[i]);
    if (mutex_open(&hub->lock)) {
        if (condition_open(&hub->changed)) {
            struct executor_client client = {hub, run_request, on_notified, release_for_executor};
            if ((hub->executor = executor_create(&hub->memory, host_loop, client))) {
                hub->forks = (struct fork_watch){.before = hub_before_fork, .after = hub_after_fork};
                process_watch_forks(&hub->forks);
                return hub;
            }
            condition_close(&hub->changed);
        }
        mutex_close(&hub->lock);
    }
    memory_free(&memory, hub, sizeof *hub);
    return NULL;
}

void hub_use_job_system(struct hub *hub, struct job_system system) {
    hub->hosted = (struct hosted){.system = system,
                                  .client = {hub, run_request, on_notified, release_for_executor},
                                  .memory = &hub->memory,
                                  .executor = hub->executor,
                                  .lock = &hub->lock,
                                  .changed = &hub->changed};
    hosted_open(&hub->hosted);
    hub->is_hosted = true;
    hub_retain(hub); /* The callback `finished` releases this reference. */
}

void hub_retain(struct hub *hub) {
    atomic_fetch_add_explicit(&hub->references, 1, memory_order_relaxed);
}

void hub_release(struct hub *hub) {
    if (atomic_fetch_sub_explicit(&hub->references, 1, memory_order_acq_rel) != 1) return;
    process_unwatch_forks(&hub->forks);
    if (hub->free_workers) hub->free_workers(hub);
    executor_free(hub->executor);
    condition_close(&hub->changed);
    mutex_close(&hub->lock);
    struct memory memory = {.allocate = hub->memory.allocate, .user = hub->memory.user};
    memory_free(&memory, hub, sizeof *hub);
}

static void run_aside_thread(void *argument) {
    struct hub *hub = argument;
    hub->aside.run(hub);
    mutex_lock(&hub->lock);
    bool left_behind = hub->aside.left_behind;
    hub->aside.done = true;
    condition_signal(&hub->changed);
    mutex_unlock(&hub->lock);
    if (!left_behind) return;
    platform_detach_this_thread();
    hub_release(hub);
}

bool hub_run_aside(struct hub *hub, void (*function)(struct hub *hub), uint64_t deadline) {
    struct thread thread;
    hub->aside.run = function;
    if (!thread_start(&thread, WORKER_STACK_SIZE, run_aside_thread, hub)) {
        function(hub);
        return true;
    }
    mutex_lock(&hub->lock);
    for (uint64_t now; !hub->aside.done && (now = system_now()) < deadline;)
        condition_wait_for(&hub->changed, &hub->lock, deadline - now);
    bool done = hub->aside.done;
    hub->aside.left_behind = !done;
    if (!done) hub_retain(hub); /* The thread releases this reference if it ever finishes. */
    mutex_unlock(&hub->lock);
    if (done) thread_join(&thread);
    return done;
}

void hub_seal(struct hub *hub) {
    mutex_lock(&hub->lock);
    hub->closed = true;
    list_take(&hub->collected, &hub->inbox);
    mutex_unlock(&hub->lock);
}

bool hub_close(struct hub *hub) {
    INVARIANT(hub->closed && list_empty(&hub->jobs));
    spares_close(&hub->spare_jobs, &hub->memory);
    bool all_back = !hub->is_hosted || hosted_close(&hub->hosted);
    executor_close(hub->executor);
    return all_back;
}

/* ---- Requests ---- */

bool hub_reserve_request(struct hub *hub) {
    if (hub->is_hosted) return hosted_reserve(&hub->hosted);
    return executor_start_pool(hub->executor) && executor_reserve(hub->executor);
}

struct request *hub_new_request(struct hub *hub) {
    return hub->is_hosted ? hosted_new_request(&hub->hosted) : executor_new_request(hub->executor);
}

void hub_submit(struct hub *hub) {
    if (hub->is_hosted)
        hosted_submit(&hub->hosted);
    else
        executor_submit(hub->executor);
}

/* ---- Mail ---- */

void hub_notify_locked(struct hub *hub) {
    if (!hub->closed) executor_notify(hub->executor);
}

void hub_post_locked(struct hub *hub, struct post *post, bool notify) {
    list_append(&hub->inbox, &post->link);
    atomic_store(&hub->has_mail, true);
    if (notify) hub_notify_locked(hub);
    if (hub->closing) condition_signal(&hub->changed);
}

void hub_collect(struct hub *hub) {
    if (!list_empty(&hub->jobs)) hub->dispatch(hub);
    if (hub->is_hosted) hosted_poll(&hub->hosted);
    executor_poll(hub->executor, hub->job_budget);
    if (!atomic_load(&hub->has_mail)) return;
    mutex_lock(&hub->lock);
    list_take(&hub->collected, &hub->inbox);
    atomic_store(&hub->has_mail, false);
    mutex_unlock(&hub->lock);
}

/* ---- Sleeping ---- */

/* Returns the system_now at which jobs must be dispatched even if no thread notifies, or UINT64_MAX. */
static uint64_t next_dispatch(struct hub *hub) {
    if (hub->is_hosted && !list_empty(&hub->hosted.unsent)) return system_now() + ENQUEUE_AGAIN_NS;
    uint64_t timeout = atomic_load(&hub->first_timeout);
    return timeout ? timeout : UINT64_MAX;
}

double hub_next_wake(struct hub *hub) {
    bool needs_slices = !HAS_THREADS && !hub->is_hosted && hub_has_running_jobs(hub);
    if (needs_slices || atomic_load(&hub->has_mail)) return 0;
    uint64_t due = next_dispatch(hub);
    return due == UINT64_MAX ? INFINITY : fmax(0, ((double)due - (double)system_now()) / 1e9);
}

/* A small job comes back sooner than this thread could fall asleep and be woken, so it spins first. */
static void spin_for_mail(struct hub *hub, uint64_t deadline) {
    uint64_t now = system_now();
    if (deadline > now + SPIN_FOR_MAIL_NS) deadline = now + SPIN_FOR_MAIL_NS;
    while (hub_has_running_jobs(hub) && !atomic_load(&hub->has_mail) && system_now() < deadline)
        platform_yield();
}

void hub_sleep(struct hub *hub, uint64_t deadline, bool until_mail) {
    if (HAS_THREADS && until_mail) spin_for_mail(hub, deadline);
    while (!atomic_exchange(&hub->woken, false) && !(until_mail && atomic_load(&hub->has_mail))) {
        uint64_t now = system_now();
        if (now >= deadline) return;
        uint64_t due = next_dispatch(hub);
        if (due > now) executor_sleep(hub->executor, (due < deadline ? due : deadline) - now);
        if (due != UINT64_MAX && system_now() >= due) hub->dispatch(hub);
    }
}

void hub_await_mail(struct hub *hub, uint64_t deadline) {
    if (!HAS_THREADS) {
        hub_sleep(hub, deadline, true);
        return;
    }
    uint64_t due = next_dispatch(hub);
    if (due < deadline) deadline = due;
    mutex_lock(&hub->lock);
    hub->closing = true;
    for (uint64_t now; list_empty(&hub->inbox) && (now = system_now()) < deadline;)
        condition_wait_for(&hub->changed, &hub->lock, deadline - now);
    mutex_unlock(&hub->lock);
}

void hub_wake(struct hub *hub) {
    atomic_store(&hub->woken, true);
    executor_notify(hub->executor);
}
