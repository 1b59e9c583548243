#include "lua/jobs/workers.h"
#include "base/hash.h"
#include "lua/runtime/runtime.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "lua/vm/coroutines.h"
#include "work/job.h"

#include <string.h>

enum { MOST_IDLE_WORKERS = 8 };

/* The pool takes no lock. A thread owns a worker once it has swapped it out of its slot. */
struct workers {
    struct {
        _Atomic(struct worker *) worker;
        char gap[CACHE_LINE];
    } idle[MOST_IDLE_WORKERS];
    atomic_bool retired;
    atomic_bool collection_due; /* An idle worker may be keeping much shared memory alive. */
    void (*open_library)(lua_State *L);
    void (*open_worker)(void *user, lua_State *L);
    void *user;
    struct vm *runtime_vm; /* Only a job that runs on the runtime's thread may use this. */
    uint64_t run_seed;
    unsigned libraries;
    bool fixed_seed, sorts_keys;
};

/* ---- Random numbers ---- */

enum { LARGEST_GENERATOR = 128 };

/* These are the bytes in which Lua keeps the state of math.random. They are only hashed, saved and put
 * back. */
struct generator {
    void *bytes;
    size_t size;
};

/* Finds the generator as the upvalue of math.randomseed, which is on top. `bytes` is NULL if it is not
 * there. */
static struct generator generator_of(lua_State *L) {
    struct generator generator = {0};
    if (!lua_iscfunction(L, -1) || !lua_getupvalue(L, -1, 1)) return generator;
    if (lua_type(L, -1) == LUA_TUSERDATA && lua_rawlen(L, -1) <= LARGEST_GENERATOR)
        generator = (struct generator){lua_touserdata(L, -1), (size_t)lua_rawlen(L, -1)};
    lua_pop(L, 1);
    return generator;
}

/* Pushes math.randomseed, or nil if a host's state lacks it. */
static void push_randomseed(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, LUA_MATHLIBNAME) == LUA_TTABLE)
        lua_getfield(L, -1, "randomseed");
    else
        lua_pushnil(L);
    lua_replace(L, -3);
    lua_pop(L, 1);
}

/* Seeds the runtime's own state if `seeded` is set. Returns the seed of the run, from which the seeds of jobs
 * and modules are derived. */
static uint64_t random_open(lua_State *L, bool seeded, int64_t seed) {
    push_randomseed(L);
    if (seeded && lua_isfunction(L, -1)) {
        lua_pushinteger(L, (lua_Integer)seed);
        lua_call(L, 1, 0);
        return (uint64_t)seed;
    }
    struct generator generator = generator_of(L);
    lua_pop(L, 1);
    if (seeded) return (uint64_t)seed;
    return generator.bytes ? hash_bytes(0, generator.bytes, generator.size) : system_now();
}

/* Seeds math.random. It uses the math.randomseed that the state began with, since a job may have replaced
 * that. */
static void random_seed(const struct vm *vm, lua_State *L, uint64_t seed) {
    vm_push_kept(vm, L, KEPT_RANDOMSEED);
    lua_pushinteger(L, (lua_Integer)(uint32_t)seed);
    lua_pushinteger(L, (lua_Integer)(uint32_t)(seed >> 32));
    lua_call(L, 2, 0);
}

/* ---- Loading modules ---- */

/* Runs a module's chunk with a seed that comes from its name, and then puts the job's generator back. The
 * upvalues are the vm and the chunk. If the chunk raises, `unfinished` stays above 0, and so the worker is
 * spent. */
