/* Declaring how a host's own type of userdata is treated. */
#ifndef CORORT_PORTABLE_H
#define CORORT_PORTABLE_H

#include "base.h"

CORORT_BEGIN_C

/* What a restore does to a userdata of the type. */
typedef enum corort_rewind {
    CORORT_REWIND_DEFAULT, /* The restore is refused if the userdata has a __gc and its bytes have changed. */
    CORORT_REWIND_BYTES,   /* The userdata is plain data, and its bytes are put back. */
    CORORT_REWIND_KEEP     /* The userdata owns something native, and is left as it is. */
} corort_rewind;

typedef struct corort_portable_options {
    size_t size;
    corort_rewind rewind;
    /* These are lua_CFunctions with one argument and one result. `pack` turns a value into plain data, for
     * jobs and saves, and `unpack` makes a value from such data. Give both or neither. For jobs, declare the
     * type in open_worker too. */
    int (*pack)(struct lua_State *L);
    int (*unpack)(struct lua_State *L);
    /* Returns what a userdata stands for, such as an id or a light userdata. Userdata of one portable name
     * whose identities are equal are one target for tweens. */
    int (*identity)(struct lua_State *L);
} corort_portable_options;

/* As rt.portable(name, metatable, how), for the metatable at a stack index. It also works in a worker's
 * state. It raises as Lua's own API does. */
CORORT_API void corort_portable(struct lua_State *L, const char *name, int metatable,
                                const corort_portable_options *how);

CORORT_END_C
#endif
