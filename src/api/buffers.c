/* The API for data that can cross threads: buffers, and the host's own portable types. */
#include "api/api.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "lua/vm/vm.h"

#include <corort/corort.h>

/* ---- Buffers ---- */

corort_buffer *corort_push_buffer(struct lua_State *L, size_t size) {
    vm_need_stack(L, LUA_MINSTACK);
    struct vm *vm = vm_find(L);
    vm_check_usable(L, vm);
    return buffer_push_new(vm, L, NULL, size);
}

corort_buffer *corort_to_buffer(struct lua_State *L, int index) {
    const struct vm *vm = L && lua_checkstack(L, 1) ? vm_find(L) : NULL;
    return vm ? buffer_at(vm, L, index) : NULL;
}

void corort_buffer_retain(corort_buffer *buffer) {
    if (buffer) shared_retain(&buffer->shared);
}

void corort_buffer_release(corort_buffer *buffer) {
    if (buffer) shared_release(&buffer->shared);
}

size_t corort_buffer_size(const corort_buffer *buffer) {
    return buffer ? buffer->size : 0;
}

const void *corort_buffer_read(const corort_buffer *buffer) {
    return buffer ? buffer->bytes : NULL;
}

void *corort_buffer_write(corort_buffer *buffer) {
    return buffer && !atomic_load(&buffer->frozen) ? buffer->bytes : NULL;
}

void corort_buffer_freeze(corort_buffer *buffer) {
    if (buffer) atomic_store(&buffer->frozen, true);
}

/* ---- Portable types ---- */

static int declare(lua_State *L) {
    return names_declare(vm_find(L), L);
}

static void set_function(lua_State *L, const char *field, lua_CFunction function) {
    if (!function) return;
    lua_pushcfunction(L, function);
    lua_setfield(L, -2, field);
}

void corort_portable(struct lua_State *L, const char *name, int metatable,
                     const corort_portable_options *how) {
    static const char *const rewinds[] = {NULL, "bytes", "keep"};
    vm_need_stack(L, LUA_MINSTACK);
    vm_check_usable(L, vm_find(L));
    corort_portable_options whole;
    if (!READ_STRUCT(&whole, how) || (unsigned)whole.rewind >= COUNT_OF(rewinds))
        vm_raise(L, "corort_portable was given bad options");
    if (!name || !lua_istable(L, metatable)) vm_raise(L, "corort_portable needs a name and a metatable");
    metatable = lua_absindex(L, metatable);
    lua_pushcfunction(L, declare);
    lua_pushstring(L, name);
    lua_pushvalue(L, metatable);
    lua_newtable(L);
    lua_pushstring(L, rewinds[whole.rewind]);
    lua_setfield(L, -2, "rewind");
    set_function(L, "pack", whole.pack);
    set_function(L, "unpack", whole.unpack);
    set_function(L, "identity", whole.identity);
    lua_call(L, 3, 0);
}
