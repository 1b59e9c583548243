/* Describing the tree to people: rt.tasks and rt.dump (listing.c), and the report that says why a program is
 * stuck (deadlock.c).
 *
 * A listing walks the tree and shows some of its nodes, which are its rows. By default the rows are the work,
 * and the scopes that have work under them. Listing changes nothing in the tree, and runs no script. */
#ifndef CORORT_LUA_INSPECT_INSPECT_H
#define CORORT_LUA_INSPECT_INSPECT_H

#include "lua/runtime/runtime.h"
#include "lua/vm/errors.h"

/* ---- Describing one object ---- */

/* A text is empty if it does not apply to the object. */
struct description {
    char waiting_for[WHERE_SIZE];
    char at[WHERE_SIZE]; /* The "file:line" where the object is now, or else a copy of `started_at`. */
    char started_at[WHERE_SIZE];
    double waited; /* The unscaled seconds that the wait has lasted. */
};

/* Never raises. */
void describe(const struct corort *rt, const struct object *object, struct description *description);

/* ---- Listing the tree ---- */

/* This is an iterator over the rows. An owner comes before what it owns, and older siblings come first. To
 * start, set `rt` and the options, and leave the other fields zero. */
struct listing {
    const struct corort *rt;
    bool services;     /* This option includes the services. */
    bool all;          /* This option adds holds, connections, and scopes that are paused or own anything. */
    bool skip_owned;   /* The caller sets this to leave out what the current row owns. */
    struct node *node; /* The current row. */
    size_t depth;      /* The number of rows that own the current row. */
};

/* Returns the next row, or NULL after the last. */
struct object *listing_next(struct listing *listing);

/* Pushes a string with a line for each of the first `most` rows, and a count of the rest. `indent` is added
 * to the depth of each row. May raise. */
void push_lines(struct listing listing, lua_State *L, size_t indent, size_t most);

/* These are rt.tasks and rt.dump. */
extern const struct bindings LISTING_LIBRARY;

/* ---- Summaries ---- */

/* A summary says why a program is stuck, or where it was. It has a headline, the first rows of the tree and,
 * if `with_cycle` is set and there is one, a cycle of waits. */

#define STUCK_HEADLINE "nothing can wake what is left"

/* Pushes a summary as a string. May raise. */
void push_summary(const struct corort *rt, lua_State *L, const char *headline, bool with_cycle);

/* Gives a summary to the host's error hook, unless the runtime has no work. Never raises. */
void report_listing(struct corort *rt, lua_State *L, const char *headline, bool with_cycle);

#endif
