/* Opens the mail that other threads have posted to the hub, and shuts those threads down when the runtime
 * closes. */
#include "lua/jobs/jobs.h"

#include "lua/kinds/channel.h"
#include "lua/kinds/kinds.h"
#include "lua/runtime/part.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "work/job.h"

/* Gives the span to the trace hook, and frees it. */
static void trace_burst(struct corort *rt, struct burst_span *burst) {
    corort_span span = {.kind = CORORT_SPAN_JOB,
                        .name = burst->name,
                        .start = burst->start,
                        .elapsed = burst->elapsed,
                        .thread = burst->thread,
                        .self = burst->elapsed,
                        .what = "job"};
    if (rt->trace.start_hook) rt->trace.start_hook(rt->trace.user, &span);
    if (rt->trace.hook) rt->trace.hook(rt->trace.user, &span);
    memory_free(&rt->vm.hub->memory, burst, sizeof *burst);
}

void mail_open(struct corort *rt, lua_State *L, struct post *post, bool closing) {
    switch (post->kind) {
    case POST_JOB: job_receive(rt, L, CONTAINER_OF(post, struct corort_job, post)); break;
    case POST_SPAN: trace_burst(rt, CONTAINER_OF(post, struct burst_span, post)); break;
    case POST_COLLECTION:
        if (!closing) reclaim_garbage(&rt->vm, L);
        collection_done(rt->vm.hub);
        break;
    case POST_CODE_REQUEST: {
        struct code_request *request = CONTAINER_OF(post, struct code_request, post);
        if (!closing && code_request_is_open(request)) searchers_run_for_worker(&rt->vm, L, request);
        code_request_answer(request);
        break;
    }
    case POST_CHANNEL: {
        struct channel *channel = CONTAINER_OF(post, struct channel, post);
        if (closing) {
            shared_release(&channel->shared);
            break;
        }
        channel_arrive(channel);
        channel_deliver(rt, channel);
        break;
    }
    case POST_PROMISE:
        if (closing)
            promise_discard(CONTAINER_OF(post, struct corort_promise, post));
        else
            promise_arrive(rt, L, CONTAINER_OF(post, struct corort_promise, post), NULL);
        break;
    }
}

static void open_all(struct corort *rt, lua_State *L, bool closing) {
    struct list *collected = &rt->vm.hub->collected;
    while (!list_empty(collected))
        mail_open(rt, L, CONTAINER_OF(list_pop(collected), struct post, link), closing);
}

void mail_deliver(struct corort *rt, lua_State *L) {
    hub_collect(rt->vm.hub);
    if (has_external(rt))
        rt->external->deliver_mail(rt, L);
    else
        open_all(rt, L, false);
}

/* ---- Shutdown ---- */

/* Each deadline counts from the start of the shutdown. */
static const uint64_t CLEANUP_NS = 450000000; /* The cleanups of killed jobs are stopped. */
static const uint64_t STOP_NS = 650000000;    /* The jobs that have not come back are abandoned. */
static const uint64_t CLOSE_NS = 800000000;   /* The thread that closes the workers is left behind. */

static void await_jobs(struct corort *rt, lua_State *L, uint64_t deadline) {
    struct hub *hub = rt->vm.hub;
    while (!list_empty(&hub->jobs) && system_now() < deadline) {
        hub_await_mail(hub, deadline);
        hub_collect(hub);
        open_all(rt, L, true);
    }
}

/* Closing a state runs its finalizers, and nothing can stop those. So this runs on a thread of its own. */
static void close_states(struct hub *hub) {
    job_free_unfinished(hub);
    workers_retire(hub);
}

bool mail_shut_down(struct corort *rt, lua_State *L) {
    struct hub *hub = rt->vm.hub;
    job_notice_fork(hub);
    jobs_detach(rt, L);
    open_all(rt, L, true);
    uint64_t start = system_now();
    await_jobs(rt, L, start + CLEANUP_NS);
    job_stop_all_again(hub);
    await_jobs(rt, L, start + STOP_NS);
    bool left_behind = job_abandon_all(hub);
    /* If `dispatch` is NULL, no job was ever opened, so there is no state to close. */
    if (hub->dispatch && !hub_run_aside(hub, close_states, start + CLOSE_NS)) left_behind = true;
    hub_seal(hub);
    channel_empty_all(hub);
    if (!hub_close(hub)) left_behind = true;
    open_all(rt, L, true);
    return !left_behind;
}
