/* Turns modules, their functions and portable tables into names, and names back into values. It also has
 * rt.portable. modules.h explains the terms. */
#include "lua/share/modules.h"

#include "base/hash.h"
#include "lua/vm/errors.h"

static int hash_dump(lua_State *L, const void *bytes, size_t size, void *hash) {
    (void)L;
    *(uint64_t *)hash = hash_bytes(*(uint64_t *)hash, bytes, size);
    return 0;
}

/* Hashes the code of the function on top, or returns 0 for a C function. The dump is stripped of its file
 * name, because the paths may have changed between two loads. */
static uint64_t hash_of_code(lua_State *L) {
    uint64_t hash = 0;
    if (lua_iscfunction(L, -1)) return 0;
    lua_dump(L, hash_dump, &hash, true);
    return hash | 1;
}

/* Returns the record of the module whose name is on top, or NULL. */
static const struct record *record_of_module(const struct vm *vm, lua_State *L) {
    lua_pushvalue(L, -1);
    kept_get(vm, L, KEPT_MODULES);
    const struct record *record = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return record;
}

/* ---- From a value to a name ---- */

static void push_portable_name(const struct vm *vm, lua_State *L, int record, struct name *name) {
    name->kind = NAME_OF_PORTABLE;
    if (lua_getiuservalue(L, record, RECORD_MODULE) == LUA_TNIL ||
        (record_of_module(vm, L) && record_of_module(vm, L)->is_local)) {
        name->kind = NAME_OF_LENT;
        lua_pop(L, 1);
        lua_pushliteral(L, "");
    } else if (record_of_module(vm, L)) {
        name->reload = record_of_module(vm, L)->reload;
    }
    lua_getiuservalue(L, record, RECORD_NAME);
}

/* Pushes the two strings for a module, or for one of its functions. For a module, both strings are its
 * name. */
static void push_module_name(lua_State *L, int record, int index, struct name *name) {
    const struct record *self = lua_touserdata(L, record);
    name->reload = self->reload;
    lua_getiuservalue(L, record, RECORD_NAME);
    lua_getiuservalue(L, record, RECORD_VALUE);
    bool is_whole = lua_rawequal(L, -1, index) || !lua_isfunction(L, index);
    lua_pop(L, 1);
    if (is_whole) {
        lua_pushvalue(L, -1);
        return;
    }
    name->kind = NAME_OF_FUNCTION;
    lua_getiuservalue(L, record, RECORD_KEYS);
    lua_pushvalue(L, index);
    if (!self->exact) name->code = hash_of_code(L);
    lua_rawget(L, -2);
    lua_remove(L, -2);
}

/* Works like names_find, for a value whose record is on top. Pops the record. */
static NOINLINE bool push_recorded_name(struct vm *vm, lua_State *L, int index, struct name *name) {
    int record = lua_gettop(L);
    if (((const struct record *)lua_touserdata(L, record))->is_local || !record_is_current(vm, L, record)) {
        lua_pop(L, 1);
        return false;
    }
    *name = (struct name){.kind = NAME_OF_MODULE};
    if (((const struct record *)lua_touserdata(L, record))->kind == RECORD_OF_PORTABLE)
        push_portable_name(vm, L, record, name);
    else
        push_module_name(L, record, index, name);
    if (!vm->runtime) name->reload = 0;
    lua_remove(L, record);
    if (lua_type(L, -1) == LUA_TSTRING) return true;
    /* The function has no key: it was the module's whole value, until another value replaced it. */
    lua_pop(L, 2);
    return false;
}

bool names_find(struct vm *vm, lua_State *L, int index, struct name *name) {
    lua_pushvalue(L, index);
    if (record_find(vm, L) != LUA_TNIL) return push_recorded_name(vm, L, index, name);
    lua_pop(L, 1);
    return false;
}

bool names_find_portable(struct vm *vm, lua_State *L, int index, struct name *name) {
    int top = lua_gettop(L);
    lua_pushvalue(L, index);
    if (kept_get(vm, L, KEPT_PORTABLES) != LUA_TNIL && push_recorded_name(vm, L, index, name) &&
        name->kind != NAME_OF_LENT)
        return true;
    lua_settop(L, top);
    return false;
}

