#include "lua/runtime/outside.h"

#include "lua/runtime/delivery.h"
#include "lua/runtime/words.h"
#include "work/channel.h"

#include <stdio.h>
#include <string.h>

enum { EXIT_DIFFERED = 4, AWAIT_NS = 1000000, MOST_WIDENINGS = 1000 };
#define NO_SUCH_TAG ((enum tape_tag)1)

struct tape_writer *outside_record(struct corort *rt, enum tape_tag tag) {
    tape_put(&rt->outside->writer, tag);
    return &rt->outside->writer;
}

struct tape_reader *outside_take(struct corort *rt, enum tape_tag tag) {
    struct tape_reader *tape = &rt->outside->reader;
    if (!is_replaying(rt) || tape_peek(tape) != tag) return NULL;
    tape->at++;
    return tape;
}

void outside_name_actor(const struct corort *rt, char text[WHERE_SIZE], uint64_t actor) {
    corort_value name = corort_nil();
    struct tape_reader tape = rt->outside->start;
    for (; tape.at < rt->outside->reader.at; tape_skip(&tape)) {
        struct tape_reader record = tape;
        if (tape_get(&record) == TAPE_NAME && tape_get(&record) == actor) name = tape_get_value(&record);
    }
    if (name.type == CORORT_STRING && name.as.string.length < WHERE_SIZE)
        words_add(text, "%.*s", (int)name.as.string.length, name.as.string.bytes);
    else
        words_add(text, "a task");
}

static void describe_next_record(struct corort *rt, char *text) {
    struct tape_reader *tape = &rt->outside->reader;
    while (tape_peek(tape) == TAPE_NAME) tape_skip(tape);
    enum tape_tag tag = tape_peek(tape);
    if (outside_take(rt, TAPE_TURN)) {
        outside_name_actor(rt, text, actor_after(rt->outside->last_actor, tape_get(tape)));
        words_add(text, " ran");
        return;
    }
    words_add(text, tag == TAPE_READING ? "a script read a clock, a job or a channel, or quit"
                    : tag == TAPE_INPUT ? "the host fed input"
                    : tag == TAPE_FRAME || tag == TAPE_END ? "nothing more ran in this frame"
                                                           : "a job or the host sent something");
}

void outside_differ(struct corort *rt, const char *now, const char *then) {
    char text[3 * WHERE_SIZE];
    rt->outside->state = CORORT_REPLAY_DIFFERED;
    (void)snprintf(text, sizeof text,
                   "corort: the replay differs in frame %llu\n  now: %s\n  in the recording: %s\n",
                   (unsigned long long)rt->scheduler.main.frame, now, then);
    report_deliver_text(&rt->config, text);
    runtime_request_quit(rt, EXIT_DIFFERED);
}

struct tape_reader *outside_expect(struct corort *rt, enum tape_tag tag, const char *happening) {
    struct tape_reader *tape = outside_take(rt, tag);
    if (tape) return tape;
    if (tape_peek(&rt->outside->reader) == TAPE_EXHAUSTED) {
        outside_stop(rt, false);
        return NULL;
    }
    char now[WHERE_SIZE] = "", then[WHERE_SIZE] = "";
    if (runtime_is_in_script(rt)) words_add_actor(rt, now, rt->context.self);
    words_add(now, "%s%s", now[0] ? " " : "", happening);
    describe_next_record(rt, then);
    outside_differ(rt, now, then);
    return NULL;
}

uint64_t outside_pass(struct corort *rt, enum reading reading, uint64_t value) {
    if (is_recording(rt)) {
        tape_put(outside_record(rt, TAPE_READING), reading);
        tape_put(&rt->outside->writer, value);
    }
    if (!is_replaying(rt)) return value;
    struct tape_reader ahead = rt->outside->reader;
    bool agrees = tape_get(&ahead) == TAPE_READING && tape_get(&ahead) == reading;
    const char *happening = reading == READING_QUIT      ? "quit"
                            : reading < READING_PROGRESS ? "read a clock"
                                                         : "looked at a job or a channel";
    struct tape_reader *tape = outside_expect(rt, agrees ? TAPE_READING : NO_SUCH_TAG, happening);
    if (!tape) return value;
    tape_get(tape);
    return tape_get(tape);
}

double outside_read_double(struct corort *rt, enum reading reading, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = outside_read(rt, reading, bits);
    memcpy(&value, &bits, sizeof value);
    return value;
}

bool outside_await(struct corort *rt) {
    struct hub *hub = rt->vm.hub;
    if (atomic_load(&rt->quit.interrupted)) outside_stop(rt, false);
    job_end_burst(hub);
    bool may_come =
        hub_has_running_jobs(hub) || atomic_load(&hub->first_timeout) || atomic_load(&hub->has_mail);
    /* Workers that have shared out their work otherwise may be held up where those of the recording were not.
     */
    if (!may_come && rt->outside->widenings++ < MOST_WIDENINGS) may_come = channel_widen_all(hub);
    if (may_come) hub_sleep(hub, system_now() + AWAIT_NS, true);
    hub_collect(hub);
    return may_come && is_replaying(rt);
}

static void report_write_error(struct corort *rt) {
    char text[WHERE_SIZE] = "";
    words_add(text, "corort: cannot write the recording: %s\n", strerror(rt->outside->writer.error));
    report_deliver_text(&rt->config, text);
}

void outside_flush(struct corort *rt) {
    if (!is_recording(rt)) return;
    tape_flush(&rt->outside->writer);
    if (rt->outside->writer.error) outside_stop(rt, false);
}

void outside_stop(struct corort *rt, bool whole) {
    struct outside *outside = rt->outside;
    if (is_replaying(rt)) {
        bool cut = tape_peek(&outside->reader) == TAPE_EXHAUSTED;
        outside->state = cut ? CORORT_REPLAY_CUT_OFF : CORORT_TAPE_ENDED;
        if (cut && !whole) runtime_request_quit(rt, 0);
    }
    if (!is_recording(rt)) return;
    if (whole) outside_record(rt, TAPE_END);
    tape_close(&outside->writer);
    outside->state = CORORT_TAPE_ENDED;
    if (outside->writer.error) report_write_error(rt);
}
