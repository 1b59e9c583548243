/* Scopes, groups, services and holds.
 *
 * A scope is an owner with no code of its own, and an idle scope costs nothing in a frame. Groups and
 * services are permanent scopes that are found by name. A group lies under the root, and a service beside
 * it. */
#include "lua/kinds/kinds.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/release.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "lua/vm/errors.h"
#include "scheduler/motion.h"
#include "scheduler/tree.h"

struct permanent_scope {
    bool takes_options; /* The next call that names the scope sets its options, as if it were new. */
    bool is_unsaved;
};

DEFINE_OWN(permanent_scope, permanent_scope_of)

struct object *check_scope(struct corort *rt, lua_State *L) {
    struct object *scope = object_of_handle(rt, vm_check_type(&rt->vm, L, 1, TYPE_SCOPE));
    return scope && object_is_active(scope) ? scope : NULL;
}

bool object_is_within(const struct object *object, const struct object *scope) {
    const struct node *node = &object->node;
    while (node && node != &scope->node) node = node->scope;
    return node;
}

bool scope_is_unsaved(const struct node *node) {
    return node->flags & NODE_PERMANENT && permanent_scope_of((const struct object *)node)->is_unsaved;
}

/* ---- Making scopes ---- */

static struct object *push_scope(lua_State *L, struct options *options, bool unscaled) {
    struct corort *rt = options->rt;
    objects_sweep(rt, L);
    options_find_owner_again(options, L);
    struct object *scope = object_create(rt, L, &options->origin, NODE_SCOPE, TYPE_SCOPE, 0);
    if (!scope) return NULL;
    object_loosen(rt, scope);
    if (unscaled && !clock_set_unscaled(&rt->scheduler, &scope->node)) vm_raise_memory(L);
    return scope;
}

struct scope_options {
    bool unscaled, unsaved;
};

enum { OPTION_UNSCALED = FIRST_OWN_OPTION, OPTION_SAVED };

static void read_scope_option(lua_State *L, int which, const char *name, void *into) {
    struct scope_options *own = into;
    if (which == OPTION_UNSCALED)
        own->unscaled = option_boolean(L, name);
    else
        own->unsaved = !option_boolean(L, name);
}

/* `left_out` has a bit for each option that this sort of scope does not take, besides the key. */
static struct scope_options read_scope_options(struct options *options, lua_State *L, int index,
                                               unsigned left_out) {
    static const char *const names[] = {COMMON_OPTION_NAMES, "unscaled", "saved", NULL};
    struct scope_options own = {0};
    options->origin.segment = SEGMENT_ANY;
    struct option_set set = {names, left_out | 1U << OPTION_KEY, read_scope_option};
    if (has_options(L, index)) options_read(options, L, index, &set, &own);
    return own;
}

static int start_scope(lua_State *L, struct options *options) {
    push_scope(L, options, read_scope_options(options, L, options->first, 1U << OPTION_SAVED).unscaled);
    return 1;
}

DEFINE_STARTERS(scope)

/* ---- Groups and services ---- */

void scopes_forget_options(struct corort *rt) {
    struct node *top = rt->scheduler.top;
    for (struct node *node = top; (node = node_walk(top, node, true));)
        if (node->flags & NODE_PERMANENT) permanent_scope_of(object_of(node))->takes_options = true;
}

/* Gives new options to the group or service on top, if scopes_forget_options has asked for that. The scope
 * is changed and not replaced, because a module may have kept it. */
static void renew_options(struct corort *rt, lua_State *L, enum segment segment, bool unscaled) {
    struct object *scope = object_at(rt, L, -1);
    if (LIKELY(!permanent_scope_of(scope)->takes_options)) return;
    if (unscaled != clock_is_unscaled(scope->node.clock)) {
        struct clock *clock = clock_own(&rt->scheduler, &scope->node);
        if (!clock) vm_raise_memory(L);
        clock->own_unscaled = unscaled;
        clock_update(&rt->scheduler, clock);
    }
    scope->node.segment = segment;
    permanent_scope_of(scope)->takes_options = false;
}

/* Pushes the scope that a registry has under the name at that index, if there is one. */
static bool push_by_name(const struct corort *rt, lua_State *L, enum kept registry, int name) {
    vm_push_kept(&rt->vm, L, (int)registry);
    lua_pushvalue(L, name);
    bool found = lua_rawget(L, -2) != LUA_TNIL;
    lua_remove(L, -2);
    lua_pop(L, !found);
    return found;
}

