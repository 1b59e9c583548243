#include "lua/vm/global_state.h"

#include "lua/vm/errors.h"
#include "lua/vm/specimen.h"

#include <string.h>

enum { LARGEST_GLOBAL_STATE = 4096, LONG_STRING_TYPE = LUA_TSTRING | RAW_VARIANT };

/* Every object that the collector knows begins so. */
struct MAY_ALIAS raw_header {
    struct raw_header *next;
    unsigned char type;
};

static struct raw_header *read_field(lua_State *L, size_t offset) {
    struct raw_header *object;
    memcpy((void *)&object, (const char *)raw_thread_of(L)->shared + offset, sizeof(void *));
    return object;
}

static void *skip_to_userdata(struct raw_header *object) {
    while (object && object->type != LUA_TUSERDATA) object = object->next;
    return object;
}

void *first_userdata(const struct global_state *state, lua_State *L, enum object_list list) {
    return skip_to_userdata(read_field(L, state->lists[list]));
}

void *next_userdata(const void *userdata) {
    return skip_to_userdata(((const struct raw_header *)userdata)->next);
}

size_t count_objects(const struct global_state *state, lua_State *L, enum object_list list) {
    size_t count = 0;
    for (const struct raw_header *object = read_field(L, state->lists[list]); object; object = object->next)
        count++;
    return count;
}

void push_userdata(lua_State *L, void *userdata) {
    lua_pushlightuserdata(L, userdata);
    raw_thread_of(L)->top[-1].tag = RAW_USERDATA;
}

void *address_of_userdata(lua_State *L) {
    return raw_thread_of(L)->top[-1].as.pointer;
}

void uncache_long_strings(const struct global_state *state, lua_State *L, void *filler) {
    for (size_t offset = state->string_cache; offset < state->string_cache_end; offset += sizeof filler)
        if (read_field(L, offset)->type == LONG_STRING_TYPE)
            memcpy((char *)raw_thread_of(L)->shared + offset, (void *)&filler, sizeof filler);
}

void *string_cache_filler(lua_State *L) {
    lua_pushstring(L, MEMORY_ERROR);
    void *filler = (void *)lua_topointer(L, -1);
    lua_pop(L, 1);
    return filler;
}

/* ---- Finding them ---- */

struct search {
    struct specimen specimen;
    struct global_state found;
    const void *pending; /* the userdata whose finalizer runs second */
};

static struct search *search_of(lua_State *L) {
    return CONTAINER_OF(specimen_of(L), struct search, specimen);
}

/* The offset of the first field that points at the object, or 0. */
static uint16_t find_field(lua_State *L, const void *object) {
    for (size_t offset = sizeof object; offset < LARGEST_GLOBAL_STATE; offset += sizeof object) {
        if (!specimen_has(L, (const char *)raw_thread_of(L)->shared + offset)) break;
        if (read_field(L, offset) == object) return (uint16_t)offset;
    }
    return 0;
}

/* Pushes a new userdata, and returns its address, or NULL if the stack is not laid out as expected. */
static struct raw_header *push_sample(lua_State *L) {
    const char *data = lua_newuserdatauv(L, 1, 0);
    const struct raw_value *top = raw_thread_of(L)->top;
    if (!specimen_has(L, top) || top[-1].tag != RAW_USERDATA) return NULL;
    struct raw_header *header = top[-1].as.pointer;
    bool is_it = specimen_has(L, header) && (uintptr_t)data - (uintptr_t)header <= CACHE_LINE;
    return is_it && header->type == LUA_TUSERDATA ? header : NULL;
}

static int look_in_finalizer(lua_State *L) {
    struct search *search = search_of(L);
    if (search->pending) search->found.lists[OBJECTS_PENDING] = find_field(L, search->pending);
    search->pending = NULL;
    return 0;
}

static bool find_lists(lua_State *L, struct search *search) {
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, look_in_finalizer);
    lua_setfield(L, -2, "__gc");
    const struct raw_header *older = push_sample(L), *newer = push_sample(L);
    if (!older || !newer || newer->next != older) return false;
    search->found.lists[OBJECTS_PLAIN] = find_field(L, newer);
    for (int sample = 2; sample <= 3; sample++) {
        lua_pushvalue(L, 1);
        lua_setmetatable(L, sample);
    }
    search->found.lists[OBJECTS_FINALIZABLE] = find_field(L, newer);
    if (newer->next != older || older->next) return false;
    search->pending = older;
    lua_settop(L, 0);
    lua_gc(L, LUA_GCCOLLECT);
    const uint16_t *lists = search->found.lists;
    return lists[OBJECTS_PLAIN] && lists[OBJECTS_PLAIN] < lists[OBJECTS_FINALIZABLE] &&
           lists[OBJECTS_FINALIZABLE] < lists[OBJECTS_PENDING];
}

static bool holds_string(lua_State *L, size_t offset) {
    const struct raw_header *object = read_field(L, offset);
    return specimen_has(L, object) && (object->type & RAW_TYPE) == LUA_TSTRING;
}

/* The cache is a row of strings. In a new state, the fields on either side of it are NULL. */
static bool find_string_cache(lua_State *L, struct global_state *found) {
    lua_pushstring(L, "Lua makes a string of this length anew, unless its cache has it");
    const struct raw_header *string = lua_topointer(L, -1);
    lua_newtable(L); /* so that the string is not at the head of a list too */
    size_t start = find_field(L, string), end = start;
    if (!start || string->type != LONG_STRING_TYPE) return false;
    while (holds_string(L, start - sizeof(void *))) start -= sizeof(void *);
    while (holds_string(L, end)) end += sizeof(void *);
    found->string_cache = (uint16_t)start;
    found->string_cache_end = (uint16_t)end;
    return !read_field(L, start - sizeof(void *)) && !read_field(L, end);
}

static int look_at_global_state(lua_State *L) {
    struct search *search = search_of(L);
    lua_pushboolean(L, specimen_has(L, raw_thread_of(L)->shared) && find_lists(L, search) &&
                           find_string_cache(L, &search->found));
    return 1;
}

struct global_state global_state_find(void) {
    struct search search = {0};
    lua_State *L = specimen_open(&search.specimen);
    if (!L) return (struct global_state){0};
    lua_gc(L, LUA_GCSTOP);
    lua_pushcfunction(L, look_at_global_state);
    bool found = lua_pcall(L, 0, 1, 0) == LUA_OK && lua_toboolean(L, -1);
    lua_close(L);
    return found ? search.found : (struct global_state){0};
}
