#include "lua/vm/traceback.h"

#include "lua/vm/errors.h"

#include <stdint.h>
#include <string.h>

static void add_place(lua_State *L, luaL_Buffer *text, const lua_Debug *frame) {
    lua_pushfstring(L, frame->currentline > 0 ? "\n\t%s:%d: in " : "\n\t%s: in ", vm_source_name(frame),
                    frame->currentline);
    luaL_addvalue(text);
}

static void add_name(lua_State *L, luaL_Buffer *text, const lua_Debug *frame) {
    if (frame->namewhat[0])
        lua_pushfstring(L, "%s '%s'", frame->namewhat, frame->name);
    else if (frame->what[0] == 'L')
        lua_pushfstring(L, "function <%s:%d>", vm_source_name(frame), frame->linedefined);
    else
        lua_pushstring(L, frame->what[0] == 'm' ? "main chunk" : "?");
    luaL_addvalue(text);
}

static void add_tail_calls(luaL_Buffer *text, const lua_Debug *frame) {
    if (frame->istailcall) luaL_addstring(text, "\n\t(...tail calls...)");
}

void traceback_push(lua_State *L, lua_State *thread, int level) {
    /* The length is limited because lua_getstack takes time in proportion to the level. */
    enum { MOST_CALLS_SHOWN = 1000 };
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    luaL_addstring(&text, "stack traceback:");
    for (lua_Debug frame; lua_getstack(thread, level, &frame); level++) {
        if (level == MOST_CALLS_SHOWN) {
            luaL_addstring(&text, "\n\t...");
            break;
        }
        lua_getinfo(thread, "Slnt", &frame);
        if (strncmp(frame.source, BUILTIN_CHUNK, strlen(BUILTIN_CHUNK)) == 0) continue;
        add_place(L, &text, &frame);
        add_name(L, &text, &frame);
        add_tail_calls(&text, &frame);
    }
    luaL_pushresult(&text);
}

/* ---- Drafts ----
 *
 * A draft has each name as MARK, a key, the name to use if no module has the function, and MARK_END. The key
 * stands in for the function, so that a failure does not keep that alive. */

enum { MARK = '\1', MARK_END = '\2', KEY_LENGTH = 24 };

/* The line is there because another function may get the address. The key has a fixed length, so that a
 * replay allocates the same. */
static void write_key(char key[KEY_LENGTH], const void *function, int line) {
    for (int i = 0; i < 16; i++) key[i] = (char)('a' + ((uint64_t)(uintptr_t)function >> 4 * i & 15));
    for (int i = 0; i < 8; i++) key[16 + i] = (char)('a' + ((uint32_t)line >> 4 * i & 15));
}

static void add_mark(luaL_Buffer *text, lua_State *thread, lua_Debug *frame) {
    lua_getinfo(thread, "f", frame);
    const void *function = lua_topointer(thread, -1);
    lua_pop(thread, 1);
    luaL_addchar(text, MARK);
    write_key(luaL_prepbuffsize(text, KEY_LENGTH), function, frame->linedefined);
    luaL_addsize(text, KEY_LENGTH);
}

static int count_calls(lua_State *thread) {
    lua_Debug frame;
    int count = 0, step = 1;
    while (lua_getstack(thread, count + step - 1, &frame)) count += step, step *= 2;
    while (step /= 2) count += lua_getstack(thread, count + step - 1, &frame) ? step : 0;
    return count;
}

