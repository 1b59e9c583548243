/* What the library keeps in any Lua state, a runtime's or a worker's, and the small tools that all bindings
 * use. Every function that scripts can call has the vm's userdata as its first upvalue. */
#ifndef CORORT_LUA_VM_VM_H
#define CORORT_LUA_VM_VM_H

#include "base/compiler.h"
#include "lua/vm/guard.h"
#include "lua/vm/version.h"
#include "scheduler/node.h"
#include "work/hub.h"
#include "work/system.h"

#include <corort/corort.h>

/* The host's hook for spans of time. Without one, nothing reads the clock. */

struct trace {
    void (*hook)(void *user, const corort_span *span);
    void *user;
    uint64_t accounted;   /* the nanoseconds that finished spans and the hook have taken themselves */
    struct cause *causes; /* by node; see runtime/causes.h */
    size_t cause_count;
    uint64_t last_turn,
        last_turn_at; /* the id of the last task or callback to run, and a moment in that span */
};

/* Where a span began. `start` is 0 if there was no hook. */
struct trace_mark {
    uint64_t start, accounted;
};

static inline struct trace_mark trace_start(const struct trace *trace) {
    return UNLIKELY(trace->hook) ? (struct trace_mark){system_now(), trace->accounted}
                                 : (struct trace_mark){0};
}

/* Gives the hook, which there must be, a span of this thread that ends now. Fills in its times. */
void trace_finish(struct trace *trace, corort_span *span, struct trace_mark mark);

static inline void trace_span(struct trace *trace, corort_span_kind kind, const char *name,
                              struct trace_mark mark) {
    if (UNLIKELY(trace->hook) && mark.start)
        trace_finish(trace, &(corort_span){.kind = kind, .name = name, .what = "runtime"}, mark);
}

/* The kinds of userdata. Those before TYPE_SCOPE are handles. */
enum type {
    TYPE_HANDLE,
    TYPE_THREADED,
    TYPE_OF_KIND, /* plus its number, for a kind of node that has methods of its own */
    TYPE_SCOPE = TYPE_OF_KIND + NODE_SCOPE,
    TYPE_INSTRUCTION,
    TYPE_SIGNAL,
    TYPE_CHANNEL,
    TYPE_PROMISE,
    TYPE_BUFFER,
    TYPE_SHARE,
    TYPE_FEED,
    TYPE_FAILURE,
    TYPE_OF_PART, /* one that an optional part defines */
    TYPE_OTHER
};
_Static_assert(NODE_SCOPE == NODE_KIND_COUNT - 1, "scopes are the last kind");

#define HANDLE_TYPE(kind) ((enum type)(TYPE_OF_KIND + (kind)))

enum { TYPE_SLOTS = 64 };
_Static_assert(TYPE_OTHER <= TYPE_SLOTS / 2, "the table of types must stay sparse");

/* Places on the stack of the store, a coroutine that never runs. Reading one neither hashes nor allocates. */
enum kept {
    KEPT_ANCHORS = 1,  /* values that C refers to by number */
    KEPT_HANDLES,      /* by node */
    KEPT_LOOSE,        /* by node, weakly */
    KEPT_EXPOSED,      /* the coroutines of tasks that a script has seen, weakly */
    KEPT_STACKS,       /* by coroutine, weakly; see foreign_resume.c */
    KEPT_PROXIES,      /* by shared object, weakly */
    KEPT_NAMES,        /* the record of each value that crosses by name, weakly; see share/records.h */
    KEPT_C_NAMES,      /* the same for C functions */
    KEPT_MODULES,      /* records by name, weakly */
    KEPT_RECORDS,      /* in the order of their loads, weakly */
    KEPT_PORTABLES,    /* records by name */
    KEPT_CHUNKS,       /* of the modules that are being loaded, by name */
    KEPT_SOURCES,      /* the chunks of modules, by file, weakly */
    KEPT_CODE,         /* dumps by function, weakly */
    KEPT_LOADED_CODE,  /* functions by dump, weakly */
    KEPT_GROUPS,       /* by name */
    KEPT_SERVICES,     /* by name */
    KEPT_SKIPPABLE,    /* the instruction that a node waits for, by node */
    KEPT_POSTPONED,    /* promises whose callbacks were too deep to call */
    KEPT_BUILTINS,     /* the built-in Lua functions that have been loaded, by name */
    KEPT_HOOKS,        /* weakly; see hook_loans.h */
    KEPT_RESETS,       /* what built-in parts have asked rt.reset to call */
    KEPT_CALLERS,      /* functions that have started things lately, weakly; see sites.h */
    KEPT_CHOICES,      /* see choices.h */
    KEPT_DECLARATIONS, /* by metatable, weakly; see share/declarations.h */
    KEPT_STATES,       /* see vm_add_state */
    KEPT_REPLACED,     /* Lua's own functions that the library stands in for */
    KEPT_ON_ERROR,     /* this and those after it start as nil */
    KEPT_LIBRARY,      /* what `require "corort"` returns */
    KEPT_DRIVER,
    KEPT_PACKAGE,
    KEPT_PATH_KEY, /* these two strings are quicker to push than to find */
    KEPT_CPATH_KEY,
    KEPT_PATH, /* what was under them when the last job started */
    KEPT_CPATH,
    KEPT_LOADED, /* package.loaded */
    KEPT_REQUIRE,
    KEPT_RANDOMSEED,
    KEPT_LAST_FAILURE, /* the last one that was raised in a waiter */
    KEPT_CATCHER,      /* the task of rt.run */
    KEPT_CAUGHT,       /* the first failure that nothing handled meanwhile */
    KEPT_TEXT,         /* the last text that was returned to C */
    KEPT_METATABLES,
};

