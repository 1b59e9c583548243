#include "lua/share/modules.h"
#include "lua/vm/fields.h"

#include <string.h>

/* ---- Standard libraries ---- */

/* A job must not have a standard library that the game's state lacks. Hosts also remove single functions,
 * such as os.execute, so the functions that reach outside the state are tracked one by one. */

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct library {
    const char *name;
    const char *const *functions;
} LIBRARIES[] = {
    {LUA_GNAME, NAMES("collectgarbage", "dofile", "load", "loadfile", "print", "require", "warn")},
    {LUA_IOLIBNAME, NAMES("close", "flush", "input", "lines", "open", "output", "popen", "read", "stderr",
                          "stdin", "stdout", "tmpfile", "write")},
    {LUA_OSLIBNAME,
     NAMES("clock", "date", "execute", "getenv", "remove", "rename", "setlocale", "time", "tmpname")},
    {LUA_DBLIBNAME, NAMES("debug", "gethook", "getinfo", "getlocal", "getmetatable", "getregistry",
                          "getupvalue", "getuservalue", "sethook", "setlocal", "setmetatable", "setupvalue",
                          "setuservalue", "traceback", "upvalueid", "upvaluejoin")},
    {LUA_LOADLIBNAME, NAMES("loadlib", "searchpath")},
    {LUA_STRLIBNAME, NAMES("dump")},
    {LUA_COLIBNAME, NULL},
    {LUA_MATHLIBNAME, NULL},
    {LUA_TABLIBNAME, NULL},
    {LUA_UTF8LIBNAME, NULL},
};

/* Pushes a field and returns its type. Pushes nil if the value at `index` is not a table. It follows an
 * __index table, as sandboxes have, but never calls an __index function, because a strict mode's would
 * raise. */
static int push_field(lua_State *L, int index, const char *name) {
    enum { MOST_INDEX_TABLES = 8 };
    int table = lua_gettop(L) + 1;
    lua_pushvalue(L, index);
    for (int i = 0; i < MOST_INDEX_TABLES && lua_istable(L, table); i++) {
        lua_pushstring(L, name);
        bool found = lua_rawget(L, table) != LUA_TNIL;
        bool inherits = !found && luaL_getmetafield(L, table, "__index") == LUA_TTABLE;
        if (!found && !inherits) lua_pushnil(L);
        lua_copy(L, -1, table);
        lua_settop(L, table);
        if (!inherits) return lua_type(L, table);
    }
    lua_pop(L, 1);
    lua_pushnil(L);
    return LUA_TNIL;
}

