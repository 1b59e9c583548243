/* rt.sequence: parsing the steps, laying them out in time and starting the whole. play.c plays them. */
#include "lua/kinds/tween/tween.h"

#include "lua/runtime/turn.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A layout is a sequence while it is being built. Its times are in flicks, and not yet rounded. */
struct layout {
    struct steps *steps; /* The caller must free these, even after an error. */
    lua_Integer step;    /* This is the number of the step that is being parsed, or 0. */
    double begins, ends; /* The previous step begins at the first, and all steps so far end by the second. */
};

enum { TARGET_OF_STEP = 1, SECONDS_OF_STEP, GOALS_OF_STEP, OPTIONS_OF_STEP, MOST_STEPS = 1 << 24 };

static _Noreturn void refuse_item(lua_State *L, int index, const char *what, const char *expected) {
    int type = lua_type(L, index);
    const char *found = type == LUA_TNUMBER ? luaL_tolstring(L, index, NULL)
                        : type == LUA_TNIL  ? "missing"
                                            : lua_pushfstring(L, "a %s", lua_typename(L, type));
    vm_raise(L, "%s is %s, and must be %s", what, found, expected);
}

static double check_span(lua_State *L, int index, const char *what) {
    double seconds = lua_type(L, index) == LUA_TNUMBER ? lua_tonumber(L, index) : NAN;
    if (!(seconds >= 0) || isinf(seconds))
        refuse_item(L, index, what, "a finite number of seconds, 0 or more");
    return playback_duration(seconds);
}

static bool is_list_index(lua_State *L, int key, lua_Integer length) {
    return lua_isinteger(L, key) && lua_tointeger(L, key) >= 1 && lua_tointeger(L, key) <= length;
}

/* Reads `with` and `at`, and returns the time at which the step begins. */
static double parse_begin_time(lua_State *L, int step, const struct layout *layout) {
    static const char *const names[] = {"with", "at", NULL};
    bool with = false;
    double at = -1;
    for (lua_pushnil(L); lua_next(L, step); lua_pop(L, 1)) {
        if (is_list_index(L, -2, OPTIONS_OF_STEP)) continue;
        if (check_choice(L, lua_gettop(L) - 1, "field of a step", names, ~0U) == 0)
            with = option_boolean(L, "with");
        else
            at = check_span(L, -1, "at");
    }
    if (with && at >= 0) vm_raise(L, "it has both with and at");
    return with ? layout->begins : at >= 0 ? at : layout->ends;
}

static void extend_layout(lua_State *L, struct layout *layout, double begins, double length) {
    if (flicks_round(begins + length) == FLICKS_NEVER)
        vm_raise(L, "it never ends; to repeat for ever, give the sequence itself loops = math.huge");
    layout->begins = begins;
    layout->ends = fmax(layout->ends, begins + length);
}

struct step *steps_add(struct steps *steps, flicks begins) {
    struct step *step = &steps->list[steps->count++];
    *step = (struct step){.begins = begins};
    list_init(&step->playing);
    steps->cues[steps->cue_count++] = (struct cue){step->begins, step, false};
    return step;
}

static void add_call(struct corort *rt, lua_State *L, int function, struct layout *layout, double begins) {
    extend_layout(L, layout, begins, 0);
    runtime_reserve(rt, L, 1);
    lua_pushvalue(L, function);
    steps_add(layout->steps, flicks_round(begins))->call = anchor_add(&rt->anchors, L);
    layout->steps->has_calls = layout->steps->has_callbacks = true;
}

/* The target, length, goals and options of the step are on the stack, just above `base`. */
static void add_tween(struct options *options, lua_State *L, int base, struct layout *layout, double begins) {
    struct corort *rt = options->rt;
    int target = base + TARGET_OF_STEP, goals = base + GOALS_OF_STEP, table = base + OPTIONS_OF_STEP;
    struct tween_args args = tween_args_for(STYLE_FIELDS);
    if (!tween_args_set_target(&args, L, target)) refuse_item(L, target, "its target", "a table or userdata");
    if (lua_type(L, base + SECONDS_OF_STEP) != LUA_TNUMBER)
        refuse_item(L, base + SECONDS_OF_STEP, "its length", "a number of seconds");
    if (!lua_istable(L, goals)) refuse_item(L, goals, "its table of goals", "a table");
    if (!lua_istable(L, table) && !lua_isnil(L, table))
        refuse_item(L, table, "its table of options", "a table");
    args.playback.length = playback_duration(lua_tonumber(L, base + SECONDS_OF_STEP));
    args.goals = goals;
    args.is_step = true;
    tween_parse_options(options, L, table, &args);
    double length = playback_exact_total(&args.playback);
    extend_layout(L, layout, begins, args.delay + length);
    struct parsed_goals parsed;
    tween_parse_goals(L, &args, &parsed);
    tween_index_reserve(rt, L, &parsed);
    runtime_reserve(rt, L, parsed.anchors);
    struct tween *tween = tween_record_create(rt, L, &args, &parsed);
    if (!tween) vm_raise_memory(L);
    struct steps *steps = layout->steps;
    struct step *step = steps_add(steps, flicks_round(begins + args.delay));
    step->tween = tween;
    tween->playback.origin = step->begins;
    steps->cues[steps->cue_count++] = (struct cue){flicks_round(begins + args.delay + length), step, true};
    steps->has_callbacks |= args.on_start || args.on_loop;
}

