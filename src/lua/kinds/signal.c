/* Signals and their connections. A connection calls a function at each fire. A listener, which
 * signal:listen makes, is a connection that sends to a channel instead.
 *
 * A fire wakes the nodes that are waiting at that moment, in order, and then calls the connections that
 * existed when it began. */
#include "lua/kinds/kinds.h"

#include "lua/kinds/channel.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"

#include <stdlib.h>

/* A signal's first user value lists the handles of its connections. The user value of each handle is the
 * connection's function, or the feed of its channel. Nothing is anchored, so the collector frees a signal
 * that nothing can fire, together with its connections. Only a host's connection lasts until it is killed. */
struct signal {
    struct list waiters;
    lua_Integer count, count_after_pruning; /* The length of the list, which may include ended connections. */
    lua_Integer numbered;                   /* How many of its first connections know their positions. */
    unsigned firing; /* How many fires are walking the list. It is pruned only when none is. */
};

struct listener {
    bool listens; /* The connection feeds a channel. */
    bool packs;   /* The channel gets all the values of a fire, in a table. */
    bool calls_host;
    lua_Integer position;        /* In the signal's list, when a fire for a scope last numbered that. */
    struct callbacks *callbacks; /* Set if `calls_host` is. */
};

DEFINE_OWN(listener, listener_of)

static void push_named_signal(struct corort *rt, lua_State *L, int name) {
    struct signal *signal = vm_new(&rt->vm, L, TYPE_SIGNAL, sizeof *signal, SIGNAL_NAME - !name);
    list_init(&signal->waiters);
    name_keep(L, name, SIGNAL_NAME);
}

void signal_push(struct corort *rt, lua_State *L, const char *name) {
    if (name) lua_pushstring(L, name);
    push_named_signal(rt, L, name ? lua_gettop(L) : 0);
    if (name) lua_remove(L, -2);
}

/* Pushes the name of the signal at `index`, and returns the stack index of the name. If the signal has no
 * name, pushes nothing and returns 0. */
static int push_signal_name(lua_State *L, int index) {
    if (lua_getiuservalue(L, index, SIGNAL_NAME) == LUA_TSTRING) return lua_gettop(L);
    lua_pop(L, 1);
    return 0;
}

static int signal_tostring(lua_State *L) {
    if (vm_type(vm_of(L), L, 1) != TYPE_SIGNAL) vm_raise_type(L, 1, "corort.signal");
    label_push(L, "signal", name_at(vm_of(L), L, 1));
    return 1;
}

static int rt_signal(lua_State *L) {
    struct corort *rt = runtime_check(L);
    push_named_signal(rt, L, read_name_option(L, 1));
    return 1;
}

/* ---- Pruning the list of connections ---- */

/* Returns the connection whose handle is on top, or NULL if it has ended. */
static ALWAYS_INLINE struct object *live_connection(const struct corort *rt, lua_State *L) {
    const struct handle *handle = lua_touserdata(L, -1);
    struct object *connection = handle ? object_of_handle(rt, handle) : NULL;
    return connection && object_is_active(connection) ? connection : NULL;
}

/* Does as live_connection, but first ends a listener whose channel nothing can reach. This runs no script,
 * because scripts never get a listener's handle. */
static ALWAYS_INLINE struct object *wanted_connection(struct corort *rt, lua_State *L) {
    struct object *connection = live_connection(rt, L);
    if (!connection || LIKELY(!listener_of(connection)->listens)) return connection;
    lua_getiuservalue(L, -1, 1);
    bool has_reader = feed_has_reader(&rt->vm, L, lua_gettop(L));
    lua_pop(L, 1);
    if (!has_reader) object_kill(rt, L, connection);
    return has_reader ? connection : NULL;
}

