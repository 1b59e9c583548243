/* Starting and ending tasks: rt.spawn and rt.defer, the pool of coroutines, and the cleanup of a task that
 * did not return. */
#include "lua/kinds/task/task.h"
#include "lua/runtime/archive.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"

/* ---- The pool of coroutines ---- */

/* The collector walks all coroutines in a single step, so the number of spares is limited. */
enum { MOST_SPARES = 4096 };

/* Adds a spare to an empty pool. May raise. */
static void coroutine_pool_refill(struct corort *rt, lua_State *L) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    if (pool->capacity < MOST_SPARES && pool->capacity <= rt->scheduler.alive[NODE_TASK]) {
        uint32_t capacity = pool->capacity ? 2 * pool->capacity : 16;
        struct spare_coroutine *spares = heap_resize(
            rt->vm.heap, pool->spares, pool->capacity * sizeof *spares, capacity * sizeof *spares);
        if (!spares) vm_raise_memory(L);
        pool->spares = spares;
        pool->capacity = capacity;
    }
    runtime_reserve(rt, L, 1);
    struct coroutine coroutine = {.thread = lua_newthread(L)};
    if (!rt->config.lua)
        coroutine.hints[HINT_STACK] = coroutine_hint(&coroutine, (uintptr_t)rt->vm.heap->newest, CACHE_LINE);
    guard_adopt(&rt->vm.guard, coroutine.thread);
    pool->spares[pool->count++] = (struct spare_coroutine){coroutine, anchor_add(&rt->anchors, L)};
}

static ALWAYS_INLINE bool has_clean_spare(const struct coroutine_pool *pool) {
    lua_State *thread = pool->count ? pool->spares[pool->count - 1].coroutine.thread : NULL;
    return thread && lua_status(thread) == LUA_OK && lua_gettop(thread) == 0;
}

/* A binding may have kept the coroutine of a task that has ended, and resumed it. What that left in a spare
 * must not reach the next task. May raise. */
static NOINLINE void coroutine_pool_find_spare(struct corort *rt, lua_State *L) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    while (pool->count && !has_clean_spare(pool))
        anchor_drop(&rt->anchors, &pool->spares[--pool->count].anchor);
    if (!pool->count) coroutine_pool_refill(rt, L);
}

/* Drops all spares. They lie all over the heap, and each would keep a few pages from going back to the
 * system. */
static void coroutine_pool_shrink(struct corort *rt) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    while (pool->count) anchor_drop(&rt->anchors, &pool->spares[--pool->count].anchor);
}

static void coroutine_pool_close(struct corort *rt) {
    struct coroutine_pool *pool = coroutine_pool(rt);
    heap_free(rt->vm.heap, pool->spares, pool->capacity * sizeof *pool->spares);
}

/* ---- Starting ---- */

struct object *task_make(lua_State *L, const struct options *options) {
    struct corort *rt = options->rt;
    struct coroutine_pool *pool = coroutine_pool(rt);
    if (UNLIKELY(!has_clean_spare(pool))) coroutine_pool_find_spare(rt, L);
    lua_State *thread = pool->spares[pool->count - 1].coroutine.thread;
    coroutine_renew(&rt->vm, L, thread);
    int count = options->last - options->first + 1;
    if (UNLIKELY(count > LUA_MINSTACK / 2) && !lua_checkstack(thread, count + 1)) vm_raise_memory(L);
    struct object *task = object_create(rt, L, &options->origin, NODE_TASK, TYPE_HANDLE, 0);
    if (!task) return NULL;

    const struct spare_coroutine *spare = &pool->spares[--pool->count];
    *coroutine_of(task) = spare->coroutine;
    coroutine_note_function(coroutine_of(task), L, options->first);
    task->body = spare->anchor;
    task->wait = WAIT_START;
    for (int index = options->first; index <= options->last; index++) {
        lua_pushvalue(L, index);
        lua_xmove(L, thread, 1);
    }
    return task;
}

