/* host_rollback duel.lua [FRAME]
 *
 * Two peers play over a link with delay and loss, and a third joins late to watch. They compare a hash of the
 * world for each confirmed frame. With FRAME, the second peer's data is spoilt in that frame. */
#include "rollback.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PEERS = 3, WATCHER = 2, JOIN_TICK = 280, DELAY = 5, LOSS_PERCENT = 25 };

/* Each packet has all that its sender knows, so the next one makes up for one that is lost. */
struct packet {
    int frames, confirmed;
    bool buttons[FRAMES];
    int64_t hashes[FRAMES];
};

static struct peer peers[PEERS];
static struct packet on_the_way[PEERS][PLAYERS][DELAY]; /* To a peer, from a player, by tick in a ring. */
static int compared[PEERS][PLAYERS];                    /* How many frames' hashes. */

/* Each player has dice of their own, so that a stall does not change the match. */
static uint32_t link_dice = 1, player_dice[PLAYERS] = {2, 3};

static bool chance(uint32_t *dice, int percent) {
    *dice = *dice * 1664525 + 1013904223;
    return (*dice >> 16) % 100 < (uint32_t)percent;
}

/* Returns false if the two peers' worlds have differed. */
static bool receive(int self, int player, const struct packet *packet) {
    struct peer *peer = &peers[self];
    if (packet->frames > peer->known[player]) {
        memcpy(peer->buttons[player], packet->buttons, sizeof packet->buttons);
        peer->known[player] = packet->frames;
    }
    for (int *frame = &compared[self][player]; *frame < packet->confirmed && *frame < peer->confirmed;
         ++*frame) {
        if (packet->hashes[*frame] == peer->hashes[*frame]) continue;
        printf("the worlds differ from frame %d on\n", *frame);
        return false;
    }
    return true;
}

static void send(int player, struct packet *packet) {
    const struct peer *peer = &peers[player];
    bool is_lost = chance(&link_dice, LOSS_PERCENT);
    packet->frames = is_lost ? 0 : peer->known[player];
    packet->confirmed = is_lost ? 0 : peer->confirmed;
    memcpy(packet->buttons, peer->buttons[player], sizeof packet->buttons);
    memcpy(packet->hashes, peer->hashes, sizeof packet->hashes);
}

static void take_turn(int self) {
    struct peer *peer = &peers[self];
    int frame = peer->frame;
    bool may_go_on = frame < FRAMES && frame - peer->confirmed < MOST_AHEAD;
    if (may_go_on && self < PLAYERS && peer->known[self] == frame) {
        peer->buttons[self][frame] =
            (frame && peer->buttons[self][frame - 1]) != chance(&player_dice[self], 15);
        peer->known[self] = frame + 1;
    }
    loader_tick(&peer->loader, false);
    peer_advance(peer, frame + may_go_on);
}

static bool is_over(void) {
    return compared[0][1] + compared[1][0] + compared[WATCHER][0] + compared[WATCHER][1] == 4 * FRAMES;
}

static bool play_match(void) {
    for (int tick = 0, present = PLAYERS; !is_over(); tick++) {
        if (present == PLAYERS && tick >= JOIN_TICK && peer_join(&peers[WATCHER], &peers[0])) {
            compared[WATCHER][0] = compared[WATCHER][1] = peers[present++].confirmed;
            puts("peer 3 has joined from a save");
        }
        for (int self = 0; self < present; self++) {
            for (int player = 0; player < PLAYERS; player++)
                if (player != self && !receive(self, player, &on_the_way[self][player][tick % DELAY]))
                    return false;
            take_turn(self);
        }
        for (int self = 0; self < present; self++)
            for (int player = 0; player < PLAYERS; player++)
                if (player != self) send(player, &on_the_way[self][player][tick % DELAY]);
    }
    return true;
}

int main(int count, char **words) {
    peers[1].desync_at = count > 2 ? (int)strtol(words[2], NULL, 10) : 0;
    for (int i = 0; i < PEERS; i++) {
        peers[i].loader.latency = 12 + 9 * i;
        peer_open(&peers[i], count > 1 ? words[1] : "duel.lua");
    }
    bool agree = play_match();
    for (int i = 0; i < PEERS; i++) {
        if (agree) printf("peer %d: ", i + 1);
        if (agree) peer_print_score(&peers[i]);
        peer_close(&peers[i]);
    }
    if (agree) printf("the hashes agree, and %d sprites are left\n", sprites_alive());
    return agree ? EXIT_SUCCESS : EXIT_FAILURE;
}
