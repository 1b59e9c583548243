/* The API for what a host gives scripts to wait for: signals, channels, promises, custom instructions and the
 * host's own jobs. */
#include "api/api.h"
#include "lua/jobs/jobs.h"
#include "lua/kinds/channel.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "lua/share/copier.h"

#include <math.h>
#include <string.h>

/* Up to this many arguments of a listener are kept on the C stack. */
enum { LOCAL_VALUES = 8 };

/* ---- Signals and channels ---- */

struct event_request {
    const char *function, *name;
    const size_t *capacity; /* NULL for a signal. A capacity of 0 means no limit. */
};

static int push_event(lua_State *L) {
    const struct event_request *request = vm_take_context(L);
    host_stack_push_from_library(vm_find(L)->runtime, L, request->function);
    if (request->capacity) lua_pushnumber(L, *request->capacity ? (lua_Number)*request->capacity : HUGE_VAL);
    if (request->name) {
        lua_createtable(L, 0, 1);
        lua_pushstring(L, request->name);
        lua_setfield(L, -2, "name");
    }
    lua_call(L, lua_gettop(L) - 1, 1);
    return 1;
}

corort_status corort_create_signal(corort *rt, const char *name, corort_id *signal) {
    return api_make_retained(rt, push_event, &(struct event_request){"signal", name, NULL}, signal);
}

corort_status corort_create_channel(corort *rt, size_t capacity, const char *name, corort_id *channel) {
    return api_make_retained(rt, push_event, &(struct event_request){"channel", name, &capacity}, channel);
}

corort_status corort_fire_values(corort *rt, corort_id signal, const corort_value *values, size_t count) {
    struct method_call call = {
        .name = "fire", .values = values, .count = count, .on_error = CORORT_ERROR_LIMIT};
    return api_call_method(rt, signal, SORT_SIGNAL, &call);
}

