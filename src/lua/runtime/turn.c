#include "lua/runtime/turn.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/part.h"
#include "lua/runtime/words.h"
#include "lua/vm/coroutines.h"

#include <limits.h>
#include <string.h>

/* ---- Causes ---- */

struct cause cause_now(const char *what) {
    return (struct cause){.what = what, .at = system_now()};
}

static bool make_room_for_causes(struct corort *rt) {
    struct trace *trace = &rt->trace;
    size_t count = (size_t)rt->scheduler.nodes.count + rt->scheduler.nodes.count / 2;
    if (count > SIZE_MAX / sizeof(struct cause)) return false;
    struct cause *causes = memory_zeroed(&rt->vm.hub->memory, count * sizeof *causes);
    if (!causes) return false;
    if (trace->causes) memcpy(causes, trace->causes, trace->cause_count * sizeof *causes);
    causes_close(rt);
    trace->causes = causes;
    trace->cause_count = count;
    return true;
}

NOINLINE void cause_give(struct corort *rt, const struct node *node, struct cause cause) {
    if (node->index >= rt->trace.cause_count && !(cause.what && make_room_for_causes(rt))) return;
    cause.generation = node->generation;
    rt->trace.causes[node->index] = cause;
}

NOINLINE void cause_give_to_all(struct corort *rt, const struct list *waiters, struct cause cause) {
    for (struct list *link = waiters->next; link != waiters; link = link->next)
        cause_give(rt, node_of_link(link), cause);
}

NOINLINE struct cause cause_take(struct corort *rt, const struct node *node) {
    if (node->index >= rt->trace.cause_count) return (struct cause){0};
    struct cause cause = rt->trace.causes[node->index];
    rt->trace.causes[node->index].what = NULL;
    return cause.what && cause.generation == node->generation ? cause : (struct cause){0};
}

void causes_close(struct corort *rt) {
    struct trace *trace = &rt->trace;
    memory_free(&rt->vm.hub->memory, trace->causes, trace->cause_count * sizeof(struct cause));
    trace->causes = NULL;
    trace->cause_count = 0;
}

/* ---- Observed turns ---- */

void turns_note_observers(struct corort *rt) {
    rt->observed = rt->trace.hook || rt->parts_watch_turns || rt->watchdog.limit > 0 ||
                   rt->vm.guard.knows_hooks || rt->vm.guard.shared_hook.call;
}

NOINLINE void turn_note_hook(struct corort *rt, lua_State *L) {
    hook_note_for_handle(&rt->vm, L);
    rt->observed = true;
}

/* Gives `thread` the debug hook that was noted for `self`, and returns whether it did. A task's own coroutine
 * needs no loan, because it has its hook already. */
static bool lend_noted_hook(struct corort *rt, const struct object *self, lua_State *thread) {
    const struct kind *kind = kind_of(rt, self);
    if (kind_is(self->node.kind, IS_HIDDEN) || (kind->coroutine && kind->coroutine(self) == thread))
        return false;
    if (!lua_checkstack(thread, 1) || !object_push_handle(rt, thread, self)) return false;
    bool lent = hook_lend(&rt->vm, thread, NULL);
    lua_pop(thread, 1);
    return lent;
}

struct turn_span {
    corort_span span;
    char site[WHERE_SIZE], name[WHERE_SIZE];
};

/* Describes the current turn, and returns false if it has no span. The name of a library turn gets a suffix,
 * to tell it from the other turns of its object. A tween needs no suffix, since all its turns are library
 * turns. */
static bool describe_turn(const struct corort *rt, struct turn_span *out) {
    const struct object *self = rt->context.self;
    corort_span *span = &out->span;
    *span = (corort_span){.kind = rt->context.task ? CORORT_SPAN_RESUME : CORORT_SPAN_CALLBACK,
                          .name = trace_name(rt, self, out->site),
                          .what = rt->context.task ? "task" : "callback"};
    if (!rt->context.is_library_turn) return true;
    if (!(span->what = kind_of(rt, self)->library_turn)) return false;
    out->name[0] = '\0';
    words_add(out->name, "%.256s (%s)", span->name, span->what);
    if (!kind_is(self->node.kind, IS_MOVING)) span->name = out->name;
    return true;
}

static NOINLINE struct trace_mark start_turn_span(struct corort *rt) {
    struct turn_span turn;
    /* The stand-in owner's turn is that of a batch of tweens, whose members have the spans. */
    if (rt->context.self == rt->nobody && rt->context.is_library_turn) return (struct trace_mark){0};
    if (rt->trace.start_hook && !describe_turn(rt, &turn)) return (struct trace_mark){0};
    return trace_start(&rt->trace, &turn.span);
}

