/* Records and replays what other threads give the game: the ends of jobs, the values in shared channels and
 * the host's answers to promises. Workers really run in a replay, at their own speed. So the replay holds
 * back what comes early, and waits for what comes late. */
#include "base/hash.h"
#include "lua/jobs/jobs.h"
#include "lua/kinds/channel.h"
#include "lua/kinds/kinds.h"
#include "lua/runtime/words.h"
#include "lua/share/buffer.h"
#include "lua/share/copier.h"
#include "lua/share/modules.h"
#include "lua/vm/vm.h"
#include "parts/rewind/recording.h"

enum { AWAIT_NS = 1000000, MOST_WIDENINGS = 1000 };
static const uint64_t LONGEST_WAIT_FOR_A_MATCH_NS = 2000000000;

/* Waits a moment for the workers. Returns false if nothing more can come from them, or if the replay has
 * ended. */
static bool replay_await(struct corort *rt) {
    struct hub *hub = rt->vm.hub;
    if (atomic_load(&rt->quit.interrupted)) recording_stop(rt, false);
    job_flush_starts(hub);
    bool may_come =
        hub_has_running_jobs(hub) || atomic_load(&hub->first_timeout) || atomic_load(&hub->has_mail);
    /* The workers may have divided their work differently this time, and be stuck on a full channel that did
     * not stop them in the recorded run. Widening a channel raises its capacity. */
    if (!may_come && recording_of(rt)->widenings++ < MOST_WIDENINGS) may_come = channel_widen_all(hub);
    if (may_come) hub_sleep(hub, system_now() + AWAIT_NS, true);
    hub_collect(hub);
    return may_come && is_replaying(rt);
}

/* ---- Channels ---- */

bool recorded_put(struct corort *rt, struct channel *channel, struct message *message) {
    if (!is_replaying(rt)) return external_read(rt, EXTERNAL_CHANNEL, channel_put(channel, message, rt));
    if (!external_read(rt, EXTERNAL_CHANNEL, true)) return false;
    while (!channel_put(channel, message, true)) {
        /* A worker is ahead and has closed the channel. It did not use this message in the recorded run
         * either. */
        if (channel_history(channel).closed) {
            message_free(rt->vm.hub, message);
            break;
        }
        if (!replay_await(rt)) channel_widen(channel);
    }
    return true;
}

/* Senders race, so messages may arrive in another order than in the recorded run. This brings the message
 * with the recorded hash to the front. If that message does not come, any message will do, and the channel is
 * not searched again. */
static void find_message(struct corort *rt, struct channel *channel, uint32_t hash) {
    uint64_t deadline = system_now() + LONGEST_WAIT_FOR_A_MATCH_NS;
    for (bool may_come = true; !channel->unmatched; may_come = replay_await(rt)) {
        if (channel_bring_forward(channel, hash)) return;
        channel->unmatched = !may_come || (system_now() > deadline && channel_look(channel, false).count);
    }
    for (bool may_come = true; !channel_bring_forward(channel, 0) && may_come;) may_come = replay_await(rt);
}

struct message *recorded_take(struct corort *rt, struct channel *channel) {
    if (!is_replaying(rt)) {
        uint32_t hash = is_recording(rt) ? channel_hash_next(channel) : 0;
        struct message *message = channel_take(channel, rt);
        external_read(rt, EXTERNAL_MESSAGE, message ? hash | 1 : 0);
        return message;
    }
    uint32_t hash = (uint32_t)external_read(rt, EXTERNAL_MESSAGE, 0);
    if (!hash) return NULL;
    find_message(rt, channel, hash);
    struct message *message = channel_take(channel, true);
    if (!message && is_replaying(rt)) {
        char now[WHERE_SIZE] = "";
        words_add_label(rt, now, rt->context.self);
        words_add(now, " found a channel empty");
        replay_differ(rt, now, "a job had sent it a value");
    }
    return message;
}

/* ---- Promises ---- */

static void record_answer(struct corort *rt, lua_State *L, const struct answer *answer) {
    if (!is_recording(rt)) return;
    struct tape_writer *tape = record_begin(rt, TAPE_PROMISE);
    tape_put(tape, answer->number);
    tape_put(tape, answer->status - STATUS_DONE);
    tape_put(tape, (uint64_t)lua_gettop(L) - 1);
    for (int index = 2; index <= lua_gettop(L); index++) tape_put_value(tape, vm_plain_value(L, index));
}

/* Reads the values of a promise into a message. The host's values went through a message too, so both runs
 * make the same allocations. Returns false if there is no memory. */
