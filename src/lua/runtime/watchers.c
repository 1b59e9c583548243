#include "lua/runtime/watchers.h"

#include "lua/runtime/handle_table.h"
#include "lua/runtime/outcome.h"
#include "lua/runtime/release.h"
#include "lua/runtime/report.h"
#include "lua/runtime/turn.h"

void add_watcher(struct corort *rt, lua_State *L, int index) {
    guard_check_start(&rt->vm.guard, L);
    struct object *owner = runtime_owner(rt);
    lua_Integer count = (lua_Integer)lua_rawlen(L, -1) / 2;
    if (object_is_killed(owner)) {
        lua_pushboolean(L, false);
    } else {
        object_push_any_handle(rt, L, owner);
        if (UNLIKELY(rt->vm.guard.knows_hooks)) turn_note_hook(rt, L);
        if (!lua_rawequal(L, -1, 1)) owner->traits |= TRAIT_REMEMBERED;
    }
    lua_rawseti(L, -2, 2 * count + 1);
    lua_pushvalue(L, index);
    lua_rawseti(L, -2, 2 * count + 2);
}

static int call_with_outcome(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    lua_call(L, push_outcome(rt, L, 1), 0);
    return 0;
}

NOINLINE void call_watchers(struct corort *rt, lua_State *L) {
    int list = lua_gettop(L);
    lua_Integer count = (lua_Integer)lua_rawlen(L, list) / 2;
    rt->vm.heap->grace++;
    for (lua_Integer i = 0; i < count; i++) {
        struct object *owner = lua_rawgeti(L, list, 2 * i + 1) == LUA_TUSERDATA ? object_at(rt, L, -1) : NULL;
        lua_pop(L, 1);
        if (!owner) owner = rt->nobody;
        object_pin(owner);
        lua_pushcfunction(L, call_with_outcome);
        lua_pushvalue(L, list - 1);
        lua_rawgeti(L, list, 2 * i + 2);
        lua_pushlightuserdata(L, rt);
        if (!turn_call(rt, L, owner, 3, 0)) failure_report(rt, L, false);
        object_unpin(rt, owner);
    }
    rt->vm.heap->grace--;
    lua_pop(L, 1);
}
