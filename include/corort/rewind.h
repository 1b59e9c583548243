/* Snapshots, checksums and recordings.
 *
 * A snapshot puts a whole runtime back to an earlier state: every table, task, timer and tween, the clock and
 * math.random. It needs config.rewindable. docs/rewind.md says what cannot be put back, and what a host's own
 * code must do. */
#ifndef CORORT_REWIND_H
#define CORORT_REWIND_H

#include "base.h"

CORORT_BEGIN_C

typedef struct corort_snapshot corort_snapshot;

/* Takes a snapshot. Call it between frames, and not from inside a Lua function. If *snapshot is NULL, a new
 * snapshot is made. Otherwise that snapshot is overwritten, which allocates nothing unless the game has
 * grown, or changes more than it did. The snapshots of a runtime share what is the same.
 *
 * If something cannot be put back, this returns CORORT_ERROR_STATE, and the message names it. After any
 * failure, the runtime and *snapshot are unchanged. */
CORORT_API corort_status corort_snapshot_take(corort *rt, corort_snapshot **snapshot);

/* Restores a snapshot, including the stack of corort_lua(). It is allowed and refused as corort_snapshot_take
 * is. Snapshots can be restored in any order, any number of times.
 *
 * Whatever was made after the snapshot is discarded without cleanups or callbacks, except the __gc of a
 * userdata. Its ids are stale for ever, and pointers into its Lua values are invalid. Its jobs are killed,
 * and its promises cancelled. Those that were under way at the snapshot give their results again. */
CORORT_API corort_status corort_snapshot_restore(corort *rt, const corort_snapshot *snapshot);

/* Returns the number of bytes that a restore puts back, shared or not, or 0 if `snapshot` is NULL. */
CORORT_API size_t corort_snapshot_size(const corort_snapshot *snapshot);

/* Frees a snapshot, and calls the __gc of each userdata that only this snapshot held. It may be called after
 * corort_destroy. `snapshot` may be NULL. */
CORORT_API void corort_snapshot_free(corort_snapshot *snapshot);

/* Marks a userdata whose effects no restore can undo. While it lives, taking and restoring are refused with a
 * message that has `name`, such as "a socket". A NULL name removes the mark, as when the socket has been
 * closed. This does nothing unless L belongs to a rewindable runtime. Call it inside a lua_CFunction, because
 * it may raise. */
CORORT_API void corort_forbid_rewind(struct lua_State *L, int index, const char *name);

/* Gets a checksum of the order of events so far: who ran, in which frame, and how long each then waited. Two
 * runs with different checksums are out of sync. A restore puts the checksum back too. This needs
 * config.checksum, a recording or a replay. */
CORORT_API corort_status corort_get_checksum(corort *rt, uint64_t *checksum);

/* The state of a recording or replay. A replay ignores the dt, input and promise outcomes that the host
 * gives, and uses the recorded ones. When a replay reaches one of the last three states, the runtime
 * quits. */
typedef enum corort_tape_state {
    CORORT_NO_TAPE,
    CORORT_RECORDING,
    CORORT_REPLAYING,
    CORORT_TAPE_ENDED,
    CORORT_REPLAY_CUT_OFF, /* The replay reached the end of a recording that was cut off. */
    CORORT_REPLAY_DIFFERED /* on_error has been told where, and the quit code is 4. */
} corort_tape_state;

CORORT_API corort_tape_state corort_get_tape_state(const corort *rt);

/* Records the bytes that one of the host's functions has just got from outside, such as a packet or a
 * setting. In a replay, it overwrites them with those that were recorded. Without a tape it does nothing. The
 * calls of a replay must come in the same order and have the same sizes, so give it a varying size first. */
CORORT_API corort_status corort_tape_bytes(corort *rt, void *bytes, size_t size);

CORORT_END_C
#endif
