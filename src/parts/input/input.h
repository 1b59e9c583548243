/* The input part: the module corort.input, which is written in Lua, and the C API that feeds it.
 *
 * This header has what the rewind part needs in order to record events, and to keep the "real input" across a
 * restore. The real input is what the player is holding down now, the values of the axes and the position of
 * the pointer. */
#ifndef CORORT_PARTS_INPUT_INPUT_H
#define CORORT_PARTS_INPUT_INPUT_H

#include "parts/parts.h"

/* A filter sees each event that the host feeds from outside any script, and returns false to drop it. An
 * event whose type is 0 stands for a reset. */
typedef bool (*input_filter)(struct corort *rt, const corort_input_event *event);
void input_set_filter(struct corort *rt, input_filter filter);

/* Feeds an event without asking the filter. */
corort_status input_feed(struct corort *rt, corort_input_event *event);

/* Returns the slot of the store in which the module keeps what the next two functions call. */
int input_slot(const struct corort *rt);

/* Pushes the real input as a plain value, or nil if no script has loaded the module. May raise. */
void input_push_real(struct corort *rt, lua_State *L);
/* Pops a value from input_push_real, and makes it the module's state. It does nothing more for nil. May
 * raise. */
void input_set_real(struct corort *rt, lua_State *L);

#endif
