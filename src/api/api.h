/* What the functions of the C API share: checks, messages, and calls into Lua that cannot raise. */
#ifndef CORORT_API_API_H
#define CORORT_API_API_H

#include "lua/driver/driver.h"
#include "lua/kinds/host.h"
#include "lua/runtime/birth.h"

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

/* Between corort_value and Lua's values. */

bool api_value_is_valid(const corort_value *value);
corort_status api_check_values(corort *rt, const corort_value *values, size_t count);
/* For an array that is to be filled. */
corort_status api_check_room(corort *rt, const corort_value *values, size_t capacity);

/* Takes values that were checked. May raise. */
void api_push_values(lua_State *L, const corort_value *values, size_t count);

/* Reads `count` values from `first` on, as far as they fit, and makes the rest nil. */
void api_read_values(lua_State *L, int first, int count, corort_value *values, size_t capacity);

/* Pops an error, and gives its message, which stays on top. May raise, and may run a script. */
const char *api_describe_error(corort *rt, lua_State *L);

/* What the functions that take an id share: checking it, and calling the method that a script would. */

/* What an id may be expected to name. */
enum sort { SORT_ANY, SORT_NODE, SORT_HANDLE, SORT_OUTCOME, SORT_SCOPE, SORT_SIGNAL, SORT_CHANNEL };

/* Enters, and checks the id. *object is NULL if it is only retained; `object` may be NULL. */
corort_status api_enter_for(corort *rt, corort_task id, enum sort sort, struct object **object);

struct method_call {
    const char *name;
    corort_task subject; /* if not 0, the first argument */
    const corort_value *values;
    size_t count;
    /* Pushes the last arguments. May be NULL. */
    void (*push_more)(lua_State *L, const void *details);
    const void *details;
    corort_status on_error;  /* CORORT_OK: CORORT_ERROR_ARGUMENT */
    corort_value results[2]; /* the last string among them lasts until the next call of the API */
};

/* Enters, calls a method of what the id names, and leaves. */
corort_status api_call_method(corort *rt, corort_task id, enum sort sort, struct method_call *call);

/* Pushes a method of the value on top, under that value. Raises if it has none. */
void api_push_method(corort *rt, lua_State *L, const char *name);

/* Calls `make` in protected mode, and retains the value that it returns. */
corort_status api_make_retained(corort *rt, lua_CFunction make, void *context, corort_task *id);

/* What all the ways of starting something from C share: the options, the owner, the id, and the promise that
 * `release` is called once whether or not the start succeeds. */

struct start {
    /* From the caller. `make` runs in protected mode, with the `arguments` on its stack, adopts what it
     * starts before that runs, and leaves its handle on top. */
    void (*make)(struct start *start, lua_State *L);
    void *details;
    lua_State *L; /* NULL: the runtime's choice */
    int arguments;
    bool is_task; /* and so may be frame 0 */
    bool keyless; /* its kind can have no key */
    /* What the caller's own checks have found, with the message set; or what an error of `make` is to mean.
     */
    corort_status refusal;

    corort *rt;
    corort_spawn_options options;
    struct object *owner; /* pinned */
    enum segment segment;
    struct callbacks *callbacks;
    corort_task id;
    bool retained;
};

/* `id` may be NULL. */
corort_status api_start(corort *rt, struct start *start, const corort_spawn_options *options,
                        corort_task *id);

/* The rest are for `make`, and may raise. */

/* For a kind that is made from C. Pushes the name and the key, and kills what has that key. */
void start_prepare(struct start *start, lua_State *L, struct options *options);
/* Made on first need. */
struct callbacks *start_callbacks(struct start *start, lua_State *L);
/* NULL if the options have none. */
struct callbacks *start_callbacks_if_any(struct start *start, lua_State *L);
/* Takes the handle on top as the one that was started, and leaves it there. False if it was born cancelled.
 * With `watch`, the callbacks are ended by a watcher, and not by the kind. */
bool start_adopt(struct start *start, lua_State *L, bool watch);
/* Calls the function under the top `arguments` values on the owner's behalf, and leaves its result. */
void start_call_library(struct start *start, lua_State *L, int arguments);
/* The same, and adopts the result. */
void start_through_library(struct start *start, lua_State *L, int arguments);

#endif