/* Removes the connections that have ended from the list on top. */
static void prune(struct corort *rt, lua_State *L, struct signal *signal) {
    if (signal->firing) return;
    lua_Integer kept = 0;
    for (lua_Integer i = 1; i <= signal->count; i++) {
        lua_rawgeti(L, -1, i);
        if (wanted_connection(rt, L))
            lua_rawseti(L, -2, ++kept);
        else
            lua_pop(L, 1);
    }
    for (; signal->count > kept; signal->count--) {
        lua_pushnil(L);
        lua_rawseti(L, -2, signal->count);
    }
    signal->count_after_pruning = kept;
    signal->numbered = 0;
}

/* ---- Firing ---- */

/* Sends the values of a fire to the channel of the feed at index 1. A channel cannot carry nil, so true is
 * sent instead. */
static int feed_listener(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    if (!feed_follow(&rt->vm, L, 1)) return 0;
    if (listener_of(rt->context.self)->packs) {
        int count = lua_gettop(L) - 1;
        lua_createtable(L, count, 1);
        lua_insert(L, 2);
        for (int i = count; i > 0; i--) lua_rawseti(L, 2, i);
        lua_pushinteger(L, count);
        lua_setfield(L, 2, "n");
    } else if (lua_isnoneornil(L, 2)) {
        lua_settop(L, 1);
        lua_pushboolean(L, true);
    }
    channel_offer(&rt->vm, L, 1, 2, true, "the value fired");
    return 0;
}

/* The state of a fire while it calls connections. The values are on the stack from index 2 on. */
struct calling {
    int values, handler; /* `handler` is the stack index of the message handler. */
    bool in_turn;        /* The last connection has left its turn open for the next. */
    struct turn_record record;
    struct listener_call host; /* Its count is negative until a host's connection needs it. */
};

static NOINLINE void end_shared_turn(struct corort *rt, struct calling *calling) {
    if (calling->in_turn) turn_end(rt, &calling->record);
    calling->in_turn = false;
}

/* Pushes the function or the feed of the connection whose handle is on top, and then the values. */
static ALWAYS_INLINE void push_receiver_and_values(lua_State *L, int values) {
    lua_getiuservalue(L, -1, 1);
    for (int i = 0; i < values; i++) lua_pushvalue(L, 2 + i);
}

static NOINLINE void send_to_listener(struct corort *rt, lua_State *L, struct calling *calling,
                                      struct object *connection) {
    end_shared_turn(rt, calling);
    push_receiver_and_values(L, calling->values);
    object_pin(connection);
    if (!turn_call_c_function(rt, L, connection, feed_listener, rt, calling->values + 1))
        failure_report(rt, L, false);
    object_unpin(rt, connection);
}

/* Calls the connection whose handle is on top. A paused connection misses the fire, unless it is a listener.
 */
static ALWAYS_INLINE void call_connection(struct corort *rt, lua_State *L, struct calling *calling,
                                          struct object *connection) {
    const struct listener *own = listener_of(connection);
    if (UNLIKELY(own->listens)) {
        send_to_listener(rt, L, calling, connection);
        return;
    }
    if (clock_is_paused(connection->node.clock)) return;
    object_pin(connection);
    if (LIKELY(calling->in_turn))
        turn_hand_on(rt, connection);
    else
        turn_begin(rt, &calling->record, connection, L, TURN_OF_CALLBACK);
    calling->in_turn = true;
    bool succeeded;
    if (own->calls_host) {
        if (UNLIKELY(calling->host.count < 0)) listener_call_begin(rt, L, &calling->host, 2, calling->values);
        succeeded = listener_call_one(rt, L, &calling->host, own->callbacks);
    } else {
        push_receiver_and_values(L, calling->values);
        succeeded = turn_pcall(rt, L, calling->values, 0, calling->handler);
    }
    if (UNLIKELY(!succeeded || !object_is_active(connection) || !turn_may_be_handed_on(rt)))
        end_shared_turn(rt, calling);
    if (UNLIKELY(!succeeded)) failure_report(rt, L, false);
    object_unpin(rt, connection);
}

/* A member of an audience is a waiter or a connection. */
struct member {
    struct object *waiter;
    lua_Integer order; /* A connection's position. It is negative for a waiter, since they come first. */
};

