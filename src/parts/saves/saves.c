/* The hooks of the saves part, and its embedded Lua files. */
#include "parts/saves/saves.h"

#include "lua/driver/driver.h"

static const unsigned char DURABLE_SOURCE[] = {
#include "embedded_durable.inc"
};
static const unsigned char CODE_SOURCE[] = {
#include "embedded_durable_code.inc"
};
static const unsigned char FORMAT_SOURCE[] = {
#include "embedded_durable_format.inc"
};
static const unsigned char ON_WORKER_SOURCE[] = {
#include "embedded_durable_on_worker.inc"
};
static const unsigned char RUN_SOURCE[] = {
#include "embedded_durable_run.inc"
};
static const unsigned char TASKS_SOURCE[] = {
#include "embedded_durable_tasks.inc"
};
static const unsigned char WAITS_SOURCE[] = {
#include "embedded_durable_waits.inc"
};

static const unsigned char PACKED_SOURCE[] = {
#include "embedded_durable_packed.inc"
};

static const struct builtin BUILTINS[] = {
    BUILTIN("durable.packed", PACKED_SOURCE),
    BUILTIN("durable", DURABLE_SOURCE),
    BUILTIN("durable.code", CODE_SOURCE),
    BUILTIN("durable.format", FORMAT_SOURCE),
    BUILTIN("durable.on_worker", ON_WORKER_SOURCE),
    BUILTIN("durable.run", RUN_SOURCE),
    BUILTIN("durable.tasks", TASKS_SOURCE),
    BUILTIN("durable.waits", WAITS_SOURCE),
    {NULL, NULL, NULL, 0},
};

/* The module runs only once, so that there is one list of durable tasks however often it is required. */
static int load_durable(lua_State *L) {
    return builtin_require(L, vm_of(L)->runtime ? "durable" : "durable.on_worker");
}

static const luaL_Reg MODULES[] = {{"corort.durable", load_durable}, {NULL, NULL}};

static int add_empty_slot(struct corort *rt, lua_State *L) {
    lua_pushnil(L);
    return vm_add_slot(&rt->vm, L);
}

static void open_saves(struct corort *rt, lua_State *L) {
    struct saves *saves = saves_of(rt);
    lua_newtable(L);
    saves->slots.scripts = vm_add_slot(&rt->vm, L);
    saves->slots.placeholder = add_empty_slot(rt, L);
    saves->slots.kill_watcher = add_empty_slot(rt, L);
    saves->slots.before_kill = add_empty_slot(rt, L);
    rt->wait_refusal = "cannot wait outside a step of a durable task; use run:wait, or wait inside run:step";
}

const struct part SAVES_PART = {
    .modules = MODULES,
    .builtins = BUILTINS,
    .tools = SAVE_TOOLS,
    .state_size = sizeof(struct saves),
    .open = open_saves,
    .begin_kill = saves_begin_kill,
    .end_kill = saves_end_kill,
    .kill_ended = saves_kill_ended,
    .restart = saves_restart,
    .load_chunk = script_note,
};
