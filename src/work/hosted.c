#include "work/executor.h"

/* How long closing waits for the host to run hosted requests whose jobs are gone. */
static const uint64_t HOSTED_REQUEST_RETURN_NS = 100000000;

struct hosted_request {
    struct list link;
    struct hosted *hosted;
    struct request request;
    void *ticket;
    atomic_bool may_run; /* so that a host that runs it twice does no harm */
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
    struct hosted_request *hosted_request =
        spares_take(&hosted->spares, hosted->memory, sizeof *hosted_request);
    if (!hosted_request) return NULL;
    hosted_request->hosted = hosted;
    list_append(&hosted->unsent, &hosted_request->link);
    return &hosted_request->request;
}

static void run_hosted_request(void *work) {
    struct hosted_request *hosted_request = work;
    if (!hosted_request || !atomic_exchange(&hosted_request->may_run, false)) return;
    struct hosted *hosted = hosted_request->hosted;
    hosted->client.run(hosted->client.context, &hosted_request->request);
    mutex_lock(hosted->lock);
    list_remove(&hosted_request->link);
    bool was_last = hosted->closed && list_empty(&hosted->out);
    if (hosted->closed) {
        memory_free(hosted->memory, hosted_request, sizeof *hosted_request);
    } else {
        list_append(&hosted->over, &hosted_request->link);
        executor_notify(hosted->executor);
        condition_signal(hosted->changed);
    }
    mutex_unlock(hosted->lock);
    if (was_last) hosted->client.finished(hosted->client.context);
}

static void move_hosted_request(struct hosted_request *hosted_request, struct list *after) {
    mutex_lock(hosted_request->hosted->lock);
    list_remove(&hosted_request->link);
    list_prepend(after, &hosted_request->link);
    mutex_unlock(hosted_request->hosted->lock);
}

/* The host may run an hosted request before it returns, on this thread or another. */
void hosted_submit(struct hosted *hosted) {
    while (!list_empty(&hosted->unsent)) {
        struct hosted_request *hosted_request = take_hosted_request(&hosted->unsent);
        move_hosted_request(hosted_request, &hosted->out);
        hosted_request->ticket = NULL;
        atomic_store(&hosted_request->may_run, true);
        bool taken = hosted->system.enqueue(hosted->system.user, run_hosted_request, hosted_request,
                                            &hosted_request->ticket);
        if (taken || !atomic_exchange(&hosted_request->may_run, false)) continue;
        move_hosted_request(hosted_request, &hosted->unsent);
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
        struct hosted_request *hosted_request = take_hosted_request(&over);
        if (hosted->system.finish) hosted->system.finish(hosted->system.user, hosted_request->ticket);
        spares_give(&hosted->spares, hosted->memory, hosted_request, sizeof *hosted_request);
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
