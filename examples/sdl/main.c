/* host_sdl [SCRIPT.lua]
 *
 * A window, input and drawing, and nothing else: the game is game.lua. */
#include "gfx.h"

#include <corort/corort.h>
#include <lauxlib.h>
#include <stdio.h>

enum { WIDTH = 880, HEIGHT = 520 };

#define FRAME_SECONDS (1.0 / 60)
#define LONGEST_DT 0.25

static double now(void) {
    return (double)SDL_GetPerformanceCounter() / (double)SDL_GetPerformanceFrequency();
}

static void set_string(lua_State *L, const char *field, const char *value) {
    lua_pushstring(L, value);
    lua_setfield(L, -2, field);
}

static void describe_key(lua_State *L, const SDL_KeyboardEvent *event) {
    char name[32];
    SDL_strlcpy(name, SDL_GetKeyName(event->keysym.sym), sizeof name);
    set_string(L, "type", event->state == SDL_PRESSED ? "key_down" : "key_up");
    set_string(L, "key", SDL_strlwr(name));
}

static void describe_button(lua_State *L, const SDL_MouseButtonEvent *event) {
    static const char *const names[] = {
        [SDL_BUTTON_LEFT] = "left", [SDL_BUTTON_MIDDLE] = "middle", [SDL_BUTTON_RIGHT] = "right"};
    set_string(L, "type", event->state == SDL_PRESSED ? "button_down" : "button_up");
    set_string(L, "button", event->button <= SDL_BUTTON_RIGHT ? names[event->button] : "other");
    lua_pushinteger(L, event->x);
    lua_setfield(L, -2, "x");
    lua_pushinteger(L, event->y);
    lua_setfield(L, -2, "y");
}

/* Hands SDL's events to corort.input. Called through lua_pcall, because all of this may raise. */
static int feed_events(lua_State *L) {
    lua_getglobal(L, "require");
    lua_pushliteral(L, "corort.input");
    lua_call(L, 1, 1);
    for (SDL_Event event; SDL_PollEvent(&event);) {
        bool is_key = event.type == SDL_KEYDOWN || event.type == SDL_KEYUP;
        bool is_button = event.type == SDL_MOUSEBUTTONDOWN || event.type == SDL_MOUSEBUTTONUP;
        if (event.type == SDL_QUIT) corort_quit(corort_from_lua(L), 0);
        if (!is_key && !is_button) continue;
        lua_getfield(L, -1, "feed");
        lua_newtable(L);
        if (is_key) describe_key(L, &event.key);
        if (is_button) describe_button(L, &event.button);
        lua_call(L, 1, 0);
    }
    return 0;
}

static void run_frame(corort *rt, SDL_Renderer *renderer, double dt) {
    corort_begin_frame(rt, dt, NULL);

    lua_State *L = corort_lua(rt);
    lua_pushcfunction(L, feed_events);
    if (lua_pcall(L, 0, 0, 0) != LUA_OK) {
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
        lua_pop(L, 1);
    }

    SDL_SetRenderDrawColor(renderer, 0, 0, 0, 255);
    SDL_RenderClear(renderer);
    corort_run_segment(rt, CORORT_SEGMENT_LATE); /* the game moves in update and draws in late */
    SDL_RenderPresent(renderer);
    corort_end_frame(rt);
}

/* Paces by deadlines, so that a sleep that runs over is made up by the next. */
static void run_frames(corort *rt, SDL_Renderer *renderer) {
    double last_frame = now(), deadline = last_frame;
    while (corort_has_work(rt)) {
        double began = now();
        run_frame(rt, renderer, SDL_min(began - last_frame, LONGEST_DT));
        last_frame = began;

        double ended = now();
        deadline = SDL_max(deadline + FRAME_SECONDS, ended);
        corort_idle(rt, deadline - ended);
        double spare = deadline - now();
        if (spare > 0) SDL_Delay((Uint32)(spare * 1000));
    }
}

/* Workers take their search path from this state, so they find the puzzle's modules too. */
static void set_module_path(lua_State *L) {
    lua_getglobal(L, "package");
    set_string(L, "path", EXAMPLES "/sdl/?.lua;" EXAMPLES "/puzzle/?.lua");
    lua_pop(L, 1);
}

static int play(SDL_Renderer *renderer, const char *script) {
    corort *rt;
    corort_status status = corort_create(NULL, &rt);
    if (status != CORORT_OK) {
        fprintf(stderr, "%s\n", corort_status_text(status));
        return 1;
    }
    lua_State *L = corort_lua(rt);
    gfx_open(L, renderer);
    set_module_path(L);

    corort_spawn_options options = CORORT_INIT(corort_spawn_options);
    options.main = true;
    status = corort_load_file(rt, L, script);
    if (status == CORORT_OK) status = corort_spawn(rt, L, 0, &options, NULL);
    if (status != CORORT_OK) fprintf(stderr, "%s\n", corort_last_error(rt));
    run_frames(rt, renderer);

    corort_stats stats = CORORT_INIT(corort_stats);
    corort_get_stats(rt, &stats);
    corort_destroy(rt);
    return status != CORORT_OK || stats.errors > 0 ? 1 : stats.quit_code;
}

int main(int argc, char **argv) {
    SDL_Window *window = NULL;
    SDL_Renderer *renderer = NULL;
    if (SDL_Init(SDL_INIT_VIDEO) == 0)
        window = SDL_CreateWindow("corort", SDL_WINDOWPOS_CENTERED, SDL_WINDOWPOS_CENTERED, WIDTH, HEIGHT, 0);
    if (window) renderer = SDL_CreateRenderer(window, -1, 0);

    int code = 1;
    if (renderer) {
        code = play(renderer, argc > 1 ? argv[1] : EXAMPLES "/sdl/game.lua");
        SDL_DestroyRenderer(renderer);
    } else {
        fprintf(stderr, "cannot open a window: %s\n", SDL_GetError());
    }
    if (window) SDL_DestroyWindow(window);
    SDL_Quit();
    return code;
}
