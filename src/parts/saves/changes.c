/* Detects changes to the game's code since a save, and changes to the world during a load. */
#include "base/hash.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "parts/saves/saves.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Checksums of scripts ----
 *
 * Each script gets a checksum when it is loaded. A load compares these with the checksums in the save, to
 * tell whether the game has been patched. */

/* The number of checksums is limited, because a game may invent new chunk names without end. */
enum { MOST_SCRIPTS = 4096 };

static int add_to_sum(lua_State *L, const void *bytes, size_t size, void *sum) {
    (void)L;
    *(uint64_t *)sum = hash_bytes(*(uint64_t *)sum, bytes, size);
    return 0;
}

/* Pushes the checksum of the Lua function on top. The checksum covers the code, but not debug names or line
 * numbers. May raise. */
static void script_push_sum(lua_State *L) {
    uint64_t sum = 0;
    lua_dump(L, add_to_sum, &sum, true);
    char digits[9];
    (void)snprintf(digits, sizeof digits, "%08lx", (unsigned long)(sum >> 32));
    lua_pushstring(L, digits);
}

void script_note(struct corort *rt, lua_State *L, const char *module, int text) {
    struct saves *saves = saves_of(rt);
    (void)text;
    if (rt->vm.closed || !lua_isfunction(L, -1) || lua_iscfunction(L, -1)) return;
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L), sum = top + 1, name = top + 3;
    lua_Debug about;
    lua_pushvalue(L, top);
    lua_getinfo(L, ">S", &about);
    if (!module && about.source[0] != '@') return;
    script_push_sum(L);
    vm_push_kept(&rt->vm, L, saves->slots.scripts);
    lua_pushstring(L, module ? module : about.source);
    lua_pushvalue(L, name);
    bool is_new = lua_rawget(L, name - 1) == LUA_TNIL;
    saves->script_changes += !is_new && !lua_rawequal(L, -1, sum);
    if (!is_new || saves->scripts < MOST_SCRIPTS) {
        lua_copy(L, sum, -1);
        lua_rawset(L, name - 1);
        saves->scripts += is_new;
    }
    lua_settop(L, top);
}

/* ---- Tools for the code ---- */

int saves_sum_of_code(lua_State *L) {
    lua_settop(L, 1);
    if (!lua_isfunction(L, 1) || lua_iscfunction(L, 1)) return 0;
    script_push_sum(L);
    return 1;
}

int saves_describe_function(lua_State *L) {
    if (!lua_isfunction(L, 1) || lua_iscfunction(L, 1)) return 0;
    lua_settop(L, 1);
    lua_newtable(L);
    int count = 0;
    for (; lua_getupvalue(L, 1, count + 1); count++) lua_rawseti(L, 2, count + 1);
    lua_pushinteger(L, count);
    lua_setfield(L, 2, "n");
    lua_Debug about;
    lua_pushvalue(L, 1);
    lua_getinfo(L, ">S", &about);
    lua_pushfstring(L, "%s:%d", vm_source_name(&about), about.linedefined);
    return 2;
}

/* The callers are searched because the host or stock Lua may have loaded a script without script_note seeing
 * it. */
int saves_script_files(lua_State *L) {
    struct vm *vm = vm_check(L);
    bool with_callers = lua_toboolean(L, 1);
    vm_push_kept(vm, L, saves_of(vm->runtime)->slots.scripts);
    lua_Debug frame;
    for (int level = 0; with_callers && lua_getstack(L, level, &frame); level++, lua_pop(L, 2)) {
        lua_getinfo(L, "Sf", &frame);
        bool is_known = lua_getfield(L, -2, frame.source) != LUA_TNIL;
        lua_copy(L, -2, -1);
        if (frame.what[0] == 'm' && !is_known && !is_code_of_module(vm, L))
            script_note(vm->runtime, L, NULL, 0);
    }
    return 1;
}

int saves_count_reloads(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)saves_of(runtime_check(L))->script_changes);
    return 1;
}

/* ---- Digests of the world ----
 *
 * A digest is a userdata of 32-bit words. For each table, it has the number of fields and then a hash of each
 * field. Its user value lists the tables, each after a table that refers to it. */

/* The stack of saves_digest. */
enum { WORLD = 1, TABLES, SEEN };

