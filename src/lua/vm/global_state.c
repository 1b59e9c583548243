#include "lua/vm/global_state.h"
#include "lua/vm/errors.h"
#include "lua/vm/layout.h"

#include <stddef.h>
#include <string.h>

enum { LARGEST_GLOBAL_STATE = 4096, LONG_STRING_TYPE = LUA_TSTRING | RAW_VARIANT };

/* Every collectable object begins with these fields. */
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

/* ---- Finding the lists and the cache ---- */

struct search {
    struct scratch_state scratch_state;
    struct global_state found;
    const void *pending; /* The userdata whose finalizer runs second. */
};

static struct search *search_of(lua_State *L) {
    return CONTAINER_OF(scratch_state_of(L), struct search, scratch_state);
}

/* Returns the offset of the first field of the global state that points to `object`, or 0. */
static uint16_t find_field(lua_State *L, const void *object) {
    for (size_t offset = sizeof object; offset < LARGEST_GLOBAL_STATE; offset += sizeof object) {
        if (!scratch_state_has(L, (const char *)raw_thread_of(L)->shared + offset)) break;
        if (read_field(L, offset) == object) return (uint16_t)offset;
    }
    return 0;
}

/* Pushes a new userdata, and returns its address, or NULL if the stack is not laid out as expected. */
static struct raw_header *push_sample(lua_State *L) {
    const char *data = lua_newuserdatauv(L, 1, 0);
    const struct raw_value *top = raw_thread_of(L)->top;
    if (!scratch_state_has(L, top) || top[-1].tag != RAW_USERDATA) return NULL;
    struct raw_header *header = top[-1].as.pointer;
    bool is_it = scratch_state_has(L, header) && (uintptr_t)data - (uintptr_t)header <= CACHE_LINE;
    return is_it && header->type == LUA_TUSERDATA ? header : NULL;
}

/* While the first finalizer runs, the other userdata is at the head of the pending list. */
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
    search->found.lists[OBJECTS_WITHOUT_FINALIZER] = find_field(L, newer);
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
    return lists[OBJECTS_WITHOUT_FINALIZER] &&
           lists[OBJECTS_WITHOUT_FINALIZER] < lists[OBJECTS_FINALIZABLE] &&
           lists[OBJECTS_FINALIZABLE] < lists[OBJECTS_PENDING];
}

static bool holds_string(lua_State *L, size_t offset) {
    const struct raw_header *object = read_field(L, offset);
    return scratch_state_has(L, object) && (object->type & RAW_TYPE) == LUA_TSTRING;
}

/* The cache is an array of strings. In a new state, the fields on either side of it are NULL. */
static bool find_string_cache(lua_State *L, struct global_state *found) {
    lua_pushstring(L, "Lua makes a string of this length anew, unless its cache has it");
    const struct raw_header *string = lua_topointer(L, -1);
    lua_newtable(L); /* The string must not also be at the head of a list of objects. */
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
    lua_pushboolean(L, scratch_state_has(L, raw_thread_of(L)->shared) && find_lists(L, search) &&
                           find_string_cache(L, &search->found));
    return 1;
}

struct global_state global_state_find(void) {
    struct search search = {0};
    lua_State *L = scratch_state_open(&search.scratch_state);
    if (!L) return (struct global_state){0};
    lua_gc(L, LUA_GCSTOP);
    lua_pushcfunction(L, look_at_global_state);
    bool found = lua_pcall(L, 0, 1, 0) == LUA_OK && lua_toboolean(L, -1);
    lua_close(L);
    return found ? search.found : (struct global_state){0};
}

/* ---- A fixed seed ---- */

/* In Lua 5.4, lua_newstate takes no seed. Its first allocation is the block that holds the global state, and
 * it does not use its own seed before the second. So the allocator overwrites the seed during the second
 * allocation. */

enum { SEED = 0x2545f491 };

/* The leading fields of the global state in Lua 5.4. */
struct raw_globals {
    lua_Alloc allocate;
    void *user;
    size_t counts[4];
    void *strings;
    int string_counts[2];
    struct raw_value registry, nil; /* `nil` is the integer 0 until the state is complete. */
    unsigned seed;
};

struct seeding {
    lua_Alloc allocate;
    void *user;
    unsigned char *first; /* The first block that Lua allocated. */
    size_t first_size;
    int calls;
    bool fixed;
};

static void *allocate_and_seed(void *user, void *block, size_t old_size, size_t new_size);

static bool overwrite_seed(struct seeding *seeding) {
    for (size_t at = 0; at + sizeof(struct raw_globals) <= seeding->first_size; at += sizeof(void *)) {
        struct raw_globals globals;
        memcpy(&globals, seeding->first + at, sizeof globals);
        if (globals.allocate != allocate_and_seed || globals.user != seeding) continue;
        if (globals.strings || globals.registry.tag != LUA_TNIL || globals.nil.tag != LUA_TNUMBER)
            return false;
        memcpy(seeding->first + at + offsetof(struct raw_globals, seed), &(unsigned){SEED}, sizeof(unsigned));
        return true;
    }
    return false;
}

static void *allocate_and_seed(void *user, void *block, size_t old_size, size_t new_size) {
    struct seeding *seeding = user;
    if (++seeding->calls == 2) seeding->fixed = overwrite_seed(seeding);
    void *result = seeding->allocate(seeding->user, block, old_size, new_size);
    if (seeding->calls > 1 || !result) return result;
    seeding->first_size = new_size;
    return seeding->first = memset(result, 0, new_size);
}

lua_State *vm_new_fixed_state(lua_Alloc allocate, void *user, bool *fixed) {
    struct seeding seeding = {.allocate = allocate, .user = user};
    lua_State *L = vm_new_seeded_state(allocate, user, SEED);
    *fixed = L != NULL;
    if (L || !(L = vm_new_bare_state(allocate_and_seed, &seeding))) return L;
    lua_setallocf(L, allocate, user);
    *fixed = seeding.fixed;
    return L;
}
