#include "lua/vm/block_cache.h"

#include "lua/vm/errors.h"

#include <stdlib.h>

enum {
    GRAIN = sizeof(void *), /* Other sizes are those of strings, which are too varied to be worth keeping. */
    LARGEST = 256,
    /* The collector lets a heap double, so up to about this much is soon needed again. */
    KEPT_FOR_EACH_USED = 2,
    SPARE_BYTES = 1 << 20,
};

struct block_cache {
    char no_text;   /* This is the text of the string that owns the cache on Lua 5.5. */
    bool is_in_use; /* The state's allocator is the cache, or calls it. */
    lua_Alloc allocate;
    void *user;
    uint64_t requests;
    /* Only this thread uses the lists, because a library may lend the allocator to states on other threads.
     * It is NULL if no blocks are kept. */
    const char *thread;
    int64_t used_bytes, kept_bytes;
    void *kept[LARGEST / GRAIN + 1]; /* A list for each size, chained through the first word of each block. */
};

/* Its address tells threads apart. */
static THREAD_LOCAL char this_thread;

static bool is_kept_size(size_t size) {
    return size - 1 < LARGEST && size % GRAIN == 0;
}

static void *take(struct block_cache *cache, size_t size) {
    void *block = cache->kept[size / GRAIN];
    cache->kept[size / GRAIN] = *(void **)block;
    cache->kept_bytes -= (int64_t)size;
    PREFETCH(*(void **)block);
    return block;
}

static NOINLINE void free_kept_blocks(struct block_cache *cache) {
    for (size_t size = GRAIN; size <= LARGEST; size += GRAIN)
        while (cache->kept[size / GRAIN]) cache->allocate(cache->user, take(cache, size), size, 0);
}

static bool is_too_full(const struct block_cache *cache) {
    return cache->kept_bytes > KEPT_FOR_EACH_USED * cache->used_bytes + SPARE_BYTES;
}

static NOINLINE void *pass_on(struct block_cache *cache, void *block, size_t old_size, size_t new_size) {
    if (is_too_full(cache)) free_kept_blocks(cache);
    void *result = cache->allocate(cache->user, block, old_size, new_size);
    if (!result && new_size) {
        free_kept_blocks(cache);
        result = cache->allocate(cache->user, block, old_size, new_size);
    }
    if (result || !new_size) cache->used_bytes += (int64_t)new_size - (int64_t)(block ? old_size : 0);
    return result;
}

static void *allocate_cached(void *user, void *block, size_t old_size, size_t new_size) {
    struct block_cache *cache = user;
    cache->requests += new_size > 0;
    if (cache->thread != &this_thread) return cache->allocate(cache->user, block, old_size, new_size);
    if (!block && is_kept_size(new_size) && cache->kept[new_size / GRAIN]) {
        cache->used_bytes += (int64_t)new_size;
        return take(cache, new_size);
    }
    if (!block && !new_size) return NULL; /* Lua does this for a table that has no array part. */
    if (new_size || !is_kept_size(old_size) || is_too_full(cache))
        return pass_on(cache, block, old_size, new_size);
    *(void **)block = cache->kept[old_size / GRAIN];
    cache->kept[old_size / GRAIN] = block;
    cache->kept_bytes += (int64_t)old_size;
    cache->used_bytes -= (int64_t)old_size;
    return NULL;
}

bool has_stock_allocator(lua_State *L) {
    void *user;
    lua_Alloc allocate = lua_getallocf(L, &user);
    lua_State *stock = user ? NULL : luaL_newstate();
    if (!stock) return false;
    bool is_same = lua_getallocf(stock, NULL) == allocate;
    lua_close(stock);
    return is_same;
}

/* A long string of Lua 5.5 is freed through the allocator that made it, perhaps after the runtime has gone.
 * So there the cache belongs to an older string in the registry, which lua_close frees later than those. */
#if VM_STRINGS_KEEP_ALLOCATOR
static void *free_with_string(void *cache, void *text, size_t old_size, size_t new_size) {
    (void)text, (void)old_size, (void)new_size;
    if (!((struct block_cache *)cache)->is_in_use) free(cache);
    return NULL;
}

static struct block_cache *make_cache(lua_State *L) {
    static const char key = 0;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &key);
    struct block_cache *cache = (void *)lua_tostring(L, -1);
    lua_pop(L, 1);
    if (cache && !cache->is_in_use) return cache;
    if (!(cache = calloc(1, sizeof *cache))) return NULL;
    lua_pushexternalstring(L, &cache->no_text, 0, free_with_string, cache);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &key);
    return cache;
}
#else
static struct block_cache *make_cache(lua_State *L) {
    (void)L;
    return calloc(1, sizeof(struct block_cache));
}
#endif

struct block_cache *block_cache_open(lua_State *L, bool keeps_blocks) {
    struct block_cache *cache = make_cache(L);
    if (!cache) vm_raise_memory(L);
    *cache = (struct block_cache){.is_in_use = true,
                                  .thread = keeps_blocks ? &this_thread : NULL,
                                  .used_bytes = (int64_t)lua_gc(L, LUA_GCCOUNT) * 1024};
    cache->allocate = lua_getallocf(L, &cache->user);
    lua_setallocf(L, allocate_cached, cache);
    return cache;
}

/* If other code has wrapped our allocator in turn, ours must stay, because that code still calls it. */
void block_cache_close(struct block_cache *cache, lua_State *L) {
    if (!cache) return;
    free_kept_blocks(cache);
    cache->thread = NULL;
    if (lua_getallocf(L, NULL) != allocate_cached) return;
    lua_setallocf(L, cache->allocate, cache->user);
    cache->is_in_use = false;
    if (!VM_STRINGS_KEEP_ALLOCATOR) free(cache);
}

uint64_t block_cache_requests(const struct block_cache *cache) {
    return cache->requests;
}
