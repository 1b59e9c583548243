/* Errors: raising them with a script's file and line, catching them in C, tracebacks, and checks of the
 * arguments that scripts pass.
 *
 * The line in a message is always a script's. C functions and the library's own Lua code are skipped, so that
 * the message points to code that the user wrote. */
#ifndef CORORT_LUA_VM_ERRORS_H
#define CORORT_LUA_VM_ERRORS_H

#include "lua/vm/shortcuts.h"
#include "lua/vm/version.h"
#include "scheduler/node.h"
#include "scheduler/playback.h"

enum { WHERE_SIZE = 320 };

/* The text of Lua's memory error. */
extern const char MEMORY_ERROR[];

/* The prefix of the chunk names of the library's own Lua code. */
#define BUILTIN_CHUNK "=corort."

/* ---- Finding a script's line ---- */

/* Finds the nearest call, from `level` outwards, that is at a line of a script, and fills in the "Sl" fields
 * of `frame`. Returns false if there is none. */
bool vm_find_line(lua_State *L, int level, lua_Debug *frame);

/* Returns the whole path of a frame's file, or Lua's short name for a chunk that is not a file. */
const char *vm_source_name(const lua_Debug *frame);

/* Writes "file:line: " for the call that vm_find_line finds, or an empty string if there is none. */
void vm_where(lua_State *L, int level, char where[WHERE_SIZE]);

/* ---- Raising and catching ---- */

/* Works like luaL_error, but also finds the script's line when the caller is a C function such as pcall. */
_Noreturn void vm_raise(lua_State *L, const char *format, ...);

/* Raises the value on top of the stack. */
_Noreturn void vm_raise_top(lua_State *L);

_Noreturn void vm_raise_memory(lua_State *L);

/* Raises the error for a save whose contents make no sense. */
_Noreturn void vm_raise_damaged(lua_State *L);

/* Raises the error for something that cannot be saved. It is a table: `what` describes the thing, and
 * `passes` says that it may well be gone in a later frame. */
_Noreturn void vm_raise_refusal(lua_State *L, const char *what, bool passes);

_Noreturn void vm_raise_type(lua_State *L, int argument, const char *expected);

/* Raises the error for a failed lua_checkstack. Lua does not say why it failed, so this raises the memory
 * error if the stack is far from its limit, and "stack overflow" otherwise. */
_Noreturn void vm_raise_for_stack(lua_State *L, int slots);

/* Works like luaL_checkstack, but distinguishes a lack of memory from a stack overflow. */
static inline void vm_need_stack(lua_State *L, int slots) {
    if (UNLIKELY(!lua_checkstack(L, slots))) vm_raise_for_stack(L, slots);
}

/* Calls `function` in protected mode. It receives the top `arguments` values, and then `context` as a light
 * userdata. On an error, returns false and leaves the error on top. */
bool vm_pcall(lua_State *L, lua_CFunction function, void *context, int arguments, int results);

/* Pops and returns the context, in a function that vm_pcall has called. */
void *vm_take_context(lua_State *L);

/* Makes a key for the registry from the address of a constant. The low 32 bits of the key, which Lua hashes,
 * are `hash`, so they are the same in every run. A replay needs that, because the order of the registry
 * decides the order in which the collector shrinks stacks. */
static inline const void *registry_key(const void *constant, unsigned hash) {
    uint64_t key = (uint64_t)(uintptr_t)constant << 32 | hash;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return sizeof constant > 4 ? (const void *)(uintptr_t)key : constant;
}

/* Pushes `text`, or the memory error if out of memory. Never raises. */
void vm_push_message(lua_State *L, const char *text);

/* Pushes on L the error of a coroutine that has failed. The coroutine keeps a copy for its <close>
 * variables. */
static inline void vm_copy_error(lua_State *L, lua_State *thread) {
    lua_xmove(thread, L, 1);
    lua_pushvalue(L, -1);
    lua_xmove(L, thread, 1);
}

/* ---- Tracebacks ---- */

/* ---- Checking arguments ---- */

/* These functions are in arguments.c. A check that fails raises an error that says what was given and what is
 * accepted. */

bool has_call_metamethod(lua_State *L, int index);

/* Returns whether the value is a function, or a table or userdata with __call. The library accepts any of
 * these wherever it takes a function. Never raises. */
static inline bool is_callable(lua_State *L, int index) {
    return LIKELY(lua_isfunction(L, index)) || has_call_metamethod(L, index);
}

void check_callable(lua_State *L, int index);

/* Accepts only a number, and not a string that looks like a number. */
double check_seconds(lua_State *L, int index);

enum segment check_segment(lua_State *L, int index);

/* Accepts a finite number that is 0 or more. */
double check_scale(lua_State *L, int index);

/* Converts the seconds given to a tween's seek to a position within the tween. `playback` is NULL if the
 * tween has ended. */
flicks check_seek_position(lua_State *L, int index, const struct playback *playback);

/* Returns the index in `names` of the string at `index`. `names` ends with NULL, and names[i] is accepted
 * only if bit i of `allowed` is set. `what` names the argument in an error. */
int check_choice(lua_State *L, int index, const char *what, const char *const names[], unsigned allowed);

/* ---- Checking options ---- */

/* The option_ functions are for a lua_next loop over a table of options, so the value is on top of the stack
 * and its key is below it. `name` names the option in an error. */

/* Returns whether there is a table of options at `index`. Raises for anything but a table, nil or no
 * value. */
bool has_options(lua_State *L, int index);

/* Returns the index of the key in `names`, as check_choice does. The error for an unknown key lists the
 * allowed names. */
int option_index(lua_State *L, const char *const names[], unsigned allowed);

bool option_boolean(lua_State *L, const char *name);

/* Accepts a finite number above 0, and also 0 if `zero_allowed` is set. */
double option_number(lua_State *L, const char *name, bool zero_allowed);

/* Accepts a limit. 0, false and math.huge all mean that there is no limit, and give 0. */
double option_limit(lua_State *L, const char *name);

/* Accepts a whole number that is 1 or more, or math.huge. The result is capped at UINT32_MAX. */
uint32_t option_count(lua_State *L, const char *name);

/* Works like option_count, but does not cap the result. */
double option_whole_count(lua_State *L, const char *name);

/* Raises an error that says that the option must be `expected`. */
_Noreturn void option_refuse(lua_State *L, const char *name, const char *expected);

/* Copies the value to below its key, so that it outlasts the loop, and returns the stack index of the
 * copy. */
int option_keep(lua_State *L);

#endif
