/* rt.snapshot, rt.restore, rt.discard and rt.snapshots.
 *
 * A task that asks for a snapshot or a restore makes a request, and waits for the request's own signal.
 * Requests are served when the frame has ended. A snapshot is taken before the signal fires, so after a
 * restore the same signal can fire again. */
#include "lua/kinds/kinds.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/words.h"
#include "lua/share/copier.h"
#include "parts/input/input.h"
#include "parts/rewind/rewind.h"

#include <string.h>

/* A request is a table with these elements. A request for a snapshot has only the signal. */
enum { REQUEST_SIGNAL = 1, REQUEST_ID, REQUEST_VALUES, REQUEST_PACK };
/* The list of requests has the request that is being served at this index. So after a restore, this index has
 * the request that took the snapshot. */
enum { BEING_SERVED = 0 };
enum { SHARE_LEFT_TO_THE_GAME = 16 }; /* Snapshots leave one part in so many of the memory limit. */

struct checkpoint {
    lua_Integer id;
    corort_snapshot *snapshot;
    uint64_t loop;
};

static struct checkpoint *find_checkpoint(const struct checkpoints *all, lua_Integer id) {
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all->list[middle].id == id) return &all->list[middle];
        if (all->list[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* The state of serving one request. */
struct service {
    struct corort *rt;
    bool found, restores;
    lua_Integer id;
    struct message *values; /* The real input (see input.h), then the values given to rt.restore. */
    char reason[WHERE_SIZE];
};

/* Returns true if a task is still waiting for the request on top. */
static bool is_awaited(const struct corort *rt, lua_State *L) {
    lua_rawgeti(L, -1, REQUEST_SIGNAL);
    const struct list *waiters = wait_find_list(rt, WAIT_SIGNAL, lua_touserdata(L, -1), TYPE_SIGNAL);
    lua_pop(L, 1);
    return !list_empty(waiters);
}

/* Takes the first awaited request for a restore, or for a snapshot, out of the list and pushes it. Returns
 * false if there is none. */
static bool take_request(struct corort *rt, lua_State *L, int list, bool restores) {
    for (lua_Integer i = 1; i <= rewind_of(rt)->requests; i++, lua_pop(L, 1)) {
        if (lua_rawgeti(L, list, i) != LUA_TTABLE || !is_awaited(rt, L) ||
            (lua_rawlen(L, -1) > 1) != restores)
            continue;
        lua_pushboolean(L, false);
        lua_rawseti(L, list, i);
        return true;
    }
    return false;
}

/* A message refers to a frozen buffer without copying it, but the restore may write to that buffer. So the
 * message gets copies. */
static void copy_frozen_buffers(struct hub *hub, lua_State *L, struct message *message) {
    for (size_t i = 0; i < message->shared_count; i++) {
        if (message->shared[i]->kind != SHARED_BUFFER) continue;
        const struct corort_buffer *original = CONTAINER_OF(message->shared[i], struct corort_buffer, shared);
        struct corort_buffer *copy = buffer_create(hub, original->bytes, original->size);
        if (!copy) vm_raise_memory(L);
        atomic_store(&copy->frozen, true);
        shared_release(message->shared[i]);
        message->shared[i] = &copy->shared;
    }
}

/* Chooses the next request. For a restore, it also copies the values that must survive out of the arena. */
static int prepare(lua_State *L) {
    struct service *service = vm_take_context(L);
    struct corort *rt = service->rt;
    vm_push_kept(&rt->vm, L, rewind_of(rt)->slots.requests);
    /* Restores are served first, or a snapshot could contain a pending restore. */
    service->restores = take_request(rt, L, 1, true);
    if (!service->restores && !take_request(rt, L, 1, false)) return 0;
    lua_pushvalue(L, 2);
    lua_rawseti(L, 1, BEING_SERVED);
    service->found = true;
    if (!service->restores) return 0;
    lua_rawgeti(L, 2, REQUEST_ID);
    lua_rawgeti(L, 2, REQUEST_PACK);
    service->id = lua_tointeger(L, 3);
#if CORORT_WITH_INPUT
    input_push_real(rt, L);
#else
    lua_pushnil(L);
#endif
    lua_rawgeti(L, 2, REQUEST_VALUES);
    int count = 1 + vm_unpack(L, (enum pack)lua_tointeger(L, 4));
    service->values = copy_encode(&rt->vm, L, 5, count, "argument", 1);
    copy_frozen_buffers(rt->vm.hub, L, service->values);
    return 0;
}

/* Fires the signal of the request at BEING_SERVED, with the results or the reason for a refusal. */
static int answer(lua_State *L) {
    const struct service *service = vm_take_context(L);
    struct corort *rt = service->rt;
    vm_push_kept(&rt->vm, L, rewind_of(rt)->slots.requests);
    lua_rawgeti(L, 1, BEING_SERVED);
    lua_rawgeti(L, 2, REQUEST_SIGNAL);
    lua_replace(L, 1);
    lua_settop(L, 1);
    if (service->reason[0]) {
        lua_pushnil(L);
        lua_pushstring(L, service->reason);
    } else if (service->values) {
        copy_decode(&rt->vm, L, service->values, false);
#if CORORT_WITH_INPUT
        lua_pushvalue(L, 2);
        input_set_real(rt, L);
#endif
        lua_pushinteger(L, service->id);
        lua_replace(L, 2);
    } else {
        lua_pushinteger(L, service->id);
    }
    signal_fire(rt, L);
    return 0;
}

static void take_checkpoint(struct service *service) {
    struct corort *rt = service->rt;
    struct checkpoints *all = &rewind_of(rt)->checkpoints;
    if (all->count == all->capacity) {
        size_t capacity = 2 * all->capacity + 8;
        struct checkpoint *list = memory_resize(&rt->vm.hub->memory, all->list, all->capacity * sizeof *list,
                                                capacity * sizeof *list);
        if (!list) {
            words_add(service->reason, "%s for a snapshot", MEMORY_ERROR);
            return;
        }
        all->list = list;
        all->capacity = capacity;
    }
    corort_snapshot *snapshot = NULL;
    if (snapshot_take(rt, &snapshot, true, service->reason) != CORORT_OK) return;
    /* A snapshot may take very little, so a long history would otherwise starve the game before it is
     * refused. */
    struct memory *memory = &rt->vm.hub->memory;
    if (atomic_load(&memory->charged) > memory->limit - memory->limit / SHARE_LEFT_TO_THE_GAME) {
        corort_snapshot_free(snapshot);
        words_add(service->reason, "%s for a snapshot", MEMORY_ERROR);
        return;
    }
    all->list[all->count++] = (struct checkpoint){service->id = ++all->last_id, snapshot, current_loop(rt)};
}

static void restore_checkpoint(struct service *service) {
    const struct checkpoint *checkpoint = find_checkpoint(&rewind_of(service->rt)->checkpoints, service->id);
    if (checkpoint)
        snapshot_restore(service->rt, checkpoint->snapshot, service->reason);
    else if (!find_blocker(service->rt, false, service->reason))
        words_add(service->reason, "there is no snapshot %lld", (long long)service->id);
}

/* Fails the waiting task with the error on top. A task that cannot even be told the result must not wait for
 * ever. */
static void fail_waiter(struct corort *rt, lua_State *L) {
    lua_State *store = rt->vm.store;
    lua_rawgeti(store, rewind_of(rt)->slots.requests, BEING_SERVED);
    lua_rawgeti(store, -1, REQUEST_SIGNAL);
    struct list *waiters = wait_find_list(rt, WAIT_SIGNAL, lua_touserdata(store, -1), TYPE_SIGNAL);
    lua_pop(store, 2);
    if (list_empty(waiters))
        failure_report(rt, L, false);
    else
        object_fail(rt, L, object_of(node_of_link(waiters->next)));
}

static void forget_requests(struct corort *rt) {
    for (; rewind_of(rt)->requests; rewind_of(rt)->requests--) {
        lua_pushboolean(rt->vm.store, false);
        lua_rawseti(rt->vm.store, rewind_of(rt)->slots.requests, rewind_of(rt)->requests);
    }
}

/* Returns false if there was no request to serve. */
static bool serve_one(struct corort *rt, lua_State *L) {
    struct service service = {.rt = rt};
    bool served = turn_call_c_function(rt, L, rt->nobody, prepare, &service, 0);
    if (served && service.found) {
        if (L != driver_of(rt)->thread && !current_loop(rt) && rt->config.rewindable)
            words_add(service.reason, FRAMES_FROM_LUA);
        else
            (service.restores ? restore_checkpoint : take_checkpoint)(&service);
        served = turn_call_c_function(rt, L, rt->nobody, answer, &service, 0);
    }
    message_free(rt->vm.hub, service.values);
    if (!served) {
        if (service.found)
            fail_waiter(rt, L);
        else
            failure_report(rt, L, false); /* The request is tried again after the next frame. */
    }
    if (served && !service.found) forget_requests(rt);
    return service.found;
}

NOINLINE void requests_serve(struct corort *rt, lua_State *L) {
    while (serve_one(rt, L)) continue;
}

void requests_end_loop(struct corort *rt) {
    struct checkpoints *all = &rewind_of(rt)->checkpoints;
    while (all->count && all->list[all->count - 1].loop)
        corort_snapshot_free(all->list[--all->count].snapshot);
}

void requests_close(struct corort *rt) {
    struct checkpoints *all = &rewind_of(rt)->checkpoints;
    while (all->count) corort_snapshot_free(all->list[--all->count].snapshot);
    memory_free(&rt->vm.hub->memory, all->list, all->capacity * sizeof *all->list);
}

/* Adds the request on top to the list, and makes the calling task wait for it. */
static int ask(struct corort *rt, lua_State *L, const char *what) {
    struct object *task = task_that_can_wait(rt, L);
    if (!task) wait_refuse(rt, L, what);
    vm_push_kept(&rt->vm, L, rewind_of(rt)->slots.requests);
    signal_push(rt, L, what);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -4, REQUEST_SIGNAL);
    /* The element BEING_SERVED is made now, because making it may fail for lack of memory. */
    lua_pushboolean(L, false);
    lua_rawseti(L, -3, BEING_SERVED);
    lua_pushvalue(L, -3);
    lua_rawseti(L, -3, rewind_of(rt)->requests + 1);
    rewind_of(rt)->requests++;
    return wait_in_call(rt, L, task, wait_begin_as(rt, L, task, WAIT_SIGNAL));
}

static int rt_snapshot(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_newtable(L);
    return ask(rt, L, "rt.snapshot");
}

static int decode_values(lua_State *L) {
    const struct message *message = vm_take_context(L);
    return copy_decode(vm_find(L), L, message, false);
}

static lua_Integer check_id(lua_State *L) {
    if (lua_type(L, 1) != LUA_TNUMBER) vm_raise_type(L, 1, "snapshot id");
    return luaL_checkinteger(L, 1);
}

/* The values are copied now, so that a value that cannot be copied raises here, and later changes have no
 * effect. */
static int rt_restore(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_Integer id = check_id(L);
    struct message *message = copy_encode(&rt->vm, L, 2, lua_gettop(L) - 1, "argument", 2);
    lua_settop(L, 0);
    bool copied = vm_pcall(L, decode_values, message, 0, LUA_MULTRET);
    message_free(rt->vm.hub, message);
    if (!copied) vm_raise_top(L);
    vm_need_stack(L, LUA_MINSTACK);
    enum pack pack = vm_pack(L, lua_gettop(L));
    lua_createtable(L, REQUEST_PACK, 0);
    lua_insert(L, 1);
    lua_rawseti(L, 1, REQUEST_VALUES);
    lua_pushinteger(L, id);
    lua_rawseti(L, 1, REQUEST_ID);
    lua_pushinteger(L, pack);
    lua_rawseti(L, 1, REQUEST_PACK);
    return ask(rt, L, "rt.restore");
}

static int rt_discard(lua_State *L) {
    struct checkpoints *all = &rewind_of(runtime_check(L))->checkpoints;
    struct checkpoint *checkpoint = find_checkpoint(all, check_id(L));
    lua_pushboolean(L, checkpoint != NULL);
    if (!checkpoint) return 1;
    corort_snapshot *snapshot = checkpoint->snapshot;
    memmove(checkpoint, checkpoint + 1, (size_t)(all->list + --all->count - checkpoint) * sizeof *checkpoint);
    corort_snapshot_free(snapshot);
    return 1;
}

static int rt_snapshots(lua_State *L) {
    const struct checkpoints *all = &rewind_of(runtime_check(L))->checkpoints;
    lua_createtable(L, (int)all->count, 0);
    for (size_t i = 0; i < all->count; i++) {
        lua_pushinteger(L, all->list[i].id);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

const luaL_Reg REWIND_FUNCTIONS[] = {{"snapshot", rt_snapshot},
                                     {"restore", rt_restore},
                                     {"discard", rt_discard},
                                     {"snapshots", rt_snapshots},
                                     {NULL, NULL}};
