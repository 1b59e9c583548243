/* Sites: the file and line at which something was started.
 *
 * A site is two numbers. The name of each source file is stored once, and has a reference count. The site_of_
 * functions do not retain their result, so it is valid only until the next such call, unless the caller uses
 * site_retain. They raise if out of memory. */
#ifndef CORORT_LUA_VM_SITES_H
#define CORORT_LUA_VM_SITES_H

#include "lua/vm/errors.h"
#include "lua/vm/vm.h"

struct site {
    uint32_t source; /* Counted from 1, or 0 if unknown. */
    int32_t line;
};

struct source {
    char *name;     /* NULL while the slot is free. */
    uint32_t users; /* The reference count, or in a free slot the number of the next free slot. */
};

enum { RECENT_SOURCES = 16 };

/* A source with a number up to this is never freed, so its sites need not be retained. */
enum { LASTING_SOURCES = 255 };

/* Finding a line is a fifth of the cost of a start, so the sites of recent calls are cached by the address of
 * the calling instruction. An entry is valid only while its function is still in the weak table KEPT_CALLERS,
 * because the address may be reused after that. */
enum { RECENT_CALLS = 128 };

struct recent_call {
    uintptr_t instruction;
    struct site site; /* Its source is always a lasting source. */
};

struct sites {
    const struct vm *vm;
    struct recent_call calls[RECENT_CALLS];
    struct source *sources;
    uint32_t count, capacity, first_free;
    uint32_t recent[RECENT_SOURCES]; /* A cache of sources, by the address of the name. Each is retained. */
};

/* May raise. */
void sites_open(struct sites *sites, struct vm *vm, lua_State *L);

/* Returns the line of the script that called the running C function. */
struct site site_of_caller(struct sites *sites, struct heap *heap, lua_State *L);

/* Returns the first line of the Lua function at `index`, or an unknown site for any other value. */
struct site site_of_function(struct sites *sites, struct heap *heap, lua_State *L, int index);

/* Returns the site for a line of the host's own code. */
struct site site_of_line(struct sites *sites, struct heap *heap, lua_State *L, const char *file, int line);

/* Finds what site_of_line would, or site_of_caller if `file` is NULL. Returns false if that may need memory.
 * Never raises. */
bool site_recall(struct sites *sites, lua_State *L, const char *file, int line, struct site *site);

void site_free_source(struct sites *sites, struct heap *heap, struct site site);
void sites_close(struct sites *sites, struct heap *heap);

/* Writes "file:line", or an empty string if the site is unknown. */
void site_write(const struct sites *sites, struct site site, char text[WHERE_SIZE]);

static inline void site_retain(struct sites *sites, struct site site) {
    if (site.source) sites->sources[site.source - 1].users++;
}

static ALWAYS_INLINE void site_release(struct sites *sites, struct heap *heap, struct site site) {
    if (site.source && UNLIKELY(!--sites->sources[site.source - 1].users))
        site_free_source(sites, heap, site);
}

#endif
