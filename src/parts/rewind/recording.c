/* Records and replays frames, input and clocks. turns.c does the same for the order of events, and
 * recorded_mail.c for what comes from other threads. */
#include "parts/rewind/recording.h"
#include "base/hash.h"
#include "lua/driver/driver.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "parts/input/input.h"
#include "scheduler/pass.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { EXIT_DIFFERED = 4, LONGEST_INTERNED = 40 };
#define NO_SUCH_TAG ((enum tape_tag)1)

/* ---- Records ---- */

struct tape_writer *record_begin(struct corort *rt, enum tape_tag tag) {
    tape_put(&recording_of(rt)->writer, tag);
    return &recording_of(rt)->writer;
}

static enum tape_tag next_tag(const struct corort *rt) {
    return tape_peek(&recording_of(rt)->player);
}

/* Returns a reader for the next record, with its tag, that leaves the tape where it is. */
static struct tape_reader look_ahead(const struct corort *rt) {
    next_tag(rt);
    return recording_of(rt)->player.records;
}

struct tape_reader *replay_take(struct corort *rt, enum tape_tag tag) {
    if (!is_replaying(rt) || next_tag(rt) != tag) return NULL;
    recording_of(rt)->player.records.at++;
    return &recording_of(rt)->player.records;
}

static void describe_next_record(struct corort *rt, char *text) {
    while (next_tag(rt) == TAPE_NAME) tape_skip(&recording_of(rt)->player.records);
    enum tape_tag tag = next_tag(rt);
    if (tag == TAPE_TURN) replay_name_turn(rt, replay_take(rt, TAPE_TURN), text);
    words_add(text, tag == TAPE_TURN       ? " ran"
                    : tag == TAPE_EXTERNAL ? "a script read a clock, a job or a channel, or quit"
                    : tag == TAPE_BYTES    ? "the host read some bytes"
                    : tag == TAPE_INPUT    ? "the host fed input"
                    : tag == TAPE_TALLY    ? "nothing more was read in this frame"
                    : tag == TAPE_FRAME || tag == TAPE_END ? "nothing more ran in this frame"
                                                           : "a job or the host sent something");
}

void replay_differ(struct corort *rt, const char *now, const char *then) {
    char text[3 * WHERE_SIZE];
    recording_of(rt)->state = CORORT_REPLAY_DIFFERED;
    (void)snprintf(text, sizeof text,
                   "corort: the replay differs in frame %llu\n  now: %s\n  in the recording: %s\n",
                   (unsigned long long)rt->scheduler.main.frame, now, then);
    report_deliver_text(&rt->config, text);
    runtime_request_quit(rt, EXIT_DIFFERED);
}

struct tape_reader *replay_expect(struct corort *rt, enum tape_tag tag, const char *happening) {
    struct tape_reader *tape = replay_take(rt, tag);
    if (tape) return tape;
    if (next_tag(rt) == TAPE_EXHAUSTED) {
        recording_stop(rt, false);
        return NULL;
    }
    char now[WHERE_SIZE] = "", then[WHERE_SIZE] = "";
    if (runtime_is_in_script(rt)) words_add_label(rt, now, rt->context.self);
    words_add(now, "%s%s", now[0] ? " " : "", happening);
    describe_next_record(rt, then);
    replay_differ(rt, now, then);
    return NULL;
}

static uint64_t read_number(struct corort *rt, enum external_source source, uint64_t value) {
    if (is_recording(rt)) {
        tape_put(record_begin(rt, TAPE_EXTERNAL), source);
        tape_put(&recording_of(rt)->writer, value);
    }
    if (!is_replaying(rt)) return value;
    struct tape_reader ahead = look_ahead(rt);
    bool agrees = tape_get(&ahead) == TAPE_EXTERNAL && tape_get(&ahead) == source;
    const char *happening = source == EXTERNAL_QUIT      ? "quit"
                            : source < EXTERNAL_PROGRESS ? "read a clock"
                                                         : "looked at a job or a channel";
    struct tape_reader *tape = replay_expect(rt, agrees ? TAPE_EXTERNAL : NO_SUCH_TAG, happening);
    if (!tape) return value;
    tape_get(tape);
    return tape_get(tape);
}

