/* The driver: the top layer of the runtime. It creates and destroys a runtime, assembles the Lua library and
 * runs frames. The C API, the module for stock Lua and the optional parts call it. The layers below it know
 * only `struct corort`, and none of the driver's fields.
 *
 * A runtime's life looks like this:
 *
 *     runtime_create
 *     frame_begin_first, start a script, frame_end_first    frame 0
 *     frame_begin, frame_end                                each frame, from the host or main_loop_run
 *     runtime_destroy                                       winds down, abandons and frees
 *
 * Frames do not nest: no frame can be started while `driving` is set, or from a task or callback. */
#ifndef CORORT_LUA_DRIVER_DRIVER_H
#define CORORT_LUA_DRIVER_DRIVER_H

#include "lua/runtime/runtime.h"
#include "lua/vm/block_cache.h"
#include "lua/vm/collector.h"
#include "lua/vm/vm.h"

enum { MOST_CONSOLE_LINES = 16 };

struct driver {
    struct corort rt;
    uint64_t stats_allocations; /* The allocations of rt.stats itself, which it leaves out of its count. */
    /* A signal handler reads these ids of the console's lines. Some of the tasks may have ended. */
    volatile corort_task console_lines[MOST_CONSOLE_LINES];

    /* The fields from here on describe the host and the process, not the game. */
    lua_State *state;       /* The main coroutine of the Lua state. */
    lua_State *thread;      /* Calls from C run here, and so leave the host's stack alone. */
    bool owns_state;        /* The runtime made the Lua state, and will close it. */
    bool is_module;         /* The Lua state is a stock interpreter's. */
    bool is_open;           /* The runtime is fully made, and not yet dismantled. */
    bool left_worker;       /* A worker would not stop, and was left behind. */
    bool in_frame;          /* A frame has begun and has not ended. */
    int opened_parts;       /* How many of PARTS need closing. */
    bool driving;           /* A call that runs passes or frames is on the C stack. */
    uint64_t loops;         /* Calls of rt.run and rt.loop so far. */
    bool in_loop;           /* The last of those is on the C stack. */
    atomic_uint interrupts; /* Calls of runtime_interrupt so far. */
    struct trace_mark frame_start, first_pass_start;
    struct settings first_settings; /* The settings that rt.reset restores. */
    struct collector collector;
    struct block_cache
        *block_cache; /* NULL if the runtime owns the state, or a host has its own allocator. */
    char last_error[1024];
};
_Static_assert(offsetof(struct driver, rt) == 0, "driver_of is a cast");

static inline struct driver *driver_of(const struct corort *rt) {
    return (struct driver *)rt;
}

/* ---- Creating and ending a runtime (lifetime.c) ---- */

/* Creates a runtime from a config that is complete and has been checked. `as_module` says that the config's
 * Lua state is a stock interpreter's. A failure leaves nothing behind. A failure may also set *problem to a
 * constant text. */
corort_status runtime_create(const corort_config *config, bool as_module, struct corort **out,
                             const char **problem);
/* Ends the run and frees the runtime. Returns false if a worker had to be left behind. */
bool runtime_destroy(struct corort *rt);

/* Implements corort_interrupt, so a signal handler may call it. */
void runtime_interrupt(struct corort *rt);
/* Kills everything that is left, in a bounded number of rounds, and reports the pending errors. */
void runtime_wind_down(struct corort *rt, lua_State *L);
/* Reports the pending errors and stops the workers, but runs no cleanup. No script runs afterwards. Returns
 * false if a worker had to be left behind. */
bool runtime_abandon(struct corort *rt, lua_State *L);

/* These bindings add rt.quit. */
extern const struct bindings QUIT_LIBRARY;

/* ---- Frames (frame.c) ---- */

/* None of the functions in this section raises. */

/* Advances time by `dt`, and delivers the mail from other threads. */
void frame_begin(struct corort *rt, lua_State *L, double dt);
/* Runs the passes that are left, calls frame_settle, and ends the frame. */
void frame_end(struct corort *rt, lua_State *L);

static inline void frame_step(struct corort *rt, lua_State *L, double dt) {
    frame_begin(rt, L, dt);
    frame_end(rt, L);
}

