#include "parts/rewind/tape.h"

#include "base/hash.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const unsigned char MAGIC[] = {0x89, 'c', 'o', 'r', 'o', 'r', 't', 'R', 'E', 'C', '\r', '\n'};

enum { WORD = 4, HEADER_SIZE = sizeof MAGIC + WORD, BLOCK_HEAD = 2 * WORD };
enum { VALUE_NIL, VALUE_FALSE, VALUE_TRUE, VALUE_INTEGER, VALUE_NUMBER, VALUE_STRING };

static void write_bytes(struct tape_writer *tape, const void *bytes, size_t size) {
    if (!tape->error && fwrite(bytes, 1, size, tape->file) != size) tape->error = errno ? errno : EIO;
}

static void write_word(struct tape_writer *tape, uint32_t word) {
    unsigned char bytes[WORD];
    for (int i = 0; i < WORD; i++) bytes[i] = (unsigned char)(word >> 8 * i);
    write_bytes(tape, bytes, WORD);
}

bool tape_create(struct tape_writer *tape, const char *path) {
    tape->file = fopen(path, "wb");
    if (!tape->file) tape->error = errno;
    write_bytes(tape, MAGIC, sizeof MAGIC);
    write_word(tape, TAPE_VERSION);
    return tape->file;
}

void tape_flush(struct tape_writer *tape) {
    if (!tape->size) return;
    tape->hash = hash_bytes(tape->hash, tape->block, tape->size);
    write_word(tape, (uint32_t)tape->size);
    write_word(tape, ~(uint32_t)tape->size);
    write_bytes(tape, tape->block, tape->size);
    write_word(tape, (uint32_t)tape->hash);
    tape->size = 0;
    if (!tape->error && fflush(tape->file) != 0) tape->error = errno;
}

void tape_close(struct tape_writer *tape) {
    if (!tape->file) return;
    tape_flush(tape);
    if (fclose(tape->file) != 0 && !tape->error) tape->error = errno;
    tape->file = NULL;
}

static void put_byte(struct tape_writer *tape, uint64_t bits) {
    if (tape->size == TAPE_BLOCK_SIZE) tape_flush(tape);
    tape->block[tape->size++] = (unsigned char)bits;
}

void tape_put(struct tape_writer *tape, uint64_t number) {
    for (; number >= 0x80; number >>= 7) put_byte(tape, number | 0x80);
    put_byte(tape, number);
}

void tape_put_double(struct tape_writer *tape, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    for (size_t i = 0; i < sizeof bits; i++) put_byte(tape, bits >> 8 * i);
}

void tape_put_value(struct tape_writer *tape, corort_value value) {
    switch (value.type) {
    case CORORT_BOOLEAN: tape_put(tape, value.as.boolean ? VALUE_TRUE : VALUE_FALSE); break;
    case CORORT_INTEGER:
        tape_put(tape, VALUE_INTEGER);
        tape_put(tape, (uint64_t)value.as.integer);
        break;
    case CORORT_NUMBER:
        tape_put(tape, VALUE_NUMBER);
        tape_put_double(tape, value.as.number);
        break;
    case CORORT_STRING:
        tape_put(tape, VALUE_STRING);
        tape_put(tape, value.as.string.length);
        for (size_t i = 0; i < value.as.string.length; i++)
            put_byte(tape, (unsigned char)value.as.string.bytes[i]);
        break;
    default: tape_put(tape, VALUE_NIL); break;
    }
}

static unsigned get_byte(struct tape_reader *tape) {
    tape->exhausted |= tape->at == tape->end;
    return tape->exhausted ? 0 : *tape->at++;
}

uint64_t tape_get(struct tape_reader *tape) {
    uint64_t number = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 64; shift += 7) {
        byte = get_byte(tape);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return number;
}

