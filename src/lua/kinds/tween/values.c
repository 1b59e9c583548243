/* The general way to read and write a tween's fields. It goes through Lua's ordinary indexing and arithmetic,
 * so it works for any target, and may run scripts at almost every step.
 *
 * Each write follows the paths afresh from the target. A getter on a path may return a copy, as the position
 * of an engine's object often is. The copy is then written, and assigned back. */
#include "lua/kinds/tween/tween.h"

#include <math.h>

enum { DEFAULT_SHAKE_FREQUENCY = 12 };

struct writer {
    const struct player *player;
    struct tween *tween;
    struct sample sample;
};

_Noreturn void tween_raise(const struct corort *rt, lua_State *L, const struct tween *tween) {
    char site[WHERE_SIZE];
    site_write(&rt->sites, tween->object->site, site);
    lua_pushfstring(L, "%s: %s", site, lua_tostring(L, -1));
    vm_raise_top(L);
}

static void push_anchored(const struct writer *writer, anchor number) {
    anchor_push(&writer->player->rt->anchors, writer->player->L, number);
}

static int push_current(const struct writer *writer, int container, uint32_t index) {
    push_anchored(writer, writer->tween->fields[index].key);
    return lua_gettable(writer->player->L, container);
}

/* Pushes the path of a field as text. `field` is 1 + an index, and 0 gives the empty path. */
static void push_field_path(const struct writer *writer, uint32_t field) {
    struct tween *tween = writer->tween;
    if (!field) {
        lua_pushliteral(writer->player->L, "");
        return;
    }
    push_field_path(writer, tween_parent_of(tween, field - 1));
    push_anchored(writer, tween->fields[field - 1].key);
    tween_extend_path(writer->player->L);
}

static _Noreturn void refuse_start_value(const struct writer *writer, uint32_t index, int type) {
    lua_State *L = writer->player->L;
    push_field_path(writer, index + 1);
    lua_pushfstring(L, "cannot tween the field '%s': during the delay it became a %s", lua_tostring(L, -1),
                    lua_typename(L, type));
    tween_raise(writer->player->rt, L, writer->tween);
}

/* ---- Start values ---- */

void tween_set_start_value(struct tween *tween, uint32_t index, double current, bool is_integer) {
    struct tween_field *field = &tween->fields[index];
    field->unread = false;
    if (UNLIKELY(field->given)) {
        tween_details(tween)[index].number.original = current;
        tween_details(tween)[index].number.original_is_integer = is_integer;
    } else {
        field->from = current;
        field->from_is_integer = is_integer;
    }
    if (LIKELY(!tween->relative) || field->is_aimed) return;
    field->goal += field->from;
    field->goal_is_integer &= field->from_is_integer;
}

/* A getter may return a view of the engine's own memory, which later writes would change. So a vector that is
 * to be kept is copied, by multiplying it by 1. */
static void copy_vector_on_top(lua_State *L) {
    lua_pushinteger(L, 1);
    lua_arith(L, LUA_OPMUL);
}

/* Pops the current value of a vector field, and computes its start, goal and distance. The arithmetic may
 * move the tween again and so do all this first; the earlier results then stand. */
static void set_vector_start(const struct writer *writer, uint32_t index) {
    lua_State *L = writer->player->L;
    struct tween *tween = writer->tween;
    const struct field_detail *detail = &tween_details(tween)[index];
    copy_vector_on_top(L);
    if (tween->fields[index].given) {
        push_anchored(writer, detail->vector.from);
        copy_vector_on_top(L);
    } else {
        lua_pushvalue(L, -1);
    }
    bool adds = (tween->relative && !tween->fields[index].is_aimed) || tween->style == STYLE_SHAKE;
    if (adds) lua_pushvalue(L, -1);
    push_anchored(writer, detail->vector.goal);
    if (adds) lua_arith(L, LUA_OPADD);
    lua_pushvalue(L, -1);
    lua_pushvalue(L, -3);
    lua_arith(L, LUA_OPSUB);
    const anchor kept[] = {detail->vector.distance, detail->vector.goal, detail->vector.from,
                           detail->vector.original};
    for (int i = 1; i <= (int)COUNT_OF(kept); i++) {
        if (!lua_isnil(L, -i)) continue;
        lua_pushliteral(L, NIL_ARITHMETIC);
        tween_raise(writer->player->rt, L, writer->tween);
    }
    if (!tween->fields[index].unread) {
        lua_pop(L, (int)COUNT_OF(kept));
        return;
    }
    tween->fields[index].unread = false;
    for (size_t i = 0; i < COUNT_OF(kept); i++) anchor_set(&writer->player->rt->anchors, L, kept[i]);
}

