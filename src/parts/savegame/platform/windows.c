/* Implements the system's functions of savegame.h on Windows. */
#include "parts/savegame/savegame.h"

#ifdef _WIN32

#include "lua/vm/errors.h"

#include <errno.h>
#include <io.h>
#include <stdlib.h>

/* <stdlib.h> declares this only if a macro came before it, which a build of one file cannot promise. */
_CRTIMP errno_t __cdecl rand_s(unsigned int *number);

bool random_bytes(unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        unsigned number;
        if (rand_s(&number) != 0) return false;
        bytes[i] = (unsigned char)number;
    }
    return true;
}

struct listing {
    intptr_t search;
    struct _finddata_t entry;
};

static int list_entries(lua_State *L) {
    struct listing *listing = vm_take_context(L);
    lua_newtable(L);
    do {
        if (listing->entry.name[0] == '.') continue;
        lua_pushboolean(L, (listing->entry.attrib & _A_SUBDIR) != 0);
        lua_setfield(L, -2, listing->entry.name);
    } while (_findnext(listing->search, &listing->entry) == 0);
    return 1;
}

int folder_push_listing(lua_State *L, const char *path) {
    struct listing listing;
    listing.search = _findfirst(lua_pushfstring(L, "%s/*", path), &listing.entry);
    if (listing.search == -1) return errno;
    bool listed = vm_pcall(L, list_entries, &listing, 0, 1);
    _findclose(listing.search);
    if (!listed) vm_raise_top(L);
    return 0;
}

#endif
