/* Checking the arguments of a call that starts a tween: its options, and its goals against its target.
 * Nothing here changes the scheduler, and all that it makes lies on the stack, so any check may raise. */
#include "lua/kinds/tween/tween.h"

#include "lua/share/modules.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool tween_args_set_target(struct tween_args *args, lua_State *L, int index) {
    int type = lua_type(L, index);
    args->target = index;
    args->target_is_table = type == LUA_TTABLE;
    args->target_address =
        type == LUA_TUSERDATA ? type_address_of(vm_find(L), L, index) : lua_topointer(L, index);
    return can_have_fields(type);
}

/* ---- Options ---- */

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
    OPTION_DAMPING,
    OPTION_PRECISION,
};

static const char *const TWEEN_OPTION_NAMES[] = {
    COMMON_OPTION_NAMES, "ease",    "delay",   "loops",     "yoyo", "loop_delay", "on_update",
    "on_start",          "on_loop", "from",    "relative",  "snap", "beat",       "overwrite",
    "frequency",         "seed",    "damping", "precision", NULL,
};

/* These groups of options are each refused by some styles, or by the steps of a sequence. */
enum {
    OF_SHAKES = 1 << OPTION_FREQUENCY | 1 << OPTION_SEED,
    OF_SPRINGS = 1 << OPTION_DAMPING | 1 << OPTION_PRECISION,
    OF_PLAYS = 1 << OPTION_LOOPS | 1 << OPTION_YOYO | 1 << OPTION_LOOP_DELAY | 1 << OPTION_ON_LOOP,
    OF_FIELDS = 1 << OPTION_FROM | 1 << OPTION_OVERWRITE,
    OF_VALUES = 1 << OPTION_EASE | 1 << OPTION_ON_UPDATE | 1 << OPTION_ON_START | 1 << OPTION_RELATIVE |
                1 << OPTION_SNAP,
    OF_NODES =
        1 << OPTION_NAME | 1 << OPTION_SEGMENT | 1 << OPTION_KEY | 1 << OPTION_BEAT | 1 << OPTION_OVERWRITE,
};

static NOINLINE bool find_easing(lua_State *L, int index, struct easing *easing) {
    const char *name = lua_tostring(L, index);
    return name && easing_find(name, easing);
}

/* Looks up the name on top. Scripts write such names as constants, so most are found by their address. */
static bool find_easing_cached(struct corort *rt, lua_State *L, struct easing *easing) {
    static const char list = 0;
    int code = choice_recall(&rt->choices, L, -1, &list);
    if (LIKELY(code != NOT_RECALLED)) {
        *easing = (struct easing){(uint8_t)code, (uint8_t)(code >> CHAR_BIT)};
        return true;
    }
    if (!find_easing(L, -1, easing)) return false;
    choice_remember(&rt->choices, &rt->vm, L, -1, &list, easing->curve | easing->side << CHAR_BIT);
    return true;
}

static _Noreturn void refuse_easing(lua_State *L, int index) {
    vm_raise(L, "unknown ease \"%s\"; give a function, " EASING_NAMES, luaL_tolstring(L, index, NULL));
}

