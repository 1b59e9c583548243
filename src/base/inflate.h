/* Unpacks the gzip files that the build puts into the library (RFC 1951 and 1952). It trusts them, and so
 * must not be given any other bytes. */
#ifndef CORORT_BASE_INFLATE_H
#define CORORT_BASE_INFLATE_H

#include <stddef.h>

size_t gzip_unpacked_size(const unsigned char *gzip, size_t size);

/* The header must have no optional field, such as a name. */
void gzip_unpack(const unsigned char *gzip, char *text);

#endif
