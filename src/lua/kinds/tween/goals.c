#include "lua/kinds/tween/goals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST_GOAL = 32, ANCHORS_OF_TWEEN = 5, ANCHORS_OF_VECTOR = 4 };

/* One table of goals, with the container and the start values that go with it. All are stack indexes. */
struct goal_level {
    int container, goals, from;
    uint32_t parent;
    int depth;
};

void path_extend(lua_State *L) {
    const char *path = lua_tostring(L, -2);
    const char *format = lua_type(L, -1) != LUA_TSTRING ? "%s[%s]" : path[0] ? "%s.%s" : "%s%s";
    lua_pushfstring(L, format, path, luaL_tolstring(L, -1, NULL));
    lua_replace(L, -4);
    lua_pop(L, 2);
}

/* `field` counts from 1. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_GOAL bounds it */
static void push_draft_path(lua_State *L, const struct draft *draft, uint32_t field) {
    if (!field) {
        lua_pushliteral(L, "");
        return;
    }
    push_draft_path(L, draft, draft->fields[field - 1].parent);
    lua_pushvalue(L, draft->fields[field - 1].key);
    path_extend(L);
}

static _Noreturn void refuse_field(lua_State *L, const struct draft *draft, uint32_t at, const char *why) {
    if (!draft->fields[at].key) vm_raise(L, "cannot tween the value: %s", why);
    push_draft_path(L, draft, at + 1);
    vm_raise(L, "cannot tween the field '%s': %s", lua_tostring(L, -1), why);
}

static _Noreturn void refuse_type(lua_State *L, const struct draft *draft, uint32_t at, int type,
                                  const char *whose, const char *expected) {
    const char *found = type <= LUA_TNIL ? "missing" : lua_pushfstring(L, "a %s", lua_typename(L, type));
    refuse_field(L, draft, at, lua_pushfstring(L, "%s is %s, and must be %s", whose, found, expected));
}

/* Whether it is a table whose fields, if it has any, lie behind its metatable. */
static NOINLINE bool hides_its_fields(lua_State *L, int table) {
    if (!lua_getmetatable(L, table)) return false;
    lua_pop(L, 1);
    lua_pushnil(L);
    if (!lua_next(L, table)) return true;
    lua_pop(L, 2);
    return false;
}

static bool has_arithmetic(lua_State *L, int index) {
    static const char *const operations[] = {"__add", "__sub", "__mul"};
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        if (luaL_getmetafield(L, index, operations[i]) == LUA_TNIL) return false;
        lua_pop(L, 1);
    }
    return true;
}

static int try_arithmetic(lua_State *L) {
    lua_settop(L, 2);
    lua_pushvalue(L, 1);
    lua_arith(L, LUA_OPSUB);
    lua_pushnumber(L, 0);
    lua_arith(L, LUA_OPMUL);
    lua_arith(L, LUA_OPADD);
    return 0;
}

static void check_arithmetic(lua_State *L, const struct draft *draft, uint32_t at, int start) {
    lua_pushcfunction(L, try_arithmetic);
    lua_pushvalue(L, start);
    lua_pushvalue(L, draft->fields[at].goal.index);
    int status = lua_pcall(L, 2, 0, 0);
    if (status == LUA_OK) return;
    if (status != LUA_ERRRUN) vm_raise_top(L);
    refuse_field(L, draft, at,
                 lua_pushfstring(L, "start + (goal - start) * 0 fails: %s", luaL_tolstring(L, -1, NULL)));
}

static struct draft_value number_on_top(lua_State *L) {
    if (lua_isinteger(L, -1)) return (struct draft_value){(double)lua_tointeger(L, -1), 0, true};
    return (struct draft_value){lua_tonumber(L, -1), 0, false};
}

/* Numbers come first, then strings, then the rest. */
static int rank_of_key(int type) {
    return type == LUA_TNUMBER ? -2 : type == LUA_TSTRING ? -1 : type;
}

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

