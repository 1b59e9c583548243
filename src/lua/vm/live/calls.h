/* Moves a waiting call from one function's code into another's, by rewriting its coroutine's stack.
 *
 * A Lua call that waits is in the middle of a call instruction. Its registers end where its callee lies. A
 * move gives it new registers and a new position, and slides everything above it up or down:
 *
 *     before   f | a  b      | g | ...        a and b are the registers, g is the callee
 *     after    F | a  n  b       | g | ...    n is a new local
 *
 * The pointers into the stack follow: the records of the calls above, open upvalues, the list of <close>
 * variables, and the positions that pcall keeps.
 *
 * A call may also wait in a metamethod that one of its other instructions has called. Then the registers that
 * the instruction is working on slide too. */
#ifndef CORORT_LUA_VM_LIVE_CALLS_H
#define CORORT_LUA_VM_LIVE_CALLS_H

#include "lua/vm/bytecode.h"

/* Returns whether all that this folder assumes of Lua's private structs is true. The first call in a process
 * tests that. */
bool live_layout_holds(void);

/* ---- The rest of Lua's structs; see layout.h ---- */

enum {
    RAW_THREAD = LUA_TTHREAD | RAW_COLLECTED,
    RAW_C_CLOSURE = LUA_TFUNCTION | 2 * RAW_VARIANT | RAW_COLLECTED,
    RAW_UPVALUE = (LUA_TTHREAD + 1) | RAW_COLLECTED,
};

struct MAY_ALIAS raw_whole_call {
    struct raw_call head;
    union {
        struct {
            const uint32_t *next_instruction;
            int trap, extra_arguments;
        } lua;
        struct {
            lua_KFunction continuation;
            ptrdiff_t outer_handler; /* In a pcall: the handler to go back to, as an offset in the stack. */
            lua_KContext context;
        } c;
    } as;
    int protected_callee; /* In a pcall: the offset of the called function in the stack. */
    vm_call_status status;
};

struct MAY_ALIAS raw_whole_upvalue {
    void *next;
    unsigned char type, marks;
    struct raw_value *value;
    union {
        struct {
            struct raw_whole_upvalue *next; /* The thread's list goes from the top of its stack down. */
            void *previous; /* The link to this one. With its own type here, GCC 12 crashes under -flto. */
        } open;
        struct raw_value closed;
    } as;
};

struct MAY_ALIAS raw_whole_table {
    struct raw_table head;
    void *more[VM_TABLE_METATABLE + 1]; /* The last is the metatable. */
};

struct MAY_ALIAS raw_c_closure {
    void *next;
    unsigned char type, marks, upvalue_count;
    void *gray;
    lua_CFunction function;
    struct raw_value upvalues[];
};

/* A stack slot that holds a <close> variable has the distance to the one below it. */
struct MAY_ALIAS raw_closable {
    union any_value as;
    unsigned char tag;
    unsigned short distance;
};

static inline unsigned short *raw_distance_at(struct raw_value *slot) {
    return &((struct raw_closable *)slot)->distance;
}

enum { MARK_FINALIZABLE = 1 << 6 }; /* In `marks`: the object's __gc is still to be called. */

static inline void *raw_metatable_of(const struct raw_table *table) {
    return ((const struct raw_whole_table *)table)->more[VM_TABLE_METATABLE];
}

/* Before 5.5, Lua may keep a smaller number in place of a size that is a power of two. */
static inline size_t raw_array_size(const struct raw_table *table) {
    size_t size = table->array_size;
    if (VM_SPLITS_ARRAYS || !(table->lacks & LACKS_ARRAY_SIZE) || !(size & (size - 1))) return size;
    return (size_t)2 << highest_bit(size);
}

/* Returns the closure that a call runs, or NULL if it is a C function's. */
static inline struct raw_closure *raw_closure_of(const struct raw_call *call) {
    return call->previous && call->function->tag == RAW_LUA_FUNCTION ? call->function->as.pointer : NULL;
}

