#include "lua/share/buffer.h"
#include "lua/runtime/part.h"
#include "work/channel.h"

#include <string.h>

/* ---- Reclaiming memory ---- */

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

/* Lua drops a finalizer if there is no memory to call it, and the reference that the finalizer would have
 * released then leaks. So a trial call comes before each collection. */
static bool can_call_finalizers(lua_State *L) {
    if (!lua_checkstack(L, 2 * LUA_MINSTACK)) return false;
    if (vm_pcall(L, do_nothing, NULL, 0, 0)) return true;
    lua_pop(L, 1);
    return false;
}

void reclaim_garbage(struct vm *vm, lua_State *L) {
    /* An object with a finalizer is freed only by a second cycle, which matters under a memory limit. */
    for (int i = 0; i < (vm->hub->memory.limit ? 2 : 1) && can_call_finalizers(L); i++)
        lua_gc(L, LUA_GCCOLLECT);
    channel_free_cycles(vm->hub);
}

NOINLINE void reclaim_memory(struct vm *vm, lua_State *L) {
    reclaim_garbage(vm, L);
    if (vm->heap->make_room) vm->heap->make_room(vm->heap, 0);
}

/* ---- Shares and buffers ---- */

/* Buffers do not touch the scheduler, so a restricted function may use them. */
static struct vm *check_for_buffers(lua_State *L) {
    struct vm *vm = vm_of(L);
    return vm->restricted && !vm->closed && !vm_is_in_finalizer(vm, L) ? vm : vm_check(L);
}

static int release_share(lua_State *L) {
    struct vm *vm = vm_of(L);
    enum type type = vm_type(vm, L, 1);
    struct share *share = type == TYPE_SHARE || type == TYPE_BUFFER ? lua_touserdata(L, 1) : NULL;
    if (!share || !share->object) return 0;
    shared_release(share->object);
    share->object = NULL;
    return 0;
}

struct corort_buffer *buffer_push_new(struct vm *vm, lua_State *L, const void *bytes, size_t size) {
    lua_Unsigned length = size;
    /* The size must fit in a Lua integer, so that scripts can read it. */
    if (length > (lua_Unsigned)LUA_MAXINTEGER) vm_raise_memory(L);
    struct share *share = vm_new(vm, L, TYPE_BUFFER, sizeof *share, 0);
    if (vm->runtime) CALL_PARTS(make_share, vm->runtime, L);
    struct corort_buffer *buffer = buffer_create(vm->hub, bytes, size);
    if (!buffer) {
        reclaim_memory(vm, L);
        buffer = buffer_create(vm->hub, bytes, size);
    }
    if (!buffer) vm_raise_memory(L);
    share->object = &buffer->shared;
    vm_add_pressure(vm, L, size);
    return buffer;
}

void buffer_push(struct vm *vm, lua_State *L, struct corort_buffer *buffer) {
    struct share *share = vm_new(vm, L, TYPE_BUFFER, sizeof *share, 0);
    if (vm->runtime) CALL_PARTS(make_share, vm->runtime, L);
    shared_retain(share->object = &buffer->shared);
    vm_add_pressure(vm, L, buffer->size);
}

struct corort_buffer *buffer_at(const struct vm *vm, lua_State *L, int index) {
    const struct share *share = vm_type(vm, L, index) == TYPE_BUFFER ? lua_touserdata(L, index) : NULL;
    return share && share->object ? CONTAINER_OF(share->object, struct corort_buffer, shared) : NULL;
}

/* ---- Saving ---- */

static void make_buffer(struct corort *rt, lua_State *L, enum type type) {
    vm_new(&rt->vm, L, type, sizeof(struct share), 0);
    CALL_PARTS(make_share, rt, L);
}

static void persist_buffer(struct archive *archive, int index) {
    lua_State *L = archive->L;
    struct vm *vm = &archive->rt->vm;
    struct corort_buffer *buffer = buffer_at(vm, L, index);
    bool frozen = archive_flag(archive, buffer && atomic_load(&buffer->frozen));
    if (!archive->loading)
        lua_pushlstring(L, buffer ? (const char *)buffer->bytes : "", buffer ? buffer->size : 0);
    archive_value(archive);
    if (!archive->loading) return;
    archive_expect(archive, lua_type(L, -1) == LUA_TSTRING);
    if (!(buffer = buffer_create(vm->hub, lua_tostring(L, -1), (size_t)lua_rawlen(L, -1))))
        vm_raise_memory(L);
    atomic_store(&buffer->frozen, frozen);
    ((struct share *)lua_touserdata(L, index))->object = &buffer->shared;
}

