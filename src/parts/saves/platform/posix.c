/* Implements files.h on POSIX systems. */
#define _DEFAULT_SOURCE  /* NOLINT: flock, readlink */
#define _DARWIN_C_SOURCE /* NOLINT */
#include "parts/saves/files.h"

#ifndef _WIN32

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_PATH = 4096, MOST_LOCK_ATTEMPTS = 1000, MOST_LINKS = 40 };

/* Opens and locks the draft, so that two writers cannot share it. The previous holder of the lock may have
 * renamed the draft, in which case it is opened again. Returns -1, and sets errno, on failure. */
static int open_draft(const char *draft) {
    for (int attempt = 0; attempt < MOST_LOCK_ATTEMPTS; attempt++) {
        int file = open(draft, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (file < 0) return -1;
        int locked;
        while ((locked = flock(file, LOCK_EX)) != 0 && errno == EINTR) continue;
        struct stat opened, named;
        if (locked != 0 || fstat(file, &opened) != 0) return file; /* The file system has no locks. */
        if (stat(draft, &named) == 0 && named.st_ino == opened.st_ino) return file;
        close(file);
    }
    errno = EBUSY;
    return -1;
}

static bool write_whole(int file, const char *bytes, size_t size) {
    while (size) {
        ssize_t written = write(file, bytes, size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return false;
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

static bool flush_to_disk(int file) {
#ifdef F_FULLFSYNC /* On macOS, fsync does not flush the drive's own cache. */
    if (fcntl(file, F_FULLFSYNC) == 0) return true;
#endif
    int result;
    while ((result = fsync(file)) != 0 && errno == EINTR) continue;
    return result == 0 || errno == EINVAL;
}

/* Flushes the folder, so that the rename survives a power cut. If that fails, the file is still whole. This
 * function overwrites `path`. */
static void flush_folder_of(char *path) {
    char *slash = strrchr(path, '/');
    if (slash) slash[1] = 0;
    int folder = open(slash ? path : ".", O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    flush_to_disk(folder);
    close(folder);
}

/* Only root may change a file's owner, but any user may change its group to one of their own groups. */
static void copy_owner_and_mode(int file, const struct stat *old) {
    if (fchown(file, old->st_uid, old->st_gid) != 0) (void)!fchown(file, (uid_t)-1, old->st_gid);
    (void)fchmod(file, (old->st_mode & 0777) | S_IWUSR);
}

/* Replaces a file whose symbolic links have been followed. Returns NULL on success, and otherwise the
 * problem. */
static const char *replace_resolved(const char *path, const void *bytes, size_t size, bool keeps_old) {
    char draft[LONGEST_PATH];
    if ((size_t)snprintf(draft, sizeof draft, "%s" FILE_DRAFT_SUFFIX, path) >= sizeof draft)
        return strerror(ENAMETOOLONG);
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) return "it is not a regular file";
    /* The file's permissions are checked here, because rename checks only those of the folder. */
    if (exists && (!(old.st_mode & 0222) || (access(path, W_OK) != 0 && errno == EACCES)))
        return "it is read-only";
    int file = open_draft(draft);
    if (file < 0) return strerror(errno);
    if (exists) copy_owner_and_mode(file, &old);
    errno = EEXIST;
    bool replaced = !(keeps_old && access(path, F_OK) == 0) && ftruncate(file, 0) == 0 &&
                    write_whole(file, bytes, size) && flush_to_disk(file) && rename(draft, path) == 0;
    int error = errno;
    if (!replaced) unlink(draft);
    close(file);
    if (replaced) flush_folder_of(draft);
    return replaced ? NULL : strerror(error);
}

/* Follows symbolic links, so that the target is replaced and the link stays a link. realpath would fail if
 * the target does not exist yet. Returns 0 or an errno. */
static int follow_links(const char *path, char target[LONGEST_PATH]) {
    if ((size_t)snprintf(target, LONGEST_PATH, "%s", path) >= LONGEST_PATH) return ENAMETOOLONG;
    for (int links = 0; links < MOST_LINKS; links++) {
        char link[LONGEST_PATH];
        ssize_t length = readlink(target, link, sizeof link);
        if (length <= 0) return 0;
        const char *slash = link[0] == '/' ? NULL : strrchr(target, '/');
        size_t folder = slash ? (size_t)(slash + 1 - target) : 0;
        if (folder + (size_t)length >= LONGEST_PATH) return ENAMETOOLONG;
        memcpy(target + folder, link, (size_t)length);
        target[folder + (size_t)length] = 0;
    }
    return ELOOP;
}

bool file_replace(const char *path, const void *bytes, size_t size, bool keeps_old,
                  char problem[FILE_PROBLEM_SIZE]) {
    char target[LONGEST_PATH];
    int error = follow_links(path, target);
    const char *cause = error ? strerror(error) : replace_resolved(target, bytes, size, keeps_old);
    if (cause) (void)snprintf(problem, FILE_PROBLEM_SIZE, "%s", cause);
    return !cause;
}

#endif
