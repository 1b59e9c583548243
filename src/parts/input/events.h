/* The types of input event, their fields, and the checks of both. The module passes an event on as its type
 * and the values of its fields, so that feeding one makes no table. */
#ifndef CORORT_PARTS_INPUT_EVENTS_H
#define CORORT_PARTS_INPUT_EVENTS_H

#include "parts/parts.h"

/* Writes a host's event into the empty table on top. Its type must be valid. May raise. */
void input_write_event(lua_State *L, const corort_input_event *event);

/* tools.d.lua describes these two tools, under their names without `input_`. */
int input_read_event(lua_State *L);
int input_make_event(lua_State *L);

#endif
