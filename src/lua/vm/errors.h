/* Raising errors that name a script's line, and calling C functions so that they cannot raise. */
#ifndef CORORT_LUA_VM_ERRORS_H
#define CORORT_LUA_VM_ERRORS_H

#include "lua/vm/shortcuts.h"

enum { WHERE_SIZE = 320 };

/* What scripts and messages call the memory error. */
extern const char MEMORY_ERROR[];

/* How the chunk names of the library's own Lua begin. */
#define BUILTIN_CHUNK "=corort."

/* The nearest frame from `level` up that has a line of a script's, with "Sl" filled in. */
bool vm_find_line(lua_State *L, int level, lua_Debug *frame);
const char *vm_source_name(const lua_Debug *frame);
/* Writes "file:line: ", or nothing. */
void vm_where(lua_State *L, int level, char where[WHERE_SIZE]);

/* As luaL_error, but finds the script's line through C functions such as pcall too. */
_Noreturn void vm_raise(lua_State *L, const char *format, ...);
_Noreturn void vm_raise_top(lua_State *L);
_Noreturn void vm_raise_memory(lua_State *L);
_Noreturn void vm_raise_type(lua_State *L, int argument, const char *expected);

_Noreturn void vm_raise_for_stack(lua_State *L, int slots);

/* As luaL_checkstack, but tells a want of memory from too many values. */
static inline void vm_need_stack(lua_State *L, int slots) {
    if (UNLIKELY(!lua_checkstack(L, slots))) vm_raise_for_stack(L, slots);
}

/* Calls `function` in protected mode with the top `arguments` values, then `context` as a light userdata. */
bool vm_pcall(lua_State *L, lua_CFunction function, void *context, int arguments, int results);
/* For that function: pops its context. */
void *vm_take_context(lua_State *L);

/* A key for the registry, made from the address of a constant. Lua hashes the low 32 bits, and the registry's
 * order decides that in which the collector shrinks stacks, so for a replay's sake those are the same in
 * every run. */
static inline const void *registry_key(const void *constant, unsigned hash) {
    uint64_t key = (uint64_t)(uintptr_t)constant << 32 | hash;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return sizeof constant > 4 ? (const void *)(uintptr_t)key : constant;
}

/* Pushes a string, or without memory the error that says so. Never raises. */
void vm_push_message(lua_State *L, const char *text);

/* Pushes on L the error of a coroutine that has failed, which keeps it for its <close> variables. */
static inline void vm_copy_error(lua_State *L, lua_State *thread) {
    lua_xmove(thread, L, 1);
    lua_pushvalue(L, -1);
    lua_xmove(L, thread, 1);
}

#endif
