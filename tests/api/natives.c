#include "natives.h"

#include <corort/corort.h>
#include <lauxlib.h>
#include <stdlib.h>

enum { VALUES = 4096 };

struct puppet {
    corort *rt;
    corort_task function, awaited;
    corort_promise *promise;
    corort_wait wait;
    bool begun;
};

static size_t alive;
static double values[VALUES];

size_t natives_alive(void) {
    return alive;
}

static void check(lua_State *L, corort_status status) {
    if (status == CORORT_OK) return;
    lua_pushstring(L, corort_last_error(corort_from_lua(L)));
    lua_error(L);
}

static void forget(corort *rt, corort_task *id) {
    if (*id) corort_release(rt, *id);
    *id = 0;
}

static void release(void *user) {
    struct puppet *puppet = user;
    forget(puppet->rt, &puppet->function);
    forget(puppet->rt, &puppet->awaited);
    if (puppet->promise) corort_promise_cancel(puppet->promise);
    free(puppet);
    alive--;
}

/* The strings stay in the table. */
static corort_spawn_options read_options(lua_State *L) {
    static const char *const segments[] = {"", "fixed", "update", "lazy", "late", "end_of_frame", NULL};
    corort_spawn_options options = CORORT_INIT(corort_spawn_options);
    lua_getfield(L, 1, "owner");
    options.owner = lua_isnil(L, -1) ? corort_current(corort_from_lua(L)) : corort_to_id(L, -1);
    if (!options.owner && !lua_isnil(L, -1)) options.owner = UINT64_MAX; /* it was born cancelled */
    lua_getfield(L, 1, "name");
    options.name = lua_tostring(L, -1);
    lua_getfield(L, 1, "key");
    options.key = lua_tostring(L, -1);
    lua_getfield(L, 1, "segment");
    options.segment = (corort_segment)luaL_checkoption(L, -1, "", segments);
    lua_pop(L, 4);
    options.file = __FILE__;
    options.line = __LINE__;
    return options;
}

/* A start must follow at once. `function` is a stack index, or 0. */
static corort_spawn_options make_puppet(lua_State *L, int function) {
    corort_spawn_options options = read_options(L);
    struct puppet puppet = {.rt = corort_from_lua(L)};
    if (function) check(L, corort_retain_value(puppet.rt, L, function, &puppet.function));
    options.user = malloc(sizeof puppet);
    if (!options.user) abort();
    *(struct puppet *)options.user = puppet;
    alive++;
    options.release = release;
    options.retain = true;
    return options;
}

static int give(lua_State *L, corort_status status, const corort_task *id) {
    corort *rt = corort_from_lua(L);
    if (status == CORORT_ERROR_STALE || status == CORORT_ERROR_STATE) return 0;
    check(L, status);
    status = corort_push_handle(rt, L, *id);
    corort_release(rt, *id);
    check(L, status);
    return 1;
}

static void protect(struct puppet *puppet, lua_CFunction body) {
    lua_State *L = corort_lua(puppet->rt);
    if (!lua_checkstack(L, 2)) {
        corort_fail(puppet->rt, "not enough memory");
        return;
    }
    lua_pushcfunction(L, body);
    lua_pushlightuserdata(L, puppet);
    if (lua_pcall(L, 1, 0, 0) == LUA_OK) return;
    corort_fail(puppet->rt, lua_tostring(L, -1));
    lua_pop(L, 1);
}

static int push_ending_of_wait(lua_State *L, corort *rt) {
    const char *error;
    int count = 1;
    check(L, corort_get_caught(rt, &error));
    lua_pushboolean(L, !error);
    if (error)
        lua_pushstring(L, error);
    else
        check(L, corort_push_received(rt, L, &count));
    return 1 + count;
}

static int take_step(lua_State *L) {
    struct puppet *puppet = lua_touserdata(L, 1);
    corort *rt = puppet->rt;
    check(L, corort_push_handle(rt, L, puppet->function));
    int arguments = puppet->begun ? push_ending_of_wait(L, rt) : 0;
    puppet->begun = true;
    forget(rt, &puppet->awaited);
    lua_call(L, arguments, 2);
    if (!lua_toboolean(L, 2)) {
        corort_value result = corort_string(lua_tostring(L, 3));
        check(L, corort_set_results(rt, &result, !lua_isnil(L, 3)));
    } else if (lua_type(L, 3) == LUA_TNUMBER) {
        puppet->wait = corort_wait_seconds(lua_tonumber(L, 3));
    } else {
        check(L, corort_retain_value(rt, L, 3, &puppet->awaited));
        puppet->wait = corort_wait_caught(corort_wait_for(puppet->awaited));
    }
    return 0;
}

static corort_wait run_task(void *user, corort *rt) {
    struct puppet *puppet = user;
    (void)rt;
    puppet->wait = corort_wait_done();
    protect(puppet, take_step);
    return puppet->wait;
}

static int call_function(lua_State *L) {
    const struct puppet *puppet = lua_touserdata(L, 1);
    int count;
    check(L, corort_push_handle(puppet->rt, L, puppet->function));
    check(L, corort_push_received(puppet->rt, L, &count));
    lua_call(L, count, 0);
    return 0;
}