const struct saved_type BUFFER_SAVED_TYPE = {make_buffer, persist_buffer};

/* ---- The Lua interface ---- */

static struct corort_buffer *check_buffer(lua_State *L, int index) {
    struct corort_buffer *buffer = buffer_at(vm_of(L), L, index);
    if (!buffer) vm_raise_type(L, index, "corort.buffer");
    return buffer;
}

static struct corort_buffer *check_writable(lua_State *L) {
    struct corort_buffer *buffer = check_buffer(L, 1);
    if (atomic_load_explicit(&buffer->frozen, memory_order_relaxed))
        vm_raise(L, "the buffer is frozen; clone() gives one that can be written");
    return buffer;
}

/* Raises unless `count` bytes at `offset` lie within `size` bytes. Returns the offset. */
static size_t check_range(lua_State *L, size_t size, lua_Integer offset, lua_Integer count) {
    if (offset < 0 || count < 0 || (lua_Unsigned)offset > size || (lua_Unsigned)count > size - (size_t)offset)
        vm_raise(L, "%I bytes at offset %I are out of range for %I bytes (offsets start at 0)", count, offset,
                 (lua_Integer)size);
    return (size_t)offset;
}

struct field_type {
    char family; /* 'u' for unsigned, 'i' for signed or 'f' for floating point. */
    int size;
};

static struct field_type check_field_type(lua_State *L) {
    const char *name = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
    bool whole = name[0] == 'u' || name[0] == 'i';
    if (whole && name[1] == '8' && !name[2]) return (struct field_type){name[0], 1};
    if (whole && strcmp(name + 1, "16") == 0) return (struct field_type){name[0], 2};
    if ((whole || name[0] == 'f') && strcmp(name + 1, "32") == 0) return (struct field_type){name[0], 4};
    if (strcmp(name, "f64") == 0) return (struct field_type){'f', 8};
    vm_raise(L, "unknown type \"%s\"; the known ones are u8, i8, u16, i16, u32, i32, f32, f64",
             luaL_tolstring(L, 2, NULL));
}

/* Fields are little-endian on every machine, so that a buffer that is written to a file is portable. */
static uint64_t load_bits(const unsigned char *bytes, int size) {
    uint64_t bits = 0;
    for (int i = 0; i < size; i++) bits |= (uint64_t)bytes[i] << 8 * i;
    return bits;
}

union number {
    uint64_t wide_bits;
    uint32_t bits;
    double wide;
    float narrow;
};

static int method_get(lua_State *L) {
    const struct corort_buffer *buffer = check_buffer(L, 1);
    struct field_type type = check_field_type(L);
    uint64_t bits = load_bits(
        buffer->bytes + check_range(L, buffer->size, luaL_checkinteger(L, 3), type.size), type.size);
    uint64_t sign = type.family == 'i' ? (uint64_t)1 << (8 * type.size - 1) : 0;
    if (type.family != 'f')
        lua_pushinteger(L, (lua_Integer)(lua_Unsigned)((bits ^ sign) - sign));
    else if (type.size == 4)
        lua_pushnumber(L, (union number){.bits = (uint32_t)bits}.narrow);
    else
        lua_pushnumber(L, (lua_Number)(union number){.wide_bits = bits}.wide);
    return 1;
}

static uint64_t check_bits(lua_State *L, int index, struct field_type type) {
    if (type.family == 'f') {
        double value = luaL_checknumber(L, index);
        return type.size == 4 ? (union number){.narrow = (float)value}.bits
                              : (union number){.wide = value}.wide_bits;
    }
    lua_Integer value = luaL_checkinteger(L, index);
    /* A field as wide as Lua's integers accepts any value, as in string.pack. With 32-bit integers,
     * 0xffffffff is -1. */
    if (type.size >= (int)sizeof value) return (uint64_t)value;
    lua_Integer span = (lua_Integer)1 << 8 * type.size;
    lua_Integer least = type.family == 'i' ? -span / 2 : 0;
    if (value < least || value >= least + span)
        vm_raise(L, "%I is out of range for %c%d, which holds %I to %I", value, type.family, 8 * type.size,
                 least, least + span - 1);
    return (uint64_t)value;
}

