/* The hooks of the live part, its embedded Lua files, and its replacements of `load` and its like. */
#include "parts/live/live.h"

#include "lua/vm/live/stacks.h"

static const unsigned char ALIGN_SOURCE[] = {
#include "embedded_align.inc"
};
static const unsigned char COPIES_SOURCE[] = {
#include "embedded_copies.inc"
};
static const unsigned char FILES_SOURCE[] = {
#include "embedded_files.inc"
};
static const unsigned char LIKENESS_SOURCE[] = {
#include "embedded_likeness.inc"
};
static const unsigned char MERGE_SOURCE[] = {
#include "embedded_merge.inc"
};
static const unsigned char MOVES_SOURCE[] = {
#include "embedded_moves.inc"
};
static const unsigned char ORIGINS_SOURCE[] = {
#include "embedded_origins.inc"
};
static const unsigned char OUTLINE_SOURCE[] = {
#include "embedded_outline.inc"
};
static const unsigned char PAIRING_SOURCE[] = {
#include "embedded_pairing.inc"
};
static const unsigned char PLANNER_SOURCE[] = {
#include "embedded_planner.inc"
};
static const unsigned char REPLAY_SOURCE[] = {
#include "embedded_replay.inc"
};
static const unsigned char SCRIPTS_SOURCE[] = {
#include "embedded_scripts.inc"
};
static const unsigned char STANDARD_SOURCE[] = {
#include "embedded_standard.inc"
};
static const unsigned char STARTS_SOURCE[] = {
#include "embedded_starts.inc"
};
static const unsigned char UPDATE_SOURCE[] = {
#include "embedded_update.inc"
};
static const unsigned char VERSIONS_SOURCE[] = {
#include "embedded_versions.inc"
};
static const unsigned char WATCHERS_SOURCE[] = {
#include "embedded_watchers.inc"
};

static const struct builtin BUILTINS[] = {
    BUILTIN("live.align", ALIGN_SOURCE),       BUILTIN("live.copies", COPIES_SOURCE),
    BUILTIN("live.files", FILES_SOURCE),       BUILTIN("live.likeness", LIKENESS_SOURCE),
    BUILTIN("live.merge", MERGE_SOURCE),       BUILTIN("live.moves", MOVES_SOURCE),
    BUILTIN("live.origins", ORIGINS_SOURCE),   BUILTIN("live.outline", OUTLINE_SOURCE),
    BUILTIN("live.pairing", PAIRING_SOURCE),   BUILTIN("live.planner", PLANNER_SOURCE),
    BUILTIN("live.replay", REPLAY_SOURCE),     BUILTIN("live.scripts", SCRIPTS_SOURCE),
    BUILTIN("live.standard", STANDARD_SOURCE), BUILTIN("live.starts", STARTS_SOURCE),
    BUILTIN("live.update", UPDATE_SOURCE),     BUILTIN("live.versions", VERSIONS_SOURCE),
    BUILTIN("live.watchers", WATCHERS_SOURCE), {NULL, NULL, NULL, 0},
};

/* ---- Loading code ---- */

static void tell_parts(lua_State *L, int text) {
    struct vm *vm = vm_of(L);
    if (!vm->closed) CALL_PARTS(load_chunk, vm->runtime, L, NULL, text);
}

static int load_file_and_tell(lua_State *L) {
    int results = vm_call_replaced(L);
    if (results == 1) tell_parts(L, 0);
    return results;
}

/* The upvalues are the reader that `load` was given, and the list of what it has returned. */
static int read_and_keep(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_call(L, 0, 1);
    lua_pushvalue(L, -1);
    lua_rawseti(L, lua_upvalueindex(2), (lua_Integer)lua_rawlen(L, lua_upvalueindex(2)) + 1);
    return 1;
}

static int load_and_tell(lua_State *L) {
    const struct vm *vm = vm_of(L);
    bool has_reader = lua_isfunction(L, 1);
    if (vm->closed || !vm->runtime->wants_texts || !(has_reader || lua_type(L, 1) == LUA_TSTRING))
        return load_file_and_tell(L);
    if (has_reader) {
        lua_pushvalue(L, 1);
        lua_newtable(L);
        lua_pushcclosure(L, read_and_keep, 2);
        lua_replace(L, 1);
        lua_getupvalue(L, 1, 2);
    } else {
        lua_pushvalue(L, 1);
    }
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_rotate(L, 1, 2);
    lua_call(L, lua_gettop(L) - 2, LUA_MULTRET);
    if (lua_gettop(L) == 2) tell_parts(L, 1);
    return lua_gettop(L) - 1;
}

static int dofile_and_tell(lua_State *L) {
    const char *path = luaL_optstring(L, 1, NULL);
    lua_settop(L, 1);
    if (luaL_loadfile(L, path) != LUA_OK) vm_raise_top(L);
    tell_parts(L, 0);
    lua_callk(L, 0, LUA_MULTRET, 0, return_from_dofile);
    return return_from_dofile(L, LUA_OK, 0);
}

static void watch_loads(lua_State *L) {
    struct vm *vm = vm_find(L);
    vm_replace(vm, L, LUA_GNAME, "load", load_and_tell, NULL);
    vm_replace(vm, L, LUA_GNAME, "loadfile", load_file_and_tell, NULL);
    /* dofile_and_tell does not call the function that it replaces, so it replaces only Lua's own dofile, and
     * never a host's. */
    if (stock_dofile()) vm_replace(vm, L, LUA_GNAME, "dofile", dofile_and_tell, stock_dofile());
}

static void note_chunk(struct corort *rt, lua_State *L, const char *module, int text) {
    if (!live_of(rt)->tracer || rt->vm.closed || !lua_isfunction(L, -1)) return;
    vm_need_stack(L, LUA_MINSTACK);
    lua_pushvalue(L, -1);
    lua_pushstring(L, module);
    if (text) lua_pushvalue(L, text);
    listener_call(rt, L, "load", text ? 3 : 2, 1);
    bool is_file = lua_toboolean(L, -1);
    lua_pop(L, 1);
    if (is_file) tracer_arm(rt, L);
}

/* ---- Frames ---- */

static int begin_frame_protected(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    tracer_end_runs(rt, L, true);
    if (!live_of(rt)->wants_frame) return 0;
    listener_call(rt, L, "recover", 0, 0);
    listener_call(rt, L, "frame", 0, 0);
    live_of(rt)->wants_frame = false;
    return 0;
}

/* If memory runs out, the next frame tries again. */
static void begin_frame(struct corort *rt, lua_State *L, double *dt) {
    (void)dt;
    if (live_of(rt)->tracer && !vm_pcall(L, begin_frame_protected, rt, 0, 0)) lua_pop(L, 1);
}

/* A host may run files with Lua's own API between frames, and nothing else would tell of those. */
static void end_frame(struct corort *rt, lua_State *L) {
    (void)L;
    if (live_of(rt)->tracer && !lua_getstack(rt->vm.main, 0, &(lua_Debug){0})) tracer_arm(rt, rt->vm.main);
}

static void close_live(struct corort *rt, lua_State *L) {
    (void)L;
    rt->vm.guard.traced = 0;
    live_of(rt)->tracer = NULL;
}

const struct part LIVE_PART = {
    .library = {.open = watch_loads},
    .builtins = BUILTINS,
    .tools = LIVE_TOOLS,
    .state_size = sizeof(struct live),
    .close = close_live,
    .begin_frame = begin_frame,
    .end_frame = end_frame,
    .load_chunk = note_chunk,
};
