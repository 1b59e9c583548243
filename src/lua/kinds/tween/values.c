#include "lua/kinds/tween/tween.h"

#include <math.h>

enum { USUAL_SHAKE_FREQUENCY = 12 };

struct posing {
    const struct player *player;
    struct tween *tween;
    struct pose pose;
};

_Noreturn void tween_raise(const struct corort *rt, lua_State *L, const struct tween *tween) {
    char site[WHERE_SIZE];
    site_write(&rt->sites, tween->object->site, site);
    lua_pushfstring(L, "%s: %s", site, lua_tostring(L, -1));
    vm_raise_top(L);
}

static void push_anchored(const struct posing *posing, anchor number) {
    anchor_push(&posing->player->rt->anchors, posing->player->L, number);
}

static int push_present(const struct posing *posing, int container, uint32_t index) {
    push_anchored(posing, posing->tween->fields[index].key);
    return lua_gettable(posing->player->L, container);
}

/* `field` counts from 1. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as goals nest */
static void push_field_path(const struct posing *posing, uint32_t field) {
    struct tween *tween = posing->tween;
    if (!field) {
        lua_pushliteral(posing->player->L, "");
        return;
    }
    push_field_path(posing, tween->detailed ? tween_details(tween)[field - 1].parent : 0);
    push_anchored(posing, tween->fields[field - 1].key);
    path_extend(posing->player->L);
}

static _Noreturn void refuse_start(const struct posing *posing, uint32_t index, int type) {
    lua_State *L = posing->player->L;
    push_field_path(posing, index + 1);
    lua_pushfstring(L, "cannot tween the field '%s': during the delay it became a %s", lua_tostring(L, -1),
                    lua_typename(L, type));
    tween_raise(posing->player->rt, L, posing->tween);
}

/* An engine may hand out a view of its own memory, so a value that is to be kept is copied by arithmetic. */
static void copy_vector_on_top(lua_State *L) {
    lua_pushinteger(L, 1);
    lua_arith(L, LUA_OPMUL);
}

/* The present value is on top, and is popped. */
static void set_vector_start(const struct posing *posing, uint32_t index) {
    lua_State *L = posing->player->L;
    struct tween *tween = posing->tween;
    const struct field_detail *detail = &tween_details(tween)[index];
    copy_vector_on_top(L);
    if (tween->fields[index].given) {
        push_anchored(posing, detail->vector.from);
        copy_vector_on_top(L);
    } else {
        lua_pushvalue(L, -1);
    }
    bool adds = tween->relative || tween->style == STYLE_SHAKE;
    if (adds) lua_pushvalue(L, -1);
    push_anchored(posing, detail->vector.goal);
    if (adds) lua_arith(L, LUA_OPADD);
    lua_pushvalue(L, -1);
    lua_pushvalue(L, -3);
    lua_arith(L, LUA_OPSUB);
    const anchor kept[] = {detail->vector.distance, detail->vector.goal, detail->vector.from,
                           detail->vector.prior};
    for (int i = 1; i <= (int)COUNT_OF(kept); i++) {
        if (!lua_isnil(L, -i)) continue;
        lua_pushliteral(L, "the arithmetic of a tween's goal gave nil");
        tween_raise(posing->player->rt, L, posing->tween);
    }
    if (!tween->fields[index].unread) {
        lua_pop(L, (int)COUNT_OF(kept));
        return;
    }
    tween->fields[index].unread = false;
    for (size_t i = 0; i < COUNT_OF(kept); i++) anchor_set(&posing->player->rt->anchors, L, kept[i]);
}

static NOINLINE void read_start(const struct posing *posing, int container, uint32_t index) {
    lua_State *L = posing->player->L;
    struct tween *tween = posing->tween;
    if (tween->style == STYLE_VALUE) {
        push_anchored(posing, tween_details(tween)[index].vector.from);
        set_vector_start(posing, index);
        return;
    }
    int type = push_present(posing, container, index);
    bool is_vector = tween->fields[index].form == FORM_VECTOR;
    if (type != LUA_TNUMBER && !(is_vector && can_have_fields(type))) refuse_start(posing, index, type);
    if (is_vector) {
        set_vector_start(posing, index);
        return;
    }
    if (tween->fields[index].unread) field_set_start(tween, index, lua_tonumber(L, -1), lua_isinteger(L, -1));
    lua_pop(L, 1);
}

/* From 0 to 1, and the same for the same arguments. */
static double scatter(uint32_t seed, uint32_t field, uint32_t swing) {
    uint32_t bits = grip_hash(grip_hash(grip_hash(seed, 1), field), swing);
    return grip_hash(bits ^ bits >> 15, 0) / (double)UINT32_MAX;
}

/* The turning points of a shake lie on either side in turn, and the first is the start. */
static double turning_point(uint32_t seed, uint32_t field, double swing) {
    if (swing == 0) return 0;
    double reach = 0.5 + 0.5 * scatter(seed, field, (uint32_t)fmod(swing, INT32_MAX) + 2);
    return (fmod(swing, 2) == 1) == (scatter(seed, field, 0) < 0.5) ? reach : -reach;
}

