/* Keeps the records of modules and portable tables, and decides which functions cross by name. modules.h
 * explains the terms. */
#include "lua/share/modules.h"
#include "lua/vm/errors.h"

#include <string.h>

static const char *const STANDARD_MODULES[] = {"_G",      "coroutine", "debug", "io",   "math",   "os",
                                               "package", "string",    "table", "utf8", "corort", NULL};

static const char *const STANDARD_GLOBALS[] = {
    "assert",   "collectgarbage", "dofile",  "error",  "getmetatable", "ipairs",   "load",
    "loadfile", "next",           "pairs",   "pcall",  "print",        "rawequal", "rawget",
    "rawlen",   "rawset",         "require", "select", "setmetatable", "tonumber", "tostring",
    "type",     "warn",           "xpcall",  NULL};

static bool is_among(const char *name, const char *const names[]) {
    for (; *names; names++)
        if (name[0] == **names && strcmp(name, *names) == 0) return true;
    return false;
}

bool is_standard_module(const char *name) {
    return is_among(name, STANDARD_MODULES);
}

bool is_standard_global(lua_State *L) {
    return lua_type(L, -2) == LUA_TSTRING && lua_iscfunction(L, -1) &&
           is_among(lua_tostring(L, -2), STANDARD_GLOBALS);
}

const char *push_source(lua_State *L) {
    lua_Debug about;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">S", &about);
    return lua_pushstring(L, about.source[0] == '@' ? about.source : "");
}

bool is_code_of_module(const struct vm *vm, lua_State *L) {
    if (lua_iscfunction(L, -1)) return true;
    push_source(L);
    bool known = kept_get(vm, L, KEPT_SOURCES) != LUA_TNIL;
    lua_pop(L, 1);
    return known;
}

/* ---- Records ---- */

static enum kept table_for(const struct record *record) {
    return record->kind == RECORD_OF_PORTABLE ? KEPT_PORTABLES : KEPT_MODULES;
}

bool record_is_current(const struct vm *vm, lua_State *L, int record) {
    const struct record *self = lua_touserdata(L, record);
    if (self->kind == RECORD_OF_WATCHED) return false;
    int top = lua_gettop(L);
    lua_getiuservalue(L, record, RECORD_NAME);
    lua_pushvalue(L, -1);
    kept_get(vm, L, table_for(self));
    bool current = lua_rawequal(L, -1, record);
    if (current && self->kind != RECORD_OF_PORTABLE) {
        lua_pop(L, 1);
        kept_get(vm, L, KEPT_LOADED);
        lua_getiuservalue(L, record, RECORD_VALUE);
        current = lua_rawequal(L, -1, -2);
    }
    lua_settop(L, top);
    return current;
}

/* Returns whether the record may give its name to the value on top. A value keeps its first name while that
 * name's record is current. A function keeps even an outdated name against other modules, because a function
 * of old code must not cross as the function that a fresh load would make. */
static bool may_name(const struct vm *vm, lua_State *L, int record) {
    int top = lua_gettop(L);
    lua_pushvalue(L, top);
    bool free = record_find(vm, L) == LUA_TNIL;
    if (!free && !record_is_current(vm, L, top + 1)) {
        lua_getiuservalue(L, top + 1, RECORD_NAME);
        lua_getiuservalue(L, record, RECORD_NAME);
        free = lua_rawequal(L, -1, -2) || !lua_isfunction(L, top);
    }
    lua_settop(L, top);
    return free;
}

void record_bind(struct vm *vm, lua_State *L, int record) {
    int value = lua_gettop(L);
    lua_pushvalue(L, value);
    lua_setiuservalue(L, record, RECORD_VALUE);
    bool takes = lua_topointer(L, value) && lua_type(L, value) != LUA_TSTRING && may_name(vm, L, record);
    if (takes) {
        lua_pushvalue(L, value);
        lua_pushvalue(L, record);
        kept_set(vm, L, names_table_for(L, -2));
    }
    if (((const struct record *)lua_touserdata(L, record))->kind <= RECORD_OF_STANDARD) {
        /* The table of names is weak in its keys, so the value normally keeps its record alive. If the value
         * is not a key there, the record is stored under its name instead. */
        lua_getiuservalue(L, record, RECORD_NAME);
        if (takes)
            lua_pushnil(L);
        else
            lua_pushvalue(L, record);
        kept_set(vm, L, names_table_for(L, -2));
    }
    lua_settop(L, value - 1);
}

struct record *record_push(struct vm *vm, lua_State *L, enum record_kind kind) {
    vm_need_stack(L, LUA_MINSTACK);
    struct record *self = lua_newuserdatauv(L, sizeof *self, RECORD_CHUNK);
    *self = (struct record){.kind = kind};
    lua_insert(L, -3);
    int record = lua_gettop(L) - 2;
    lua_pushvalue(L, record + 1);
    lua_setiuservalue(L, record, RECORD_NAME);
    if (kind != RECORD_OF_WATCHED) {
        lua_pushvalue(L, record + 1);
        lua_pushvalue(L, record);
        kept_set(vm, L, table_for(self));
    }
    record_bind(vm, L, record);
    lua_settop(L, record);
    return self;
}