/* Begins frame 0, in which a script is started before time has advanced. It has only an update pass. */
void frame_begin_first(struct corort *rt);
/* Finishes the pass of frame 0, and ends that frame. */
void frame_end_first(struct corort *rt, lua_State *L);

/* Does what is due after scripts have run: it reports errors, carries out a quit, and sends off new jobs. The
 * end of a frame calls it, and so must code that runs scripts between frames. */
void frame_settle(struct corort *rt, lua_State *L);

/* ---- The main loop (frame.c) ---- */

/* Runs frames, on real or virtual time, until no work is left, the work is stuck, or the options or an
 * interrupt end the run. Returns false if the system refuses an event loop. */
bool main_loop_run(struct corort *rt, lua_State *L, const corort_run_options *options);
/* Runs frames on virtual time until the task `id` has ended or is stuck, for at most `seconds` of unscaled
 * time. */
void main_loop_run_task(struct corort *rt, lua_State *L, uint64_t id, double fps, double seconds);

/* Returns true if no deadline, frame or mail can ever wake anything. */
bool main_loop_is_stuck(struct corort *rt);
/* Implements corort_next_wake. */
double main_loop_next_wake(struct corort *rt);

/* Returns the runtime of a Lua function that runs frames. Raises unless the call is made between frames, and
 * outside any task or callback. `name` is the function's name in the message. */
struct corort *check_driver(lua_State *L, const char *name);

/* These two surround the frames of rt.run and rt.loop. */
void begin_lua_loop(struct corort *rt);
void end_lua_loop(struct corort *rt);

/* Returns the system_now() time that lies `seconds` after `start`. `seconds` may be infinite. */
uint64_t deadline_after(uint64_t start, double seconds);

/* These bindings add rt.step and rt.loop. */
extern const struct bindings MAIN_LOOP_LIBRARY;

/* ---- The library (library.c) ---- */

/* Gives the runtime its tables of node kinds and wait kinds, and each kind's state. May raise. */
void kinds_open(struct corort *rt, lua_State *L);
/* Closes the kinds' states, even if kinds_open did not finish. */
void kinds_close(struct corort *rt);

/* Makes the table that `require "corort"` returns, and arranges for workers to get theirs. May raise. */
void library_open(lua_State *L, struct corort *rt);
/* Removes the library from a state that outlives the runtime. May raise. */
void library_close(lua_State *L, struct corort *rt);

/* Fills in the counts for rt.stats and corort_get_stats. */
void runtime_get_stats(struct corort *rt, corort_stats *stats);
/* ---- Built-in Lua files (builtins.c) ---- */

/* Some of the library is written in Lua, in src/builtin and in the optional parts. A file is compiled on its
 * first use. Its `...` is `rt`, the private tools of src/builtin/tools.d.lua, and its part's own tools.
 * Errors and listings skip the lines of these files, and show the line of the calling script instead. */

struct builtin;
struct part;

/* Returns the built-in file of that name, or NULL, and sets *owner to its part. */
const struct builtin *builtin_find(const char *name, const struct part **owner);

/* Compiles a built-in file, and pushes it. May raise. */
void builtin_push_chunk(lua_State *L, const struct builtin *builtin);

/* Runs a built-in file, pushes its result and returns 1. The running C function must have the vm as its first
 * upvalue. May raise. */
int builtin_run(lua_State *L, const char *name);
/* Works like builtin_run, but runs each file only once and keeps its result. */
int builtin_require(lua_State *L, const char *name);
/* Calls the function that builtin/console.lua returns. Push it as a closure with the vm as its upvalue. */
int builtin_console(lua_State *L);
/* Pushes a field of the table that tools.common gives, and returns its type. May raise. */
int builtins_push_common(const struct vm *vm, lua_State *L, const char *name);
/* Calls the functions that the files gave to tools.on_reset, which restore their initial state. May raise. */
void builtins_reset(const struct vm *vm, lua_State *L);

/* These bindings add rt.as_completed, rt.exempt and rt.semaphore. */
extern const struct bindings BUILTIN_LIBRARY;

/* ---- Testing (testing.c) ---- */

/* These bindings add rt.run and rt.reset. */
extern const struct bindings TESTING_LIBRARY;

#endif
