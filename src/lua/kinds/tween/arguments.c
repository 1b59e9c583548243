#include "lua/kinds/tween/tween.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTION_EASE = FIRST_OWN_OPTION,
    OPTION_DELAY,
    OPTION_LOOPS,
    OPTION_YOYO,
    OPTION_LOOP_DELAY,
    OPTION_ON_UPDATE,
    OPTION_ON_START,
    OPTION_ON_LOOP,
    OPTION_FROM,
    OPTION_RELATIVE,
    OPTION_SNAP,
    OPTION_BEAT,
    OPTION_OVERWRITE,
    OPTION_FREQUENCY,
    OPTION_SEED,
};

static const char *const TWEEN_OPTION_NAMES[] = {
    COMMON_OPTION_NAMES, "ease",    "delay", "loops",    "yoyo", "loop_delay", "on_update",
    "on_start",          "on_loop", "from",  "relative", "snap", "beat",       "overwrite",
    "frequency",         "seed",    NULL,
};

enum {
    OF_SHAKES = 1 << OPTION_FREQUENCY | 1 << OPTION_SEED,
    OF_FIELDS = 1 << OPTION_FROM | 1 << OPTION_OVERWRITE,
    OF_VALUES = 1 << OPTION_EASE | 1 << OPTION_ON_UPDATE | 1 << OPTION_ON_START | 1 << OPTION_RELATIVE |
                1 << OPTION_SNAP,
    OF_NODES =
        1 << OPTION_NAME | 1 << OPTION_SEGMENT | 1 << OPTION_KEY | 1 << OPTION_BEAT | 1 << OPTION_OVERWRITE,
};

static NOINLINE bool names_an_easing(lua_State *L, int index, struct easing *easing) {
    const char *name = lua_tostring(L, index);
    return name && easing_find(name, easing);
}

/* For the value on top. */
static bool names_a_recent_easing(struct corort *rt, lua_State *L, struct easing *easing) {
    static const char list = 0;
    int code = choice_recall(&rt->choices, L, -1, &list);
    if (LIKELY(code != NOT_RECALLED)) {
        *easing = (struct easing){(uint8_t)code, (uint8_t)(code >> CHAR_BIT)};
        return true;
    }
    if (!names_an_easing(L, -1, easing)) return false;
    choice_remember(&rt->choices, &rt->vm, L, -1, &list, easing->curve | easing->side << CHAR_BIT);
    return true;
}

static _Noreturn void refuse_easing(lua_State *L, int index) {
    vm_raise(L, "unknown ease \"%s\"; give a function, " EASING_NAMES, luaL_tolstring(L, index, NULL));
}

struct easing tween_check_easing(lua_State *L, int index) {
    struct easing easing;
    if (!names_an_easing(L, index, &easing)) refuse_easing(L, index);
    return easing;
}

static int keep_callback(lua_State *L, const char *name) {
    if (!is_callable(L, -1)) option_refuse(L, name, "a function");
    return option_keep(L);
}

static double read_snap(lua_State *L, const char *name) {
    if (lua_isboolean(L, -1)) return lua_toboolean(L, -1);
    double step = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : 0;
    if (!(step > 0) || isinf(step)) option_refuse(L, name, "true, false or a finite number above 0");
    return step;
}

static uint32_t read_seed(lua_State *L, const char *name) {
    int is_whole = 0;
    lua_Integer seed = lua_type(L, -1) == LUA_TNUMBER ? lua_tointegerx(L, -1, &is_whole) : 0;
    if (!is_whole) option_refuse(L, name, "a whole number");
    return (uint32_t)seed;
}

struct reading {
    struct corort *rt;
    struct tween_request *request;
};

static void read_tween_option(lua_State *L, int which, const char *name, void *into) {
    const struct reading *reading = into;
    struct tween_request *request = reading->request;
    switch (which) {
    case OPTION_EASE:
        if (names_a_recent_easing(reading->rt, L, &request->easing)) break;
        if (!is_callable(L, -1)) refuse_easing(L, -1);
        request->ease_function = option_keep(L);
        break;
    case OPTION_DELAY:
        if (lua_type(L, -1) != LUA_TNUMBER) option_refuse(L, name, "a number of seconds");
        request->delay = playback_span(lua_tonumber(L, -1));
        break;
    case OPTION_LOOPS: request->playback.loops = option_whole_count(L, name); break;
    case OPTION_YOYO: request->playback.yoyo = option_boolean(L, name); break;
    case OPTION_LOOP_DELAY: request->playback.rest = playback_span(option_number(L, name, true)); break;
    case OPTION_ON_UPDATE: request->on_update = keep_callback(L, name); break;
    case OPTION_ON_START: request->on_start = keep_callback(L, name); break;
    case OPTION_ON_LOOP: request->on_loop = keep_callback(L, name); break;
    case OPTION_FROM:
        if (!lua_istable(L, -1)) option_refuse(L, name, "a table of start values");
        request->from = option_keep(L);
        break;
    case OPTION_RELATIVE: request->relative = option_boolean(L, name); break;
    case OPTION_SNAP: request->snap = read_snap(L, name); break;
    case OPTION_BEAT: request->beat = option_boolean(L, name); break;
    case OPTION_OVERWRITE: request->overwrite = option_boolean(L, name); break;
    case OPTION_FREQUENCY: request->frequency = (float)fmin(option_number(L, name, false), 1e6); break;
    default: request->seed = read_seed(L, name); break;
    }
}

void tween_read_options(struct options *options, lua_State *L, int index, struct tween_request *request) {
    static const unsigned left_out[] = {
        [STYLE_FIELDS] = OF_SHAKES,
        [STYLE_SHAKE] = 1 << OPTION_FROM | 1 << OPTION_RELATIVE,
        [STYLE_VALUE] = OF_SHAKES | OF_FIELDS,
        [STYLE_SEQUENCE] = OF_SHAKES | OF_FIELDS | OF_VALUES,
    };
    int type = lua_type(L, index);
    if (type <= LUA_TNIL) return;
    if (type != LUA_TTABLE) vm_raise_type(L, index, "table");
    struct option_set set = {TWEEN_OPTION_NAMES, left_out[request->style] | (request->is_step ? OF_NODES : 0),
                             read_tween_option};
    options_read(options, L, index, &set, &(struct reading){options->rt, request});
}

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