/* An audience limits which waiters and connections a fire reaches. */
struct audience {
    const struct object *scope; /* NULL means any scope. */
    bool has_epoch;
    uint32_t epoch; /* Whatever began to listen in this epoch or later is left out. */
    /* If this is not NULL, the scope has no listeners but these. They are in order. */
    struct member *members;
    size_t count;
};

/* Epochs are compared by their distance from the audience's epoch, because the numbers wrap around. */
static bool is_in_audience(const struct corort *rt, const struct audience *audience,
                           const struct object *listener) {
    if (audience->has_epoch &&
        listener->listening_since - audience->epoch <= rt->signal_epoch - audience->epoch)
        return false;
    return !audience->scope || object_is_within(listener, audience->scope);
}

/* A connection that was paused when the epoch began was not listening, even if it has been resumed since. */
static bool is_connection_in_audience(const struct corort *rt, const struct audience *audience,
                                      struct object *connection) {
    if (audience->has_epoch && !listener_of(connection)->listens &&
        clock_was_paused(connection->node.clock, audience->epoch, rt->scheduler.mark))
        return false;
    return is_in_audience(rt, audience, connection);
}

/* Calls the connections of the signal at index 1. A connection that is made meanwhile is not called until
 * the next fire. `audience` may be NULL. */
static NOINLINE void call_connections(struct corort *rt, lua_State *L, struct signal *signal, int values,
                                      const struct audience *audience) {
    const struct member *members = audience ? audience->members : NULL;
    bool any_ended = false;
    turn_push_handler(L);
    struct calling calling; /* It is large, and most of it need not be set. */
    calling.values = values;
    calling.handler = lua_gettop(L);
    calling.in_turn = false;
    calling.host.count = -1;
    lua_getiuservalue(L, 1, 1);
    signal->firing++;
    for (lua_Integer i = 0, count = members ? (lua_Integer)audience->count : signal->count; i < count; i++) {
        lua_rawgeti(L, -1, UNLIKELY(members) ? members[i].order : i + 1);
        struct object *connection = wanted_connection(rt, L);
        if (UNLIKELY(!connection))
            any_ended = true;
        else if (LIKELY(!audience) || is_connection_in_audience(rt, audience, connection))
            call_connection(rt, L, &calling, connection);
        lua_pop(L, 1);
    }
    signal->firing--;
    end_shared_turn(rt, &calling);
    if (calling.host.count >= 0) listener_call_end(rt, &calling.host);
    if (any_ended && !members) prune(rt, L, signal);
}

/* Pops the values of a fire, and wakes all the waiters with them. */
static ALWAYS_INLINE void answer_waiters(struct corort *rt, lua_State *L, struct signal *signal, int values) {
    enum pack pack = vm_pack(L, values);
    if (UNLIKELY(rt->trace.hook)) cause_give_to_all(rt, &signal->waiters, cause_now("fire"));
    while (!list_empty(&signal->waiters))
        wait_answer(rt, L, object_of(node_of_link(signal->waiters.next)), pack);
    lua_pop(L, 1);
}

bool signal_try_fire(struct corort *rt, lua_State *L, int values) {
    struct signal *signal = lua_touserdata(L, -values - 1);
    if (signal->count || values > 1) return false;
    answer_waiters(rt, L, signal, values);
    lua_pop(L, 1);
    return true;
}

static ALWAYS_INLINE void fire_signal(struct corort *rt, lua_State *L, struct signal *signal) {
    int values = lua_gettop(L) - 1;
    if (signal->count) turn_check_depth(rt, L, "fire");
    if (values > 1 || signal->count) vm_need_stack(L, values + LUA_MINSTACK);
    if (!list_empty(&signal->waiters)) {
        for (int i = 0; i < values; i++) lua_pushvalue(L, 2 + i);
        answer_waiters(rt, L, signal, values);
    }
    if (signal->count) call_connections(rt, L, signal, values, NULL);
}

void signal_fire(struct corort *rt, lua_State *L) {
    fire_signal(rt, L, lua_touserdata(L, 1));
}

