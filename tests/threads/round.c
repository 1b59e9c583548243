/* One runtime's life: a random configuration, random actions, and a random way to end. */
#include "../api/ledger.h"
#include "orders.h"

#include <lauxlib.h>
#include <lualib.h>
#include <string.h>
#include <uv.h>

enum { MAX_ACTIONS = 60, SNAPSHOTS = 3, PATIENCE_SECONDS = 100 };

typedef struct game {
    ledger memory; /* first, so that the config's one `user` serves the allocator too */
    uint64_t random;
    corort_config config;
    corort *rt;
    uv_loop_t loop;
    corort_snapshot *snapshots[SNAPSHOTS];
    int restores;
    corort_task tasks[MAX_ACTIONS]; /* A restore takes the fields from here on back too. */
    unsigned task_count, ended_count;
} game;

static size_t save_tasks(void *user, void *bytes, size_t capacity) {
    size_t size = sizeof(game) - offsetof(game, tasks);
    if (capacity >= size) memcpy(bytes, (char *)user + offsetof(game, tasks), size);
    return size;
}

static void restore_tasks(void *user, const void *bytes, size_t size) {
    memcpy((char *)user + offsetof(game, tasks), bytes, size);
}

/* A 64-bit linear congruential generator; its high bits are the good ones. */
static unsigned below(game *self, unsigned limit) {
    self->random = self->random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(self->random >> 33) % limit;
}

static void on_error(void *user, const corort_report *report) {
    (void)user;
    if (!strstr(report->message, "expected failure")) fail(report->text, __FILE__, __LINE__);
}

static void on_end(void *user, corort_task task, corort_state state) {
    (void)task;
    game *self = user;
    self->ended_count++;
    if (state == CORORT_DONE) COUNT(scenes_done);
    if (state == CORORT_CANCELLED) COUNT(scenes_cancelled);
}

static void on_span(void *user, const corort_span *span) {
    (void)user;
    CHECK(span->kind != CORORT_SPAN_JOB || span->thread != 0);
}

static void open_game(game *self) {
    self->config = CORORT_INIT(corort_config);
    self->config.user = self;
    self->config.on_error = on_error;
    self->config.no_signals = below(self, 4) == 0;
    /* Not always: the ledger's atomics order the threads, which can hide a race. */
    if (below(self, 3) == 0) self->config.allocate = ledger_allocate;
    if (below(self, 3) == 0) {
        self->config.enqueue_work = crew_enqueue;
        self->config.finish_work = crew_finish;
    }
    if (below(self, 4) == 0) self->config.watchdog = PATIENCE_SECONDS;
    if (below(self, 3) == 0) {
        CHECK(uv_loop_init(&self->loop) == 0);
        self->config.loop = &self->loop;
    }
    if (below(self, 4) == 0) {
        self->config.lua = luaL_newstate();
        luaL_openlibs(self->config.lua);
    } else if (below(self, 3) == 0) {
        self->config.memory_limit = 1U << 30;
    }
    self->config.rewindable = !self->config.lua && below(self, 3) == 0;
    self->config.rewind_capacity = self->config.rewindable ? 64U << 20 : 0;
    self->config.save_state = save_tasks;
    self->config.restore_state = restore_tasks;
    CHECK(corort_create(&self->config, &self->rt) == CORORT_OK);
    if (below(self, 4) == 0) CHECK(corort_set_trace(self->rt, on_span, NULL) == CORORT_OK);

    lua_State *L = corort_lua(self->rt);
    bind_natives(L);
    CHECK(corort_load_file(self->rt, L, SCENES) == CORORT_OK);
    lua_pushboolean(L, self->config.rewindable);
    lua_call(L, 1, 1);
    lua_setglobal(L, "play_scene");
}

static void start_scene(game *self) {
    bool endless = below(self, 5) == 0;
    corort_spawn_options options = CORORT_INIT(corort_spawn_options);
    options.group = endless ? "endless" : "finite";
    options.on_end = on_end;
    options.user = self;

    lua_State *L = corort_lua(self->rt);
    lua_getglobal(L, "play_scene");
    lua_pushstring(L, options.group);
    lua_pushinteger(L, below(self, 1000000));
    CHECK(corort_spawn(self->rt, L, 2, &options, &self->tasks[self->task_count++]) == CORORT_OK);
}

static void step(game *self) {
    if (self->config.loop) {
        nap(100);
        uv_run(&self->loop, UV_RUN_NOWAIT);
    } else {
        CHECK(corort_sleep(self->rt, corort_next_wake(self->rt) > 0 ? 0.001 : 0) == CORORT_OK);
    }
    CHECK(corort_step(self->rt, 1.0 / 60) == CORORT_OK);
}

