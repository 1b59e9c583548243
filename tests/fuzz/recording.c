/* The reader of recordings. The input is tried as a file, and then as the records of one whose checksums are
 * right, which is replayed. */
#include "parts/rewind/tape.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char GAME[] = "local rt = require 'corort'\n"
                           "require('corort.input').event():connect(os.clock)\n"
                           "local channel = rt.channel(1)\n"
                           "rt.work(channel.send, channel, 1):progress()\n"
                           "while true do rt.wait() channel:try_recv() end";

static void ignore(void *user, const corort_report *report) {
    (void)user, (void)report;
}

static void open_as_file(const char *path, const uint8_t *data, size_t size) {
    static const char header[] = "\x89"
                                 "corortREC\r\n\1\0\0";
    FILE *file = fopen(path, "wb");
    if (!file || !fwrite(header, sizeof header, 1, file) || fwrite(data, 1, size, file) != size ||
        fclose(file))
        abort();
    struct tape_player player;
    const struct memory memory = {0};
    if (tape_open(&player, &memory, path) == (player.problem[0] != '\0')) abort();
    tape_close_player(&player);
}

static void write_recording(const char *path, const uint8_t *data, size_t size) {
    static struct tape_writer tape;
    tape = (struct tape_writer){0};
    if (!tape_create(&tape, path)) abort();
    tape_put(&tape, 1); /* the seed */
    memcpy(tape.block + tape.size, data, size);
    tape.size += size;
    tape_close(&tape);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size >= TAPE_BLOCK_SIZE) return 0;
    char path[64];
    (void)snprintf(path, sizeof path, "fuzz-%ld.rec", (long)getpid());
    open_as_file(path, data, size);
    write_recording(path, data, size);
    corort *rt;
    if (corort_create(&(corort_config){.size = sizeof(corort_config), .on_error = ignore, .replay = path},
                      &rt) == CORORT_OK) {
        corort_step(rt, 0);
        corort_spawn_string(rt, GAME, "game", NULL);
        while (corort_get_tape_state(rt) == CORORT_REPLAYING) corort_step(rt, 0);
        corort_destroy(rt);
    }
    return remove(path);
}
