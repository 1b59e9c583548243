/* Objects and times in words, for listings and messages. None of these raises or runs a script. A text has
 * WHERE_SIZE bytes, and what does not fit is left off. */
#ifndef CORORT_LUA_RUNTIME_WORDS_H
#define CORORT_LUA_RUNTIME_WORDS_H

#include "lua/runtime/runtime.h"

/* The names of handles, scopes, signals, promises and channels. A name is a
 * user value that only a named one has, so it outlasts the object and costs the others nothing. */

/* Which user value it is, as with HANDLE_NAME. One without a name has one user value fewer. */
enum { SIGNAL_NAME = 2, PROMISE_NAME = 3, CHANNEL_NAME = 5 };

/* Reads the `{ name = }` that may be at `index`. Returns the stack index of the name, or 0. May raise. */
int read_name_option(lua_State *L, int index);
/* Gives the value on top the name at that index, unless that is 0. */
void name_keep(lua_State *L, int name, int user_value);
/* NULL if it has none. Valid while the value is. Never raises, and needs two stack slots. */
const char *name_at(const struct vm *vm, lua_State *L, int index);

/* Pushes `kind "name"`, or with NULL the kind alone. May raise. */
const char *label_push(lua_State *L, const char *kind, const char *name);

/* The method `name` of all of them. */
int method_name(lua_State *L);

/* NULL if it has none. Valid while the object is. */
const char *object_name(const struct corort *rt, const struct object *object);
const char *object_kind_name(const struct corort *rt, const struct object *object);
/* Writes "file:line: " for where it is now, or nothing. */
void object_where(const struct corort *rt, const struct object *object, char where[WHERE_SIZE]);

void words_add(char text[WHERE_SIZE], const char *format, ...);
/* Its name, or else where it was started. */
void words_add_object(const struct corort *rt, char *text, const struct object *target);
/* Its kind, and its name or else where it was started. */
void words_add_actor(const struct corort *rt, char *text, const struct object *actor);
/* Until its deadline. */
void words_add_time_left(char *text, const struct node *node);
/* The same, or the pass that it is queued for. */
void words_add_time(char *text, const struct node *node);

/* What the handle of something cancelled remembers of it, so that an error can name it once it is gone. It is
 * kept where the results would be, and usually takes no allocation. */

/* Each is for the handle on top, and keeps an tombstone that is there already. The first never raises. `name`
 * is a stack index, or 0. */
void tombstone_write(struct corort *rt, lua_State *L, struct object *object);
void tombstone_write_at_birth(struct corort *rt, lua_State *L, int name, enum node_kind kind);

/* Pushes a sentence on the cancelled handle or promise at `index`. May raise. */
const char *tombstone_push(struct corort *rt, lua_State *L, int index);

/* Gives that of the handle or promise on top to an object which it is about to cancel. May raise. */
void tombstone_pass_on(struct corort *rt, lua_State *L, struct object *object);

#endif
