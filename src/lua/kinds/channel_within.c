#include "lua/kinds/channel_within.h"

#include "core/tree.h"
#include "lua/kinds/channel.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/words.h"
#include "lua/vm/arguments.h"

#include <math.h>

enum { CHANNEL = 1, SECONDS, WALL_DEADLINE };

static const double LONGEST_WALL_SECONDS = 1e9;

struct expiry {
    bool has_come;
};

DEFINE_OWN(expiry, expiry_of)

static int push_timeout(lua_State *L) {
    lua_pushnil(L);
    lua_pushliteral(L, "timeout");
    return 2;
}

static struct object *deadline_of(const struct object *task) {
    struct node *child = task->node.newest_child;
    while (child && !(child->kind == NODE_DEADLINE && node_is_active(child))) child = child->older;
    return object_of(child);
}

/* A task that has been woken already finds out when it runs. */
static void deadline_run(struct corort *rt, lua_State *L, struct object *deadline) {
    (void)L;
    struct node *task = deadline->node.parent;
    expiry_of(deadline)->has_come = true;
    if (task->place == PLACE_LIST) wake(&rt->scheduler, task);
}

const struct kind DEADLINE_KIND = {.name = "deadline", .run = deadline_run};

/* So that an rt.beat which follows counts from the deadline. */
static void pass_on_beat(const struct node *deadline, struct node *task) {
    task->deadline = deadline->deadline;
    task->measure = deadline->measure;
    task->carry = deadline->carry;
    task->woke_at = deadline->woke_at;
}

/* A value wins a tie, unless it is spoken for. */
static int try_receive_within(struct corort *rt, lua_State *L, struct object *task, enum wait wait) {
    struct channel_end *end = lua_touserdata(L, -1);
    const struct object *deadline = deadline_of(task);
    bool late = !deadline || expiry_of(deadline)->has_come;
    if (channel_receive(&rt->vm, L, lua_gettop(L), !late || task->traits & TRAIT_CLAIM)) return 1;
    if (!late) return wait_on(rt, L, task, wait, &end->receivers);
    if (deadline) pass_on_beat(&deadline->node, &task->node);
    return push_timeout(L);
}

static double time_to_deadline(const struct corort *rt, const struct object *task) {
    const struct object *deadline = deadline_of(task);
    return deadline && !expiry_of(deadline)->has_come ? wait_time_left(rt, deadline) : 0;
}

static void describe_within(const struct corort *rt, const struct object *task, char *text) {
    const struct object *deadline = deadline_of(task);
    RECEIVE_WAIT.describe(rt, task, text);
    if (!deadline || !deadline->wait || expiry_of(deadline)->has_come) return;
    words_add(text, " or ");
    wait_describe(rt, deadline, text);
}

const struct wait_kind RECEIVE_WITHIN_WAIT = {
    .try_end = try_receive_within,
    .give_up = channel_give_up_value,
    .describe = describe_within,
    .time_left = time_to_deadline,
    .gives_up_in_pause = true,
};

static int return_after_receive(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    struct corort *rt = resumed_by_scheduler(L);
    if (!rt) return refuse_resume(L, SECONDS, return_after_receive);
    struct object *deadline = deadline_of(rt->context.task);
    if (deadline) {
        node_end(&rt->scheduler, &deadline->node, STATUS_DONE);
        object_settle(rt, L, deadline);
    }
    raise_if_wait_failed(rt, L);
    return lua_gettop(L) - SECONDS;
}

static int receive_in_game_time(struct corort *rt, lua_State *L, double seconds) {
    struct object *task = task_that_can_wait(rt, L);
    if (task && object_is_killed(task)) return lua_yield(L, 0);
    if (channel_receive(&rt->vm, L, CHANNEL, !task)) return 1;
    if (!task) channel_refuse_wait(rt, L, "recv_within", "an empty");
    struct channel_end *end = lua_touserdata(L, CHANNEL);
    runtime_reserve(rt, L, 1);
    struct object *deadline = object_create_hidden(rt, task, NODE_DEADLINE);
    if (!deadline) vm_raise_memory(L);
    wait_begin_seconds(rt, deadline, seconds);
    lua_pushvalue(L, CHANNEL);
    wait_on(rt, L, task, WAIT_RECEIVE_WITHIN, &end->receivers);
    channel_wake(rt, end); /* if it is closed, the wait is only for those ahead */
    task->traits |= TRAIT_RAISES;
    return lua_yieldk(L, 0, 0, return_after_receive);
}

static int receive_in_wall_time(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    uint64_t deadline = *(const uint64_t *)lua_touserdata(L, WALL_DEADLINE);
    bool late = deadline && system_now() >= deadline;
    if (channel_receive(vm_of(L), L, CHANNEL, true)) return 1;
    return late ? push_timeout(L) : channel_block(L, false, deadline, receive_in_wall_time);
}

static int method_recv_within(lua_State *L) {
    struct vm *vm = vm_check(L);
    vm_check_type(vm, L, CHANNEL, TYPE_CHANNEL);
    double seconds = check_seconds(L, SECONDS);
    lua_settop(L, SECONDS);
    if (vm->runtime) return receive_in_game_time(vm->runtime, L, seconds);
    uint64_t *deadline = lua_newuserdatauv(L, sizeof *deadline, 0);
    *deadline = seconds >= LONGEST_WALL_SECONDS ? 0
                : seconds > 0                   ? system_now() + (uint64_t)ceil(seconds * 1e9)
                                                : system_now();
    return receive_in_wall_time(L, LUA_OK, 0);
}

static void add_recv_within(lua_State *L) {
    static const luaL_Reg methods[] = {{"recv_within", method_recv_within}, {NULL, NULL}};
    vm_push_kept(vm_find(L), L, KEPT_METATABLES + TYPE_CHANNEL);
    lua_getfield(L, -1, "__index");
    vm_add_functions(L, methods);
    lua_pop(L, 2);
}

const struct library_part RECV_WITHIN_LIBRARY = {.open = add_recv_within};
