/* Names and descriptions of objects, for listings and messages. Nothing here runs a script, and a function
 * raises only if its comment says so. */
#ifndef CORORT_LUA_RUNTIME_WORDS_H
#define CORORT_LUA_RUNTIME_WORDS_H

#include "lua/runtime/runtime.h"

/* ---- Names ----
 *
 * Handles, scopes, signals, promises and channels can have names. A name is a user value, so it outlives the
 * object, and costs nothing where there is none. */

/* These say which user value holds the name, as HANDLE_NAME does. It is the last user value, and a userdata
 * without a name does not have it. */
enum { SIGNAL_NAME = 2, PROMISE_NAME = 3, CHANNEL_NAME = 5 };

/* Reads the optional table `{ name = ... }` at `index`. Returns the stack index of the name, or 0. May
 * raise. */
int read_name_option(lua_State *L, int index);

/* Stores the name at the stack index `name` in a user value of the userdata on top. Does nothing if `name` is
 * 0. */
void name_keep(lua_State *L, int name, int user_value);

/* Returns the name of the value at `index`, or NULL. The text is valid for as long as the value. It needs two
 * free stack slots. */
const char *name_at(const struct vm *vm, lua_State *L, int index);

/* Pushes `kind "name"`, or the kind alone if `name` is NULL. May raise. */
const char *label_push(lua_State *L, const char *kind, const char *name);

/* This is the Lua method `name` of every type that can have a name. May raise. */
int method_name(lua_State *L);

/* Returns the object's name, or NULL. The text is valid for as long as the object. */
const char *object_name(const struct corort *rt, const struct object *object);

/* Returns the object's variant if its kind has variants, and otherwise the kind's name. */
const char *object_kind_name(const struct corort *rt, const struct object *object);

/* Writes "file:line: " for the line that the object has reached, or "" if that is not known. */
void object_where(const struct corort *rt, const struct object *object, char where[WHERE_SIZE]);

/* ---- Texts ----
 *
 * A text is a string in a buffer of WHERE_SIZE bytes. Whatever does not fit is cut off. */

/* Appends to the text, with a format as for printf. */
void words_add(char text[WHERE_SIZE], const char *format, ...);

/* Appends a phrase for use in a sentence, such as `task "patrol"` or `the task from main.lua:3`. */
void words_add_object(const struct corort *rt, char *text, const struct object *target);

/* Appends a label without an article, such as `task "patrol"` or `task of main.lua:3`. */
void words_add_label(const struct corort *rt, char *text, const struct object *actor);

/* Appends the time until the node's deadline, such as `2 more frames`. */
void words_add_time_left(char *text, const struct node *node);

/* Appends the time until the node's deadline, or the pass that it is queued for. */
void words_add_time(char *text, const struct node *node);

/* ---- Tombstones ----
 *
 * A tombstone is what a cancelled handle remembers of its object, so that an error can name the object after
 * it is freed. It is kept in the user value for results, and usually needs no allocation. */

/* Writes the object's tombstone in its handle, which is on top. A combinator keeps a tombstone that was
 * passed on to it. */
void tombstone_write(struct corort *rt, lua_State *L, struct object *object);

/* Writes a tombstone in the handle on top, which was born cancelled. `name` is a stack index, or 0. May
 * raise. */
void tombstone_write_at_birth(struct corort *rt, lua_State *L, int name, enum node_kind kind);

/* Pushes a sentence that describes the cancelled handle or promise at `index`. May raise. */
const char *tombstone_push(struct corort *rt, lua_State *L, int index);

/* Gives `object` the tombstone of the handle or promise on top, whose cancellation is about to cancel
 * `object` too. May raise. */
void tombstone_pass_on(struct corort *rt, lua_State *L, struct object *object);

#endif
