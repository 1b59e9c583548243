/* The hooks of the part, its embedded Lua files, and its C API. */
#include "parts/savegame/savegame.h"

#include "api/api.h"
#include "lua/driver/driver.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/turn.h"
#include "parts/live/live.h"

#include <string.h>

static const unsigned char SAVE_SOURCE[] = {
#include "embedded_save.inc"
};
static const unsigned char SAVE_CODE_SOURCE[] = {
#include "embedded_save_code.inc"
};
static const unsigned char SAVE_FILE_SOURCE[] = {
#include "embedded_save_file.inc"
};
static const unsigned char SAVE_LOAD_SOURCE[] = {
#include "embedded_save_load.inc"
};
static const unsigned char SAVE_NAMES_SOURCE[] = {
#include "embedded_save_names.inc"
};
static const unsigned char SAVE_OUTLINES_SOURCE[] = {
#include "embedded_save_outlines.inc"
};
static const unsigned char SAVE_PATCH_SOURCE[] = {
#include "embedded_save_patch.inc"
};
static const unsigned char SAVE_PATHS_SOURCE[] = {
#include "embedded_save_paths.inc"
};
static const unsigned char SAVE_RENAMES_SOURCE[] = {
#include "embedded_save_renames.inc"
};
static const unsigned char SAVE_SURVIVORS_SOURCE[] = {
#include "embedded_save_survivors.inc"
};
static const unsigned char SAVE_VERSIONS_SOURCE[] = {
#include "embedded_save_versions.inc"
};
static const unsigned char SAVE_WORLD_SOURCE[] = {
#include "embedded_save_world.inc"
};
static const unsigned char SAVE_WRITE_SOURCE[] = {
#include "embedded_save_write.inc"
};

static const struct builtin BUILTINS[] = {
    BUILTIN("save", SAVE_SOURCE),
    BUILTIN("save.code", SAVE_CODE_SOURCE),
    BUILTIN("save.file", SAVE_FILE_SOURCE),
    BUILTIN("save.load", SAVE_LOAD_SOURCE),
    BUILTIN("save.names", SAVE_NAMES_SOURCE),
    BUILTIN("save.outlines", SAVE_OUTLINES_SOURCE),
    BUILTIN("save.patch", SAVE_PATCH_SOURCE),
    BUILTIN("save.paths", SAVE_PATHS_SOURCE),
    BUILTIN("save.renames", SAVE_RENAMES_SOURCE),
    BUILTIN("save.survivors", SAVE_SURVIVORS_SOURCE),
    BUILTIN("save.versions", SAVE_VERSIONS_SOURCE),
    BUILTIN("save.world", SAVE_WORLD_SOURCE),
    BUILTIN("save.write", SAVE_WRITE_SOURCE),
    {NULL, NULL, NULL, 0},
};

/* ---- Hooks ---- */

static int refuse_in_job(lua_State *L) {
    vm_raise(L, "corort.save is for the main thread, and cannot be used in a job");
}

/* A module that a job needs may well require this one, so that is no error. */
static int load_save(lua_State *L) {
    static const luaL_Reg refusals[] = {{"write", refuse_in_job},
                                        {"load", refuse_in_job},
                                        {"load_file", refuse_in_job},
                                        {"check", refuse_in_job},
                                        {"check_file", refuse_in_job},
                                        {"about", refuse_in_job},
                                        {NULL, NULL}};
    if (vm_of(L)->runtime) return builtin_require(L, "save");
    lua_newtable(L);
    luaL_setfuncs(L, refusals, 0);
    return 1;
}

static const luaL_Reg MODULES[] = {{"corort.save", load_save}, {NULL, NULL}};

static void note_chunk(struct corort *rt, lua_State *L, const char *module, int text) {
    int watcher = savegame_of(rt)->chunk_watcher;
    if (!watcher || rt->vm.closed) return;
    vm_need_stack(L, LUA_MINSTACK);
    vm_push_kept(&rt->vm, L, watcher);
    lua_pushvalue(L, -2);
    lua_pushstring(L, module);
    if (text) lua_pushvalue(L, text);
    lua_call(L, text ? 3 : 2, 0);
}

