#include "lua/vm/hook_loans.h"

#include "lua/vm/hooks.h"

enum { SLOTS_FOR_A_LOAN = 4 };

struct hook_loan {
    struct vm *vm;
    lua_State *lender;
    const struct script_hook *hook; /* the one that the borrower is to have, once it is noted */
};

/* KEPT_HOOKS has the notes by handle, and by the depth of a loan the hook that the borrower had. */
void hook_note_for_handle(struct vm *vm, lua_State *L) {
    vm_need_stack(L, LUA_MINSTACK);
    vm_push_kept(vm, L, KEPT_HOOKS);
    lua_pushvalue(L, -2);
    guard_push_script_hook(L, L);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

/* Pops it. The hook is set only after the protected call, or it would see a return that had no call. */
static void note_hook(lua_State *L, struct hook_loan *loan) {
    const struct script_hook *hook = lua_touserdata(L, -1);
    hooks_note(L, L);
    loan->hook = hook;
}

/* Takes the hook, unless there is a lender. */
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

/* The hook goes first, so that one which raises cannot stay. Without memory, L is left with none. */
void hook_take_back(struct vm *vm, lua_State *L) {
    lua_sethook(L, NULL, 0, 0);
    struct hook_loan terms = {vm, NULL, NULL};
    vm->hook_loans--;
    if (lua_checkstack(L, SLOTS_FOR_A_LOAN) && !vm_pcall(L, end_loan, &terms, 0, 0)) lua_pop(L, 1);
    guard_use_noted_hook(&vm->guard, L, terms.hook);
}
