/* What reaches a game from outside, and so differs from run to run: clocks, other threads and the host.
 *
 * A runtime normally takes all this as it comes, and its `external` is NULL. A part may put itself in
 * between, to write the values down or to give the game other ones. So every such value must pass through
 * here. */
#ifndef CORORT_LUA_RUNTIME_EXTERNAL_H
#define CORORT_LUA_RUNTIME_EXTERNAL_H

#include "lua/runtime/runtime.h"
#include "work/channel.h"

#include <string.h>

/* Says where a number comes from. These values are stored in files, so they must not change. */
enum reading {
    READING_CLOCK = 1,
    READING_CPU_TIME,
    READING_DATE,
    READING_SEED,
    READING_BUDGET,
    READING_PROGRESS,
    READING_CHANNEL,
    READING_MESSAGE,
    READING_QUIT,
};

struct external {
    /* Returns the number that the game is to see in place of `value`. */
    uint64_t (*read)(struct corort *rt, enum reading reading, uint64_t value);
    /* These two take the place of channel_put and channel_take. */
    bool (*put)(struct corort *rt, struct channel *channel, struct message *message);
    struct message *(*take)(struct corort *rt, struct channel *channel);
    /* Opens the mail that the hub has collected, at the start of a frame. */
    void (*deliver_mail)(struct corort *rt, lua_State *L);
    /* Runs wherever the host may have sent an event: before each call of the API, and before the last passes
     * of a frame. */
    void (*catch_up)(struct corort *rt);
    /* Returns true if the part, and not the host, decides how long frames are. */
    bool (*sets_pace)(const struct corort *rt);
    /* While it does: the dt of the next frame, or a negative number if there is none. */
    double (*next_dt)(struct corort *rt);
    /* Runs when the game begins to quit. */
    void (*stop)(struct corort *rt);
};

/* In the functions below, `rt` is NULL on a worker. */
static inline bool has_external(const struct corort *rt) {
    return rt && UNLIKELY(rt->external);
}

static inline uint64_t external_read(struct corort *rt, enum reading reading, uint64_t value) {
    return has_external(rt) ? rt->external->read(rt, reading, value) : value;
}

static inline double external_read_double(struct corort *rt, enum reading reading, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = external_read(rt, reading, bits);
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
