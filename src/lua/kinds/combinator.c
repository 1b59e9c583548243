/* Starting a combinator: reading the table of entries, making the nodes and beginning their waits. */
#include "lua/kinds/combinator.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/wait_call.h"
#include "lua/runtime/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Reading the table of entries ---- */

struct entry_name {
    const char *text;
    size_t length;
    lua_Integer found_at; /* The index of the name in the unsorted list of keys. */
};

/* Names are compared by bytes, so that the locale cannot change the order in which entries begin. */
static int compare_entry_names(const void *left, const void *right) {
    const struct entry_name *a = left, *b = right;
    int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

/* Pushes a list of the table's string keys, and returns its length. */
static lua_Integer push_string_keys(lua_State *L, int table) {
    lua_Integer count = 0;
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, table);) {
        lua_pop(L, 1);
        if (lua_type(L, -1) != LUA_TSTRING) continue;
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, ++count);
    }
    return count;
}

/* Does the reordering of entries_read for a table that has names. The table is on top, at index `table`,
 * and `listed` is the length of its list. */
static NOINLINE lua_Integer put_in_order(lua_State *L, int table, lua_Integer listed) {
    lua_Integer named = push_string_keys(L, table);
    int keys = table + 1, list = table + 3, names = table + 4;
    struct entry_name *order = lua_newuserdatauv(L, (size_t)named * sizeof *order, 0);
    for (lua_Integer i = 0; i < named; i++) {
        lua_rawgeti(L, keys, order[i].found_at = i + 1);
        order[i].text = lua_tolstring(L, -1, &order[i].length);
        lua_pop(L, 1);
    }
    qsort(order, (size_t)named, sizeof *order, compare_entry_names);
    lua_newtable(L);
    lua_newtable(L);
    for (lua_Integer position = 1; position <= listed + named; position++) {
        if (position <= listed) {
            lua_pushinteger(L, position);
        } else {
            lua_rawgeti(L, keys, order[position - listed - 1].found_at);
            lua_pushvalue(L, -1);
            lua_rawseti(L, names, position);
        }
        lua_rawget(L, table);
        lua_rawseti(L, list, position);
    }
    lua_copy(L, list, table);
    lua_copy(L, names, table + 1);
    lua_settop(L, table + 1);
    return listed + named;
}

_Noreturn void entry_refuse(lua_State *L, int names, lua_Integer position, const char *caller) {
    const char *type = luaL_typename(L, -1);
    bool named = names && lua_istable(L, names) && lua_rawgeti(L, names, position) == LUA_TSTRING;
    const char *key =
        named ? lua_pushfstring(L, "\"%s\"", lua_tostring(L, -1)) : lua_pushfstring(L, "%I", position);
    vm_raise(L, "entry %s of %s is a %s, which is neither a function nor something to wait for", key, caller,
             type);
}

lua_Integer entries_read(const struct corort *rt, lua_State *L, const char *caller) {
    int table = lua_gettop(L);
    lua_Integer count = (lua_Integer)lua_rawlen(L, table), unnamed = 0, named = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (lua_type(L, -2) == LUA_TSTRING)
            named++;
        else
            unnamed++;
    }
    if (unnamed != count)
        vm_raise(L, "%s needs a list, with no nil in it and no other keys than names", caller);
    if (named)
        count = put_in_order(L, table, count);
    else
        lua_pushnil(L);
    for (lua_Integer position = 1; position <= count; position++) {
        if (lua_rawgeti(L, table, position) == LUA_TNIL || !is_entry(rt, L, table + 2))
            entry_refuse(L, table + 1, position, caller);
        lua_pop(L, 1);
    }
    return count;
}

/* ---- Starting ---- */

bool object_is_race(const struct object *object) {
    return object->node.kind == NODE_COMBINATOR && tally_of(object)->how >= COMBINE_RACE;
}

/* Pops a value, and kills it if it is an active handle. Code inside a managed task does not kill another
 * managed task in this way. */
static NOINLINE void kill_if_running_handle(struct corort *rt, lua_State *L) {
    struct object *target = type_is_handle(vm_type(&rt->vm, L, -1)) ? object_at(rt, L, -1) : NULL;
    lua_pop(L, 1);
    if (!target || !object_is_active(target)) return;
    if (!(target->node.flags & NODE_MANAGED && managed_task_above(rt->context.self)))
        object_kill(rt, L, target);
}

/* Pops a value, and makes an entry for it. The caller has reserved an anchor. Returns NULL if there is no
 * memory. */