/* The share of its amplitude by which a field is off. Each has a pace of its own, or x and y would make a
 * line. */
static NOINLINE double shake_amount(const struct tween *tween, uint32_t field, struct pose pose) {
    double frequency = tween->frequency ? tween->frequency : USUAL_SHAKE_FREQUENCY;
    double swings = 2 * frequency * pose.seconds * (0.8 + 0.4 * scatter(tween->seed, field, 1));
    double swing = floor(swings), t = swings - swing;
    double behind = turning_point(tween->seed, field, swing),
           ahead = turning_point(tween->seed, field, swing + 1);
    return (behind + (ahead - behind) * t * t * (3 - 2 * t)) * fmin(1, fmax(0, 1 - pose.amount));
}

/* Dividing by ten gives 0.3, where multiplying by a tenth does not. */
static double times_step(double count, double step) {
    double per_unit = 1 / step;
    return step < 1 && per_unit == floor(per_unit) ? count / per_unit : count * step;
}

static void push_snapped(lua_State *L, double value, double step) {
    double snapped = times_step(floor(value / step + 0.5), step);
    push_exact_number(L, isfinite(snapped) ? snapped : value, isfinite(snapped) && step == floor(step));
}

static NOINLINE void push_shaken(const struct posing *posing, uint32_t index) {
    const struct tween_field *field = &posing->tween->fields[index];
    lua_State *L = posing->player->L;
    if (posing->pose.kind != POSE_BETWEEN) {
        push_exact_number(L, field->from, field->from_is_integer);
        return;
    }
    double offset = field->goal * shake_amount(posing->tween, index, posing->pose),
           step = posing->tween->snap;
    if (step) offset = times_step(trunc(offset / step), step);
    push_exact_number(L, field->from + offset,
                      step && step == floor(step) && field->from == floor(field->from));
}

static void push_number_in_pose(const struct posing *posing, uint32_t index) {
    struct tween *tween = posing->tween;
    const struct tween_field *field = &tween->fields[index];
    lua_State *L = posing->player->L;
    enum pose_kind kind = posing->pose.kind;
    double value = kind == POSE_GOAL ? field->goal : field->from;
    bool is_integer = kind == POSE_GOAL ? field->goal_is_integer : field->from_is_integer;
    if (kind == POSE_BETWEEN) {
        value += (field->goal - field->from) * posing->pose.amount;
        is_integer = false;
    }
    if (UNLIKELY(tween->style == STYLE_SHAKE))
        push_shaken(posing, index);
    else if (UNLIKELY(kind == POSE_PRIOR && field->given))
        push_exact_number(L, tween_details(tween)[index].number.prior,
                          tween_details(tween)[index].number.prior_is_integer);
    else if (UNLIKELY(tween->snap) && kind != POSE_PRIOR)
        push_snapped(L, value, tween->snap);
    else
        push_exact_number(L, value, is_integer);
}

static NOINLINE void push_vector_in_pose(const struct posing *posing, uint32_t index) {
    struct tween *tween = posing->tween;
    const struct field_detail *detail = &tween_details(tween)[index];
    lua_State *L = posing->player->L;
    bool shakes = tween->style == STYLE_SHAKE;
    if (posing->pose.kind == POSE_GOAL && !shakes) {
        push_anchored(posing, detail->vector.goal);
        return;
    }
    push_anchored(posing, posing->pose.kind == POSE_PRIOR ? detail->vector.prior : detail->vector.from);
    if (posing->pose.kind != POSE_BETWEEN) {
        copy_vector_on_top(L);
        return;
    }
    push_anchored(posing, detail->vector.distance);
    lua_pushnumber(L, (lua_Number)(shakes ? shake_amount(tween, index, posing->pose) : posing->pose.amount));
    lua_arith(L, LUA_OPMUL);
    lua_arith(L, LUA_OPADD);
}

/* The new value is on top. */
static NOINLINE void note_value_before(const struct posing *posing, int container, uint32_t index) {
    lua_State *L = posing->player->L;
    struct field_detail *detail = &tween_details(posing->tween)[index];
    detail->number.changed =
        push_present(posing, container, index) == LUA_TNUMBER && !lua_rawequal(L, -1, -2);
    detail->number.before = lua_tonumber(L, -1);
    lua_pop(L, 1);
}