static FLATTEN int method_fire(lua_State *L) {
    struct corort *rt = runtime_check(L);
    fire_signal(rt, L, vm_check_type(&rt->vm, L, 1, TYPE_SIGNAL));
    return 0;
}

/* ---- Firing for a scope ---- */

/* The signal's list of connections is on top. */
static void number_connections(const struct corort *rt, lua_State *L, struct signal *signal) {
    for (; signal->numbered < signal->count; lua_pop(L, 1)) {
        lua_rawgeti(L, -1, ++signal->numbered);
        struct object *connection = live_connection(rt, L);
        if (connection) listener_of(connection)->position = signal->numbered;
    }
}

/* Returns the object as a member of the signal's audience, whose order is 0 if it is none. The signal's list
 * of connections is on top. */
static struct member as_member(const struct corort *rt, lua_State *L, const struct signal *signal,
                               struct object *object) {
    struct member member = {0};
    if (object->node.kind == NODE_CONNECTION && signal->count) {
        lua_rawgeti(L, -1, listener_of(object)->position);
        if (live_connection(rt, L) == object) member.order = listener_of(object)->position;
        lua_pop(L, 1);
    } else if (object->wait == WAIT_SIGNAL && object->node.location == LOCATION_LIST) {
        wait_push_subject(rt, L, object);
        if (lua_touserdata(L, -1) == signal)
            member = (struct member){
                object, -1 - (lua_Integer)(uint32_t)(rt->signal_epoch - object->listening_since)};
        lua_pop(L, 1);
    }
    return member;
}

/* Looks through the scope for listeners of the signal at index 2, counts them, and stores as many as there is
 * room for. Gives up and returns false once it is quicker to look through the signal's lists. */
static bool search_scope(const struct corort *rt, lua_State *L, struct audience *audience, size_t room) {
    struct signal *signal = lua_touserdata(L, 2);
    struct node *top = (struct node *)&audience->scope->node, *node = top;
    const struct list *waiter = signal->waiters.next;
    lua_getiuservalue(L, 2, 1);
    number_connections(rt, L, signal);
    audience->count = 0;
    for (lua_Integer steps = 0; (node = node_walk(top, node, true)); steps++) {
        if (steps >= signal->count && waiter == &signal->waiters) break;
        if (steps >= signal->count) waiter = waiter->next;
        struct member member = as_member(rt, L, signal, object_of(node));
        if (member.order && audience->count++ < room) audience->members[audience->count - 1] = member;
    }
    lua_pop(L, 1);
    return !node;
}

static int compare_members(const void *first, const void *second) {
    lua_Integer a = ((const struct member *)first)->order, b = ((const struct member *)second)->order;
    return (a > b) - (a < b);
}

/* Sets the audience's scope to the one at index 1, and its members, for which there is `room`. Without that,
 * a fire for each of many scopes would pass all their listeners. Returns false if the scope has ended. */
static NOINLINE bool find_members(struct corort *rt, lua_State *L, struct audience *audience, size_t room) {
    while ((audience->scope = check_scope(rt, L))) {
        if (!search_scope(rt, L, audience, room)) {
            audience->members = NULL;
            return true;
        }
        if (audience->count <= room) {
            if (audience->count > 1)
                qsort(audience->members, audience->count, sizeof(struct member), compare_members);
            return true;
        }
        /* A finalizer may change the scope meanwhile, so it is searched again. */
        room = 2 * audience->count;
        vm_need_stack(L, lua_gettop(L) + LUA_MINSTACK);
        audience->members = lua_newuserdatauv(L, room * sizeof(struct member), 0);
        lua_insert(L, -2);
    }
    return false;
}

static void answer_if_in_audience(struct corort *rt, lua_State *L, const struct audience *audience,
                                  struct object *waiter, enum pack pack) {
    if (!is_in_audience(rt, audience, waiter)) return;
    if (UNLIKELY(rt->trace.hook)) cause_give(rt, &waiter->node, cause_now("fire"));
    wait_answer(rt, L, waiter, pack);
}

