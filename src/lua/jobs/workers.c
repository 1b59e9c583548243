#include "lua/jobs/workers.h"

#include "base/hash.h"
#include "lua/jobs/loading.h"
#include "lua/jobs/patches.h"
#include "lua/runtime/runtime.h"
#include "lua/share/libraries.h"
#include "lua/share/names.h"
#include "lua/share/reclaim.h"
#include "lua/vm/coroutines.h"
#include "work/collection.h"

#include <string.h>

enum {
    MOST_IDLE_WORKERS = 8,
    TIDY_ABOVE_BYTES = 4 << 20, /* an idle state does not sit on more garbage than this */
    /* Under a memory limit: on more than this part of it, nor on more than that part of it in all. */
    GARBAGE_PART = 256,
    LIVE_PART = 8,
    HELD_IN_A_BURST = 64 << 20, /* of buffers and channels, without a limit */
    LARGE_BLOCK = 32 << 10,
};

struct workers {
    struct {
        _Atomic(struct worker *) worker;
        char gap[CACHE_LINE];
    } idle[MOST_IDLE_WORKERS];
    atomic_bool retired;
    atomic_bool untidy; /* an idle one may hold what other threads have dropped */
    void (*open_library)(lua_State *L);
    void (*open_worker)(void *user, lua_State *L);
    void *user;
    struct vm *home; /* for a job that runs on the runtime's thread */
    uint64_t run_seed;
    bool fixed_seed, sorts_keys;
};

static void free_workers(struct hub *hub) {
    memory_free(&hub->memory, hub->workers, sizeof(struct workers));
}

void workers_open(struct corort *rt, lua_State *L, void (*open_library)(lua_State *L)) {
    const corort_config *config = &rt->config;
    struct hub *hub = vm_find(L)->hub;
    struct workers *workers = memory_zeroed(&hub->memory, sizeof *workers);
    if (!workers) vm_raise_memory(L);
    workers->open_worker = config->open_worker;
    workers->open_library = open_library;
    workers->user = config->user;
    workers->fixed_seed = rt->repeatable;
    workers->sorts_keys = rt->external != NULL;
    workers->home = vm_find(L);
    hub->workers = workers;
    hub->free_workers = free_workers;
    workers->run_seed = random_open(L, config->seeded, config->seed);
}

uint64_t workers_seed(struct hub *hub, uint64_t number) {
    struct workers *workers = hub->workers;
    return hash_word(hash_word(0, workers->run_seed), number);
}

void worker_close(struct worker *worker) {
    worker->job = NULL;
    if (worker->vm) {
        copier_close(worker->vm);
        vm_close(worker->L, worker->vm);
    }
    if (worker->L) lua_close(worker->L);
    heap_close(&worker->heap);
    memory_free(&worker->hub->memory, worker, sizeof *worker);
}

/* A thread looks first where it last left a state, which is then still in its core's cache. */
static THREAD_LOCAL size_t last_shelf;

static struct worker *take_idle(struct workers *workers) {
    for (size_t i = 0; i < MOST_IDLE_WORKERS; i++) {
        _Atomic(struct worker *) *shelf = &workers->idle[(last_shelf + i) % MOST_IDLE_WORKERS].worker;
        struct worker *worker = atomic_load(shelf) ? atomic_exchange(shelf, NULL) : NULL;
        if (worker) return worker;
    }
    return NULL;
}

void workers_retire(struct hub *hub) {
    struct workers *workers = hub->workers;
    if (!workers) return;
    atomic_store(&workers->retired, true);
    for (struct worker *worker; (worker = take_idle(workers));) worker_close(worker);
}

static bool shelve(struct workers *workers, struct worker *worker) {
    for (size_t i = 0; i < MOST_IDLE_WORKERS; i++, last_shelf = (last_shelf + 1) % MOST_IDLE_WORKERS)
        if (atomic_compare_exchange_strong(&workers->idle[last_shelf].worker, &(struct worker *){NULL},
                                           worker))
            return true;
    return false;
}

