/* rt.tween, rt.tween_value, rt.shake and rt.sequence, and the table of the kind. */
#include "core/beat.h"
#include "lua/kinds/tween/grips.h"
#include "lua/kinds/tween/methods.h"
#include "lua/kinds/tween/move.h"
#include "lua/kinds/tween/play.h"
#include "lua/kinds/tween/record.h"
#include "lua/kinds/tween/sequence.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"

#include <math.h>

/* Pushes the handle. NULL if it is born cancelled. */
struct object *create_tween(struct options *options, lua_State *L, const struct tween_request *request,
                            const struct draft *draft) {
    struct corort *rt = options->rt;
    tween_reserve_grips(rt, L, grips_needed(draft->count, draft->detailed));
    struct tween_handle *handle =
        vm_new(&rt->vm, L, TYPE_TWEEN, sizeof *handle, origin_user_values(&options->origin));
    handle->position = 0;
    handle->total = playback_total(&request->playback);
    struct object *object =
        object_create_for(rt, L, &options->origin, NODE_TWEEN, &handle->handle, draft->anchors);
    if (!object) return NULL;
    struct tween *tween = tween_make(rt, L, request, draft);
    *tween_link_of(object) = (struct tween_link){tween, handle};
    if (!tween) {
        object_kill(rt, L, object);
        vm_raise_memory(L);
    }
    tween->object = object;
    object->node.measure = time_measure(object->node.segment);
    return object;
}

static void set_origin(struct corort *rt, struct object *object, const struct tween_request *request) {
    struct node *node = &object->node;
    struct tween *tween = tween_of(object);
    node->carry = 0;
    if (UNLIKELY(request->beat)) {
        /* An on_end callback runs for its owner, but it is the tween's end that woke it. */
        const struct node *arrived = rt->context.task ? NULL : tweens_of(rt)->arrived;
        beat_follow(arrived ? arrived : &rt->context.self->node, node, &tween->playback, request->delay);
        return;
    }
    tween->playback.origin = flicks_add(clock_now(node->clock, node->measure), flicks_round(request->delay));
    if (!tween->delayed && !tween->steps) tween->shown = 0;
}

static void begin_in_turn(const struct player *player) {
    tween_begin(player);
    if (tween_of(player->object)->steps) tween_open_steps(player);
}

/* Whether it has scripts of its own to run at the call, which need a turn. */
static bool begins_with_scripts(const struct tween_request *request, bool has_vector) {
    bool writes = request->from && request->style != STYLE_VALUE;
    return !(request->delay > 0) &&
           (writes || request->on_start || has_vector || request->style == STYLE_SEQUENCE);
}

/* Its handle is on top. */
void launch_tween(struct options *options, lua_State *L, struct object *object,
                  const struct tween_request *request, bool in_turn) {
    struct corort *rt = options->rt;
    struct tween *tween = tween_of(object);
    set_origin(rt, object, request);
    tween_schedule(rt, object);
    object_pin(object);
    if (object_take_key(rt, L, &options->origin, object) && !tween->delayed && !tween->begun) {
        if (LIKELY(!in_turn)) {
            struct player player = player_for(rt, L, object);
            tween_begin(&player);
        } else {
            tween_run(rt, L, object, begin_in_turn);
        }
    }
    if (UNLIKELY(request->overwrite) && object_is_active(object)) tween_overwrite(rt, L, tween);
    object_unpin(rt, object);
}

static bool has_vector(const struct draft *draft) {
    for (uint32_t i = 0; draft->detailed && i < draft->count; i++)
        if (draft->fields[i].form == FORM_VECTOR) return true;
    return false;
}

static void draft_request(struct options *options, lua_State *L, const struct tween_request *request,
                          struct draft *draft) {
    if (request->style == STYLE_VALUE)
        draft_lone_value(L, request, draft);
    else
        draft_goals(L, request, draft);
    options_find_owner_again(options, L); /* a getter is a script */
}

