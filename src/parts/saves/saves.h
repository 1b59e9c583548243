/* The saves part: the module corort.durable.
 *
 * The logic is written in Lua, starting in durable.lua. The C files give that Lua its private functions, or
 * "tools". tools.d.lua describes each tool, and the tool `x` is the C function saves_x or tool_x.
 *
 * A durable task is what the core calls a managed task. A save does not contain the task's coroutine. It
 * contains the task's arguments, a journal of the results of its finished steps, and the place of its wait
 * (places.h). A load runs the task's function again, and each finished step returns its results from the
 * journal. That works only if the task keeps "the rule": between steps, it uses only its arguments and the
 * results of steps, and does not change the world.
 *
 * A wait may give a value that cannot be saved. The journal then has a "placeholder" for the value: a table
 * that raises an error when it is used for anything that was not saved. */
#ifndef CORORT_PARTS_SAVES_SAVES_H
#define CORORT_PARTS_SAVES_SAVES_H

#include "lua/share/paths.h"
#include "lua/vm/vm.h"
#include "parts/parts.h"

#include <stddef.h>
#include <stdint.h>

struct saves {
    /* These are indices in the store. */
    struct {
        int scripts;      /* Each script's checksum, by its module name or else its chunk name. */
        int placeholder;  /* The metatable of placeholders, or nil until one is needed. */
        int kill_watcher; /* The function that is told of kills, or nil until the module is loaded. */
        int before_kill;  /* What that function returned for the outermost kill that is under way. */
    } slots;
    uint32_t scripts;        /* How many scripts have a checksum. */
    uint32_t script_changes; /* How often a script was loaded again with other code. */
    int kills;               /* How many kills are under way, one inside another. */
    int outermost_kill;      /* The depth of the kill whose end clears `before_kill`, or 0. */
};

static inline struct saves *saves_of(const struct corort *rt) {
    return rt->part_states[PART_SAVES];
}

extern const luaL_Reg SAVE_TOOLS[];

/* Pushes the metatable of placeholders (reader.c). May raise. */
void placeholder_push_metatable(struct vm *vm, lua_State *L);

/* ---- Changes to the code and the world (changes.c) ----
 *
 * To check the rule, a load must know whether the game's code has changed since the save, and whether the
 * world changes during the load. */

/* Stores the checksum of the value on top, if that is a Lua function. If `module` is NULL, the function is
 * ignored unless it comes from a file. May raise. */
void script_note(struct corort *rt, lua_State *L, const char *module, int text);

int saves_describe_function(lua_State *L);
int saves_sum_of_code(lua_State *L);
int saves_count_reloads(lua_State *L);
int saves_script_files(lua_State *L);
int saves_digest(lua_State *L);
int saves_find_change(lua_State *L);

/* ---- Kills (kill_watcher.c) ----
 *
 * These are the hooks of the same names in lua/runtime/part.h. */

void saves_begin_kill(struct corort *rt, lua_State *L, struct object *target, enum segment segment);
void saves_end_kill(struct corort *rt, lua_State *L);
void saves_kill_ended(struct corort *rt, lua_State *L);
void saves_restart(struct corort *rt, lua_State *L);

/* ---- Numbers and strings as text (scalars.c) ----
 *
 * The text is printable ASCII, and is the same on every machine and in every locale; see
 * docs/durable-format.md. Each function writes at `to`, adds no terminator, and returns the end of what it
 * wrote. */

/* No number is longer than this, including the space before it. */
enum { LONGEST_NUMBER = 24 };

/* Writes decimal digits. */
char *spell_digits(char *to, uint64_t number);
/* Writes two hexadecimal digits for each byte. */
char *spell_hex(char *to, const void *bytes, size_t size);
/* Writes a space and the integer. */
char *spell_integer(char *to, int64_t number);
/* Writes a space and the float, in a form that loses no bits. */
char *spell_float(char *to, double number);
/* Writes a space and the quoted string, which take at most 3 * size + 3 bytes. */
char *spell_string(char *to, const char *bytes, size_t size);

/* ---- Decoding (reader.c) ----
 *
 * The reader turns the text of a save back into values. Any input gives either values or an error, in time
 * and memory proportional to its length. Nothing in the input is run, though saves_decode calls the unpack
 * functions of the types that it names. */

int saves_decode(lua_State *L);
int saves_peek(lua_State *L);

/* ---- Encoding and files (writer.c) ----
 *
 * The writer turns plain values into the text of a save. Equal values give equal text, however their tables
 * were built. The writer calls no metamethod, and does not recurse into the data. */

enum { LARGEST_SAVE = 1 << 30 };

int saves_encode(lua_State *L);
int saves_encode_leniently(lua_State *L);
int saves_checksum(lua_State *L);
int saves_replace_file(lua_State *L);
int saves_read_file(lua_State *L);

/* ---- The path to a value (path_search.c) ----
 *
 * A message names a value by its path, such as world.enemies[2].brain. The path is searched for only when a
 * message needs it, so writing a save pays nothing for it. */

/* The values at which a path can start, and the tables through which it can lead. */
struct written {
    const char *label; /* What a path calls the values, such as "world". */
    int first, count;  /* The stack index of the first value, and the number of values. */
    int tables;        /* The stack index of a list of the tables, in the order in which they were found. */
    int packed; /* The stack index of a table that has the data of each packed value among those, or 0. */
};

/* Replaces the value on top with its path, and returns the path. The value must be one of the written values,
 * or be in one of the first `holders` tables. */
const char *push_path_to_value(lua_State *L, const struct written *written, lua_Integer holders);

/* Pushes and returns the name of the written value at `position`, which counts from 1. */
const char *push_start_of_path(lua_State *L, const struct written *written, int position);

#endif