static bool has_field(lua_State *L, int index, const char *name) {
    bool found = push_field(L, index, name) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

/* A function counts as missing only if neither the global nor the entry in package.loaded has it. */
static struct missing_libraries libraries_find_missing(const struct vm *vm, lua_State *L) {
    struct missing_libraries missing = {0};
    int globals = lua_gettop(L) + 1, loaded = globals + 1, as_global = globals + 2, as_module = globals + 3;
    lua_pushglobaltable(L);
    vm_push_kept(vm, L, KEPT_LOADED);
    for (unsigned i = 0, function = 0; i < COUNT_OF(LIBRARIES); i++, lua_settop(L, loaded)) {
        if (push_field(L, globals, LIBRARIES[i].name) == LUA_TNIL) missing.globals |= 1U << i;
        if (push_field(L, loaded, LIBRARIES[i].name) == LUA_TNIL) missing.modules |= 1U << i;
        if (i == 0) lua_copy(L, globals, as_global);
        for (const char *const *name = LIBRARIES[i].functions; name && *name; name++, function++)
            if (!has_field(L, as_global, *name) && !has_field(L, as_module, *name))
                missing.functions |= UINT64_C(1) << function;
    }
    lua_settop(L, globals - 1);
    return missing;
}

static void remove_field_if(bool condition, lua_State *L, int table, const char *name) {
    if (!condition) return;
    lua_pushnil(L);
    lua_setfield(L, table, name);
}

void libraries_remove(const struct vm *vm, lua_State *L, struct missing_libraries missing) {
    int globals = lua_gettop(L) + 1, loaded = globals + 1, library = globals + 2;
    lua_pushglobaltable(L);
    vm_push_kept(vm, L, KEPT_LOADED);
    for (unsigned i = 0, function = 0; i < COUNT_OF(LIBRARIES); i++, lua_settop(L, loaded)) {
        bool is_there = lua_getfield(L, loaded, LIBRARIES[i].name) == LUA_TTABLE;
        for (const char *const *name = LIBRARIES[i].functions; name && *name; name++, function++)
            remove_field_if(is_there && missing.functions >> function & 1, L, library, *name);
        remove_field_if(missing.globals >> i & 1, L, globals, LIBRARIES[i].name);
        remove_field_if(missing.modules >> i & 1, L, loaded, LIBRARIES[i].name);
    }
    lua_settop(L, globals - 1);
}

/* ---- Tracking loads ---- */

/* Pops a function, and returns whether it is running. If it is, `frame` is set to its innermost call. */
static bool find_call(lua_State *L, lua_Debug *frame) {
    bool found = false;
    for (int level = 0; !found && lua_getstack(L, level, frame); level++) {
        lua_getinfo(L, "f", frame);
        found = lua_rawequal(L, -1, -2);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return found;
}

bool modules_push_loading(const struct vm *vm, lua_State *L) {
    if (vm->copier->modules.reloading) return lua_pushstring(L, vm->copier->modules.reloading);
    lua_Debug frame;
    vm_push_kept(vm, L, lua_isnil(vm->store, KEPT_STOCK_REQUIRE) ? KEPT_REQUIRE : KEPT_STOCK_REQUIRE);
    if (find_call(L, &frame) && lua_getlocal(L, &frame, 1)) {
        if (lua_type(L, -1) == LUA_TSTRING) return true;
        lua_pop(L, 1);
    }
    lua_pushnil(L);
    return false;
}

/* Detects a script that puts one of a module's earlier tables back in package.loaded, as after a reload into
 * the old table or a failed reload. The code is still that of the last load, so the last record is bound to
 * the table, and true is returned. */
static bool is_put_back(struct vm *vm, lua_State *L, int name, int value) {
    int top = lua_gettop(L);
    lua_pushvalue(L, value);
    bool back = lua_istable(L, value) && record_find(vm, L) != LUA_TNIL &&
                lua_getiuservalue(L, -1, RECORD_NAME) && lua_rawequal(L, -1, name);
    lua_pushvalue(L, name);
    back = back && kept_get(vm, L, KEPT_MODULES) != LUA_TNIL;
    if (back) {
        lua_pushvalue(L, value);
        record_bind(vm, L, lua_gettop(L) - 1);
    }
    lua_settop(L, top);
    return back;
}

/* Removes the chunk that modules_expect noted for the module. The record gets the chunk only if the chunk
 * made this entry: the load has just ended, or the chunk is still running. */
static void take_chunk(struct vm *vm, lua_State *L, int name, int record, bool load_ended) {
    lua_pushvalue(L, name);
    if (kept_get(vm, L, KEPT_CHUNKS) == LUA_TNIL) return;
    bool is_local = lua_istable(L, -1);
    if (is_local) lua_rawgeti(L, -1, 1);
    lua_pushvalue(L, -1);
    if (load_ended || lua_isnil(L, -1) || find_call(L, &(lua_Debug){0})) {
        ((struct record *)lua_touserdata(L, record))->is_local = is_local;
        lua_setiuservalue(L, record, RECORD_CHUNK);
    }
    lua_pushvalue(L, name);
    lua_pushnil(L);
    kept_set(vm, L, KEPT_CHUNKS);
}

/* Makes a record for an entry of package.loaded, whose name and value are on top. Unless `load_ended` is set,
 * the module may already be patched, or may be unfinished. */
static void note_entry(struct vm *vm, lua_State *L, bool load_ended) {
    vm_need_stack(L, LUA_MINSTACK);
    struct modules *modules = &vm->copier->modules;
    int value = lua_gettop(L), name = value - 1, record = value + 2;
    if (lua_type(L, name) != LUA_TSTRING || !lua_toboolean(L, value)) return;
    if (!load_ended && is_put_back(vm, L, name, value)) return;
    bool standard = is_standard_module(lua_tostring(L, name));
    lua_pushvalue(L, name);
    bool again = kept_get(vm, L, KEPT_MODULES) != LUA_TNIL;
    lua_pushvalue(L, name);
    lua_pushvalue(L, value);
    struct record *self = record_push(vm, L, standard ? RECORD_OF_STANDARD : RECORD_OF_MODULE);
    self->exact = load_ended || standard;
    self->by_hand = !vm->runtime && !load_ended && !modules_push_loading(vm, L);
    take_chunk(vm, L, name, record, load_ended);
    if (self->exact) record_note_originals(L, record);
    record_enlist(vm, L, record);
    modules->entries++;
    if (modules->code_version && !vm->runtime) {
        self->reload = modules->code_version->reloads;
    } else if (modules->code_version && again) {
        self->reload = ++modules->reloads;
        modules->outdated = true;
    }
    lua_settop(L, value);
}

/* Keeps only the originals that the table at `made` has under the same keys. The record is on top. */
static void prune_originals(lua_State *L, int made) {
    struct record *record = lua_touserdata(L, -1);
    lua_getiuservalue(L, -1, RECORD_ORIGINALS);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 2)) {
        lua_pushvalue(L, -2);
        lua_rawget(L, made);
        if (lua_rawequal(L, -1, -2)) continue;
        lua_pushvalue(L, -3);
        lua_pushnil(L);
        lua_rawset(L, -6);
        record->functions--;
    }
}

