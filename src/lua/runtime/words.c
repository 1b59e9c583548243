#include "lua/runtime/words.h"
#include "lua/runtime/handle.h"
#include "lua/vm/errors.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* ---- Names ---- */

int read_name_option(lua_State *L, int index) {
    static const char *const names[] = {"name", NULL};
    int name = 0;
    if (!has_options(L, index)) return 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        option_index(L, names, ~0U);
        if (lua_type(L, -1) != LUA_TSTRING) option_refuse(L, "name", "a string");
        name = option_keep(L);
    }
    return name;
}

void name_keep(lua_State *L, int name, int user_value) {
    if (!name) return;
    lua_pushvalue(L, name);
    lua_setiuservalue(L, -2, user_value);
}

/* Returns which user value holds the name in this type of userdata, or 0 if the type has no names. */
static int name_user_value(enum type type) {
    switch (type) {
    case TYPE_SIGNAL: return SIGNAL_NAME;
    case TYPE_PROMISE: return PROMISE_NAME;
    case TYPE_CHANNEL: return CHANNEL_NAME;
    default: return type <= TYPE_SCOPE ? HANDLE_NAME : 0;
    }
}

const char *name_at(const struct vm *vm, lua_State *L, int index) {
    int user_value = name_user_value(vm_type(vm, L, index));
    if (!user_value) return NULL;
    const char *name = lua_getiuservalue(L, index, user_value) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    lua_pop(L, 1);
    return name;
}

const char *label_push(lua_State *L, const char *kind, const char *name) {
    return lua_pushfstring(L, name ? "%s \"%s\"" : "%s", kind, name);
}

int method_name(lua_State *L) {
    int user_value = name_user_value(vm_type(vm_check(L), L, 1));
    if (!user_value) vm_raise_type(L, 1, "corort.handle");
    lua_getiuservalue(L, 1, user_value);
    return 1;
}

const char *object_name(const struct corort *rt, const struct object *object) {
    if (!object->name) return NULL;
    lua_rawgeti(rt->vm.store, KEPT_ANCHORS, object->name);
    const char *name = lua_tostring(rt->vm.store, -1);
    lua_pop(rt->vm.store, 1);
    return name;
}

const char *object_kind_name(const struct corort *rt, const struct object *object) {
    const struct kind *kind = kind_of(rt, object);
    return kind->variant ? kind->variant(object) : kind->name;
}

void object_where(const struct corort *rt, const struct object *object, char where[WHERE_SIZE]) {
    where[0] = '\0';
    if (kind_of(rt, object)->where) kind_of(rt, object)->where(object, where);
}

/* ---- Texts ---- */

void words_add(char text[WHERE_SIZE], const char *format, ...) {
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + length, WHERE_SIZE - length, format, arguments);
    va_end(arguments);
}

void words_add_object(const struct corort *rt, char *text, const struct object *target) {
    char site[WHERE_SIZE];
    site_write(&rt->sites, target->site, site);
    if (target == runtime_root(rt))
        words_add(text, "rt.root");
    else if (target->name)
        words_add(text, "%s \"%.100s\"", object_kind_name(rt, target), object_name(rt, target));
    else
        words_add(text, site[0] ? "the %s from %s" : "a %s", object_kind_name(rt, target), site);
}

void words_add_time_left(char *text, const struct node *node) {
    if (node->deadline >= FLICKS_NEVER) {
        words_add(text, "ever");
        return;
    }
    flicks left = node->deadline - clock_now(node->clock, node->measure);
    if (node->measure == MEASURE_FRAMES || node->measure == MEASURE_STEPS)
        words_add(text, "%lld more %s", (long long)(left / FLICKS_PER_COUNT),
                  node->measure == MEASURE_FRAMES ? "frames" : "fixed steps");
    else
        words_add(text, "%g more %sseconds", round(fmax(0, flicks_to_seconds(left)) * 100) / 100,
                  node->measure == MEASURE_REAL ? "real " : "");
}

void words_add_time(char *text, const struct node *node) {
    if (node->location == LOCATION_ASLEEP || node->location == LOCATION_NOWHERE)
        words_add_time_left(text, node);
    else if (node->queued_for == SEGMENT_UPDATE)
        words_add(text, "the next frame");
    else
        words_add(text, "the next %s pass", SEGMENT_NAMES[node->queued_for]);
    if (node->queued_for == SEGMENT_FIXED && node->clock->timeline->scale == 0)
        words_add(text, ", but rt.set_time_scale(0) has stopped the fixed steps");
}

