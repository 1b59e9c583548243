/* Taking a snapshot, restoring it and freeing it. */
#include "lua/jobs/jobs.h"
#include "lua/kinds/host.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/turn.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "parts/rewind/rewind.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A buffer to which a snapshot holds a counted reference. */
struct saved_buffer {
    struct corort_buffer *buffer;
    bool frozen;
    bool has_bytes; /* They are in the image, where each buffer begins a line. */
};

/* All that one take has saved. The image has the arena, the host's state and the bytes of buffers. */
struct capture {
    struct images *images; /* The runtime's, or a snapshot's own. */
    struct image *image;
    struct saved_buffer *buffers; /* This and the next two lie in one block. They are NULL once released. */
    struct result_list *results;
    struct userdata_list *userdata;
    size_t buffer_count, host_size;
    size_t size;      /* All its bytes, shared or not. */
    uint32_t reloads; /* The modules' count of reloads. */
    uint64_t loop;    /* What current_loop gave. */
};

struct corort_snapshot {
    struct list link;  /* In rewind.snapshots or rewind.freed_snapshots. */
    struct corort *rt; /* NULL once the runtime is gone. */
    struct hub *hub;
    bool charged; /* Its memory counts against the limit. */
    struct capture capture;
    struct images own_images;
    /* This has the capture's lists. A host's snapshot may be overwritten, so it has room for them twice. */
    char *block;
    size_t capacity;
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

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

/* ---- Buffers ---- */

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

static size_t count_shares(const struct vm *vm) {
    size_t count = 0;
    for (lua_pushnil(vm->store); next_share(vm);) count++;
    return count;
}

static void release_shares(const struct vm *vm) {
    lua_pushnil(vm->store);
    for (const struct share *share; (share = next_share(vm));) shared_release(share->object);
}

static void retain_buffers(const struct capture *capture) {
    for (size_t i = 0; i < capture->buffer_count; i++) shared_retain(&capture->buffers[i].buffer->shared);
}

/* The large buffers come first, so that they keep their places in the images while small ones come and go. */
static int compare_buffers(const void *first, const void *second) {
    const struct corort_buffer *a = ((const struct saved_buffer *)first)->buffer,
                               *b = ((const struct saved_buffer *)second)->buffer;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* The bytes of a frozen buffer stay as they are, unless a restore thaws it. */
static void list_buffers(const struct vm *vm, struct capture *capture) {
    lua_pushnil(vm->store);
    for (const struct share *share; (share = next_share(vm));) {
        struct corort_buffer *buffer = CONTAINER_OF(share->object, struct corort_buffer, shared);
        bool frozen = atomic_load(&buffer->frozen);
        buffer->may_thaw |= !frozen;
        capture->buffers[capture->buffer_count++] = (struct saved_buffer){buffer, frozen, buffer->may_thaw};
    }
    qsort(capture->buffers, capture->buffer_count, sizeof *capture->buffers, compare_buffers);
    retain_buffers(capture);
}

/* ---- Images ---- */

/* The state of copying one capture into an image, or out of one. */
struct copying {
    struct corort *rt;
    struct arena *arena;
    struct capture *capture;
    struct take *take; /* NULL when copying out. */
};

static void copy_range(struct copying *copying, enum region region, size_t offset, void *bytes, size_t size) {
    if (copying->take) {
        images_put(copying->take, region, offset, bytes, size);
        copying->capture->size += size;
    } else {
        images_get(copying->capture->images, region, offset, bytes, size);
    }
}

static const void *look_at_arena(void *user, size_t offset) {
    const struct copying *copying = user;
    return copying->take ? (char *)copying->arena + offset
                         : images_find(copying->capture->images, REGION_ARENA, offset);
}

static void copy_from_arena(void *user, size_t offset, size_t size) {
    struct copying *copying = user;
    copy_range(copying, REGION_ARENA, offset, (char *)copying->arena + offset, size);
}

static void copy_arena(struct copying *copying) {
    arena_walk(copying->arena, &(struct arena_visitor){look_at_arena, copy_from_arena, copying});
}

static void copy_host_and_buffers(struct copying *copying) {
    const struct capture *capture = copying->capture;
    copy_range(copying, REGION_HOST, 0, rewind_of(copying->rt)->host_state, capture->host_size);
    for (size_t i = 0, offset = 0; i < capture->buffer_count; i++) {
        struct corort_buffer *buffer = capture->buffers[i].buffer;
        if (!capture->buffers[i].has_bytes) continue;
        copy_range(copying, REGION_BUFFERS, offset, buffer->bytes, buffer->size);
        offset += round_up(buffer->size, IMAGE_LINE);
    }
}

static void put_contents(struct take *take, void *user) {
    struct copying *copying = user;
    copying->take = take;
    copying->capture->size = 0;
    copy_arena(copying);
    copy_host_and_buffers(copying);
}

/* Returns false if there is no memory. */
static bool take_image(struct corort *rt, struct capture *capture, struct image *replaced, bool charged) {
    struct copying copying = {.rt = rt, .arena = arena_of_heap(rt->vm.heap), .capture = capture};
    return (capture->image = images_take(capture->images, replaced, charged, put_contents, &copying));
}

static struct copying restore_arena(struct corort *rt, struct capture *capture) {
    struct copying copying = {.rt = rt, .arena = arena_of_heap(rt->vm.heap), .capture = capture};
    images_select(capture->images, capture->image);
    copy_arena(&copying);
    finalizers_enter(rt, capture->userdata);
    return copying;
}

/* ---- Releasing ---- */

static void release_lists(struct hub *hub, struct capture *capture) {
    struct result_list *results = capture->results;
    if (capture->userdata) finalizers_release(hub, capture->userdata);
    while (capture->buffer_count) shared_release(&capture->buffers[--capture->buffer_count].buffer->shared);
    capture->userdata = NULL;
    capture->results = NULL;
    if (results) results_release(results);
}

static void release_capture(struct corort *rt, struct capture *capture) {
    images_release(capture->images, capture->image);
    capture->image = NULL;
    release_lists(rt->vm.hub, capture);
}

static void free_block(const corort_snapshot *snapshot, char *block, size_t size) {
    if (snapshot->charged && block)
        memory_free_charged(&snapshot->hub->memory, block, size);
    else
        memory_free(&snapshot->hub->memory, block, size);
}

static void destroy_snapshot(corort_snapshot *snapshot) {
    struct hub *hub = snapshot->hub;
    list_remove(&snapshot->link);
    if (snapshot->rt) release_capture(snapshot->rt, &snapshot->capture);
    free_block(snapshot, snapshot->block, snapshot->capacity);
    memory_free(&hub->memory, snapshot, sizeof *snapshot);
    hub_release(hub);
}

/* Saves the present in `images`, and visits the capture. Returns false if there is no memory. */
static bool visit_with(struct corort *rt, struct capture *capture, struct images *images) {
    lua_State *L = driver_of(rt)->thread;
    size_t size = finalizers_save(rt, NULL);
    struct capture present = {.images = images, .userdata = memory_resize(images->memory, NULL, 0, size)};
    bool has_room = present.userdata && take_image(rt, &present, NULL, false);
    if (has_room) {
        finalizers_save(rt, present.userdata);
        finalizers_leave(rt, L, present.userdata);
        retain_buffers(capture);
        restore_arena(rt, capture);
        finalizers_let_go(capture->userdata);
        finalizers_leave(rt, L, present.userdata);
        release_shares(&rt->vm);
        restore_arena(rt, &present);
        finalizers_release(rt->vm.hub, present.userdata);
        images_release(images, present.image);
    }
    memory_free(images->memory, present.userdata, size);
    return has_room;
}

static bool needs_visit(const struct capture *capture) {
    return capture->userdata && finalizers_need_visit(capture->userdata);
}

/* Makes a capture let go of its userdata, and finalizes those that exist nowhere else.
 *
 * A finalizer needs its userdata at its own address, in its own Lua state. So the present is saved, the
 * capture is restored temporarily, the finalizers run, and the present is restored. Neither the host nor any
 * script can notice this visit. Returns false, and changes nothing, if there is no memory.
 *
 * If the host's allocator refuses, the C library's is tried, because a runtime that is closing has no later
 * chance. */
static bool visit(struct corort *rt, struct capture *capture) {
    finalizers_review(rt, driver_of(rt)->thread);
    if (visit_with(rt, capture, capture->images)) return true;
    struct images others;
    images_init(&others, &(struct memory){0});
    return visit_with(rt, capture, &others);
}

/* ---- Taking ---- */

enum { SPARE_BYTES = 128, LONGEST_SHORT_RING = 16 };

/* Returns false if there is no memory. */
static bool save_host_state(struct corort *rt, struct capture *capture) {
    const corort_config *config = &rt->config;
    struct rewind *rewind = rewind_of(rt);
    size_t size = capture->host_size = config->save_state ? config->save_state(config->user, NULL, 0) : 0;
    if (size > SIZE_MAX / 4) return false;
    if (size >= rewind->host_capacity) {
        size_t capacity = size + size / 8 + 1;
        char *bytes = memory_zeroed(&rt->vm.hub->memory, capacity);
        if (!bytes) return false;
        memory_free(&rt->vm.hub->memory, rewind->host_state, rewind->host_capacity);
        rewind->host_state = bytes;
        rewind->host_capacity = capacity;
    }
    if (size) config->save_state(config->user, rewind->host_state, size);
    return true;
}

/* To copy is faster than to compare, since it reads only half as much. So the few snapshots of a short ring,
 * which are overwritten again and again, share nothing. */
static struct images *choose_images(struct corort *rt, corort_snapshot *snapshot) {
    const struct list *all = &rewind_of(rt)->snapshots;
    size_t count = 0;
    for (const struct list *link = all->next; link != all && count <= LONGEST_SHORT_RING; link = link->next)
        count++;
    if (!snapshot->capture.image || count > LONGEST_SHORT_RING) return &rewind_of(rt)->images;
    return count == 1 ? snapshot->capture.images : &snapshot->own_images;
}

/* Saves the present in a new capture, which takes the place of the snapshot's unless there is no memory. */
static bool replace_capture(struct corort *rt, corort_snapshot *snapshot, struct capture *capture) {
    struct capture old = snapshot->capture;
    list_buffers(&rt->vm, capture);
    results_save(rt, capture->results);
    finalizers_save(rt, capture->userdata);
    capture->images = choose_images(rt, snapshot);
    bool visits = needs_visit(&old), replaces = !visits && old.images == capture->images;
    if (!take_image(rt, capture, replaces ? old.image : NULL, snapshot->charged) ||
        (visits && !visit(rt, &old))) {
        release_capture(rt, capture);
        return false;
    }
    if (replaces) old.image = NULL;
    snapshot->capture = *capture;
    release_capture(rt, &old);
    return true;
}

static bool fill(struct corort *rt, corort_snapshot *snapshot) {
    struct capture capture = {.reloads = rt->vm.copier->modules.reloads, .loop = current_loop(rt)};
    if (!save_host_state(rt, &capture)) return false;
    const size_t unit = sizeof(union max_align);
    size_t results_at = round_up(count_shares(&rt->vm) * sizeof *capture.buffers, unit),
           userdata_at = round_up(results_at + results_save(rt, NULL), unit),
           size = round_up(userdata_at + finalizers_save(rt, NULL), unit);

    char *old_block = snapshot->block, *block = old_block;
    size_t old_capacity = snapshot->capacity, capacity = old_capacity;
    if (size > capacity / 2) {
        struct memory *memory = &snapshot->hub->memory;
        capacity = snapshot->charged ? size : 2 * round_up(size + size / 8 + SPARE_BYTES, unit);
        block =
            snapshot->charged ? memory_take_charged(memory, size) : memory_resize(memory, NULL, 0, capacity);
        if (!block) return false;
    }
    char *at = block == (char *)snapshot->capture.buffers ? block + capacity / 2 : block;
    capture.buffers = (void *)at;
    capture.results = (void *)(at + results_at);
    capture.userdata = (void *)(at + userdata_at);
    if (!replace_capture(rt, snapshot, &capture)) {
        if (block != old_block) free_block(snapshot, block, capacity);
        return false;
    }
    if (block != old_block) free_block(snapshot, old_block, old_capacity);
    snapshot->block = block;
    snapshot->capacity = capacity;
    snapshot->capture.size += size;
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
        images_init(&into->own_images, &hub->memory);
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

/* ---- Restoring ---- */

/* What the exempt tables hold goes round a restore as text. builtin/exempt.lua has the other half. */
struct exempt_data {
    struct vm *vm;
    char *text; /* NULL until it has been written, and if the game has no exempt table. */
    size_t size;
};

static int write_exempt_data(lua_State *L) {
    struct exempt_data *data = vm_take_context(L);
    if (builtins_push_common(data->vm, L, "exempt") != LUA_TTABLE) return 0;
    lua_getfield(L, 1, "flatten");
    lua_call(L, 0, 1);
    const char *text = lua_tolstring(L, -1, &data->size);
    if (!(data->text = memory_resize(&data->vm->hub->memory, NULL, 0, data->size))) vm_raise_memory(L);
    memcpy(data->text, text, data->size);
    return 0;
}

static int read_exempt_data(lua_State *L) {
    const struct exempt_data *data = vm_take_context(L);
    /* The snapshot may be older than the first exempt table. */
    if (builtins_push_common(data->vm, L, "exempt") != LUA_TTABLE) return 0;
    lua_getfield(L, 1, "fill");
    if (luaL_loadbufferx(L, data->text, data->size, "=exempt tables", "t") != LUA_OK) vm_raise_top(L);
    lua_call(L, 0, 1);
    lua_call(L, 1, 0);
    return 0;
}

/* Returns false, and pushes the error, if there is no memory. A game at its limit must still be able to go
 * back, so the limit does not count here. */
static bool carry_exempt_tables(lua_State *L, lua_CFunction step, struct exempt_data *data) {
    struct heap *heap = data->vm->heap;
    size_t allowance = heap->allowance;
    heap->allowance = SIZE_MAX;
    bool carried = vm_pcall(L, step, data, 0, 0);
    if (step == read_exempt_data && heap->limited_bytes > allowance) reclaim_garbage(data->vm, L);
    heap->allowance = allowance;
    return carried;
}

static void enter_capture(struct corort *rt, lua_State *L, struct capture *capture) {
    uint32_t reloads = rt->vm.copier->modules.reloads;
    finalizers_leave(rt, L, capture->userdata);
    release_shares(&rt->vm);
    retain_buffers(capture);
    struct copying copying = restore_arena(rt, capture);
    copy_host_and_buffers(&copying);
    for (size_t i = 0; i < capture->buffer_count; i++)
        atomic_store(&capture->buffers[i].buffer->frozen, capture->buffers[i].frozen);
    results_enter(rt, capture->results);
    turns_restore_hook(rt, L);
    rt->vm.copier->modules.paths_agree = false;
    if (reloads != capture->reloads) modules_start_afresh(&rt->vm);
}

corort_status snapshot_restore(struct corort *rt, const corort_snapshot *snapshot, char reason[WHERE_SIZE]) {
    lua_State *L = driver_of(rt)->thread;
    struct capture capture = snapshot->capture;
    if (snapshot->hub != rt->vm.hub) {
        (void)snprintf(reason, WHERE_SIZE, "the snapshot is another runtime's");
        return CORORT_ERROR_ARGUMENT;
    }
    if (find_blocker(rt, false, reason)) return CORORT_ERROR_STATE;
    if (capture.loop != current_loop(rt)) {
        (void)snprintf(reason, WHERE_SIZE, "the snapshot was taken outside this call of rt.run or rt.loop");
        return CORORT_ERROR_STATE;
    }
    struct exempt_data exempt = {.vm = &rt->vm};
    if (!carry_exempt_tables(L, write_exempt_data, &exempt)) {
        lua_pop(L, 1);
        return out_of_memory(reason, "restore");
    }
    corort_status status = !finalizers_adopt(rt, L)                      ? out_of_memory(reason, "restore")
                           : finalizers_refuse(capture.userdata, reason) ? CORORT_ERROR_STATE
                                                                         : CORORT_OK;
    if (status == CORORT_OK) {
        enter_capture(rt, L, &capture);
        if (exempt.text && !carry_exempt_tables(L, read_exempt_data, &exempt)) failure_report(rt, L, false);
        if (rt->config.restore_state)
            rt->config.restore_state(rt->config.user, rewind_of(rt)->host_state, capture.host_size);
        jobs_drop_unwanted(rt);
    }
    memory_free(&rt->vm.hub->memory, exempt.text, exempt.size);
    return status;
}

/* ---- Freeing ---- */

size_t corort_snapshot_size(const corort_snapshot *snapshot) {
    return snapshot ? snapshot->capture.size : 0;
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
        if (needs_visit(&snapshot->capture) && (runtime_is_in_script(rt) || !visit(rt, &snapshot->capture)))
            return;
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
    finalizers_let_go(snapshot->capture.userdata);
    list_remove(&snapshot->link);
    list_prepend(&rewind_of(rt)->freed_snapshots, &snapshot->link);
    snapshots_settle(rt);
}

void snapshots_abandon(struct corort *rt) {
    struct rewind *rewind = rewind_of(rt);
    const struct list *lists[] = {&rewind->freed_snapshots, &rewind->snapshots};
    results_repeat(rt, UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (struct list *link = lists[i]->next; link != lists[i]; link = link->next)
            results_release(snapshot_of(link)->capture.results);
}

void snapshots_close(struct corort *rt) {
    struct rewind *rewind = rewind_of(rt);
    struct list *lists[] = {&rewind->freed_snapshots, &rewind->snapshots};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        while (!list_empty(lists[i])) {
            corort_snapshot *snapshot = snapshot_of(list_pop(lists[i]));
            if (needs_visit(&snapshot->capture)) visit(rt, &snapshot->capture);
            release_capture(rt, &snapshot->capture);
            snapshot->rt = NULL;
            if (lists[i] == &rewind->freed_snapshots) destroy_snapshot(snapshot);
        }
    }
    finalizers_close(rt, driver_of(rt)->thread);
    rt->scheduler.check_generation = NULL;
    memory_free(&rt->vm.hub->memory, rewind->generations, rewind->generation_count * sizeof(uint32_t));
    memory_free(&rt->vm.hub->memory, rewind->host_state, rewind->host_capacity);
}
