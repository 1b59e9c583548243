/* Springs: tweens whose length follows from their motion, which scheduler/spring.h describes.
 *
 * A spring's fields have speeds as well as start values. Giving it new goals makes its present state its
 * start, so its values still depend only on its position. */
#include "lua/kinds/tween/tween.h"

#include "lua/runtime/handle.h"

#include <float.h>
#include <math.h>

struct number_state {
    double value, speed;
};

/* ---- The state at a position ---- */

static struct swing swing_at(const struct tween *tween, flicks position) {
    flicks total = playback_total(&tween->playback);
    if (total && position + FLICKS_TOLERANCE >= total) return (struct swing){0, 0};
    return spring_swing(&tween->spring, flicks_to_seconds(position > 0 ? position : 0));
}

/* Returns the swing of the moment `ago` flicks before now. */
static struct swing swing_before_now(const struct tween *tween, flicks ago) {
    return swing_at(tween, playback_position(&tween->playback, tween_now(tween->object) - ago));
}

/* Returns the factor that turns a speed of one spring into a speed of another, which plays forwards. */
static double speed_factor(const struct tween *from, const struct tween *to) {
    return (from->playback.backward ? -1 : 1) * from->spring.rate / to->spring.rate;
}

static struct number_state number_state(struct tween *tween, uint32_t index, struct swing swing) {
    const struct tween_field *field = &tween->fields[index];
    return (struct number_state){tween_number_at(tween, index, 1 - swing.stay, swing.push),
                                 spring_speed(&tween->spring, swing, field->from - field->goal,
                                              tween_details(tween)[index].number.speed)};
}

/* Pushes a sum of multiples of the two vectors at `first`, of which the second may be nil. */
static void push_blend(lua_State *L, int first, double of_first, double of_second) {
    for (int i = 0; i < 2 && !lua_isnil(L, first + i); i++) {
        lua_pushvalue(L, first + i);
        lua_pushnumber(L, (lua_Number)(i ? of_second : of_first));
        lua_arith(L, LUA_OPMUL);
        if (i) lua_arith(L, LUA_OPADD);
    }
}

/* Pushes the speed of a vector field, times `factor`, and then its value, given that this was `value` at the
 * swing `since`. The arithmetic may free the tween, so all that it needs is read first. */
static void push_vector_state(struct corort *rt, lua_State *L, struct tween *tween, uint32_t index,
                              struct swing swing, double factor, anchor value, struct swing since) {
    const struct field_detail *detail = &tween_details(tween)[index];
    double of_speed = spring_speed(&tween->spring, swing, 0, factor);
    vm_need_stack(L, LUA_MINSTACK);
    int from = lua_gettop(L) + 1, distance = from + 1;
    anchor_push(&rt->anchors, L, value);
    anchor_push(&rt->anchors, L, detail->vector.distance);
    if (tween->fields[index].has_speed)
        anchor_push(&rt->anchors, L, detail->vector.speed);
    else
        lua_pushnil(L);
    push_blend(L, distance, swing.push * factor, of_speed);
    lua_pushvalue(L, from);
    push_blend(L, distance, since.stay - swing.stay, swing.push - since.push);
    lua_arith(L, LUA_OPADD);
    if (lua_isnil(L, -1) || lua_isnil(L, -2)) vm_raise(L, NIL_ARITHMETIC);
    lua_replace(L, distance);
    lua_replace(L, from);
    lua_settop(L, distance);
}

/* Replaces the goal on top with its distance from the start below it. */
static void subtract_start(lua_State *L) {
    lua_pushvalue(L, -2);
    lua_arith(L, LUA_OPSUB);
    if (lua_isnil(L, -1)) vm_raise(L, NIL_ARITHMETIC);
}

/* Pops the speed, the start and the distance of a vector field. */
static void set_vector_state(struct corort *rt, lua_State *L, struct tween *tween, uint32_t index) {
    const struct field_detail *detail = &tween_details(tween)[index];
    anchor_set(&rt->anchors, L, detail->vector.distance);
    anchor_set(&rt->anchors, L, detail->vector.from);
    anchor_set(&rt->anchors, L, detail->vector.speed);
    tween->fields[index].has_speed = true;
}

/* ---- The length ---- */

/* A vector has no size that could be measured, and an unread field none yet. So such a field is taken to have
 * a distance of 1, or else a speed of 1. */
static double time_to_rest(struct tween *tween, uint32_t index) {
    const struct tween_field *field = &tween->fields[index];
    const struct spring *spring = &tween->spring;
    if (field->form == FORM_VECTOR || field->unread)
        return fmax(spring_time_to_rest(spring, 1, 0, 1),
                    field->has_speed ? spring_time_to_rest(spring, 0, 1, spring_reach(spring, 0, 1, 0)) : 0);
    struct field_detail *detail = &tween_details(tween)[index];
    double offset = field->from - field->goal, speed = detail->number.speed;
    double farthest = spring_reach(spring, offset, speed, detail->number.farthest);
    detail->number.farthest = (float)fmin(farthest, FLT_MAX);
    return spring_time_to_rest(spring, offset, speed, farthest);
}

