/* The files of the library that are written in Lua: those in src/builtin, and those of the optional parts.
 * None is compiled until its first use.
 *
 * A file gets `rt`, the private tools of src/builtin/tools.d.lua and its part's own tools as its `...`.
 * Errors and listings pass over its lines, so that they show the line of the script that called it. */
#ifndef CORORT_LUA_DRIVER_BUILTINS_H
#define CORORT_LUA_DRIVER_BUILTINS_H

#include "lua/vm/vm.h"

/* Each of these pushes what a file returns, and returns 1. The first runs the file every time, and the second
 * only once. They are for a function that has the vm as its upvalue, and may raise. */
int builtin_run(lua_State *L, const char *name);
int builtin_require(lua_State *L, const char *name);

/* The function that builtin/console.lua returns. Its upvalue is the vm. */
int builtin_console(lua_State *L);
/* Those that are functions of `rt`. */
extern const struct library_part BUILTIN_LIBRARY;

/* Has the files that keep state put it back as it was when they were loaded. May raise. */
void builtins_reset(const struct vm *vm, lua_State *L);

#endif