static bool starts_at_once(const struct corort *rt, enum segment segment) {
    const struct timeline *timeline = rt->context.self->node.clock->timeline;
    return segment == runtime_default_segment(rt) || (timeline->in_pass && segment == timeline->segment);
}

void task_start(lua_State *L, const struct options *options, struct object *task, bool defer) {
    struct corort *rt = options->rt;
    if (!object_take_key(rt, L, &options->origin, task)) return;
    if (UNLIKELY(rt->trace.hook)) cause_give(rt, &task->node, cause_now("spawn"));
    if (defer || !starts_at_once(rt, task->node.segment) || UNLIKELY(endings_defer_starts(rt))) {
        if (task->node.kind == NODE_TASK) protect_start(task, coroutine_of(task)->thread);
        wait_next_pass(&rt->scheduler, &task->node, task->node.segment);
    } else if (LIKELY(task->node.kind == NODE_TASK)) {
        task_run(rt, L, task);
    } else {
        kind_of(rt, task)->run(rt, L, task);
    }
}

static void read_unit(lua_State *L, int which, const char *name, void *ticks) {
    static const char *const units[] = {"seconds", "ticks", NULL};
    (void)which;
    *(bool *)ticks = check_choice(L, lua_gettop(L), name, units, ~0U);
}

static ALWAYS_INLINE int start_task(lua_State *L, struct options *options, bool defer) {
    static const char *const names[] = {COMMON_OPTION_NAMES, "unit", NULL};
    static const struct option_set set = {.names = names, .read = read_unit};
    bool ticks = false;
    if (UNLIKELY(!lua_isfunction(L, options->first))) {
        options_read_leading(options, L, &set, &ticks);
        options_check_function(options, L, options->first);
    }
    if (!defer) turn_check_depth(options->rt, L, "spawn");
    options_vacate_key(options, L);
    struct object *task = task_make(L, options);
    if (!task) return 1;
    if (UNLIKELY(ticks)) task->traits |= TRAIT_TICKS;
    task_start(L, options, task, defer);
    return 1;
}

static NOINLINE FLATTEN int start_spawn(lua_State *L, struct options *options) {
    return start_task(L, options, false);
}

static int start_defer(lua_State *L, struct options *options) {
    return start_task(L, options, true);
}

DEFINE_STARTERS(spawn)
DEFINE_STARTERS(defer)

/* ---- Ending ---- */

static const uint64_t LONGEST_INTERRUPTED_CLEANUP_NS = 500000000;

/* After Ctrl-C a cleanup gets a time limit, so that one Ctrl-C is enough even if the cleanup of the
 * stopped task loops too. */
static int close_coroutine(struct corort *rt, lua_State *L, lua_State *thread) {
    struct guard *guard = &rt->vm.guard;
    bool bounded = UNLIKELY(RELAXED_LOAD(rt->quit.interrupted)) && !guard->deadline;
    if (bounded) {
        guard->deadline = system_now() + LONGEST_INTERRUPTED_CLEANUP_NS;
        guard_alert(thread);
    }
    int status = guard_close_thread(thread, L);
    if (bounded) guard->deadline = 0;
    return status;
}

/* Compares the two values on top. A NaN is not equal even to itself. */
static bool are_same_error(lua_State *L) {
    return lua_rawequal(L, -1, -2) || (!lua_rawequal(L, -1, -1) && !lua_rawequal(L, -2, -2));
}