void words_add_label(const struct corort *rt, char *text, const struct object *actor) {
    char site[WHERE_SIZE];
    site_write(&rt->sites, actor->site, site);
    words_add(text, "%s", object_kind_name(rt, actor));
    if (actor->name)
        words_add(text, " \"%s\"", object_name(rt, actor));
    else if (site[0])
        words_add(text, " of %s", site);
}

/* ---- Tombstones ---- */

/* A tombstone is either a finished sentence, or an integer that packs a line, a source and a kind, from the
 * high bits to the low. Lua's integers may have only 32 bits. */
enum { KIND_BITS = 4, SOURCE_BITS = 8, LINE_BITS = 19 };
_Static_assert(NODE_KIND_COUNT <= 1 << KIND_BITS && LASTING_SOURCES < 1 << SOURCE_BITS,
               "a kind and a source must fit in a packed tombstone");

static void push_sentence(const struct corort *rt, lua_State *L, const char *kind, const char *name,
                          struct site site, const char *fate) {
    char where[WHERE_SIZE];
    site_write(&rt->sites, site, where);
    lua_pushfstring(L, name ? "the %s \"%s\"" : "the %s", kind, name);
    lua_pushfstring(L, where[0] ? ", started at %s," : "", where);
    lua_pushfstring(L, " was %s", fate);
    lua_concat(L, 3);
}

static int push_for_object(lua_State *L) {
    const struct object *object = vm_take_context(L);
    const struct corort *rt = vm_find(L)->runtime;
    push_sentence(rt, L, object_kind_name(rt, object), object_name(rt, object), object->site, "cancelled");
    return 1;
}

static bool has_tombstone(lua_State *L) {
    int type = lua_getiuservalue(L, -1, 1);
    lua_pop(L, 1);
    return type == LUA_TNUMBER || type == LUA_TSTRING;
}

NOINLINE void tombstone_write(struct corort *rt, lua_State *L, struct object *object) {
    struct site site = object->site;
    /* A combinator keeps the tombstone that it got from tombstone_pass_on. */
    if (kind_of(rt, object)->next_entry && has_tombstone(L)) return;
    if (LIKELY(!object->name && site.source <= LASTING_SOURCES && !(site.line >> LINE_BITS))) {
        lua_pushinteger(L, ((lua_Integer)site.line << SOURCE_BITS | site.source) << KIND_BITS |
                               object->node.kind);
    } else if (!vm_pcall(L, push_for_object, object, 0, 1)) {
        lua_pop(L, 1);
        lua_pushinteger(L, object->node.kind);
    }
    lua_setiuservalue(L, -2, 1);
}

NOINLINE void tombstone_write_at_birth(struct corort *rt, lua_State *L, int name, enum node_kind kind) {
    push_sentence(rt, L, rt->kinds[kind]->name, name ? lua_tostring(L, name) : NULL,
                  site_of_caller(&rt->sites, rt->vm.heap, L),
                  "born cancelled, since its owner had been killed");
    lua_setiuservalue(L, -2, 1);
}

const char *tombstone_push(struct corort *rt, lua_State *L, int index) {
    bool is_promise = vm_type(&rt->vm, L, index) == TYPE_PROMISE;
    struct object *object = object_at(rt, L, index);
    int type = lua_getiuservalue(L, index, 1);
    if (type == LUA_TSTRING) return lua_tostring(L, -1);
    uint32_t packed = (uint32_t)lua_tointeger(L, -1);
    struct site site = {packed >> KIND_BITS & ((1U << SOURCE_BITS) - 1),
                        (int32_t)(packed >> (KIND_BITS + SOURCE_BITS))};
    lua_pop(L, 1);
    /* An object that is doomed but not yet settled has no tombstone. */
    if (type != LUA_TNUMBER && object)
        push_sentence(rt, L, object_kind_name(rt, object), object_name(rt, object), object->site,
                      "cancelled");
    else
        push_sentence(rt, L, is_promise ? "promise" : rt->kinds[packed & ((1U << KIND_BITS) - 1)]->name,
                      name_at(&rt->vm, L, index), site, "cancelled");
    return lua_tostring(L, -1);
}

void tombstone_pass_on(struct corort *rt, lua_State *L, struct object *object) {
    tombstone_push(rt, L, lua_gettop(L));
    object_push_handle(rt, L, object);
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 1);
    lua_pop(L, 1);
}
