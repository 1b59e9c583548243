/* Reading and writing a tween's fields. Paths are followed afresh each time. Getters, setters and arithmetic
 * are scripts: they may raise, end the tween, take its fields or move it elsewhere. */
#ifndef CORORT_LUA_KINDS_TWEEN_VALUES_H
#define CORORT_LUA_KINDS_TWEEN_VALUES_H

#include "lua/kinds/tween/tween.h"

/* One go at moving a pinned tween, in a protected call. If a script moves it again from inside, as by a seek,
 * the inner go has the last word and the outer one stops. */
struct player {
    struct corort *rt;
    lua_State *L;
    struct object *object;
    uint32_t epoch;
};

static inline struct player player_for(struct corort *rt, lua_State *L, struct object *object) {
    return (struct player){rt, L, object, ++tween_of(object)->epoch};
}

static inline bool player_stopped(const struct player *player) {
    return !object_is_active(player->object) || tween_of(player->object)->epoch != player->epoch;
}

enum pose_kind {
    POSE_BETWEEN,
    POSE_GOAL,
    POSE_FROM,
    POSE_GIVEN, /* only the fields of the option `from` */
    POSE_PRIOR, /* as it found them */
    POSE_NONE,  /* only reads the start values that it lacks */
};

struct pose {
    enum pose_kind kind;
    double amount;  /* of the way, after easing */
    double seconds; /* into the play, for a shake */
};

void tween_strike_pose(const struct player *player, struct tween *tween, struct pose pose);

void native_tween_write(struct tween *tween, struct pose pose);
void native_tween_call_on_update(struct corort *rt, lua_State *L, struct object *object);

static inline void push_exact_number(lua_State *L, double value, bool as_integer) {
    lua_Integer whole;
    if (as_integer && vm_to_integer((lua_Number)value, &whole))
        lua_pushinteger(L, whole);
    else
        lua_pushnumber(L, (lua_Number)value);
}

/* Raises the message on top, with the line that started the tween. */
_Noreturn void tween_raise(const struct corort *rt, lua_State *L, const struct tween *tween);

/* Calls its ease function, which is on top. */
static inline double tween_ask_easing(const struct corort *rt, lua_State *L, const struct tween *tween,
                                      double fraction) {
    lua_pushnumber(L, (lua_Number)fraction);
    lua_call(L, 1, 1);
    if (lua_type(L, -1) != LUA_TNUMBER) {
        lua_pushfstring(L, "the ease function must return a number, not a %s", luaL_typename(L, -1));
        tween_raise(rt, L, tween);
    }
    double amount = lua_tonumber(L, -1);
    lua_pop(L, 1);
    return amount;
}

#endif
