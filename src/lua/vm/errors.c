#include "lua/vm/errors.h"
#include "base/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEEP_IN_CALLS = VM_MOST_STACK / 512 };

const char MEMORY_ERROR[] = "not enough memory";

static bool is_builtin(const lua_Debug *frame) {
    return UNLIKELY(frame->source[0] == '=') &&
           strncmp(frame->source, BUILTIN_CHUNK, strlen(BUILTIN_CHUNK)) == 0;
}

bool vm_find_line(lua_State *L, int level, lua_Debug *frame) {
    for (; lua_getstack(L, level, frame); level++)
        if (lua_getinfo(L, "Sl", frame) && frame->currentline > 0 && !is_builtin(frame)) return true;
    return false;
}

/* Lua's short_src is not used for a file, because it truncates a long path. */
const char *vm_source_name(const lua_Debug *frame) {
    return frame->source[0] == '@' ? frame->source + 1 : frame->short_src;
}

void vm_where(lua_State *L, int level, char where[WHERE_SIZE]) {
    lua_Debug frame;
    where[0] = '\0';
    if (!vm_find_line(L, level, &frame)) return;
    const char *name = vm_source_name(&frame);
    if (strlen(name) > WHERE_SIZE - 20) name = frame.short_src;
    (void)snprintf(where, WHERE_SIZE, "%s:%d: ", name, frame.currentline);
}

void vm_raise_top(lua_State *L) {
    lua_error(L);
    abort(); /* lua_error never returns, but it is not declared _Noreturn. */
}

NOINLINE void vm_raise(lua_State *L, const char *format, ...) {
    char where[WHERE_SIZE];
    vm_where(L, 1, where);
    lua_pushstring(L, where);
    va_list arguments;
    va_start(arguments, format);
    lua_pushvfstring(L, format, arguments);
    va_end(arguments);
    lua_concat(L, 2);
    vm_raise_top(L);
}

NOINLINE void vm_raise_memory(lua_State *L) {
    lua_pushstring(L, MEMORY_ERROR);
    vm_raise_top(L);
}

NOINLINE void vm_raise_type(lua_State *L, int argument, const char *expected) {
    luaL_typeerror(L, argument, expected);
    abort();
}

_Noreturn void vm_raise_for_stack(lua_State *L, int slots) {
    lua_Debug frame;
    if (slots + lua_gettop(L) < VM_MOST_STACK / 4 && !lua_getstack(L, DEEP_IN_CALLS, &frame))
        vm_raise_memory(L);
    vm_raise(L, "stack overflow");
}

bool vm_pcall(lua_State *L, lua_CFunction function, void *context, int arguments, int results) {
    lua_pushcfunction(L, function);
    if (arguments) lua_insert(L, -arguments - 1);
    lua_pushlightuserdata(L, context);
    return lua_pcall(L, arguments + 1, results, 0) == LUA_OK;
}

void *vm_take_context(lua_State *L) {
    void *context = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return context;
}

static int push_string(lua_State *L) {
    lua_pushstring(L, vm_take_context(L));
    return 1;
}

void vm_push_message(lua_State *L, const char *text) {
    vm_pcall(L, push_string, (void *)text, 0, 1);
}

void vm_raise_damaged(lua_State *L) {
    lua_pushliteral(L, "it is damaged");
    vm_raise_top(L);
}

void vm_raise_refusal(lua_State *L, const char *what, bool passes) {
    lua_createtable(L, 0, 3);
    lua_pushstring(L, what);
    lua_setfield(L, -2, "what");
    lua_pushboolean(L, passes);
    lua_setfield(L, -2, "passes");
    vm_raise_top(L);
}