static NOINLINE int compare_unnamed(const struct draft_field *a, const struct draft_field *b) {
    if (a->key_type != b->key_type) return rank_of_key(a->key_type) - rank_of_key(b->key_type);
    if (a->key_type == LUA_TNUMBER || a->key_type == LUA_TBOOLEAN)
        return THREE_WAY(a->as.number, b->as.number);
    /* An object has no name, and its address differs from run to run. */
    if (a->goal.number != b->goal.number) return a->goal.number < b->goal.number ? -1 : 1;
    return THREE_WAY((uintptr_t)a->as.address, (uintptr_t)b->as.address);
}

/* While fields are sorted, `count` is the length of a name. */
static int compare_fields(const void *first, const void *second) {
    const struct draft_field *a = first, *b = second;
    if (UNLIKELY(a->key_type != LUA_TSTRING || b->key_type != LUA_TSTRING)) return compare_unnamed(a, b);
    int order = (unsigned char)a->as.name[0] - (unsigned char)b->as.name[0];
    if (!order) order = memcmp(a->as.name, b->as.name, a->count < b->count ? a->count : b->count);
    return order ? order : THREE_WAY(a->count, b->count);
}

static void sort_fields(struct draft_field *fields, uint32_t count) {
    if (count > FEW_FIELDS) {
        qsort(fields, count, sizeof *fields, compare_fields);
        return;
    }
    for (uint32_t i = 1; i < count; i++) {
        for (struct draft_field *at = &fields[i]; at > fields && compare_fields(at - 1, at) > 0; at--) {
            struct draft_field later = at[-1];
            at[-1] = *at;
            *at = later;
        }
    }
}

/* The room is put under the key and the goal on top. */
static NOINLINE void grow_draft(lua_State *L, struct draft *draft) {
    vm_need_stack(L, LUA_MINSTACK);
    if (draft->count < draft->capacity) return;
    draft->capacity *= 4;
    void *room = lua_newuserdatauv(L, draft->capacity * sizeof *draft->fields, 0);
    draft->fields = memcpy(room, draft->fields, draft->count * sizeof *draft->fields);
    lua_insert(L, -3);
}

static void describe_key(lua_State *L, struct draft_field *field) {
    field->key_type = (uint8_t)lua_type(L, field->key);
    field->cached_key = field_cache_key(L, field->key);
    if (LIKELY(field->key_type == LUA_TSTRING)) {
        size_t length;
        field->as.name = lua_tolstring(L, field->key, &length);
        field->count = (uint32_t)length;
    } else if (field->key_type == LUA_TNUMBER) {
        field->as.number = lua_tonumber(L, field->key);
    } else if (field->key_type == LUA_TBOOLEAN) {
        field->as.number = lua_toboolean(L, field->key);
    } else {
        field->as.address = lua_topointer(L, field->key);
    }
}

static void list_goals(lua_State *L, struct draft *draft, const struct goal_level *level) {
    for (lua_pushnil(L); lua_next(L, level->goals);) {
        if (UNLIKELY(draft->count >= FEW_FIELDS)) grow_draft(L, draft);
        struct draft_field *field = &draft->fields[draft->count++];
        field->key = lua_gettop(L) - 1;
        field->parent = level->parent;
        field->has_given = false;
        describe_key(L, field);
        if (LIKELY(lua_type(L, -1) == LUA_TNUMBER)) {
            field->form = FORM_NUMBER;
            field->goal = number_on_top(L);
            lua_copy(L, -2, -1);
        } else {
            field->form = FORM_BRANCH;
            field->goal = (struct draft_value){.index = field->key + 1};
            lua_pushvalue(L, -2);
        }
    }
}

/* Pushes the start value that the option `from` has for the field, if it has one, and returns its type. */
static int push_given(lua_State *L, const struct draft_field *field, const struct goal_level *level) {
    if (!level->from) return LUA_TNIL;
    lua_pushvalue(L, field->key);
    int type = lua_rawget(L, level->from);
    if (type == LUA_TNIL) lua_pop(L, 1);
    return type;
}

/* Pops it. */
static void take_given_number(lua_State *L, struct draft *draft, uint32_t at, int type) {
    struct draft_field *field = &draft->fields[at];
    if (type != LUA_TNUMBER) refuse_type(L, draft, at, type, "its start value", "a number");
    field->given = number_on_top(L);
    field->has_given = true;
    if (!isfinite(field->given.number)) refuse_field(L, draft, at, "its start value must be finite");
    lua_pop(L, 1);
}

