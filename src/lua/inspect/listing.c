/* Describes objects in words, walks the rows of the tree, and implements rt.tasks and rt.dump. */
#include "lua/inspect/inspect.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/words.h"
#include "lua/vm/errors.h"
#include "scheduler/node.h"

#include <stdio.h>
#include <string.h>

/* ---- Describing one object ---- */

void describe(const struct corort *rt, const struct object *object, struct description *description) {
    description->waiting_for[0] = '\0';
    if (kind_of(rt, object)->describe) kind_of(rt, object)->describe(rt, object, description->waiting_for);
    site_write(&rt->sites, object->site, description->started_at);
    object_where(rt, object, description->at);
    if (description->at[0])
        description->at[strlen(description->at) - strlen(": ")] = '\0';
    else
        memcpy(description->at, description->started_at, WHERE_SIZE);
    uint32_t stamps = description->waiting_for[0] ? object_stamp(object) - object->since : 0;
    /* Stamps wrap around, so a very large difference is really a negative one. */
    description->waited = stamps > UINT32_MAX / 2 ? 0 : flicks_to_seconds((flicks)stamps * COARSE_FLICKS);
}

/* Returns whether a pause or a hold is on this node itself, and not only on an owner. */
static bool node_is_paused_itself(const struct node *node) {
    return node->clock->owner == node && (node->clock->own_pause || node->clock->pausing_holds);
}

/* Returns the scope that a hold acts on, or NULL for any other object. */
static struct object *held_scope(const struct object *object) {
    const struct node *node = &object->node;
    return node->kind == NODE_HOLD && node->hold_clock ? object_of(node->hold_clock->owner) : NULL;
}

/* Writes what a hold does. For any other object, the text is empty. */
static void describe_hold(const struct corort *rt, const struct object *object, char text[WHERE_SIZE]) {
    text[0] = '\0';
    if (!held_scope(object)) return;
    double scale = object->node.hold_scale;
    words_add(text, scale < 0 ? "pauses " : "scales ");
    words_add_object(rt, text, held_scope(object));
    if (scale >= 0) words_add(text, " by %g", scale);
}

static bool has_room_for_more(const char *text) {
    return strlen(text) < WHERE_SIZE - 1;
}

/* Adds what is pausing this one clock. The holds that pause come last in its list, so the loop runs
 * backwards. */
static void add_pausers(const struct corort *rt, const struct clock *clock, char *text) {
    if (clock->own_pause) {
        words_add(text, text[0] ? " and pause() on " : "pause() on ");
        words_add_object(rt, text, object_of(clock->owner));
    }
    for (struct list *link = clock->holds.prev; link != &clock->holds && has_room_for_more(text);
         link = link->prev) {
        const struct node *hold = node_of_link(link);
        if (hold->hold_scale >= 0) return;
        if (text[0]) words_add(text, " and ");
        words_add_object(rt, text, object_of(hold->parent));
        words_add(text, ", which holds ");
        words_add_object(rt, text, object_of(clock->owner));
    }
}

/* Writes what has paused an object, the nearest cause first. */
static void describe_pause(const struct corort *rt, const struct object *object, char text[WHERE_SIZE]) {
    text[0] = '\0';
    for (const struct clock *clock = object->node.clock;
         clock && clock_is_paused(clock) && has_room_for_more(text); clock = clock->parent)
        add_pausers(rt, clock, text);
    if (!text[0]) words_add(text, "a skip");
}

/* ---- Walking the rows ---- */

static bool is_row(const struct listing *listing, const struct node *node) {
    if (node->kind != NODE_SCOPE)
        return node_is_active(node) && (listing->all ? !kind_is(node->kind, IS_HIDDEN) : node_is_work(node));
    bool matters = scope_is_busy(node) || (listing->all && node_is_active(node) &&
                                           (node->newest_child || node_is_paused_itself(node)));
    return matters && node->parent && node != listing->rt->scheduler.root && !node_is_remote(node);
}

/* Moves to the next node under `top` in preorder, whether or not that is a row. Unless the option `all` is
 * set, it does not enter a scope that has no work. */