static void call_once(void *user, corort *rt) {
    (void)rt;
    protect(user, call_function);
}

static bool call_again(void *user, corort *rt) {
    call_once(user, rt);
    return true;
}

static void listen(void *user, corort *rt, const corort_value *fired, size_t count) {
    (void)fired, (void)count;
    call_once(user, rt);
}

static int spawn(lua_State *L) {
    corort_task id;
    corort_spawn_options options = make_puppet(L, 2);
    return give(L, corort_spawn_native(corort_from_lua(L), run_task, &options, &id), &id);
}

static int after(lua_State *L) {
    corort_task id;
    corort_spawn_options options = make_puppet(L, 3);
    return give(L, corort_after(corort_from_lua(L), lua_tonumber(L, 2), call_once, &options, &id), &id);
}

static int every(lua_State *L) {
    corort_task id;
    corort_spawn_options options = make_puppet(L, 3);
    return give(L, corort_every(corort_from_lua(L), lua_tonumber(L, 2), call_again, &options, &id), &id);
}

static double number_option(lua_State *L, const char *name) {
    lua_getfield(L, 1, name);
    double number = lua_isboolean(L, -1) ? lua_toboolean(L, -1) : lua_tonumber(L, -1);
    lua_pop(L, 1);
    return number;
}

static int tween(lua_State *L) {
    corort_task id;
    corort_tween_options how = {.delay = number_option(L, "delay"),
                                .loops = number_option(L, "loops"),
                                .yoyo = number_option(L, "yoyo") != 0,
                                .on_update = lua_isfunction(L, 3) ? call_once : NULL};
    double *value = &values[(size_t)number_option(L, "value") % VALUES];
    corort_spawn_options options = make_puppet(L, how.on_update ? 3 : 0);
    if (number_option(L, "spring") != 0) {
        corort_spring_options spring = {.delay = how.delay, .on_update = how.on_update};
        return give(
            L,
            corort_spring_double(corort_from_lua(L), value, lua_tonumber(L, 2) > 0.1, &spring, &options, &id),
            &id);
    }
    return give(L, corort_tween_double(corort_from_lua(L), value, 1, lua_tonumber(L, 2), &how, &options, &id),
                &id);
}

static int connect(lua_State *L) {
    corort *rt = corort_from_lua(L);
    corort_task id = 0;
    corort_spawn_options options = make_puppet(L, 3);
    corort_task *signal = &((struct puppet *)options.user)->awaited;
    corort_status retained = corort_retain_value(rt, L, 2, signal);
    if (retained != CORORT_OK) {
        release(options.user);
        return give(L, retained, &id);
    }
    return give(L, corort_connect(rt, *signal, listen, &options, &id), &id);
}

static int timeout(lua_State *L) {
    corort_task id;
    corort_spawn_options options = make_puppet(L, 3);
    corort_wait entry = corort_wait_for(((struct puppet *)options.user)->function);
    return give(L, corort_timeout(corort_from_lua(L), lua_tonumber(L, 2), entry, &options, &id), &id);
}

static int promise(lua_State *L) {
    corort_task id;
    corort_spawn_options options = make_puppet(L, 0);
    struct puppet *puppet = options.user;
    corort_value answer = corort_string("answer");
    corort_status status = corort_create_promise(puppet->rt, &options, &puppet->promise, &id);
    if (status == CORORT_OK && lua_toboolean(L, 2)) {
        if (corort_promise_resolve(puppet->promise, &answer, 1) != CORORT_OK) {
            corort_kill(puppet->rt, id);
            return luaL_error(L, "the host has not enough memory");
        }
        puppet->promise = NULL;
    }
    return give(L, status, &id);
}

static int scope(lua_State *L) {
    corort *rt = corort_from_lua(L);
    corort_spawn_options common = read_options(L);
    corort_task id;
    corort_status status =
        corort_create_scope(rt, &(corort_scope_options){.name = common.name, .owner = common.owner}, &id);
    return give(L, status == CORORT_OK ? corort_retain(rt, id) : status, &id);
}

static int results(lua_State *L) {
    corort *rt = corort_from_lua(L);
    corort_task id;
    int count;
    check(L, corort_retain_value(rt, L, 1, &id));
    corort_status status = corort_push_results(rt, L, id, &count);
    corort_release(rt, id);
    check(L, status);
    return count;
}

static int finalize_box(lua_State *L) {
    (void)L;
    alive--;
    return 0;
}

static int box(lua_State *L) {
    lua_newuserdatauv(L, 0, 0);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_setmetatable(L, -2);
    alive++;
    return 1;
}

static int open_module(lua_State *L) {
    static const luaL_Reg functions[] = {{"spawn", spawn},     {"after", after},     {"every", every},
                                         {"tween", tween},     {"connect", connect}, {"timeout", timeout},
                                         {"promise", promise}, {"scope", scope},     {"results", results},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, finalize_box);
    lua_setfield(L, -2, "__gc");
    lua_pushcclosure(L, box, 1);
    lua_setfield(L, -2, "box");
    return 1;
}

void natives_open(lua_State *L) {
    luaL_requiref(L, "natives", open_module, false);
    lua_pop(L, 1);
}
