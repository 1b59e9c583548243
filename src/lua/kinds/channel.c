/* Using a channel: sending, receiving and waiting, and the methods that scripts call. The methods run both
 * in the runtime and on workers. On a worker `vm->runtime` is NULL, and a wait ends the job's burst. */
#include "lua/kinds/channel.h"
#include "lua/runtime/archive.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/words.h"
#include "lua/share/copier.h"
#include "lua/vm/errors.h"
#include "scheduler/tree.h"

#include <math.h>

_Static_assert(CHANNEL_NAME == CHANNEL_LISTENER + 1, "the name comes last");

struct channel_end *channel_push(struct vm *vm, lua_State *L, size_t capacity, int name) {
    struct channel_end *end = vm_new(vm, L, TYPE_CHANNEL, sizeof *end, CHANNEL_NAME - !name);
    name_keep(L, name, CHANNEL_NAME);
    list_init(&end->receivers);
    list_init(&end->senders);
    end->capacity = capacity;
    return end;
}

/* ---- Sending and receiving without a wait ---- */

/* Other threads change a shared channel, so its state passes through external_read, where a part can
 * record or replay it. */
static struct channel_view look_at_shared(struct corort *rt, struct channel *channel) {
    struct channel_view view = channel_look(channel, rt);
    if (!has_external(rt)) return view;
    uint64_t state = external_read(rt, EXTERNAL_CHANNEL,
                                   (uint64_t)view.count << 2 | (uint64_t)view.closed << 1 | view.drained);
    /* Adding 1 turns "no limit" into 0, which is the same number on every size of word. */
    size_t room = (size_t)external_read(rt, EXTERNAL_CHANNEL, (size_t)(view.room + 1)) - 1;
    return (struct channel_view){(size_t)(state >> 2), room, state >> 1 & 1, state & 1};
}

struct channel_view channel_end_look(const struct channel_end *end, struct corort *rt) {
    if (channel_of_end(end)) return look_at_shared(rt, channel_of_end(end));
    size_t count = (size_t)end->queue.count;
    bool closed = end->closed || end->share;
    return (struct channel_view){count, end->capacity ? end->capacity - count : SIZE_MAX, closed,
                                 closed && !count};
}

/* Wakes waiters from the front of the list, and gives each a claim, until `most` have a claim. */
static void wake_some(struct corort *rt, struct list *waiters, size_t *woken, size_t most) {
    for (; *woken < most && !list_empty(waiters); ++*woken) {
        struct node *waiter = node_of_link(waiters->next);
        object_of(waiter)->traits |= TRAIT_CLAIM;
        if (UNLIKELY(rt->trace.hook)) cause_give(rt, waiter, cause_now("channel"));
        /* A combinator's entry must not overtake the waiters that were woken before it. */
        if (*woken)
            wake_in_order(&rt->scheduler, waiter);
        else
            wake(&rt->scheduler, waiter);
    }
}

void channel_wake(struct corort *rt, struct channel_end *end) {
    if (list_empty(&end->receivers) && list_empty(&end->senders)) return;
    struct channel_view view = channel_end_look(end, rt);
    bool ending = view.closed && (view.count || view.drained);
    wake_some(rt, &end->receivers, &end->woken_receivers, ending ? SIZE_MAX : view.count);
    wake_some(rt, &end->senders, &end->woken_senders, view.closed ? SIZE_MAX : view.room);
}

/* Also returns true if the channel is closed, because a sender then has no reason to wait. */
static bool channel_has_room(struct corort *rt, const struct channel_end *end) {
    struct channel_view view = channel_end_look(end, rt);
    return view.room || view.closed;
}

static int decode_value(lua_State *L) {
    const struct message *message = vm_take_context(L);
    return copy_decode(vm_find(L), L, message, false);
}

static bool take_shared(struct vm *vm, lua_State *L, struct channel *channel) {
    struct message *message = external_take(vm->runtime, channel);
    if (!message) return false;
    bool decoded = vm_pcall(L, decode_value, message, 0, 1);
    message_free(vm->hub, message);
    if (!decoded) vm_raise_top(L);
    return true;
}

