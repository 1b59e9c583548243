/* Loads the library's built-in Lua files, which are embedded as source, and implements the private tools that
 * those files get. */
#include "lua/driver/driver.h"

#include "base/inflate.h"
#include "lua/kinds/combinator.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/vm/errors.h"

#include <string.h>

static const unsigned char AS_COMPLETED_SOURCE[] = {
#include "embedded_as_completed.inc"
};
static const unsigned char CONSOLE_SOURCE[] = {
#include "embedded_console.inc"
};
static const unsigned char EXEMPT_SOURCE[] = {
#include "embedded_exempt.inc"
};
static const unsigned char SEMAPHORE_SOURCE[] = {
#include "embedded_semaphore.inc"
};

static const struct builtin CORE_BUILTINS[] = {
    BUILTIN("as_completed", AS_COMPLETED_SOURCE),
    BUILTIN("console", CONSOLE_SOURCE),
    BUILTIN("exempt", EXEMPT_SOURCE),
    BUILTIN("semaphore", SEMAPHORE_SOURCE),
    {NULL, NULL, NULL, 0},
};

/* ---- Tools ---- */

/* src/builtin/tools.d.lua describes each tool. */

static int tool_load(lua_State *L) {
    return builtin_run(L, luaL_checkstring(L, 1));
}

static int tool_require(lua_State *L) {
    return builtin_require(L, luaL_checkstring(L, 1));
}

static int tool_raise(lua_State *L) {
    vm_raise(L, "%s", luaL_checkstring(L, 1));
}

static int refuse_on_worker(lua_State *L) {
    vm_raise(L, "%s is for the main thread, and cannot be used in a job",
             lua_tostring(L, lua_upvalueindex(1)));
}

static int tool_refusal(lua_State *L) {
    lua_settop(L, 1);
    lua_pushcclosure(L, refuse_on_worker, 1);
    return 1;
}

static int tool_read_entries(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const char *caller = luaL_checkstring(L, 2);
    if (!lua_istable(L, 1)) vm_raise(L, "%s needs a table of entries, not a %s", caller, luaL_typename(L, 1));
    lua_pushvalue(L, 1);
    lua_Integer count = entries_read(rt, L, caller);
    lua_newtable(L);
    for (lua_Integer i = 1; i <= count; i++) {
        lua_rawgeti(L, -3, i);
        lua_pushboolean(L, entry_is_function(rt, L, -1));
        lua_rawseti(L, -3, i);
        lua_pop(L, 1);
    }
    return 3;
}

static int tool_heir_of(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const struct object *object = vm_type(&rt->vm, L, 1) < TYPE_SCOPE ? object_at(rt, L, 1) : NULL;
    struct node *heir = object ? object->node.parent : NULL;
    if (heir && kind_is(heir->kind, IS_HIDDEN)) heir = heir->parent;
    if (!heir || !node_is_active(heir)) return 0;
    bool is_result =
        heir->kind == NODE_COMBINATOR || (heir->kind == NODE_TASK && object->node.kind == NODE_COMBINATOR);
    return is_result && object_push_handle(rt, L, object_of(heir));
}

static int tool_on_reset(lua_State *L) {
    vm_push_kept(vm_check(L), L, KEPT_RESETS);
    lua_pushvalue(L, 1);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    return 0;
}

void builtins_reset(const struct vm *vm, lua_State *L) {
    vm_push_kept(vm, L, KEPT_RESETS);
    for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i++) lua_call(L, 0, 0);
    lua_pop(L, 2);
}

static const char COMMON[] = "(common)";

static int tool_common(lua_State *L) {
    vm_push_kept(vm_check(L), L, KEPT_BUILTINS);
    luaL_getsubtable(L, -1, COMMON);
    return 1;
}

int builtins_push_common(const struct vm *vm, lua_State *L, const char *name) {
    int top = lua_gettop(L);
    vm_push_kept(vm, L, KEPT_BUILTINS);
    if (lua_getfield(L, -1, COMMON) == LUA_TTABLE) lua_getfield(L, -1, name);
    lua_copy(L, -1, top + 1);
    lua_settop(L, top + 1);
    return lua_type(L, -1);
}

static const luaL_Reg TOOLS[] = {{"debug", luaopen_debug},    {"load", tool_load},
                                 {"require", tool_require},   {"raise", tool_raise},
                                 {"refusal", tool_refusal},   {"read_entries", tool_read_entries},
                                 {"on_reset", tool_on_reset}, {"common", tool_common},
                                 {"heir_of", tool_heir_of},   {NULL, NULL}};

