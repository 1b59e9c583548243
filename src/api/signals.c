/* Signals and channels by id. */
#include "api/start.h"
#include "lua/kinds/channel.h"
#include "lua/kinds/native/ids.h"
#include "lua/kinds/native/waits.h"
#include "lua/kinds/tray.h"

#include <math.h>

enum { VALUES_AT_HAND = 8 };

struct event_request {
    const char *function, *name;
    const size_t *capacity; /* of a channel */
};

static int push_event(lua_State *L) {
    const struct event_request *request = vm_take_context(L);
    tray_push_from_library(vm_find(L)->runtime, L, request->function);
    if (request->capacity) lua_pushnumber(L, *request->capacity ? (lua_Number)*request->capacity : HUGE_VAL);
    if (request->name) {
        lua_createtable(L, 0, 1);
        lua_pushstring(L, request->name);
        lua_setfield(L, -2, "name");
    }
    lua_call(L, lua_gettop(L) - 1, 1);
    return 1;
}

corort_status corort_create_signal(corort *rt, const char *name, corort_task *signal) {
    return api_make_retained(rt, push_event, &(struct event_request){"signal", name, NULL}, signal);
}

corort_status corort_create_channel(corort *rt, size_t capacity, const char *name, corort_task *channel) {
    return api_make_retained(rt, push_event, &(struct event_request){"channel", name, &capacity}, channel);
}

corort_status corort_fire_values(corort *rt, corort_task signal, const corort_value *values, size_t count) {
    struct method_call call = {
        .name = "fire", .values = values, .count = count, .on_error = CORORT_ERROR_LIMIT};
    return api_call_method(rt, signal, SORT_SIGNAL, &call);
}

corort_status corort_fire_in(corort *rt, corort_task scope, corort_task signal, const corort_value *values,
                             size_t count) {
    struct method_call call = {
        .name = "fire", .subject = signal, .values = values, .count = count, .on_error = CORORT_ERROR_LIMIT};
    TRY(api_enter_for(rt, signal, SORT_SIGNAL, NULL));
    return api_call_method(rt, scope, SORT_SCOPE, &call);
}

static int call_listener(lua_State *L) {
    corort *rt = runtime_check(L);
    struct callbacks *callbacks = lua_touserdata(L, lua_upvalueindex(2));
    const corort_listener *listener = lua_touserdata(L, lua_upvalueindex(3));
    if (callbacks->ended) return 0;
    int count = lua_gettop(L);
    corort_value at_hand[VALUES_AT_HAND], *values = at_hand;
    if (count > VALUES_AT_HAND) {
        values = lua_newuserdatauv(L, (size_t)count * sizeof *values, 0);
        lua_insert(L, 1);
    }
    if (!tray_reserve(rt, count)) vm_raise_memory(L);
    api_read_values(L, lua_gettop(L) - count + 1, count, values, (size_t)count);
    struct native_call call;
    native_call_begin(rt, &call);
    native_call_give(rt, L, &call, count);
    callbacks_enter(callbacks);
    (*listener)(callbacks->user, rt, values, (size_t)count);
    callbacks_leave(rt, callbacks);
    native_call_end_raising(rt, L, &call);
    return 0;
}

struct connection_request {
    corort_task signal;
    corort_listener listener;
};

/* Its callbacks are watched, and a connection that is watched does not go with its signal. */
static void make_connection(struct start *start, lua_State *L) {
    const struct connection_request *request = start->details;
    id_push(start->rt, L, request->signal);
    api_push_method(start->rt, L, "connect");
    native_push_function(start->rt, L, call_listener, start_callbacks(start, L), &request->listener,
                         sizeof request->listener);
    start_through_library(start, L, 2);
}

corort_status corort_connect(corort *rt, corort_task signal, corort_listener listener,
                             const corort_spawn_options *options, corort_task *connection) {
    struct start start = {
        .make = make_connection, .details = &(struct connection_request){signal, listener}, .keyless = true};
    start.refusal = api_enter_for(rt, signal, SORT_SIGNAL, NULL);
    if (start.refusal == CORORT_OK) start.refusal = api_require(rt, listener != NULL, "`listener` is NULL");
    return api_start(rt, &start, options, connection);
}

/* For an id that is known to be a channel's. */
static struct channel_view look_at(corort *rt, corort_task channel) {
    lua_State *L = api_thread(rt);
    id_push(rt, L, channel);
    struct channel_view view = channel_end_look(lua_touserdata(L, -1), vm_find(L)->runtime);
    lua_pop(L, 1);
    return view;
}

corort_status corort_send(corort *rt, corort_task channel, corort_value value, bool *sent) {
    struct method_call call = {.name = "try_send", .values = &value, .count = 1};
    if (sent) *sent = false;
    TRY(api_enter_for(rt, channel, SORT_CHANNEL, NULL));
    TRY(api_require(rt, sent, "`sent` is NULL"));
    if (look_at(rt, channel).closed)
        return api_fail(rt, CORORT_ERROR_STATE, "cannot send: the channel is closed");
    TRY(api_call_method(rt, channel, SORT_CHANNEL, &call));
    *sent = call.results[0].type == CORORT_BOOLEAN && call.results[0].as.boolean;
    return CORORT_OK;
}

corort_status corort_receive(corort *rt, corort_task channel, corort_value *value) {
    struct method_call call = {.name = "try_recv"};
    TRY(api_require(rt, value, "`value` is NULL"));
    corort_status status = api_call_method(rt, channel, SORT_CHANNEL, &call);
    *value = call.results[0];
    return status;
}

corort_status corort_close_channel(corort *rt, corort_task channel) {
    return api_call_method(rt, channel, SORT_CHANNEL, &(struct method_call){.name = "close"});
}

corort_status corort_channel_length(corort *rt, corort_task channel, size_t *length) {
    TRY(api_enter_for(rt, channel, SORT_CHANNEL, NULL));
    TRY(api_require(rt, length, "`length` is NULL"));
    *length = look_at(rt, channel).count;
    return CORORT_OK;
}
