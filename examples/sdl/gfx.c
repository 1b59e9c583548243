#include "gfx.h"

#include <corort/corort.h>
#include <lauxlib.h>
#include <stb_easy_font.h>

#define TEXTURE "gfx.texture"

enum { MAX_TEXT = 100, MAX_QUADS_A_LETTER = 16, MAX_TEXTURE_SIDE = 8192 };

typedef struct texture {
    SDL_Texture *handle;
    float width, height;
} texture;

static SDL_Renderer *renderer_of(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(1));
}

static float check_float(lua_State *L, int index) {
    return (float)luaL_checknumber(L, index);
}

static Uint8 opt_alpha(lua_State *L, int index) {
    return (Uint8)lround(fmin(fmax(luaL_optnumber(L, index, 1), 0), 1) * 255);
}

static void use_colour(lua_State *L, int index) {
    lua_Integer rgb = luaL_checkinteger(L, index);
    SDL_SetRenderDrawColor(renderer_of(L), (Uint8)(rgb >> 16), (Uint8)(rgb >> 8), (Uint8)rgb,
                           opt_alpha(L, index + 1));
}

static int draw_rect(lua_State *L) {
    SDL_FRect area = {check_float(L, 1), check_float(L, 2), check_float(L, 3), check_float(L, 4)};
    use_colour(L, 5);
    SDL_RenderFillRectF(renderer_of(L), &area);
    return 0;
}

static int draw_text(lua_State *L) {
    size_t length = 0;
    const char *text = luaL_checklstring(L, 1, &length);
    luaL_argcheck(L, length <= MAX_TEXT, 1, "too long");
    for (size_t i = 0; i < length; i++)
        luaL_argcheck(L, text[i] >= ' ' && text[i] <= '~', 1, "not plain ASCII");
    float x = check_float(L, 2), y = check_float(L, 3), scale = check_float(L, 4);
    use_colour(L, 5);

    /* stb gives each stroke of a letter as four corners, clockwise from the top left. */
    static struct {
        float x, y, z;
        unsigned char colour[4];
    } quads[MAX_TEXT * MAX_QUADS_A_LETTER][4];
    int count = stb_easy_font_print(0, 0, (char *)text, NULL, quads, sizeof quads);
    for (int i = 0; i < count; i++) {
        SDL_FRect stroke = {x + quads[i][0].x * scale, y + quads[i][0].y * scale,
                            (quads[i][2].x - quads[i][0].x) * scale, (quads[i][2].y - quads[i][0].y) * scale};
        SDL_RenderFillRectF(renderer_of(L), &stroke);
    }
    return 0;
}

static int new_texture(lua_State *L) {
    lua_Integer width = luaL_checkinteger(L, 1), height = luaL_checkinteger(L, 2);
    luaL_argcheck(L, width > 0 && width <= MAX_TEXTURE_SIDE, 1, "out of range");
    luaL_argcheck(L, height > 0 && height <= MAX_TEXTURE_SIDE, 2, "out of range");
    const corort_buffer *pixels = corort_to_buffer(L, 3);
    luaL_argcheck(L, pixels && corort_buffer_size(pixels) == (size_t)(width * height * 4), 3,
                  "expected a buffer of width * height * 4 bytes");

    texture *self = lua_newuserdatauv(L, sizeof *self, 0);
    *self = (texture){.width = (float)width, .height = (float)height};
    luaL_setmetatable(L, TEXTURE);
    self->handle = SDL_CreateTexture(renderer_of(L), SDL_PIXELFORMAT_RGBA32, SDL_TEXTUREACCESS_STATIC,
                                     (int)width, (int)height);
    if (!self->handle ||
        SDL_UpdateTexture(self->handle, NULL, corort_buffer_read(pixels), (int)width * 4) != 0)
        return luaL_error(L, "cannot make a texture: %s", SDL_GetError());
    SDL_SetTextureBlendMode(self->handle, SDL_BLENDMODE_BLEND);
    return 1;
}

static int free_texture(lua_State *L) {
    texture *self = luaL_checkudata(L, 1, TEXTURE);
    if (self->handle) SDL_DestroyTexture(self->handle);
    self->handle = NULL;
    return 0;
}

static int draw_texture(lua_State *L) {
    const texture *self = luaL_checkudata(L, 1, TEXTURE);
    SDL_FRect area = {check_float(L, 2), check_float(L, 3), self->width, self->height};
    SDL_SetTextureAlphaMod(self->handle, opt_alpha(L, 5));
    SDL_RenderCopyExF(renderer_of(L), self->handle, NULL, &area, luaL_optnumber(L, 4, 0), NULL,
                      SDL_FLIP_NONE);
    return 0;
}

void gfx_open(lua_State *L, SDL_Renderer *renderer) {
    static const luaL_Reg functions[] = {{"rect", draw_rect},
                                         {"text", draw_text},
                                         {"texture", new_texture},
                                         {"draw", draw_texture},
                                         {NULL, NULL}};
    SDL_SetRenderDrawBlendMode(renderer, SDL_BLENDMODE_BLEND);

    luaL_newmetatable(L, TEXTURE);
    lua_pushcfunction(L, free_texture);
    lua_setfield(L, -2, "__gc");

    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    luaL_newlibtable(L, functions);
    lua_pushlightuserdata(L, renderer);
    luaL_setfuncs(L, functions, 1);
    lua_setfield(L, -2, "gfx");
    lua_pop(L, 2);
}