/* Returns the position of the instruction that a Lua call is at. */
static inline int raw_position_of(const struct raw_call *call) {
    const struct raw_prototype *code = raw_closure_of(call)->code;
    return (int)(((const struct raw_whole_call *)call)->as.lua.next_instruction - code->instructions) - 1;
}

/* Pushes any collectable object. */
static inline void raw_push_object(lua_State *L, const void *object) {
    raw_push(L, (union any_value){.pointer = (void *)object},
             ((const struct raw_string *)object)->type | RAW_COLLECTED);
}

/* Returns the first of all objects that have no finalizer to run, or of those that have. Newer ones come
 * first. */
void *raw_first_object(lua_State *L, bool finalizable);

/* ---- Moving a call ---- */

struct call_site {
    int callee;  /* The register of the function that the instruction calls, or -1 if it is no call. */
    int results; /* How many it wants, or LUA_MULTRET. */
};

struct call_site call_site_at(const struct raw_prototype *code, int pc);

enum { MOST_REGISTERS = 256 };

/* This has a bit for each register. */
struct register_set {
    uint32_t bits[MOST_REGISTERS / 32];
};

static inline bool register_set_has(const struct register_set *set, int index) {
    return set->bits[index / 32] >> index % 32 & 1;
}

/* A move may leave a new local without a value, if the new code never reads it. Such a register holds the
 * address of this, so that a later edit cannot take it for a local that is nil. */
extern const char UNSET_REGISTER;

struct register_set call_unset_registers(lua_State *thread, const struct raw_call *call);

/* What a register of the moved call is to hold. If the plan has nothing for it, it becomes unset. */
struct register_plan {
    int from;             /* The old register whose value it takes, or -1. */
    struct raw_value was; /* If `has_value` too: `value` is taken only if the old register holds this. */
    struct raw_value value;
    bool has_value;
    int items, fields; /* If it is a table that is being constructed: what the new code expects room for. */
    bool captured;     /* The new code closes an upvalue that is open on it. */
    bool closable;     /* The new code closes it, as a <close> variable. */
    struct raw_whole_upvalue *cell; /* If this is set and closed, it becomes the register's upvalue. */
    struct raw_prototype *function; /* If this is set, the register gets a new closure of it. */
};

struct call_plan {
    struct raw_prototype *code;
    int pc;
    int old_count, count; /* How many registers the move takes away, and how many it gives. */
    bool is_same_code;    /* The instructions are the same, so the registers stay as they are. */
    struct register_plan registers[];
};

/* Returns whether a waiting call can follow the plan, as far as only the call itself can tell. */
bool call_can_move(lua_State *thread, const struct raw_call *call, const struct call_plan *plan);

/* Makes sure that the thread's stack stays large enough if calls that move make it `growth` slots longer, and
 * reach `reach` slots from its bottom. Returns false if there is no room. */
bool calls_reserve(lua_State *thread, ptrdiff_t reach, ptrdiff_t growth);

/* Returns the upvalue that is open on a slot of the thread's stack, or NULL. */
struct raw_whole_upvalue *thread_find_upvalue(lua_State *thread, const struct raw_value *slot);

/* Does the same, but if there is none, the closed upvalue `spare` becomes that. */
struct raw_whole_upvalue *thread_open_upvalue(lua_State *L, struct raw_value *slot,
                                              struct raw_whole_upvalue *spare);

/* Returns the upvalue that a closure would get if the call made it now. If that would be a new one, the
 * closed upvalue `spare` is opened for it. */
struct raw_upvalue *call_capture(lua_State *thread, const struct raw_call *call, struct raw_capture capture,
                                 struct raw_upvalue *spare);

/* Moves the call, which then runs `closure`. `functions` has a closure, with upvalues of its own, for each
 * register that needs one. It cannot fail. No object may be black, since it uses no write barrier. */
void call_move(lua_State *thread, struct raw_call *call, const struct call_plan *plan,
               struct raw_closure *closure, struct raw_closure *const *functions);

#endif
