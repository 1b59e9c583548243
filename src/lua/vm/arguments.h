/* Checking what scripts pass: seconds, segments, scales and tables of options. Each of these raises an error
 * that says what was given and what would do. */
#ifndef CORORT_LUA_VM_ARGUMENTS_H
#define CORORT_LUA_VM_ARGUMENTS_H

#include "core/node.h"
#include "core/playback.h"
#include "lua/vm/errors.h"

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