void recording_bytes(struct corort *rt, void *bytes, size_t size) {
    if (is_recording(rt))
        tape_put_value(record_begin(rt, TAPE_BYTES),
                       (corort_value){CORORT_STRING, {.string = {bytes, size}}});
    struct tape_reader *tape =
        is_replaying(rt) ? replay_expect(rt, TAPE_BYTES, "had the host read some bytes") : NULL;
    if (!tape) return;
    corort_value recorded = tape_get_value(tape);
    size_t length = recorded.type == CORORT_STRING ? recorded.as.string.length : 0;
    if (length == size && size) memcpy(bytes, recorded.as.string.bytes, size);
    if (length == size) return;
    char now[WHERE_SIZE] = "", then[WHERE_SIZE] = "";
    words_add(now, "the host read %llu bytes", (unsigned long long)size);
    words_add(then, "it read %llu", (unsigned long long)length);
    replay_differ(rt, now, then);
}

static void report_write_error(struct corort *rt) {
    char text[WHERE_SIZE] = "";
    words_add(text, "corort: cannot write the recording: %s\n", strerror(recording_of(rt)->writer.error));
    report_deliver_text(&rt->config, text);
}

void recording_flush(struct corort *rt) {
    if (!is_recording(rt)) return;
    tape_flush(&recording_of(rt)->writer);
    if (recording_of(rt)->writer.error) recording_stop(rt, false);
}

void recording_stop(struct corort *rt, bool whole) {
    struct recording *recording = recording_of(rt);
    if (is_replaying(rt)) {
        bool cut = next_tag(rt) == TAPE_EXHAUSTED;
        recording->state = cut ? CORORT_REPLAY_CUT_OFF : CORORT_TAPE_ENDED;
        if (cut && !whole) runtime_request_quit(rt, 0);
    }
    if (!is_recording(rt)) return;
    if (whole) record_begin(rt, TAPE_END);
    tape_close(&recording->writer);
    recording->state = CORORT_TAPE_ENDED;
    if (recording->writer.error) report_write_error(rt);
}

/* ---- Input ---- */

#if CORORT_WITH_INPUT

/* Returns 0 between frames. During a frame, returns a number that encodes the next segment and the fixed
 * steps that are left. */
static uint64_t point_in_frame(corort *rt) {
    const struct timeline *timeline = &rt->scheduler.main;
    return driver_of(rt)->in_frame ? 1 + timeline_upcoming(timeline) + 8 * (uint64_t)timeline->steps_left : 0;
}

/* This is the input filter. It records the host's events, and drops them during a replay. */
static bool record_event(corort *rt, const corort_input_event *event) {
    if (!is_recording(rt)) return !is_replaying(rt);
    struct tape_writer *tape = record_begin(rt, TAPE_INPUT);
    tape_put(tape, point_in_frame(rt));
    tape_put(tape, event->type);
    tape_put_value(tape, event->which);
    tape_put_double(tape, event->x);
    tape_put_double(tape, event->y);
    tape_put_double(tape, event->value);
    tape_put(tape, event->has_time);
    tape_put_double(tape, event->time);
    recording_flush(rt);
    return true;
}

static void feed_recorded_input(corort *rt) {
    struct recording *recording = recording_of(rt);
    while (is_replaying(rt) && !recording->feeding) {
        struct tape_reader tape = look_ahead(rt);
        if (tape_get(&tape) != TAPE_INPUT || tape_get(&tape) != point_in_frame(rt)) return;
        corort_input_event event = {.type = (corort_input_type)(tape_get(&tape) & 0xff)};
        event.which = tape_get_value(&tape);
        event.x = tape_get_double(&tape);
        event.y = tape_get_double(&tape);
        event.value = tape_get_double(&tape);
        event.has_time = tape_get(&tape);
        event.time = tape_get_double(&tape);
        recording->player.records = tape;
        recording->feeding = true;
        input_feed(rt, &event);
        recording->feeding = false;
    }
}

#else

static void feed_recorded_input(corort *rt) {
    if (is_replaying(rt) && next_tag(rt) == TAPE_INPUT)
        replay_differ(rt, "input needs a build of corort with CORORT_WITH_INPUT", "the host fed input");
}