NOINLINE bool names_search(struct vm *vm, lua_State *L, int index, struct name *name) {
    vm_push_kept(vm, L, KEPT_LOADED);
    int loaded = lua_gettop(L), module = loaded + 2;
    for (lua_pushnil(L); lua_next(L, loaded); lua_pop(L, 1)) {
        if (lua_type(L, module - 1) != LUA_TSTRING || !lua_istable(L, module)) continue;
        bool is_globals = lua_topointer(L, module) == vm->copier->globals;
        for (lua_pushnil(L); lua_next(L, module); lua_pop(L, 1)) {
            if (!lua_rawequal(L, -1, index) || lua_type(L, -2) != LUA_TSTRING) continue;
            if (is_globals && !is_standard_global(L)) continue;
            *name = (struct name){.kind = NAME_OF_FUNCTION};
            /* The globals may have a second name here, which the other thread does not know. */
            lua_pushstring(L, is_globals ? LUA_GNAME : lua_tostring(L, module - 1));
            lua_replace(L, loaded);
            lua_copy(L, module + 1, loaded + 1);
            lua_settop(L, loaded + 1);
            return true;
        }
    }
    lua_pop(L, 1);
    return false;
}

/* ---- From a name to a value ---- */

/* Handles a job that started before a reload and now receives a value from the new code. The worker switches
 * to the newer code version, and unloads the module so that it is loaded again, as on the main thread. A
 * worker that has switched serves no further job. */
static void follow_reload(struct vm *vm, lua_State *L, int module, uint32_t reload,
                          struct code_version *newer) {
    struct modules *modules = &vm->copier->modules;
    if (modules->code_version->reloads < reload) {
        shared_retain(&newer->shared);
        shared_release(&modules->code_version->shared);
        modules->code_version = newer;
        modules->mixed = true;
    }
    lua_pushvalue(L, module);
    const struct record *record = record_of_module(vm, L);
    lua_pushnil(L);
    if (record && record->kind == RECORD_OF_MODULE && record->reload < reload)
        kept_set(vm, L, KEPT_LOADED);
    else
        lua_pop(L, 2);
}

/* Pushes the module whose name is at the index `module`, and requires it if necessary. */
static void push_module(struct vm *vm, lua_State *L, int module) {
    lua_pushvalue(L, module);
    if (kept_get(vm, L, KEPT_LOADED) == LUA_TNIL || !lua_toboolean(L, -1)) {
        lua_pop(L, 1);
        if (vm->runtime)
            lua_getglobal(L, "require");
        else /* An earlier job may have changed the global. */
            vm_push_kept(vm, L, KEPT_REQUIRE);
        lua_pushvalue(L, module);
        lua_call(L, 1, 1);
    }
    modules_catch_up(vm, L);
}

static bool has_code(lua_State *L, uint64_t code) {
    return lua_isfunction(L, -1) && (!code || hash_of_code(L) == code);
}

/* Expects the module's name, the key and the module on top, and leaves the function on top. A sender that did
 * not see the load end gives the hash of the function's code, because functions may have been swapped by
 * then. The original with that hash is then found under any key. */
static void push_module_function(const struct vm *vm, lua_State *L, uint64_t code) {
    int value = lua_gettop(L), key = value - 1, module = value - 2, originals = value + 2;
    lua_pushvalue(L, module);
    if (kept_get(vm, L, KEPT_MODULES) != LUA_TNIL && record_is_current(vm, L, value + 1) &&
        lua_getiuservalue(L, value + 1, RECORD_ORIGINALS) == LUA_TTABLE) {
        lua_pushvalue(L, key);
        if (lua_rawget(L, originals) != LUA_TNIL && has_code(L, code)) return;
        for (lua_pushnil(L); code && lua_next(L, originals); lua_pop(L, 1))
            if (has_code(L, code)) return;
    }
    lua_pushvalue(L, key);
    if (lua_istable(L, value) && lua_gettable(L, value) && has_code(L, code)) return;
    vm_raise(L, "the module '%s' has %s function '%s' on this thread", lua_tostring(L, module),
             lua_isfunction(L, -1) ? "other code for the" : "no", lua_tostring(L, key));
}

void names_look_up(struct vm *vm, lua_State *L, struct name name, struct code_version *newer) {
    vm_need_stack(L, LUA_MINSTACK);
    int key = lua_gettop(L), module = key - 1;
    if (newer && !vm->runtime) follow_reload(vm, L, module, name.reload, newer);
    push_module(vm, L, module);
    if (name.kind == NAME_OF_FUNCTION) {
        push_module_function(vm, L, name.code);
    } else if (name.kind == NAME_OF_PORTABLE) {
        lua_pushvalue(L, key);
        if (kept_get(vm, L, KEPT_PORTABLES) == LUA_TNIL)
            vm_raise(L, "the module '%s' did not call rt.portable for '%s' on this thread",
                     lua_tostring(L, module), lua_tostring(L, key));
        lua_getiuservalue(L, -1, RECORD_VALUE);
    }
    lua_copy(L, -1, module);
    lua_settop(L, module);
}

