/* Raising errors that name a script's line, and calling C functions so that they cannot raise. */
#ifndef CORORT_LUA_VM_ERRORS_H
#define CORORT_LUA_VM_ERRORS_H

#include "lua/vm/shortcuts.h"
#include "lua/vm/version.h"
#include "scheduler/node.h"
#include "scheduler/playback.h"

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

/* A traceback that, unlike Lua's own, does not leave out the middle of an ordinary stack. */

/* Pushes on L the calls of `thread` from `level` outwards, but for the library's own Lua. May raise. */
void traceback_push(lua_State *L, lua_State *thread, int level);

/* Checking what scripts pass: seconds, segments, scales and tables of options. Each of these raises an error
 * that says what was given and what would do. */

bool has_call_metamethod(lua_State *L, int index);

/* Whatever takes a function takes this: a table or userdata with __call will do. Never raises. */
static inline bool is_callable(lua_State *L, int index) {
    return LIKELY(lua_isfunction(L, index)) || has_call_metamethod(L, index);
}

void check_callable(lua_State *L, int index);

/* A number, and not a string that looks like one. */
double check_seconds(lua_State *L, int index);
enum segment check_segment(lua_State *L, int index);
/* Finite, and 0 or more. */
double check_scale(lua_State *L, int index);

/* The seconds given to a tween's seek, as a position within it. `playback` is NULL for one that has ended. */
flicks check_seek_position(lua_State *L, int index, const struct playback *playback);
/* The place among `names` of the string at `index`. `what` is what an error calls it. */
int check_choice(lua_State *L, int index, const char *what, const char *const names[], unsigned allowed);

/* Whether there is a table of options at `index`. Anything but a table or nil is an error. */
bool has_options(lua_State *L, int index);
/* For the key under the value on top, while traversing a table of options: its place among `names`. Only
 * those whose bit is in `allowed` are known, and any other key raises an error that lists them. */
int option_index(lua_State *L, const char *const names[], unsigned allowed);

/* These check the value on top, of the option called `name`. */
bool option_boolean(lua_State *L, const char *name);
double option_number(lua_State *L, const char *name, bool zero_allowed);
/* 0, false and math.huge all mean no limit, and give 0. */
double option_limit(lua_State *L, const char *name);
uint32_t option_count(lua_State *L, const char *name);
/* As option_count, but not capped. */
double option_whole_count(lua_State *L, const char *name);
_Noreturn void option_refuse(lua_State *L, const char *name, const char *expected);
/* Keeps the value on the stack, under the key that lua_next still needs, and returns its place. */
int option_keep(lua_State *L);

#endif
