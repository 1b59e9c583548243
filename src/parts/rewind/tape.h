/* A tape is the bytes of a recording, as docs/recording-format.md lays them out.
 *
 * Writing allocates nothing. Reading does not trust the file: a read past the end gives zeros and sets
 * `exhausted`. */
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
    TAPE_EXTERNAL = 'R',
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

struct tape_reader {
    const unsigned char *at, *end;
    bool exhausted;
};

/* Checks a whole file, joins the contents of its blocks at the start of `file`, and sets `tape` to read them.
 * A last block that was cut off is dropped. Returns false, and writes the problem, if the file is not a
 * recording, is damaged or has a newer format. */
bool tape_unpack(struct tape_reader *tape, unsigned char *file, size_t size, char problem[TAPE_PROBLEM_SIZE]);

uint64_t tape_get(struct tape_reader *tape);
double tape_get_double(struct tape_reader *tape);
/* If the value is a string, it points into the file's bytes. */
corort_value tape_get_value(struct tape_reader *tape);
/* Skips the next record. Returns false if the record is unknown or cut off. */
bool tape_skip(struct tape_reader *tape);

static inline enum tape_tag tape_peek(const struct tape_reader *tape) {
    return tape->at < tape->end ? (enum tape_tag) * tape->at : TAPE_EXHAUSTED;
}

#endif
