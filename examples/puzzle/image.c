/* The Lua module `image`: reads and writes picture files with stb, on any thread.
 *
 * A picture is { width=, height=, pixels= }, where pixels is an rt.buffer of RGBA rows from the top.
 * As in Lua's io library, trouble with a file gives nil and a message. */
#include <corort/corort.h>

#include <errno.h>
#include <lauxlib.h>
#include <lua.h>
#include <stb_image.h>
#include <stb_image_write.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { RGBA = 4, MAX_SIDE = 16384 };

static int fail(lua_State *L, const char *path, const char *reason) {
    luaL_pushfail(L);
    lua_pushfstring(L, "%s: %s", path, reason);
    return 2;
}

/* image.load(path) -> picture */
static int load(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    int width = 0, height = 0, channels = 0;
    errno = 0;
    if (!stbi_info(path, &width, &height, &channels))
        return errno ? luaL_fileresult(L, 0, path)
                     : fail(L, path, "not a PNG, JPEG, BMP, GIF or TGA picture");
    if (width > MAX_SIDE || height > MAX_SIDE)
        return fail(L, path, lua_pushfstring(L, "more than %d pixels on a side", (int)MAX_SIDE));

    /* All that can raise comes first, so that an error never strands stb's memory. */
    size_t size = (size_t)width * (size_t)height * RGBA;
    lua_createtable(L, 0, 3);
    lua_pushinteger(L, width);
    lua_setfield(L, -2, "width");
    lua_pushinteger(L, height);
    lua_setfield(L, -2, "height");
    void *pixels = corort_buffer_write(corort_push_buffer(L, size));
    lua_setfield(L, -2, "pixels");

    stbi_uc *decoded = stbi_load(path, &width, &height, &channels, RGBA);
    bool intact = decoded && (size_t)width * (size_t)height * RGBA == size;
    if (intact) memcpy(pixels, decoded, size);
    stbi_image_free(decoded);
    return intact ? 1 : fail(L, path, "the picture is damaged or cut short");
}

static int check_side(lua_State *L, const char *name) {
    lua_getfield(L, 2, name);
    lua_Integer side = lua_tointeger(L, -1);
    if (side < 1 || side > MAX_SIDE) luaL_error(L, "a picture's %s must be 1 to %d", name, (int)MAX_SIDE);
    return (int)side;
}

/* stb's own file writer ignores errors, and so would miss a full disk. */
static void write_bytes(void *file, void *bytes, int count) {
    fwrite(bytes, 1, (size_t)count, file);
}

/* image.save(path, picture) -> true. Writes a PNG. */
static int save(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    int width = check_side(L, "width"), height = check_side(L, "height");
    lua_getfield(L, 2, "pixels");
    const corort_buffer *pixels = corort_to_buffer(L, -1);
    luaL_argcheck(L, pixels && corort_buffer_size(pixels) == (size_t)width * (size_t)height * RGBA, 2,
                  "pixels must be a buffer of width * height * 4 bytes");

    FILE *file = fopen(path, "wb");
    if (!file) return luaL_fileresult(L, 0, path);
    bool written =
        stbi_write_png_to_func(write_bytes, file, width, height, RGBA, corort_buffer_read(pixels), 0);
    written = written && !ferror(file);
    return luaL_fileresult(L, fclose(file) == 0 && written, path);
}

/* image.make_folder(path) -> true. One that is already there is fine. */
static int make_folder(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    struct stat found;
    if (stat(path, &found) != 0) return luaL_fileresult(L, mkdir(path, 0777) == 0, path);
    return S_ISDIR(found.st_mode) ? luaL_fileresult(L, 1, path) : fail(L, path, "not a folder");
}

int luaopen_image(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"load", load}, {"save", save}, {"make_folder", make_folder}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
