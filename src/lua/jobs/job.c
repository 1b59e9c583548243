/* The kind of node for jobs, which is their side on the runtime's thread. It starts a job, delivers what the
 * work half sends back, and cancels the job when its object ends. */
#include "lua/jobs/jobs.h"

#include "base/hash.h"
#include "lua/runtime/archive.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "lua/share/copier.h"
#include "lua/share/modules.h"
#include "lua/vm/errors.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define TYPE_JOB HANDLE_TYPE(NODE_JOB)

/* This is the state that each runtime keeps for all its jobs. */
struct jobs {
    bool pokes;           /* The signal handler for pokes is installed. */
    uint64_t seed_offset; /* A load sets this, so that later jobs get the seeds that they would have had. */
};

static struct jobs *jobs_of(const struct corort *rt) {
    return rt->kind_states[NODE_JOB];
}

/* This is what a job's object holds. */
struct job_link {
    struct script_job *record; /* This is NULL until the job is open, and again once the object has ended. */
    /* A job that is loaded from a save has only these and its call, in `body`, until it is activated. */
    uint64_t seed;
    bool dedicated;
};

DEFINE_OWN(job_link, job_link_of)

static struct script_job *job_of(const struct object *object) {
    return job_link_of(object)->record;
}

struct job_handle {
    struct handle handle;
    double done, total; /* The handle keeps the last progress, for when the record is gone. */
};

static struct script_job *record_of(struct corort_job *base) {
    return CONTAINER_OF(base, struct script_job, base);
}

static void free_record(struct corort_job *base) {
    struct script_job *job = record_of(base);
    struct hub *hub = base->hub;
    if (job->worker) worker_close(job->worker);
    message_free(hub, job->code);
    message_free(hub, job->input);
    message_free(hub, job->output);
    if (job->code_version) shared_release(&job->code_version->shared);
    if (job->native.release) job->native.release(job->native.user);
    /* Only the runtime's thread may use the spares, and only until the hub is closed. An abandoned job is
     * freed on another thread. */
    if (base->abandoned || hub->closed)
        memory_free(&hub->memory, job, sizeof *job);
    else
        spares_give(&hub->spare_jobs, &hub->memory, job, sizeof *job);
}

static enum burst_end run_native(struct corort_job *base) {
    const corort_job_options *native = &record_of(base)->native;
    if (!atomic_load(&base->cancelled)) native->run(native->user, base);
    return base->slice.cut ? BURST_SLICED : BURST_FINISHED;
}

/* ---- Starting a job ---- */

struct launch {
    struct options *options;
    struct script_job *job;
    bool opened; /* job_open has succeeded, so job_free will free the record. */
};

/* Returns NULL if there is no memory. */
static struct script_job *allocate_record(struct hub *hub, const corort_job_options *native, bool threaded,
                                          bool dedicated) {
    struct script_job *job = spares_take_dirty(&hub->spare_jobs, &hub->memory, sizeof *job);
    if (!job) return NULL;
    memset(&job->base.hub, 0,
           offsetof(struct script_job, inline_message) - offsetof(struct script_job, base.hub));
    job->base.hub = hub;
    job->base.run = native ? run_native : worker_run;
    job->base.free = free_record;
    job->base.dedicated = dedicated;
    job->threaded = threaded;
    if (native) job->native = *native;
    return job;
}

uint64_t jobs_next_seed(const struct corort *rt) {
    return workers_first_seed(rt->vm.hub) + rt->jobs_started + jobs_of(rt)->seed_offset;
}

void jobs_set_next_seed(const struct corort *rt, uint64_t seed) {
    jobs_of(rt)->seed_offset += seed - jobs_next_seed(rt);
}

/* Gives a Lua job its function and arguments. May raise. */
static void copy_call(struct corort *rt, lua_State *L, struct script_job *job, struct values call) {
    job->code_version = modules_code_version(&rt->vm, L, rt->scheduler.main.frame);
    shared_retain(&job->code_version->shared);
    call.inline_message = &job->inline_message;
    job->code = copy_encode_values(&rt->vm, L, &call);
    job->is_saveable = rt->is_saveable;
    job->keeps_code = rt->is_saveable || rt->config.rewindable;
    job->base.pokes =
        !rt->config.no_signals && (jobs_of(rt)->pokes || (jobs_of(rt)->pokes = guard_enable_pokes()));
}