/* Fires the signal at index 2 with the values above it, but only for the audience. The scope of the
 * audience, or nil, is at index 1. */
static NOINLINE void fire_for(struct corort *rt, lua_State *L, struct audience audience) {
    struct signal *signal = vm_check_type(&rt->vm, L, 2, TYPE_SIGNAL);
    if (!signal->count && list_empty(&signal->waiters)) return;
    struct member members[16];
    int values = lua_gettop(L) - 2;
    if (signal->count) turn_check_depth(rt, L, "fire");
    vm_need_stack(L, values + LUA_MINSTACK);
    for (int i = 0; i < values; i++) lua_pushvalue(L, 3 + i);
    enum pack pack = vm_pack(L, values);
    if (!lua_isnil(L, 1)) {
        audience.members = members;
        if (!find_members(rt, L, &audience, COUNT_OF(members))) return;
    }
    if (audience.members) {
        for (; audience.count && audience.members->waiter; audience.count--, audience.members++)
            answer_if_in_audience(rt, L, &audience, audience.members->waiter, pack);
    } else {
        for (struct list *link = signal->waiters.next, *next; link != &signal->waiters; link = next) {
            next = link->next;
            answer_if_in_audience(rt, L, &audience, object_of(node_of_link(link)), pack);
        }
    }
    lua_remove(L, 1);
    struct object *scope = (struct object *)audience.scope;
    if (scope) object_pin(scope);
    if (signal->count) call_connections(rt, L, signal, values, &audience);
    if (scope) object_unpin(rt, scope);
}

void signal_fire_in_scope(struct corort *rt, lua_State *L) {
    fire_for(rt, L, (struct audience){0});
}

static int scope_fire(lua_State *L) {
    struct corort *rt = runtime_check(L);
    check_scope(rt, L);
    signal_fire_in_scope(rt, L);
    return 0;
}

int signal_begin_epoch(lua_State *L) {
    struct corort *rt = runtime_check(L);
    rt->scheduler.mark = ++rt->signal_epoch;
    lua_pushinteger(L, (lua_Integer)rt->signal_epoch);
    return 1;
}

int signal_fire_for_epoch(lua_State *L) {
    struct audience audience = {.has_epoch = true, .epoch = (uint32_t)lua_tointeger(L, 1)};
    lua_remove(L, 1);
    fire_for(runtime_check(L), L, audience);
    return 0;
}

/* ---- Connecting ---- */

/* Connects the function or feed at `receiver` to the signal at `index`, and pushes the handle. Returns
 * NULL if the connection is born cancelled. `receiver` is 0 for a host's connection. */
static struct object *push_connection(lua_State *L, struct options *options, int index, int receiver) {
    struct corort *rt = options->rt;
    struct signal *signal = lua_touserdata(L, index);
    objects_sweep(rt, L);
    options->origin.name = push_signal_name(L, index);
    if (lua_getiuservalue(L, index, 1) != LUA_TTABLE) {
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_setiuservalue(L, index, 1);
    }
    if (signal->count > 2 * signal->count_after_pruning) prune(rt, L, signal);
    options_find_owner_again(options, L);
    /* Growing the list may fail, so the slot is made before the connection is. */
    lua_pushboolean(L, false);
    lua_rawseti(L, -2, signal->count + 1);
    struct object *connection =
        object_create(rt, L, &options->origin, NODE_CONNECTION, HANDLE_TYPE(NODE_CONNECTION), 0);
    if (!connection) return NULL;
    connection->listening_since = rt->signal_epoch;
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, ++signal->count);
    if (!receiver) return connection;
    lua_pushvalue(L, receiver);
    lua_setiuservalue(L, -2, 1);
    object_loosen(rt, connection);
    return connection;
}

void signal_connect_host(struct options *options, lua_State *L, struct callbacks *callbacks) {
    struct object *connection = push_connection(L, options, 1, 0);
    if (connection) *listener_of(connection) = (struct listener){.calls_host = true, .callbacks = callbacks};
}

