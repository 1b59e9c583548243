/* The table of all the tools, and the tools that work on tasks. tools.d.lua has the contract of each tool.
 *
 * To move a task to new code, durable/tasks.lua defers a second task, the "donor". The two tasks swap
 * coroutines, and the donor is killed, which closes the old coroutine. So the task keeps its node and its
 * handle. */
#include "parts/saves/saves.h"

#include "lua/kinds/task/task.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/words.h"
#include "parts/saves/places.h"
#include "scheduler/tree.h"

/* Returns the task whose handle is at `index`, or NULL if the handle is not that of an active task. */
static struct object *active_task_at(struct corort *rt, lua_State *L, int index) {
    struct object *task = object_of_handle(rt, vm_check_type(&rt->vm, L, index, TYPE_HANDLE));
    return task && object_is_active(task) && task->node.kind == NODE_TASK ? task : NULL;
}

static int tool_mark_durable(lua_State *L) {
    struct object *task = active_task_at(runtime_check(L), L, 1);
    if (task) task->node.flags |= NODE_MANAGED;
    return 0;
}

static int tool_durable_caller(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const struct object *task = managed_task_above(rt->context.self);
    return task && object_push_handle(rt, L, task);
}

static int tool_motion(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const struct object *task = object_of_handle(rt, vm_check_type(&rt->vm, L, 1, TYPE_HANDLE));
    if (!task) return 0;
    lua_pushstring(L, SEGMENT_NAMES[task->node.segment]);
    lua_pushboolean(L, task->node.clock->owner == &task->node && task->node.clock->own_pause);
    lua_pushnumber(L, node_own_scale(&task->node));
    return 3;
}

static int tool_run_later(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = active_task_at(rt, L, 1);
    if (task && task->wait == WAIT_START && task->node.location == LOCATION_NOWHERE)
        wait_next_pass(&rt->scheduler, &task->node, task->node.segment);
    return 0;
}

static int tool_run_now(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = active_task_at(rt, L, 1);
    if (!task || (task->wait != WAIT_START && task->wait != WAIT_FRAME) || endings_defer_starts(rt)) return 0;
    turn_check_depth(rt, L, "a durable task");
    wait_cancel(&task->node);
    if (task->wait == WAIT_START) unprotect_start(rt, L, task, coroutine_of(task)->thread);
    task_run(rt, L, task);
    return 0;
}

static int tool_kill_owned(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = active_task_at(rt, L, 1);
    if (task) object_kill_owned(rt, L, task);
    return 0;
}

/* Pushes a list of the watchers that the task added to itself if `own` is set, and otherwise a list of its
 * other watchers. `handle` is the stack index of the task's handle. */
static void push_watchers_of(const struct corort *rt, lua_State *L, const struct object *task, int handle,
                             bool own) {
    anchor_push(&rt->anchors, L, task->watchers);
    lua_newtable(L);
    lua_Integer count = 0;
    for (lua_Integer i = 1; lua_rawgeti(L, -2, i) != LUA_TNIL; i += 2) {
        if (lua_rawequal(L, -1, handle) != own) {
            lua_pop(L, 1);
            continue;
        }
        lua_rawseti(L, -2, ++count);
        lua_rawgeti(L, -2, i + 1);
        lua_rawseti(L, -2, ++count);
    }
    lua_pop(L, 1);
    lua_remove(L, -2);
}

/* Moves the task's rt.finally callbacks to the donor, because they must end with the old code. */
static void hand_over_watchers(struct corort *rt, lua_State *L, struct object *task, struct object *donor) {
    if (!task->watchers || donor->watchers) return;
    int handle = lua_gettop(L) + 1;
    object_push_handle(rt, L, task);
    push_watchers_of(rt, L, task, handle, true);
    if (lua_rawlen(L, -1)) {
        push_watchers_of(rt, L, task, handle, false);
        runtime_reserve(rt, L, 1);
        anchor_set(&rt->anchors, L, task->watchers);
        donor->watchers = anchor_add(&rt->anchors, L);
    }
    lua_settop(L, handle - 1);
}

static void swap_coroutines(struct corort *rt, struct object *task, struct object *donor) {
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
    donor->node.flags |= task->node.flags & NODE_KNOWN_TO_C;
    donor->wait = WAIT_NONE;
}

/* Finds the task and the donor at `position` in the lists that are arguments 1 and 2. Returns false if the
 * two cannot be swapped. */
static bool find_pair(struct corort *rt, lua_State *L, lua_Integer position, struct object *pair[2]) {
    for (int list = 1; list <= 2; list++) {
        lua_rawgeti(L, list, position);
        pair[list - 1] = active_task_at(rt, L, lua_gettop(L));
        lua_pop(L, 1);
    }
    return pair[0] && pair[1] && !(pair[0]->node.flags & NODE_EXECUTING) && pair[1]->wait == WAIT_START;
}

static int tool_hand_over(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *task = active_task_at(rt, L, 1), *donor = active_task_at(rt, L, 2);
    if (task && donor) hand_over_watchers(rt, L, task, donor);
    return 0;
}

/* No cleanup runs until all the tasks are swapped and all their steps are doomed, so no cleanup sees a task
 * that is half moved. */