static struct object *add_entry(struct corort *rt, lua_State *L, struct object *combinator,
                                uint32_t position) {
    struct object *entry = object_create_hidden(rt, combinator, NODE_ENTRY);
    if (UNLIKELY(!entry)) return NULL;
    struct entry *own = entry_of(entry);
    int type = lua_type(L, -1);
    *own = (struct entry){.position = position, .type = TYPE_OTHER, .is_number = type == LUA_TNUMBER};
    if (type == LUA_TNUMBER || type == LUA_TNIL) {
        own->seconds = lua_tonumber(L, -1);
        lua_pop(L, 1);
        return entry;
    }
    if (type == LUA_TUSERDATA) {
        own->type = (uint8_t)vm_type(&rt->vm, L, -1);
        own->data = lua_touserdata(L, -1);
        if (type_is_handle(own->type)) own->target = handle_id(own->data);
    }
    entry->body = anchor_add(&rt->anchors, L);
    return entry;
}

/* Begins the entry's wait if that needs neither memory nor scripts, and so needs no turn. Returns whether
 * it did. */
static bool try_fast_begin(struct corort *rt, struct object *entry) {
    const struct entry *own = entry_of(entry);
    if (own->is_number) {
        wait_begin_seconds(rt, entry, own->seconds);
        return true;
    }
    enum wait wait = rt->wait_for_type[own->type];
    struct list *waiters = wait_find_list(rt, wait, own->data, own->type);
    if (!waiters) return false;
    entry->subject = entry->body;
    entry->body = 0;
    wait_in_list(rt, entry, wait, waiters);
    return true;
}

static void begin_entries(struct corort *rt, lua_State *L, struct object *combinator, struct node *next) {
    uint64_t decisions = rt->scheduler.decisions;
    object_pin(combinator);
    for (uint32_t left = tally_of(combinator)->pending; left-- && object_is_active(combinator);) {
        struct object *entry = object_of(next);
        next = next->newer;
        if (!entry->wait && !try_fast_begin(rt, entry)) entry_begin(rt, L, entry, &decisions);
    }
    object_unpin(rt, combinator);
}

static void push_entry(lua_State *L, enum combination how, enum entries_form form, uint32_t position) {
    if (how == COMBINE_TIMEOUT)
        lua_pushvalue(L, position == TIMEOUT_SUBJECT ? 2 : 1);
    else if (form == ENTRIES_ON_STACK)
        lua_pushvalue(L, (int)position);
    else
        lua_rawgeti(L, 1, position);
}

/* Makes all the entries, and returns the first. They all exist before any begins, so that the handles
 * among them are killed whatever happens. */
static struct node *add_entries(struct corort *rt, lua_State *L, struct object *combinator,
                                enum entries_form form) {
    struct node *first = NULL;
    for (uint32_t position = 1; position <= tally_of(combinator)->size; position++) {
        push_entry(L, tally_of(combinator)->how, form, position);
        struct object *entry = add_entry(rt, L, combinator, position);
        if (UNLIKELY(!entry)) {
            object_kill(rt, L, combinator);
            vm_raise_memory(L);
        }
        if (!first) first = &entry->node;
        if (LIKELY(form != ENTRIES_NAMED)) continue;
        if (lua_rawgeti(L, 2, position) == LUA_TNIL)
            lua_pop(L, 1);
        else
            entry->name = anchor_add(&rt->anchors, L);
    }
    return first;
}

void combinator_start(struct corort *rt, lua_State *L, const struct origin *origin, enum combination how,
                      uint32_t size, enum entries_form form) {
    turn_check_depth(rt, L, "a combinator");
    bool collects = how < COMBINE_RACE || how == COMBINE_ANY;
    if (UNLIKELY(origin->owner->node.flags & NODE_MANAGED)) lua_newtable(L); /* This is the ledger. */
    if (collects) lua_createtable(L, (int)size, 0);
    struct handle *handle = vm_new(&rt->vm, L, HANDLE_TYPE(NODE_COMBINATOR), sizeof *handle, 1);
    struct object *combinator =
        object_create_for(rt, L, origin, NODE_COMBINATOR, handle, size * (1 + (form == ENTRIES_NAMED)) + 2);
    if (!combinator) {
        for (uint32_t position = size; position > 0; position--) {
            push_entry(L, how, form, position);
            kill_if_running_handle(rt, L);
        }
        return;
    }
    *tally_of(combinator) =
        (struct tally){.size = size, .pending = size, .how = (uint8_t)how, .handle = handle};
    if (collects) {
        lua_pushvalue(L, -2);
        combinator->body = anchor_add(&rt->anchors, L);
    }
    if (!size) {
        lua_pushvalue(L, -2);
        combinator_succeed(rt, L, combinator, 1);
        return;
    }
    struct node *first = add_entries(rt, L, combinator, form);
    if (UNLIKELY(combinator->node.parent->flags & NODE_MANAGED)) {
        if (collects) {
            lua_pushvalue(L, -3);
            combinator->subject = anchor_add(&rt->anchors, L);
        }
        if ((tally_of(combinator)->postponed = rt->context.defers_entries)) return;
    }
    begin_entries(rt, L, combinator, first);
}