static bool holds_others(const struct worker *worker) {
    size_t limit = worker->hub->memory.limit;
    return worker->vm->unseen_bytes > (limit ? limit / GARBAGE_PART : worker->heap.bytes);
}

static void tidy(struct worker *worker) {
    reclaim_garbage(worker->vm, worker->L);
    worker->tidy_bytes = worker->heap.bytes;
    worker->vm->unseen_bytes = worker->unseen_at_rest = 0;
    worker->has_rested = false;
}

static bool must_tidy_now(const struct worker *worker) {
    size_t limit = worker->hub->memory.limit, bytes = worker->heap.bytes;
    if (worker->has_rested) return true; /* what was alive then is garbage now */
    if (limit) return bytes > worker->tidy_bytes + limit / GARBAGE_PART || holds_others(worker);
    return bytes > 2 * worker->tidy_bytes + TIDY_ABOVE_BYTES ||
           (worker->vm->unseen_bytes > HELD_IN_A_BURST && holds_others(worker));
}

/* A collection costs more than a small job, so the last of a burst does it for all. */
static void tidy_idle(struct workers *workers) {
    for (size_t i = 0; i < MOST_IDLE_WORKERS; i++) {
        struct worker *worker = atomic_exchange(&workers->idle[i].worker, NULL);
        if (!worker) continue;
        if (holds_others(worker)) tidy(worker);
        last_shelf = i;
        if (!shelve(workers, worker)) worker_close(worker);
    }
}

void worker_rest(struct worker *worker) {
    size_t limit = worker->hub->memory.limit;
    size_t bytes = worker->heap.bytes + (worker->vm->unseen_bytes - worker->unseen_at_rest);
    /* A job that keeps much and waits often must not pay for a collection each time. */
    if (!limit ||
        bytes <= worker->tidy_bytes + worker->tidy_bytes / 4 + limit / LIVE_PART / MOST_IDLE_WORKERS)
        return;
    reclaim_garbage(worker->vm, worker->L);
    worker->tidy_bytes = worker->heap.bytes;
    worker->unseen_at_rest = worker->vm->unseen_bytes;
    worker->has_rested = true;
}

/* The limit has refused `size` more bytes, or with 0 shared memory. Lua collects the worker's own garbage and
 * tries again, which is enough for most small blocks; the blocks of its string buffers get no second try. */
static void make_room(struct heap *heap, size_t size) {
    struct worker *worker = CONTAINER_OF(heap, struct worker, heap);
    struct workers *workers = worker->hub->workers;
    bool is_routine =
        size && size < LARGE_BLOCK && worker->refused_at && worker->refused_at != heap->allocations;
    worker->refused_at = heap->allocations;
    if (is_routine || size > heap->memory->limit || !worker->job) return;
    for (struct worker *idle; (idle = take_idle(workers));) worker_close(idle);
    if (job_is_sliced(worker->job))
        reclaim_garbage(workers->home, RELAXED_LOAD(workers->home->guard.active));
    else
        collection_ask(worker->job);
}

static bool is_worth_keeping(struct worker *worker) {
    if (worker->spent || worker->heap.refused) return false;
    if (must_tidy_now(worker)) tidy(worker);
    size_t limit = worker->hub->memory.limit;
    /* A pool keeps its pages, so one that grew large is given up. */
    return (!limit || worker->heap.bytes < limit / LIVE_PART) &&
           worker->heap.pool.mapped < (size_t)16 * TIDY_ABOVE_BYTES;
}

void worker_put_back(struct worker *worker) {
    struct hub *hub = worker->hub;
    struct workers *workers = hub->workers;
    worker->job = NULL;
    worker->refused_at = 0;
    bool keep = is_worth_keeping(worker), untidy = keep && holds_others(worker);
    if (!keep || !shelve(workers, worker)) worker_close(worker);
    if (untidy) atomic_store(&workers->untidy, true);
    if (atomic_load(&workers->untidy) && !job_any_queued(hub) && atomic_exchange(&workers->untidy, false))
        tidy_idle(workers);
    if (atomic_load(&workers->retired)) workers_retire(hub);
}