static int connect_function(lua_State *L, bool through_scope) {
    struct options options;
    options_begin(&options, L, through_scope);
    vm_check_type(&options.rt->vm, L, options.first, TYPE_SIGNAL);
    options_check_function(&options, L, options.first + 1);
    push_connection(L, &options, options.first, options.first + 1);
    return 1;
}

static int method_connect(lua_State *L) {
    return connect_function(L, false);
}

static int scope_connect(lua_State *L) {
    return connect_function(L, true);
}

static bool read_pack(lua_State *L) {
    static const char *const names[] = {"pack", NULL};
    bool packs = false;
    if (!has_options(L, 2)) return false;
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1))
        packs = option_boolean(L, names[option_index(L, names, ~0U)]);
    return packs;
}

static int method_listen(lua_State *L) {
    struct options options;
    options_begin(&options, L, false);
    vm_check_type(&options.rt->vm, L, 1, TYPE_SIGNAL);
    bool packs = read_pack(L);
    lua_settop(L, 1);
    int name = push_signal_name(L, 1);
    struct channel_end *channel = channel_push(&options.rt->vm, L, 0, name);
    if (name) lua_replace(L, name);
    feed_push(&options.rt->vm, L, 2);
    struct object *connection = push_connection(L, &options, 1, 3);
    if (connection) *listener_of(connection) = (struct listener){.listens = true, .packs = packs};
    channel->closed = !connection;
    lua_setiuservalue(L, 2, CHANNEL_LISTENER);
    lua_settop(L, 2);
    return 1;
}

static void connection_close(struct corort *rt, lua_State *L, struct object *connection) {
    if (listener_of(connection)->calls_host)
        callbacks_end_with(rt, L, connection, &listener_of(connection)->callbacks);
    if (!object_push_handle(rt, L, connection)) return;
    lua_getiuservalue(L, -1, 1);
    if (listener_of(connection)->listens) channel_shut_fed(rt, L, lua_gettop(L));
    lua_pushnil(L);
    lua_setiuservalue(L, -3, 1);
    lua_pop(L, 2);
}

/* ---- Saving ---- */

static void make_signal(struct corort *rt, lua_State *L, enum type type) {
    struct signal *signal = vm_new(&rt->vm, L, type, sizeof *signal, SIGNAL_NAME);
    list_init(&signal->waiters);
}

static void persist_signal(struct archive *archive, int index) {
    lua_State *L = archive->L;
    struct signal *signal = lua_touserdata(L, index);
    archive_user_name(archive, index, SIGNAL_NAME);
    lua_Integer count = archive_count(archive, signal->count);
    if (!count) return;
    if (archive->loading) {
        lua_newtable(L);
        lua_setiuservalue(L, index, 1);
    }
    lua_getiuservalue(L, index, 1);
    for (lua_Integer i = 1; i <= count; i++) {
        if (!archive->loading) lua_rawgeti(L, -1, i);
        archive_value(archive);
        if (!archive->loading) continue;
        archive_expect(archive, archive_has_type(archive, 1U << HANDLE_TYPE(NODE_CONNECTION)));
        lua_rawseti(L, -2, i);
        signal->count = signal->count_after_pruning = i;
    }
}

void signal_take_connections(lua_State *L) {
    struct signal *to = lua_touserdata(L, 1), *from = lua_touserdata(L, 2);
    if (!from->count) return;
    if (lua_getiuservalue(L, 1, 1) != LUA_TTABLE) lua_newtable(L);
    lua_getiuservalue(L, 2, 1);
    for (lua_Integer i = 1; i <= from->count; i++) {
        lua_rawgeti(L, -1, i);
        lua_rawseti(L, -3, to->count + i);
    }
    lua_pop(L, 1);
    lua_setiuservalue(L, 1, 1);
    to->count += from->count;
    from->count = from->numbered = 0;
}

const struct saved_type SIGNAL_SAVED_TYPE = {make_signal, persist_signal};

