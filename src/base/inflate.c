#include "base/inflate.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    HEADER_SIZE = 10,
    LONGEST_CODE = 15,
    END_OF_BLOCK = 256,
    LITERAL_SYMBOLS = 288,
    DISTANCE_SYMBOLS = 32
};

struct inflater {
    const unsigned char *in;
    size_t bit; /* The position of the next bit to read. */
    char *out;
};

/* A canonical Huffman code: how many codes it has of each length, and its symbols in the order of their
 * codes. */
struct huffman {
    uint16_t counts[LONGEST_CODE + 1], symbols[LITERAL_SYMBOLS];
};

static unsigned take_bit(struct inflater *inflater) {
    size_t bit = inflater->bit++;
    return inflater->in[bit / 8] >> bit % 8 & 1;
}

static unsigned take_bits(struct inflater *inflater, unsigned count) {
    unsigned bits = 0;
    for (unsigned i = 0; i < count; i++) bits |= take_bit(inflater) << i;
    return bits;
}

static void build_code(struct huffman *code, const uint8_t *lengths, unsigned count) {
    uint16_t next[LONGEST_CODE + 1] = {0};
    *code = (struct huffman){0};
    for (unsigned symbol = 0; symbol < count; symbol++) code->counts[lengths[symbol]]++;
    for (int length = 1; length < LONGEST_CODE; length++)
        next[length + 1] = (uint16_t)(next[length] + code->counts[length]);
    for (unsigned symbol = 0; symbol < count; symbol++)
        if (lengths[symbol]) code->symbols[next[lengths[symbol]]++] = (uint16_t)symbol;
}

/* `rank` is the place of the bits so far among the codes of their length. */
static unsigned take_symbol(struct inflater *inflater, const struct huffman *code) {
    const uint16_t *symbols = code->symbols, *count = code->counts + 1;
    unsigned rank = take_bit(inflater);
    for (; rank >= *count; symbols += *count++) rank = 2 * (rank - *count) + take_bit(inflater);
    return symbols[rank];
}

/* Lengths and distances both come in groups of symbols, each group with one more extra bit than the last. */
static unsigned take_amount(struct inflater *inflater, unsigned symbol, unsigned group) {
    if (symbol < 2 * group) return symbol;
    unsigned extra = symbol / group - 1;
    return ((group + symbol % group) << extra) + take_bits(inflater, extra);
}

static void inflate_symbols(struct inflater *inflater, const uint8_t *lengths, unsigned literal_count,
                            unsigned distance_count) {
    enum { LONGEST_COPY_SYMBOL = 285, LONGEST_COPY = 258, SHORTEST_COPY = 3 };
    struct huffman literals, distances;
    build_code(&literals, lengths, literal_count);
    build_code(&distances, lengths + literal_count, distance_count);
    for (unsigned symbol; (symbol = take_symbol(inflater, &literals)) != END_OF_BLOCK;) {
        if (symbol < END_OF_BLOCK) {
            *inflater->out++ = (char)symbol;
            continue;
        }
        unsigned length = symbol == LONGEST_COPY_SYMBOL
                              ? LONGEST_COPY
                              : SHORTEST_COPY + take_amount(inflater, symbol - END_OF_BLOCK - 1, 4);
        const char *from = inflater->out - 1 - take_amount(inflater, take_symbol(inflater, &distances), 2);
        while (length--) *inflater->out++ = *from++;
    }
}

static void inflate_stored(struct inflater *inflater) {
    inflater->bit = (inflater->bit + 7) / 8 * 8;
    size_t size = take_bits(inflater, 32) & UINT16_MAX;
    memcpy(inflater->out, inflater->in + inflater->bit / 8, size);
    inflater->out += size;
    inflater->bit += 8 * size;
}

static void inflate_fixed(struct inflater *inflater) {
    uint8_t lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
    for (size_t i = 0; i < sizeof lengths; i++)
        lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < LITERAL_SYMBOLS ? 8 : 5;
    inflate_symbols(inflater, lengths, LITERAL_SYMBOLS, DISTANCE_SYMBOLS);
}

static void inflate_dynamic(struct inflater *inflater) {
    static const uint8_t order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    enum { REPEAT = 16, FEW_ZEROS, MANY_ZEROS };
    uint8_t lengths[LITERAL_SYMBOLS + DISTANCE_SYMBOLS] = {0}, last = 0;
    unsigned literals = take_bits(inflater, 5) + 257, distances = take_bits(inflater, 5) + 1;
    for (unsigned i = 0, count = take_bits(inflater, 4) + 4; i < count; i++)
        lengths[order[i]] = (uint8_t)take_bits(inflater, 3);
    struct huffman code;
    build_code(&code, lengths, sizeof order);
    for (unsigned i = 0; i < literals + distances;) {
        unsigned symbol = take_symbol(inflater, &code), count = 1;
        if (symbol != REPEAT) last = symbol < REPEAT ? (uint8_t)symbol : 0;
        if (symbol == MANY_ZEROS) count = 11 + take_bits(inflater, 7);
        if (symbol == REPEAT || symbol == FEW_ZEROS)
            count = 3 + take_bits(inflater, symbol == REPEAT ? 2 : 3);
        while (count--) lengths[i++] = last;
    }
    inflate_symbols(inflater, lengths, literals, distances);
}

size_t gzip_unpacked_size(const unsigned char *gzip, size_t size) {
    return take_bits(&(struct inflater){.in = gzip + size - 4}, 32);
}

void gzip_unpack(const unsigned char *gzip, char *text) {
    static void (*const blocks[])(struct inflater *) = {inflate_stored, inflate_fixed, inflate_dynamic};
    struct inflater inflater = {gzip + HEADER_SIZE, 0, text};
    for (bool is_last = false; !is_last;) {
        is_last = take_bit(&inflater);
        blocks[take_bits(&inflater, 2)](&inflater);
    }
}
