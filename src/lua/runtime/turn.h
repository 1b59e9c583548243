/* Running a script on behalf of an object: a task up to its next wait, a callback, or a cleanup. A
 * turn says whose it is and can be stopped by the guard, and no error gets out of it. */
#ifndef CORORT_LUA_RUNTIME_TURN_H
#define CORORT_LUA_RUNTIME_TURN_H

#include "lua/runtime/runtime.h"
#include "lua/vm/errors.h"

/* What led to each resume, for the arrows of a trace. These are for while there is a trace hook. None raises:
 * without memory, an arrow is left out. */

struct cause {
    const char *what; /* NULL: none */
    uint64_t at, thread;
    uint32_t generation; /* of the node that it is for */
};

/* One of this thread. */
struct cause cause_now(const char *what);

void cause_give(struct corort *rt, const struct node *node, struct cause cause);
void cause_give_to_all(struct corort *rt, const struct list *waiters, struct cause cause);
/* The last that a node was given, once. */
struct cause cause_take(struct corort *rt, const struct node *node);

void causes_close(struct corort *rt);

/* What a turn puts back when it ends. */
struct turn_record {
    struct context context;
    lua_State *active, *yielder;
    bool observed; /* the rest is set only then */
    bool watching, tells_parts;
    struct trace_mark mark;
    lua_State *borrower; /* of a debug hook, or NULL */
};

void turn_observe_start(struct corort *rt, struct turn_record *record, const struct object *self,
                        lua_State *thread);
void turn_observe_end(struct corort *rt, struct turn_record *record);

/* Around each member of a row that shares the present turn, while runtime_is_inspected. A member is the
 * context's `self`, and gets its own span and debug hook. The turn's end also ends one that has raised. */
void turn_begin_member(struct corort *rt, lua_State *thread);
void turn_end_member(struct corort *rt);

/* Has callbacks for the handle on top run with L's debug hook. May raise. */
void turn_note_hook(struct corort *rt, lua_State *L);

/* `thread` is where the script will run. */
static ALWAYS_INLINE void turn_begin(struct corort *rt, struct turn_record *record, struct object *self,
                                     lua_State *thread) {
    struct guard *guard = &rt->vm.guard;
    record->context = rt->context;
    record->active = RELAXED_LOAD(guard->active);
    record->yielder = guard->yielder;
    record->observed = false;
    if (UNLIKELY(rt->observed)) turn_observe_start(rt, record, self, thread);
    rt->context = (struct context){.self = self, .outer = &record->context};
    guard->yielder = NULL;
    guard_enter(guard, thread);
}

static ALWAYS_INLINE void turn_end(struct corort *rt, struct turn_record *record) {
    guard_leave(&rt->vm.guard, record->active);
    if (UNLIKELY(record->observed)) turn_observe_end(rt, record);
    rt->context = record->context;
    rt->vm.guard.yielder = record->yielder;
}

/* Calls the function under the top `arguments` values as a callback of `self`, which the caller has pinned.
 * If it fails, returns false and leaves one value: a failure, or without memory the bare error. */
bool turn_call(struct corort *rt, lua_State *L, struct object *self, int arguments, int results);
/* The same for a function of the library's, which traces show as the kind's chore. */
bool turn_call_for_library(struct corort *rt, lua_State *L, struct object *self, int arguments, int results);
/* The same for a C function of the library's, which gets `context` as vm_pcall gives it. */
bool turn_protect(struct corort *rt, lua_State *L, struct object *self, lua_CFunction function, void *context,
                  int arguments);

/* Raises if one more level would pass max_depth. */
void turn_check_depth(struct corort *rt, lua_State *L, const char *what);

/* An object's name, or else its site or kind, for a span. */
const char *trace_name(const struct corort *rt, const struct object *object, char text[WHERE_SIZE]);

#endif
