/* Computes content hashes, and sorts the keys of a table by them. copier.h declares these functions. */
#include "lua/share/copier.h"

#include "lua/share/buffer.h"
#include "lua/vm/errors.h"

#include <stdlib.h>
#include <string.h>

static uint64_t mix_word(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * 0x9e3779b97f4a7c15U + 1;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

static uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (const unsigned char *at = bytes; size--; at++) hash = mix_word(hash, *at);
    return hash;
}

/* Hashes the pairs of the table on top. Their hashes are added, so the order of traversal does not matter. */
static uint64_t content_hash_of_pairs(const struct content_hash *content_hash, lua_State *L, int depth) {
    int memo = content_hash->memo + depth - 1;
    lua_pushvalue(L, -1);
    if (lua_rawget(L, memo) != LUA_TNIL) return (uint64_t)lua_tonumber(L, -1);
    uint64_t sum = 0;
    while (lua_next(L, -2)) {
        uint64_t value = content_hash_of(content_hash, L, depth - 1);
        lua_pushvalue(L, -1);
        sum += mix_word(content_hash_of(content_hash, L, depth - 1), ~value);
    }
    lua_pushvalue(L, -1);
    lua_pushnumber(L, (lua_Number)(sum >> 11)); /* The memo stores a float, which has 53 bits. */
    sum = (uint64_t)lua_tonumber(L, -1);
    lua_rawset(L, memo);
    return sum;
}

static uint64_t content_hash_of_object(const struct content_hash *content_hash, lua_State *L, int depth) {
    lua_pushvalue(L, -1);
    if (lua_rawget(L, content_hash->numbers) != LUA_TNIL) return content_hash_of(content_hash, L, 0);
    lua_pop(L, 1);
    if (lua_istable(L, -1)) {
        uint64_t class = depth && lua_getmetatable(L, -1) ? content_hash_of(content_hash, L, 0) : 0;
        return depth ? mix_word(class, content_hash_of_pairs(content_hash, L, depth)) : 0;
    }
    const struct corort_buffer *buffer = buffer_at(content_hash->vm, L, -1);
    return buffer ? mix_bytes(atomic_load(&buffer->frozen), buffer->bytes, buffer->size) : 0;
}

uint64_t content_hash_of(const struct content_hash *content_hash, lua_State *L, int depth) {
    int top = lua_gettop(L), type = lua_type(L, top);
    vm_need_stack(L, LUA_MINSTACK);
    uint64_t hash;
    if (type == LUA_TBOOLEAN) {
        hash = (uint64_t)lua_toboolean(L, top);
    } else if (lua_isinteger(L, top)) {
        hash = mix_word(0, (uint64_t)lua_tointeger(L, top));
    } else if (type == LUA_TNUMBER) {
        memcpy(&hash, &(double){lua_tonumber(L, top)}, sizeof hash);
    } else if (type == LUA_TSTRING) {
        hash = mix_bytes(0, lua_tostring(L, top), (size_t)lua_rawlen(L, top));
    } else {
        hash = content_hash_of_object(content_hash, L, depth);
    }
    lua_settop(L, top - 1);
    return mix_word(hash, (uint64_t)type);
}

struct ranked_key {
    uint64_t hash;
    lua_Integer position;
};

static int compare_ranked_keys(const void *first, const void *second) {
    uint64_t a = ((const struct ranked_key *)first)->hash, b = ((const struct ranked_key *)second)->hash;
    return (a > b) - (a < b);
}

void push_sorted_keys(const struct content_hash *content_hash, lua_State *L, int table, lua_Integer length) {
    vm_need_stack(L, LUA_MINSTACK);
    int sorted = lua_gettop(L) + 1, found = sorted + 1;
    lua_newtable(L);
    lua_newtable(L);
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, table);) {
        lua_pop(L, 1);
        if (lua_isinteger(L, -1) && lua_tointeger(L, -1) >= 1 && lua_tointeger(L, -1) <= length) continue;
        lua_pushvalue(L, -1);
        lua_rawseti(L, found, ++count);
    }
    struct ranked_key *keys = lua_newuserdatauv(L, (size_t)count * sizeof *keys, 0);
    for (lua_Integer i = 0; i < count; i++) {
        bool is_object = lua_rawgeti(L, found, i + 1) > LUA_TSTRING;
        lua_pushvalue(L, -1);
        lua_rawget(L, table);
        uint64_t value = content_hash_of(content_hash, L, is_object ? CONTENT_HASH_DEPTH : 0);
        keys[i] = (struct ranked_key){mix_word(content_hash_of(content_hash, L, CONTENT_HASH_DEPTH), ~value),
                                      i + 1};
    }
    qsort(keys, (size_t)count, sizeof *keys, compare_ranked_keys);
    for (lua_Integer i = 0; i < count; i++) {
        lua_rawgeti(L, found, keys[i].position);
        lua_rawseti(L, sorted, i + 1);
    }
    lua_settop(L, sorted);
}
