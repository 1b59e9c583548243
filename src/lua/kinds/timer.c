/* Timers: rt.after and rt.every. A timer has no coroutine. It sleeps until its deadline, and then calls
 * its function in a turn of its own. The function and its arguments are packed in the timer's `body`, unless
 * the function is the host's. */
#include "lua/kinds/kinds.h"

#include "lua/runtime/birth.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/passes.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "scheduler/tree.h"

#include <math.h>

#define TYPE_TIMER HANDLE_TYPE(NODE_TIMER)

/* The handle keeps these numbers, because timer:progress still works after the object is freed. */
struct timer_handle {
    struct handle handle;
    double length;  /* The delay or the period, in seconds. */
    double elapsed; /* The seconds that had passed when the timer was cancelled. */
};

_Static_assert(sizeof(struct timer_handle) <= SPARE_HANDLE_ROOM,
               "a spare handle must be able to be a timer's");

struct timer {
    struct timer_handle *handle; /* Valid until the timer is settled. */
    flicks began;                /* When the countdown began. Set only if the timer is never due. */
    anchor callbacks;            /* The host's callbacks, if the host started the timer. */
    uint8_t calls;               /* How often the function has been called in this pass. */
    uint8_t pack;                /* The enum pack of the function and its arguments. */
    bool calling;                /* The function is running. */
    bool restarted;              /* The running call has restarted the timer, so it is waiting already. */
};

DEFINE_OWN(timer, timer_of)

/* The address of this is rt.stop, which the function of a repeating timer returns to end it. */
static const char STOP = 0;

/* ---- Counting down and calling ---- */

static double at_least_zero(double seconds) {
    return seconds > 0 ? seconds : 0;
}

static bool is_repeating(const struct object *timer) {
    return timer->node.flags & NODE_ENDLESS;
}

static bool is_never_due(const struct object *timer) {
    return timer->node.deadline >= FLICKS_NEVER;
}

static ALWAYS_INLINE flicks timer_now(const struct object *timer) {
    return clock_now(timer->node.clock, time_measure(timer->node.segment));
}

static ALWAYS_INLINE void start_countdown(struct corort *rt, struct object *timer, double length) {
    timer_of(timer)->handle->length = length;
    timer_of(timer)->calls = 0;
    wait_seconds(&rt->scheduler, &timer->node, time_measure(timer->node.segment), length);
    if (UNLIKELY(is_never_due(timer))) timer_of(timer)->began = timer_now(timer);
}

static void make_due(struct object *timer) {
    wait_cancel(&timer->node);
    timer->node.deadline = timer_now(timer);
}

static void restart_countdown(struct corort *rt, struct object *timer, double length) {
    make_due(timer);
    timer->since = object_stamp(timer);
    timer_of(timer)->restarted = timer_of(timer)->calling;
    start_countdown(rt, timer, length);
}

static void repeat_later(struct corort *rt, struct object *timer) {
    timer->since = object_stamp(timer);
    struct repeat repeat = {timer_of(timer)->handle->length, timer_of(timer)->calls};
    wait_repeat(&rt->scheduler, &timer->node, &repeat);
    timer_of(timer)->calls = repeat.calls;
}

/* Sets the next deadline after a call, unless the timer is to end now. Returns whether it is. */
static ALWAYS_INLINE bool end_call(struct corort *rt, struct object *timer, bool stops) {
    struct timer *own = timer_of(timer);
    bool restarted = own->restarted;
    own->calling = false;
    if (!object_is_active(timer)) return false;
    own->restarted = false;
    if (!is_repeating(timer)) return !restarted;
    if (!stops && !restarted) repeat_later(rt, timer);
    return stops;
}

/* Calls the timer's function, and then ends the timer or sets its next deadline. */
static void call_timer(struct corort *rt, lua_State *L, struct object *timer) {
    struct timer *own = timer_of(timer);
    anchor_push(&rt->anchors, L, timer->body);
    own->calling = true;
    lua_call(L, own->pack == PACK_ONE ? 0 : vm_unpack(L, own->pack) - 1, LUA_MULTRET);
    if (!end_call(rt, timer, lua_gettop(L) && lua_touserdata(L, 1) == &STOP)) return;
    if (is_repeating(timer) || !lua_gettop(L))
        node_end(&rt->scheduler, &timer->node, STATUS_DONE);
    else
        object_set_results(rt, L, timer, vm_pack(L, lua_gettop(L)));
}

static struct callbacks *callbacks_of(const struct corort *rt, lua_State *L, const struct object *timer) {
    anchor_push(&rt->anchors, L, timer_of(timer)->callbacks);
    struct callbacks *callbacks = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return callbacks;
}