static int run_module(lua_State *L) {
    struct vm *vm = vm_of(L);
    struct modules *modules = &vm->copier->modules;
    size_t size;
    const char *name = luaL_checklstring(L, 1, &size);
    vm_push_kept(vm, L, KEPT_RANDOMSEED);
    struct generator generator = generator_of(L);
    unsigned char saved[LARGEST_GENERATOR];
    if (generator.bytes) memcpy(saved, generator.bytes, generator.size);
    lua_pop(L, 1);
    random_seed(vm, L, hash_bytes(modules->run_seed, name, size));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    modules->unfinished++;
    lua_call(L, lua_gettop(L) - 1, 1);
    modules->unfinished--;
    if (generator.bytes) memcpy(generator.bytes, saved, generator.size);
    modules_catch_up(vm, L);
    if (lua_istable(L, -1)) patches_watch_subtables(vm, L);
    return 1;
}

/* Leaves the module's name at index 1, and above it a searcher's two results: the chunk and its file name. */
static void push_code(lua_State *L, const struct module_code *code) {
    lua_settop(L, 1);
    if (luaL_loadbufferx(L, code->bytes, code->size, code->name, "b") != LUA_OK) vm_raise_top(L);
    const char *source = push_source(L);
    lua_pushstring(L, *source ? source + 1 : code->name);
    lua_remove(L, -2);
}

static int decode_loader(lua_State *L) {
    const struct message *message = vm_take_context(L);
    return copy_decode(vm_find(L), L, message, false);
}

/* Does the same for a loader that the game has copied, with its data. */
static void push_copied_loader(struct vm *vm, lua_State *L, const struct module_code *code) {
    lua_settop(L, 1);
    struct message *message = message_create(vm->hub, NULL, code->bytes, code->size, NULL, 0);
    if (!message) vm_raise_memory(L);
    bool decoded = vm_pcall(L, decode_loader, message, 0, 2);
    message_free(vm->hub, message);
    if (!decoded) vm_raise_top(L);
}

/* A host may be running the job on the runtime's own thread, between two frames. No frame would then come. */
static const uint64_t LONGEST_HOSTED_SEARCH_NS = 3000000000;

/* Has the game's searchers look for the module named at index 1. Returns its code, or pushes why there is
 * none. Raises the error of a search that fails. */
static const struct module_code *ask_game(struct vm *vm, lua_State *L, const char *name) {
    struct code_version *code_version = vm->copier->modules.code_version;
    struct code_request *request = vm->job ? code_request_create(code_version, name) : NULL;
    char problem[sizeof request->problem] = "the game has run no frame in which to search for it";
    bool answered = request != NULL, has_failed = false;
    if (request && (job_is_sliced(vm->job) || hosted_is_enqueuing(&vm->hub->hosted))) {
        /* This is the runtime's thread, at a moment that a replay could not repeat. */
        struct vm *game = ((const struct workers *)vm->hub->workers)->runtime_vm;
        if (game->runtime->external)
            strcpy(request->problem, "in a recorded run, the game must require it before a job does");
        else
            searchers_run_for_worker(game, RELAXED_LOAD(game->guard.active), request);
    } else if (request) {
        request->job = vm->job->number;
        answered = code_request_ask(request, &vm->job->cancelled,
                                    vm->hub->is_hosted ? system_now() + LONGEST_HOSTED_SEARCH_NS : 0);
    } else if (vm->job) {
        vm_raise_memory(L);
    }
    if (answered) {
        memcpy(problem, request->problem, sizeof problem);
        has_failed = request->has_failed;
        code_request_free(request);
    }
    /* A job that was killed while it waited has not failed. Its cleanups, which have a deadline, go on. */
    if (vm->job && atomic_load(&vm->job->cancelled) && !vm->guard.deadline) guard_stop(&vm->guard, L);
    const struct module_code *code = code_version_find(code_version, name);
    if (!code) lua_pushstring(L, problem);
    if (!code && has_failed) vm_raise_top(L);
    return code;
}

/* Tries the worker's own searchers, and pushes their two results. If they find a Lua file, returns the
 * code version's code for it: another thread may have added different code meanwhile, and the first code
 * wins. */
