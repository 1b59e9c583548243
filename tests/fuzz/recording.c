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

static void unpack(const uint8_t *data, size_t size) {
    static const char header[] = "\x89"
                                 "corortREC\r\n\1\0\0";
    unsigned char *file = malloc(sizeof header + size);
    if (!file) abort();
    memcpy(file, header, sizeof header);
    memcpy(file + sizeof header, data, size);
    char problem[TAPE_PROBLEM_SIZE];
    struct tape_reader tape;
    if (tape_unpack(&tape, file, sizeof header + size, problem) == (problem[0] != '\0')) abort();
    free(file);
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
    unpack(data, size);
    char path[64];
    (void)snprintf(path, sizeof path, "fuzz-%ld.rec", (long)getpid());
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