/* ---- Portable tables ---- */

/* Pops a name and a table, registers the table as lent, and pushes its record. */
static void push_lent(struct vm *vm, lua_State *L) {
    record_push(vm, L, RECORD_OF_PORTABLE)->by_hand = true;
    vm->copier->modules.has_lent = true;
}

bool names_borrow(struct vm *vm, lua_State *L) {
    lua_pushvalue(L, -1);
    bool known = kept_get(vm, L, KEPT_PORTABLES) != LUA_TNIL;
    if (known) {
        lua_remove(L, -2);
    } else {
        lua_pop(L, 1);
        lua_newtable(L);
        push_lent(vm, L);
    }
    lua_getiuservalue(L, -1, RECORD_VALUE);
    lua_remove(L, -2);
    return known;
}

void names_forget_lent(struct vm *vm, lua_State *L) {
    if (!vm->copier->modules.has_lent) return;
    vm_push_kept(vm, L, KEPT_PORTABLES);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (!((const struct record *)lua_touserdata(L, -1))->by_hand) continue;
        lua_pushvalue(L, -2);
        lua_pushnil(L);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
    declarations_forget_borrowed(vm, L);
    vm->copier->modules.has_lent = false;
}

/* Raises if the portable name at index 1 belongs to another module that is still loaded. A module that is
 * reloaded may take over its own names. */
static void check_name_is_free(const struct vm *vm, lua_State *L, int module) {
    lua_pushvalue(L, 1);
    if (kept_get(vm, L, KEPT_PORTABLES) != LUA_TNIL && lua_getiuservalue(L, -1, RECORD_MODULE) != LUA_TNIL &&
        !lua_isnil(L, module) && !lua_rawequal(L, -1, module)) {
        lua_pushvalue(L, -1);
        if (kept_get(vm, L, KEPT_LOADED) != LUA_TNIL)
            vm_raise(L, "the portable name '%s' is taken by the module '%s'", lua_tostring(L, 1),
                     lua_tostring(L, -2));
    }
    lua_settop(L, module);
}

/* Registers the table at the stack index 2 under the name at index 1. */
static void add_portable(struct vm *vm, lua_State *L) {
    enum { NAME = 1, TABLE };
    int module = lua_gettop(L) + 1, record = module + 1;
    bool in_module = modules_push_loading(vm, L);
    check_name_is_free(vm, L, module);
    lua_pushvalue(L, NAME);
    bool same = kept_get(vm, L, KEPT_PORTABLES) != LUA_TNIL && lua_getiuservalue(L, -1, RECORD_VALUE) &&
                lua_rawequal(L, -1, TABLE);
    lua_settop(L, module);
    lua_pushvalue(L, NAME);
    lua_pushvalue(L, TABLE);
    if (in_module) {
        record_push(vm, L, RECORD_OF_PORTABLE)->exact = true;
        lua_pushvalue(L, module);
        lua_setiuservalue(L, record, RECORD_MODULE);
        if (!vm->runtime) record_enlist(vm, L, record);
    } else if (!same) {
        push_lent(vm, L);
    }
    lua_settop(L, module - 1);
}

int names_declare(struct vm *vm, lua_State *L) {
    enum { NAME = 1, TABLE, HOW };
    if (lua_type(L, NAME) != LUA_TSTRING) vm_raise_type(L, NAME, "string");
    if (!lua_istable(L, TABLE)) vm_raise_type(L, TABLE, "table");
    bool declares = has_options(L, HOW);
    lua_settop(L, HOW);
    if (declares) declaration_push(L, NAME, HOW);
    add_portable(vm, L);
    if (declares) declaration_add(vm, L, TABLE);
    lua_settop(L, TABLE);
    return 1;
}

static int rt_portable(lua_State *L) {
    return names_declare(vm_check(L), L);
}

static const luaL_Reg FUNCTIONS[] = {{"portable", rt_portable}, {NULL, NULL}};

const struct bindings PORTABLE_LIBRARY = {.functions = FUNCTIONS};