static void on_any_task(game *self, corort_status (*action)(corort *, corort_task)) {
    if (self->task_count == 0) return;
    corort_status status = action(self->rt, self->tasks[below(self, self->task_count)]);
    CHECK(status == CORORT_OK || status == CORORT_ERROR_STALE);
}

static void travel(game *self) {
    corort_snapshot **snapshot = &self->snapshots[below(self, SNAPSHOTS)];
    unsigned roll = below(self, 5);
    if (roll == 0) {
        corort_snapshot_free(*snapshot);
        *snapshot = NULL;
    } else if (roll < 3 || !*snapshot) {
        if (corort_snapshot_take(self->rt, snapshot) != CORORT_OK)
            fail(corort_last_error(self->rt), __FILE__, __LINE__);
    } else {
        lua_State *L = corort_lua(self->rt);
        CHECK(luaL_dostring(L, "counts.restores = counts.restores + 1") == LUA_OK);
        CHECK(corort_snapshot_restore(self->rt, *snapshot) == CORORT_OK);
        CHECK(luaL_dostring(L, "return counts.restores") == LUA_OK &&
              lua_tointeger(L, -1) == ++self->restores);
        lua_pop(L, 1);
        COUNT(restores);
    }
}

static void act(game *self) {
    unsigned roll = below(self, 100);
    if (self->config.rewindable && below(self, 3) == 0)
        travel(self);
    else if (roll < 30)
        start_scene(self);
    else if (roll < 65)
        step(self);
    else if (roll < 77)
        on_any_task(self, corort_kill);
    else if (roll < 82)
        on_any_task(self, corort_pause);
    else if (roll < 87)
        on_any_task(self, corort_resume);
    else if (roll < 89)
        CHECK(corort_kill_all(self->rt, NULL, CORORT_SEGMENT_DEFAULT) == CORORT_OK);
    else if (roll < 92)
        CHECK(corort_dump(self->rt, true));
    else if (roll < 95)
        lua_gc(corort_lua(self->rt), LUA_GCCOLLECT);
    else
        nap(below(self, 1000));
}

static bool is_patient(uint64_t since) {
    return uv_hrtime() - since < PATIENCE_SECONDS * UINT64_C(1000000000);
}

/* Whatever was killed, paused or restored around them, the finite scenes that are left must get to their end.
 * An endless native job keeps its thread for as long as a snapshot holds it. */
static void finish_scenes(game *self) {
    for (int i = 0; i < SNAPSHOTS; i++) {
        corort_snapshot_free(self->snapshots[i]);
        self->snapshots[i] = NULL;
    }
    CHECK(corort_kill_all(self->rt, "endless", CORORT_SEGMENT_DEFAULT) == CORORT_OK);
    for (unsigned i = 0; i < self->task_count; i++) corort_resume(self->rt, self->tasks[i]);
    for (uint64_t start = uv_hrtime(); corort_has_work(self->rt); step(self))
        if (!is_patient(start)) fail(corort_dump(self->rt, true), __FILE__, __LINE__);
}

static void close_game(game *self) {
    corort_status status = corort_destroy(self->rt);
    CHECK(status == CORORT_OK || status == CORORT_ERROR_BUSY); /* BUSY: the machine starved a worker */
    CHECK(self->ended_count == self->task_count);
    for (int i = 0; i < SNAPSHOTS; i++) corort_snapshot_free(self->snapshots[i]);
    if (self->config.lua) lua_close(self->config.lua);
    if (self->config.loop) {
        uv_run(&self->loop, UV_RUN_DEFAULT);
        CHECK(uv_loop_close(&self->loop) == 0);
    }
    /* The settler may still hold promises. */
    for (uint64_t start = uv_hrtime(); !ledger_is_settled(&self->memory); nap(100)) CHECK(is_patient(start));
}

void play_round(uint64_t seed) {
    game self = {.random = seed * 0x9E3779B97F4A7C15U};
    open_game(&self);
    for (unsigned actions = 1 + below(&self, MAX_ACTIONS); actions > 0; actions--) act(&self);
    switch (below(&self, 4)) {
    case 0:
    case 1: finish_scenes(&self); break;
    case 2: CHECK(corort_quit(self.rt, 0) == CORORT_OK); break;
    default: break; /* destroy it in full flight */
    }
    close_game(&self);
}
