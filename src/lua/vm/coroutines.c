#include "lua/vm/coroutines.h"
#include "lua/vm/hooks.h"

/* ---- The coroutine library ---- */

bool coroutine_is_exposed(const struct vm *vm, lua_State *thread) {
    if (!vm->has_exposed) return false;
    lua_State *store = vm->store;
    if (!lua_checkstack(thread, 1)) return true;
    lua_pushthread(thread);
    lua_xmove(thread, store, 1);
    bool exposed = lua_rawget(store, KEPT_EXPOSED) != LUA_TNIL;
    lua_pop(store, 1);
    return exposed;
}

void coroutine_expose(struct vm *vm, lua_State *L) {
    vm_push_kept(vm, L, KEPT_EXPOSED);
    lua_pushvalue(L, -2);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    vm->has_exposed = true;
}

static int running(lua_State *L) {
    struct vm *vm = vm_of(L);
    bool is_main = lua_pushthread(L);
    if (!vm->closed && !is_main && L != vm->scripts_thread && L == RELAXED_LOAD(vm->guard.active) &&
        guard_depth(&vm->guard))
        coroutine_expose(vm, L);
    lua_pushboolean(L, is_main);
    return 2;
}

static lua_State *check_coroutine(lua_State *L) {
    lua_State *thread = lua_tothread(L, 1);
    if (!thread) vm_raise_type(L, 1, "thread");
    return thread;
}

/* The fields to restore after a script's own coroutine has run. */
struct switch_state {
    lua_State *active, *scripts_thread, *relay;
};

static struct switch_state switch_to_coroutine(struct vm *vm, lua_State *thread) {
    struct switch_state before = {RELAXED_LOAD(vm->guard.active), vm->scripts_thread, vm->guard.relay};
    vm->guard.relay = NULL;
    vm->scripts_thread = thread;
    if (UNLIKELY(vm->guard.shared_hook.call)) guard_share_hook(&vm->guard, thread);
    if (UNLIKELY(vm->guard.traced & LUA_MASKCOUNT)) guard_trace(&vm->guard, thread);
    guard_switch(&vm->guard, thread);
    return before;
}

static void switch_from_coroutine(struct vm *vm, struct switch_state before) {
    vm->scripts_thread = before.scripts_thread;
    vm->guard.relay = before.relay;
    /* The coroutine may have set the shared hook, and nothing lists the coroutines that wait for it. */
    if (UNLIKELY(vm->guard.shared_hook.call) && before.active) guard_share_hook(&vm->guard, before.active);
    guard_switch(&vm->guard, before.active);
}

enum { TRANSFER_FAILED = -1, TRANSFER_CUT = -2 };

/* Resumes `thread` with the top `arguments` values of L, and returns the number of results that it moved to
 * L. Returns TRANSFER_FAILED with the error on L. Returns TRANSFER_CUT if a job's slice has ended; the caller
 * must then yield too, and call this again when it is resumed. */
static int transfer(lua_State *L, lua_State *thread, int arguments) {
    struct vm *vm = vm_of(L);
    if (coroutine_is_exposed(vm, thread)) {
        lua_pushliteral(L, "cannot resume the coroutine of a task; use a signal or a promise to wake it");
        return TRANSFER_FAILED;
    }
    if (!lua_checkstack(thread, arguments)) {
        lua_pushliteral(L, "too many arguments to resume");
        return TRANSFER_FAILED;
    }
    lua_xmove(L, thread, arguments);
    int results = 0;
    bool relays = guard_can_cut(&vm->guard, L);
    struct switch_state before = switch_to_coroutine(vm, thread);
    if (relays) vm->guard.relay = thread;
    int status = lua_resume(thread, L, arguments, &results);
    switch_from_coroutine(vm, before);
    if (relays && vm->guard.slice->cut) return TRANSFER_CUT;
    if (status > LUA_YIELD) {
        lua_xmove(thread, L, 1);
        return TRANSFER_FAILED;
    }
    if (!lua_checkstack(L, results + 1)) {
        lua_pop(thread, results);
        lua_pushliteral(L, "too many results to resume");
        return TRANSFER_FAILED;
    }
    lua_xmove(thread, L, results);
    return results;
}

static int resume_or_continue(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    int results = transfer(L, check_coroutine(L), lua_gettop(L) - 1);
    if (results == TRANSFER_CUT) return lua_yieldk(L, 0, unused, resume_or_continue);
    int count = results < 0 ? 1 : results;
    lua_pushboolean(L, results >= 0);
    lua_insert(L, -count - 1);
    return count + 1;
}

static int resume(lua_State *L) {
    return resume_or_continue(L, LUA_OK, 0);
}

static int close_guarded(lua_State *L, lua_State *thread) {
    struct switch_state before = switch_to_coroutine(vm_of(L), thread);
    int status = guard_close_thread(thread, L);
    switch_from_coroutine(vm_of(L), before);
    if (status != LUA_OK) lua_xmove(thread, L, 1);
    return status;
}

