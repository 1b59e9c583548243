/* What scripts can read and set about frames and time. */
#ifndef CORORT_LUA_TIMING_H
#define CORORT_LUA_TIMING_H

#include <lauxlib.h>

extern const luaL_Reg TIMING_FUNCTIONS[], CLOCK_FUNCTIONS[];

#endif
