/* The tree as rows and as text. */
#ifndef CORORT_LUA_LISTING_H
#define CORORT_LUA_LISTING_H

#include "lua/runtime.h"

#define STUCK_HEADLINE "nothing can wake what is left"

/* Visits work, and scopes that have some, owners first and oldest first. Start it as {.rt, .services}. */
struct listing {
    const struct corort *rt;
    bool services;
    struct node *node;
    size_t depth; /* how many rows own the present one */
};

/* NULL after the last. */
struct object *listing_next(struct listing *listing);

/* These two may raise. A summary is a headline and the first rows, and perhaps a cycle of waits. */
void push_dump(const struct corort *rt, lua_State *L, bool services);
void push_summary(const struct corort *rt, lua_State *L, const char *headline, bool with_cycle);

/* Gives a summary to the host's error hook. */
void report_listing(struct corort *rt, lua_State *L, const char *headline, bool with_cycle);

extern const luaL_Reg LISTING_FUNCTIONS[];

#endif
