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
#ifndef CORORT_PARTS_REWIND_FINALIZERS_H
#define CORORT_PARTS_REWIND_FINALIZERS_H

#include "parts/rewind/rewind.h"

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
