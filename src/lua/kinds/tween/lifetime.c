/* The life of a tween: making its record, starting it, ending it and freeing it. Whatever can fail is done
 * before the tween joins the tree, or else kills it again, so an error leaves nothing half made. */
#include "lua/kinds/tween/tween.h"

#include "lua/share/modules.h"

#include "base/hash.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "scheduler/playback.h"
#include "scheduler/tree.h"

#include <string.h>

enum { LONGEST_SHARED_KEY = 40, MAX_FIELD = (1 << 29) - 1 };

/* ---- Records ---- */

static size_t tween_size(size_t fields, bool has_details) {
    size_t each = sizeof(struct tween_field) + sizeof(struct index_entry) +
                  (has_details ? sizeof(struct field_detail) : 0);
    return sizeof(struct tween) + fields * each;
}

static size_t steps_size(size_t capacity) {
    return sizeof(struct steps) + capacity * (sizeof(struct step) + 2 * sizeof(struct cue));
}

/* A record counts towards the memory limit, but the limit never refuses one. */
static void *allocate_record(struct corort *rt, size_t size) {
    void *record = heap_resize(rt->vm.heap, NULL, 0, size);
    if (record) rt->vm.heap->limited_bytes += size;
    return record;
}

static void free_record(struct corort *rt, void *record, size_t size) {
    rt->vm.heap->limited_bytes -= size;
    heap_free(rt->vm.heap, record, size);
}

static anchor anchor_of_index(struct corort *rt, lua_State *L, int index) {
    if (!index) return 0;
    lua_pushvalue(L, index);
    return anchor_add(&rt->anchors, L);
}

static NOINLINE uint32_t hash_unnamed_key(const struct parsed_field *parsed) {
    uint64_t bits = 0;
    if (parsed->key_type == LUA_TNUMBER || parsed->key_type == LUA_TBOOLEAN)
        memcpy(&bits, &parsed->as.number, sizeof bits);
    else
        bits = (uintptr_t)parsed->as.address;
    return (uint32_t)hash_word(0, bits ^ bits >> 32);
}

/* Anchors the key of a field, and returns the key's hash. A name shares one anchor with other tweens if its
 * slot in the cache is free or already has it. A long name is not cached, because the cache would keep it
 * alive. */
static uint32_t anchor_key(struct corort *rt, lua_State *L, struct tween_field *field,
                           const struct parsed_field *parsed) {
    if (UNLIKELY(parsed->key_type != LUA_TSTRING)) {
        field->key = anchor_of_index(rt, L, parsed->key);
        return hash_unnamed_key(parsed);
    }
    uint32_t hash = 0;
    for (const char *end = parsed->as.name; *end; end++) hash = hash * 31 + (unsigned char)*end;
    struct shared_key *shared = &tweens_of(rt)->keys[hash % SHARED_KEYS];
    if (UNLIKELY(shared->name != parsed->as.name)) {
        field->key = anchor_of_index(rt, L, parsed->key);
        if (shared->users || lua_rawlen(L, parsed->key) > LONGEST_SHARED_KEY) return hash;
        anchor_drop(&rt->anchors, &shared->key);
        *shared = (struct shared_key){parsed->as.name, field->key, 0};
    }
    shared->users++;
    field->key = shared->key;
    field->shared_key = (uint8_t)(hash % SHARED_KEYS + 1);
    return hash;
}

/* Adds a key to the hash of a path. The hash of the empty path is 0. */
static uint32_t path_hash(uint32_t before, uint32_t key_hash) {
    return (before + key_hash) * 0x9e3779b1U;
}