static bool read_values(struct hub *hub, struct tape_reader *tape, struct message **message) {
    size_t count = (size_t)tape_get(tape);
    corort_value *values = count && count < SIZE_MAX / sizeof *values
                               ? memory_resize(&hub->memory, NULL, 0, count * sizeof *values)
                               : NULL;
    for (size_t i = 0; values && i < count; i++) values[i] = tape_get_value(tape);
    if (values) *message = copy_encode_plain(hub, values, count);
    memory_free(&hub->memory, values, count * sizeof *values);
    return !count || *message;
}

static void replay_promise(struct corort *rt, lua_State *L, struct tape_reader *tape) {
    struct answer answer = {.number = tape_get(tape)};
    answer.status = (enum status)(STATUS_DONE + tape_get(tape) % 3);
    struct list *link = rt->vm.hub->host_promises.next;
    while (link != &rt->vm.hub->host_promises &&
           CONTAINER_OF(link, struct corort_promise, link)->number != answer.number)
        link = link->next;
    /* Version 1 also has the answers to promises that a script had settled. */
    if (answer.number >= rt->promises_made)
        replay_differ(rt, "the host has not made that promise", "a promise was settled");
    else if (!read_values(rt->vm.hub, tape, &answer.values))
        replay_differ(rt, MEMORY_ERROR, "a promise was settled");
    else if (link != &rt->vm.hub->host_promises)
        promise_answer(rt, L, CONTAINER_OF(link, struct corort_promise, link), answer);
    message_free(rt->vm.hub, answer.values);
}

/* ---- Mail ---- */

static struct script_job *job_of_post(struct post *post) {
    return CONTAINER_OF(post, struct script_job, base.post);
}

static struct code_request *request_of_post(struct post *post) {
    return CONTAINER_OF(post, struct code_request, post);
}

static bool is_noticed(struct post *post) {
    switch (post->kind) {
    case POST_JOB: return job_is_awaited(job_of_post(post));
    case POST_PROMISE: return CONTAINER_OF(post, struct corort_promise, post)->anchor;
    case POST_CODE_REQUEST: return code_request_is_open(request_of_post(post));
    default: return false;
    }
}

/* During a replay, opens the mail that scripts cannot notice. The other mail stays in the hub's list until
 * the recording says that it arrived. */
static void open_unnoticed(struct corort *rt, lua_State *L) {
    struct list *collected = &rt->vm.hub->collected, mail;
    list_init(&mail);
    list_take(&mail, collected);
    while (!list_empty(&mail)) {
        struct post *post = CONTAINER_OF(list_pop(&mail), struct post, link);
        if (is_noticed(post)) {
            list_append(collected, &post->link);
            continue;
        }
        if (post->kind == POST_CHANNEL) channel_arrive(CONTAINER_OF(post, struct channel, post));
        mail_open(rt, L, post, true);
    }
}

static struct post *find_job_post(struct hub *hub, uint64_t number) {
    for (struct list *link = hub->collected.next; link != &hub->collected; link = link->next) {
        struct post *post = CONTAINER_OF(link, struct post, link);
        if (post->kind == POST_JOB && job_of_post(post)->base.number == number && is_noticed(post))
            return post;
    }
    return NULL;
}

/* A worker keeps its thread while it waits for a search. So a replay with fewer threads than the recorded run
 * had may be unable to start the job that it is waiting for. */
static bool are_workers_stuck(struct corort *rt) {
    struct hub *hub = rt->vm.hub;
    size_t searching = 0;
    for (struct list *link = hub->collected.next; link != &hub->collected; link = link->next)
        searching += CONTAINER_OF(link, struct post, link)->kind == POST_CODE_REQUEST;
    uint64_t *since = &recording_of(rt)->stuck_since;
    *since = !searching || searching < job_count_running(hub) ? 0 : *since ? *since : system_now();
    return *since && system_now() - *since > LONGEST_WAIT_FOR_A_MATCH_NS;
}

static bool await_mail(struct corort *rt, lua_State *L) {
    open_unnoticed(rt, L); /* A worker may be waiting for this mail to be opened. */
    if (are_workers_stuck(rt))
        replay_differ(rt, "every worker is waiting for the game to search for a module",
                      "another job went on, perhaps since there were more workers");
    return replay_await(rt);
}

static void replay_job(struct corort *rt, lua_State *L, uint64_t number) {
    struct post *post;
    for (bool may_come = true; !(post = find_job_post(rt->vm.hub, number)) && may_come;)
        may_come = await_mail(rt, L);
    if (post) list_remove(&post->link);
    if (post)
        mail_open(rt, L, post, false);
    else if (is_replaying(rt))
        replay_differ(rt, "no job can finish", "a job came back");
}