static void finish_turn_span(struct corort *rt, struct trace_mark mark) {
    struct turn_span turn;
    if (!describe_turn(rt, &turn)) return;
    if (rt->context.task) {
        struct cause cause = cause_take(rt, &rt->context.self->node);
        turn.span.cause = cause.what;
        turn.span.caused_at = cause.at;
        turn.span.cause_thread = cause.thread;
    }
    if (!rt->context.is_library_turn) {
        rt->trace.last_turn = node_id(&rt->context.self->node);
        rt->trace.last_turn_at = system_now();
    }
    trace_finish(&rt->trace, &turn.span, mark);
}

static void begin_inspecting(struct corort *rt, struct turn_record *record, lua_State *thread) {
    struct guard *guard = &rt->vm.guard;
    record->borrower = guard->knows_hooks && lend_noted_hook(rt, rt->context.self, thread) ? thread : NULL;
    if (guard->shared_hook.call) guard_share_hook(guard, thread);
    record->mark = rt->trace.hook ? start_turn_span(rt) : (struct trace_mark){0};
    record->tells_parts = rt->parts_watch_turns;
}

static void end_inspecting(struct corort *rt, struct turn_record *record) {
    if (trace_covers(&rt->trace, record->mark)) finish_turn_span(rt, record->mark);
    if (record->borrower) hook_take_back(&rt->vm, record->borrower);
    if (record->tells_parts && !rt->context.is_library_turn) CALL_PARTS(end_turn, rt);
    record->tells_parts = false;
    record->mark.start = 0;
    record->borrower = NULL;
}

NOINLINE void turn_observe_start(struct corort *rt, struct turn_record *record, lua_State *thread,
                                 enum turn_sort sort) {
    record->observed = true;
    record->watching = watchdog_watch(&rt->watchdog);
    record->borrower = NULL;
    record->mark.start = 0;
    record->tells_parts = false;
    if (sort != TURN_OF_BATCH) begin_inspecting(rt, record, thread);
}

NOINLINE void turn_observe_end(struct corort *rt, struct turn_record *record) {
    if (record->watching) watchdog_unwatch(&rt->watchdog);
    end_inspecting(rt, record);
}

/* The context's `outer` points into the record of the current turn. */
static struct turn_record *current_record(const struct corort *rt) {
    return CONTAINER_OF((struct context *)rt->context.outer, struct turn_record, context);
}

NOINLINE void turn_begin_member(struct corort *rt, lua_State *thread) {
    struct turn_record *record = current_record(rt);
    INVARIANT(record->observed);
    if (record->borrower) hook_take_back(&rt->vm, record->borrower);
    begin_inspecting(rt, record, thread);
}

NOINLINE void turn_end_member(struct corort *rt) {
    end_inspecting(rt, current_record(rt));
}

const char *trace_name(const struct corort *rt, const struct object *object, char text[WHERE_SIZE]) {
    if (object->name) return object_name(rt, object);
    site_write(&rt->sites, object->site, text);
    return text[0] ? text : object_kind_name(rt, object);
}

/* ---- A hook for all turns ---- */

void turns_set_hook(struct corort *rt, lua_State *L, struct script_hook hook) {
    struct guard *guard = &rt->vm.guard;
    guard->shared_hook = hook.call && hook.mask ? hook : (struct script_hook){0};
    turns_note_observers(rt);
    if (!guard->shared_hook.call) return;
    /* Each turn gives its coroutine the hook when it begins. That leaves out the turns that are under way,
     * and the rest of a batch that is. */
    if (!runtime_is_in_script(rt)) return;
    guard_share_hook(guard, L);
    for (const struct context *context = rt->context.outer; context && context->outer;
         context = context->outer)
        guard_share_hook(guard, CONTAINER_OF((struct context *)context, struct turn_record, context)->active);
    for (struct node *node = rt->scheduler.top; node; node = node_walk(rt->scheduler.top, node, true)) {
        const struct kind *kind = kind_of(rt, object_of(node));
        lua_State *thread = kind->coroutine ? kind->coroutine(object_of(node)) : NULL;
        if (thread) guard_share_hook(guard, thread);
    }
}

static void call_scripts_hook(lua_State *L, lua_Debug *event) {
    static const char *const names[] = {[LUA_HOOKCALL] = "call",
                                        [LUA_HOOKRET] = "return",
                                        [LUA_HOOKLINE] = "line",
                                        [LUA_HOOKCOUNT] = "count",
                                        [LUA_HOOKTAILCALL] = "tail call"};
    const struct vm *vm = vm_find(L);
    if (vm->closed || lua_isnil(vm->store, KEPT_HOOK)) return;
    vm_push_kept(vm, L, KEPT_HOOK);
    lua_getiuservalue(L, -1, 1);
    lua_pushstring(L, names[event->event]);
    if (event->currentline >= 0)
        lua_pushinteger(L, event->currentline);
    else
        lua_pushnil(L);
    lua_call(L, 2, 0);
}