static NOINLINE void fill_detail(struct corort *rt, lua_State *L, struct tween *tween, uint32_t index,
                                 const struct parsed_field *parsed, uint32_t key_hash) {
    struct tween_field *field = &tween->fields[index];
    struct field_detail *detail = &tween_details(tween)[index];
    memset(detail, 0, sizeof *detail);
    detail->entry = (struct index_entry){
        .tween = tween, .hash = path_hash(0, key_hash), .field = index & MAX_FIELD, .by_container = true};
    detail->parent = parsed->parent;
    if (parsed->parent)
        tween_entries(tween)[index].hash = path_hash(tween_entries(tween)[parsed->parent - 1].hash, key_hash);
    field->given = parsed->has_given;
    tween->has_given |= parsed->has_given && tween->style != STYLE_VALUE;
    if (parsed->form == FORM_BRANCH) {
        detail->branch.address = lua_topointer(L, parsed->current.index);
        detail->branch.identity = type_known_address_of(&rt->vm, L, parsed->current.index);
        detail->branch.container = anchor_of_index(rt, L, parsed->current.index);
        detail->branch.first = parsed->first;
        detail->branch.count = parsed->count;
        tween->fields_left--;
    } else if (parsed->form == FORM_VECTOR) {
        /* A vector's start, goal and distance are computed when the tween begins. Their anchors are taken
         * now, while some are reserved, and hold the goal until then. */
        int goal = parsed->goal.index;
        detail->vector.from = anchor_of_index(rt, L, parsed->has_given ? parsed->given.index : goal);
        detail->vector.goal = anchor_of_index(rt, L, goal);
        detail->vector.distance = anchor_of_index(rt, L, goal);
        detail->vector.original = anchor_of_index(rt, L, goal);
        tween->has_unread = true;
        tween->can_write_fast = false;
    } else if (parsed->has_given) {
        field->from = parsed->given.number;
        field->from_is_integer = parsed->given.is_integer;
    }
}

static void fill_field(struct corort *rt, lua_State *L, struct tween *tween, uint32_t index,
                       const struct parsed_field *parsed, bool reads_later) {
    struct tween_field *field = &tween->fields[index];
    *field = (struct tween_field){
        .goal = parsed->goal.number,
        .cached_key = parsed->cached_key,
        .form = parsed->form & 3U,
        .unread = true,
        .goal_is_integer = parsed->goal.is_integer,
    };
    uint32_t key_hash = anchor_key(rt, L, field, parsed);
    tween_entries(tween)[index] = (struct index_entry){
        .tween = tween,
        .hash = path_hash(0, key_hash),
        .field = index & MAX_FIELD,
    };
    if (UNLIKELY(tween->has_details)) fill_detail(rt, L, tween, index, parsed, key_hash);
    if (parsed->form == FORM_NUMBER && !reads_later)
        tween_set_start_value(tween, index, parsed->current.number, parsed->current.is_integer);
}

static NOINLINE void anchor_functions(struct corort *rt, lua_State *L, struct tween *tween,
                                      const struct tween_args *args) {
    tween->ease_function = anchor_of_index(rt, L, args->ease_function);
    tween->on_update = anchor_of_index(rt, L, args->on_update);
    tween->on_start = anchor_of_index(rt, L, args->on_start);
    tween->on_loop = anchor_of_index(rt, L, args->on_loop);
}

struct tween *tween_record_create(struct corort *rt, lua_State *L, const struct tween_args *args,
                                  const struct parsed_goals *parsed) {
    struct tween *tween = allocate_record(rt, tween_size(parsed->count, parsed->has_details));
    if (!tween) return NULL;
    /* A start value that was read at the call would be stale after a delay or an earlier step. */
    bool reads_later =
        args->style == STYLE_NATIVE || ((args->delay > 0 || args->is_step) && args->style != STYLE_VALUE);
    *tween = (struct tween){
        .snap = args->snap,
        .frequency = (float)args->frequency,
        .seed = args->seed,
        .root_count = parsed->root_count,
        .fields_left = parsed->count,
        .style = (uint8_t)args->style,
        .has_details = parsed->has_details,
        .relative = args->relative,
        .has_unread = reads_later,
        .delayed = args->delay > 0,
        .can_write_fast = args->style == STYLE_FIELDS && !args->snap && args->target_is_table,
        .playback = args->playback,
        .written_at = NOT_WRITTEN,
        .target_address = args->target_address,
        .field_count = parsed->count,
        .easing = args->easing,
    };
    tween->target = anchor_of_index(rt, L, args->target);
    if (UNLIKELY(args->ease_function | args->on_update | args->on_start | args->on_loop))
        anchor_functions(rt, L, tween, args);
    for (uint32_t i = 0; i < parsed->count; i++) fill_field(rt, L, tween, i, &parsed->fields[i], reads_later);
    tweens_of(rt)->fields.reserved += index_entries_needed(parsed->count, parsed->has_details);
    tweens_of(rt)->targets.reserved += tween->target != 0;
    return tween;
}

