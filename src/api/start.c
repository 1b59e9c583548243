/* api_start, through which a host starts anything that has an owner. api.h describes the steps of a start. */
#include "api/api.h"
#include "lua/driver/driver.h"
#include "lua/kinds/host.h"
#include "lua/kinds/native/native.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"

#include <inttypes.h>

/* ---- Helpers for `make` ---- */

void start_read_options(struct start *start, lua_State *L, struct options *options) {
    *options = (struct options){.rt = start->rt,
                                .origin = {.owner = start->owner, .segment = start->segment},
                                .first = 1,
                                .last = lua_gettop(L),
                                .owner_is_fixed = true};
    if (start->options->name && lua_pushstring(L, start->options->name)) options->origin.name = lua_gettop(L);
    if (start->options->key && lua_pushstring(L, start->options->key)) options->origin.key = lua_gettop(L);
}

void start_prepare(struct start *start, lua_State *L, struct options *options) {
    start_read_options(start, L, options);
    if (!start->vacates_key) options_vacate_key(options, L);
}

struct callbacks *start_callbacks(struct start *start, lua_State *L) {
    if (!start->callbacks) start->callbacks = callbacks_make(start->rt, L, start->options);
    return start->callbacks;
}

static bool wants_callbacks(const struct start *start) {
    const corort_spawn_options *options = start->options;
    return start->needs_callbacks || options->on_end || options->release || options->locate;
}

struct callbacks *start_callbacks_if_any(struct start *start, lua_State *L) {
    return wants_callbacks(start) ? start_callbacks(start, L) : start->callbacks;
}

/* Gives the object the name, the source line and the `main` flag from the options. */
static void apply_labels(const struct start *start, lua_State *L, struct object *object) {
    corort *rt = start->rt;
    if (start->options->name && !object->name) {
        runtime_reserve(rt, L, 1);
        lua_pushstring(L, start->options->name);
        object->name = anchor_add(&rt->anchors, L);
    }
    if (start->options->file) {
        struct site site =
            site_of_line(&rt->sites, rt->vm.heap, L, start->options->file, start->options->line);
        site_retain(&rt->sites, site);
        site_release(&rt->sites, rt->vm.heap, object->site);
        object->site = site;
    }
    if (start->options->main) object->traits |= TRAIT_MAIN;
}

bool start_adopt(struct start *start, lua_State *L, bool watch) {
    corort *rt = start->rt;
    const struct handle *handle = lua_touserdata(L, -1);
    if (!handle->generation) return false;
    start->id = handle_id(handle);
    struct object *object = object_of_handle(rt, handle);
    if (object) apply_labels(start, L, object);
    if (start->options->retain) id_retain(rt, L, start->id);
    start->retained = start->options->retain;
    if (!start_callbacks_if_any(start, L)) return true;
    start->callbacks->id = start->id;
    if (watch) callbacks_watch(rt, L, start->callbacks);
    return true;
}

/* ---- Objects with spare handles ---- */

static enum type type_of_kind(enum node_kind kind) {
    return kind == NODE_NATIVE_TASK ? TYPE_HANDLE : HANDLE_TYPE(kind);
}

/* If the object ends at once, its handle is kept, so that the host can still wait for its id. An id that is
 * gone counts as done with no results, so a spare handle that says no more than that can stay a spare. */
static ALWAYS_INLINE bool begin_object(struct start *start, lua_State *L, struct options *options,
                                       struct object *object, struct handle *handle) {
    corort *rt = start->rt;
    object_pin(object);
    bool begun = start->begin(start, L, options, object, handle);
    if (UNLIKELY(object->node.flags & NODE_SETTLED) &&
        (object->node.status != STATUS_DONE || handle->pack != PACK_NONE) &&
        object_push_handle(rt, L, object))
        host_stack_keep(rt, L, HOST_STACK_ENDED);
    object_unpin(rt, object);
    return begun;
}

void start_make_object(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    struct options options;
    if (start->is_task && !start->options->defer) turn_check_depth(rt, L, "spawn");
    start_prepare(start, L, &options);
    start_callbacks_if_any(start, L);
    struct spare_handle *spare =
        vm_new(&rt->vm, L, type_of_kind(start->kind), sizeof *spare, origin_user_values(&options.origin));
    struct object *object = object_create_for(rt, L, &options.origin, start->kind, &spare->handle, 0);
    if (!object) return;
    start->id = node_id(&object->node);
    /* A name, a key or a debug hook is kept with the handle. */
    if (!options.origin.name && !options.origin.key && !rt->vm.guard.knows_hooks) {
        id_vacate_spare(rt, L, object->node.index);
        spare_handle_add(rt, L, object);
    }
    start_adopt(start, L, false);
    if (!begin_object(start, L, &options, object, &spare->handle)) vm_raise_memory(L);
}

/* Does what start_make_object does before begin_object, if all that it needs is there already. Otherwise
 * returns NULL. Never raises. */
static struct object *take_spares(struct start *start, lua_State *L, struct options *options,
                                  struct spare_handle **spare) {
    corort *rt = start->rt;
    const corort_spawn_options *given = start->options;
    struct site site;
    if (given->name || given->key || (wants_callbacks(start) && !natives_of(rt)->spare) ||
        (start->is_task && !turn_may_nest(rt)) ||
        !site_recall(&rt->sites, L, given->file, given->line, &site))
        return NULL;
    start_read_options(start, L, options);
    struct object *object =
        object_create_with_spare(rt, &options->origin, start->kind, type_of_kind(start->kind), site, spare);
    if (!object) return NULL;
    start->id = node_id(&object->node);
    (*spare)->retains = start->retained = given->retain;
    if (given->main) object->traits |= TRAIT_MAIN;
    if (start_callbacks_if_any(start, L)) start->callbacks->id = start->id;
    return object;
}