NOINLINE void spring_find_length(struct tween *tween) {
    double seconds = 0;
    for (uint32_t i = 0; i < tween->field_count; i++)
        if (tween->fields[i].form != FORM_BRANCH && !tween->fields[i].lost)
            seconds = fmax(seconds, time_to_rest(tween, i));
    tween->playback.length = playback_duration(seconds);
    tween_link_of(tween->object)->handle->total = playback_total(&tween->playback);
}

/* ---- Taking over from another spring ---- */

/* The value that the other spring has last written may be rounded, or of a slightly different moment. So the
 * exact one is used, unless the game has changed the field since. New goals leave no trace of that write. */
static void inherit_number(struct tween *tween, uint32_t index, const struct index_entry *holder,
                           struct swing swing, struct swing last) {
    struct tween *other = holder->tween;
    struct tween_field *field = &tween->fields[index];
    struct field_detail *detail = &tween_details(tween)[index];
    struct number_state state = number_state(other, holder->field, swing);
    double written = number_state(other, holder->field, last).value;
    if (other->written_at == NOT_WRITTEN ||
        fabs(field->from - written) <= other->snap / 2 + fabs(written) * FLT_EPSILON) {
        if (tween->relative && !field->is_aimed) {
            field->goal += state.value - field->from;
            field->goal_is_integer = false;
        }
        field->from = state.value;
        field->from_is_integer = false;
    }
    detail->number.speed = state.speed * speed_factor(other, tween);
    if (field->goal == other->fields[holder->field].goal)
        detail->number.farthest = tween_details(other)[holder->field].number.farthest;
}

/* Vectors cannot be compared, so the value that was read gets the motion since the last write. After new
 * goals, the other spring's start stands in for it. */
static void inherit_vector(struct corort *rt, lua_State *L, struct tween *tween, uint32_t index,
                           const struct index_entry *holder, struct swing swing, struct swing last) {
    const struct field_detail *detail = &tween_details(tween)[index];
    struct tween *other = holder->tween;
    const struct field_detail *known =
        other->written_at == NOT_WRITTEN ? &tween_details(other)[holder->field] : detail;
    push_vector_state(rt, L, other, holder->field, swing, speed_factor(other, tween), known->vector.from,
                      last);
    anchor_push(&rt->anchors, L, detail->vector.goal);
    subtract_start(L);
    set_vector_state(rt, L, tween, index);
}

NOINLINE void spring_inherit(const struct player *player) {
    struct corort *rt = player->rt;
    struct tween *tween = tween_of(player->object);
    flicks late = tween_now(player->object) - tween->playback.origin;
    for (uint32_t i = 0; i < tween->field_count && !player_stopped(player); i++) {
        struct tween_field *field = &tween->fields[i];
        if (field->unread || field->lost || field->given) continue;
        const struct index_entry *holder = tween_find_holder(rt, tween, i);
        if (!holder || !holder->tween->is_spring) continue;
        const struct tween_field *held = &holder->tween->fields[holder->field];
        if (held->form != field->form || held->unread) continue;
        struct swing swing = swing_before_now(holder->tween, late > 0 ? late : 0),
                     last = swing_at(holder->tween, holder->tween->written_at);
        /* The other spring may be of a later segment, and so not have moved yet in this frame. */
        if (swing.stay != last.stay || holder->tween->written_at == NOT_WRITTEN)
            tween->written_at = NOT_WRITTEN;
        if (field->form == FORM_NUMBER)
            inherit_number(tween, i, holder, swing, last);
        else
            inherit_vector(rt, player->L, tween, i, holder, swing, last);
    }
}

/* ---- New goals ---- */

/* Makes the present state of the numbers their start. */
static void restart_numbers(struct tween *tween, struct swing swing) {
    for (uint32_t i = 0; i < tween->field_count; i++) {
        struct tween_field *field = &tween->fields[i];
        if (field->form != FORM_NUMBER || field->unread) continue;
        struct number_state state = number_state(tween, i, swing);
        field->from = state.value;
        field->from_is_integer = false;
        tween_details(tween)[i].number.speed = state.speed * speed_factor(tween, tween);
    }
}

static void set_number_goal(struct tween *tween, uint32_t index, struct parsed_value goal) {
    struct tween_field *field = &tween->fields[index];
    if (field->goal != goal.number) tween_details(tween)[index].number.farthest = 0;
    field->goal = goal.number;
    field->goal_is_integer = goal.is_integer;
    field->is_aimed = true;
}

/* Starts the time of a spring afresh, unless it is in its delay. A write that is under way must not go on. */
static void restart_time(struct corort *rt, struct tween *tween) {
    if (!tween->begun) return;
    tween->latest_player++;
    tween->playback.backward = tween->arriving = false;
    tween->playback.origin = tween_now(tween->object);
    tween->written_at = NOT_WRITTEN;
    spring_find_length(tween);
    tween_schedule(rt, tween->object);
}

void spring_aim_native(struct corort *rt, struct tween *tween, double goal) {
    if (tween->begun) restart_numbers(tween, swing_before_now(tween, 0));
    set_number_goal(tween, 0, (struct parsed_value){.number = goal});
    restart_time(rt, tween);
}

