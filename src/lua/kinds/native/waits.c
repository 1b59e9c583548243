/* Turning a host's corort_wait into a wait of the runtime, or into a Lua value that stands for it. */
#include "lua/kinds/native/native.h"

#include "lua/kinds/channel.h"
#include "lua/kinds/host.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"

#include <string.h>

typedef bool (*ready_function)(void *user, corort *rt);

enum { ALL_FLAGS = CORORT_WAIT_IS_CAUGHT | CORORT_WAIT_IS_SKIPPABLE };

/* Fills in the instruction for a wait for time, frames or a pass. Returns false for any other wait, or an
 * invalid one. */
static bool to_instruction(corort_wait wait, struct instruction *instruction) {
    *instruction = (struct instruction){.seconds = wait.as.seconds};
    switch (wait.kind) {
    case CORORT_WAIT_NEXT_FRAME: instruction->operation = DO_NEXT_FRAME; return true;
    case CORORT_WAIT_SECONDS: instruction->operation = DO_SECONDS; return true;
    case CORORT_WAIT_BEAT: instruction->operation = DO_BEAT; return true;
    case CORORT_WAIT_REAL_SECONDS: instruction->operation = DO_REAL_SECONDS; return true;
    case CORORT_WAIT_BUDGET: instruction->operation = DO_BUDGET; return true;
    case CORORT_WAIT_FRAMES:
        *instruction = (struct instruction){.operation = DO_FRAMES, .frames = wait.as.frames};
        return wait.as.frames >= 0;
    case CORORT_WAIT_SEGMENT: {
        unsigned segment = (unsigned)wait.as.segment - CORORT_SEGMENT_FIXED;
        *instruction = (struct instruction){.operation = DO_VISIT, .segment = (enum segment)segment};
        return segment < SEGMENT_COUNT;
    }
    default: return false;
    }
}

int native_wait_begin_fast(struct corort *rt, struct object *waiter, corort_wait wait) {
    struct instruction instruction;
    if (wait.flags & ~(uint32_t)CORORT_WAIT_IS_CAUGHT || !to_instruction(wait, &instruction))
        return NO_FAST_PATH;
    return wait_follow(rt, &instruction, waiter);
}

bool native_wait_join_list(struct corort *rt, lua_State *L, struct object *waiter, corort_wait wait) {
    if (wait.kind != CORORT_WAIT_FOR || wait.flags & ~(uint32_t)CORORT_WAIT_IS_CAUGHT ||
        !rt->anchors.free_count)
        return false;
    const struct object *target = id_find(rt, wait.as.id);
    if (target ? target == waiter || !object_push_handle(rt, L, target)
               : !id_push_retained(rt, L, wait.as.id))
        return false;
    enum type type = vm_type(&rt->vm, L, -1);
    enum wait sort = rt->wait_for_type[type];
    struct list *waiters = sort ? wait_find_list(rt, sort, lua_touserdata(L, -1), type) : NULL;
    if (!waiters) {
        lua_pop(L, 1);
        return false;
    }
    waiter->subject = anchor_add(&rt->anchors, L);
    wait_in_list(rt, waiter, sort, waiters);
    return true;
}

bool native_wait_is_answered(const struct corort *rt, const struct object *waiter) {
    if (waiter->wait >= WAIT_VALUES) return waiter->wait != WAIT_VALUES + PACK_TABLE;
    if (waiter->wait != WAIT_OUTCOME) return false;
    lua_State *store = rt->vm.store;
    anchor_push(&rt->anchors, store, waiter->subject);
    const struct handle *handle = lua_touserdata(store, -1);
    bool is_answered = status_at(rt, store, -1) == STATUS_DONE && handle->pack != PACK_TABLE;
    lua_pop(store, 1);
    return is_answered;
}

/* Returns a message that says what is wrong with the wait, or NULL if it is valid. */
static const char *find_fault(corort_wait wait) {
    struct instruction instruction;
    if (wait.flags & ~(uint32_t)ALL_FLAGS) return "the corort_wait has unknown flags";
    if (to_instruction(wait, &instruction)) return NULL;
    switch (wait.kind) {
    case CORORT_WAIT_DONE: return "corort_wait_done is nothing to wait for";
    case CORORT_WAIT_FRAMES: return "corort_wait_frames needs 0 or more frames";
    case CORORT_WAIT_SEGMENT: return "corort_wait_segment needs a segment that has a pass";
    case CORORT_WAIT_UNTIL: return wait.as.ready ? NULL : "corort_wait_until needs a function";
    case CORORT_WAIT_FOR: return NULL;
    case CORORT_WAIT_JOIN:
    case CORORT_WAIT_ROOM:
        return wait.flags & CORORT_WAIT_IS_SKIPPABLE ? "a join or a wait for room cannot be skippable" : NULL;
    default: return "this is no corort_wait: make one with a corort_wait_ function";
    }
}

static void check_wait(lua_State *L, corort_wait wait) {
    const char *fault = find_fault(wait);
    if (fault) vm_raise(L, "%s", fault);
}

/* Calls a host's condition in a native call of its own. `callbacks` may be NULL. Raises if the host calls
 * corort_fail. */
static bool call_ready_function(struct corort *rt, lua_State *L, ready_function ready,
                                struct callbacks *callbacks, void *user) {
    struct native_call call;
    native_call_begin(rt, &call);
    if (callbacks) callbacks_enter(callbacks);
    bool answer = ready(user, rt);
    if (callbacks) callbacks_leave(rt, callbacks);
    native_call_end_raising(rt, L, &call);
    return answer;
}

