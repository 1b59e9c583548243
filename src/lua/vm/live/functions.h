/* Shows Lua's compiled functions to the code that pairs two versions of a file, and shows a running
 * function's next instruction to the code that traces a top level.
 *
 * The files of this folder are what a reload needs of Lua's private structs. Nothing in them may be used
 * unless live_layout_holds (calls.h). Outside vm/, a prototype is only an address. It stays valid while any
 * closure of its chunk, or of itself, is alive. */
#ifndef CORORT_LUA_VM_LIVE_FUNCTIONS_H
#define CORORT_LUA_VM_LIVE_FUNCTIONS_H

#include "lua/vm/vm.h"

/* ---- Prototypes. Each of these may raise. ---- */

/* Returns the prototype of the Lua function at `index`. */
const void *function_code(lua_State *L, int index);

/* Pushes a userdata that keeps the prototypes of the Lua function at `index` alive. The function itself would
 * not, since a reload may give it other code. */
void code_push_holder(lua_State *L, int index);

int code_first_line(const void *code);

/* Pushes a chunk that has the same code as a chunk's prototype, in prototypes of its own. The collector must
 * be stopped. */
void code_push_copy(lua_State *L, const void *code);

/* Pushes three lists, with an element for a prototype and for each function in it, outer ones first: the
 * address of the prototype; the position of the enclosing function, or 0; and a hash of its own instructions,
 * constants and names, without lines and inner functions. */
void code_push_tree(lua_State *L, const void *code);

/* Pushes a table that describes a prototype; see corort.Description in parts/live/tools.d.lua. */
void code_push_description(lua_State *L, const void *address);

/* In the table at `table`, whose keys are weak, maps each prototype of the chunk at `index` to the value on
 * top, and pops that. The value then lives as long as any function of the chunk. No script may see that
 * table. */
void code_map_all(lua_State *L, int index, int table);
/* Pushes what that table has for the Lua function at `index`. */
void code_push_mapped(lua_State *L, int index, int table);

/* ---- The running function. These are for a debug hook. ---- */

enum effect {
    EFFECT_NONE,
    EFFECT_READ,          /* It reads a field. The table and the key were pushed. */
    EFFECT_WRITE,         /* It assigns to a field. The table and the key were pushed. */
    EFFECT_WRITE_UPVALUE, /* It assigns to the upvalue. */
    EFFECT_LENGTH,        /* It takes the length of the register. */
    EFFECT_CALL,          /* The callee is in the register. */
    EFFECT_TABLE,         /* It will leave a new table in the register. */
    EFFECT_FUNCTION,      /* It will leave a new closure in the register. */
};

struct next_instruction {
    enum effect effect;
    int pc, index; /* `index` is the register. */
    int upvalue;   /* The number of the upvalue that it uses, or 0. */
};

/* In a count hook, returns what the next instruction will do. */
struct next_instruction instruction_peek(lua_State *L);

/* The running function is in the register before the first. */
enum { REGISTER_OF_FUNCTION = -1 };
void register_push(lua_State *L, int index);
void register_pop(lua_State *L, int index);

/* Returns the prototype of the function that the hook is called for, or NULL for a C function. */
const void *running_code(lua_State *L);
/* Returns whether the prototype is a whole file or string. */
bool code_is_chunk(const void *code);
/* Returns whether the prototype, which may be NULL, is from one of the library's own files. */
bool code_is_builtin(const void *code);
/* Returns the prototype of the nearest Lua function among the callers of the hooked one, or NULL. */
const void *calling_code(lua_State *L);
/* Returns whether a call that vm_call_address named is still on the thread's stack. */
bool thread_has_call(lua_State *thread, const void *call);

#endif
