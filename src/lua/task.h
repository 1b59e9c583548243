/* Tasks: native coroutines, started, resumed and closed by the scheduler. */
#ifndef CORORT_LUA_TASK_H
#define CORORT_LUA_TASK_H

#include "lua/options.h"

/* Pushes the handle of a task for the function and arguments from options->first to options->last. Returns
 * NULL if it is born cancelled. May raise; task_start must follow, and does not. */
struct object *task_create(lua_State *L, const struct options *options);
void task_start(lua_State *L, const struct options *options, struct object *task, bool defer);

/* Gives a task its turn. */
void task_run(struct corort *rt, lua_State *L, struct object *task);
/* Runs the <close> variables of one that did not return. */
void task_close(struct corort *rt, lua_State *L, struct object *task);

void tasks_close(struct corort *rt);

static inline int32_t coroutine_hint(const struct coroutine *coroutine, const void *address) {
    return (int32_t)((intptr_t)((uintptr_t)address - (uintptr_t)coroutine->thread) / HINT_UNIT);
}

static inline const char *coroutine_hinted(const struct coroutine *coroutine, enum hint hint) {
    uintptr_t address =
        (uintptr_t)coroutine->thread + (uintptr_t)((intptr_t)coroutine->hints[hint] * HINT_UNIT);
    return (const char *)address; /* NOLINT(performance-no-int-to-ptr) */
}

extern const luaL_Reg TASK_FUNCTIONS[], TASK_SCOPE_METHODS[];

#endif
