#include "lua/vm/fixed_seed.h"

#include "lua/vm/layout.h"

#include <stddef.h>
#include <string.h>

enum { SEED = 0x2545f491 };

/* How 5.4's global state begins. It takes no seed, but has none in use until its second allocation. */
struct raw_globals {
    lua_Alloc allocate;
    void *user;
    size_t counts[4];
    void *strings;
    int string_counts[2];
    struct raw_value registry, nil; /* the second is the integer 0 until the state is whole */
    unsigned seed;
};

struct seeding {
    lua_Alloc allocate;
    void *user;
    unsigned char *first;
    size_t first_size;
    int calls;
    bool fixed;
};

static void *allocate_and_seed(void *user, void *block, size_t old_size, size_t new_size);

static bool overwrite_seed(struct seeding *seeding) {
    for (size_t at = 0; at + sizeof(struct raw_globals) <= seeding->first_size; at += sizeof(void *)) {
        struct raw_globals globals;
        memcpy(&globals, seeding->first + at, sizeof globals);
        if (globals.allocate != allocate_and_seed || globals.user != seeding) continue;
        if (globals.strings || globals.registry.tag != LUA_TNIL || globals.nil.tag != LUA_TNUMBER)
            return false;
        memcpy(seeding->first + at + offsetof(struct raw_globals, seed), &(unsigned){SEED}, sizeof(unsigned));
        return true;
    }
    return false;
}

static void *allocate_and_seed(void *user, void *block, size_t old_size, size_t new_size) {
    struct seeding *seeding = user;
    if (++seeding->calls == 2) seeding->fixed = overwrite_seed(seeding);
    void *result = seeding->allocate(seeding->user, block, old_size, new_size);
    if (seeding->calls > 1 || !result) return result;
    seeding->first_size = new_size;
    return seeding->first = memset(result, 0, new_size);
}

lua_State *vm_new_fixed_state(lua_Alloc allocate, void *user, bool *fixed) {
    struct seeding seeding = {.allocate = allocate, .user = user};
    lua_State *L = vm_new_seeded_state(allocate, user, SEED);
    *fixed = L != NULL;
    if (L || !(L = vm_new_bare_state(allocate_and_seed, &seeding))) return L;
    lua_setallocf(L, allocate, user);
    *fixed = seeding.fixed;
    return L;
}