static NOINLINE void free_detail(struct corort *rt, struct field_detail *detail, enum field_form form) {
    if (form == FORM_BRANCH) anchor_drop(&rt->anchors, &detail->branch.container);
    if (form != FORM_VECTOR) return;
    anchor_drop(&rt->anchors, &detail->vector.from);
    anchor_drop(&rt->anchors, &detail->vector.goal);
    anchor_drop(&rt->anchors, &detail->vector.distance);
    anchor_drop(&rt->anchors, &detail->vector.original);
}

static void tween_record_free(struct corort *rt, struct tween *tween) {
    struct tweens *tweens = tweens_of(rt);
    if (UNLIKELY(tween->steps)) steps_free(rt, tween->steps);
    if (UNLIKELY(tween->has_taken_fields)) tween_release_fields(rt, tween);
    if (tween->style != STYLE_NATIVE) tween_index_remove_target(rt, tween);
    if (UNLIKELY(tween->has_claims)) tween_index_remove_claims(rt, tween);
    for (uint32_t i = 0; i < tween->field_count; i++) {
        struct tween_field *field = &tween->fields[i];
        if (LIKELY(field->shared_key))
            tweens->keys[field->shared_key - 1].users--;
        else
            anchor_drop(&rt->anchors, &field->key);
        if (UNLIKELY(tween->has_details)) free_detail(rt, &tween_details(tween)[i], field->form);
    }
    tweens->targets.reserved -= tween->target != 0;
    anchor_drop(&rt->anchors, &tween->target);
    anchor_drop(&rt->anchors, &tween->ease_function);
    anchor_drop(&rt->anchors, &tween->on_update);
    anchor_drop(&rt->anchors, &tween->on_start);
    anchor_drop(&rt->anchors, &tween->on_loop);
    tweens->fields.reserved -= index_entries_needed(tween->field_count, tween->has_details);
    free_record(rt, tween, tween_size(tween->field_count, tween->has_details));
}

struct steps *steps_create(struct corort *rt, uint32_t capacity) {
    struct steps *steps = allocate_record(rt, steps_size(capacity));
    if (!steps) return NULL;
    *steps = (struct steps){.written_at = NOT_WRITTEN, .groups_at = NOT_WRITTEN, .capacity = capacity};
    steps->cues = (void *)(steps->list + capacity);
    list_init(&steps->playing);
    return steps;
}

NOINLINE void steps_free(struct corort *rt, struct steps *steps) {
    for (struct step *step = steps->list; step < steps->list + steps->count; step++) {
        if (step->tween) tween_record_free(rt, step->tween);
        anchor_drop(&rt->anchors, &step->call);
    }
    free_record(rt, steps, steps_size(steps->capacity));
}

/* ---- Starting ---- */

bool tween_set_up(struct corort *rt, lua_State *L, struct object *object, struct tween_handle *handle,
                  const struct tween_args *args, const struct parsed_goals *parsed) {
    struct tween *tween = tween_record_create(rt, L, args, parsed);
    *tween_link_of(object) = (struct tween_link){tween, handle};
    if (!tween) return false;
    tween->object = object;
    object->serial = ++tweens_of(rt)->made;
    object->node.measure = time_measure(object->node.segment);
    return true;
}

struct object *tween_create(struct options *options, lua_State *L, const struct tween_args *args,
                            const struct parsed_goals *parsed) {
    struct corort *rt = options->rt;
    tween_index_reserve(rt, L, parsed);
    struct tween_handle *handle =
        vm_new(&rt->vm, L, TYPE_TWEEN, sizeof *handle, origin_user_values(&options->origin));
    handle->position = 0;
    handle->total = playback_total(&args->playback);
    struct object *object =
        object_create_for(rt, L, &options->origin, NODE_TWEEN, &handle->handle, parsed->anchors);
    if (object && !tween_set_up(rt, L, object, handle, args, parsed)) {
        object_kill(rt, L, object);
        vm_raise_memory(L);
    }
    return object;
}

