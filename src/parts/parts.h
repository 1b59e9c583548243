/* The optional parts. Each has a folder here, and an option that leaves that folder out of the build. The
 * core reaches them only through lua/runtime/part.h. */
#ifndef CORORT_PARTS_PARTS_H
#define CORORT_PARTS_PARTS_H

#include "lua/runtime/part.h"

#ifndef CORORT_WITH_INPUT
#define CORORT_WITH_INPUT 1
#endif
#ifndef CORORT_WITH_RELOAD
#define CORORT_WITH_RELOAD 1
#endif
#ifndef CORORT_WITH_SAVES
#define CORORT_WITH_SAVES 1
#endif
#ifndef CORORT_WITH_REWIND
#define CORORT_WITH_REWIND 1
#endif

/* Parts open in this order. Rewind comes last, because it uses input. */
enum { PART_INPUT, PART_RELOAD, PART_SAVES, PART_REWIND };
_Static_assert(PART_REWIND == PART_COUNT - 1, "the runtime must have room for each part");

/* Each is defined by its part, or by parts.c if the build leaves the part out. */
extern const struct part INPUT_PART, RELOAD_PART, SAVES_PART, REWIND_PART;

#endif