static void pose_leaf(const struct posing *posing, int container, uint32_t index, bool may_be_copy) {
    lua_State *L = posing->player->L;
    const struct tween_field *field = &posing->tween->fields[index];
    bool is_number = field->form == FORM_NUMBER, is_lone = posing->tween->style == STYLE_VALUE;
    if (UNLIKELY(may_be_copy) && is_number) tween_details(posing->tween)[index].number.changed = false;
    if (UNLIKELY(field->unread) && !field->lost) read_start(posing, container, index);
    if (!field->taken || posing->pose.kind == POSE_NONE || (posing->pose.kind == POSE_GIVEN && !field->given))
        return;
    push_anchored(posing, is_lone ? posing->tween->target : field->key);
    if (is_number)
        push_number_in_pose(posing, index);
    else
        push_vector_in_pose(posing, index);
    if (UNLIKELY(may_be_copy) && is_number) note_value_before(posing, container, index);
    if (UNLIKELY(!field->taken || player_stopped(posing->player)))
        lua_pop(L, 2);
    else if (UNLIKELY(is_lone))
        lua_call(L, 1, 0);
    else
        lua_settable(L, container);
}

/* Whether the container on top, which is popped, still has a value that was just written over in another. Two
 * vectors need not be comparable, so one always counts as missed. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as goals nest */
static bool missed_a_write(const struct posing *posing, const struct field_detail *branch) {
    lua_State *L = posing->player->L;
    vm_need_stack(L, LUA_MINSTACK);
    int container = lua_gettop(L);
    bool missed = false, present = can_have_fields(lua_type(L, container));
    for (uint32_t i = 0; present && !missed && i < branch->branch.count; i++) {
        uint32_t index = branch->branch.first + i;
        const struct tween_field *field = &posing->tween->fields[index];
        const struct field_detail *detail = &tween_details(posing->tween)[index];
        if (field->form == FORM_BRANCH) {
            push_present(posing, container, index);
            missed = missed_a_write(posing, detail);
        } else if (field->form == FORM_VECTOR) {
            missed = field->taken;
        } else if (detail->number.changed) {
            missed = push_present(posing, container, index) == LUA_TNUMBER &&
                     lua_tonumber(L, -1) == detail->number.before;
            lua_pop(L, 1);
        }
    }
    lua_pop(L, 1);
    return missed;
}

static int assign_back(lua_State *L) {
    lua_settable(L, 1);
    return 0;
}

/* The container that was written to is on top. An owner that raises does not allow the assignment. */
static NOINLINE void write_back_if_copy(const struct posing *posing, int owner, uint32_t index) {
    lua_State *L = posing->player->L;
    push_present(posing, owner, index);
    if (lua_rawequal(L, -1, -2)) {
        lua_pop(L, 1);
        return;
    }
    if (!missed_a_write(posing, &tween_details(posing->tween)[index]) || player_stopped(posing->player))
        return;
    lua_pushcfunction(L, assign_back);
    lua_pushvalue(L, owner);
    push_anchored(posing, posing->tween->fields[index].key);
    lua_pushvalue(L, -4);
    int status = lua_pcall(L, 3, 0, 0);
    if (status == LUA_ERRRUN)
        lua_pop(L, 1);
    else if (status != LUA_OK)
        vm_raise_top(L);
}

static void pose_level(const struct posing *posing, int container, uint32_t first, uint32_t count,
                       bool may_be_copy);

static bool has_own_field(const struct posing *posing, int container, uint32_t index) {
    lua_State *L = posing->player->L;
    if (!lua_istable(L, container)) return false;
    push_anchored(posing, posing->tween->fields[index].key);
    bool has = lua_rawget(L, container) != LUA_TNIL;
    lua_pop(L, 1);
    return has;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as goals nest */
static void pose_branch(const struct posing *posing, int owner, uint32_t index, bool may_be_copy) {
    lua_State *L = posing->player->L;
    const struct field_detail *detail = &tween_details(posing->tween)[index];
    vm_need_stack(L, LUA_MINSTACK);
    if (can_have_fields(push_present(posing, owner, index))) {
        /* A getter that gives the same container as last time does not copy. */
        bool is_new = lua_topointer(L, -1) != detail->branch.address;
        if (is_new) tween_change_container(posing->player->rt, L, posing->tween, index);
        bool suspect = is_new && posing->pose.kind != POSE_NONE && !has_own_field(posing, owner, index);
        pose_level(posing, lua_gettop(L), detail->branch.first, detail->branch.count, may_be_copy || suspect);
        if (suspect && !player_stopped(posing->player)) write_back_if_copy(posing, owner, index);
    }
    lua_pop(L, 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as goals nest */
static void pose_level(const struct posing *posing, int container, uint32_t first, uint32_t count,
                       bool may_be_copy) {
    for (uint32_t i = first; i < first + count && !player_stopped(posing->player); i++) {
        if (posing->tween->fields[i].form == FORM_BRANCH)
            pose_branch(posing, container, i, may_be_copy);
        else
            pose_leaf(posing, container, i, may_be_copy);
    }
}

NOINLINE void tween_strike_pose(const struct player *player, struct tween *tween, struct pose pose) {
    if (tween->style == STYLE_NATIVE) {
        native_tween_write(tween, pose);
        return;
    }
    struct posing posing = {player, tween, pose};
    push_anchored(&posing, tween->target);
    pose_level(&posing, lua_gettop(player->L), 0, tween->top_count, false);
    lua_pop(player->L, 1);
}