/* Opens a job that has its object. Returns false if the system refuses. */
static bool open_job(struct corort *rt, struct script_job *job) {
    char text[WHERE_SIZE];
    job->base.is_traced = rt->trace.hook;
    if (rt->trace.hook)
        (void)snprintf(job->base.span_name, SPAN_NAME_SIZE, "%.*s", SPAN_NAME_SIZE - 1,
                       trace_name(rt, job->object, text));
    if (!job_open(&job->base)) return false;
    job_link_of(job->object)->record = job;
    job->object->serial = (uint32_t)job->base.number;
    return true;
}

static void start_first_burst(struct script_job *job) {
    job->away = !job->threaded;
    if (job->away) job_start_burst(&job->base);
}

#define SYSTEM_REFUSAL "cannot start a job: the system refused memory, a thread or an event loop"

/* This is the part of `launch` that may raise, so it runs in a protected call. It returns the handle. */
static int create_object(lua_State *L) {
    struct launch *launch = vm_take_context(L);
    struct options *options = launch->options;
    struct corort *rt = options->rt;
    struct script_job *job = launch->job;
    job->seed = hash_word(jobs_next_seed(rt), 0);
    job->base.number = rt->jobs_started++;
    if (job->native.name) {
        lua_pushstring(L, job->native.name);
        options->origin.name = lua_gettop(L);
    }
    /* An error message numbers the arguments of a method without self. */
    if (!job->native.run)
        copy_call(rt, L, job,
                  (struct values){options->first, options->last - options->first + 1, "argument",
                                  options->first - options->origin.through_scope, NULL});
    options_vacate_key(options, L);
    struct job_handle *handle = vm_new(&rt->vm, L, job->threaded ? TYPE_THREADED : TYPE_JOB, sizeof *handle,
                                       origin_user_values(&options->origin));
    handle->total = 1;
    job->object = object_create_for(rt, L, &options->origin, NODE_JOB, &handle->handle, job->is_saveable);
    if (!job->object) return 1; /* The job is born cancelled. */
    if (!(launch->opened = open_job(rt, job))) {
        object_kill(rt, L, job->object);
        vm_raise(L, SYSTEM_REFUSAL);
    }
    if (job->is_saveable) {
        /* A save looks for the code of the job's copy of its function among the chunks that are alive. */
        lua_pushvalue(L, options->first);
        job->object->body = anchor_add(&rt->anchors, L);
    }
    if (object_take_key(rt, L, &options->origin, job->object)) start_first_burst(job);
    return 1;
}

/* Creates a job and pushes its handle. For Lua work, `native` is NULL, and the handle replaces the whole
 * stack. */
static void launch(lua_State *L, struct options *options, const corort_job_options *native, bool threaded,
                   bool dedicated) {
    struct script_job *job = allocate_record(options->rt->vm.hub, native, threaded, dedicated);
    if (!job) {
        if (native && native->release) native->release(native->user);
        vm_raise_memory(L);
    }
    struct launch launch = {options, job, false};
    bool created = vm_pcall(L, create_object, &launch, native ? 0 : lua_gettop(L), 1);
    if (!launch.opened) free_record(&job->base);
    if (!created) vm_raise_top(L);
}

void job_push_native(struct corort *rt, lua_State *L, const corort_job_options *options) {
    struct options start;
    options_begin_in(&start, rt, NULL);
    launch(L, &start, options, false, options->dedicated);
}

static void read_dedicated(lua_State *L, int which, const char *name, void *dedicated) {
    (void)which;
    *(bool *)dedicated = option_boolean(L, name);
}

static int start_job(lua_State *L, struct options *options, bool threaded) {
    static const char *const names[] = {COMMON_OPTION_NAMES, "dedicated", NULL};
    static const struct option_set set = {.names = names, .read = read_dedicated};
    bool dedicated = false;
    options_read_leading(options, L, &set, &dedicated);
    options_check_function(options, L, options->first);
    if (threaded && options->last > options->first)
        vm_raise(L, "rt.threaded takes no arguments for its function: give them to the first switch");
    launch(L, options, NULL, threaded, dedicated);
    return 1;
}

static int start_work(lua_State *L, struct options *options) {
    return start_job(L, options, false);
}

static int start_threaded(lua_State *L, struct options *options) {
    return start_job(L, options, true);
}

/* This declaration gives to the starters of rt.work, but not to those of rt.threaded. */
DEFINE_STARTERS(work)
DEFINE_STARTERS(threaded)

/* ---- Receiving results, and ending ---- */

