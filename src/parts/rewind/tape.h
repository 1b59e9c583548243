/* The bytes of a recording, as docs/recording-format.md lays them out. Writing allocates nothing. Reading
 * trusts nothing: past the end every read gives zeros and sets `exhausted`. */
#ifndef CORORT_PARTS_REWIND_TAPE_H
#define CORORT_PARTS_REWIND_TAPE_H

#include "base/memory.h"

#include <corort/corort.h>
#include <stdio.h>

enum { TAPE_VERSION = 1, TAPE_BLOCK_SIZE = 32 << 10, TAPE_PROBLEM_SIZE = 160 };

enum tape_tag {
    TAPE_EXHAUSTED = 0,
    TAPE_FRAME = 'F',
    TAPE_JOB = 'J',
    TAPE_CHANNEL = 'C',
    TAPE_PROMISE = 'P',
    TAPE_COLLECTION = 'G',
    TAPE_INPUT = 'I',
    TAPE_NAME = 'N',
    TAPE_TURN = 'T',
    TAPE_READING = 'R',
    TAPE_END = 'E',
};

struct tape_writer {
    FILE *file;
    uint64_t hash;
    int error; /* the first errno */
    size_t size;
    unsigned char block[TAPE_BLOCK_SIZE];
};

/* False, with `error` set, if it cannot. */
bool tape_create(struct tape_writer *tape, const char *path);
/* Once this returns, a crash of the process loses nothing that was put. */
void tape_flush(struct tape_writer *tape);
void tape_close(struct tape_writer *tape);

void tape_put(struct tape_writer *tape, uint64_t number);
void tape_put_double(struct tape_writer *tape, double number);
void tape_put_value(struct tape_writer *tape, corort_value value);

struct tape_reader {
    const unsigned char *at, *end;
    bool exhausted;
};

/* Checks a whole file, and leaves what its blocks hold at its start, for `tape` to read. A last block that
 * was cut off is dropped. False, with the problem, if it is no recording, is damaged or is too new. */
bool tape_unpack(struct tape_reader *tape, unsigned char *file, size_t size, char problem[TAPE_PROBLEM_SIZE]);

uint64_t tape_get(struct tape_reader *tape);
double tape_get_double(struct tape_reader *tape);
/* A string points into the file. */
corort_value tape_get_value(struct tape_reader *tape);
/* Passes over the record that comes next. False if it is unknown or cut off. */
bool tape_skip(struct tape_reader *tape);

static inline enum tape_tag tape_peek(const struct tape_reader *tape) {
    return tape->at < tape->end ? (enum tape_tag) * tape->at : TAPE_EXHAUSTED;
}

#endif