static NOINLINE void read_start_value(const struct writer *writer, int container, uint32_t index) {
    lua_State *L = writer->player->L;
    struct tween *tween = writer->tween;
    if (tween->style == STYLE_VALUE) {
        push_anchored(writer, tween_details(tween)[index].vector.from);
        set_vector_start(writer, index);
        return;
    }
    int type = push_current(writer, container, index);
    bool is_vector = tween->fields[index].form == FORM_VECTOR;
    if (type != LUA_TNUMBER && !(is_vector && can_have_fields(type))) refuse_start_value(writer, index, type);
    if (is_vector) {
        set_vector_start(writer, index);
        return;
    }
    if (tween->fields[index].unread)
        tween_set_start_value(tween, index, lua_tonumber(L, -1), lua_isinteger(L, -1));
    lua_pop(L, 1);
}

/* ---- The values of a sample ---- */

/* The pattern of every shake depends on this formula, so it must not change. */
static uint32_t mix_bits(uint64_t bits, uint32_t added) {
    return (uint32_t)(bits * UINT64_C(0x9E3779B97F4A7C15) >> 32) + added;
}

/* Returns a number from 0 to 1 that looks random, but depends only on the arguments. */
static double noise(uint32_t seed, uint32_t field, uint32_t swing) {
    uint32_t bits = mix_bits(mix_bits(mix_bits(seed, 1), field), swing);
    return mix_bits(bits ^ bits >> 15, 0) / (double)UINT32_MAX;
}

/* Returns a turning point of a shake, as a fraction of its amplitude. The points lie on either side in turn,
 * and point 0 is the start value. */
static double turning_point(uint32_t seed, uint32_t field, double swing) {
    if (swing == 0) return 0;
    double reach = 0.5 + 0.5 * noise(seed, field, (uint32_t)fmod(swing, INT32_MAX) + 2);
    return (fmod(swing, 2) == 1) == (noise(seed, field, 0) < 0.5) ? reach : -reach;
}

/* Returns the offset of a field as a fraction of its amplitude. Each field swings at a slightly different
 * rate, because otherwise x and y would move along one line. */
static NOINLINE double shake_amount(const struct tween *tween, uint32_t field, struct sample sample) {
    double frequency = tween->frequency ? tween->frequency : DEFAULT_SHAKE_FREQUENCY;
    double swings = 2 * frequency * sample.seconds * (0.8 + 0.4 * noise(tween->seed, field, 1));
    double swing = floor(swings), t = swings - swing;
    double behind = turning_point(tween->seed, field, swing),
           ahead = turning_point(tween->seed, field, swing + 1);
    return (behind + (ahead - behind) * t * t * (3 - 2 * t)) * fmin(1, fmax(0, 1 - sample.amount));
}

/* This divides where it can, because 3 / 10 is 0.3 but 3 * 0.1 is not. */
static double times_step(double count, double step) {
    double per_unit = 1 / step;
    return step < 1 && per_unit == floor(per_unit) ? count / per_unit : count * step;
}

static void push_snapped(lua_State *L, double value, double step) {
    double snapped = times_step(floor(value / step + 0.5), step);
    push_exact_number(L, isfinite(snapped) ? snapped : value, isfinite(snapped) && step == floor(step));
}

static NOINLINE void push_shaken(const struct writer *writer, uint32_t index) {
    const struct tween_field *field = &writer->tween->fields[index];
    lua_State *L = writer->player->L;
    if (writer->sample.kind != SAMPLE_BETWEEN) {
        push_exact_number(L, field->from, field->from_is_integer);
        return;
    }
    double offset = field->goal * shake_amount(writer->tween, index, writer->sample),
           step = writer->tween->snap;
    if (step) offset = times_step(trunc(offset / step), step);
    push_exact_number(L, field->from + offset,
                      step && step == floor(step) && field->from == floor(field->from));
}

static NOINLINE void push_number_sample(const struct writer *writer, uint32_t index) {
    struct tween *tween = writer->tween;
    const struct tween_field *field = &tween->fields[index];
    lua_State *L = writer->player->L;
    enum sample_kind kind = writer->sample.kind;
    double value = kind == SAMPLE_GOAL ? field->goal : field->from;
    bool is_integer = kind == SAMPLE_GOAL ? field->goal_is_integer : field->from_is_integer;
    if (kind == SAMPLE_BETWEEN) {
        value = tween_number_at(tween, index, writer->sample.amount, writer->sample.push);
        is_integer = false;
    }
    if (UNLIKELY(tween->style == STYLE_SHAKE))
        push_shaken(writer, index);
    else if (UNLIKELY(kind == SAMPLE_ORIGINAL && field->given && !field->shown))
        push_exact_number(L, tween_details(tween)[index].number.original,
                          tween_details(tween)[index].number.original_is_integer);
    else if (UNLIKELY(tween->snap) && (kind != SAMPLE_ORIGINAL || field->shown))
        push_snapped(L, value, tween->snap);
    else
        push_exact_number(L, value, is_integer);
}