#endif

/* ---- Frames ---- */

static double replay_next_dt(struct corort *rt) {
    feed_recorded_input(rt);
    if (!is_replaying(rt)) return -1;
    struct tape_reader ahead = look_ahead(rt);
    if (tape_get(&ahead) != TAPE_FRAME) return -1;
    double dt = tape_get_double(&ahead);
    return isfinite(dt) && dt >= 0 ? dt : 0;
}

double recording_begin_frame(struct corort *rt, lua_State *L, double dt) {
    if (is_recording(rt)) tape_put_double(record_begin(rt, TAPE_FRAME), dt);
    if (!is_replaying(rt)) return dt;
    recording_of(rt)->widenings = 0;
    double recorded = replay_next_dt(rt);
    if (replay_take(rt, TAPE_END)) {
        recording_of(rt)->state = CORORT_TAPE_ENDED;
        runtime_request_quit(rt, 0);
    }
    struct tape_reader *tape =
        is_replaying(rt) ? replay_expect(rt, TAPE_FRAME, "nothing more ran in this frame") : NULL;
    if (tape) tape_get_double(tape);
    if (!is_replaying(rt)) frame_settle(rt, L); /* A replay that has ended plays no further frame. */
    return tape ? recorded : 0;
}

void recording_end_frame(struct corort *rt, lua_State *L) {
    bool was_replaying = is_replaying(rt);
    turns_end_frame(rt);
    if (was_replaying && !is_replaying(rt)) frame_settle(rt, L);
}

/* ---- The standard library's clocks ---- */

static struct corort *runtime_if_open(lua_State *L) {
    return vm_of(L)->closed ? NULL : vm_of(L)->runtime;
}

static lua_Integer read_date(lua_State *L) {
    return (lua_Integer)external_read(runtime_if_open(L), EXTERNAL_DATE, (uint64_t)time(NULL));
}

static int os_clock(lua_State *L) {
    vm_call_replaced(L);
    lua_pushnumber(
        L, (lua_Number)external_read_double(runtime_if_open(L), EXTERNAL_CPU_TIME, lua_tonumber(L, -1)));
    return 1;
}

static int os_time(lua_State *L) {
    if (!lua_isnoneornil(L, 1)) return vm_call_replaced(L);
    lua_pushinteger(L, read_date(L));
    return 1;
}

static int os_date(lua_State *L) {
    if (lua_isnoneornil(L, 2)) {
        lua_settop(L, 1);
        lua_pushinteger(L, read_date(L));
    }
    return vm_call_replaced(L);
}

static int math_randomseed(lua_State *L) {
    if (lua_isnone(L, 1))
        lua_pushinteger(L, (lua_Integer)external_read(runtime_if_open(L), EXTERNAL_SEED, system_now()));
    return vm_call_replaced(L);
}

/* ---- Lua's cache of strings ----
 *
 * lua_pushstring keeps a cache that is indexed by the address of the C string. If a string is too long to be
 * interned, a hit saves an allocation. So the address at which the system loaded the program would decide the
 * addresses of all later objects, and with them the order of `pairs`. To prevent that, each long string is
 * taken out of the cache before the next allocation or instruction. */

static void uncache_if_needed(struct guard *guard) {
    struct vm *vm = CONTAINER_OF(guard, struct vm, guard);
    struct rewind *rewind = rewind_of(vm->runtime);
    if (rewind->has_cached_long_string)
        uncache_long_strings(&rewind->global_state, vm->main, rewind->string_cache_filler);
    rewind->has_cached_long_string = false;
}

/* Lua caches a new string only after this allocator has returned, so the guard is alerted to remove the
 * string before the next instruction. There is no alert if the script has its own hook, because an alert
 * would restart the hook's count. */
static void *allocate_and_uncache(void *user, void *block, size_t old_size, size_t new_size) {
    struct vm *vm = user;
    uncache_if_needed(&vm->guard);
    if (!block && old_size == LUA_TSTRING && new_size > LONGEST_INTERNED) {
        rewind_of(vm->runtime)->has_cached_long_string = true;
        lua_State *running = RELAXED_LOAD(vm->guard.active);
        if (guard_depth(&vm->guard) && !lua_gethook(running)) guard_alert(running);
    }
    return heap_allocate(vm->heap, block, old_size, new_size);
}