/* ---- Running a start ---- */

/* If the new object has already ended, its handle is kept, as in begin_object. */
static int make_protected(lua_State *L) {
    struct start *start = vm_take_context(L);
    (start->make ? start->make : start_make_object)(start, L);
    if (!start->begin && start->id && !id_find(start->rt, start->id))
        host_stack_keep(start->rt, L, HOST_STACK_ENDED);
    return 0;
}

/* Returns false, with the error on top, if the start fails. */
static bool make_and_begin(struct start *start, lua_State *L) {
    struct options options;
    struct spare_handle *spare;
    struct object *object = start->begin ? take_spares(start, L, &options, &spare) : NULL;
    if (!object) return vm_pcall(L, make_protected, start, start->arguments, 0);
    if (begin_object(start, L, &options, object, &spare->handle)) return true;
    vm_push_message(L, MEMORY_ERROR);
    return false;
}

static corort_status find_owner(corort *rt, corort_id id, struct object **owner) {
    *owner = id ? id_find(rt, id) : runtime_root(rt);
    if (id && !*owner) TRY(api_enter_for(rt, id, SORT_NODE, NULL));
    if (!*owner || object_is_killed(*owner))
        return api_fail(rt, CORORT_ERROR_STALE, "the owner, %" PRIu64 ", has ended", id);
    if (kind_is((*owner)->node.kind, IS_OWNER)) return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_ARGUMENT, "a %s cannot own anything: give a scope or a task",
                    object_kind_name(rt, *owner));
}

static corort_status find_owner_and_segment(struct start *start) {
    corort *rt = start->rt;
    const corort_spawn_options *options = start->options;
    TRY(api_read_segment(rt, options->segment, &start->segment));
    if (rt->quit.refusing_births) return api_fail(rt, CORORT_ERROR_STATE, "the runtime is shutting down");
    TRY(api_require(rt, !options->group || !options->owner, "give a group or an owner, and not both"));
    TRY(options->group ? api_find_group(rt, options->group, true, &start->owner)
                       : find_owner(rt, options->owner, &start->owner));
    TRY(api_require(rt, !options->key || !start->keyless, "only a task, timer, tween or promise has a key"));
    TRY(api_require(rt, !options->key || start->owner->node.kind == NODE_SCOPE,
                    "a key needs an owner that is a scope"));
    if (start->segment == SEGMENT_ANY || start->keyless) start->segment = start->owner->node.segment;
    if (start->segment == SEGMENT_ANY) start->segment = SEGMENT_UPDATE;
    return CORORT_OK;
}

/* Undoes a start that has failed. The object, if one was made, has not run yet. The host's `release` is
 * called, but not its `on_end`. */
static NOINLINE void undo_start(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    struct object *object = id_find(rt, start->id);
    if (start->callbacks) {
        start->callbacks->on_end = NULL;
        callbacks_enter(start->callbacks);
    }
    if (start->retained) id_release(rt, start->id);
    if (object) object_kill(rt, L, object);
    start->id = 0;
    if (!start->callbacks) return;
    callbacks_drop(rt, start->callbacks);
    callbacks_leave(rt, start->callbacks);
}

static corort_status launch_start(struct start *start, lua_State *L) {
    corort *rt = start->rt;
    bool first_frame =
        start->is_task && !rt->scheduler.main.frame && !driver_of(rt)->in_frame && !runtime_is_in_script(rt);
    if (first_frame) frame_begin_first(rt);
    object_pin(start->owner);
    bool made = make_and_begin(start, L);
    if (!made || !start->id) undo_start(start, L);
    object_unpin(rt, start->owner);
    /* Nothing runs in the start of a timer or a scope, unless its key makes it kill another. */
    bool is_quiet =
        start->begin && (start->kind == NODE_TIMER || start->kind == NODE_SCOPE) && !start->options->key;
    if (first_frame)
        frame_end_first(rt, driver_of(rt)->thread);
    else if (!is_quiet)
        api_leave(rt);
    if (!made) return api_fail_with_top(rt, L, start->refusal ? start->refusal : CORORT_ERROR_LIMIT);
    return start->id ? CORORT_OK : api_fail(rt, CORORT_ERROR_STALE, "its owner or its scope has ended");
}

static corort_status check_start(struct start *start, bool readable) {
    corort *rt = start->rt;
    TRY(start->refusal);
    TRY(api_enter(rt));
    TRY(api_require(rt, readable, "the options have a wrong size"));
    return find_owner_and_segment(start);
}

corort_status api_start(corort *rt, struct start *start, const corort_spawn_options *options, corort_id *id) {
    static const corort_spawn_options none = {0};
    corort_spawn_options copy; /* A callback may free the host's own. */
    bool readable = !options || READ_STRUCT(&copy, options);
    if (id) *id = 0;
    start->rt = rt;
    start->options = options && readable ? &copy : &none;
    corort_status status = check_start(start, readable);
    if (status == CORORT_OK)
        status = launch_start(start, start->L ? start->L : api_thread(rt));
    else if (start->arguments)
        lua_pop(start->L, start->arguments);
    if (status != CORORT_OK && !start->callbacks && start->options->release)
        start->options->release(start->options->user);
    if (id) *id = start->id;
    start->options = NULL;
    return status;
}
