#include "lua/saves/tools.h"

#include "core/tree.h"
#include "lua/kinds/task/coroutine_pool.h"
#include "lua/kinds/task/resume.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle_table.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/saves/capture.h"
#include "lua/saves/reader.h"
#include "lua/saves/restore.h"
#include "lua/saves/storing.h"
#include "lua/saves/writer.h"

/* NULL if it has ended. */
static struct object *active_task_at(struct corort *rt, lua_State *L, int index) {
    struct object *task = object_of_handle(rt, vm_check_type(&rt->vm, L, index, TYPE_HANDLE));
    return task && object_is_active(task) && task->node.kind == NODE_TASK ? task : NULL;
}

static int tool_start_now(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = active_task_at(rt, L, 1);
    if (!task || task->wait != WAIT_START || endings_defer_starts(rt)) return 0;
    turn_check_depth(rt, L, "a durable task");
    wait_cancel(&task->node);
    unguard_start(rt, L, task, coroutine_of(task)->thread);
    task_run(rt, L, task);
    return 0;
}

static int tool_kill_owned(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = active_task_at(rt, L, 1);
    if (!task) return 0;
    struct list doomed;
    list_init(&doomed);
    node_doom_children(&rt->scheduler, &task->node, &doomed);
    settle_doomed(rt, L, &doomed);
    return 0;
}

static int tool_swap_code(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = active_task_at(rt, L, 1), *donor = active_task_at(rt, L, 2);
    if (!task || !donor || task->node.flags & NODE_EXECUTING || donor->wait != WAIT_START) return 0;
    wait_cancel(&task->node);
    wait_forget(rt, task);
    struct coroutine coroutine = *coroutine_of(task);
    anchor body = task->body;
    *coroutine_of(task) = *coroutine_of(donor);
    task->body = donor->body;
    *coroutine_of(donor) = coroutine;
    donor->body = body;
    task->traits &= (uint8_t)~TRAIT_RAISES;
    task->wait = WAIT_START;
    task->stack_height = donor->stack_height;
    wait_next_pass(&rt->scheduler, &task->node, task->node.segment);
    wait_cancel(&donor->node);
    donor->wait = WAIT_NONE;
    return 0;
}

static int tool_running_tasks(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_newtable(L);
    lua_Integer count = 0;
    for (const struct context *context = &rt->context; context; context = context->outer) {
        const struct object *self = context->self;
        if (self && self->node.kind == NODE_TASK && object_push_handle(rt, L, self))
            lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int tool_is_handle(lua_State *L) {
    const struct vm *vm = vm_check(L);
    lua_settop(L, 1);
    while (vm_type(vm, L, 1) == TYPE_INSTRUCTION &&
           ((const struct instruction *)lua_touserdata(L, 1))->operation >= DO_SHIELD) {
        lua_getiuservalue(L, 1, 1);
        lua_replace(L, 1);
    }
    lua_pushboolean(L, type_is_handle(vm_type(vm, L, 1)));
    return 1;
}

static bool is_own_coroutine(const struct corort *rt, lua_State *L) {
    const struct object *task = rt->context.task;
    return task && task->node.kind == NODE_TASK && coroutine_of(task)->thread == L;
}

/* The next resume undoes it. */
static int tool_forbid_waits(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (is_own_coroutine(rt, L)) rt->vm.guard.yielder = NULL;
    rt->context.restoring = lua_toboolean(L, 1);
    return 0;
}

static int tool_can_yield(lua_State *L) {
    lua_pushboolean(L, is_own_coroutine(runtime_check(L), L) && lua_isyieldable(L));
    return 1;
}

static int tool_wait(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (is_own_coroutine(rt, L)) rt->vm.guard.yielder = L;
    struct object *task = task_that_can_wait(rt, L);
    if (!task) wait_refuse(rt, L, "a durable task");
    lua_settop(L, 2);
    lua_pushvalue(L, 1);
    int results = wait_begin(rt, L, task);
    rt->context.restoring = false;
    if (results == STILL_WAITING && task->wait && lua_istable(L, 2)) places_restore(rt, L, task, 2);
    return wait_in_call(rt, L, task, results);
}

const luaL_Reg SAVE_TOOLS[] = {
    {"encode", saves_encode},
    {"decode", saves_decode},
    {"checksum", saves_checksum},
    {"replace_file", saves_replace_file},
    {"read_file", saves_read_file},
    {"describe_waits", saves_describe_waits},
    {"set_place", saves_set_place},
    {"set_frame", saves_set_frame},
    {"start_now", tool_start_now},
    {"kill_owned", tool_kill_owned},
    {"swap_code", tool_swap_code},
    {"running_tasks", tool_running_tasks},
    {"is_handle", tool_is_handle},
    {"forbid_waits", tool_forbid_waits},
    {"can_yield", tool_can_yield},
    {"wait", tool_wait},
    {NULL, NULL},
};
