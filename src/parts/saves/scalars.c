/* Writes numbers and strings as the text of a save. saves.h describes the functions. */
#include "parts/saves/saves.h"

#include <math.h>
#include <string.h>

static const char HEX_DIGITS[] = "0123456789abcdef";

char *spell_digits(char *to, uint64_t number) {
    char *end = to + 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10) end++;
    for (char *at = end; at > to; number /= 10) *--at = (char)('0' + number % 10);
    return end;
}

char *spell_hex(char *to, const void *bytes, size_t size) {
    for (const unsigned char *at = bytes; size--; at++) {
        *to++ = HEX_DIGITS[*at >> 4];
        *to++ = HEX_DIGITS[*at & 15];
    }
    return to;
}

char *spell_integer(char *to, int64_t number) {
    *to++ = ' ';
    if (number < 0) *to++ = '-';
    return spell_digits(to, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

char *spell_float(char *to, double number) {
    if (fabs(number) < 0x1p53 && number == (double)(int64_t)number && (number != 0 || !signbit(number))) {
        to = spell_integer(to, (int64_t)number);
        *to++ = '.';
        *to++ = '0';
        return to;
    }
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    *to++ = ' ';
    *to++ = '#';
    for (int shift = 60; shift >= 0; shift -= 4) *to++ = HEX_DIGITS[bits >> shift & 15];
    return to;
}

char *spell_string(char *to, const char *bytes, size_t size) {
    *to++ = ' ';
    *to++ = '"';
    for (; size--; bytes++) {
        unsigned char byte = (unsigned char)*bytes;
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
            *to++ = (char)byte;
        } else {
            *to++ = '\\';
            to = spell_hex(to, bytes, 1);
        }
    }
    *to++ = '"';
    return to;
}
