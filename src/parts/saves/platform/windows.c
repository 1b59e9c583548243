/* Implements files.h on Windows. Paths are in the process's code page, as they are for io.open. */
#include "parts/saves/files.h"

#ifdef _WIN32

#include <stdio.h>
#include <string.h>
#include <windows.h>

enum { LONGEST_PATH = 4096, MOST_ATTEMPTS = 20, MS_BETWEEN_ATTEMPTS = 10, LARGEST_WRITE = 1 << 24 };

/* Returns true, after a short sleep, if the last error may be temporary. A virus scanner or an indexer may
 * have the file open for a moment. */
static bool should_try_again(int attempts) {
    DWORD error = GetLastError();
    if (attempts == MOST_ATTEMPTS || (error != ERROR_SHARING_VIOLATION && error != ERROR_ACCESS_DENIED))
        return false;
    Sleep(MS_BETWEEN_ATTEMPTS);
    return true;
}

static bool write_whole(HANDLE file, const char *bytes, size_t size) {
    while (size) {
        DWORD written;
        if (!WriteFile(file, bytes, size < LARGEST_WRITE ? (DWORD)size : LARGEST_WRITE, &written, NULL))
            return false;
        bytes += written;
        size -= written;
    }
    return true;
}

static bool move_over(const char *draft, const char *path, bool keeps_old) {
    for (int attempts = 1;; attempts++) {
        if (MoveFileExA(draft, path, (keeps_old ? 0 : MOVEFILE_REPLACE_EXISTING) | MOVEFILE_WRITE_THROUGH))
            return true;
        if (!should_try_again(attempts)) return false;
    }
}

/* The owner and the rights are copied separately, because only an administrator may change a file's owner. */
static void copy_owner_and_rights(const char *path, const char *draft) {
    static const SECURITY_INFORMATION parts[] = {OWNER_SECURITY_INFORMATION, DACL_SECURITY_INFORMATION};
    for (int i = 0; i < 2; i++) {
        DWORD descriptor[1024], size;
        if (GetFileSecurityA(path, parts[i], descriptor, sizeof descriptor, &size))
            SetFileSecurityA(draft, parts[i], descriptor);
    }
}

/* The draft is renamed while it is still open, so that no other writer can write to it. */
static DWORD replace_through(const char *draft, const char *path, const void *bytes, size_t size,
                             bool keeps_old) {
    HANDLE file;
    for (int attempts = 1;; attempts++) {
        file = CreateFileA(draft, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL, CREATE_ALWAYS,
                           FILE_ATTRIBUTE_NORMAL, NULL);
        if (file != INVALID_HANDLE_VALUE) break;
        if (!should_try_again(attempts)) return GetLastError();
    }
    copy_owner_and_rights(path, draft);
    bool replaced =
        write_whole(file, bytes, size) && FlushFileBuffers(file) && move_over(draft, path, keeps_old);
    DWORD error = replaced ? ERROR_SUCCESS : GetLastError();
    if (!replaced) DeleteFileA(draft);
    CloseHandle(file);
    return error;
}

/* Returns the target of a symbolic link, or else `path`, so that a link stays a link. If the target does not
 * exist yet, it is created for a moment, so that Windows can give its name. */
static const char *follow_link(const char *path, char target[LONGEST_PATH]) {
    DWORD attributes = GetFileAttributesA(path),
          sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    if (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_REPARSE_POINT)) return path;
    HANDLE file = CreateFileA(path, 0, sharing, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE && GetLastError() == ERROR_FILE_NOT_FOUND)
        file = CreateFileA(path, GENERIC_WRITE, sharing, NULL, OPEN_ALWAYS, FILE_FLAG_DELETE_ON_CLOSE, NULL);
    if (file == INVALID_HANDLE_VALUE) return path;
    DWORD length = GetFinalPathNameByHandleA(file, target, LONGEST_PATH, 0);
    CloseHandle(file);
    return length && length < LONGEST_PATH ? target : path;
}

bool file_replace(const char *path, const void *bytes, size_t size, bool keeps_old,
                  char problem[FILE_PROBLEM_SIZE]) {
    char target[LONGEST_PATH], draft[LONGEST_PATH];
    path = follow_link(path, target);
    DWORD attributes = GetFileAttributesA(path);
    if (attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_READONLY) {
        (void)snprintf(problem, FILE_PROBLEM_SIZE, "it is read-only");
        return false;
    }
    bool fits = (size_t)snprintf(draft, sizeof draft, "%s" FILE_DRAFT_SUFFIX, path) < sizeof draft;
    DWORD error = fits ? replace_through(draft, path, bytes, size, keeps_old) : ERROR_FILENAME_EXCED_RANGE;
    if (error == ERROR_SUCCESS) return true;
    if (FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL, error, 0, problem,
                       FILE_PROBLEM_SIZE, NULL))
        problem[strcspn(problem, "\r\n")] = 0;
    else
        (void)snprintf(problem, FILE_PROBLEM_SIZE, "system error %lu", (unsigned long)error);
    return false;
}

#endif
