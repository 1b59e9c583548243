/* The tree as rows and as text. Looking changes nothing, and runs no script. */
#ifndef CORORT_LUA_INSPECT_LISTING_H
#define CORORT_LUA_INSPECT_LISTING_H

#include "lua/runtime/runtime.h"

/* Visits work, and scopes that have some, owners first and oldest first. Start it as {.rt, .services}. */
struct listing {
    const struct corort *rt;
    bool services;
    bool all;         /* also holds and connections, and scopes that are paused or own anything */
    bool passes_over; /* set to leave out what the present row owns */
    struct node *node;
    size_t depth; /* how many rows own the present one */
};

/* NULL after the last. */
struct object *listing_next(struct listing *listing);

/* Pushes the first `most` rows as text. May raise. */
void push_lines(struct listing listing, lua_State *L, size_t indent, size_t most);

extern const struct library_part LISTING_LIBRARY;

#endif
