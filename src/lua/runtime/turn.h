/* Turns. A turn runs a script on behalf of an object: a task up to its next wait, a callback, or a cleanup.
 *
 * During a turn, rt->context says whose turn it is, and the guard can stop the script. No error escapes from
 * a turn. Turns nest, and each keeps the state to restore in a record on the C stack:
 *
 *     struct turn_record record;
 *     turn_begin(rt, &record, object, L, TURN_OF_CALLBACK);
 *     ... run the script, in a protected call or a coroutine ...
 *     turn_end(rt, &record);
 *
 * A turn is "observed" while rt->observed is set. It then takes a slower path, which serves the watchdog, the
 * trace hook, debug hooks and the parts' end_turn hooks. */
#ifndef CORORT_LUA_RUNTIME_TURN_H
#define CORORT_LUA_RUNTIME_TURN_H

#include "lua/runtime/runtime.h"
#include "lua/vm/errors.h"

/* Whose code a turn runs. */
enum turn_sort {
    TURN_OF_TASK,
    TURN_OF_CALLBACK,
    TURN_OF_LIBRARY, /* The library's own work, which may call scripts. */
    TURN_OF_BATCH,   /* That of several tasks, each of which is a member. */
};

/* A record holds what turn_end must restore. */
struct turn_record {
    struct context context;
    lua_State *active, *yielder;
    bool observed;    /* The fields below are set only if this is true. */
    bool watching;    /* The turn must call watchdog_unwatch. */
    bool tells_parts; /* The turn must call the parts' end_turn hooks. */
    struct trace_mark mark;
    lua_State *borrower; /* The coroutine that was lent a debug hook, or NULL. */
};

/* These two are the slow paths of turn_begin and turn_end. */
void turn_observe_start(struct corort *rt, struct turn_record *record, lua_State *thread,
                        enum turn_sort sort);
void turn_observe_end(struct corort *rt, struct turn_record *record);

/* While runtime_is_inspected, call these two around each member of a batch that shares the current turn. The
 * member is the context's `self`, and gets its own span and debug hook. If a member raises, turn_end also
 * ends that member. */
void turn_begin_member(struct corort *rt, lua_State *thread);
void turn_end_member(struct corort *rt);

/* Makes the callbacks of the handle on top run with L's debug hook. May raise. */
void turn_note_hook(struct corort *rt, lua_State *L);

/* Sets the debug hook that all turns share, or removes it if `hook` is zeroed. L is the running coroutine. */
void turns_set_hook(struct corort *rt, lua_State *L, struct script_hook hook);

/* Gives all turns the hook that rt.set_hook had set when the restored snapshot was taken, since its function
 * is in the snapshot too. A host's hook stays. */
void turns_restore_hook(struct corort *rt, lua_State *L);

/* Sets rt->observed anew, after an observer has come or gone. */
void turns_note_observers(struct corort *rt);

extern const struct bindings HOOK_LIBRARY;

/* Begins a turn of `self`. The script will run on `thread`. */
static ALWAYS_INLINE void turn_begin(struct corort *rt, struct turn_record *record, struct object *self,
                                     lua_State *thread, enum turn_sort sort) {
    struct guard *guard = &rt->vm.guard;
    record->context = rt->context;
    record->active = RELAXED_LOAD(guard->active);
    record->yielder = guard->yielder;
    record->observed = false;
    rt->context = (struct context){.self = self,
                                   .task = sort == TURN_OF_TASK ? self : NULL,
                                   .outer = &record->context,
                                   .is_library_turn = sort == TURN_OF_LIBRARY};
    if (UNLIKELY(rt->observed)) turn_observe_start(rt, record, thread, sort);
    guard->yielder = NULL;
    guard_enter(guard, thread);
}

static ALWAYS_INLINE void turn_end(struct corort *rt, struct turn_record *record) {
    guard_leave(&rt->vm.guard, record->active);
    if (UNLIKELY(record->observed)) turn_observe_end(rt, record);
    rt->context = record->context;
    rt->vm.guard.yielder = record->yielder;
}