bool channel_receive(struct vm *vm, lua_State *L, int index, bool ignore_claims) {
    struct channel_end *end = lua_touserdata(L, index);
    struct channel_view view = channel_end_look(end, vm->runtime);
    if (view.drained) {
        lua_pushnil(L);
        return true;
    }
    if (view.count <= (ignore_claims ? 0 : end->woken_receivers)) return false;
    if (!channel_of_end(end))
        queue_take(&end->queue, L, index);
    else if (!take_shared(vm, L, channel_of_end(end)))
        return false;
    channel_wake(vm->runtime, end);
    return true;
}

bool channel_offer(struct vm *vm, lua_State *L, int index, int value, bool ignore_claims, const char *label) {
    struct channel_end *end = lua_touserdata(L, index);
    /* The copy comes first, so that a value that cannot be copied is refused even if the channel is full. */
    struct message *message = channel_of_end(end) ? copy_encode(vm, L, value, 1, label, 0) : NULL;
    struct channel_view view = channel_end_look(end, vm->runtime);
    bool fits = !view.closed && view.room > (ignore_claims ? 0 : end->woken_senders);
    if (message) {
        fits = fits && external_put(vm->runtime, channel_of_end(end), message);
        if (!fits) message_free(vm->hub, message);
    } else if (fits) {
        lua_pushvalue(L, value);
        queue_add(&end->queue, L, index);
    }
    if (fits) channel_wake(vm->runtime, end);
    return fits;
}

static void channel_shut(struct vm *vm, struct channel_end *end) {
    end->closed = true;
    if (channel_of_end(end)) channel_close(channel_of_end(end), vm->runtime);
    channel_wake(vm->runtime, end);
}

void channel_shut_fed(struct corort *rt, lua_State *L, int feed) {
    struct channel_end *end = feed_push_known_end(&rt->vm, L, feed);
    if (end)
        channel_shut(&rt->vm, end);
    else if (feed_channel(L, feed))
        channel_close(feed_channel(L, feed), true);
    lua_pop(L, 1);
}

/* ---- Following a feed ---- */

struct channel *feed_channel(lua_State *L, int feed) {
    lua_getiuservalue(L, feed, FEED_SHARE);
    const struct share *share = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return share && share->object ? CONTAINER_OF(share->object, struct channel, shared) : NULL;
}

/* Pushes the end that the feed was made for, or nil if that has been collected. */
static struct channel_end *push_first_end(lua_State *L, int feed) {
    lua_getiuservalue(L, feed, FEED_END);
    lua_rawgeti(L, -1, 1);
    lua_remove(L, -2);
    return lua_touserdata(L, -1);
}

struct channel_end *feed_push_known_end(const struct vm *vm, lua_State *L, int feed) {
    struct channel *channel = feed_channel(L, feed);
    return channel ? channel_push_known_end(vm, L, channel) : push_first_end(L, feed);
}

bool feed_has_reader(const struct vm *vm, lua_State *L, int feed) {
    bool here = feed_push_known_end(vm, L, feed);
    lua_pop(L, 1);
    return here || (feed_channel(L, feed) &&
                    external_read(vm->runtime, EXTERNAL_CHANNEL,
                                  atomic_load(&feed_channel(L, feed)->shared.references) > 1));
}

bool feed_follow(struct vm *vm, lua_State *L, int feed) {
    if (!feed_push_known_end(vm, L, feed)) {
        lua_pop(L, 1);
        if (!feed_has_reader(vm, L, feed)) return false;
        feed_push_new_end(vm, L, feed);
    }
    lua_replace(L, feed);
    return true;
}

/* ---- Waiting ---- */

static int try_receive(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    struct channel_end *end = lua_touserdata(L, -1);
    bool woken = waiter->subject;
    if (channel_receive(&rt->vm, L, lua_gettop(L), woken)) return 1;
    wait_on(rt, L, waiter, wait, &end->receivers);
    /* If the channel is closed, this receiver only has to queue behind the woken ones, so it is woken too. */
    if (!woken) channel_wake(rt, end);
    return STILL_WAITING;
}

