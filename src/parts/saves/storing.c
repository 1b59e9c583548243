#include "parts/saves/storing.h"

#include "parts/saves/files.h"
#include "parts/saves/writer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* CRC-32 as in zip and PNG, eight bytes at a time. */
int saves_checksum(lua_State *L) {
    size_t size;
    const unsigned char *at = (const unsigned char *)luaL_checklstring(L, 1, &size);
    uint32_t table[8][256];
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t sum = byte;
        for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320U : 0);
        table[0][byte] = sum;
    }
    for (int row = 1; row < 8; row++)
        for (int byte = 0; byte < 256; byte++)
            table[row][byte] = table[row - 1][byte] >> 8 ^ table[0][table[row - 1][byte] & 255];
    uint32_t sum = UINT32_MAX;
    for (; size >= 8; size -= 8, at += 8)
        sum = table[7][(sum ^ at[0]) & 255] ^ table[6][(sum >> 8 ^ at[1]) & 255] ^
              table[5][(sum >> 16 ^ at[2]) & 255] ^ table[4][sum >> 24 ^ at[3]] ^ table[3][at[4]] ^
              table[2][at[5]] ^ table[1][at[6]] ^ table[0][at[7]];
    for (; size; size--, at++) sum = sum >> 8 ^ table[0][(sum ^ *at) & 255];
    char digits[9];
    (void)snprintf(digits, sizeof digits, "%08lx", (unsigned long)~sum & 0xffffffffUL);
    lua_pushstring(L, digits);
    return 1;
}

int saves_replace_file(lua_State *L) {
    size_t size;
    const char *path = luaL_checkstring(L, 1), *bytes = luaL_checklstring(L, 2, &size);
    char problem[FILE_PROBLEM_SIZE];
    lua_pushstring(L, file_replace(path, bytes, size, problem) ? NULL : problem);
    return 1;
}

static int read_open_file(lua_State *L) {
    FILE *file = vm_take_context(L);
    luaL_Buffer bytes;
    luaL_buffinit(L, &bytes);
    for (size_t count = 1; count && luaL_bufflen(&bytes) <= (size_t)LARGEST_SAVE / 2 * 3;) {
        count = fread(luaL_prepbuffsize(&bytes, BUFSIZ), 1, BUFSIZ, file);
        luaL_addsize(&bytes, count);
    }
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    luaL_pushresult(&bytes);
    if (problem) lua_pushnil(L);
    lua_pushstring(L, problem);
    return 2;
}

/* A host may have left out the io library. */
int saves_read_file(lua_State *L) {
    FILE *file = fopen(luaL_checkstring(L, 1), "rb");
    if (!file) {
        const char *problem = strerror(errno);
        lua_pushnil(L);
        lua_pushstring(L, problem);
        return 2;
    }
    bool read = vm_pcall(L, read_open_file, file, 0, 2);
    (void)fclose(file);
    if (!read) vm_raise_top(L);
    return 2;
}
