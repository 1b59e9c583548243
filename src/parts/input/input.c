#include "parts/input/input.h"

#include "api/api.h"
#include "lua/driver/driver.h"
#include "lua/kinds/kinds.h"
#include "parts/input/events.h"

#include <string.h>

struct input {
    input_filter filter;
    int event; /* The store index of the table that is reused for each of the host's events. */
    int real;  /* The store index of the function that gets and sets the real input. */
};

static struct input *input_of(const struct corort *rt) {
    return rt->part_states[PART_INPUT];
}

/* ---- The module ---- */

static const unsigned char INPUT_SOURCE[] = {
#include "embedded_input.inc"
};
static const unsigned char DOUBLE_TAPS_SOURCE[] = {
#include "embedded_input_double_taps.inc"
};
static const unsigned char ON_WORKER_SOURCE[] = {
#include "embedded_input_on_worker.inc"
};

static const struct builtin BUILTINS[] = {
    BUILTIN("input", INPUT_SOURCE),
    BUILTIN("input.double_taps", DOUBLE_TAPS_SOURCE),
    BUILTIN("input.on_worker", ON_WORKER_SOURCE),
    {NULL, NULL, NULL, 0},
};

static int tool_is_inside(lua_State *L) {
    struct corort *rt = runtime_check(L);
    const struct object *scope = check_scope(rt, L);
    lua_pushboolean(L, scope && object_is_within(rt->context.self, scope));
    return 1;
}

static int tool_begin_event(lua_State *L) {
    signal_begin_epoch(L);
    const struct context *context = &runtime_check(L)->context;
    lua_pushboolean(L, context->task || context->self->node.clock->timeline->in_pass);
    return 2;
}

static int tool_keep_real(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_settop(L, 1);
    vm_keep(&rt->vm, L, input_of(rt)->real);
    return 0;
}

/* tools.d.lua describes these tools. */
static const luaL_Reg TOOLS[] = {{"is_inside", tool_is_inside},
                                 {"keep_real", tool_keep_real},
                                 {"read_event", input_read_event},
                                 {"make_event", input_make_event},
                                 {"begin_event", tool_begin_event},
                                 {"fire", signal_fire_for_epoch},
                                 {NULL, NULL}};

static int load_input(lua_State *L) {
    return builtin_run(L, vm_of(L)->runtime ? "input" : "input.on_worker");
}

static const luaL_Reg MODULES[] = {{"corort.input", load_input}, {NULL, NULL}};

static void open_input(struct corort *rt, lua_State *L) {
    lua_pushnil(L);
    input_of(rt)->event = vm_add_slot(&rt->vm, L);
    lua_pushnil(L);
    input_of(rt)->real = vm_add_slot(&rt->vm, L);
}

const struct part INPUT_PART = {
    .modules = MODULES,
    .builtins = BUILTINS,
    .tools = TOOLS,
    .state_size = sizeof(struct input),
    .open = open_input,
};

int input_slot(const struct corort *rt) {
    return input_of(rt)->real;
}

void input_push_real(struct corort *rt, lua_State *L) {
    vm_push_kept(&rt->vm, L, input_of(rt)->real);
    if (!lua_isnil(L, -1)) lua_call(L, 0, 1);
}

void input_set_real(struct corort *rt, lua_State *L) {
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
        return;
    }
    vm_push_kept(&rt->vm, L, KEPT_REQUIRE);
    lua_pushliteral(L, "corort.input");
    lua_call(L, 1, 0);
    vm_push_kept(&rt->vm, L, input_of(rt)->real);
    lua_insert(L, -2);
    lua_call(L, 1, 0);
}

/* ---- The C API ---- */

/* Pushes a function of corort.input, and loads the module if necessary. It does not call `require`, which a
 * script may have removed. */
