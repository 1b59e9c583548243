/* The API for signals and channels. */
#include "api/api.h"
#include "lua/kinds/channel.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"

/* ---- Signals ---- */

static int push_signal(lua_State *L) {
    const char *const *name = vm_take_context(L);
    signal_push(vm_find(L)->runtime, L, *name);
    return 1;
}

corort_status corort_create_signal(corort *rt, const char *name, corort_id *signal) {
    return api_make_retained(rt, push_signal, (void *)&name, signal);
}

struct fire_request {
    corort *rt;
    corort_id signal;
    const corort_id *scope; /* NULL for a fire that reaches all. */
    const corort_value *values;
    size_t count;
};

static int fire_by_id(lua_State *L) {
    const struct fire_request *request = vm_take_context(L);
    if (request->scope) id_push(request->rt, L, *request->scope);
    id_push(request->rt, L, request->signal);
    api_push_values(L, request->values, request->count);
    (request->scope ? signal_fire_in_scope : signal_fire)(request->rt, L);
    return 0;
}

static corort_status fire_protected(struct fire_request request) {
    TRY(api_check_values(request.rt, request.values, request.count));
    return api_call(request.rt, fire_by_id, &request, 0, 0, CORORT_ERROR_LIMIT);
}

/* Returns whether the value is valid, and pushing it needs no memory. */
static bool is_scalar(const corort_value *value) {
    return value && (unsigned)value->type < CORORT_STRING;
}

corort_status corort_fire_values(corort *rt, corort_id signal, const corort_value *values, size_t count) {
    TRY(api_enter_and_push(rt, signal, SORT_SIGNAL));
    lua_State *L = api_thread(rt);
    int pushed = count == 1 && is_scalar(values);
    if (pushed) api_push_value(L, values);
    if ((size_t)pushed == count && signal_try_fire(rt, L, pushed)) return CORORT_OK;
    lua_pop(L, pushed + 1);
    return fire_protected((struct fire_request){rt, signal, NULL, values, count});
}

corort_status corort_fire_in(corort *rt, corort_id scope, corort_id signal, const corort_value *values,
                             size_t count) {
    TRY(api_enter_for(rt, signal, SORT_SIGNAL, NULL));
    TRY(api_enter_for(rt, scope, SORT_SCOPE, NULL));
    return fire_protected((struct fire_request){rt, signal, &scope, values, count});
}

void corort_push_signal(struct lua_State *L) {
    signal_push(api_check_runtime(L), L, NULL);
}

static int fire(lua_State *L) {
    signal_fire(vm_take_context(L), L);
    return 0;
}

corort_status corort_fire(corort *rt, struct lua_State *L, int arguments) {
    bool on_stack = L && arguments >= 0 && arguments < lua_gettop(L);
    corort_status status = api_enter_with(rt, L);
    if (status == CORORT_OK && !(on_stack && vm_type(&rt->vm, L, -arguments - 1) == TYPE_SIGNAL))
        status = api_fail(rt, CORORT_ERROR_ARGUMENT, "there is no signal under %d arguments", arguments);
    if (status != CORORT_OK) {
        if (on_stack) lua_pop(L, arguments + 1);
        return status;
    }
    if (!vm_pcall(L, fire, rt, arguments + 1, 0)) status = api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
    api_leave(rt);
    return status;
}

struct connection_request {
    corort_id signal;
    corort_listener listener;
};

static void make_connection(struct start *start, lua_State *L) {
    const struct connection_request *request = start->details;
    struct options options;
    id_push(start->rt, L, request->signal);
    start_read_options(start, L, &options);
    start_callbacks(start, L)->listener = request->listener;
    signal_connect_host(&options, L, start->callbacks);
    start_adopt(start, L, false);
}

corort_status corort_connect(corort *rt, corort_id signal, corort_listener listener,
                             const corort_spawn_options *options, corort_id *connection) {
    struct start start = {
        .make = make_connection, .details = &(struct connection_request){signal, listener}, .keyless = true};
    start.refusal = api_enter_for(rt, signal, SORT_SIGNAL, NULL);
    if (start.refusal == CORORT_OK) start.refusal = api_require(rt, listener != NULL, "`listener` is NULL");
    return api_start(rt, &start, options, connection);
}

/* ---- Channels ---- */