/* Pops a step, and adds it to the layout. */
static void parse_step(struct options *options, lua_State *L, struct layout *layout) {
    int step = lua_gettop(L);
    if (lua_type(L, step) == LUA_TNUMBER) {
        extend_layout(L, layout, layout->ends, check_span(L, step, "a gap"));
    } else if (is_callable(L, step)) {
        add_call(options->rt, L, step, layout, layout->ends);
    } else if (lua_istable(L, step)) {
        double begins = parse_begin_time(L, step, layout);
        int given = 0;
        for (int item = TARGET_OF_STEP; item <= OPTIONS_OF_STEP; item++)
            given += lua_rawgeti(L, step, item) != LUA_TNIL;
        if (given == 1 && is_callable(L, step + 1))
            add_call(options->rt, L, step + 1, layout, begins);
        else
            add_tween(options, L, step, layout, begins);
    } else {
        refuse_item(L, step, "it", "{ target, seconds, goals }, a number of seconds or a function");
    }
    lua_settop(L, step - 1);
}

/* Returns the highest index, so that a hole is an error and not the end of the list. */
static uint32_t count_steps(lua_State *L, int list) {
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, list); lua_pop(L, 1)) {
        if (!is_list_index(L, -2, MOST_STEPS))
            vm_raise(L, "a sequence's steps are a list, but have the key '%s'; options go in a second table",
                     luaL_tolstring(L, -2, NULL));
        if (lua_tointeger(L, -2) > count) count = lua_tointeger(L, -2);
    }
    return (uint32_t)count;
}

/* Cues at the same time are in the order in which their steps began, so the latest step writes last. */
static int compare_cues(const void *first, const void *second) {
    const struct cue *a = first, *b = second;
    if (a->at != b->at) return a->at < b->at ? -1 : 1;
    if (a->step->begins != b->step->begins) return a->step->begins < b->step->begins ? -1 : 1;
    return a->step != b->step ? (a->step < b->step ? -1 : 1) : a->ends - b->ends;
}

void steps_sort_cues(struct steps *steps) {
    qsort(steps->cues, steps->cue_count, sizeof(struct cue), compare_cues);
}

static void parse_steps(struct options *options, lua_State *L, int list, struct layout *layout) {
    uint32_t count = count_steps(L, list);
    for (layout->step = 1; layout->step <= (lua_Integer)count; layout->step++, lua_pop(L, 1))
        if (lua_rawgeti(L, list, layout->step) == LUA_TNIL) vm_raise(L, "it is missing");
    layout->steps = steps_create(options->rt, count);
    if (!layout->steps) vm_raise_memory(L);
    for (layout->step = 1; layout->step <= (lua_Integer)count; layout->step++) {
        lua_rawgeti(L, list, layout->step);
        parse_step(options, L, layout);
    }
    layout->step = 0;
    steps_sort_cues(layout->steps);
}

/* Raises the error on top again, with the number of the step that caused it. */
static _Noreturn void raise_with_step(lua_State *L, const struct layout *layout) {
    const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    if (!layout->step || !message || strcmp(message, MEMORY_ERROR) == 0) vm_raise_top(L);
    char where[WHERE_SIZE];
    vm_where(L, 1, where);
    if (strncmp(message, where, strlen(where)) == 0) message += strlen(where);
    vm_raise(L, "step %I of the sequence: %s", layout->step, message);
}

struct sequence_start {
    struct options *options;
    struct tween_args args;
    struct layout layout;
    struct object *object;
};

static void adopt_steps(struct corort *rt, struct object *object, struct steps *steps) {
    struct tween *whole = tween_of(object);
    whole->steps = steps;
    bool led_by_call = false;
    for (struct step *step = steps->list; step < steps->list + steps->count; step++) {
        led_by_call |= step->call && step->begins == 0;
        if (!step->tween) continue;
        step->tween->object = object;
        whole->fields_left += step->tween->fields_left;
        tween_index_add_target(rt, step->tween);
    }
    /* Without this, a function at the start of the next play would be called a frame late. */
    whole->playback.next_play_at_boundary = led_by_call;
}

/* This runs on a copy of the caller's stack. It is protected so that the steps can be freed after an error.
 */
static int create_sequence(lua_State *L) {
    struct sequence_start *start = vm_take_context(L);
    struct options *options = start->options;
    parse_steps(options, L, options->first, &start->layout);
    start->args.playback.length = start->layout.ends;
    options_find_owner_again(options, L);
    options_vacate_key(options, L);
    start->object = tween_create(options, L, &start->args, &(struct parsed_goals){.anchors = 1});
    return 1;
}

int start_sequence(lua_State *L, struct options *options) {
    struct corort *rt = options->rt;
    struct sequence_start start = {options, tween_args_for(STYLE_SEQUENCE), {0}, NULL};
    if (!lua_istable(L, options->first)) vm_raise_type(L, options->first, "table of steps");
    tween_parse_options(options, L, options->first + 1, &start.args);
    bool in_turn = !(start.args.delay > 0);
    if (in_turn) turn_check_depth(rt, L, "a sequence's start");
    int top = lua_gettop(L);
    vm_need_stack(L, top + LUA_MINSTACK);
    for (int index = 1; index <= top; index++) lua_pushvalue(L, index);
    bool succeeded = vm_pcall(L, create_sequence, &start, top, 1);
    if (!start.object && start.layout.steps) steps_free(rt, start.layout.steps);
    if (!succeeded) raise_with_step(L, &start.layout);
    if (!start.object) return 1;
    adopt_steps(rt, start.object, start.layout.steps);
    tween_launch(options, L, start.object, &start.args, in_turn);
    return 1;
}