/* The upvalues are the vm, the callbacks and the host's function. */
static int is_ready(lua_State *L) {
    struct callbacks *callbacks = lua_touserdata(L, lua_upvalueindex(2));
    const ready_function *ready = lua_touserdata(L, lua_upvalueindex(3));
    lua_pushboolean(L, !callbacks->ended &&
                           call_ready_function(runtime_check(L), L, *ready, callbacks, callbacks->user));
    return 1;
}

/* Replaces the value on top with a new instruction that holds it. */
static struct instruction *wrap_in(struct corort *rt, lua_State *L, enum operation operation) {
    struct instruction *instruction = instruction_push(rt, L, operation);
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 1);
    return instruction;
}

static void make_skippable(struct corort *rt, lua_State *L) {
    struct instruction *instruction = wrap_in(rt, L, DO_SKIPPABLE);
    instruction->pack = vm_pack(L, 0);
    lua_setiuservalue(L, -2, 2);
}

/* Pushes the value that the id names. If its node is gone and has left no outcome, pushes nothing and
 * returns false. Raises for any other unknown id. */
static bool push_awaited(struct corort *rt, lua_State *L, corort_id id) {
    if (id_push_to_wait(rt, L, id)) return true;
    if (!id_is_past(rt, id)) vm_raise(L, "cannot wait for the id %I: it names nothing", (lua_Integer)id);
    return false;
}

void native_wait_push(struct corort *rt, lua_State *L, corort_wait wait, struct callbacks *callbacks) {
    check_wait(L, wait);
    struct instruction instruction;
    if (to_instruction(wait, &instruction)) {
        *instruction_push(rt, L, instruction.operation) = instruction;
    } else if (wait.kind == CORORT_WAIT_UNTIL) {
        vm_push(L);
        callbacks_push(rt, L, callbacks);
        *(ready_function *)lua_newuserdatauv(L, sizeof wait.as.ready, 0) = wait.as.ready;
        lua_pushcclosure(L, is_ready, 3);
        wrap_in(rt, L, DO_WHEN);
    } else if (wait.kind != CORORT_WAIT_FOR) {
        vm_raise(L, "a join or a wait for room cannot be an entry of a combinator");
    } else if (!push_awaited(rt, L, wait.as.id)) {
        instruction_push(rt, L, DO_CONTINUE);
    }
    if (wait.flags & CORORT_WAIT_IS_SKIPPABLE) make_skippable(rt, L);
}

static int begin_join(struct corort *rt, lua_State *L, struct object *waiter, corort_id id) {
    if (!push_awaited(rt, L, id)) {
        lua_pushstring(L, STATUS_NAMES[STATUS_DONE]);
        return 1;
    }
    enum type type = vm_type(&rt->vm, L, -1);
    if (!type_is_handle(type) && type != TYPE_PROMISE)
        vm_raise(L, "only a handle or a promise can be joined");
    return wait_begin_as(rt, L, waiter, WAIT_JOIN);
}

static int begin_wait_for_room(struct corort *rt, lua_State *L, struct object *waiter, corort_id id) {
    if (!id_push(rt, L, id) || vm_type(&rt->vm, L, -1) != TYPE_CHANNEL)
        vm_raise(L, "corort_wait_room needs the id of a channel");
    struct channel_end *channel = lua_touserdata(L, -1);
    int results = wait_begin_as(rt, L, waiter, WAIT_SEND);
    channel_wake(rt, channel); /* There may be room already. */
    return results;
}

/* The subject of a WAIT_UNTIL is the host's function. It is kept as a light userdata, so that nothing is
 * allocated. */
_Static_assert(sizeof(ready_function) <= sizeof(void *), "a function must fit in a light userdata");

int native_wait_begin(struct corort *rt, lua_State *L, struct object *waiter, corort_wait wait) {
    check_wait(L, wait);
    if (wait.kind == CORORT_WAIT_JOIN) return begin_join(rt, L, waiter, wait.as.id);
    if (wait.kind == CORORT_WAIT_ROOM) return begin_wait_for_room(rt, L, waiter, wait.as.id);
    struct native_task *task = native_task_of(waiter);
    if (wait.kind == CORORT_WAIT_UNTIL && !(wait.flags & CORORT_WAIT_IS_SKIPPABLE)) {
        void *bits = NULL;
        memcpy(&bits, &wait.as.ready, sizeof wait.as.ready);
        lua_pushlightuserdata(L, bits);
        return wait_begin_as(rt, L, waiter, WAIT_UNTIL);
    }
    if (wait.kind == CORORT_WAIT_UNTIL && !task->callbacks)
        task->callbacks = callbacks_make(rt, L, &(corort_spawn_options){.user = task->user});
    native_wait_push(rt, L, wait, task->callbacks);
    return wait_begin(rt, L, waiter);
}

static int try_until(struct corort *rt, lua_State *L, struct object *waiter, enum wait wait) {
    void *bits = lua_touserdata(L, -1);
    ready_function ready;
    memcpy(&ready, &bits, sizeof ready);
    return call_ready_function(rt, L, ready, NULL, native_task_of(waiter)->user)
               ? 0
               : wait_on(rt, L, waiter, wait, NULL);
}

static void describe_until(const struct corort *rt, const struct object *waiter, char *text) {
    (void)rt, (void)waiter;
    words_add(text, "a condition");
}

const struct wait_kind UNTIL_WAIT = {.try_end = try_until, .describe = describe_until};
