/* Saving and loading a tween; see runtime/archive.h. A loaded tween joins the index only when it is
 * activated, so that it takes no field from the game that is still running. */
#include "lua/kinds/tween/tween.h"

#include "lua/share/modules.h"

#include <math.h>

/* Stores a member of a struct, which may be a bit field. */
#define FLAG(member) ((member) = archive_flag(archive, member))
#define NUMBER(member) ((member) = archive_number(archive, member, -INFINITY, INFINITY))

static void push_anchored(const struct archive *archive, anchor number) {
    if (number)
        anchor_push(&archive->rt->anchors, archive->L, number);
    else
        lua_pushnil(archive->L);
}

/* Stores a value that is needed to make the record. While loading, returns its stack index, or 0 for nil. */
static int archive_argument(struct archive *archive, anchor number) {
    vm_need_stack(archive->L, LUA_MINSTACK);
    if (!archive->loading) push_anchored(archive, number);
    archive_value(archive);
    return archive->loading && !lua_isnil(archive->L, -1) ? lua_gettop(archive->L) : 0;
}

/* ---- The shape: what is fixed when a record is made ---- */

static void archive_field_shape(struct archive *archive, struct tween *tween, uint32_t index,
                                struct parsed_field *parsed) {
    static const char *const forms[] = {"number", "vector", "branch", NULL};
    static const struct field_detail none;
    const struct tween_field *field = tween ? &tween->fields[index] : &(struct tween_field){0};
    const struct field_detail *detail = tween && tween->has_details ? &tween_details(tween)[index] : &none;
    parsed->form = (uint8_t)archive_name(archive, field->form, forms);
    parsed->key = archive_argument(archive, field->key);
    parsed->has_given = archive_flag(archive, field->given);
    if (parsed->form == FORM_VECTOR) {
        parsed->goal.index = parsed->given.index = archive_argument(archive, detail->vector.goal);
        archive_expect(archive, parsed->goal.index);
    } else if (parsed->form == FORM_BRANCH) {
        parsed->current.index = archive_argument(archive, detail->branch.container);
        parsed->first = (uint32_t)archive_count(archive, detail->branch.first);
        parsed->count = (uint32_t)archive_count(archive, detail->branch.count);
        archive_expect(archive, parsed->current.index);
    }
}

/* Checks that the fields form a tree, as tween.h describes, and gives each its parent. */
static void link_fields(struct archive *archive, struct parsed_goals *parsed) {
    uint32_t linked = parsed->root_count;
    for (uint32_t i = 0; i < parsed->count; i++) {
        const struct parsed_field *field = &parsed->fields[i];
        archive_expect(archive, (i < parsed->root_count) == !field->parent);
        archive_expect(archive, parsed->has_details || (field->form == FORM_NUMBER && !field->has_given));
        if (field->form != FORM_BRANCH) continue;
        int depth = 0;
        for (uint32_t above = i + 1; above; above = parsed->fields[above - 1].parent) depth++;
        archive_expect(archive, depth < DEEPEST_GOAL && field->first > i &&
                                    field->first + field->count <= parsed->count &&
                                    (linked += field->count) <= parsed->count);
        for (uint32_t child = field->first; child < field->first + field->count; child++) {
            archive_expect(archive, !parsed->fields[child].parent);
            parsed->fields[child].parent = i + 1;
        }
    }
}