static NOINLINE void run_cleanups(struct corort *rt, lua_State *L, struct object *task, int status) {
    lua_State *thread = coroutine_of(task)->thread;
    struct turn_record record;
    turn_begin(rt, &record, task, thread, TURN_OF_LIBRARY);
    rt->vm.heap->grace++;
    /* Closing a coroutine that failed gives its error back, unless a cleanup has raised another. */
    if (status == LUA_YIELD)
        lua_pushnil(L);
    else
        vm_copy_error(L, thread);
    bool failed = close_coroutine(rt, L, thread) != LUA_OK;
    guard_switch(&rt->vm.guard, L);
    if (failed) {
        lua_xmove(thread, L, 1);
        failed = status == LUA_YIELD || !are_same_error(L) || guard_is_tripped(&rt->vm.guard);
        lua_remove(L, -2);
    }
    if (failed) failure_wrap(rt, L, task, NULL);
    rt->vm.heap->grace--;
    turn_end(rt, &record);
    if (failed) {
        failure_report(rt, L, false);
        return;
    }
    lua_pop(L, 1);
    bool is_reusable = status == LUA_YIELD && threads_can_be_reset();
    if (!is_reusable && !(task->node.flags & NODE_KNOWN_TO_C)) return;
    lua_settop(thread, 0);
    coroutine_of(task)->hints[HINT_CALL] = 0; /* Closing has moved the coroutine's stack. */
    coroutine_pool_recycle(rt, task);
}

/* Runs the <close> variables of a task that did not return. */
static void end_task(struct corort *rt, lua_State *L, struct object *task) {
    lua_State *thread = coroutine_of(task)->thread;
    int status = thread ? lua_status(thread) : LUA_OK;
    /* Nothing is left to close if the task returned or never began, or if a script ended its coroutine. */
    if (status == LUA_OK) return;
    if (status == LUA_YIELD && thread_try_to_empty(thread))
        coroutine_pool_recycle(rt, task);
    else
        run_cleanups(rt, L, task, status);
}

/* ---- Saving and loading ---- */

/* Pushes copies of the values of a waiting coroutine's call from `first` to `last`, as one packed value. */
static enum pack pack_from_thread(lua_State *L, lua_State *thread, int first, int last) {
    vm_need_stack(L, last + LUA_MINSTACK);
    if (!lua_checkstack(thread, 1)) vm_raise_memory(L);
    for (int index = first; index <= last; index++) {
        lua_pushvalue(thread, index);
        lua_xmove(thread, L, 1);
    }
    return vm_pack(L, last - first + 1);
}

/* Pops a coroutine, and makes it the task's. */
static lua_State *adopt_thread(struct corort *rt, lua_State *L, struct object *task) {
    runtime_reserve(rt, L, 1);
    *coroutine_of(task) = (struct coroutine){.thread = lua_tothread(L, -1)};
    guard_adopt(&rt->vm.guard, coroutine_of(task)->thread);
    task->body = anchor_add(&rt->anchors, L);
    return coroutine_of(task)->thread;
}

/* A task that has not begun is stored as its function and arguments. */
static void persist_start(struct archive *archive, struct object *task) {
    lua_State *L = archive->L, *thread = coroutine_of(task)->thread;
    if (!archive->loading && lua_status(thread) != LUA_OK)
        archive_refuse(archive, "yet to begin, and was resumed from elsewhere", true);
    enum pack pack = archive->loading ? PACK_NONE : pack_from_thread(L, thread, 1, (int)task->stack_height);
    pack = archive_pack(archive, pack);
    if (!archive->loading) return;
    int count = vm_unpack(L, pack);
    archive_expect(archive, count);
    lua_newthread(L);
    thread = adopt_thread(archive->rt, L, task);
    if (!lua_checkstack(thread, count + LUA_MINSTACK)) vm_raise_memory(L);
    lua_xmove(L, thread, count);
    protect_start(task, thread);
    task->wait = WAIT_START;
}

/* The fast paths keep a wait's subject or results on the coroutine. A save has the wait as the general path
 * would keep it. This pushes that subject, and returns that kind of wait. */
static enum wait push_general_wait(const struct corort *rt, lua_State *L, const struct object *task) {
    lua_State *thread = coroutine_of(task)->thread;
    if (task->wait != WAIT_READY) {
        wait_push_subject(rt, L, task);
        return task->wait;
    }
    if (vm_type(&rt->vm, thread, 1) == TYPE_SIGNAL)
        return WAIT_VALUES + pack_from_thread(L, thread, 2, lua_gettop(thread));
    pack_from_thread(L, thread, 1, 1);
    return WAIT_OUTCOME;
}