struct easing tween_check_easing(lua_State *L, int index) {
    struct easing easing;
    if (!find_easing(L, index, &easing)) refuse_easing(L, index);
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

struct option_context {
    struct corort *rt;
    struct tween_args *args;
};

static void read_tween_option(lua_State *L, int which, const char *name, void *into) {
    const struct option_context *option_context = into;
    struct tween_args *args = option_context->args;
    switch (which) {
    case OPTION_EASE:
        if (find_easing_cached(option_context->rt, L, &args->easing)) break;
        if (!is_callable(L, -1)) refuse_easing(L, -1);
        args->ease_function = option_keep(L);
        break;
    case OPTION_DELAY:
        if (lua_type(L, -1) != LUA_TNUMBER) option_refuse(L, name, "a number of seconds");
        args->delay = playback_duration(lua_tonumber(L, -1));
        break;
    case OPTION_LOOPS: args->playback.loops = option_whole_count(L, name); break;
    case OPTION_YOYO: args->playback.yoyo = option_boolean(L, name); break;
    case OPTION_LOOP_DELAY:
        args->playback.loop_delay = playback_duration(option_number(L, name, true));
        break;
    case OPTION_ON_UPDATE: args->on_update = keep_callback(L, name); break;
    case OPTION_ON_START: args->on_start = keep_callback(L, name); break;
    case OPTION_ON_LOOP: args->on_loop = keep_callback(L, name); break;
    case OPTION_FROM:
        if (!lua_istable(L, -1)) option_refuse(L, name, "a table of start values");
        args->from = option_keep(L);
        break;
    case OPTION_RELATIVE: args->relative = option_boolean(L, name); break;
    case OPTION_SNAP: args->snap = read_snap(L, name); break;
    case OPTION_BEAT: args->beat = option_boolean(L, name); break;
    case OPTION_OVERWRITE: args->overwrite = option_boolean(L, name); break;
    case OPTION_FREQUENCY: args->frequency = fmin(option_number(L, name, false), 1e6); break;
    case OPTION_DAMPING:
        args->damping = option_number(L, name, true);
        if (args->damping > SPRING_MOST_DAMPING) option_refuse(L, name, "at most 1000");
        break;
    case OPTION_PRECISION: args->precision = option_number(L, name, false); break;
    default: args->seed = read_seed(L, name); break;
    }
}

void tween_parse_options(struct options *options, lua_State *L, int index, struct tween_args *args) {
    static const unsigned left_out[] = {
        [STYLE_FIELDS] = OF_SHAKES,
        [STYLE_SHAKE] = 1 << OPTION_FROM | 1 << OPTION_RELATIVE,
        [STYLE_VALUE] = OF_SHAKES | OF_FIELDS,
        [STYLE_SEQUENCE] = OF_SHAKES | OF_FIELDS | OF_VALUES,
    };
    int type = lua_type(L, index);
    if (type <= LUA_TNIL) return;
    if (type != LUA_TTABLE) vm_raise_type(L, index, "table");
    struct option_set set = {TWEEN_OPTION_NAMES,
                             left_out[args->style] | OF_SPRINGS | (args->is_step ? OF_NODES : 0),
                             read_tween_option};
    if (UNLIKELY(args->is_spring)) set.left_out = OF_PLAYS | 1 << OPTION_EASE | 1 << OPTION_SEED;
    options_read(options, L, index, &set, &(struct option_context){options->rt, args});
}

/* ---- Goals ---- */

/* A level is one table of goals. Its container and its table of start values go with it, and all three are
 * stack indexes. `parent` is 1 + the index of the branch that leads here, or 0. */
struct goal_level {
    int container, goals, from;
    uint32_t parent;
    int depth;
};

void tween_extend_path(lua_State *L) {
    const char *path = lua_tostring(L, -2);
    const char *format = lua_type(L, -1) != LUA_TSTRING ? "%s[%s]" : path[0] ? "%s.%s" : "%s%s";
    lua_pushfstring(L, format, path, luaL_tolstring(L, -1, NULL));
    lua_replace(L, -4);
    lua_pop(L, 2);
}

/* Pushes the path of a field as text. `field` is 1 + an index, and 0 gives the empty path. */
static void push_parsed_path(lua_State *L, const struct parsed_goals *parsed, uint32_t field) {
    if (!field) {
        lua_pushliteral(L, "");
        return;
    }
    push_parsed_path(L, parsed, parsed->fields[field - 1].parent);
    lua_pushvalue(L, parsed->fields[field - 1].key);
    tween_extend_path(L);
}

NOINLINE _Noreturn void tween_refuse_field(lua_State *L, const struct parsed_goals *parsed, uint32_t at,
                                           const char *why) {
    if (!parsed->fields[at].key) vm_raise(L, "cannot tween the value: %s", why);
    push_parsed_path(L, parsed, at + 1);
    vm_raise(L, "cannot tween the field '%s': %s", lua_tostring(L, -1), why);
}

static _Noreturn void refuse_type(lua_State *L, const struct parsed_goals *parsed, uint32_t at, int type,
                                  const char *whose, const char *expected) {
    const char *found = type <= LUA_TNIL ? "missing" : lua_pushfstring(L, "a %s", lua_typename(L, type));
    tween_refuse_field(L, parsed, at, lua_pushfstring(L, "%s is %s, and must be %s", whose, found, expected));
}

/* Returns whether a table has a metatable and no fields of its own. Such a table may be a vector or a proxy,
 * and its fields cannot be listed. */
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

/* Tries the arithmetic of a vector once, so that a mistake is an error at the call and not in a later frame.
 */
static void check_arithmetic(lua_State *L, const struct parsed_goals *parsed, uint32_t at, int start) {
    lua_pushcfunction(L, try_arithmetic);
    lua_pushvalue(L, start);
    lua_pushvalue(L, parsed->fields[at].goal.index);
    int status = lua_pcall(L, 2, 0, 0);
    if (status == LUA_OK) return;
    if (status != LUA_ERRRUN) vm_raise_top(L);
    tween_refuse_field(
        L, parsed, at,
        lua_pushfstring(L, "start + (goal - start) * 0 fails: %s", luaL_tolstring(L, -1, NULL)));
}

static struct parsed_value number_on_top(lua_State *L) {
    if (lua_isinteger(L, -1)) return (struct parsed_value){(double)lua_tointeger(L, -1), 0, true};
    return (struct parsed_value){lua_tonumber(L, -1), 0, false};
}

/* Keys are sorted with numbers first, then strings, and then the other types. */
static int rank_of_key(int type) {
    return type == LUA_TNUMBER ? -2 : type == LUA_TSTRING ? -1 : type;
}

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

static NOINLINE int compare_unnamed(const struct parsed_field *a, const struct parsed_field *b) {
    if (a->key_type != b->key_type) return rank_of_key(a->key_type) - rank_of_key(b->key_type);
    if (a->key_type == LUA_TNUMBER || a->key_type == LUA_TBOOLEAN)
        return THREE_WAY(a->as.number, b->as.number);
    /* An object has no name, and its address differs from run to run, so its goal decides first. */
    if (a->goal.number != b->goal.number) return a->goal.number < b->goal.number ? -1 : 1;
    return THREE_WAY((uintptr_t)a->as.address, (uintptr_t)b->as.address);
}

/* The order of lua_next differs from run to run. Fields are sorted so that getters and setters are always
 * called in the same order. */
static int compare_fields(const void *first, const void *second) {
    const struct parsed_field *a = first, *b = second;
    if (UNLIKELY(a->key_type != LUA_TSTRING || b->key_type != LUA_TSTRING)) return compare_unnamed(a, b);
    int order = (unsigned char)a->as.name[0] - (unsigned char)b->as.name[0];
    if (!order)
        order =
            memcmp(a->as.name, b->as.name, a->name_length < b->name_length ? a->name_length : b->name_length);
    return order ? order : THREE_WAY(a->name_length, b->name_length);
}

static void sort_fields(struct parsed_field *fields, uint32_t count) {
    if (count > FEW_FIELDS) {
        qsort(fields, count, sizeof *fields, compare_fields);
        return;
    }
    for (uint32_t i = 1; i < count; i++) {
        for (struct parsed_field *at = &fields[i]; at > fields && compare_fields(at - 1, at) > 0; at--) {
            struct parsed_field later = at[-1];
            at[-1] = *at;
            *at = later;
        }
    }
}

/* Makes room for one more field. A larger array goes on the stack under the key and the goal on top. */
static NOINLINE void grow_fields(lua_State *L, struct parsed_goals *parsed) {
    vm_need_stack(L, LUA_MINSTACK);
    if (parsed->count < parsed->capacity) return;
    parsed->capacity *= 4;
    void *larger = lua_newuserdatauv(L, parsed->capacity * sizeof *parsed->fields, 0);
    parsed->fields = memcpy(larger, parsed->fields, parsed->count * sizeof *parsed->fields);
    lua_insert(L, -3);
}

void tween_describe_key(lua_State *L, struct parsed_field *field) {
    field->key_type = (uint8_t)lua_type(L, field->key);
    field->cached_key = field_cache_key(L, field->key);
    if (LIKELY(field->key_type == LUA_TSTRING)) {
        size_t length;
        field->as.name = lua_tolstring(L, field->key, &length);
        field->name_length = (uint32_t)length;
    } else if (field->key_type == LUA_TNUMBER) {
        field->as.number = lua_tonumber(L, field->key);
    } else if (field->key_type == LUA_TBOOLEAN) {
        field->as.number = lua_toboolean(L, field->key);
    } else {
        field->as.address = lua_topointer(L, field->key);
    }
}

/* Adds a field for each goal of a level. Its key stays on the stack, and so does a goal that is not a number.
 */
static void list_goals(lua_State *L, struct parsed_goals *parsed, const struct goal_level *level) {
    for (lua_pushnil(L); lua_next(L, level->goals);) {
        if (UNLIKELY(parsed->count >= FEW_FIELDS)) grow_fields(L, parsed);
        struct parsed_field *field = &parsed->fields[parsed->count++];
        field->key = lua_gettop(L) - 1;
        field->parent = level->parent;
        field->has_given = false;
        tween_describe_key(L, field);
        if (LIKELY(lua_type(L, -1) == LUA_TNUMBER)) {
            field->form = FORM_NUMBER;
            field->goal = number_on_top(L);
            lua_copy(L, -2, -1);
        } else {
            field->form = FORM_BRANCH;
            field->goal = (struct parsed_value){.index = field->key + 1};
            lua_pushvalue(L, -2);
        }
    }
}

/* If the option `from` has a start value for the field, pushes it. Returns its type, or LUA_TNIL. */
static int push_given(lua_State *L, const struct parsed_field *field, const struct goal_level *level) {
    if (!level->from) return LUA_TNIL;
    lua_pushvalue(L, field->key);
    int type = lua_rawget(L, level->from);
    if (type == LUA_TNIL) lua_pop(L, 1);
    return type;
}

/* Pops the start value that the option `from` gives to a number field. */
static void take_given_number(lua_State *L, struct parsed_goals *parsed, uint32_t at, int type) {
    struct parsed_field *field = &parsed->fields[at];
    if (type != LUA_TNUMBER) refuse_type(L, parsed, at, type, "its start value", "a number");
    field->given = number_on_top(L);
    field->has_given = true;
    if (!isfinite(field->given.number)) tween_refuse_field(L, parsed, at, "its start value must be finite");
    lua_pop(L, 1);
}

/* Pops the value that the target has for a number field. */
static void parse_number(lua_State *L, struct parsed_goals *parsed, uint32_t at, int type) {
    struct parsed_field *field = &parsed->fields[at];
    if (type != LUA_TNUMBER) refuse_type(L, parsed, at, type, "in the target it", "a number");
    if (!isfinite(field->goal.number)) tween_refuse_field(L, parsed, at, "its goal must be finite");
    field->current = number_on_top(L);
    lua_pop(L, 1);
}

static void parse_vector(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed,
                         uint32_t at, int start) {
    if (args->snap)
        tween_refuse_field(L, parsed, at, "the option snap is for numbers, and its goal is not one");
    if (args->precision)
        tween_refuse_field(L, parsed, at, "the option precision is for numbers, and its goal is not one");
    parsed->fields[at].form = FORM_VECTOR;
    parsed->anchors += ANCHORS_OF_VECTOR;
    parsed->has_details = true;
    check_arithmetic(L, parsed, at, start);
}

static void parse_level(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed,
                        const struct goal_level *level);

/* Parses a goal that is not a number, and so must be a vector or a branch. The value that the target has for
 * the field is on top, and stays there. */
static NOINLINE void parse_compound(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed,
                                    const struct goal_level *level, uint32_t at) {
    vm_need_stack(L, LUA_MINSTACK);
    struct parsed_field *field = &parsed->fields[at];
    int goal = field->goal.index, current = field->current.index = lua_gettop(L);
    bool is_table = lua_istable(L, goal), is_vector = !is_table || hides_its_fields(L, goal);
    if (is_vector && (!can_have_fields(lua_type(L, goal)) || !has_arithmetic(L, goal))) {
        if (is_table)
            tween_refuse_field(L, parsed, at,
                               "its goal has a metatable, but no fields of its own and no +, - and *");
        refuse_type(L, parsed, at, lua_type(L, goal), "its goal",
                    "a number, a table of goals, or a value with +, - and *");
    }
    if (!can_have_fields(lua_type(L, current)) && !(is_vector && lua_type(L, current) == LUA_TNUMBER))
        refuse_type(L, parsed, at, lua_type(L, current), "in the target it",
                    is_vector ? "a value like its goal" : "a table, as its goal is");
    int given_type = push_given(L, field, level), given = given_type == LUA_TNIL ? 0 : lua_gettop(L);
    if (is_vector) {
        field->has_given = given;
        field->given.index = given;
        parse_vector(L, args, parsed, at, given ? given : current);
        return;
    }
    if (given && given_type != LUA_TTABLE)
        refuse_type(L, parsed, at, given_type, "its start value", "a table, as its goal is");
    if (given && hides_its_fields(L, given))
        tween_refuse_field(L, parsed, at, "its start value has a metatable, but no fields of its own");
    if (level->depth == DEEPEST_GOAL) vm_raise(L, "a tween's goals nest more than %d deep", DEEPEST_GOAL);
    /* Finding an identity may raise, so it cannot be left until the tween is made. */
    if (lua_type(L, current) == LUA_TUSERDATA) type_address_of(vm_find(L), L, current);
    parsed->anchors++;
    parsed->has_details = true;
    parse_level(L, args, parsed, &(struct goal_level){current, goal, given, at + 1, level->depth + 1});
}

static NOINLINE void check_all_given_have_goals(lua_State *L, const struct parsed_goals *parsed,
                                                const struct goal_level *level) {
    for (lua_pushnil(L); lua_next(L, level->from); lua_pop(L, 1)) {
        lua_copy(L, -2, -1);
        if (lua_rawget(L, level->goals) != LUA_TNIL) continue;
        push_parsed_path(L, parsed, level->parent);
        lua_pushvalue(L, -3);
        tween_extend_path(L);
        vm_raise(L, "cannot tween the field '%s': the option from has it, but it has no goal",
                 lua_tostring(L, -1));
    }
}

static NOINLINE void parse_level(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed,
                                 const struct goal_level *level) {
    vm_need_stack(L, LUA_MINSTACK);
    uint32_t first = parsed->count;
    list_goals(L, parsed, level);
    uint32_t end = parsed->count;
    sort_fields(parsed->fields + first, end - first);
    if (level->parent) {
        parsed->fields[level->parent - 1].first = first;
        parsed->fields[level->parent - 1].count = end - first;
    } else {
        parsed->root_count = end;
    }
    if (UNLIKELY(level->from)) check_all_given_have_goals(L, parsed, level);
    for (uint32_t at = first; at < end; at++) {
        lua_pushvalue(L, parsed->fields[at].key);
        int type = lua_gettable(L, level->container);
        if (UNLIKELY(parsed->fields[at].form != FORM_NUMBER)) {
            parse_compound(L, args, parsed, level, at);
            continue;
        }
        parse_number(L, parsed, at, type);
        type = push_given(L, &parsed->fields[at], level);
        if (UNLIKELY(type != LUA_TNIL)) take_given_number(L, parsed, at, type);
    }
}

static void init_goals(struct parsed_goals *parsed, bool has_details) {
    parsed->fields = parsed->few;
    parsed->capacity = FEW_FIELDS;
    parsed->count = 0;
    parsed->anchors = ANCHORS_OF_TWEEN;
    parsed->has_details = has_details;
}

/* This is the fast path of parse_level, for a few numbers under names that the target has itself. It runs no
 * getter, so it can give up at any point, and return false. */
static bool parse_goals_fast(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed) {
    struct field_cursor goals;
    if (args->from || !args->target_is_table || !field_cursor_open(&goals, L, args->goals, FEW_FIELDS))
        return false;
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L);
    struct parsed_field *field = parsed->few;
    for (int key = top + 1; field_cursor_has_next(&goals); key++, field++) {
        struct field_pair pair;
        if (!field_cursor_take(&goals, L, args->target_address, &pair) || !isfinite(pair.own.value)) {
            lua_settop(L, top);
            return false;
        }
        field->cached_key = pair.key;
        field->as.name = pair.name;
        field->name_length = pair.name_length;
        field->goal = (struct parsed_value){pair.own.value, 0, pair.own.is_integer};
        field->current = (struct parsed_value){pair.other.value, 0, pair.other.is_integer};
        field->key = key;
        field->key_type = LUA_TSTRING;
        field->parent = 0;
        field->form = FORM_NUMBER;
        field->has_given = false;
    }
    parsed->count = parsed->root_count = (uint32_t)(field - parsed->few);
    sort_fields(parsed->few, parsed->count);
    return true;
}

