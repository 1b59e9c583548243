/* A cache of small blocks, in front of the allocator of a Lua state that the runtime does not own.
 *
 * The C library merges the blocks that a collection frees, and then scatters new objects over the gaps, so
 * that starting a task misses the processor's cache again and again. Here a freed block waits for the next
 * request of its exact size. The collector frees the newest objects first, so the blocks are used again in
 * their old order.
 *
 * Unlike a pool, the cache has only blocks of the allocator behind it. So it can be put in front of a state
 * that is already in use, and be taken away again. */
#ifndef CORORT_LUA_VM_BLOCK_CACHE_H
#define CORORT_LUA_VM_BLOCK_CACHE_H

#include "lua/vm/vm.h"

struct block_cache;

/* Returns whether the state has the allocator that luaL_newstate gives. Any other may count or limit its
 * blocks. */
bool has_stock_allocator(lua_State *L);

/* Wraps the allocator of the state. Without `keeps_blocks`, the wrapper only counts. May raise. */
struct block_cache *block_cache_open(lua_State *L, bool keeps_blocks);
/* Frees the blocks, and puts the allocator back. `cache` may be NULL. */
void block_cache_close(struct block_cache *cache, lua_State *L);

/* Returns how many blocks Lua has asked for or resized. */
uint64_t block_cache_requests(const struct block_cache *cache);

#endif