/* For after a cleanup, which may have moved the fields. */
static NOINLINE void draft_again(struct options *options, lua_State *L, const struct tween_request *request,
                                 struct draft *draft) {
    draft_request(options, L, request, draft);
}

static int start_request(lua_State *L, struct options *options, const struct tween_request *request) {
    struct draft draft;
    draft_request(options, L, request, &draft);
    bool in_turn = begins_with_scripts(request, has_vector(&draft));
    if (UNLIKELY(in_turn)) turn_check_depth(options->rt, L, "a tween's start");
    if (UNLIKELY(options_vacate_key(options, L))) draft_again(options, L, request, &draft);
    struct object *object = create_tween(options, L, request, &draft);
    if (!object) return 1;
    if (request->style != STYLE_VALUE) tween_grip_target(options->rt, tween_of(object));
    launch_tween(options, L, object, request, in_turn);
    return 1;
}

static int start_on_target(lua_State *L, struct options *options, enum tween_style style) {
    int target = options->first;
    struct tween_request request = tween_request_for(style);
    if (!tween_request_set_target(&request, L, target)) vm_raise_type(L, target, "table or userdata");
    PREFETCH(request.target_address);
    request.playback.length = playback_span(check_seconds(L, target + 1));
    request.goals = target + 2;
    if (!lua_istable(L, request.goals)) vm_raise_type(L, request.goals, "table");
    if (style == STYLE_SHAKE && flicks_round(request.playback.length) == FLICKS_NEVER)
        vm_raise(L, "a shake fades, so it needs a finite length; loops = math.huge repeats it for ever");
    tween_read_options(options, L, target + 3, &request);
    return start_request(L, options, &request);
}

static NOINLINE FLATTEN int start_tween(lua_State *L, struct options *options) {
    return start_on_target(L, options, STYLE_FIELDS);
}

static NOINLINE int start_shake(lua_State *L, struct options *options) {
    return start_on_target(L, options, STYLE_SHAKE);
}

static int start_tween_value(lua_State *L, struct options *options) {
    int from = options->first;
    struct tween_request request = tween_request_for(STYLE_VALUE);
    request.playback.length = playback_span(check_seconds(L, from + 2));
    request.from = from;
    request.goals = from + 1;
    request.target = from + 3;
    check_callable(L, request.target);
    tween_read_options(options, L, from + 4, &request);
    return start_request(L, options, &request);
}

struct sequence_start {
    struct options *options;
    struct tween_request request;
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
        tween_grip_target(rt, step->tween);
    }
    /* Or a function that leads the next play would come a frame late. */
    whole->playback.eager = led_by_call;
}

/* It has the caller's stack, and is protected so that the steps are not lost to an error. */
static int create_sequence(lua_State *L) {
    struct sequence_start *start = vm_take_context(L);
    struct options *options = start->options;
    sequence_lay_out(options, L, options->first, &start->layout);
    start->request.playback.length = start->layout.ends;
    options_find_owner_again(options, L);
    options_vacate_key(options, L);
    start->object = create_tween(options, L, &start->request, &(struct draft){.anchors = 1});
    return 1;
}

static int start_sequence(lua_State *L, struct options *options) {
    struct corort *rt = options->rt;
    struct sequence_start start = {options, tween_request_for(STYLE_SEQUENCE), {0}, NULL};
    if (!lua_istable(L, options->first)) vm_raise_type(L, options->first, "table of steps");
    tween_read_options(options, L, options->first + 1, &start.request);
    bool in_turn = begins_with_scripts(&start.request, false);
    if (in_turn) turn_check_depth(rt, L, "a sequence's start");
    int top = lua_gettop(L);
    vm_need_stack(L, top + LUA_MINSTACK);
    for (int index = 1; index <= top; index++) lua_pushvalue(L, index);
    bool succeeded = vm_pcall(L, create_sequence, &start, top, 1);
    if (!start.object && start.layout.steps) steps_destroy(rt, start.layout.steps);
    if (!succeeded) sequence_raise(L, &start.layout);
    if (!start.object) return 1;
    adopt_steps(rt, start.object, start.layout.steps);
    launch_tween(options, L, start.object, &start.request, in_turn);
    return 1;
}

