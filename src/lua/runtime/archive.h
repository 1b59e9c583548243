/* Describes a node, or one of the library's userdata, as a list of Lua values, and makes it again from such a
 * list. The list is a "record". docs/save-format.md says what each record holds, and must agree with the
 * code.
 *
 * One function serves both directions, so that the two cannot drift apart:
 *
 *     timer->length = archive_number(archive, timer->length, 0, INFINITY);
 *
 * While saving, this appends the length to the record and returns it. While loading, it returns the record's
 * next value, and raises unless that is a number within the bounds. A record may have been altered in any
 * way, so whatever a kind relies on must be checked as it loads.
 *
 * Every function here may raise. */
#ifndef CORORT_LUA_RUNTIME_ARCHIVE_H
#define CORORT_LUA_RUNTIME_ARCHIVE_H

#include "lua/runtime/runtime.h"

struct archive {
    struct corort *rt;
    lua_State *L;
    int record;           /* A stack index. */
    lua_Integer position; /* How many values have been written or read. */
    bool loading;
    const struct object *object; /* What a refusal names, or NULL. */
};

/* ---- Single values ---- */

/* Pops a value while saving, and pushes one while loading. It may be nil. */
void archive_value(struct archive *archive);

int64_t archive_integer(struct archive *archive, int64_t value, int64_t least, int64_t most);

/* NaN passes only if both bounds are infinite. */
double archive_number(struct archive *archive, double value, double least, double most);

bool archive_flag(struct archive *archive, bool value);

/* Stores an index in `names`, which ends with NULL, as that name. So the order of an enum can change. */
int archive_name(struct archive *archive, int value, const char *const names[]);

static inline flicks archive_time(struct archive *archive, flicks value) {
    return archive_integer(archive, value, -FLICKS_NEVER, FLICKS_NEVER);
}

/* Stores the anchor's value, or nil for no anchor. */
void archive_anchor(struct archive *archive, anchor *number);

/* Stores a user value of the userdata at the absolute `index`. */
void archive_user_value(struct archive *archive, int index, int user_value);

/* Does the same for a name, which must be a string or nil. */
void archive_user_name(struct archive *archive, int index, int user_value);

/* ---- Several values ---- */

/* Stores the length of what follows. A loop over it must read something in each turn. */
static inline lua_Integer archive_count(struct archive *archive, lua_Integer count) {
    return (lua_Integer)archive_integer(archive, count, 0, INT32_MAX / 4);
}

/* Works as archive_value does, for packed values (vm/pack.h). */
enum pack archive_pack(struct archive *archive, enum pack pack);

/* Works as archive_value does, for a list of watchers (ending.h) or nil. A host's watchers are left out. */
void archive_watchers(struct archive *archive);

/* Stores how the handle or promise at the absolute `index` has ended. It must not be active. */
void archive_outcome(struct archive *archive, int index, enum status status);

/* Stores the wait of a task or an entry, apart from its place in a list or a queue. While saving, `wait` and
 * the subject on top, which is popped, stand in for the waiter's own. */
void archive_wait(struct archive *archive, struct object *waiter, enum wait wait);

/* ---- Refusing ---- */

/* While loading, raises the error for a damaged save unless `holds` is true. */
void archive_expect(const struct archive *archive, bool holds);

/* Returns whether the value on top has one of the types whose bits are set. */
static inline bool archive_has_type(const struct archive *archive, uint32_t types) {
    return types >> vm_type(&archive->rt->vm, archive->L, -1) & 1;
}

enum { ANY_HANDLE = (1 << TYPE_SCOPE) - 1 };

/* Raises the error for something that cannot be saved; see vm_raise_refusal. */
_Noreturn void archive_refuse(const struct archive *archive, const char *what, bool passes);

/* ---- Types of userdata ---- */

struct saved_type {
    /* Pushes a blank userdata, which must be safe to use even if `persist` is never called. */
    void (*make)(struct corort *rt, lua_State *L, enum type type);
    /* Saves or loads the userdata at the absolute `index`. It must not look inside other values. */
    void (*persist)(struct archive *archive, int index);
};

/* HANDLE_SAVED_TYPE serves every type of handle, and scopes. It stores only a handle that has ended. */
extern const struct saved_type HANDLE_SAVED_TYPE, FAILURE_SAVED_TYPE, INSTRUCTION_SAVED_TYPE;

#endif
