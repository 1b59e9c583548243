/* The vm: what the library keeps in each Lua state, whether a runtime's or a worker's, and the small tools
 * that all bindings use.
 *
 * The vm is a userdata, and it is the first upvalue of every function that scripts can call. Its user value
 * is the store: a coroutine that never runs, whose stack holds the Lua values that the library keeps. Reading
 * a slot of the store neither hashes nor allocates.
 *
 *     registry --> vm --> store:  1 ..                 the slots of `enum kept`
 *                                 KEPT_METATABLES ..   a metatable for each `enum type`
 *                                 then                 the slots that vm_add_slot has added
 *
 * A function whose name ends in `_slowly` is the slow path of an inline function, here and in the other
 * headers of this folder. */
#ifndef CORORT_LUA_VM_VM_H
#define CORORT_LUA_VM_VM_H

#include "base/compiler.h"
#include "lua/vm/guard.h"
#include "lua/vm/version.h"
#include "scheduler/node.h"
#include "work/hub.h"
#include "work/system.h"

#include <corort/corort.h>

/* ---- Tracing ---- */

/* The host's hook for spans of time. While there is no hook, tracing never reads the clock. */
struct trace {
    void (*hook)(void *user, const corort_span *span);
    void (*start_hook)(void *user, const corort_span *span); /* It may be set only while `hook` is. */
    void *user;
    uint32_t changes; /* How often the hooks have been set. A span that outlasts a change is not reported. */
    uint64_t accounted;   /* Nanoseconds spent in finished spans and the hook, for computing self times. */
    struct cause *causes; /* Indexed by node; see runtime/turn.h. */
    size_t cause_count;
    uint64_t last_turn;    /* The id of the last task or callback that ran. */
    uint64_t last_turn_at; /* A moment within the span of that turn. */
};

/* The beginning of a span. `start` is 0 if there was no hook at the time. */
struct trace_mark {
    uint64_t start, accounted;
    uint32_t changes;
};

/* Begins a span of this thread now, and tells the start hook. `hook` must be set. */
struct trace_mark trace_start(struct trace *trace, corort_span *span);

/* Begins a span of the runtime's own work, if there is a hook. */
static inline struct trace_mark trace_start_runtime(struct trace *trace, corort_span_kind kind,
                                                    const char *name) {
    if (LIKELY(!trace->hook)) return (struct trace_mark){0};
    return trace_start(trace, &(corort_span){.kind = kind, .name = name, .what = "runtime"});
}

/* Returns whether the same hook has been there since the span began. */
static inline bool trace_covers(const struct trace *trace, struct trace_mark mark) {
    return UNLIKELY(trace->hook) && mark.start && mark.changes == trace->changes;
}

/* Ends a span of this thread now: fills in its times and passes it to the hook, which must be set. */
void trace_finish(struct trace *trace, corort_span *span, struct trace_mark mark);

/* Ends a span of the runtime's own work. Does nothing unless there was a hook at both ends of the span. */
static inline void trace_span(struct trace *trace, corort_span_kind kind, const char *name,
                              struct trace_mark mark) {
    if (trace_covers(trace, mark))
        trace_finish(trace, &(corort_span){.kind = kind, .name = name, .what = "runtime"}, mark);
}

/* ---- The vm ---- */

/* The library's types of userdata. The types before TYPE_SCOPE are handles. */
enum type {
    TYPE_HANDLE,
    TYPE_THREADED,
    TYPE_OF_KIND, /* The first of the types for kinds of node with their own methods; see HANDLE_TYPE. */
    TYPE_SCOPE = TYPE_OF_KIND + NODE_SCOPE,
    TYPE_INSTRUCTION,
    TYPE_SIGNAL,
    TYPE_CHANNEL,
    TYPE_PROMISE,
    TYPE_BUFFER,
    TYPE_SHARE,
    TYPE_FEED,
    TYPE_FAILURE,
    TYPE_OF_PART, /* The type that an optional part defines. */
    TYPE_OTHER    /* Any value that is not one of the library's userdata. */
};
_Static_assert(NODE_SCOPE == NODE_KIND_COUNT - 1, "scopes are the last kind");

#define HANDLE_TYPE(kind) ((enum type)(TYPE_OF_KIND + (kind)))

enum { TYPE_SLOTS = 64 };
_Static_assert(TYPE_OTHER <= TYPE_SLOTS / 2, "the table of types must stay sparse");