static const struct module_code *search_here(struct vm *vm, lua_State *L, const char *name) {
    struct code_version *code_version = vm->copier->modules.code_version;
    if (!searchers_run(vm, L, 1) || !loader_is_self_contained(vm, L, lua_gettop(L) - 1)) return NULL;
    lua_pushvalue(L, -2);
    modules_add_code(code_version, L, name);
    return code_version_find(code_version, name);
}

static bool is_preloaded(lua_State *L, const char *name) {
    bool found =
        lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE) == LUA_TTABLE && lua_getfield(L, -1, name);
    lua_settop(L, 1);
    return found;
}

/* This is a worker's searcher. It prefers what the host has preloaded, and then the code version. For any
 * other module it tries its own searchers and the game's. The game's go first if they are not Lua's own,
 * since they may prefer an archive to a loose file, unless the host has prepared the worker's. */
static int search_on_worker(lua_State *L) {
    struct vm *vm = vm_of(L);
    const char *name = luaL_checkstring(L, 1);
    if (vm->closed || is_preloaded(L, name)) {
        searchers_run(vm, L, 1);
        return 2;
    }
    struct code_version *code_version = vm->copier->modules.code_version;
    bool game_first =
        code_version->has_own_searchers && !((const struct workers *)vm->hub->workers)->open_worker;
    const struct module_code *code = code_version_find(code_version, name);
    if (!code && game_first) code = ask_game(vm, L, name);
    if (!code) code = search_here(vm, L, name);
    if (!code && lua_isfunction(L, -2)) return 2;
    if (!code && !game_first) code = ask_game(vm, L, name);
    if (!code) {
        lua_settop(L, game_first ? 2 : 4); /* The game's reasons. */
        return 1;
    }
    if (code->is_message) {
        push_copied_loader(vm, L, code);
    } else {
        push_code(L, code);
        modules_expect(vm, L);
    }
    vm_push(L);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, run_module, 2);
    lua_replace(L, 2);
    return 2;
}

/* Installs the searcher in a worker's new state, which must have the library already. */
static void loading_open(struct vm *vm, lua_State *L, uint64_t run_seed) {
    push_randomseed(L);
    vm_keep(vm, L, KEPT_RANDOMSEED);
    vm->copier->modules.run_seed = run_seed;
    modules_open(vm, L, search_on_worker);
}

/* ---- The pool ---- */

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
    workers->libraries = config->libraries;
    workers->fixed_seed = rt->repeatable;
    workers->sorts_keys = rt->external != NULL;
    workers->runtime_vm = vm_find(L);
    hub->workers = workers;
    hub->free_workers = free_workers;
    workers->run_seed = random_open(L, config->seeded, config->seed);
}

