/* Implements executor.h on libuv's thread pool. The event loop is either the executor's own, which it opens
 * when it first needs one, or is borrowed from the host. */
#include "work/executor.h"
#include "base/compiler.h"
#include "base/platform.h"

#if HAS_THREADS

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

/* ---- Starting libuv's thread pool ---- */

/* libuv starts its pool at the first request of a process, and aborts if it cannot create the threads. So
 * this code first tests whether they can be created. */

/* These constants mirror libuv's. Since the version FIXED_STACK_SINCE, its pool threads have a fixed stack
 * size. */
enum { DEFAULT_THREADS = 4, MOST_THREADS = 1024, FIXED_STACK_SIZE = 8 << 20, FIXED_STACK_SINCE = 0x012d00 };

enum { THREAD_EXIT_MS = 20 };

/* This is the id of the process that last started the pool, or 0. */
static _Atomic(uint64_t) pool_process;

/* Returns how many threads libuv will start. */
static unsigned threads_wanted(void) {
    const char *setting = getenv("UV_THREADPOOL_SIZE"); /* NOLINT(concurrency-mt-unsafe) */
    unsigned count = setting ? (unsigned)strtol(setting, NULL, 10) : DEFAULT_THREADS;
    return count == 0 ? 1 : count > MOST_THREADS ? MOST_THREADS : count;
}

static void pass_gate(void *gate) {
    uv_mutex_lock(gate);
    uv_mutex_unlock(gate);
}

/* Returns how many threads like the pool's can exist at once, up to `most`. The gate keeps them all alive
 * until they are counted. The caller holds the process lock, which guards the static array. */
static unsigned count_possible_threads(unsigned most) {
    static uv_thread_t threads[2 * MOST_THREADS];
    uv_thread_options_t options = {.flags = UV_THREAD_HAS_STACK_SIZE,
                                   .stack_size = uv_version() >= FIXED_STACK_SINCE ? FIXED_STACK_SIZE : 0};
    uv_mutex_t gate;
    if (uv_mutex_init(&gate) != 0) return 0;
    uv_mutex_lock(&gate);
    unsigned count = 0;
    while (count < most && uv_thread_create_ex(&threads[count], &options, pass_gate, &gate) == 0) count++;
    uv_mutex_unlock(&gate);
    for (unsigned i = 0; i < count; i++) uv_thread_join(&threads[i]);
    uv_mutex_destroy(&gate);
    return count;
}

/* A test thread still counts against the system's limit for a moment after it is joined. So this waits a
 * little, unless the limit allows the test threads and the pool's threads together. */
static bool can_start_pool_threads(void) {
    unsigned wanted = threads_wanted(), possible = count_possible_threads(2 * wanted);
    if (possible >= wanted && possible < 2 * wanted) uv_sleep(THREAD_EXIT_MS);
    return possible >= wanted;
}

/* Starts the pool by calling `send_request`, unless it runs already or the test fails. Returns whether the
 * pool runs. */
static bool threadpool_start(bool (*send_request)(void *context), void *context) {
    process_lock();
    bool runs =
        atomic_load(&pool_process) == process_id() || (can_start_pool_threads() && send_request(context));
    if (runs) atomic_store(&pool_process, process_id());
    process_unlock();
    return runs;
}

/* Returns whether the pool was started in a parent of this process, and not since. */
static bool threadpool_is_inherited(void) {
    uint64_t process = atomic_load(&pool_process);
    return process && process != process_id();
}

/* ---- The executor and its loop ---- */

/* executor_close waits this long for the pool to hand back its requests. */
static const uint64_t REQUEST_RETURN_NS = 100000000;

/* libuv aborts if a new loop cannot get this many descriptors. A loop takes a few more, but can do without
 * those. */
enum { DESCRIPTORS_FOR_A_LOOP = 5 };

struct executor {
    const struct memory *memory;
    struct executor_client client;
    atomic_bool open;     /* `wakeup` may be used. */
    char gap[CACHE_LINE]; /* Pool threads read the fields above, so those get a cache line of their own. */

