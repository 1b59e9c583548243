#include "lua/vm/commands.h"

#include "base/platform.h"

#include <errno.h>
#include <string.h>

#if HAS_COMMANDS

struct script_command {
    luaL_Stream file; /* It comes first, so that Lua can use this struct as a file. */
    struct command command;
    struct vm *vm;
    atomic_uint *interrupts;
    unsigned interrupts_before;
};

static bool was_interrupted(void *context) {
    const struct script_command *started = context;
    return started->interrupts && (atomic_load(started->interrupts) != started->interrupts_before ||
                                   RELAXED_LOAD(started->vm->guard.unwind));
}

static bool start(lua_State *L, struct script_command *started, enum command_pipe direction) {
    started->vm = vm_of(L);
    started->interrupts = lua_touserdata(L, lua_upvalueindex(3));
    started->interrupts_before = started->interrupts ? atomic_load(started->interrupts) : 0;
    return command_start(&started->command, lua_tostring(L, 1), direction);
}

static int finish(lua_State *L, struct script_command *started) {
    int status = command_finish(&started->command, was_interrupted, started);
    if (status != -1) errno = 0;
    return luaL_execresult(L, status);
}

/* Returns whether to call Lua's own function. That handles a call without a command, and any call outside the
 * runtime's turns, where Ctrl-C is a matter for the interpreter or the host. */
static bool is_for_lua(lua_State *L) {
    return !guard_depth(&vm_of(L)->guard) || !lua_isstring(L, 1);
}

static int execute(lua_State *L) {
    if (is_for_lua(L)) return vm_call_replaced(L);
    struct script_command started;
    return start(L, &started, COMMAND_NO_PIPE) ? finish(L, &started) : luaL_execresult(L, -1);
}

static int close_pipe(lua_State *L) {
    return finish(L, lua_touserdata(L, 1));
}

static int open_pipe(lua_State *L) {
    const char *mode = is_for_lua(L) ? "" : luaL_optstring(L, 2, "r");
    if (strcmp(mode, "r") != 0 && strcmp(mode, "w") != 0) return vm_call_replaced(L);
    struct script_command *started = memset(lua_newuserdatauv(L, sizeof *started, 1), 0, sizeof *started);
    luaL_setmetatable(L, LUA_FILEHANDLE);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_setiuservalue(L, -2, 1);
    (void)lua_tostring(L, 1); /* A number is converted before the start, since converting may raise. */
    if (!start(L, started, mode[0] == 'r' ? COMMAND_READ : COMMAND_WRITE))
        return luaL_fileresult(L, 0, lua_tostring(L, 1));
    started->file = (luaL_Stream){started->command.stream, close_pipe};
    return 1;
}

/* Returns the C function module[name], or NULL. If the module is a table, leaves it and its field on the
 * stack. */
static lua_CFunction find(lua_State *L, const char *module, const char *name) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, module) != LUA_TTABLE) return NULL;
    lua_getfield(L, -1, name);
    return lua_tocfunction(L, -1);
}

void commands_open(lua_State *L, lua_State *stock, atomic_uint *interrupts) {
    static const struct {
        const char *module, *name;
        lua_CFunction function;
    } replacements[] = {{LUA_OSLIBNAME, "execute", execute}, {LUA_IOLIBNAME, "popen", open_pipe}};
    int top = lua_gettop(L);
    for (size_t i = 0; i < COUNT_OF(replacements); i++, lua_settop(L, top)) {
        const char *module = replacements[i].module, *name = replacements[i].name;
        lua_CFunction present = find(L, module, name);
        if (!present || (stock && present != find(stock, module, name))) continue;
        vm_push(L);
        lua_insert(L, -2);
        lua_pushlightuserdata(L, (void *)interrupts);
        lua_pushcclosure(L, replacements[i].function, 3);
        lua_setfield(L, -2, name);
    }
}

#else

void commands_open(lua_State *L, lua_State *stock, atomic_uint *interrupts) {
    (void)L, (void)stock, (void)interrupts;
}

#endif
