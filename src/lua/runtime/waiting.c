#include "lua/runtime/waiting.h"

#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/words.h"
#include "lua/vm/errors.h"
#include "scheduler/skip.h"

#include <math.h>

/* An `await` method or a wrapper leads to another value to wait for. This limits the length of such a
 * chain. */
enum { MOST_INDIRECTIONS = 100 };

_Noreturn void wait_raise(struct corort *rt, lua_State *L, const struct object *waiter, const char *message) {
    char where[WHERE_SIZE];
    object_where(rt, waiter, where);
    if (where[0]) {
        lua_pushfstring(L, "%s%s", where, message);
    } else {
        site_write(&rt->sites, waiter->site.source ? waiter->site : object_of(waiter->node.parent)->site,
                   where);
        lua_pushfstring(L, "%s%s%s", where, where[0] ? ": " : "", message);
    }
    vm_raise_top(L);
}

void wait_push_subject(const struct corort *rt, lua_State *L, const struct object *waiter) {
    if (!wait_is_in_call(waiter)) {
        lua_rawgeti(rt->vm.store, KEPT_ANCHORS, waiter->subject);
        lua_xmove(rt->vm.store, L, 1);
        return;
    }
    lua_State *call = kind_of(rt, waiter)->coroutine(waiter);
    if (lua_status(call) == LUA_YIELD && rt->wait_for_type[vm_type(&rt->vm, call, 1)] == waiter->wait) {
        lua_pushvalue(call, 1);
        lua_xmove(call, L, 1);
    } else {
        lua_pushnil(L);
    }
}

struct list *wait_list_of(struct corort *rt, lua_State *L, const struct object *waiter) {
    if (!waiter->wait || !rt->waits[waiter->wait]->find_list) return NULL;
    wait_push_subject(rt, L, waiter);
    struct list *list = lua_isnil(L, -1) ? NULL : rt->waits[waiter->wait]->find_list(rt, L);
    lua_pop(L, 1);
    return list;
}

/* ---- Beginning a wait: the fast paths ---- */

static ALWAYS_INLINE int mark_waiting(struct object *waiter, enum wait wait) {
    waiter->wait = wait;
    waiter->since = object_stamp(waiter);
    return STILL_WAITING;
}

static ALWAYS_INLINE int wait_for_frame(struct corort *rt, struct object *waiter) {
    wait_next_frame_timed(&rt->scheduler, &waiter->node);
    return mark_waiting(waiter, WAIT_FRAME);
}

int wait_begin_next_frame(struct corort *rt, struct object *waiter) {
    return wait_for_frame(rt, waiter);
}

/* The budget counts from the first time that the current turn asks for it. */
static bool is_within_budget(struct corort *rt, double seconds) {
    uint64_t now = system_now();
    if (!rt->context.budget_start) rt->context.budget_start = now;
    return external_read(rt, EXTERNAL_BUDGET, (double)(now - rt->context.budget_start) < seconds * 1e9);
}

NOINLINE int wait_follow(struct corort *rt, const struct instruction *instruction, struct object *waiter) {
    struct scheduler *scheduler = &rt->scheduler;
    struct node *node = &waiter->node;
    switch (instruction->operation) {
    case DO_NEXT_FRAME: return wait_for_frame(rt, waiter);
    case DO_SECONDS: wait_seconds(scheduler, node, time_measure(node->segment), instruction->seconds); break;
    case DO_REAL_SECONDS: wait_seconds(scheduler, node, MEASURE_REAL, instruction->seconds); break;
    case DO_BEAT: wait_beat(scheduler, node, instruction->seconds); break;
    case DO_VISIT: wait_next_pass(scheduler, node, instruction->segment); break;
    case DO_CONTINUE: return 0;
    case DO_FRAMES:
        if (instruction->frames == 0) return 0;
        wait_frames(scheduler, node, instruction->frames);
        break;
    case DO_BUDGET:
        if (is_within_budget(rt, instruction->seconds)) return 0;
        wait_next_frame(scheduler, node);
        break;
    default: return NO_FAST_PATH;
    }
    return mark_waiting(waiter, WAIT_TIME);
}

static ALWAYS_INLINE int wait_for_seconds(struct corort *rt, struct object *waiter, double seconds) {
    struct node *node = &waiter->node;
    mark_waiting(waiter, WAIT_TIME);
    if (seconds > 0)
        wait_seconds(&rt->scheduler, node, time_measure(node->segment), seconds);
    else
        wait_next_frame(&rt->scheduler, node);
    return STILL_WAITING;
}

