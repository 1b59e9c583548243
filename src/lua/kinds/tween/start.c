#include "lua/kinds/tween/tween.h"

#include "core/beat.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"

#include <string.h>

enum { LONGEST_SHARED_KEY = 40, MAX_FIELD = (1 << 30) - 1 };

static size_t tween_size(size_t fields, bool detailed) {
    size_t each =
        sizeof(struct tween_field) + sizeof(struct grip) + (detailed ? sizeof(struct field_detail) : 0);
    return sizeof(struct tween) + fields * each;
}

static size_t steps_size(size_t capacity) {
    return sizeof(struct steps) + capacity * (sizeof(struct step) + 2 * sizeof(struct cue));
}

static void *take_record(struct corort *rt, size_t size) {
    void *record = heap_resize(rt->vm.heap, NULL, 0, size);
    if (record) rt->vm.heap->limited_bytes += size;
    return record;
}

static void give_record(struct corort *rt, void *record, size_t size) {
    rt->vm.heap->limited_bytes -= size;
    heap_free(rt->vm.heap, record, size);
}

static anchor anchor_of_index(struct corort *rt, lua_State *L, int index) {
    if (!index) return 0;
    lua_pushvalue(L, index);
    return anchor_add(&rt->anchors, L);
}

static NOINLINE uint32_t hash_unnamed_key(const struct draft_field *draft) {
    uint64_t bits = 0;
    if (draft->key_type == LUA_TNUMBER || draft->key_type == LUA_TBOOLEAN)
        memcpy(&bits, &draft->as.number, sizeof bits);
    else
        bits = (uintptr_t)draft->as.address;
    return grip_hash(bits ^ bits >> 32, 0);
}

/* Returns the key's hash. */
static uint32_t anchor_key(struct corort *rt, lua_State *L, struct tween_field *field,
                           const struct draft_field *draft) {
    if (UNLIKELY(draft->key_type != LUA_TSTRING)) {
        field->key = anchor_of_index(rt, L, draft->key);
        return hash_unnamed_key(draft);
    }
    uint32_t hash = 0;
    for (const char *end = draft->as.name; *end; end++) hash = hash * 31 + (unsigned char)*end;
    struct shared_key *shared = &tweens_of(rt)->keys[hash % SHARED_KEYS];
    if (UNLIKELY(shared->name != draft->as.name)) {
        field->key = anchor_of_index(rt, L, draft->key);
        if (shared->users || lua_rawlen(L, draft->key) > LONGEST_SHARED_KEY) return hash;
        anchor_drop(&rt->anchors, &shared->key);
        *shared = (struct shared_key){draft->as.name, field->key, 0};
    }
    shared->users++;
    field->key = shared->key;
    field->shared_key = (uint8_t)(hash % SHARED_KEYS + 1);
    return hash;
}

void field_set_start(struct tween *tween, uint32_t index, double present, bool is_integer) {
    struct tween_field *field = &tween->fields[index];
    field->unread = false;
    if (UNLIKELY(field->given)) {
        tween_details(tween)[index].number.prior = present;
        tween_details(tween)[index].number.prior_is_integer = is_integer;
    } else {
        field->from = present;
        field->from_is_integer = is_integer;
    }
    if (LIKELY(!tween->relative)) return;
    field->goal += field->from;
    field->goal_is_integer &= field->from_is_integer;
}

static NOINLINE void fill_detail(struct corort *rt, lua_State *L, struct tween *tween, uint32_t index,
                                 const struct draft_field *draft, uint32_t key_hash) {
    struct tween_field *field = &tween->fields[index];
    struct field_detail *detail = &tween_details(tween)[index];
    memset(detail, 0, sizeof *detail);
    detail->grip = (struct grip){
        .tween = tween, .hash = path_hash(0, key_hash), .field = index & MAX_FIELD, .by_container = true};
    detail->parent = draft->parent;
    if (draft->parent)
        tween_grips(tween)[index].hash = path_hash(tween_grips(tween)[draft->parent - 1].hash, key_hash);
    field->given = draft->has_given;
    tween->has_given |= draft->has_given && tween->style != STYLE_VALUE;
    if (draft->form == FORM_BRANCH) {
        detail->branch.address = lua_topointer(L, draft->present.index);
        detail->branch.container = anchor_of_index(rt, L, draft->present.index);
        detail->branch.first = draft->first;
        detail->branch.count = draft->count;
        tween->fields_left--;
    } else if (draft->form == FORM_VECTOR) {
        /* The goal stands in for those that are worked out when it begins. */
        int goal = draft->goal.index;
        detail->vector.from = anchor_of_index(rt, L, draft->has_given ? draft->given.index : goal);
        detail->vector.goal = anchor_of_index(rt, L, goal);
        detail->vector.distance = anchor_of_index(rt, L, goal);
        detail->vector.prior = anchor_of_index(rt, L, goal);
        tween->has_unread = true;
        tween->can_write_fast = false;
    } else if (draft->has_given) {
        field->from = draft->given.number;
        field->from_is_integer = draft->given.is_integer;
    }
}

