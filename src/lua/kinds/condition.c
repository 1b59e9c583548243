/* Waits for a condition: rt.when, rt.when_not, rt.wait_until, rt.wait_while, keep_waiting methods and a
 * host's instructions. A condition is tested at once, and then once a frame or at an interval. */
#include "lua/kinds/kinds.h"

#include "lua/runtime/wait_call.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "lua/vm/errors.h"

#include <string.h>

/* ---- A host's instructions ---- */

struct native_instruction {
    bool (*keep_waiting)(lua_State *L, void *data);
    void *data;
};

static int call_native_condition(lua_State *L) {
    const struct native_instruction *native = lua_touserdata(L, lua_upvalueindex(1));
    bool keep_waiting = native->keep_waiting(L, native->data);
    lua_settop(L, 0);
    lua_pushboolean(L, keep_waiting);
    return 1;
}

void *instruction_push_native(struct corort *rt, lua_State *L, const char *name,
                              bool (*keep_waiting)(lua_State *L, void *data), size_t data_size) {
    const size_t alignment = _Alignof(union max_align);
    if (data_size > SIZE_MAX / 2) vm_raise_memory(L);
    instruction_push(rt, L, DO_WHEN_NOT);
    struct native_instruction *native = lua_newuserdatauv(L, sizeof *native + alignment + data_size, 0);
    char *after = (char *)(native + 1);
    native->keep_waiting = keep_waiting;
    native->data = memset(after + (alignment - (uintptr_t)after % alignment) % alignment, 0, data_size);
    lua_pushstring(L, name);
    lua_pushcclosure(L, call_native_condition, 2);
    lua_setiuservalue(L, -2, 1);
    return native->data;
}

/* Returns the name that the host gave to the condition at `index`, or NULL if the function is not the
 * host's. */
static const char *instruction_native_name(lua_State *L, int index) {
    if (lua_tocfunction(L, index) != call_native_condition) return NULL;
    lua_getupvalue(L, index, 2);
    const char *name = lua_tostring(L, -1);
    lua_pop(L, 1);
    return name;
}

/* ---- Waiting ---- */

/* Returns whether the first test of the condition is to be put off. An entry begins in a turn of its own,
 * inside the task's turn, so the flag is in the outer context. */
static bool is_deferred(const struct corort *rt, const struct object *waiter) {
    const struct context *context = waiter->node.kind == NODE_ENTRY ? rt->context.outer : &rt->context;
    return context && context->defers_conditions;
}

static int try_condition(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    if (UNLIKELY(!waiter->subject && is_deferred(rt, waiter))) return wait_on(rt, L, waiter, wait, NULL);
    if (wait == WAIT_KEEP_WAITING) lua_getfield(L, -1, "keep_waiting");
    lua_pushvalue(L, wait == WAIT_KEEP_WAITING ? -2 : -1);
    lua_call(L, wait == WAIT_KEEP_WAITING, 1);
    if (lua_toboolean(L, -1) == (wait == WAIT_WHEN)) return wait == WAIT_WHEN;
    lua_pop(L, 1);
    return wait_on(rt, L, waiter, wait, NULL);
}

static void describe_condition(const struct corort *rt, const struct object *waiter, char *text) {
    lua_State *store = rt->vm.store;
    lua_rawgeti(store, KEPT_ANCHORS, waiter->subject);
    const char *name = waiter->wait == WAIT_KEEP_WAITING ? "keep_waiting to return false"
                                                         : instruction_native_name(store, -1);
    words_add(text, "%s", name ? name : "a condition");
    lua_pop(store, 1);
}

const struct wait_kind CONDITION_WAIT = {.try_end = try_condition, .describe = describe_condition};

/* The subject of this wait is the instruction, which holds both the function and the interval. */
static int try_poll(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    const struct instruction *poll = lua_touserdata(L, -1);
    bool wanted = poll->operation == DO_WHEN_EVERY, again = waiter->subject;
    if (again || !is_deferred(rt, waiter)) {
        lua_getiuservalue(L, -1, 1);
        lua_call(L, 0, 1);
        if (lua_toboolean(L, -1) == wanted) return wanted;
        lua_pop(L, 1);
    }
    if (object_is_killed(waiter)) return STILL_WAITING;
    double period = poll->seconds;
    wait_on(rt, L, waiter, wait, NULL);
    wait_cancel(&waiter->node);
    /* A repeat is given no more calls in this pass, because a second test at once would tell nothing new. */
    if (again)
        wait_repeat(&rt->scheduler, &waiter->node, &(struct repeat){period, MOST_CALLS_A_PASS});
    else
        wait_seconds(&rt->scheduler, &waiter->node, time_measure(waiter->node.segment), period);
    return STILL_WAITING;
}

static void describe_poll(const struct corort *rt, const struct object *waiter, char *text) {
    (void)rt, (void)waiter;
    words_add(text, "a condition");
}

const struct wait_kind POLL_WAIT = {
    .try_end = try_poll, .describe = describe_poll, .subjects = 1U << TYPE_INSTRUCTION};

/* ---- What scripts call ---- */

/* Reads the options at index 2. Returns the seconds between two tests, or 0 for every frame. */
static NOINLINE double read_interval(lua_State *L) {
    static const char *const names[] = {"every", NULL};
    double seconds = 0;
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1))
        seconds = option_number(L, names[option_index(L, names, ~0U)], true);
    return seconds;
}

static int push_condition(lua_State *L, bool wanted) {
    check_callable(L, 1);
    double seconds = has_options(L, 2) ? read_interval(L) : 0;
    if (seconds > 0)
        instruction_push_wrapper(L, wanted ? DO_WHEN_EVERY : DO_WHEN_NOT_EVERY)->seconds = seconds;
    else
        instruction_push_wrapper(L, wanted ? DO_WHEN : DO_WHEN_NOT);
    return 1;
}

static int rt_when(lua_State *L) {
    return push_condition(L, true);
}

static int rt_when_not(lua_State *L) {
    return push_condition(L, false);
}

static int wait_for_condition(lua_State *L, enum wait wait, const char *what) {
    struct corort *rt = (struct corort *)vm_of(L);
    check_callable(L, 1);
    struct object *task = task_that_can_wait(rt, L);
    if (!task) wait_refuse(rt, L, what);
    if (LIKELY(lua_gettop(L) == 1)) return wait_in_call(rt, L, task, wait_begin_as(rt, L, task, wait));
    push_condition(L, wait == WAIT_WHEN);
    return wait_in_call(rt, L, task, wait_begin(rt, L, task));
}

static int rt_wait_until(lua_State *L) {
    return wait_for_condition(L, WAIT_WHEN, "rt.wait_until");
}

static int rt_wait_while(lua_State *L) {
    return wait_for_condition(L, WAIT_WHEN_NOT, "rt.wait_while");
}

static const luaL_Reg FUNCTIONS[] = {{"when", rt_when},
                                     {"when_not", rt_when_not},
                                     {"wait_until", rt_wait_until},
                                     {"wait_while", rt_wait_while},
                                     {NULL, NULL}};

const struct bindings CONDITION_LIBRARY = {.functions = FUNCTIONS};