/* ---- Loading and calling ---- */

static const struct builtin *find_in(const struct builtin *builtin, const char *name) {
    for (; builtin && builtin->name; builtin++)
        if (strcmp(builtin->name, name) == 0) return builtin;
    return NULL;
}

static void check_libraries(lua_State *L, const char *builtin) {
    static const char *const needed[] = {LUA_STRLIBNAME, LUA_TABLIBNAME, LUA_MATHLIBNAME};
    for (size_t i = 0; i < COUNT_OF(needed); i++, lua_pop(L, 1))
        if (lua_getglobal(L, needed[i]) == LUA_TNIL)
            vm_raise(L, "corort's %s is written in Lua, and needs the %s library", builtin, needed[i]);
}

/* Each table of tools is made once, under a name by which a save can refer to it. */
static void push_tools(const struct vm *vm, lua_State *L, const luaL_Reg *tools, const char *owner,
                       int which) {
    vm_push_kept(vm, L, KEPT_BUILTINS);
    lua_pushfstring(L, "(tools %s %d)", owner, which);
    lua_pushvalue(L, -1);
    if (lua_rawget(L, -3) == LUA_TNIL) {
        lua_newtable(L);
        vm_add_functions(L, tools);
        lua_copy(L, -1, -2);
        lua_pushvalue(L, -3);
        lua_insert(L, -2);
        lua_rawset(L, -5);
    }
    lua_replace(L, -3);
    lua_pop(L, 1);
}

void builtin_push_chunk(lua_State *L, const struct builtin *builtin) {
    size_t size = gzip_unpacked_size(builtin->gzip, builtin->size);
    char *text = lua_newuserdatauv(L, size, 0);
    gzip_unpack(builtin->gzip, text);
    if (luaL_loadbufferx(L, text, size, builtin->chunk_name, "t") != LUA_OK) vm_raise_top(L);
    lua_remove(L, -2);
}

int builtin_run(lua_State *L, const char *name) {
    struct vm *vm = vm_check(L);
    const struct part *owner;
    const struct builtin *builtin = builtin_find(name, &owner);
    if (!builtin) vm_raise(L, "there is no built-in file called %s", name);
    check_libraries(L, name);
    builtin_push_chunk(L, builtin);
    vm_push_kept(vm, L, KEPT_LIBRARY);
    const char *part_name = owner->modules    ? owner->modules->name
                            : owner->builtins ? owner->builtins->name
                                              : "core";
    push_tools(vm, L, TOOLS, "corort", 0);
    push_tools(vm, L, owner->tools, part_name, 1);
    push_tools(vm, L, owner->more_tools, part_name, 2);
    lua_call(L, 4, 1);
    return 1;
}

const struct builtin *builtin_find(const char *name, const struct part **owner) {
    static const struct part core = {0};
    const struct builtin *builtin = find_in(CORE_BUILTINS, name);
    *owner = &core;
    for (int part = 0; part < PART_COUNT && !builtin; part++)
        builtin = find_in((*owner = PARTS[part])->builtins, name);
    return builtin;
}

int builtin_require(lua_State *L, const char *name) {
    vm_push_kept(vm_check(L), L, KEPT_BUILTINS);
    if (lua_getfield(L, -1, name) == LUA_TNIL) {
        lua_pop(L, 1);
        builtin_run(L, name);
        lua_pushvalue(L, -1);
        lua_setfield(L, -3, name);
    }
    lua_remove(L, -2);
    return 1;
}

static int return_all(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    return lua_gettop(L);
}

/* Calls the function that a built-in file returns, with the arguments on the stack. The function may
 * yield. */
static int call_builtin(lua_State *L, const char *name) {
    int arguments = lua_gettop(L);
    builtin_require(L, name);
    lua_insert(L, 1);
    lua_callk(L, arguments, LUA_MULTRET, 0, return_all);
    return lua_gettop(L);
}

int builtin_console(lua_State *L) {
    return call_builtin(L, "console");
}

static int rt_as_completed(lua_State *L) {
    return call_builtin(L, "as_completed");
}

static int rt_exempt(lua_State *L) {
    return call_builtin(L, "exempt");
}

static int rt_semaphore(lua_State *L) {
    return call_builtin(L, "semaphore");
}

static const luaL_Reg BUILTIN_FUNCTIONS[] = {
    {"as_completed", rt_as_completed}, {"exempt", rt_exempt}, {"semaphore", rt_semaphore}, {NULL, NULL}};

const struct bindings BUILTIN_LIBRARY = {.functions = BUILTIN_FUNCTIONS};