static int method_set(lua_State *L) {
    struct corort_buffer *buffer = check_writable(L);
    struct field_type type = check_field_type(L);
    unsigned char *bytes = buffer->bytes + check_range(L, buffer->size, luaL_checkinteger(L, 3), type.size);
    uint64_t bits = check_bits(L, 4, type);
    for (int i = 0; i < type.size; i++) bytes[i] = (unsigned char)(bits >> 8 * i);
    return 0;
}

static int method_fill(lua_State *L) {
    struct corort_buffer *buffer = check_writable(L);
    uint64_t byte = check_bits(L, 2, (struct field_type){'u', 1});
    size_t offset = check_range(L, buffer->size, luaL_optinteger(L, 3, 0), 0);
    lua_Integer count = luaL_optinteger(L, 4, (lua_Integer)(buffer->size - offset));
    memset(buffer->bytes + check_range(L, buffer->size, (lua_Integer)offset, count), (int)byte,
           (size_t)count);
    return 0;
}

static int method_blit(lua_State *L) {
    struct corort_buffer *buffer = check_writable(L);
    size_t size;
    const unsigned char *source;
    if (lua_type(L, 3) == LUA_TSTRING) {
        source = (const unsigned char *)lua_tolstring(L, 3, &size);
    } else {
        source = check_buffer(L, 3)->bytes;
        size = check_buffer(L, 3)->size;
    }
    size_t from = check_range(L, size, luaL_optinteger(L, 4, 0), 0);
    lua_Integer count = luaL_optinteger(L, 5, (lua_Integer)(size - from));
    check_range(L, size, (lua_Integer)from, count);
    memmove(buffer->bytes + check_range(L, buffer->size, luaL_checkinteger(L, 2), count), source + from,
            (size_t)count);
    return 0;
}

static int method_clone(lua_State *L) {
    const struct corort_buffer *buffer = check_buffer(L, 1);
    buffer_push_new(check_for_buffers(L), L, buffer->bytes, buffer->size);
    return 1;
}

static int method_tostring(lua_State *L) {
    const struct corort_buffer *buffer = check_buffer(L, 1);
    lua_pushlstring(L, (const char *)buffer->bytes, buffer->size);
    return 1;
}

static int method_freeze(lua_State *L) {
    atomic_store(&check_buffer(L, 1)->frozen, true);
    lua_settop(L, 1);
    return 1;
}

static int method_length(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)check_buffer(L, 1)->size);
    return 1;
}

static int rt_buffer(lua_State *L) {
    struct vm *vm = check_for_buffers(L);
    if (lua_type(L, 1) == LUA_TSTRING) {
        buffer_push_new(vm, L, lua_tostring(L, 1), lua_rawlen(L, 1));
        return 1;
    }
    if (lua_type(L, 1) != LUA_TNUMBER) vm_raise_type(L, 1, "size or string");
    lua_Integer size = luaL_checkinteger(L, 1);
    if (size < 0) vm_raise(L, "a buffer's size must be 0 or more, not %I", size);
    if ((lua_Integer)(size_t)size != size) vm_raise_memory(L);
    buffer_push_new(vm, L, NULL, (size_t)size);
    return 1;
}

static void shares_open(lua_State *L) {
    static const luaL_Reg finalizer[] = {{"__gc", release_share}, {NULL, NULL}};
    static const luaL_Reg metamethods[] = {{"__gc", release_share}, {"__len", method_length}, {NULL, NULL}};
    static const luaL_Reg methods[] = {
        {"get", method_get},       {"set", method_set},
        {"fill", method_fill},     {"blit", method_blit},
        {"clone", method_clone},   {"tostring", method_tostring},
        {"freeze", method_freeze}, {NULL, NULL},
    };
    vm_define_type(L, TYPE_SHARE, "corort.share", finalizer, NULL, NULL);
    vm_define_type(L, TYPE_BUFFER, "corort.buffer", metamethods, methods, NULL);
}

static const luaL_Reg FUNCTIONS[] = {{"buffer", rt_buffer}, {NULL, NULL}};

const struct bindings BUFFER_LIBRARY = {.functions = FUNCTIONS, .open = shares_open};