static void fill_field(struct corort *rt, lua_State *L, struct tween *tween, uint32_t index,
                       const struct draft_field *draft, bool reads_later) {
    struct tween_field *field = &tween->fields[index];
    *field = (struct tween_field){
        .goal = draft->goal.number,
        .cached_key = draft->cached_key,
        .form = draft->form & 3U,
        .unread = true,
        .goal_is_integer = draft->goal.is_integer,
    };
    uint32_t key_hash = anchor_key(rt, L, field, draft);
    tween_grips(tween)[index] = (struct grip){
        .tween = tween,
        .hash = path_hash(0, key_hash),
        .field = index & MAX_FIELD,
    };
    if (UNLIKELY(tween->detailed)) fill_detail(rt, L, tween, index, draft, key_hash);
    if (draft->form == FORM_NUMBER && !reads_later)
        field_set_start(tween, index, draft->present.number, draft->present.is_integer);
}

static NOINLINE void anchor_functions(struct corort *rt, lua_State *L, struct tween *tween,
                                      const struct tween_request *request) {
    tween->ease_function = anchor_of_index(rt, L, request->ease_function);
    tween->on_update = anchor_of_index(rt, L, request->on_update);
    tween->on_start = anchor_of_index(rt, L, request->on_start);
    tween->on_loop = anchor_of_index(rt, L, request->on_loop);
}

struct tween *tween_make(struct corort *rt, lua_State *L, const struct tween_request *request,
                         const struct draft *draft) {
    struct tween *tween = take_record(rt, tween_size(draft->count, draft->detailed));
    if (!tween) return NULL;
    bool reads_later = request->style == STYLE_NATIVE ||
                       ((request->delay > 0 || request->is_step) && request->style != STYLE_VALUE);
    *tween = (struct tween){
        .snap = request->snap,
        .frequency = request->frequency,
        .seed = request->seed,
        .top_count = draft->top_count,
        .fields_left = draft->count,
        .style = (uint8_t)request->style,
        .detailed = draft->detailed,
        .relative = request->relative,
        .has_unread = reads_later,
        .delayed = request->delay > 0,
        .can_write_fast = request->style == STYLE_FIELDS && !request->snap && request->target_is_table,
        .playback = request->playback,
        .shown = NOT_SHOWN,
        .target_address = request->target_address,
        .field_count = draft->count,
        .easing = request->easing,
    };
    tween->target = anchor_of_index(rt, L, request->target);
    if (UNLIKELY(request->ease_function | request->on_update | request->on_start | request->on_loop))
        anchor_functions(rt, L, tween, request);
    for (uint32_t i = 0; i < draft->count; i++) fill_field(rt, L, tween, i, &draft->fields[i], reads_later);
    tweens_of(rt)->fields.room += grips_needed(draft->count, draft->detailed);
    tweens_of(rt)->targets.room++;
    return tween;
}

static NOINLINE void empty_detail(struct corort *rt, struct field_detail *detail, enum field_form form) {
    if (form == FORM_BRANCH) anchor_drop(&rt->anchors, &detail->branch.container);
    if (form != FORM_VECTOR) return;
    anchor_drop(&rt->anchors, &detail->vector.from);
    anchor_drop(&rt->anchors, &detail->vector.goal);
    anchor_drop(&rt->anchors, &detail->vector.distance);
    anchor_drop(&rt->anchors, &detail->vector.prior);
}

/* NOLINTNEXTLINE(misc-no-recursion): a step has no steps */
void tween_destroy(struct corort *rt, struct tween *tween) {
    struct tweens *tweens = tweens_of(rt);
    if (UNLIKELY(tween->steps)) steps_destroy(rt, tween->steps);
    if (UNLIKELY(tween->gripping)) tween_let_go(rt, tween);
    if (tween->style != STYLE_NATIVE) tween_release_target(rt, tween);
    for (uint32_t i = 0; i < tween->field_count; i++) {
        struct tween_field *field = &tween->fields[i];
        if (LIKELY(field->shared_key))
            tweens->keys[field->shared_key - 1].users--;
        else
            anchor_drop(&rt->anchors, &field->key);
        if (UNLIKELY(tween->detailed)) empty_detail(rt, &tween_details(tween)[i], field->form);
    }
    anchor_drop(&rt->anchors, &tween->target);
    anchor_drop(&rt->anchors, &tween->ease_function);
    anchor_drop(&rt->anchors, &tween->on_update);
    anchor_drop(&rt->anchors, &tween->on_start);
    anchor_drop(&rt->anchors, &tween->on_loop);
    tweens->fields.room -= grips_needed(tween->field_count, tween->detailed);
    tweens->targets.room--;
    give_record(rt, tween, tween_size(tween->field_count, tween->detailed));
}

struct steps *steps_make(struct corort *rt, uint32_t capacity) {
    struct steps *steps = take_record(rt, steps_size(capacity));
    if (!steps) return NULL;
    *steps = (struct steps){.shown = NOT_SHOWN, .capacity = capacity};
    steps->cues = (void *)(steps->list + capacity);
    list_init(&steps->playing);
    return steps;
}

/* NOLINTNEXTLINE(misc-no-recursion): a step has no steps */
NOINLINE void steps_destroy(struct corort *rt, struct steps *steps) {
    for (struct step *step = steps->list; step < steps->list + steps->count; step++) {
        if (step->tween) tween_destroy(rt, step->tween);
        anchor_drop(&rt->anchors, &step->call);
    }
    give_record(rt, steps, steps_size(steps->capacity));
}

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
    return !(request->delay > 0) && (writes || request->on_start || has_vector);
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

NOINLINE FLATTEN int start_tween(lua_State *L, struct options *options) {
    return start_on_target(L, options, STYLE_FIELDS);
}

NOINLINE int start_shake(lua_State *L, struct options *options) {
    return start_on_target(L, options, STYLE_SHAKE);
}

int start_tween_value(lua_State *L, struct options *options) {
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
