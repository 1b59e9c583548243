/* Waiting inside a function that a script has called, such as rt.wait or recv. If the wait fails, the error
 * is raised in that function, where pcall can catch it. Such a function ends like this:
 *
 *     struct object *task = task_that_can_wait(rt, L);
 *     if (!task) wait_refuse(rt, L, "name");
 *     return wait_in_call(rt, L, task, wait_begin(rt, L, task));
 *
 * Only the scheduler may end a wait. But a binding or another library may have kept a task's coroutine, and
 * can call lua_resume on it at any time. That is a "foreign resume". So a task always waits in a continuation
 * that checks who has resumed it. After a foreign resume, the continuation reports an error and yields again,
 * and the wait goes on. */
#ifndef CORORT_LUA_RUNTIME_WAIT_CALL_H
#define CORORT_LUA_RUNTIME_WAIT_CALL_H

#include "lua/runtime/runtime.h"
#include "lua/runtime/waiting.h"

/* ---- Waiting in a call ---- */

/* Returns the task whose coroutine is L if it can wait now, and otherwise NULL. */
static inline struct object *task_that_can_wait(const struct corort *rt, lua_State *L) {
    return L == rt->vm.guard.yielder && lua_isyieldable(L) ? rt->context.task : NULL;
}

/* Raises an error that says why L cannot wait. `what` names the function that the script called. */
_Noreturn void wait_refuse(struct corort *rt, lua_State *L, const char *what);

/* Takes the `results` of beginning a wait. If the wait is not over, this yields until it is. Otherwise it
 * returns the count of results at once. In both cases it raises if the wait ends in an error. */
int wait_in_call(struct corort *rt, lua_State *L, struct object *task, int results);

/* Raises an error for a wait that was given an explicit nil, which is nearly always a misspelt event. */
_Noreturn void refuse_nil_wait(lua_State *L, const char *what);

/* ---- For continuations ---- */

/* Returns the runtime if its scheduler has resumed L, and NULL after a foreign resume. */
static ALWAYS_INLINE struct corort *resumed_by_scheduler(lua_State *L) {
    struct guard *guard = RELAXED_LOAD(guard_of_thread);
    return LIKELY(guard && guard->yielder == L) ? CONTAINER_OF(guard, struct corort, vm.guard) : NULL;
}

/* Raises the error that the wait ended in, if any. Call it only if the scheduler has resumed L. */
static ALWAYS_INLINE void raise_if_wait_failed(struct corort *rt, lua_State *L) {
    if (LIKELY(!rt->context.raising)) return;
    rt->context.raising = false;
    vm_raise_top(L);
}

/* Reports a foreign resume, and yields again. The continuation must return the result. `height` is the number
 * of values that it had on its stack when it yielded, and will be its context when it is next called. */
int refuse_resume(lua_State *L, int height, lua_KFunction continuation);

/* This is the continuation of most waits. Its context is the height of the stack at the yield, and it returns
 * the values above that height. */
int return_after_wait(lua_State *L, int status, lua_KContext height);

/* Returns whether a call with this continuation is an ordinary wait, which a save can hold. */
bool is_wait_continuation(const struct corort *rt, lua_KFunction continuation);

/* ---- Protecting tasks that wait elsewhere ---- */

/* This is the slow path of protect_yield, for a yield in a host's C function. */
void protect_foreign_yield(struct object *task, lua_State *thread, int height);

/* Protects a task that has yielded `values` values in a function that is not the library's, such as
 * coroutine.yield, by giving that function a continuation that checks. */
static ALWAYS_INLINE void protect_yield(struct object *task, lua_State *thread, int values) {
    lua_CFunction function = thread_yielding_function(thread);
    lua_KContext height = lua_gettop(thread) - values;
    if (UNLIKELY(!function)) return;
    if (LIKELY(is_lua_yield(function)))
        thread_set_continuation(thread, return_after_wait, &height);
    else
        protect_foreign_yield(task, thread, (int)height);
}

/* Protects a task that has not begun, and so has no continuation. It pushes a function that refuses a resume
 * above the task's own function and arguments, and needs a free slot for that. */
void protect_start(struct object *task, lua_State *thread);

/* Undoes protect_start, so that the task can begin. */
void unprotect_start(struct corort *rt, lua_State *L, const struct object *task, lua_State *thread);

/* Protects the empty coroutine of an ended task that was NODE_KNOWN_TO_C. A resume then raises an error that
 * says what to do instead. The coroutine must never be reused. */
void protect_ended(struct corort *rt, const struct object *task, lua_State *thread);

extern const struct bindings WAIT_LIBRARY;

#endif
