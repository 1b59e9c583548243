/* Recording a run, and replaying it. A recording is the runtime's `external`, so all that differs from run to
 * run passes through it. While it records, it writes each such value to the tape. While it replays, it gives
 * the game the value from the tape, and waits for the workers wherever they are behind.
 *
 * None of this allocates in the arena. So both runs give their objects the same addresses, and `pairs` the
 * same order. */
#ifndef CORORT_PARTS_REWIND_RECORDING_H
#define CORORT_PARTS_REWIND_RECORDING_H

#include "lua/runtime/part.h"
#include "parts/rewind/rewind.h"
#include "parts/rewind/tape.h"

/* It lies outside the arena, so a restore does not change it. */
struct recording {
    struct external external;
    corort_tape_state state;
    uint64_t last_actor;
    struct tape_writer writer;
    /* The rest is for a replay. */
    struct tape_reader reader, start;
    unsigned char *file;
    size_t file_size;
    bool feeding;       /* It is feeding recorded input just now. */
    unsigned widenings; /* How often it has made channels larger in this frame; see replay_await. */
};

/* Returns NULL if the runtime neither records nor replays. */
static inline struct recording *recording_of(const struct corort *rt) {
    return (struct recording *)rt->external;
}

static inline bool is_recording(const struct corort *rt) {
    return rt->external && recording_of(rt)->state == CORORT_RECORDING;
}

static inline bool is_replaying(const struct corort *rt) {
    return rt->external && recording_of(rt)->state == CORORT_REPLAYING;
}

/* ---- recording.c ---- */

/* Opens the file of a config that records or replays, and settles the seed. It reports a problem with the
 * file. */
corort_status recording_prepare(struct foundation *foundation);
void recording_refuse(const corort_config *config, const char *problem);
/* Takes over what the standard library and Lua's allocator would let in from outside. May raise. */
void recording_open(struct corort *rt, lua_State *L);
void recording_close(struct corort *rt, lua_State *L);
void recording_release(struct foundation *foundation);

/* Returns the dt that the frame is to have. */
double recording_begin_frame(struct corort *rt, lua_State *L, double dt);
void recording_flush(struct corort *rt);
/* Ends the recording or the replay. Without `whole`, a recording is left as if it had been cut off. */
void recording_stop(struct corort *rt, bool whole);

/* Begins a record. The caller puts its fields. */
struct tape_writer *record_begin(struct corort *rt, enum tape_tag tag);
/* If the next record of a replay has this tag, returns the tape, for the caller to get the fields. Else NULL.
 */
struct tape_reader *replay_take(struct corort *rt, enum tape_tag tag);
/* Ends a replay that has gone differently: reports both courses, and quits with the code 4. */
void replay_differ(struct corort *rt, const char *now, const char *then);

/* A turn's actor is stored as its distance from the last one, with the sign in the lowest bit. */
static inline uint64_t actor_distance(uint64_t last, uint64_t actor) {
    return actor >= last ? 2 * (actor - last) : 2 * (last - actor) - 1;
}

static inline uint64_t actor_after(uint64_t last, uint64_t distance) {
    return distance % 2 ? last - distance / 2 - 1 : last + distance / 2;
}

/* ---- recorded_mail.c: these three are the operations of `external` that have to do with other threads ----
 */

bool recorded_put(struct corort *rt, struct channel *channel, struct message *message);
struct message *recorded_take(struct corort *rt, struct channel *channel);
void recorded_mail(struct corort *rt, lua_State *L);

#endif
