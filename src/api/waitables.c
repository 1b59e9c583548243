/* The API for what a host gives scripts to wait for: promises, custom instructions and the host's own jobs.
 */
#include "api/api.h"
#include "lua/jobs/jobs.h"
#include "lua/kinds/host.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "lua/share/copier.h"

#include <string.h>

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

/* A job belongs to the owner of the code that starts it, so the start's owner stands in for that code. */
static void make_job(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    struct object *caller = rt->context.self;
    rt->context.self = start->owner;
    bool pushed = vm_pcall(L, push_requested_job, start->details, 0, 1);
    rt->context.self = caller;
    if (!pushed) vm_raise_top(L);
    start_adopt(start, L, true);
}

corort_status corort_start_job(corort *rt, corort_id owner, const corort_job_options *options,
                               corort_id *id) {
    struct job_request request = {.taken = false};
    struct start start = {.make = make_job, .details = &request};
    start.refusal = api_require(rt, READ_STRUCT(&request.options, options) && request.options.run,
                                "a job needs options of the right size, with a run function");
    corort_status status =
        api_start(rt, &start, &(corort_spawn_options){.size = sizeof *start.options, .owner = owner}, id);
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