/* The present value is on top, and is popped. */
static void draft_number(lua_State *L, struct draft *draft, uint32_t at, int type) {
    struct draft_field *field = &draft->fields[at];
    if (type != LUA_TNUMBER) refuse_type(L, draft, at, type, "in the target it", "a number");
    if (!isfinite(field->goal.number)) refuse_field(L, draft, at, "its goal must be finite");
    field->present = number_on_top(L);
    lua_pop(L, 1);
}

static void draft_vector(lua_State *L, const struct tween_request *request, struct draft *draft, uint32_t at,
                         int start) {
    if (request->snap) refuse_field(L, draft, at, "the option snap is for numbers, and its goal is not one");
    draft->fields[at].form = FORM_VECTOR;
    draft->anchors += ANCHORS_OF_VECTOR;
    draft->detailed = true;
    check_arithmetic(L, draft, at, start);
}

static void draft_level(lua_State *L, const struct tween_request *request, struct draft *draft,
                        const struct goal_level *level);

/* For a goal that is not a number. The present value is on top, and stays there. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_GOAL bounds it */
static NOINLINE void draft_compound(lua_State *L, const struct tween_request *request, struct draft *draft,
                                    const struct goal_level *level, uint32_t at) {
    vm_need_stack(L, LUA_MINSTACK);
    struct draft_field *field = &draft->fields[at];
    int goal = field->goal.index, present = field->present.index = lua_gettop(L);
    bool is_table = lua_istable(L, goal), is_whole = !is_table || hides_its_fields(L, goal);
    if (is_whole && (!can_have_fields(lua_type(L, goal)) || !has_arithmetic(L, goal))) {
        if (is_table)
            refuse_field(L, draft, at,
                         "its goal has a metatable, but no fields of its own and no +, - and *");
        refuse_type(L, draft, at, lua_type(L, goal), "its goal",
                    "a number, a table of goals, or a value with +, - and *");
    }
    if (!can_have_fields(lua_type(L, present)) && !(is_whole && lua_type(L, present) == LUA_TNUMBER))
        refuse_type(L, draft, at, lua_type(L, present), "in the target it",
                    is_whole ? "a value like its goal" : "a table, as its goal is");
    int given_type = push_given(L, field, level), given = given_type == LUA_TNIL ? 0 : lua_gettop(L);
    if (is_whole) {
        field->has_given = given;
        field->given.index = given;
        draft_vector(L, request, draft, at, given ? given : present);
        return;
    }
    if (given && given_type != LUA_TTABLE)
        refuse_type(L, draft, at, given_type, "its start value", "a table, as its goal is");
    if (given && hides_its_fields(L, given))
        refuse_field(L, draft, at, "its start value has a metatable, but no fields of its own");
    if (level->depth == DEEPEST_GOAL) vm_raise(L, "a tween's goals nest more than %d deep", DEEPEST_GOAL);
    draft->anchors++;
    draft->detailed = true;
    draft_level(L, request, draft, &(struct goal_level){present, goal, given, at + 1, level->depth + 1});
}

