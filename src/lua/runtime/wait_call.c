#include "lua/runtime/wait_call.h"

#include "lua/runtime/outcome.h"

void wait_refuse(struct corort *rt, lua_State *L, const char *what) {
    vm_check_usable(L, &rt->vm);
    if (L == rt->vm.guard.yielder)
        vm_raise(L,
                 "%s cannot wait here: Lua cannot yield across a C call, such as require, a sort "
                 "comparator, a gsub callback or a condition",
                 what);
    if (rt->vm.guard.yielder)
        vm_raise(L, "%s cannot wait inside a script's own coroutine; start it with rt.spawn", what);
    const struct object *task = rt->context.task;
    if (task && task->node.kind == NODE_TASK && kind_of(rt, task)->coroutine(task) == L)
        vm_raise(L, "%s %s", what, rt->wait_refusal);
    if (guard_depth(&rt->vm.guard))
        vm_raise(L,
                 "%s cannot wait outside a task: a callback, condition or cleanup cannot wait, but can "
                 "rt.spawn",
                 what);
    vm_raise(L, "%s cannot wait outside a task; start one with rt.spawn", what);
}

NOINLINE void refuse_nil_wait(lua_State *L, const char *what) {
    vm_raise(L, "%s was given nil to wait for: is a name misspelt? For the next frame, use rt.next_frame",
             what);
}

int wait_in_call(struct corort *rt, lua_State *L, struct object *task, int results) {
    if (results != STILL_WAITING) return wait_raise_if_ended_badly(rt, L, task, results);
    task->traits |= TRAIT_RAISES;
    return lua_yieldk(L, 0, lua_gettop(L), return_after_wait);
}

static NOINLINE int wait_for_anything(lua_State *L) {
    struct corort *rt = (struct corort *)vm_of(L);
    struct object *task = task_that_can_wait(rt, L);
    if (!task) wait_refuse(rt, L, "rt.wait");
    lua_settop(L, 1);
    return wait_in_call(rt, L, task, wait_begin(rt, L, task));
}

static int return_outcome(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    struct corort *rt = resumed_by_scheduler(L);
    if (UNLIKELY(!rt)) return refuse_resume(L, 1, return_outcome);
    const struct handle *handle = lua_touserdata(L, 1);
    if (LIKELY(handle->status == STATUS_DONE)) return push_results(L, 1, handle);
    raise_if_wait_failed(rt, L);
    return wait_for_anything(L);
}

/* The usual wait for an event needs no anchor, since this call keeps its subject. */
static NOINLINE FLATTEN int wait_for_userdata(struct corort *rt, lua_State *L, struct object *task) {
    enum type type = vm_type(&rt->vm, L, 1);
    void *subject = lua_touserdata(L, 1);
    lua_settop(L, 1);
    if (type == TYPE_INSTRUCTION) {
        int results = wait_follow(rt, subject, task);
        return results == STILL_WAITING ? vm_yield_from_call(L, 1, return_after_wait)
               : results == 0           ? 0
                                        : wait_for_anything(L);
    }
    enum wait wait = rt->wait_for_type[type];
    struct list *waiters = wait_find_list(rt, wait, subject, type);
    if (!waiters || waiters == &task->node.waiters) return wait_for_anything(L);
    wait_in_list(rt, task, wait, waiters);
    return vm_yield_from_call(L, 1, wait == WAIT_OUTCOME ? return_outcome : return_after_wait);
}

static FLATTEN int rt_wait(lua_State *L) {
    struct corort *rt = (struct corort *)vm_of_yielder(L);
    if (UNLIKELY(lua_type(L, 1) == LUA_TNIL)) refuse_nil_wait(L, "rt.wait");
    if (UNLIKELY(!rt || object_is_killed(rt->context.task))) return wait_for_anything(L);
    if (LIKELY(wait_begin_plain(rt, L, 1, rt->context.task) == STILL_WAITING))
        return vm_yield_from_call(L, lua_gettop(L), return_after_wait);
    return wait_for_userdata(rt, L, rt->context.task);
}

static const luaL_Reg FUNCTIONS[] = {{"wait", rt_wait}, {NULL, NULL}};

const struct library_part WAIT_LIBRARY = {.functions = FUNCTIONS};