int wait_begin_fast_in_call(struct corort *rt, lua_State *L, int index, struct object *waiter) {
    /* lua_tonumber takes a slow path for an integer. */
    if (lua_isinteger(L, index)) return wait_for_seconds(rt, waiter, (double)lua_tointeger(L, index));
    int type = lua_type(L, index);
    if (type == LUA_TNUMBER) return wait_for_seconds(rt, waiter, lua_tonumber(L, index));
    return type <= LUA_TNIL ? wait_for_frame(rt, waiter) : NO_FAST_PATH;
}

static ALWAYS_INLINE int begin_fast(struct corort *rt, lua_State *L, int index, struct object *waiter) {
    int results = wait_begin_fast_in_call(rt, L, index, waiter);
    if (results != NO_FAST_PATH) return results;
    if (vm_type(&rt->vm, L, index) != TYPE_INSTRUCTION) return NO_FAST_PATH;
    return wait_follow(rt, lua_touserdata(L, index), waiter);
}

void wait_begin_seconds(struct corort *rt, struct object *waiter, double seconds) {
    wait_for_seconds(rt, waiter, seconds);
}

void wait_in_list(struct corort *rt, struct object *waiter, enum wait wait, struct list *waiters) {
    mark_waiting(waiter, wait);
    waiter->listening_since = ++rt->signal_epoch;
    wait_in(&waiter->node, waiters, false);
}

int wait_begin_fast(struct corort *rt, lua_State *L, int index, struct object *waiter) {
    return begin_fast(rt, L, index, waiter);
}

/* ---- Beginning a wait: the general path ---- */

int wait_on(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait, struct list *waiters) {
    bool again = waiter->subject;
    if (object_is_killed(waiter)) return STILL_WAITING;
    if (!again) {
        runtime_reserve(rt, L, 1);
        waiter->subject = anchor_add(&rt->anchors, L);
        mark_waiting(waiter, wait);
    }
    if (waiters)
        wait_in(&waiter->node, waiters, again);
    else
        wait_next_frame(&rt->scheduler, &waiter->node);
    return STILL_WAITING;
}

static int try_wait(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    return rt->waits[wait]->try_end(rt, L, waiter, wait);
}

int wait_begin_as(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    return object_is_killed(waiter) ? STILL_WAITING : try_wait(rt, L, waiter, wait);
}

static int get_field(lua_State *L) {
    lua_getfield(L, 1, vm_take_context(L));
    return 1;
}

/* Pushes the method `name` of the value at `index`. Returns false, and pushes nothing, if there is none. A
 * userdata is indexed in a protected call, because some raise for a field that they lack. */
static bool push_method(lua_State *L, int index, const char *name) {
    lua_pushvalue(L, index);
    if (lua_istable(L, -1)) {
        lua_getfield(L, -1, name);
        lua_remove(L, -2);
    } else if (!vm_pcall(L, get_field, (void *)name, 1, 1)) {
        lua_pop(L, 1);
        return false;
    }
    if (is_callable(L, -1)) return true;
    lua_pop(L, 1);
    return false;
}

static bool can_have_methods(lua_State *L, int index) {
    return lua_istable(L, index) || lua_type(L, index) == LUA_TUSERDATA;
}

NOINLINE bool is_waitable(const struct corort *rt, lua_State *L, int index) {
    enum type type = vm_type(&rt->vm, L, index);
    if (lua_isnil(L, index) || lua_type(L, index) == LUA_TNUMBER) return true;
    if (type == TYPE_INSTRUCTION || rt->wait_for_type[type]) return true;
    if (!can_have_methods(L, index)) return false;
    bool found = push_method(L, index, "keep_waiting") || push_method(L, index, "await");
    if (found) lua_pop(L, 1);
    return found;
}

static _Noreturn void refuse_value(struct corort *rt, lua_State *L, struct object *waiter) {
    const char *advice = is_callable(L, -1) ? "wrap it in rt.when or rt.spawn"
                         : can_have_methods(L, -1)
                             ? "it has no keep_waiting or await method"
                             : "give a number of seconds, an instruction, a handle, an event or nothing";
    wait_raise(rt, L, waiter, lua_pushfstring(L, "cannot wait for a %s: %s", luaL_typename(L, -1), advice));
}

/* Keeps the skippable instruction on top, so that wait_skip can find the values to return. */
static void remember_skippable(struct corort *rt, lua_State *L, const struct object *waiter) {
    vm_push_kept(&rt->vm, L, KEPT_SKIPPABLE);
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, (lua_Integer)waiter->node.index + 1);
    lua_pop(L, 1);
}

void wait_skip(struct corort *rt, lua_State *L, struct object *waiter) {
    runtime_reserve(rt, L, 1);
    lua_rawgeti(rt->vm.store, KEPT_SKIPPABLE, (lua_Integer)waiter->node.index + 1);
    lua_xmove(rt->vm.store, L, 1);
    enum pack pack = ((struct instruction *)lua_touserdata(L, -1))->pack;
    lua_getiuservalue(L, -1, 2);
    wait_cancel(&waiter->node);
    wait_forget(rt, waiter);
    lua_pushboolean(L, false);
    waiter->subject = anchor_add(&rt->anchors, L);
    wait_answer(rt, L, waiter, pack);
    lua_pop(L, 2);
}

