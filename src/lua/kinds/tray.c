#include "lua/kinds/tray.h"

enum { SPARE_PLACES = 4 }; /* to work in */

void tray_open(struct corort *rt, lua_State *L) {
    struct natives *natives = natives_of(rt);
    list_init(&natives->callbacks);
    vm_push_kept(&rt->vm, L, KEPT_STATES);
    lua_State *tray = lua_newthread(L);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    lua_pop(L, 1);
    if (!lua_checkstack(tray, TRAY_PLACES + SPARE_PLACES)) vm_raise_memory(L);
    lua_settop(tray, TRAY_PLACES);
    natives->tray = tray;
    for (int place = TRAY_RETAINED; place <= TRAY_LIBRARY; place++) {
        lua_newtable(L);
        tray_keep(rt, L, place);
    }
    tray_push(rt, L, TRAY_LIBRARY);
    for (lua_pushnil(L); lua_next(L, -3);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -4);
    }
    lua_pop(L, 1);
}

void tray_push_from_library(const struct corort *rt, lua_State *L, const char *name) {
    tray_push(rt, L, TRAY_LIBRARY);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

bool tray_reserve(const struct corort *rt, int count) {
    return lua_checkstack(natives_of(rt)->tray, count + SPARE_PLACES);
}

void native_call_begin(struct corort *rt, struct native_call *call) {
    struct natives *natives = natives_of(rt);
    *call = (struct native_call){
        .outer = natives->call, .self = rt->context.self, .base = lua_gettop(natives->tray)};
    natives->call = call;
}

void native_call_give(const struct corort *rt, lua_State *L, struct native_call *call, int count) {
    INVARIANT(lua_gettop(natives_of(rt)->tray) == call->base);
    lua_xmove(L, natives_of(rt)->tray, count);
    call->received = count;
}

void native_call_fail(const struct corort *rt, lua_State *L, struct native_call *call, const char *message) {
    if (call->failed) return;
    call->failed = true;
    if (!tray_reserve(rt, 1) || !lua_checkstack(L, LUA_MINSTACK)) return;
    vm_push_message(L, message);
    lua_xmove(L, natives_of(rt)->tray, 1);
}

bool native_call_take_error(const struct corort *rt, lua_State *L, struct native_call *call) {
    if (LIKELY(!call->failed)) return false;
    call->failed = false;
    if (lua_gettop(natives_of(rt)->tray) > call->base + call->received)
        lua_xmove(natives_of(rt)->tray, L, 1);
    else
        vm_push_message(L, MEMORY_ERROR);
    return true;
}

void native_call_clear(const struct corort *rt, struct native_call *call) {
    lua_settop(natives_of(rt)->tray, call->base);
    call->received = 0;
    call->caught = call->after_frame = false;
}

void native_call_end(struct corort *rt, struct native_call *call) {
    lua_settop(natives_of(rt)->tray, call->base);
    natives_of(rt)->call = call->outer;
}

void native_call_end_raising(struct corort *rt, lua_State *L, struct native_call *call) {
    bool failed = native_call_take_error(rt, L, call);
    native_call_end(rt, call);
    if (failed) vm_raise_top(L);
}
