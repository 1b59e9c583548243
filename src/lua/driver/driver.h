/* A runtime as its host drives it. Nothing below this room knows of these fields. */
#ifndef CORORT_LUA_DRIVER_DRIVER_H
#define CORORT_LUA_DRIVER_DRIVER_H

#include "lua/runtime/runtime.h"
#include "lua/vm/collector.h"
#include "lua/vm/vm.h"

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

/* The files of the library that are written in Lua: those in src/builtin, and those of the optional parts.
 * None is compiled until its first use.
 *
 * A file gets `rt`, the private tools of src/builtin/tools.d.lua and its part's own tools as its `...`.
 * Errors and listings pass over its lines, so that they show the line of the script that called it. */

/* Each of these pushes what a file returns, and returns 1. The first runs the file every time, and the second
 * only once. They are for a function that has the vm as its upvalue, and may raise. */
int builtin_run(lua_State *L, const char *name);
int builtin_require(lua_State *L, const char *name);

/* The function that builtin/console.lua returns. Its upvalue is the vm. */
int builtin_console(lua_State *L);
/* Those that are functions of `rt`. */
extern const struct bindings BUILTIN_LIBRARY;

/* Has the files that keep state put it back as it was when they were loaded. May raise. */
void builtins_reset(const struct vm *vm, lua_State *L);

/* Gives a runtime the tables of all kinds of node and of wait, from their lists. */

/* May raise. */
void kinds_open(struct corort *rt, lua_State *L);
/* Whether or not they were all opened. */
void kinds_close(struct corort *rt);

extern const struct kind *const KINDS[NODE_KIND_COUNT];

/* The table that `require "corort"` returns. */

/* Makes it, and has `require` find it, on workers too. May raise. */
void library_open(lua_State *L, struct corort *rt);

/* Takes it out of a state that lives on. May raise. */
void library_close(lua_State *L, struct corort *rt);

/* Making a runtime, and taking it apart. A failure to make one leaves nothing behind. */

/* `config` is whole and has been checked. `as_module`: the state is a stock interpreter's. */
corort_status runtime_create(const corort_config *given, bool as_module, struct corort **out);
/* Returns false if a worker had to be left behind. */
bool runtime_destroy(struct corort *rt);

/* The game's frames: mail arrives when one begins, and errors are reported when it ends.
 * None of these raises. */

void frame_begin(struct corort *rt, lua_State *L, double dt);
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

/* Running frames in a loop, on real or virtual time. Real frames are paced by absolute deadlines, so they
 * do not drift. */

/* Runs until nothing is left, or what is left is stuck. False if the system refuses an event loop. */
bool main_loop_run(struct corort *rt, lua_State *L, const corort_run_options *options);

/* Runs frames on virtual time until the task has ended or is stuck, or for so many unscaled seconds. */
void main_loop_run_task(struct corort *rt, lua_State *L, uint64_t id, double fps, double seconds);

/* Whether nothing can ever wake anything. */
bool main_loop_is_stuck(struct corort *rt);

/* For a function that runs frames, which errors call `name`: raises unless it is called between them. */
struct corort *check_driver(lua_State *L, const char *name);

/* As corort_next_wake. */
double main_loop_next_wake(struct corort *rt);

/* system_now() after some seconds, which may be infinite. */
uint64_t deadline_after(uint64_t start, double seconds);

extern const struct bindings MAIN_LOOP_LIBRARY;

/* Ending a run: rt.quit, killing what is left, and stopping the workers. Each takes a bounded number of
 * rounds. */

/* As corort_interrupt. */
void runtime_interrupt(struct corort *rt);

/* Kills all that is left, and reports the errors that are. */
void runtime_wind_down(struct corort *rt, lua_State *L);
/* Reports what is pending and stops the workers, but runs no cleanup. False if one had to be left behind. */
bool runtime_abandon(struct corort *rt, lua_State *L);

extern const struct bindings QUIT_LIBRARY;

/* Counts of what is alive and what has been done, for rt.stats and corort_get_stats. */

void runtime_get_stats(struct corort *rt, corort_stats *stats);

/* For a stock interpreter, whose allocator is not the runtime's. The first may raise. */
void start_counting(struct corort *rt, lua_State *L);
void stop_counting(struct corort *rt, lua_State *L);

extern const struct bindings STATS_LIBRARY;

/* rt.run and rt.reset, with which a test framework in stock Lua runs a game on virtual time. */

extern const struct bindings TESTING_LIBRARY;

/* What scripts can read and set about frames and time. */

extern const struct bindings TIME_LIBRARY, CLOCK_LIBRARY;

#endif
