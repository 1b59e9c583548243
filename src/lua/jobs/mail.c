#include "lua/jobs/mail.h"

#include "lua/jobs/job.h"
#include "lua/jobs/record.h"
#include "lua/jobs/worker.h"
#include "lua/kinds/channel.h"
#include "lua/kinds/promise.h"
#include "lua/runtime/outside.h"
#include "lua/share/reclaim.h"
#include "work/collection.h"

/* From the start of a shutdown: when the cleanups of killed jobs are stopped, when the jobs are given up, and
 * when the closing of their states is. */
static const uint64_t CLEANUP_NS = 450000000, STOP_NS = 650000000, CLOSE_NS = 800000000;

static void trace_leg(struct corort *rt, struct leg_span *leg) {
    corort_span span = {.kind = CORORT_SPAN_JOB,
                        .name = leg->name,
                        .start = leg->start,
                        .elapsed = leg->elapsed,
                        .thread = leg->thread,
                        .self = leg->elapsed,
                        .what = "job"};
    if (rt->trace.hook) rt->trace.hook(rt->trace.user, &span);
    memory_free(&rt->vm.hub->memory, leg, sizeof *leg);
}

static struct script_job *job_of_post(struct post *post) {
    return CONTAINER_OF(post, struct script_job, base.post);
}

/* While closing, nothing is left to wake. */
static void open_post(struct corort *rt, lua_State *L, struct post *post, bool closing) {
    switch (post->kind) {
    case POST_JOB:
        if (is_recording(rt) && job_of_post(post)->object)
            tape_put(outside_record(rt, TAPE_JOB), job_of_post(post)->number);
        job_come_home(rt, L, &job_of_post(post)->base);
        break;
    case POST_SPAN: trace_leg(rt, CONTAINER_OF(post, struct leg_span, post)); break;
    case POST_COLLECTION:
        if (is_recording(rt)) outside_record(rt, TAPE_COLLECTION);
        if (!closing) reclaim_garbage(&rt->vm, L);
        collection_done(rt->vm.hub);
        break;
    case POST_CHANNEL:
        if (closing)
            shared_release(&CONTAINER_OF(post, struct channel, post)->shared);
        else
            channel_end_arrive(rt, CONTAINER_OF(post, struct channel, post));
        break;
    case POST_PROMISE:
        if (closing)
            promise_free(CONTAINER_OF(post, struct corort_promise, post));
        else
            promise_arrive(rt, L, CONTAINER_OF(post, struct corort_promise, post));
        break;
    }
}

static void open_all(struct corort *rt, lua_State *L, bool closing) {
    struct list *collected = &rt->vm.hub->collected;
    while (!list_empty(collected)) {
        prefetch_near(collected->next->next, 0);
        open_post(rt, L, CONTAINER_OF(list_pop(collected), struct post, link), closing);
    }
}

/* In a replay, opens what scripts cannot notice. The rest is kept until the recording has it come. */
static void open_unnoticed(struct corort *rt, lua_State *L) {
    struct list *collected = &rt->vm.hub->collected, mail;
    list_init(&mail);
    list_take(&mail, collected);
    while (!list_empty(&mail)) {
        struct post *post = CONTAINER_OF(list_pop(&mail), struct post, link);
        if (post->kind == POST_JOB
                ? job_of_post(post)->object != NULL
                : post->kind == POST_PROMISE && CONTAINER_OF(post, struct corort_promise, post)->anchor) {
            list_append(collected, &post->link);
            continue;
        }
        if (post->kind == POST_CHANNEL) channel_arrive(CONTAINER_OF(post, struct channel, post));
        open_post(rt, L, post, true);
    }
}

static struct post *find_job_post(struct hub *hub, uint64_t number) {
    for (struct list *link = hub->collected.next; link != &hub->collected; link = link->next) {
        struct post *post = CONTAINER_OF(link, struct post, link);
        if (post->kind == POST_JOB && job_of_post(post)->number == number && job_of_post(post)->object)
            return post;
    }
    return NULL;
}

static bool await_mail(struct corort *rt, lua_State *L) {
    open_unnoticed(rt, L); /* a worker may be waiting for that */
    return outside_await(rt);
}

static void replay_job(struct corort *rt, lua_State *L, uint64_t number) {
    struct post *post;
    for (bool may_come = true; !(post = find_job_post(rt->vm.hub, number)) && may_come;)
        may_come = await_mail(rt, L);
    if (post) list_remove(&post->link);
    if (post)
        open_post(rt, L, post, false);
    else if (is_replaying(rt))
        outside_differ(rt, "no job can finish", "a job came back");
}

static bool has_caught_up(struct channel *channel, struct channel_history then) {
    struct channel_history now = channel_history(channel);
    return now.sent >= then.sent && now.closed >= then.closed;
}

/* The senders must get that far before a script can kill them. */
static void replay_channel(struct corort *rt, lua_State *L, struct tape_reader *tape) {
    uint64_t number = tape_get(tape);
    struct channel_history then = {.sent = tape_get(tape)};
    then.closed = tape_get(tape);
    struct channel_end *end;
    while ((end = channel_find_end(rt, number)) && !has_caught_up(channel_of_end(end), then) &&
           await_mail(rt, L))
        continue;
    if ((end = channel_find_end(rt, number))) channel_wake(rt, end);
}

static NOINLINE void replay_mail(struct corort *rt, lua_State *L) {
    open_unnoticed(rt, L);
    for (struct tape_reader *tape;;) {
        if ((tape = outside_take(rt, TAPE_JOB)))
            replay_job(rt, L, tape_get(tape));
        else if ((tape = outside_take(rt, TAPE_CHANNEL)))
            replay_channel(rt, L, tape);
        else if ((tape = outside_take(rt, TAPE_PROMISE)))
            promise_replay(rt, L, tape);
        else if (outside_take(rt, TAPE_COLLECTION))
            reclaim_garbage(&rt->vm, L);
        else
            return;
    }
}

void mail_deliver(struct corort *rt, lua_State *L) {
    hub_collect(rt->vm.hub);
    if (is_replaying(rt)) replay_mail(rt, L);
    if (!is_replaying(rt)) open_all(rt, L, false);
}

static void await_jobs(struct corort *rt, lua_State *L, uint64_t deadline) {
    struct hub *hub = rt->vm.hub;
    while (!list_empty(&hub->jobs) && system_now() < deadline) {
        hub_await_mail(hub, deadline);
        hub_collect(hub);
        open_all(rt, L, true);
    }
}

/* Nothing can stop a finalizer, so this is not for the runtime's thread. */
static void close_states(struct hub *hub) {
    job_close_states(hub);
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
    if (hub->dispatch && !hub_run_aside(hub, close_states, start + CLOSE_NS)) left_behind = true;
    hub_seal(hub);
    channel_empty_all(hub);
    if (!hub_close(hub)) left_behind = true;
    open_all(rt, L, true);
    return !left_behind;
}
