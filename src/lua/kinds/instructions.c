/* The yield instructions that scripts use: rt.seconds and the other timed ones, rt.frames, rt.shield,
 * rt.skippable, and constants such as rt.next_frame. An instruction only describes a wait, which
 * lua/runtime/waiting.c begins. */
#include "lua/kinds/kinds.h"

#include "lua/runtime/wait_call.h"
#include "lua/runtime/waiting.h"
#include "lua/vm/errors.h"

#include <math.h>

static int push_timed(lua_State *L, enum operation operation) {
    double seconds = check_seconds(L, 1);
    instruction_push(runtime_check(L), L, operation)->seconds = seconds;
    return 1;
}

static int rt_seconds(lua_State *L) {
    return push_timed(L, DO_SECONDS);
}

static int rt_beat(lua_State *L) {
    return push_timed(L, DO_BEAT);
}

static int rt_real_seconds(lua_State *L) {
    return push_timed(L, DO_REAL_SECONDS);
}

static int rt_budget(lua_State *L) {
    return push_timed(L, DO_BUDGET);
}

static int rt_frames(lua_State *L) {
    if (lua_type(L, 1) != LUA_TNUMBER) vm_raise_type(L, 1, "number of frames");
    int is_whole = 0;
    lua_Integer frames = lua_tointegerx(L, 1, &is_whole);
    if (lua_tonumber(L, 1) == HUGE_VAL)
        frames = LUA_MAXINTEGER;
    else if (!is_whole || frames < 0)
        vm_raise(L, "rt.frames needs a whole number of frames, 0 or more, not %s",
                 luaL_tolstring(L, 1, NULL));
    instruction_push(runtime_check(L), L, DO_FRAMES)->frames = frames;
    return 1;
}

static int rt_shield(lua_State *L) {
    if (lua_isnoneornil(L, 1) || !is_waitable(runtime_check(L), L, 1)) vm_raise_type(L, 1, "handle");
    instruction_push_wrapper(L, DO_SHIELD);
    return 1;
}

static int rt_skippable(lua_State *L) {
    if (lua_isnil(L, 1)) refuse_nil_wait(L, "rt.skippable");
    if (lua_isnone(L, 1)) lua_settop(L, 1);
    if (!is_waitable(runtime_check(L), L, 1)) vm_raise_type(L, 1, "something to wait for");
    enum pack pack = vm_pack(L, lua_gettop(L) - 1);
    instruction_push_wrapper(L, DO_SKIPPABLE)->pack = pack;
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 2);
    return 1;
}

static void open_instructions(lua_State *L) {
    struct corort *rt = vm_find(L)->runtime;
    static const struct {
        const char *name;
        enum operation operation;
        enum segment segment;
    } constants[] = {
        {"next_frame", DO_NEXT_FRAME, SEGMENT_ANY},       {"continue", DO_CONTINUE, SEGMENT_ANY},
        {"fixed_update", DO_VISIT, SEGMENT_FIXED},        {"late_update", DO_VISIT, SEGMENT_LATE},
        {"end_of_frame", DO_VISIT, SEGMENT_END_OF_FRAME},
    };
    vm_define_type(L, TYPE_INSTRUCTION, "corort.instruction", NULL, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        instruction_push(rt, L, constants[i].operation)->segment = constants[i].segment;
        lua_setfield(L, -2, constants[i].name);
    }
}

static const luaL_Reg FUNCTIONS[] = {
    {"seconds", rt_seconds}, {"beat", rt_beat},     {"real_seconds", rt_real_seconds}, {"budget", rt_budget},
    {"frames", rt_frames},   {"shield", rt_shield}, {"skippable", rt_skippable},       {NULL, NULL},
};

const struct bindings INSTRUCTION_LIBRARY = {.functions = FUNCTIONS, .open = open_instructions};
