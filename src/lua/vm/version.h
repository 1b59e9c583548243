/* Lua's headers, and everything that differs between versions of Lua. No other file tests the version. */
#ifndef CORORT_LUA_VM_VERSION_H
#define CORORT_LUA_VM_VERSION_H

#include "base/compiler.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdint.h>

#if LUA_VERSION_NUM < 504 || LUA_VERSION_NUM > 505 || LUA_VERSION_RELEASE_NUM < 50404
#error "corort needs Lua 5.4.4 or a later 5.4, or Lua 5.5"
#endif

#ifdef LUAI_MAXSTACK
enum { VM_MOST_STACK = LUAI_MAXSTACK };
#else
enum { VM_MOST_STACK = 1000000 }; /* Lua 5.5 does not publish its limit. */
#endif

/* True if coroutine.close accepts the running coroutine, which is then also its default argument. */
enum { VM_CLOSES_RUNNING = LUA_VERSION_NUM >= 505 };

/* True if a traceback looks for a function among the modules even where its call has a name. */
enum { VM_PREFERS_MODULE_NAMES = LUA_VERSION_NUM < 505 };

/* True if a long string remembers the allocator that made it. */
#define VM_STRINGS_KEEP_ALLOCATOR (LUA_VERSION_NUM >= 505)

/* These are the differences in Lua's private structs; see layout.h. */
enum {
    VM_SPLITS_ARRAYS = LUA_VERSION_NUM >= 505, /* An array part keeps its values and tags apart. */
    VM_STATUS_BYTE = LUA_VERSION_NUM >= 505,   /* The index of the status in raw_thread.flags. */
    VM_THREAD_FLAGS = LUA_VERSION_NUM >= 505 ? 2 : 4
};

/* These are the differences that only reloads and saves need; see live/calls.h. */
enum {
    VM_LIST_COUNT_BITS = LUA_VERSION_NUM >= 505 ? 6 : 8, /* The width of the count in SETLIST. */
    VM_SELF_KEY_IS_CONSTANT = LUA_VERSION_NUM >= 505,
    VM_HAS_VARARG_TABLES = LUA_VERSION_NUM >= 505,
    VM_PAIRS_RESULTS = LUA_VERSION_NUM >= 505 ? 4 : 3,
    /* How far above a `for`'s first register it has its control variable, and its value to close. */
    VM_ITERATOR_CONTROL = LUA_VERSION_NUM >= 505 ? 3 : 2,
    VM_ITERATOR_CLOSING = LUA_VERSION_NUM >= 505 ? 2 : 3,
    VM_TABLE_METATABLE = LUA_VERSION_NUM < 505, /* The index of the metatable in raw_whole_table.more. */
    VM_ITERATOR_CALLEE =
        LUA_VERSION_NUM >= 505 ? 3 : 4, /* How far above a `for`'s state its iterator is called. */
};

/* The last field of a call's record says how many results the caller wants, and whether the call is a pcall
 * or a tail call. A pcall that is closing variables also has the status of the error that it has caught. A
 * call is unusual if it is a C function's that has <close> slots, or if it is using __lt in place of __le.
 */
#if LUA_VERSION_NUM >= 505
typedef uint32_t vm_call_status;

static inline bool vm_call_is_protected(vm_call_status status) {
    return status >> 21 & 1;
}

static inline bool vm_call_is_tail(vm_call_status status) {
    return status >> 22 & 1;
}
static inline bool vm_call_is_unusual(vm_call_status status) {
    return status & (1U << 17 | 1U << 18);
}
static inline int vm_call_caught(vm_call_status status) {
    return (int)(status >> 12 & 7);
}
static inline void vm_call_mark(vm_call_status *status, bool is_tail, int caught) {
    *status |= (uint32_t)is_tail << 22 | (uint32_t)caught << 12;
}
static inline void vm_call_set_results(vm_call_status *status, int results) {
    *status = (*status & ~0xFFU) | (uint32_t)(results + 1);
}
#else
typedef struct {
    short results; /* It is -3 - n in a C function that has <close> slots. */
    unsigned short flags;
} vm_call_status;

static inline bool vm_call_is_protected(vm_call_status status) {
    return status.flags >> 4 & 1;
}