void traceback_push_draft(lua_State *L, lua_State *thread, int level) {
    enum { FIRST_CALLS = 10, LAST_CALLS = 11 };
    int count = count_calls(thread),
        gap = count - level > FIRST_CALLS + LAST_CALLS + 1 ? level + FIRST_CALLS : -1;
    bool can_mark = lua_checkstack(thread, 1);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    luaL_addstring(&text, "stack traceback:");
    for (lua_Debug frame; level < count; level++) {
        if (level == gap) {
            level = count - LAST_CALLS;
            lua_pushfstring(L, "\n\t...\t(skipping %d levels)", level - gap);
            luaL_addvalue(&text);
        }
        lua_getstack(thread, level, &frame);
        lua_getinfo(thread, "Slnt", &frame);
        /* The library calls callbacks through an unnamed C function, whose line would tell the user nothing.
         */
        bool is_shown = level < count - 1 || frame.what[0] != 'C' || frame.namewhat[0] || frame.istailcall;
        bool is_marked = can_mark && (VM_PREFERS_MODULE_NAMES || !frame.namewhat[0]);
        if (is_shown) add_place(L, &text, &frame);
        if (is_marked) add_mark(&text, thread, &frame);
        if (is_shown) add_name(L, &text, &frame);
        if (is_marked) luaL_addchar(&text, MARK_END);
        add_tail_calls(&text, &frame);
    }
    luaL_pushresult(&text);
}

/* Returns the first mark in `text`, or NULL. */
static const char *find_mark(const char *text) {
    for (; (text = strchr(text, MARK)); text++)
        if (strspn(text + 1, "abcdefghijklmnop") >= KEY_LENGTH && strchr(text, MARK_END)) break;
    return text;
}

/* If the value on top is a function that the table at `names` asks for, gives it the name that lies below it.
 */
static void offer_name(lua_State *L, int names, const char *module) {
    int top = lua_gettop(L);
    if (lua_isfunction(L, top) && lua_rawgetp(L, names, lua_topointer(L, top)) &&
        lua_type(L, top - 1) == LUA_TSTRING) {
        char key[KEY_LENGTH + 1] = "";
        lua_Debug function;
        lua_pushvalue(L, top);
        lua_getinfo(L, ">S", &function);
        write_key(key, lua_topointer(L, top), function.linedefined);
        bool is_global = !module || strcmp(module, LUA_GNAME) == 0;
        if (!lua_getfield(L, names, key)) {
            lua_pushfstring(L, "function '%s%s%s'", is_global ? "" : module, is_global ? "" : ".",
                            lua_tostring(L, top - 1));
            lua_setfield(L, names, key);
        }
    }
    lua_settop(L, top);
}

/* Pushes a table that has, by key, the names under which loaded modules have the functions of the draft. */
static void push_names(lua_State *L, const char *draft) {
    int names = lua_gettop(L) + 1;
    lua_newtable(L);
    for (const char *mark = draft; (mark = find_mark(mark)); mark++) {
        uint64_t address = 0;
        for (int i = 0; i < 16; i++) address |= (uint64_t)(mark[1 + i] - 'a') << 4 * i;
        lua_pushboolean(L, true);
        lua_rawsetp(L, names, (const void *)(uintptr_t)address); /* NOLINT: it is only compared */
    }
    bool has_modules = lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) == LUA_TTABLE;
    for (lua_pushnil(L); has_modules && lua_next(L, -2); lua_pop(L, 1)) {
        offer_name(L, names, NULL);
        if (!lua_istable(L, -1) || lua_type(L, -2) != LUA_TSTRING) continue;
        const char *module = lua_tostring(L, -2);
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) offer_name(L, names, module);
    }
    lua_settop(L, names);
}

void traceback_finish(lua_State *L) {
    const char *rest = lua_tostring(L, -1);
    if (!find_mark(rest)) return;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    push_names(L, rest);
    int names = lua_gettop(L);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (const char *mark, *end; (mark = find_mark(rest)); rest = end + 1) {
        const char *other = mark + 1 + KEY_LENGTH;
        end = strchr(other, MARK_END);
        luaL_addlstring(&text, rest, (size_t)(mark - rest));
        lua_pushlstring(L, mark + 1, KEY_LENGTH);
        const char *name = lua_rawget(L, names) ? lua_tostring(L, -1) : NULL;
        lua_pop(L, 1);
        if (name && other == end) luaL_addstring(&text, "\n\t[C]: in ");
        luaL_addlstring(&text, name ? name : other, name ? strlen(name) : (size_t)(end - other));
    }
    luaL_addstring(&text, rest);
    luaL_pushresult(&text);
    lua_replace(L, names - 1);
    lua_pop(L, 1);
}
