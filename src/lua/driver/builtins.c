#include "lua/driver/builtins.h"

#include "lua/kinds/entries.h"
#include "lua/kinds/scope.h"
#include "lua/kinds/signal.h"
#include "lua/saves/tools.h"
#include "lua/share/names.h"
#include "lua/vm/errors.h"

#include <string.h>

static const unsigned char AS_COMPLETED_SOURCE[] = {
#include "embedded_as_completed.inc"
};
static const unsigned char CONSOLE_SOURCE[] = {
#include "embedded_console.inc"
};
static const unsigned char HOT_SOURCE[] = {
#include "embedded_hot.inc"
};
static const unsigned char HOT_GRAFT_SOURCE[] = {
#include "embedded_hot_graft.inc"
};
static const unsigned char DURABLE_SOURCE[] = {
#include "embedded_durable.inc"
};
static const unsigned char DURABLE_CODE_SOURCE[] = {
#include "embedded_durable_code.inc"
};
static const unsigned char DURABLE_FORMAT_SOURCE[] = {
#include "embedded_durable_format.inc"
};
static const unsigned char DURABLE_RUN_SOURCE[] = {
#include "embedded_durable_run.inc"
};
static const unsigned char DURABLE_TASKS_SOURCE[] = {
#include "embedded_durable_tasks.inc"
};
static const unsigned char DURABLE_WAITS_SOURCE[] = {
#include "embedded_durable_waits.inc"
};
static const unsigned char INPUT_SOURCE[] = {
#include "embedded_input.inc"
};
static const unsigned char INPUT_DOUBLE_TAPS_SOURCE[] = {
#include "embedded_input_double_taps.inc"
};
static const unsigned char INPUT_EVENTS_SOURCE[] = {
#include "embedded_input_events.inc"
};
static const unsigned char ON_WORKER_SOURCE[] = {
#include "embedded_on_worker.inc"
};
static const unsigned char SEMAPHORE_SOURCE[] = {
#include "embedded_semaphore.inc"
};

#define PART(name, source)                                                                                   \
    { name, BUILTIN_CHUNK name, source, sizeof(source) }

static const struct builtin_part {
    const char *name, *chunk_name;
    const unsigned char *source;
    size_t size;
} PARTS[] = {
    PART("as_completed", AS_COMPLETED_SOURCE),
    PART("console", CONSOLE_SOURCE),
    PART("hot", HOT_SOURCE),
    PART("hot.graft", HOT_GRAFT_SOURCE),
    PART("durable", DURABLE_SOURCE),
    PART("durable.code", DURABLE_CODE_SOURCE),
    PART("durable.format", DURABLE_FORMAT_SOURCE),
    PART("durable.run", DURABLE_RUN_SOURCE),
    PART("durable.tasks", DURABLE_TASKS_SOURCE),
    PART("durable.waits", DURABLE_WAITS_SOURCE),
    PART("input", INPUT_SOURCE),
    PART("input.double_taps", INPUT_DOUBLE_TAPS_SOURCE),
    PART("input.events", INPUT_EVENTS_SOURCE),
    PART("on_worker", ON_WORKER_SOURCE),
    PART("semaphore", SEMAPHORE_SOURCE),
};

static int push_part(lua_State *L, const char *name), push_part_once(lua_State *L, const char *name);

static int tool_load(lua_State *L) {
    return push_part(L, luaL_checkstring(L, 1));
}

static int tool_require(lua_State *L) {
    return push_part_once(L, luaL_checkstring(L, 1));
}