static uint64_t mix(uint64_t hash, uint64_t more) {
    hash = (hash ^ more) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static uint64_t hash_value(const struct vm *vm, lua_State *L, int index) {
    int type = lua_type(L, index);
    uint64_t bits = 0;
    if (type == LUA_TBOOLEAN)
        bits = (uint64_t)lua_toboolean(L, index);
    else if (type != LUA_TNUMBER)
        bits = (uintptr_t)lua_topointer(L, index);
    else if (lua_isinteger(L, index))
        bits = (uint64_t)lua_tointeger(L, index);
    else
        memcpy(&bits, &(double){lua_tonumber(L, index)}, sizeof bits);
    const struct corort_buffer *buffer = type == LUA_TUSERDATA ? buffer_at(vm, L, index) : NULL;
    for (size_t i = 0; buffer && i < buffer->size; i++) bits = mix(bits, buffer->bytes[i]);
    return mix(mix(1, (uint64_t)type), bits);
}

/* Hashes the key and the value on top of the stack. */
static uint32_t hash_field(const struct vm *vm, lua_State *L) {
    return (uint32_t)mix(hash_value(vm, L, -2) * 3, hash_value(vm, L, -1));
}

/* Adds the value at `index` to TABLES, if it is a table that has not been seen. Weak tables are left out,
 * because the collector changes them. */
static void add_table(lua_State *L, int index, lua_Integer *count) {
    if (!lua_istable(L, index)) return;
    lua_pushvalue(L, index);
    if (lua_rawget(L, SEEN) == LUA_TNIL && luaL_getmetafield(L, index, "__mode") == LUA_TNIL) {
        lua_pushvalue(L, index);
        lua_pushboolean(L, true);
        lua_rawset(L, SEEN);
        lua_pushvalue(L, index);
        lua_rawseti(L, TABLES, ++*count);
    }
}

int saves_digest(lua_State *L) {
    enum { TABLE = SEEN + 1, KEY, VALUE };
    const struct vm *vm = vm_check(L);
    lua_settop(L, WORLD);
    lua_newtable(L);
    lua_newtable(L);
    lua_Integer tables = 0;
    size_t words = 0;
    add_table(L, WORLD, &tables);
    for (lua_Integer done = 0; done < tables; words++) {
        lua_settop(L, SEEN);
        lua_rawgeti(L, TABLES, ++done);
        for (lua_pushnil(L); lua_next(L, TABLE); lua_settop(L, KEY), words++) {
            add_table(L, KEY, &tables);
            add_table(L, VALUE, &tables);
        }
    }
    lua_settop(L, TABLES);
    uint32_t *at = lua_newuserdatauv(L, words * sizeof *at, 1), *end = at + words;
    for (lua_Integer done = 0; done < tables; lua_pop(L, 1)) {
        if (at == end) return 0; /* A finalizer has added to the world since it was counted. */
        uint32_t *count = at++;
        lua_rawgeti(L, TABLES, ++done);
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
            if (at == end) return 0;
            *at++ = hash_field(vm, L);
        }
        *count = (uint32_t)(at - count - 1);
    }
    lua_pushvalue(L, TABLES);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static int compare_hashes(const void *first, const void *second) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

/* This is the fast path for the table on top. A table that nothing has touched gives the same fields in the
 * same order. */
static bool is_untouched(const struct vm *vm, lua_State *L, const uint32_t *hashes, uint32_t count) {
    uint32_t found = 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (found < count && hashes[found++] == hash_field(vm, L)) continue;
        lua_pop(L, 2);
        return false;
    }
    return found == count;
}

/* Returns true if the table on top has changed. It then pushes the path step to a field that is new or
 * different, or "" if a field has only been removed. */
static bool push_changed_field(const struct vm *vm, lua_State *L, uint32_t *hashes, uint32_t count) {
    qsort(hashes, count, sizeof *hashes, compare_hashes);
    uint32_t found = 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), found++) {
        if (bsearch(&(uint32_t){hash_field(vm, L)}, hashes, count, sizeof *hashes, compare_hashes)) continue;
        path_push_step(L, lua_gettop(L) - 1);
        lua_replace(L, -3);
        lua_pop(L, 1);
        return true;
    }
    return found != count && lua_pushliteral(L, "");
}

int saves_find_change(lua_State *L) {
    const struct vm *vm = vm_check(L);
    luaL_checktype(L, 2, LUA_TUSERDATA);
    uint32_t *at = lua_touserdata(L, 2);
    lua_settop(L, 2);
    int tables = 3;
    lua_getiuservalue(L, 2, 1);
    for (lua_Integer number = 1; lua_rawgeti(L, tables, number) != LUA_TNIL;
         number++, at += *at + 1, lua_pop(L, 1)) {
        if (is_untouched(vm, L, at + 1, *at) || !push_changed_field(vm, L, at + 1, *at)) continue;
        lua_insert(L, -2);
        push_path_to_value(L, &(struct written){"world", WORLD, 1, tables, 0}, number - 1);
        lua_pushvalue(L, tables + 1);
        lua_concat(L, 2);
        return 1;
    }
    return 0;
}