void combinator_begin_postponed(struct corort *rt, lua_State *L, struct object *combinator) {
    if (!object_is_active(combinator) || !tally_of(combinator)->postponed) return;
    tally_of(combinator)->postponed = false;
    if (!tally_of(combinator)->pending) {
        anchor_push(&rt->anchors, L, combinator->body);
        combinator_succeed(rt, L, combinator, 1);
        return;
    }
    struct node *first = combinator->node.newest_child;
    while (first->older) first = first->older;
    begin_entries(rt, L, combinator, first);
}

static void end_combinator(struct corort *rt, lua_State *L, struct object *combinator) {
    (void)L;
    anchor_drop(&rt->anchors, &combinator->subject);
}

/* ---- What scripts call ---- */

static int start(struct corort *rt, lua_State *L, enum combination how, uint32_t size,
                 enum entries_form form) {
    struct origin origin = {.owner = runtime_owner(rt), .segment = runtime_default_segment(rt)};
    combinator_start(rt, L, &origin, how, size, form);
    return 1;
}

static int start_list(lua_State *L, enum combination how, const char *name) {
    struct corort *rt = runtime_check(L);
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    lua_Integer size = entries_read(rt, L, name);
    if (!size && how >= COMBINE_RACE) vm_raise(L, "%s needs at least one entry", name);
    return start(rt, L, how, (uint32_t)size, lua_isnil(L, 2) ? ENTRIES_LISTED : ENTRIES_NAMED);
}

static int rt_all(lua_State *L) {
    return start_list(L, COMBINE_ALL, "rt.all");
}

static int rt_all_settled(lua_State *L) {
    return start_list(L, COMBINE_SETTLED, "rt.all_settled");
}

static int rt_race(lua_State *L) {
    return start_list(L, COMBINE_RACE, "rt.race");
}

static int rt_any(lua_State *L) {
    return start_list(L, COMBINE_ANY, "rt.any");
}

/* rt.timeout(seconds, x) is a race between x and the time. The first entry is x, so that x wins if both
 * end at the same moment. */
static FLATTEN int rt_timeout(lua_State *L) {
    struct corort *rt = runtime_check(L);
    check_seconds(L, 1);
    if (lua_isnil(L, 2)) refuse_nil_wait(L, "rt.timeout");
    if (lua_isnone(L, 2) || !is_entry(rt, L, 2)) vm_raise_type(L, 2, "function or something to wait for");

    return start(rt, L, COMBINE_TIMEOUT, 2, ENTRIES_ON_STACK);
}

static const luaL_Reg COMBINATOR_FUNCTIONS[] = {{"all", rt_all},         {"all_settled", rt_all_settled},
                                                {"race", rt_race},       {"any", rt_any},
                                                {"timeout", rt_timeout}, {NULL, NULL}};

/* ---- The kind ---- */

static void describe_entries(const struct corort *rt, const struct object *combinator, char *text) {
    enum { MOST_SHOWN = 4 };
    const char *joint = object_is_race(combinator) ? " or " : " and ";
    struct node *node = combinator->node.newest_child;
    while (node && node->older) node = node->older;
    uint32_t count = 0;
    for (; node; node = node->newer) {
        if (node->kind != NODE_ENTRY || !object_of(node)->wait || ++count > MOST_SHOWN) continue;
        if (count > 1) words_add(text, "%s", joint);
        wait_describe(rt, object_of(node), text);
    }
    if (count > MOST_SHOWN) words_add(text, "%s%u more", joint, count - MOST_SHOWN);
}

const char *const COMBINATION_NAMES[] = {"all", "all_settled", "race", "any", "timeout", NULL};

static const char *name_combination(const struct object *combinator) {
    return COMBINATION_NAMES[tally_of(combinator)->how];
}

static struct node *next_entry(const struct object *combinator, struct node *last) {
    struct node *child = last ? last->older : combinator->node.newest_child;
    while (child && child->kind != NODE_ENTRY) child = child->older;
    return child;
}

static double time_to_deadline(const struct corort *rt, const struct object *combinator) {
    (void)rt;
    if (tally_of(combinator)->how != COMBINE_TIMEOUT) return INFINITY;
    struct node *time = next_entry(combinator, NULL);
    return time && object_of(time)->wait ? seconds_to_deadline(time) : INFINITY;
}

const struct kind COMBINATOR_KIND = {
    .name = "combinator",
    .library_turn = "condition",
    .library = {.functions = COMBINATOR_FUNCTIONS},
    .end = end_combinator,
    .time_left = time_to_deadline,
    .describe = describe_entries,
    .variant = name_combination,
    .next_entry = next_entry,
    .persist = ARCHIVING(combinator_persist),
};