static NOINLINE void run_host_timer(struct corort *rt, lua_State *L, struct object *timer) {
    struct callbacks *callbacks = callbacks_of(rt, L, timer);
    bool stops;
    object_pin(timer);
    timer_of(timer)->calling = true;
    if (!callbacks_call(rt, L, timer, callbacks, callbacks->timer, &stops)) {
        object_fail(rt, L, timer);
    } else if (end_call(rt, timer, stops)) {
        node_end(&rt->scheduler, &timer->node, STATUS_DONE);
        object_settle(rt, L, timer);
    }
    object_unpin(rt, timer);
}

struct timer_turn {
    struct corort *rt;
    struct timeline *pass; /* NULL if the timer was not taken from a pass. */
    struct object *timer;  /* The one that is being called. It is pinned. */
};

static bool is_scripts_timer(const struct object *object) {
    return object->node.kind == NODE_TIMER && object->body;
}

/* Calls the timer, and those that follow it in the pass, until one has ended. */
static int call_timers(lua_State *L) {
    struct timer_turn *turn = vm_take_context(L);
    struct corort *rt = turn->rt;
    for (struct object *next;; turn->timer = next) {
        call_timer(rt, L, turn->timer);
        if (!turn->pass || !object_is_active(turn->timer)) return 0;
        if (!(next = pass_hand_on_turn(rt, turn->pass, is_scripts_timer))) return 0;
        object_unpin(rt, turn->timer);
        object_pin(next);
        lua_settop(L, 0);
    }
}

static void timer_run(struct corort *rt, lua_State *L, struct object *timer, struct timeline *pass) {
    if (!timer->body) {
        run_host_timer(rt, L, timer);
        return;
    }
    struct timer_turn turn = {rt, pass, timer};
    object_pin(timer);
    lua_pushcfunction(L, call_timers);
    lua_pushlightuserdata(L, &turn);
    if (!turn_call(rt, L, timer, 1, 0))
        object_fail(rt, L, turn.timer);
    else if (turn.timer->node.status == STATUS_DONE)
        object_settle(rt, L, turn.timer);
    object_unpin(rt, turn.timer);
}

static void timer_run_in_pass(struct corort *rt, lua_State *L, struct object *timer) {
    enum { TIMERS_AHEAD = 4 };
    struct timeline *timeline = timer->node.clock->timeline;
    const struct run_queue *ready = &timeline->queues[timeline->segment].ready;
    if (ready->tail - ready->head > TIMERS_AHEAD) {
        prefetch_node(ready->slots[ready->head + TIMERS_AHEAD].node);
        const struct object *soon = object_of(ready->slots[ready->head + TIMERS_AHEAD / 2].node);
        prefetch_surroundings(rt, soon);
        if (soon->node.kind == NODE_TIMER) prefetch_userdata(timer_of(soon)->handle);
    }
    timer_run(rt, L, timer, timeline);
}

/* Returns a negative number if the next call is overdue. */
static ALWAYS_INLINE double seconds_to_call(const struct object *timer) {
    const struct timer *own = timer_of(timer);
    double left = flicks_to_seconds(timer->node.deadline - timer_now(timer));
    return own->calling && !own->restarted && is_repeating(timer) ? left + own->handle->length : left;
}

static double time_to_call(const struct corort *rt, const struct object *timer) {
    (void)rt;
    return is_never_due(timer) ? INFINITY : at_least_zero(seconds_to_call(timer));
}

static ALWAYS_INLINE double seconds_elapsed(const struct object *timer) {
    if (is_never_due(timer)) return flicks_to_seconds(timer_now(timer) - timer_of(timer)->began);
    return at_least_zero(timer_of(timer)->handle->length - at_least_zero(seconds_to_call(timer)));
}

/* Ends the callbacks that the timer has had, and gives it others unless `callbacks` is NULL. */
static void set_callbacks(struct corort *rt, lua_State *L, struct object *timer,
                          struct callbacks *callbacks) {
    struct callbacks *ending = timer_of(timer)->callbacks ? callbacks_of(rt, L, timer) : NULL;
    timer_of(timer)->callbacks = callbacks ? callbacks->anchor : 0;
    callbacks_end_with(rt, L, timer, &ending);
}

static void end_timer(struct corort *rt, lua_State *L, struct object *timer) {
    if (UNLIKELY(!timer_of(timer)->handle)) return; /* Its load has failed. */
    if (timer->node.status == STATUS_CANCELLED) timer_of(timer)->handle->elapsed = seconds_elapsed(timer);
    if (UNLIKELY(timer_of(timer)->callbacks)) set_callbacks(rt, L, timer, NULL);
}

/* ---- The handle's methods ---- */

/* Returns the handle's timer, or NULL if it has ended. */
static struct object *find_active(const struct corort *rt, const struct handle *handle) {
    struct object *timer = object_of_handle(rt, handle);
    return timer && object_is_active(timer) ? timer : NULL;
}