static int push_remote_failure(lua_State *L) {
    const struct script_job *job = vm_take_context(L);
    struct corort *rt = vm_find(L)->runtime;
    if (job->base.slice.overstayed)
        vm_raise(L,
                 "this build has no threads, and a job held up the frames for %d s in C or in a function "
                 "that C called",
                 LONGEST_OVERSTAY_SECONDS);
    if (!job->output) vm_raise_memory(L);
    copy_decode(&rt->vm, L, job->output, false);
    lua_insert(L, 1);
    failure_wrap(rt, L, job->object ? job->object : rt->nobody, NULL);
    lua_pushvalue(L, 1);
    failure_set_traceback(rt, L);
    return 1;
}

/* Pushes the failure of a job that has failed, and makes sure that it is reported only once. If the
 * job's error cannot be decoded, the failure has the error that says why. Never raises. */
static NOINLINE void push_failure(struct corort *rt, lua_State *L, struct script_job *job) {
    rt->vm.heap->grace++;
    if (!vm_pcall(L, push_remote_failure, job, 0, 1))
        failure_wrap(rt, L, job->object ? job->object : rt->nobody, NULL);
    rt->vm.heap->grace--;
    job->is_silenced = true;
}

/* A Lua job that is held can run again, so it is cancelled at once. Native work may not bear that. */
void job_drop_if_unwanted(struct script_job *job) {
    if (job->object) return;
    if (job->hold.has_arrived) {
        if (!job->hold.count) job_free(&job->base);
    } else if (!job->is_stopped && !(job->hold.count && job->native.run)) {
        job->is_stopped = true;
        job_cancel(&job->base);
    }
}

/* Parts a job from its object. An error that nobody has received is still reported. */
static void dispose(struct corort *rt, lua_State *L, struct script_job *job) {
    bool failed = job->hold.has_arrived && job->failed && !job->is_silenced;
    if (failed) push_failure(rt, L, job);
    if (job->hold.has_arrived) list_remove(&job->base.post.link);
    job->object = NULL;
    job_drop_if_unwanted(job);
    if (failed) failure_report(rt, L, false);
}

/* Starts a job that has come back finished from its beginning. If that cannot be, it returns false, and the
 * job has failed for lack of memory. */
static bool run_again(struct script_job *job) {
    message_free(job->base.hub, job->output);
    job->output = NULL;
    job->result.kind = PLAIN_ABSENT;
    job->begun = job->is_stopped = job->is_silenced = false;
    job->hold.has_arrived = job->over = job->failed = !job_reopen(&job->base);
    if (job->failed) return false;
    job_start_burst(&job->base);
    job_flush_starts(job->base.hub);
    return true;
}

void job_receive(struct corort *rt, lua_State *L, struct corort_job *base) {
    struct script_job *job = record_of(base);
    job_arrive(base);
    job->hold.has_arrived = job->over = base->end == BURST_FINISHED;
    job->failed |= base->slice.overstayed;
    if (UNLIKELY(!job_is_awaited(job))) {
        if (!job->over) {
            job_start_burst(base); /* The job was cancelled, and needs a last burst for its cleanups. */
            return;
        }
        if (!job->object) {
            dispose(rt, L, job);
            return;
        }
        if (run_again(job)) return;
    }
    hub_note_arrival(base->hub, &job->hold, rt->scheduler.main.frame);
    if (UNLIKELY(base->within_span) && rt->trace.hook)
        cause_give(rt, &job->object->node,
                   (struct cause){.what = "job", .at = base->within_span, .thread = base->thread});
    /* If the object is doomed, job_close will deal with the job. */
    if (object_is_active(job->object)) wake(&rt->scheduler, &job->object->node);
}

/* Gives the values of a finished job to its object, or the values of a yield to the task that waits in
 * switch. */
static int deliver(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    struct object *object = rt->context.self;
    struct script_job *job = job_of(object);
    int results = 0;
    if (job->native.finish) {
        results = job->native.finish(job->native.user, L);
        if (results < 0 || results > lua_gettop(L))
            vm_raise(L, "a job's finish returned %d results that it did not push", results);
    } else if (job->output) {
        results = copy_decode(&rt->vm, L, job->output, false);
    }
    if (!object_is_active(object)) return 0;
    enum pack pack = vm_pack(L, results);
    if (job->over) {
        object_set_results(rt, L, object, pack);
        return 0;
    }
    job->away = false;
    struct list *waiters = &object->node.waiters;
    for (struct list *link = waiters->next; link != waiters; link = link->next) {
        if (object_of(node_of_link(link))->wait != WAIT_SWITCH) continue;
        wait_answer(rt, L, object_of(node_of_link(link)), pack);
        break;
    }
    return 0;
}

