/* The Lua module `gfx`. A colour is 0xRRGGBB, and an alpha runs from 0 to 1, which is its default.
 *
 *     gfx.rect(x, y, width, height, colour [, alpha])
 *     gfx.text(text, x, y, scale, colour [, alpha])
 *     gfx.texture(width, height, pixels) -> texture      pixels: an rt.buffer of RGBA
 *     gfx.draw(texture, x, y [, degrees [, alpha]])
 */
#ifndef CORORT_EXAMPLE_GFX_H
#define CORORT_EXAMPLE_GFX_H

#include <SDL.h>
#include <lua.h>

/* The renderer must outlive the state, whose textures it holds. */
void gfx_open(lua_State *L, SDL_Renderer *renderer);

#endif
