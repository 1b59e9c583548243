/* Private fields of Lua whose offsets are not fixed in layout.h. Each offset is found and tested in a scratch
 * state, once in a process. If a field is not found, the library uses only Lua's API for that purpose.
 *
 * The fields have three uses:
 * - Resetting a coroutine, in which three fields can go stale. An error that is raised from a hook leaves
 *   hooks turned off. Closing a coroutine keeps the handler of an xpcall that has ended (before Lua 5.4.8),
 *   and keeps the depth of C calls from its last resume (Lua 5.4.4).
 * - Replacing the continuation that the next resume will call. It is in the call record of the C function
 *   that yielded.
 * - Reading which instruction a call is at, which costs much less than asking for its line.
 *
 * This module also hashes a table's fields directly, for a thirtieth of the cost of lua_next. */
#ifndef CORORT_LUA_VM_INTERNALS_H
#define CORORT_LUA_VM_INTERNALS_H

#include "lua/vm/shortcuts.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct internals {
    /* The offsets of allowhook, errfunc and nCcalls in a lua_State. All are 0 if any was not found. */
    uint16_t hooks_allowed, handler, c_depth;
    uint8_t instruction;           /* An offset in the call record of a Lua function, or 0. */
    uint8_t continuation, context; /* Offsets in the call record of a C function, or 0. */
    lua_CFunction yield, dofile;   /* Lua's own coroutine.yield and dofile. */
};

/* The findings hold for the whole process. Only layout_check writes them. */
extern HIDDEN struct internals internals;

/* Runs all checks of Lua's private layout, unless they have already run. Each thread must call this before it
 * first uses Lua. */
void layout_check(void);

/* Returns nCcalls, which is at `offset`. Its low 16 bits are the depth of C calls, and its high 16 bits count
 * the calls that cannot yield. */
static ALWAYS_INLINE uint32_t internals_c_calls(lua_State *L, size_t offset) {
    uint32_t count;
    memcpy(&count, (const char *)L + offset, sizeof count);
    return count;
}

/* Returns the call record of the nearest Lua function among the callers of the running C function. Returns
 * NULL if there is none, or if its instruction cannot be read. */
static inline const struct raw_call *internals_lua_call(lua_State *L) {
    if (!HAS_SHORTCUTS || !internals.instruction) return NULL;
    const struct raw_call *call = raw_thread_of(L)->call->previous;
    while (call && UNLIKELY(call->function->tag != RAW_LUA_FUNCTION)) call = call->previous;
    return call;
}

/* Returns the address of the current instruction of a call from internals_lua_call. The address is unique for
 * as long as the function lives. */
static inline uintptr_t internals_instruction(const struct raw_call *call) {
    uintptr_t address;
    memcpy(&address, (const char *)call + internals.instruction, sizeof address);
    return address;
}

static ALWAYS_INLINE bool thread_can_yield(lua_State *L) {
    if (!SHORTCUTS_ARE_BUILT || UNLIKELY(!internals.c_depth)) return lua_isyieldable(L);
    return internals_c_calls(L, internals.c_depth) <= UINT16_MAX;
}

/* Returns the innermost call record of a coroutine that has yielded. */
static ALWAYS_INLINE char *internals_last_call(lua_State *thread) {
    if (HAS_SHORTCUTS) return (char *)raw_thread_of(thread)->call;
    lua_Debug frame;
    lua_getstack(thread, 0, &frame);
    return (char *)vm_call_address(&frame);
}

lua_CFunction thread_yielding_function_slowly(lua_State *thread);

/* Returns the C function in which a coroutine has yielded. Returns NULL if a hook yielded, or if the fields
 * of a continuation were not found. */
static ALWAYS_INLINE lua_CFunction thread_yielding_function(lua_State *thread) {
    if (UNLIKELY(!internals.continuation)) return NULL;
    if (HAS_SHORTCUTS && LIKELY(raw_thread_of(thread)->call->function->tag == RAW_BARE_FUNCTION))
        return raw_thread_of(thread)->call->function->as.function;
    return thread_yielding_function_slowly(thread);
}

/* Replaces the continuation of the function that thread_yielding_function found, and returns the old
 * continuation. Also replaces its context, unless `context` is NULL. */
static ALWAYS_INLINE lua_KFunction thread_set_continuation(lua_State *thread, lua_KFunction continuation,
                                                           const lua_KContext *context) {
    char *call = internals_last_call(thread);
    lua_KFunction before;
    memcpy((void *)&before, call + internals.continuation, sizeof before);
    memcpy(call + internals.continuation, (void *)&continuation, sizeof continuation);
    if (context) memcpy(call + internals.context, context, sizeof *context);
    return before;
}

static inline bool is_lua_yield(lua_CFunction function) {
    return function == internals.yield;
}

/* Returns Lua's own dofile, or NULL if it was not found. */
static inline lua_CFunction stock_dofile(void) {
    return internals.dofile;
}

/* Returns whether thread_prepare_to_unwind and thread_prepare_to_close have any effect. */
static inline bool threads_can_be_reset(void) {
    return internals.handler;
}

/* Hashes the fields in the hash part of the table on top whose values are of the given `types`, a mask with a
 * bit for each Lua type. The hash covers the addresses of their keys and values, and their order. Returns 0
 * if there are no shortcuts, or if the table is too large to hash quickly. */
uint64_t table_hash_fields(lua_State *L, unsigned types);

/* Resets a suspended coroutine so that it is like a new one, and returns true. Unlike Lua, it does not
 * reallocate the stack. Returns false if the coroutine has a variable to close or an open upvalue, or if the
 * private fields are not known. */
bool thread_try_to_empty(lua_State *thread);

/* Prepares a coroutine that is about to be unwound or closed: allows hooks in it, and hides its errors from
 * any xpcall handler. Does nothing, and returns false, if the fields were not found. */
bool thread_prepare_to_unwind(lua_State *thread);

/* Does thread_prepare_to_unwind, and also makes the coroutine's depth of C calls start from that of
 * `from`. */
void thread_prepare_to_close(lua_State *thread, lua_State *from);

#endif
