#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"
#include "scheduler/tree.h"

#include <string.h>

/* ---- Keys ---- */

struct object *object_with_key(const struct corort *rt, lua_State *L, const struct origin *origin) {
    if (!origin->owner || !origin->owner->body) return NULL;
    anchor_push(&rt->anchors, L, origin->owner->body);
    lua_pushvalue(L, origin->key);
    struct object *earlier = lua_rawget(L, -2) == LUA_TNIL ? NULL : object_at(rt, L, -1);
    lua_pop(L, 2);
    return earlier;
}

NOINLINE bool object_vacate_key(struct corort *rt, lua_State *L, const struct origin *origin) {
    struct object *earlier = object_with_key(rt, L, origin);
    if (earlier) object_kill(rt, L, earlier);
    return earlier;
}

void scope_push_keys(struct corort *rt, lua_State *L, struct object *scope) {
    if (!scope->body) {
        runtime_reserve(rt, L, 1);
        lua_newtable(L);
        lua_getmetatable(rt->vm.store, KEPT_LOOSE);
        lua_xmove(rt->vm.store, L, 1);
        lua_setmetatable(L, -2);
        scope->body = anchor_add(&rt->anchors, L);
    }
    anchor_push(&rt->anchors, L, scope->body);
}

/* Makes the entry for the key now, so that object_take_key needs no memory. The scope's table of keys is its
 * `body`, and has weak values. If another handle has the key, the new handle on top keeps that handle in its
 * first user value until take_key. */
