/* The tools that turn values into bytes and back. They join the graph (lua/vm/live/graph.h) to the library's
 * own types of userdata, and to the types that have pack functions. */
#include "parts/savegame/savegame.h"

#include "lua/kinds/channel.h"
#include "lua/kinds/kinds.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/words.h"
#include "lua/share/modules.h"
#include "lua/vm/live/graph.h"

/* A save knows each type by its position here, so new ones must go at the end. */
static const struct {
    enum type type;
    const char *name;
    const struct saved_type *operations;
} TYPES[] = {
    {TYPE_HANDLE, "task", &HANDLE_SAVED_TYPE},
    {HANDLE_TYPE(NODE_COMBINATOR), "combinator", &HANDLE_SAVED_TYPE},
    {HANDLE_TYPE(NODE_TIMER), "timer", &HANDLE_SAVED_TYPE},
    {HANDLE_TYPE(NODE_TWEEN), "tween", &HANDLE_SAVED_TYPE},
    {HANDLE_TYPE(NODE_OWNED_PROMISE), "owned promise", &HANDLE_SAVED_TYPE},
    {HANDLE_TYPE(NODE_JOB), "job", &HANDLE_SAVED_TYPE},
    {TYPE_THREADED, "threaded", &HANDLE_SAVED_TYPE},
    {HANDLE_TYPE(NODE_CONNECTION), "connection", &HANDLE_SAVED_TYPE},
    {HANDLE_TYPE(NODE_HOLD), "hold", &HANDLE_SAVED_TYPE},
    {TYPE_SCOPE, "scope", &HANDLE_SAVED_TYPE},
    {TYPE_INSTRUCTION, "instruction", &INSTRUCTION_SAVED_TYPE},
    {TYPE_SIGNAL, "signal", &SIGNAL_SAVED_TYPE},
    {TYPE_CHANNEL, "channel", &CHANNEL_SAVED_TYPE},
    {TYPE_PROMISE, "promise", &PROMISE_SAVED_TYPE},
    {TYPE_BUFFER, "buffer", &BUFFER_SAVED_TYPE},
    {TYPE_FAILURE, "failure", &FAILURE_SAVED_TYPE},
};

/* Returns the position in TYPES of the value at `index`, or the count of those. */
static unsigned find_type(const struct vm *vm, lua_State *L, int index) {
    enum type type = vm_type(vm, L, index);
    unsigned position = 0;
    while (position < COUNT_OF(TYPES) && TYPES[position].type != type) position++;
    return position;
}

int values_is_library_value(lua_State *L) {
    lua_pushboolean(L, find_type(vm_of(L), L, 1) < COUNT_OF(TYPES));
    return 1;
}

int values_metatables(lua_State *L) {
    lua_newtable(L);
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        vm_push_kept(vm_of(L), L, KEPT_METATABLES + (int)TYPES[i].type);
        lua_setfield(L, -2, TYPES[i].name);
    }
    return 1;
}

/* ---- Writing ---- */

/* The handle of an active task or scope has nothing to say but its name, and most have none. */
static bool is_blank(const struct vm *vm, lua_State *L, int index, enum type type) {
    return (type == TYPE_HANDLE || type == TYPE_SCOPE) && status_at(vm->runtime, L, index) <= STATUS_PAUSED &&
           !name_at(vm, L, index);
}

static enum shell describe_library_value(struct vm *vm, lua_State *L, unsigned *type) {
    int index = lua_gettop(L);
    if (lua_istable(L, index) || (*type = find_type(vm, L, index)) == COUNT_OF(TYPES)) return SHELL_NAMED;
    if (is_blank(vm, L, index, TYPES[*type].type)) {
        lua_pushnil(L);
        return SHELL_LIBRARY;
    }
    vm_need_stack(L, 2 * LUA_MINSTACK);
    lua_createtable(L, 6, 0);
    TYPES[*type].operations->persist(&(struct archive){.rt = vm->runtime, .L = L, .record = index + 1},
                                     index);
    lua_settop(L, index + 1);
    return SHELL_LIBRARY;
}

