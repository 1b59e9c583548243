/* Replacing a file so that a crash, a power cut or a full disk leaves all of the old one or all of the new.
 * The bytes go first to the same name with FILE_DRAFT_SUFFIX, which the next attempt uses again. */
#ifndef CORORT_PARTS_SAVES_FILES_H
#define CORORT_PARTS_SAVES_FILES_H

#include <stdbool.h>
#include <stddef.h>

#define FILE_DRAFT_SUFFIX ".tmp"

enum { FILE_PROBLEM_SIZE = 256 };

/* Returns once the bytes are on the disk. If it fails, writes why. */
bool file_replace(const char *path, const void *bytes, size_t size, char problem[FILE_PROBLEM_SIZE]);

#endif