void modules_note_reload(struct vm *vm, lua_State *L) {
    enum { MADE = 4 };
    modules_expect(vm, L);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 1);
    kept_get(vm, L, KEPT_LOADED);
    note_entry(vm, L, true);
    /* Unlike a load, a reload leaves other files' patches in the module. */
    lua_pushvalue(L, 1);
    if (kept_get(vm, L, KEPT_MODULES) == LUA_TNIL) return;
    ((struct record *)lua_touserdata(L, -1))->exact = false;
    record_note_originals(L, lua_gettop(L));
    if (lua_istable(L, MADE)) prune_originals(L, MADE);
}

/* This is the __newindex of package.loaded. A caller in C is taken to be `require`, at the end of a load. */
static int set_new_entry(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 3);
    struct vm *vm = vm_of(L);
    lua_Debug caller;
    bool by_require = lua_getstack(L, 1, &caller) && lua_getinfo(L, "S", &caller) && caller.what[0] == 'C';
    if (!vm->closed) note_entry(vm, L, by_require);
    lua_rawset(L, 1);
    return 0;
}

/* ---- Code versions ---- */

enum {
    /* Each job that starts causes a review, until the reviews of one frame have read this many fields. */
    REVIEWED_IN_A_FRAME = 256,
    /* libraries_find_missing reads about this many fields. */
    LIBRARY_FIELDS = 80,
};

struct dump {
    char *bytes; /* NULL to measure the size only. */
    size_t size;
};

static int write_code(lua_State *L, const void *bytes, size_t size, void *context) {
    (void)L;
    struct dump *dump = context;
    if (dump->bytes && size) memcpy(dump->bytes + dump->size, bytes, size);
    dump->size += size;
    return 0;
}

bool modules_add_code(struct code_version *code_version, lua_State *L, const char *name) {
    struct dump measure = {0};
    lua_dump(L, write_code, &measure, false);
    struct module_code *code = code_version_new_code(code_version, name, measure.size);
    if (!code) vm_raise_memory(L);
    lua_dump(L, write_code, &(struct dump){code->bytes, 0}, false);
    return code_version_add(code_version, code);
}

/* Adds the record's chunk, if it has one, to the code version. Returns false if the workers have been given
 * other code for the module. */
static bool publish_code(struct vm *vm, lua_State *L, int record) {
    struct code_version *code_version = vm->copier->modules.code_version;
    lua_getiuservalue(L, record, RECORD_NAME);
    const char *name = lua_tostring(L, -1);
    bool agrees = lua_getiuservalue(L, record, RECORD_CHUNK) == LUA_TFUNCTION
                      ? modules_add_code(code_version, L, name)
                      : !code_version_find(code_version, name);
    lua_pop(L, 2);
    return agrees;
}

/* Returns package.path or package.cpath, or "" if it is not a string. Leaves two values on the stack. */
static const char *push_path(const struct vm *vm, lua_State *L, enum kept key) {
    vm_push_kept(vm, L, KEPT_PACKAGE);
    vm_push_kept(vm, L, (int)key);
    return lua_istable(L, -2) && lua_gettable(L, -2) == LUA_TSTRING ? lua_tostring(L, -1) : "";
}

