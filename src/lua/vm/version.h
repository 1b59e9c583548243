/* Lua's headers, and all that differs between its versions. No other file asks which Lua this is. */
#ifndef CORORT_LUA_VM_VERSION_H
#define CORORT_LUA_VM_VERSION_H

#include "base/compiler.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdbool.h>

#if LUA_VERSION_NUM < 504 || LUA_VERSION_NUM > 505 || LUA_VERSION_RELEASE_NUM < 50404
#error "corort needs Lua 5.4.4 or a later 5.4, or Lua 5.5"
#endif

#ifdef LUAI_MAXSTACK
enum { VM_MOST_STACK = LUAI_MAXSTACK };
#else
enum { VM_MOST_STACK = 1000000 }; /* 5.5 keeps its limit to itself */
#endif

/* Whether coroutine.close takes the running coroutine, which is then its default. */
enum { VM_CLOSES_RUNNING = LUA_VERSION_NUM >= 505 };

/* For layout.h. */
enum {
    VM_SPLITS_ARRAYS = LUA_VERSION_NUM >= 505,
    VM_STATUS_BYTE = LUA_VERSION_NUM >= 505,
    VM_THREAD_FLAGS = LUA_VERSION_NUM >= 505 ? 2 : 4
};

static inline lua_State *vm_new_bare_state(lua_Alloc allocate, void *user) {
#if LUA_VERSION_NUM >= 505
    return lua_newstate(allocate, user, luaL_makeseed(NULL));
#else
    return lua_newstate(allocate, user);
#endif
}

/* NULL where Lua does not take a seed. */
static inline lua_State *vm_new_seeded_state(lua_Alloc allocate, void *user, unsigned seed) {
#if LUA_VERSION_NUM >= 505
    return lua_newstate(allocate, user, seed);
#else
    (void)allocate, (void)user, (void)seed;
    return NULL;
#endif
}

/* Has each cycle of the collector done all at once. */
static inline void vm_make_collector_atomic(lua_State *L) {
#if LUA_VERSION_NUM >= 505
    lua_gc(L, LUA_GCINC);
    lua_gc(L, LUA_GCPARAM, LUA_GCPSTEPMUL, 0);
#else
    lua_gc(L, LUA_GCINC, 0, 0, 40);
#endif
}

/* Closes a coroutine's <close> variables. On an error, leaves it on top of that coroutine. */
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
/* The Lua that corort builds for the web has it: scripts/cmake/fetch/returning_yield.c. */
MAY_BE_ABSENT int lua_yield_by_returning(lua_State *L, lua_KContext context, lua_KFunction continuation);
#endif

/* Yields no values, from a function that Lua has just called. That must return what this does. */
static inline int vm_yield_from_call(lua_State *L, lua_KContext context, lua_KFunction continuation) {
#ifdef MAY_BE_ABSENT
    if (lua_yield_by_returning) return lua_yield_by_returning(L, context, continuation);
#endif
    return lua_yieldk(L, 0, context, continuation);
}

/* As a float if Lua's integers are too narrow for it. */
static inline void vm_push_whole(lua_State *L, long long whole) {
    if ((lua_Integer)whole == whole)
        lua_pushinteger(L, (lua_Integer)whole);
    else
        lua_pushnumber(L, (lua_Number)whole);
}

/* For a number with no fraction. False if it is out of range. */
static inline bool vm_to_integer(lua_Number number, lua_Integer *integer) {
    /* The least integer is a power of two, so it converts exactly; the greatest would not. */
    if (!(number >= (lua_Number)LUA_MININTEGER && number < -(lua_Number)LUA_MININTEGER)) return false;
    *integer = (lua_Integer)number;
    return true;
}

#if LUA_VERSION_NUM < 505

/* Makes the collector incremental, with steps of 2^bits bytes where that does not slow it. */
static inline void vm_set_collector_step(lua_State *L, int bits) {
    lua_gc(L, LUA_GCINC, 0, 0, bits);
}

/* Has the collector work as if so much more had been allocated, or with a negative amount, less. Give the
 * latter only in the middle of a cycle. */
static inline void vm_add_collector_debt(lua_State *L, int kilobytes) {
    lua_gc(L, LUA_GCSTEP, kilobytes);
}

/* Does one step. Returns whether that finished a cycle. */
static inline bool vm_step_collector(lua_State *L) {
    return lua_gc(L, LUA_GCSTEP, 0);
}

#else

/* In 5.5 a step does the same work however much was allocated, so small ones fall behind big blocks. */
static inline void vm_set_collector_step(lua_State *L, int bits) {
    (void)bits;
    lua_gc(L, LUA_GCINC);
}

/* 5.5 takes no negative debt. But a step works in proportion to the step size and the multiplier, and the
 * next comes a step size later: so a long step with hardly any work is credit. Lua caps the size. */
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
