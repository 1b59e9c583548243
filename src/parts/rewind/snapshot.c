/* Taking a snapshot, restoring it and freeing it. */
#include "lua/kinds/host.h"
#include "lua/runtime/turn.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "parts/rewind/rewind.h"

#include <stdio.h>
#include <string.h>

/* A snapshot's bytes are laid out like this:
 *
 *     | host's state | saved_buffer array | bytes of unfrozen buffers | userdata list | arena image |
 *     0                                                                 userdata_at     image_at      size */
struct corort_snapshot {
    struct list link;  /* In rewind.snapshots or rewind.freed_snapshots. */
    struct corort *rt; /* NULL once the runtime is gone. */
    struct hub *hub;
    bool charged;     /* The bytes count against the memory limit. */
    uint32_t reloads; /* The modules' count of reloads when the snapshot was taken. */
    char *bytes;
    size_t capacity, host_size, buffer_count, userdata_at, image_at, size;
};

/* A buffer to which the snapshot holds a counted reference. Its bytes are saved too, unless it was frozen. */
struct saved_buffer {
    struct corort_buffer *buffer;
    bool frozen;
};

#define LEAVE_OUT(arena, field) arena_leave_out(arena, &(field), sizeof(field))

static NOINLINE bool grow_generations(struct corort *rt) {
    struct rewind *rewind = rewind_of(rt);
    size_t before = rewind->generation_count, count = (size_t)2 * rt->scheduler.nodes.count + SLAB_CHUNK;
    uint32_t *generations = memory_resize(&rt->vm.hub->memory, rewind->generations,
                                          before * sizeof *generations, count * sizeof *generations);
    if (!generations) return false;
    memset(generations + before, 0, (count - before) * sizeof *generations);
    rewind->generations = generations;
    rewind->generation_count = count;
    return true;
}

/* A restore takes the generations of the node slots back in time. This skips the generations that were used
 * before the restore, so that no id is given out twice. */
static bool check_generation(struct scheduler *scheduler, struct node *slot) {
    struct corort *rt = CONTAINER_OF(scheduler, struct corort, scheduler);
    if (slot->index >= rewind_of(rt)->generation_count && !grow_generations(rt)) return false;
    uint32_t *last = &rewind_of(rt)->generations[slot->index];
    if (slot->generation <= *last) slot->generation = *last + 1;
    if (!(slot->generation >> NODE_GENERATION_BITS)) *last = slot->generation;
    return true;
}

void snapshots_open(struct corort *rt, lua_State *L) {
    struct arena *arena = arena_of_heap(rt->vm.heap);
    struct driver *driver = driver_of(rt);
    struct rewind *rewind = rewind_of(rt);
    finalizers_open(rt, L);
    rewind->global_state = global_state_find();
    references_open(rt, L);
    rt->scheduler.check_generation = check_generation;
    arena_leave_out(arena, &rewind->slots, sizeof *rewind - offsetof(struct rewind, slots));
    /* Other threads, signal handlers and the host's own calls are using these fields. */
    LEAVE_OUT(arena, rt->vm.guard);
    LEAVE_OUT(arena, rt->watchdog);
    LEAVE_OUT(arena, rt->quit.interrupted);
    LEAVE_OUT(arena, rt->trace);
    LEAVE_OUT(arena, rt->observed);
    arena_leave_out(arena, &driver->state, sizeof *driver - offsetof(struct driver, state));
    /* A restore cannot take back what was charged to the memory limit, or given to workers or to the host. */
    LEAVE_OUT(arena, rt->vm.heap->allowance);
    arena_leave_out(arena, &rt->vm.copier->modules.code_version, sizeof(void *));
    LEAVE_OUT(arena, rt->vm.copier->modules.reloads);
    LEAVE_OUT(arena, natives_of(rt)->next_value_id);
    LEAVE_OUT(arena, rt->channels_met);
}

static size_t round_up(size_t size) {
    return (size + sizeof(union max_align) - 1) / sizeof(union max_align) * sizeof(union max_align);
}

static struct saved_buffer *saved_buffers(const corort_snapshot *snapshot) {
    return (void *)(snapshot->bytes + round_up(snapshot->host_size));
}

/* Returns the next share among the outside references, or NULL after the last. The key of the iteration is on
 * top of the store, so the caller begins by pushing nil there. */
