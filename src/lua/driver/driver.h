/* A runtime as its host drives it. Nothing below this room knows of these fields. */
#ifndef CORORT_LUA_DRIVER_DRIVER_H
#define CORORT_LUA_DRIVER_DRIVER_H

#include "lua/runtime/runtime.h"
#include "lua/vm/collector.h"

enum { MOST_CONSOLE_LINES = 16 };

struct driver {
    struct corort rt;
    uint64_t stats_allocations; /* rt.stats leaves its own out, so that measuring changes nothing */
    /* Some may have ended. A signal handler reads them. */
    volatile corort_task console_lines[MOST_CONSOLE_LINES];

    /* The fields from here on describe the host and the process, not the game. */
    lua_State *state;
    lua_State *thread; /* where calls from C run, to keep off the host's stack */
    bool owns_state, is_open, left_worker;
    bool in_frame;
    int opened_parts;
    bool driving;           /* a frame, a part of one or a loop of them is on the C stack */
    atomic_uint interrupts; /* so far */
    struct trace_mark frame_start;
    struct settings first_settings; /* for rt.reset */
    struct collector collector;
    struct counted_allocator *counted; /* only in a stock interpreter */
    char last_error[1024];
};
_Static_assert(offsetof(struct driver, rt) == 0, "driver_of is a cast");

static inline struct driver *driver_of(const struct corort *rt) {
    return (struct driver *)rt;
}

#endif