/* Pushes the group or service whose name is at index `name`, and makes it if it is new. `table` is the
 * index of its options, and `registry` is KEPT_GROUPS or KEPT_SERVICES. */
static void push_permanent(struct corort *rt, lua_State *L, enum kept registry, int name, int table) {
    struct options options;
    options_begin_in(&options, rt, registry == KEPT_GROUPS ? runtime_root(rt) : object_of(rt->scheduler.top));
    struct scope_options own =
        read_scope_options(&options, L, table, 1U << OPTION_NAME | (registry == KEPT_GROUPS) << OPTION_SAVED);
    if (push_by_name(rt, L, registry, name) ||
        (registry == KEPT_SERVICES && push_by_name(rt, L, KEPT_UNSAVED, name))) {
        renew_options(rt, L, options.origin.segment, own.unscaled);
        return;
    }
    vm_push_kept(&rt->vm, L, own.unsaved ? KEPT_UNSAVED : (int)registry);
    options.origin.name = name;
    struct object *scope = push_scope(L, &options, own.unscaled);
    if (!scope) return;
    /* A load changes the time of every clock but those that such a service has. */
    if (own.unsaved && !clock_own(&rt->scheduler, &scope->node)) vm_raise_memory(L);
    lua_pushvalue(L, name);
    lua_pushvalue(L, -2);
    lua_rawset(L, -4);
    scope->node.flags |= NODE_PERMANENT;
    permanent_scope_of(scope)->is_unsaved = own.unsaved;
    list_remove(&scope->node.link);
}

static int named_scope(lua_State *L, enum kept registry) {
    if (lua_type(L, 1) != LUA_TSTRING) vm_raise_type(L, 1, "string");
    lua_settop(L, 2);
    push_permanent(runtime_check(L), L, registry, 1, 2);
    return 1;
}

static int rt_group(lua_State *L) {
    return named_scope(L, KEPT_GROUPS);
}

static int rt_service(lua_State *L) {
    return named_scope(L, KEPT_SERVICES);
}

static struct object *find_permanent(struct corort *rt, lua_State *L, enum kept registry, const char *name,
                                     bool create) {
    int top = lua_gettop(L);
    if (create) {
        lua_pushstring(L, name);
        lua_pushnil(L);
        push_permanent(rt, L, registry, top + 1, top + 2);
    } else {
        vm_push_kept(&rt->vm, L, (int)registry);
        lua_getfield(L, -1, name);
    }
    struct object *scope = lua_isnil(L, -1) ? NULL : object_at(rt, L, -1);
    lua_settop(L, top);
    return scope;
}

struct object *scope_find_group(struct corort *rt, lua_State *L, const char *name, bool create) {
    return find_permanent(rt, L, KEPT_GROUPS, name, create);
}

struct object *scope_find_service(struct corort *rt, lua_State *L, const char *name) {
    return find_permanent(rt, L, KEPT_SERVICES, name, true);
}

/* ---- Killing work, and the library ---- */

void scope_kill_work(struct corort *rt, lua_State *L, struct object *scope, enum segment segment) {
    bool tells_parts = scope->node.flags & NODE_PERMANENT;
    if (tells_parts) CALL_PARTS(begin_kill, rt, L, scope, segment);
    struct list doomed;
    list_init(&doomed);
    node_doom_work(&rt->scheduler, &scope->node, segment, &rt->context.self->node, &doomed);
    settle_doomed(rt, L, &doomed);
    if (tells_parts) CALL_PARTS(end_kill, rt, L);
}

static int rt_kill_all(lua_State *L) {
    struct corort *rt = runtime_check(L);
    scope_kill_work(rt, L, runtime_root(rt), lua_isnoneornil(L, 1) ? SEGMENT_ANY : check_segment(L, 1));
    return 0;
}

static int scope_clear(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *scope = check_scope(rt, L);
    if (scope) object_kill_owned(rt, L, scope);
    return 0;
}

static int scope_count(lua_State *L) {
    struct object *scope = check_scope(runtime_check(L), L);
    lua_pushinteger(L, scope ? (lua_Integer)node_count_work(&scope->node, SEGMENT_ANY) : 0);
    return 1;
}

