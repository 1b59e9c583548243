/* The private fields of Lua that lie beyond what layout.h knows. Each is found, and seen to behave,
 * in a scratch state once in a process, and without it the library goes by Lua's API alone.
 *
 * Three of a coroutine's can go stale. An error that is raised from a hook leaves hooks off. Closing a
 * coroutine keeps the handler of an xpcall that is gone (before 5.4.8) and the depth of C calls at its last
 * resume (5.4.4).
 *
 * The record of a C function's call has the continuation that the next resume will call.
 *
 * A call's record tells which instruction it is at, for a fraction of what asking for its line costs. And
 * a table's fields can be read in place, for a thirtieth of what lua_next costs. */
#ifndef CORORT_LUA_VM_INTERNALS_H
#define CORORT_LUA_VM_INTERNALS_H

#include "lua/vm/shortcuts.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct internals {
    uint16_t hooks_allowed, handler, c_depth; /* offsets in a lua_State; all 0 if any was not found */
    uint8_t instruction;                      /* an offset in a call's record, or 0 */
    uint8_t continuation, context;            /* likewise */
    lua_CFunction yield, dofile;              /* Lua's own */
};

/* These are facts about the process. Only layout_check writes them. */
extern HIDDEN struct internals internals;

/* Runs all checks of Lua's private layout, unless that has been done. Any thread calls it before it first
 * uses Lua. */
void layout_check(void);

/* The lower half is the depth of C calls, and the upper counts those that cannot yield. */
static ALWAYS_INLINE uint32_t internals_c_calls(lua_State *L, size_t offset) {
    uint32_t count;
    memcpy(&count, (const char *)L + offset, sizeof count);
    return count;
}

/* The record of the innermost call of a Lua function, or NULL. */
static inline const struct raw_call *internals_lua_call(lua_State *L) {
    if (!HAS_SHORTCUTS || !internals.instruction) return NULL;
    const struct raw_call *call = raw_thread_of(L)->call->previous;
    while (call && UNLIKELY(call->function->tag != RAW_LUA_FUNCTION)) call = call->previous;
    return call;
}

/* The address of the instruction that such a call is at, which is unique while its function lives. */
static inline uintptr_t internals_instruction(const struct raw_call *call) {
    uintptr_t address;
    memcpy(&address, (const char *)call + internals.instruction, sizeof address);
    return address;
}

static ALWAYS_INLINE bool thread_can_yield(lua_State *L) {
    if (!SHORTCUTS_ARE_BUILT || UNLIKELY(!internals.c_depth)) return lua_isyieldable(L);
    return internals_c_calls(L, internals.c_depth) <= UINT16_MAX;
}

/* For a coroutine that has yielded: the record of its innermost call. */
static ALWAYS_INLINE char *internals_last_call(lua_State *thread) {
    if (HAS_SHORTCUTS) return (char *)raw_thread_of(thread)->call;
    lua_Debug frame;
    lua_getstack(thread, 0, &frame);
    return (char *)vm_call_address(&frame);
}

lua_CFunction thread_yielding_function_slowly(lua_State *thread);

/* The C function in which a coroutine has yielded. NULL if a hook did that, or if the fields of a
 * continuation were not found. */
static ALWAYS_INLINE lua_CFunction thread_yielding_function(lua_State *thread) {
    if (UNLIKELY(!internals.continuation)) return NULL;
    if (HAS_SHORTCUTS && LIKELY(raw_thread_of(thread)->call->function->tag == RAW_BARE_FUNCTION))
        return raw_thread_of(thread)->call->function->as.function;
    return thread_yielding_function_slowly(thread);
}

/* Gives that function another continuation, and with `context` another context. Returns the one that it had.
 */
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

/* A hash of the fields, outside the array part of the table on top, whose values are of the `types`: a bit
 * for each of Lua's. It covers their addresses and places. 0 if that cannot be had, or not quickly. */
uint64_t table_hash_fields(lua_State *L, unsigned types);

/* Makes a suspended coroutine as new, if it has no variable to close and no upvalue that is open, and returns
 * whether it did. Unlike Lua, it leaves the stack where it is. */
bool thread_try_to_empty(lua_State *thread);

/* For a coroutine that is about to be unwound or closed: lets hooks run in it, and has no xpcall handler see
 * its errors. Does nothing, and returns false, if the fields were not found. */
bool thread_prepare_to_unwind(lua_State *thread);

/* The same, and has its C calls counted on from those of `from`. */
void thread_prepare_to_close(lua_State *thread, lua_State *from);

#endif
