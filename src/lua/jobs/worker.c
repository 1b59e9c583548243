/* Runs the work half of a Lua job, one burst at a time, in a coroutine of the job's worker. All of this
 * happens on the thread that runs the burst. */
#include "lua/jobs/jobs.h"

#include "lua/share/copier.h"
#include "lua/vm/coroutines.h"

enum { SMALL_MESSAGE = 1024 };

/* The cleanups of a killed job get this long. They hold a thread, and nobody is left to kill them. */
static const uint64_t LONGEST_CLEANUP_NS = 1000000000;

static void drop_message(struct script_job *job, struct message **message) {
    message_free(job->base.hub, *message);
    *message = NULL;
}

/* Moves the job's input to the coroutine, and in the first burst its function too. Returns the number of
 * arguments for lua_resume. */
static int hand_over(struct script_job *job, lua_State *L) {
    struct worker *worker = job->worker;
    int base = lua_gettop(L);
    bool starting = !job->begun;
    if (starting) {
        worker_prepare(worker, job->seed);
        if (!worker->thread) {
            lua_State *thread = lua_newthread(L);
            lua_rawsetp(L, LUA_REGISTRYINDEX, worker);
            guard_adopt(&worker->vm->guard, worker->thread = thread);
        }
        coroutine_renew(worker->vm, L, worker->thread);
        copy_decode(worker->vm, L, job->code, true);
    }
    if (job->input) copy_decode(worker->vm, L, job->input, false);
    /* A small message is kept, so that the thread that allocated it frees it, which takes no lock. */
    if (starting && !job->keeps_code && (job->code->size > SMALL_MESSAGE || job->code->shared_count))
        drop_message(job, &job->code);
    job->begun = true;
    drop_message(job, &job->input);
    int count = lua_gettop(L) - base;
    if (!lua_checkstack(worker->thread, count)) vm_raise_memory(L);
    lua_xmove(L, worker->thread, count);
    return count - starting;
}

static struct plain_result plain_result_of(lua_State *thread, int results) {
    if (results != 1) return (struct plain_result){.kind = results ? PLAIN_ABSENT : PLAIN_NOTHING};
    if (lua_isinteger(thread, -1))
        return (struct plain_result){.kind = PLAIN_INTEGER, .integer = lua_tointeger(thread, -1)};
    switch (lua_type(thread, -1)) {
    case LUA_TNUMBER: return (struct plain_result){.kind = PLAIN_FLOAT, .number = lua_tonumber(thread, -1)};
    case LUA_TBOOLEAN:
        return (struct plain_result){.kind = PLAIN_BOOLEAN, .boolean = lua_toboolean(thread, -1)};
    default: return (struct plain_result){.kind = PLAIN_ABSENT};
    }
}

/* Resumes the work half, and stores what it returns or yields. Sets `base.end` to say how the burst ended, or
 * raises the job's error. */
static int resume_work(lua_State *L) {
    struct script_job *job = vm_take_context(L);
    struct vm *vm = job->worker->vm;
    int arguments = hand_over(job, L), results = 0;
    lua_State *thread = job->worker->thread;
    vm->blocked = false;
    vm->guard.yielder = thread;
    guard_switch(&vm->guard, thread);
    /* A job that has been asked to stop is not resumed, and is treated as if it had yielded. */
    int status = atomic_load(&job->base.stop) ? LUA_YIELD : lua_resume(thread, L, arguments, &results);
    guard_switch(&vm->guard, L);
    vm->guard.yielder = NULL;
    if (status > LUA_YIELD) {
        vm_copy_error(L, thread);
        vm_raise_top(L);
    }
    if (job->base.slice.cut) {
        job->base.end = BURST_SLICED;
        return 0;
    }
    job->base.end = status == LUA_OK ? BURST_FINISHED : vm->blocked ? BURST_BLOCKED : BURST_HANDED_BACK;
    if (job->base.end == BURST_BLOCKED || atomic_load(&job->base.stop)) return 0;
    if (status == LUA_YIELD && !job->threaded) {
        vm_where(thread, 0, vm->guard.where);
        lua_pushfstring(L, "%sa job from rt.work cannot yield; use rt.threaded for that", vm->guard.where);
        vm_raise_top(L);
    }
    if (status == LUA_OK) job->result = plain_result_of(thread, results);
    if (job->result.kind != PLAIN_ABSENT) return 0;
    vm_need_stack(L, results);
    lua_xmove(thread, L, results);
    job->output = copy_encode(vm, L, 1, results, status == LUA_OK ? "result" : "yielded value", 1);
    return 0;
}

static int encode_error(lua_State *L) {
    struct script_job *job = vm_take_context(L);
    struct worker *worker = job->worker;
    vm_explain_memory(worker->vm, L, worker->thread);
    if (worker->thread)
        luaL_traceback(L, worker->thread, "on a worker thread:", 0);
    else
        lua_pushliteral(L, "");
    job->output = copy_encode(worker->vm, L, 1, 2, "the error", 0);
    return 0;
}