static void push_input_function(lua_State *L, const char *name) {
    static const char module[] = "corort.input";
    int top = lua_gettop(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, module) == LUA_TNIL) {
        luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
        lua_getfield(L, -1, module);
        lua_pushstring(L, module);
        lua_call(L, 1, 1);
        lua_pushvalue(L, -1);
        lua_setfield(L, top + 1, module);
    }
    lua_getfield(L, -1, name);
    lua_replace(L, top + 1);
    lua_settop(L, top + 1);
}

/* Pushes an empty table for an event. The module reads an event before it calls anything, so one table can
 * be reused for all events. */
static void push_blank_event(corort *rt, lua_State *L) {
    vm_push_kept(&rt->vm, L, input_of(rt)->event);
    if (lua_isnil(L, -1)) {
        lua_createtable(L, 0, 16);
        lua_copy(L, -1, -2);
        vm_keep(&rt->vm, L, input_of(rt)->event);
    }
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_copy(L, -2, -1);
        lua_pushnil(L);
        lua_rawset(L, -4);
    }
}

static int feed_event(lua_State *L) {
    const corort_input_event *event = vm_take_context(L);
    push_input_function(L, "feed");
    push_blank_event(vm_find(L)->runtime, L);
    input_write_event(L, event);
    lua_call(L, 1, 0);
    return 0;
}

static corort_status call_input(corort *rt, lua_CFunction function, void *context) {
    lua_State *L = api_thread(rt);
    bool called = vm_pcall(L, function, context, 0, 0);
    api_leave(rt);
    return called ? CORORT_OK : api_fail_with_top(rt, L, CORORT_ERROR_ARGUMENT);
}

static int reset_input(lua_State *L) {
    push_input_function(L, "reset");
    lua_call(L, 0, 0);
    return 0;
}

corort_status input_feed(corort *rt, corort_input_event *event) {
    if ((size_t)event->type > CORORT_INPUT_AXIS) return CORORT_ERROR_ARGUMENT;
    return call_input(rt, event->type ? feed_event : reset_input, event);
}

void input_set_filter(struct corort *rt, input_filter filter) {
    input_of(rt)->filter = filter;
}

/* An event that is fed from inside a script is caused by that script, so the filter does not see it. */
static corort_status feed_from_host(corort *rt, corort_input_event *event) {
    input_filter filter = runtime_is_in_script(rt) ? NULL : input_of(rt)->filter;
    return !filter || filter(rt, event) ? input_feed(rt, event) : CORORT_OK;
}

corort_status corort_feed_input(corort *rt, const corort_input_event *event) {
    corort_input_event whole;
    TRY(api_enter(rt));
    TRY(api_require(rt, event && READ_STRUCT(&whole, event), "the event is NULL or has a wrong size"));
    if (whole.type < CORORT_INPUT_KEY_DOWN || whole.type > CORORT_INPUT_AXIS)
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "%d is not a corort_input_type", (int)whole.type);
    TRY(api_check_values(rt, &whole.which, 1));
    return feed_from_host(rt, &whole);
}

corort_status corort_reset_input(corort *rt) {
    TRY(api_enter(rt));
    return feed_from_host(rt, &(corort_input_event){0});
}

struct input_signal_request {
    const char *name;
    corort_value which;
};

static int push_input_signal(lua_State *L) {
    const struct input_signal_request *request = vm_take_context(L);
    push_input_function(L, request->name);
    api_push_values(L, &request->which, 1);
    lua_call(L, 1, 1);
    return 1;
}

static bool is_input_signal(const char *name) {
    static const char *const names[] = {"press", "release", "click", "tap",  "double_tap",
                                        "move",  "wheel",   "text",  "axis", "event"};
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

corort_status corort_get_input_signal(corort *rt, const char *name, corort_value which, corort_id *signal) {
    if (signal) *signal = 0;
    TRY(api_enter(rt));
    TRY(api_require(rt, is_input_signal(name), "corort.input has no signal of that name"));
    TRY(api_check_values(rt, &which, 1));
    return api_make_retained(rt, push_input_signal, &(struct input_signal_request){name, which}, signal);
}
