#include "lua/driver/rewind/snapshot.h"

#include "lua/driver/rewind/objections.h"
#include "lua/kinds/native/tray.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "lua/vm/ties.h"

#include <stdio.h>
#include <string.h>

/* Its bytes are the host's, the buffers' and the arena's, in that order. */
struct corort_snapshot {
    struct hub *hub;
    bool charged;
    uint32_t reloads;
    char *bytes;
    size_t capacity, host_size, buffer_count, image_at, size;
};

/* A reference that the snapshot holds. The bytes of one that was not frozen follow all of these. */
struct saved_buffer {
    struct corort_buffer *buffer;
    bool frozen;
};

#define LEAVE_OUT(arena, field) arena_leave_out(arena, &(field), sizeof(field))

void snapshots_open(struct corort *rt, lua_State *L) {
    struct arena *arena = heap_arena(rt->vm.heap);
    struct driver *driver = driver_of(rt);
    ties_watch_files(L);
    /* What other threads, signal handlers and the host's own calls are using. */
    LEAVE_OUT(arena, rt->vm.guard);
    LEAVE_OUT(arena, rt->watchdog);
    LEAVE_OUT(arena, rt->quit.interrupted);
    LEAVE_OUT(arena, rt->trace);
    LEAVE_OUT(arena, rt->observed);
    arena_leave_out(arena, &driver->state, sizeof *driver - offsetof(struct driver, state));
    /* What was charged to the limit, given to workers or given to the host stays so. */
    LEAVE_OUT(arena, rt->vm.heap->allowance);
    arena_leave_out(arena, &rt->vm.copier->modules.edition, sizeof(void *));
    LEAVE_OUT(arena, rt->vm.copier->modules.reloads);
    LEAVE_OUT(arena, natives_of(rt)->last_value_id);
    LEAVE_OUT(arena, rt->scheduler.issued);
    LEAVE_OUT(arena, rt->channels_met);
}

static size_t round_up(size_t size) {
    return (size + sizeof(max_align_t) - 1) / sizeof(max_align_t) * sizeof(max_align_t);
}

static struct saved_buffer *saved_buffers(const corort_snapshot *snapshot) {
    return (void *)(snapshot->bytes + round_up(snapshot->host_size));
}

/* With a share on the store: its next, or NULL after the last. Begin with nil there. */
static struct share *next_share(const struct vm *vm) {
    while (ties_next(vm)) {
        struct share *share = lua_isboolean(vm->store, -1) ? lua_touserdata(vm->store, -2) : NULL;
        lua_pop(vm->store, 1);
        if (share && share->object) return share;
    }
    return NULL;
}

static struct corort_buffer *buffer_of(const struct share *share) {
    return CONTAINER_OF(share->object, struct corort_buffer, shared);
}

static void release_buffers(corort_snapshot *snapshot) {
    while (snapshot->buffer_count)
        shared_release(&saved_buffers(snapshot)[--snapshot->buffer_count].buffer->shared);
}

static void free_bytes(corort_snapshot *snapshot) {
    if (snapshot->charged && snapshot->bytes)
        memory_free_charged(&snapshot->hub->memory, snapshot->bytes, snapshot->capacity);
    else
        memory_free(&snapshot->hub->memory, snapshot->bytes, snapshot->capacity);
}

/* Empties it, unless there is no room. One that is used again gets some to spare. */
static bool make_room(corort_snapshot *snapshot, size_t size) {
    struct memory *memory = &snapshot->hub->memory;
    size_t capacity = snapshot->bytes ? size + size / 8 : size;
    char *bytes = size <= snapshot->capacity ? snapshot->bytes
                  : snapshot->charged        ? memory_take_charged(memory, capacity)
                                             : memory_resize(memory, NULL, 0, capacity);
    if (!bytes) return false;
    release_buffers(snapshot);
    if (bytes == snapshot->bytes) return true;
    free_bytes(snapshot);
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
    size_t image_at = round_up(round_up(host_size) + count * sizeof(struct saved_buffer) + written);
    size_t size = image_at + arena_save(heap_arena(vm->heap), pool_used_bytes, NULL);
    if (host_size > SIZE_MAX / 4 || !make_room(snapshot, size)) return false;

    snapshot->host_size = host_size;
    snapshot->image_at = image_at;
    snapshot->size = size;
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
    arena_save(heap_arena(vm->heap), pool_used_bytes, snapshot->bytes + image_at);
    return true;
}

corort_status snapshot_take(struct corort *rt, corort_snapshot **snapshot, bool charged,
                            char reason[WHERE_SIZE]) {
    struct hub *hub = rt->vm.hub;
    if (*snapshot && (*snapshot)->hub != hub) {
        (void)snprintf(reason, WHERE_SIZE, "the snapshot is another runtime's");
        return CORORT_ERROR_ARGUMENT;
    }
    if (find_objection(rt, true, reason)) return CORORT_ERROR_STATE;
    corort_snapshot *into = *snapshot;
    if (!into && (into = memory_zeroed(&hub->memory, sizeof *into))) {
        *into = (corort_snapshot){.hub = hub, .charged = charged};
        hub_retain(hub);
    }
    if (into && fill(rt, into)) {
        *snapshot = into;
        return CORORT_OK;
    }
    if (!*snapshot) snapshot_free(into);
    (void)snprintf(reason, WHERE_SIZE, "%s for a snapshot", MEMORY_ERROR);
    return CORORT_ERROR_MEMORY;
}

static void restore_buffers(const corort_snapshot *snapshot) {
    const struct saved_buffer *saved = saved_buffers(snapshot), *end = saved + snapshot->buffer_count;
    for (const char *at = (const char *)end; saved < end; saved++) {
        shared_retain(&saved->buffer->shared);
        atomic_store(&saved->buffer->frozen, saved->frozen);
        if (saved->frozen) continue;
        memcpy(saved->buffer->bytes, at, saved->buffer->size);
        at += saved->buffer->size;
    }
}

corort_status snapshot_restore(struct corort *rt, const corort_snapshot *snapshot, char reason[WHERE_SIZE]) {
    if (snapshot->hub != rt->vm.hub) {
        (void)snprintf(reason, WHERE_SIZE, "the snapshot is another runtime's");
        return CORORT_ERROR_ARGUMENT;
    }
    if (find_objection(rt, false, reason)) return CORORT_ERROR_STATE;
    uint32_t reloads = rt->vm.copier->modules.reloads;
    lua_pushnil(rt->vm.store);
    for (const struct share *share; (share = next_share(&rt->vm));) shared_release(share->object);
    restore_buffers(snapshot);
    arena_restore(heap_arena(rt->vm.heap), snapshot->bytes + snapshot->image_at,
                  snapshot->size - snapshot->image_at);
    rt->vm.copier->modules.paths_agree = false;
    if (reloads != snapshot->reloads) modules_start_afresh(&rt->vm);
    if (rt->config.restore_state)
        rt->config.restore_state(rt->config.user, snapshot->bytes, snapshot->host_size);
    return CORORT_OK;
}

size_t snapshot_size(const corort_snapshot *snapshot) {
    return snapshot->size;
}

void snapshot_free(corort_snapshot *snapshot) {
    if (!snapshot) return;
    struct hub *hub = snapshot->hub;
    release_buffers(snapshot);
    free_bytes(snapshot);
    memory_free(&hub->memory, snapshot, sizeof *snapshot);
    hub_release(hub);
}
