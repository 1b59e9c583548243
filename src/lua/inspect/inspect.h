/* An object and its wait, in words. None of these raises or runs a script. */
#ifndef CORORT_LUA_INSPECT_INSPECT_H
#define CORORT_LUA_INSPECT_INSPECT_H

#include "lua/runtime/runtime.h"
#include "lua/vm/errors.h"

/* Each text is empty where it does not apply. */
struct description {
    char waiting_for[WHERE_SIZE], at[WHERE_SIZE], started_at[WHERE_SIZE];
    double waited;
};

void describe(const struct corort *rt, const struct object *object, struct description *description);

/* The tree as rows and as text. Looking changes nothing, and runs no script. */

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

extern const struct bindings LISTING_LIBRARY;

/* Finding tasks that wait for one another. */

/* A headline, the first rows of the tree and perhaps a cycle of waits: why a program is stuck, or where it
 * was. */

#define STUCK_HEADLINE "nothing can wake what is left"

/* May raise. */
void push_summary(const struct corort *rt, lua_State *L, const char *headline, bool with_cycle);

/* Gives a summary to the host's error hook. */
void report_listing(struct corort *rt, lua_State *L, const char *headline, bool with_cycle);

#endif