/* Returns the spring's field for a new goal, whose parent has been matched. Both lists are sorted, so the
 * search starts after the previous match. */
static uint32_t match_field(struct corort *rt, lua_State *L, struct tween *tween,
                            const struct parsed_goals *parsed, uint32_t at) {
    const struct parsed_field *goal = &parsed->fields[at];
    const struct field_detail *parent =
        goal->parent ? &tween_details(tween)[parsed->fields[goal->parent - 1].match] : NULL;
    uint32_t first = parent ? parent->branch.first : 0,
             count = parent ? parent->branch.count : tween->root_count;
    uint32_t start = at && goal[-1].parent == goal->parent ? goal[-1].match + 1 - first : 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = first + (start + i) % count;
        anchor_push(&rt->anchors, L, tween->fields[index].key);
        bool is_same = lua_rawequal(L, -1, goal->key);
        lua_pop(L, 1);
        if (is_same && tween->fields[index].form == goal->form) return index;
    }
    tween_refuse_field(L, parsed, at, "the spring was not started with such a goal");
}

static bool is_moving_vector(const struct tween *tween, uint32_t index) {
    return tween->begun && tween->fields[index].form == FORM_VECTOR && !tween->fields[index].unread;
}

/* Pushes a table of the new goals of the vectors, by their fields' indices. */
static void push_vector_goals(lua_State *L, const struct parsed_goals *parsed) {
    lua_newtable(L);
    for (const struct parsed_field *goal = parsed->fields; goal < parsed->fields + parsed->count; goal++) {
        if (goal->form != FORM_VECTOR) continue;
        lua_pushvalue(L, goal->goal.index);
        lua_rawseti(L, -2, goal->match);
    }
}

/* Pushes the index, the speed, the start and the distance of each moving vector, and returns false if that
 * has ended the spring. */
static bool push_new_vectors(struct corort *rt, lua_State *L, const struct handle *handle,
                             const struct parsed_goals *parsed, struct swing swing) {
    struct tween *tween = tween_of(tween_find_movable(rt, handle));
    int goals = 0;
    for (uint32_t i = 0; i < tween->field_count; i++) {
        if (!is_moving_vector(tween, i)) continue;
        if (!goals) {
            push_vector_goals(L, parsed);
            goals = lua_gettop(L);
            if (!tween_find_movable(rt, handle)) return false;
        }
        lua_pushinteger(L, i);
        if (lua_rawgeti(L, goals, i) == LUA_TNIL) {
            lua_pop(L, 1);
            anchor_push(&rt->anchors, L, tween_details(tween)[i].vector.goal);
        }
        push_vector_state(rt, L, tween, i, swing, speed_factor(tween, tween),
                          tween_details(tween)[i].vector.from, (struct swing){.stay = 1});
        lua_rotate(L, -3, -1);
        subtract_start(L);
        if (!tween_find_movable(rt, handle)) return false;
    }
    return true;
}

/* Pops what push_new_vectors has pushed above the index `base`. */
static void restart_vectors(struct corort *rt, lua_State *L, struct tween *tween, int base) {
    for (; lua_gettop(L) > base + 1; lua_pop(L, 1))
        set_vector_state(rt, L, tween, (uint32_t)lua_tointeger(L, -4));
}

/* All that may raise or run scripts comes first, so that an error leaves the spring as it was. */
bool spring_aim(struct corort *rt, lua_State *L, const struct handle *handle, int goals) {
    struct object *object = tween_find_movable(rt, handle);
    if (!object) return false;
    struct tween *tween = tween_of(object);
    if (!tween->is_spring || tween->style == STYLE_NATIVE)
        vm_raise(L, "only a spring that a script has started can be given new goals");
    struct tween_args args = tween_args_for(STYLE_FIELDS);
    args.goals = goals;
    anchor_push(&rt->anchors, L, tween->target);
    tween_args_set_target(&args, L, lua_gettop(L));
    struct parsed_goals parsed;
    tween_parse_goals(L, &args, &parsed);
    vm_need_stack(L, LUA_MINSTACK);
    if (!tween_find_movable(rt, handle)) return false;
    for (uint32_t i = 0; i < parsed.count; i++)
        parsed.fields[i].match = match_field(rt, L, tween, &parsed, i);
    struct swing swing = swing_before_now(tween, 0);
    int base = lua_gettop(L);
    if (!push_new_vectors(rt, L, handle, &parsed, swing)) return false;

    restart_vectors(rt, L, tween, base);
    if (tween->begun) restart_numbers(tween, swing);
    for (const struct parsed_field *goal = parsed.fields; goal < parsed.fields + parsed.count; goal++) {
        if (goal->form == FORM_NUMBER) set_number_goal(tween, goal->match, goal->goal);
        if (goal->form != FORM_VECTOR) continue;
        lua_pushvalue(L, goal->goal.index);
        anchor_set(&rt->anchors, L, tween_details(tween)[goal->match].vector.goal);
        tween->fields[goal->match].is_aimed = true;
    }
    restart_time(rt, tween);
    return true;
}