static NOINLINE void reserve_key(struct corort *rt, lua_State *L, const struct origin *origin) {
    int handle = lua_gettop(L);
    scope_push_keys(rt, L, origin->owner);
    lua_pushvalue(L, origin->key);
    lua_rawget(L, -2);
    lua_setiuservalue(L, handle, 1);
    lua_pushvalue(L, origin->key);
    if (lua_getiuservalue(L, handle, 1) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_pushvalue(L, handle);
    }
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

static NOINLINE bool take_key(struct corort *rt, lua_State *L, const struct origin *origin,
                              struct object *object) {
    object->traits |= TRAIT_KEYED;
    anchor_push(&rt->anchors, L, origin->owner->body);
    lua_pushvalue(L, origin->key);
    lua_pushvalue(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    struct object *earlier = lua_getiuservalue(L, -1, 1) == LUA_TNIL ? NULL : object_at(rt, L, -1);
    lua_pop(L, 1);
    lua_pushnil(L);
    lua_setiuservalue(L, -2, 1);
    if (!earlier) return true;
    object_pin(object);
    object_kill(rt, L, earlier);
    bool active = object_is_active(object);
    object_unpin(rt, object);
    return active;
}

bool object_take_key(struct corort *rt, lua_State *L, const struct origin *origin, struct object *object) {
    return LIKELY(!origin->key) || take_key(rt, L, origin, object);
}

/* ---- Making objects ---- */

static struct object *add_node(struct corort *rt, struct object *owner, enum node_kind kind,
                               enum segment segment) {
    struct object *object = object_of(node_create(&rt->scheduler, &owner->node, kind, segment));
    if (UNLIKELY(!object)) return NULL;
    object->wait = WAIT_NONE;
    object->traits = 0;
    object->since = object_stamp(object);
    memset(object->own, 0, sizeof object->own[0]);
    object->site = (struct site){0};
    return object;
}

struct object *object_create_hidden(struct corort *rt, struct object *owner, enum node_kind kind) {
    return add_node(rt, owner, kind, owner->node.segment);
}

static bool is_at_task_limit(const struct corort *rt) {
    return scheduler_count(&rt->scheduler, IS_TASK) >= rt->scheduler.settings.max_tasks;
}

static void check_task_limit(const struct corort *rt, lua_State *L) {
    if (UNLIKELY(is_at_task_limit(rt)))
        vm_raise(L, "too many tasks: max_tasks is %I (rt.configure can raise it)",
                 (lua_Integer)rt->scheduler.settings.max_tasks);
}

/* Reports that the handle on top was born cancelled. It reports nothing during a quit that refuses all
 * births, or inside rt.on_error, where one report would lead to the next. */
static NOINLINE void report_born_cancelled(struct corort *rt, lua_State *L) {
    if (rt->quit.refusing_births || rt->reports->in_on_error) return;
    tombstone_push(rt, L, lua_gettop(L));
    failure_wrap(rt, L, rt->context.self, L);
    failure_track(rt, L);
    lua_pop(L, 1);
}

/* The handle's status starts as done, so that object_end_unnoticed need not touch the handle. Any other end
 * sets it. */
static ALWAYS_INLINE void identify(struct corort *rt, struct object *object, struct handle *handle,
                                   struct site site) {
    object->site = site.source ? site : rt->context.self->site;
    site_retain(&rt->sites, object->site);
    *handle = (struct handle){object->node.index, STATUS_DONE, object->node.generation, PACK_NONE, HEAD_NONE};
}

struct object *object_create_for(struct corort *rt, lua_State *L, const struct origin *origin,
                                 enum node_kind kind, struct handle *handle, uint32_t anchors) {
    *handle = (struct handle){.status = STATUS_CANCELLED};
    /* Cleanups that start and kill more tasks with such cleanups must not keep the program from ending. */
    if (UNLIKELY(rt->quit.due) && endings_are_deepest(rt)) rt->quit.refusing_births = true;
    if (UNLIKELY(!origin->owner || object_is_killed(origin->owner) || rt->quit.refusing_births)) {
        name_keep(L, origin->name, HANDLE_NAME);
        tombstone_write_at_birth(rt, L, origin->name, kind);
        if (rt->reports->of_born_cancelled) report_born_cancelled(rt, L);
        return NULL;
    }
    guard_check_start(&rt->vm.guard, L);
    if (kind_is(kind, IS_TASK)) check_task_limit(rt, L);
    if (UNLIKELY(rt->vm.guard.knows_hooks) && !rt->kinds[kind]->coroutine) turn_note_hook(rt, L);
    if (UNLIKELY(origin->key)) reserve_key(rt, L, origin);
    runtime_reserve(rt, L, anchors + 1);
    struct site site = origin->shares_site ? (struct site){0} : site_of_caller(&rt->sites, rt->vm.heap, L);
    handle_table_reserve(rt, L);
    struct object *object = add_node(rt, origin->owner, kind, origin->segment);
    if (UNLIKELY(!object)) vm_raise_memory(L);

    identify(rt, object, handle, site);
    if (origin->name) {
        name_keep(L, origin->name, HANDLE_NAME);
        lua_pushvalue(L, origin->name);
        object->name = anchor_add(&rt->anchors, L);
    }
    handle_table_add(rt, L, object);
    return object;
}

struct object *object_create_with_spare(struct corort *rt, const struct origin *origin, enum node_kind kind,
                                        enum type type, struct site site, struct spare_handle **handle) {
    const struct node *next = rt->scheduler.nodes.free;
    if (!next || rt->quit.due || RELAXED_LOAD(rt->vm.guard.attention) || rt->vm.guard.knows_hooks ||
        (kind_is(kind, IS_TASK) && is_at_task_limit(rt)))
        return NULL;
    lua_State *store = rt->vm.store;
    size_t slot = (size_t)next->index + 1;
    struct spare_handle *spare =
        vm_push_item(&rt->vm, store, KEPT_SPARES, slot) == LUA_TUSERDATA ? lua_touserdata(store, -1) : NULL;
    /* Showing the handle later must not need memory for its slot. */
    bool is_free = spare && !spare->retains && vm_item_type(&rt->vm, KEPT_HANDLES, slot) != LUA_TNIL;
    struct object *object = is_free ? add_node(rt, origin->owner, kind, origin->segment) : NULL;
    if (object && UNLIKELY(&object->node != next)) { /* The slot had used up its generations. */
        object_end_unnoticed(rt, object);
        object = NULL;
    }
    if (object) {
        if (vm_type(&rt->vm, store, -1) != type) vm_set_type(&rt->vm, store, type);
        lua_pushnil(store);
        lua_setiuservalue(store, -2, 1);
        identify(rt, object, &spare->handle, site);
        *handle = spare;
    }
    lua_pop(store, 1);
    return object;
}

/* ---- Options ---- */

void options_begin_in(struct options *options, struct corort *rt, struct object *scope) {
    *options = (struct options){.rt = rt, .first = 1, .owner_is_fixed = scope};
    options->origin.owner = scope ? scope : runtime_owner(rt);
    options->origin.segment = scope && scope->node.segment != SEGMENT_ANY ? (enum segment)scope->node.segment
                                                                          : runtime_default_segment(rt);
}

FLATTEN void options_begin(struct options *options, lua_State *L, bool through_scope) {
    struct corort *rt = runtime_check(L);
    struct object *scope =
        through_scope ? object_of_handle(rt, vm_check_type(&rt->vm, L, 1, TYPE_SCOPE)) : NULL;
    options_begin_in(options, rt, scope);
    options->last = lua_gettop(L);
    if (!through_scope) return;
    options->origin.owner = scope;
    options->origin.through_scope = true;
    options->first = 2;
}

void options_check_function(const struct options *options, lua_State *L, int index) {
    if (LIKELY(index <= options->last && is_callable(L, index))) return;
    lua_settop(L, options->last);
    vm_raise_type(L, index, "function");
}

/* Returns the index in `set->names` of the key under the value on top. Raises if the set does not accept
 * it. */
static int identify_option(struct corort *rt, lua_State *L, const struct option_set *set) {
    int which = choice_recall(&rt->choices, L, -2, set->names);
    if (LIKELY(which != NOT_RECALLED && !(set->left_out >> which & 1))) return which;
    which = option_index(L, set->names, ~set->left_out);
    choice_remember(&rt->choices, &rt->vm, L, -2, set->names, which);
    return which;
}

static void read_next_option(struct options *options, lua_State *L, const struct option_set *set,
                             void *into) {
    int which = identify_option(options->rt, L, set);
    switch (which) {
    case OPTION_NAME:
        if (lua_type(L, -1) != LUA_TSTRING) option_refuse(L, "name", "a string");
        options->origin.name = option_keep(L);
        break;
    case OPTION_SEGMENT: options->origin.segment = check_segment(L, lua_gettop(L)); break;
    case OPTION_KEY:
        if (!options->origin.through_scope)
            vm_raise(L, "the option key needs a scope: write scope:spawn({ key = ... }, fn)");
        options->origin.key = option_keep(L);
        break;
    default: set->read(L, which, set->names[which], into); break;
    }
}

NOINLINE FLATTEN void options_read(struct options *options, lua_State *L, int index,
                                   const struct option_set *set, void *into) {
    vm_need_stack(L, LUA_MINSTACK);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) read_next_option(options, L, set, into);
}