struct channel_request {
    size_t capacity;
    const char *name;
};

static int push_channel(lua_State *L) {
    const struct channel_request *request = vm_take_context(L);
    int name = lua_pushstring(L, request->name) ? 1 : 0;
    channel_push(vm_find(L), L, request->capacity < SIZE_MAX / 2 ? request->capacity : 0, name);
    return 1;
}

corort_status corort_create_channel(corort *rt, size_t capacity, const char *name, corort_id *channel) {
    return api_make_retained(rt, push_channel, &(struct channel_request){capacity, name}, channel);
}

/* Sends the value to the channel on top, and pops that. */
static bool offer(struct vm *vm, lua_State *L, const corort_value *value) {
    int channel = lua_gettop(L);
    api_push_value(L, value);
    bool sent = channel_offer(vm, L, channel, channel + 1, true, "the value sent");
    lua_pop(L, 2);
    return sent;
}

static int offer_protected(lua_State *L) {
    const corort_value *value = vm_take_context(L);
    lua_pushboolean(L, offer(vm_find(L), L, value));
    return 1;
}

static corort_status check_send(corort *rt, const struct channel_end *end, const corort_value *value,
                                const bool *sent) {
    TRY(api_require(rt, sent, "`sent` is NULL"));
    if (end->share ? channel_end_look(end, rt).closed : end->closed)
        return api_fail(rt, CORORT_ERROR_STATE, "cannot send: the channel is closed");
    if (!is_scalar(value)) TRY(api_check_values(rt, value, 1));
    return api_require(rt, value->type != CORORT_NIL,
                       "cannot send nil: it is what recv returns for a closed channel");
}

corort_status corort_send(corort *rt, corort_id channel, corort_value value, bool *sent) {
    if (sent) *sent = false;
    TRY(api_enter_and_push(rt, channel, SORT_CHANNEL));
    lua_State *L = api_thread(rt);
    const struct channel_end *end = lua_touserdata(L, -1);
    corort_status status = check_send(rt, end, &value, sent);
    if (status != CORORT_OK) {
        lua_pop(L, 1);
    } else if (is_scalar(&value) && !end->share && !queue_must_resize(&end->queue)) {
        *sent = offer(&rt->vm, L, &value);
    } else if ((status = api_call(rt, offer_protected, &value, 1, 1, CORORT_ERROR_ARGUMENT)) == CORORT_OK) {
        *sent = lua_toboolean(L, -1);
        lua_pop(L, 1);
    }
    return status;
}

/* Replaces the channel on top with its next value, or with nil. */
static void take(struct vm *vm, lua_State *L) {
    if (!channel_receive(vm, L, lua_gettop(L), true)) lua_pushnil(L);
    lua_replace(L, -2);
}

static int take_protected(lua_State *L) {
    take(vm_take_context(L), L);
    return 1;
}

corort_status corort_receive(corort *rt, corort_id channel, corort_value *value) {
    TRY(api_require(rt, value, "`value` is NULL"));
    *value = corort_nil();
    TRY(api_enter_and_push(rt, channel, SORT_CHANNEL));
    lua_State *L = api_thread(rt);
    const struct channel_end *end = lua_touserdata(L, -1);
    if (end->share)
        TRY(api_call(rt, take_protected, &rt->vm, 1, 1, CORORT_ERROR_ARGUMENT));
    else
        take(&rt->vm, L);
    *value = vm_plain_value(L, -1);
    if (value->type == CORORT_STRING)
        host_stack_keep(rt, L, HOST_STACK_RESULT);
    else
        lua_pop(L, 1);
    return CORORT_OK;
}

corort_status corort_close_channel(corort *rt, corort_id channel) {
    TRY(api_enter_and_push(rt, channel, SORT_CHANNEL));
    channel_end_close(&rt->vm, api_thread(rt), lua_gettop(api_thread(rt)));
    lua_pop(api_thread(rt), 1);
    api_leave(rt);
    return CORORT_OK;
}

corort_status corort_channel_length(corort *rt, corort_id channel, size_t *length) {
    struct named named;
    TRY(api_look_up(rt, channel, SORT_CHANNEL, &named));
    TRY(api_require(rt, length, "`length` is NULL"));
    *length = channel_end_look(named.data, rt).count;
    return CORORT_OK;
}