corort_status corort_fire_in(corort *rt, corort_id scope, corort_id signal, const corort_value *values,
                             size_t count) {
    struct method_call call = {
        .name = "fire", .subject = signal, .values = values, .count = count, .on_error = CORORT_ERROR_LIMIT};
    TRY(api_enter_for(rt, signal, SORT_SIGNAL, NULL));
    return api_call_method(rt, scope, SORT_SCOPE, &call);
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

/* Calls a host's listener. The upvalues are those of native_push_function. */
static int call_listener(lua_State *L) {
    corort *rt = runtime_check(L);
    struct callbacks *callbacks = lua_touserdata(L, lua_upvalueindex(2));
    const corort_listener *listener = lua_touserdata(L, lua_upvalueindex(3));
    if (callbacks->ended) return 0;
    int count = lua_gettop(L);
    corort_value local_values[LOCAL_VALUES], *values = local_values;
    if (count > LOCAL_VALUES) {
        values = lua_newuserdatauv(L, (size_t)count * sizeof *values, 0);
        lua_insert(L, 1);
    }
    if (!host_stack_reserve(rt, count)) vm_raise_memory(L);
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
    corort_id signal;
    corort_listener listener;
};

/* The connection gets a watcher for its callbacks. A watched connection is not collected with its signal. */
static void make_connection(struct start *start, lua_State *L) {
    const struct connection_request *request = start->details;
    id_push(start->rt, L, request->signal);
    api_push_method(start->rt, L, "connect");
    native_push_function(start->rt, L, call_listener, start_callbacks(start, L), &request->listener,
                         sizeof request->listener);
    start_through_library(start, L, 2);
}

corort_status corort_connect(corort *rt, corort_id signal, corort_listener listener,
                             const corort_spawn_options *options, corort_id *connection) {
    struct start start = {
        .make = make_connection, .details = &(struct connection_request){signal, listener}, .keyless = true};
    start.refusal = api_enter_for(rt, signal, SORT_SIGNAL, NULL);
    if (start.refusal == CORORT_OK) start.refusal = api_require(rt, listener != NULL, "`listener` is NULL");
    return api_start(rt, &start, options, connection);
}

/* The caller must have checked that the id names a channel. */
static struct channel_view view_channel(corort *rt, corort_id channel) {
    lua_State *L = api_thread(rt);
    id_push(rt, L, channel);
    struct channel_view view = channel_end_look(lua_touserdata(L, -1), vm_find(L)->runtime);
    lua_pop(L, 1);
    return view;
}

corort_status corort_send(corort *rt, corort_id channel, corort_value value, bool *sent) {
    struct method_call call = {.name = "try_send", .values = &value, .count = 1};
    if (sent) *sent = false;
    TRY(api_enter_for(rt, channel, SORT_CHANNEL, NULL));
    TRY(api_require(rt, sent, "`sent` is NULL"));
    if (view_channel(rt, channel).closed)
        return api_fail(rt, CORORT_ERROR_STATE, "cannot send: the channel is closed");
    TRY(api_call_method(rt, channel, SORT_CHANNEL, &call));
    *sent = call.results[0].type == CORORT_BOOLEAN && call.results[0].as.boolean;
    return CORORT_OK;
}

corort_status corort_receive(corort *rt, corort_id channel, corort_value *value) {
    struct method_call call = {.name = "try_recv"};
    TRY(api_require(rt, value, "`value` is NULL"));
    corort_status status = api_call_method(rt, channel, SORT_CHANNEL, &call);
    *value = call.results[0];
    return status;
}

corort_status corort_close_channel(corort *rt, corort_id channel) {
    return api_call_method(rt, channel, SORT_CHANNEL, &(struct method_call){.name = "close"});
}

corort_status corort_channel_length(corort *rt, corort_id channel, size_t *length) {
    TRY(api_enter_for(rt, channel, SORT_CHANNEL, NULL));
    TRY(api_require(rt, length, "`length` is NULL"));
    *length = view_channel(rt, channel).count;
    return CORORT_OK;
}

/* ---- Promises ---- */

corort_promise *corort_push_promise(struct lua_State *L) {
    return promise_push_for_host(api_check_runtime(L), L);
}

static void make_owned_promise(struct start *start, lua_State *L) {
    struct options options;
    start_prepare(start, L, &options);
    struct callbacks *callbacks = start_callbacks_if_any(start, L);
    struct object *object =
        object_create(start->rt, L, &options.origin, NODE_OWNED_PROMISE, HANDLE_TYPE(NODE_OWNED_PROMISE), 0);
    if (!object) return;
    owned_promise_of(object)->callbacks = callbacks;
    start_adopt(start, L, false);
    *(corort_promise **)start->details = owned_promise_begin(start->rt, L, object);
    object_take_key(start->rt, L, &options.origin, object);
}

corort_status corort_create_promise(corort *rt, const corort_spawn_options *options, corort_promise **promise,
                                    corort_id *id) {
    if (promise) *promise = NULL;
    struct start start = {.make = make_owned_promise, .details = (void *)promise};
    start.refusal = api_require(rt, promise != NULL, "`promise` is NULL");
    return api_start(rt, &start, options, id);
}

bool corort_promise_cancelled(const corort_promise *promise) {
    return !promise || promise_is_unwanted(promise);
}

static corort_status settle(corort_promise *promise, enum status status, const corort_value *values,
                            size_t count) {
    if (!promise || (count && !values)) return CORORT_ERROR_ARGUMENT;
    for (size_t i = 0; i < count; i++)
        if (!api_value_is_valid(&values[i])) return CORORT_ERROR_ARGUMENT;
    struct message *message = count ? copy_encode_plain(promise->hub, values, count) : NULL;
    if (count && !message) return CORORT_ERROR_MEMORY;
    return promise_post(promise, status, message) ? CORORT_OK : CORORT_ERROR_STALE;
}

corort_status corort_promise_resolve(corort_promise *promise, const corort_value *values, size_t count) {
    return settle(promise, STATUS_DONE, values, count);
}

corort_status corort_promise_reject(corort_promise *promise, const char *message) {
    if (!message) return CORORT_ERROR_ARGUMENT;
    return settle(promise, STATUS_FAILED,
                  &(corort_value){CORORT_STRING, {.string = {message, strlen(message)}}}, 1);
}

corort_status corort_promise_cancel(corort_promise *promise) {
    return settle(promise, STATUS_CANCELLED, NULL, 0);
}

/* ---- Instructions ---- */

void *corort_push_instruction(struct lua_State *L, const char *name,
                              bool (*keep_waiting)(struct lua_State *L, void *data), size_t data_size) {
    corort *rt = api_check_runtime(L);
    if (!keep_waiting) vm_raise(L, "corort_push_instruction needs a keep_waiting function");
    return instruction_push_native(rt, L, name ? name : "a condition", keep_waiting, data_size);
}

/* ---- Jobs ---- */

static int check_job(lua_State *L) {
    const corort_job_options *options = vm_take_context(L);
    api_check_runtime(L);
    if (!options->run) vm_raise(L, "corort_push_job needs options with a run function");
    return 0;
}

/* The checks run in protected mode, so that `release` can be called before their error is raised. */
void corort_push_job(struct lua_State *L, const corort_job_options *options) {
    corort_job_options whole;
    if (!READ_STRUCT(&whole, options)) vm_raise(L, "corort_push_job's options have a wrong size");
    bool has_room = lua_checkstack(L, LUA_MINSTACK);
    if (has_room && vm_pcall(L, check_job, &whole, 0, 0)) {
        job_push_native(vm_find(L)->runtime, L, &whole);
        return;
    }
    if (whole.release) whole.release(whole.user);
    if (!has_room) vm_raise_memory(L);
    vm_raise_top(L);
}

struct job_request {
    corort_job_options options;
    bool taken; /* corort_push_job has the options, and is now responsible for `release`. */
};

static int push_requested_job(lua_State *L) {
    struct job_request *request = vm_take_context(L);
    request->taken = true;
    corort_push_job(L, &request->options);
    return 1;
}

static void make_job(struct start *start, lua_State *L) {
    lua_pushcfunction(L, push_requested_job);
    lua_pushlightuserdata(L, start->details);
    start_through_library(start, L, 1);
}

corort_status corort_start_job(corort *rt, corort_id owner, const corort_job_options *options,
                               corort_id *id) {
    struct job_request request = {.taken = false};
    struct start start = {.make = make_job, .details = &request};
    start.refusal = api_require(rt, READ_STRUCT(&request.options, options) && request.options.run,
                                "a job needs options of the right size, with a run function");
    corort_status status =
        api_start(rt, &start, &(corort_spawn_options){.size = sizeof start.options, .owner = owner}, id);
    if (!request.taken && request.options.release) request.options.release(request.options.user);
    return status;
}

bool corort_job_cancelled(const corort_job *job) {
    if (!job || atomic_load(&job->cancelled)) return true;
    struct slice *slice = (struct slice *)&job->slice;
    return slice_is_over(slice) && (slice->overstayed || slice_overstays(slice));
}

bool corort_job_yield(corort_job *job) {
    if (job && slice_is_over(&job->slice) && !job->slice.overstayed) job->slice.cut = true;
    return job && job->slice.cut;
}

void corort_job_progress(corort_job *job, double done, double total) {
    if (job) job_set_progress(job, done, total);
}