static struct tween *make_record(struct archive *archive, struct tween_args *args,
                                 struct parsed_goals *parsed) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    bool is_value = args->style == STYLE_VALUE, is_sequence = args->style == STYLE_SEQUENCE;
    link_fields(archive, parsed);
    archive_expect(archive, is_sequence ? !parsed->count && !args->target : args->target);
    archive_expect(archive, is_value ? parsed->count == 1 && parsed->fields->form != FORM_BRANCH
                                     : is_sequence || tween_args_set_target(args, L, args->target));
    for (struct parsed_field *field = parsed->fields; field < parsed->fields + parsed->count; field++) {
        archive_expect(archive, !field->key == is_value);
        if (field->key) tween_describe_key(L, field);
        if (field->form == FORM_BRANCH) type_address_of(&rt->vm, L, field->current.index);
    }
    tween_index_reserve(rt, L, parsed);
    runtime_reserve(rt, L, ANCHORS_OF_TWEEN + parsed->count * (1 + ANCHORS_OF_VECTOR));
    struct tween *tween = tween_record_create(rt, L, args, parsed);
    if (!tween) vm_raise_memory(L);
    return tween;
}

/* While loading, `tween` is NULL, and this returns a new record. */
static struct tween *archive_shape(struct archive *archive, struct tween *tween) {
    static const char *const styles[] = {"fields", "shake", "value", "sequence", NULL};
    static const struct tween none;
    const struct tween *own = tween ? tween : &none;
    lua_State *L = archive->L;
    int top = lua_gettop(L);
    struct tween_args args = tween_args_for((enum tween_style)archive_name(archive, own->style, styles));
    args.target = archive_argument(archive, own->target);
    args.ease_function = archive_argument(archive, own->ease_function);
    args.on_start = archive_argument(archive, own->on_start);
    args.on_update = archive_argument(archive, own->on_update);
    args.on_loop = archive_argument(archive, own->on_loop);
    args.snap = archive_number(archive, own->snap, 0, DBL_MAX);

    struct parsed_goals parsed = {.fields = parsed.few,
                                  .has_details = archive_flag(archive, own->has_details)};
    parsed.count = (uint32_t)archive_integer(archive, own->field_count, 0, VM_MOST_STACK);
    parsed.root_count = (uint32_t)archive_integer(archive, own->root_count, 0, parsed.count);
    archive_expect(archive, parsed.count <= lua_rawlen(L, archive->record));
    if (parsed.count > FEW_FIELDS)
        parsed.fields = lua_newuserdatauv(L, parsed.count * sizeof *parsed.fields, 0);
    for (uint32_t i = 0; i < parsed.count; i++) {
        parsed.fields[i] = (struct parsed_field){0};
        archive_field_shape(archive, tween, i, &parsed.fields[i]);
    }
    if (!tween) tween = make_record(archive, &args, &parsed);
    lua_settop(L, top);
    return tween;
}

/* ---- The state: what changes as it plays ---- */

static void archive_field(struct archive *archive, struct tween *tween, uint32_t index) {
    struct tween_field *field = &tween->fields[index];
    if (field->form == FORM_BRANCH) return;
    FLAG(field->unread);
    FLAG(field->taken);
    FLAG(field->lost);
    FLAG(field->shown);
    FLAG(field->is_aimed);
    if (field->form == FORM_VECTOR) {
        struct field_detail *detail = &tween_details(tween)[index];
        anchor *const values[] = {&detail->vector.from, &detail->vector.distance, &detail->vector.original};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            archive_anchor(archive, values[i]);
            archive_expect(archive, *values[i]);
        }
        if (tween->is_spring) FLAG(field->has_speed);
        return;
    }
    archive_expect(archive, tween->style != STYLE_VALUE || !field->unread);
    NUMBER(field->from);
    FLAG(field->from_is_integer);
    NUMBER(field->goal);
    FLAG(field->goal_is_integer);
    if (tween->is_spring) {
        struct field_detail *detail = &tween_details(tween)[index];
        NUMBER(detail->number.speed);
        detail->number.farthest = (float)archive_number(archive, detail->number.farthest, 0, FLT_MAX);
    }
    if (!field->given) return;
    NUMBER(tween_details(tween)[index].number.original);
    FLAG(tween_details(tween)[index].number.original_is_integer);
}