double tape_get_double(struct tape_reader *tape) {
    uint64_t bits = 0;
    for (size_t i = 0; i < sizeof bits; i++) bits |= (uint64_t)get_byte(tape) << 8 * i;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static corort_value get_string(struct tape_reader *tape) {
    uint64_t length = tape_get(tape);
    tape->exhausted |= length > (uint64_t)(tape->end - tape->at);
    if (tape->exhausted) return corort_nil();
    tape->at += length;
    return (corort_value){CORORT_STRING, {.string = {(const char *)tape->at - length, (size_t)length}}};
}

corort_value tape_get_value(struct tape_reader *tape) {
    switch (tape_get(tape)) {
    case VALUE_FALSE: return corort_boolean(false);
    case VALUE_TRUE: return corort_boolean(true);
    case VALUE_INTEGER: return corort_integer((int64_t)tape_get(tape));
    case VALUE_NUMBER: return corort_number(tape_get_double(tape));
    case VALUE_STRING: return get_string(tape);
    default: return corort_nil();
    }
}

/* Returns a letter for each field of a record: n for a number, d for a double, v for a value, and * for a
 * count followed by that many values. Returns NULL if the tag is unknown. */
static const char *fields_of(enum tape_tag tag) {
    switch (tag) {
    case TAPE_FRAME: return "d";
    case TAPE_JOB: return "n";
    case TAPE_CHANNEL: return "nnn";
    case TAPE_PROMISE: return "nn*";
    case TAPE_INPUT: return "nnvdddnd";
    case TAPE_SEARCH:
    case TAPE_NAME: return "nv";
    case TAPE_TURN:
    case TAPE_EXTERNAL: return "nn";
    case TAPE_COLLECTION:
    case TAPE_END: return "";
    default: return NULL;
    }
}

bool tape_skip(struct tape_reader *tape) {
    const char *field = fields_of((enum tape_tag)get_byte(tape));
    for (; field && *field; field++) {
        if (*field == 'd') tape_get_double(tape);
        if (*field == 'v') tape_get_value(tape);
        uint64_t count = *field == 'n' || *field == '*' ? tape_get(tape) : 0;
        while (*field == '*' && count-- && !tape->exhausted) tape_get_value(tape);
    }
    return field && !tape->exhausted;
}

static uint32_t word_at(const unsigned char *bytes) {
    return (uint32_t)bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* After a power cut, a file may have zeros in place of the bytes that were not written yet. */
static bool is_blank(const unsigned char *bytes, size_t size) {
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Moves the contents of the blocks to the start of `file`, and adds their size to *joined. Returns the offset
 * of the first damaged block, or 0 if there is none. */
static size_t join_blocks(unsigned char *file, size_t size, size_t *joined) {
    uint64_t hash = 0;
    for (size_t at = HEADER_SIZE, length; size - at >= BLOCK_HEAD; at += BLOCK_HEAD + length + WORD) {
        length = word_at(file + at);
        if (word_at(file + at + WORD) != (uint32_t)~length) return is_blank(file + at, size - at) ? 0 : at;
        if (length > TAPE_BLOCK_SIZE) return at;
        if (size - at < BLOCK_HEAD + length + WORD) break;
        hash = hash_bytes(hash, file + at + BLOCK_HEAD, length);
        if (word_at(file + at + BLOCK_HEAD + length) != (uint32_t)hash) return at;
        memmove(file + *joined, file + at + BLOCK_HEAD, length);
        *joined += length;
    }
    return 0;
}

/* Returns false if the seed is missing or a record is unknown. If the last record was cut off, the tape is
 * shortened, so that no record can be read in part. */
static bool check_records(struct tape_reader *tape) {
    struct tape_reader ahead = *tape;
    tape_get(&ahead); /* Skips the seed. */
    if (ahead.exhausted) return false;
    do tape->end = ahead.at;
    while (tape_skip(&ahead));
    return ahead.exhausted;
}

bool tape_unpack(struct tape_reader *tape, unsigned char *file, size_t size,
                 char problem[TAPE_PROBLEM_SIZE]) {
    problem[0] = '\0';
    size_t joined = 0, damage = 0;
    if (size < HEADER_SIZE || memcmp(file, MAGIC, sizeof MAGIC) != 0 || !word_at(file + sizeof MAGIC))
        (void)snprintf(problem, TAPE_PROBLEM_SIZE, "it is not a corort recording");
    else if (word_at(file + sizeof MAGIC) > TAPE_VERSION)
        (void)snprintf(problem, TAPE_PROBLEM_SIZE,
                       "it has format version %lu, which needs a newer corort; this one reads %d",
                       (unsigned long)word_at(file + sizeof MAGIC), TAPE_VERSION);
    else if ((damage = join_blocks(file, size, &joined)))
        (void)snprintf(problem, TAPE_PROBLEM_SIZE, "it is damaged, in the block at byte %llu",
                       (unsigned long long)damage);
    *tape = (struct tape_reader){file, file + joined, false};
    if (!problem[0] && !check_records(tape))
        (void)snprintf(problem, TAPE_PROBLEM_SIZE,
                       joined ? "it is damaged: it has a record of no known kind"
                              : "it is damaged: it was cut off before its start");
    return !problem[0];
}