void turns_restore_hook(struct corort *rt, lua_State *L) {
    lua_Hook present = rt->vm.guard.shared_hook.call;
    const struct script_hook *kept = lua_touserdata(rt->vm.store, KEPT_HOOK);
    if (!present || present == call_scripts_hook)
        turns_set_hook(rt, L, kept ? *kept : (struct script_hook){0});
}

static int rt_set_hook(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct script_hook hook = {0};
    if (!lua_isnoneornil(L, 1)) {
        luaL_checktype(L, 1, LUA_TFUNCTION);
        const char *mask = luaL_checkstring(L, 2);
        lua_Integer count = luaL_optinteger(L, 3, 0);
        if (mask[strspn(mask, "crl")])
            vm_raise(L, "the mask of rt.set_hook may have c, r and l, not '%s'", mask);
        if (count < 0 || count > INT_MAX) vm_raise(L, "the count of rt.set_hook is out of range");
        hook = (struct script_hook){call_scripts_hook,
                                    (strchr(mask, 'c') ? LUA_MASKCALL : 0) |
                                        (strchr(mask, 'r') ? LUA_MASKRET : 0) |
                                        (strchr(mask, 'l') ? LUA_MASKLINE : 0) | (count ? LUA_MASKCOUNT : 0),
                                    (int)count};
    }
    lua_settop(L, 1);
    if (hook.call) {
        *(struct script_hook *)lua_newuserdatauv(L, sizeof hook, 1) = hook;
        lua_insert(L, 1);
        lua_setiuservalue(L, 1, 1);
    }
    vm_keep(&rt->vm, L, KEPT_HOOK);
    turns_set_hook(rt, L, hook);
    return 0;
}

static const luaL_Reg HOOK_FUNCTIONS[] = {{"set_hook", rt_set_hook}, {NULL, NULL}};

const struct bindings HOOK_LIBRARY = {.functions = HOOK_FUNCTIONS};

/* ---- Callbacks ---- */

/* The failure is made here, while the stack is still there to trace. */
int turn_capture_failure(lua_State *L) {
    struct corort *rt = vm_find(L)->runtime;
    if (vm_type(&rt->vm, L, 1) != TYPE_FAILURE) failure_wrap(rt, L, rt->context.self, L);
    return 1;
}

NOINLINE void turn_fail_call(struct corort *rt, lua_State *L, bool has_error, int results) {
    if (!has_error) {
        INVARIANT(results != LUA_MULTRET);
        lua_pop(L, results);
        lua_pushboolean(L, false);
    }
    if (vm_type(&rt->vm, L, -1) != TYPE_FAILURE) failure_wrap(rt, L, rt->context.self, NULL);
}

static NOINLINE bool call(struct corort *rt, lua_State *L, struct object *self, int arguments, int results,
                          enum turn_sort sort) {
    int handler = lua_gettop(L) - arguments;
    turn_push_handler(L);
    lua_insert(L, handler);
    struct turn_record record;
    turn_begin(rt, &record, self, L, sort);
    bool succeeded = turn_pcall(rt, L, arguments, results, handler);
    turn_end(rt, &record);
    lua_remove(L, handler);
    return succeeded;
}

bool turn_call(struct corort *rt, lua_State *L, struct object *self, int arguments, int results) {
    return call(rt, L, self, arguments, results, TURN_OF_CALLBACK);
}

bool turn_call_for_library(struct corort *rt, lua_State *L, struct object *self, int arguments, int results) {
    return call(rt, L, self, arguments, results, TURN_OF_LIBRARY);
}

NOINLINE bool turn_call_c_function(struct corort *rt, lua_State *L, struct object *self,
                                   lua_CFunction function, void *context, int arguments) {
    lua_pushcfunction(L, function);
    lua_insert(L, -arguments - 1);
    lua_pushlightuserdata(L, context);
    return call(rt, L, self, arguments + 1, 0, TURN_OF_LIBRARY);
}

void turn_check_depth(struct corort *rt, lua_State *L, const char *what) {
    guard_check_start(&rt->vm.guard, L);
    if (LIKELY(turn_may_nest(rt))) return;
    guard_note_recursion(&rt->vm.guard);
    vm_raise(L, "%s is nested too deep: max_depth is %d (rt.defer starts a task afresh)", what,
             (int)rt->scheduler.settings.max_depth);
}