static int serve_requests(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    struct savegame *savegame = savegame_of(rt);
    vm_push_kept(&rt->vm, L, savegame->serve);
    lua_pushboolean(L, rt->quit.due);
    lua_pushboolean(L, savegame->is_starting && !rt->quit.due);
    lua_call(L, 2, 1);
    savegame->has_requests = lua_toboolean(L, -1);
    return 0;
}

/* If memory runs out, the next frame tries again. */
static void serve(struct corort *rt, lua_State *L) {
    if (!savegame_of(rt)->has_requests || rt->quit.abandoned) return;
    if (!turn_call_c_function(rt, L, rt->nobody, serve_requests, rt, 0)) failure_report(rt, L, false);
}

/* Only a failed migration leaves anything to settle. Otherwise errors are reported when they would have been.
 */
static void end_frame(struct corort *rt, lua_State *L) {
    savegame_of(rt)->is_starting = !rt->scheduler.main.frame;
    serve(rt, L);
    if (UNLIKELY(rt->quit.due) && savegame_of(rt)->is_half_migrated) frame_settle(rt, L);
}

/* A host runs the scripts before it loads, and a new game's first save must not replace the file that it is
 * about to read. So the saves of frame 0 wait until the game goes on, quits or is saved by the host. */
static void end_start(struct corort *rt, lua_State *L) {
    if (LIKELY(!savegame_of(rt)->is_starting)) return;
    savegame_of(rt)->is_starting = false;
    serve(rt, L);
}

static void begin_frame(struct corort *rt, lua_State *L, double *dt) {
    (void)dt;
    end_start(rt, L);
}

static bool needs_frame(const struct corort *rt) {
    return savegame_of(rt)->has_requests;
}

static void restart(struct corort *rt, lua_State *L) {
    (void)L;
    savegame_of(rt)->is_half_migrated = false;
}

const struct part SAVEGAME_PART = {
    .modules = MODULES,
    .builtins = BUILTINS,
    .tools = LIVE_TOOLS,
    .more_tools = SAVEGAME_TOOLS,
    .state_size = sizeof(struct savegame),
    .begin_frame = begin_frame,
    .end_frame = end_frame,
    .needs_frame = needs_frame,
    .begin_quit = serve,
    .restart = restart,
    .load_chunk = note_chunk,
};

/* ---- The C API ---- */

static int enable(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    vm_push_kept(&rt->vm, L, KEPT_REQUIRE);
    if (lua_isnil(L, -1)) vm_raise(L, "corort.save needs Lua's package library");
    lua_pushliteral(L, "corort.save");
    lua_call(L, 1, 0);
    return 0;
}

corort_status corort_enable_saves(corort *rt) {
    TRY(api_enter(rt));
    return vm_pcall(api_thread(rt), enable, rt, 0, 0)
               ? CORORT_OK
               : api_fail_with_top(rt, api_thread(rt), CORORT_ERROR_STATE);
}

struct host_request {
    struct corort *rt;
    corort_save_options options;
    bool loads;
    const void *bytes;
    size_t size;
    corort_buffer *saved;
    corort_status refusal;
};

static void set_option(lua_State *L, const char *name, const char *text, bool flag) {
    if (text)
        lua_pushstring(L, text);
    else if (flag)
        lua_pushboolean(L, true);
    else
        return;
    lua_setfield(L, -2, name);
}

/* The text stays on the stack. */
static const char *text_field(lua_State *L, const char *name) {
    lua_getfield(L, 1, name);
    return lua_tostring(L, -1);
}