/* A listener is stored with its channel, or with nil if that has been collected. */
static void persist_connection(struct archive *archive, struct object *connection) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    if (listener_of(connection)->calls_host) archive_refuse(archive, "the host's own", false);
    object_push_handle(rt, L, connection);
    int handle = lua_gettop(L);
    bool listens = archive_flag(archive, listener_of(connection)->listens);
    bool packs = archive_flag(archive, listener_of(connection)->packs);
    if (!archive->loading) lua_getiuservalue(L, handle, 1);
    if (!archive->loading && listens) feed_push_known_end(&rt->vm, L, handle + 1);
    archive_value(archive);
    if (!archive->loading) return;
    if (listens && lua_isnil(L, -1)) {
        channel_push(&rt->vm, L, 0, 0);
        feed_push(&rt->vm, L, lua_gettop(L));
    } else if (listens) {
        archive_expect(archive, archive_has_type(archive, 1U << TYPE_CHANNEL) &&
                                    lua_getiuservalue(L, -1, CHANNEL_FEED) != LUA_TNIL);
    }
    lua_setiuservalue(L, handle, 1);
    *listener_of(connection) = (struct listener){.listens = listens, .packs = packs};
    connection->listening_since = rt->signal_epoch;
}

/* ---- The library and the kind ---- */

/* This is the signal's finalizer. A waiter keeps its signal alive, so there can be waiters here only if a
 * script has closed a task's coroutine with Lua's own coroutine.close, which it kept from before the
 * runtime was made. */
static int drop_waiters(lua_State *L) {
    const struct vm *vm = vm_of(L);
    if (vm->closed || vm_type(vm, L, 1) != TYPE_SIGNAL) return 0;
    struct list *waiters = &((struct signal *)lua_touserdata(L, 1))->waiters;
    while (!list_empty(waiters)) wait_cancel(node_of_link(waiters->next));
    return 0;
}

static void signals_open(lua_State *L) {
    static const luaL_Reg methods[] = {{"fire", method_fire},
                                       {"connect", method_connect},
                                       {"listen", method_listen},
                                       {"name", method_name},
                                       {NULL, NULL}};
    static const luaL_Reg metamethods[] = {
        {"__gc", drop_waiters}, {"__tostring", signal_tostring}, {NULL, NULL}};
    bool needs_finalizer = vm_find(L)->runtime->config.lua;
    vm_define_type(L, TYPE_SIGNAL, "corort.signal", metamethods + !needs_finalizer, methods, NULL);
}

static const luaL_Reg SIGNAL_FUNCTIONS[] = {{"signal", rt_signal}, {NULL, NULL}};

static const luaL_Reg SIGNAL_SCOPE_METHODS[] = {
    {"connect", scope_connect}, {"fire", scope_fire}, {NULL, NULL}};

const struct kind CONNECTION_KIND = {
    .name = "connection",
    .library = {SIGNAL_FUNCTIONS, SIGNAL_SCOPE_METHODS, signals_open},
    .end = connection_close,
    .persist = ARCHIVING(persist_connection),
    .lasts_as_its_handle = true,
};

/* ---- Waiting for a signal ---- */

static struct list *waiters_of_signal(const struct corort *rt, void *signal, enum type type) {
    (void)rt, (void)type;
    return &((struct signal *)signal)->waiters;
}

static int try_signal(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    waiter->listening_since = ++rt->signal_epoch;
    return wait_on(rt, L, waiter, wait, &((struct signal *)lua_touserdata(L, -1))->waiters);
}

static struct list *find_signal_list(struct corort *rt, lua_State *L) {
    return waiters_of_signal(rt, lua_touserdata(L, -1), TYPE_SIGNAL);
}

static void describe_signal(const struct corort *rt, const struct object *waiter, char *text) {
    words_add_subject(rt, text, waiter, "signal");
}

const struct wait_kind SIGNAL_WAIT = {.types = 1U << TYPE_SIGNAL,
                                      .try_end = try_signal,
                                      .waiters_of = waiters_of_signal,
                                      .describe = describe_signal,
                                      .subjects = 1U << TYPE_SIGNAL,
                                      .find_list = find_signal_list};
