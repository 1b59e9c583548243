#include "lua/jobs/workers.h"

#include "base/hash.h"
#include "lua/share/modules.h"

/* A module may hold any amount of data, which no job is to pay for. */
enum { MOST_OTHER_FIELDS = 256, MOST_PARTS = 64 };

/* Replaces the table on top with its record. The list of records keeps that, as a key. */
static void watch(struct vm *vm, lua_State *L) {
    lua_pushliteral(L, "");
    lua_insert(L, -2);
    record_push(vm, L, RECORD_OF_WATCHED)->exact = true;
    record_note_originals(L, lua_gettop(L));
    record_enlist(vm, L, lua_gettop(L));
    lua_pushvalue(L, -1);
    lua_pushboolean(L, true);
    kept_set(vm, L, KEPT_RECORDS);
}

/* For the table on top. */
static bool is_unwatched_code(const struct vm *vm, lua_State *L) {
    int table = lua_gettop(L), left = MOST_OTHER_FIELDS;
    bool has_function = false;
    for (lua_pushnil(L); !has_function && left-- && lua_next(L, table); lua_pop(L, 1))
        has_function = lua_isfunction(L, -1) && lua_type(L, -2) == LUA_TSTRING;
    lua_pushvalue(L, table);
    bool unwatched = has_function && record_find(vm, L) == LUA_TNIL;
    lua_settop(L, table);
    return unwatched;
}

void patches_watch_parts(struct vm *vm, lua_State *L) {
    int module = lua_gettop(L), key = module + 1, parts = 0;
    for (lua_pushnil(L); parts < MOST_PARTS && lua_next(L, module); lua_settop(L, key)) {
        if (lua_type(L, key) != LUA_TSTRING || !lua_istable(L, -1) || lua_rawequal(L, -1, module)) continue;
        if (!is_unwatched_code(vm, L)) continue;
        watch(vm, L);
        lua_pushvalue(L, key);
        lua_setiuservalue(L, -2, RECORD_NAME);
        lua_pushvalue(L, module);
        lua_setiuservalue(L, -2, RECORD_HOME);
        ((struct record *)lua_touserdata(L, -1))->is_part = true;
        parts++;
    }
    lua_settop(L, module);
}

static bool is_in_its_place(lua_State *L, int record) {
    lua_getiuservalue(L, record, RECORD_HOME);
    lua_getiuservalue(L, record, RECORD_NAME);
    lua_rawget(L, -2);
    lua_getiuservalue(L, record, RECORD_VALUE);
    bool same = lua_rawequal(L, -1, -2);
    lua_pop(L, 3);
    return same;
}

static const char *const PATHS[] = {"path", "cpath"};

/* The list of records has the paths as they were, under their names. */
static bool have_paths_changed(const struct vm *vm, lua_State *L) {
    vm_push_kept(vm, L, KEPT_PACKAGE);
    vm_push_kept(vm, L, KEPT_RECORDS);
    bool changed = false;
    for (size_t i = 0; i < COUNT_OF(PATHS); i++, lua_pop(L, 1)) {
        lua_getfield(L, -1, PATHS[i]);
        lua_getfield(L, -3, PATHS[i]);
        changed |= !lua_rawequal(L, -1, -2);
        lua_setfield(L, -3, PATHS[i]);
    }
    lua_pop(L, 2);
    return changed;
}

void patches_watch(struct vm *vm, lua_State *L) {
    int top = lua_gettop(L);
    modules_accept(vm, L);
    have_paths_changed(vm, L);
    vm_push_kept(vm, L, KEPT_PORTABLES);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        ((struct record *)lua_touserdata(L, -1))->by_hand = false;
    vm_push_kept(vm, L, KEPT_PACKAGE);
    if (lua_getfield(L, top + 2, "preload") == LUA_TTABLE) watch(vm, L);
    if (lua_getfield(L, top + 2, "searchers") == LUA_TTABLE) watch(vm, L);
    lua_pushliteral(L, "");
    if (lua_getmetatable(L, -1)) watch(vm, L);
    lua_settop(L, top);
}