static NOINLINE void push_vector_sample(const struct writer *writer, uint32_t index) {
    struct tween *tween = writer->tween;
    const struct field_detail *detail = &tween_details(tween)[index];
    lua_State *L = writer->player->L;
    bool shakes = tween->style == STYLE_SHAKE;
    if (writer->sample.kind == SAMPLE_GOAL && !shakes) {
        push_anchored(writer, detail->vector.goal);
        return;
    }
    bool undoes = writer->sample.kind == SAMPLE_ORIGINAL && !tween->fields[index].shown;
    push_anchored(writer, undoes ? detail->vector.original : detail->vector.from);
    if (writer->sample.kind != SAMPLE_BETWEEN) {
        copy_vector_on_top(L);
        return;
    }
    push_anchored(writer, detail->vector.distance);
    lua_pushnumber(L,
                   (lua_Number)(shakes ? shake_amount(tween, index, writer->sample) : writer->sample.amount));
    lua_arith(L, LUA_OPMUL);
    lua_arith(L, LUA_OPADD);
    if (!tween->fields[index].has_speed) return;
    push_anchored(writer, detail->vector.speed);
    lua_pushnumber(L, (lua_Number)writer->sample.push);
    lua_arith(L, LUA_OPMUL);
    lua_arith(L, LUA_OPADD);
}

void tween_set_start_value_from(const struct player *player, struct tween *tween, uint32_t index,
                                const struct index_entry *holder, struct sample sample) {
    lua_State *L = player->L;
    push_number_sample(&(struct writer){player, holder->tween, sample}, holder->field);
    tween_set_start_value(tween, index, lua_tonumber(L, -1), lua_isinteger(L, -1));
    lua_pop(L, 1);
}

/* Pops a container, and returns whether it is a table that has these fields itself. */
static bool has_plain_fields(const struct writer *writer, uint32_t first, uint32_t count) {
    lua_State *L = writer->player->L;
    vm_need_stack(L, LUA_MINSTACK);
    bool plain = lua_istable(L, -1);
    for (uint32_t i = first; plain && i < first + count; i++) {
        const struct tween_field *field = &writer->tween->fields[i];
        push_anchored(writer, field->key);
        int type = lua_rawget(L, -2);
        if (field->form == FORM_BRANCH) {
            const struct field_detail *detail = &tween_details(writer->tween)[i];
            bool is_same = lua_topointer(L, -1) == detail->branch.address;
            plain = has_plain_fields(writer, detail->branch.first, detail->branch.count) && is_same;
        } else {
            plain = field->form == FORM_NUMBER && type == LUA_TNUMBER;
            lua_pop(L, 1);
        }
    }
    lua_pop(L, 1);
    return plain;
}

bool tween_is_plain(const struct player *player, struct tween *tween) {
    if (tween->steps) return !tween->steps->is_entangled;
    if (tween->on_update || tween->on_loop) return false;
    struct writer writer = {.player = player, .tween = tween};
    push_anchored(&writer, tween->target);
    return has_plain_fields(&writer, 0, tween->root_count);
}

/* ---- Writing along the paths ---- */

/* Notes the value that the one on top is about to replace, for missed_a_write. */
static NOINLINE void note_value_before(const struct writer *writer, int container, uint32_t index) {
    lua_State *L = writer->player->L;
    struct field_detail *detail = &tween_details(writer->tween)[index];
    detail->number.changed =
        push_current(writer, container, index) == LUA_TNUMBER && !lua_rawequal(L, -1, -2);
    detail->number.before = lua_tonumber(L, -1);
    lua_pop(L, 1);
}

static void write_leaf(const struct writer *writer, int container, uint32_t index, bool may_be_copy) {
    lua_State *L = writer->player->L;
    const struct tween_field *field = &writer->tween->fields[index];
    bool is_number = field->form == FORM_NUMBER, is_value_tween = writer->tween->style == STYLE_VALUE;
    if (UNLIKELY(may_be_copy) && is_number) tween_details(writer->tween)[index].number.changed = false;
    bool shows = writer->sample.kind == SAMPLE_SHOWN;
    if (UNLIKELY(field->unread) && !field->lost && !shows) read_start_value(writer, container, index);
    if (!tween_field_gets(field, writer->sample.kind)) return;
    push_anchored(writer, is_value_tween ? writer->tween->target : field->key);
    if (is_number)
        push_number_sample(writer, index);
    else
        push_vector_sample(writer, index);
    if (UNLIKELY(may_be_copy) && is_number) note_value_before(writer, container, index);
    /* The arithmetic or the getter above may have taken the field, or stopped the player. */
    if (UNLIKELY((!field->taken && !shows) || player_stopped(writer->player)))
        lua_pop(L, 2);
    else if (UNLIKELY(is_value_tween))
        lua_call(L, 1, 0);
    else
        lua_settable(L, container);
}

