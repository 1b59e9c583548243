/* executor.h on libuv's thread pool, and on a loop that is its own or the host's. */
#include "work/executor.h"
#include "base/compiler.h"
#include "base/platform.h"

#if HAS_THREADS

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

/* These four are as libuv has them. */
enum { DEFAULT_THREADS = 4, MOST_THREADS = 1024, FIXED_STACK_SIZE = 8 << 20, FIXED_STACK_SINCE = 0x012d00 };

enum { MS_FOR_THREADS_TO_GO = 20 };

static _Atomic(uint64_t) started_in; /* a process, or 0 */

static unsigned threads_wanted(void) {
    const char *setting = getenv("UV_THREADPOOL_SIZE"); /* NOLINT(concurrency-mt-unsafe) */
    unsigned count = setting ? (unsigned)strtol(setting, NULL, 10) : DEFAULT_THREADS;
    return count == 0 ? 1 : count > MOST_THREADS ? MOST_THREADS : count;
}

static void pass_gate(void *gate) {
    uv_mutex_lock(gate);
    uv_mutex_unlock(gate);
}

/* How many threads like the pool's can exist at once, up to `most`. */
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

/* A thread still counts against a limit for a moment after it is joined. That matters only if there is no
 * room for twice as many. */
static bool has_room(void) {
    unsigned wanted = threads_wanted(), possible = count_possible_threads(2 * wanted);
    if (possible >= wanted && possible < 2 * wanted) uv_sleep(MS_FOR_THREADS_TO_GO);
    return possible >= wanted;
}

/* libuv starts its pool with the first request of a process, and aborts if it cannot. So this first checks
 * that the threads can be had, and only then calls `send_request`. Returns whether the pool runs. */
static bool threadpool_start(bool (*send_request)(void *context), void *context) {
    process_lock();
    bool runs = atomic_load(&started_in) == process_id() || (has_room() && send_request(context));
    if (runs) atomic_store(&started_in, process_id());
    process_unlock();
    return runs;
}

/* Returns whether the pool was started in a parent of this process, and not since. */
static bool threadpool_is_inherited(void) {
    uint64_t process = atomic_load(&started_in);
    return process && process != process_id();
}

/* How long closing waits for the pool to hand back requests whose work is over. */
static const uint64_t REQUEST_RETURN_NS = 100000000;

/* libuv aborts if it is left without one of these. A loop keeps a few more, but can do without. */
enum { DESCRIPTORS_FOR_A_LOOP = 5 };

struct executor {
    const struct memory *memory;
    struct executor_client client;
    atomic_bool open;
    char gap[CACHE_LINE]; /* pool threads read what is above */

    struct list made, out;
    struct spares spares;
    bool has_pool, forked, closed, wakeup_closed;
    uv_loop_t *loop;
    uv_async_t wakeup;
    uv_timer_t alarm;
    struct fine_timer fine_alarm;
    uv_loop_t own_loop;
};

/* libuv keeps it until the loop runs, and a borrowed one may not. */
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
    executor->client.answer(executor->client.context);
}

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
    executor->fine_alarm = (struct fine_timer){.ring = on_fine_alarm, .context = executor};
    return true;
}

bool executor_is_borrowed(const struct executor *executor) {
    return executor->loop && executor->loop != &executor->own_loop;
}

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

/* A loop of its own shares its descriptors with the parent's, and a pool thread may have held its lock. So it
 * is not even closed. */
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

void executor_poll(struct executor *executor, uint64_t budget) {
    (void)budget;
    if (!list_empty(&executor->out) && !executor_is_borrowed(executor)) uv_run(executor->loop, UV_RUN_NOWAIT);
}

/* Without this, a timer that is due before the loop polls would leave it polling with no time limit. */
static void on_alarm(uv_timer_t *alarm) {
    uv_stop(alarm->loop);
}

void executor_sleep(struct executor *executor, uint64_t nanoseconds) {
    INVARIANT(!executor_is_borrowed(executor));
    if (!executor_start(executor)) { /* a script has forked */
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

/* The pool reports to the loop when a stuck request returns at last, so somebody must keep it until then. */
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
    /* libuv's lock may have been held at a fork. */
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