static void advance(struct listing *listing, const struct node *top) {
    struct node *node = listing->node;
    bool descends = node->newest_child && !listing->skip_owned;
    listing->skip_owned = false;
    if (descends && (node->kind != NODE_SCOPE || scope_is_busy(node) || listing->all)) {
        listing->depth += is_row(listing, node);
        for (node = node->newest_child; node->older;) node = node->older;
        listing->node = node;
        return;
    }
    for (; node != top && !node->newer; node = node->parent) listing->depth -= is_row(listing, node->parent);
    listing->node = node == top ? NULL : node->newer;
}

struct object *listing_next(struct listing *listing) {
    struct node *top = listing->services ? listing->rt->scheduler.top : listing->rt->scheduler.root;
    if (!listing->node) listing->node = top;
    do advance(listing, top);
    while (listing->node && !is_row(listing, listing->node));
    return object_of(listing->node);
}

/* ---- Rows as text ---- */

enum { DEEPEST_INDENT = 32 };

/* Adds nothing if `value` is NULL or empty. */
static void add_formatted(luaL_Buffer *text, const char *format, const char *value) {
    if (!value || !value[0]) return;
    lua_pushfstring(text->L, format, value);
    luaL_addvalue(text);
}

static void add_line(const struct listing *listing, luaL_Buffer *text, size_t depth) {
    const struct corort *rt = listing->rt;
    const struct object *object = object_of(listing->node);
    struct description description;
    describe(rt, object, &description);
    for (size_t i = 0; i < depth && i < DEEPEST_INDENT; i++) luaL_addstring(text, "  ");
    luaL_addstring(text, object_kind_name(rt, object));
    add_formatted(text, " \"%s\"", object_name(rt, object));
    add_formatted(text, " at %s", description.at);
    char words[WHERE_SIZE];
    describe_hold(rt, object, words);
    add_formatted(text, " %s", words);
    if (object->node.segment != SEGMENT_UPDATE)
        add_formatted(text, " [%s]", SEGMENT_NAMES[object->node.segment]);
    if (clock_is_paused(object->node.clock)) {
        if (listing->all) describe_pause(rt, object, words);
        add_formatted(text, listing->all ? " [paused by %s]" : " [%s]", listing->all ? words : "paused");
    }
    if (object->node.flags & NODE_EXECUTING) luaL_addstring(text, " is running");
    add_formatted(text, " waits for %s", description.waiting_for);
    char waited[32] = "";
    if (description.waited >= 0.01) (void)snprintf(waited, sizeof waited, "%.2f", description.waited);
    add_formatted(text, " (%s s so far)", waited);
    luaL_addchar(text, '\n');
}

void push_lines(struct listing listing, lua_State *L, size_t indent, size_t most) {
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    size_t count = 0;
    while (listing_next(&listing))
        if (++count <= most) add_line(&listing, &text, listing.depth + indent);
    if (count > most) {
        lua_pushfstring(L, "  and %I more\n", (lua_Integer)(count - most));
        luaL_addvalue(&text);
    }
    luaL_pushresult(&text);
}

/* ---- rt.tasks and rt.dump ---- */

/* Reads the table of options at index 1. `alike` is NULL if the caller does not take that option. */
static struct listing read_listing_options(lua_State *L, uint32_t *alike) {
    static const char *const names[] = {"services", "all", "alike", NULL};
    struct listing listing = {.rt = runtime_check(L)};
    if (lua_isnoneornil(L, 1)) return listing;
    luaL_checktype(L, 1, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
        int which = option_index(L, names, alike ? ~0U : 3U);
        if (alike && which == 2)
            *alike = option_count(L, names[which]);
        else
            *(which == 0 ? &listing.services : &listing.all) = option_boolean(L, names[which]);
    }
    return listing;
}

static void set_text(lua_State *L, const char *field, const char *text) {
    lua_pushstring(L, text);
    lua_setfield(L, -2, field);
}