/* ---- Opening and closing ---- */

void recording_refuse(const corort_config *config, const char *problem) {
    char text[2 * WHERE_SIZE];
    (void)snprintf(text, sizeof text, "corort: cannot %s %.400s: %s\n",
                   config->replay ? "replay" : "record to", config->replay ? config->replay : config->record,
                   problem);
    report_deliver_text(config, text);
}

/* Returns NULL on success, and otherwise the problem. */
static const char *begin_replay(struct hub *hub, corort_config *config, struct recording *recording) {
    if (!tape_open(&recording->player, &hub->memory, config->replay)) return recording->player.problem;
    config->seed = (int64_t)recording->player.seed;
    recording->state = CORORT_REPLAYING;
    return NULL;
}

/* Returns NULL on success, and otherwise the problem. */
static const char *begin_recording(corort_config *config, struct recording *recording) {
    if (!config->seeded) config->seed = (int32_t)(hash_word((uint64_t)time(NULL), system_now()) >> 33);
    if (tape_create(&recording->writer, config->record)) {
        tape_put(&recording->writer, (uint64_t)config->seed);
        tape_flush(&recording->writer);
    }
    recording->state = CORORT_RECORDING;
    return recording->writer.error ? strerror(recording->writer.error) : NULL;
}

static void stop_whole(struct corort *rt) {
    turns_end_frame(rt);
    recording_stop(rt, true);
}

corort_status recording_prepare(struct foundation *foundation) {
    corort_config *config = &foundation->config;
    struct recording *recording = memory_zeroed(&foundation->hub->memory, sizeof *recording);
    if (!recording) return CORORT_ERROR_MEMORY;
    recording->external = (struct external){
        .read = read_number,
        .put = recorded_put,
        .take = recorded_take,
        .deliver_mail = recorded_mail,
        .catch_up = feed_recorded_input,
        .sets_pace = is_replaying,
        .next_dt = replay_next_dt,
        .stop = stop_whole,
    };
    foundation->external = &recording->external;
    labels_open(&recording->labels, &foundation->hub->memory);
    const char *problem = config->replay ? begin_replay(foundation->hub, config, recording)
                                         : begin_recording(config, recording);
    config->seeded = true;
    if (problem) recording_refuse(config, problem);
    return problem ? CORORT_ERROR_FILE : CORORT_OK;
}

void recording_release(struct foundation *foundation) {
    struct recording *recording = (struct recording *)foundation->external;
    if (!recording) return;
    tape_close(&recording->writer);
    tape_close_player(&recording->player);
    labels_close(&recording->labels);
    memory_free(&foundation->hub->memory, recording, sizeof *recording);
    foundation->external = NULL;
}

void recording_open(struct corort *rt, lua_State *L) {
    struct vm *vm = &rt->vm;
    rewind_of(rt)->string_cache_filler = string_cache_filler(L);
    rewind_of(rt)->has_cached_long_string = true;
    vm->guard.on_alert = uncache_if_needed;
    uncache_if_needed(&vm->guard);
    lua_setallocf(L, allocate_and_uncache, vm);

    vm_replace(vm, L, LUA_OSLIBNAME, "clock", os_clock, NULL);
    vm_replace(vm, L, LUA_OSLIBNAME, "time", os_time, NULL);
    vm_replace(vm, L, LUA_OSLIBNAME, "date", os_date, NULL);
    vm_replace(vm, L, LUA_MATHLIBNAME, "randomseed", math_randomseed, NULL);
    /* How far a step of the collector gets depends on the order of marking, and that on the addresses of C
     * functions. */
    vm_make_collector_atomic(L);
#if CORORT_WITH_INPUT
    input_set_filter(rt, record_event);
#endif
}

void recording_close(struct corort *rt, lua_State *L) {
    if (!rewind_of(rt)->string_cache_filler) return;
    rt->vm.guard.on_alert = NULL;
    lua_setallocf(L, heap_allocate, rt->vm.heap);
}