static void deliver_plain(struct corort *rt, lua_State *L, struct object *object,
                          struct plain_result result) {
    if (result.kind == PLAIN_INTEGER) lua_pushinteger(L, result.integer);
    if (result.kind == PLAIN_FLOAT) lua_pushnumber(L, result.number);
    if (result.kind == PLAIN_BOOLEAN) lua_pushboolean(L, result.boolean);
    object_set_results(rt, L, object, vm_pack(L, result.kind != PLAIN_NOTHING));
}

/* This is the operation `run` of struct kind. Taking the results may run scripts, which may kill the job. So
 * the node is marked as executing, like a running task, and a kill leaves the settling to this function. */
static void job_run(struct corort *rt, lua_State *L, struct object *object) {
    object_pin(object);
    object->node.flags |= NODE_EXECUTING;
    bool failed = job_of(object)->failed;
    if (failed)
        push_failure(rt, L, job_of(object));
    else if (job_of(object)->result.kind != PLAIN_ABSENT)
        deliver_plain(rt, L, object, job_of(object)->result);
    else
        failed = !turn_call_c_function(rt, L, object, deliver, rt, 0);
    object->node.flags &= (uint8_t)~NODE_EXECUTING;
    if (failed) object_fail(rt, L, object);
    if (!object_is_active(object) && object->node.status != STATUS_FAILED) object_settle(rt, L, object);
    object_unpin(rt, object);
}

/* Progress differs from run to run, so a recording keeps the values that were read. */
static void read_progress(struct corort *rt, struct script_job *job, struct job_handle *handle) {
    job_get_progress(&job->base, &handle->done, &handle->total);
    handle->done = external_read_double(rt, EXTERNAL_PROGRESS, handle->done);
    handle->total = external_read_double(rt, EXTERNAL_PROGRESS, handle->total);
}

/* This is the operation `end` of struct kind. If the job has not finished, its record outlives the object. */
static void job_close(struct corort *rt, lua_State *L, struct object *object) {
    struct script_job *job = job_of(object);
    if (!job) return;
    struct job_handle *handle = (struct job_handle *)object_push_handle(rt, L, object);
    if (external_read(rt, EXTERNAL_PROGRESS, atomic_load(&job->base.has_progress)))
        read_progress(rt, job, handle);
    lua_pop(L, 1);
    job_link_of(object)->record = NULL;
    dispose(rt, L, job);
}

void jobs_detach(struct corort *rt, lua_State *L) {
    struct list *jobs = &rt->vm.hub->jobs;
    for (struct list *link = jobs->next, *next; link != jobs; link = next) {
        next = link->next;
        struct object *object = CONTAINER_OF(link, struct script_job, base.link)->object;
        if (object) job_close(rt, L, object);
    }
}

/* ---- Going back in time ---- */

static bool has_channel(const struct message *message) {
    for (size_t i = 0; message && i < message->shared_count; i++)
        if (message->shared[i]->kind == SHARED_CHANNEL) return true;
    return false;
}

bool job_has_channel(const struct script_job *job) {
    return has_channel(job->code) || (job->over && has_channel(job->output));
}

void jobs_detach_silently(const struct corort *rt) {
    const struct list *jobs = &rt->vm.hub->jobs;
    for (struct list *link = jobs->next; link != jobs; link = link->next) {
        struct script_job *job = CONTAINER_OF(link, struct script_job, base.link);
        job->object = NULL;
        job->is_silenced = true;
        if (job->hold.has_arrived) list_remove(&job->base.post.link);
    }
}

bool job_attach(struct script_job *job, struct object *object, bool is_over) {
    job->object = object;
    job->is_silenced = false;
    job->over = is_over;
    if (is_over || !job->hold.has_arrived) return false;
    /* The game may have emptied a channel that was among the results. */
    return !((job->is_stopped || has_channel(job->output)) && run_again(job));
}