static inline bool vm_call_is_tail(vm_call_status status) {
    return status.flags >> 5 & 1;
}
static inline bool vm_call_is_unusual(vm_call_status status) {
    return status.results < LUA_MULTRET || status.flags & (1U << 9 | 1U << 13);
}
static inline int vm_call_caught(vm_call_status status) {
    return status.flags >> 10 & 7;
}
static inline void vm_call_mark(vm_call_status *status, bool is_tail, int caught) {
    status->flags |= (unsigned short)(is_tail << 5 | caught << 10);
}
static inline void vm_call_set_results(vm_call_status *status, int results) {
    status->results = (short)(status->results < LUA_MULTRET ? -3 - results : results);
}
#endif

/* These are Lua's opcodes, in the order of their numbers; see bytecode.h. */
#if LUA_VERSION_NUM >= 505
#define VM_SHIFT_OPCODES(X) X(SHLI) X(SHRI)
#define VM_VARARG_OPCODES(X) X(VARARG) X(GETVARG) X(ERRNNIL)
#else
#define VM_SHIFT_OPCODES(X) X(SHRI) X(SHLI)
#define VM_VARARG_OPCODES(X) X(VARARG)
#endif
/* clang-format off */
#define VM_OPCODES(X) \
    X(MOVE) X(LOADI) X(LOADF) X(LOADK) X(LOADKX) X(LOADFALSE) X(LFALSESKIP) X(LOADTRUE) X(LOADNIL) X(GETUPVAL) \
    X(SETUPVAL) X(GETTABUP) X(GETTABLE) X(GETI) X(GETFIELD) X(SETTABUP) X(SETTABLE) X(SETI) X(SETFIELD) \
    X(NEWTABLE) X(SELF) X(ADDI) X(ADDK) X(SUBK) X(MULK) X(MODK) X(POWK) X(DIVK) X(IDIVK) X(BANDK) X(BORK) \
    X(BXORK) VM_SHIFT_OPCODES(X) X(ADD) X(SUB) X(MUL) X(MOD) X(POW) X(DIV) X(IDIV) X(BAND) X(BOR) X(BXOR) \
    X(SHL) X(SHR) X(MMBIN) X(MMBINI) X(MMBINK) X(UNM) X(BNOT) X(NOT) X(LEN) X(CONCAT) X(CLOSE) X(TBC) X(JMP) \
    X(EQ) X(LT) X(LE) X(EQK) X(EQI) X(LTI) X(LEI) X(GTI) X(GEI) X(TEST) X(TESTSET) X(CALL) X(TAILCALL) \
    X(RETURN) X(RETURN0) X(RETURN1) X(FORLOOP) X(FORPREP) X(TFORPREP) X(TFORCALL) X(TFORLOOP) X(SETLIST) \
    X(CLOSURE) VM_VARARG_OPCODES(X) X(VARARGPREP) X(EXTRAARG)
/* clang-format on */

static inline lua_State *vm_new_bare_state(lua_Alloc allocate, void *user) {
#if LUA_VERSION_NUM >= 505
    return lua_newstate(allocate, user, luaL_makeseed(NULL));
#else
    return lua_newstate(allocate, user);
#endif
}

/* Makes a state whose strings are hashed with `seed`. Returns NULL if out of memory, and always in Lua 5.4,
 * which takes no seed. */
static inline lua_State *vm_new_seeded_state(lua_Alloc allocate, void *user, unsigned seed) {
#if LUA_VERSION_NUM >= 505
    return lua_newstate(allocate, user, seed);
#else
    (void)allocate, (void)user, (void)seed;
    return NULL;
#endif
}

/* Makes the collector do each cycle in a single step. */
static inline void vm_make_collector_atomic(lua_State *L) {
#if LUA_VERSION_NUM >= 505
    lua_gc(L, LUA_GCINC);
    lua_gc(L, LUA_GCPARAM, LUA_GCPSTEPMUL, 0);
#else
    lua_gc(L, LUA_GCINC, 0, 0, 40);
#endif
}

/* Closes a coroutine's <close> variables, and returns the status. An error is left on the coroutine's
 * stack. */
