/* The interface between the core and its optional parts. The core calls a part only through these hooks, and
 * knows the parts only as the list PARTS, which src/parts/parts.c defines. A part may call all of the core.
 *
 * Any field of a part may be NULL or 0. A hook must not raise, unless its comment says that it may. */
#ifndef CORORT_LUA_RUNTIME_PART_H
#define CORORT_LUA_RUNTIME_PART_H

#include "lua/runtime/runtime.h"
#include "work/channel.h"

#include <string.h>

/* A runtime is built on a foundation, which is made before it and freed after the Lua state is closed. */
struct foundation {
    corort_config config;
    struct hub *hub;
    /* The driver makes whichever of these two the parts and the host have left NULL. */
    struct heap *heap;
    lua_State *L;
    /* These two are copied to the fields of the runtime that have the same names. */
    struct external *external;
    bool repeatable;
    const char *problem; /* A part that refuses the config sets this to a constant text that says why. */
};

/* This describes a Lua file that is built into the library; see driver/builtins.c. */
struct builtin {
    const char *name, *chunk_name;
    const unsigned char *gzip;
    size_t size;
};
#define BUILTIN(name, gzip)                                                                                  \
    { name, BUILTIN_CHUNK name, gzip, sizeof(gzip) }

struct part {
    struct bindings library;
    /* These are the loaders of the modules that scripts can require. Workers get them too. */
    const luaL_Reg *modules;
    /* These are the part's Lua files, and the private functions that those files get. Each of the two lists
     * ends with a NULL name. */
    const struct builtin *builtins;
    const luaL_Reg *tools, *more_tools;
    /* Each runtime keeps a zeroed state of this size for the part, in `part_states`. */
    size_t state_size;

    /* Runs before there is a runtime. It may change the config, refuse it, or fill in the foundation. */
    corort_status (*prepare)(struct foundation *foundation);
    /* Runs last when a runtime is made. It may raise. */
    void (*open)(struct corort *rt, lua_State *L);
    /* Runs when no script may run again, just before the workers are stopped. */
    void (*abandon)(struct corort *rt);
    /* Runs when all scripts have ended, if `open` was called, even if that raised. */
    void (*close)(struct corort *rt, lua_State *L);
    /* Frees what `prepare` put in the foundation, and sets those fields to NULL. It always runs. */
    void (*release)(struct foundation *foundation);

    /* Runs before time advances, and may change the frame's `dt`. */
    void (*begin_frame)(struct corort *rt, lua_State *L, double *dt);
    /* Runs when the frame is over and no script is running. */
    void (*end_frame)(struct corort *rt, lua_State *L);
    /* Returns true if `end_frame` has work to do, so that the host must not sleep. */
    bool (*needs_frame)(const struct corort *rt);
    /* Runs when a call of rt.run or rt.loop has played its last frame. */
    void (*end_loop)(struct corort *rt);
    /* Runs at the end of each script's turn, but only while the runtime's `parts_watch_turns` is set. */
    void (*end_turn)(struct corort *rt);

    /* These two surround a kill of a managed task, or of the contents of the root or a group. `segment` is
     * SEGMENT_ANY, unless the kill is for one segment only. */
    void (*begin_kill)(struct corort *rt, lua_State *L, struct object *target, enum segment segment);
    void (*end_kill)(struct corort *rt, lua_State *L);
    /* Runs when somebody kills the handle on top of the stack after its object has ended. */
    void (*kill_ended)(struct corort *rt, lua_State *L);
    /* Runs when a frame or a call of the API has ended, and a quit is about to kill everything. */
    void (*begin_quit)(struct corort *rt, lua_State *L);
    /* Runs when a game that has quit is about to go on, as it does after rt.reset. */
    void (*restart)(struct corort *rt, lua_State *L);

    /* Runs when the chunk on top has been loaded. `module` may be NULL. Unless `text` is 0, it is the
     * absolute index of the chunk's source, or of a list of its pieces. It may raise. */
    void (*load_chunk)(struct corort *rt, lua_State *L, const char *module, int text);
    /* Runs when the userdata on top has been made to refer to a buffer or a shared channel. It may raise. */
    void (*make_share)(struct corort *rt, lua_State *L);
    /* Runs when rt.portable declares the type whose metatable is at the index `metatable`. It may raise. */
    void (*declare_type)(struct corort *rt, lua_State *L, int metatable);
};

extern const struct part *const PARTS[PART_COUNT];

/* Calls one hook of each part that has it. */
#define CALL_PARTS(hook, ...)                                                                                \
    for (int part = 0; part < PART_COUNT; part++)                                                            \
        if (PARTS[part]->hook) PARTS[part]->hook(__VA_ARGS__)

/* ---- External values ----
 *
 * Some values reach a game from outside, and so differ from run to run. They come from clocks, other threads
 * and the host.
 *
 * A runtime normally takes them as they come, and its `external` is NULL. A part may intercept them, for
 * example to record them or to give the game other values. So the core must pass every such value through the
 * functions below. */

/* Each constant names a source of external numbers. The values are stored in files, so they must not
 * change. */
enum external_source {
    EXTERNAL_CLOCK = 1,
    EXTERNAL_CPU_TIME,
    EXTERNAL_DATE,
    EXTERNAL_SEED,
    EXTERNAL_BUDGET,
    EXTERNAL_PROGRESS,
    EXTERNAL_CHANNEL,
    EXTERNAL_MESSAGE,
    EXTERNAL_QUIT,
};

struct external {
    /* Returns the number that the game is to see in place of `value`. */
    uint64_t (*read)(struct corort *rt, enum external_source source, uint64_t value);
    /* These two replace channel_put and channel_take. */
    bool (*put)(struct corort *rt, struct channel *channel, struct message *message);
    struct message *(*take)(struct corort *rt, struct channel *channel);
    /* Opens the mail that the hub has collected, at the start of a frame. */
    void (*deliver_mail)(struct corort *rt, lua_State *L);
    /* Runs wherever the host may have sent an event: before each call of the API, and before the last passes
     * of a frame. */
    void (*catch_up)(struct corort *rt);
    /* Returns true if the part, and not the host, decides how long frames are. */
    bool (*sets_pace)(const struct corort *rt);
    /* Returns the dt of the next frame, or a negative number if there is none. It is called only while
     * `sets_pace` returns true. */
    double (*next_dt)(struct corort *rt);
    /* Runs when the game begins to quit. */
    void (*stop)(struct corort *rt);
};

/* In the functions below, `rt` is NULL on a worker. */
static inline bool has_external(const struct corort *rt) {
    return rt && UNLIKELY(rt->external);
}

static inline uint64_t external_read(struct corort *rt, enum external_source source, uint64_t value) {
    return has_external(rt) ? rt->external->read(rt, source, value) : value;
}

static inline double external_read_double(struct corort *rt, enum external_source source, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = external_read(rt, source, bits);
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline bool external_put(struct corort *rt, struct channel *channel, struct message *message) {
    return has_external(rt) ? rt->external->put(rt, channel, message) : channel_put(channel, message, rt);
}

static inline struct message *external_take(struct corort *rt, struct channel *channel) {
    return has_external(rt) ? rt->external->take(rt, channel) : channel_take(channel, rt);
}

static inline bool external_sets_pace(const struct corort *rt) {
    return has_external(rt) && rt->external->sets_pace(rt);
}

#endif
