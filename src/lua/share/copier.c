#include "lua/share/copier.h"

#include <string.h>

enum { LARGEST_KEPT_SCRATCH = 16 << 10 };

void copier_open(struct vm *vm, lua_State *L, struct crossing channels) {
    vm->copier = vm_add_state(vm, L, sizeof *vm->copier);
    vm->copier->channels = channels;
    lua_pushglobaltable(L);
    vm->copier->globals = lua_topointer(L, -1);
    lua_pop(L, 1);
}

void *copier_grow_frames(lua_State *L, int keeper, const void *frames, size_t frame_size, int *capacity) {
    size_t size = frame_size * (size_t)*capacity;
    void *grown = memcpy(lua_newuserdatauv(L, 2 * size, 0), frames, size);
    lua_replace(L, keeper);
    *capacity *= 2;
    return grown;
}

void copier_trim(struct vm *vm, struct byte_array *scratch) {
    scratch->size = 0;
    if (scratch->capacity > LARGEST_KEPT_SCRATCH) byte_array_free(scratch, vm->heap);
}

void copier_close(struct vm *vm) {
    struct copier *copier = vm->copier;
    if (!copier) return;
    byte_array_free(&copier->bytes, vm->heap);
    byte_array_free(&copier->shared, vm->heap);
    if (copier->modules.code_version) shared_release(&copier->modules.code_version->shared);
    vm->copier = NULL;
}
