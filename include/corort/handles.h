/* Converting between ids and Lua values, and reading how a task ended.
 *
 * An id needs no freeing, but it becomes stale once its task has ended. Retaining the id keeps what a
 * script's handle would keep: the state, and the results or the error. A signal, a channel or any other Lua
 * value has an id only while it is retained. */
#ifndef CORORT_HANDLES_H
#define CORORT_HANDLES_H

#include "base.h"

CORORT_BEGIN_C

/* Retains an id. Each retain needs one corort_release, unless the runtime is destroyed first. If a task may
 * end inside the call that starts it, set `retain` in its options instead. */
CORORT_API corort_status corort_retain(corort *rt, corort_id id);
/* Undoes one retain. It kills nothing. */
CORORT_API corort_status corort_release(corort *rt, corort_id id);

/* Retains the value at a stack index, which must not be nil. A handle or a scope gives its own id, and any
 * other value gets a new id. Without a retain, a scope that a script made is freed once it is idle and
 * scripts no longer refer to it. */
CORORT_API corort_status corort_retain_value(corort *rt, struct lua_State *L, int index, corort_id *id);

/* Pushes what an id names: the same handle or scope that scripts see, or the value that was retained. */
CORORT_API corort_status corort_push_handle(corort *rt, struct lua_State *L, corort_id id);

/* Gets a task's results. Call it with a retained id, or inside on_end. It returns CORORT_ERROR_STATE if the
 * task has not ended.
 *
 * It fills `values` with the first `capacity` results, and pads with nils. *count is the number of results,
 * which is 0 unless the task is done. `count` may be NULL. Strings last while the id is retained. */
CORORT_API corort_status corort_get_results(corort *rt, corort_id id, corort_value *values, size_t capacity,
                                            size_t *count);
/* As corort_get_results, but pushes the results on L. `count` must not be NULL. */
CORORT_API corort_status corort_push_results(corort *rt, struct lua_State *L, corort_id id, int *count);
/* Gets a task's error, under the same conditions as corort_get_results. *message is NULL unless the task
 * failed, and lasts until the next call of this API. As with join, the error is still reported. */
CORORT_API corort_status corort_get_error(corort *rt, corort_id id, const char **message);

/* Pushes a string, or the out-of-memory message if there is no memory for it. It never raises. With
 * corort_raise, it serves bindings in a language whose stack Lua must not unwind. */
CORORT_API void corort_push_message(struct lua_State *L, const char *message);
/* Raises the string on top of the stack as an error, with the script's line. */
CORORT_API int corort_raise(struct lua_State *L);

CORORT_END_C
#endif
