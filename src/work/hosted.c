/* Runs requests in the host's own job system. executor.h has the interface, and the life of a hosted
 * request. */
#include "work/executor.h"

/* hosted_close waits this long for the host to run the remaining requests, whose jobs are gone. */
static const uint64_t HOSTED_REQUEST_RETURN_NS = 100000000;

struct hosted_request {
    struct list link;
    struct hosted *hosted;
    struct request base;
    void *ticket;
    atomic_bool may_run; /* The first run clears this, so a host that runs the request twice does no harm. */
};

static struct hosted_request *take_hosted_request(struct list *list) {
    return CONTAINER_OF(list_pop(list), struct hosted_request, link);
}

void hosted_open(struct hosted *hosted) {
    list_init(&hosted->out);
    list_init(&hosted->over);
    list_init(&hosted->unsent);
}

bool hosted_reserve(struct hosted *hosted) {
    return spares_reserve(&hosted->spares, hosted->memory, sizeof(struct hosted_request));
}

struct request *hosted_new_request(struct hosted *hosted) {
    struct hosted_request *request = spares_take(&hosted->spares, hosted->memory, sizeof *request);
    if (!request) return NULL;
    request->hosted = hosted;
    list_append(&hosted->unsent, &request->link);
    return &request->base;
}

/* The host calls this, on any thread. */
static void run_hosted_request(void *work) {
    struct hosted_request *request = work;
    if (!request || !atomic_exchange(&request->may_run, false)) return;
    struct hosted *hosted = request->hosted;
    hosted->client.run(hosted->client.context, &request->base);
    mutex_lock(hosted->lock);
    list_remove(&request->link);
    bool was_last = hosted->closed && list_empty(&hosted->out);
    if (hosted->closed) {
        memory_free(hosted->memory, request, sizeof *request);
    } else {
        list_append(&hosted->over, &request->link);
        executor_notify(hosted->executor);
        condition_signal(hosted->changed);
    }
    mutex_unlock(hosted->lock);
    if (was_last) hosted->client.finished(hosted->client.context);
}

static void move_hosted_request(struct hosted_request *request, struct list *list) {
    mutex_lock(request->hosted->lock);
    list_remove(&request->link);
    list_prepend(list, &request->link);
    mutex_unlock(request->hosted->lock);
}

/* The host may run a request before `enqueue` returns, on this thread or another. So the request is put in
 * `out` first, and the lock is not held during the call. */
static THREAD_LOCAL const struct hosted *enqueuing;

bool hosted_is_enqueuing(const struct hosted *hosted) {
    return enqueuing == hosted;
}

void hosted_submit(struct hosted *hosted) {
    while (!list_empty(&hosted->unsent)) {
        struct hosted_request *request = take_hosted_request(&hosted->unsent);
        move_hosted_request(request, &hosted->out);
        request->ticket = NULL;
        atomic_store(&request->may_run, true);
        const struct hosted *outer = enqueuing;
        enqueuing = hosted;
        bool taken =
            hosted->system.enqueue(hosted->system.user, run_hosted_request, request, &request->ticket);
        enqueuing = outer;
        /* A request that the host has run counts as taken, even if `enqueue` returned false. */
        if (taken || !atomic_exchange(&request->may_run, false)) continue;
        move_hosted_request(request, &hosted->unsent);
        return;
    }
}

void hosted_poll(struct hosted *hosted) {
    struct list over;
    list_init(&over);
    mutex_lock(hosted->lock);
    list_take(&over, &hosted->over);
    mutex_unlock(hosted->lock);
    while (!list_empty(&over)) {
        struct hosted_request *request = take_hosted_request(&over);
        if (hosted->system.finish) hosted->system.finish(hosted->system.user, request->ticket);
        spares_give(&hosted->spares, hosted->memory, request, sizeof *request);
    }
}

bool hosted_close(struct hosted *hosted) {
    while (!list_empty(&hosted->unsent))
        memory_free(hosted->memory, take_hosted_request(&hosted->unsent), sizeof(struct hosted_request));
    mutex_lock(hosted->lock);
    for (uint64_t now, deadline = system_now() + HOSTED_REQUEST_RETURN_NS;
         !list_empty(&hosted->out) && (now = system_now()) < deadline;)
        condition_wait_for(hosted->changed, hosted->lock, deadline - now);
    hosted->closed = true;
    bool all_back = list_empty(&hosted->out);
    mutex_unlock(hosted->lock);
    hosted_poll(hosted);
    spares_close(&hosted->spares, hosted->memory);
    if (all_back) hosted->client.finished(hosted->client.context);
    return all_back;
}
