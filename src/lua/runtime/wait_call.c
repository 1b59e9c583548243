#include "lua/runtime/wait_call.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"

#define ADVICE "only the scheduler resumes a task: have it wait for a promise, and resolve that"

/* ---- Refusing foreign resumes ---- */

/* Returns the active task whose coroutine is `thread`, or NULL. It walks the whole tree, which is acceptable
 * because only a misuse leads here. */
static struct object *task_of_thread(const struct corort *rt, const lua_State *thread) {
    struct node *top = rt->scheduler.top;
    for (struct node *node = top; (node = node_walk(top, node, true));) {
        const struct kind *kind = rt->kinds[node->kind];
        if (kind->coroutine && node_is_active(node) && kind->coroutine(object_of(node)) == thread)
            return object_of(node);
    }
    return NULL;
}

static int push_refusal(lua_State *L) {
    struct object *task = vm_take_context(L);
    struct corort *rt = vm_find(L)->runtime;
    char name[WHERE_SIZE] = "", where[WHERE_SIZE];
    words_add_object(rt, name, task);
    vm_where(L, 0, where);
    lua_pushfstring(L, "%s%s was resumed from elsewhere, and goes on waiting; " ADVICE, where, name);
    failure_wrap(rt, L, task, L);
    return 1;
}

/* Reports that L was resumed from elsewhere. Returns L's task, or NULL if it no longer has one. No script may
 * run here, because a script could kill that task. */
static struct object *report_resume(lua_State *L) {
    struct vm *vm = lua_checkstack(L, LUA_MINSTACK) ? vm_find(L) : NULL;
    struct object *task = vm && !vm->closed ? task_of_thread(vm->runtime, L) : NULL;
    if (!task) return NULL;
    if (vm_is_in_finalizer(vm, L) || !vm_pcall(L, push_refusal, task, 0, 1) ||
        !failure_try_track(vm->runtime, L))
        report_text(vm->runtime, "corort: a task was resumed from elsewhere; " ADVICE "\n");
    return task;
}

/* Pushes the copy that copy_stack made of L's stack. Returns false, and pushes nothing, if there is none. */
static bool push_stack_copy(const struct vm *vm, lua_State *L) {
    vm_push_kept(vm, L, KEPT_STACKS);
    lua_pushthread(L);
    bool found = lua_rawget(L, -2) != LUA_TNIL;
    lua_remove(L, -2);
    lua_pop(L, !found);
    return found;
}

/* Keeps its arguments in a table in KEPT_STACKS, with their count at index 0. */
static int copy_stack(lua_State *L) {
    const struct vm *vm = vm_take_context(L);
    int count = lua_gettop(L);
    vm_push_kept(vm, L, KEPT_STACKS);
    lua_pushthread(L);
    lua_createtable(L, count, 1);
    for (int index = 1; index <= count; index++) {
        lua_pushvalue(L, index);
        lua_rawseti(L, -2, index);
    }
    lua_pushinteger(L, count);
    lua_rawseti(L, -2, 0);
    lua_rawset(L, -3);
    return 0;
}

/* A foreign resumer often empties the coroutine's stack afterwards, to drop what it takes for yielded values.
 * So this continuation puts the values of the wait back, under anything that has been pushed since, and then
 * calls the wait's own continuation. */
static int continue_after_refusal(lua_State *L, int status, lua_KContext height) {
    const struct vm *vm = lua_checkstack(L, LUA_MINSTACK) ? vm_find(L) : NULL;
    const struct corort *rt = resumed_by_scheduler(L);
    const struct object *task = rt                  ? rt->context.task
                                : vm && !vm->closed ? task_of_thread(vm->runtime, L)
                                                    : NULL;
    if (!task) return lua_yieldk(L, 0, height, continue_after_refusal);
    if (vm && push_stack_copy(vm, L)) {
        lua_rawgeti(L, -1, 0);
        int count = (int)lua_tointeger(L, -1);
        lua_pop(L, 1);
        vm_need_stack(L, count);
        for (int index = 1; index <= count; index++) {
            lua_rawgeti(L, -1, index);
            if (index < lua_gettop(L) - 1 && lua_rawequal(L, index, -1))
                lua_pop(L, 1);
            else
                lua_insert(L, index);
        }
        lua_pop(L, 1);
        vm_push_kept(vm, L, KEPT_STACKS);
        lua_pushthread(L);
        lua_pushnil(L);
        lua_rawset(L, -3);
        lua_pop(L, 1);
    }
    return task->continuation(L, status, height);
}

NOINLINE int refuse_resume(lua_State *L, int height, lua_KFunction continuation) {
    struct object *task = report_resume(L);
    /* If wait_answer has already pushed the results, they must be kept too. */
    bool has_answer = task && task->wait == WAIT_READY && continuation == return_after_wait;
    int count = has_answer ? (int)task->stack_height : height;
    lua_settop(L, count);
    if (!task || !count || !lua_checkstack(L, count + LUA_MINSTACK))
        return lua_yieldk(L, 0, height, continuation);
    for (int index = 1; index <= count; index++) lua_pushvalue(L, index);
    bool copied = vm_pcall(L, copy_stack, vm_find(L), count, 0);
    lua_settop(L, count);
    task->continuation = continuation;
    return lua_yieldk(L, 0, height, copied ? continue_after_refusal : continuation);
}