static int try_send(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    struct channel_end *end = lua_touserdata(L, -1);
    wait_give_up_claim(rt, waiter, false);
    return waiter->subject && channel_has_room(rt, end) ? 0 : wait_on(rt, L, waiter, wait, &end->senders);
}

static void give_up_value(struct corort *rt, lua_State *L, bool pass_on) {
    struct channel_end *end = lua_touserdata(L, -1);
    end->woken_receivers--;
    if (pass_on) channel_wake(rt, end);
}

static void give_up_room(struct corort *rt, lua_State *L, bool pass_on) {
    struct channel_end *end = lua_touserdata(L, -1);
    end->woken_senders--;
    if (pass_on) channel_wake(rt, end);
}

static void claim_value(struct corort *rt, lua_State *L) {
    (void)rt;
    ((struct channel_end *)lua_touserdata(L, -1))->woken_receivers++;
}

static void claim_room(struct corort *rt, lua_State *L) {
    (void)rt;
    ((struct channel_end *)lua_touserdata(L, -1))->woken_senders++;
}

static struct list *find_receivers(struct corort *rt, lua_State *L) {
    (void)rt;
    return &((struct channel_end *)lua_touserdata(L, -1))->receivers;
}

static struct list *find_senders(struct corort *rt, lua_State *L) {
    (void)rt;
    return &((struct channel_end *)lua_touserdata(L, -1))->senders;
}

static int send_or_wait(lua_State *L, int status, lua_KContext context);
static int return_after_receive(lua_State *L, int status, lua_KContext context);

static void describe_channel(const struct corort *rt, const struct object *waiter, char *text) {
    words_add(text, waiter->wait == WAIT_SEND ? "room in " : "a value from ");
    words_add_subject(rt, text, waiter, "channel");
}

const struct wait_kind RECEIVE_WAIT = {
    .types = 1U << TYPE_CHANNEL,
    .try_end = try_receive,
    .give_up = give_up_value,
    .describe = describe_channel,
    .subjects = 1U << TYPE_CHANNEL,
    .find_list = find_receivers,
    .claim = claim_value,
    .gives_up_in_pause = true,
};

const struct wait_kind SEND_WAIT = {
    .try_end = try_send,
    .give_up = give_up_room,
    .describe = describe_channel,
    .subjects = 1U << TYPE_CHANNEL,
    .find_list = find_senders,
    .claim = claim_room,
    .continuation = send_or_wait,
    .gives_up_in_pause = true,
};

void channel_deliver(struct corort *rt, struct channel *channel) {
    struct channel_end *end = channel_find_end(rt, channel->number);
    if (end && channel_of_end(end) == channel) channel_wake(rt, end);
    shared_release(&channel->shared);
}

/* ---- What scripts call ---- */

static struct channel_end *check_channel(lua_State *L) {
    return vm_check_type(vm_check(L), L, 1, TYPE_CHANNEL);
}

/* Raises the reason why a call on the channel at index 1 cannot wait, as wait_refuse does. */
static void channel_refuse_wait(struct corort *rt, lua_State *L, const char *call, const char *state) {
    const char *name = name_at(&rt->vm, L, 1);
    wait_refuse(
        rt, L,
        lua_pushfstring(L, name ? "%s on %s channel, \"%s\"," : "%s on %s channel", call, state, name));
}

/* Ends a worker's burst until it can send to or receive from the channel at index 1, or until `deadline`
 * unless that is 0. The next burst calls `retry`. */
static int channel_block(lua_State *L, bool sending, uint64_t deadline, lua_KFunction retry) {
    struct vm *vm = vm_of(L);
    if (L != vm->guard.yielder || !lua_isyieldable(L))
        vm_raise(L,
                 "%s cannot wait here: only in the work half itself, not in a coroutine of its own, a "
                 "cleanup or a C call",
                 sending ? "send" : "recv");
    vm->job->blocker = channel_blocker(channel_of_end(lua_touserdata(L, 1)), sending);
    vm->job->blocker.deadline = deadline;
    vm->blocked = true;
    return lua_yieldk(L, 0, 0, retry);
}