/* Begins a wait for the value on top, and returns as wait_begin does. If the value only stands for another,
 * as a wrapper or an object with an `await` method does, this replaces it with the other value and returns
 * NO_FAST_PATH. */
static int begin_or_unwrap(struct corort *rt, lua_State *L, struct object *waiter, bool *skippable) {
    if (object_is_killed(waiter)) return STILL_WAITING;
    int results = begin_fast(rt, L, -1, waiter);
    if (results != NO_FAST_PATH) return results;
    enum type type = vm_type(&rt->vm, L, -1);
    if (rt->wait_for_type[type]) return try_wait(rt, L, waiter, rt->wait_for_type[type]);
    if (type == TYPE_INSTRUCTION) {
        enum operation operation = ((struct instruction *)lua_touserdata(L, -1))->operation;
        if (operation == DO_SKIPPABLE && !*skippable) remember_skippable(rt, L, waiter);
        *skippable |= operation == DO_SKIPPABLE;
        if (operation == DO_SKIPPABLE && node_is_skipped(&rt->scheduler, &waiter->node)) {
            wait_skip(rt, L, waiter);
            return STILL_WAITING;
        }
        if (operation == DO_WHEN_EVERY || operation == DO_WHEN_NOT_EVERY)
            return try_wait(rt, L, waiter, WAIT_POLL);
        lua_getiuservalue(L, -1, 1);
        if (operation <= DO_WHEN_NOT)
            return try_wait(rt, L, waiter, operation == DO_WHEN ? WAIT_WHEN : WAIT_WHEN_NOT);
    } else if (can_have_methods(L, -1) && push_method(L, -1, "keep_waiting")) {
        lua_pop(L, 1);
        return try_wait(rt, L, waiter, WAIT_KEEP_WAITING);
    } else if (can_have_methods(L, -1) && push_method(L, -1, "await")) {
        lua_pushvalue(L, -2);
        lua_call(L, 1, 1);
    } else {
        refuse_value(rt, L, waiter);
    }
    lua_replace(L, -2);
    return NO_FAST_PATH;
}

int wait_begin(struct corort *rt, lua_State *L, struct object *waiter) {
    bool skippable = false;
    for (int i = 0; i < MOST_INDIRECTIONS; i++) {
        int results = begin_or_unwrap(rt, L, waiter, &skippable);
        if (results == NO_FAST_PATH) continue;
        if (skippable) waiter->traits |= TRAIT_SKIPPABLE;
        if (results != STILL_WAITING) wait_forget(rt, waiter);
        return results;
    }
    wait_raise(rt, L, waiter, "await methods lead from one object to the next without end");
}

/* ---- Ending a wait ---- */

static NOINLINE void give_up_claim(struct corort *rt, struct object *waiter, bool pass_on) {
    INVARIANT(rt->waits[waiter->wait]->give_up);
    waiter->traits &= (uint8_t)~TRAIT_CLAIM;
    lua_State *store = rt->vm.store;
    wait_push_subject(rt, store, waiter);
    if (!lua_isnil(store, -1)) rt->waits[waiter->wait]->give_up(rt, store, pass_on);
    lua_pop(store, 1);
}

void wait_give_up_claim(struct corort *rt, struct object *waiter, bool pass_on) {
    if (UNLIKELY(waiter->traits & TRAIT_CLAIM)) give_up_claim(rt, waiter, pass_on);
}

void wait_forget(struct corort *rt, struct object *waiter) {
    if (UNLIKELY(waiter->traits & TRAIT_SKIPPABLE)) {
        lua_pushnil(rt->vm.store);
        lua_rawseti(rt->vm.store, KEPT_SKIPPABLE, (lua_Integer)waiter->node.index + 1);
        waiter->traits &= (uint8_t)~TRAIT_SKIPPABLE;
    }
    wait_give_up_claim(rt, waiter, true);
    anchor_drop(&rt->anchors, &waiter->subject);
    waiter->wait = WAIT_NONE;
}

int wait_continue(struct corort *rt, lua_State *L, struct object *waiter) {
    int results = waiter->wait == WAIT_FRAME;
    if (results) lua_pushnumber(L, wait_dt(&waiter->node));
    if (waiter->subject) {
        anchor_push(&rt->anchors, L, waiter->subject);
        /* The claim is kept during the try, so that wait_forget can pass it on if the try raises. */
        results = try_wait(rt, L, waiter, waiter->wait);
    }
    if (results == STILL_WAITING)
        wait_give_up_claim(rt, waiter, false);
    else
        wait_forget(rt, waiter);
    return results;
}