/* A hash of the functions in the table on top, in their order there; 0 if it has too many fields to look at.
 * The record keeps the originals alive, so no other function can have the address of one. */
static uint64_t shape_of(lua_State *L, size_t functions) {
    uint64_t shape = lua_rawlen(L, -1) ? 0 : table_hash_fields(L, 1U << LUA_TFUNCTION);
    if (shape) return shape;
    size_t left = functions + MOST_OTHER_FIELDS;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (lua_isfunction(L, -1))
            shape = hash_word(shape, (uintptr_t)lua_topointer(L, -1) ^ (uintptr_t)lua_topointer(L, -2) << 16);
        if (--left) continue;
        lua_pop(L, 2);
        return 0;
    }
    return shape | 1;
}

/* A module may extend itself, or another, with functions of its own. */
static bool is_extension(const struct vm *vm, lua_State *L) {
    lua_pushvalue(L, -1);
    bool named = record_find(vm, L) != LUA_TNIL;
    lua_pop(L, 1);
    return !named && is_code_of_module(vm, L);
}

static bool differs(const struct vm *vm, lua_State *L, struct record *self, int value) {
    int originals = value + 1;
    lua_getiuservalue(L, value - 1, RECORD_ORIGINALS);
    for (lua_pushnil(L); lua_next(L, originals); lua_pop(L, 2)) {
        lua_pushvalue(L, -2);
        lua_rawget(L, value);
        if (!lua_rawequal(L, -1, -2)) return true;
    }
    size_t left = self->functions + MOST_OTHER_FIELDS;
    for (lua_pushnil(L); left-- && lua_next(L, value); lua_settop(L, originals + 1)) {
        if (!lua_isfunction(L, -1)) continue;
        lua_pushvalue(L, -2);
        if (lua_rawget(L, originals) != LUA_TNIL) continue;
        lua_pop(L, 1);
        if (!is_extension(vm, L)) return true;
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, originals);
        self->functions++;
    }
    return false;
}

static bool is_patched(const struct vm *vm, lua_State *L, int record, bool may_be_replaced) {
    struct record *self = lua_touserdata(L, record);
    if (!self || self->by_hand || (self->is_part && !is_in_its_place(L, record))) return true;
    if (may_be_replaced && self->kind != RECORD_OF_WATCHED && !record_is_current(vm, L, record)) return true;
    if (lua_getiuservalue(L, record, RECORD_VALUE) != LUA_TTABLE) return false;
    if (lua_topointer(L, -1) == vm->copier->globals) return false;
    uint64_t shape = shape_of(L, self->functions);
    if (shape && shape == self->shape) return false;
    self->shape = shape;
    return differs(vm, L, self, record + 1);
}

/* Whether anything in `package`, package.loaded or the portable tables is not what it was after the last job.
 */
static bool may_package_differ(struct vm *vm, lua_State *L) {
    static const enum kept tables[] = {KEPT_PACKAGE, KEPT_LOADED, KEPT_PORTABLES};
    uint64_t shape = 0, before = vm->copier->modules.package_shape;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        vm_push_kept(vm, L, tables[i]);
        uint64_t part = table_hash_fields(L, ~(1U << LUA_TNIL));
        lua_pop(L, 1);
        if (!part) return true;
        shape = hash_word(shape, part);
    }
    vm->copier->modules.package_shape = shape;
    return shape != before;
}

bool patches_found(struct vm *vm, lua_State *L) {
    const struct modules *modules = &vm->copier->modules;
    modules_catch_up(vm, L);
    int top = lua_gettop(L);
    bool look_closely = may_package_differ(vm, L);
    bool found = modules->mixed || modules->unfinished || (look_closely && have_paths_changed(vm, L));
    vm_push_kept(vm, L, KEPT_RECORDS);
    int records = lua_gettop(L);
    for (lua_Integer i = 1; !found && i <= modules->enlisted; i++, lua_settop(L, records)) {
        lua_rawgeti(L, records, i);
        found = is_patched(vm, L, records + 1, look_closely);
    }
    lua_settop(L, top);
    return found;
}