static int ask_host(lua_State *L) {
    const corort_save_options *options = lua_touserdata(L, lua_upvalueindex(1));
    lua_getfield(L, 1, "line");
    corort_lost about = {.line = (int)lua_tointeger(L, -1)};
    about.kind = text_field(L, "kind");
    about.name = text_field(L, "name");
    about.file = text_field(L, "file");
    about.reason = text_field(L, "reason");
    lua_pushboolean(L, options->lost(options->user, &about));
    return 1;
}

static void set_patch_options(lua_State *L, corort_save_options *options) {
    lua_newtable(L);
    for (int i = 0; options->force && options->force[i]; i++) {
        lua_pushstring(L, options->force[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "force");
    if (!options->lost) return;
    lua_pushlightuserdata(L, options);
    lua_pushcclosure(L, ask_host, 1);
    lua_setfield(L, -2, "lost");
}

static int serve_host(lua_State *L) {
    static const char *const kinds[] = {"file", "busy", "state", NULL};
    static const corort_status statuses[] = {CORORT_ERROR_FILE, CORORT_ERROR_BUSY, CORORT_ERROR_STATE};
    struct host_request *request = vm_take_context(L);
    const corort_save_options *options = &request->options;
    vm_push_kept(&request->rt->vm, L, savegame_of(request->rt)->serve_host);
    lua_pushstring(L, options->path);
    lua_pushlstring(L, request->bytes ? request->bytes : "", options->path ? 0 : request->size);
    lua_newtable(L);
    set_option(L, "key", options->key, false);
    set_option(L, "old_code", options->old_code, false);
    set_option(L, "trust", NULL, options->trust);
    set_option(L, "no_cleanups", NULL, options->no_cleanups);
    set_patch_options(L, &request->options);
    lua_pushboolean(L, request->loads);
    lua_call(L, 4, 3);
    if (!lua_toboolean(L, 1)) {
        request->refusal = statuses[luaL_checkoption(L, 3, NULL, kinds)];
        lua_settop(L, 2);
        vm_raise_top(L);
    }
    if (lua_type(L, 1) != LUA_TSTRING) return 0;
    request->saved = buffer_create(request->rt->vm.hub, lua_tostring(L, 1), (size_t)lua_rawlen(L, 1));
    if (!request->saved) vm_raise_memory(L);
    return 0;
}

static corort_status make_request(corort *rt, struct host_request *request,
                                  const corort_save_options *options) {
    TRY(api_require(rt, READ_STRUCT(&request->options, options), "options.size is wrong"));
    TRY(api_require(rt, !request->options.key || request->options.key[0], "options.key is empty"));
    TRY(api_require(rt, request->options.path || request->bytes, "there is neither a path nor `bytes`"));
    TRY(corort_enable_saves(rt));
    if (driver_of(rt)->in_frame || runtime_is_in_script(rt))
        return api_fail(rt, CORORT_ERROR_STATE, "a game can be saved or loaded only between frames");
    lua_State *L = api_thread(rt);
    if (!request->loads) end_start(rt, L);
    request->rt = rt;
    request->refusal = CORORT_ERROR_STATE;
    corort_status status = CORORT_OK;
    if (!turn_call_c_function(rt, L, rt->nobody, serve_host, request, 0)) {
        failure_unwrap(rt, L);
        status = api_fail_with_top(rt, L, request->refusal);
    }
    return status;
}

corort_status corort_save(corort *rt, const corort_save_options *options, corort_buffer **bytes) {
    struct host_request request = {.bytes = bytes ? "" : NULL};
    corort_status status = make_request(rt, &request, options);
    if (bytes) *bytes = request.saved;
    return status;
}

corort_status corort_load(corort *rt, const corort_save_options *options, const void *bytes, size_t size) {
    return make_request(rt, &(struct host_request){.loads = true, .bytes = bytes, .size = size}, options);
}

bool corort_is_loading(const corort *rt) {
    return rt && savegame_of(rt)->is_loading;
}

corort_id corort_loaded_id(const corort *rt, corort_id saved) {
    return rt && saved && !rt->vm.closed ? tree_find_id(rt, saved) : 0;
}