DEFINE_STARTERS(tween)
DEFINE_STARTERS(shake)
DEFINE_STARTERS(tween_value)
DEFINE_STARTERS(sequence)

static int apply_named_easing(lua_State *L) {
    const struct easing *easing = lua_touserdata(L, lua_upvalueindex(1));
    if (lua_type(L, 1) != LUA_TNUMBER) vm_raise_type(L, 1, "number");
    double t = lua_tonumber(L, 1);
    lua_pushnumber(L, (lua_Number)(t <= 0 ? 0 : t >= 1 ? 1 : easing_apply(*easing, t)));
    return 1;
}

static int rt_ease(lua_State *L) {
    runtime_check(L);
    lua_settop(L, 1);
    if (is_callable(L, 1)) return 1;
    struct easing easing = tween_check_easing(L, 1);
    *(struct easing *)lua_newuserdatauv(L, sizeof easing, 0) = easing;
    lua_pushcclosure(L, apply_named_easing, 1);
    return 1;
}

static const luaL_Reg TWEEN_FUNCTIONS[] = {
    {"tween", rt_tween}, {"tween_value", rt_tween_value}, {"shake", rt_shake}, {"sequence", rt_sequence},
    {"ease", rt_ease},   {"kill_tweens", tweens_kill},    {NULL, NULL},
};
static const luaL_Reg TWEEN_SCOPE_METHODS[] = {
    {"tween", scope_tween}, {"tween_value", scope_tween_value},
    {"shake", scope_shake}, {"sequence", scope_sequence},
    {NULL, NULL},
};

static void end_tween(struct corort *rt, lua_State *L, struct object *object) {
    struct tween *tween = tween_of(object);
    struct tween_handle *handle = tween_link_of(object)->handle;
    const struct node *node = &object->node;
    if (!tween) return;
    tween_let_go(rt, tween);
    for (uint32_t i = 0; UNLIKELY(tween->steps) && i < tween->steps->count; i++)
        if (tween->steps->list[i].tween) tween_let_go(rt, tween->steps->list[i].tween);
    handle->position = node->status == STATUS_DONE
                           ? handle->total
                           : playback_position(&tween->playback, clock_now(node->clock, node->measure));
    if (tween->style == STYLE_NATIVE) callbacks_end_with(rt, L, object, &tween->native.callbacks);
}

static FLATTEN void free_tween(struct corort *rt, struct object *object) {
    if (tween_of(object)) tween_destroy(rt, tween_of(object));
    tween_link_of(object)->tween = NULL;
}

static void close_tweens(struct corort *rt) {
    struct node *top = rt->scheduler.top;
    for (struct node *node = top; tweens_of(rt)->targets.newest.capacity && node;
         node = node_walk(top, node, true))
        if (node->kind == NODE_TWEEN) free_tween(rt, object_of(node));
    grip_tables_close(rt);
}

static double tween_time_left(const struct corort *rt, const struct object *object) {
    (void)rt;
    flicks end = playback_end(&tween_of(object)->playback);
    if (end == FLICKS_NEVER) return INFINITY;
    return fmax(0, flicks_to_seconds(end - clock_now(object->node.clock, object->node.measure)));
}

static void describe_tween(const struct corort *rt, const struct object *object, char *text) {
    (void)rt;
    const struct tween *tween = tween_of(object);
    words_add_time_left(text, &object->node);
    if (tween && tween->delayed && !tween->playback.backward) words_add(text, " of delay");
}

const struct kind TWEEN_KIND = {
    .name = "tween",
    .chore = "tween",
    .library = {TWEEN_FUNCTIONS, TWEEN_SCOPE_METHODS, tweens_open},
    .state_size = sizeof(struct tweens),
    .close = close_tweens,
    .run_row = tweens_run,
    .end = end_tween,
    .free = free_tween,
    .time_left = tween_time_left,
    .describe = describe_tween,
    .cancels_to_false = true,
};
