/* A host that already has a Lua state and a libuv loop, and lends both to corort.
 *
 * It has no frame rate: before the loop sleeps, it sets a timer for when the runtime next has work. */
#include <corort/corort.h>

#include <lauxlib.h>
#include <lualib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#define SHORTEST_FRAME_MS 5
#define LONGEST_SLEEP_MS 60000

typedef struct host {
    uv_loop_t loop;
    uv_prepare_t before_sleep;
    uv_timer_t frame_timer;
    uint64_t last_frame_ms;
    corort *rt;
} host;

static void on_stat(uv_fs_t *request) {
    corort_promise *promise = request->data;
    corort_value size = {.type = CORORT_INTEGER, .as.integer = (int64_t)request->statbuf.st_size};
    corort_status status = request->result < 0
                               ? corort_promise_reject(promise, uv_strerror((int)request->result))
                               : corort_promise_resolve(promise, &size, 1);
    if (status == CORORT_ERROR_MEMORY) corort_promise_cancel(promise);
    uv_fs_req_cleanup(request);
    free(request);
}

/* file_size(path): the host's own asynchronous I/O, as a promise that a script can wait for. */
static int file_size(lua_State *L) {
    uv_loop_t *loop = lua_touserdata(L, lua_upvalueindex(1));
    const char *path = luaL_checkstring(L, 1);
    corort_promise *promise = corort_push_promise(L);
    uv_fs_t *request = calloc(1, sizeof *request);
    if (request && uv_fs_stat(loop, request, path, on_stat) == 0) {
        request->data = promise;
    } else {
        corort_promise_cancel(promise);
        free(request);
    }
    return 1;
}

static void run_frame(uv_timer_t *timer) {
    host *self = timer->loop->data;
    uint64_t now = uv_now(&self->loop);
    corort_step(self->rt, (double)(now - self->last_frame_ms) / 1000);
    self->last_frame_ms = now;
}

/* A result from another thread turns the loop, so this also runs after each of those. */
static void plan_frame(uv_prepare_t *prepare) {
    host *self = prepare->loop->data;
    if (!corort_has_work(self->rt)) {
        uv_close((uv_handle_t *)&self->before_sleep, NULL);
        uv_close((uv_handle_t *)&self->frame_timer, NULL);
        return;
    }
    double frame_ms =
        fmin(fmax(ceil(corort_next_wake(self->rt) * 1000), SHORTEST_FRAME_MS), LONGEST_SLEEP_MS);
    uint64_t due = self->last_frame_ms + (uint64_t)frame_ms, now = uv_now(&self->loop);
    uv_timer_start(&self->frame_timer, run_frame, due > now ? due - now : 0, 0);
}

static bool run_script(host *self, lua_State *L, const char *path) {
    corort_config config = CORORT_INIT(corort_config);
    config.lua = L;
    config.loop = &self->loop;
    corort_status status = corort_create(&config, &self->rt);
    if (status != CORORT_OK) {
        fprintf(stderr, "%s\n", corort_status_text(status));
        return false;
    }
    status = corort_spawn_file(self->rt, path, NULL);
    if (status != CORORT_OK) fprintf(stderr, "%s\n", corort_last_error(self->rt));

    self->last_frame_ms = uv_now(&self->loop);
    uv_timer_init(&self->loop, &self->frame_timer);
    uv_prepare_init(&self->loop, &self->before_sleep);
    uv_prepare_start(&self->before_sleep, plan_frame);
    uv_run(&self->loop, UV_RUN_DEFAULT);

    corort_destroy(self->rt);
    uv_run(&self->loop, UV_RUN_DEFAULT); /* lets the runtime's handles close */
    return status == CORORT_OK;
}

int main(int argc, char **argv) {
    host self = {0};
    lua_State *L = luaL_newstate();
    if (!L || uv_loop_init(&self.loop) != 0) return 1;
    self.loop.data = &self;
    luaL_openlibs(L);
    lua_pushlightuserdata(L, &self.loop);
    lua_pushcclosure(L, file_size, 1);
    lua_setglobal(L, "file_size");

    bool ran = run_script(&self, L, argc > 1 ? argv[1] : "borrowed.lua");

    /* The state and the loop are the host's again, with what the script left there. */
    if (lua_getglobal(L, "score") == LUA_TNUMBER) printf("host: the score is %s\n", lua_tostring(L, -1));
    lua_close(L);
    return uv_loop_close(&self.loop) == 0 && ran ? 0 : 1;
}
