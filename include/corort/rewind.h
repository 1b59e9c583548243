/* Putting a whole runtime back to how it was: every table, task, timer and tween, the clock and math.random.
 * It takes config.rewindable. docs/rewind.md says what cannot be put back, and what a host's own code must
 * do. Also checksums and recordings. */
#ifndef CORORT_REWIND_H
#define CORORT_REWIND_H

#include "base.h"

CORORT_BEGIN_C

typedef struct corort_snapshot corort_snapshot;

/* Between frames, and not from inside a Lua function. *snapshot is NULL for a new one; an existing one is
 * overwritten, and allocates nothing unless the game has grown. CORORT_ERROR_STATE names what cannot be put
 * back. After any failure, the runtime and *snapshot are as they were. */
CORORT_API corort_status corort_snapshot_take(corort *rt, corort_snapshot **snapshot);

/* Called and refused likewise, any number of times, with snapshots in any order. What it discards runs no
 * cleanups or callbacks, but for the __gc of a userdata. Its ids are stale for ever; so are pointers into Lua
 * values made since. The stack of corort_lua() is put back too. */
CORORT_API corort_status corort_snapshot_restore(corort *rt, const corort_snapshot *snapshot);

/* How many bytes it has copied; 0 for NULL. */
CORORT_API size_t corort_snapshot_size(const corort_snapshot *snapshot);

/* Calls the __gc of each userdata that only this snapshot held. Also after corort_destroy. NULL is allowed.
 */
CORORT_API void corort_snapshot_free(corort_snapshot *snapshot);

/* For a userdata whose effects no restore can undo: while it lives, taking and restoring are refused with
 * `name`, such as "a socket". NULL lifts that, for when it has been closed. Does nothing unless the state is
 * a rewindable runtime's. For use inside a lua_CFunction; may raise. */
CORORT_API void corort_forbid_rewind(struct lua_State *L, int index, const char *name);

/* A checksum of the order of events so far: who ran, in which frame, and how long each then waited. Two runs
 * that differ in those have gone out of step. A restore puts it back. It takes config.checksum, or a
 * recording or replay. */
CORORT_API corort_status corort_get_checksum(corort *rt, uint64_t *checksum);

/* A replay ignores the dt, the input and the answers to promises that its host gives, and uses those
 * recorded. When it is over, in any of the last three ways, the runtime quits. */
typedef enum corort_tape_state {
    CORORT_NO_TAPE,
    CORORT_RECORDING,
    CORORT_REPLAYING,
    CORORT_TAPE_ENDED,
    CORORT_REPLAY_CUT_OFF, /* as far as the recording went, which has no proper end */
    CORORT_REPLAY_DIFFERED /* on_error has been told where, and the quit code is 4 */
} corort_tape_state;

CORORT_API corort_tape_state corort_get_tape_state(const corort *rt);

CORORT_END_C
#endif
