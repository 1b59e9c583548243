/* Tasks: Lua coroutines that the scheduler starts, resumes and closes. task.c starts and ends them, and
 * resume.c gives them their turns.
 *
 * Invariants:
 * - A task's <close> variables run however the task ends.
 * - A task's `body` anchors its coroutine. The coroutine's `thread` is NULL once the task has given it up.
 * - A coroutine goes back to the pool only if it returned or was closed cleanly, and if neither a script
 *   nor the host can have kept it. */
#ifndef CORORT_LUA_KINDS_TASK_TASK_H
#define CORORT_LUA_KINDS_TASK_TASK_H

#include "lua/runtime/birth.h"
#include "lua/runtime/runtime.h"
#include "lua/runtime/wait_call.h"
#include "lua/vm/coroutines.h"
#include "lua/vm/prefetch.h"

/* Makes a task for the function and the arguments from options->first to options->last, and pushes its
 * handle. Returns NULL if the task is born cancelled, and otherwise task_start must follow. May raise. */
struct object *task_make(lua_State *L, const struct options *options);
/* Starts a new task or native task, whose handle is on top. The task runs at once if it can and `defer` is
 * not set, and otherwise in its segment's next pass. Never raises. */
void task_start(lua_State *L, const struct options *options, struct object *task, bool defer);

/* ---- The pool of coroutines ---- */

DEFINE_OWN(coroutine, coroutine_of)

struct spare_coroutine {
    struct coroutine coroutine;
    anchor anchor;
};

/* The state that a runtime keeps for this kind. */
struct coroutine_pool {
    uint64_t resumes; /* Counted for the statistics. */
    struct spare_coroutine *spares;
    uint32_t count, capacity;
};

static inline struct coroutine_pool *coroutine_pool(const struct corort *rt) {
    return rt->kind_states[NODE_TASK];
}

/* Takes the coroutine from a task, and keeps it as a spare if it can be used again. The coroutine's stack
 * must be empty. */
static ALWAYS_INLINE void coroutine_pool_recycle(struct corort *rt, struct object *task) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    if (UNLIKELY(task->node.flags & NODE_KNOWN_TO_C)) {
        protect_ended(rt, task, coroutine_of(task)->thread);
    } else if (pool->count < pool->capacity && !coroutine_is_exposed(&rt->vm, coroutine_of(task)->thread)) {
        pool->spares[pool->count++] = (struct spare_coroutine){*coroutine_of(task), task->body};
        task->body = 0;
    }
    coroutine_of(task)->thread = NULL;
}

/* ---- Turns ----
 *
 * A task's turn runs from the end of one wait to the start of the next. This is the hot path. These
 * functions never raise, and they settle a task that ends in its turn before they return. */

/* Gives a task its turn. */
void task_run(struct corort *rt, lua_State *L, struct object *task);
/* Gives its turn to a task that a pass has taken from the queue, and prefetches for the tasks behind it. */
void task_run_in_pass(struct corort *rt, lua_State *L, struct object *task);
/* Runs the tasks at the front of the current pass as a batch, for as long as they only need to be resumed,
 * as after a wait for time or a frame. Returns whether it ran any. */
bool tasks_run_batch(struct corort *rt, lua_State *L, struct timeline *timeline);

#endif
