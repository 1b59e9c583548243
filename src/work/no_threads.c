/* Implements system.h and executor.h for a build without threads, and so without libuv. */
#include "base/list.h"
#include "base/platform.h"
#include "work/executor.h"
#include "work/system.h"

#if !HAS_THREADS

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* ---- system.h ---- */

/* The host may still have threads of its own, which settle promises or run jobs, so a mutex must really lock.
 * It is a spin lock, since no thread holds it for long. */

enum { SPINS_BEFORE_SLEEPING = 10000, NAP_NS = 100000 };

_Static_assert(sizeof(atomic_flag) <= sizeof(struct mutex), "system.h must leave more room");

static atomic_flag *flag_of(struct mutex *mutex) {
    return (atomic_flag *)(void *)mutex;
}

bool mutex_open(struct mutex *mutex) {
    atomic_flag_clear(flag_of(mutex));
    return true;
}

void mutex_close(struct mutex *mutex) {
    (void)mutex;
}

void mutex_lock(struct mutex *mutex) {
    for (unsigned spins = 0; atomic_flag_test_and_set_explicit(flag_of(mutex), memory_order_acquire); spins++)
        if (spins > SPINS_BEFORE_SLEEPING) platform_sleep(NAP_NS);
}

void mutex_unlock(struct mutex *mutex) {
    atomic_flag_clear_explicit(flag_of(mutex), memory_order_release);
}

/* A wait on a condition may end without a signal. So a condition needs no state, and a wait is a short
 * sleep. */
bool condition_open(struct condition *condition) {
    (void)condition;
    return true;
}

void condition_close(struct condition *condition) {
    (void)condition;
}

void condition_signal(struct condition *condition) {
    (void)condition;
}

void condition_wait(struct condition *condition, struct mutex *mutex) {
    condition_wait_for(condition, mutex, NAP_NS);
}

bool condition_wait_for(struct condition *condition, struct mutex *mutex, uint64_t nanoseconds) {
    (void)condition;
    mutex_unlock(mutex);
    platform_sleep(nanoseconds < NAP_NS ? nanoseconds : NAP_NS);
    mutex_lock(mutex);
    return nanoseconds > NAP_NS;
}

bool thread_start(struct thread *thread, size_t stack_size, void (*run)(void *argument), void *argument) {
    (void)thread, (void)stack_size, (void)run, (void)argument;
    return false;
}

void thread_join(struct thread *thread) {
    (void)thread;
}

uint64_t system_now(void) {
    return platform_now() + 1;
}

const char *system_describe_error(int error, char *text, size_t size) {
    (void)snprintf(text, size, "%s", strerror(error)); /* NOLINT(concurrency-mt-unsafe) */
    if (text[0] >= 'A' && text[0] <= 'Z') text[0] = (char)(text[0] - 'A' + 'a'); /* libuv uses lower case. */
    return text;
}

const char *system_library_version(void) {
    return "none";
}

/* ---- executor.h ---- */

/* Requests run on the runtime's thread, for one slice each. They run when that thread would otherwise sleep,
 * and also when it polls, unless they have had their budget since the previous poll. */

/* executor_notify cannot interrupt a sleep, so no sleep is longer than LONGEST_NAP_NS. */
enum { SLICE_NS = 1000000, LONGEST_NAP_NS = 4000000 };

struct executor {
    const struct memory *memory;
    struct executor_client client;
    struct list queue;
    struct spares spares;
    uint64_t worked; /* The nanoseconds that requests have had since the last poll. */
    atomic_bool notified;
};

struct queued_request {
    struct list link;
    struct request request;
};

struct executor *executor_create(const struct memory *memory, void *host_loop,
                                 struct executor_client client) {
    struct executor *executor = host_loop ? NULL : memory_zeroed(memory, sizeof *executor);
    if (!executor) return NULL;
    executor->memory = memory;
    executor->client = client;
    list_init(&executor->queue);
    return executor;
}

void executor_free(struct executor *executor) {
    memory_free(executor->memory, executor, sizeof *executor);
}

bool executor_start(struct executor *executor) {
    (void)executor;
    return true;
}

bool executor_start_pool(struct executor *executor) {
    return executor_start(executor);
}

bool executor_is_borrowed(const struct executor *executor) {
    (void)executor;
    return false;
}

bool executor_reserve(struct executor *executor) {
    return spares_reserve(&executor->spares, executor->memory, sizeof(struct queued_request));
}

struct request *executor_new_request(struct executor *executor) {
    struct queued_request *queued = spares_take(&executor->spares, executor->memory, sizeof *queued);
    if (!queued) return NULL;
    list_append(&executor->queue, &queued->link);
    return &queued->request;
}

void executor_submit(struct executor *executor) {
    (void)executor;
}

static struct queued_request *take_next(struct executor *executor) {
    return CONTAINER_OF(list_pop(&executor->queue), struct queued_request, link);
}

static void deliver_notification(struct executor *executor) {
    if (atomic_exchange(&executor->notified, false)) executor->client.notified(executor->client.context);
}

static void run_slice(struct executor *executor, uint64_t most) {
    struct queued_request *queued = take_next(executor);
    uint64_t start = system_now();
    queued->request.slice_end = start + (most < SLICE_NS ? most : SLICE_NS);
    executor->client.run(executor->client.context, &queued->request);
    spares_give(&executor->spares, executor->memory, queued, sizeof *queued);
    deliver_notification(executor);
    executor->worked += system_now() - start;
}

void executor_poll(struct executor *executor, uint64_t budget) {
    while (!list_empty(&executor->queue) && executor->worked < budget)
        run_slice(executor, budget - executor->worked);
    executor->worked = 0;
}

void executor_sleep(struct executor *executor, uint64_t nanoseconds) {
    if (!list_empty(&executor->queue))
        run_slice(executor, nanoseconds);
    else if (!atomic_load(&executor->notified))
        platform_sleep(nanoseconds < LONGEST_NAP_NS ? nanoseconds : LONGEST_NAP_NS);
    deliver_notification(executor);
}

void executor_notify(struct executor *executor) {
    atomic_store(&executor->notified, true);
}

void executor_forget_parent(struct executor *executor) {
    (void)executor;
}

bool executor_pool_is_inherited(void) {
    return false;
}

void executor_close(struct executor *executor) {
    while (!list_empty(&executor->queue))
        memory_free(executor->memory, take_next(executor), sizeof(struct queued_request));
    spares_close(&executor->spares, executor->memory);
    executor->client.finished(executor->client.context);
}

#endif
