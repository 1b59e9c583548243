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
        bool is_marked = can_mark && (LUA_VERSION_NUM == 504 || !frame.namewhat[0]);
        if (is_shown) add_place(L, &text, &frame);
        if (is_marked) add_mark(&text, thread, &frame);
        if (is_shown) add_name(L, &text, &frame);
        if (is_marked) luaL_addchar(&text, MARK_END);
        add_tail_calls(&text, &frame);
    }
    luaL_pushresult(&text);
}

/* Returns whether the value on top is the function with this key, and has a string below it as its name. */
static bool has_key(lua_State *L, const char *wanted, const void *address) {
    if (lua_topointer(L, -1) != address || !lua_isfunction(L, -1) || lua_type(L, -2) != LUA_TSTRING)
        return false;
    char key[KEY_LENGTH];
    lua_Debug function;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">S", &function);
    write_key(key, address, function.linedefined);
    return memcmp(key, wanted, KEY_LENGTH) == 0;
}

/* Returns the name under which a loaded module has the function, or NULL. It leaves values on the stack. */
static const char *push_public_name(lua_State *L, const char *key) {
    uint64_t bits = 0;
    for (int i = 0; i < 16; i++) bits |= (uint64_t)((key[i] - 'a') & 15) << 4 * i;
    const void *address = (const void *)(uintptr_t)bits; /* NOLINT: it is only compared */
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) != LUA_TTABLE) return NULL;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (has_key(L, key, address)) return lua_tostring(L, -2);
        if (!lua_istable(L, -1) || lua_type(L, -2) != LUA_TSTRING) continue;
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
            if (!has_key(L, key, address)) continue;
            const char *module = lua_tostring(L, -4), *name = lua_tostring(L, -2);
            return strcmp(module, LUA_GNAME) == 0 ? name : lua_pushfstring(L, "%s.%s", module, name);
        }
    }
    return NULL;
}

/* Pushes what the mark, which ends at `end`, stands for. */
static void push_finished_name(lua_State *L, const char *mark, const char *end) {
    int result = lua_gettop(L) + 1;
    const char *name = push_public_name(L, mark + 1), *other = mark + 1 + KEY_LENGTH;
    if (name)
        lua_pushfstring(L, "%sfunction '%s'", other == end ? "\n\t[C]: in " : "", name);
    else
        lua_pushlstring(L, other, (size_t)(end - other));
    lua_copy(L, -1, result);
    lua_settop(L, result);
}

void traceback_finish(lua_State *L) {
    const char *rest = lua_tostring(L, -1);
    if (!strchr(rest, MARK)) return;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (const char *mark, *end; (mark = strchr(rest, MARK)) && (end = strchr(mark, MARK_END));) {
        bool is_mark = strspn(mark + 1, "abcdefghijklmnop") >= KEY_LENGTH;
        luaL_addlstring(&text, rest, (size_t)(mark - rest) + !is_mark);
        rest = is_mark ? end + 1 : mark + 1;
        if (!is_mark) continue;
        push_finished_name(L, mark, end);
        luaL_addvalue(&text);
    }
    luaL_addstring(&text, rest);
    luaL_pushresult(&text);
    lua_replace(L, -2);
}
