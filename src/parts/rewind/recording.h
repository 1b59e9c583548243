/* Recording a run, and replaying it.
 *
 * A recording is the runtime's `external` (lua/runtime/part.h), so every value that differs from run to run
 * passes through it. While recording, it writes each such value to the tape (tape.h). While replaying, it
 * gives the game the value from the tape, and waits for any worker that is behind.
 *
 * Nothing here allocates in the arena. So both runs give their objects the same addresses, and `pairs` gives
 * the same order. */
#ifndef CORORT_PARTS_REWIND_RECORDING_H
#define CORORT_PARTS_REWIND_RECORDING_H

#include "base/address_table.h"
#include "lua/runtime/part.h"
#include "parts/rewind/rewind.h"
#include "parts/rewind/tape.h"

/* Sums over the turns of a frame that the tape does not have one by one; see turns.c. */
struct tally {
    uint32_t turns, order, weights, by_label, by_site;
};

/* Numbers for the labels and the sites of actors, from 1 in the order of their first turns. */
struct labels {
    struct memory memory; /* The runtime's allocator, without its limit. */
    struct heap heap;
    struct address_table numbers;
    uint32_t count;
    struct byte_array texts; /* In a replay, the text of each, with a zero after it. */
};

/* A recording lies outside the arena, so a restore does not change it. */
struct recording {
    struct external external;
    corort_tape_state state;
    uint64_t last_actor; /* That of the last turn on the tape; see struct checksum. */
    uint64_t turns;      /* In this frame. */
    bool was_crowded;    /* The last frame had too many turns to record each. */
    struct tally tally;
    struct labels labels;
    struct tape_writer writer;
    /* Only a replay uses the fields from here on. */
    struct tape_player player;
    bool feeding;         /* A recorded input event is being fed now. */
    unsigned widenings;   /* How often channels were widened in this frame; see replay_await. */
    uint64_t stuck_since; /* If this is not 0, all workers have waited for searches since this system_now. */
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

/* Opens the file that the config records to or replays, and sets the config's seed. Any problem with the file
 * is reported. */
corort_status recording_prepare(struct foundation *foundation);
/* Reports that the config's file cannot be recorded to or replayed, because of `problem`. */
void recording_refuse(const corort_config *config, const char *problem);
/* Intercepts the standard library's clocks and seed, Lua's allocator and the host's input, because each could
 * make two runs differ. May raise. */
void recording_open(struct corort *rt, lua_State *L);
/* Gives Lua its ordinary allocator back. */
void recording_close(struct corort *rt, lua_State *L);
/* Closes the file, and frees what recording_prepare made. */
void recording_release(struct foundation *foundation);

/* Records or replays the start of a frame. Returns the dt that the frame must use. */
double recording_begin_frame(struct corort *rt, lua_State *L, double dt);
/* Records or replays the end of a frame. */
void recording_end_frame(struct corort *rt, lua_State *L);
/* Writes the buffered records to the file. A write error is reported, and ends the recording. */
void recording_flush(struct corort *rt);
/* Ends the recording or the replay. Unless `whole` is set, a recording gets no end record, as if it had been
 * cut off. */
void recording_stop(struct corort *rt, bool whole);

/* Begins a record. The caller then puts the fields of the record on the returned tape. */
struct tape_writer *record_begin(struct corort *rt, enum tape_tag tag);
/* If the next record of a replay has this tag, consumes the tag and returns the tape, from which the caller
 * gets the fields. Otherwise returns NULL. */
struct tape_reader *replay_take(struct corort *rt, enum tape_tag tag);
/* Ends a replay that differs from its recording. It reports what happened `now` and what happened `then`, and
 * quits with the exit code 4. */
void replay_differ(struct corort *rt, const char *now, const char *then);

/* Works like replay_take, but any other record, or the end of the tape, ends the replay. `happening` says
 * what this run did, for the report. */
struct tape_reader *replay_expect(struct corort *rt, enum tape_tag tag, const char *happening);

/* Implements corort_tape_bytes. */
void recording_bytes(struct corort *rt, void *bytes, size_t size);

/* ---- turns.c ---- */

/* Records the tally of the frame's turns, or compares it with the recording. */
void turns_end_frame(struct corort *rt);
/* Reads the fields of a turn's record, and appends what the recording calls its actor to `text`. The replay
 * cannot go on afterwards. */
void replay_name_turn(struct corort *rt, struct tape_reader *tape, char text[WHERE_SIZE]);

void labels_open(struct labels *labels, const struct memory *memory);
void labels_close(struct labels *labels);

/* ---- recorded_mail.c ----
 *
 * These are the operations of struct external that involve other threads: `put`, `take` and
 * `deliver_mail`. */

bool recorded_put(struct corort *rt, struct channel *channel, struct message *message);
struct message *recorded_take(struct corort *rt, struct channel *channel);
void recorded_mail(struct corort *rt, lua_State *L);

#endif