/* Pops an error, and makes it the job's output. If the error cannot be copied, the second attempt copies the
 * error that says so. */
static void record_failure(struct script_job *job, lua_State *L) {
    drop_message(job, &job->output);
    job->failed = true;
    for (int attempt = 0; attempt < 2; attempt++)
        if (vm_pcall(L, encode_error, job, 1, 0)) return;
    lua_pop(L, 1);
}

/* Closes the coroutine, with a time limit if the job was killed. Returns true, and pushes the error on L, if
 * closing ended with an error. */
static bool close_thread(struct script_job *job, lua_State *L, lua_State *thread) {
    struct guard *guard = &job->worker->vm->guard;
    if (atomic_load(&job->base.cancelled)) {
        guard->deadline = system_now() + LONGEST_CLEANUP_NS;
        guard->polls = true;
        guard_adopt(guard, thread);
    }
    guard_switch(guard, thread);
    bool failed = guard_close_thread(thread, L) != LUA_OK;
    guard_switch(guard, L);
    guard->deadline = 0;
    if (failed) lua_xmove(thread, L, 1);
    return failed;
}

static int explain_overrun(lua_State *L) {
    const struct guard *guard = vm_take_context(L);
    lua_pushfstring(L, "%sa cleanup of a killed job was stopped after a second", guard->where);
    return 1;
}

/* Runs the <close> variables of a work half that did not return. The worker keeps the coroutine for its next
 * job only if that is not suspended or failed, and no script has been given it. */
static void close_work(struct script_job *job) {
    struct worker *worker = job->worker;
    lua_State *L = worker->L, *thread = worker->thread;
    struct guard *guard = &worker->vm->guard;
    int status = thread ? lua_status(thread) : LUA_OK;
    if (status != LUA_OK) {
        /* The coroutine's own error is kept on the stack, because closing returns it again. Only a different
         * error is a failure of a cleanup. */
        if (status == LUA_YIELD)
            lua_pushnil(L);
        else
            vm_copy_error(L, thread);
        bool failed = close_thread(job, L, thread);
        if (guard->tripped) {
            /* The guard has stopped a cleanup. That is an error if the time ran out, but not if a stop was
             * requested. */
            failed = !atomic_load(&job->base.stop) && vm_pcall(L, explain_overrun, guard, 0, 1);
        } else if (failed) {
            failed = status == LUA_YIELD || !lua_rawequal(L, -1, -2);
        }
        if (failed) record_failure(job, L);
        lua_settop(L, 0);
    }
    if (status != LUA_OK || (thread && coroutine_is_exposed(worker->vm, thread)))
        worker->thread = NULL;
    else if (thread)
        lua_settop(thread, 0);
}

/* Runs the burst. If the job has returned, has failed or is being stopped, this also runs its cleanups. */
static enum burst_end run_guarded(struct script_job *job) {
    struct worker *worker = job->worker;
    struct guard *guard = &worker->vm->guard;
    bool failed = false;
    if (!atomic_load(&job->base.cancelled)) failed = !vm_pcall(worker->L, resume_work, job, 0, 0);
    bool stopped = atomic_exchange(&job->base.stop, 0) || atomic_load(&job->base.cancelled);
    if (!failed && !stopped && job->base.end != BURST_FINISHED) return job->base.end;
    bool tripped = guard->tripped;
    guard->tripped = 0;
    worker->heap.grace++;
    /* An error that the guard raised to stop the job is not a failure. */
    if (failed && !tripped) record_failure(job, worker->L);
    lua_settop(worker->L, 0);
    close_work(job);
    worker->heap.grace--;
    return BURST_FINISHED;
}

enum burst_end worker_run(struct corort_job *base) {
    struct script_job *job = CONTAINER_OF(base, struct script_job, base);
    drop_message(job, &job->output);
    if (!job->worker && !(job->worker = worker_take(base, job->code_version))) {
        job->failed = true;
        return BURST_FINISHED;
    }
    struct worker *worker = job->worker;
    struct guard *guard = &worker->vm->guard;
    worker->vm->job = base;
    guard->stop = &base->stop;
    guard->slice = &base->slice;
    guard->polls = !base->pokes;
    guard_adopt(guard, worker->L);
    guard_enter(guard, worker->L);
    enum burst_end end = run_guarded(job);
    if (end == BURST_FINISHED)
        worker_inspect(worker);
    else
        worker_pause(worker);
    guard_leave(guard, worker->L);
    if (end != BURST_FINISHED) return end;
    worker->vm->job = NULL;
    job->worker = NULL;
    worker_put_back(worker);
    return end;
}

static int rt_progress(lua_State *L) {
    struct vm *vm = vm_check(L);
    job_set_progress(vm->job, luaL_checknumber(L, 1), luaL_optnumber(L, 2, 1));
    return 0;
}

const luaL_Reg WORKER_FUNCTIONS[] = {{"progress", rt_progress}, {NULL, NULL}};
