#include "lua/share/reclaim.h"

#include "work/channel.h"

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

/* Lua drops a finalizer that it has no memory to call, and what that would have released is then lost. */
static bool can_call_finalizers(lua_State *L) {
    if (!lua_checkstack(L, 2 * LUA_MINSTACK)) return false;
    if (vm_pcall(L, do_nothing, NULL, 0, 0)) return true;
    lua_pop(L, 1);
    return false;
}

void reclaim_garbage(struct vm *vm, lua_State *L) {
    /* What had a finalizer goes only in a second cycle, which matters when memory is short. */
    for (int i = 0; i < (vm->hub->memory.limit ? 2 : 1) && can_call_finalizers(L); i++)
        lua_gc(L, LUA_GCCOLLECT);
    channel_free_cycles(vm->hub);
}

NOINLINE void reclaim_memory(struct vm *vm, lua_State *L) {
    reclaim_garbage(vm, L);
    if (vm->heap->make_room) vm->heap->make_room(vm->heap, 0);
}