static void get_progress(struct corort *rt, struct handle *of, double *done, double *total) {
    const struct timer_handle *handle = (struct timer_handle *)of;
    const struct object *timer = object_of_handle(rt, of);
    enum status status = timer ? timer->node.status : of->status;
    *total = handle->length;
    if (status == STATUS_DONE || status == STATUS_FAILED)
        *done = handle->length;
    else
        *done = timer && !(timer->node.flags & NODE_SETTLED) ? seconds_elapsed(timer) : handle->elapsed;
}

static bool restart(struct corort *rt, lua_State *L, struct handle *handle, const double *seconds) {
    (void)L;
    struct object *timer = find_active(rt, handle);
    if (timer)
        restart_countdown(rt, timer, seconds ? at_least_zero(*seconds) : timer_of(timer)->handle->length);
    return timer;
}

static bool finish(struct corort *rt, lua_State *L, struct handle *handle, const double *seconds) {
    (void)seconds;
    struct object *timer = find_active(rt, handle);
    if (!timer || timer_of(timer)->calling) return false;
    turn_check_depth(rt, L, "finish");
    timer_of(timer)->calling = true;
    if (is_repeating(timer))
        restart_countdown(rt, timer, timer_of(timer)->handle->length);
    else
        make_due(timer);
    timer_run(rt, L, timer, NULL);
    return true;
}

static int timer_progress(lua_State *L) {
    struct corort *rt = runtime_check(L);
    double done, total;
    get_progress(rt, vm_check_type(&rt->vm, L, 1, TYPE_TIMER), &done, &total);
    lua_pushnumber(L, done);
    lua_pushnumber(L, total);
    return 2;
}

static int timer_restart(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct handle *handle = vm_check_type(&rt->vm, L, 1, TYPE_TIMER);
    lua_pushboolean(L, restart(rt, L, handle, lua_isnoneornil(L, 2) ? NULL : &(double){check_seconds(L, 2)}));
    return 1;
}

static int timer_finish(lua_State *L) {
    struct corort *rt = runtime_check(L);
    finish(rt, L, vm_check_type(&rt->vm, L, 1, TYPE_TIMER), NULL);
    return 0;
}

/* ---- Starting ---- */

static bool has_a_period(double length) {
    return length > 0 && flicks_from_seconds(length) < FLICKS_NEVER;
}

NOINLINE struct object *timer_refresh(const struct options *options, lua_State *L, bool repeats,
                                      double seconds) {
    struct corort *rt = options->rt;
    double length = at_least_zero(seconds);
    struct object *timer = object_with_key(rt, L, &options->origin);
    if (!timer || timer->node.kind != NODE_TIMER || !object_is_active(timer) ||
        is_repeating(timer) != repeats || timer->node.segment != options->origin.segment)
        return NULL;
    struct timer *own = timer_of(timer);
    if (is_never_due(timer) || (own->calling && !repeats)) return NULL;
    if (length != own->handle->length && !(has_a_period(length) && has_a_period(own->handle->length)))
        return NULL;
    own->handle->length = length;
    object_push_handle(rt, L, timer);
    return timer;
}

/* Gives the packed call on top to the timer that timer_refresh finds, if there is one. */
static NOINLINE bool refresh_with_call(lua_State *L, const struct options *options, bool repeats,
                                       double length, enum pack pack) {
    struct corort *rt = options->rt;
    if (!options->origin.key) vm_raise(L, "the option refresh needs a key, by which to find the timer");
    runtime_reserve(rt, L, 1);
    struct object *timer = timer_refresh(options, L, repeats, length);
    if (!timer) return false;
    anchor_drop(&rt->anchors, &timer->body);
    lua_pushvalue(L, -2);
    timer->body = anchor_add(&rt->anchors, L);
    timer_of(timer)->pack = pack;
    return true;
}

void timer_give_to_host(struct corort *rt, lua_State *L, struct object *timer, struct callbacks *callbacks) {
    anchor_drop(&rt->anchors, &timer->body);
    set_callbacks(rt, L, timer, callbacks);
}

static ALWAYS_INLINE void launch(const struct options *options, lua_State *L, struct object *timer,
                                 struct timer own, bool repeats, double length) {
    if (repeats) timer->node.flags |= NODE_ENDLESS;
    *timer_of(timer) = own;
    start_countdown(options->rt, timer, length);
    object_take_key(options->rt, L, &options->origin, timer);
}

void timer_begin_for_host(const struct options *options, lua_State *L, struct object *timer,
                          struct handle *handle, double seconds, const struct callbacks *callbacks) {
    struct timer own = {.handle = (struct timer_handle *)handle, .callbacks = callbacks->anchor};
    launch(options, L, timer, own, callbacks->timer.again, at_least_zero(seconds));
}

enum refresh { REFRESH_IF_REPEATING, REFRESH_NEVER, REFRESH_ALWAYS };