static struct share *next_share(const struct vm *vm) {
    while (references_next(vm->runtime)) {
        struct share *share = lua_isboolean(vm->store, -1) ? lua_touserdata(vm->store, -2) : NULL;
        lua_pop(vm->store, 1);
        if (share && share->object) return share;
    }
    return NULL;
}

static struct corort_buffer *buffer_of(const struct share *share) {
    return CONTAINER_OF(share->object, struct corort_buffer, shared);
}

static struct userdata_list *userdata_of(const corort_snapshot *snapshot) {
    return (void *)(snapshot->bytes + snapshot->userdata_at);
}

/* Releases the snapshot's userdata and buffers, but keeps its bytes for reuse. */
static void empty(corort_snapshot *snapshot) {
    if (snapshot->size) finalizers_release(snapshot->hub, userdata_of(snapshot));
    while (snapshot->buffer_count)
        shared_release(&saved_buffers(snapshot)[--snapshot->buffer_count].buffer->shared);
    snapshot->size = 0;
}

static char *allocate_bytes(const corort_snapshot *snapshot, size_t size) {
    struct memory *memory = &snapshot->hub->memory;
    return snapshot->charged ? memory_take_charged(memory, size) : memory_resize(memory, NULL, 0, size);
}

static void free_bytes(const corort_snapshot *snapshot, char *bytes, size_t size) {
    if (snapshot->charged && bytes)
        memory_free_charged(&snapshot->hub->memory, bytes, size);
    else
        memory_free(&snapshot->hub->memory, bytes, size);
}

static void destroy_snapshot(corort_snapshot *snapshot) {
    struct hub *hub = snapshot->hub;
    empty(snapshot);
    list_remove(&snapshot->link);
    free_bytes(snapshot, snapshot->bytes, snapshot->capacity);
    memory_free(&hub->memory, snapshot, sizeof *snapshot);
    hub_release(hub);
}

static void release_shares(const struct vm *vm) {
    lua_pushnil(vm->store);
    for (const struct share *share; (share = next_share(vm));) shared_release(share->object);
}

static void retain_buffers(const corort_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->buffer_count; i++)
        shared_retain(&saved_buffers(snapshot)[i].buffer->shared);
}

static void restore_image(struct corort *rt, const corort_snapshot *snapshot) {
    arena_restore(arena_of_heap(rt->vm.heap), snapshot->bytes + snapshot->image_at,
                  snapshot->size - snapshot->image_at);
    finalizers_enter(rt, userdata_of(snapshot));
}

/* Sets the offsets and the size for a snapshot of the present, in which `before` bytes precede the userdata
 * list. */
static void lay_out(struct corort *rt, corort_snapshot *layout, size_t before) {
    layout->userdata_at = round_up(before);
    layout->image_at = round_up(layout->userdata_at + finalizers_save(rt, NULL));
    layout->size = layout->image_at + arena_save(arena_of_heap(rt->vm.heap), pool_used_bytes, NULL);
}

static void save_image(struct corort *rt, corort_snapshot *snapshot) {
    finalizers_save(rt, userdata_of(snapshot));
    arena_save(arena_of_heap(rt->vm.heap), pool_used_bytes, snapshot->bytes + snapshot->image_at);
}

/* Makes a snapshot let go of its userdata, and finalizes those that exist nowhere else.
 *
 * A finalizer needs its userdata at its own address, in its own Lua state. So the present is saved, the
 * snapshot is restored temporarily, the finalizers run, and the present is restored. Neither the host nor any
 * script can notice this visit. Returns false, and changes nothing, if there is no memory.
 *
 * If the host's allocator refuses, the copy of the present goes on pages from the system, as the arena does,
 * because a runtime that is closing has no later chance. */
static bool visit(struct corort *rt, corort_snapshot *snapshot) {
    lua_State *L = driver_of(rt)->thread;
    corort_snapshot present = {.hub = rt->vm.hub};
    finalizers_review(rt, L);
    lay_out(rt, &present, 0);
    size_t capacity = present.size;
    char *allocated = allocate_bytes(&present, capacity);
    size_t mapped = (capacity / HUGE_PAGE_SIZE + 1) * HUGE_PAGE_SIZE;
    if (!(present.bytes = allocated ? allocated : platform_map(mapped))) return false;
    save_image(rt, &present);

    finalizers_leave(rt, L, userdata_of(&present));
    retain_buffers(snapshot);
    restore_image(rt, snapshot);
    finalizers_let_go(userdata_of(snapshot));
    finalizers_leave(rt, L, userdata_of(&present));
    release_shares(&rt->vm);
    restore_image(rt, &present);

    empty(&present);
    if (allocated)
        free_bytes(&present, allocated, capacity);
    else
        platform_unmap(present.bytes, mapped);
    return true;
}

