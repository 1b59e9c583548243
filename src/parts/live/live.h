/* The engine that changes a running game's code. It has four pieces:
 *
 *     code      outline.lua, pairing.lua    the functions of a file, and which is which in two versions
 *     stacks    moves.lua, vm/live/calls.c  moving a waiting call into new code
 *     origins   tracer.c, origins.lua       what each top level made, which merge.lua brings up to date
 *     a walk    vm/live/migration.c         changing every closure and reference at once
 *
 * files.lua knows the game's files, and update.lua puts the pieces together. Until a script starts the
 * engine, all that it does is to tell the other parts of each chunk that is loaded. */
#ifndef CORORT_PARTS_LIVE_LIVE_H
#define CORORT_PARTS_LIVE_LIVE_H

#include "parts/parts.h"

struct live {
    struct tracer *tracer; /* NULL until the engine is started. */
    int listener;          /* The slot of the store that has the corort.Listener. */
    int versions;          /* The slot that has the version of each prototype; see code_map_all. */
    bool wants_frame;      /* The listener is to be called when the next frame begins. */
};

static inline struct live *live_of(const struct corort *rt) {
    return rt->part_states[PART_LIVE];
}

/* ---- Tracing top levels (tracer.c) ---- */

/* May raise. */
void tracer_open(struct corort *rt, lua_State *L);

/* Watches the next calls of `thread`, and of the coroutines that it starts, for the start of a top level. */
void tracer_arm(struct corort *rt, lua_State *thread);

/* Ends the runs whose top levels have failed or waited. With `all`, ends every run, and stops watching calls.
 * May raise. */
void tracer_end_runs(struct corort *rt, lua_State *L, bool all);

/* Returns the position of the innermost top level's current instruction. */
int tracer_position(const struct corort *rt);

/* Calls the listener's function of that name with the `arguments` on top. May raise. */
void listener_call(const struct corort *rt, lua_State *L, const char *name, int arguments, int results);

/* ---- The functions for the Lua files (tools.c) ---- */

/* tools.d.lua describes these. */
extern const luaL_Reg LIVE_TOOLS[];

int live_call_unguarded(lua_State *L);

#endif
