/* The part that saves the whole game: the module corort.save, and its C API. docs/save-format.md has the
 * format.
 *
 *     save.lua            what scripts call, and the requests that wait for the end of the frame
 *     save/write.lua      makes a save, and says where a value that cannot be saved is
 *     save/load.lua       builds the saved game beside the running one, and then exchanges them
 *     save/patch.lua      brings that game to the present code, with the engine in parts/live
 *     save/survivors.lua  joins what outlives a load to the loaded game
 *     save/code.lua       which file each function is from, and where that file is now
 *     save/versions.lua   the code that each function of a save gets
 *     save/outlines.lua   what a save keeps of old code
 *     save/names.lua      the names of what the host and the top levels have made
 *     save/world.lua      the tables that are filled in place
 *     save/file.lua       the header, the keys and the signature
 *     tree.c              the nodes, the clocks and the queues
 *
 * Lua's own objects are written and read by lua/vm/live/graph.h, and each kind of node by its `persist`. */
#ifndef CORORT_PARTS_SAVEGAME_SAVEGAME_H
#define CORORT_PARTS_SAVEGAME_SAVEGAME_H

#include "lua/runtime/archive.h"
#include "parts/parts.h"

struct savegame {
    /* These are slots of the store, or 0 until a script has required the module. */
    int serve, serve_host; /* The functions of save.lua that serve the requests of scripts and of the host. */
    int ids;               /* The ids of the last load, as tree_find_id reads them. */
    int chunks;            /* The corort.Chunk of each prototype that is in no file; see code_map_all. */
    int chunk_watcher;     /* The function of save/code.lua that is told of each chunk. */

    int64_t steps_left; /* The millions of instructions that reading a save from elsewhere may still take. */
    bool has_requests;  /* Some task is waiting for the end of the frame. */
    bool is_starting;   /* Frame 0 has ended, and its saves have been put off. */
    bool is_loading;    /* The host's restore_state is being called for a load. */
    bool is_half_migrated; /* The option `migrate` of a load has failed, so the game must not be saved. */
};

static inline struct savegame *savegame_of(const struct corort *rt) {
    return rt->part_states[PART_SAVEGAME];
}

/* tools.d.lua describes these. */
extern const luaL_Reg SAVEGAME_TOOLS[];

/* ---- The tree (tree.c) ----
 *
 * A load builds its nodes under a second root, so that it can still be refused. The two games then take turns
 * at being "the" game: an exchange swaps the roots, the services, the time and the settings, and cannot fail.
 * A "stage" is the userdata that holds whichever game is not in place. */

int tree_records(lua_State *L);
int tree_new_stage(lua_State *L);
int tree_exchange(lua_State *L);
int tree_build(lua_State *L);
int tree_end_game(lua_State *L);
int tree_discard(lua_State *L);
int tree_discard_node(lua_State *L);
int tree_activate(lua_State *L);

/* Returns the id that the last load gave to what had the id `saved`, or 0. */
corort_id tree_find_id(const struct corort *rt, corort_id saved);

/* ---- Values (values.c) ---- */

int values_is_library_value(lua_State *L);
int values_metatables(lua_State *L);
int values_encode(lua_State *L);
int values_decode(lua_State *L);
int values_load_records(lua_State *L);
int values_unpack(lua_State *L);
int values_check_stacks(lua_State *L);

/* Returns the part of the string at `index` that the next two arguments give, as string.sub would. May raise.
 */
const char *values_check_range(lua_State *L, int index, size_t *size);

/* ---- Hashes (hashes.c) ---- */

enum { SIPHASH_SIZE = 16 };

/* This is SipHash-2-4 with its output of 128 bits, by Aumasson and Bernstein. */
void siphash(const unsigned char key[SIPHASH_SIZE], const unsigned char *bytes, size_t size,
             unsigned char hash[SIPHASH_SIZE]);

/* This tells a damaged save from a whole one, and is no defence against a forger. */
uint64_t checksum(const unsigned char *bytes, size_t size);

/* ---- The system (platform/) ---- */

/* Fills in unpredictable bytes. Returns false if the system has none. */
bool random_bytes(unsigned char *bytes, size_t size);

/* Pushes a table that says, for each name in a folder, whether it is a folder too. Otherwise returns an
 * errno. May raise. */
int folder_push_listing(lua_State *L, const char *path);

#endif
