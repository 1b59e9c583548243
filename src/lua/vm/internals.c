#include "lua/vm/internals.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "base/platform.h"
#include "lua/vm/bytecode.h"
#include "lua/vm/layout.h"

#include <string.h>

enum {
    CALL_WORDS = 8,       /* The words of a call record that are searched. */
    MOST_FIELD_BITS = 12, /* Log2 of the largest hash part that table_hash_fields reads. */
    FLAG_BYTES = 8,       /* The bytes after a lua_State's first pointer that are searched for allowhook. */
};

struct internals internals;

/* ---- Finding the fields ---- */

struct probe {
    struct scratch_state scratch_state;
    struct internals found;
    unsigned char flags_in_hook[FLAG_BYTES];
    const char *calls[2][CALL_WORDS];
    size_t call_count;
};

static struct probe *probe_of(lua_State *L) {
    return CONTAINER_OF(scratch_state_of(L), struct probe, scratch_state);
}

static unsigned char *byte_at(lua_State *L, size_t offset) {
    return (unsigned char *)L + offset;
}

static bool has_handler(lua_State *L, size_t offset) {
    return memcmp(byte_at(L, offset), &(ptrdiff_t){0}, sizeof(ptrdiff_t)) != 0;
}

static uint32_t c_depth_of(lua_State *L, size_t offset) {
    return internals_c_calls(L, offset) & UINT16_MAX;
}

static void look_in_hook(lua_State *L, lua_Debug *event) {
    (void)event;
    memcpy(probe_of(L)->flags_in_hook, byte_at(L, sizeof(void *)), FLAG_BYTES);
}

/* Runs in a protected call that has a message handler, just after look_in_hook. allowhook is the only byte
 * that was 0 in the hook and is 1 now. Returns true to Lua if all three fields behave as expected. */
static int look_in_call(lua_State *L) {
    struct probe *probe = probe_of(L);
    int candidates = 0;
    for (size_t i = 0; i < FLAG_BYTES; i++) {
        if (probe->flags_in_hook[i] != 0 || *byte_at(L, sizeof(void *) + i) != 1) continue;
        probe->found.hooks_allowed = (uint16_t)(sizeof(void *) + i);
        candidates++;
    }
    lua_pushboolean(L, candidates == 1 && c_depth_of(L, probe->found.c_depth) == 1 &&
                           has_handler(L, probe->found.handler) &&
                           internals_c_calls(L, probe->found.c_depth) > UINT16_MAX &&
                           internals_c_calls(lua_newthread(L), probe->found.c_depth) <= UINT16_MAX);
    return 1;
}

/* Returns the offset of errfunc, or 0. In a lua_State, errfunc follows the hook, and nCcalls follows errfunc.
 * On success look_in_hook stays set. */
static size_t find_handler(lua_State *L) {
    lua_Hook hook = look_in_hook;
    for (size_t offset = 0; offset < SCRATCH_STATE_REACH - 3 * sizeof hook; offset += sizeof hook) {
        lua_sethook(L, NULL, 0, 0);
        if (memcmp(byte_at(L, offset), &hook, sizeof hook) == 0) continue;
        lua_sethook(L, hook, LUA_MASKCALL, 0);
        if (memcmp(byte_at(L, offset), &hook, sizeof hook) == 0) return offset + sizeof hook;
    }
    return 0;
}

/* Copies the call record of its caller, a Lua function that calls it twice. */
static int look_at_caller(lua_State *L) {
    struct probe *probe = probe_of(L);
    if (probe->call_count < COUNT_OF(probe->calls))
        memcpy(probe->calls[probe->call_count++], raw_thread_of(L)->call->previous, sizeof probe->calls[0]);
    return 0;
}

static int make_two_calls(lua_State *L) {
    if (luaL_loadstring(L, "local look = ... look() look()") != LUA_OK) return 0;
    lua_pushcfunction(L, look_at_caller);
    lua_call(L, 1, 0);
    return 0;
}

/* Returns the offset of the word that advances by 8 between the two calls, or 0. The calls are two
 * instructions apart, and an instruction has four bytes. */
static uint8_t find_instruction(lua_State *L, const struct probe *probe) {
    lua_pushcfunction(L, make_two_calls);
    if (lua_pcall(L, 0, 0, 0) != LUA_OK || probe->call_count != COUNT_OF(probe->calls)) return 0;
    for (size_t word = 1; word < CALL_WORDS; word++)
        if ((uintptr_t)probe->calls[1][word] - (uintptr_t)probe->calls[0][word] == 8 &&
            scratch_state_has(L, probe->calls[0][word]))
            return (uint8_t)(word * sizeof(uintptr_t));
    return 0;
}

static int never_continue(lua_State *L, int status, lua_KContext context) {
    (void)L, (void)status, (void)context;
    return 0;
}

static int yield_with_continuation(lua_State *L) {
    return lua_yieldk(L, 0, (lua_KContext)probe_of(L), never_continue);
}

