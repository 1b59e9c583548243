/* The host's callbacks for one thing that it started. Whatever happens, `release` is called exactly once,
 * after all the others, and never while one of them is running. */
#ifndef CORORT_LUA_KINDS_CALLBACKS_H
#define CORORT_LUA_KINDS_CALLBACKS_H

#include "lua/runtime/runtime.h"

/* A userdata, anchored until it is released. */
struct callbacks {
    struct list link;
    void *user;
    void (*on_end)(void *user, corort_task task, corort_state state);
    void (*release)(void *user);
    void (*locate)(void *user, const char **file, int *line);
    corort_task id;
    anchor anchor;
    uint32_t running;
    bool ended;
};

/* May raise, and then nothing will be released. */
struct callbacks *callbacks_make(struct corort *rt, lua_State *L, const corort_spawn_options *options);

/* None of these raises. The first two do nothing the second time. */
void callbacks_end(struct corort *rt, struct callbacks *callbacks, corort_state state);
/* Without on_end. */
void callbacks_drop(struct corort *rt, struct callbacks *callbacks);
/* Ends them in a turn of the object's, with its status or as cancelled if it goes on without them, and
 * forgets them. *callbacks may be NULL. */
void callbacks_end_with(struct corort *rt, lua_State *L, struct object *object, struct callbacks **callbacks);
/* Releases those that are left, when the runtime closes. */
void callbacks_close(struct corort *rt);

/* Around a callback that may end its own object. */
static inline void callbacks_enter(struct callbacks *callbacks) {
    callbacks->running++;
}
void callbacks_leave(struct corort *rt, struct callbacks *callbacks);

/* Has them ended when the handle on top has, for a kind that does not know of them. May raise. */
void callbacks_watch(struct corort *rt, lua_State *L, struct callbacks *callbacks);

#endif