    struct list made; /* Requests that wait for executor_submit. */
    struct list out;  /* Requests that libuv has not handed back. */
    struct spares spares;
    bool has_pool, forked, closed, wakeup_closed;
    uv_loop_t *loop; /* The host's loop, `own_loop`, or NULL before executor_start. */
    uv_async_t wakeup;
    uv_timer_t alarm;             /* This timer ends a sleep. */
    struct fine_timer fine_alarm; /* This timer ends it on time where `alarm` is too coarse. */
    uv_loop_t own_loop;
};

/* libuv uses a request until the loop next runs, and a borrowed loop may not run for a long time. So each
 * request is a block of its own. */
struct pool_request {
    uv_work_t work;
    struct list link;
    struct executor *executor;
    struct request request;
};

static struct pool_request *request_of_link(struct list *link) {
    return CONTAINER_OF(link, struct pool_request, link);
}

static void on_wakeup(uv_async_t *wakeup) {
    const struct executor *executor = wakeup->data;
    executor->client.notified(executor->client.context);
}

/* The wakeup handle is unreferenced, so that it does not keep the host's loop running. */
static bool attach(struct executor *executor, uv_loop_t *loop) {
    if (uv_async_init(loop, &executor->wakeup, on_wakeup) != 0) return false;
    uv_unref((uv_handle_t *)&executor->wakeup);
    executor->wakeup.data = executor;
    executor->loop = loop;
    atomic_store(&executor->open, true);
    return true;
}

struct executor *executor_create(const struct memory *memory, void *host_loop,
                                 struct executor_client client) {
    struct executor *executor = memory_zeroed(memory, sizeof *executor);
    if (!executor) return NULL;
    executor->memory = memory;
    executor->client = client;
    list_init(&executor->made);
    list_init(&executor->out);
    if (!host_loop || attach(executor, host_loop)) return executor;
    executor_free(executor);
    return NULL;
}

void executor_free(struct executor *executor) {
    memory_free(executor->memory, executor, sizeof *executor);
}

static bool open_loop(void *loop) {
    return uv_loop_init(loop) == 0;
}

static void on_fine_alarm(void *executor) {
    executor_notify(executor);
}

bool executor_start(struct executor *executor) {
    if (executor->loop) return true;
    if (!process_open_descriptors(DESCRIPTORS_FOR_A_LOOP, open_loop, &executor->own_loop)) return false;
    if (!attach(executor, &executor->own_loop)) {
        uv_loop_close(&executor->own_loop);
        return false;
    }
    uv_timer_init(executor->loop, &executor->alarm);
    executor->fine_alarm = (struct fine_timer){.on_due = on_fine_alarm, .context = executor};
    return true;
}

bool executor_is_borrowed(const struct executor *executor) {
    return executor->loop && executor->loop != &executor->own_loop;
}

/* ---- Requests ---- */

bool executor_reserve(struct executor *executor) {
    return spares_reserve(&executor->spares, executor->memory, sizeof(struct pool_request));
}

struct request *executor_new_request(struct executor *executor) {
    struct pool_request *request = spares_take(&executor->spares, executor->memory, sizeof *request);
    if (!request) return NULL;
    request->executor = executor;
    list_append(&executor->made, &request->link);
    return &request->request;
}

static void run_in_pool(uv_work_t *work) {
    struct pool_request *request = CONTAINER_OF(work, struct pool_request, work);
    const struct executor_client *client = &request->executor->client;
    client->run(client->context, &request->request);
}

/* With a borrowed loop, closing is complete when the host has run the last of the executor's callbacks. */
static void finish_if_borrowed(const struct executor *executor) {
    if (executor->wakeup_closed && list_empty(&executor->out) && executor_is_borrowed(executor))
        executor->client.finished(executor->client.context);
}

static void on_returned(uv_work_t *work, int status) {
    (void)status;
    struct pool_request *request = CONTAINER_OF(work, struct pool_request, work);
    struct executor *executor = request->executor;
    list_remove(&request->link);
    if (!executor->closed) {
        spares_give(&executor->spares, executor->memory, request, sizeof *request);
        return;
    }
    memory_free(executor->memory, request, sizeof *request);
    finish_if_borrowed(executor);
}