/* Unpacks the values on top of L onto the waiting coroutine. Returns false if its stack cannot grow. A single
 * value always fits, because the waiting call has LUA_MINSTACK free slots. */
static bool answer_call(lua_State *L, lua_State *call, enum pack pack) {
    if (UNLIKELY(lua_status(call) != LUA_YIELD) || pack == PACK_NONE) return true;
    if (pack == PACK_NIL) {
        lua_pushnil(call);
        return true;
    }
    if (UNLIKELY(pack == PACK_TABLE) && !lua_checkstack(call, vm_count_packed(L) + LUA_MINSTACK))
        return false;
    lua_pushvalue(L, -1);
    lua_xmove(L, call, 1);
    vm_unpack(call, pack);
    return true;
}

void wait_answer(struct corort *rt, lua_State *L, struct object *waiter, enum pack pack) {
    lua_State *call = waiter->subject ? NULL : kind_of(rt, waiter)->coroutine(waiter);
    if (!call) {
        lua_pushvalue(L, -1);
        anchor_set(&rt->anchors, L, waiter->subject);
        waiter->wait = (uint8_t)(WAIT_VALUES + pack);
    } else if (LIKELY(answer_call(L, call, pack))) {
        waiter->wait = WAIT_READY;
        waiter->stack_height = (uint32_t)lua_gettop(call);
    } else {
        wait_cancel(&waiter->node);
        wait_without_memory(&rt->scheduler, &waiter->node);
        return;
    }
    wake(&rt->scheduler, &waiter->node);
}

void wait_found_paused(struct scheduler *scheduler, struct node *node) {
    struct object *object = object_of(node);
    struct corort *rt = CONTAINER_OF(scheduler, struct corort, scheduler);
    if (object->wait && rt->waits[object->wait]->gives_up_in_pause) wait_give_up_claim(rt, object, true);
}

int wait_raise_if_ended_badly(struct corort *rt, lua_State *L, struct object *waiter, int results) {
    if (results == ENDED_CANCELLED)
        wait_raise(rt, L, waiter,
                   lua_pushfstring(L, "%s (join does not raise)", tombstone_push(rt, L, lua_gettop(L))));
    if (results != ENDED_FAILED) return results;
    failure_receive(rt, L);
    vm_raise_top(L);
}

/* ---- Describing a wait ---- */

struct object *wait_target(const struct corort *rt, const struct object *waiter) {
    if (!waiter->wait || !rt->waits[waiter->wait]->subject_is_handle) return NULL;
    wait_push_subject(rt, rt->vm.store, waiter);
    struct object *target = lua_isnil(rt->vm.store, -1) ? NULL : object_at(rt, rt->vm.store, -1);
    lua_pop(rt->vm.store, 1);
    return target;
}

void words_add_subject(const struct corort *rt, char *text, const struct object *waiter, const char *kind) {
    wait_push_subject(rt, rt->vm.store, waiter);
    const char *name = name_at(&rt->vm, rt->vm.store, -1);
    words_add(text, name ? "%s \"%.100s\"" : "a %s", kind, name);
    lua_pop(rt->vm.store, 1);
}

void wait_describe(const struct corort *rt, const struct object *waiter, char *text) {
    if (waiter->wait) rt->waits[waiter->wait]->describe(rt, waiter, text);
}

double seconds_to_deadline(const struct node *node) {
    if (node->location != LOCATION_ASLEEP)
        return node->location == LOCATION_NOWHERE && node->deadline >= FLICKS_NEVER ? INFINITY : 0;
    if (node->measure == count_measure(node->segment)) return INFINITY;
    return fmax(0, flicks_to_seconds(node->deadline - clock_now(node->clock, node->measure)));
}

double wait_time_left(const struct corort *rt, const struct object *waiter) {
    if (waiter->wait && rt->waits[waiter->wait]->time_left)
        return rt->waits[waiter->wait]->time_left(rt, waiter);
    return waiter->wait == WAIT_TIME ? seconds_to_deadline(&waiter->node) : INFINITY;
}

/* ---- The kinds of wait that need no module of their own ---- */

static void describe_time(const struct corort *rt, const struct object *waiter, char *text) {
    (void)rt;
    words_add_time(text, &waiter->node);
}

const struct wait_kind TIME_WAIT = {.describe = describe_time};

static int give_values(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    (void)rt, (void)waiter;
    return vm_unpack(L, (enum pack)(wait - WAIT_VALUES));
}

static void describe_values(const struct corort *rt, const struct object *waiter, char *text) {
    (void)rt, (void)waiter;
    words_add(text, "its turn");
}

const struct wait_kind VALUES_WAIT = {.try_end = give_values, .describe = describe_values};
const struct wait_kind READY_WAIT = {.describe = describe_values};