static bool needs_visit(const corort_snapshot *snapshot) {
    return snapshot->size && finalizers_need_visit(userdata_of(snapshot));
}

/* Empties a snapshot and gives it at least `size` bytes. A reused snapshot that must grow gets some spare
 * capacity. Returns false, and leaves the snapshot as it was, if there is no memory. */
static bool empty_and_make_room(struct corort *rt, corort_snapshot *snapshot, size_t size) {
    bool grows = size > snapshot->capacity;
    size_t capacity = snapshot->bytes ? size + size / 8 : size;
    char *bytes = grows ? allocate_bytes(snapshot, capacity) : NULL;
    if (grows && !bytes) return false;
    if (needs_visit(snapshot) && !visit(rt, snapshot)) {
        free_bytes(snapshot, bytes, capacity);
        return false;
    }
    empty(snapshot);
    if (!grows) return true;
    free_bytes(snapshot, snapshot->bytes, snapshot->capacity);
    snapshot->bytes = bytes;
    snapshot->capacity = capacity;
    return true;
}

static bool fill(struct corort *rt, corort_snapshot *snapshot) {
    const struct vm *vm = &rt->vm;
    const corort_config *config = &rt->config;
    size_t host_size = config->save_state ? config->save_state(config->user, NULL, 0) : 0, count = 0,
           written = 0;
    lua_pushnil(vm->store);
    for (const struct share *share; (share = next_share(vm)); count++)
        written += atomic_load(&buffer_of(share)->frozen) ? 0 : buffer_of(share)->size;
    corort_snapshot layout;
    lay_out(rt, &layout, round_up(host_size) + count * sizeof(struct saved_buffer) + written);
    if (host_size > SIZE_MAX / 4 || !empty_and_make_room(rt, snapshot, layout.size)) return false;

    snapshot->host_size = host_size;
    snapshot->userdata_at = layout.userdata_at;
    snapshot->image_at = layout.image_at;
    snapshot->size = layout.size;
    snapshot->reloads = vm->copier->modules.reloads;
    if (host_size) config->save_state(config->user, snapshot->bytes, host_size);
    char *at = (char *)(saved_buffers(snapshot) + count);
    lua_pushnil(vm->store);
    for (const struct share *share; (share = next_share(vm));) {
        struct saved_buffer saved = {buffer_of(share), atomic_load(&buffer_of(share)->frozen)};
        shared_retain(share->object);
        saved_buffers(snapshot)[snapshot->buffer_count++] = saved;
        if (!saved.frozen)
            at = (char *)memcpy(at, saved.buffer->bytes, saved.buffer->size) + saved.buffer->size;
    }
    save_image(rt, snapshot);
    return true;
}

static corort_status out_of_memory(char reason[WHERE_SIZE], const char *purpose) {
    (void)snprintf(reason, WHERE_SIZE, "%s for a %s", MEMORY_ERROR, purpose);
    return CORORT_ERROR_MEMORY;
}

corort_status snapshot_take(struct corort *rt, corort_snapshot **snapshot, bool charged,
                            char reason[WHERE_SIZE]) {
    struct hub *hub = rt->vm.hub;
    if (*snapshot && (*snapshot)->hub != hub) {
        (void)snprintf(reason, WHERE_SIZE, "the snapshot is another runtime's");
        return CORORT_ERROR_ARGUMENT;
    }
    if (find_blocker(rt, true, reason)) return CORORT_ERROR_STATE;
    if (!finalizers_adopt(rt, driver_of(rt)->thread)) return out_of_memory(reason, "snapshot");
    corort_snapshot *into = *snapshot;
    if (!into) {
        if (!(into = memory_zeroed(&hub->memory, sizeof *into))) return out_of_memory(reason, "snapshot");
        *into = (corort_snapshot){.rt = rt, .hub = hub, .charged = charged};
        list_append(&rewind_of(rt)->snapshots, &into->link);
        hub_retain(hub);
    }
    if (!fill(rt, into)) {
        if (!*snapshot) destroy_snapshot(into);
        return out_of_memory(reason, "snapshot");
    }
    *snapshot = into;
    finalizers_run_released(rt, driver_of(rt)->thread);
    return CORORT_OK;
}