/* The fixed slots of the store. Each slot before KEPT_ON_ERROR starts as a table, and the others start as
 * nil. weakness_of in vm.c says which tables are weak. */
enum kept {
    KEPT_ANCHORS = 1,   /* Values that C refers to by number; see anchors.h. */
    KEPT_HANDLES,       /* Handles, by node. */
    KEPT_LOOSE,         /* The handles of loose nodes, by node. Weak. */
    KEPT_SPARES,        /* The handles of what the host has started, by node; see runtime/handle.h. */
    KEPT_EXPOSED,       /* The set of the library's coroutines that a script has seen. Weak. */
    KEPT_STACKS,        /* Copies of stacks, by coroutine; see runtime/wait_call.c. Weak. */
    KEPT_CHANNEL_ENDS,  /* This state's ends of shared channels, by channel. Weak. */
    KEPT_NAMES,         /* The record of each value that crosses by name; see share/modules.h. Weak. */
    KEPT_C_NAMES,       /* The record of each C function that crosses by name. Weak. */
    KEPT_MODULES,       /* The records of modules, by name. Weak. */
    KEPT_RECORDS,       /* Records, in the order of their loads. Weak. */
    KEPT_PORTABLES,     /* The records of portable tables, by name. */
    KEPT_CHUNKS,        /* The chunks of the modules that are being loaded, by name. */
    KEPT_SOURCES,       /* The chunks of modules, by file. Weak. */
    KEPT_CODE,          /* Dumped bytecode, by function. Weak. */
    KEPT_LOADED_CODE,   /* Functions, by dumped bytecode. Weak. */
    KEPT_GROUPS,        /* The scopes of groups, by name. */
    KEPT_SERVICES,      /* The scopes of services, by name. */
    KEPT_UNSAVED,       /* The scopes of the services that saves leave out, by name. */
    KEPT_SKIPPABLE,     /* The instruction that a node waits for, by node. */
    KEPT_POSTPONED,     /* Promises whose callbacks were nested too deeply to be called at once. */
    KEPT_BUILTINS,      /* The built-in Lua functions that have been loaded, by name. */
    KEPT_HOOKS,         /* Debug hooks for callbacks; see coroutines.c. Weak. */
    KEPT_RESETS,        /* The functions that built-in modules have asked rt.reset to call. */
    KEPT_CALLERS,       /* Functions that have started nodes recently; see sites.h. Weak. */
    KEPT_CHOICES,       /* The strings in the cache of choices; see anchors.h. */
    KEPT_DECLARATIONS,  /* Declarations of types, by metatable; see share/types.c. Weak. */
    KEPT_IDENTITIES,    /* The tokens of identities, by the name of their type; see share/types.c. */
    KEPT_TOKENS,        /* The token of each userdata that has one. Weak. */
    KEPT_STATES,        /* The blocks that vm_add_state has made. */
    KEPT_REPLACED,      /* Lua's own functions that vm_replace has replaced. */
    KEPT_ON_ERROR,      /* The script's handler of failures. */
    KEPT_LIBRARY,       /* The table that `require "corort"` returns. */
    KEPT_DRIVER,        /* The driver's coroutine. */
    KEPT_PACKAGE,       /* The table `package`. */
    KEPT_PATH_KEY,      /* The string "path". Pushing it from here is faster than interning it. */
    KEPT_CPATH_KEY,     /* The string "cpath". */
    KEPT_PATH,          /* package.path when the last job started. */
    KEPT_CPATH,         /* package.cpath when the last job started. */
    KEPT_LOADED,        /* package.loaded. */
    KEPT_REQUIRE,       /* The function `require`. */
    KEPT_STOCK_REQUIRE, /* Lua's own `require`, whose searches the library sees. */
    KEPT_HOOK,          /* The script hook (hooks.h) that rt.set_hook has set. */
    KEPT_RANDOMSEED,    /* On a worker, math.randomseed. */
    KEPT_LAST_FAILURE,  /* The last failure that was raised in a waiter. */
    KEPT_RUN_TASK,      /* The handle of the task of rt.run. */
    KEPT_RUN_FAILURE,   /* The first failure that nothing handled during rt.run. */
    KEPT_TEXT,          /* The last text that was returned to C. */
    KEPT_METATABLES,    /* The first of the metatables. Add an `enum type` to it. */
};