static void push_row(struct corort *rt, lua_State *L, struct object *object) {
    struct description description;
    describe(rt, object, &description);
    lua_createtable(L, 0, 11);
    object_push_any_handle(rt, L, object);
    lua_setfield(L, -2, "handle");
    if (object->node.parent != rt->scheduler.top) {
        object_push_any_handle(rt, L, object_of(node_shown_owner(&object->node)));
        lua_setfield(L, -2, "owner");
    }
    set_text(L, "name", object_name(rt, object));
    set_text(L, "kind", object_kind_name(rt, object));
    set_text(L, "status", STATUS_NAMES[node_status(&object->node)]);
    set_text(L, "segment", SEGMENT_NAMES[object->node.segment]);
    set_text(L, "waiting_for", description.waiting_for);
    set_text(L, "at", description.at);
    set_text(L, "started_at", description.started_at);
    lua_pushnumber(L, description.waited);
    lua_setfield(L, -2, "waited");
}

static void add_holds_to_row(struct corort *rt, lua_State *L, const struct object *object) {
    if (clock_is_paused(object->node.clock)) {
        char words[WHERE_SIZE];
        describe_pause(rt, object, words);
        set_text(L, "paused_by", words);
    }
    if (!held_scope(object)) return;
    object_push_any_handle(rt, L, held_scope(object));
    lua_setfield(L, -2, "holds");
}

/* Objects are alike if they are of one kind, and one source line has started them under one row. The option
 * `alike` limits how many of such a group are listed. */
struct alike_group {
    uint32_t count;
    lua_Integer last_row; /* The index, in the result, of the last row that was listed for the group. */
};

/* Returns the object's group from the table on top, and adds the group if it is new. */
static struct alike_group *find_alike_group(lua_State *L, struct object *object) {
    const struct node *owner = object->node.parent;
    for (int i = 0; i < OWNERS_IN_SIGHT && owner->kind != NODE_SCOPE && !node_is_active(owner); i++)
        owner = owner->parent;
    const uint32_t key[] = {owner->index, object->node.kind, object->site.source,
                            (uint32_t)object->site.line};
    lua_pushlstring(L, (const char *)key, sizeof key);
    lua_pushvalue(L, -1);
    struct alike_group *group = lua_rawget(L, -3) == LUA_TNIL ? NULL : lua_touserdata(L, -1);
    lua_pop(L, group ? 2 : 1);
    if (group) return group;
    group = lua_newuserdatauv(L, sizeof *group, 0);
    *group = (struct alike_group){0};
    lua_rawset(L, -3);
    return group;
}

static void set_integer(lua_State *L, const char *field, lua_Integer number) {
    lua_pushinteger(L, number);
    lua_setfield(L, -2, field);
}

static int rt_tasks(lua_State *L) {
    struct corort *rt = runtime_check(L);
    uint32_t alike = 0;
    struct listing listing = read_listing_options(L, &alike);
    lua_newtable(L); /* The rows. */
    lua_newtable(L); /* The groups, for find_alike_group. */
    int rows = lua_gettop(L) - 1;
    lua_Integer count = 0;
    for (struct object *object; (object = listing_next(&listing));) {
        struct alike_group *group =
            alike && object->node.kind != NODE_SCOPE ? find_alike_group(L, object) : NULL;
        if ((listing.skip_owned = group && ++group->count > alike)) {
            lua_rawgeti(L, rows, group->last_row);
            set_integer(L, "more", (lua_Integer)(group->count - alike));
            lua_pop(L, 1);
            continue;
        }
        push_row(rt, L, object);
        set_integer(L, "depth", (lua_Integer)listing.depth);
        if (listing.all) add_holds_to_row(rt, L, object);
        lua_rawseti(L, rows, ++count);
        if (group) group->last_row = count;
    }
    lua_settop(L, rows);
    return 1;
}

static int rt_dump(lua_State *L) {
    push_lines(read_listing_options(L, NULL), L, 0, SIZE_MAX);
    return 1;
}

static const luaL_Reg FUNCTIONS[] = {{"tasks", rt_tasks}, {"dump", rt_dump}, {NULL, NULL}};

const struct bindings LISTING_LIBRARY = {.functions = FUNCTIONS};