void tween_parse_goals(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed) {
    init_goals(parsed, args->from | args->is_spring);
    if (UNLIKELY(!parse_goals_fast(L, args, parsed)))
        parse_level(L, args, parsed, &(struct goal_level){args->target, args->goals, args->from, 0, 1});
    parsed->anchors += parsed->count;
    if (UNLIKELY(!parsed->count) && hides_its_fields(L, args->goals))
        vm_raise(L, "cannot tween: the goals have a metatable, but no fields of their own");
    if (UNLIKELY(args->from) && hides_its_fields(L, args->from))
        vm_raise(L, "cannot tween: the option from has a metatable, but no fields of its own");
}

NOINLINE void tween_parse_value(lua_State *L, const struct tween_args *args, struct parsed_goals *parsed) {
    vm_need_stack(L, LUA_MINSTACK);
    init_goals(parsed, false);
    parsed->count = parsed->root_count = 1;
    struct parsed_field *field = parsed->fields;
    *field = (struct parsed_field){.goal.index = args->goals, .given.index = args->from};
    int type = lua_type(L, args->goals);
    if (can_have_fields(type) && has_arithmetic(L, args->goals)) {
        field->has_given = true;
        parse_vector(L, args, parsed, 0, args->from);
        return;
    }
    if (type != LUA_TNUMBER)
        refuse_type(L, parsed, 0, type, "its goal", "a number, or a value with +, - and *");
    lua_pushvalue(L, args->from);
    take_given_number(L, parsed, 0, lua_type(L, -1));
    field->has_given = false; /* There is no target, so the start value replaces nothing. */
    field->current = field->given;
    lua_pushvalue(L, args->goals);
    field->goal = number_on_top(L);
    lua_pop(L, 1);
    if (!isfinite(field->goal.number)) tween_refuse_field(L, parsed, 0, "its goal must be finite");
}
