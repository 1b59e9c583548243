/* The rewind part: snapshots, recordings and checksums.
 *
 * A rewindable runtime keeps its Lua state and its scheduler in one arena. A snapshot is a copy of the arena,
 * and a restore copies it back, so every pointer stays valid and no kind of node needs code for it. Two
 * things follow:
 *
 * - State that must not go back in time is left out of the copy; see snapshots_open.
 * - A userdata that refers to something outside the arena is an "outside reference". A snapshot either saves
 * that thing too, as it does for a buffer, or is refused; see blockers.c.
 *
 * Snapshots are taken and restored between frames. Each either succeeds, or changes nothing and gives a
 * reason. What a restore discards runs no cleanups. */
#ifndef CORORT_PARTS_REWIND_REWIND_H
#define CORORT_PARTS_REWIND_REWIND_H

#include "lua/driver/driver.h"
#include "lua/vm/global_state.h"
#include "parts/parts.h"
#include "parts/rewind/arena.h"

/* The snapshots that scripts have taken, oldest first. */
struct checkpoints {
    struct checkpoint *list;
    size_t count, capacity;
    lua_Integer last_id;
};

struct checksum {
    uint64_t sum;
    uint32_t actors;       /* How many actors have been given a number. */
    struct actor *by_node; /* The number of each, by the index of its node. */
    size_t capacity;
};

struct rewind {
    /* A restore puts these back. */
    lua_Integer requests; /* How many calls of rt.snapshot and rt.restore wait for the end of the frame. */
    unsigned unfinished_opens; /* An io.open that raised may have left an open file that is not listed. */
    struct checksum checksum;
    void *string_cache_filler; /* This is set only while a run is recorded or replayed. */
    bool has_cached_long_string;

    /* A restore leaves the fields from here on as they are. */
    struct {
        int requests;         /* The list of requests; see requests.c. */
        int references;       /* For each outside reference, weakly: its name, or true if it is a share. */
        int guardians;        /* The guardian of each userdata, weakly; see finalizers.h. */
        int gc_key, name_key; /* Two strings, which can be pushed without allocating. */
    } places;                 /* These are places of the store. */
    struct global_state global_state;
    struct checkpoints checkpoints;
    struct list snapshots;       /* All that have been taken and not freed. */
    struct list freed_snapshots; /* Those that were freed at a moment when no finalizer could run. */
    struct list tracked;         /* The records of finalizers.c. */
    /* The last generation that each slot of a node was given, so that no id of a discarded future comes back.
     */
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
/* Runs before the Lua state is closed. The snapshots that are left can then only be freed. */
void snapshots_close(struct corort *rt);

/* These two return CORORT_OK, or else write the reason. A take reuses *snapshot, unless that is NULL. With
 * `charged`, a new snapshot counts against the memory limit. */
corort_status snapshot_take(struct corort *rt, corort_snapshot **snapshot, bool charged,
                            char reason[WHERE_SIZE]);
corort_status snapshot_restore(struct corort *rt, const corort_snapshot *snapshot, char reason[WHERE_SIZE]);

/* Finishes freeing the `freed_snapshots`, if finalizers can run now. */
void snapshots_settle(struct corort *rt);

/* ---- blockers.c ---- */

extern const char FRAMES_FROM_LUA[];

/* Returns true, and writes the reason, if a snapshot cannot be taken or restored now. It may collect garbage.
 */
bool find_blocker(struct corort *rt, bool taking, char reason[WHERE_SIZE]);

/* Makes the list of outside references, and has the io library add the files that it opens. May raise. */
void references_open(struct corort *rt, lua_State *L);
/* Pops what to list for the userdata at `index`, or nil to take it off the list. May raise. */
void references_add(struct corort *rt, lua_State *L, int index);
/* Goes through the list on the store, as lua_next does, but passes over closed files. It allocates nothing.
 */
bool references_next(const struct corort *rt);

/* ---- requests.c ---- */

extern const luaL_Reg REWIND_FUNCTIONS[];

/* Takes and restores the snapshots that scripts have asked for in this frame. Never raises. */
void requests_serve(struct corort *rt, lua_State *L);
/* Frees the snapshots that scripts have taken. */
void requests_close(struct corort *rt);

/* ---- checksum.c ---- */

/* Adds the turn that has just ended to the checksum, and records it or compares it with the recording. */
void checksum_add_turn(struct corort *rt);
void checksum_close(struct corort *rt);

/* Userdata that have a __gc, across snapshots. Each is finalized exactly once, and not while a snapshot holds
 * it, although a restore can bring it back or make it vanish.
 *
 * The first snapshot or restore that meets such a userdata gives it a record, outside the arena, and a
 * guardian: a second userdata that dies with it, and whose finalizer Lua calls first. If a snapshot still
 * holds the userdata, the guardian has Lua's call of its __gc intercepted, and keeps it until it is released.
 *
 *     alive ---- collected, and held ----> postponed ---- released ----> finalized
 *       |  \_____________________ collected, and not held __________________^
 *       | a restore to before it was made                                    |
 *       v                                                                    |
 *     absent (only snapshots hold it) ---------- released -------------------'
 *
 * Nothing here raises. A game that has no such userdata allocates nothing for this. */

/* What a snapshot knows of the userdata in it. It lies in the snapshot's bytes. */
struct userdata_list;

/* These two may raise. The second is the hook of part.h. */
void finalizers_open(struct corort *rt, lua_State *L);
void finalizers_declare_type(struct corort *rt, lua_State *L, int metatable);

/* Gives a record to each userdata that lacks one. It comes before a take or a restore. False without memory.
 */
bool finalizers_adopt(struct corort *rt, lua_State *L);
/* Only checks the records that there are, and so cannot fail. It will do for a look into a snapshot. */
void finalizers_review(struct corort *rt, lua_State *L);

/* Returns the size of the list for a snapshot of the present. Unless `list` is NULL, it is written, and holds
 * its userdata until finalizers_release. */
size_t finalizers_save(struct corort *rt, struct userdata_list *list);
/* Whether the list has an absent userdata that no other holds, and that is not yet finalized. Such a snapshot
 * must be restored for a moment, so that the finalizer can run, before it is released. */
bool finalizers_need_visit(const struct userdata_list *list);
/* The two halves of a release: the userdata may be finalized from the first on, and the second frees the
 * list's records. These two also work after the runtime is gone. */
void finalizers_let_go(struct userdata_list *list);
void finalizers_release(struct hub *hub, struct userdata_list *list);

/* Whether a restore must be refused. If so, writes why. */
bool finalizers_refuse(const struct userdata_list *list, char reason[WHERE_SIZE]);
/* These come just before and just after the arena is overwritten with the snapshot that has the list. The
 * first finalizes what would be gone for good. */
void finalizers_leave(struct corort *rt, lua_State *L, const struct userdata_list *list);
void finalizers_enter(struct corort *rt, const struct userdata_list *list);

/* Finalizes the postponed userdata that no snapshot holds any more. */
void finalizers_run_released(struct corort *rt, lua_State *L);
/* For the end of a runtime, once no snapshot holds anything: leaves the rest to lua_close. */
void finalizers_close(struct corort *rt, lua_State *L);

#endif