/* Callbacks that follow each other may share a turn, unless the guard or an observer must tell them apart. */
static ALWAYS_INLINE bool turn_may_be_handed_on(struct corort *rt) {
    return !RELAXED_LOAD(rt->vm.guard.attention) && !runtime_is_inspected(rt);
}

/* Makes the current turn that of `next`, which gets a whole time limit and budget of its own. */
static ALWAYS_INLINE void turn_hand_on(struct corort *rt, struct object *next) {
    rt->context.self = next;
    rt->context.budget_start = 0;
    guard_restart(&rt->vm.guard, guard_depth(&rt->vm.guard));
}

/* Calls the function below the top `arguments` values as a callback of `self`, which the caller must have
 * pinned. If the call fails, this returns false and leaves one value: a failure, or the bare error if there
 * is no memory. */
bool turn_call(struct corort *rt, lua_State *L, struct object *self, int arguments, int results);

/* Does as turn_call, but in a library turn. Traces name the turn by the kind's `library_turn`. */
bool turn_call_for_library(struct corort *rt, lua_State *L, struct object *self, int arguments, int results);

/* Calls a C function in a library turn, with the top `arguments` values and no results. The function gets
 * `context` from vm_take_context. It fails as turn_call does. */
bool turn_call_c_function(struct corort *rt, lua_State *L, struct object *self, lua_CFunction function,
                          void *context, int arguments);

/* These two are parts of turn_pcall. */
int turn_capture_failure(lua_State *L);
void turn_fail_call(struct corort *rt, lua_State *L, bool has_error, int results);

static ALWAYS_INLINE void turn_push_handler(lua_State *L) {
    lua_pushcfunction(L, turn_capture_failure);
}

/* Makes the call of turn_call in a turn that has begun. The caller has pushed a handler at the index
 * `handler`, which serves for any number of calls. */
static ALWAYS_INLINE bool turn_pcall(struct corort *rt, lua_State *L, int arguments, int results,
                                     int handler) {
    bool has_error = lua_pcall(L, arguments, results, handler) != LUA_OK;
    /* A stopped call must fail. It can seem to succeed if the callback is pcall itself, which catches the
     * guard's error. */
    bool failed = has_error || guard_is_tripped(&rt->vm.guard);
    if (UNLIKELY(failed)) turn_fail_call(rt, L, has_error, results);
    return !failed;
}

static inline bool turn_may_nest(struct corort *rt) {
    return guard_depth(&rt->vm.guard) < (int)rt->scheduler.settings.max_depth;
}

/* Raises if one more nested turn would exceed max_depth. `what` names the caller in the message. */
void turn_check_depth(struct corort *rt, lua_State *L, const char *what);

/* Returns the name for an object's span: its own name, or else its site, or else its kind. The result may
 * point to `text`. */
const char *trace_name(const struct corort *rt, const struct object *object, char text[WHERE_SIZE]);

/* ---- Causes ----
 *
 * A cause says what led to a resume, so that a trace can draw an arrow. Use these functions only while there
 * is a trace hook. They never raise: if there is no memory, the arrow is left out. */

struct cause {
    const char *what; /* NULL means that there is no cause. */
    uint64_t at, thread;
    uint32_t generation; /* The generation of the node that the cause was given to. */
};

/* Returns a cause that happens now, on this thread. */
struct cause cause_now(const char *what);

/* Stores the cause of the node's next resume, replacing any earlier cause. */
void cause_give(struct corort *rt, const struct node *node, struct cause cause);

/* Gives the cause to each node in a list of waiters. */
void cause_give_to_all(struct corort *rt, const struct list *waiters, struct cause cause);

/* Returns the cause that the node was last given, and forgets it. */
struct cause cause_take(struct corort *rt, const struct node *node);

/* Frees the stored causes. */
void causes_close(struct corort *rt);

#endif
