/* Frames and their passes. None of these raises. */
#ifndef CORORT_LUA_FRAME_H
#define CORORT_LUA_FRAME_H

#include "lua/runtime.h"

void frame_begin(struct corort *rt, lua_State *L, double dt);
/* Runs the upcoming pass. */
void frame_run_pass(struct corort *rt, lua_State *L, struct timeline *timeline);
/* Runs the passes that come before a segment's; with SEGMENT_COUNT, all that are left. */
void frame_run_passes(struct corort *rt, lua_State *L, struct timeline *timeline, enum segment before);
/* Runs the passes that are left too. */
void frame_end(struct corort *rt, lua_State *L);

/* Around the start of a script in frame 0, which is an update pass of its own. */
void frame_begin_first(struct corort *rt);
void frame_end_first(struct corort *rt, lua_State *L);

/* What the end of a frame does, for after scripts have run between frames: reports errors, and quits. */
void frame_settle(struct corort *rt, lua_State *L);

static inline void frame_step(struct corort *rt, lua_State *L, double dt) {
    frame_begin(rt, L, dt);
    frame_end(rt, L);
}

#endif
