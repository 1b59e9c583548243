/* A headless server: one runtime and one thread to a room. A room sleeps until it has something to do.
 *
 * The main thread stands in for the network. It never touches a room's Lua state: it leaves each bid in the
 * room's mailbox and calls corort_wake, and the room fires its script's signal on its own thread.
 *
 * In the middle of its auction, one room moves to another runtime, as it might to another machine. */
#include <corort/corort.h>

#include <lauxlib.h>
#include <stdio.h>
#include <string.h>
#include <uv.h>

enum { ROOMS = 4, MAILBOX_SIZE = 16, PLAYERS = 3 };

typedef struct bid {
    const char *player;
    int gold;
} bid;

typedef struct room {
    uv_thread_t thread;
    char outcome[128];
    corort_id bid_signal;
    int moves;

    corort *rt; /* only the room's own thread changes this */
    bool must_move;
    int waiting;
    bid mailbox[MAILBOX_SIZE];
    uv_mutex_t lock; /* guards the four above */
} room;

/* Any thread. False if the room is too far behind to take it. */
static bool post_bid(room *self, bid offer) {
    uv_mutex_lock(&self->lock);
    bool fits = self->waiting < MAILBOX_SIZE;
    if (fits) self->mailbox[self->waiting++] = offer;
    corort_wake(self->rt);
    uv_mutex_unlock(&self->lock);
    return fits;
}

/* Any thread. The room moves at the end of its next frame. */
static void ask_to_move(room *self) {
    uv_mutex_lock(&self->lock);
    self->must_move = true;
    uv_mutex_unlock(&self->lock);
}

static void deliver_bids(room *self) {
    bid offers[MAILBOX_SIZE];
    uv_mutex_lock(&self->lock);
    int count = self->waiting;
    memcpy(offers, self->mailbox, sizeof offers);
    self->waiting = 0;
    uv_mutex_unlock(&self->lock);

    lua_State *L = corort_lua(self->rt);
    for (int i = 0; i < count; i++) {
        corort_push_handle(self->rt, L, self->bid_signal);
        lua_pushstring(L, offers[i].player);
        lua_pushinteger(L, offers[i].gold);
        corort_fire(self->rt, L, 2);
    }
}

static int announce(lua_State *L) {
    room *self = corort_user(corort_from_lua(L));
    snprintf(self->outcome, sizeof self->outcome, "%s", luaL_checkstring(L, 1));
    return 0;
}

/* A save holds the host's own state too. Here that is one id, which is another after the load. */
static size_t save_room(void *user, void *bytes, size_t capacity) {
    const room *self = user;
    if (capacity >= sizeof self->bid_signal) memcpy(bytes, &self->bid_signal, sizeof self->bid_signal);
    return sizeof self->bid_signal;
}

static void restore_room(void *user, const void *bytes, size_t size) {
    room *self = user;
    if (size == sizeof self->bid_signal) memcpy(&self->bid_signal, bytes, size);
}

static corort_status create_runtime(room *self, corort **rt) {
    corort_config config = CORORT_INIT(corort_config);
    config.user = self;
    config.save_state = save_room;
    config.restore_state = restore_room;
    /* One room's bad script must not starve the others. */
    config.memory_limit = (size_t)16 * 1024 * 1024;
    config.watchdog = 5;
    corort_status status = corort_create(&config, rt);
    if (status != CORORT_OK) return status;
    lua_register(corort_lua(*rt), "announce", announce);
    return corort_enable_saves(*rt); /* A save knows `announce` by its name, so this comes after it. */
}

/* If anything fails, the room simply stays where it is. */
static void move_if_asked(room *self) {
    uv_mutex_lock(&self->lock);
    corort *other = NULL;
    corort_buffer *save = NULL;
    if (self->must_move && corort_save(self->rt, NULL, &save) == CORORT_OK &&
        create_runtime(self, &other) == CORORT_OK &&
        corort_load(other, NULL, corort_buffer_read(save), corort_buffer_size(save)) == CORORT_OK) {
        corort *old = self->rt;
        self->rt = other;
        self->bid_signal = corort_loaded_id(self->rt, self->bid_signal);
        self->moves++;
        corort_abandon(other = old); /* The auction has not ended, so its cleanups must not run. */
    }
    self->must_move = false;
    uv_mutex_unlock(&self->lock);
    corort_buffer_release(save);
    corort_destroy(other);
}

static void run_room(void *user) {
    room *self = user;
    uint64_t last_frame = uv_hrtime();
    while (corort_has_work(self->rt)) {
        double due = corort_next_wake(self->rt);
        corort_sleep(self->rt, due > 0.01 ? due : 0.01); /* a busy room ticks 100 times a second */

        /* Advance the clock before delivering, or a timer that a bid starts would count the sleep too. */
        uint64_t now = uv_hrtime();
        corort_begin_frame(self->rt, (double)(now - last_frame) / 1e9, NULL);
        last_frame = now;
        deliver_bids(self);
        corort_end_frame(self->rt);
        move_if_asked(self);
    }
}

/* Starts the script with two arguments: the signal for bids, and the count of players. */
static corort_status start_script(room *self, const char *path) {
    lua_State *L = corort_lua(self->rt);
    corort_status status = corort_load_file(self->rt, L, path);
    if (status != CORORT_OK) return status;
    corort_push_signal(L);
    corort_retain_value(self->rt, L, -1, &self->bid_signal);
    lua_pushinteger(L, PLAYERS);
    return corort_spawn(self->rt, L, 2, NULL, NULL);
}

static bool open_room(room *self, const char *path) {
    corort_status status = create_runtime(self, &self->rt);
    if (status == CORORT_OK) status = start_script(self, path);
    if (status == CORORT_OK && uv_mutex_init(&self->lock) == 0) {
        if (uv_thread_create(&self->thread, run_room, self) == 0) return true;
        uv_mutex_destroy(&self->lock);
    }
    fprintf(stderr, "cannot open a room: %s\n",
            self->rt ? corort_last_error(self->rt) : corort_status_text(status));
    corort_destroy(self->rt);
    return false;
}

int main(int argc, char **argv) {
    static const char *const players[PLAYERS] = {"red", "green", "blue"};
    static room rooms[ROOMS];
    int open = 0;
    while (open < ROOMS && open_room(&rooms[open], argc > 1 ? argv[1] : "server.lua")) open++;

    for (int turn = 0; turn < PLAYERS; turn++) {
        uv_sleep(20);
        if (turn == 1 && open) ask_to_move(&rooms[0]);
        for (int i = 0; i < open; i++) {
            bid offer = {players[turn], 10 * (i + 1) + 3 * ((turn + i) % PLAYERS)};
            if (!post_bid(&rooms[i], offer)) fprintf(stderr, "room %d dropped a bid\n", i + 1);
        }
    }

    for (int i = 0; i < open; i++) {
        uv_thread_join(&rooms[i].thread);
        corort_destroy(rooms[i].rt);
        uv_mutex_destroy(&rooms[i].lock);
        printf("room %d%s: %s\n", i + 1, rooms[i].moves ? ", which has moved" : "", rooms[i].outcome);
    }
    return open == ROOMS ? 0 : 1;
}