/* Returns the offset at which a call record holds `word`, or 0. */
static uint8_t find_in_call(const char *call, const void *word) {
    for (size_t offset = sizeof(void *); offset < CALL_WORDS * sizeof(void *); offset += sizeof(void *))
        if (memcmp(call + offset, word, sizeof(void *)) == 0) return (uint8_t)offset;
    return 0;
}

/* Finds the fields of a continuation, and also Lua's own dofile and coroutine.yield. */
static int find_continuation(lua_State *L) {
    struct probe *probe = probe_of(L);
    luaopen_base(L);
    lua_getfield(L, -1, "dofile");
    probe->found.dofile = lua_tocfunction(L, -1);
    luaopen_coroutine(L);
    lua_getfield(L, -1, "yield");
    probe->found.yield = lua_tocfunction(L, -1);
    lua_State *thread = lua_newthread(L);
    lua_pushcfunction(thread, yield_with_continuation);
    if (lua_resume(thread, L, 0, &(int){0}) != LUA_YIELD) return 0;
    const char *call = internals_last_call(thread);
    if (!scratch_state_has(L, call)) return 0;
    probe->found.context = find_in_call(call, &(lua_KContext){(lua_KContext)probe});
    if (probe->found.context)
        probe->found.continuation = find_in_call(call, &(lua_KFunction){never_continue});
    return 0;
}

static struct internals find_internals(void) {
    struct probe probe = {0};
    lua_State *L = scratch_state_open(&probe.scratch_state);
    if (!L) return (struct internals){0};
    probe.found.handler = (uint16_t)find_handler(L);
    probe.found.c_depth = (uint16_t)(probe.found.handler + sizeof(ptrdiff_t));
    lua_pushcfunction(L, look_in_call);
    lua_pushvalue(L, 1);
    bool sound = probe.found.handler && lua_pcall(L, 0, 1, 1) == LUA_OK && lua_toboolean(L, -1) &&
                 !has_handler(L, probe.found.handler) && c_depth_of(L, probe.found.c_depth) == 0;
    if (!sound) probe.found = (struct internals){0};
    if (HAS_SHORTCUTS) probe.found.instruction = find_instruction(L, &probe);
    lua_pushcfunction(L, find_continuation);
    (void)lua_pcall(L, 0, 0, 0);
    lua_close(L);
    return probe.found;
}

void layout_check(void) {
    static bool checked;
    process_lock();
    if (!checked) {
        layout_holds = layout_is_as_expected();
        internals = find_internals();
        bytecode_holds = layout_holds && bytecode_is_as_expected();
    }
    checked = true;
    process_unlock();
}

/* ---- Using the fields ---- */

NOINLINE lua_CFunction thread_yielding_function_slowly(lua_State *thread) {
    lua_Debug frame;
    if (!lua_getstack(thread, 0, &frame) || !lua_checkstack(thread, 1)) return NULL;
    lua_getinfo(thread, "f", &frame);
    lua_CFunction function = lua_tocfunction(thread, -1);
    lua_pop(thread, 1);
    return function;
}

bool thread_prepare_to_unwind(lua_State *thread) {
    if (!internals.handler) return false;
    *byte_at(thread, internals.hooks_allowed) = 1;
    memset(byte_at(thread, internals.handler), 0, sizeof(ptrdiff_t));
    return true;
}

bool thread_try_to_empty(lua_State *thread) {
    struct raw_thread *raw = raw_thread_of(thread);
    if (!HAS_SHORTCUTS || raw->upvalues || raw->to_close != raw->stack || !thread_prepare_to_unwind(thread))
        return false;
    raw->call = &raw->first_call;
    raw->top = raw->stack + 1;
    raw->flags[VM_STATUS_BYTE] = LUA_OK;
    return true;
}

void thread_prepare_to_close(lua_State *thread, lua_State *from) {
    if (!thread_prepare_to_unwind(thread)) return;
    uint32_t depth = c_depth_of(from, internals.c_depth);
    memcpy(byte_at(thread, internals.c_depth), &depth, sizeof depth);
}

uint64_t table_hash_fields(lua_State *L, unsigned types) {
    if (!HAS_SHORTCUTS) return 0;
    const struct raw_table *table = lua_topointer(L, -1);
    if (table->field_bits > MOST_FIELD_BITS) return 0;
    uint64_t hash = 0;
    const struct raw_field *end = table->fields + ((size_t)1 << table->field_bits);
    for (const struct raw_field *field = table->fields; field < end; field++) {
        unsigned type = field->tag & RAW_TYPE;
        if (!(types >> type & 1)) continue;
        uintptr_t value = type == LUA_TBOOLEAN ? field->tag : (uintptr_t)field->value.pointer;
        hash = hash_word(hash, value ^ (uint64_t)(uintptr_t)field->key.pointer << 16);
    }
    return hash | 1;
}
