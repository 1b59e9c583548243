/* Userdata with a __gc, across snapshots. A Box owns a block of memory and points into itself, as a C++
 * object may, so a finalizer that runs twice, never, or at another address is caught. */
#include "fixture.h"

#include <stdlib.h>

enum { MOST_BOXES = 200000 };

struct box {
    struct box *self;
    int *owned;
    int number, value;
};

static struct {
    int made, finalized;
    int last; /* the number of the box that was finalized last */
    bool alive[MOST_BOXES];
} boxes;

static struct box *check_box(lua_State *state) {
    struct box *box = luaL_checkudata(state, 1, "Box");
    cr_assert(box->self == box && boxes.alive[box->number], "box %d was used after its finalizer",
              box->number);
    return box;
}

static int finalize_box(lua_State *state) {
    struct box *box = check_box(state);
    free(box->owned);
    boxes.alive[boxes.last = box->number] = false;
    boxes.finalized++;
    return 0;
}

static int new_box(lua_State *state) {
    struct box *box = lua_newuserdatauv(state, sizeof *box, 1);
    cr_assert_lt(boxes.made, MOST_BOXES);
    *box = (struct box){box, malloc(sizeof(int)), boxes.made++, 0};
    boxes.alive[box->number] = true;
    luaL_setmetatable(state, "Box");
    return 1;
}

static int use_box(lua_State *state) {
    struct box *box = check_box(state);
    if (!lua_isnone(state, 2)) box->value = (int)lua_tointeger(state, 2);
    lua_pushinteger(state, box->value);
    return 1;
}

static void open_boxes(corort_rewind rewind) {
    corort_config config = counted_config();
    config.rewindable = true;
    open_runtime(config);
    luaL_newmetatable(L, "Box");
    lua_pushcfunction(L, finalize_box);
    lua_setfield(L, -2, "__gc");
    if (rewind) corort_portable(L, "Box", -1, &(corort_portable_options){.rewind = rewind});
    lua_setglobal(L, "Box");
    lua_register(L, "new", new_box);
    lua_register(L, "use", use_box);
}

#define BOX_TEST(name, rewind)                                                                               \
    static void name##_steps(void);                                                                          \
    BARE_TEST(finalizer, name) {                                                                             \
        open_boxes(rewind);                                                                                  \
        name##_steps();                                                                                      \
        close_runtime();                                                                                     \
        cr_assert_eq(boxes.finalized, boxes.made);                                                           \
        for (size_t i = 0; i < sizeof slots / sizeof(void *); i++) corort_snapshot_free(slots[i]);           \
    }                                                                                                        \
    static void name##_steps(void)

static corort_snapshot *slots[8];

static void take(int slot) {
    OK(corort_snapshot_take(rt, &slots[slot]));
}

static void restore(int slot) {
    OK(corort_snapshot_restore(rt, slots[slot]));
}

static void drop(int slot) {
    corort_snapshot_free(slots[slot]);
    slots[slot] = NULL;
}

BOX_TEST(a_snapshot_holds_it_until_it_is_freed, CORORT_REWIND_DEFAULT) {
    spawn("box = new()");
    take(0);
    for (int play = 0; play < 3; play++) {
        spawn("note(use(box)) box = nil collectgarbage() collectgarbage()");
        NOTED("0");
        cr_assert_eq(boxes.finalized, 0);
        restore(0);
    }
    spawn("box = nil collectgarbage()");
    drop(0);
    cr_assert_eq(boxes.finalized, 1);
}

BOX_TEST(one_that_no_snapshot_holds_is_collected_as_usual, CORORT_REWIND_DEFAULT) {
    spawn("box = new()");
    take(0);
    drop(0);
    spawn("box = nil collectgarbage()");
    cr_assert_eq(boxes.finalized, 1);
}

BOX_TEST(a_restore_finalizes_what_it_discards_newest_first, CORORT_REWIND_DEFAULT) {
    take(0);
    spawn("world, body = new(), new()");
    restore(0);
    cr_assert_eq(boxes.finalized, 2);
    cr_assert_eq(boxes.last, 0);
}

BOX_TEST(a_later_snapshot_keeps_it_through_a_restore, CORORT_REWIND_DEFAULT) {
    take(0);
    spawn("box = new()");
    take(1);
    restore(0);
    spawn("note(box) for i = 1, 1000 do _G[i] = { i } end collectgarbage()");
    restore(1);
    spawn("note(use(box))");
    restore(0);
    spawn("kept = { 'as it was' }");
    cr_assert_eq(boxes.finalized, 0);
    drop(1);
    cr_assert_eq(boxes.finalized, 1);
    spawn("note(kept[1])");
    NOTED("nil 0 as it was");
}

BOX_TEST(the_end_of_the_runtime_finalizes_what_only_snapshots_have, CORORT_REWIND_DEFAULT) {
    spawn("dropped, kept = new(), new()");
    take(0);
    spawn("absent = new()");
    take(1);
    restore(0);
    spawn("dropped = nil collectgarbage()");
    cr_assert_eq(boxes.finalized, 0);
}

BOX_TEST(a_changed_one_refuses_the_restore_by_name, CORORT_REWIND_DEFAULT) {
    spawn("box = new()");
    take(0);
    spawn("use(box, 5) later = new()");
    REFUSED(STATE, corort_snapshot_restore(rt, slots[0]));
    CONTAINS(corort_last_error(rt), "'Box'");
    spawn("note(use(box), use(later)) use(box, 0)");
    NOTED("5 0");
    restore(0);
}