/* The host's `release` may start or kill jobs, so no job is freed until the list has been gone through. */
void jobs_drop_unwanted(const struct corort *rt) {
    struct list *jobs = &rt->vm.hub->jobs, finished;
    list_init(&finished);
    for (struct list *link = jobs->next; link != jobs; link = link->next) {
        struct script_job *job = CONTAINER_OF(link, struct script_job, base.link);
        if (!job->hold.has_arrived)
            job_drop_if_unwanted(job);
        else if (!job->object && !job->hold.count)
            list_append(&finished, &job->base.post.link);
    }
    while (!list_empty(&finished)) job_free(CONTAINER_OF(list_pop(&finished), struct corort_job, post.link));
}

/* ---- Saving and loading ----
 *
 * A job is saved as its function and arguments, and starts again from those. That is right only while it
 * cannot have had any effect on the game. */

static const char *why_not_saved(const struct script_job *job) {
    if (job->native.run) return "the host's own";
    if (job->threaded && (job->away || job->begun)) return "a threaded coroutine that has begun";
    if (!job->is_saveable) return "older than the first require of corort.save";
    return has_channel(job->code) ? "using a channel" : NULL;
}

bool jobs_have_killed_writer(const struct corort *rt) {
    const struct list *jobs = &rt->vm.hub->jobs;
    for (struct list *link = jobs->next; link != jobs; link = link->next) {
        const struct script_job *job = CONTAINER_OF(link, struct script_job, base.link);
        if (!job->object && !job->is_silenced && !job->hold.has_arrived && job->is_saveable &&
            (job->threaded || has_channel(job->code)))
            return true;
    }
    return false;
}

void jobs_silence_killed(const struct corort *rt) {
    const struct list *jobs = &rt->vm.hub->jobs;
    for (struct list *link = jobs->next; link != jobs; link = link->next) {
        struct script_job *job = CONTAINER_OF(link, struct script_job, base.link);
        if (!job->object) job->is_silenced = true;
    }
}

static void persist_job(struct archive *archive, struct object *object) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    struct job_link *link = job_link_of(object);
    const struct script_job *job = link->record;
    if (job && why_not_saved(job)) archive_refuse(archive, why_not_saved(job), true);
    object->serial = (uint32_t)archive_integer(archive, object->serial, 0, UINT32_MAX);
    link->seed =
        (uint64_t)archive_integer(archive, (int64_t)(job ? job->seed : link->seed), INT64_MIN, INT64_MAX);
    link->dedicated = archive_flag(archive, job ? job->base.dedicated : link->dedicated);
    enum pack pack = PACK_TABLE;
    if (job) pack = vm_pack(L, copy_decode(&rt->vm, L, job->code, false));
    if (!job && !archive->loading) anchor_push(&rt->anchors, L, object->body);
    pack = archive_pack(archive, pack);
    if (!archive->loading) return;
    int count = vm_unpack(L, pack);
    archive_expect(archive, count);
    if (count == 1) lua_pushnil(L); /* The call is then always a table. */
    vm_pack(L, count + (count == 1));
    lua_pushinteger(L, count);
    lua_rawseti(L, -2, 1);
    runtime_reserve(rt, L, 1);
    object->body = anchor_add(&rt->anchors, L);
}

static void persist_job_handle(struct archive *archive, struct handle *handle) {
    struct job_handle *own = (struct job_handle *)handle;
    own->done = archive_number(archive, own->done, -INFINITY, INFINITY);
    own->total = archive_number(archive, own->total, -INFINITY, INFINITY);
}

static int start_again(lua_State *L) {
    struct launch *launch = vm_take_context(L);
    struct corort *rt = vm_find(L)->runtime;
    struct object *object = rt->context.self;
    object_push_handle(rt, L, object);
    bool threaded = vm_type(&rt->vm, L, 1) == TYPE_THREADED;
    struct script_job *job = allocate_record(rt->vm.hub, NULL, threaded, job_link_of(object)->dedicated);
    if (!(launch->job = job)) vm_raise_memory(L);
    job->object = object;
    job->seed = job_link_of(object)->seed;
    job->base.number = rt->jobs_started++;
    jobs_of(rt)->seed_offset--;
    anchor_push(&rt->anchors, L, object->body);
    copy_call(rt, L, job, (struct values){2, vm_unpack(L, PACK_TABLE), "argument", 1, NULL});
    if (!object_is_active(object)) return 0;
    if (!(launch->opened = open_job(rt, job))) vm_raise(L, SYSTEM_REFUSAL);
    start_first_burst(job);
    return 0;
}

