/* One peer. It waits for nobody's input: it guesses that a button stays as it was. It keeps just one
 * snapshot, of the last frame for which it knows all input. So a rollback of any length costs one restore and
 * one take. */
#include "rollback.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Real peers would agree on a secret when they connect. */
static const char SESSION_KEY[] = "the key of this match";

static void check(const struct peer *peer, corort_status status) {
    if (status == CORORT_OK) return;
    (void)fprintf(stderr, "%s\n", corort_last_error(peer->rt));
    corort_destroy(peer->rt);
    exit(EXIT_FAILURE);
}

/* Runs a line of Lua, and leaves its one result on the stack. */
static lua_State *evaluate(const struct peer *peer, const char *code) {
    lua_State *L = corort_lua(peer->rt);
    if (luaL_loadstring(L, code) == LUA_OK && lua_pcall(L, 0, 1, 0) == LUA_OK) return L;
    (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
    exit(EXIT_FAILURE);
}

static int64_t evaluate_integer(const struct peer *peer, const char *code) {
    lua_State *L = evaluate(peer, code);
    int64_t result = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return result;
}

static void take(struct peer *peer) {
    check(peer, corort_snapshot_take(peer->rt, &peer->snapshot));
    peer->confirmed = peer->frame;
}

static void roll_back(struct peer *peer) {
    if (peer->frame > peer->confirmed) check(peer, corort_snapshot_restore(peer->rt, peer->snapshot));
    peer->frame = peer->confirmed;
}

void peer_open(struct peer *peer, const char *script) {
    corort_config config = CORORT_INIT(corort_config);
    config.rewindable = config.seeded = true;
    check(peer, corort_create(&config, &peer->rt));
    assets_open(corort_lua(peer->rt), &peer->loader);
    check(peer, corort_enable_saves(peer->rt));
    check(peer, corort_spawn_file(peer->rt, script, NULL));
    take(peer);
}

static void feed_buttons(struct peer *peer, int frame) {
    for (int player = 0; player < PLAYERS; player++) {
        int last_known = frame < peer->known[player] ? frame : peer->known[player] - 1;
        corort_input_event event = CORORT_INIT(corort_input_event);
        event.type = last_known >= 0 && peer->buttons[player][last_known] ? CORORT_INPUT_KEY_DOWN
                                                                          : CORORT_INPUT_KEY_UP;
        event.which = corort_integer(player);
        check(peer, corort_feed_input(peer->rt, &event));
    }
}

static void play_frame(struct peer *peer) {
    feed_buttons(peer, peer->frame);
    check(peer, corort_step(peer->rt, 1.0 / 60));
    if (peer->desync_at && peer->frame == peer->desync_at)
        evaluate_integer(peer, "world.players[1].hits = 99");
    peer->frame++;
}

/* Returns true if the next frame needs a job that has not given its result. */
static bool is_late(const struct peer *peer) {
    return evaluate_integer(peer, "return is_late() and 1");
}

/* Returns false if it had to stop for a late job. */
static bool play_confirmed_frames(struct peer *peer, int frames) {
    while (peer->frame < frames) {
        play_frame(peer);
        if (is_late(peer)) return false;
        peer->hashes[peer->frame - 1] = evaluate_integer(peer, "return require('corort').hash(world)");
    }
    return true;
}

/* A rollback kills a job that the snapshot does not have. So to wait for a late one, the peer moves its
 * snapshot up to the frame that needs the job, and tries that frame again and again. */
static void confirm(struct peer *peer, int frames) {
    for (int goal = frames; peer->confirmed < frames;) {
        roll_back(peer);
        if (play_confirmed_frames(peer, goal)) {
            take(peer);
            goal = frames;
        } else {
            check(peer, corort_sleep(peer->rt, 0.002));
            goal = peer->frame - 1;
        }
    }
}

void peer_advance(struct peer *peer, int frame) {
    int known = frame;
    for (int player = 0; player < PLAYERS; player++)
        if (peer->known[player] < known) known = peer->known[player];
    confirm(peer, known);
    /* A guess must not go past a late job either, since a result comes again in the frame in which it first
     * came. */
    while (peer->frame < frame && !is_late(peer)) play_frame(peer);
}

bool peer_join(struct peer *peer, struct peer *host) {
    corort_save_options options = CORORT_INIT(corort_save_options);
    options.key = SESSION_KEY;
    corort_buffer *save;
    int shown = host->frame;
    roll_back(host);
    corort_status status = corort_save(host->rt, &options, &save);
    if (status != CORORT_ERROR_BUSY) check(host, status); /* It is busy while an image is being loaded. */
    peer_advance(host, shown);
    if (status != CORORT_OK) return false;

    /* These and the save are what a real host would send. */
    memcpy(peer->buttons, host->buttons, sizeof peer->buttons);
    peer->frame = peer->known[0] = peer->known[1] = host->confirmed;

    /* A load leaves the keys as they are, so those that are held must be down before it. */
    feed_buttons(peer, peer->frame - 1);
    check(peer, corort_step(peer->rt, 0));
    options.no_cleanups = true;
    check(peer, corort_load(peer->rt, &options, corort_buffer_read(save), corort_buffer_size(save)));
    corort_buffer_release(save);
    take(peer);
    return true;
}

void peer_print_score(struct peer *peer) {
    lua_State *L = evaluate(peer, "return score()");
    puts(lua_tostring(L, -1));
    lua_pop(L, 1);
}

void peer_close(struct peer *peer) {
    loader_tick(&peer->loader, true);
    corort_snapshot_free(peer->snapshot);
    corort_destroy(peer->rt);
}