static NOINLINE void check_all_given_have_goals(lua_State *L, const struct draft *draft,
                                                const struct goal_level *level) {
    for (lua_pushnil(L); lua_next(L, level->from); lua_pop(L, 1)) {
        lua_copy(L, -2, -1);
        if (lua_rawget(L, level->goals) != LUA_TNIL) continue;
        push_draft_path(L, draft, level->parent);
        lua_pushvalue(L, -3);
        path_extend(L);
        vm_raise(L, "cannot tween the field '%s': the option from has it, but it has no goal",
                 lua_tostring(L, -1));
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_GOAL bounds it */
static NOINLINE void draft_level(lua_State *L, const struct tween_request *request, struct draft *draft,
                                 const struct goal_level *level) {
    vm_need_stack(L, LUA_MINSTACK);
    uint32_t first = draft->count;
    list_goals(L, draft, level);
    uint32_t end = draft->count;
    sort_fields(draft->fields + first, end - first);
    if (level->parent) {
        draft->fields[level->parent - 1].first = first;
        draft->fields[level->parent - 1].count = end - first;
    } else {
        draft->top_count = end;
    }
    if (UNLIKELY(level->from)) check_all_given_have_goals(L, draft, level);
    for (uint32_t at = first; at < end; at++) {
        lua_pushvalue(L, draft->fields[at].key);
        int type = lua_gettable(L, level->container);
        if (UNLIKELY(draft->fields[at].form != FORM_NUMBER)) {
            draft_compound(L, request, draft, level, at);
            continue;
        }
        draft_number(L, draft, at, type);
        type = push_given(L, &draft->fields[at], level);
        if (UNLIKELY(type != LUA_TNIL)) take_given_number(L, draft, at, type);
    }
}

static void begin_draft(struct draft *draft, bool detailed) {
    draft->fields = draft->few;
    draft->capacity = FEW_FIELDS;
    draft->count = 0;
    draft->anchors = ANCHORS_OF_TWEEN;
    draft->detailed = detailed;
}

/* What draft_level comes to for the usual goals: a few numbers, under names that the target has itself. No
 * getter runs then, so on anything else this can give up, and return false. */
static bool draft_in_place(lua_State *L, const struct tween_request *request, struct draft *draft) {
    struct field_cursor goals;
    if (request->from || !request->target_is_table ||
        !field_cursor_open(&goals, L, request->goals, FEW_FIELDS))
        return false;
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L);
    struct draft_field *field = draft->few;
    for (int key = top + 1; field_cursor_has_next(&goals); key++, field++) {
        struct field_pair pair;
        if (!field_cursor_take(&goals, L, request->target_address, &pair) || !isfinite(pair.own.value)) {
            lua_settop(L, top);
            return false;
        }
        field->cached_key = pair.key;
        field->as.name = pair.name;
        field->count = pair.name_length;
        field->goal = (struct draft_value){pair.own.value, 0, pair.own.is_integer};
        field->present = (struct draft_value){pair.other.value, 0, pair.other.is_integer};
        field->key = key;
        field->key_type = LUA_TSTRING;
        field->parent = 0;
        field->form = FORM_NUMBER;
        field->has_given = false;
    }
    draft->count = draft->top_count = (uint32_t)(field - draft->few);
    sort_fields(draft->few, draft->count);
    return true;
}

void draft_goals(lua_State *L, const struct tween_request *request, struct draft *draft) {
    begin_draft(draft, request->from);
    if (UNLIKELY(!draft_in_place(L, request, draft)))
        draft_level(L, request, draft,
                    &(struct goal_level){request->target, request->goals, request->from, 0, 1});
    draft->anchors += draft->count;
    if (UNLIKELY(!draft->count) && hides_its_fields(L, request->goals))
        vm_raise(L, "cannot tween: the goals have a metatable, but no fields of their own");
    if (UNLIKELY(request->from) && hides_its_fields(L, request->from))
        vm_raise(L, "cannot tween: the option from has a metatable, but no fields of its own");
}

void draft_lone_value(lua_State *L, const struct tween_request *request, struct draft *draft) {
    vm_need_stack(L, LUA_MINSTACK);
    begin_draft(draft, false);
    draft->count = draft->top_count = 1;
    struct draft_field *field = draft->fields;
    *field = (struct draft_field){.goal.index = request->goals, .given.index = request->from};
    int type = lua_type(L, request->goals);
    if (can_have_fields(type) && has_arithmetic(L, request->goals)) {
        field->has_given = true;
        draft_vector(L, request, draft, 0, request->from);
        return;
    }
    if (type != LUA_TNUMBER)
        refuse_type(L, draft, 0, type, "its goal", "a number, or a value with +, - and *");
    lua_pushvalue(L, request->from);
    take_given_number(L, draft, 0, lua_type(L, -1));
    field->has_given = false; /* it replaces nothing */
    field->present = field->given;
    lua_pushvalue(L, request->goals);
    field->goal = number_on_top(L);
    lua_pop(L, 1);
    if (!isfinite(field->goal.number)) refuse_field(L, draft, 0, "its goal must be finite");
}
