/* rt.sequence: parsing the steps, laying them out in time and starting the whole. steps.c plays them. */
#include "lua/kinds/tween/tween.h"

#include "lua/runtime/turn.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* This is what is known of a whole sequence while it is being built. */
struct build {
    struct options *options;
    struct steps *steps; /* The caller must free these, even after an error. */
    uint32_t count;      /* This counts the steps at all depths. */
    bool has_given, has_groups, has_details;
    /* These are the numbers of the step that is being parsed, and of the groups around it, outermost first.
     */
    int depth;
    lua_Integer numbers[DEEPEST_GROUP + 1];
};

/* A layout is one list of steps while it is being built. Its times are in flicks, and not yet rounded. */
struct layout {
    struct build *build;
    struct steps *steps;
    double begins, ends; /* The previous step begins at the first, and all steps so far end by the second. */
    bool led_by_call;    /* A function is called at time 0. */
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

/* Reads `with` and `at`, and returns the time at which the step begins. For a group, `options` is the index
 * of a table that gets the fields which say how it plays. For any other step it is 0. */
static double parse_begin_time(lua_State *L, int step, int options, const struct layout *layout) {
    enum { WITH, AT, STEPS };
    static const char *const names[] = {"with", "at", "steps", "delay", "loops", "yoyo", "loop_delay", NULL};
    bool with = false;
    double at = -1;
    for (lua_pushnil(L); lua_next(L, step); lua_pop(L, 1)) {
        if (!options && is_list_index(L, -2, OPTIONS_OF_STEP)) continue;
        int field =
            check_choice(L, lua_gettop(L) - 1, "field of a step", names, options ? ~0U : (2U << STEPS) - 1);
        if (field == WITH) with = option_boolean(L, "with");
        if (field == AT) at = check_span(L, -1, "at");
        if (field <= STEPS) continue;
        lua_pushvalue(L, -1);
        lua_setfield(L, options, names[field]);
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

static void add_call(lua_State *L, int function, struct layout *layout, double begins) {
    struct corort *rt = layout->build->options->rt;
    extend_layout(L, layout, begins, 0);
    runtime_reserve(rt, L, 1);
    lua_pushvalue(L, function);
    steps_add(layout->steps, flicks_round(begins))->call = anchor_add(&rt->anchors, L);
    layout->steps->has_calls = layout->steps->has_callbacks = true;
    layout->led_by_call |= !flicks_round(begins);
}

/* Adds a step that has a record, and its first cue. */
static struct step *add_record(lua_State *L, struct layout *layout, double begins,
                               const struct tween_args *args, const struct parsed_goals *parsed) {
    struct corort *rt = layout->build->options->rt;
    tween_index_reserve(rt, L, parsed);
    runtime_reserve(rt, L, parsed->anchors);
    struct tween *tween = tween_record_create(rt, L, args, parsed);
    if (!tween) vm_raise_memory(L);
    struct step *step = steps_add(layout->steps, flicks_round(begins + args->delay));
    step->tween = tween;
    tween->within = layout->steps;
    tween->playback.origin = step->begins;
    return step;
}

/* Adds the second cue of a step, once its length is known. */
static void add_end(lua_State *L, struct layout *layout, struct step *step, double begins, double delay) {
    double length = playback_exact_total(&step->tween->playback);
    extend_layout(L, layout, begins, delay + length);
    struct steps *steps = layout->steps;
    steps->cues[steps->cue_count++] = (struct cue){flicks_round(begins + delay + length), step, true};
}

/* The target, length, goals and options of the step are on the stack, just above `base`. */
static void add_tween(lua_State *L, int base, struct layout *layout, double begins) {
    struct options *options = layout->build->options;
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
    struct parsed_goals parsed;
    tween_parse_goals(L, &args, &parsed);
    struct step *step = add_record(L, layout, begins, &args, &parsed);
    add_end(L, layout, step, begins, args.delay);
    struct steps *steps = layout->steps;
    steps->has_callbacks |= args.on_start || args.on_loop;
    layout->build->has_given |= step->tween->has_given;
    layout->build->has_details |= step->tween->has_details;
    if (steps->outer && !tween_is_plain(&(struct player){.rt = options->rt, .L = L}, step->tween))
        steps_entangle(steps);
}

static void parse_steps(lua_State *L, int list, struct layout *layout, struct steps **steps,
                        struct steps *outer);

/* The list of the group's steps is on top. */
static void add_group(lua_State *L, int table, struct layout *layout) {
    struct build *build = layout->build;
    int list = lua_gettop(L);
    if (!lua_istable(L, list)) refuse_item(L, list, "its field steps", "a list of steps");
    if (build->depth > DEEPEST_GROUP) vm_raise(L, "sequences nest more than %d deep", DEEPEST_GROUP);
    lua_newtable(L);
    double begins = parse_begin_time(L, table, list + 1, layout);
    struct tween_args args = tween_args_for(STYLE_SEQUENCE);
    tween_parse_options(build->options, L, list + 1, &args);
    struct step *step = add_record(L, layout, begins, &args, &(struct parsed_goals){0});
    struct tween *group = step->tween;
    struct layout inner = {.build = build};
    parse_steps(L, list, &inner, &group->steps, layout->steps);
    group->playback.length = inner.ends;
    group->playback.next_play_at_boundary = inner.led_by_call;
    add_end(L, layout, step, begins, args.delay);
    build->has_groups = true;
    layout->led_by_call |= inner.led_by_call && !step->begins;
    layout->steps->has_calls |= inner.steps->has_calls;
    layout->steps->has_callbacks |= inner.steps->has_callbacks;
    if (inner.steps->has_callbacks) steps_entangle(inner.steps);
}

/* Pops a step, and adds it to the layout. */
static void parse_step(lua_State *L, struct layout *layout) {
    int step = lua_gettop(L);
    if (lua_type(L, step) == LUA_TNUMBER) {
        extend_layout(L, layout, layout->ends, check_span(L, step, "a gap"));
    } else if (is_callable(L, step)) {
        add_call(L, step, layout, layout->ends);
    } else if (!lua_istable(L, step)) {
        refuse_item(L, step, "it",
                    "{ target, seconds, goals }, { steps = list }, a number of seconds or a function");
    } else if (lua_pushliteral(L, "steps") && lua_rawget(L, step) != LUA_TNIL) {
        add_group(L, step, layout);
    } else {
        lua_settop(L, step);
        double begins = parse_begin_time(L, step, 0, layout);
        int given = 0;
        for (int item = TARGET_OF_STEP; item <= OPTIONS_OF_STEP; item++)
            given += lua_rawgeti(L, step, item) != LUA_TNIL;
        if (given == 1 && is_callable(L, step + 1))
            add_call(L, step + 1, layout, begins);
        else
            add_tween(L, step, layout, begins);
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

void steps_visit(const struct steps *steps, void (*visit)(void *context, struct tween *step), void *context) {
    for (const struct cue *cue = steps->cues; cue < steps->cues + steps->cue_count; cue++) {
        struct tween *tween = cue->step->tween;
        if (cue->ends || !tween) continue;
        visit(context, tween);
        if (tween->steps) steps_visit(tween->steps, visit, context);
    }
}

/* The new steps go to *steps at once, so that they are freed after an error. */
static void parse_steps(lua_State *L, int list, struct layout *layout, struct steps **steps,
                        struct steps *outer) {
    struct build *build = layout->build;
    vm_need_stack(L, LUA_MINSTACK);
    lua_Integer count = count_steps(L, list);
    if ((build->count += (uint32_t)count) > MOST_STEPS)
        vm_raise(L, "a sequence has at most %d steps", MOST_STEPS);
    lua_Integer *number = &build->numbers[build->depth++];
    for (*number = 1; *number <= count; ++*number, lua_pop(L, 1))
        if (lua_rawgeti(L, list, *number) == LUA_TNIL) vm_raise(L, "it is missing");
    *steps = layout->steps = steps_create(build->options->rt, (uint32_t)count);
    if (!layout->steps) vm_raise_memory(L);
    layout->steps->outer = outer;
    for (*number = 1; *number <= count; ++*number) {
        lua_rawgeti(L, list, *number);
        parse_step(L, layout);
    }
    build->depth--;
    steps_sort_cues(layout->steps);
}

/* Raises the error on top again, with the number of the step that caused it, and those of its groups. */
static _Noreturn void raise_with_step(lua_State *L, const struct build *build) {
    const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    if (!build->depth || !message || strcmp(message, MEMORY_ERROR) == 0) vm_raise_top(L);
    char where[WHERE_SIZE];
    vm_where(L, 1, where);
    if (strncmp(message, where, strlen(where)) == 0) message += strlen(where);
    for (int depth = build->depth - 1; depth > 0; depth--) {
        message = lua_pushfstring(L, "its step %I: %s", build->numbers[depth], message);
        lua_replace(L, -2);
    }
    vm_raise(L, "step %I of the sequence: %s", build->numbers[0], message);
}

struct sequence_start {
    struct build build;
    struct tween_args args;
    struct object *object;
};

static void adopt_step(void *context, struct tween *step) {
    const struct sequence_start *start = context;
    struct corort *rt = start->build.options->rt;
    step->object = start->object;
    if (step->steps) return;
    tween_of(start->object)->fields_left += step->fields_left;
    tween_index_add_target(rt, step);
    if (start->build.has_details || start->build.has_groups) tween_meet_earlier(rt, step);
}

/* Collects the tweens at all depths, by their links, which are not in use yet. */
static void list_steps(struct steps *steps, struct list *all) {
    for (struct step *step = steps->list; step < steps->list + steps->count; step++) {
        if (!step->tween) continue;
        list_append(all, &step->playing);
        if (!step->tween->steps) continue;
        step->tween->steps->begins = steps->begins + step->begins;
        list_steps(step->tween->steps, all);
    }
}

static flicks first_beginning(struct list *link) {
    return step_of_link(link)->tween->within->begins + step_of_link(link)->begins;
}

static bool first_begins_before(struct list *a, struct list *b) {
    return first_beginning(a) < first_beginning(b);
}

/* The steps are adopted in order of time, since only the earliest one of a field may show its `from`. */
static NOINLINE void adopt_nested_steps(struct sequence_start *start) {
    struct list all;
    list_init(&all);
    list_steps(start->build.steps, &all);
    list_sort(&all, first_begins_before);
    while (!list_empty(&all)) adopt_step(start, step_of_link(list_pop(&all))->tween);
}

/* This runs on a copy of the caller's stack. It is protected so that the steps can be freed after an error.
 */
static int create_sequence(lua_State *L) {
    struct sequence_start *start = vm_take_context(L);
    struct options *options = start->build.options;
    struct layout layout = {.build = &start->build};
    parse_steps(L, options->first, &layout, &start->build.steps, NULL);
    start->args.playback.length = layout.ends;
    /* Without this, a function at the start of the next play would be called a frame late. */
    start->args.playback.next_play_at_boundary = layout.led_by_call;
    if (start->build.has_given) turn_check_depth(options->rt, L, "a sequence's start");
    options_find_owner_again(options, L);
    options_vacate_key(options, L);
    start->object = tween_create(options, L, &start->args, &(struct parsed_goals){.anchors = 1});
    return 1;
}

int start_sequence(lua_State *L, struct options *options) {
    struct corort *rt = options->rt;
    struct sequence_start start = {{.options = options}, tween_args_for(STYLE_SEQUENCE), NULL};
    if (!lua_istable(L, options->first)) vm_raise_type(L, options->first, "table of steps");
    tween_parse_options(options, L, options->first + 1, &start.args);
    bool in_turn = !(start.args.delay > 0);
    if (in_turn) turn_check_depth(rt, L, "a sequence's start");
    int top = lua_gettop(L);
    vm_need_stack(L, top + LUA_MINSTACK);
    for (int index = 1; index <= top; index++) lua_pushvalue(L, index);
    bool succeeded = vm_pcall(L, create_sequence, &start, top, 1);
    if (!start.object && start.build.steps) steps_free(rt, start.build.steps);
    if (!succeeded) raise_with_step(L, &start.build);
    if (!start.object) return 1;
    tween_of(start.object)->steps = start.build.steps;
    tween_of(start.object)->has_given = start.build.has_given;
    if (UNLIKELY(start.build.has_groups))
        adopt_nested_steps(&start);
    else
        steps_visit(start.build.steps, adopt_step, &start);
    tween_launch(options, L, start.object, &start.args, in_turn);
    return 1;
}