static struct post *find_request_post(struct hub *hub, uint64_t job, uint64_t name_hash) {
    for (struct list *link = hub->collected.next; link != &hub->collected; link = link->next) {
        struct post *post = CONTAINER_OF(link, struct post, link);
        if (post->kind != POST_CODE_REQUEST) continue;
        const struct code_request *request = request_of_post(post);
        if (request->job == job && hash_bytes(0, request->name, strlen(request->name)) == name_hash)
            return post;
    }
    return NULL;
}

static void search_for_worker(struct corort *rt, lua_State *L, struct post *post) {
    searchers_run_for_worker(&rt->vm, L, request_of_post(post));
    code_request_answer(request_of_post(post));
}

static void replay_search(struct corort *rt, lua_State *L, struct tape_reader *tape) {
    uint64_t job = tape_get(tape);
    corort_value value = tape_get_value(tape);
    uint64_t name =
        value.type == CORORT_STRING ? hash_bytes(0, value.as.string.bytes, value.as.string.length) : 0;
    struct post *post;
    for (bool may_come = true; !(post = find_request_post(rt->vm.hub, job, name)) && may_come;)
        may_come = await_mail(rt, L);
    if (post) {
        list_remove(&post->link);
        search_for_worker(rt, L, post);
    } else if (is_replaying(rt)) {
        replay_differ(rt, "no job asks for that module", "a job had the game search for a module");
    }
}

static bool has_caught_up(struct channel *channel, struct channel_history then) {
    struct channel_history now = channel_history(channel);
    return now.sent >= then.sent && now.closed >= then.closed;
}

/* Waits until the channel has come as far as in the recording, and then wakes its waiters. The senders must
 * get that far before a script has a chance to kill them. */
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

static void replay_mail(struct corort *rt, lua_State *L) {
    open_unnoticed(rt, L);
    for (struct tape_reader *tape;;) {
        recording_of(rt)->stuck_since = 0;
        if ((tape = replay_take(rt, TAPE_JOB)))
            replay_job(rt, L, tape_get(tape));
        else if ((tape = replay_take(rt, TAPE_CHANNEL)))
            replay_channel(rt, L, tape);
        else if ((tape = replay_take(rt, TAPE_PROMISE)))
            replay_promise(rt, L, tape);
        else if ((tape = replay_take(rt, TAPE_SEARCH)))
            replay_search(rt, L, tape);
        else if (replay_take(rt, TAPE_COLLECTION))
            reclaim_garbage(&rt->vm, L);
        else
            return;
    }
}

static void record_channel(struct corort *rt, struct channel *channel) {
    const struct channel_end *end = channel_find_end(rt, channel->number);
    if (!end || channel_of_end(end) != channel) return;
    struct channel_history history = channel_history(channel);
    struct tape_writer *tape = record_begin(rt, TAPE_CHANNEL);
    tape_put(tape, channel->number);
    tape_put(tape, history.sent);
    tape_put(tape, history.closed);
}

static void record_and_open(struct corort *rt, lua_State *L, struct post *post) {
    if (post->kind == POST_CHANNEL) {
        struct channel *channel = CONTAINER_OF(post, struct channel, post);
        channel_arrive(channel);
        record_channel(rt, channel);
        channel_deliver(rt, channel);
    } else if (post->kind == POST_PROMISE) {
        promise_arrive(rt, L, CONTAINER_OF(post, struct corort_promise, post), record_answer);
    } else if (post->kind == POST_CODE_REQUEST && is_noticed(post)) {
        tape_put(record_begin(rt, TAPE_SEARCH), request_of_post(post)->job);
        tape_put_value(&recording_of(rt)->writer, corort_string(request_of_post(post)->name));
        search_for_worker(rt, L, post);
    } else {
        if (post->kind == POST_COLLECTION) record_begin(rt, TAPE_COLLECTION);
        if (post->kind == POST_JOB && is_noticed(post))
            tape_put(record_begin(rt, TAPE_JOB), job_of_post(post)->base.number);
        mail_open(rt, L, post, false);
    }
}

void recorded_mail(struct corort *rt, lua_State *L) {
    if (is_replaying(rt)) replay_mail(rt, L);
    struct list *collected = &rt->vm.hub->collected;
    while (!is_replaying(rt) && !list_empty(collected)) {
        struct post *post = CONTAINER_OF(list_pop(collected), struct post, link);
        if (is_recording(rt))
            record_and_open(rt, L, post);
        else
            mail_open(rt, L, post, false);
    }
    recording_flush(rt); /* A frame that crashes is then on the tape too. */
}