static int call_wrapped(lua_State *L);

/* This is the __close that yield_wrapped sets. A job has a yielder while it runs, so if there is none, the
 * job is being closed. */
static int close_if_job_ends(lua_State *L) {
    if (!vm_of(L)->guard.yielder && close_guarded(L, lua_tothread(L, lua_upvalueindex(2))) != LUA_OK)
        vm_raise_top(L);
    return 0;
}

static int continue_wrapped(lua_State *L, int status, lua_KContext closer) {
    (void)status;
    /* The slot is closed explicitly. Before Lua 5.4.5, lua_settop would use a stale pointer if a __close
     * moved the stack. */
    lua_settop(L, (int)closer);
    lua_closeslot(L, (int)closer);
    lua_settop(L, 0);
    return call_wrapped(L);
}

/* Yields from a wrapped function at the end of a slice. It leaves a to-be-closed value on the stack, so that
 * a job that is killed between slices closes the coroutine, as does a job that is stopped inside the
 * coroutine. */
static int yield_wrapped(lua_State *L) {
    struct slice *slice = vm_of(L)->guard.slice;
    slice->cut = false; /* The allocations below may raise, and then the slice is not cut. */
    lua_createtable(L, 0, 1);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_pushcclosure(L, close_if_job_ends, 2);
    lua_setfield(L, -2, "__close");
    lua_pushvalue(L, -1);
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    slice->cut = true;
    return lua_yieldk(L, 0, lua_gettop(L), continue_wrapped);
}

static int call_wrapped(lua_State *L) {
    lua_State *thread = lua_tothread(L, lua_upvalueindex(2));
    int results = transfer(L, thread, lua_gettop(L));
    if (results >= 0) return results;
    if (results == TRANSFER_CUT) return yield_wrapped(L);
    int status = lua_status(thread);
    struct guard *guard = &vm_of(L)->guard;
    /* Without the private fields (internals.h), hooks stay off in a coroutine that the guard has ended. It is
     * left unclosed, because its cleanups could not be stopped. */
    if (status > LUA_YIELD && (threads_can_be_reset() || !guard_is_tripped(guard)))
        status = close_guarded(L, thread);
    if (status != LUA_ERRMEM && lua_type(L, -1) == LUA_TSTRING) {
        luaL_where(L, 1);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    vm_raise_top(L);
}

bool coroutine_is_wrapper(lua_CFunction function) {
    return function == call_wrapped;
}

void coroutine_push_wrapper(lua_State *L) {
    vm_push(L);
    lua_pushnil(L);
    lua_pushcclosure(L, call_wrapped, WRAPPED_COROUTINE);
}

static int wrap(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_State *thread = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, thread, 1);
    lua_pushcclosure(L, call_wrapped, 2);
    return 1;
}

/* Closing the running coroutine jumps out of every call in it, but the library's own C calls must not be left
 * half done. Those calls cannot yield, so closing is refused wherever a yield would be. */
static int close_running(lua_State *L) {
    if (L == vm_of(L)->main) vm_raise(L, "cannot close main thread");
    if (!lua_isyieldable(L))
        vm_raise(L, "cannot close a running coroutine across a C call, such as a callback");
    return vm_close_thread(L, L);
}

static int close_coroutine(lua_State *L) {
    lua_State *thread = VM_CLOSES_RUNNING && lua_isnone(L, 1) ? L : check_coroutine(L);
    if (VM_CLOSES_RUNNING && thread == L) return close_running(L);
    lua_Debug frame;
    if (lua_status(thread) == LUA_OK && lua_getstack(thread, 0, &frame))
        vm_raise(L, "cannot close a %s coroutine", thread == L ? "running" : "normal");
    if (coroutine_is_exposed(vm_of(L), thread))
        vm_raise(L, "cannot close the coroutine of a task; use the task's kill method");
    bool clean = close_guarded(L, thread) == LUA_OK;
    lua_pushboolean(L, clean);
    if (!clean) lua_insert(L, -2);
    return clean ? 1 : 2;
}

/* ---- Debug hooks ---- */

NOINLINE void coroutine_inherit_hook(struct vm *vm, lua_State *L, lua_State *thread) {
    guard_push_script_hook(L, L);
    guard_push_script_hook(L, thread);
    bool same = lua_rawequal(L, -1, -2);
    lua_pop(L, 1 + same);
    if (same)
        guard_adopt(&vm->guard, thread);
    else
        guard_set_script_hook(&vm->guard, L, thread);
}

static lua_State *hooked_thread(lua_State *L) {
    return lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
}

static int set_hook(lua_State *L) {
    struct vm *vm = vm_of(L);
    lua_State *thread = hooked_thread(L);
    int results = vm_call_replaced(L);
    if (vm->closed) return results;
    guard_push_script_hook(L, thread);
    guard_set_script_hook(&vm->guard, L, thread);
    return results;
}

