/* What the functions of the C API share: checks, messages, and calls into Lua that cannot raise. */
#ifndef CORORT_API_CALL_H
#define CORORT_API_CALL_H

#include "lua/driver/driver.h"

/* Returns from the function unless `call` gives CORORT_OK. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        corort_status tried = (call);                                                                        \
        if (tried != CORORT_OK) return tried;                                                                \
    } while (0)

/* Sets the last error, and returns `status`. */
corort_status api_fail(corort *rt, corort_status status, const char *format, ...);
/* The same with the error on top of L, which it pops. A want of memory overrides `status`. */
corort_status api_fail_with_top(corort *rt, lua_State *L, corort_status status);

/* CORORT_ERROR_ARGUMENT with this message, unless `good`. `rt` may be NULL. */
static inline corort_status api_require(corort *rt, bool good, const char *message) {
    if (good) return CORORT_OK;
    if (rt) api_fail(rt, CORORT_ERROR_ARGUMENT, "%s", message);
    return CORORT_ERROR_ARGUMENT;
}

/* Whether the runtime can be used now. On success api_thread has room to work in. */
corort_status api_enter(corort *rt);
/* The same for a call that works on the caller's own stack. */
corort_status api_enter_with(corort *rt, lua_State *L);
/* For after a call that may have run scripts. */
void api_leave(corort *rt);

/* For a corort_push_ function: raises unless L has a runtime that can be used. */
corort *api_check_runtime(lua_State *L);

/* Copies an options struct, or with NULL zeroes it. False if its size is neither 0 nor this version's. */
bool api_read_struct(void *whole, size_t whole_size, const void *given);
#define READ_STRUCT(whole, given) api_read_struct(whole, sizeof *(whole), given)

/* CORORT_SEGMENT_DEFAULT gives SEGMENT_ANY. */
corort_status api_read_segment(corort *rt, corort_segment given, enum segment *segment);

/* The group, or for NULL the root. Unless `create`, *group is NULL if there is none. */
corort_status api_find_group(corort *rt, const char *name, bool create, struct object **group);

/* The coroutine that is running, or between scripts one of the runtime's own. */
static inline lua_State *api_thread(corort *rt) {
    return RELAXED_LOAD(rt->vm.guard.active);
}

#endif