static int receive_on_worker(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    return channel_receive(vm_of(L), L, 1, true) ? 1 : channel_block(L, false, 0, receive_on_worker);
}

static int method_recv(lua_State *L) {
    check_channel(L);
    lua_settop(L, 1);
    struct corort *rt = vm_of(L)->runtime;
    if (!rt) return receive_on_worker(L, LUA_OK, 0);
    struct object *task = task_that_can_wait(rt, L);
    if (task) return wait_in_call(rt, L, task, wait_begin_as(rt, L, task, WAIT_RECEIVE));
    if (!channel_receive(&rt->vm, L, 1, true)) channel_refuse_wait(rt, L, "recv", "an empty");
    return 1;
}

/* Sends the value at index 2. This function is also its own continuation, which tries again after a wait. */
static int send_or_wait(lua_State *L, int status, lua_KContext context) {
    (void)context;
    struct vm *vm = vm_of(L);
    struct corort *rt = vm->runtime;
    bool woken = status == LUA_YIELD;
    if (woken && rt) {
        if (!resumed_by_scheduler(L)) return refuse_resume(L, 2, send_or_wait);
        raise_if_wait_failed(rt, L);
    }
    lua_settop(L, 2);
    struct channel_end *end = lua_touserdata(L, 1);
    struct object *task = rt ? task_that_can_wait(rt, L) : NULL;
    if (task && object_is_killed(task)) return lua_yield(L, 0);
    if (channel_offer(vm, L, 1, 2, woken || !task, "the value sent")) return 0;
    if (channel_end_look(end, rt).closed)
        vm_raise(L, "cannot send: the %s is closed", label_push(L, "channel", name_at(vm, L, 1)));
    if (!rt) return channel_block(L, true, 0, send_or_wait);
    if (!task) channel_refuse_wait(rt, L, "send", "a full");
    lua_pushvalue(L, 1);
    wait_begin_as(rt, L, task, WAIT_SEND);
    task->traits |= TRAIT_RAISES;
    return lua_yieldk(L, 0, 0, send_or_wait);
}

static void check_value(lua_State *L) {
    check_channel(L);
    if (lua_isnoneornil(L, 2)) vm_raise(L, "cannot send nil: it is what recv returns for a closed channel");
}

static int method_send(lua_State *L) {
    check_value(L);
    return send_or_wait(L, LUA_OK, 0);
}

static int method_try_send(lua_State *L) {
    check_value(L);
    lua_pushboolean(L, channel_offer(vm_of(L), L, 1, 2, true, "the value sent"));
    return 1;
}

static int method_try_recv(lua_State *L) {
    check_channel(L);
    if (!channel_receive(vm_of(L), L, 1, true)) lua_pushnil(L);
    return 1;
}

void channel_end_close(struct vm *vm, lua_State *L, int index) {
    channel_shut(vm, lua_touserdata(L, index));
    struct object *listener =
        lua_getiuservalue(L, index, CHANNEL_LISTENER) == LUA_TNIL ? NULL : object_at(vm->runtime, L, -1);
    if (listener) object_kill(vm->runtime, L, listener);
    lua_pop(L, 1);
}

static int method_close(lua_State *L) {
    check_channel(L);
    channel_end_close(vm_of(L), L, 1);
    return 0;
}

static int method_length(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)channel_end_look(check_channel(L), vm_of(L)->runtime).count);
    return 1;
}

static int method_each(lua_State *L) {
    check_channel(L);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushcclosure(L, method_recv, 1);
    lua_pushvalue(L, 1);
    return 2;
}

static int channel_tostring(lua_State *L) {
    const struct vm *vm = vm_of(L);
    if (vm_type(vm, L, 1) != TYPE_CHANNEL) vm_raise_type(L, 1, "corort.channel");
    bool closed = vm->closed || channel_end_look(lua_touserdata(L, 1), vm->runtime).closed;
    lua_pushfstring(L, "%s (%s)", label_push(L, "channel", name_at(vm, L, 1)), closed ? "closed" : "open");
    return 1;
}

