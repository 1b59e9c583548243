/* What all the ways of starting something from C share: the options, the owner, the id, and the promise that
 * `release` is called once whether or not the start succeeds. */
#ifndef CORORT_API_START_H
#define CORORT_API_START_H

#include "api/by_id.h"
#include "lua/kinds/callbacks.h"
#include "lua/runtime/options.h"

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
