/* What an engine loads and owns: images that come as promises, and sprites, which are userdata with a __gc.
 */
#include "rollback.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Images ---- */

static int load_image(lua_State *L) {
    struct loader *loader = lua_touserdata(L, lua_upvalueindex(1));
    const char *name = luaL_checkstring(L, 1);
    for (struct load *load = loader->loads; load < loader->loads + MOST_LOADS; load++) {
        if (load->promise && !corort_promise_cancelled(load->promise)) continue;
        /* A restore has discarded the frame that asked for this one. */
        if (load->promise) corort_promise_cancel(load->promise);
        *load = (struct load){.ticks_left = loader->latency};
        (void)snprintf(load->name, sizeof load->name, "%s", name);
        load->promise = corort_push_promise(L);
        return 1;
    }
    return luaL_error(L, "too many images are being loaded");
}

/* A promise is settled once, however often the game is rolled back across that moment. */
void loader_tick(struct loader *loader, bool is_closing) {
    for (struct load *load = loader->loads; load < loader->loads + MOST_LOADS; load++) {
        if (!load->promise || (--load->ticks_left > 0 && !is_closing)) continue;
        corort_value image = corort_string(load->name);
        if (is_closing)
            corort_promise_cancel(load->promise);
        else
            corort_promise_resolve(load->promise, &image, 1);
        load->promise = NULL;
    }
}

/* ---- Sprites ---- */

static const char SPRITE[] = "sprite";
static int alive;

int sprites_alive(void) {
    return alive;
}

static int create_sprite(lua_State *L) {
    const char *image = luaL_checkstring(L, 1);
    char **sprite = lua_newuserdatauv(L, sizeof *sprite, 0);
    if (!(*sprite = malloc(strlen(image) + 1))) return luaL_error(L, "not enough memory");
    memcpy(*sprite, image, strlen(image) + 1);
    alive++;
    luaL_setmetatable(L, SPRITE);
    return 1;
}

/* This runs exactly once for each sprite, even for one that only a wrong guess has made. */
static int destroy_sprite(lua_State *L) {
    free(*(char **)luaL_checkudata(L, 1, SPRITE));
    alive--;
    return 0;
}

static int pack_sprite(lua_State *L) {
    lua_pushstring(L, *(char **)luaL_checkudata(L, 1, SPRITE));
    return 1;
}

void assets_open(lua_State *L, struct loader *loader) {
    luaL_newmetatable(L, SPRITE);
    lua_pushcfunction(L, destroy_sprite);
    lua_setfield(L, -2, "__gc");
    corort_portable_options how = CORORT_INIT(corort_portable_options);
    how.rewind = CORORT_REWIND_KEEP;
    how.pack = pack_sprite;
    how.unpack = create_sprite;
    corort_portable(L, SPRITE, -1, &how);
    lua_pop(L, 1);
    lua_register(L, "sprite", create_sprite);

    lua_pushlightuserdata(L, loader);
    lua_pushcclosure(L, load_image, 1);
    lua_setglobal(L, "load_image");
}
