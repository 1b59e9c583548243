/* Finding the places of durable tasks, and the wake-ups that they have been given but have not yet seen. */
#ifndef CORORT_PARTS_SAVES_CAPTURE_H
#define CORORT_PARTS_SAVES_CAPTURE_H

#include "lua/vm/vm.h"

/* The tool `describe_waits` of tools.d.lua. */
int saves_describe_waits(lua_State *L);

#endif