static void activate_job(struct corort *rt, lua_State *L, struct object *object) {
    struct launch launch = {0};
    object_pin(object);
    bool started = turn_call_c_function(rt, L, object, start_again, &launch, 0);
    if (launch.job && !launch.opened) free_record(&launch.job->base);
    if (!started) object_fail(rt, L, object);
    object_unpin(rt, object);
}

/* ---- The Lua functions, and the kind ---- */

/* Pushes a whole number as an integer, and any other number as a float. */
static void push_amount(lua_State *L, double amount) {
    lua_Integer whole;
    if (vm_to_integer((lua_Number)amount, &whole) && (double)whole == amount)
        lua_pushinteger(L, whole);
    else
        lua_pushnumber(L, (lua_Number)amount);
}

static void get_progress(struct corort *rt, struct handle *of, double *done, double *total) {
    struct job_handle *handle = (struct job_handle *)of;
    const struct object *object = object_of_handle(rt, of);
    job_flush_starts(rt->vm.hub); /* The caller may be polling a job whose start is still held back. */
    if (object && job_of(object)) read_progress(rt, job_of(object), handle);
    *done = handle->done;
    *total = handle->total;
}

static int method_progress(lua_State *L) {
    struct corort *rt = runtime_check(L);
    double done, total;
    get_progress(
        rt, vm_check_type(&rt->vm, L, 1, vm_type(&rt->vm, L, 1) == TYPE_THREADED ? TYPE_THREADED : TYPE_JOB),
        &done, &total);
    push_amount(L, done);
    push_amount(L, total);
    return 2;
}

static int method_switch(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *object = object_of_handle(rt, vm_check_type(&rt->vm, L, 1, TYPE_THREADED));
    struct object *task = task_that_can_wait(rt, L);
    if (!task) wait_refuse(rt, L, "switch");
    if (object_is_killed(task)) return lua_yield(L, 0);
    enum status status = status_at(rt, L, 1);
    if (status > STATUS_PAUSED)
        vm_raise(L, "cannot switch to a threaded coroutine that has ended: it is %s", STATUS_NAMES[status]);
    struct script_job *job = job_of(object);
    if (!job || job->away)
        vm_raise(L, "cannot switch to a threaded coroutine whose work half is already running");
    runtime_reserve(rt, L, 1);
    struct message *input = copy_encode(&rt->vm, L, 2, lua_gettop(L) - 1, "argument", 1);
    message_free(rt->vm.hub, job->input);
    job->input = input;
    job->away = true;
    job_start_burst(&job->base);
    lua_settop(L, 1);
    return wait_in_call(rt, L, task, wait_begin_as(rt, L, task, WAIT_SWITCH));
}

static int rt_progress(lua_State *L) {
    vm_raise(L, "rt.progress is for the work half of a job; here, call the job's progress method");
}

static void open_jobs(lua_State *L) {
    static const luaL_Reg of_job[] = {{"progress", method_progress}, {NULL, NULL}};
    static const luaL_Reg of_threaded[] = {
        {"progress", method_progress}, {"switch", method_switch}, {NULL, NULL}};
    handle_define_type(L, TYPE_JOB, "corort.job", of_job);
    handle_define_type(L, TYPE_THREADED, "corort.threaded", of_threaded);
}

static const luaL_Reg JOB_FUNCTIONS[] = {
    {"work", rt_work}, {"threaded", rt_threaded}, {"progress", rt_progress}, {NULL, NULL}};
static const luaL_Reg JOB_SCOPE_METHODS[] = {
    {"work", scope_work}, {"threaded", scope_threaded}, {NULL, NULL}};

static const char *job_waiting_for(const struct script_job *job) {
    if (!job || job->over) return "its turn";
    if (!job->away) return "a switch";
    return job_is_parked(&job->base) ? "a channel, on a worker" : "its worker";
}

static void describe_job(const struct corort *rt, const struct object *object, char *text) {
    (void)rt;
    words_add(text, "%s", job_waiting_for(job_of(object)));
}

const struct kind JOB_KIND = {
    .name = "job",
    .library_turn = "results",
    .library = {JOB_FUNCTIONS, JOB_SCOPE_METHODS, open_jobs},
    .state_size = sizeof(struct jobs),
    .run = job_run,
    .end = job_close,
    .progress = get_progress,
    .describe = describe_job,
    .persist = ARCHIVING(persist_job),
    .persist_handle = ARCHIVING(persist_job_handle),
    .handle_size = sizeof(struct job_handle),
    .activate = ARCHIVING(activate_job),
};