/* Decides when, on its own clock, the tween is at position 0. */
static void set_origin(struct corort *rt, struct object *object, const struct tween_args *args) {
    struct node *node = &object->node;
    struct tween *tween = tween_of(object);
    node->carry = 0;
    if (UNLIKELY(args->beat)) {
        /* An on_end callback runs on behalf of its owner, but the beat to follow is that of the tween which
         * has just ended. */
        const struct node *arrived = rt->context.task ? NULL : tweens_of(rt)->arrived;
        beat_follow(arrived ? arrived : &rt->context.self->node, node, &tween->playback, args->delay);
        return;
    }
    tween->playback.origin = flicks_add(tween_now(object), flicks_round(args->delay));
    if (!tween->delayed && !tween->steps) tween->written_at = 0;
}

static void begin_in_turn(const struct player *player) {
    tween_begin(player);
    if (tween_of(player->object)->steps) tween_begin_first_steps(player);
}

/* Returns whether the tween runs scripts of its own inside the call that starts it. */
static bool begins_with_scripts(const struct tween_args *args, bool has_vector) {
    bool writes = args->from && args->style != STYLE_VALUE;
    return writes || (!(args->delay > 0) && (args->on_start || has_vector));
}

/* The spring that has the key is about to be killed, so its speeds must be read now. */
static NOINLINE void prepare_spring(struct options *options, lua_State *L, struct object *object,
                                    const struct tween_args *args) {
    struct tween *tween = tween_of(object);
    tween->is_spring = true;
    tween->spring = spring_make(args->frequency, args->damping, args->precision);
    if (tween->delayed)
        spring_find_length(tween);
    else if (options->origin.key)
        tween_run_action(options->rt, L, object, tween_read_start);
}

/* A spring that is replaced in every frame before its pass would otherwise never show its motion. */
static void write_inherited_start(const struct player *player) {
    struct tween *tween = tween_of(player->object);
    tween->written_at = 0;
    tween_write(player, tween, (struct sample){.kind = SAMPLE_START});
}

/* A sequence has compared its steps with earlier tweens already, before any of them began. */
static NOINLINE void claim_and_show(struct corort *rt, lua_State *L, struct object *object) {
    struct tween *tween = tween_of(object);
    if (tween->is_spring && tween->begun && tween->written_at == NOT_WRITTEN)
        tween_run_action(rt, L, object, write_inherited_start);
    if (!tween->steps && (tween->begun || tween->style == STYLE_VALUE)) return;
    if (!tween->steps) tween_meet_earlier(rt, tween);
    if (tween->has_given) tween_run_action(rt, L, object, tween_show);
}

void tween_launch(struct options *options, lua_State *L, struct object *object, const struct tween_args *args,
                  bool in_turn) {
    struct corort *rt = options->rt;
    struct tween *tween = tween_of(object);
    set_origin(rt, object, args);
    tween_schedule(rt, object);
    object_pin(object);
    if (UNLIKELY(args->is_spring)) prepare_spring(options, L, object, args);
    if (object_is_active(object) && object_take_key(rt, L, &options->origin, object) && !tween->delayed &&
        !tween->begun) {
        if (LIKELY(!in_turn)) {
            struct player player = player_begin(rt, L, object);
            tween_begin(&player);
        } else {
            tween_run_action(rt, L, object, begin_in_turn);
        }
    }
    if (UNLIKELY(args->overwrite) && object_is_active(object)) tween_overwrite(rt, L, tween);
    if (UNLIKELY(tween->has_given || tween->has_details) && object_is_active(object))
        claim_and_show(rt, L, object);
    object_unpin(rt, object);
}

static bool has_vector(const struct parsed_goals *parsed) {
    for (uint32_t i = 0; parsed->has_details && i < parsed->count; i++)
        if (parsed->fields[i].form == FORM_VECTOR) return true;
    return false;
}

static void parse_goals_or_value(struct options *options, lua_State *L, const struct tween_args *args,
                                 struct parsed_goals *parsed) {
    if (args->style == STYLE_VALUE)
        tween_parse_value(L, args, parsed);
    else
        tween_parse_goals(L, args, parsed);
    options_find_owner_again(options, L); /* A getter may have killed the owner. */
}

/* The cleanup of what had the tween's key may have changed the fields. This function exists so that the rare
 * second parse is not inlined. */
static NOINLINE void parse_again(struct options *options, lua_State *L, const struct tween_args *args,
                                 struct parsed_goals *parsed) {
    parse_goals_or_value(options, L, args, parsed);
}