static void restore_buffers(const corort_snapshot *snapshot) {
    const struct saved_buffer *saved = saved_buffers(snapshot), *end = saved + snapshot->buffer_count;
    for (const char *at = (const char *)end; saved < end; saved++) {
        atomic_store(&saved->buffer->frozen, saved->frozen);
        if (saved->frozen) continue;
        memcpy(saved->buffer->bytes, at, saved->buffer->size);
        at += saved->buffer->size;
    }
}

corort_status snapshot_restore(struct corort *rt, const corort_snapshot *snapshot, char reason[WHERE_SIZE]) {
    lua_State *L = driver_of(rt)->thread;
    if (snapshot->hub != rt->vm.hub) {
        (void)snprintf(reason, WHERE_SIZE, "the snapshot is another runtime's");
        return CORORT_ERROR_ARGUMENT;
    }
    if (find_blocker(rt, false, reason)) return CORORT_ERROR_STATE;
    if (!finalizers_adopt(rt, L)) return out_of_memory(reason, "restore");
    if (finalizers_refuse(userdata_of(snapshot), reason)) return CORORT_ERROR_STATE;

    uint32_t reloads = rt->vm.copier->modules.reloads;
    finalizers_leave(rt, L, userdata_of(snapshot));
    release_shares(&rt->vm);
    retain_buffers(snapshot);
    restore_buffers(snapshot);
    restore_image(rt, snapshot);
    turns_restore_hook(rt, L);
    rt->vm.copier->modules.paths_agree = false;
    if (reloads != snapshot->reloads) modules_start_afresh(&rt->vm);
    if (rt->config.restore_state)
        rt->config.restore_state(rt->config.user, snapshot->bytes, snapshot->host_size);
    return CORORT_OK;
}

size_t corort_snapshot_size(const corort_snapshot *snapshot) {
    return snapshot ? snapshot->size : 0;
}

static corort_snapshot *snapshot_of(struct list *link) {
    return CONTAINER_OF(link, corort_snapshot, link);
}

void snapshots_settle(struct corort *rt) {
    lua_State *L = RELAXED_LOAD(rt->vm.guard.active);
    struct list *freed = &rewind_of(rt)->freed_snapshots;
    if (vm_is_in_finalizer(&rt->vm, L) || !lua_checkstack(L, LUA_MINSTACK)) return;
    while (!list_empty(freed)) {
        corort_snapshot *snapshot = snapshot_of(freed->next);
        /* A visit must not happen while a script runs, because a signal handler may look at the script's
         * coroutine. */
        if (needs_visit(snapshot) && (runtime_is_in_script(rt) || !visit(rt, snapshot))) return;
        destroy_snapshot(snapshot);
    }
    finalizers_run_released(rt, L);
}

void corort_snapshot_free(corort_snapshot *snapshot) {
    if (!snapshot) return;
    struct corort *rt = snapshot->rt;
    if (!rt) {
        destroy_snapshot(snapshot);
        return;
    }
    finalizers_let_go(userdata_of(snapshot));
    list_remove(&snapshot->link);
    list_prepend(&rewind_of(rt)->freed_snapshots, &snapshot->link);
    snapshots_settle(rt);
}

void snapshots_close(struct corort *rt) {
    struct rewind *rewind = rewind_of(rt);
    struct list *lists[] = {&rewind->freed_snapshots, &rewind->snapshots};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        while (!list_empty(lists[i])) {
            corort_snapshot *snapshot = snapshot_of(list_pop(lists[i]));
            if (needs_visit(snapshot)) visit(rt, snapshot);
            finalizers_release(snapshot->hub, userdata_of(snapshot));
            snapshot->rt = NULL;
            if (lists[i] == &rewind->freed_snapshots) destroy_snapshot(snapshot);
        }
    }
    finalizers_close(rt, driver_of(rt)->thread);
    rt->scheduler.check_generation = NULL;
    memory_free(&rt->vm.hub->memory, rewind->generations, rewind->generation_count * sizeof(uint32_t));
}
