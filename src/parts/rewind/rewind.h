/* The rewind part: snapshots, recordings and checksums.
 *
 * A rewindable runtime keeps its Lua state and its scheduler in one arena. A snapshot is an image of the
 * arena (images.h), and a restore copies it back, so every pointer stays valid and no kind of node needs code
 * for rewinding. This has two consequences:
 *
 * - State that must not go back in time is left out of the copy; see snapshots_open.
 * - A userdata that refers to something outside the arena is an "outside reference". A snapshot either saves
 *   that thing too, as it does for a buffer, or is refused; see blockers.c.
 *
 * Snapshots are taken and restored between frames. A take or a restore either succeeds, or changes nothing
 * and gives a reason. A restore runs no cleanups for the tasks that it discards.
 *
 * "The present" is the state that the arena has now, as opposed to the state in a snapshot. A "blocker" is
 * anything that prevents a take or a restore. */
#ifndef CORORT_PARTS_REWIND_REWIND_H
#define CORORT_PARTS_REWIND_REWIND_H

#include "lua/driver/driver.h"
#include "lua/vm/global_state.h"
#include "parts/parts.h"
#include "parts/rewind/arena.h"
#include "parts/rewind/images.h"

/* A checkpoint is a snapshot that a script has taken, together with its id. The list has the oldest first. */
struct checkpoints {
    struct checkpoint *list;
    size_t count, capacity;
    lua_Integer last_id;
};

/* A running hash of the order of turns. An "actor" is a task, or the object that a callback belongs to. */
struct checksum {
    uint64_t sum;
    uint32_t actors;       /* How many actors have been given a number. */
    struct actor *by_node; /* Each actor's number, by the index of its node. */
    size_t capacity;
};

struct rewind {
    /* A restore takes the next fields back in time. */
    lua_Integer requests; /* How many calls of rt.snapshot and rt.restore wait for the end of the frame. */
    unsigned unfinished_opens; /* Calls like io.open that raised, and may have left an unlisted file open. */
    struct checksum checksum;
    void *string_cache_filler; /* This is set only while a run is recorded or replayed. */
    bool has_cached_long_string;

    /* A restore leaves the fields from here on as they are. */
    struct {
        int requests; /* The list of requests; see requests.c. */
        /* A weak table from each outside reference to its name, or to true if it is a struct share. */
        int references;
        int guardians;        /* A weak table from each userdata to its guardian; see below. */
        int gc_key, name_key; /* "__gc" and "__name", kept so that pushing them allocates nothing. */
    } slots;                  /* Indices in the store. */
    struct global_state global_state;
    struct checkpoints checkpoints;
    struct images images;
    /* The bytes that go to and from the host's save_state and restore_state. It fits those of any snapshot.
     */
    char *host_state;
    size_t host_capacity;
    struct list results_to_repeat; /* The posts of jobs and promises; see results.c. */
    struct list snapshots;         /* The snapshots that have been taken and not freed. */
    struct list freed_snapshots;   /* Snapshots that were freed while their finalizers could not run. */
    struct list tracked;           /* The records of the userdata in the present; see finalizers.c. */
    /* The last generation that each node slot was given. With these, an id is never used again, even if a
     * restore has discarded its node. */
    uint32_t *generations;
    size_t generation_count;
};

static inline struct rewind *rewind_of(const struct corort *rt) {
    return rt->part_states[PART_REWIND];
}

/* Returns NULL unless the runtime is rewindable. */
static inline struct arena *arena_of_heap(const struct heap *heap) {
    return (struct arena *)heap->pool.source;
}

/* ---- snapshot.c ---- */

/* Prepares a new rewindable runtime. May raise. */
void snapshots_open(struct corort *rt, lua_State *L);
/* Has all snapshots let go of their jobs and promises, since no restore can come any more. */
void snapshots_abandon(struct corort *rt);
/* Runs before the Lua state is closed. Afterwards, the remaining snapshots can only be freed. */
void snapshots_close(struct corort *rt);

/* Takes a snapshot into *snapshot, which is reused unless it is NULL. If `charged` is set, a new snapshot
 * counts against the memory limit. Returns CORORT_OK, or else writes the reason. */
corort_status snapshot_take(struct corort *rt, corort_snapshot **snapshot, bool charged,
                            char reason[WHERE_SIZE]);
/* Restores a snapshot. Returns CORORT_OK, or else writes the reason. */
corort_status snapshot_restore(struct corort *rt, const corort_snapshot *snapshot, char reason[WHERE_SIZE]);

/* Finishes freeing the `freed_snapshots`, if finalizers can run now. */
void snapshots_settle(struct corort *rt);

/* ---- blockers.c ---- */

/* The reason that is given when a Lua function runs the frames one by one. */
extern const char FRAMES_FROM_LUA[];

/* Returns the number of the call of rt.run or rt.loop that is playing the frames, or 0. Its callers are
 * waiting on the C stack, so it can restore only the snapshots that were taken in it. */
static inline uint64_t current_loop(const struct corort *rt) {
    return driver_of(rt)->in_loop ? driver_of(rt)->loops : 0;
}

/* Returns true, and writes the reason, if a snapshot cannot be taken or restored now. May collect garbage. */
bool find_blocker(struct corort *rt, bool taking, char reason[WHERE_SIZE]);

/* Makes the list of outside references, and wraps the io library so that it lists each file that it opens.
 * May raise. */
