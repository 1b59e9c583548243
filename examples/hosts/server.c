/* A headless server: one runtime and one thread to a room. A room sleeps until it has something to do.
 *
 * The main thread stands in for the network. It never touches a room's Lua state: it leaves each bid in the
 * room's mailbox and calls corort_wake, and the room fires its script's signal on its own thread. */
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
    corort *rt;
    uv_thread_t thread;
    char outcome[128];
    int bid_signal; /* a reference in the Lua registry */

    int waiting;
    bid mailbox[MAILBOX_SIZE];
    uv_mutex_t lock; /* guards the two above */
} room;

/* Any thread. False if the room is too far behind to take it. */
static bool post_bid(room *self, bid offer) {
    uv_mutex_lock(&self->lock);
    bool fits = self->waiting < MAILBOX_SIZE;
    if (fits) self->mailbox[self->waiting++] = offer;
    uv_mutex_unlock(&self->lock);
    corort_wake(self->rt);
    return fits;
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
        lua_rawgeti(L, LUA_REGISTRYINDEX, self->bid_signal);
        lua_pushstring(L, offers[i].player);
        lua_pushinteger(L, offers[i].gold);
        corort_fire(self->rt, L, 2);
    }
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
    }
}

static int announce(lua_State *L) {
    room *self = lua_touserdata(L, lua_upvalueindex(1));
    snprintf(self->outcome, sizeof self->outcome, "%s", luaL_checkstring(L, 1));
    return 0;
}

/* Starts the script with three arguments: the signal for bids, the count of players and `announce`. */
static corort_status start_script(room *self, const char *path) {
    lua_State *L = corort_lua(self->rt);
    corort_status status = corort_load_file(self->rt, L, path);
    if (status != CORORT_OK) return status;
    corort_push_signal(L);
    lua_pushvalue(L, -1);
    self->bid_signal = luaL_ref(L, LUA_REGISTRYINDEX);
    lua_pushinteger(L, PLAYERS);
    lua_pushlightuserdata(L, self);
    lua_pushcclosure(L, announce, 1);
    return corort_spawn(self->rt, L, 3, NULL, NULL);
}

static bool open_room(room *self, const char *path) {
    /* One room's bad script must not starve the others. */
    corort_config config = CORORT_INIT(corort_config);
    config.memory_limit = (size_t)16 * 1024 * 1024;
    config.watchdog = 5;
    corort_status status = corort_create(&config, &self->rt);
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
        for (int i = 0; i < open; i++) {
            bid offer = {players[turn], 10 * (i + 1) + 3 * ((turn + i) % PLAYERS)};
            if (!post_bid(&rooms[i], offer)) fprintf(stderr, "room %d dropped a bid\n", i + 1);
        }
    }

    for (int i = 0; i < open; i++) {
        uv_thread_join(&rooms[i].thread);
        corort_destroy(rooms[i].rt);
        uv_mutex_destroy(&rooms[i].lock);
        printf("room %d: %s\n", i + 1, rooms[i].outcome);
    }
    return open == ROOMS ? 0 : 1;
}
