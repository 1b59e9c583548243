#include "host.h"

#include <corort/saves.h>
#include <inttypes.h>
#include <lauxlib.h>
#include <lua.h>
#include <stdio.h>
#include <string.h>

enum { MEGABYTE = 1 << 20, MOST_NAMES = 12, NAME_SIZE = 48, SPANS_A_FRAME = 250 };

static corort *rt;

/* The first few names that ran in this frame, for the timeline. */
static char names[MOST_NAMES][NAME_SIZE];
static int name_count;

/* A span reads the browser's clock, which is slow. So after a busy frame some go untraced, and repeat its
 * names. */
static int span_debt;

static void add_text(const char *text) {
    page_string(text, strlen(text));
}

static void send_text(const char *kind, const char *text) {
    add_text(kind);
    add_text(text);
    page_send();
}

static void send_error(void *user, const corort_report *report) {
    (void)user;
    add_text("error");
    add_text(report->message);
    add_text(report->text);
    add_text(report->name);
    page_send();
}

static void note_span(void *user, const corort_span *span) {
    (void)user;
    if (span->kind == CORORT_SPAN_FRAME || span->kind == CORORT_SPAN_PASS) return;
    span_debt++;
    if (strcmp(span->name, "canvas shape") == 0) return;
    for (int i = name_count - 1; i >= 0; i--)
        if (strncmp(names[i], span->name, NAME_SIZE - 1) == 0) return;
    if (name_count < MOST_NAMES) snprintf(names[name_count++], NAME_SIZE, "%s", span->name);
}

/* page.send(kind, ...), with numbers and strings. */
static int send_values(lua_State *L) {
    int count = lua_gettop(L);
    for (int i = 1; i <= count; i++) luaL_argexpected(L, lua_isstring(L, i), i, "string or number");
    for (int i = 1; i <= count; i++) {
        if (lua_type(L, i) == LUA_TNUMBER) {
            page_number(lua_tonumber(L, i));
        } else {
            size_t length = 0;
            const char *bytes = lua_tolstring(L, i, &length);
            page_string(bytes, length);
        }
    }
    page_send();
    return 0;
}

/* page.id(handle): a string that no rewind gives to anything else. */
static int id_of(lua_State *L) {
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, corort_to_id(L, 1));
    lua_pushstring(L, id);
    return 1;
}

static int open_page(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"send", send_values}, {"id", id_of}, {"paint", paint}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

static int load_driver(lua_State *L) {
    luaL_requiref(L, "page", open_page, 0);
    if (corort_enable_saves(rt) != CORORT_OK) return luaL_error(L, "%s", corort_last_error(rt));
    if (luaL_dofile(L, "driver.lua") != LUA_OK) return lua_error(L);
    lua_setfield(L, LUA_REGISTRYINDEX, "driver");
    return 0;
}

static int call_driver(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, "driver");
    lua_getfield(L, -1, lua_tostring(L, 1));
    lua_replace(L, 1);
    lua_pop(L, 1);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

/* Calls `function` with all that is on the stack. */
static bool call_protected(lua_CFunction function) {
    lua_State *L = corort_lua(rt);
    lua_pushcfunction(L, function);
    lua_insert(L, 1);
    if (lua_pcall(L, lua_gettop(L) - 1, 0, 0) == LUA_OK) return true;
    send_text("error", lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error that is no string");
    lua_settop(L, 0);
    return false;
}

bool host_start(void) {
    corort_config config = CORORT_INIT(corort_config);
    config.on_error = send_error;
    config.watchdog = 2;
    config.memory_limit = (size_t)48 * MEGABYTE;
    config.rewindable = true;
    config.rewind_capacity = (size_t)96 * MEGABYTE;

    corort_status status = corort_create(&config, &rt);
    if (status != CORORT_OK) {
        send_text("error", corort_status_text(status));
        return false;
    }
    return call_protected(load_driver);
}

void host_push_number(double number) {
    lua_Integer integer = 0;
    lua_State *L = corort_lua(rt);
    if (lua_numbertointeger(number, &integer) && (double)integer == number)
        lua_pushinteger(L, integer);
    else
        lua_pushnumber(L, number);
}

static int copy_string(lua_State *L) {
    lua_pushlstring(L, lua_touserdata(L, 1), (size_t)lua_tointeger(L, 2));
    return 1;
}

void host_push_string(const char *bytes, size_t length) {
    lua_State *L = corort_lua(rt);
    lua_pushcfunction(L, copy_string);
    lua_pushlightuserdata(L, (void *)bytes);
    lua_pushinteger(L, (lua_Integer)length);
    (void)lua_pcall(L, 2, 1, 0); /* without memory it leaves the message, and the call then fails too */
}

void host_call(void) {
    call_protected(call_driver);
}

void host_step(double dt) {
    span_debt = span_debt > SPANS_A_FRAME ? span_debt - SPANS_A_FRAME : 0;
    if (span_debt == 0) name_count = 0;
    corort_set_trace(rt, span_debt == 0 ? note_span : NULL, NULL);
    if (corort_step(rt, dt) != CORORT_OK) send_text("error", corort_last_error(rt));
    add_text("ran");
    for (int i = 0; i < name_count; i++) add_text(names[i]);
    page_send();
    corort_set_trace(rt, NULL, NULL);
}

void host_count(void) {
    corort_stats stats = CORORT_INIT(corort_stats);
    corort_get_stats(rt, &stats);
    add_text("counts");
    page_number((double)stats.tasks);
    page_number((double)(stats.timers + stats.tweens + stats.jobs));
    page_number(stats.quit);
    page_send();
}

corort_snapshot *host_take(corort_snapshot *spare) {
    if (corort_snapshot_take(rt, &spare) == CORORT_OK) return spare;
    corort_snapshot_free(spare);
    send_text("refused", corort_last_error(rt));
    return NULL;
}

bool host_restore(const corort_snapshot *snapshot) {
    if (corort_snapshot_restore(rt, snapshot) == CORORT_OK) return true;
    send_text("refused", corort_last_error(rt));
    return false;
}