/* Scripts must see their own hook, and never the guard's. */
static int get_hook(lua_State *L) {
    lua_State *thread = hooked_thread(L);
    if (!guard_has_hook_of(thread)) return vm_call_replaced(L);
    guard_push_script_hook(L, thread);
    const struct script_hook *own = lua_touserdata(L, -1);
    if (!own) return 1;
    if (lua_getiuservalue(L, -1, 1) == LUA_TNIL) lua_pushliteral(L, "external hook");
    lua_pushfstring(L, "%s%s%s", own->mask & LUA_MASKCALL ? "c" : "", own->mask & LUA_MASKRET ? "r" : "",
                    own->mask & LUA_MASKLINE ? "l" : "");
    lua_pushinteger(L, own->count);
    return 3;
}

void coroutines_open(lua_State *L, struct vm *vm) {
    vm_replace(vm, L, LUA_COLIBNAME, "running", running, NULL);
    vm_replace(vm, L, LUA_COLIBNAME, "resume", resume, NULL);
    vm_replace(vm, L, LUA_COLIBNAME, "wrap", wrap, NULL);
    vm_replace(vm, L, LUA_COLIBNAME, "close", close_coroutine, NULL);
    vm_replace(vm, L, LUA_DBLIBNAME, "sethook", set_hook, NULL);
    vm_replace(vm, L, LUA_DBLIBNAME, "gethook", get_hook, NULL);
}

/* ---- Lending hooks to callbacks ---- */

/* KEPT_HOOKS maps each handle to the hook that was noted for it. It also maps the depth of each loan to the
 * hook that the borrower had before. */

enum { SLOTS_FOR_A_LOAN = 4 };

struct hook_loan {
    struct vm *vm;
    lua_State *lender;
    const struct script_hook *hook; /* The hook to set on the borrower. NULL until it has been noted. */
};

void hook_note_for_handle(struct vm *vm, lua_State *L) {
    vm_need_stack(L, LUA_MINSTACK);
    vm_push_kept(vm, L, KEPT_HOOKS);
    lua_pushvalue(L, -2);
    guard_push_script_hook(L, L);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

/* Pops a hook, and notes it for L. The hook is set only after the protected call, or it would see a return
 * without a matching call. */
static void note_hook(lua_State *L, struct hook_loan *loan) {
    const struct script_hook *hook = lua_touserdata(L, -1);
    hooks_note(L, L);
    loan->hook = hook;
}

/* Runs in a protected call. If there is no lender, its argument is the hook to lend. */
static int make_loan(lua_State *L) {
    struct hook_loan *loan = vm_take_context(L);
    if (loan->lender) guard_push_script_hook(L, loan->lender);
    if (lua_isnil(L, -1)) return 0;
    vm_push_kept(loan->vm, L, KEPT_HOOKS);
    guard_push_script_hook(L, L);
    lua_rawseti(L, -2, loan->vm->hook_loans + 1);
    lua_pop(L, 1);
    note_hook(L, loan);
    return 0;
}

bool hook_lend(struct vm *vm, lua_State *L, lua_State *lender) {
    if (!lua_checkstack(L, SLOTS_FOR_A_LOAN)) return false;
    if (!lender) {
        lua_pushvalue(L, -1);
        lua_xmove(L, vm->store, 1);
        if (lua_rawget(vm->store, KEPT_HOOKS) == LUA_TNIL) {
            lua_pop(vm->store, 1);
            return false;
        }
        lua_xmove(vm->store, L, 1);
    }
    struct hook_loan terms = {vm, lender, NULL};
    if (!vm_pcall(L, make_loan, &terms, !lender, 0)) lua_pop(L, 1);
    if (terms.hook) guard_use_noted_hook(&vm->guard, L, terms.hook);
    vm->hook_loans += terms.hook != NULL;
    return terms.hook;
}

static int end_loan(lua_State *L) {
    struct hook_loan *loan = vm_take_context(L);
    vm_push_kept(loan->vm, L, KEPT_HOOKS);
    lua_rawgeti(L, -1, loan->vm->hook_loans + 1);
    lua_pushnil(L);
    lua_rawseti(L, -3, loan->vm->hook_loans + 1);
    note_hook(L, loan);
    return 0;
}

/* The lent hook is removed first, so that it cannot stay set by raising. If memory runs out, L is left with
 * no script hook. */
void hook_take_back(struct vm *vm, lua_State *L) {
    lua_sethook(L, NULL, 0, 0);
    struct hook_loan terms = {vm, NULL, NULL};
    vm->hook_loans--;
    if (lua_checkstack(L, SLOTS_FOR_A_LOAN) && !vm_pcall(L, end_loan, &terms, 0, 0)) lua_pop(L, 1);
    guard_use_noted_hook(&vm->guard, L, terms.hook);
}