static inline int vm_close_thread(lua_State *thread, lua_State *from) {
#if LUA_VERSION_RELEASE_NUM >= 50406
    return lua_closethread(thread, from);
#elif LUA_VERSION_RELEASE_NUM == 50405
    return lua_resetthread(thread, from);
#else
    (void)from;
    return lua_resetthread(thread);
#endif
}

#ifdef MAY_BE_ABSENT
/* Only the Lua that corort builds for the web has this function; see
 * scripts/cmake/fetch/returning_yield.c. */
MAY_BE_ABSENT int lua_yield_by_returning(lua_State *L, lua_KContext context, lua_KFunction continuation);
#endif

/* Yields no values, from a C function that Lua has just called. The caller must return the result at once. */
static inline int vm_yield_from_call(lua_State *L, lua_KContext context, lua_KFunction continuation) {
#ifdef MAY_BE_ABSENT
    if (lua_yield_by_returning) return lua_yield_by_returning(L, context, continuation);
#endif
    return lua_yieldk(L, 0, context, continuation);
}

/* Pushes `whole` as an integer, or as a float if Lua's integers are too narrow for it. */
static inline void vm_push_whole(lua_State *L, long long whole) {
    if ((lua_Integer)whole == whole)
        lua_pushinteger(L, (lua_Integer)whole);
    else
        lua_pushnumber(L, (lua_Number)whole);
}

/* Converts a number that has no fraction. Returns false if it is out of range. */
static inline bool vm_to_integer(lua_Number number, lua_Integer *integer) {
    /* The least integer is a power of two, so it converts exactly; the greatest would not. */
    if (!(number >= (lua_Number)LUA_MININTEGER && number < -(lua_Number)LUA_MININTEGER)) return false;
    *integer = (lua_Integer)number;
    return true;
}

#if LUA_VERSION_NUM < 505

/* Makes the collector incremental. In Lua 5.4 it also sets the size of a step to 2^bits bytes. */
static inline void vm_set_collector_step(lua_State *L, int bits) {
    lua_gc(L, LUA_GCINC, 0, 0, bits);
}

/* Makes the collector behave as if `kilobytes` more had been allocated. A negative amount is credit, which
 * delays the next step. Give credit only in the middle of a cycle. */
static inline void vm_add_collector_debt(lua_State *L, int kilobytes) {
    lua_gc(L, LUA_GCSTEP, kilobytes);
}

/* Does one step of the collector. Returns whether the step finished a cycle. */
static inline bool vm_step_collector(lua_State *L) {
    return lua_gc(L, LUA_GCSTEP, 0);
}

#else

/* The size is left alone in Lua 5.5. There a step does the same work however much was allocated, so small
 * steps would fall behind when large blocks are allocated. */
static inline void vm_set_collector_step(lua_State *L, int bits) {
    (void)bits;
    lua_gc(L, LUA_GCINC);
}

/* Lua 5.5 accepts no negative debt. However, the work of a step is proportional to the step size and the
 * multiplier, and the next step comes one step size later. So a long step with a tiny multiplier acts as
 * credit. Lua limits the step size. */
static inline void vm_add_collector_debt(lua_State *L, int kilobytes) {
    enum { LONGEST_STEP = 384, LEAST_MULTIPLIER = 2 };
    int length = kilobytes < 0 ? -kilobytes : kilobytes;
    int size =
        lua_gc(L, LUA_GCPARAM, LUA_GCPSTEPSIZE, 1024 * (length < LONGEST_STEP ? length : LONGEST_STEP));
    int multiplier = lua_gc(L, LUA_GCPARAM, LUA_GCPSTEPMUL, kilobytes < 0 ? LEAST_MULTIPLIER : -1);
    lua_gc(L, LUA_GCSTEP, kilobytes < 0 ? 0 : (size_t)kilobytes * 1024);
    lua_gc(L, LUA_GCPARAM, LUA_GCPSTEPSIZE, size);
    lua_gc(L, LUA_GCPARAM, LUA_GCPSTEPMUL, multiplier);
}

static inline bool vm_step_collector(lua_State *L) {
    return lua_gc(L, LUA_GCSTEP, (size_t)0);
}

#endif

/* Returns the address of the record of a call that lua_getstack found. The field is private to Lua. */
static inline const void *vm_call_address(const lua_Debug *frame) {
    return frame->i_ci;
}

#endif
