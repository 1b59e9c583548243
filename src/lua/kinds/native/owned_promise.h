/* A host's promise that has an owner. It is a node that waits for a plain promise which no script sees, so a
 * kill reaches the host, and it is listed and keeps its scope busy as a job does. */
#ifndef CORORT_LUA_KINDS_NATIVE_OWNED_PROMISE_H
#define CORORT_LUA_KINDS_NATIVE_OWNED_PROMISE_H

#include "lua/kinds/callbacks.h"

/* For a new object of the kind. Raises before there is anything to settle, or not at all. */
struct corort_promise *owned_promise_begin(struct corort *rt, lua_State *L, struct object *object);

struct owned_promise {
    struct callbacks *callbacks;
};

DEFINE_OWN(owned_promise, owned_promise_of)

#endif