uint64_t workers_first_seed(const struct hub *hub) {
    return hash_word(0, ((const struct workers *)hub->workers)->run_seed);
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

/* A thread looks first in the slot where it last left a worker, which may still be in its core's cache. */
static THREAD_LOCAL size_t last_slot;

static struct worker *take_idle(struct workers *workers) {
    for (size_t i = 0; i < MOST_IDLE_WORKERS; i++) {
        _Atomic(struct worker *) *slot = &workers->idle[(last_slot + i) % MOST_IDLE_WORKERS].worker;
        struct worker *worker = atomic_load(slot) ? atomic_exchange(slot, NULL) : NULL;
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

/* Returns false if every slot is taken. */
static bool put_idle(struct workers *workers, struct worker *worker) {
    for (size_t i = 0; i < MOST_IDLE_WORKERS; i++, last_slot = (last_slot + 1) % MOST_IDLE_WORKERS)
        if (atomic_compare_exchange_strong(&workers->idle[last_slot].worker, &(struct worker *){NULL},
                                           worker))
            return true;
    return false;
}

/* ---- Keeping memory use low ---- */

enum {
    /* Without a memory limit, a job ends with a collection if the heap is above 2 * live_bytes + this. */
    IDLE_GARBAGE_BYTES = 4 << 20,
    /* Without a limit, shared memory up to this size can wait for collect_idle_workers. */
    MOST_UNSEEN_BYTES = 64 << 20,
    /* Under a limit, an idle worker keeps at most limit / GARBAGE_DIVISOR bytes of garbage. */
    GARBAGE_DIVISOR = 256,
    /* Under a limit, a worker is kept only if its whole heap is below limit / LIVE_DIVISOR. */
    LIVE_DIVISOR = 8,
    /* The refusal of a block of this size always makes the other threads free memory; see make_room. */
    LARGE_BLOCK = 32 << 10,
};

/* Returns whether the worker has been given many bytes of buffers and channels since its last collection. Its
 * garbage keeps those alive, although they are not in its heap. */
static bool may_hold_much_shared(const struct worker *worker) {
    size_t limit = worker->hub->memory.limit;
    return worker->vm->external_bytes > (limit ? limit / GARBAGE_DIVISOR : worker->heap.bytes);
}

static void collect_worker(struct worker *worker) {
    reclaim_garbage(worker->vm, worker->L);
    worker->live_bytes = worker->heap.bytes;
    worker->vm->external_bytes = worker->unseen_at_pause = 0;
    worker->collected_in_job = false;
}

static bool must_collect_now(const struct worker *worker) {
    size_t limit = worker->hub->memory.limit, bytes = worker->heap.bytes;
    if (worker->collected_in_job) return true; /* What was alive then is garbage now. */
    if (limit) return bytes > worker->live_bytes + limit / GARBAGE_DIVISOR || may_hold_much_shared(worker);
    return bytes > 2 * worker->live_bytes + IDLE_GARBAGE_BYTES ||
           (worker->vm->external_bytes > MOST_UNSEEN_BYTES && may_hold_much_shared(worker));
}

/* A collection costs more than a small job. So a job that ends when no other is queued collects for all. */
static void collect_idle_workers(struct workers *workers) {
    for (size_t i = 0; i < MOST_IDLE_WORKERS; i++) {
        struct worker *worker = atomic_exchange(&workers->idle[i].worker, NULL);
        if (!worker) continue;
        if (may_hold_much_shared(worker)) collect_worker(worker);
        last_slot = i;
        if (!put_idle(workers, worker)) worker_close(worker);
    }
}

void worker_pause(struct worker *worker) {
    size_t limit = worker->hub->memory.limit;
    size_t bytes = worker->heap.bytes + (worker->vm->external_bytes - worker->unseen_at_pause);
    /* A job that keeps much and waits often must not pay for a collection each time. */
    if (!limit ||
        bytes <= worker->live_bytes + worker->live_bytes / 4 + limit / LIVE_DIVISOR / MOST_IDLE_WORKERS)
        return;
    reclaim_garbage(worker->vm, worker->L);
    worker->live_bytes = worker->heap.bytes;
    worker->unseen_at_pause = worker->vm->external_bytes;
    worker->collected_in_job = true;
}

/* The heap calls this when the memory limit has refused `size` more bytes. A size of 0 means shared memory.
 * It closes the idle workers, and has the runtime's thread collect its garbage.
 *
 * That is slow, and most small blocks do not need it, because Lua collects the worker's own garbage and tries
 * again. So a small block needs it only at the job's first refusal, or if no allocation has succeeded since
 * the last. A large block always does, since the blocks of Lua's string buffers get no second try. */
static void make_room(struct heap *heap, size_t size) {
    struct worker *worker = CONTAINER_OF(heap, struct worker, heap);
    struct workers *workers = worker->hub->workers;
    bool is_routine =
        size && size < LARGE_BLOCK && worker->refused_at && worker->refused_at != heap->allocations;
    worker->refused_at = heap->allocations;
    if (is_routine || size > heap->memory->limit || !worker->job) return;
    for (struct worker *idle; (idle = take_idle(workers));) worker_close(idle);
    if (job_is_sliced(worker->job))
        reclaim_garbage(workers->runtime_vm, RELAXED_LOAD(workers->runtime_vm->guard.active));
    else
        collection_ask(worker->job);
}

static bool is_worth_keeping(struct worker *worker) {
    if (worker->spent || worker->heap.refused) return false;
    if (must_collect_now(worker)) collect_worker(worker);
    size_t limit = worker->hub->memory.limit;
    /* The heap's pool keeps its pages, so a worker whose pool has grown large is closed. */
    return (!limit || worker->heap.bytes < limit / LIVE_DIVISOR) &&
           worker->heap.pool.mapped < (size_t)16 * IDLE_GARBAGE_BYTES;
}

void worker_put_back(struct worker *worker) {
    struct hub *hub = worker->hub;
    struct workers *workers = hub->workers;
    worker->job = NULL;
    worker->refused_at = 0;
    bool keep = is_worth_keeping(worker), collection_due = keep && may_hold_much_shared(worker);
    if (!keep || !put_idle(workers, worker)) worker_close(worker);
    if (collection_due) atomic_store(&workers->collection_due, true);
    if (atomic_load(&workers->collection_due) && !job_any_queued(hub) &&
        atomic_exchange(&workers->collection_due, false))
        collect_idle_workers(workers);
    /* This check comes last, in case the pool was retired while this thread was putting a worker in it. */
    if (atomic_load(&workers->retired)) workers_retire(hub);
}

/* ---- Creating, preparing and inspecting a worker ---- */

static int open_state(lua_State *L) {
    struct worker *worker = vm_take_context(L);
    const struct workers *workers = worker->hub->workers;
    /* The library itself needs `require` and math.randomseed here. libraries_remove hides what the game
     * lacks. */
    vm_open_libraries(L, workers->libraries ? workers->libraries | CORORT_LIB_PACKAGE | CORORT_LIB_MATH : 0);
    if (lua_getglobal(L, LUA_OSLIBNAME) == LUA_TTABLE) {
        lua_pushnil(L);
        lua_setfield(L, -2, "exit");
    }
    struct vm *vm = memset(lua_newuserdatauv(L, sizeof *vm, 1), 0, sizeof *vm);
    vm->heap = &worker->heap;
    vm->hub = worker->hub;
    vm_open(L, vm);
    worker->vm = vm;
    coroutines_open(L, vm);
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

/* Any idle worker of another code version that this meets is closed. */
struct worker *worker_take(struct corort_job *job, struct code_version *code_version) {
    struct worker *worker;
    while ((worker = take_idle(job->hub->workers)) &&
           worker->vm->copier->modules.code_version != code_version)
        worker_close(worker);
    if (worker) worker->job = job;
    if (worker || !(worker = create_worker(job))) return worker;
    shared_retain(&code_version->shared);
    worker->vm->copier->modules.code_version = code_version;
    return worker;
}

/* The host's open_worker runs after the paths are set, so that it can use `require`. */
static void prepare_state(struct worker *worker, lua_State *L) {
    const struct workers *workers = worker->hub->workers;
    const struct code_version *code_version = worker->vm->copier->modules.code_version;
    int top = lua_gettop(L);
    vm_push_kept(worker->vm, L, KEPT_PACKAGE);
    lua_pushstring(L, code_version->path);
    lua_setfield(L, -2, "path");
    lua_pushstring(L, code_version->cpath);
    lua_setfield(L, -2, "cpath");
    lua_settop(L, top);
    libraries_remove(worker->vm, L, code_version->missing);
    if (workers->open_worker) workers->open_worker(workers->user, L);
    lua_settop(L, top);
    patches_watch(worker->vm, L);
    worker->prepared = true;
}

static void seed_job(struct vm *vm, lua_State *L) {
    random_seed(vm, L, CONTAINER_OF(vm->heap, struct worker, heap)->seed);
}

/* A job that never reaches the globals or a module can neither draw a random number nor patch anything. So
 * the seeding waits for `on_reach`, and if that is still set at the end, worker_inspect skips its search. */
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
