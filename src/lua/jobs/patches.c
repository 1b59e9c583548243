/* Finds out whether a job has changed the code that later jobs on its worker would run. Such a worker is
 * closed and not repaired, because a module's own variables may depend on the change.
 *
 * Each module, and each other table that decides what code runs, has a record with its original functions
 * (lua/share/modules.h). After a job, every table is compared with its record. To keep that cheap, a record
 * also has the table's shape, which is a hash of its functions. An unchanged shape needs no comparison. */
#include "lua/jobs/workers.h"

#include "base/hash.h"
#include "lua/share/modules.h"

/* A module may hold any amount of data, and jobs must not pay for that. So a scan of a table stops after this
 * many fields beyond its known functions, and only this many subtables of a module are watched. */
enum { MOST_OTHER_FIELDS = 256, MOST_SUBTABLES = 64 };

/* Replaces the table on top with a new record of it. The record is also made a key in the list of records,
 * which keeps it alive. */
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

/* Returns whether the table on top has a function under a string key, and has no record yet. */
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

void patches_watch_subtables(struct vm *vm, lua_State *L) {
    int module = lua_gettop(L), key = module + 1, subtables = 0;
    for (lua_pushnil(L); subtables < MOST_SUBTABLES && lua_next(L, module); lua_settop(L, key)) {
        if (lua_type(L, key) != LUA_TSTRING || !lua_istable(L, -1) || lua_rawequal(L, -1, module)) continue;
        if (!is_unwatched_code(vm, L)) continue;
        watch(vm, L);
        lua_pushvalue(L, key);
        lua_setiuservalue(L, -2, RECORD_NAME);
        lua_pushvalue(L, module);
        lua_setiuservalue(L, -2, RECORD_MODULE);
        ((struct record *)lua_touserdata(L, -1))->is_subtable = true;
        subtables++;
    }
    lua_settop(L, module);
}

/* Returns whether a watched subtable is still the value of its field in the module. */
static bool is_still_in_its_module(lua_State *L, int record) {
    lua_getiuservalue(L, record, RECORD_MODULE);
    lua_getiuservalue(L, record, RECORD_NAME);
    lua_rawget(L, -2);
    lua_getiuservalue(L, record, RECORD_VALUE);
    bool same = lua_rawequal(L, -1, -2);
    lua_pop(L, 3);
    return same;
}

static const char *const PATHS[] = {"path", "cpath"};

/* Returns whether package.path or package.cpath has changed since the last call. The list of records keeps
 * the previous values, under those names. */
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
    have_paths_changed(vm, L); /* This call only notes the paths. */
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

/* Returns a hash of the functions in the table on top, in their order there, or 0 if the table has too many
 * fields to scan. The hash is of addresses. The record keeps the originals alive, so no other function can
 * get the address of an original. */
static uint64_t table_shape(lua_State *L, size_t functions) {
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

/* Returns whether the function on top may be added to a table without counting as a patch. A module may
 * extend itself, or another module, with functions of its own. */
static bool is_extension(const struct vm *vm, lua_State *L) {
    lua_pushvalue(L, -1);
    bool named = record_find(vm, L) != LUA_TNIL;
    lua_pop(L, 1);
    return !named && is_code_of_module(vm, L);
}

/* Returns whether the table at the index `value` has lost or replaced an original, or has gained a function
 * that is not an extension. Extensions become originals. The table must be on top, with its record just
 * below. The caller restores the stack. */
static bool differs_from_originals(const struct vm *vm, lua_State *L, struct record *self, int value) {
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

/* The record must be on top, at the index `record`. `may_be_replaced` says that its name may now stand for
 * another value. The caller restores the stack. */
static bool is_patched(const struct vm *vm, lua_State *L, int record, bool may_be_replaced) {
    struct record *self = lua_touserdata(L, record);
    if (!self || self->by_hand || (self->is_subtable && !is_still_in_its_module(L, record))) return true;
    if (may_be_replaced && self->kind != RECORD_OF_WATCHED && !record_is_current(vm, L, record)) return true;
    if (lua_getiuservalue(L, record, RECORD_VALUE) != LUA_TTABLE) return false;
    if (lua_topointer(L, -1) == vm->copier->globals) return false;
    uint64_t shape = table_shape(L, self->functions);
    if (shape && shape == self->shape) return false;
    self->shape = shape;
    return differs_from_originals(vm, L, self, record + 1);
}

/* Returns false only if `package`, package.loaded and the set of portable tables are as they were at the last
 * call. */
static bool may_package_differ(struct vm *vm, lua_State *L) {
    static const enum kept tables[] = {KEPT_PACKAGE, KEPT_LOADED, KEPT_PORTABLES};
    uint64_t shape = 0, before = vm->copier->modules.package_shape;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        vm_push_kept(vm, L, tables[i]);
        uint64_t hash = table_hash_fields(L, ~(1U << LUA_TNIL));
        lua_pop(L, 1);
        if (!hash) return true;
        shape = hash_word(shape, hash);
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
