/* Tasks: Lua coroutines that the scheduler starts, resumes and closes. The <close> variables of one run
 * however it ends. */
#ifndef CORORT_LUA_KINDS_TASK_TASK_H
#define CORORT_LUA_KINDS_TASK_TASK_H

#include "lua/runtime/birth.h"
#include "lua/runtime/runtime.h"
#include "lua/runtime/wait_call.h"
#include "lua/vm/coroutines.h"
#include "lua/vm/prefetch.h"

/* Pushes the handle of a task for the function and arguments from options->first to options->last. Returns
 * NULL if it is born cancelled. May raise; task_start must follow, and does not. */
struct object *task_make(lua_State *L, const struct options *options);
/* Also for a native task. */
void task_start(lua_State *L, const struct options *options, struct object *task, bool defer);

/* The coroutines of tasks: kept for use again.
 * One is used again if it returned or was closed cleanly, and neither a script nor the host may have kept it.
 */

DEFINE_OWN(coroutine, coroutine_of)

struct spare_coroutine {
    struct coroutine coroutine;
    anchor anchor;
};

/* The state of the kind. */
struct coroutine_pool {
    uint64_t resumes;
    struct spare_coroutine *spares;
    uint32_t count, capacity;
};

static inline struct coroutine_pool *coroutine_pool(const struct corort *rt) {
    return rt->kind_states[NODE_TASK];
}

/* For a task whose coroutine is empty. */
static ALWAYS_INLINE void put_coroutine_away(struct corort *rt, struct object *task) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    if (UNLIKELY(task->node.flags & NODE_KNOWN_TO_C)) {
        guard_ended(rt, task, coroutine_of(task)->thread);
    } else if (pool->count < pool->capacity && !coroutine_is_exposed(&rt->vm, coroutine_of(task)->thread)) {
        pool->spares[pool->count++] = (struct spare_coroutine){*coroutine_of(task), task->body};
        task->body = 0;
    }
    coroutine_of(task)->thread = NULL;
}

/* A task's turn: from the end of one wait to the start of the next. This is the hot path. It never raises,
 * and a task that has ended by then is settled before it returns. */

/* Gives a task its turn. */
void task_run(struct corort *rt, lua_State *L, struct object *task);
/* The same for one that a pass has taken. */
void task_run_in_pass(struct corort *rt, lua_State *L, struct object *task);
/* Gives their turns to the tasks at the front of the running pass that come from a wait for time or a frame,
 * which most do, at less cost. Returns whether there was one. */
bool tasks_run_batch(struct corort *rt, lua_State *L, struct timeline *timeline);

#endif