static int tool_swap_code(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *pair[2];
    struct list doomed;
    list_init(&doomed);
    for (lua_Integer position = (lua_Integer)lua_rawlen(L, 1); position; position--) {
        if (!find_pair(rt, L, position, pair)) continue;
        swap_coroutines(rt, pair[0], pair[1]);
        node_doom_children(&rt->scheduler, &pair[0]->node, &doomed);
        node_doom(&rt->scheduler, &pair[1]->node, &doomed);
    }
    settle_doomed(rt, L, &doomed);
    return 0;
}

static int tool_call_beyond_limits(lua_State *L) {
    struct corort *rt = runtime_check(L);
    uint32_t *limit = &rt->scheduler.settings.max_tasks, before = *limit;
    *limit = UINT32_MAX;
    int status = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
    *limit = before;
    if (status != LUA_OK) vm_raise_top(L);
    return 1;
}

static int tool_failed_handle(lua_State *L) {
    enum { PROBLEM = 1, NAME, REPORT };
    struct corort *rt = runtime_check(L);
    const char *name = luaL_checkstring(L, NAME);
    lua_settop(L, REPORT);
    lua_pushvalue(L, PROBLEM);
    failure_wrap(rt, L, NULL, NULL);
    /* The failure is tracked first, because the remaining steps may run out of memory. */
    if (lua_toboolean(L, REPORT)) failure_track(rt, L);
    failure_set_name(rt, L, "task", name);
    struct handle *handle = vm_new(&rt->vm, L, TYPE_HANDLE, sizeof *handle, HANDLE_NAME);
    *handle = (struct handle){.status = STATUS_FAILED, .pack = PACK_ONE};
    name_keep(L, NAME, HANDLE_NAME);
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static int tool_watch_kills(lua_State *L) {
    lua_settop(L, 1);
    struct corort *rt = runtime_check(L);
    vm_keep(&rt->vm, L, saves_of(rt)->slots.kill_watcher);
    return 0;
}

static int tool_before_kill(lua_State *L) {
    struct corort *rt = runtime_check(L);
    vm_push_kept(&rt->vm, L, saves_of(rt)->slots.before_kill);
    return 1;
}

static int tool_forget_kill(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (endings_are_over(rt)) saves_restart(rt, L);
    return 0;
}

static int tool_is_interrupted(lua_State *L) {
    lua_pushboolean(L, atomic_load(&runtime_check(L)->quit.interrupted));
    return 1;
}

static int tool_count_skips(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)runtime_check(L)->scheduler.skips_begun);
    return 1;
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
    lua_settop(L, 1);
    lua_pushboolean(L, unwrap_handle(runtime_check(L), L, &(struct object *){NULL}));
    return 1;
}

static bool is_own_coroutine(const struct corort *rt, lua_State *L) {
    const struct object *task = rt->context.task;
    return task && task->node.kind == NODE_TASK && coroutine_of(task)->thread == L;
}

/* Waits stay forbidden only until the task's next resume, which sets `yielder` again. */
static int tool_forbid_waits(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (is_own_coroutine(rt, L)) rt->vm.guard.yielder = NULL;
    rt->context.defers_conditions = lua_toboolean(L, 1);
    rt->context.defers_entries = lua_toboolean(L, 2);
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
    rt->context.defers_conditions = false;
    if (results == STILL_WAITING && task->wait && lua_istable(L, 2)) {
        lua_pushvalue(L, 2);
        move_to_place(rt, L, task);
        lua_pop(L, 1);
    }
    return wait_in_call(rt, L, task, results);
}

static int tool_yield(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (is_own_coroutine(rt, L)) rt->vm.guard.yielder = L;
    lua_settop(L, 1);
    return lua_yield(L, 1);
}

const luaL_Reg SAVE_TOOLS[] = {
    {"encode", saves_encode},
    {"encode_leniently", saves_encode_leniently},
    {"decode", saves_decode},
    {"peek", saves_peek},
    {"checksum", saves_checksum},
    {"replace_file", saves_replace_file},
    {"read_file", saves_read_file},
    {"digest", saves_digest},
    {"find_change", saves_find_change},
    {"describe_function", saves_describe_function},
    {"sum_of_code", saves_sum_of_code},
    {"script_files", saves_script_files},
    {"describe_waits", saves_describe_waits},
    {"list_entries", saves_list_entries},
    {"end_entry", saves_end_entry},
    {"begin_entries", saves_begin_entries},
    {"give", saves_give},
    {"give_outcome", saves_give_outcome},
    {"set_place", saves_set_place},
    {"set_frame", saves_set_frame},
    {"mark_durable", tool_mark_durable},
    {"durable_caller", tool_durable_caller},
    {"motion", tool_motion},
    {"run_later", tool_run_later},
    {"run_now", tool_run_now},
    {"kill_owned", tool_kill_owned},
    {"hand_over", tool_hand_over},
    {"swap_code", tool_swap_code},
    {"call_beyond_limits", tool_call_beyond_limits},
    {"failed_handle", tool_failed_handle},
    {"watch_kills", tool_watch_kills},
    {"before_kill", tool_before_kill},
    {"forget_kill", tool_forget_kill},
    {"keep_result", saves_keep_result},
    {"count_reloads", saves_count_reloads},
    {"is_interrupted", tool_is_interrupted},
    {"count_skips", tool_count_skips},
    {"running_tasks", tool_running_tasks},
    {"is_handle", tool_is_handle},
    {"forbid_waits", tool_forbid_waits},
    {"can_yield", tool_can_yield},
    {"wait", tool_wait},
    {"yield", tool_yield},
    {NULL, NULL},
};