static int tool_raise(lua_State *L) {
    vm_raise(L, "%s", luaL_checkstring(L, 1));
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

static int tool_is_inside(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const struct object *scope = check_scope(rt, L);
    lua_pushboolean(L, scope && object_is_within(rt->context.self, scope));
    return 1;
}

static int tool_keep_real(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    vm_keep(vm_check(L), L, KEPT_REAL_INPUT);
    return 0;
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

static int tool_for_saves(lua_State *L) {
    lua_newtable(L);
    vm_add_functions(L, SAVE_TOOLS);
    return 1;
}

static int tool_common(lua_State *L) {
    vm_push_kept(vm_check(L), L, KEPT_BUILTINS);
    luaL_getsubtable(L, -1, "(common)");
    return 1;
}

/* src/builtin/tools.d.lua describes them. */
static const luaL_Reg TOOLS[] = {{"load", tool_load},
                                 {"require", tool_require},
                                 {"raise", tool_raise},
                                 {"for_saves", tool_for_saves},
                                 {"read_entries", tool_read_entries},
                                 {"is_inside", tool_is_inside},
                                 {"on_reset", tool_on_reset},
                                 {"common", tool_common},
                                 {"portables_of", names_list_portables},
                                 {"move_portable", names_move_portable},
                                 {"keep_real", tool_keep_real},
                                 {"begin_input", signal_begin_input},
                                 {"fire_input", signal_fire_input},
                                 {NULL, NULL}};

/* Runs a part, and pushes what it returns. */
static int push_part(lua_State *L, const char *name) {
    struct vm *vm = vm_check(L);
    const struct builtin_part *part = PARTS;
    while (strcmp(part->name, name) != 0)
        if (++part == PARTS + COUNT_OF(PARTS)) vm_raise(L, "there is no built-in part called %s", name);
    if (luaL_loadbufferx(L, (const char *)part->source, part->size, part->chunk_name, "t") != LUA_OK)
        vm_raise_top(L);
    vm_push_kept(vm, L, KEPT_LIBRARY);
    lua_newtable(L);
    vm_add_functions(L, TOOLS);
    lua_call(L, 2, 1);
    return 1;
}

static int push_part_once(lua_State *L, const char *name) {
    vm_push_kept(vm_check(L), L, KEPT_BUILTINS);
    if (lua_getfield(L, -1, name) == LUA_TNIL) {
        lua_pop(L, 1);
        push_part(L, name);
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

/* For a part that returns a function: calls that with the arguments. It may wait. The part is run only once.
 */
static int call_part(lua_State *L, const char *name) {
    int arguments = lua_gettop(L);
    push_part_once(L, name);
    lua_insert(L, 1);
    lua_callk(L, arguments, LUA_MULTRET, 0, return_all);
    return lua_gettop(L);
}

static int push_stand_in(lua_State *L, const char *module) {
    push_part_once(L, "on_worker");
    lua_getfield(L, -1, module);
    return 1;
}

/* There is one list of durable tasks, however often the module is required. */
static int load_durable(lua_State *L) {
    return vm_of(L)->runtime ? push_part_once(L, "durable") : push_stand_in(L, "durable");
}

static int load_input(lua_State *L) {
    return vm_of(L)->runtime ? push_part(L, "input") : push_stand_in(L, "input");
}

static int keep_on_worker(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 2);
    return 1;
}

/* A worker runs the top level of a hot module too, but only once. */
static int load_hot(lua_State *L) {
    const struct vm *vm = vm_of(L);
    if (vm->runtime) return push_part(L, "hot");
    lua_createtable(L, 0, 2);
    vm_push_kept(vm, L, KEPT_REQUIRE);
    lua_setfield(L, -2, "require");
    lua_pushcfunction(L, keep_on_worker);
    lua_setfield(L, -2, "keep");
    return 1;
}

void builtin_require_input(lua_State *L) {
    vm_push_kept(vm_find(L), L, KEPT_REQUIRE);
    lua_pushliteral(L, "corort.input");
    lua_call(L, 1, 0);
}

int builtin_console(lua_State *L) {
    return call_part(L, "console");
}

static int rt_as_completed(lua_State *L) {
    return call_part(L, "as_completed");
}

static int rt_semaphore(lua_State *L) {
    return call_part(L, "semaphore");
}

const luaL_Reg BUILTIN_MODULES[] = {
    {"corort.hot", load_hot}, {"corort.durable", load_durable}, {"corort.input", load_input}, {NULL, NULL}};

static const luaL_Reg BUILTIN_FUNCTIONS[] = {
    {"as_completed", rt_as_completed}, {"semaphore", rt_semaphore}, {NULL, NULL}};

const struct library_part BUILTIN_LIBRARY = {.functions = BUILTIN_FUNCTIONS};