/* Pops a container that has been read afresh, and returns whether it still has a value that was just written
 * over. Vectors need not be comparable, so a write of one always counts as missed. */
static bool missed_a_write(const struct writer *writer, const struct field_detail *branch) {
    lua_State *L = writer->player->L;
    vm_need_stack(L, LUA_MINSTACK);
    int container = lua_gettop(L);
    bool missed = false, current = can_have_fields(lua_type(L, container));
    for (uint32_t i = 0; current && !missed && i < branch->branch.count; i++) {
        uint32_t index = branch->branch.first + i;
        const struct tween_field *field = &writer->tween->fields[index];
        const struct field_detail *detail = &tween_details(writer->tween)[index];
        if (field->form == FORM_BRANCH) {
            push_current(writer, container, index);
            missed = missed_a_write(writer, detail);
        } else if (field->form == FORM_VECTOR) {
            missed = field->taken || field->shown;
        } else if (detail->number.changed) {
            missed = push_current(writer, container, index) == LUA_TNUMBER &&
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

/* If the container on top, which has just been written, was only a copy, assigns it back to its owner. An
 * owner that raises does not allow that, and its error is ignored. */
static NOINLINE void write_back_if_copy(const struct writer *writer, int owner, uint32_t index) {
    lua_State *L = writer->player->L;
    push_current(writer, owner, index);
    if (lua_rawequal(L, -1, -2)) {
        lua_pop(L, 1);
        return;
    }
    if (!missed_a_write(writer, &tween_details(writer->tween)[index]) || player_stopped(writer->player))
        return;
    lua_pushcfunction(L, assign_back);
    lua_pushvalue(L, owner);
    push_anchored(writer, writer->tween->fields[index].key);
    lua_pushvalue(L, -4);
    int status = lua_pcall(L, 3, 0, 0);
    if (status == LUA_ERRRUN)
        lua_pop(L, 1);
    else if (status != LUA_OK)
        vm_raise_top(L);
}

static void write_container(const struct writer *writer, int container, uint32_t first, uint32_t count,
                            bool may_be_copy);

static bool has_own_field(const struct writer *writer, int container, uint32_t index) {
    lua_State *L = writer->player->L;
    if (!lua_istable(L, container)) return false;
    push_anchored(writer, writer->tween->fields[index].key);
    bool has = lua_rawget(L, container) != LUA_TNIL;
    lua_pop(L, 1);
    return has;
}

static void write_branch(const struct writer *writer, int owner, uint32_t index, bool may_be_copy) {
    lua_State *L = writer->player->L;
    const struct field_detail *detail = &tween_details(writer->tween)[index];
    vm_need_stack(L, LUA_MINSTACK);
    if (can_have_fields(push_current(writer, owner, index))) {
        /* A getter that returns the same container as last time does not make copies. */
        bool is_new = lua_topointer(L, -1) != detail->branch.address;
        if (is_new) tween_change_container(writer->player->rt, L, writer->tween, index);
        bool may_copy = is_new && writer->sample.kind != SAMPLE_NONE && !has_own_field(writer, owner, index);
        write_container(writer, lua_gettop(L), detail->branch.first, detail->branch.count,
                        may_be_copy || may_copy);
        if (may_copy && !player_stopped(writer->player)) write_back_if_copy(writer, owner, index);
    }
    lua_pop(L, 1);
}

static void write_container(const struct writer *writer, int container, uint32_t first, uint32_t count,
                            bool may_be_copy) {
    for (uint32_t i = first; i < first + count && !player_stopped(writer->player); i++) {
        if (writer->tween->fields[i].form == FORM_BRANCH)
            write_branch(writer, container, i, may_be_copy);
        else
            write_leaf(writer, container, i, may_be_copy);
    }
}

NOINLINE void tween_write(const struct player *player, struct tween *tween, struct sample sample) {
    if (tween->style == STYLE_NATIVE) {
        native_tween_write(tween, sample);
        return;
    }
    struct writer writer = {player, tween, sample};
    push_anchored(&writer, tween->target);
    write_container(&writer, lua_gettop(player->L), 0, tween->root_count, false);
    lua_pop(player->L, 1);
}