struct vm {
    struct guard guard;
    bool closed;
    bool finalizing;   /* it is closing from a finalizer, so being in one is no objection */
    bool in_finalizer; /* one that the library has called itself, of which Lua does not know */
    bool has_exposed;
    lua_State *main, *store;
    lua_State *scripts_thread; /* the innermost coroutine that a script resumed itself */
    struct heap *heap;
    struct hub *hub;
    struct corort *runtime; /* NULL on a worker */
    struct corort_job *job; /* the one that a worker is running */
    bool blocked;           /* the worker's last yield was for a channel */
    size_t unseen_bytes;    /* of the buffers and channels that it has been given */
    struct copier *copier;
    int hook_loans; /* that are under way; see hook_loans.h */
    /* What some places of the store have, if there are shortcuts, and else a table that is empty. */
    struct raw_table *tables[KEPT_METATABLES + TYPE_OTHER];
    /* A hash table by address. */
    const void *metatables[TYPE_SLOTS];
    uint8_t types[TYPE_SLOTS];
};
_Static_assert(offsetof(struct vm, guard) == 0, "a state's vm is found through its guard");

/* What a module adds to the library. Any field may be NULL. */
struct bindings {
    const luaL_Reg *functions;
    const luaL_Reg *scope_methods;
    /* Defines types and constants, with the library's table on top. May raise. */
    void (*open)(lua_State *L);
};

/* NULL without memory. Unless `fixed_seed` is NULL, it is as vm_new_fixed_state. */
lua_State *vm_new_state(struct heap *heap, bool *fixed_seed);

/* Sets up the vm at the start of the userdata on top of the stack, which has one user value. */
void vm_open(lua_State *L, struct vm *vm);
/* Takes it out of a state that lives on. Never raises. */
void vm_close(lua_State *L, struct vm *vm);

/* Pops a value into a place of the store. */
void vm_keep(struct vm *vm, lua_State *L, int place);

/* Pops a value into a new place of the store, and returns that place. May raise. */
int vm_add_slot(struct vm *vm, lua_State *L);
/* Pushes a new table whose __mode is `mode`. May raise. */
void vm_push_weak_table(lua_State *L, const char *mode);

static inline bool vm_is_in_finalizer(const struct vm *vm, lua_State *L) {
    return vm->in_finalizer || lua_gc(L, LUA_GCISRUNNING) < 0;
}

/* Raises if the runtime is closed, or if a finalizer is running. */
void vm_check_usable(lua_State *L, const struct vm *vm);
struct vm *vm_check_slowly(lua_State *L);

/* Zeroed memory for one module's own state, which lasts until vm_close. May raise. */
void *vm_add_state(struct vm *vm, lua_State *L, size_t size);

/* Puts `function` in the place of a function of one of Lua's libraries, if the state has that. With
 * `only_for`, any other function that it finds there stays. May raise. */