int return_after_wait(lua_State *L, int status, lua_KContext height) {
    (void)status;
    struct corort *rt = resumed_by_scheduler(L);
    if (UNLIKELY(!rt)) return refuse_resume(L, (int)height, return_after_wait);
    raise_if_wait_failed(rt, L);
    return lua_gettop(L) - (int)height;
}

/* This stands in for the continuation of a host's function. `context` is the host's, and is passed on
 * unchanged. */
static int continue_foreign(lua_State *L, int status, lua_KContext context) {
    const struct corort *rt = resumed_by_scheduler(L);
    const struct object *task = rt ? rt->context.task : report_resume(L);
    if (rt) return task->continuation(L, status, context);
    if (task) lua_settop(L, (int)task->stack_height);
    return lua_yieldk(L, 0, context, continue_foreign);
}

NOINLINE void protect_foreign_yield(struct object *task, lua_State *thread, int height) {
    task->node.flags |= NODE_KNOWN_TO_C;
    task->stack_height = (uint32_t)height;
    task->continuation = thread_set_continuation(thread, continue_foreign, NULL);
    if (!task->continuation) thread_set_continuation(thread, return_after_wait, &(lua_KContext){height});
}

static int refuse_start(lua_State *L) {
    return refuse_resume(L, 0, return_after_wait);
}

void protect_start(struct object *task, lua_State *thread) {
    task->stack_height = (uint32_t)lua_gettop(thread);
    lua_pushcfunction(thread, refuse_start);
}

void unprotect_start(struct corort *rt, lua_State *L, const struct object *task, lua_State *thread) {
    /* If a foreign resume has called refuse_start, that call is suspended, and must return first. */
    if (UNLIKELY(lua_status(thread) == LUA_YIELD)) {
        struct turn_record record;
        turn_begin(rt, &record, rt->nobody, thread, TURN_OF_LIBRARY);
        rt->vm.guard.yielder = thread;
        lua_resume(thread, L, 0, &(int){0});
        turn_end(rt, &record);
    }
    lua_settop(thread, (int)task->stack_height);
}

/* Reports and raises the message that is its upvalue. */
static int refuse_after_end(lua_State *L) {
    struct vm *vm = vm_find(L);
    lua_pushvalue(L, lua_upvalueindex(1));
    if (vm && !vm->closed && !vm_is_in_finalizer(vm, L)) {
        failure_wrap(vm->runtime, L, vm->runtime->nobody, NULL);
        failure_try_track(vm->runtime, L);
        lua_pushvalue(L, lua_upvalueindex(1));
    }
    vm_raise_top(L);
}

static int push_last_function(lua_State *L) {
    const char *name = vm_take_context(L);
    lua_pushfstring(L, "%s was resumed from elsewhere, after it had ended; " ADVICE, name);
    lua_pushcclosure(L, refuse_after_end, 1);
    return 1;
}

NOINLINE void protect_ended(struct corort *rt, const struct object *task, lua_State *thread) {
    char name[WHERE_SIZE] = "";
    words_add_object(rt, name, task);
    /* If there is no memory for the function, a resumer gets Lua's own error for a dead coroutine. */
    if (!vm_pcall(thread, push_last_function, name, 0, 1)) lua_pop(thread, 1);
}

/* ---- Waiting in a call, and rt.wait ---- */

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

/* This is the general path of rt.wait. */
static NOINLINE int wait_for_anything(lua_State *L) {
    struct corort *rt = (struct corort *)vm_of(L);
    struct object *task = task_that_can_wait(rt, L);
    if (!task) wait_refuse(rt, L, "rt.wait");
    lua_settop(L, 1);
    return wait_in_call(rt, L, task, wait_begin(rt, L, task));
}

/* This is the continuation of a wait in a call for the handle at index 1. */
static int return_outcome(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    struct corort *rt = resumed_by_scheduler(L);
    if (UNLIKELY(!rt)) return refuse_resume(L, 1, return_outcome);
    const struct handle *handle = lua_touserdata(L, 1);
    if (LIKELY(handle->status == STATUS_DONE)) return push_results(L, 1, handle);
    raise_if_wait_failed(rt, L);
    return wait_for_anything(L);
}

/* This is the fast path of rt.wait for an instruction, a signal or a handle. The wait needs no anchor,
 * because the subject stays on the stack of this call. */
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

bool is_wait_continuation(const struct corort *rt, lua_KFunction continuation) {
    for (int wait = WAIT_NONE + 1; wait < WAIT_VALUES; wait++)
        if (rt->waits[wait]->continuation == continuation) return true;
    return continuation == return_after_wait || continuation == return_outcome;
}

static FLATTEN int rt_wait(lua_State *L) {
    struct corort *rt = (struct corort *)vm_of_yielder(L);
    if (UNLIKELY(lua_type(L, 1) == LUA_TNIL)) refuse_nil_wait(L, "rt.wait");
    if (UNLIKELY(!rt || object_is_killed(rt->context.task))) return wait_for_anything(L);
    if (LIKELY(wait_begin_fast_in_call(rt, L, 1, rt->context.task) == STILL_WAITING))
        return vm_yield_from_call(L, lua_gettop(L), return_after_wait);
    return wait_for_userdata(rt, L, rt->context.task);
}

static const luaL_Reg FUNCTIONS[] = {{"wait", rt_wait}, {NULL, NULL}};

const struct bindings WAIT_LIBRARY = {.functions = FUNCTIONS};
