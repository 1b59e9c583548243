/* The parts of a game with rollback netcode. */
#ifndef ROLLBACK_H
#define ROLLBACK_H

#include <corort/corort.h>
#include <lauxlib.h>

enum { PLAYERS = 2, FRAMES = 600, MOST_AHEAD = 32, MOST_LOADS = 8 };

/* ---- assets.c ---- */

/* Loads images, each in a few ticks. A restore does not touch it, since it is no part of the game. */
struct loader {
    int latency;
    struct load {
        corort_promise *promise; /* NULL if the slot is free. */
        char name[32];
        int ticks_left;
    } loads[MOST_LOADS];
};

/* Gives scripts load_image and sprite. */
void assets_open(lua_State *L, struct loader *loader);
/* With `is_closing`, cancels all that is left. */
void loader_tick(struct loader *loader, bool is_closing);
int sprites_alive(void);

/* ---- peer.c ---- */

struct peer {
    corort *rt;
    struct loader loader;
    bool buttons[PLAYERS][FRAMES];
    int known[PLAYERS]; /* For so many frames, that player's buttons are no guesses. */
    int frame;          /* How many frames the game on the screen has played. */
    /* The game after the frames for which all input is known, and the hash of its world after each of them.
     */
    corort_snapshot *snapshot;
    int confirmed;
    int64_t hashes[FRAMES];
    int desync_at; /* To show that hashes find it, this peer's data goes wrong in that frame, unless it is 0.
                    */
};

void peer_open(struct peer *peer, const char *script);
/* Brings the game to `frame`. If there is more input, it first rolls back to the last confirmed frame. */
void peer_advance(struct peer *peer, int frame);
/* Has a new peer go on from another's last confirmed frame. Returns false if that cannot be saved just now.
 */
bool peer_join(struct peer *peer, struct peer *host);
void peer_print_score(struct peer *peer);
void peer_close(struct peer *peer);

#endif