void vm_replace(struct vm *vm, lua_State *L, const char *library, const char *name, lua_CFunction function,
                lua_CFunction only_for);
/* Puts back all that vm_replace has replaced, for a state that outlives the runtime. May raise. */
void vm_undo_replacements(struct vm *vm, lua_State *L);

/* For a function that stands in for one of Lua's, which is its second upvalue: calls that, and returns as it.
 */
int vm_call_replaced(lua_State *L);

/* Adds functions to the table on top of the stack. */
void vm_add_functions(lua_State *L, const luaL_Reg *functions);
/* Each list of methods may be NULL. */
void vm_define_type(lua_State *L, enum type type, const char *name, const luaL_Reg *metamethods,
                    const luaL_Reg *methods, const luaL_Reg *more_methods);

/* For the userdata on top. */
void vm_set_type(const struct vm *vm, lua_State *L, enum type type);
enum type vm_type_slowly(const struct vm *vm, lua_State *L, int index);
_Noreturn void vm_refuse_type(const struct vm *vm, lua_State *L, int index, enum type type);

/* If the error on top is the memory limit's doing, replaces it with one that says so and where. */
bool vm_explain_memory(const struct vm *vm, lua_State *L, lua_State *thread);

/* Tells the collector of memory that it cannot see but can free. */
void vm_add_pressure(struct vm *vm, lua_State *L, size_t bytes);

/* NULL if the state has none. Needs one stack slot. */
static inline struct vm *vm_find(lua_State *L) {
    return (struct vm *)guard_find(L);
}

static inline void vm_push(lua_State *L) {
    guard_push(L);
}

static inline struct vm *vm_of(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(1));
}

/* The usual caller is a task or work half that could yield, and so is in no finalizer. Finding its vm this
 * way costs a fifth of asking Lua. NULL for any other caller. */
static ALWAYS_INLINE struct vm *vm_of_yielder(lua_State *L) {
    struct guard *guard = RELAXED_LOAD(guard_of_thread);
    if (UNLIKELY(!guard || guard->yielder != L || !thread_can_yield(L))) return NULL;
    return CONTAINER_OF(guard, struct vm, guard);
}

/* The vm of a function that scripts call. Raises as vm_check_usable. */
static ALWAYS_INLINE struct vm *vm_check(lua_State *L) {
    struct vm *vm = vm_of_yielder(L);
    return LIKELY(vm && !vm->closed) ? vm : vm_check_slowly(L);
}

static inline void vm_push_kept(const struct vm *vm, lua_State *L, int place) {
    lua_pushvalue(vm->store, place);
    lua_xmove(vm->store, L, 1);
}

static inline bool type_is_handle(enum type type) {
    return type < TYPE_SCOPE;
}

/* Pushes a zeroed userdata. */
static ALWAYS_INLINE void *vm_new(struct vm *vm, lua_State *L, enum type type, size_t size, int user_values) {
    void *data = memset(lua_newuserdatauv(L, size, user_values), 0, size);
    struct raw_table *metatable = vm->tables[KEPT_METATABLES + type];
    if (!SHORTCUTS_ARE_BUILT || UNLIKELY(!raw_try_set_metatable(L, metatable))) vm_set_type(vm, L, type);
    return data;
}

/* Where the metatable is, or else an empty slot. */
static ALWAYS_INLINE size_t vm_type_slot(const struct vm *vm, const void *metatable) {
    size_t slot = (uintptr_t)metatable / CACHE_LINE % TYPE_SLOTS;
    while (vm->metatables[slot] != metatable && vm->metatables[slot]) slot = (slot + 1) % TYPE_SLOTS;
    return slot;
}

static ALWAYS_INLINE enum type vm_type(const struct vm *vm, lua_State *L, int index) {
    const struct raw_userdata *userdata = raw_object(L, index, RAW_USERDATA);
    return userdata ? vm->types[vm_type_slot(vm, userdata->metatable)] : vm_type_slowly(vm, L, index);
}

static ALWAYS_INLINE void *vm_check_type(const struct vm *vm, lua_State *L, int index, enum type type) {
    if (UNLIKELY(vm_type(vm, L, index) != type)) vm_refuse_type(vm, L, index, type);
    return lua_touserdata(L, index);
}

/* Lua's values as a host sees them. */

/* A string points into Lua's. */
corort_value vm_plain_value(lua_State *L, int index);

#endif
