#include "lua/vm/sites.h"

#include "lua/vm/anchors.h"

#include <stdio.h>
#include <string.h>

/* Only this many sources are searched. A name beyond them is stored again, which costs only memory. */
enum { LONGEST_SEARCH = 256 };

static bool is_named(const struct sites *sites, uint32_t source, const char *name) {
    return source && sites->sources[source - 1].name && strcmp(sites->sources[source - 1].name, name) == 0;
}

static uint32_t add_source(struct sites *sites, struct heap *heap, lua_State *L, const char *name) {
    if (!sites->first_free && sites->count == sites->capacity) {
        uint32_t capacity = sites->capacity * 2 + 4;
        struct source *sources =
            heap_resize(heap, sites->sources, sites->capacity * sizeof *sources, capacity * sizeof *sources);
        if (!sources) vm_raise_memory(L);
        sites->sources = sources;
        sites->capacity = capacity;
    }
    size_t size = strlen(name) + 1;
    char *copy = heap_resize(heap, NULL, 0, size);
    if (!copy) vm_raise_memory(L);
    uint32_t source = sites->first_free;
    if (source)
        sites->first_free = sites->sources[source - 1].users;
    else
        source = ++sites->count;
    /* A lasting source starts with a reference that is never released. */
    sites->sources[source - 1] = (struct source){memcpy(copy, name, size), source <= LASTING_SOURCES};
    return source;
}

/* Finds or adds the source called `name`, and stores it in the cache entry `recent`. */
static NOINLINE void make_recent(struct sites *sites, struct heap *heap, lua_State *L, const char *name,
                                 uint32_t *recent) {
    struct site site = {sites->count < LONGEST_SEARCH ? sites->count : LONGEST_SEARCH, 0};
    while (site.source && !is_named(sites, site.source, name)) site.source--;
    if (!site.source) site.source = add_source(sites, heap, L, name);
    site_retain(sites, site);
    site_release(sites, heap, (struct site){*recent, 0});
    *recent = site.source;
}

/* `address` only selects the cache entry. It should usually be the same for the same name. */
static uint32_t *recent_source(struct sites *sites, const void *address) {
    return &sites->recent[(uintptr_t)address / POOL_GRAIN % RECENT_SOURCES];
}

static ALWAYS_INLINE struct site site_in(struct sites *sites, struct heap *heap, lua_State *L,
                                         const char *name, const void *address, int line) {
    uint32_t *recent = recent_source(sites, address);
    if (UNLIKELY(!is_named(sites, *recent, name))) make_recent(sites, heap, L, name, recent);
    return (struct site){*recent, line};
}

static struct site site_at(struct sites *sites, struct heap *heap, lua_State *L, const lua_Debug *frame,
                           int line) {
    return site_in(sites, heap, L, vm_source_name(frame), frame->source, line);
}

struct site site_of_line(struct sites *sites, struct heap *heap, lua_State *L, const char *file, int line) {
    return site_in(sites, heap, L, file, file, line);
}

/* KEPT_CALLERS is made again at its full size, so that the cache can use its array part. */
void sites_open(struct sites *sites, struct vm *vm, lua_State *L) {
    sites->vm = vm;
    lua_createtable(L, RECENT_CALLS, 0);
    lua_getmetatable(vm->store, KEPT_CALLERS);
    lua_xmove(vm->store, L, 1);
    lua_setmetatable(L, -2);
    vm_keep(vm, L, KEPT_CALLERS);
}

static NOINLINE struct site find_caller(struct sites *sites, struct heap *heap, lua_State *L) {
    lua_Debug frame;
    if (!vm_find_line(L, 1, &frame)) return (struct site){0};
    struct site site = site_at(sites, heap, L, &frame, frame.currentline);
    const struct raw_call *call = internals_lua_call(L);
    if (!call || call != vm_call_address(&frame) || site.source > LASTING_SOURCES) return site;
    uintptr_t instruction = internals_instruction(call);
    size_t slot = instruction / 4 % RECENT_CALLS;
    sites->calls[slot] = (struct recent_call){instruction, site};
    lua_getinfo(L, "f", &frame);
    vm_set_item(sites->vm, L, KEPT_CALLERS, slot + 1);
    return site;
}

static ALWAYS_INLINE const struct site *recall_caller(const struct sites *sites, lua_State *L) {
    const struct raw_call *call = internals_lua_call(L);
    if (UNLIKELY(!call)) return NULL;
    uintptr_t instruction = internals_instruction(call);
    size_t slot = instruction / 4 % RECENT_CALLS;
    bool is_known = sites->calls[slot].instruction == instruction &&
                    vm_item_type(sites->vm, KEPT_CALLERS, slot + 1) != LUA_TNIL;
    return LIKELY(is_known) ? &sites->calls[slot].site : NULL;
}

struct site site_of_caller(struct sites *sites, struct heap *heap, lua_State *L) {
    const struct site *known = recall_caller(sites, L);
    return LIKELY(known) ? *known : find_caller(sites, heap, L);
}

bool site_recall(struct sites *sites, lua_State *L, const char *file, int line, struct site *site) {
    if (file) {
        *site = (struct site){*recent_source(sites, file), line};
        return is_named(sites, site->source, file);
    }
    lua_Debug frame;
    const struct site *known = recall_caller(sites, L);
    *site = known ? *known : (struct site){0};
    return known || !vm_find_line(L, 0, &frame);
}

struct site site_of_function(struct sites *sites, struct heap *heap, lua_State *L, int index) {
    lua_Debug frame;
    if (!lua_isfunction(L, index)) return (struct site){0};
    lua_pushvalue(L, index);
    lua_getinfo(L, ">S", &frame);
    if (frame.linedefined < 0) return (struct site){0};
    return site_at(sites, heap, L, &frame, frame.linedefined ? frame.linedefined : 1);
}

NOINLINE void site_free_source(struct sites *sites, struct heap *heap, struct site site) {
    struct source *source = &sites->sources[site.source - 1];
    heap_free(heap, source->name, strlen(source->name) + 1);
    *source = (struct source){NULL, sites->first_free};
    sites->first_free = site.source;
}

void sites_close(struct sites *sites, struct heap *heap) {
    for (uint32_t i = 0; i < sites->count; i++)
        if (sites->sources[i].name)
            heap_free(heap, sites->sources[i].name, strlen(sites->sources[i].name) + 1);
    heap_free(heap, sites->sources, sites->capacity * sizeof *sites->sources);
}

void site_write(const struct sites *sites, struct site site, char text[WHERE_SIZE]) {
    text[0] = '\0';
    if (!site.source) return;
    const char *name = sites->sources[site.source - 1].name;
    size_t length = strlen(name), room = WHERE_SIZE - 20;
    (void)snprintf(text, WHERE_SIZE, "%s:%d", length > room ? name + length - room : name, site.line);
}