void references_open(struct corort *rt, lua_State *L);
/* Lists the userdata at `index` as an outside reference. It pops a name, or true for a share, or nil to take
 * the userdata off the list. May raise. */
void references_add(struct corort *rt, lua_State *L, int index);
/* Works like lua_next on the list of outside references, using the store's stack, but skips closed files. It
 * allocates nothing. */
bool references_next(const struct corort *rt);

/* ---- requests.c ---- */

extern const luaL_Reg REWIND_FUNCTIONS[];

/* Takes and restores the snapshots that scripts have asked for in this frame. Never raises. */
void requests_serve(struct corort *rt, lua_State *L);
/* Frees the snapshots that scripts have taken in the call of rt.run or rt.loop that has just ended. */
void requests_end_loop(struct corort *rt);
/* Frees all the snapshots that scripts have taken. */
void requests_close(struct corort *rt);

/* ---- results.c ---- */

/* The jobs and promises that are under way in one snapshot. It is stored in the snapshot's bytes. */
struct result_list;

/* Returns the size of the list for a snapshot of the present. Unless `list` is NULL, it also writes the list,
 * which then holds its jobs and promises until it is released. */
size_t results_save(struct corort *rt, struct result_list *list);
/* Empties the list. This may call the `release` of native jobs. */
void results_release(struct result_list *list);
/* Runs just after the arena has been overwritten with the snapshot that has `list`. The jobs of the discarded
 * future are left for jobs_drop_unwanted. */
void results_enter(struct corort *rt, struct result_list *list);
/* Puts the results in the mail that are due again by that frame. */
void results_repeat(struct corort *rt, uint64_t frame);

/* ---- The checksum (turns.c) ---- */

/* Adds the turn that has just ended to the checksum, and records it or compares it with the recording. */
void checksum_add_turn(struct corort *rt);
void checksum_close(struct corort *rt);

/* ---- finalizers.c ----
 *
 * A restore can bring back a userdata that has a __gc, or make it vanish. Even so, each such userdata is
 * finalized exactly once, and never while a snapshot "holds" it, which means that it is alive in that
 * snapshot.
 *
 * The first take or restore that meets the userdata gives it a record outside the arena, and a "guardian".
 * The guardian is a second userdata that dies with the first, and whose finalizer Lua calls earlier. If a
 * snapshot still holds the userdata, the guardian intercepts Lua's call of the userdata's __gc, and keeps the
 * userdata until the last such snapshot is released.
 *
 *     alive ---- collected, and held ----> postponed ---- released ----> finalized
 *       |  \_____________________ collected, and not held __________________^
 *       | a restore to before it was made                                    |
 *       v                                                                    |
 *     absent (only snapshots hold it) ---------- released -------------------'
 *
 * These functions do not raise, unless their comments say so. A game that has no such userdata allocates no
 * records or guardians. */

/* The list of the userdata in one snapshot. It is stored in the snapshot's bytes. */
struct userdata_list;

/* Defines the guardian type and makes the table of guardians. May raise. */
void finalizers_open(struct corort *rt, lua_State *L);
/* This is the hook `declare_type` of part.h. May raise. */
void finalizers_declare_type(struct corort *rt, lua_State *L, int metatable);

/* Gives a record and a guardian to each userdata that lacks them. It must be called before a take or a
 * restore. Returns false if there is no memory. */
bool finalizers_adopt(struct corort *rt, lua_State *L);
/* Brings the existing records up to date. It makes no new records, and so cannot fail. That is enough before
 * a temporary restore; see `visit` in snapshot.c. */
void finalizers_review(struct corort *rt, lua_State *L);

/* Returns the size of the list for a snapshot of the present. Unless `list` is NULL, it also writes the list,
 * which then holds its userdata until it is released. */
size_t finalizers_save(struct corort *rt, struct userdata_list *list);
/* Returns true if the list has an absent userdata that is not yet finalized, and that no other snapshot
 * holds. Before such a snapshot is released, it must be restored temporarily so that the finalizer can
 * run. */
bool finalizers_need_visit(const struct userdata_list *list);
/* Stops holding the list's userdata, so that they may be finalized. It also works after the runtime is
 * gone. */
void finalizers_let_go(struct userdata_list *list);
/* Calls finalizers_let_go, empties the list, and frees the records that nothing else uses. It also works
 * after the runtime is gone. */
void finalizers_release(struct hub *hub, struct userdata_list *list);

/* Returns true, and writes the reason, if a userdata in the list prevents a restore of its snapshot. */
bool finalizers_refuse(const struct userdata_list *list, char reason[WHERE_SIZE]);
/* Runs just before the arena is overwritten with the snapshot that has `list`. It finalizes the userdata that
 * would otherwise be lost for good. */
void finalizers_leave(struct corort *rt, lua_State *L, const struct userdata_list *list);
/* Runs just after the arena has been overwritten with the snapshot that has `list`. */
void finalizers_enter(struct corort *rt, const struct userdata_list *list);

/* Finalizes the postponed userdata that no snapshot holds any more. */
void finalizers_run_released(struct corort *rt, lua_State *L);
/* Runs at the end of a runtime, when no snapshot holds anything. It finalizes the postponed userdata, and
 * leaves the others to lua_close. */
void finalizers_close(struct corort *rt, lua_State *L);

#endif