static NOINLINE void start_code_version(struct vm *vm, lua_State *L) {
    struct modules *modules = &vm->copier->modules;
    int top = lua_gettop(L);
    const char *path = push_path(vm, L, KEPT_PATH_KEY), *cpath = push_path(vm, L, KEPT_CPATH_KEY);
    struct missing_libraries missing = libraries_find_missing(vm, L);
    bool has_own_searchers = !searchers_are_stock(vm, L);
    struct code_version *code_version = code_version_create(vm->hub, modules->reloads, path, cpath);
    if (!code_version) vm_raise_memory(L);
    code_version->missing = missing;
    code_version->has_own_searchers = has_own_searchers;
    if (modules->code_version) shared_release(&modules->code_version->shared);
    modules->code_version = code_version;
    modules->paths_agree = false;
    modules->outdated = true; /* It stays outdated if an error leaves it incomplete. */
    vm_push_kept(vm, L, KEPT_MODULES);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        if (record_is_current(vm, L, lua_gettop(L))) publish_code(vm, L, lua_gettop(L));
    modules->outdated = false;
    lua_settop(L, top);
}

/* Names the originals of a queued record, and publishes its code. If the code conflicts with the workers',
 * the load counts as a reload. */
static void index_record(struct vm *vm, lua_State *L, int record) {
    struct modules *modules = &vm->copier->modules;
    struct record *self = lua_touserdata(L, record);
    if (lua_getiuservalue(L, record, RECORD_ORIGINALS) == LUA_TNIL) record_note_originals(L, record);
    if (self->kind > RECORD_OF_STANDARD) return;
    record_name_originals(vm, L, record);
    if (!vm->runtime || !modules->code_version || self->reload || publish_code(vm, L, record)) return;
    self->reload = ++modules->reloads;
    modules->outdated = true;
}

NOINLINE void modules_index(struct vm *vm, lua_State *L) {
    vm_need_stack(L, LUA_MINSTACK);
    struct modules *modules = &vm->copier->modules;
    vm_push_kept(vm, L, KEPT_RECORDS);
    int records = lua_gettop(L);
    for (; modules->indexed < modules->enlisted; modules->indexed++, lua_settop(L, records))
        if (lua_rawgeti(L, records, modules->indexed + 1) != LUA_TNIL) index_record(vm, L, records + 1);
    lua_pop(L, 1);
    if (vm->runtime) modules->indexed = modules->enlisted = 0;
    if (modules->outdated) start_code_version(vm, L);
}

/* Makes records for the entries that have no current record. The standard modules go first, because a
 * function keeps the first name that it gets. */
static void note_unreported(struct vm *vm, lua_State *L, bool load_ended) {
    vm_push_kept(vm, L, KEPT_LOADED);
    int loaded = lua_gettop(L);
    for (int standard = 1; standard >= 0; standard--) {
        for (lua_pushnil(L); lua_next(L, loaded); lua_settop(L, loaded + 1)) {
            if (lua_type(L, -2) != LUA_TSTRING || is_standard_module(lua_tostring(L, -2)) != standard)
                continue;
            lua_pushvalue(L, -2);
            if (kept_get(vm, L, KEPT_MODULES) != LUA_TNIL && record_is_current(vm, L, loaded + 3)) continue;
            lua_pop(L, 1);
            note_entry(vm, L, load_ended);
        }
    }
    lua_pop(L, 1);
}

/* Looks for changes that nothing reports: entries of package.loaded that were overwritten or removed, and
 * standard functions that have gone or come back. A count and a sum of addresses show cheaply whether the
 * entries have changed. */
static NOINLINE void review(struct vm *vm, lua_State *L) {
    struct modules *modules = &vm->copier->modules;
    size_t entries = 0, address_sum = 0;
    vm_push_kept(vm, L, KEPT_LOADED);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        const void *address = lua_topointer(L, -1);
        address_sum += (uintptr_t)address;
        entries += address || lua_toboolean(L, -1);
    }
    lua_pop(L, 1);
    modules->reviewed += entries + LIBRARY_FIELDS;
    if (modules->code_version) {
        struct missing_libraries missing = libraries_find_missing(vm, L);
        modules->outdated |= memcmp(&missing, &modules->code_version->missing, sizeof missing) != 0;
        modules->outdated |= !modules->code_version->has_own_searchers && !searchers_are_stock(vm, L);
    }
    if (address_sum == modules->address_sum && entries == modules->entries) return;
    note_unreported(vm, L, false);
    if (entries < modules->entries && modules->code_version) modules->outdated = true;
    modules->entries = entries;
    modules->address_sum = address_sum;
}

/* Returns whether a field of `package` is still the string that was kept. It returns false if it cannot tell
 * cheaply. */
static ALWAYS_INLINE bool has_same_path(const struct vm *vm, enum kept key, enum kept before) {
    return field_is_known_to_hold(vm->store, KEPT_PACKAGE, (int)key, (int)before);
}