static void open_scopes(lua_State *L) {
    struct corort *rt = vm_find(L)->runtime;
    static const luaL_Reg metamethods[] = {
        {"__close", handle_kill}, {"__tostring", handle_tostring}, {NULL, NULL}};
    static const luaL_Reg methods[] = {
        {"scope", scope_scope},
        {"name", method_name},
        {"clear", scope_clear},
        {"kill", handle_kill},
        {"pause", handle_pause},
        {"resume", handle_resume},
        {"status", handle_status},
        {"is_active", handle_is_active},
        {"count", scope_count},
        {"set_time_scale", handle_set_time_scale},
        {"time_scale", handle_time_scale},
        {NULL, NULL},
    };
    vm_define_type(L, TYPE_SCOPE, "corort.scope", metamethods, methods, NULL);

    runtime_root(rt)->traits |= TRAIT_WEAK_HANDLE;
    object_push_any_handle(rt, L, runtime_root(rt));
    lua_setfield(L, -2, "root");
}

static const luaL_Reg SCOPE_FUNCTIONS[] = {{"scope", rt_scope},
                                           {"group", rt_group},
                                           {"service", rt_service},
                                           {"kill_all", rt_kill_all},
                                           {NULL, NULL}};

const struct kind SCOPE_KIND = {
    .name = "scope",
    .library = {.functions = SCOPE_FUNCTIONS, .open = open_scopes},
    .persist = ARCHIVING(scope_persist),
};

/* ---- Waiting for a scope to empty ---- */

static int try_scope(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    struct object *scope = object_at(rt, L, -1);
    return scope && scope_is_busy(&scope->node) ? wait_on(rt, L, waiter, wait, scope_waiters(&scope->node))
                                                : 0;
}

static struct list *find_scope_list(struct corort *rt, lua_State *L) {
    struct object *scope = object_at(rt, L, -1);
    return scope && scope_is_busy(&scope->node) ? scope_waiters(&scope->node) : NULL;
}

static void describe_scope_wait(const struct corort *rt, const struct object *waiter, char *text) {
    const struct object *scope = wait_target(rt, waiter);
    if (scope) words_add_object(rt, text, scope);
    words_add(text, scope ? " to empty" : "its turn");
}

const struct wait_kind SCOPE_WAIT = {
    .types = 1U << TYPE_SCOPE,
    .try_end = try_scope,
    .describe = describe_scope_wait,
    .subjects = 1U << TYPE_SCOPE,
    .find_list = find_scope_list,
    .subject_is_handle = true,
};

/* ---- Holds ----
 *
 * A hold pauses a scope, or multiplies its speed, until the hold ends. The hold's handle keeps the scope's
 * handle alive, but is loose itself. So a scope that scripts have dropped can be collected together with
 * its holds. */

struct clock *scope_own_clock(struct corort *rt, lua_State *L, struct object *scope) {
    struct clock *clock = clock_own(&rt->scheduler, &scope->node);
    if (!clock) vm_raise_memory(L);
    return clock;
}

void scope_push_hold(struct corort *rt, lua_State *L, struct origin origin, double scale) {
    struct object *scope = object_at(rt, L, 1);
    if (!scope || !object_is_active(scope)) origin.owner = NULL;
    struct clock *clock = origin.owner ? scope_own_clock(rt, L, scope) : NULL;
    struct object *hold = object_create(rt, L, &origin, NODE_HOLD, HANDLE_TYPE(NODE_HOLD), 0);
    if (!hold) return;
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    handle_table_loosen(rt, L, hold);
    clock_add_hold(&rt->scheduler, clock, &hold->node, scale);
}

static int scope_hold(lua_State *L) {
    struct corort *rt = runtime_check(L);
    vm_check_type(&rt->vm, L, 1, TYPE_SCOPE);
    struct origin origin = {.owner = runtime_owner(rt), .segment = runtime_default_segment(rt)};
    scope_push_hold(rt, L, origin, lua_isnoneornil(L, 2) ? -1 : check_scale(L, 2));
    return 1;
}

static void let_go_of_scope(struct corort *rt, lua_State *L, struct object *hold) {
    if (!object_push_handle(rt, L, hold)) return;
    lua_pushnil(L);
    lua_setiuservalue(L, -2, 1);
    lua_pop(L, 1);
}

static const luaL_Reg SCOPE_METHODS[] = {{"hold", scope_hold}, {NULL, NULL}};

const struct kind HOLD_KIND = {.name = "hold",
                               .library = {.scope_methods = SCOPE_METHODS},
                               .end = let_go_of_scope,
                               .persist = ARCHIVING(hold_persist),
                               .lasts_as_its_handle = true};
