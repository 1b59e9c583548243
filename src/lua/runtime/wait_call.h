/* Waiting inside a function that a script has called, such as rt.wait or recv. An error of the wait is raised
 * there, where pcall can catch it. */
#ifndef CORORT_LUA_RUNTIME_WAIT_CALL_H
#define CORORT_LUA_RUNTIME_WAIT_CALL_H

#include "lua/runtime/runtime.h"
#include "lua/runtime/waiting.h"

/* Only the scheduler ends a wait. But a binding or a library may have kept a task's coroutine, and can call
 * lua_resume on it at any time. So a task always waits in a continuation that checks who has resumed it. If
 * that is not the scheduler, the continuation reports an error and yields again, and the wait goes on. */

/* For a continuation: the runtime if it was its scheduler that resumed L, or else NULL. */
static ALWAYS_INLINE struct corort *resumed_by_scheduler(lua_State *L) {
    struct guard *guard = RELAXED_LOAD(guard_of_thread);
    return LIKELY(guard && guard->yielder == L) ? CONTAINER_OF(guard, struct corort, vm.guard) : NULL;
}

/* For a continuation that the scheduler has resumed: raises the error that the wait ended in, if any. */
static ALWAYS_INLINE void raise_if_wait_failed(struct corort *rt, lua_State *L) {
    if (LIKELY(!rt->context.raising)) return;
    rt->context.raising = false;
    vm_raise_top(L);
}

/* What a continuation returns if something else has resumed it. It had `height` values on its stack when it
 * yielded, and will be called again with that as its context. */
int refuse_resume(lua_State *L, int height, lua_KFunction continuation);

/* The continuation of most waits. Its context is the height of its stack, and it returns what lies above. */
int return_after_wait(lua_State *L, int status, lua_KContext height);

void guard_foreign_yield(struct object *task, lua_State *thread, int height);

/* Gives a check to a task that has yielded `values` in some function that is not the library's. */
static ALWAYS_INLINE void guard_yield(struct object *task, lua_State *thread, int values) {
    lua_CFunction function = thread_yielding_function(thread);
    lua_KContext height = lua_gettop(thread) - values;
    if (UNLIKELY(!function)) return;
    if (LIKELY(is_lua_yield(function)))
        thread_set_continuation(thread, return_after_wait, &height);
    else
        guard_foreign_yield(task, thread, (int)height);
}

/* A task that has yet to begin has no continuation, so a function that checks lies above its own. The first
 * needs a free slot there. */
void guard_start(struct object *task, lua_State *thread);
void unguard_start(struct corort *rt, lua_State *L, const struct object *task, lua_State *thread);

/* For the empty coroutine of a task that was NODE_KNOWN_TO_C, and that is never used again: has a resume of
 * it raise an error that says what to do. */
void guard_ended(struct corort *rt, const struct object *task, lua_State *thread);

/* The task that L is, if it can wait now; else NULL. */
static inline struct object *task_that_can_wait(const struct corort *rt, lua_State *L) {
    return L == rt->vm.guard.yielder && lua_isyieldable(L) ? rt->context.task : NULL;
}

/* For a function that scripts call. The first raises the reason why L cannot wait. The second yields until
 * the wait that was begun is over, or returns its `results` at once, and raises if it ends badly. */
_Noreturn void wait_refuse(struct corort *rt, lua_State *L, const char *what);
int wait_in_call(struct corort *rt, lua_State *L, struct object *task, int results);
/* An explicit nil is nearly always a misspelt event. */
_Noreturn void refuse_nil_wait(lua_State *L, const char *what);

extern const struct bindings WAIT_LIBRARY;

#endif
