/* Replaces a file atomically: after a crash, a power cut or a full disk, the file has either all of its old
 * contents or all of its new contents.
 *
 * The bytes go first to a "draft", whose name is the file's name plus FILE_DRAFT_SUFFIX, and the draft is
 * then renamed. If a crash leaves a draft behind, the next attempt reuses it. */
#ifndef CORORT_PARTS_SAVES_FILES_H
#define CORORT_PARTS_SAVES_FILES_H

#include <stdbool.h>
#include <stddef.h>

#define FILE_DRAFT_SUFFIX ".tmp"

enum { FILE_PROBLEM_SIZE = 256 };

/* Returns true once the bytes are on the disk. Otherwise it writes the problem and returns false. With
 * `keeps_old`, it fails if the file exists, also if another writer has only just made it. */
bool file_replace(const char *path, const void *bytes, size_t size, bool keeps_old,
                  char problem[FILE_PROBLEM_SIZE]);

#endif