static void read_refresh(lua_State *L, int which, const char *name, void *refresh) {
    (void)which;
    *(enum refresh *)refresh = option_boolean(L, name) ? REFRESH_ALWAYS : REFRESH_NEVER;
}

/* Pushes the function at `first` and its arguments as one packed value. */
static enum pack push_call(lua_State *L, int first, int last) {
    if (first < last) vm_need_stack(L, last + LUA_MINSTACK);
    for (int index = first; index <= last; index++) lua_pushvalue(L, index);
    return first < last ? vm_pack(L, last - first + 1) : PACK_ONE;
}

static int start_timer(lua_State *L, struct options *options, bool repeats) {
    static const char *const names[] = {COMMON_OPTION_NAMES, "refresh", NULL};
    static const struct option_set set = {.names = names, .read = read_refresh};
    struct corort *rt = options->rt;
    enum refresh refresh = REFRESH_IF_REPEATING;
    options_read_leading(options, L, &set, &refresh);
    if (options->first > options->last) lua_settop(L, options->last);
    double length = at_least_zero(check_seconds(L, options->first));
    options_check_function(options, L, options->first + 1);
    enum pack pack = push_call(L, options->first + 1, options->last);
    bool refreshes =
        refresh == REFRESH_IF_REPEATING ? repeats && options->origin.key : refresh == REFRESH_ALWAYS;
    if (UNLIKELY(refreshes) && refresh_with_call(L, options, repeats, length, pack)) return 1;
    options_vacate_key(options, L);
    struct timer_handle *handle =
        vm_new(&rt->vm, L, TYPE_TIMER, sizeof *handle, origin_user_values(&options->origin));
    handle->length = length;
    struct object *timer = object_create_for(rt, L, &options->origin, NODE_TIMER, &handle->handle, 1);
    if (!timer) return 1;
    lua_pushvalue(L, -2);
    timer->body = anchor_add(&rt->anchors, L);
    launch(options, L, timer, (struct timer){.handle = handle, .pack = pack}, repeats, length);
    return 1;
}

static NOINLINE FLATTEN int start_after(lua_State *L, struct options *options) {
    return start_timer(L, options, false);
}

static int start_every(lua_State *L, struct options *options) {
    return start_timer(L, options, true);
}

DEFINE_STARTERS(after)
DEFINE_STARTERS(every)

static void timers_open(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"progress", timer_progress}, {"restart", timer_restart}, {"finish", timer_finish}, {NULL, NULL}};
    handle_define_type(L, TYPE_TIMER, "corort.timer", methods);
    lua_pushlightuserdata(L, (void *)&STOP);
    lua_setfield(L, -2, "stop");
}

static const luaL_Reg TIMER_FUNCTIONS[] = {{"after", rt_after}, {"every", rt_every}, {NULL, NULL}};
static const luaL_Reg TIMER_SCOPE_METHODS[] = {{"after", scope_after}, {"every", scope_every}, {NULL, NULL}};

static void describe_timer(const struct corort *rt, const struct object *timer, char *text) {
    (void)rt;
    if (!timer_of(timer)->calling) words_add_time(text, &timer->node);
}

static void persist_timer(struct archive *archive, struct object *timer) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    struct timer *own = timer_of(timer);
    if (own->callbacks) archive_refuse(archive, "the host's own", false);
    if (archive->loading) own->handle = (struct timer_handle *)object_push_handle(rt, L, timer);
    own->began = archive_time(archive, is_never_due(timer) ? own->began : 0);
    if (!archive->loading) anchor_push(&rt->anchors, L, timer->body);
    own->pack = (uint8_t)archive_pack(archive, own->pack);
    if (!archive->loading) return;
    archive_expect(archive, own->pack == PACK_ONE || own->pack == PACK_TABLE);
    runtime_reserve(rt, L, 1);
    timer->body = anchor_add(&rt->anchors, L);
}

static void persist_timer_handle(struct archive *archive, struct handle *handle) {
    struct timer_handle *own = (struct timer_handle *)handle;
    own->length = archive_number(archive, own->length, 0, INFINITY);
    own->elapsed = archive_number(archive, own->elapsed, -INFINITY, INFINITY);
}

const struct kind TIMER_KIND = {
    .name = "timer",
    .library = {TIMER_FUNCTIONS, TIMER_SCOPE_METHODS, timers_open},
    .run = timer_run_in_pass,
    .end = end_timer,
    .time_left = time_to_call,
    .progress = get_progress,
    .controls = {[CONTROL_RESTART] = restart, [CONTROL_FINISH] = finish},
    .describe = describe_timer,
    .persist = ARCHIVING(persist_timer),
    .persist_handle = ARCHIVING(persist_timer_handle),
    .handle_size = sizeof(struct timer_handle),
};
