/* The spelling of numbers and strings in a save; see docs/save-format.md. It is printable ASCII, and the same
 * on every machine and in every locale. */
#ifndef CORORT_PARTS_SAVES_SCALARS_H
#define CORORT_PARTS_SAVES_SCALARS_H

#include <stddef.h>
#include <stdint.h>

/* No number, with the space before it, is longer. */
enum { LONGEST_NUMBER = 24 };

/* Each writes at `to`, and returns where it stopped. */
char *spell_digits(char *to, uint64_t number);
/* Two for each byte. */
char *spell_hex(char *to, const void *bytes, size_t size);
/* These begin with a space. A string takes at most three for each byte, and three more. */
char *spell_integer(char *to, int64_t number);
char *spell_float(char *to, double number);
char *spell_string(char *to, const char *bytes, size_t size);

#endif