struct code_version *modules_code_version(struct vm *vm, lua_State *L, uint64_t frame) {
    vm_need_stack(L, LUA_MINSTACK);
    struct modules *modules = &vm->copier->modules;
    if (frame != modules->reviewed_in) modules->reviewed = 0;
    modules->reviewed_in = frame;
    if (modules->reviewed < REVIEWED_IN_A_FRAME) review(vm, L);
    modules_catch_up(vm, L);
    if (LIKELY(modules->paths_agree && has_same_path(vm, KEPT_PATH_KEY, KEPT_PATH) &&
               has_same_path(vm, KEPT_CPATH_KEY, KEPT_CPATH)))
        return modules->code_version;
    int top = lua_gettop(L);
    modules->paths_agree = false;
    const char *path = push_path(vm, L, KEPT_PATH_KEY);
    lua_pushvalue(L, -1);
    vm_keep(vm, L, KEPT_PATH);
    const char *cpath = push_path(vm, L, KEPT_CPATH_KEY);
    lua_pushvalue(L, -1);
    vm_keep(vm, L, KEPT_CPATH);
    if (!modules->code_version || strcmp(modules->code_version->path, path) != 0 ||
        strcmp(modules->code_version->cpath, cpath) != 0)
        start_code_version(vm, L);
    modules->paths_agree = true;
    lua_settop(L, top);
    return modules->code_version;
}

void modules_start_afresh(struct vm *vm) {
    vm->copier->modules.reloads++;
    vm->copier->modules.outdated = true;
}

/* ---- Opening and closing ---- */

static void keep_require(struct vm *vm, lua_State *L) {
    lua_pushglobaltable(L);
    lua_pushliteral(L, "require");
    int top = lua_gettop(L) - 2;
    if (lua_rawget(L, -2) != LUA_TNIL) vm_keep(vm, L, KEPT_REQUIRE);
    lua_settop(L, top);
}

void modules_accept(struct vm *vm, lua_State *L) {
    vm_need_stack(L, LUA_MINSTACK);
    struct modules *modules = &vm->copier->modules;
    keep_require(vm, L);
    note_unreported(vm, L, true);
    vm_push_kept(vm, L, KEPT_RECORDS);
    int records = lua_gettop(L);
    lua_Integer kept = 0;
    for (lua_Integer i = 1; i <= modules->enlisted; i++, lua_settop(L, records)) {
        struct record *self = lua_rawgeti(L, records, i) ? lua_touserdata(L, -1) : NULL;
        if (!self || (!self->is_subtable && !record_is_current(vm, L, records + 1))) continue;
        self->exact = true;
        self->by_hand = false;
        record_note_originals(L, records + 1);
        lua_rawseti(L, records, ++kept);
    }
    modules->enlisted = kept;
    modules->indexed = 0;
    lua_pop(L, 1);
}

void modules_open(struct vm *vm, lua_State *L, lua_CFunction search) {
    static const luaL_Reg metamethods[] = {{"__newindex", set_new_entry}, {NULL, NULL}};
    vm_need_stack(L, LUA_MINSTACK);
    int loaded = lua_gettop(L) + 1;
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_pushvalue(L, loaded);
    vm_keep(vm, L, KEPT_LOADED);
    lua_getfield(L, loaded, LUA_LOADLIBNAME);
    vm_keep(vm, L, KEPT_PACKAGE);
    lua_pushliteral(L, "path");
    vm_keep(vm, L, KEPT_PATH_KEY);
    lua_pushliteral(L, "cpath");
    vm_keep(vm, L, KEPT_CPATH_KEY);
    keep_require(vm, L);
    note_unreported(vm, L, false);
    if (!lua_getmetatable(L, loaded)) {
        lua_createtable(L, 0, 1);
        vm_add_functions(L, metamethods);
        lua_setmetatable(L, loaded);
        searchers_open(vm, L, search);
    }
    lua_settop(L, loaded - 1);
}

void modules_restore(struct vm *vm, lua_State *L) {
    int loaded = lua_gettop(L) + 1;
    vm_push_kept(vm, L, KEPT_LOADED);
    if (luaL_getmetafield(L, loaded, "__newindex") && lua_tocfunction(L, -1) == set_new_entry) {
        lua_pushnil(L);
        lua_setmetatable(L, loaded);
    }
    searchers_close(vm, L);
    lua_settop(L, loaded - 1);
}