/* A saved coroutine has nothing on the stack of its waiting call, and no continuation there. */
static void persist_waiting_call(struct archive *archive, struct object *task) {
    lua_State *L = archive->L, *thread = coroutine_of(task)->thread;
    lua_KFunction own = archive->rt->waits[task->wait]->continuation;
    if (own && !archive->loading) pack_from_thread(L, thread, 2, 2);
    if (own) archive_value(archive);
    if (!archive->loading) return;
    if (own) {
        archive_expect(archive, !lua_isnil(L, -1));
        wait_push_subject(archive->rt, thread, task);
        lua_xmove(L, thread, 1);
    }
    thread_set_continuation(thread, own ? own : return_after_wait, &(lua_KContext){0});
}

static void persist_task(struct archive *archive, struct object *task) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    if (archive_flag(archive, task->wait == WAIT_START)) {
        persist_start(archive, task);
        return;
    }
    if (!archive->loading) {
        if (lua_status(coroutine_of(task)->thread) != LUA_YIELD)
            archive_refuse(archive, "in a coroutine that was ended from elsewhere", true);
        if (task->wait == WAIT_SWITCH) archive_refuse(archive, "waiting for a threaded coroutine", true);
        anchor_push(&rt->anchors, L, task->body);
    }
    archive_value(archive);
    if (archive->loading) {
        /* A coroutine that another task has taken has a continuation. */
        lua_State *thread = lua_tothread(L, -1);
        archive_expect(archive, thread && lua_status(thread) == LUA_YIELD &&
                                    !thread_set_continuation(thread, return_after_wait, NULL));
        adopt_thread(rt, L, task);
    }
    bool raises = task->traits & TRAIT_RAISES || wait_is_in_call(task) || task->wait == WAIT_READY;
    if (archive_flag(archive, raises) && archive->loading) task->traits |= TRAIT_RAISES;
    archive_wait(archive, task, archive->loading ? WAIT_NONE : push_general_wait(rt, L, task));
    persist_waiting_call(archive, task);
}

/* ---- The kind ---- */

static int rt_current(lua_State *L) {
    struct corort *rt = runtime_check(L);
    if (!rt->context.task || !object_push_handle(rt, L, rt->context.task)) lua_pushnil(L);
    return 1;
}

static const luaL_Reg TASK_FUNCTIONS[] = {
    {"spawn", rt_spawn}, {"defer", rt_defer}, {"current", rt_current}, {NULL, NULL}};
static const luaL_Reg TASK_SCOPE_METHODS[] = {{"spawn", scope_spawn}, {"defer", scope_defer}, {NULL, NULL}};

static void locate_task(const struct object *task, char where[WHERE_SIZE]) {
    if (coroutine_of(task)->thread) vm_where(coroutine_of(task)->thread, 0, where);
}

static lua_State *thread_of_task(const struct object *task) {
    return coroutine_of(task)->thread;
}

const struct kind TASK_KIND = {
    .name = "task",
    .library_turn = "cleanup",
    .library = {TASK_FUNCTIONS, TASK_SCOPE_METHODS, NULL},
    .state_size = sizeof(struct coroutine_pool),
    .close = coroutine_pool_close,
    .shrink = coroutine_pool_shrink,
    .run = task_run_in_pass,
    .run_batch = tasks_run_batch,
    .end = end_task,
    .time_left = wait_time_left,
    .describe = wait_describe,
    .where = locate_task,
    .coroutine = thread_of_task,
    .persist = ARCHIVING(persist_task),
};

static void describe_start(const struct corort *rt, const struct object *task, char *text) {
    (void)rt, (void)task;
    words_add(text, "its start");
}

const struct wait_kind START_WAIT = {.describe = describe_start};