BOX_TEST(one_that_was_closed_and_stripped_of_its_metatable_has_changed, CORORT_REWIND_DEFAULT) {
    spawn("box = new()");
    take(0);
    spawn("getmetatable(box).__gc(box) debug.setmetatable(box, nil)");
    take(1);
    REFUSED(STATE, corort_snapshot_restore(rt, slots[0]));
    CONTAINS(corort_last_error(rt), "'Box'");
    restore(1);
}

BOX_TEST(bytes_are_put_back, CORORT_REWIND_BYTES) {
    spawn("box = new() use(box, 1)");
    take(0);
    spawn("use(box, 2)");
    restore(0);
    spawn("note(use(box))");
    NOTED("1");
}

BOX_TEST(a_kept_one_stays_as_it_is_even_while_it_is_absent, CORORT_REWIND_DEFAULT) {
    take(0);
    spawn("box = new() use(box, 1)");
    take(1);
    spawn("use(box, 2) rt.portable('Box', Box, { rewind = 'keep' })");
    restore(1);
    spawn("note(use(box)) use(box, 3)");
    restore(0);
    restore(1);
    spawn("note(use(box))");
    NOTED("2 3");
}

BOX_TEST(a_kept_type_needs_no_finalizer, CORORT_REWIND_DEFAULT) {
    int *early = lua_newuserdatauv(L, sizeof *early, 0);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setmetatable(L, -3);
    corort_portable(L, "Socket", -1, &(corort_portable_options){.rewind = CORORT_REWIND_KEEP});
    int *late = lua_newuserdatauv(L, sizeof *late, 0), *plain = lua_newuserdatauv(L, sizeof *plain, 0);
    lua_pushvalue(L, -3);
    lua_setmetatable(L, -3);
    *early = *late = *plain = 1;
    take(0);
    *early = *late = *plain = 2;
    restore(0);
    cr_assert(*early == 2 && *late == 2 && *plain == 1);
    lua_settop(L, 0);
}

BOX_TEST(a_script_discards_its_own_snapshots, CORORT_REWIND_DEFAULT) {
    spawn("local first, back = rt.snapshot()\n"
          "if back then rt.discard(back) rt.discard(first) return end\n"
          "local box = new()\n"
          "rt.restore(first, (rt.snapshot()))");
    step(6);
    cr_assert_eq(boxes.finalized, 1);
}

BOX_TEST(a_ring_of_snapshots_does_not_hold_the_dead_for_ever, CORORT_REWIND_DEFAULT) {
    spawn("rt.every(0, function() for _ = 1, 20 do new() end collectgarbage() end)");
    for (int frame = 0; frame < 100; frame++) {
        spawn("latest = new()");
        take(frame % 4);
        step(1);
    }
    cr_assert_leq(boxes.made - boxes.finalized, 5);
}

BOX_TEST(a_finalizer_may_fail_but_may_not_use_the_library, CORORT_REWIND_DEFAULT) {
    spawn("local finalize = Box.__gc\n"
          "function Box:__gc() finalize(self) note(pcall(rt.spawn, note, 'spawned')) error 'ignored' end");
    take(0);
    spawn("box = new()");
    restore(0);
    cr_assert_eq(boxes.finalized, 1);
    NOTED("false script:2: corort cannot be used from a __gc finalizer; set a flag there and act on it in a "
          "task");
}

static void play_at_random(const char *collector) {
    spawn(collector);
    spawn("math.randomseed(1) all = {} rt.every(0, function()\n"
          "  for _ = 1, math.random(0, 30) do\n"
          "    local box, other = new(), all[math.random(40)]\n"
          "    if other and math.random(4) == 1 then debug.setuservalue(box, other) end\n"
          "    all[math.random(40)] = math.random(3) > 1 and box or nil\n"
          "    local _ = ('x'):rep(math.random(2000))\n"
          "  end\n"
          "  for _, box in pairs(all) do use(box) use(debug.getuservalue(box) or box) end\n"
          "end)");
    for (unsigned round = 0, random = 1; round < 3000; round++) {
        random = random * 1664525 + 1013904223;
        int slot = (int)(random >> 12) % 8, action = (int)(random >> 20) % 8;
        step(1);
        if (action < 3) take(slot);
        if (action == 3) drop(slot);
        if (action == 4 && slots[slot]) restore(slot);
    }
    cr_assert_gt(boxes.finalized, boxes.made / 2);
}

BOX_TEST(any_order_with_the_incremental_collector, CORORT_REWIND_DEFAULT) {
    play_at_random("collectgarbage 'incremental'");
}

BOX_TEST(any_order_with_the_generational_collector, CORORT_REWIND_KEEP) {
    play_at_random("collectgarbage 'generational'");
}

BOX_TEST(one_that_a_snapshot_holds_is_whole_for_other_finalizers, CORORT_REWIND_DEFAULT) {
    spawn("gc, weak = Box.__gc, setmetatable({}, { __mode = 'k' })\n"
          "wrapper = setmetatable({ new() }, { __gc = function(self) found = use(self[1]) end })\n"
          "weak[wrapper[1]] = true");
    take(0);
    spawn("wrapper = nil collectgarbage() collectgarbage() note(found, use((next(weak))), Box.__gc == gc)");
    NOTED("0 0 true");
    cr_assert_eq(boxes.finalized, 0);
    drop(0);
    cr_assert_eq(boxes.finalized, 1);
}
