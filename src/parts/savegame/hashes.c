#include "parts/savegame/savegame.h"

#include "base/hash.h"

enum { WORD_BYTES = 8 };

/* The lowest byte comes first, on every machine. */
static ALWAYS_INLINE uint64_t word_at(const unsigned char *at) {
    return (uint64_t)at[0] | (uint64_t)at[1] << 8 | (uint64_t)at[2] << 16 | (uint64_t)at[3] << 24 |
           (uint64_t)at[4] << 32 | (uint64_t)at[5] << 40 | (uint64_t)at[6] << 48 | (uint64_t)at[7] << 56;
}

/* Returns the bytes after the last whole word, with the size in the highest byte. */
static uint64_t last_word_of(const unsigned char *bytes, size_t size) {
    uint64_t word = (uint64_t)size << 56;
    for (size_t i = 0; i < size % WORD_BYTES; i++)
        word |= (uint64_t)bytes[size - size % WORD_BYTES + i] << 8 * i;
    return word;
}

uint64_t checksum(const unsigned char *bytes, size_t size) {
    uint64_t sum = 0;
    for (size_t at = 0; at + WORD_BYTES <= size; at += WORD_BYTES) sum = hash_word(sum, word_at(bytes + at));
    return hash_word(sum, last_word_of(bytes, size));
}

/* ---- SipHash ---- */

static ALWAYS_INLINE uint64_t rotated(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

/* A round is two of these, which differ in their rotations and in which words they pair. */
static ALWAYS_INLINE void half_round(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t *d, int first,
                                     int second) {
    *a += *b;
    *c += *d;
    *b = rotated(*b, first) ^ *a;
    *d = rotated(*d, second) ^ *c;
    *a = rotated(*a, 32);
}

static ALWAYS_INLINE void two_rounds(uint64_t v[4]) {
    half_round(&v[0], &v[1], &v[2], &v[3], 13, 16);
    half_round(&v[2], &v[1], &v[0], &v[3], 17, 21);
    half_round(&v[0], &v[1], &v[2], &v[3], 13, 16);
    half_round(&v[2], &v[1], &v[0], &v[3], 17, 21);
}

void siphash(const unsigned char key[SIPHASH_SIZE], const unsigned char *bytes, size_t size,
             unsigned char hash[SIPHASH_SIZE]) {
    uint64_t low = word_at(key), high = word_at(key + WORD_BYTES);
    uint64_t v[4] = {low ^ 0x736f6d6570736575U, high ^ 0x646f72616e646f6dU ^ 0xee, low ^ 0x6c7967656e657261U,
                     high ^ 0x7465646279746573U};
    for (size_t at = 0; at <= size; at += WORD_BYTES) {
        uint64_t word = at + WORD_BYTES <= size ? word_at(bytes + at) : last_word_of(bytes, size);
        v[3] ^= word;
        two_rounds(v);
        v[0] ^= word;
    }
    for (int half = 0; half < 2; half++) {
        v[2 - half] ^= half ? 0xdd : 0xee;
        two_rounds(v);
        two_rounds(v);
        for (int i = 0; i < WORD_BYTES; i++) *hash++ = (unsigned char)((v[0] ^ v[1] ^ v[2] ^ v[3]) >> 8 * i);
    }
}