static int start_with_args(lua_State *L, struct options *options, const struct tween_args *args) {
    struct parsed_goals parsed;
    parse_goals_or_value(options, L, args, &parsed);
    bool in_turn = begins_with_scripts(args, has_vector(&parsed));
    if (UNLIKELY(in_turn || args->is_spring)) turn_check_depth(options->rt, L, "a tween's start");
    if (!args->is_spring && UNLIKELY(options_vacate_key(options, L))) parse_again(options, L, args, &parsed);
    struct object *object = tween_create(options, L, args, &parsed);
    if (!object) return 1;
    if (args->style != STYLE_VALUE) tween_index_add_target(options->rt, tween_of(object));
    tween_launch(options, L, object, args, in_turn);
    return 1;
}

static int start_on_target(lua_State *L, struct options *options, enum tween_style style) {
    int target = options->first;
    struct tween_args args = tween_args_for(style);
    if (!tween_args_set_target(&args, L, target)) vm_raise_type(L, target, "table or userdata");
    PREFETCH(args.target_address);
    args.playback.length = playback_duration(check_seconds(L, target + 1));
    args.goals = target + 2;
    if (!lua_istable(L, args.goals)) vm_raise_type(L, args.goals, "table");
    if (style == STYLE_SHAKE && flicks_round(args.playback.length) == FLICKS_NEVER)
        vm_raise(L, "a shake fades, so it needs a finite length; loops = math.huge repeats it for ever");
    tween_parse_options(options, L, target + 3, &args);
    return start_with_args(L, options, &args);
}

/* Games start many of these, so all of the usual path is inlined here. The rare cases are NOINLINE. */
NOINLINE FLATTEN int start_tween(lua_State *L, struct options *options) {
    return start_on_target(L, options, STYLE_FIELDS);
}

NOINLINE int start_shake(lua_State *L, struct options *options) {
    return start_on_target(L, options, STYLE_SHAKE);
}

int start_spring(lua_State *L, struct options *options) {
    int target = options->first;
    struct tween_args args = tween_args_for(STYLE_FIELDS);
    if (!tween_args_set_target(&args, L, target)) vm_raise_type(L, target, "table or userdata");
    args.goals = target + 1;
    if (!lua_istable(L, args.goals)) vm_raise_type(L, args.goals, "table");
    args.is_spring = true;
    args.damping = 1;
    tween_parse_options(options, L, target + 2, &args);
    return start_with_args(L, options, &args);
}

int start_tween_value(lua_State *L, struct options *options) {
    int from = options->first;
    struct tween_args args = tween_args_for(STYLE_VALUE);
    args.playback.length = playback_duration(check_seconds(L, from + 2));
    args.from = from;
    args.goals = from + 1;
    args.target = from + 3;
    check_callable(L, args.target);
    tween_parse_options(options, L, from + 4, &args);
    return start_with_args(L, options, &args);
}

/* ---- Ending ---- */

static void release_step(void *rt, struct tween *step) {
    tween_release_fields(rt, step);
}

void tween_end(struct corort *rt, lua_State *L, struct object *object) {
    struct tween *tween = tween_of(object);
    struct tween_handle *handle = tween_link_of(object)->handle;
    const struct node *node = &object->node;
    if (!tween) return;
    tween_release_fields(rt, tween);
    if (UNLIKELY(tween->steps)) steps_visit(tween->steps, release_step, rt);
    handle->position =
        node->status == STATUS_DONE ? handle->total : playback_position(&tween->playback, tween_now(object));
    if (tween->style == STYLE_NATIVE) callbacks_end_with(rt, L, object, &tween->native.callbacks);
}

FLATTEN void tween_free(struct corort *rt, struct object *object) {
    if (tween_of(object)) tween_record_free(rt, tween_of(object));
    tween_link_of(object)->tween = NULL;
}

/* If the index has no room, no tween was ever made, and the tree need not be searched. */
void tweens_close(struct corort *rt) {
    struct node *top = rt->scheduler.top;
    for (struct node *node = top; tweens_of(rt)->targets.newest.capacity && node;
         node = node_walk(top, node, true))
        if (node->kind == NODE_TWEEN) tween_free(rt, object_of(node));
    tween_index_close(rt);
}