static int open_state(lua_State *L) {
    struct worker *worker = vm_take_context(L);
    luaL_openlibs(L);
    lua_getglobal(L, LUA_OSLIBNAME);
    lua_pushnil(L);
    lua_setfield(L, -2, "exit");
    struct vm *vm = memset(lua_newuserdatauv(L, sizeof *vm, 1), 0, sizeof *vm);
    vm->heap = &worker->heap;
    vm->hub = worker->hub;
    vm_open(L, vm);
    worker->vm = vm;
    coroutines_open(L, vm);
    const struct workers *workers = worker->hub->workers;
    workers->open_library(L);
    vm->copier->sorts_keys = workers->sorts_keys;
    loading_open(vm, L, workers->run_seed);
    return 0;
}

static struct worker *create_worker(struct corort_job *job) {
    struct hub *hub = job->hub;
    struct worker *worker = memory_zeroed(&hub->memory, sizeof *worker);
    if (!worker) return NULL;
    worker->hub = hub;
    worker->job = job;
    heap_init(&worker->heap, &hub->memory, NULL);
    if (hub->memory.limit) worker->heap.make_room = make_room;
    worker->L = vm_new_state(&worker->heap,
                             ((const struct workers *)hub->workers)->fixed_seed ? &(bool){false} : NULL);
    if (worker->L && vm_pcall(worker->L, open_state, worker, 0, 0)) return worker;
    worker_close(worker);
    return NULL;
}

struct worker *worker_take(struct corort_job *job, struct edition *edition) {
    struct worker *worker;
    while ((worker = take_idle(job->hub->workers)) && worker->vm->copier->modules.edition != edition)
        worker_close(worker);
    if (worker) worker->job = job;
    if (worker || !(worker = create_worker(job))) return worker;
    shared_retain(&edition->shared);
    worker->vm->copier->modules.edition = edition;
    return worker;
}

/* The host's hook comes after the paths, so that it can `require`. */
static void prepare_state(struct worker *worker, lua_State *L) {
    const struct workers *workers = worker->hub->workers;
    const struct edition *edition = worker->vm->copier->modules.edition;
    int top = lua_gettop(L);
    vm_push_kept(worker->vm, L, KEPT_PACKAGE);
    lua_pushstring(L, edition->path);
    lua_setfield(L, -2, "path");
    lua_pushstring(L, edition->cpath);
    lua_setfield(L, -2, "cpath");
    lua_settop(L, top);
    libraries_remove(worker->vm, L, edition->missing);
    if (workers->open_worker) workers->open_worker(workers->user, L);
    lua_settop(L, top);
    patches_watch(worker->vm, L);
    worker->prepared = true;
}

static void seed_job(struct vm *vm, lua_State *L) {
    random_seed(vm, L, CONTAINER_OF(vm->heap, struct worker, heap)->seed);
}

/* A job that is given no way to the globals or to a module can neither draw a number nor patch anything, and
 * is spared the cost of both. */
void worker_prepare(struct worker *worker, uint64_t seed) {
    if (!worker->prepared) prepare_state(worker, worker->L);
    worker->seed = seed;
    worker->vm->copier->on_reach = seed_job;
}

static int inspect_state(lua_State *L) {
    struct worker *worker = vm_take_context(L);
    worker->spent = patches_found(worker->vm, L) || lua_gc(L, LUA_GCISRUNNING) != 1;
    return 0;
}

void worker_inspect(struct worker *worker) {
    if (!worker->prepared) {
        worker->spent = true;
        return;
    }
    names_forget_lent(worker->vm, worker->L);
    if (worker->vm->copier->on_reach || vm_pcall(worker->L, inspect_state, worker, 0, 0)) return;
    lua_pop(worker->L, 1);
    worker->spent = true;
}
