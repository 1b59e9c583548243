/* Waiting inside a function that a script has called, such as rt.wait or recv. An error of the wait is raised
 * there, where pcall can catch it. */
#ifndef CORORT_LUA_RUNTIME_WAIT_CALL_H
#define CORORT_LUA_RUNTIME_WAIT_CALL_H

#include "lua/runtime/foreign_resume.h"
#include "lua/runtime/waiting.h"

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

extern const struct library_part WAIT_LIBRARY;

#endif