static void archive_playback(struct archive *archive, struct playback *playback) {
    playback->origin = archive_time(archive, playback->origin);
    playback->length = archive_number(archive, playback->length, 0, INFINITY);
    playback->loops = archive_number(archive, playback->loops, 1, INFINITY);
    playback->loop_delay = archive_number(archive, playback->loop_delay, 0, INFINITY);
    FLAG(playback->yoyo);
    FLAG(playback->backward);
    FLAG(playback->next_play_at_boundary);
}

static void archive_spring(struct archive *archive, struct tween *tween) {
    struct spring *spring = &tween->spring;
    archive_expect(archive, tween->style == STYLE_FIELDS && tween->has_details && tween->playback.loops == 1);
    spring->rate = archive_number(archive, spring->rate, DBL_TRUE_MIN, 1e7);
    spring->damping = archive_number(archive, spring->damping, 0, SPRING_MOST_DAMPING);
    spring->precision = archive_number(archive, spring->precision, 0, DBL_MAX);
}

static void archive_state(struct archive *archive, struct tween *tween) {
    archive_playback(archive, &tween->playback);
    tween->easing.curve = (uint8_t)archive_integer(archive, tween->easing.curve, 0, UINT8_MAX);
    tween->easing.side = (uint8_t)archive_integer(archive, tween->easing.side, 0, UINT8_MAX);
    tween->written_at = archive_time(archive, tween->written_at);
    if (FLAG(tween->is_spring)) {
        archive_spring(archive, tween);
    } else {
        tween->play = archive_number(archive, tween->play, 0, INFINITY);
        tween->plays_done = archive_number(archive, tween->plays_done, 0, INFINITY);
    }
    if (tween->style == STYLE_SHAKE) {
        tween->frequency = (float)archive_number(archive, tween->frequency, 0, FLT_MAX);
        tween->seed = (uint32_t)archive_integer(archive, tween->seed, 0, UINT32_MAX);
    }
    tween->taken_at = (uint64_t)archive_integer(archive, (int64_t)tween->taken_at, 0, INT64_MAX / 2);
    FLAG(tween->relative);
    FLAG(tween->begun);
    FLAG(tween->delayed);
    FLAG(tween->has_unread);
    FLAG(tween->has_taken_fields);
    tween->fields_left = (uint32_t)archive_count(archive, tween->fields_left);
    for (uint32_t i = 0; i < tween->field_count; i++) archive_field(archive, tween, i);
}

/* ---- Sequences ---- */

static void archive_steps(struct archive *archive, struct tween *whole, int depth);

static void archive_step(struct archive *archive, struct tween *whole, uint32_t index, int depth) {
    struct steps *steps = whole->steps;
    struct step *step = &steps->list[index];
    flicks begins = archive_integer(archive, archive->loading ? 0 : step->begins, 0, FLICKS_NEVER);
    if (archive->loading) steps_add(steps, begins);
    archive_anchor(archive, &step->call);
    if (step->call) return;
    step->tween = archive_shape(archive, step->tween);
    struct tween *tween = step->tween;
    tween->object = whole->object;
    archive_expect(archive,
                   tween->style == STYLE_FIELDS || (tween->style == STYLE_SEQUENCE && depth < DEEPEST_GROUP));
    archive_state(archive, tween);
    archive_expect(archive, !tween->is_spring);
    tween->within = steps;
    if (tween->style == STYLE_SEQUENCE) archive_steps(archive, tween, depth + 1);
}

/* A step that has begun and not ended is playing. */
static void find_playing(struct archive *archive, struct steps *steps) {
    for (const struct cue *cue = steps->cues; cue < steps->cues + steps->passed; cue++) {
        archive_expect(archive, cue->ends != list_empty(&cue->step->playing));
        if (cue->ends)
            list_remove(&cue->step->playing);
        else if (cue->step->tween)
            list_append(&steps->playing, &cue->step->playing);
    }
}

