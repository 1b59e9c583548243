/* A tape is the bytes of a recording, as docs/recording-format.md lays them out.
 *
 * Writing allocates nothing. Reading keeps only a few records in memory, and does not trust the file. */
#ifndef CORORT_PARTS_REWIND_TAPE_H
#define CORORT_PARTS_REWIND_TAPE_H

#include "base/memory.h"

#include <corort/corort.h>
#include <stdio.h>

enum { TAPE_VERSION = 2, TAPE_BLOCK_SIZE = 32 << 10, TAPE_PROBLEM_SIZE = 160 };

enum tape_tag {
    TAPE_EXHAUSTED = 0,
    TAPE_FRAME = 'F',
    TAPE_JOB = 'J',
    TAPE_CHANNEL = 'C',
    TAPE_PROMISE = 'P',
    TAPE_COLLECTION = 'G',
    TAPE_SEARCH = 'S',
    TAPE_INPUT = 'I',
    TAPE_NAME = 'N',
    TAPE_TURN = 'T',
    TAPE_TALLY = 'U',
    TAPE_EXTERNAL = 'R',
    TAPE_BYTES = 'B',
    TAPE_END = 'E',
};

struct tape_writer {
    FILE *file;
    uint64_t hash; /* The hash of all the blocks written so far. */
    int error;     /* The errno of the first failure, or 0. */
    size_t size;   /* Bytes in use in `block`. */
    unsigned char block[TAPE_BLOCK_SIZE];
};

/* Creates the file and writes its header. Returns false, and sets `error`, if the file cannot be opened. */
bool tape_create(struct tape_writer *tape, const char *path);
/* Writes the current block. After that, a crash of the process loses nothing that was put on the tape. */
void tape_flush(struct tape_writer *tape);
void tape_close(struct tape_writer *tape);

void tape_put(struct tape_writer *tape, uint64_t number);
void tape_put_double(struct tape_writer *tape, double number);
void tape_put_value(struct tape_writer *tape, corort_value value);

/* Reads fields from memory. A read past the end gives zeros and sets `exhausted`. A copy can look ahead. */
struct tape_reader {
    const unsigned char *at, *end;
    bool exhausted;
};

uint64_t tape_get(struct tape_reader *tape);
double tape_get_double(struct tape_reader *tape);
/* If the value is a string, it points into the reader's bytes. */
corort_value tape_get_value(struct tape_reader *tape);
/* Skips the next record. Returns false if the record is unknown or cut off. */
bool tape_skip(struct tape_reader *tape);

/* Reads a file through a window. */
struct tape_player {
    struct tape_reader records; /* The whole records in the window that have not been read. */
    uint32_t version;
    uint64_t seed;
    FILE *file;
    const struct memory *memory;
    unsigned char *window;
    size_t filled, capacity;
    uint64_t hash, offset; /* Of the blocks that have been read, and of the next one in the file. */
    uint64_t passed;       /* The bytes of records that have left the window. */
    bool is_over;          /* No further block can be read. */
    char problem[TAPE_PROBLEM_SIZE];
};

/* Opens a file, and checks all of it. A last block that was cut off is dropped. Returns false, and sets
 * `problem`, if the file cannot be read, is not a recording, is damaged or has a newer format. The player
 * must be closed in any case. */
bool tape_open(struct tape_player *player, const struct memory *memory, const char *path);
void tape_close_player(struct tape_player *player);
/* Goes back to the first record. */
void tape_restart(struct tape_player *player);
/* Returns the tag of the next record, all of which is then in `records`. This may move the window, so what
 * was read before is no longer there. */
enum tape_tag tape_peek(struct tape_player *player);

/* Returns how many bytes of records have been read. */
static inline uint64_t tape_position(const struct tape_player *player) {
    return player->passed + (uint64_t)(player->records.at - player->window);
}

#endif
