/* Compiled in place of Lua 5.4's lvm.c for WebAssembly, where a longjmp is an exception and takes ten
 * microseconds or more. It adds one function, by which a C function can yield by returning.
 *
 * The call is parked, and the interpreter returns as if the coroutine had ended. lua_resume then puts the
 * call back, so that all is as lua_yieldk would have left it. */
#define LUA_CORE

#include "lprefix.h"

#include "ldo.h"
#include "lopcodes.h"

static _Thread_local struct {
    CallInfo *call;
    __typeof__(((lua_State *)0)->top) top;
    short results_wanted;
    l_uint32 depth; /* of C calls, where the innermost resume runs the interpreter */
} parked;

#define luaD_precall(L, function, results)                                                                   \
    ({                                                                                                       \
        CallInfo *entered = luaD_precall(L, function, results);                                              \
        if (!entered && parked.call) {                                                                       \
            (L)->ci = &(L)->base_ci;                                                                         \
            return;                                                                                          \
        }                                                                                                    \
        entered;                                                                                             \
    })

#include "lvm.c" /* NOLINT(bugprone-suspicious-include) */

/* Lua's own lua_resume, which ldo.c is compiled to call so. */
int lua_resume_unparked(lua_State *L, lua_State *from, int arguments, int *results);

int lua_resume(lua_State *L, lua_State *from, int arguments, int *results) {
    l_uint32 outer_depth = parked.depth;
    parked.depth = (from ? getCcalls(from) : 0) + 1;
    int status = lua_resume_unparked(L, from, arguments, results);
    parked.depth = outer_depth;
    if (!parked.call) return status;
    L->ci = parked.call;
    L->ci->nresults = parked.results_wanted;
    L->top = parked.top;
    parked.call = NULL;
    *results = 0;
    return L->status = LUA_YIELD;
}

/* As lua_yieldk with no values, for a function that returns what this does, and that is no continuation. */
int lua_yield_by_returning(lua_State *L, lua_KContext context, lua_KFunction continuation) {
    CallInfo *call = L->ci, *caller = call->previous;
    if (L->nCcalls != parked.depth || L->hookmask & LUA_MASKRET || !isLua(caller) ||
        GET_OPCODE(caller->u.l.savedpc[-1]) != OP_CALL)
        return lua_yieldk(L, 0, context, continuation);
    call->u.c.k = continuation;
    call->u.c.ctx = context;
    call->u2.nyield = 0;
    parked.call = call;
    parked.top = L->top;
    parked.results_wanted = call->nresults;
    call->nresults = 0; /* so that the return writes over nothing */
    return 0;
}
