/* The saves part: the module corort.durable. Its logic is written in Lua, and the C files beside it are its
 * private tools, which tools.d.lua describes. A durable task is what the core calls a managed task. */
#ifndef CORORT_PARTS_SAVES_SAVES_H
#define CORORT_PARTS_SAVES_SAVES_H

#include "lua/share/paths.h"
#include "lua/vm/vm.h"
#include "parts/parts.h"

#include <stddef.h>
#include <stdint.h>

struct saves {
    /* These are places of the store. */
    struct {
        int scripts;      /* The checksum of each script, by its module's name, or else by its chunk's. */
        int placeholder;  /* The metatable of what a wait could not keep, or nil before the first one. */
        int kill_watcher; /* The function that is told of kills, or nil until the module is loaded. */
        int before_kill;  /* What that function returned for the outermost kill that is under way. */
    } places;
    uint32_t scripts;        /* How many scripts have a checksum. */
    uint32_t script_changes; /* How often a script was loaded again with other code. */
    int kills;               /* How many kills are under way, one inside another. */
    int outermost_kill;      /* The depth of the kill whose end clears `before_kill`, or 0. */
};

static inline struct saves *saves_of(const struct corort *rt) {
    return rt->part_states[PART_SAVES];
}

extern const luaL_Reg SAVE_TOOLS[];

/* ---- scripts.c ---- */

/* Has `load`, `loadfile` and `dofile` note the scripts that they load. May raise. */
void scripts_watch_loads(lua_State *L);
/* Notes the value on top, if it is a Lua function. Without a module's name, it must be a file's chunk. May
 * raise. */
void script_note(struct corort *rt, lua_State *L, const char *module);

/* ---- kill_watcher.c: these are the hooks of the same names in part.h ---- */

void saves_begin_kill(struct corort *rt, lua_State *L, struct object *target, enum segment segment);
void saves_end_kill(struct corort *rt, lua_State *L);
void saves_kill_ended(struct corort *rt, lua_State *L);
void saves_restart(struct corort *rt, lua_State *L);

/* The spelling of numbers and strings in a save; see docs/save-format.md. It is printable ASCII, and the same
 * on every machine and in every locale. */

/* No number, with the space before it, is longer. */
enum { LONGEST_NUMBER = 24 };

/* Each writes at `to`, and returns where it stopped. */
char *spell_digits(char *to, uint64_t number);
/* Two for each byte. */
char *spell_hex(char *to, const void *bytes, size_t size);
/* These begin with a space. A string takes at most three for each byte, and three more. */
char *spell_integer(char *to, int64_t number);
char *spell_float(char *to, double number);
char *spell_string(char *to, const char *bytes, size_t size);

/* The text of a save as values again. Any bytes give values or an error, in time and memory that are in
 * proportion to their number. Nothing in them is run. */

/* The tool `decode` of tools.d.lua. */
int saves_decode(lua_State *L);

/* Plain values as the text of a save; see docs/save-format.md. Equal values give equal text, however their
 * tables were built. It calls no metamethod, and does not recurse with the data. */

enum { LARGEST_SAVE = 1 << 30 };

/* Tools of tools.d.lua. */
int saves_encode(lua_State *L);
int saves_encode_leniently(lua_State *L);

/* The bytes of a save, and its file. Each is the tool of that name in tools.d.lua. */

int saves_checksum(lua_State *L);
int saves_replace_file(lua_State *L);
int saves_read_file(lua_State *L);

/* The path to a value, such as one that cannot be saved. It is found only when needed, so writing pays
 * nothing for it. */

/* What was being written, by stack index. */
struct written {
    const char *label;
    int first, count; /* the values */
    int tables;       /* those found so far, in that order */
};

/* Replaces the value on top, which is among the values or in one of the first `holders` tables, with its
 * path. */
const char *push_path_to_value(lua_State *L, const struct written *written, lua_Integer holders);

/* Pushes the name of one of the values, which are counted from 1. */
const char *push_start_of_path(lua_State *L, const struct written *written, int position);

/* What the check of the rule needs: whether the game's code has changed since a save, and whether its world
 * has changed during a load. */

/* Tools of tools.d.lua. */
int saves_describe_function(lua_State *L);
int saves_sum_of_code(lua_State *L);
int saves_count_reloads(lua_State *L);
int saves_script_files(lua_State *L);
int saves_digest(lua_State *L);
int saves_find_change(lua_State *L);

#endif
