/* Implements the system's functions of savegame.h on POSIX systems. */
#define _DEFAULT_SOURCE  /* NOLINT: getentropy, dirfd, fstatat */
#define _DARWIN_C_SOURCE /* NOLINT */

#include "parts/savegame/savegame.h"

#ifndef _WIN32

#include "lua/vm/errors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

bool random_bytes(unsigned char *bytes, size_t size) {
    return getentropy(bytes, size) == 0;
}

static int list_entries(lua_State *L) {
    DIR *folder = vm_take_context(L);
    lua_newtable(L);
    for (const struct dirent *entry; (entry = readdir(folder));) { /* NOLINT(concurrency-mt-unsafe) */
        struct stat about;
        if (entry->d_name[0] == '.' ||
            fstatat(dirfd(folder), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        lua_pushboolean(L, S_ISDIR(about.st_mode));
        lua_setfield(L, -2, entry->d_name);
    }
    return 1;
}

int folder_push_listing(lua_State *L, const char *path) {
    DIR *folder = opendir(path);
    if (!folder) return errno;
    bool listed = vm_pcall(L, list_entries, folder, 0, 1);
    closedir(folder);
    if (!listed) vm_raise_top(L);
    return 0;
}

#endif