struct vm {
    struct guard guard;
    bool closed;
    bool finalizing;        /* A finalizer is closing the runtime, so the library may be used inside it. */
    bool in_finalizer;      /* The library itself is calling a finalizer, which Lua does not know. */
    bool has_exposed;       /* KEPT_EXPOSED may have entries. */
    const char *restricted; /* What vm_call_restricted is running, or NULL. */
    lua_State *main, *store;
    lua_State *scripts_thread; /* The innermost coroutine that a script itself has resumed. */
    struct heap *heap;
    struct hub *hub;
    struct corort *runtime; /* NULL on a worker. */
    struct corort_job *job; /* The job that a worker is running. */
    bool blocked;           /* The worker's last yield was to wait for a channel. */
    size_t external_bytes;  /* Estimated bytes in the buffers and channels that the state was given. */
    struct copier *copier;
    int hook_loans; /* The number of hooks that are lent now; see coroutines.h. */
    /* The table in each fixed slot of the store, for fast paths. vm_keep sets an entry to an empty table if
     * the value is not a table, or if there are no shortcuts. */
    struct raw_table *tables[KEPT_METATABLES + TYPE_OTHER];
    /* A hash table from the address of a metatable to its `enum type`. */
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

/* Makes a Lua state that allocates from `heap`. Returns NULL if out of memory. If `fixed_seed` is not NULL,
 * the state is made by vm_new_fixed_state, which sets *fixed_seed. */
lua_State *vm_new_state(struct heap *heap, bool *fixed_seed);

/* Opens the standard libraries whose CORORT_LIB_ bits are set, or all of them for 0. May raise. */
void vm_open_libraries(lua_State *L, unsigned libraries);

/* Sets up `vm`, which is the start of the userdata on top of the stack. The userdata must have one user
 * value. May raise. */
void vm_open(lua_State *L, struct vm *vm);

/* Removes the vm from a state that may outlive it. Never raises. */
void vm_close(lua_State *L, struct vm *vm);

/* Pops a value into a slot of the store. */
void vm_keep(struct vm *vm, lua_State *L, int slot);

/* Pops a value into a new slot of the store, and returns the slot. May raise. */
int vm_add_slot(struct vm *vm, lua_State *L);

/* Pushes a new table whose __mode is `mode`. May raise. */
void vm_push_weak_table(lua_State *L, const char *mode);

static inline bool vm_is_in_finalizer(const struct vm *vm, lua_State *L) {
    return vm->in_finalizer || lua_gc(L, LUA_GCISRUNNING) < 0;
}

/* Works like lua_call, for a script's function that the library calls in the middle of its own work. The
 * function cannot use the library, except for buffers. `what` names it in that error. */
void vm_call_restricted(struct vm *vm, lua_State *L, int arguments, int results, const char *what);
/* Does the same, but returns false, with the error on top, if the function raises. */
bool vm_pcall_restricted(struct vm *vm, lua_State *L, int arguments, int results, const char *what);

/* Raises if the runtime is closed, or if a finalizer or a restricted function is running. */
void vm_check_usable(lua_State *L, const struct vm *vm);
struct vm *vm_check_slowly(lua_State *L);

/* Returns zeroed memory for one module's own state. It lasts until vm_close. May raise. */
void *vm_add_state(struct vm *vm, lua_State *L, size_t size);

/* Replaces library[name] with `function`, if the state has that library and that field. The new function's
 * upvalues are the vm and the old function. If `only_for` is not NULL, the old function must be `only_for`,
 * or it stays. May raise. */
void vm_replace(struct vm *vm, lua_State *L, const char *library, const char *name, lua_CFunction function,
                lua_CFunction only_for);

/* Restores the functions that vm_replace has replaced, for a state that outlives the runtime. May raise. */
void vm_undo_replacements(struct vm *vm, lua_State *L);

/* Calls the replaced function, which is the second upvalue of the running function, with the arguments on the
 * stack. Returns the number of results. */
int vm_call_replaced(lua_State *L);

/* Adds `functions`, which may be NULL, to the table on top of the stack. Each gets the vm as its upvalue. */
void vm_add_functions(lua_State *L, const luaL_Reg *functions);

/* Makes the metatable of `type`. Any list may be NULL, but `more_methods` is used only with `methods`. */
void vm_define_type(lua_State *L, enum type type, const char *name, const luaL_Reg *metamethods,
                    const luaL_Reg *methods, const luaL_Reg *more_methods);

/* Gives the userdata on top of the stack the metatable of `type`. */
void vm_set_type(const struct vm *vm, lua_State *L, enum type type);

enum type vm_type_slowly(const struct vm *vm, lua_State *L, int index);

/* Raises the error for an argument that is not of `type`. */
_Noreturn void vm_refuse_type(const struct vm *vm, lua_State *L, int index, enum type type);

/* If there is a memory limit and the value on top is the memory error, replaces it with a message that gives
 * the limit, and returns true. The message also gives the current line of `thread`, unless that is NULL. */
bool vm_explain_memory(const struct vm *vm, lua_State *L, lua_State *thread);

/* Tells the collector about memory outside Lua's heap that a collection could free. */
void vm_add_pressure(struct vm *vm, lua_State *L, size_t bytes);

/* ---- Inline functions ---- */

/* Returns the state's vm, or NULL if it has none. Needs one stack slot. */
static inline struct vm *vm_find(lua_State *L) {
    return (struct vm *)guard_find(L);
}

/* Pushes the vm's userdata. */
static inline void vm_push(lua_State *L) {
    guard_push(L);
}

/* Returns the vm from the first upvalue of the running C function. */
static inline struct vm *vm_of(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(1));
}