void executor_submit(struct executor *executor) {
    while (!list_empty(&executor->made)) {
        INVARIANT(executor->loop && !executor->closed);
        struct pool_request *request = request_of_link(list_pop(&executor->made));
        list_append(&executor->out, &request->link);
        uv_queue_work(executor->loop, &request->work, run_in_pool, on_returned);
    }
}

static bool send_empty_request(void *executor) {
    if (!executor_new_request(executor)) return false;
    executor_submit(executor);
    return true;
}

bool executor_start_pool(struct executor *executor) {
    if (!executor->has_pool)
        executor->has_pool = executor_start(executor) && threadpool_start(send_empty_request, executor);
    return executor->has_pool;
}

void executor_poll(struct executor *executor, uint64_t budget) {
    (void)budget;
    if (!list_empty(&executor->out) && !executor_is_borrowed(executor)) uv_run(executor->loop, UV_RUN_NOWAIT);
}

/* ---- Sleeping ---- */

/* If the timer fires before the loop polls, the loop would then poll with no time limit. uv_stop prevents
 * that. */
static void on_alarm(uv_timer_t *alarm) {
    uv_stop(alarm->loop);
}

void executor_sleep(struct executor *executor, uint64_t nanoseconds) {
    INVARIANT(!executor_is_borrowed(executor));
    if (!executor_start(executor)) { /* This can fail only if a script has forked. */
        uv_sleep(1);
        return;
    }
    uv_update_time(executor->loop);
    uv_timer_start(&executor->alarm, on_alarm, nanoseconds / 1000000 + 1, 0);
    fine_timer_set(&executor->fine_alarm, nanoseconds);
    uv_run(executor->loop, UV_RUN_ONCE);
    uv_timer_stop(&executor->alarm);
}

void executor_notify(struct executor *executor) {
    if (atomic_load(&executor->open)) uv_async_send(&executor->wakeup);
}

/* ---- Forks and closing ---- */

/* The executor's own loop shares its descriptors with the parent's loop, and a pool thread may have held its
 * lock at the fork. So the child does not even close that loop. */
void executor_forget_parent(struct executor *executor) {
    executor->has_pool = false;
    executor->forked = true;
    if (executor_is_borrowed(executor)) return;
    atomic_store(&executor->open, false);
    executor->loop = NULL;
    list_init(&executor->out);
}

bool executor_pool_is_inherited(void) {
    return threadpool_is_inherited();
}

static void on_wakeup_closed(uv_handle_t *wakeup) {
    struct executor *executor = wakeup->data;
    executor->wakeup_closed = true;
    finish_if_borrowed(executor);
}

static void finish_own_loop(struct executor *executor) {
    fine_timer_close(&executor->fine_alarm);
    uv_close((uv_handle_t *)&executor->alarm, NULL);
    uv_close((uv_handle_t *)&executor->wakeup, NULL);
    uv_run(executor->loop, UV_RUN_DEFAULT);
    uv_loop_close(executor->loop);
    executor->client.finished(executor->client.context);
}

/* The pool reports to the loop when a stuck request returns at last, so a thread keeps the loop until
 * then. */
static void keep_loop_for_stuck_requests(void *executor) {
    platform_detach_this_thread();
    finish_own_loop(executor);
}

static void close_own_loop(struct executor *executor) {
    uint64_t deadline = uv_hrtime() + REQUEST_RETURN_NS;
    for (uint64_t now; !list_empty(&executor->out) && (now = uv_hrtime()) < deadline;)
        executor_sleep(executor, deadline - now);
    uv_thread_t thread;
    if (list_empty(&executor->out))
        finish_own_loop(executor);
    else
        (void)uv_thread_create(&thread, keep_loop_for_stuck_requests, executor);
}

void executor_close(struct executor *executor) {
    executor->closed = true;
    /* A forked child cancels nothing, because libuv's lock may have been held at the fork. */
    for (struct list *link = executor->out.next; link != &executor->out && !executor->forked;
         link = link->next)
        uv_cancel((uv_req_t *)&request_of_link(link)->work);
    spares_close(&executor->spares, executor->memory);
    if (!atomic_exchange(&executor->open, false))
        executor->client.finished(executor->client.context);
    else if (executor_is_borrowed(executor))
        uv_close((uv_handle_t *)&executor->wakeup, on_wakeup_closed);
    else
        close_own_loop(executor);
}

#endif