static int rt_channel(lua_State *L) {
    struct vm *vm = vm_check(L);
    double capacity = lua_isnoneornil(L, 1)           ? HUGE_VAL
                      : lua_type(L, 1) == LUA_TNUMBER ? lua_tonumber(L, 1)
                                                      : 0;
    if (!(capacity >= 1) || capacity != floor(capacity))
        vm_raise(L, "a channel's capacity must be a whole number, 1 or more, or nothing for no limit");
    size_t most = capacity < (double)(SIZE_MAX / 2) ? (size_t)capacity : 0;
    int name = read_name_option(L, 2);
    if (vm->runtime)
        channel_push(vm, L, most, name);
    else
        channel_push_shared(vm, L, most, name);
    return 1;
}

static void channels_open(lua_State *L) {
    static const luaL_Reg metamethods[] = {
        {"__close", method_close}, {"__len", method_length}, {"__tostring", channel_tostring}, {NULL, NULL}};
    static const luaL_Reg methods[] = {
        {"send", method_send},         {"recv", method_recv},
        {"try_send", method_try_send}, {"try_recv", method_try_recv},
        {"close", method_close},       {"each", method_each},
        {"name", method_name},         {NULL, NULL},
    };
    copier_open(vm_find(L), L, CHANNEL_CROSSING);
    vm_define_type(L, TYPE_FEED, "corort.feed", NULL, NULL, NULL);
    vm_define_type(L, TYPE_CHANNEL, "corort.channel", metamethods, methods, NULL);
}

static const luaL_Reg FUNCTIONS[] = {{"channel", rt_channel}, {NULL, NULL}};

const struct bindings CHANNEL_LIBRARY = {.functions = FUNCTIONS, .open = channels_open};

/* ---- recv_within ----
 *
 * The task waits among the channel's receivers, as it does for recv, and so takes a value only when it
 * runs. A node can wait for only one thing, so the deadline is a hidden node that the task owns during the
 * call. A worker counts wall time instead, and needs no node. */

/* These are stack indexes. Only a worker has WALL_DEADLINE, a userdata with the time, or with 0 for no
 * deadline. */
enum { CHANNEL = 1, SECONDS, WALL_DEADLINE };

/* On a worker, a wait of this many seconds or more has no deadline. */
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

/* Wakes the task if it is still among the receivers. A task that was woken already sees `has_come` when it
 * runs. */
static void deadline_run(struct corort *rt, lua_State *L, struct object *deadline) {
    (void)L;
    struct node *task = deadline->node.parent;
    expiry_of(deadline)->has_come = true;
    if (task->location == LOCATION_LIST) wake(&rt->scheduler, task);
}

static void persist_deadline(struct archive *archive, struct object *deadline) {
    archive_expect(archive, deadline->node.parent->kind == NODE_TASK);
    expiry_of(deadline)->has_come = archive_flag(archive, expiry_of(deadline)->has_come);
    deadline->wait = WAIT_TIME;
}

const struct kind DEADLINE_KIND = {
    .name = "deadline", .run = deadline_run, .persist = ARCHIVING(persist_deadline)};

/* Copies the deadline's timing to the task, so that an rt.beat which follows counts from the deadline. */
static void pass_on_beat(const struct node *deadline, struct node *task) {
    task->deadline = deadline->deadline;
    task->measure = deadline->measure;
    task->carry = deadline->carry;
    task->woke_at = deadline->woke_at;
}

/* If a value is there when the deadline has come, the task gets the value, unless another receiver has
 * claimed it. */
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
    .give_up = give_up_value,
    .describe = describe_within,
    .time_left = time_to_deadline,
    .subjects = 1U << TYPE_CHANNEL,
    .find_list = find_receivers,
    .claim = claim_value,
    .continuation = return_after_receive,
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
    channel_wake(rt, end); /* The channel may be closed; see try_receive. */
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

const struct bindings RECV_WITHIN_LIBRARY = {.open = add_recv_within};