void record_enlist(struct vm *vm, lua_State *L, int record) {
    struct modules *modules = &vm->copier->modules;
    vm_push_kept(vm, L, KEPT_RECORDS);
    lua_pushvalue(L, record);
    lua_rawseti(L, -2, modules->enlisted + 1);
    modules->enlisted++;
    lua_pop(L, 1);
}

/* ---- Originals ---- */

static bool is_separator(char letter) {
    return letter == '.' || letter == '/' || letter == '\\';
}

/* If the first *size bytes of `text` end with `ending`, takes its length off *size and returns true. Dots and
 * both slashes all match each other. */
static bool cut_ending(const char *text, size_t *size, const char *ending) {
    size_t length = strlen(ending);
    if (length > *size) return false;
    for (const char *at = text + *size - length; *ending; at++, ending++)
        if (*at != *ending && !(is_separator(*at) && is_separator(*ending))) return false;
    *size -= length;
    return true;
}

/* Returns whether `source` is the file that `require` would find for the module on the usual paths. */
static bool is_file_of(const char *source, const char *module) {
    size_t size = strlen(source);
    if (!cut_ending(source, &size, ".lua")) return false;
    if (!cut_ending(source, &size, module) &&
        !(cut_ending(source, &size, "/init") && cut_ending(source, &size, module)))
        return false;
    return size == 1 || is_separator(source[size - 1]);
}

/* Returns whether the function on top is a C function, or was written in the file of the record's module. */
static bool is_own_function(lua_State *L, int record) {
    if (lua_iscfunction(L, -1)) return true;
    int top = lua_gettop(L);
    const char *source = push_source(L);
    bool own;
    if (lua_getiuservalue(L, record, RECORD_CHUNK) == LUA_TFUNCTION) {
        own = strcmp(source, push_source(L)) == 0;
    } else {
        lua_getiuservalue(L, record, RECORD_NAME);
        own = is_file_of(source, lua_tostring(L, -1));
    }
    lua_settop(L, top);
    return own;
}

void record_note_originals(lua_State *L, int record) {
    vm_need_stack(L, LUA_MINSTACK);
    struct record *self = lua_touserdata(L, record);
    int value = lua_gettop(L) + 1, originals = value + 1;
    lua_getiuservalue(L, record, RECORD_VALUE);
    lua_pushglobaltable(L);
    bool is_globals = lua_rawequal(L, value, -1);
    lua_pop(L, 1);
    lua_newtable(L);
    self->functions = 0;
    for (lua_pushnil(L); lua_istable(L, value) && lua_next(L, value); lua_pop(L, 1)) {
        if (!lua_isfunction(L, -1) || (is_globals && !is_standard_global(L))) continue;
        if (!self->exact && !is_own_function(L, record)) continue;
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        lua_rawset(L, originals);
        self->functions++;
    }
    lua_settop(L, originals);
    lua_setiuservalue(L, record, RECORD_ORIGINALS);
    lua_pop(L, 1);
}

/* Returns whether the original on top, above its key, can cross by name. A function from a script that is not
 * a module would be missing on the other thread, so it is copied instead. */
static bool crosses_by_name(const struct vm *vm, lua_State *L, int record) {
    const struct record *self = lua_touserdata(L, record);
    if (lua_type(L, -2) != LUA_TSTRING) return false;
    if (self->kind == RECORD_OF_STANDARD) return lua_iscfunction(L, -1);
    bool from_file = lua_getiuservalue(L, record, RECORD_CHUNK) == LUA_TFUNCTION;
    lua_pop(L, 1);
    return !from_file || is_own_function(L, record) || is_code_of_module(vm, L);
}

/* Names the function on top by the key at the index `key`, unless it must keep another name. */
static void name_function(const struct vm *vm, lua_State *L, int record, int keys, int key) {
    if (!may_name(vm, L, record)) return;
    lua_pushvalue(L, -1);
    lua_pushvalue(L, key);
    lua_rawset(L, keys);
    lua_pushvalue(L, -1);
    lua_pushvalue(L, record);
    kept_set(vm, L, names_table_for(L, -2));
}

/* If the function on top is the library's replacement for one of Lua's functions, leaves Lua's function on
 * top and returns true. That function needs the name too, because a script may have kept it. The caller must
 * reset the stack in either case. */
static bool push_replaced(const struct vm *vm, lua_State *L) {
    return lua_iscfunction(L, -1) && lua_getupvalue(L, -1, 1) && lua_touserdata(L, -1) == vm &&
           lua_getupvalue(L, -2, 2) && lua_iscfunction(L, -1);
}

void record_name_originals(struct vm *vm, lua_State *L, int record) {
    vm_need_stack(L, LUA_MINSTACK);
    int originals = lua_gettop(L) + 1, keys = originals + 1;
    lua_getiuservalue(L, record, RECORD_ORIGINALS);
    if (lua_getiuservalue(L, record, RECORD_KEYS) == LUA_TNIL) {
        lua_createtable(L, 0, (int)((const struct record *)lua_touserdata(L, record))->functions);
        lua_copy(L, -1, keys);
        lua_setiuservalue(L, record, RECORD_KEYS);
    }
    for (lua_pushnil(L); lua_next(L, originals); lua_settop(L, keys + 1)) {
        if (!crosses_by_name(vm, L, record)) continue;
        name_function(vm, L, record, keys, keys + 1);
        if (push_replaced(vm, L)) name_function(vm, L, record, keys, keys + 1);
    }
    lua_settop(L, originals - 1);
}
