/* The API for data that passes between a host and Lua: plain values, buffers, and the host's own portable
 * types. */
#include "api/api.h"
#include "lua/runtime/turn.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "lua/vm/vm.h"

#include <corort/corort.h>

/* ---- Plain values ---- */

enum { MOST_VALUES = 100000 };

bool api_value_is_valid(const corort_value *value) {
    if (value->type != CORORT_STRING) return (unsigned)value->type < CORORT_STRING;
    return value->as.string.length < SIZE_MAX / 4 && (value->as.string.bytes || !value->as.string.length);
}

corort_status api_check_array(corort *rt, const corort_value *values, size_t capacity) {
    return capacity && !values ? api_fail(rt, CORORT_ERROR_ARGUMENT, "`values` is NULL") : CORORT_OK;
}

corort_status api_check_values(corort *rt, const corort_value *values, size_t count) {
    TRY(api_check_array(rt, values, count));
    if (count > MOST_VALUES) return api_fail(rt, CORORT_ERROR_ARGUMENT, "there are too many values");
    for (size_t i = 0; i < count; i++)
        if (!api_value_is_valid(&values[i]))
            return api_fail(rt, CORORT_ERROR_ARGUMENT, "value %d is not nil, a boolean, a number or a string",
                            (int)i + 1);
    return CORORT_OK;
}

void api_push_values(lua_State *L, const corort_value *values, size_t count) {
    vm_need_stack(L, (int)count + LUA_MINSTACK);
    for (size_t i = 0; i < count; i++) {
        const corort_value *value = &values[i];
        switch (value->type) {
        case CORORT_BOOLEAN: lua_pushboolean(L, value->as.boolean); break;
        case CORORT_INTEGER: vm_push_whole(L, value->as.integer); break;
        case CORORT_NUMBER: lua_pushnumber(L, value->as.number); break;
        case CORORT_STRING: lua_pushlstring(L, value->as.string.bytes, value->as.string.length); break;
        default: lua_pushnil(L); break;
        }
    }
}

void api_read_values(lua_State *L, int first, int count, corort_value *values, size_t capacity) {
    for (size_t i = 0; i < capacity; i++)
        values[i] = i < (size_t)count ? vm_plain_value(L, first + (int)i) : corort_nil();
}

static int ask_for_message(lua_State *L) {
    if (!luaL_callmeta(L, 1, "__tostring") && lua_istable(L, 1)) lua_getfield(L, 1, "message");
    return 1;
}

const char *api_describe_error(corort *rt, lua_State *L) {
    int type = lua_type(L, -1);
    if (type == LUA_TSTRING || type == LUA_TNUMBER) return lua_tostring(L, -1);
    lua_pushcfunction(L, ask_for_message);
    lua_insert(L, -2);
    if (turn_call(rt, L, rt->nobody, 1, 1) && lua_type(L, -1) == LUA_TSTRING) return lua_tostring(L, -1);
    lua_pop(L, 1);
    return lua_pushfstring(L, "(the error is a %s value)", lua_typename(L, type));
}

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
