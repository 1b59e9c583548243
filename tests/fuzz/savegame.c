/* The reader of whole saves. The input is a list of changes to a real save, which then gets right checksums
 * and is loaded with `trust`, into the same code or into a patch. If it loads, it is played. */
#include "parts/savegame/savegame.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEADER_SIZE = 56,
    FIRST_SECTION = 20,
    SECTION_SIZE = 12,
    CHANGE_SIZE = 4,
    MOST_CHANGES = 6,
    FRAMES = 4
};

#ifndef FOLDER
#define FOLDER "tests/fuzz"
#endif

static void ignore(void *user, const corort_report *report) {
    (void)user, (void)report;
}

/* A forged save can call whatever the game can, so this game has no files and no process. */
static corort *open_game(int version) {
    corort *rt;
    if (corort_create(&(corort_config){.on_error = ignore, .watchdog = 0.2, .memory_limit = 1 << 27}, &rt) !=
        CORORT_OK)
        abort();
    lua_State *L = corort_lua(rt);
    if (luaL_loadfile(L, FOLDER "/savegame.lua") != LUA_OK) abort();
    lua_pushinteger(L, version);
    lua_call(L, 1, 1);
    if (corort_enable_saves(rt) != CORORT_OK || corort_spawn(rt, L, 0, NULL, NULL) != CORORT_OK) abort();
    return rt;
}

static void seal(unsigned char *bytes) {
    const unsigned char *section = bytes + HEADER_SIZE;
    for (unsigned char *field = bytes + FIRST_SECTION; field < bytes + HEADER_SIZE; field += SECTION_SIZE) {
        uint32_t size;
        memcpy(&size, field, sizeof size);
        uint64_t sum = checksum(section, size);
        memcpy(field + sizeof size, &sum, sizeof sum);
        section += size;
    }
}

static bool load(corort *rt, const void *bytes, size_t size) {
    return corort_load(rt, &(corort_save_options){.trust = true}, bytes, size) == CORORT_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static corort *games[2];
    static unsigned char *original;
    static size_t length;
    if (!original) {
        corort *rt = open_game(0);
        corort_buffer *save;
        for (int frame = 0; frame < FRAMES; frame++) corort_step(rt, 1.0 / 60);
        if (corort_save(rt, NULL, &save) != CORORT_OK ||
            !(original = malloc(length = corort_buffer_size(save))))
            abort();
        memcpy(original, corort_buffer_read(save), length);
        corort_buffer_release(save);
        corort_destroy(rt);
    }
    unsigned char *bytes = malloc(length);
    if (!size || !bytes) return free(bytes), 0;
    memcpy(bytes, original, length);
    for (size_t i = 0;
         i < MOST_CHANGES && 1 + (i + 1) * CHANGE_SIZE <= size && i <= data[0] / 2U % MOST_CHANGES; i++) {
        const uint8_t *change = data + 1 + i * CHANGE_SIZE;
        unsigned char *byte =
            bytes + HEADER_SIZE + (size_t)(change[0] << 8 | change[1]) % (length - HEADER_SIZE);
        *byte = change[2] % 2 ? change[3] : (unsigned char)(*byte + change[3] % 5 - 2);
    }
    seal(bytes);
    corort **rt = &games[data[0] % 2];
    if (!*rt && !load(*rt = open_game(data[0] % 2), original, length)) {
        (void)fprintf(stderr, "%s\n", corort_last_error(*rt));
        abort();
    }
    if (load(*rt, bytes, length)) {
        for (int frame = 0; frame < FRAMES; frame++) corort_step(*rt, 0.1);
        corort_buffer *again;
        if (corort_save(*rt, NULL, &again) == CORORT_OK) corort_buffer_release(again);
        if (!load(*rt, original, length)) {
            corort_destroy(*rt);
            *rt = NULL;
        }
    }
    free(bytes);
    return 0;
}