static void archive_steps(struct archive *archive, struct tween *whole, int depth) {
    uint32_t count = (uint32_t)archive_count(archive, whole->steps ? whole->steps->count : 0);
    archive_expect(archive, count <= lua_rawlen(archive->L, archive->record));
    if (archive->loading) whole->steps = steps_create(archive->rt, count);
    struct steps *steps = whole->steps;
    if (!steps) vm_raise_memory(archive->L);
    for (uint32_t i = 0; i < count; i++) archive_step(archive, whole, i, depth);

    /* Loading a step has added the cue of its beginning. The ends follow, by the numbers of their steps. */
    for (uint32_t i = 0, cue = 0; i < count; i++) {
        if (!steps->list[i].tween) continue;
        while (!archive->loading && !steps->cues[cue].ends) cue++;
        struct cue end = archive->loading ? (struct cue){.step = steps->list} : steps->cues[cue++];
        end.step = steps->list + archive_integer(archive, end.step - steps->list, 0, count - 1);
        end.at = archive_integer(archive, end.at, end.step->begins, FLICKS_NEVER);
        archive_expect(archive, end.step->tween);
        if (archive->loading) steps->cues[steps->cue_count++] = (struct cue){end.at, end.step, true};
    }
    steps->passed = (uint32_t)archive_integer(archive, steps->passed, 0, steps->cue_count);
    steps->written_at = archive_time(archive, steps->written_at);
    FLAG(steps->has_calls);
    FLAG(steps->has_callbacks);
    FLAG(steps->is_entangled);
    FLAG(steps->has_entangled);
    FLAG(steps->overwritten);
    FLAG(steps->restarts);
    if (!archive->loading) return;
    steps_sort_cues(steps);
    /* Each tween must have one end, so playing all the cues must leave nothing playing. */
    uint32_t passed = steps->passed;
    steps->passed = steps->cue_count;
    find_playing(archive, steps);
    archive_expect(archive, list_empty(&steps->playing));
    steps->passed = passed;
    steps->out_of_order = true;
    find_playing(archive, steps);
}

/* ---- The operations of the kind ---- */

void tween_persist(struct archive *archive, struct object *object) {
    struct tween_link *link = tween_link_of(object);
    if (link->tween && link->tween->style == STYLE_NATIVE) archive_refuse(archive, "the host's own", false);
    if (archive->loading) {
        link->handle = (struct tween_handle *)object_push_handle(archive->rt, archive->L, object);
        lua_pop(archive->L, 1);
    }
    object->serial = (uint32_t)archive_integer(archive, object->serial, 0, UINT32_MAX);
    link->tween = archive_shape(archive, link->tween);
    link->tween->object = object;
    archive_state(archive, link->tween);
    if (link->tween->style == STYLE_SEQUENCE) archive_steps(archive, link->tween, 0);
}

void tween_persist_handle(struct archive *archive, struct handle *handle) {
    struct tween_handle *own = (struct tween_handle *)handle;
    own->position = archive_time(archive, own->position);
    own->total = archive_time(archive, own->total);
}

static void activate_record(void *context, struct tween *tween) {
    struct corort *rt = context;
    if (tween->style == STYLE_FIELDS || tween->style == STYLE_SHAKE) tween_index_add_target(rt, tween);
    tween_index_add_taken(rt, tween);
    if (tween->has_details && tween->style != STYLE_VALUE) tween_index_add_claims(rt, tween);
    for (uint32_t i = 0; i < tween->field_count; i++) tween->can_write_fast &= !tween->fields[i].lost;
    /* A tween that takes its fields later must get a later ticket. */
    if (tween->taken_at > rt->scheduler.last_ticket)
        rt->scheduler.last_ticket = tween->taken_at / TICKET_STEP * TICKET_STEP + TICKET_STEP;
}

void tween_activate(struct corort *rt, lua_State *L, struct object *object) {
    (void)L;
    struct tween *tween = tween_of(object);
    object->serial = ++tweens_of(rt)->made;
    activate_record(rt, tween);
    tween_update_can_move_fast(tween);
    if (tween->steps) steps_visit(tween->steps, activate_record, rt);
}
