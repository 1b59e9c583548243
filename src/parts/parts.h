/* The optional parts of the library. Each part has a folder here, and a build option that leaves the folder
 * out. The core reaches the parts only through the hooks in lua/runtime/part.h. */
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

/* The option for saves gives two parts: this one saves the whole game, and the other has durable tasks. */
#define CORORT_WITH_SAVEGAME CORORT_WITH_SAVES
/* Reloads and saves share one engine, which has no option of its own. */
#define CORORT_WITH_LIVE (CORORT_WITH_RELOAD || CORORT_WITH_SAVES)

/* Parts open in this order. Rewind comes last, because it uses input. */
enum { PART_INPUT, PART_LIVE, PART_RELOAD, PART_SAVES, PART_SAVEGAME, PART_REWIND };
_Static_assert(PART_REWIND == PART_COUNT - 1, "the runtime must have room for each part");

/* Each part defines its own table of hooks. If the build leaves a part out, parts.c defines a stub. */
extern const struct part INPUT_PART, LIVE_PART, RELOAD_PART, SAVES_PART, SAVEGAME_PART, REWIND_PART;

#endif
