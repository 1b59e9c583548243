/* Where things were started. A site is two numbers; the names of source files are kept once, and counted. */
#ifndef CORORT_LUA_VM_SITES_H
#define CORORT_LUA_VM_SITES_H

#include "lua/vm/errors.h"
#include "lua/vm/vm.h"

struct site {
    uint32_t source; /* from 1; 0 if unknown */
    int32_t line;
};

struct source {
    char *name;     /* NULL while the slot is free */
    uint32_t users; /* or the next free slot */
};

enum { RECENT_SOURCES = 16 };
/* Up to this number, a source is never freed, so its sites need not be retained. */
enum { LASTING_SOURCES = 255 };

/* Finding a line is a fifth of starting something, so the lines of recent calls are remembered by
 * instruction. That counts while the collector leaves the calling function in KEPT_CALLERS. */
enum { RECENT_CALLS = 128 };

struct recent_call {
    uintptr_t instruction;
    struct site site; /* of a lasting source */
};

struct sites {
    const struct vm *vm;
    struct recent_call calls[RECENT_CALLS];
    struct source *sources;
    uint32_t count, capacity, first_free;
    uint32_t recent[RECENT_SOURCES]; /* by the address of Lua's string; each is a user */
};

/* May raise. */
void sites_open(struct sites *sites, struct vm *vm, lua_State *L);

/* The script line that called the running C function. It is safe until the next call, or if retained. */
struct site site_of_caller(struct sites *sites, struct heap *heap, lua_State *L);
/* The first line of the function at a stack index. */
struct site site_of_function(struct sites *sites, struct heap *heap, lua_State *L, int index);
/* A line of the host's. */
struct site site_of_line(struct sites *sites, struct heap *heap, lua_State *L, const char *file, int line);

void site_free_source(struct sites *sites, struct heap *heap, struct site site);
void sites_close(struct sites *sites, struct heap *heap);

/* Writes "file:line", or nothing. */
void site_write(const struct sites *sites, struct site site, char text[WHERE_SIZE]);

static inline void site_retain(struct sites *sites, struct site site) {
    if (site.source) sites->sources[site.source - 1].users++;
}

static ALWAYS_INLINE void site_release(struct sites *sites, struct heap *heap, struct site site) {
    if (site.source && UNLIKELY(!--sites->sources[site.source - 1].users))
        site_free_source(sites, heap, site);
}

#endif
