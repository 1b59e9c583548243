#include "lua/vm/specimen.h"

#include <string.h>

static void *allocate_in_specimen(void *user, void *block, size_t old_size, size_t new_size) {
    struct specimen *specimen = user;
    size_t units = new_size / sizeof(union max_align) + 1;
    if (!new_size ||
        units > COUNT_OF(specimen->memory) - SPECIMEN_REACH / sizeof(union max_align) - specimen->used)
        return NULL;
    void *fresh = &specimen->memory[specimen->used];
    specimen->used += units;
    return block ? memcpy(fresh, block, old_size < new_size ? old_size : new_size) : fresh;
}

lua_State *specimen_open(struct specimen *specimen) {
    return vm_new_bare_state(allocate_in_specimen, specimen);
}

struct specimen *specimen_of(lua_State *L) {
    void *specimen;
    lua_getallocf(L, &specimen);
    return specimen;
}

bool specimen_has(lua_State *L, const void *address) {
    const struct specimen *specimen = specimen_of(L);
    return (uintptr_t)address >= (uintptr_t)specimen->memory &&
           (uintptr_t)address < (uintptr_t)&specimen->memory[specimen->used];
}
