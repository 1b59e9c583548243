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
    case TAPE_TALLY: return "nnnnn";
    case TAPE_BYTES: return "v";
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

/* ---- Playing a file ---- */

/* Ends the reading. `problem` is NULL for the end of the file. Returns false. */
static bool stop_reading(struct tape_player *player, const char *problem) {
    if (problem && !player->problem[0]) (void)snprintf(player->problem, TAPE_PROBLEM_SIZE, "%s", problem);
    player->is_over = true;
    return false;
}

static bool stop_at_damage(struct tape_player *player) {
    (void)snprintf(player->problem, TAPE_PROBLEM_SIZE, "it is damaged, in the block at byte %llu",
                   (unsigned long long)player->offset);
    return stop_reading(player, NULL);
}

static bool read_bytes(struct tape_player *player, void *bytes, size_t size) {
    if (fread(bytes, 1, size, player->file) == size) return true;
    return stop_reading(player, ferror(player->file) ? strerror(errno ? errno : EIO) : NULL);
}

/* After a power cut, a file may have zeros in place of the bytes that were not written yet. */
static bool is_rest_blank(FILE *file) {
    int byte;
    while ((byte = getc(file)) == 0) continue;
    return byte == EOF;
}

static bool make_room(struct tape_player *player, size_t size) {
    if (size <= player->capacity - player->filled) return true;
    size_t capacity = 2 * (player->filled + size);
    unsigned char *window = capacity > player->filled
                                ? memory_resize(player->memory, player->window, player->capacity, capacity)
                                : NULL;
    if (!window) return stop_reading(player, strerror(ENOMEM));
    player->window = window;
    player->capacity = capacity;
    return true;
}

/* Adds the contents of the next block to the window, which may move. Returns false if there is none. */
static bool read_block(struct tape_player *player) {
    unsigned char head[BLOCK_HEAD];
    if (player->is_over || !read_bytes(player, head, sizeof head)) return false;
    uint32_t length = word_at(head), flipped = word_at(head + WORD);
    if (!length && !flipped && is_rest_blank(player->file)) return stop_reading(player, NULL);
    if (flipped != (uint32_t)~length || length > TAPE_BLOCK_SIZE) return stop_at_damage(player);
    if (!make_room(player, length + WORD) ||
        !read_bytes(player, player->window + player->filled, length + WORD))
        return false;
    player->hash = hash_bytes(player->hash, player->window + player->filled, length);
    if (word_at(player->window + player->filled + length) != (uint32_t)player->hash)
        return stop_at_damage(player);
    player->filled += length;
    player->offset += BLOCK_HEAD + length + WORD;
    return true;
}

static struct tape_reader whole_window(const struct tape_player *player) {
    return (struct tape_reader){player->window, player->window + player->filled, false};
}

/* Drops what has been read, and reads blocks until the window has a whole record. */
static void refill(struct tape_player *player) {
    size_t used = (size_t)(player->records.at - player->window), whole = 0;
    memmove(player->window, player->window + used, player->filled -= used);
    player->passed += used;
    do {
        struct tape_reader ahead = whole_window(player);
        while (tape_skip(&ahead)) whole = (size_t)(ahead.at - player->window);
        if (!whole && !ahead.exhausted)
            stop_reading(player, "it is damaged: it has a record of no known kind");
    } while (!whole && read_block(player));
    player->records = (struct tape_reader){player->window, player->window + whole, false};
}

enum tape_tag tape_peek(struct tape_player *player) {
    if (player->records.at == player->records.end && !player->is_over) refill(player);
    return player->records.at < player->records.end ? (enum tape_tag) * player->records.at : TAPE_EXHAUSTED;
}

void tape_restart(struct tape_player *player) {
    player->filled = 0;
    player->hash = player->passed = 0;
    player->offset = HEADER_SIZE;
    player->is_over = fseek(player->file, HEADER_SIZE, SEEK_SET) != 0;
    for (bool has_more = true; has_more; has_more = player->records.exhausted && read_block(player)) {
        player->records = whole_window(player);
        player->seed = tape_get(&player->records);
    }
    if (player->records.exhausted) {
        stop_reading(player, "it is damaged: it was cut off before its start");
        player->records.at = player->window;
    }
    player->records.end = player->records.at;
}

/* A pipe cannot be read twice, so it is copied to a temporary file. */
static bool copy_pipe(struct tape_player *player, const unsigned char header[HEADER_SIZE]) {
    FILE *copy = tmpfile();
    bool is_whole = copy && fwrite(header, 1, HEADER_SIZE, copy) == HEADER_SIZE;
    for (size_t size; is_whole && (size = fread(player->window, 1, player->capacity, player->file));)
        is_whole = fwrite(player->window, 1, size, copy) == size;
    if (!is_whole || fflush(copy) != 0) stop_reading(player, strerror(errno));
    (void)fclose(player->file);
    player->file = copy;
    return !player->is_over;
}

bool tape_open(struct tape_player *player, const struct memory *memory, const char *path) {
    *player = (struct tape_player){.memory = memory, .file = fopen(path, "rb")};
    if (!player->file) return stop_reading(player, strerror(errno));
    bool is_pipe = ftell(player->file) < 0;
    unsigned char header[HEADER_SIZE];
    if (!read_bytes(player, header, sizeof header) || memcmp(header, MAGIC, sizeof MAGIC) != 0 ||
        !(player->version = word_at(header + sizeof MAGIC)))
        return stop_reading(player, "it is not a corort recording");
    if (player->version > TAPE_VERSION) {
        (void)snprintf(player->problem, TAPE_PROBLEM_SIZE,
                       "it has format version %lu, which needs a newer corort; this one reads %d",
                       (unsigned long)player->version, TAPE_VERSION);
        return false;
    }
    if (!make_room(player, TAPE_BLOCK_SIZE) || (is_pipe && !copy_pipe(player, header))) return false;
    for (tape_restart(player); tape_peek(player) != TAPE_EXHAUSTED;) player->records.at = player->records.end;
    tape_restart(player);
    return !player->problem[0];
}

void tape_close_player(struct tape_player *player) {
    if (player->file) (void)fclose(player->file);
    if (player->window) memory_free(player->memory, player->window, player->capacity);
}