/* Returns the vm if L is the running task or work half and can yield, and otherwise NULL. Such a caller is
 * the usual case, and cannot be in a finalizer. This costs a fifth as much as asking Lua. */
static ALWAYS_INLINE struct vm *vm_of_yielder(lua_State *L) {
    struct guard *guard = RELAXED_LOAD(guard_of_thread);
    if (UNLIKELY(!guard || guard->yielder != L || !thread_can_yield(L))) return NULL;
    return CONTAINER_OF(guard, struct vm, guard);
}

/* Returns the vm, in a function that scripts call. Raises as vm_check_usable does. */
static ALWAYS_INLINE struct vm *vm_check(lua_State *L) {
    struct vm *vm = vm_of_yielder(L);
    return LIKELY(vm && !vm->closed) ? vm : vm_check_slowly(L);
}

static inline void vm_push_kept(const struct vm *vm, lua_State *L, int slot) {
    lua_pushvalue(vm->store, slot);
    lua_xmove(vm->store, L, 1);
}

static inline bool type_is_handle(enum type type) {
    return type < TYPE_SCOPE;
}

/* Pushes a new, zeroed userdata of `type`, and returns its data. May raise. */
static ALWAYS_INLINE void *vm_new(struct vm *vm, lua_State *L, enum type type, size_t size, int user_values) {
    void *data = memset(lua_newuserdatauv(L, size, user_values), 0, size);
    struct raw_table *metatable = vm->tables[KEPT_METATABLES + type];
    if (!SHORTCUTS_ARE_BUILT || UNLIKELY(!raw_try_set_metatable(L, metatable))) vm_set_type(vm, L, type);
    return data;
}

/* Returns the index of `metatable` in vm->metatables, or the index of an empty entry if it is not there. */
static ALWAYS_INLINE size_t vm_type_slot(const struct vm *vm, const void *metatable) {
    size_t slot = (uintptr_t)metatable / CACHE_LINE % TYPE_SLOTS;
    while (vm->metatables[slot] != metatable && vm->metatables[slot]) slot = (slot + 1) % TYPE_SLOTS;
    return slot;
}

static ALWAYS_INLINE enum type vm_type(const struct vm *vm, lua_State *L, int index) {
    const struct raw_userdata *userdata = raw_object(L, index, RAW_USERDATA);
    return userdata ? vm->types[vm_type_slot(vm, userdata->metatable)] : vm_type_slowly(vm, L, index);
}

/* Returns the data of the argument at `index`. Raises unless the argument is of `type`. */
static ALWAYS_INLINE void *vm_check_type(const struct vm *vm, lua_State *L, int index, enum type type) {
    if (UNLIKELY(vm_type(vm, L, index) != type)) vm_refuse_type(vm, L, index, type);
    return lua_touserdata(L, index);
}

/* Returns the value at `index` as the C API presents it. The bytes of a string are Lua's, and not a copy. */
corort_value vm_plain_value(lua_State *L, int index);

#endif
