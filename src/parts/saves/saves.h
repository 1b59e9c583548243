/* The saves part: the module corort.durable. Its logic is written in Lua, and the C files beside it are its
 * private tools, which tools.d.lua describes. A durable task is what the core calls a managed task. */
#ifndef CORORT_PARTS_SAVES_SAVES_H
#define CORORT_PARTS_SAVES_SAVES_H

#include "parts/parts.h"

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
/* Pushes the checksum of the Lua function on top, which covers its code but not its names or lines. May
 * raise. */
void script_push_sum(lua_State *L);

/* ---- kill_watcher.c: these are the hooks of the same names in part.h ---- */

void saves_begin_kill(struct corort *rt, lua_State *L, struct object *target, enum segment segment);
void saves_end_kill(struct corort *rt, lua_State *L);
void saves_kill_ended(struct corort *rt, lua_State *L);
void saves_restart(struct corort *rt, lua_State *L);

#endif
