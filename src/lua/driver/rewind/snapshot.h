/* Taking a rewindable runtime's whole state between frames, and putting it back. Either does all of it or,
 * with a reason, nothing. What a restore discards runs no cleanups. */
#ifndef CORORT_LUA_DRIVER_REWIND_SNAPSHOT_H
#define CORORT_LUA_DRIVER_REWIND_SNAPSHOT_H

#include "lua/driver/driver.h"

/* Says which parts of a new runtime belong to the present. May raise. */
void snapshots_open(struct corort *rt, lua_State *L);

/* Each returns CORORT_OK, or else writes why not. A take reuses *snapshot, unless that is NULL. With
 * `charged`, a new one counts against the memory limit. */
corort_status snapshot_take(struct corort *rt, corort_snapshot **snapshot, bool charged,
                            char reason[WHERE_SIZE]);
corort_status snapshot_restore(struct corort *rt, const corort_snapshot *snapshot, char reason[WHERE_SIZE]);

size_t snapshot_size(const corort_snapshot *snapshot);
/* Also after the runtime is gone. The userdata that only this one held are finalized now if they can be, and
 * else by snapshots_settle, which the end of a frame calls while the driver has `freed_snapshots`. */
void snapshot_free(corort_snapshot *snapshot);
void snapshots_settle(struct corort *rt);
/* Before the Lua state is closed. The snapshots that are left can then only be freed. */
void snapshots_close(struct corort *rt);

#endif