static enum shell describe_value(struct vm *vm, lua_State *L, unsigned *type) {
    int index = lua_gettop(L);
    if (!type_push_packer(vm, L, index)) return describe_library_value(vm, L, type);
    lua_getiuservalue(L, index + 1, DECLARED_NAME);
    if (type_pack(vm, L, index + 1, index)) return SHELL_PACKED;
    vm_raise_refusal(L, lua_pushfstring(L, "a %s, and %s", lua_tostring(L, -2), lua_tostring(L, -1)), false);
}

static enum shell describe_nothing(struct vm *vm, lua_State *L, unsigned *type) {
    (void)vm, (void)L;
    *type = 0;
    return SHELL_NAMED;
}

static bool is_wait(const struct vm *vm, lua_KFunction continuation) {
    return is_wait_continuation(vm->runtime, continuation);
}

static bool has_flag(lua_State *L, const char *name) {
    bool is_set = lua_getfield(L, 1, name) != LUA_TNIL;
    lua_pop(L, 1);
    return is_set;
}

int values_encode(lua_State *L) {
    struct vm *vm = vm_of(L);
    struct graph_types types = {describe_value, vm->copier->has_packed_types, NULL, is_wait};
    if (has_flag(L, "is_plain") || has_flag(L, "is_dry")) {
        types.describe = has_flag(L, "is_dry") ? describe_library_value : describe_nothing;
        types.describes_tables = false;
    }
    graph_write(vm, L, &types);
    return 1;
}

/* ---- Reading ---- */

static void make_library_value(struct vm *vm, lua_State *L, uint64_t type) {
    if (type >= COUNT_OF(TYPES)) vm_raise_damaged(L);
    TYPES[type].operations->make(vm->runtime, L, TYPES[type].type);
}

const char *values_check_range(lua_State *L, int index, size_t *size) {
    const char *bytes = luaL_checklstring(L, index, size);
    lua_Integer first = luaL_optinteger(L, index + 1, 1),
                last = luaL_optinteger(L, index + 2, (lua_Integer)*size);
    if (first < 1 || last < first - 1 || (lua_Unsigned)last > *size) vm_raise_damaged(L);
    *size = (size_t)(last - first + 1);
    return bytes + first - 1;
}

int values_decode(lua_State *L) {
    size_t size;
    const char *bytes = values_check_range(L, 2, &size);
    lua_pushvalue(L, 2);
    lua_setfield(L, 1, "bytes"); /* The reader clears the stack. */
    graph_read(vm_of(L), L,
               &(struct graph_types){.make = has_flag(L, "is_plain") ? NULL : make_library_value}, bytes,
               size);
    return 1;
}

int values_load_records(lua_State *L) {
    enum { LIST = 1, VALUE, RECORD };
    struct vm *vm = vm_of(L);
    vm_need_stack(L, 2 * LUA_MINSTACK);
    for (lua_Integer i = 1; lua_settop(L, LIST), lua_rawgeti(L, LIST, i) != LUA_TNIL; i += 2) {
        if (lua_rawgeti(L, LIST, i + 1) != LUA_TTABLE) vm_raise_damaged(L);
        if (lua_rawequal(L, LIST, RECORD)) continue;
        struct archive archive = {.rt = vm->runtime, .L = L, .record = RECORD, .loading = true};
        TYPES[find_type(vm, L, VALUE)].operations->persist(&archive, VALUE);
    }
    return 0;
}

int values_unpack(lua_State *L) {
    lua_settop(L, 2);
    if (lua_type(L, 1) != LUA_TSTRING) vm_raise_damaged(L);
    if (!type_push_named(vm_of(L), L, 1)) {
        lua_pushfstring(L, "it has a value of the type '%s', which rt.portable has not declared",
                        lua_tostring(L, 1));
        vm_raise_top(L);
    }
    lua_pushvalue(L, 2);
    type_unpack(L, 3);
    return 1;
}

int values_check_stacks(lua_State *L) {
    struct known_sites *known = memset(lua_newuserdatauv(L, sizeof *known, 0), 0, sizeof *known);
    for (lua_Integer i = 1; lua_rawgeti(L, 1, i) == LUA_TTHREAD; i++, lua_pop(L, 1))
        stack_check(L, lua_tothread(L, -1), known);
    return 0;
}
